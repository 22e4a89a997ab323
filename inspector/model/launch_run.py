"""What running the user's own kernel showed."""

from typing import Any, Literal

from msgspec import Struct

from inspector.model.build import Kernel
from inspector.model.document import DatedDocument
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.plan import Clock

#: "not-launched" is a file that did not build, or a launch that does not fit.
LaunchOutcome = Literal["finished", "not-launched", "failed", "crashed", "timed-out"]

#: A report lists this many items of each buffer. `launch --save` writes them all.
LISTED_ITEMS = 4096


class BufferReport(Struct, frozen=True, kw_only=True):
    """A buffer after the first run."""

    name: str
    #: As the kernel declares it.
    type: str
    #: What it held before: "zeros", "range", "input.npy".
    origin: str
    length: int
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
    clock: Clock = "device"
    buffers: list[BufferReport] = []
    #: What `printf` wrote in the first run.
    printed: str = ""
    #: None where it ran only once.
    runs_differ: bool | None = None
    findings: list[Finding] = []
    #: Says who else was using the GPU.
    shared_with: str | None = None

    @property
    def exit_code(self) -> int:
        if self.outcome in ("crashed", "timed-out"):
            return 3
        return int(self.outcome != "finished" or any(each.severity == "error" for each in self.findings))
