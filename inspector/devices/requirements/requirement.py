"""A requirement, once it has been read."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from inspector.model.atomics import AtomicCell
from inspector.model.device import Api, Device, Tool
from inspector.model.units import NOT_REPORTED


class Evaluation(NamedTuple):
    #: None where the device does not say, which meets neither a requirement nor its negation.
    met: bool | None
    found: str


SILENT = Evaluation(None, NOT_REPORTED)


class Requirement(NamedTuple):
    """It tests one of four things: a device's property, some atomics, the number of devices, or a tool."""

    expression: str
    #: The name at its start.
    name: str
    negated: bool = False
    read: Callable[[Device], Evaluation] | None = None
    cells: Callable[[Device], Sequence[AtomicCell]] | None = None
    counts: Callable[[int], bool] | None = None
    tools: Callable[[Sequence[Tool]], Evaluation] | None = None
    #: The API that it is about, where the other has no such thing.
    api: Api | None = None


def suggestion(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A question to add to a message, or nothing. Names that are equally close are all offered."""
    by_lower = {other.lower(): other for other in known}
    close = difflib.get_close_matches(name.lower(), by_lower, n=3, cutoff=cutoff)
    scores = {other: difflib.SequenceMatcher(None, other, name.lower()).ratio() for other in close}
    best = sorted(by_lower[other] for other in close if scores[other] == scores[close[0]])
    return f" Did you mean {' or '.join(best)}?" if best else ""
