"""The order that streams, events and the host's waits give to a program's work.

Work is done at once, as it is issued, which is always one order that a card could choose. Vector clocks say
which other orders it could choose. All the host's threads share one clock, since their own locks are unseen.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from inspector.model.finding import RelatedPlace
from inspector.simulator.runtime.sites import Site

#: For each stream, how much of its work comes before. What the host has already waited for is left out.
Clock = dict["Stream", int]


@dataclass(eq=False)
class Stream:
    #: None for the default streams.
    created: Site | None = None
    #: It waits for the default stream, and that for it.
    is_blocking: bool = True
    priority: int = 0
    attributes: dict[int, bytes] = field(default_factory=dict)
    clock: Clock = field(default_factory=dict)
    issued: int = 0
    #: How much of its work the host has waited for.
    awaited: int = 0


@dataclass(eq=False)
class Event:
    is_timed: bool
    clock: Clock = field(default_factory=dict)
    #: In seconds, and None before it is recorded.
    time: float | None = None


@dataclass(frozen=True, eq=False)
class Work:
    """A launch, a copy or a callback."""

    #: A kernel's name, or the function that issued it.
    title: str
    site: Site
    stream: Stream
    number: int
    clock: Clock

    @property
    def is_awaited(self) -> bool:
        return self.stream.awaited >= self.number

    def is_before(self, clock: Clock) -> bool:
        return self.is_awaited or clock.get(self.stream, 0) >= self.number


@dataclass(eq=False)
class Use:
    """The bytes of an allocation that some work reads or writes."""

    work: Work
    first: int
    end: int
    writes: bool
    #: A bit for each byte from `first` on, or None for all of them.
    bits: int | None = None
    is_atomic: bool = False
    #: A kernel's first such access.
    place: RelatedPlace | None = None
    #: The host may not touch these bytes until it has waited for the work.
    excludes_host: bool = True

    @property
    def verb(self) -> str:
        return "writes" if self.writes else "reads"

    def first_shared_byte(self, other: "Use") -> int | None:
        first, end = max(self.first, other.first), min(self.end, other.end)
        if first >= end or (self.bits is None and other.bits is None):
            return first if first < end else None
        shared = self._bits_from(first) & other._bits_from(first)
        byte = first + (shared & -shared).bit_length() - 1
        return byte if shared and byte < end else None

    def holds(self, byte: int) -> bool:
        return self.first <= byte < self.end and bool(self._bits_from(byte) & 1)

    def stands_for(self, earlier: "Use") -> bool:
        """Whatever conflicts with the earlier use also conflicts with this one."""
        covers = self.first <= earlier.first and earlier.end <= self.end
        is_same = (self.first, self.bits) == (earlier.first, earlier.bits)
        is_as_strict = self.writes >= earlier.writes and self.is_atomic <= earlier.is_atomic
        return (
            covers
            and is_as_strict
            and (self.bits is None or is_same)
            and earlier.work.is_before(self.work.clock)
        )

    def _bits_from(self, byte: int) -> int:
        return -1 if self.bits is None else self.bits >> byte - self.first


class CallbackRunning(Exception):
    """The call must come after a callback that has not yet returned."""


class Order:
    def __init__(self) -> None:
        self.default = Stream()
        self.callbacks: dict[int, Work] = {}
        #: The streams with work that the host has not waited for.
        self._busy: set[Stream] = set()

    def ahead_of(self, stream: Stream) -> Clock:
        """What the stream's next work comes after."""
        if stream is self.default:
            return joined([stream.clock, *(each.clock for each in self._busy if each.is_blocking)])
        return joined([stream.clock, self.default.clock if stream.is_blocking else {}])

    def everything(self) -> Clock:
        return {stream: stream.issued for stream in self._busy}

    def issue(self, title: str, site: Site, stream: Stream) -> Work:
        clock = self.ahead_of(stream)
        self.require_no_callback_in(clock)
        stream.issued += 1
        stream.clock = clock | {stream: stream.issued}
        self._busy.add(stream)
        return Work(title, site, stream, stream.issued, stream.clock)

    def mark(self, stream: Stream) -> Clock:
        """An event is a step of its stream, so one in the default stream orders the blocking streams too."""
        self.make_wait(stream, self.ahead_of(stream))
        return stream.clock

    def make_wait(self, stream: Stream, clock: Clock) -> None:
        stream.clock = joined([stream.clock, clock])
        self._busy.add(stream)

    def wait(self, clock: Clock) -> None:
        self.require_no_callback_in(clock)
        for stream, number in clock.items():
            stream.awaited = max(stream.awaited, number)
        self._busy = {stream for stream in self._busy if joined([stream.clock])}

    def require_no_callback_in(self, clock: Clock) -> None:
        if any(each.is_before(clock) for each in self.callbacks.values()):
            raise CallbackRunning


def joined(clocks: Iterable[Clock]) -> Clock:
    result: Clock = {}
    for clock in clocks:
        for stream, number in clock.items():
            if number > max(result.get(stream, 0), stream.awaited):
                result[stream] = number
    return result


def conflicts(earlier: Iterable[Use], use: Use) -> Iterator[tuple[Use, int]]:
    """Each use that nothing orders with this one, and the first byte that they share."""
    for other in earlier:
        matters = (use.writes or other.writes) and not (use.is_atomic and other.is_atomic)
        if (
            matters
            and not other.work.is_before(use.work.clock)
            and (byte := use.first_shared_byte(other)) is not None
        ):
            yield other, byte
