"""Fills, compares and summarises a plan's buffers where they live, so that they need not travel."""

import struct
from collections.abc import Iterator
from functools import cache

import numpy as np

from inspector.backends.queue import Queue
from inspector.buffers import differences, fills, summaries
from inspector.files.paths import resource
from inspector.model.buffers import Difference, Fill, Layout, Member, Summary
from inspector.model.plan import Buffer, Compare, Copy, Pointer, Summarise, Value

_BLOCKS, _WIDTH = 2048, 128
#: The worker never holds more of a buffer than this.
_PIECE_BYTES = 16 << 20
#: A kernel has code for each member.
_MOST_MEMBERS = 64
_LARGEST_ITEM = 64 << 10
#: As `buffers.cl` numbers them.
_PATTERNS = {"constant": 0, "range": 1, "random": 2}
_OTHER_BUFFER = 3
#: No parameter can have these names.
_PARTIAL = Buffer("partial results", 32 * _BLOCKS)
_ITEM = Buffer("constant item", _LARGEST_ITEM)
_LIMITS = Buffer("allowed differences", 16 * _MOST_MEMBERS)


class Contents:
    """Small buffers, and items that our kernels cannot take, go through NumPy a piece at a time."""

    def __init__(self, queue: Queue) -> None:
        self.buffers: dict[str, Buffer] = {}
        self._queue = queue
        self._has_scratch = False
        #: The first contents of small buffers, which are needed before every timed run.
        self._made: dict[Fill, bytes] = {}

    def reset(self, name: str) -> None:
        buffer, queue = self.buffers[name], self._queue
        if buffer.copy_of:
            queue.copy(Copy(name, buffer.copy_of, buffer.size))
        elif buffer.fill:
            self._fill(buffer, buffer.fill)
            queue.set_bytes(buffer, buffer.fill.size, buffer.size - buffer.fill.size, buffer.fill.guard)
        else:
            queue.reset(buffer)

    def compare(self, step: Compare) -> Difference:
        if not self._suits_kernels(step.layout, step.items):
            return differences.joined(self._compared_pieces(step))
        arguments = self._operands(step.buffer, step.expected, step.items)
        limits = [limit for each in step.tolerances for limit in (each.absolute, each.relative)]
        if limits:
            self._queue.write(_LIMITS, 0, struct.pack(f"{len(limits)}d", *limits))
        arguments += [Value(struct.pack("i", bool(limits))), Pointer(_LIMITS.name)]
        rows = self._reduced(step.layout, "compare", arguments, np.dtype("u8, u8, u8"))
        return differences.joined(Difference(*row) for row in rows[rows["f0"] > 0].tolist())

    def summarise(self, step: Summarise) -> Summary:
        member = Member(0, step.number)
        layout, buffer = Layout(member.number_bytes, (member,)), self.buffers[step.buffer]
        if not self._suits_kernels(layout, step.count):
            pieces = (self._items(buffer, layout, *piece) for piece in _pieces(layout, step.count))
            return summaries.combined(
                summaries.summary_of(np.frombuffer(data, step.number)) for data in pieces
            )
        wide = "f8" if step.number[0] == "f" else "u8" if step.number == "u8" else "i8"
        part = np.dtype(f"{wide}, {wide}, {'i8' if summaries.sums_exactly(step.number) else 'f8'}, u8")
        arguments: list[Pointer | Value] = [Pointer(step.buffer), Value(struct.pack("Q", step.count))]
        rows = self._reduced(layout, "summarise", arguments, part)
        least, most, sums, finite = (rows[name][rows["f3"] > 0] for name in ("f0", "f1", "f2", "f3"))
        if not finite.size:
            return Summary(not_finite=step.count)
        with np.errstate(over="ignore", invalid="ignore"):
            return Summary(
                least.min().item(), most.max().item(), sums.sum().item(), step.count - int(finite.sum())
            )

    def _fill(self, buffer: Buffer, fill: Fill) -> None:
        queue, layout = self._queue, fill.layout
        if fill.is_zero:
            queue.set_bytes(buffer, 0, fill.size, 0)
        elif self._suits_kernels(layout, fill.items):
            if sum(member.count * member.number_bytes for member in layout.members) != layout.size:
                queue.set_bytes(buffer, 0, fill.size, 0)
            self._start(layout, "fill", self._operands(buffer.name, fill, fill.items))
        else:
            for first, count in _pieces(layout, fill.items):
                queue.write(buffer, first * layout.size, self._generated(fill, first, count))

    def _generated(self, fill: Fill, first: int, count: int) -> bytes:
        if fill.size > _PIECE_BYTES:
            return fills.generate(fill, first, count)
        if fill not in self._made:
            self._made[fill] = fills.generate(fill)
        return self._made[fill][first * fill.layout.size : (first + count) * fill.layout.size]

    def _compared_pieces(self, step: Compare) -> Iterator[Difference]:
        layout, expected = step.layout, step.expected
        for first, count in _pieces(layout, step.items):
            found = self._items(self.buffers[step.buffer], layout, first, count)
            if isinstance(expected, Fill):
                wanted = self._generated(expected, first, count)
            else:
                wanted = self._items(self.buffers[expected], layout, first, count)
            yield differences.difference_of(
                differences.differing(found, wanted, layout, step.tolerances), first
            )

    def _items(self, buffer: Buffer, layout: Layout, first: int, count: int) -> bytes:
        return self._queue.read(buffer, first * layout.size, count * layout.size)

    def _suits_kernels(self, layout: Layout, items: int) -> bool:
        """A packed struct's members are not aligned, and a GPU cannot load those."""
        return (
            items * layout.size > self._queue.kernels_above
            and 0 < len(layout.members) <= _MOST_MEMBERS
            and layout.size <= _LARGEST_ITEM
            and not any((member.offset | layout.size) % member.number_bytes for member in layout.members)
        )

    def _operands(self, name: str, wanted: str | Fill, items: int) -> list[Pointer | Value]:
        """The first arguments of `fill` and `compare`."""
        self._allocate_scratch()
        if isinstance(wanted, Fill):
            other, seed, pattern = _ITEM.name, wanted.seed, _PATTERNS[wanted.pattern]
            if wanted.pattern == "constant":
                self._queue.write(_ITEM, 0, fills.generate(wanted, 0, 1))
        else:
            other, seed, pattern = wanted, 0, _OTHER_BUFFER
        values = struct.pack("Q", items), struct.pack("Q", seed), struct.pack("i", pattern)
        return [Pointer(name), Pointer(other), *map(Value, values)]

    def _reduced(
        self, layout: Layout, kernel: str, arguments: list[Pointer | Value], part: np.dtype
    ) -> np.ndarray:
        """What each block found."""
        self._allocate_scratch()
        self._start(layout, kernel, [*arguments, Pointer(_PARTIAL.name)])
        return np.frombuffer(self._queue.read(_PARTIAL, 0, part.itemsize * _BLOCKS), part)

    def _allocate_scratch(self) -> None:
        for buffer in () if self._has_scratch else (_PARTIAL, _ITEM, _LIMITS):
            self._queue.allocate(buffer)
        self._has_scratch = True

    def _start(self, layout: Layout, kernel: str, arguments: list[Pointer | Value]) -> None:
        self._queue.start_own(_source(layout), kernel, (_BLOCKS, 1, 1), (_WIDTH, 1, 1), arguments)


def _pieces(layout: Layout, items: int) -> Iterator[tuple[int, int]]:
    """The first item and the count of each."""
    step = max(_PIECE_BYTES // layout.size, 1)
    return ((first, min(step, items - first)) for first in range(0, items, step))


@cache
def _source(layout: Layout) -> str:
    members = " ".join(
        f"EACH({member.type}, {member.offset}, {member.count}, {place})"
        for place, member in enumerate(layout.members)
    )
    macros = {
        "WIDTH": _WIDTH,
        "ITEM_BYTES": layout.size,
        "MEMBERS(EACH)": members,
        "NUMBER": layout.members[0].type,
    }
    files = (resource("kernels", name).read_text() for name in ("portable.h", "buffers.cl"))
    return "".join([*(f"#define {name} {value}\n" for name, value in macros.items()), *files])
