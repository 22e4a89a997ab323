"""The memory order that data needs when it passes from one thread to another, and what provides it."""

from collections.abc import Iterable
from typing import NamedTuple

from inspector.checks.facts.threads import Threads
from inspector.checks.facts.trace import Access, Event, MemoryOrder, Sync, Trace
from inspector.checks.facts.uniformity import (
    THREAD_AXES,
)
from inspector.frontend.types import Space


class RequiredOrder(NamedTuple):
    order: MemoryOrder
    #: The address space of the data.
    space: Space
    #: The other thread is known to be in another block.
    across_blocks: bool
    #: OpenCL's `mem_fence` and `barrier`, which name no scope, do not reach the other thread.
    beyond_unscoped: bool

    def is_met_by(self, event: Event) -> bool:
        """Opaque code is trusted to provide the order."""
        if isinstance(event, Sync):
            is_narrow = self.beyond_unscoped if event.unscoped else self.across_blocks
            return self._fits(event) and (event.scope == "grid" or not is_narrow)
        if isinstance(event, Access):
            is_wide = event.scope == "grid" or not self.across_blocks
            return event.atomic and event.order in (self.order, "acq_rel") and is_wide
        return event.kind == "opaque"

    def lacks_only_scope(self, sync: Sync) -> bool:
        """Returns whether it is a `mem_fence` that would do, if it reached other blocks."""
        return sync.kind == "fence" and sync.unscoped and self._fits(sync)

    def _fits(self, sync: Sync) -> bool:
        covers_data = self.space == "unknown" or self.space in sync.spaces
        return covers_data and sync.order in (self.order, "acq_rel")


class OrderingGap(NamedTuple):
    """Data that is not ordered with the lock or flag that hands it over."""

    #: The access to the lock or flag.
    sync_op: Access
    #: This is None in a function that only takes or releases a lock, since the data is its caller's.
    data: Access | None
    required: RequiredOrder
    #: The fences and barriers between the two, none of which is enough.
    too_weak: list[Sync]
    #: One thread hands over what its whole block works on, and nothing makes them wait for each other.
    lacks_barrier: bool = False

    @property
    def narrow_fence(self) -> Sync | None:
        return (
            None if self.lacks_barrier else next(filter(self.required.lacks_only_scope, self.too_weak), None)
        )


def syncs_in(events: Iterable[Event]) -> list[Sync]:
    return [event for event in events if isinstance(event, Sync)]


def lacks_barrier(trace: Trace, threads: Threads, sync_op: Access, data: Access) -> bool:
    """Returns whether a block's leader hands over its other threads' data with no barrier between."""
    if not threads.active(sync_op).is_leader or not data.place.varies & threads.axes & THREAD_AXES:
        return False
    if threads.is_alone_in_block(data) or threads.active(data).one_lane:
        return False
    start, end = sorted((sync_op.index, data.index))
    return not any(event.kind in ("barrier", "opaque") for event in trace.events[start:end])
