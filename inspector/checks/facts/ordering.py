"""The order that data needs when it passes from one thread to another, and what gives it that order."""

from collections.abc import Iterable
from typing import NamedTuple

from inspector.checks.facts.memory import Space
from inspector.checks.facts.threads import THREAD_AXES, Threads
from inspector.checks.facts.trace import Access, Event, MemoryOrder, Sync, Trace
from inspector.checks.facts.values import BLOCK


class RequiredOrder(NamedTuple):
    order: MemoryOrder
    #: Where the data is.
    space: Space
    #: The other thread is known to be in another block.
    across_blocks: bool
    #: OpenCL's `mem_fence` and `barrier`, which name no scope, do not reach the other thread.
    beyond_unscoped: bool

    def is_met_by(self, event: Event) -> bool:
        """Code that cannot be seen is trusted to give it."""
        if isinstance(event, Sync):
            is_narrow = self.beyond_unscoped if event.unscoped else self.across_blocks
            return self._fits(event) and (event.scope == "grid" or not is_narrow)
        if isinstance(event, Access):
            is_wide = event.scope == "grid" or not self.across_blocks
            return event.atomic and event.order in (self.order, "acq_rel") and is_wide
        return event.kind == "opaque"

    def is_all_but_scope(self, sync: Sync) -> bool:
        """Whether it is a `mem_fence` that would do, if it reached other blocks."""
        return sync.kind == "fence" and sync.unscoped and self._fits(sync)

    def _fits(self, sync: Sync) -> bool:
        return sync.order in (self.order, "acq_rel") and (
            self.space == "unknown" or self.space in sync.spaces
        )


class OrderingGap(NamedTuple):
    """Data that is not ordered with the lock or flag that hands it over."""

    #: The access to the lock or flag.
    sync_access: Access
    #: None in a function that only takes or releases a lock, where the data is its caller's.
    data: Access | None
    required: RequiredOrder
    #: The fences and barriers between the two, none of which is enough.
    too_weak: list[Sync]
    #: One thread hands over what its whole block works on, and nothing makes them wait for each other.
    lacks_barrier: bool = False

    @property
    def narrow_fence(self) -> Sync | None:
        return (
            None if self.lacks_barrier else next(filter(self.required.is_all_but_scope, self.too_weak), None)
        )


def syncs_among(events: Iterable[Event]) -> list[Sync]:
    return [event for event in events if isinstance(event, Sync)]


def may_span_blocks(access: Access, threads: Threads) -> bool:
    """Whether the blocks would share the address, in a launch that had several."""
    place = access.place
    return place.memory.space == "global" and threads.block_count != 1 and not threads.is_per_block(place)


def spans_blocks(access: Access, threads: Threads) -> bool:
    """Whether threads of other blocks are known to use the same address."""
    return bool(threads.axes & BLOCK) and may_span_blocks(access, threads)


def lacks_barrier(trace: Trace, threads: Threads, sync_access: Access, data: Access) -> bool:
    """Whether a block's leader hands over data of its other threads, with no barrier between the two."""
    if not threads.active(sync_access).is_leader or not data.place.varies & threads.axes & THREAD_AXES:
        return False
    if threads.is_alone_in_block(data) or threads.active(data).one_lane:
        return False
    start, end = sorted((sync_access.index, data.index))
    return not any(event.kind in ("barrier", "opaque") for event in trace.events[start:end])
