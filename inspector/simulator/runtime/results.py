"""Mistakes that show in what a buffer holds: results that were never written, and sizes in items."""

import re
from collections.abc import Iterator

import numpy as np

from inspector.model.finding import Finding, Severity
from inspector.model.units import counted
from inspector.simulator.runtime.memory import Allocation, Transfer
from inspector.simulator.runtime.state import Runtime

#: A hole of this many bytes is too large to be a structure's padding.
_LEAST_HOLE = 16
#: A copy of fewer bytes is more likely meant for one item than for that many.
_LEAST_COUNT = 9
_POINTER_BYTES = 8
_IN_BYTES = "Multiply it by the size of an item: count * sizeof(T)."


def has_undefined(bits: memoryview) -> bool:
    return bool(np.frombuffer(bits, "u1").any())


def holes_in(bits: memoryview | bytes, allocation: Allocation) -> list[tuple[int, int]]:
    """The runs of bytes that were never given a value, without those that may be padding."""
    undefined = np.frombuffer(bits, "u1")
    if not undefined.any():
        return []
    if undefined.all():
        return [(0, len(undefined))]
    edges = np.flatnonzero(np.diff(undefined != 0, prepend=False, append=False)).reshape(-1, 2)
    kept = edges if allocation.is_scalar else edges[edges[:, 1] - edges[:, 0] >= _LEAST_HOLE]
    return [(first, end) for first, end in kept[:1000].tolist()]


def check_results(runtime: Runtime, allocation: Allocation, offset: int, bits: memoryview | bytes) -> None:
    """For a copy to the host, whose source has these undefined bits."""
    if not (holes := holes_in(bits, allocation)):
        return
    if allocation.taint:
        runtime.report(allocation.taint)
        return
    if runtime.has_error:
        return  # An earlier mistake is the likelier cause.
    site, item, (start, end) = runtime.site, allocation.item_bytes or 1, holes[0]
    unwritten = int(np.count_nonzero(np.frombuffer(bits, "u1")))
    why = "New device memory holds whatever was left there, which is often zero and sometimes not."
    related = [
        *(
            allocation.given_to[0].related(f"{allocation.given_to[1]} is launched here")
            if allocation.given_to
            else []
        ),
        *allocation.related(),
    ]
    if unwritten == len(bits):
        message = (
            f"{site.function} copies back {allocation.name if not offset else allocation.item(offset)}, "
            "which nothing has written"
        )
        fix = "Check that the kernel writes this buffer, and that the copy names the right one."
        severity: Severity = "error" if runtime.launch_count else "warning"
        runtime.report(
            site.finding(
                "never-written", message, severity=severity, explanation=why, fix=fix, related=related
            )
        )
        return
    noun, total, written = "item" if item > 1 else "byte", len(bits) // item, (offset + start) // item
    message = (
        f"{site.function} copies back {counted(total, noun)} of {allocation.name}, "
        f"but {-(-unwritten // item):,} of them were never written"
    )
    why = f"The first is {allocation.item(offset + start)}. {why}"
    _, kernel, blocks, threads = allocation.given_to or (None, "", 0, 0)
    is_tail = end == len(bits) and len(holes) == 1
    # A buffer with room to spare is used up to a count: one that the kernel was given, or one that it kept.
    is_spare = is_tail and written in {blocks, *allocation.counts, *_counters(runtime)}
    is_short = (
        total - unwritten // item == blocks * threads and threads > 1 and written not in allocation.counts
    )
    if is_short:
        why += (
            f" {kernel} has {counted(blocks, 'block')} of {counted(threads, 'thread')}, "
            f"which makes {blocks * threads:,}."
        )
        fix = "Round the grid up, as in (n + threads - 1) / threads, and guard the kernel's accesses."
        runtime.report(site.finding("never-written", message, explanation=why, fix=fix, related=related))
    elif not is_spare:
        fix = (
            "Check the kernel's index and its guard. If these items are meant to be unused, "
            "clear the buffer with cudaMemset first."
        )
        runtime.report(
            site.finding(
                "never-written", message, severity="warning", explanation=why, fix=fix, related=related
            )
        )


