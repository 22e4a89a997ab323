"""Draws a chart with pyqtgraph, and says what is under the pointer."""

import html
import math
from collections.abc import Collection
from typing import Any

import pyqtgraph
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGraphicsPolygonItem, QToolTip, QWidget

from inspector.demos.chart import Chart, PlottedPoint, PlottedSeries
from inspector.ui import theme
from inspector.ui.plots import new_plot, restyle
from inspector.ui.run import styles
from inspector.ui.widgets import column, tooltip

#: Pixels.
_HOVER_REACH = 14
_MOST_X_TICKS = 9


class ChartView(QWidget):
    def __init__(self, pixel_ratio: float = 1) -> None:
        """`pixel_ratio` is that of a picture to paint it on, in whose pixels lines are measured."""
        super().__init__()
        self._pixel_ratio = pixel_ratio
        self.plot = new_plot(name="Plot of the results. The table beside it has the same figures.")
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.disableAutoRange()
        for side in ("left", "bottom"):
            self.plot.getAxis(side).enableAutoSIPrefix(False)
            self.plot.getAxis(side).setStyle(hideOverlappingLabels=False)
        self.plot.scene().sigMouseMoved.connect(self._hover)
        self.setLayout(column(self.plot))
        self.chart: Chart | None = None
        #: The mark that has the ring around it.
        self.picked: PlottedPoint | None = None
        self._hidden: Collection[str | int] = ()
        #: Only curves that have changed are drawn again, which keeps a live plot quick.
        self._drawn: dict[tuple[int, str], tuple[object, list[Any]]] = {}
        self._untimed_y, self._zero_y = 1.0, 0.0
        self._ring = pyqtgraph.ScatterPlotItem(size=20, brush=None)
        self.plot.addItem(self._ring)
        theme.changed.connect(self._recolour)

    @property
    def curves(self) -> list[PlottedSeries]:
        """Those that are not hidden."""
        curves = self.chart.curves if self.chart else []
        return [
            curve for curve in curves if curve.variant not in self._hidden and curve.layer not in self._hidden
        ]

    def show_chart(self, chart: Chart, hidden: Collection[str | int] = ()) -> None:
        """`hidden` holds variants' names and runs' numbers."""
        former, self.chart, self._hidden = self.chart, chart, hidden
        if not former or (former.x_label, former.y_label) != (chart.x_label, chart.y_label):
            self._label_axes(chart)
        self._fit_axes(chart)
        wanted = {(curve.layer, curve.variant): curve for curve in self.curves}
        for key, (drawn_from, items) in list(self._drawn.items()):
            if key not in wanted or drawn_from != self._inputs(wanted[key]):
                del self._drawn[key]
                for item in items:
                    self.plot.removeItem(item)
        for key, curve in wanted.items():
            if key not in self._drawn:
                self._drawn[key] = (self._inputs(curve), self._draw(curve))
        self.pick(None)

    def pick(self, mark: PlottedPoint | None) -> None:
        self.picked = mark
        spots = [{"pos": self._place(mark)}] if mark else []
        self._ring.setData(spots, pen=pyqtgraph.mkPen(theme.colour("text"), width=1.5))

    def scene_position(self, mark: PlottedPoint) -> QPointF:
        position: QPointF = self.plot.getViewBox().mapViewToScene(QPointF(*self._place(mark)))
        return position

    def _inputs(self, curve: PlottedSeries) -> object:
        has_untimed = any(mark.y is None for mark in curve.marks)
        has_zero = any(mark.y == 0 for mark in curve.marks)
        is_logarithmic = self.chart and self.chart.logarithmic
        return curve, is_logarithmic, has_untimed and self._untimed_y, has_zero and self._zero_y

    def _scaled(self, value: float) -> float:
        return math.log10(max(value, 1e-12)) if self.chart and self.chart.logarithmic else value

    def _place(self, mark: PlottedPoint) -> tuple[float, float]:
        y = self._untimed_y if mark.y is None else self._scaled(mark.y) if mark.y else self._zero_y
        return self._scaled(max(mark.x, 0.5)), y

    def _label_axes(self, chart: Chart) -> None:
        self.plot.setLabel("bottom", html.escape(chart.x_label))
        self.plot.setLabel("left", html.escape(chart.y_label))
        restyle(self.plot)

    def _fit_axes(self, chart: Chart) -> None:
        marks = [mark for curve in self.curves for mark in curve.marks]
        xs = sorted({max(mark.x, 0.5) for curve in chart.curves for mark in curve.marks}) or [1]
        ys = [y for mark in marks for y in (mark.y, mark.low, mark.high) if y] or [1, 10]
        left, right = self._scaled(xs[0]), self._scaled(xs[-1])
        low, high = self._scaled(min(ys)) * chart.logarithmic, self._scaled(max(ys))
        across, up = (right - left) * 0.04 or 0.5, max((high - low) * 0.05, 0.08 * chart.logarithmic)
        floor, ceiling = low - up, high + up
        x_ticks = self._ticks(left - across, right + across)
        if chart.logarithmic and len(xs) <= _MOST_X_TICKS:
            x_ticks = []
            for x in reversed(xs):
                if not x_ticks or x_ticks[-1][0] - self._scaled(x) > 1.5 * across * len(x_ticks[-1][1]) / 3:
                    x_ticks.append((self._scaled(x), _short(x)))
        y_ticks, self._zero_y = self._ticks(floor, ceiling), 0.0
        if chart.logarithmic and any(mark.y == 0 for mark in marks):
            # A count of zero has no logarithm, and goes on a line of its own below the scale.
            self._zero_y = floor - (ceiling - floor) * 0.1
            floor = self._zero_y - (ceiling - floor) * 0.05
            y_ticks.append((self._zero_y, "0"))
        if any(mark.y is None for mark in marks):
            # Points with no time go on a line of their own, beyond the slowest end of the scale.
            gap = (ceiling - floor) * (-0.06 if chart.throughput else 0.06)
            self._untimed_y = (floor if chart.throughput else ceiling) + gap
            floor, ceiling = min(floor, self._untimed_y + gap), max(ceiling, self._untimed_y + gap)
            gave_up = any(mark.outcome == "gave-up" for mark in marks)
            y_ticks.append((self._untimed_y, styles.gave_up_label(chart) if gave_up else "failed"))
        self.plot.setRange(xRange=(left - across, right + 2 * across), yRange=(floor, ceiling), padding=0)
        self.plot.getAxis("bottom").setTicks([x_ticks])
        self.plot.getAxis("left").setTicks([y_ticks])

    def _ticks(self, low: float, high: float) -> list[tuple[float, str]]:
        is_logarithmic = self.chart and self.chart.logarithmic
        values = _logarithmic_ticks(low, high) if is_logarithmic else _linear_ticks(low, high)
        return [(self._scaled(value), _short(value)) for value in values]

    def _draw(self, curve: PlottedSeries) -> list[Any]:
        style = styles.style_of(curve)
        timed = [mark for mark in curve.marks if mark.y is not None]
        items = [self._band(timed, style.colour)] if len(timed) > 1 else []
        if len(timed) > 1:
            xs, ys = zip(*map(self._place, timed), strict=True)
            pen = style._replace(width=style.width * self._pixel_ratio).pen
            items.append(pyqtgraph.PlotCurveItem(list(xs), list(ys), pen=pen, antialias=True))
        for marks, its_style in (
            (timed, style),
            ([mark for mark in curve.marks if mark.y is None], styles.gave_up_style(style.colour)),
            ([mark for mark in curve.marks if mark.outcome == "wrong"], styles.wrong_style()),
        ):
            if marks:
                spots = [{"pos": self._place(mark)} for mark in marks]
                # Cached symbols are pictures, and would stay pictures in an SVG.
                items.append(pyqtgraph.ScatterPlotItem(spots, useCache=False, **its_style.symbol_options))
        for item in items:
            self.plot.addItem(item, ignoreBounds=True)
        return items

    def _band(self, marks: list[PlottedPoint], colour: QColor) -> Any:
        """Draws the band from each point's fastest launch to its slowest."""
        outline = [self._place(mark._replace(y=mark.low)) for mark in marks]
        outline += [self._place(mark._replace(y=mark.high)) for mark in reversed(marks)]
        band = QGraphicsPolygonItem([QPointF(*corner) for corner in outline])
        band.setPen(pyqtgraph.mkPen(None))
        band.setBrush(QColor(colour.red(), colour.green(), colour.blue(), 32))
        band.setZValue(-1)
        return band

    def _hover(self, position: QPointF) -> None:
        def distance(mark: PlottedPoint) -> float:
            return (self.scene_position(mark) - position).manhattanLength()

        nearest = min((mark for curve in self.curves for mark in curve.marks), key=distance, default=None)
        mark = nearest if nearest and distance(nearest) <= _HOVER_REACH else None
        if mark is not self.picked:
            self.pick(mark)
            where = self.plot.mapToGlobal(self.plot.mapFromScene(position))
            QToolTip.showText(where, tooltip(mark.text) if mark else "", self.plot)

    def _recolour(self) -> None:
        self._drawn = {key: (None, items) for key, (_, items) in self._drawn.items()}
        if self.chart:
            self.show_chart(self.chart, self._hidden)


def _linear_ticks(low: float, high: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * times for times in (1, 2, 5, 10) if (high - low) / (unit * times) <= 6.01)
    return [index * step for index in range(max(0, math.ceil(low / step)), math.floor(high / step) + 1)]


def _logarithmic_ticks(low: float, high: float) -> list[float]:
    """Round values between these powers of ten."""
    span = high - low
    steps = (1,) if span > 3 else (1, 2, 5) if span > 0.8 else (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8)
    powers = range(math.floor(low), math.ceil(high) + 1)
    return [
        step * 10.0**power for power in powers for step in steps if low <= power + math.log10(step) <= high
    ]


def _short(value: float) -> str:
    for scale, unit in ((1e12, " T"), (1e9, " G"), (1e6, " M")):
        if abs(value) >= scale:
            return f"{value / scale:,.4g}{unit}"
    return f"{value:,.6g}"
