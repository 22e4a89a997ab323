"""What the runs left in a buffer."""

from collections.abc import Iterator
from math import isfinite
from typing import Any

import numpy as np

from inspector.buffers.summaries import summary_of
from inspector.launching.arguments import Contents
from inspector.launching.parameters import member_bytes
from inspector.model.buffers import Summary
from inspector.model.launch_run import LISTED_ITEMS, BufferReport

_KEPT_OTHERS = 4


class Output:
    """Keeps the first run's result, and of later runs only where they differed."""

    def __init__(self, contents: Contents, after: bytes) -> None:
        """`after` includes the guard, if the buffer had one."""
        self.contents = contents
        self._after = after
        before = contents.data + contents.guard if len(after) > len(contents.data) else contents.data
        self._changed = self._unequal(before, after)
        self._differing = np.zeros_like(self._changed)
        #: How many items some later run or schedule left otherwise.
        self.differing = 0
        #: Each other result that a later run or schedule gave, as far as they are kept.
        self.others: list[np.ndarray] = []
        #: Just past the last item that the kernel changed.
        self.reached = len(self._changed) - int(self._changed[::-1].argmax()) if self._changed.any() else 0
        #: Where the length was our guess, it covers all that the kernel wrote.
        self.length = contents.length if contents.exact else max(contents.length, self.reached)
        is_past = self.reached > self.length if contents.exact else self.reached == len(self._changed)
        #: The last item written past the end, if any.
        self.overrun = self.reached - 1 if is_past else None
        self.changed = int(self._changed[: self.length].sum())

    @property
    def name(self) -> str:
        return self.contents.name

    def compare(self, later: bytes) -> None:
        unequal = self._unequal(self._after, later)
        self._differing |= unequal
        self.differing = int(self._differing.sum())
        if unequal.any() and len(self.others) < _KEPT_OTHERS:
            self.others.append(np.frombuffer(later, self.contents.dtype, self.length))

    def first_items(self, count: int) -> np.ndarray:
        """A buffer whose length was a guess has more items than it shows."""
        room = self.length if self.contents.exact else len(self._changed)
        return np.frombuffer(self._after, self.contents.dtype, min(count, room))

    @property
    def items(self) -> np.ndarray:
        return np.frombuffer(self._after, self.contents.dtype, self.length)

    @property
    def shaped(self) -> np.ndarray:
        return self.items.reshape((self.contents.shape or (self.length,)) + self.contents.dtype.shape)

    def fetch(self, size: int) -> None:
        """Brings at least the first `size` bytes to the host."""

    def at_hand(self, count: int) -> np.ndarray:
        """The first items, as far as they can be had without asking a device."""
        return self.first_items(count)

    def pieces(self) -> Iterator[bytes]:
        """The bytes of `items`, in pieces that the host has room for."""
        yield self.items.tobytes()

    def summary(self) -> Summary:
        return Summary() if self.items.dtype.names is not None else summary_of(self.items)

    def report(self) -> BufferReport:
        parameter, dtype, summary = self.contents.parameter, self.contents.dtype, self.summary()
        least, most = (
            None if each is None else plain(dtype.base.type(each)) + 0
            for each in (summary.minimum, summary.maximum)
        )
        return BufferReport(
            name=parameter.name,
            type=parameter.spelling,
            origin=self.contents.origin or "its initial value",
            shape=list(self.contents.shape),
            length=self.length,
            changed=self.changed,
            differing=self.differing,
            minimum=least,
            maximum=most,
            sum=summary.sum if least is not None and isfinite(summary.sum) else None,
            not_finite=summary.not_finite,
            values=[plain(item) for item in self.first_items(min(self.length, listed_items(dtype)))],
        )

    def _unequal(self, first: bytes, second: bytes) -> np.ndarray:
        """Item by item and bit for bit, so that a NaN equals itself. A struct's padding does not count."""
        dtype = self.contents.dtype
        count = len(first) // dtype.itemsize
        if first == second:
            return np.zeros(count, bool)
        if dtype.fields is None and not dtype.shape and dtype.itemsize <= 8:
            bits = f"u{dtype.itemsize}"
            return np.asarray(np.frombuffer(first, bits, count) != np.frombuffer(second, bits, count))
        a, b = (
            np.frombuffer(data, "u1", count * dtype.itemsize).reshape(count, -1) for data in (first, second)
        )
        unequal: np.ndarray = (a != b)[:, member_bytes(dtype)].any(axis=1)
        return unequal


def listed_items(dtype: np.dtype) -> int:
    """The most items of this type that a report lists."""
    return max(1, min(LISTED_ITEMS, (1 << 18) // dtype.itemsize))


def plain(item: Any) -> Any:
    """As JSON can hold it. A float32 keeps its shortest spelling: 0.1, not 0.10000000149."""
    if isinstance(item, np.ndarray):
        return [plain(each) for each in item]
    if item.dtype.names is not None:
        return {name: plain(item[name]) for name in item.dtype.names}
    if item.dtype.kind != "f":
        return item.item()
    return float(str(item)) if isfinite(item) else str(item)


def format_item(value: Any) -> str:
    """One of `BufferReport.values`, for people."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {format_item(member)}" for name, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join([*map(format_item, value[:16]), *["…"] * (len(value) > 16)]) + "]"
    return str(value).lower().removesuffix(".0")
