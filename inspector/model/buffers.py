"""A buffer's items, described so that a worker can make, compare and summarise them where they live."""

from typing import Literal

from msgspec import Struct


class Member(Struct, frozen=True):
    """A run of numbers of one type inside an item."""

    offset: int
    #: NumPy's short name: "f4", "u1", "b1".
    type: str
    count: int = 1

    @property
    def number_bytes(self) -> int:
        return int(self.type[1:])


class Layout(Struct, frozen=True):
    """One item. Bytes that belong to no member are padding, which is never compared."""

    size: int
    members: tuple[Member, ...]


class Fill(Struct, frozen=True, kw_only=True):
    """Contents that follow from each item's index, so that any part of them can be made anywhere."""

    layout: Layout
    items: int
    pattern: Literal["constant", "range", "random"] = "constant"
    #: The bytes of a constant item. None of them means zeros.
    item: bytes = b""
    seed: int = 0
    #: The byte that fills the rest of the buffer.
    guard: int = 0

    @property
    def size(self) -> int:
        return self.items * self.layout.size

    @property
    def is_zero(self) -> bool:
        return self.pattern == "constant" and not any(self.item)


class Tolerance(Struct, frozen=True):
    """A number may be off by the larger of `absolute` and `relative` times the expected number."""

    absolute: float = 0.0
    relative: float = 0.0


class Difference(Struct, frozen=True):
    #: How many items differ, and the indices of the first and the last.
    count: int = 0
    first: int | None = None
    last: int | None = None


class Summary(Struct, frozen=True):
    #: These are over the finite numbers. The sum of integers of up to 32 bits is exact.
    minimum: int | float | None = None
    maximum: int | float | None = None
    sum: int | float = 0
    not_finite: int = 0
