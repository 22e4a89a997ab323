"""What one thread does in a kernel: events, in a graph of the paths between them."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct

from inspector.checks.facts.memory import Memory, Place
from inspector.checks.facts.values import Value, ValueTable, dependencies, depends_on, leaf_conditions
from inspector.checks.interpreter.syntax import Syntax, is_jump
from inspector.frontend.types import Space, ThreadScope

MemoryOrder = Literal["relaxed", "acquire", "release", "acq_rel"]
#: A trace is of a kernel, of a helper that no kernel calls, or of statements outside any function.
TraceKind = Literal["kernel", "helper", "statements"]
BOTH_SPACES: frozenset[Space] = frozenset(("shared", "global"))
#: The key that sorts events into the order of their trace.
INDEX = attrgetter("index")


class Frame(Struct, frozen=True, eq=False):
    """One call of a function."""

    call: Syntax | None
    caller: "Frame | None"


OUTERMOST = Frame(None, None)


class Site(NamedTuple):
    """A piece of code, in one call of its function."""

    node: Syntax
    frame: Frame

    def call_chain(self) -> Iterator["Site"]:
        """Yields this site, and then each call that leads to it."""
        yield (site := self)
        while site.frame.call and site.frame.caller:
            yield (site := Site(site.frame.call, site.frame.caller))

    def seen_from(self, frame: Frame) -> "Site | None":
        return next((site for site in self.call_chain() if site.frame is frame), None)

    def at_level_of(self, other: "Site") -> "Site":
        """Returns this site as it is seen from the innermost function that leads to both."""
        return next((site for site in self.call_chain() if other.seen_from(site.frame)), self)


class Guard(Struct, eq=False):
    """A condition that holds for the threads that get here."""

    condition: Value
    truth: bool
    #: The `if` or loop, or the `return`, `break` or `continue` that took the other threads away.
    node: Syntax
    frame: Frame
    outer: "Guard | None"
    kind: Literal["branch", "loop", "exit"] = "branch"
    depth: int = 0
    #: The `varies` bits of this condition and all the outer ones. They are set when the trace is complete.
    varies: int = 0

    def chain(self, until: "Guard | None" = None) -> Iterator["Guard"]:
        guard: Guard | None = self
        while guard is not None and guard is not until:
            yield guard
            guard = guard.outer


class LoopExit(Struct):
    """A way out of a loop, which is taken when `condition` holds."""

    condition: Value
    node: Syntax


class Loop(Struct, eq=False):
    node: Syntax
    frame: Frame
    outer: "Loop | None"
    #: Its events are trace.events[start:end].
    start: int
    #: Values with a smaller serial number were made before it.
    first_value: int
    end: int = 0
    exits: list[LoopExit] = []
    #: The phis of the variables that it carries from one iteration to the next.
    carried: list[Value] = []

    def __contains__(self, event: "Event") -> bool:
        return self.start <= event.index < self.end

    def ends_on(self, value: Value | None) -> bool:
        """Returns whether a value decides when it ends."""
        return any(depends_on(exit.condition, value) for exit in self.exits)

    def chain(self) -> Iterator["Loop"]:
        loop: Loop | None = self
        while loop:
            yield loop
            loop = loop.outer


class Event(Struct, eq=False):
    """A step of a thread. `Access` and `Sync` have kinds of their own. Otherwise `kind` is one of these:

    assume     The path continues with the condition of its `guard` known.
    join       Paths merge, and `bindings` give the phis their values.
    back_edge  A loop starts its next iteration.
    jump       The thread takes a return, break, continue or goto, or leaves a loop by its condition.
    opaque     Code runs that cannot be seen, and that may do anything.
    volatile   A private volatile variable is read, whose value the compiler may not assume.
    unmasked   A warp votes or shuffles with no mask of lanes.
    end        The kernel ends.
    """

    kind: str
    node: Syntax
    successors: list["Event"] = []
    bindings: list[tuple[Value, Value]] | None = None
    # These say where it happens, and are set when it is added to the trace.
    index: int = 0
    frame: Frame = OUTERMOST
    guard: Guard | None = None
    loop: Loop | None = None

    @property
    def site(self) -> Site:
        return Site(self.node, self.frame)

    def guards(self, most: int | None = None) -> Iterator[Guard]:
        """Yields the guards around it, from the innermost outwards."""
        return islice(self.guard.chain(), most) if self.guard else iter(())

    def is_under(self, guard: Guard | None) -> bool:
        between = self.guard.depth - guard.depth if self.guard and guard else 0
        return guard is None or guard in self.guards(max(between, 0) + 1)

    def guard_tests(self) -> Iterator[Value]:
        """Yields the leaf conditions of its nearest guards."""
        return (test for guard in self.guards(16) for test in leaf_conditions(guard.condition))

    def loops(self) -> Iterator[Loop]:
        return self.loop.chain() if self.loop else iter(())


class Access(Event, kw_only=True):
    """An event of kind "read", "write" or "atomic". A private variable gives one only under an atomic."""

    place: Place
    #: That of its place, which the rules ask for all the time.
    memory: Memory
    #: This is load, store, exch, cas, add, sub, inc, dec, min, max, and, or, xor, or a library's lock or
    #: unlock.
    operation: str
    #: What is written, or an atomic's operand.
    stored: Value | None = None
    expected: Value | None = None
    result: Value | None = None
    #: It is a load, or an atomic that is used as one.
    only_reads: bool = False
    order: MemoryOrder = "relaxed"
    scope: ThreadScope = "grid"

    @property
    def atomic(self) -> bool:
        return self.kind == "atomic"

    @property
    def overwrites(self) -> bool:
        return self.operation in ("store", "exch")

    @property
    def accumulates(self) -> bool:
        """Whether it is an atomic whose outcome depends on what was there."""
        return self.atomic and not (self.only_reads or self.overwrites or self.operation.endswith("lock"))


class Sync(Event, kw_only=True):
    """An event of kind "barrier" or "fence"."""

    scope: ThreadScope
    spaces: frozenset[Space] = BOTH_SPACES
    order: MemoryOrder = "acq_rel"
    #: OpenCL's `mem_fence` and `barrier` name no scope, and drivers differ on how far they order memory.
    unscoped: bool = False


@dataclass(eq=False)
class Trace:
    kind: TraceKind
    name: str
    node: Syntax
    values: ValueTable
    events: list[Event]
    loops: list[Loop]
    #: The block's size and the number of blocks, where the kernel's attributes or its launches give them.
    block: tuple[int, int, int] | None = None
    block_count: int | None = None
    #: Undeclared names that were taken for the thread's index.
    assumed_indices: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.accesses: list[Access] = []
        self.by_memory: dict[Memory, list[Access]] = {}
        self.barriers: list[Sync] = []
        #: The jumps that are written out, without those that a loop's condition makes.
        self.jumps: list[Event] = []
        for event in self.events:
            if isinstance(event, Access):
                self.accesses.append(event)
                self.by_memory.setdefault(event.memory, []).append(event)
            elif event.kind == "barrier" and isinstance(event, Sync):
                self.barriers.append(event)
            elif event.kind == "jump" and is_jump(event.node):
                self.jumps.append(event)
        self.atomics = [access for access in self.accesses if access.kind == "atomic"]
        self.writes = {key: [a for a in group if not a.only_reads] for key, group in self.by_memory.items()}

    def __del__(self) -> None:
        """Loops make cycles, which would keep the whole syntax tree until the next full collection."""
        for event in self.events:
            event.successors.clear()
        for loop in self.loops:
            for value in loop.carried:
                value.args = ()

    def events_in(self, loop: Loop) -> list[Event]:
        return self.events[loop.start : loop.end]

    def barriers_between(self, first: Event, second: Event, carried_by: Loop | None = None) -> list[Sync]:
        """With `carried_by`, `second` is in that loop's next iteration. Otherwise `first` is earlier."""
        if loop := carried_by:
            return self._barriers(first.index, loop.end) + self._barriers(loop.start, second.index)
        return self._barriers(first.index, second.index)

    def are_separated(self, one: Event, other: Event) -> bool:
        """Returns whether a barrier stands between two events, whichever comes first."""
        return bool(self._barriers(*sorted((one.index, other.index))))

    def _barriers(self, start: int, end: int) -> list[Sync]:
        barriers = self.barriers
        return barriers[bisect_left(barriers, start, key=INDEX) : bisect_left(barriers, end, key=INDEX)]

    def read_feeding(self, value: Value, write: Access) -> Access | None:
        """Finds the read of a write's own place that a value comes from, if no barrier has come since."""
        for part in dependencies(value, through_loads=False, limit=60):
            if part.place and part.op != "address" and part.place.same(write.place):
                reads = [read for read in self.reads_of.get(part, ()) if read.index < write.index]
                if reads and reads[-1].only_reads and not self.barriers_between(reads[-1], write):
                    return reads[-1]
        return None

    def accesses_after(self, memory: Memory, index: int, most: int) -> list[Access]:
        accesses = self.by_memory[memory]
        start = bisect_left(accesses, index, key=INDEX)
        return accesses[start : start + most]

    def accesses_near(self, event: Event, reach: int) -> Iterator[Access]:
        """Returns the accesses that are at most `reach` events away."""
        start, end = (bisect_left(self.accesses, event.index + step, key=INDEX) for step in (-reach, reach))
        return (other for other in self.accesses[start:end] if other is not event)

    @cached_property
    def used_axes(self) -> int:
        """The `varies` bits of the thread and block indices that the code uses."""
        return sum({value.varies for value in self.values.all if value.op in ("thread_idx", "block_idx")})

    @cached_property
    def reads_of(self) -> dict[Value, list[Access]]:
        """The reads that gave each value."""
        found: dict[Value, list[Access]] = {}
        for access in self.accesses:
            if access.result:
                found.setdefault(access.result, []).append(access)
        return found
