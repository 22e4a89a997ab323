"""Which items of two buffers differ."""

from collections.abc import Iterable

import numpy as np

from inspector.buffers.layouts import numbers_of
from inspector.model.buffers import Difference, Layout, Tolerance


def differing(
    found: bytes, expected: bytes, layout: Layout, tolerance: Tolerance | None = None
) -> np.ndarray:
    """A flag for each item. With no tolerance the bits must be equal. With one, any NaN equals any other."""
    differs = np.zeros(len(found) // layout.size, bool)
    for member in layout.members if found != expected else ():
        a, b = (numbers_of(data, layout, member) for data in (found, expected))
        if tolerance and member.type[0] == "f":
            with np.errstate(all="ignore"):
                wide = a.astype("f8"), b.astype("f8")
                wrong = ~np.isclose(*wide, tolerance.relative, tolerance.absolute, equal_nan=True)
        else:
            bits = f"u{member.number_bytes}"
            wrong = a.view(bits) != b.view(bits)
        differs |= wrong.any(axis=1)
    return differs


def difference_of(differs: np.ndarray, start: int = 0) -> Difference:
    """`start` is the index of the item that the first flag stands for."""
    indices = np.flatnonzero(differs)
    if not indices.size:
        return Difference()
    return Difference(indices.size, start + int(indices[0]), start + int(indices[-1]))


def joined(parts: Iterable[Difference]) -> Difference:
    """The parts are in the order of their items."""
    found = [part for part in parts if part.count]
    if not found:
        return Difference()
    return Difference(sum(part.count for part in found), found[0].first, found[-1].last)
