"""Which items of two buffers differ."""

from collections.abc import Iterable, Sequence

import numpy as np

from inspector.buffers.layouts import numbers_of
from inspector.model.buffers import Difference, Layout, Tolerance


def differing(
    found: bytes, expected: bytes, layout: Layout, tolerances: Sequence[Tolerance] = ()
) -> np.ndarray:
    """A flag for each item. With no tolerances the bits must be equal. With them, all NaNs are alike."""
    differs = np.zeros(len(found) // layout.size, bool)
    for place, member in enumerate(layout.members) if found != expected else ():
        a, b = (numbers_of(data, layout, member) for data in (found, expected))
        wrong = a.view(f"u{member.number_bytes}") != b.view(f"u{member.number_bytes}")
        if tolerances and (member.type[0] == "f" or tolerances[place].relative):
            wrong[wrong] = ~_are_close(a[wrong], b[wrong], tolerances[place])
        differs |= wrong.any(axis=1)
    return differs


def _are_close(found: np.ndarray, expected: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    with np.errstate(all="ignore"):
        a, b = found.astype("f8"), expected.astype("f8")
        allowed = np.maximum(tolerance.absolute, tolerance.relative * np.abs(b))
        return np.asarray((np.isnan(a) & np.isnan(b)) | (np.isfinite(b) & (np.abs(a - b) <= allowed)))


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
