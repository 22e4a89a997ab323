"""Finds loops that only another thread can end, and the grid barriers that are built from them."""

from dataclasses import dataclass
from itertools import islice

from inspector.checks.facts.memory import Place
from inspector.checks.facts.paths import mutually_exclusive
from inspector.checks.facts.threads import Threads, equality
from inspector.checks.facts.trace import Access, Loop, Trace
from inspector.checks.facts.uniformity import (
    BLOCK,
    DATA,
)
from inspector.checks.facts.values import COMPARISONS, Value, dependencies, depends_on, leaf_conditions
from inspector.frontend.limits import MAX_PER_KERNEL


@dataclass(eq=False)
class SpinWait:
    loop: Loop
    #: The reads of what it waits for. They lie before the loop if it tests a stale copy.
    polls: list[Access]
    #: The conditions that test what the polls read.
    conditions: list[Value]
    #: It also gives up after a count or a time.
    bounded: bool
    #: The thread does no other work meanwhile.
    idle: bool

    @property
    def poll(self) -> Access:
        return self.polls[0]


@dataclass(eq=False)
class GridBarrier:
    arrival: Access
    wait: SpinWait


def induction_variables(loop: Loop) -> set[Value]:
    """Returns the phis whose next value is computed from their last. Counters are such, and flags are not."""
    found = set()
    for variable in loop.carried:
        outcomes = list(variable.args[1:])
        for outcome in outcomes:
            if outcome.op == "phi":
                outcomes += [option for option in outcome.args[1::2] if option not in outcomes]
            elif outcome is not variable and variable in dependencies(outcome):
                found.add(variable)
                break
    return found


def moves_with(place: Place, loop: Loop) -> bool:
    """Returns whether a place can be another one in the loop's next iteration."""
    parts = (
        part for index in place.indices if index.serial >= loop.first_value for part in dependencies(index)
    )
    return any(part in loop.carried and part.args[-1] is not part for part in parts)


def find_waits(trace: Trace) -> list[SpinWait]:
    loops = [loop for loop in trace.loops if any(exit.condition.varies & DATA for exit in loop.exits)]
    return list(islice(filter(None, (_wait(trace, loop) for loop in loops)), MAX_PER_KERNEL))


def _wait(trace: Trace, loop: Loop) -> SpinWait | None:
    counters = induction_variables(loop)
    polls: list[Access] = []
    tests, limits = [], set()
    conditions = set(leaf_conditions(*(exit.condition for exit in loop.exits)))
    for condition in sorted(conditions, key=lambda condition: condition.serial):
        parts = list(dependencies(condition, through_loads=False))
        reads = [read for part in parts for read in trace.reads_of.get(part, ())]
        inside = [read for read in reads if read in loop]
        if any(not read.only_reads or moves_with(read.place, loop) for read in inside):
            return None
        opaque = {p for p in parts if p.op in ("clock", "derived") and p.serial >= loop.first_value}
        if moving := opaque | counters.intersection(parts):
            # A count of tries depends on what was polled, if it advances only when that fails.
            if not all(read in polls or read.memory.undeclared for read in inside):
                return None
            limits |= moving
        elif reads:
            polls += inside or reads[-1:]
            tests.append(condition)
    # A read inside the loop says more than a stale one.
    polls = [poll for poll in polls if poll in loop] or ([] if limits else polls)
    polls.sort(key=lambda poll: not (poll.atomic or poll.place.type.volatile))
    if not polls or not _cannot_end_itself(trace, loop, polls):
        return None
    others = [e for e in trace.events_in(loop) if isinstance(e, Access) and e not in polls]
    idle = not any(access.kind == "write" for access in others)
    # A counted loop that does any work is not a wait, but a computation with an early exit.
    if limits and (counters - limits or any(not access.place.type.layers for access in others)):
        return None
    # A loop that works while it walks a table in an inner loop is counting through that table.
    walks = polls[0].loop is not None and moves_with(polls[0].place, polls[0].loop)
    if not idle and (walks or polls[0].place.varies or polls[0].place.memory.space == "unknown"):
        return None
    return SpinWait(loop, polls, tests, bool(limits), idle)


def _cannot_end_itself(trace: Trace, loop: Loop, polls: list[Access]) -> bool:
    events = trace.events_in(loop)
    for event in events:
        if event.kind in ("barrier", "opaque"):
            return False
        if isinstance(event, Access) and not event.only_reads:
            is_unknown = event.kind == "write" and event.memory.space == "unknown"
            if is_unknown or any(event.place.may_overlap(poll.place) for poll in polls):
                return False
    return any(event.kind == "back_edge" and event.loop is loop for event in events)


