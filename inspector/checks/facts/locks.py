"""Finds locks by what they do: an atomic that one thread wins, and a write that lets the next one win."""

from dataclasses import dataclass
from functools import cached_property

from inspector.checks.facts.paths import Known, Reach, follow
from inspector.checks.facts.trace import Access, Event, Loop, Trace
from inspector.checks.facts.values import COMPARISONS, DATA, TICKET, Value, depends_on, ingredients
from inspector.checks.facts.waits import Wait, find_waits, moves_with
from inspector.frontend.limits import MAX_PER_KERNEL


@dataclass(eq=False)
class Lock:
    #: The atomic that takes it or, for a ticket lock, the read that finds its turn.
    attempt: Access
    #: What is known once the attempt has succeeded.
    won: Known
    #: The loop that tries until it succeeds.
    spin: Loop | None
    #: The spin has no other way out.
    endless: bool
    #: Every write in the trace that would release it.
    unlocks: set[Access]

    @cached_property
    def held(self) -> Reach:
        """What a thread can reach while it holds the lock."""
        return follow(self.attempt, self.won, self.ends_hold)

    def ends_hold(self, event: Event) -> bool:
        return event is self.attempt or event in self.unlocks

    @cached_property
    def releases(self) -> list[Access]:
        return [e for e in self.held.in_order() if isinstance(e, Access) and e in self.unlocks]

    @property
    def has_unseen_code(self) -> bool:
        return not self.held.complete or any(event.kind == "opaque" for event in self.held.before)


@dataclass
class HelperLocks:
    """The locks that a file's uncalled functions take, and leave for another function to release."""

    traces: list[Trace]

    @cached_property
    def _names(self) -> dict[tuple[str, ...], set[str]]:
        """The names of their memory, by the members that lead to the lock."""
        names: dict[tuple[str, ...], set[str]] = {}
        for trace in (trace for trace in self.traces if trace.kind == "helper"):
            for lock in find_locks(trace, [wait for wait in find_waits(trace) if wait.idle]):
                if not lock.releases:
                    names.setdefault(_members(lock.attempt), set()).add(lock.attempt.place.memory.name)
        return names

    def is_released_by(self, write: Access) -> bool:
        names = self._names.get(_members(write), set())
        frees = write.stored is not None and write.stored.op == "const" and write.stored.number == 0
        return frees and bool(names) and (write.atomic or write.place.memory.name in names)


def _members(access: Access) -> tuple[str, ...]:
    return tuple(step for step in access.place.path if isinstance(step, str))


def find_locks(trace: Trace, waits: list[Wait]) -> list[Lock]:
    candidates = [a for a in trace.accesses if a.atomic and a.place.memory.space != "private"]
    if not candidates:
        return []
    conditions = {e.guard.condition for e in trace.events if e.kind == "assume" and e.guard}
    tested = {part for c in conditions if c.varies & TICKET for part in ingredients(c, through_loads=False)}
    attempts = [
        access for access in candidates if access.result in tested and _free_value(access) is not None
    ]
    by_library = [access for access in candidates if access.operation == "lock"]
    locks = [_test_and_set(trace, access) for access in attempts[:MAX_PER_KERNEL]]
    locks += [_ticket(trace, wait) for wait in waits]
    locks += [Lock(a, {}, None, False, _unlocks(trace, a)) for a in by_library[:MAX_PER_KERNEL]]
    return [lock for lock in locks if lock and (lock.spin or lock.releases)]


def _first(value: Value) -> Value:
    while value.op == "loop":
        value = value.args[0]
    return value


def _free_value(access: Access) -> int | None:
    """What the atomic finds when it wins, if it is one that can take a lock."""
    if access.stored is None or access.only_reads:
        return None
    if access.operation == "cas" and access.expected:
        expected = _first(access.expected)
        is_update = access.expected.op != "const" and depends_on(access.stored, access.expected)
        return expected.number if expected.op == "const" and not is_update else None
    if access.operation == "or" or (access.operation == "exch" and not access.stored.varies & DATA):
        return int(access.stored.op == "const" and access.stored.number == 0)
    return 0 if access.operation in ("add", "inc") and access.stored.op == "const" else None


def _test_and_set(trace: Trace, attempt: Access) -> Lock | None:
    free = _free_value(attempt)
    if free is None or attempt.result is None or attempt.stored is None:
        return None
    taken = attempt.stored.number if attempt.stored.op == "const" else free + 1
    expected: Known = {attempt.expected: free} if attempt.expected else {attempt.stored: taken}
    spin, endless = _spin(attempt, {**expected, attempt.result: taken})
    unlocks = _unlocks(trace, attempt)
    if attempt.operation in ("add", "inc") and not (endless and unlocks):
        return None  # Such as a counter that hands out work.
    if spin is None:
        # Without a spin, only putting the old value back tells a lock from a claim that is made once.
        later = (unlock for unlock in unlocks if unlock.index > attempt.index)
        unlocks = {unlock for unlock in later if unlock.place.same(attempt.place) and _restores(unlock, free)}
    elif not unlocks and (free != 0 or (attempt.stored.op != "const" and trace.kind != "statements")):
        return None
    return Lock(attempt, {**expected, attempt.result: free}, spin, endless, unlocks)


def _restores(unlock: Access, free: int) -> bool:
    stored = unlock.stored
    return unlock.operation in ("and", "sub", "dec") or bool(
        stored and stored.op == "const" and stored.number == free
    )


def _spin(attempt: Access, lost: Known) -> tuple[Loop | None, bool]:
    for loop in attempt.loops():
        if moves_with(attempt.place, loop):
            break
        if loop.ends_on(attempt.result):
            reach = _within(loop, attempt, lost)
            if attempt in reach:
                return loop, all(event in loop for event in reach.before)
    return None, False


def _within(loop: Loop, attempt: Access, known: Known) -> Reach:
    return follow(attempt, known, lambda event: event is attempt or event not in loop)


def _ticket(trace: Trace, wait: Wait) -> Lock | None:
    poll = wait.polls[0]
    for condition in wait.conditions:
        tickets = [a for arg in condition.args for a in trace.sources.get(arg, ()) if a.accumulates]
        if condition.op in COMPARISONS and tickets and poll.result and tickets[0].result:
            unlocks = _unlocks(trace, poll)
            if not tickets[0].place.may_overlap(poll.place):
                return Lock(
                    poll, {poll.result: 1, tickets[0].result: 1}, wait.loop, not wait.bounded, unlocks
                )
    return None


def _unlocks(trace: Trace, attempt: Access) -> set[Access]:
    place = attempt.place
    writes = [
        access
        for access in trace.by_memory[place.memory]
        if not access.only_reads and access.place.may_overlap(place) and not _takes_alike(access, attempt)
    ]
    return {access for access in writes if access.place.same(place)} or set(writes)


def _takes_alike(access: Access, attempt: Access) -> bool:
    return access is attempt or (access.operation == attempt.operation and access.stored is attempt.stored)
