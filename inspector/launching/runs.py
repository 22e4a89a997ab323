"""Runs a launch on a live device, several times from the same buffers."""

import re
import time
from dataclasses import dataclass, field

from inspector.launching import failures
from inspector.launching.binding import Binding
from inspector.launching.outputs import Output
from inspector.launching.prepared import CHANNEL
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.launch_run import LaunchOutcome
from inspector.model.plan import Clock, Read, Reset, Step
from inspector.model.progress import CancelToken
from inspector.worker.ending import WorkerFailure
from inspector.worker.machine import Machine
from inspector.worker.plans import run_plan

DEFAULT_RUNS = 5
#: With no count of runs given, no further one starts after this many seconds.
_PATIENCE = 2.0
_SHORT_NS = 5e6
_MODULE_VARIABLE = re.compile(r"^(?:\.\w+ )*\.global (?!.*\$str)", re.MULTILINE)


@dataclass
class Runner:
    """Each run is a plan of its own, so `__device__` variables start afresh and `printf` is kept once."""

    binding: Binding
    machine: Machine
    timeout: float
    token: CancelToken
    times: list[float] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    printed: str = ""
    clock: Clock = "device"
    findings: list[Finding] = field(default_factory=list)

    def run(self, runs: int | None) -> LaunchOutcome:
        prepared, kernel, start = self.binding.prepared, self.binding.kernel, self.binding.start
        source, device = prepared.source, prepared.device
        buffers = self.binding.buffers(guarded=True)
        steps: list[Step] = [start, *(Read(each.name) for each in self.binding.contents)]
        again: list[Step] = [*(Reset(buffer.name) for buffer in buffers), start]
        deadline = None
        for run in range(runs or DEFAULT_RUNS):
            self.token.report(f"Running {kernel.name}", run, runs or DEFAULT_RUNS)
            try:
                result = run_plan(
                    self.machine,
                    device,
                    prepared.compilation.job,
                    buffers,
                    [*steps, *again] if self._wants_warming() else steps,
                    timeout=self.timeout,
                    token=self.token,
                    channel=CHANNEL,
                )
            except WorkerFailure as failure:
                if failure.ending.kind == "timed-out":
                    self.findings += failures.timed_out(
                        kernel, prepared.analysis, self.timeout, run, self.token
                    )
                    return "timed-out"
                self.findings.append(failures.crashed(kernel, source, device, failure))
                return "crashed"
            if not result.built:
                raise InspectorError(f"{source.name} did not build again for the launch:\n{result.log}")
            self.printed = self.printed if run else result.printed
            if result.error:
                self.findings.append(failures.refused(kernel, source, device, result.error))
                return "failed"
            self.clock = result.clock
            self._keep(result.times[-1], result.reads)
            deadline = deadline or time.monotonic() + _PATIENCE - result.times[0] / 1e9
            if runs is None and run and time.monotonic() > deadline:
                break
        return "finished"

    def _wants_warming(self) -> bool:
        """A fresh CUDA module's first launch takes tens of microseconds more, so a short one is timed again.

        Not if the module has variables, which that first launch may have changed.
        """
        ptx = self.binding.prepared.ptx
        is_short = bool(self.times) and self.times[0] < _SHORT_NS
        return (
            is_short
            and self.binding.prepared.device.api == "cuda"
            and bool(ptx)
            and not _MODULE_VARIABLE.search(ptx)
        )

    def _keep(self, time_ns: float, reads: list[bytes]) -> None:
        if self.times:
            for output, data in zip(self.outputs, reads, strict=True):
                output.compare(data)
        else:
            self.outputs = [
                Output(each, data) for each, data in zip(self.binding.contents, reads, strict=True)
            ]
        self.times.append(time_ns)