def find_block_waits(trace: Trace) -> list[SpinWait]:
    """Finds loops in which a whole block waits, and learns the polled value by a vote or a shared flag."""
    loops = dict.fromkeys(sync.loop for sync in trace.barriers if sync.loop and sync.scope == "block")
    return list(islice(filter(None, (_block_wait(trace, loop) for loop in loops)), MAX_PER_KERNEL))


def _block_wait(trace: Trace, loop: Loop) -> SpinWait | None:
    if not loop.exits or not all(exit.condition.varies & DATA for exit in loop.exits):
        return None
    events = trace.events_in(loop)
    accesses = [event for event in events if isinstance(event, Access)]
    polls = [access for access in accesses if access.memory.space not in ("shared", "private")]
    if not polls or any(event.kind == "opaque" for event in events):
        return None
    if any(not poll.only_reads or moves_with(poll.place, loop) for poll in polls):
        return None
    parts = [part for exit in loop.exits for part in dependencies(exit.condition, through_loads=False)]
    flags = {part.place.memory for part in parts if part.place and part.place.memory.space == "shared"}
    for relay in accesses:
        if relay.memory in flags and relay.stored:
            for relayed in (relay.stored, *relay.guard_tests()):
                parts += dependencies(relayed, through_loads=False)
    learnt = set(parts)
    if induction_variables(loop) & learnt or not all(poll.result in learnt for poll in polls):
        return None
    tests = [part for part in dict.fromkeys(parts) if part.op in COMPARISONS]
    return SpinWait(loop, polls, tests, bounded=False, idle=True)


def counts_arrivals(trace: Trace, access: Access) -> bool:
    """Returns whether an atomic's result is tested for being the last, directly or through a flag."""
    following = trace.events[access.index : access.index + 60]
    conditions = [event.guard.condition for event in following if event.kind == "assume" and event.guard]
    conditions += [e.stored for e in following if isinstance(e, Access) and e.kind == "write" and e.stored]
    for test in (test for condition in conditions for test in leaf_conditions(condition)):
        # A ticket that is compared with another counter waits for its turn.
        is_turn = any(side.op == "atomic" and side is not access.result for side in test.args)
        if test.op in COMPARISONS and depends_on(test, access.result) and not is_turn:
            # A test for being equal to zero would pick the first to arrive.
            zero = equality(test, True) or equality(test, False) or {}
            if len(zero) > 1 or any(part.op == "grid_dim" for part in dependencies(test)):
                return True
    return False


def find_grid_barriers(trace: Trace, threads: Threads, waits: list[SpinWait]) -> list[GridBarrier]:
    """`waits` are those that are not for a lock."""
    found = []
    for wait in waits:
        entry = trace.events[wait.loop.start]
        if wait.poll.memory.space in ("shared", "private") or threads.active(entry).pinned & BLOCK:
            continue
        if not _watches_two_counters(trace, wait) and (arrival := _arrival(trace, threads, wait, waits)):
            found.append(GridBarrier(arrival, wait))
    return found


def _watches_two_counters(trace: Trace, wait: SpinWait) -> bool:
    """Recognises a wait for room in a ring buffer, which compares its head and its tail."""
    counts = [
        (poll, write) for poll in wait.polls for write in trace.writes[poll.memory] if write.accumulates
    ]
    counted = {poll.place for poll, count in counts if count.place.same(poll.place)}
    return len(wait.conditions) == 1 and len(counted) > 1


def _arrival(trace: Trace, threads: Threads, wait: SpinWait, waits: list[SpinWait]) -> Access | None:
    poll = wait.poll
    for access in reversed(trace.events[max(wait.loop.start - 200, 0) : wait.loop.start]):
        if not isinstance(access, Access) or access.only_reads or threads.active(access).pinned & BLOCK:
            continue
        if access.memory.space in ("shared", "private") or mutually_exclusive(access, poll):
            continue
        if access.operation in ("add", "inc", "sub", "dec") and not access.place.varies & BLOCK:
            # Either everyone watches the count, or the last to arrive raises a flag.
            watched = any(access.place.may_overlap(other.place) for other in wait.polls)
            if watched or counts_arrivals(trace, access):
                return access
        elif access.overwrites and access.place.varies & BLOCK:
            # Each block has a flag, and every block or a master block reads them all.
            readers = (p for other in waits for p in other.polls if p.place.memory is access.memory)
            if any((p.place.varies and not p.place.varies & BLOCK) or _scans(p) for p in readers):
                return access
    return None


def _scans(poll: Access) -> bool:
    return not poll.place.varies & BLOCK and any(moves_with(poll.place, loop) for loop in poll.loops())
