"""The items that a `Fill` describes."""

import numpy as np

from inspector.buffers.layouts import numbers_of
from inspector.model.buffers import Fill

#: Random integers are below this.
_RANDOM_INTEGERS = 100
#: Items are made so many numbers at a time, which keeps the arithmetic in the processor's cache.
_PIECE = 1 << 15


def generate(fill: Fill, first: int = 0, count: int | None = None) -> bytes:
    """`count` items from the one at index `first`, or all the rest."""
    count = fill.items - first if count is None else count
    if fill.pattern == "constant":
        return fill.item.ljust(fill.layout.size, b"\0") * count
    data = bytearray(count * fill.layout.size)
    for place, member in enumerate(fill.layout.members):
        numbers, rows = numbers_of(data, fill.layout, member), max(_PIECE // member.count, 1)
        for row in range(0, count, rows):
            piece = numbers[row : row + rows]
            indices = np.arange(piece.size, dtype="u8") + np.uint64((first + row) * member.count)
            values = indices if fill.pattern == "range" else _random(indices, fill.seed + place, member.type)
            with np.errstate(over="ignore"):
                piece[...] = values.reshape(piece.shape)
    return bytes(data)


def bytes_of(fill: Fill, offset: int, size: int) -> bytes:
    """Any part of a buffer that has this fill, its guard too."""
    first, skipped = divmod(min(offset, fill.size), fill.layout.size)
    count = min(-(-(skipped + size) // fill.layout.size), fill.items - first)
    return generate(fill, first, count)[skipped : skipped + size].ljust(size, bytes([fill.guard]))


def _random(indices: np.ndarray, seed: int, kind: str) -> np.ndarray:
    """SplitMix64 of each index. Floating-point numbers are from 0 to 1, and are exact in their type."""
    bits = (indices + np.uint64((seed << 40) % (1 << 64))) * np.uint64(0x9E3779B97F4A7C15)
    bits += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    if kind[0] == "f":
        digits = np.finfo(kind).nmant + 1
        return np.asarray((bits >> np.uint64(64 - digits)).view("i8") * 2.0**-digits)
    top = np.uint64(2 if kind == "b1" else _RANDOM_INTEGERS)
    return np.asarray((bits >> np.uint64(32)) * top >> np.uint64(32))
