"""A launch plan for the simulator, and what running it showed."""

from typing import Literal

from msgspec import Struct

from inspector.model.device import Api
from inspector.model.finding import Finding
from inspector.model.plan import Buffer, Step
from inspector.model.request import Request

#: How much of a launch the simulator checked.
Checked = Literal["all", "part", "none"]
#: "stopped" is a check that used up its budget.
Ending = Literal["finished", "stopped", "deadlocked", "failed", "timed-out", "unsupported"]

#: For each thread. A lone thread reaches it in about ten seconds.
INSTRUCTION_LIMIT = 500_000_000
#: For a kernel with atomics or volatile accesses.
DEFAULT_SCHEDULES = 4
MAX_SCHEDULES = 1000


class Card(Struct, frozen=True, kw_only=True):
    """What the simulator needs to know of a device."""

    name: str
    api: Api = "cuda"
    multiprocessors: int
    #: A warp's lanes cannot make progress apart, as before sm_70.
    lockstep: bool
    is_cpu: bool = False


class Array(Struct, frozen=True, kw_only=True):
    """A buffer or a variable as the source declares it, so that findings can speak of its items."""

    item_bytes: int
    #: Empty for a scalar, and None for what a pointer points to.
    shape: tuple[int, ...] | None = None
    #: For each byte of an item, whether it belongs to a member. Empty where there is no padding.
    members: bytes = b""
    is_const: bool = False
    is_image: bool = False
    #: Nobody gave its length, so it is only as long as it is likely to need to be.
    length_is_guessed: bool = False


class Schedules(Struct, frozen=True, kw_only=True):
    """The orders in which threads are run."""

    #: With a seed, the first schedule is the random one that it gives.
    seed: int | None = None
    #: None takes several for a kernel whose threads can notice their order, and else one.
    count: int | None = None


class Traffic(Struct, frozen=True, kw_only=True):
    """What the warps did on one line. The counts are of PTX, whose neighbouring accesses ptxas may merge."""

    file: str
    line: int
    #: Each counts once for a whole warp.
    instructions: int = 0
    #: Summed over those instructions.
    active_lanes: int = 0
    #: How often a branch divided a warp.
    divergences: int = 0
    #: Of 32 bytes, in global memory.
    load_sectors: int = 0
    store_sectors: int = 0
    #: What the same loads and stores would take if each request's bytes lay together.
    sectors_needed: int = 0
    shared_load_wavefronts: int = 0
    shared_store_wavefronts: int = 0
    #: What they would take with no bank conflicts.
    wavefronts_needed: int = 0
    #: Each lane's counts.
    atomics: int = 0
    #: Tries to take something, or of a waiting loop, that changed nothing. They depend on the schedule.
    failed_atomics: int = 0
    #: Of the atomics that did not fail, those in shared memory.
    shared_atomics: int = 0
    most_on_one_address: int = 0
    #: Each lane's fences, and its stores and atomics with release order.
    fences: int = 0


class Work(Struct, frozen=True, kw_only=True):
    """What a whole launch does. Where only some of its blocks were simulated, it is scaled up from those."""

    blocks: int
    blocks_counted: int
    #: Floating-point operations. A multiply-add is two.
    half: float = 0
    single: float = 0
    double: float = 0
    tensor: float = 0
    #: Warps' instructions, without the moves that ptxas removes and the accesses that it merges.
    instructions: float = 0
    #: The sectors of every request, and then each byte once, which is what must cross the memory's bus.
    requested_bytes: float = 0
    memory_bytes: float = 0
    #: These count a wavefront as the 128 bytes that it could carry.
    shared_bytes: float = 0
    global_atomics: float = 0
    shared_atomics: float = 0
    most_on_one_address: float = 0

    @property
    def operations(self) -> float:
        return self.half + self.single + self.double + self.tensor


class Simulated(Struct, frozen=True, kw_only=True):
    ending: Ending
    checked: Checked
    #: How many schedules ran to their end.
    schedules: int
    #: Of the first schedule.
    blocks_checked: int
    #: One for each `Read` of the first schedule that was reached.
    reads: list[bytes] = []
    #: The reads of each later schedule that gave something new.
    other_reads: list[list[bytes]] = []
    printed: str = ""
    findings: list[Finding] = []
    traffic: list[Traffic] = []
    #: Of the first launch. None where no block of it ended.
    work: Work | None = None


class Simulate(Request[Simulated], frozen=True, kw_only=True):
    """The buffers and steps of a `LaunchPlan`, which are run afresh under each schedule."""

    ptx: str
    card: Card
    buffers: list[Buffer] = []
    steps: list[Step] = []
    #: For each `Start`: how many of its blocks the whole card holds at once.
    resident_blocks: list[int]
    #: By the names of buffers and variables.
    arrays: dict[str, Array] = {}
    #: The user's own files, the main one first: by the name that the compiler had, the name for findings.
    files: dict[str, str]
    schedules: Schedules = Schedules()
    #: Seconds. After half of them only a sample of the remaining blocks is run. None runs everything.
    budget: float | None = None
    #: Seconds past its budget for which it waits for a first block to end, since `work` needs one.
    overtime: float = 0.0
    #: Seconds after which an unfinished launch counts as endless.
    timeout: float | None = None
