"""Finds data that one thread writes and announces, and that another reads once it has seen the signal."""

from collections.abc import Iterator
from typing import NamedTuple

from inspector.checks.facts.ordering import (
    OrderingGap,
    RequiredOrder,
    lacks_barrier,
    spans_blocks,
    syncs_among,
)
from inspector.checks.facts.paths import Reachable, mutually_exclusive, reachable_from
from inspector.checks.facts.threads import Threads
from inspector.checks.facts.trace import Access, Trace
from inspector.checks.facts.values import BLOCK
from inspector.checks.facts.waits import SpinWait, counts_arrivals
from inspector.frontend.limits import MAX_PER_KERNEL

#: How many events before a signal, or after a wait, are searched for the data.
_NEARBY = 200
_MOST_READS = 16


class MessagePassing(NamedTuple):
    """What each side lacks."""

    writer: OrderingGap | None
    reader: OrderingGap | None
    #: None where the signal is a count, and the last to arrive is the reader.
    wait: SpinWait | None


def find_message_passing(
    trace: Trace, threads: Threads, waits: list[SpinWait], narrow_mem_fence: bool
) -> Iterator[MessagePassing]:
    signals: list[tuple[Access, SpinWait | None]] = [
        (write, wait)
        for wait in waits
        for write in trace.writes[wait.polls[0].place.memory]
        if write.place.may_overlap(wait.polls[0].place)
    ]
    signals += [(access, None) for access in trace.accesses if _is_last_to_arrive(trace, threads, access)]
    for signal, wait in signals[:MAX_PER_KERNEL]:
        if signal.place.memory.space != "global":
            continue
        poll = wait.polls[0] if wait else signal
        is_blocks_own = signal.place.same(poll.place) and threads.is_per_block(poll.place)
        may_span = threads.block_count != 1 and not is_blocks_own
        release = RequiredOrder(
            "release", "global", may_span and bool(threads.axes & BLOCK), may_span and narrow_mem_fence
        )
        announced = list(_announced(trace, threads, signal, wait))
        reads = sorted({read for _, reads in announced for read in reads}, key=lambda read: read.index)
        writer = _writers_gap(trace, threads, signal, [write for write, _ in announced], release)
        reader = readers_gap(trace, threads, poll, reads, release._replace(order="acquire"))
        yield MessagePassing(writer, None if wait and _compares_two_places(wait) else reader, wait)
    if narrow_mem_fence:
        signalled = {wait for _, wait in signals}
        yield from filter(
            None, (_from_elsewhere(trace, threads, wait) for wait in waits if wait not in signalled)
        )


def _from_elsewhere(trace: Trace, threads: Threads, wait: SpinWait) -> MessagePassing | None:
    """Another kernel sends it, so its data is not known. A `mem_fence` after the wait shows that there is "
    "some."""
    poll = wait.polls[0]
    if poll.place.memory.space != "global":
        return None
    gap = readers_gap(
        trace, threads, poll, reads_after(trace, wait), RequiredOrder("acquire", "global", True, True)
    )
    return MessagePassing(None, gap, wait) if gap and gap.narrow_fence else None


def reads_after(trace: Trace, wait: SpinWait) -> list[Access]:
    """The plain reads that follow a wait, of anything but what it waits for."""
    later = (
        event for event in trace.events[wait.loop.end : wait.loop.end + _NEARBY] if isinstance(event, Access)
    )
    return [read for read in later if read.kind == "read" and not read.place.same(wait.polls[0].place)]


def _compares_two_places(wait: SpinWait) -> bool:
    """As a wait for room in a ring buffer does, after which the thread need not read what others wrote."""
    return len(wait.conditions) == 1 and len({poll.place for poll in wait.polls}) > 1


def _is_last_to_arrive(trace: Trace, threads: Threads, count: Access) -> bool:
    is_step = count.operation == "inc" or (count.operation == "add" and count.stored is trace.values.one)
    return (
        is_step and spans_blocks(count, threads) and not count.place.varies and counts_arrivals(trace, count)
    )


def _announced(
    trace: Trace, threads: Threads, signal: Access, wait: SpinWait | None
) -> Iterator[tuple[Access, list[Access]]]:
    """The writes before a signal, nearest first, each with the reads of it after the signal is seen."""
    received = wait.loop.end if wait else signal.index
    for write in reversed(trace.events[max(signal.index - _NEARBY, 0) : signal.index]):
        if not isinstance(write, Access) or write.kind != "write" or write.place.memory.space != "global":
            continue
        if write.place.may_overlap(signal.place) or mutually_exclusive(write, signal):
            continue
        # What the last block collects is each block's own result.
        if wait is None and not threads.is_per_block(write.place):
            continue
        reads = [
            read
            for read in trace.accesses_after(write.place.memory, received, _NEARBY)
            if read.kind == "read" and read.place.may_overlap(write.place) and not _is_own_cell(write, read)
        ]
        if reads:
            yield write, reads[:_MOST_READS]


def _is_own_cell(write: Access, read: Access) -> bool:
    return read.place.same(write.place) and bool(read.place.varies) and not mutually_exclusive(write, read)


def _writers_gap(
    trace: Trace, threads: Threads, signal: Access, writes: list[Access], required: RequiredOrder
) -> OrderingGap | None:
    if apart := next((write for write in writes if lacks_barrier(trace, threads, signal, write)), None):
        return OrderingGap(signal, apart, required, [], lacks_barrier=True)
    if not writes:
        return None
    between = trace.events[writes[0].index : signal.index + 1]
    return (
        None
        if any(map(required.is_met_by, between))
        else OrderingGap(signal, writes[0], required, syncs_among(between))
    )


def readers_gap(
    trace: Trace, threads: Threads, poll: Access, reads: list[Access], required: RequiredOrder
) -> OrderingGap | None:
    """The first of the reads that is not ordered after the poll."""
    reach = (
        reachable_from(poll, {}, required.is_met_by)
        if reads and not required.is_met_by(poll)
        else Reachable()
    )
    for read in reads:
        is_apart = lacks_barrier(trace, threads, poll, read) and not mutually_exclusive(poll, read)
        if is_apart or read in reach:
            too_weak = syncs_among(
                reach.leading_to(read, lambda event: event is poll or required.is_met_by(event))
            )
            return OrderingGap(poll, read, required, too_weak, is_apart)
    return None
