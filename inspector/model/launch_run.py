"""What running the user's own kernel showed."""

from typing import Any, Literal

from msgspec import Struct

from inspector.model.bottleneck import Bottleneck
from inspector.model.build import Kernel
from inspector.model.changes import Change, InstructionMix
from inspector.model.document import DatedDocument
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.plan import Clock
from inspector.model.simulation import Checked, Traffic, Work

#: "not-launched" is a file that did not build, or a launch that does not fit.
LaunchOutcome = Literal[
    "finished", "not-launched", "failed", "crashed", "timed-out", "deadlocked", "unsupported"
]

#: A report lists this many items of each buffer. `launch --save` writes them all.
LISTED_ITEMS = 4096


class Difference(Struct, frozen=True, kw_only=True):
    #: Of the item, counted through all of the buffer's dimensions.
    index: int
    #: As `BufferReport.values` holds them.
    expected: Any
    actual: Any


class BufferReport(Struct, frozen=True, kw_only=True):
    """A buffer after the first run."""

    name: str
    #: As the kernel declares it.
    type: str
    #: What it held before: "zeros", "range", "input.npy".
    origin: str
    length: int
    #: Its dimensions in C order, where it has more than one.
    shape: list[int] = []
    #: How many items the kernel changed.
    changed: int
    #: How many items some later run left otherwise than the first.
    differing: int
    #: Over the finite items of a buffer of numbers.
    minimum: float | None = None
    maximum: float | None = None
    sum: float | None = None
    not_finite: int = 0
    #: Numbers, lists and objects. JSON has no NaN or infinity, so those are "nan", "inf" and "-inf".
    values: list[Any] = []
    #: How many items were compared with what was expected, how many of those were wrong, and the first few.
    compared: int = 0
    wrong: int = 0
    differences: list[Difference] = []


class LaunchRun(DatedDocument, frozen=True, kw_only=True, tag="launch"):
    file: str
    #: The device's id.
    device: str
    outcome: LaunchOutcome
    kernel: Kernel | None = None
    shape: LaunchShape = LaunchShape()
    #: The median of `times_ns`, which has one figure for each run.
    time_ns: float | None = None
    times_ns: list[float] = []
    #: Their standard deviation, as a share of their mean.
    noise: float | None = None
    #: What each timed run found in the device's cache.
    cache: Literal["cold", "warm"] | None = None
    #: The GPU's clock stayed under three quarters of its highest.
    throttled: bool = False
    clock: Clock = "device"
    buffers: list[BufferReport] = []
    #: What `printf` wrote in the first run.
    printed: str = ""
    #: Whether live runs, or the simulator's schedules, gave different results. None where there was only one.
    runs_differ: bool | None = None
    #: How many live runs were compared for that.
    compared_runs: int = 0
    findings: list[Finding] = []
    #: Says who else was using the GPU.
    shared_with: str | None = None
    #: The buffers came from the simulator, so there is no time.
    simulated: bool = False
    checked: Checked = "none"
    #: How many schedules the simulator ran, and how many blocks the first of them ended.
    schedules: int = 0
    blocks_checked: int = 0
    #: Whether the results were those expected. None where nothing was.
    matches: bool | None = None
    #: For one schedule, summed over the blocks that were checked.
    traffic: list[Traffic] = []
    work: Work | None = None
    bottleneck: Bottleneck | None = None
    #: These come with `--save-baseline` and `--baseline`.
    instructions: InstructionMix | None = None
    changes: list[Change] = []
    #: What `--fix` mended before the launch, and its changes as a unified diff.
    fixed: list[Finding] = []
    diff: str = ""

    @property
    def exit_code(self) -> int:
        if self.outcome in ("crashed", "timed-out", "unsupported"):
            return 3
        # The simulator runs a launch that only an estimate of its registers stands in the way of.
        if self.kernel and self.kernel.launch and self.kernel.launch.fits is False:
            return 1
        return int(self.outcome != "finished" or any(each.severity == "error" for each in self.findings))
