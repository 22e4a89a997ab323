"""Occupancy against block size, registers or shared memory."""

from typing import Any

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPen
from PySide6.QtWidgets import QSizePolicy, QTabBar, QWidget

from inspector.fit.curves import Curve
from inspector.fit.gauges import percent
from inspector.ui import theme
from inspector.ui.plots import new_plot, preload
from inspector.ui.tasks import Task
from inspector.ui.widgets import ElidedLabel, column

_LEAST_HEIGHT = 140


def occupancy_plot(name: str) -> Any:
    """A plot that stays put, with 0 to 100% up its side."""
    plot = new_plot(name=name)
    plot.setMouseEnabled(False, False)
    plot.hideButtons()
    plot.setYRange(0, 100, padding=0.12)
    plot.getAxis("left").setTicks([[(level, f"{level}%") for level in range(0, 101, 25)]])
    return plot


def line_pen(tone: theme.Tone) -> QPen:
    pen = QPen(theme.colour(tone), 2)
    pen.setCosmetic(True)
    return pen


class OccupancyPlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.curves: list[Curve] = []
        self.plot: Any = None
        self.tabs = QTabBar()
        self.tabs.setAccessibleName("What occupancy is plotted against")
        self.tabs.setDrawBase(False)
        self.tabs.currentChanged.connect(self._draw)
        self.caption = ElidedLabel(role="muted")
        self._layout = column(self.tabs, None, self.caption, spacing=2)
        self._loading = Task(self)
        self.setLayout(self._layout)
        self.setMinimumHeight(_LEAST_HEIGHT)
        self.setMaximumHeight(340)
        theme.changed.connect(self._draw)

    def show_curves(self, curves: list[Curve]) -> None:
        self.setVisible(bool(curves))
        if curves == self.curves:
            return  # Most edits change no figure, and painting the plot is a third of showing a build.
        self.curves = curves
        for index, curve in enumerate(curves):
            if index == self.tabs.count():
                self.tabs.addTab("")
            self.tabs.setTabText(index, curve.title)
        if curves and self.plot is None and not self._loading.running:
            self._loading.start(lambda _: preload(), self._create)
        self._draw()

    def _create(self, _: object) -> None:
        """Takes two turns of the event loop, because both steps together would be long enough to notice."""
        plot = occupancy_plot("Occupancy")
        self._loading.start(lambda _: plot, self._install)

    def _install(self, plot: Any) -> None:
        self.plot = plot
        self.plot.setMinimumSize(100, 80)
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.plot.getPlotItem().layout.setContentsMargins(2, 6, 8, 0)
        self.plot.getAxis("left").setTicks([[(level, f"{level}%") for level in (0, 50, 100)]])
        self._line = self.plot.plot(fillLevel=0)
        self._mark = self.plot.plot(pen=None, symbol="o", symbolSize=9)
        self.plot.scene().sigMouseMoved.connect(self._hover)
        self._layout.takeAt(1)
        self._layout.insertWidget(1, self.plot, 1)
        self._draw()

    def _draw(self) -> None:
        if not self.curves:
            return
        curve = self.curves[max(self.tabs.currentIndex(), 0)]
        self._describe(curve, curve.current)
        if self.plot is None:
            return
        self._line.setData([x for x, _ in curve.points], [100 * y for _, y in curve.points])
        self._line.setPen(line_pen("accent"))
        self._line.setFillBrush(theme.colour("accent", 36))
        self._mark.setData([curve.current[0]], [100 * curve.current[1]])
        self._mark.setSymbolBrush(theme.colour("accent" if curve.current[1] else "error"))
        self._mark.setSymbolPen(theme.colours().surface)
        end = curve.points[-1][0]
        self.plot.setXRange(0, end * 1.08, padding=0.02)
        step = 1 << max(int(end / 3).bit_length() - 1, 0)
        self.plot.getAxis("bottom").setTicks([[(x, f"{x:,}") for x in range(0, int(end) + 2, step)]])
        self.plot.setAccessibleDescription(self.caption.text())

    def leaveEvent(self, event: object) -> None:
        self._draw()

    def _hover(self, position: QPointF) -> None:
        if self.curves:
            curve = self.curves[self.tabs.currentIndex()]
            x = self.plot.getViewBox().mapSceneToView(position).x()
            self._describe(curve, min(curve.points, key=lambda point: abs(point[0] - x)))

    def _describe(self, curve: Curve, point: tuple[float, float]) -> None:
        reached = f"{percent(point[1])} occupancy" if point[1] else "no launch"
        self.caption.setText(f"{round(point[0], 1):,g} {curve.unit}: {reached}")
