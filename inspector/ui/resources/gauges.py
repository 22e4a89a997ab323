"""Figures against their limits, as bars."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from inspector.fit.gauges import Gauge
from inspector.ui import theme
from inspector.ui.widgets import column, tooltip

_BAR = 3
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class GaugeRow(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.gauge = Gauge(key="", label="", value=None)
        self.change = ""
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_gauge(self, gauge: Gauge, earlier: Gauge | None) -> None:
        if (gauge, change := gauge.change_from(earlier)) == (self.gauge, self.change):
            return
        self.gauge, self.change = gauge, change
        over = "over the limit" if gauge.over else ""
        since = f"{self.change} since the last build" if self.change else ""
        said = "; ".join(filter(None, (f"{gauge.label}: {gauge.text}", over, gauge.detail, since)))
        self.setAccessibleName(said)
        self.setToolTip(tooltip(said.replace("; ", "\n")))
        self.updateGeometry()
        self.update()

    @property
    def _shows_detail(self) -> bool:
        """The others' details are in the verdict or the fields already."""
        return bool(self.gauge.detail) and self.gauge.key == "stack"

    def sizeHint(self) -> QSize:
        return QSize(200, self.fontMetrics().height() * (1 + self._shows_detail) + _BAR + 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        gauge, metrics = self.gauge, self.fontMetrics()
        line = QRectF(0, 0, self.width(), metrics.height())
        figures = f"{gauge.text} over" if gauge.over else gauge.text
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.45)
            painter.setPen(
                theme.colour("error" if gauge.over else "muted" if gauge.value is None else "text")
            )
            painter.drawText(line, _RIGHT, figures)
            rest = line.adjusted(0, 0, -metrics.horizontalAdvance(figures) - 8, 0)
            if self.change:
                painter.setPen(theme.colour("warning" if self.change.startswith("+") else "success"))
                painter.drawText(rest, _RIGHT, self.change)
                rest.adjust(0, 0, -metrics.horizontalAdvance(self.change) - 8, 0)
            painter.setPen(theme.colour("text"))
            self._elided(painter, rest, gauge.label)
            if self._shows_detail:
                painter.setPen(theme.colour("muted"))
                self._elided(
                    painter, line.translated(0, line.height()), gauge.detail[0].upper() + gauge.detail[1:]
                )
            self._bar(painter, QRectF(0, self.height() - _BAR, line.width(), _BAR), gauge.fraction)

    def _elided(self, painter: QPainter, area: QRectF, text: str) -> None:
        shown = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(area.width()))
        painter.drawText(area, _LEFT, shown)

    def _bar(self, painter: QPainter, track: QRectF, fraction: float | None) -> None:
        painter.setPen(Qt.PenStyle.NoPen)
        if fraction is None:  # With no limit, the track is only a line between rows.
            track.setTop(track.bottom() - 1)
        painter.setBrush(theme.colour("muted", 50))
        painter.drawRoundedRect(track, _BAR / 2, _BAR / 2)
        if fraction:
            track.setWidth(max(track.width() * fraction, _BAR))
            painter.setBrush(theme.colour("error" if self.gauge.over else "accent"))
            painter.drawRoundedRect(track, _BAR / 2, _BAR / 2)


class GaugeList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._rows: list[GaugeRow] = []
        self._layout = column(spacing=3)
        self.setLayout(self._layout)

    @property
    def rows(self) -> dict[str, GaugeRow]:
        return {row.gauge.key: row for row in self._rows if not row.isHidden()}

    def show_gauges(self, gauges: list[Gauge], earlier: list[Gauge]) -> None:
        while len(self._rows) < len(gauges):
            self._rows.append(GaugeRow())
            self._layout.addWidget(self._rows[-1])
        before = {gauge.key: gauge for gauge in earlier}
        for index, row in enumerate(self._rows):
            row.setVisible(index < len(gauges))
            if index < len(gauges):
                row.show_gauge(gauges[index], before.get(gauges[index].key))
