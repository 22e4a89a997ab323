"""All that the runtime knows of one running program, and what its functions share."""

import struct
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from inspector.hardware import architectures
from inspector.model.finding import Finding
from inspector.model.program import TOTAL_SECONDS, ProgramLaunch, RefusedLaunch, RunProgram
from inspector.simulator.device import Device
from inspector.simulator.execution import HEAP_BYTES, PRINTED_BYTES
from inspector.simulator.findings.collection import Collection
from inspector.simulator.runtime.calls import Ended, Failure, Refusal
from inspector.simulator.runtime.guards import Guards
from inspector.simulator.runtime.memory import Allocation, Memory
from inspector.simulator.runtime.modules import Modules
from inspector.simulator.runtime.order import Clock, Order, Stream, Use, Work, conflicts
from inspector.simulator.runtime.process import Call, Process
from inspector.simulator.runtime.profile import Profile
from inspector.simulator.runtime.races import stream_race
from inspector.simulator.runtime.repeats import Repeats
from inspector.simulator.runtime.sites import Site, Sites
from inspector.simulator.runtime.variables import HostVariables

if TYPE_CHECKING:
    from inspector.simulator.runtime.launches import History

ObjectT = TypeVar("ObjectT")

#: Handles are addresses at which neither the host nor the card has memory.
_FIRST_HANDLE = 4 << 40
_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2
#: An allocation remembers so many uses that the host has not waited for. Fewer can only miss a race.
_MOST_USES = 128
STACK_LIMIT, PRINTF_LIMIT, HEAP_LIMIT = range(3)


@dataclass
class Context:
    """What `cudaDeviceReset` begins afresh."""

    #: By cudaLimit.
    limits: dict[int, int] = field(
        default_factory=lambda: dict(enumerate([1024, PRINTED_BYTES, HEAP_BYTES, 2, 2048, 64, 0]))
    )
    flags: int = 0
    cache_preference: int = 0
    #: The error of a kernel's fault. It shows at the host's next wait, and from then on in every call.
    fault: str | None = None
    is_spoilt: bool = False
    #: What kernels have printed, with its descriptor, until the host waits for them.
    printed: list[tuple[Work, int, bytes]] = field(default_factory=list)
    #: The handles of the default pool of memory, and of the one that was chosen in its place.
    default_pool: int = 0
    pool: int = 0
    #: For each texture and surface object, the descriptions of its resource and its sampling.
    images: dict[int, tuple[bytes, bytes]] = field(default_factory=dict)
    history: "dict[object, History]" = field(default_factory=dict)


