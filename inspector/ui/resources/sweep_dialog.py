"""Occupancy against spills, under a range of register caps."""

import pyqtgraph
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QProgressBar, QWidget

from inspector.api.register_sweep import sweep_registers, with_cap
from inspector.fit.gauges import SWEEP_COLUMNS, sweep_row
from inspector.model.build import BuildSettings, Kernel
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.launch import RegisterSweep
from inspector.model.progress import Progress
from inspector.model.source import Source
from inspector.ui import theme
from inspector.ui.resources.occupancy_plot import line_pen, occupancy_plot
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, Cell, Row, Table, button, column, row
from inspector.ui.workbench import Workbench


class SweepDialog(QDialog):
    options_chosen = Signal(list)

    def __init__(
        self,
        workbench: Workbench,
        source: Source,
        device: Device,
        settings: BuildSettings,
        kernel: Kernel,
        parent: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        self.sweep: RegisterSweep | None = None
        self._device, self._options, self._kernel = device, settings.options, kernel
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(f"Register Caps: {kernel.name[:80]} on {device.name}")
        self.banner = Banner()
        self.progress = QProgressBar()
        self.progress.setAccessibleName("Builds done")
        self.progress.setTextVisible(False)
        self.plot = occupancy_plot("Occupancy against spills")
        self.plot.setLabel("left", "Occupancy")
        self.plot.setLabel("bottom", "Spill stores per thread, in bytes. Each point is a cap.")
        self.plot.getAxis("bottom").enableAutoSIPrefix(False)
        self.table = Table("Builds", SWEEP_COLUMNS)
        self.table.row_selected.connect(self._draw)
        self.table.row_activated.connect(self._use)
        self.use_button = button(
            "Use This Cap", self._use, primary=True, tip="Put it in the compiler options"
        )
        self.use_button.setEnabled(False)
        buttons = row((self.progress, 1), None, self.use_button, button("Close", self.close))
        self.setLayout(column(self.banner, (self.plot, 1), (self.table, 1), buttons, margin=12))
        self.resize(640, 620)
        theme.changed.connect(self._draw)
        machine = workbench.machine_for(device)
        self.task = Task(self)
        self.task.start(
            lambda token: sweep_registers(source, device, machine, settings, token),
            self._done,
            self._failed,
            self._progressed,
        )

    def _progressed(self, progress: Progress) -> None:
        self.banner.show_message(f"{progress.message}…")
        self.progress.setRange(0, progress.total)
        self.progress.setValue(progress.done)

    def _failed(self, error: InspectorError) -> None:
        self.progress.hide()
        self.banner.show_message(str(error), "error")

    def _done(self, sweeps: list[RegisterSweep]) -> None:
        wanted = (self._kernel.name, self._kernel.symbol)
        self.sweep = next((sweep for sweep in sweeps if (sweep.kernel, sweep.symbol) == wanted), None)
        if self.sweep is None:
            self._failed(InspectorError(f"The compiler reports no registers for {self._kernel.name}."))
            return
        self.progress.hide()
        self.banner.show_message(self.sweep.conclusion)
        points = self.sweep.points
        self.table.set_rows(
            [Row([Cell(text, right=True) for text in sweep_row(point)], point) for point in points]
        )
        self.table.header().setSectionResizeMode(self.table.header().ResizeMode.Stretch)
        self.table.header().setDefaultAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.table.select_data(next(point for point in points if point.cap == self.sweep.suggested_cap))
        self.use_button.setEnabled(True)

    def _draw(self) -> None:
        if self.sweep is None:
            return
        points, accent = self.sweep.points, theme.colour("accent")
        places = [(point.spill_stores or 0, 100 * point.occupancy) for point in points]
        self.plot.clear()
        self.plot.plot(
            *map(list, zip(*places, strict=True)),
            pen=line_pen("accent"),
            symbol=["o" if point.fits else "x" for point in points],
            symbolSize=[14 if point == self.table.current_data else 8 for point in points],
            symbolBrush=accent,
            symbolPen=accent,
        )
        # Labels take turns above and below the line, so that neighbours do not run together.
        for turn, place in enumerate(sorted(set(places))):
            caps = [str(point.cap or "none") for point, at in zip(points, places, strict=True) if at == place]
            label = pyqtgraph.TextItem(
                ", ".join(caps), theme.colour("text"), anchor=(0.5, 1.15 if turn % 2 else -0.15)
            )
            label.setPos(*place)
            self.plot.addItem(label)
        self.plot.setXRange(0, max(16, *(x for x, _ in places)), padding=0.08)
        self.plot.setYRange(-12, 112, padding=0.02)

    def _use(self) -> None:
        if point := self.table.current_data:
            self.options_chosen.emit(with_cap(self._options, point.cap, self._device))
            self.close()
