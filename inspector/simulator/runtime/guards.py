"""Protects the pages of pinned and managed memory that the host must not touch yet, so that a touch shows."""

import mmap
from collections import Counter

from inspector.simulator.runtime.memory import READ_WRITE, Allocation, Memory
from inspector.simulator.runtime.order import Stream, Use, Work
from inspector.simulator.runtime.process import Process

#: The first byte of some pages, their end, and their protection.
_Guard = tuple[int, int, int]
#: Several threads can fault at one address, but a fault that comes back so often is no guard's doing.
_MOST_OPENINGS = 1000


class Guards:
    def __init__(self, process: Process, memory: Memory, *, is_concurrent: bool) -> None:
        self._process, self._memory, self._is_concurrent = process, memory, is_concurrent
        self._placed: dict[Allocation, list[_Guard]] = {}
        self._running: dict[Stream, Work] = {}
        self._openings: Counter[int] = Counter()

    def watch(self, allocation: Allocation) -> None:
        if allocation.kind in ("pinned", "managed"):
            self._place(allocation)

    def kernel_started(self, work: Work) -> None:
        if not self._is_concurrent:
            self._running[work.stream] = work
            for allocation in self._memory.live.values():
                self.watch(allocation)

    def update(self) -> None:
        """Lifts the guards of the work that the host has waited for."""
        self._running = {stream: work for stream, work in self._running.items() if not work.is_awaited}
        for allocation in list(self._placed):
            self._place(allocation)

    def owner(self, allocation: Allocation) -> Work | None:
        """A kernel that keeps the host out of all this memory, on a card without concurrent access."""
        if allocation.kind != "managed" or allocation.attached == "host":
            return None
        return next(
            (work for stream, work in self._running.items() if allocation.attached in ("global", stream)),
            None,
        )

    def pending(self, allocation: Allocation) -> list[Use]:
        return [each for each in allocation.uses if each.excludes_host and not each.work.is_awaited]

    def open_page(self, address: int) -> bool:
        """Lets the host at the page, the rest of which goes unchecked. False where that does not help."""
        self._openings[address] += 1
        is_open = self._process.protect(address - address % mmap.PAGESIZE, mmap.PAGESIZE, READ_WRITE)
        return is_open and self._openings[address] < _MOST_OPENINGS

    def _place(self, allocation: Allocation) -> None:
        if allocation.freed:
            self._placed.pop(allocation, None)
            return
        if self.owner(allocation):
            wanted = [(0, allocation.size, 0)]
        else:
            ranges = {
                (use.first - use.first % mmap.PAGESIZE, use.end, 0 if use.writes else mmap.PROT_READ)
                for use in self.pending(allocation)
            }
            wanted = sorted(ranges, key=lambda guard: (-guard[2], guard))
        placed = self._placed.pop(allocation, [])
        is_addition = wanted[: len(placed)] == placed
        for first, end, protection in (
            wanted[len(placed) :] if is_addition else [(0, allocation.size, READ_WRITE), *wanted]
        ):
            self._process.protect(allocation.address + first, end - first, protection)
            self._openings.clear()
        if wanted:
            self._placed[allocation] = wanted
