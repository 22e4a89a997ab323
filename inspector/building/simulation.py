"""Builds a launch plan's program, in either language, into what the simulator runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from msgspec.structs import replace

from inspector.binaries import ptxas_log
from inspector.binaries.ptx import shared_bytes
from inspector.building.opencl_ptx import ptx_job
from inspector.hardware import architectures
from inspector.hardware.occupancy import Demand, occupancy
from inspector.model.build import Kernel
from inspector.model.compile import Compiled, CompileJob
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.plan import Buffer, Local, Start, Step
from inspector.model.progress import CancelToken
from inspector.model.simulation import Card, Simulate
from inspector.worker.machine import COMPILERS, Machine
from inspector.worker.simulations import card_of

#: Each of these puts line information into CUDA's PTX.
LINE_OPTIONS = frozenset(("-lineinfo", "--generate-line-info", "-G", "--device-debug"))
_TIME_LIMIT = 600.0
#: For a GPU whose architecture is not known. A CPU's core runs one work-group at a time.
_ASSUMED_RESIDENT_THREADS = 1024


class CannotSimulate(InspectorError):
    """`reason` is a whole sentence, and so is `fix`, which may end in a command."""

    def __init__(self, reason: str, fix: str | None = None, log: str = "") -> None:
        super().__init__(f"{reason} {fix}" if fix else reason)
        self.reason, self.fix = reason, fix
        #: The compiler's own, where it refused the program.
        self.log = log


@dataclass(frozen=True)
class SimulatedProgram:
    device: Device
    card: Card
    compiled: Compiled
    #: As `Simulate.files`. Replace it to give the files other names, or to hide a library's header.
    files: Mapping[str, str]

    @property
    def ptx(self) -> str:
        """With line information."""
        return self.compiled.ptx

    def request(self, buffers: Sequence[Buffer], steps: Sequence[Step]) -> Simulate:
        """For a plan's buffers and steps. `msgspec.structs.replace` adds arrays, schedules and a budget."""
        named = [replace(s, kernel=self._symbol(s)) if isinstance(s, Start) else s for s in steps]
        return Simulate(
            ptx=self.ptx,
            card=self.card,
            buffers=list(buffers),
            steps=named,
            resident_blocks=[self.resident_blocks(step) for step in named if isinstance(step, Start)],
            files=dict(self.files),
        )

    def resident_blocks(self, start: Start) -> int:
        """On the whole card, and at least one on each multiprocessor: whether it fits is judged elsewhere."""
        return self.blocks_per_multiprocessor(start) * self.card.multiprocessors

    def blocks_per_multiprocessor(self, start: Start) -> int:
        threads, architecture = max(prod(start.block), 1), architectures.of(self.device)
        if architecture is None:
            return 1 if self.device.runs_on_host else max(_ASSUMED_RESIDENT_THREADS // threads, 1)
        symbol = self._symbol(start)
        kernel = self._kernels.get(symbol) or Kernel(name=symbol, shared=shared_bytes(self.ptx, symbol))
        arguments = sum(each.size for each in start.arguments if isinstance(each, Local))
        demand = Demand(
            threads=threads,
            registers=kernel.registers or 0,
            shared=(kernel.shared or 0) + start.dynamic_shared + arguments,
            shared_opt_in=start.shared_opt_in,
            barriers=kernel.barriers or 0,
        )
        return max(occupancy(architecture, demand).blocks, 1)

    @cached_property
    def _kernels(self) -> dict[str | None, Kernel]:
        return {entry.kernel.symbol: entry.kernel for entry in ptxas_log.parse(self.compiled.log)}

    def _symbol(self, start: Start) -> str:
        return self.compiled.symbols.get(start.kernel, start.kernel)


def build_for_simulator(
    job: CompileJob,
    device: Device,
    machine: Machine,
    token: CancelToken | None = None,
    *,
    channel: str = "build",
) -> SimulatedProgram:
    """`job` is as a live device would be given it, with any compiler. Raises CannotSimulate."""
    try:
        card = card_of(device)
    except InspectorError as error:
        raise CannotSimulate(str(error)) from error
    if is_cuda := job.compiler in ("nvrtc", "nvcc", "ptxas"):
        has_lines = LINE_OPTIONS & {*job.options}
        own = job if has_lines else replace(job, options=[*job.options, "--generate-line-info"])
    else:
        own = ptx_job(job, device)
    compiled = machine.ask(COMPILERS, own, timeout=_TIME_LIMIT, token=token, channel=channel)
    if compiled.missing:
        raise CannotSimulate(f"The simulator needs {compiled.compiler} to build {job.name}.", compiled.log)
    if not (compiled.ok and compiled.ptx):
        lines = compiled.log.strip().splitlines() or ["it gave no PTX"]
        said = next((line for line in lines if "error" in line), lines[0])[:300]
        reason = f"{compiled.compiler} cannot build {job.name} for the simulator: {said.rstrip('.')}."
        raise CannotSimulate(reason, log=compiled.log)
    files = {name: name for name in (job.name, *job.headers)}
    return SimulatedProgram(device, replace(card, api="cuda" if is_cuda else "opencl"), compiled, files)
