"""A launch plan: the one general thing that a worker runs on a device."""

from typing import Literal

from msgspec import Struct

from inspector.model.buffers import Difference, Fill, Layout, Summary, Tolerance
from inspector.model.compile import Compiled, CompileJob, KernelAttributes
from inspector.model.launch import Dimensions
from inspector.model.request import Request
from inspector.model.timing import Timing

#: What timed the launches: the device's events, or the host's clock where the driver's times are nonsense.
Clock = Literal["device", "host"]
#: This is shown beside any time that the host's clock gave.
HOST_CLOCK_NOTE = (
    "This driver's event times disagree with the host's clock, so the host timed the launches. "
    "Each time includes the driver's own work to start and end a launch."
)


class Link(Struct, frozen=True):
    """A pointer inside a struct, which is filled in with a buffer's address."""

    offset: int
    buffer: str
    #: In an array of such structs, the size of one.
    stride: int = 0


class Buffer(Struct, frozen=True):
    name: str
    size: int
    #: Its first bytes. The rest are zero.
    data: bytes = b""
    #: "host" is mapped host memory in CUDA, and fine-grained shared virtual memory with atomics in OpenCL.
    #: "pinned" is page-locked host memory, which only a `Copy` uses.
    kind: Literal["device", "host", "pinned"] = "device"
    links: list[Link] = []
    #: It is divided into so many rows, and a pointer to it points to a table of their addresses.
    rows: int = 0
    #: It is this variable of the program's, which keeps its own first value where `data` is empty.
    symbol: str = ""
    #: In place of `data`: its first contents are made where it lives, or are those of another buffer.
    fill: Fill | None = None
    copy_of: str = ""


class Pointer(Struct, frozen=True, tag=True):
    buffer: str


class Value(Struct, frozen=True, tag=True):
    """A scalar or a plain struct, as its bytes."""

    data: bytes
    links: list[Link] = []


class Image(Struct, frozen=True, tag=True, kw_only=True):
    """A texture or surface object over a buffer's items, or an OpenCL image, which ignores the sampling."""

    buffer: str
    #: In texels, width first.
    sides: tuple[int, ...]
    channels: int
    #: NumPy's short name for a channel's type: "f4", "u1".
    channel_type: str
    #: "linear" is a texture that is fetched by index, and "layered" one whose last side counts its layers.
    kind: Literal["texture", "linear", "layered", "surface"] = "texture"
    address_mode: Literal["wrap", "clamp", "mirror", "border"] = "clamp"
    linear_filter: bool = False
    normalized_coordinates: bool = False
    #: Integers are read as floats from 0 or -1 to 1.
    normalized_read: bool = False


class Local(Struct, frozen=True, tag=True):
    """An OpenCL `__local` argument."""

    size: int


class Sampler(Struct, frozen=True, tag=True, kw_only=True):
    """An OpenCL `sampler_t` argument. The modes have CUDA's names, so "clamp" is to the edge."""

    address_mode: Literal["wrap", "clamp", "mirror", "border", "none"] = "clamp"
    linear_filter: bool = False
    normalized_coordinates: bool = False


Argument = Pointer | Value | Image | Local | Sampler


class Start(Struct, frozen=True, tag=True):
    """Launches a kernel. Timed launches wait on the device until all that come together have been queued."""

    #: A symbol, or one of the program's `instantiate` names.
    kernel: str
    #: In blocks.
    grid: Dimensions
    block: Dimensions
    arguments: list[Argument] = []
    dynamic_shared: int = 0
    shared_opt_in: bool = False
    cooperative: bool = False
    #: False where its time will not be used. A plan with no timed launch is spared the test of the clock.
    timed: bool = True


class Reset(Struct, frozen=True, tag=True):
    """Waits for the device, then gives a buffer its first contents again."""

    buffer: str


class Read(Struct, frozen=True, tag=True):
    """Waits for the device, then reads a buffer, or `size` bytes of it."""

    buffer: str
    offset: int = 0
    size: int | None = None


class Write(Struct, frozen=True, tag=True):
    """Waits for the device, then writes into a buffer."""

    buffer: str
    offset: int
    data: bytes


class Copy(Struct, frozen=True, tag=True):
    """Copies the first `size` bytes of `source` into a buffer."""

    buffer: str
    source: str
    size: int