def _counters(runtime: Runtime) -> Iterator[int]:
    for each in runtime.memory.by_object.values():
        if 4 <= each.size <= 64 and each.version and not each.freed and each.kind != "internal":
            yield from runtime.device.view(each.address, each.size // 4 * 4).cast("I")


def allocated_in_items(allocation: Allocation, item: int, reach: int) -> Finding | None:
    """For accesses that overran the allocation, as far as `reach`."""
    site, size = allocation.site, allocation.size
    is_as_many = item > 1 and 0.9 * size * item <= reach <= (size + 1024) * item
    if not (site and is_as_many) or site.counts_bytes(1):
        return None
    copies = [
        place
        for each in allocation.transfers.values()
        if each.size == size
        for place in each.site.related(f"{each.site.function} is given the same size here")
    ]
    return site.finding(
        "size-in-elements",
        f"{site.function} is given {site.argument(1)}, which is the number of items of {allocation.name}, "
        "but it takes bytes",
        explanation=f"It allocates {counted(size, 'byte')}, and {size:,} items of {item} bytes "
        f"take {size * item:,}.",
        fix=_IN_BYTES,
        related=copies,
    )


def note_transfer(runtime: Runtime, allocation: Allocation, offset: int, transfer: Transfer) -> None:
    """Whether a part of a buffer was meant is known only when no later copy has brought the rest."""
    allocation.transferred[transfer.writes] = max(
        allocation.transferred[transfer.writes], offset + transfer.size
    )
    if not offset and len(allocation.transfers) < 8:
        if transfer.size == _POINTER_BYTES < allocation.size and allocation.site:
            runtime.at_end.setdefault(
                (transfer.site, 0), lambda: _check_size_of_pointer(runtime, allocation, transfer)
            )
        allocation.transfers[transfer.site, transfer.size] = transfer
        if _LEAST_COUNT <= transfer.size < allocation.size and not allocation.size % transfer.size:
            runtime.at_end.setdefault(
                (transfer.site, transfer.size), lambda: _check_transfer(runtime, allocation, transfer)
            )


def _check_size_of_pointer(runtime: Runtime, allocation: Allocation, transfer: Transfer) -> None:
    site = transfer.site
    written = site.argument(transfer.argument)
    named = re.fullmatch(r"sizeof ?\(? ?(\w+) ?\)?", written)
    # The other argument may be an array of just that size, and then nothing says that it is a pointer.
    if (
        named
        and named[1] in (site.argument(0), site.argument(1))
        and (named[1] == allocation.name or site.declares_pointer(named[1]))
    ):
        message = (
            f"{site.function} is given {written}, which is the size of the pointer and not "
            "of what it points to"
        )
        why = f"So it covers only {transfer.size} of the {allocation.size:,} bytes of {allocation.name}."
        runtime.report(
            site.finding(
                "size-in-elements",
                message,
                explanation=why,
                fix="Give the number of items times the size of one.",
                related=allocation.related()[:1],
            )
        )


def _check_transfer(runtime: Runtime, allocation: Allocation, transfer: Transfer) -> None:
    site, size, item = transfer.site, transfer.size, allocation.size // transfer.size
    if allocation.transferred[transfer.writes] > size or site.counts_bytes(transfer.argument):
        return
    written = site.argument(transfer.argument)
    whole = allocation.site.argument(1).replace(" ", "") if allocation.site else ""
    is_factor = "sizeof" in whole and written.replace(" ", "") in whole
    if item == allocation.item_bytes or is_factor:
        message = (
            f"{site.function} is given {written}, which is the number of items of {allocation.name}, "
            "but it takes bytes"
        )
        why = (
            f"So it covers only {size:,} of the {allocation.size:,} bytes, "
            f"which is {size // item:,} of the {size:,} items."
        )
        runtime.report(
            site.finding(
                "size-in-elements", message, explanation=why, fix=_IN_BYTES, related=allocation.related()[:1]
            )
        )


def report_leaks(runtime: Runtime) -> None:
    by_site: dict[object, list[Allocation]] = {}
    for each in runtime.memory.live.values():
        if each.site and each.site.lines and each.kind != "registered":
            by_site.setdefault(each.site, []).append(each)
    for first, *others in by_site.values():
        assert first.site
        total = counted(first.size + sum(each.size for each in others), "byte")
        name = "This allocation" if " " in first.name else first.name
        message = (
            f"{len(others) + 1:,} allocations from this line are never freed: {total}"
            if others
            else f"{name} is never freed: {total}"
        )
        release = {"pinned": "cudaFreeHost", "array": "cudaFreeArray"}.get(first.kind, "cudaFree")
        runtime.report(
            first.site.finding("leak", message, severity="note", fix=f"Call {release} after its last use."),
            first.name,
        )
