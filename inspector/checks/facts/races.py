"""Finds where one thread of a block writes what another reads, with no barrier that orders the two."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from inspector.checks.facts.memory import Memory
from inspector.checks.facts.paths import mutually_exclusive
from inspector.checks.facts.race_search import RaceSearch, ThreadPair
from inspector.checks.facts.threads import Threads
from inspector.checks.facts.trace import Access, Event, Loop, Sync, Trace
from inspector.checks.facts.uniformity import (
    ATOMIC_RESULT,
    THREAD,
    UNKNOWN,
)
from inspector.checks.facts.values import dependencies
from inspector.checks.facts.waits import moves_with
from inspector.frontend.types import Space

#: Each new access is compared with this many of the latest accesses to its array.
_RECENT = 12


class Race(NamedTuple):
    first: Access
    second: Access
    #: `second` comes in the next iteration of this loop, if there is one.
    carried_by: Loop | None
    #: The barriers between them, none of which is enough.
    barriers: list[Sync]
    #: Two threads that collide, where the search could work them out.
    threads: ThreadPair | None
    #: They are in one warp, and the code counts on lockstep to order them.
    in_warp: bool = False


class BlockRaces:
    """`protected` are the events that a lock or a wait orders. With `lockstep`, a warp keeps in step."""

    def __init__(self, trace: Trace, threads: Threads, protected: set[Event], lockstep: bool) -> None:
        self.trace = trace
        self.threads = threads
        self.protected = protected
        self.lockstep = lockstep
        self._search = RaceSearch(trace, threads)

    def within(self, space: Space) -> Iterator[Race]:
        """Yields the first race on each array, and before that perhaps one that is within a warp."""
        reported: set[Memory] = set()
        reported_in_warp: set[Memory] = set()
        for first, second, carried_by in self._pairs(space):
            memory = first.memory
            trusts_warps = self.lockstep or space != "shared" or memory in reported_in_warp
            if memory not in reported and (race := self._race(first, second, carried_by, trusts_warps)):
                (reported_in_warp if race.in_warp else reported).add(memory)
                yield race

    def _separates(self, event: Event, space: Space) -> bool:
        if isinstance(event, Sync):
            return event.kind == "barrier" and event.scope != "warp" and space in event.spaces
        return event.kind == "opaque" or (event.kind == "back_edge" and event in self.protected)

    def _pairs(self, space: Space) -> Iterator[tuple[Access, Access, Loop | None]]:
        written = {a.memory for a in self.trace.accesses if a.memory.space == space and not a.only_reads}
        recent: dict[Memory, list[Access]] = {}
        for event in self.trace.events if written else ():
            if isinstance(event, Access):
                if event.memory in written and event not in self.protected:
                    earlier = recent.setdefault(event.memory, [])
                    yield from ((first, event, None) for first in reversed(earlier[-_RECENT:]))
                    earlier.append(event)
            elif self._separates(event, space):
                recent = {}
            elif event.kind == "back_edge" and (loop := event.loop) and loop in self._search.barrier_loops:
                for second in self._first_accesses(loop, space) if recent else ():
                    latest = recent.get(second.memory, [])[-_RECENT:]
                    yield from ((first, second, loop) for first in reversed(latest) if first in loop)

    def _first_accesses(self, loop: Loop, space: Space) -> Iterator[Access]:
        for event in self.trace.events[loop.start : min(loop.end, loop.start + 200)]:
            if self._separates(event, space):
                return
            if isinstance(event, Access) and event not in self.protected:
                yield event

    def _race(
        self, first: Access, second: Access, carried_by: Loop | None, trusts_warps: bool
    ) -> Race | None:
        is_same = first.place.same(second.place)
        if not _conflict(first, second) or (is_same and first.place.varies & THREAD):
            return None
        barriers = self.trace.barriers_between(first, second, carried_by)
        if first.memory.space == "global" and not any(sync.scope == "block" for sync in barriers):
            return None
        if self._is_elected(second, since=carried_by.start if carried_by else first.index):
            return None
        if carried_by is None and mutually_exclusive(first, second, ignoring=THREAD):
            return None
        in_step = first.place.type.volatile or self._follows_warp_barrier(second)
        if is_same and not (in_step or self._both_by_one_thread(first, second)):
            moves = carried_by is not None and moves_with(first.place, carried_by)
            is_shared = not moves and self._is_broadcast(first, second)
            return Race(first, second, carried_by, barriers, None) if is_shared else None
        witness = self._search.find(first, second, carried_by, "different" if in_step else "any")
        in_warp = in_step and not (witness or trusts_warps or any(sync.scope == "warp" for sync in barriers))
        if in_warp:
            witness = self._search.find(first, second, carried_by, "same")
        if witness is None:
            return None
        if witness.is_reversed:
            first, second = second, first
        return Race(first, second, witness.carried_by or carried_by, barriers, witness.threads, in_warp)

    def _is_elected(self, access: Access, since: int) -> bool:
        """Returns whether an atomic after the event `since` picked the thread, such as the last to finish."""
        conditions = (guard.condition for guard in access.guards(16) if guard.kind != "loop")
        parts = (
            v for c in conditions if c.varies & ATOMIC_RESULT for v in dependencies(c) if v.op == "atomic"
        )
        return any(atomic.index >= since for part in parts for atomic in self.trace.reads_of.get(part, ()))

    def _follows_warp_barrier(self, access: Access) -> bool:
        """Code that synchronises its warps by hand is trusted within each warp."""
        barriers = self.trace.barriers
        at = bisect_left(barriers, access.index, key=lambda sync: sync.index)
        wrapped = (sync for sync in barriers[at : at + 1] if access.loop and sync.loop is access.loop)
        return any(sync.scope == "warp" for sync in (*barriers[max(at - 1, 0) : at], *wrapped))

    def _both_by_one_thread(self, first: Access, second: Access) -> bool:
        actives = self.threads.active(first), self.threads.active(second)
        return all(active.is_leader or active.uncertain or active.one_lane for active in actives)

    def _is_broadcast(self, first: Access, second: Access) -> bool:
        """Returns whether two accesses race on an address that is the same for the whole block."""
        write = second if first.only_reads else first
        if self.threads.block == (1, 1, 1) or write.place.varies & UNKNOWN:
            return False
        if first.only_reads:
            return self.threads.active(write).is_leader
        by_some = write.guard is not None and bool(write.guard.varies & THREAD)
        # Threads that all write the same value may each read it at once.
        return write.atomic or second.atomic or (by_some and not second.is_under(write.guard))


def _conflict(first: Access, second: Access) -> bool:
    if (first.atomic and second.atomic) or not first.place.may_overlap(second.place):
        return False
    if first.only_reads:
        # A read before an atomic, to see whether the atomic is needed, is harmless.
        return first.kind == "read" and second.kind == "write"
    return second.kind == "read" or (first.kind == "write" and second.accumulates)
