"""The data that a lock protects, and where it is not ordered with taking or releasing the lock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from inspector.checks.facts.locks import Lock
from inspector.checks.facts.memory import Space
from inspector.checks.facts.ordering import Gap, Ordering, lacks_barrier, may_span_blocks, syncs_among
from inspector.checks.facts.paths import Reach, follow
from inspector.checks.facts.threads import Threads
from inspector.checks.facts.trace import Access, Event, Order, Trace
from inspector.checks.facts.values import BLOCK


@dataclass(eq=False)
class Section:
    """The critical section of a lock."""

    lock: Lock
    trace: Trace
    threads: Threads
    #: Whether `mem_fence` is taken to reach only its own work-group.
    narrow_mem_fence: bool

    @cached_property
    def data(self) -> list[Access]:
        """The plain reads and writes under the lock, of what its other holders write too."""
        attempt, threads = self.lock.attempt, self.threads
        is_one_per_block = attempt.place.memory.space != "shared" and threads.is_alone_in_block(attempt)
        found = []
        for access in self.lock.held.in_order():
            if not isinstance(access, Access) or access.atomic or access.place.may_overlap(attempt.place):
                continue
            memory = access.place.memory
            if memory.space == "shared" and is_one_per_block:
                continue
            writes = self.trace.writes[memory] if access.only_reads else [access]
            if any(write.place.may_overlap(access.place) for write in writes) and not threads.owns(access):
                found.append(access)
        return found

    def ordering(self, order: Order, space: Space) -> Ordering:
        attempt, threads = self.lock.attempt, self.threads
        may_span = may_span_blocks(attempt, threads) and space != "shared"
        # A lock that only one thread of a block takes has no use but between blocks.
        spans = bool(threads.axes & BLOCK) or not threads.axes or threads.crowd(attempt).is_leader
        return Ordering(order, space, may_span and spans, may_span and self.narrow_mem_fence)

    @cached_property
    def acquire_gap(self) -> Gap | None:
        lock, attempt = self.lock, self.lock.attempt
        if not self.data and not lock.releases and self.trace.kind == "helper":
            needed = self.ordering("acquire", attempt.place.memory.space)
            reach = self._before_fence(needed)
            if any(event.kind == "end" for event in reach.before):
                return Gap(attempt, None, needed, syncs_among(reach.in_order()))
        for needed, data in self._by_space("acquire", self.data):
            reach = self._before_fence(needed)
            for access in data:
                is_apart = lacks_barrier(self.trace, self.threads, attempt, access)
                if is_apart or access in reach:
                    weak = syncs_among(reach.leading_to(access, lock.ends_hold))
                    return Gap(attempt, access, needed, weak, is_apart)
        return None

    @cached_property
    def release_gaps(self) -> list[Gap]:
        return list(filter(None, map(self._release_gap, self.lock.releases)))

    def _release_gap(self, release: Access) -> Gap | None:
        lock = self.lock
        for needed, writes in self._by_space("release", [a for a in self.data if a.kind == "write"]):
            earlier = [write for write in writes if write.index < release.index]
            if earlier and lacks_barrier(self.trace, self.threads, release, earlier[-1]):
                return Gap(release, earlier[-1], needed, [], lacks_barrier=True)
            if needed.is_given_by(release):
                continue
            unfenced = lock.held.leading_to(release, self._stops_at(needed))
            guarded = set(writes)
            for event in unfenced:
                if isinstance(event, Access) and event in guarded:
                    return Gap(release, event, needed, syncs_among(unfenced))
        return None

    def _by_space(self, order: Order, data: list[Access]) -> Iterator[tuple[Ordering, list[Access]]]:
        """Shared memory comes last, since a fence for the others is at least as wide."""
        spaces: tuple[Space, ...] = ("global", "unknown", "shared")
        for space in spaces:
            if accesses := [access for access in data if access.place.memory.space == space]:
                yield self.ordering(order, space), accesses

    def _before_fence(self, needed: Ordering) -> Reach:
        lock = self.lock
        if needed.is_given_by(lock.attempt):
            return Reach()
        return follow(lock.attempt, lock.won, self._stops_at(needed))

    def _stops_at(self, needed: Ordering) -> Callable[[Event], bool]:
        return lambda event: self.lock.ends_hold(event) or needed.is_given_by(event)
