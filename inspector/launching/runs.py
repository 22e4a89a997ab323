"""Runs a prepared kernel several times from the same buffers."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from inspector.building.compilation import Compilation
from inspector.checks.analysis import Analysis
from inspector.checks.indexing import Indexing
from inspector.launching import arguments, failures
from inspector.launching.outputs import Output
from inspector.launching.parameters import Parameter, parameters_of
from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.launch_run import LaunchOutcome
from inspector.model.plan import Argument, Buffer, Clock, Read, Reset, Start, Step
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.ending import WorkerFailure
from inspector.worker.machine import Machine
from inspector.worker.plans import run_plan

DEFAULT_RUNS = 5
#: With no count of runs given, no further one starts after this many seconds.
_PATIENCE = 2.0
_SHORT_NS = 5e6
_MODULE_VARIABLE = re.compile(r"^(?:\.\w+ )*\.global (?!.*\$str)", re.MULTILINE)
#: Workers of its own, so that a kernel that hangs or crashes disturbs no build and no demo.
CHANNEL = "launch"


@dataclass(frozen=True)
class Prepared:
    """A file, built for a live device."""

    analysis: Analysis
    device: Device
    compilation: Compilation

    @property
    def source(self) -> Source:
        return self.analysis.unit.source

    @property
    def kernels(self) -> list[Kernel]:
        """Those that were compiled: a template that was not instantiated cannot be launched."""
        built = self.compilation.build
        return [
            kernel for kernel in built.kernels if built.ok and (kernel.symbol or self.source.api == "opencl")
        ]

    def parameters(self, kernel: Kernel) -> list[Parameter]:
        return parameters_of(kernel, self.analysis.unit, self.compilation.compiled.ptx)

    def indexing(self, kernel: Kernel, integers: Mapping[str, int]) -> Indexing | None:
        """None where the kernel's code could not be read."""
        trace = self.analysis.trace_of(kernel)
        return Indexing(trace, integers) if trace else None


@dataclass
class Runner:
    """Each run is a plan of its own, so `__device__` variables start afresh and `printf` is kept once."""

    prepared: Prepared
    kernel: Kernel
    machine: Machine
    contents: list[arguments.Contents]
    timeout: float
    token: CancelToken
    times: list[float] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    printed: str = ""
    clock: Clock = "device"
    findings: list[Finding] = field(default_factory=list)

    def run(self, passed: list[Argument], shape: LaunchShape, runs: int | None) -> LaunchOutcome:
        kernel, source, device = self.kernel, self.prepared.source, self.prepared.device
        dynamic = shape.dynamic_shared if device.api == "cuda" else 0
        start = Start(
            kernel.symbol or kernel.name,
            shape.grid or (1, 1, 1),
            shape.block or (1, 1, 1),
            passed,
            dynamic,
            shape.shared_opt_in,
        )
        buffers = [Buffer(each.parameter.name, len(each.data), each.data) for each in self.contents]
        steps: list[Step] = [start, *(Read(buffer.name) for buffer in buffers)]
        again: list[Step] = [*(Reset(buffer.name) for buffer in buffers), start]
        deadline = None
        for run in range(runs or DEFAULT_RUNS):
            self.token.report(f"Running {kernel.name}", run, runs or DEFAULT_RUNS)
            try:
                result = run_plan(
                    self.machine,
                    device,
                    self.prepared.compilation.job,
                    buffers,
                    [*steps, *again] if self._wants_warming() else steps,
                    timeout=self.timeout,
                    token=self.token,
                    channel=CHANNEL,
                )
            except WorkerFailure as failure:
                if failure.ending.kind == "timed-out":
                    self.findings += failures.timed_out(
                        kernel, self.prepared.analysis, self.timeout, run, self.token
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
        ptx = self.prepared.compilation.compiled.ptx
        is_short = bool(self.times) and self.times[0] < _SHORT_NS
        return (
            is_short and self.prepared.device.api == "cuda" and bool(ptx) and not _MODULE_VARIABLE.search(ptx)
        )

    def _keep(self, time_ns: float, reads: list[bytes]) -> None:
        if self.times:
            for output, data in zip(self.outputs, reads, strict=True):
                output.compare(data)
        else:
            self.outputs = [Output(each, data) for each, data in zip(self.contents, reads, strict=True)]
        self.times.append(time_ns)
