"""What running a demo measured. `DemoResults` is the result format."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field
from msgspec.structs import force_setattr, replace

from inspector.model.device import Device
from inspector.model.document import DatedDocument
from inspector.model.finding import Finding
from inspector.model.plan import Clock

#: A point that did not fail is "correct" only in a variant that is known to be right on the device.
PointOutcome = Literal["correct", "no-failure-seen", "wrong", "gave-up", "skipped", "unsupported"]
#: A peer is the baseline that the others are compared with. A limit shows a bound, and is not ranked.
VariantRole = Literal["contender", "peer", "limit", "own"]
StoredCount = Annotated[int, Meta(ge=0, lt=1 << 62)]
Nanoseconds = Annotated[float, Meta(ge=0, le=1e18)]
WorkPerOperation = Annotated[float, Meta(ge=0, le=1e18)]
#: The fields of `Work`.
Count = Literal["atomics", "shared_atomics", "failed_tries", "fences"]
#: What the simulator made of a variant. "wrong" is a wrong result with no race, and "faulty" any other error.
Verdict = Literal["clean", "racy", "hangs", "wrong", "faulty"]

#: The metric that counts the timed launches which reached their deadline.
STOPPED = "stopped_at_deadline"


class Work(Struct, frozen=True, kw_only=True):
    """What the simulator counted for each operation, under one random schedule."""

    #: Those that got something done, in global and in shared memory.
    atomics: WorkPerOperation
    shared_atomics: WorkPerOperation
    #: Atomics that tried and changed nothing. Another schedule gives another number.
    failed_tries: WorkPerOperation
    #: With the stores and atomics that have release order.
    fences: WorkPerOperation


class Judgement(Struct, frozen=True, kw_only=True):
    """The simulator's verdict on a variant, on one card."""

    card: str
    lockstep: bool
    verdict: Verdict
    schedules: StoredCount


class QuotedLine(Struct, frozen=True):
    file: str
    line: int
    text: str


class Point(Struct, frozen=True, kw_only=True):
    blocks: StoredCount
    #: Per block.
    threads: StoredCount
    parameters: dict[str, StoredCount] = {}
    #: The median over the timed launches, of the launch's time over the operations that it completed.
    ns_per_op: Nanoseconds | None = None
    #: The fastest and the slowest of those launches.
    spread: tuple[Nanoseconds, Nanoseconds] | None = None
    repeats: StoredCount = 0
    #: A simulated point has this in place of a time.
    work: Work | UnsetType = UNSET
    #: Failures over all launches: lost updates, or what else the demo looks for.
    lost: StoredCount | None = None
    metrics: dict[str, float] = {}
    outcome: PointOutcome
    #: Launches that were verified, the warm-up included, and the operations in them.
    launches: StoredCount = 0
    operations: StoredCount = 0
    #: Why it gave up, was skipped or is unsupported.
    reason: str | None = None

    @property
    def passed(self) -> bool:
        return self.outcome in ("correct", "no-failure-seen")

    def coordinate(self, name: str) -> int | None:
        """A parameter, "blocks", "threads" (per block) or "total_threads"."""
        load = {"blocks": self.blocks, "threads": self.threads, "total_threads": self.blocks * self.threads}
        return load.get(name, self.parameters.get(name))


class Series(Struct, frozen=True, kw_only=True):
    variant: str
    broken_on_purpose: bool = False
    role: VariantRole = "contender"
    summary: str = ""
    #: It needs a fence that reaches the whole device, and the device's compiler had none.
    narrow_fence: bool = False
    points: list[Point] = []
    #: What the simulator saw, and then what the rules found in the source of the user's lock.
    findings: list[Finding] = []
    #: For the run's device, and for the user's lock also for a card that schedules its warps the other way.
    judgements: list[Judgement] = []
    #: The lines that the findings point at, so that a saved result can show them.
    quoted: list[QuotedLine] = []

    def __post_init__(self) -> None:
        """Measured or read from a file, a series that is not known to be right has no correct point."""
        if self.broken_on_purpose or self.narrow_fence or self.role == "own" or self.is_faulted:
            points = [
                replace(point, outcome="no-failure-seen") if point.passed else point for point in self.points
            ]
            force_setattr(self, "points", points)

    @property
    def is_faulted(self) -> bool:
        return any(each.verdict != "clean" for each in self.judgements)

    @property
    def falls_short(self) -> bool:
        """It should have worked, and did not. Our variants give up only on a device that starves them.

        The user's lock also falls short where it could not be tested at all, or a finding is an error.
        """
        outcomes = {point.outcome for point in self.points}
        if self.role != "own":
            failed = "wrong" in outcomes or (self.is_faulted and not self.narrow_fence)
            return failed and not self.broken_on_purpose
        return (
            not outcomes.isdisjoint(("wrong", "gave-up"))
            or "no-failure-seen" not in outcomes
            or any(finding.severity == "error" for finding in self.findings)
        )


class Sweep(Struct, frozen=True):
    """One plot: the points that agree with `fixed`, along the coordinate `name`."""

    name: str
    label: str
    fixed: dict[str, StoredCount] = {}

    def points(self, series: Series) -> list[tuple[int, Point]]:
        held = [
            (position, point)
            for point in series.points
            if (position := point.coordinate(self.name)) is not None
            and all(point.coordinate(name) == value for name, value in self.fixed.items())
        ]
        return sorted(held, key=lambda pair: pair[0])


class RunSettings(Struct, frozen=True, kw_only=True):
    quick: bool = False
    #: The most timed launches for a point.
    repeats: int | None = None
    #: The longest that a launch may wait, in seconds.
    deadline: float | None = None
    compiler: str | None = None
    options: list[str] = []
    #: What launched the kernels: "pycuda", "cuda-bindings" or "pyopencl".
    layer: str | None = None
    #: "host" where the host's clock timed any of the launches.
    clock: Clock | None = None
    #: How many schedules the simulator was to try, and the seed of the first.
    schedules: int | None = None
    seed: int | None = None
    #: The user's own lock.
    lock: str | None = None


class Run(Struct, frozen=True, kw_only=True):
    demo: str
    device: Device
    #: Its points have counts, and no times.
    simulated: bool = False
    #: The count that tells its variants apart.
    count: Count = "atomics"
    #: What `ns_per_op` and `lost` count.
    operation: str = "operation"
    failure: str = "failure"
    series: list[Series] = []
    sweeps: Annotated[list[Sweep], Meta(min_length=1)] = field(
        default_factory=lambda: [Sweep("total_threads", "Contending threads")]
    )
    settings: RunSettings = RunSettings()
    #: What to know before trusting the figures.
    notes: list[str] = []
    #: Who else was using the GPU.
    shared_with: str | None = None
    #: False while it is going on, and where it was stopped or `error` ended it.
    complete: bool = True
    error: str | None = None


class DemoResults(DatedDocument, frozen=True, kw_only=True, tag="run"):
    runs: list[Run]