class Runtime:
    def __init__(
        self,
        request: RunProgram,
        device: Device,
        process: Process,
        shared_file: int,
        pace: Callable[[str, int, int], bool],
    ) -> None:
        """`pace` hears of a running kernel and its blocks, and says whether it may go on."""
        architecture = architectures.of(request.device)
        assert architecture
        self.request, self.device, self.process, self.pace = request, device, process, pace
        self.architecture = architecture
        self.profile = Profile(request.device, architecture, request.card, request.program.types_header)
        self.sites = Sites(request.program.executable or "", request.files, request.texts)
        self.variables = HostVariables(request.program.executable or "", process)
        self.memory = Memory(device, process, shared_file)
        self.modules = Modules(self.memory, process)
        self.order = Order()
        self.repeats = Repeats(self.memory)
        self.guards = Guards(process, self.memory, is_concurrent=self.profile.has_concurrent_managed_access)
        self.context = Context()
        self.findings = Collection()
        self.has_error = self.has_crashed = False
        #: The seconds after which the whole run is stopped.
        self.time_limit = request.timeout or (None if request.is_interactive else TOTAL_SECONDS)
        self.launches: list[tuple[ProgramLaunch, Site]] = []
        self.launch_count = 0
        self.refused: dict[Site, RefusedLaunch] = {}
        self.last_errors: dict[int, int] = {}
        self.strings: dict[str, int] = {}
        #: Checks that can be made only when the program has ended.
        self.at_end: dict[object, Callable[[], None]] = {}
        self.call = Call("", 0, 0, (), (), ())
        self.site = self.sites.site("", ())
        #: The program was built with `--default-stream per-thread`.
        self.is_per_thread = False
        self._thread_streams: dict[int, Stream] = defaultdict(Stream)
        self._objects: dict[int, object] = {}
        self._destroyed: dict[int, Site] = {}

    def report(self, finding: Finding, about: str = "") -> None:
        """`about` tells it from others of its code on its line."""
        self.findings.add([(finding, about)])
        self.has_error |= finding.severity == "error"

    def unsupported(self, what: str) -> Ended:
        return Ended(
            "unsupported",
            self.site.finding(
                "unsupported", f"The simulator does not implement {what}", fix="Run it on a real card."
            ),
        )

    def get(self, address: int, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.memory.read_host(address, struct.calcsize(f"<{layout}")))

    def put(self, address: int, layout: str, *values: object) -> None:
        self.memory.write_host(address, struct.pack(f"<{layout}", *values))

    def string(self, text: str) -> int:
        if text not in self.strings:
            self.strings[text] = self.process.keep(text.encode() + b"\0")
        return self.strings[text]

    def new_handle(self, made: object) -> int:
        handle = _FIRST_HANDLE + 64 * (len(self._objects) + len(self._destroyed))
        self._objects[handle] = made
        return handle

    def peek(self, handle: int) -> object:
        return self._objects.get(handle)

    def find(self, handle: int, kind: type[ObjectT]) -> ObjectT:
        if isinstance(found := self._objects.get(handle), kind):
            return found
        noun = kind.__name__.lower()
        article = "an" if noun[0] in "aeiou" else "a"
        if site := self._destroyed.get(handle):
            raise Refusal(
                "InvalidResourceHandle",
                f"is given {article} {noun} that was destroyed on {site.on_line(self.site)}",
                "use-after-free",
                related=site.related("It is destroyed here"),
                fix="Destroy it once, after its last use.",
            )
        raise Refusal(
            "InvalidResourceHandle",
            f"is given {article} {noun} that was never created",
            fix=f"Create the {noun} before this call.",
        )

    def destroy(self, handle: int) -> None:
        del self._objects[handle]
        self._destroyed[handle] = self.site

    def destroy_all(self) -> None:
        for handle in list(self._objects):
            self.destroy(handle)

    def stream(self, handle: int = 0) -> Stream:
        if handle == _PER_THREAD_STREAM or (not handle and self.is_per_thread):
            return self._thread_streams[self.call.thread]
        return self.order.default if handle <= _LEGACY_STREAM else self.find(handle, Stream)

    def issue(self, stream: Stream, title: str = "") -> Work:
        return self.order.issue(title or self.site.function, self.site, stream)

    def wait(self, clock: Clock | None = None) -> None:
        """The host waits for some work, or for all. It then sees what kernels printed, and their faults."""
        context = self.context
        self.order.wait(self.order.everything() if clock is None else clock)
        for _, descriptor, text in (each for each in context.printed if each[0].is_awaited):
            self.process.print(descriptor, text)
        context.printed = [each for each in context.printed if not each[0].is_awaited]
        self.guards.update()
        if context.fault:
            context.is_spoilt = True
            raise Failure(context.fault)

    def use(self, allocation: Allocation, use: Use) -> None:
        """Reports the work that nothing orders with this use."""
        for other, byte in conflicts(allocation.uses, use):
            self.report(stream_race(allocation, other, use, byte, self.order.default), allocation.name)
        kept = [each for each in allocation.uses if not (each.work.is_awaited or use.stands_for(each))]
        allocation.uses = [*kept[-_MOST_USES:], use]
        self.guards.watch(allocation)
