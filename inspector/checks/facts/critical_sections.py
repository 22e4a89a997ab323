"""The data that a lock protects, and where it is not ordered with taking or releasing the lock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from inspector.checks.facts.locks import Lock
from inspector.checks.facts.ordering import OrderingGap, RequiredOrder, lacks_barrier, syncs_in
from inspector.checks.facts.paths import Reachable, reachable_from
from inspector.checks.facts.threads import Threads
from inspector.checks.facts.trace import Access, Event, MemoryOrder, Trace
from inspector.checks.facts.uniformity import (
    BLOCK,
)
from inspector.frontend.types import Space


@dataclass(eq=False)
class CriticalSection:
    lock: Lock
    trace: Trace
    threads: Threads
    #: `mem_fence` is taken to reach only its own work-group.
    narrow_mem_fence: bool

    @cached_property
    def data(self) -> list[Access]:
        """The plain reads and writes under the lock, of memory that its other holders write too."""
        acquire, threads = self.lock.acquire, self.threads
        is_one_per_block = acquire.memory.space != "shared" and threads.is_alone_in_block(acquire)
        found = []
        for access in self.lock.held.in_order():
            if not isinstance(access, Access) or access.atomic or access.place.may_overlap(acquire.place):
                continue
            memory = access.memory
            if memory.space == "shared" and is_one_per_block:
                continue
            writes = self.trace.writes[memory] if access.only_reads else [access]
            is_written = any(write.place.may_overlap(access.place) for write in writes)
            if is_written and not threads.owns_address(access):
                found.append(access)
        return found

    def required_order(self, order: MemoryOrder, space: Space) -> RequiredOrder:
        acquire, threads = self.lock.acquire, self.threads
        may_span = threads.may_span_blocks(acquire.place) and space != "shared"
        # A lock that only one thread of a block takes has no use but between blocks.
        spans = bool(threads.axes & BLOCK) or not threads.axes or threads.active(acquire).is_leader
        return RequiredOrder(order, space, may_span and spans, may_span and self.narrow_mem_fence)

    @cached_property
    def acquire_gap(self) -> OrderingGap | None:
        lock, acquire = self.lock, self.lock.acquire
        if not self.data and not lock.releases and self.trace.kind == "helper":
            required = self.required_order("acquire", acquire.memory.space)
            reach = self._before_fence(required)
            if any(event.kind == "end" for event in reach.predecessors):
                return OrderingGap(acquire, None, required, syncs_in(reach.in_order()))
        for required, data in self._by_space("acquire", self.data):
            reach = self._before_fence(required)
            for access in data:
                is_apart = lacks_barrier(self.trace, self.threads, acquire, access)
                if is_apart or access in reach:
                    too_weak = syncs_in(reach.leading_to(access, lock.ends_hold))
                    return OrderingGap(acquire, access, required, too_weak, is_apart)
        return None

    @cached_property
    def release_gaps(self) -> list[OrderingGap]:
        return list(filter(None, map(self._release_gap, self.lock.releases)))

    def _release_gap(self, release: Access) -> OrderingGap | None:
        lock = self.lock
        for required, writes in self._by_space("release", [a for a in self.data if a.kind == "write"]):
            earlier = [write for write in writes if write.index < release.index]
            if earlier and lacks_barrier(self.trace, self.threads, release, earlier[-1]):
                return OrderingGap(release, earlier[-1], required, [], lacks_barrier=True)
            if required.is_met_by(release):
                continue
            unfenced = lock.held.leading_to(release, self._stops_at(required))
            guarded = set(writes)
            for event in unfenced:
                if isinstance(event, Access) and event in guarded:
                    return OrderingGap(release, event, required, syncs_in(unfenced))
        return None

    def _by_space(
        self, order: MemoryOrder, data: list[Access]
    ) -> Iterator[tuple[RequiredOrder, list[Access]]]:
        """Groups data by its address space. Shared memory is last, since the others' fences cover it."""
        spaces: tuple[Space, ...] = ("global", "unknown", "shared")
        for space in spaces:
            if accesses := [access for access in data if access.memory.space == space]:
                yield self.required_order(order, space), accesses

    def _before_fence(self, required: RequiredOrder) -> Reachable:
        lock = self.lock
        if required.is_met_by(lock.acquire):
            return Reachable()
        return reachable_from(lock.acquire, lock.known_when_held, self._stops_at(required))

    def _stops_at(self, required: RequiredOrder) -> Callable[[Event], bool]:
        return lambda event: self.lock.ends_hold(event) or required.is_met_by(event)
