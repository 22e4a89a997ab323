"""Finds data that one thread writes and announces, and that another reads once it has seen the signal."""

from collections.abc import Iterator
from typing import NamedTuple

from inspector.checks.facts.ordering import OrderingGap, RequiredOrder, lacks_barrier, syncs_in
from inspector.checks.facts.paths import Reachable, mutually_exclusive, reachable_from
from inspector.checks.facts.threads import Threads
from inspector.checks.facts.trace import Access, Trace
from inspector.checks.facts.uniformity import (
    BLOCK,
)
from inspector.checks.facts.waits import SpinWait, counts_arrivals
from inspector.frontend.limits import MAX_PER_KERNEL

#: How many events before a signal, or after a wait, are searched for the data.
_NEARBY = 200
_MOST_READS = 16


class MessagePassing(NamedTuple):
    """The ordering that the writer and the reader each lack."""

    writer: OrderingGap | None
    reader: OrderingGap | None
    #: This is None where the signal is a count, and the last block to arrive is the reader.
    wait: SpinWait | None


def find_message_passing(
    trace: Trace, threads: Threads, waits: list[SpinWait], narrow_mem_fence: bool
) -> Iterator[MessagePassing]:
    signals: list[tuple[Access, SpinWait | None]] = [
        (write, wait)
        for wait in waits
        for write in trace.writes[wait.poll.memory]
        if write.place.may_overlap(wait.poll.place)
    ]
    signals += [(access, None) for access in trace.atomics if _is_last_to_arrive(trace, threads, access)]
    for signal, wait in signals[:MAX_PER_KERNEL]:
        if signal.memory.space != "global":
            continue
        poll = wait.poll if wait else signal
        is_blocks_own = signal.place.same(poll.place) and threads.is_per_block(poll.place)
        may_span = threads.block_count != 1 and not is_blocks_own
        release = RequiredOrder(
            "release", "global", may_span and bool(threads.axes & BLOCK), may_span and narrow_mem_fence
        )
        published = list(_published(trace, threads, signal, wait))
        reads = sorted({read for _, reads in published for read in reads}, key=lambda read: read.index)
        writer = _writers_gap(trace, threads, signal, [write for write, _ in published], release)
        reader = readers_gap(trace, threads, poll, reads, release._replace(order="acquire"))
        yield MessagePassing(writer, None if wait and _compares_two_places(wait) else reader, wait)
    if narrow_mem_fence:
        signalled = {wait for _, wait in signals}
        others = (wait for wait in waits if wait not in signalled)
        yield from filter(None, (_from_another_kernel(trace, threads, wait) for wait in others))


def _from_another_kernel(trace: Trace, threads: Threads, wait: SpinWait) -> MessagePassing | None:
    """The data is not known if another kernel writes it, but a `mem_fence` after the wait implies some."""
    poll = wait.poll
    if poll.memory.space != "global":
        return None
    required = RequiredOrder("acquire", "global", across_blocks=True, beyond_unscoped=True)
    gap = readers_gap(trace, threads, poll, reads_after(trace, wait), required)
    return MessagePassing(None, gap, wait) if gap and gap.narrow_fence else None


def reads_after(trace: Trace, wait: SpinWait) -> list[Access]:
    """Returns the plain reads that follow a wait, of anything but what it waits for."""
    later = (e for e in trace.events[wait.loop.end : wait.loop.end + _NEARBY] if isinstance(e, Access))
    return [read for read in later if read.kind == "read" and not read.place.same(wait.poll.place)]


def _compares_two_places(wait: SpinWait) -> bool:
    """A wait for room in a ring buffer does this, and its thread need not read what others wrote."""
    return len(wait.conditions) == 1 and len({poll.place for poll in wait.polls}) > 1


def _is_last_to_arrive(trace: Trace, threads: Threads, count: Access) -> bool:
    is_step = count.operation == "inc" or (count.operation == "add" and count.stored is trace.values.one)
    is_for_grid = is_step and threads.axes & BLOCK and threads.may_span_blocks(count.place)
    return bool(is_for_grid) and not count.place.varies and counts_arrivals(trace, count)


def _published(
    trace: Trace, threads: Threads, signal: Access, wait: SpinWait | None
) -> Iterator[tuple[Access, list[Access]]]:
    """Yields the writes before a signal, nearest first, each with its reads after the signal is seen."""
    received = wait.loop.end if wait else signal.index
    for write in reversed(trace.events[max(signal.index - _NEARBY, 0) : signal.index]):
        if not isinstance(write, Access) or write.kind != "write" or write.memory.space != "global":
            continue
        if write.place.may_overlap(signal.place) or mutually_exclusive(write, signal):
            continue
        # What the last block collects is each block's own result.
        if wait is None and not threads.is_per_block(write.place):
            continue
        reads = [
            read
            for read in trace.accesses_after(write.memory, received, _NEARBY)
            if read.kind == "read"
            and read.place.may_overlap(write.place)
            and not _is_own_element(write, read)
        ]
        if reads:
            yield write, reads[:_MOST_READS]


def _is_own_element(write: Access, read: Access) -> bool:
    return read.place.same(write.place) and bool(read.place.varies) and not mutually_exclusive(write, read)


def _writers_gap(
    trace: Trace, threads: Threads, signal: Access, writes: list[Access], required: RequiredOrder
) -> OrderingGap | None:
    if apart := next((write for write in writes if lacks_barrier(trace, threads, signal, write)), None):
        return OrderingGap(signal, apart, required, [], lacks_barrier=True)
    if not writes:
        return None
    between = trace.events[writes[0].index : signal.index + 1]
    is_met = any(map(required.is_met_by, between))
    return None if is_met else OrderingGap(signal, writes[0], required, syncs_in(between))


def readers_gap(
    trace: Trace, threads: Threads, poll: Access, reads: list[Access], required: RequiredOrder
) -> OrderingGap | None:
    """Returns the first of the reads that is not ordered after the poll."""
    if not reads:
        return None
    reach = Reachable() if required.is_met_by(poll) else reachable_from(poll, {}, required.is_met_by)
    for read in reads:
        is_apart = lacks_barrier(trace, threads, poll, read) and not mutually_exclusive(poll, read)
        if is_apart or read in reach:
            too_weak = syncs_in(
                reach.leading_to(read, lambda event: event is poll or required.is_met_by(event))
            )
            return OrderingGap(poll, read, required, too_weak, is_apart)
    return None
