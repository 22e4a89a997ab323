"""Draws a `Figure`, in the window or into a file."""

import html
from math import ceil, floor, log2, log10
from pathlib import Path
from typing import Any

from PySide6.QtCore import QBuffer, QCoreApplication, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication, QSizePolicy, QWidget

from inspector.files.output import PNG, kind_by_suffix, write_output
from inspector.model.units import format_bytes
from inspector.report.figures import Axis, Figure, Line, Tile
from inspector.ui import theme
from inspector.ui.plots import SYMBOLS, new_plot, preload
from inspector.ui.tasks import Task
from inspector.ui.widgets import column

_PICTURE = QSize(900, 540)
_TITLE_HEIGHT = 44
_PNG_SCALE = 2
#: A heat map with more tiles along a side has no room for their figures.
_MOST_LABELLED = 12


class FigureView(QWidget):
    """It is empty until pyqtgraph has been loaded, which happens off the window's thread."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.figure: Figure | None = None
        self.plot: Any = None
        self._name = name
        self._loading = Task(self)
        self._layout = column()
        self.setLayout(self._layout)
        self.setMinimumSize(200, 140)
        theme.changed.connect(self._draw)

    def show_figure(self, figure: Figure | None) -> None:
        self.figure = figure
        if figure and self.plot is None and not self._loading.running:
            self._loading.start(lambda _: preload(), self.create_plot)
        self._draw()

    def create_plot(self, _: object = None) -> None:
        self.plot = new_plot(name=self._name)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._layout.addWidget(self.plot)
        self._draw()

    def _draw(self) -> None:
        figure, plot = self.figure, self.plot
        if plot is None:
            return
        plot.clear()
        plot.setVisible(figure is not None)
        if figure is None:
            return
        plot.setAccessibleDescription(figure.title)
        plot.showGrid(x=not figure.tiles, y=not figure.tiles, alpha=0.15)
        lines = [
            line._replace(points=[(_placed(figure.x, x), _placed(figure.y, y)) for x, y in line.points])
            for line in figure.lines
            if line.points
        ]
        for place, (side, axis) in enumerate((("bottom", figure.x), ("left", figure.y))):
            low, high = _span(axis, [point[place] for line in lines for point in line.points])
            plot.setRange(**{"xy"[place] + "Range": (low, high)}, padding=0)
            plot.getAxis(side).setLabel(_as_text(axis.title), color=theme.colours().muted)
            plot.getAxis(side).enableAutoSIPrefix(False)
            plot.getAxis(side).setTicks(_ticks(axis, low, high))
        curves = [line for line in lines if line.style == "curve"]
        legend = plot.addLegend(offset=(-8, 8), labelTextColor=theme.colours().text)
        legend.setVisible(any(line.label for line in curves))
        for index, line in enumerate(curves):
            self._draw_curve(line, index)
        for line in (each for each in lines if each.style != "curve"):
            self._draw_labelled(line)
        for tile in figure.tiles:
            self._draw_tile(tile, labelled=max(len(figure.x.names), len(figure.y.names)) <= _MOST_LABELLED)

    def _draw_curve(self, line: Line, index: int) -> None:
        colour = theme.series_colour(index)
        self.plot.plot(
            *zip(*line.points, strict=True),
            pen=_pen(colour, 2),
            symbol=SYMBOLS[index % len(SYMBOLS)],
            symbolSize=7,
            symbolBrush=colour,
            symbolPen=None,
            name=_as_text(line.label) or None,
        )

    def _draw_labelled(self, line: Line) -> None:
        coordinates, (first, *_), last = zip(*line.points, strict=True), line.points, line.points[-1]
        muted, accent = theme.colour("muted"), theme.colour("accent")
        if line.style == "guide":
            self.plot.plot(*coordinates, pen=_pen(muted, 1.5, Qt.PenStyle.DashLine))
            self._write(line.label, first, muted, (0, 1))
        elif line.style == "roof":
            self.plot.plot(*coordinates, pen=_pen(muted, 2))
            self._write(line.label, last, muted, (1, 0) if last[0] > first[0] else (-0.1, 0.3))
        else:
            is_former = line.style == "former"
            brush = None if is_former else accent
            self.plot.plot(
                *coordinates,
                pen=None,
                symbol="o",
                symbolSize=11,
                symbolBrush=brush,
                symbolPen=_pen(accent, 1.5),
            )
            # Labels point away from the nearer edge, and two versions' lean apart, since they may coincide.
            left, right = self.plot.viewRange()[0]
            anchor = 1.12 if last[0] > (left + right) / 2 else -0.12, 0.2 if is_former else 0.8
            self._write(line.label, last, theme.colour("text"), anchor)

    def _draw_tile(self, tile: Tile, *, labelled: bool) -> None:
        import pyqtgraph

        # A map of one hue reads the same to every eye, and the figures are written on it.
        shade = (
            theme.colour("muted", 24)
            if tile.merit is None
            else theme.colour("accent", round(20 + 150 * tile.merit))
        )
        pen = _pen(theme.colour("text"), 2) if tile.is_best else _pen(QColor(theme.colours().surface), 1)
        square = pyqtgraph.BarGraphItem(x=[tile.x], y=[tile.y], width=0.97, height=0.95, brush=shade, pen=pen)
        self.plot.addItem(square)
        if labelled or tile.is_best:
            self._write(
                tile.text,
                (tile.x, tile.y),
                theme.colour("muted" if tile.merit is None else "text"),
                (0.5, 0.5),
            )

    def _write(self, text: str, at: tuple[float, float], colour: QColor, anchor: tuple[float, float]) -> None:
        import pyqtgraph

        item = pyqtgraph.TextItem(text, color=colour, anchor=anchor)
        item.setPos(*at)
        self.plot.addItem(item, ignoreBounds=True)


def save_figure(figure: Figure, path: Path) -> None:
    """The suffix picks PNG or SVG."""
    buffer = QBuffer()
    if is_svg := path.suffix.lower() == ".svg":
        generator = QSvgGenerator()
        generator.setOutputDevice(buffer)
        generator.setSize(_PICTURE)
        generator.setViewBox(QRect(0, 0, _PICTURE.width(), _PICTURE.height()))
        generator.setResolution(round(QApplication.primaryScreen().logicalDotsPerInch()))
        generator.setTitle("Kernel Inspector")
        with QPainter(generator) as painter:
            _paint(painter, figure)
    else:
        image = QImage(_PICTURE * _PNG_SCALE, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(_PNG_SCALE)
        with QPainter(image) as painter:
            _paint(painter, figure)
        image.save(buffer, "PNG")  # type: ignore[call-overload]
    write_output(path, bytes(buffer.data().data()), kind_by_suffix(path, "") if is_svg else PNG)


def _paint(painter: QPainter, figure: Figure) -> None:
    area = QRectF(12, _TITLE_HEIGHT, _PICTURE.width() - 24, _PICTURE.height() - _TITLE_HEIGHT - 8)
    view = FigureView(figure.title)
    view.figure = figure
    view.create_plot()
    view.resize(area.size().toSize())
    # The axes learn how wide their labels are when they are first painted.
    for _ in range(2):
        view.grab()
        QCoreApplication.sendPostedEvents()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.fillRect(QRect(0, 0, _PICTURE.width(), _PICTURE.height()), QColor(theme.colours().surface))
    view.plot.scene().render(painter, area, view.plot.sceneRect())
    font = QApplication.font()
    font.setBold(True)
    painter.setFont(font)
    painter.setPen(theme.colour("text"))
    painter.drawText(QRectF(20, 4, area.width(), _TITLE_HEIGHT), Qt.AlignmentFlag.AlignVCenter, figure.title)
    view.deleteLater()


def _placed(axis: Axis, value: float) -> float:
    return {"logarithmic": log10, "bytes": log2}.get(axis.scale, float)(value)


def _span(axis: Axis, places: list[float]) -> tuple[float, float]:
    if axis.scale == "names":
        return -0.5, len(axis.names) - 0.5
    low, high = min(places, default=0), max(places, default=1)
    if axis.scale == "linear":
        return 0, high * 1.12 or 1
    margin = max(0.06 * (high - low), 0.1)
    return low - margin, high + 1.5 * margin


def _ticks(axis: Axis, low: float, high: float) -> list[list[tuple[float, str]]] | None:
    if axis.scale == "names":
        return [list(enumerate(axis.names))]
    whole = range(ceil(low), floor(high) + 1)
    if axis.scale == "bytes":
        return [[(power, format_bytes(1 << power)) for power in whole if power % 2 == 0]]
    if axis.scale == "linear":
        return None
    steps = (1,) if len(whole) > 2 else (1, 2, 5)
    values = [step * 10.0**power for power in range(floor(low), ceil(high) + 1) for step in steps]
    return [[(log10(value), f"{value:,.0f}" if value >= 1 else f"{value:g}") for value in values]]


def _pen(colour: QColor, width: float, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
    pen = QPen(colour, width, style)
    pen.setCosmetic(True)
    return pen


def _as_text(text: str) -> str:
    """pyqtgraph reads the labels of axes and legends as HTML."""
    return html.escape(text)