class Compare(Struct, frozen=True, tag=True):
    """Compares the first `items` of a buffer with another buffer's, or with what a fill would make."""

    buffer: str
    expected: str | Fill
    layout: Layout
    items: int
    #: One for each member. With none, bits are compared.
    tolerances: tuple[Tolerance, ...] = ()


class Summarise(Struct, frozen=True, tag=True):
    """Gives the range and the sum of a buffer's first `count` numbers."""

    buffer: str
    #: NumPy's short name for their type: "f4".
    number: str
    count: int


class Measure(Struct, frozen=True, tag=True, kw_only=True):
    """Times a launch or a copy again and again, until its median is known. Every run starts alike."""

    action: Start | Copy
    #: The buffers that are reset before each run. The program's own variables always are.
    resets: list[str] = []
    #: So many bytes are written before each run, to empty the device's cache. With none it stays warm.
    flush: int = 0
    #: Seconds of runs that are not counted, which load the kernel and bring the clocks up.
    warm_up: float = 0.02
    min_runs: int = 10
    max_runs: int = 1000
    #: Past so many seconds it is content with `fewest_runs`.
    seconds: float = 1.0
    fewest_runs: int = 3
    #: It stops when the standard error of the median is this share of it.
    precision: float = 0.002
    #: Nanoseconds. It stops as soon as it is clear that the time is longer than this.
    give_up_above: float | None = None
    #: These steps follow each of the first `checked_runs` runs that are counted.
    checks: list[Read | Compare] = []
    checked_runs: int = 4


class Peek(Struct, frozen=True, tag=True):
    """Reads a host buffer after `delay` seconds, without waiting for the device."""

    buffer: str
    delay: float = 0.0


class Poke(Struct, frozen=True, tag=True):
    """Writes into a host buffer without waiting for the device."""

    buffer: str
    offset: int
    data: bytes


class CountResident(Struct, frozen=True, tag=True):
    """Asks the driver how many blocks of a kernel fit on one multiprocessor. OpenCL cannot say."""

    kernel: str
    threads: int
    dynamic_shared: int = 0


Step = Start | Measure | Reset | Read | Write | Copy | Compare | Summarise | Peek | Poke | CountResident


class DriverError(Struct, frozen=True):
    #: "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "CL_OUT_OF_RESOURCES".
    name: str
    message: str
    #: The context did not survive it, so the worker is replaced.
    fatal: bool = True


class PlanResult(Struct, frozen=True, kw_only=True):
    built: bool
    log: str = ""
    compiler: str = ""
    #: What launched it: "pycuda", "cuda-bindings" or "pyopencl".
    layer: str = ""
    #: Nanoseconds, one for each `Start`.
    times: list[float] = []
    clock: Clock = "device"
    #: One for each `Read` and `Peek`.
    reads: list[bytes] = []
    #: One for each `Measure`, `Compare` and `Summarise`.
    timings: list[Timing] = []
    differences: list[Difference] = []
    summaries: list[Summary] = []
    #: One for each `CountResident`.
    resident: list[int | None] = []
    #: The driver's own figures for each kernel that a step named.
    attributes: dict[str, KernelAttributes] = {}
    printed: str = ""
    #: What stopped the plan. The lists above then hold what came before it.
    error: DriverError | None = None


class LaunchPlan(Request[PlanResult], frozen=True, kw_only=True):
    """The worker keeps recent programs, so a later plan with the same one does not build again.

    It reports `BUILT` as progress once the program is loaded, and `FINISHED` after each wait for the device.
    """

    ordinal: int
    program: CompileJob
    buffers: list[Buffer] = []
    steps: list[Step] = []
    #: None takes pycuda where it is installed.
    layer: Literal["pycuda", "cuda-bindings"] | None = None
    #: Keeps the loaded program and its memory for the next plan, so `__device__` variables are not reset.
    reuse: bool = False
    #: What a compiler has already made of `program`, which spares this worker building it.
    compiled: Compiled | None = None
    #: The worker keeps the buffers under this name, until it is sent a plan that does not continue with them.
    keep_as: str = ""
    #: The buffers of that name stay as the last plan left them, whatever the program. Others are added.
    continues: bool = False


#: The error of a plan that continues with buffers which its worker no longer has.
BUFFERS_LOST = "BUFFERS_LOST"
BUILT = "built"
FINISHED = "finished"
