"""Where the numbers of an item lie."""

from collections.abc import Iterator
from math import prod

import numpy as np

from inspector.model.buffers import Layout, Member


def layout_of(dtype: np.dtype) -> Layout:
    return Layout(dtype.itemsize, tuple(_members(dtype, 0)))


def numbers_of(data: bytes | bytearray | memoryview, layout: Layout, member: Member) -> np.ndarray:
    """A view of one member of every item, with a row for each item."""
    shape, strides = (len(data) // layout.size, member.count), (layout.size, member.number_bytes)
    return np.ndarray(shape, member.type, data, member.offset if shape[0] else 0, strides)


def _members(dtype: np.dtype, offset: int) -> Iterator[Member]:
    base, count = dtype.base, prod(dtype.shape)
    if base.fields is None:
        is_number = base.kind in "biuf"
        kind, count = (base.str[1:], count) if is_number else ("u1", dtype.itemsize)
        yield from [Member(offset, kind, count)] if count else []
        return
    for index in range(count):
        for field, start, *_ in base.fields.values():
            yield from _members(field, offset + index * base.itemsize + start)
