"""Charts as a PNG or an SVG, each with its title, sentence, key and cautions."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QCoreApplication, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication

from inspector.demos.chart import Chart
from inspector.files.output import PNG, kind_by_suffix, write_output
from inspector.model.errors import InspectorError
from inspector.ui import theme
from inspector.ui.run.chart_view import ChartView
from inspector.ui.run.styles import LegendEntry, draw_sample, key_of

_WIDTH = 960
_MARGIN = 20
_PLOT_HEIGHT = 420
_KEY_LINE = 22
_SAMPLE_WIDTH = 28
_PNG_SCALE = 2
_LONGEST_TEXT = 1000
MAX_CHARTS = 16


def draw_picture(
    charts: Sequence[Chart], path: Path, hidden: Collection[str | int] = ()
) -> Callable[[], None]:
    """Draws it, and gives a function that writes it from any thread. The suffix picks the format."""
    if len(charts) > MAX_CHARTS:
        raise InspectorError(f"One picture holds at most {MAX_CHARTS} demos. Choose one with --demo.")
    panels = [_Panel(chart, hidden) for chart in charts]
    size = QSize(_WIDTH, sum(panel.height for panel in panels))
    if path.suffix.lower() == ".svg":
        buffer, generator = QBuffer(), QSvgGenerator()
        generator.setOutputDevice(buffer)
        generator.setSize(size)
        generator.setViewBox(QRect(0, 0, size.width(), size.height()))
        generator.setResolution(round(QApplication.primaryScreen().logicalDotsPerInch()))
        generator.setTitle("Kernel Inspector")
        generator.setDescription("What locks and atomics cost")
        with QPainter(generator) as painter:
            _paint(painter, panels, size)
        return partial(write_output, path, bytes(buffer.data().data()), kind_by_suffix(path, "run"))
    image = QImage(size * _PNG_SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_PNG_SCALE)
    with QPainter(image) as painter:
        _paint(painter, panels, size)
    return partial(_write_png, image, path)


def _write_png(image: QImage, path: Path) -> None:
    buffer = QBuffer()
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    write_output(path, bytes(buffer.data().data()), PNG)


def _paint(painter: QPainter, panels: list["_Panel"], size: QSize) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.fillRect(0, 0, size.width(), size.height(), QColor(theme.colours().surface))
    top = 0
    for panel in panels:
        panel.paint(painter, top)
        top += panel.height


class _Panel:
    def __init__(self, chart: Chart, hidden: Collection[str | int]) -> None:
        self._chart, self._hidden = chart, hidden
        self._font = QApplication.font()
        heading = QFont(self._font)
        heading.setBold(True)
        heading.setPointSizeF(self._font.pointSizeF() * 1.3)
        self._texts: list[tuple[QRect, str, QFont, theme.Tone]] = []
        self._key: list[tuple[QRect, LegendEntry]] = []
        self.height = _MARGIN
        self._add_text(chart.title, heading, "text")
        self._add_text(chart.sentence, self._font, "text")
        self._plot_top = self.height
        self.height += _PLOT_HEIGHT + 6
        self._add_key([entry for entry in key_of(chart) if entry.toggles not in hidden])
        for caution in chart.cautions[:12]:
            self._add_text(caution, self._font, "muted")
        self.height += _MARGIN // 2

    def paint(self, painter: QPainter, top: int) -> None:
        self._paint_plot(painter, QRectF(_MARGIN, top + self._plot_top, _WIDTH - 2 * _MARGIN, _PLOT_HEIGHT))
        for area, text, font, tone in self._texts:
            painter.setFont(font)
            painter.setPen(theme.colour(tone))
            painter.drawText(area.translated(0, top), Qt.TextFlag.TextWordWrap, text)
        for area, entry in self._key:
            placed = area.translated(0, top)
            draw_sample(painter, QRectF(placed.x(), placed.y(), _SAMPLE_WIDTH, placed.height()), entry.style)
            painter.setFont(self._font)
            painter.setPen(theme.colour("text"))
            painter.drawText(
                placed.adjusted(_SAMPLE_WIDTH + 6, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, entry.label
            )

    def _paint_plot(self, painter: QPainter, area: QRectF) -> None:
        view = ChartView(painter.device().devicePixelRatioF())
        view.resize(area.size().toSize())
        view.show_chart(self._chart, self._hidden)
        # The axes learn how wide their labels are when they are first painted.
        for _ in range(2):
            view.grab()
            QCoreApplication.sendPostedEvents()
        view.plot.scene().render(painter, area, view.plot.sceneRect())
        view.deleteLater()

    def _add_text(self, text: str, font: QFont, tone: theme.Tone) -> None:
        text = text[:_LONGEST_TEXT]
        room = QRect(_MARGIN, self.height, _WIDTH - 2 * _MARGIN, 0)
        room.setHeight(QFontMetrics(font).boundingRect(room, Qt.TextFlag.TextWordWrap, text).height() + 2)
        self._texts.append((room, text, font, tone))
        self.height += room.height() + 4

    def _add_key(self, entries: list[LegendEntry]) -> None:
        left = _MARGIN
        for entry in entries[:80]:
            entry = entry._replace(label=entry.label[:120])
            width = _SAMPLE_WIDTH + 24 + QFontMetrics(self._font).horizontalAdvance(entry.label)
            if left > _MARGIN and left + width > _WIDTH - _MARGIN:
                left, self.height = _MARGIN, self.height + _KEY_LINE
            self._key.append((QRect(left, self.height, width, _KEY_LINE), entry))
            left += width
        self.height += _KEY_LINE + 6
