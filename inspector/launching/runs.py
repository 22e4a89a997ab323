"""Runs a launch on a live device: once for its results, and then again and again for its time."""

import contextlib
import re
from dataclasses import dataclass, field

from msgspec.structs import replace

from inspector.hardware.memory import cache_bytes
from inspector.launching import failures
from inspector.launching.binding import Binding
from inspector.launching.device_buffers import DeviceBuffers, NoRoom, PlanFailed, is_large
from inspector.launching.device_outputs import DeviceOutput, on_device
from inspector.launching.outputs import Output
from inspector.model.finding import Finding
from inspector.model.launch_run import LaunchOutcome
from inspector.model.plan import Clock, Measure, Read
from inspector.model.timing import Timing
from inspector.worker.ending import WorkerFailure

#: A CPU's times hardly ever settle, so it gets fewer seconds to try.
_CPU_SECONDS = 0.2
#: Each run of such a kernel uses up more of the heap, or of the user's patience with its text.
_HAS_SIDE_EFFECTS = re.compile(r"\b(?:v?printf|malloc)\b")
_RUNS_WITH_SIDE_EFFECTS = 5


def measure_for(binding: Binding, resets: list[str], runs: int | None, *, warm: bool) -> Measure:
    """How every launch of the user's is timed."""
    prepared, device = binding.prepared, binding.prepared.device
    step = Measure(action=binding.start, resets=resets, flush=0 if warm else cache_bytes(device))
    if _HAS_SIDE_EFFECTS.search(prepared.ptx or "\n".join(prepared.source.files.values())):
        step = replace(step, warm_up=1e-9, max_runs=_RUNS_WITH_SIDE_EFFECTS)
    if runs:
        return replace(step, min_runs=runs, max_runs=runs, fewest_runs=runs)
    return replace(step, seconds=_CPU_SECONDS) if device.runs_on_host else step


def failure_of(
    binding: Binding,
    failure: PlanFailed | WorkerFailure,
    timeout: float,
    buffers: DeviceBuffers,
    *,
    has_run: bool,
) -> tuple[LaunchOutcome, list[Finding]]:
    kernel, prepared = binding.kernel, binding.prepared
    if isinstance(failure, PlanFailed):
        return "failed", [failures.refused(kernel, prepared.source, prepared.device, failure.error)]
    if failure.ending.kind == "timed-out":
        return "timed-out", failures.timed_out(kernel, prepared.analysis, timeout, has_run, buffers.token)
    return "crashed", [failures.crashed(kernel, prepared.source, prepared.device, failure)]


@dataclass
class Runner:
    """The buffers have been loaded. Only the first run's `printf` text is kept."""

    binding: Binding
    buffers: DeviceBuffers
    timeout: float
    outputs: list[Output] = field(default_factory=list)
    printed: str = ""
    timing: Timing | None = None
    clock: Clock = "device"
    #: How many runs' results were compared with each other.
    compared_runs: int = 0
    findings: list[Finding] = field(default_factory=list)

    def run(self, runs: int | None, *, warm: bool = False, timed: bool = True) -> LaunchOutcome:
        try:
            self._run_once()
            if timed:
                self._time(runs, warm)
        except (PlanFailed, WorkerFailure) as failure:
            has_run = self.compared_runs > 0
            if isinstance(failure, PlanFailed) and not has_run:
                self.printed = self.printed or failure.printed
            outcome, self.findings = failure_of(
                self.binding, failure, self.timeout, self.buffers, has_run=has_run
            )
            return outcome
        return "finished"

    def _run_once(self) -> None:
        binding, buffers = self.binding, self.buffers
        buffers.token.report(f"Running {binding.kernel.name}")
        small = [each.name for each in binding.contents if not is_large(each)]
        result = buffers.run([binding.untimed_start, *map(Read, small)], timeout=self.timeout)
        self.printed, reads = result.printed, dict(zip(small, result.reads, strict=True))
        self.outputs = [
            Output(each, reads[each.name]) if each.name in reads else DeviceOutput(each, buffers)
            for each in binding.contents
        ]
        self.compared_runs = 1

    def _time(self, runs: int | None, warm: bool) -> None:
        self.buffers.token.report(f"Timing {self.binding.kernel.name}")
        # A racy kernel may write in a later run what it left alone in the first.
        suspects = [each for each in self.outputs if each.reached or not each.contents.parameter.is_const]
        large = on_device(suspects)
        small = [each for each in suspects if each not in large]
        for output in large:
            with contextlib.suppress(NoRoom):
                output.set_aside() if output.reached else None
        can_compare = runs != 1 and all(each.is_set_aside or not each.reached for each in large)
        resets = [each.name for each in self.outputs if each.reached]
        step = measure_for(self.binding, resets, runs, warm=warm)
        if can_compare:
            step = replace(
                step,
                checks=[
                    *(Read(each.name) for each in small),
                    *(each.comparison_with_first_run() for each in large),
                ],
            )
        result = self.buffers.run([step], timeout=self.timeout)
        (self.timing,), self.clock = result.timings, result.clock
        for index, data in enumerate(result.reads):
            small[index % len(small)].compare(data)
        for index, difference in enumerate(result.differences):
            output = large[index % len(large)]
            output.differing = max(output.differing, difference.count)
        checks = len(result.reads) + len(result.differences)
        self.compared_runs += checks // len(step.checks) if step.checks else 0
