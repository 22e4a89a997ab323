"""Finds locks by what they do: an atomic that one thread wins, and a write that lets the next one win."""

from dataclasses import dataclass
from functools import cached_property

from inspector.checks.facts.paths import KnownValues, Reachable, reachable_from
from inspector.checks.facts.trace import Access, Event, Loop, Trace
from inspector.checks.facts.uniformity import (
    ATOMIC_RESULT,
    DATA,
)
from inspector.checks.facts.values import COMPARISONS, Value, dependencies, depends_on
from inspector.checks.facts.waits import SpinWait, find_waits, moves_with
from inspector.frontend.limits import MAX_PER_KERNEL


@dataclass(eq=False)
class Lock:
    #: The atomic that takes it or, for a ticket lock, the read that finds its turn.
    acquire: Access
    #: The values that are known once the acquire has succeeded.
    known_when_held: KnownValues
    #: The loop that retries until it succeeds.
    spin: Loop | None
    #: That loop has no other exit.
    spins_forever: bool
    #: Every write in the trace that would release the lock, whether a holder reaches it or not.
    all_releases: set[Access]

    @cached_property
    def held(self) -> Reachable:
        """The events that a thread can reach while it holds the lock."""
        return reachable_from(self.acquire, self.known_when_held, self.ends_hold)

    def ends_hold(self, event: Event) -> bool:
        return event is self.acquire or event in self.all_releases

    @cached_property
    def releases(self) -> list[Access]:
        """The releases that a holder can reach."""
        return [e for e in self.held.in_order() if isinstance(e, Access) and e in self.all_releases]

    @property
    def on_the_way_to_release(self) -> set[Event]:
        return {event for each in self.releases for event in self.held.leading_to(each, self.ends_hold)}

    @property
    def has_opaque_code(self) -> bool:
        return not self.held.complete or any(event.kind == "opaque" for event in self.held.predecessors)


@dataclass
class HelperLocks:
    """The locks that a file's uncalled functions take, and leave for another function to release."""

    traces: list[Trace]

    @cached_property
    def _names(self) -> dict[tuple[str, ...], set[str]]:
        """The names of the locks' memory, keyed by the members that lead to each lock."""
        names: dict[tuple[str, ...], set[str]] = {}
        for trace in (trace for trace in self.traces if trace.kind == "helper"):
            for lock in find_locks(trace, [wait for wait in find_waits(trace) if wait.idle]):
                if not lock.releases:
                    names.setdefault(_members(lock.acquire), set()).add(lock.acquire.memory.name)
        return names

    def is_released_by(self, write: Access) -> bool:
        names = self._names.get(_members(write), set())
        frees = write.stored is not None and write.stored.op == "const" and write.stored.number == 0
        return frees and bool(names) and (write.atomic or write.memory.name in names)


def _members(access: Access) -> tuple[str, ...]:
    return tuple(step for step in access.place.path if isinstance(step, str))


def find_locks(trace: Trace, waits: list[SpinWait]) -> list[Lock]:
    candidates = [a for a in trace.atomics if a.memory.space != "private"]
    if not candidates:
        return []
    conditions = {e.guard.condition for e in trace.events if e.kind == "assume" and e.guard}
    on_atomics = (condition for condition in conditions if condition.varies & ATOMIC_RESULT)
    tested = {part for condition in on_atomics for part in dependencies(condition, through_loads=False)}
    acquires = [a for a in candidates if a.result in tested and _free_value(a) is not None]
    by_library = [access for access in candidates if access.operation == "lock"]
    locks = [_test_and_set(trace, access) for access in acquires[:MAX_PER_KERNEL]]
    locks += [_ticket_lock(trace, wait) for wait in waits]
    locks += [Lock(a, {}, None, False, _all_releases(trace, a)) for a in by_library[:MAX_PER_KERNEL]]
    return [lock for lock in locks if lock and (lock.spin or lock.releases)]


def _before_loops(value: Value) -> Value:
    while value.op == "loop_phi":
        value = value.args[0]
    return value


def _free_value(access: Access) -> int | None:
    """Returns what the atomic finds when it wins, if it is one that can take a lock."""
    if access.stored is None or access.only_reads:
        return None
    if access.operation == "cas" and access.expected:
        expected = _before_loops(access.expected)
        is_update = access.expected.op != "const" and depends_on(access.stored, access.expected)
        return expected.number if expected.op == "const" and not is_update else None
    if access.operation == "or" or (access.operation == "exch" and not access.stored.varies & DATA):
        return int(access.stored.op == "const" and access.stored.number == 0)
    return 0 if access.operation in ("add", "inc") and access.stored.op == "const" else None


def _test_and_set(trace: Trace, acquire: Access) -> Lock | None:
    free = _free_value(acquire)
    if free is None or acquire.result is None or acquire.stored is None:
        return None
    taken = acquire.stored.number if acquire.stored.op == "const" else free + 1
    expected: KnownValues = {acquire.expected: free} if acquire.expected else {acquire.stored: taken}
    spin, spins_forever = _spin(acquire, {**expected, acquire.result: taken})
    all_releases = _all_releases(trace, acquire)
    if acquire.operation in ("add", "inc") and not (spins_forever and all_releases):
        return None  # It may be a counter that hands out work.
    if spin is None:
        # Without a spin, only putting the old value back tells a lock from a claim that is made once.
        later = (release for release in all_releases if release.index > acquire.index)
        all_releases = {
            release for release in later if release.place.same(acquire.place) and _restores(release, free)
        }
    elif not all_releases and (free != 0 or (acquire.stored.op != "const" and trace.kind != "statements")):
        return None
    lock = Lock(acquire, {**expected, acquire.result: free}, spin, spins_forever, all_releases)
    # A thread that waits for a flag and clears it, and never sets it again, is taking a signal.
    return None if free != 0 and not lock.releases else lock


def _restores(release: Access, free: int) -> bool:
    stored = release.stored
    stores_free = stored is not None and stored.op == "const" and stored.number == free
    return stores_free or release.operation in ("and", "sub", "dec")


def _spin(acquire: Access, lost: KnownValues) -> tuple[Loop | None, bool]:
    for loop in acquire.loops():
        if moves_with(acquire.place, loop):
            break
        if loop.ends_on(acquire.result):
            reach = _within(loop, acquire, lost)
            if acquire in reach:
                return loop, all(event in loop for event in reach.predecessors)
    return None, False


def _within(loop: Loop, acquire: Access, known: KnownValues) -> Reachable:
    return reachable_from(acquire, known, lambda event: event is acquire or event not in loop)


def _ticket_lock(trace: Trace, wait: SpinWait) -> Lock | None:
    poll = wait.poll
    for condition in wait.conditions:
        tickets = [a for arg in condition.args for a in trace.reads_of.get(arg, ()) if a.accumulates]
        ticket = tickets[0] if tickets and condition.op in COMPARISONS else None
        if ticket and ticket.result and poll.result and not ticket.place.may_overlap(poll.place):
            turn: KnownValues = {poll.result: 1, ticket.result: 1}
            return Lock(poll, turn, wait.loop, not wait.bounded, _all_releases(trace, poll))
    return None


def _all_releases(trace: Trace, acquire: Access) -> set[Access]:
    place = acquire.place
    writes = [
        a for a in trace.writes[place.memory] if a.place.may_overlap(place) and not _is_like(a, acquire)
    ]
    return {access for access in writes if access.place.same(place)} or set(writes)


def _is_like(access: Access, acquire: Access) -> bool:
    return access is acquire or (access.operation == acquire.operation and access.stored is acquire.stored)
