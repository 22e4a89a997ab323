"""The range and the sum of a buffer's numbers."""

from collections.abc import Iterable

import numpy as np

from inspector.model.buffers import Summary


def sums_exactly(kind: str) -> bool:
    return kind[0] != "f" and kind[1:] != "8"


def summary_of(numbers: np.ndarray) -> Summary:
    finite = numbers[np.isfinite(numbers)] if numbers.dtype.kind == "f" else numbers.reshape(-1)
    if not finite.size:
        return Summary(not_finite=numbers.size)
    with np.errstate(over="ignore", invalid="ignore"):
        total = finite.sum(dtype="i8" if sums_exactly(numbers.dtype.str[1:]) else "f8")
    return Summary(finite.min().item() + 0, finite.max().item() + 0, total.item(), numbers.size - finite.size)


def combined(parts: Iterable[Summary]) -> Summary:
    parts = list(parts)
    return Summary(
        min((part.minimum for part in parts if part.minimum is not None), default=None),
        max((part.maximum for part in parts if part.maximum is not None), default=None),
        sum(part.sum for part in parts),
        sum(part.not_finite for part in parts),
    )
