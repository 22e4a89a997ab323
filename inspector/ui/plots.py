"""Plots that follow the theme. pyqtgraph is slow to load, so it is imported on first use."""

import importlib
from typing import Any

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from inspector.ui import theme

#: One for each series colour, so that colour never tells series apart alone.
SYMBOLS = ("o", "s", "t1", "d", "t", "p", "star", "x")


def preload() -> None:
    """Imports pyqtgraph. Call it on a background thread, ahead of the first plot."""
    importlib.import_module("pyqtgraph")


def new_plot(parent: QWidget | None = None, *, name: str = "Plot", **options: Any) -> Any:
    """A `pyqtgraph.PlotWidget`, which takes `options`. Redraw your own curves on `theme.changed`."""
    import pyqtgraph

    pyqtgraph.setConfigOptions(antialias=True, foreground=theme.colours().muted)
    plot = pyqtgraph.PlotWidget(parent, enableMenu=False, **options)
    plot.setAccessibleName(name)
    plot.showGrid(x=True, y=True, alpha=0.15)
    plot.getPlotItem().layout.setContentsMargins(4, 10, 12, 4)
    restyle(plot)
    theme.changed.connect(_Follower(plot).restyle)
    return plot


def restyle(plot: Any) -> None:
    """Colours the background and axes. Call it after replacing an axis."""
    colours = theme.colours()
    plot.setBackground(colours.surface)
    item = plot.getPlotItem()
    for side in ("left", "bottom", "right", "top"):
        axis = item.getAxis(side)
        axis.setStyle(maxTickLevel=1)
        axis.setPen(colours.outline)
        axis.setTickPen(colours.muted)
        axis.setTextPen(colours.muted)


class _Follower(QObject):
    """A child of the plot, so that its connection ends when the plot does."""

    def restyle(self) -> None:
        restyle(self.parent())
