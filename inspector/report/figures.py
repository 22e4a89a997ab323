"""Plots as plain values, which the window draws and `--plot` saves."""

from typing import Literal, NamedTuple

#: "bytes" has ticks such as 4 MiB. "names" has one for each of the axis's own, at 0, 1, 2 and so on.
Scale = Literal["linear", "logarithmic", "bytes", "names"]


class Axis(NamedTuple):
    title: str
    scale: Scale = "linear"
    names: tuple[str, ...] = ()


class Line(NamedTuple):
    label: str
    points: list[tuple[float, float]]
    #: A "guide" is dashed and a "roof" is solid. A "mark" is one large point, and a "former" one is hollow.
    #: Each of those has its label beside its last point.
    style: Literal["curve", "guide", "roof", "mark", "former"] = "curve"


class Tile(NamedTuple):
    """One square of a heat map."""

    x: int
    y: int
    text: str
    #: From 0, the worst, to 1, the best. None has no figure.
    merit: float | None
    is_best: bool = False


class Figure(NamedTuple):
    title: str
    x: Axis
    y: Axis
    lines: tuple[Line, ...] = ()
    tiles: tuple[Tile, ...] = ()
