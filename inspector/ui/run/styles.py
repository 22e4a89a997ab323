"""How each series is drawn, and the key that says so. Colour never tells two apart alone."""

from typing import Any, NamedTuple

import pyqtgraph
from pyqtgraph.graphicsItems.ScatterPlotItem import drawSymbol
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from inspector.demos.chart import Chart, PlottedSeries
from inspector.ui import theme
from inspector.ui.plots import SYMBOLS

#: A cross marks a failure, so no series has one.
_SERIES_SYMBOLS = [symbol for symbol in SYMBOLS if symbol != "x"]
_LAYER_LINES = [Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine, Qt.PenStyle.DashDotLine]


class Style(NamedTuple):
    colour: QColor
    symbol: str | None = None
    line: Qt.PenStyle = Qt.PenStyle.NoPen
    width: float = 1.6
    size: float = 8
    filled: bool = True

    @property
    def pen(self) -> QPen:
        pen: QPen = pyqtgraph.mkPen(self.colour, width=self.width, style=self.line)
        return pen

    @property
    def symbol_options(self) -> dict[str, Any]:
        """As a scatter plot takes them."""
        fill = self.colour if self.filled else QColor(theme.colours().surface)
        pen = pyqtgraph.mkPen(self.colour, width=1 if self.filled else 1.4)
        return {"symbol": self.symbol, "size": self.size, "pen": pen, "brush": pyqtgraph.mkBrush(fill)}


class LegendEntry(NamedTuple):
    """A line of the key."""

    label: str
    style: Style
    #: The variant or the run that it hides and shows.
    toggles: str | int | None = None


def style_of(curve: PlottedSeries) -> Style:
    line = _LAYER_LINES[curve.layer % len(_LAYER_LINES)]
    filled = curve.layer == 0
    if curve.role == "own":
        return Style(theme.colour("text"), "star", line, width=3, size=13, filled=filled)
    if curve.role == "limit":
        return Style(theme.colour("muted"), "+", line, width=1, size=7)
    symbol = _SERIES_SYMBOLS[(curve.style + 1) % len(_SERIES_SYMBOLS)]
    # With one colour for the mistake, the theme's eight are enough for any demo.
    colour = theme.colour("error") if curve.style < 0 else theme.series_colour(curve.style)
    return Style(colour, symbol, line, filled=filled)


def wrong_style() -> Style:
    return Style(theme.colour("error"), "x", size=13)


def gave_up_style(colour: QColor) -> Style:
    return Style(colour, "crosshair", size=9, filled=False)


def gave_up_label(chart: Chart) -> str:
    return "hangs" if chart.simulated else "gave up"


def key_of(chart: Chart) -> list[LegendEntry]:
    first_of_variant = {curve.variant: curve for curve in reversed(chart.curves)}
    entries = [
        LegendEntry(first.label, style_of(first._replace(layer=0)), variant)
        for variant in dict.fromkeys(curve.variant for curve in chart.curves)
        if (first := first_of_variant[variant])
    ]
    outcomes = {mark.outcome for curve in chart.curves for mark in curve.marks}
    if "wrong" in outcomes:
        entries.append(LegendEntry("wrong result", wrong_style()))
    if "gave-up" in outcomes:
        entries.append(LegendEntry(gave_up_label(chart), gave_up_style(theme.colour("text"))))
    for layer, name in enumerate(chart.layers if len(chart.layers) > 1 else []):
        line = _LAYER_LINES[layer % len(_LAYER_LINES)]
        entries.append(LegendEntry(name, Style(theme.colour("text"), line=line), layer))
    return entries


def draw_sample(painter: QPainter, area: QRectF, style: Style) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    pen = style.pen
    pen.setCosmetic(False)
    painter.setPen(pen)
    middle = area.center()
    painter.drawLine(QPointF(area.left(), middle.y()), QPointF(area.right(), middle.y()))
    if style.symbol:
        options = style.symbol_options
        painter.translate(middle)
        drawSymbol(painter, style.symbol, style.size, options["pen"], options["brush"])
    painter.restore()
