"""The selected device's peaks: as they were last measured, and measured again on request."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QProgressBar, QWidget

from inspector.devices.peaks.store import last_report
from inspector.hardware.memory import rated_bandwidths
from inspector.model.device import Device
from inspector.model.driver import GpuUsage
from inspector.model.errors import InspectorError
from inspector.model.peaks_report import PeaksReport
from inspector.model.progress import CancelToken, Progress
from inspector.model.units import format_figure
from inspector.report.peaks import bandwidth_figure, describe_sensors, peak_rows
from inspector.ui.figures import FigureView, save_figure
from inspector.ui.tasks import Task
from inspector.ui.widgets import (
    Banner,
    Cell,
    ElidedLabel,
    EmptyState,
    Row,
    Table,
    button,
    column,
    row,
    show_error,
)
from inspector.ui.widgets.files import choose_to_save
from inspector.ui.workbench import Workbench, device_key
from inspector.worker.neighbours import has_sensors, usage_of

_SENSOR_MILLISECONDS = 1000


class PeaksPanel(QWidget):
    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self.report: PeaksReport | None = None
        self._reports: dict[str, PeaksReport] = {}
        self._loading, self._measuring, self._sensing = Task(self), Task(self), Task(self)
        self._timer = QTimer(self, interval=_SENSOR_MILLISECONDS)
        self._timer.timeout.connect(self._read_sensors)

        self.sensors = ElidedLabel(role="muted")
        self._progress = QProgressBar(textVisible=False)
        self._progress.setMaximumWidth(160)
        self._progress.setAccessibleName("Peaks measured")
        self.measure_button = button("&Measure Peaks", self.start, icon="play", primary=True)
        self.stop_button = button("Stop", self._measuring.cancel, icon="stop")
        self._export_button = button("Export Plot…", self._export, icon="export")
        self.banner = Banner()
        self.table = Table("Peaks", ["Peak", "Measured"])
        self.empty = EmptyState(icon="chart")
        self.figure = FigureView("Bandwidth against size")

        tools = row(
            (self.sensors, 1), self._progress, self.stop_button, self.measure_button, self._export_button
        )
        body = row((self.empty, 1), (self.table, 2), (self.figure, 3), spacing=12)
        self.setLayout(column(tools, self.banner, (body, 1), margin=(12, 8, 12, 12)))
        self._measuring.running_changed.connect(self._show)
        workbench.device_changed.connect(self._load)

    @property
    def running(self) -> bool:
        return self._measuring.running

    def start(self) -> None:
        """It goes on while another device is looked at."""
        if (device := self._workbench.device) is None:
            return
        machine = self._workbench.machine_for(device)

        def work(token: CancelToken) -> PeaksReport:
            from inspector.devices.peaks.measure import measure_peaks

            return measure_peaks(device, machine, token)

        self._progress.setRange(0, 0)
        self._measuring.start(work, self._measured, self._failed, self._progressed)

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()
        self._load()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def _load(self) -> None:
        device = self._workbench.device
        if not self.isVisible():
            return
        self._loading.cancel()
        self._sensing.cancel()
        self.sensors.clear()
        self._show()
        self._read_sensors()
        if device and device.gives_times and not self.report:
            name = self._workbench.machine_for(device).name
            self._loading.start(lambda _: last_report(device, name), partial(self._keep, device))

    def _keep(self, device: Device, report: PeaksReport | None) -> None:
        if report:
            self._reports[device_key(device)] = report
        self._show()

    def _measured(self, report: PeaksReport) -> None:
        self._keep(report.device, report)
        self._workbench.update_device(report.device)

    def _show(self) -> None:
        device = self._workbench.device
        report = self.report = self._reports.get(device_key(device)) if device else None
        rows = peak_rows(report.device if report else device) if device else []
        self.table.set_rows(
            [
                Row([Cell(label, tip=why), Cell(text, tip=why, right=True, bold=True)])
                for label, text, why in rows
            ],
            fit=True,
        )
        self.table.setVisible(bool(rows))
        self.empty.setVisible(not rows)
        self.empty.show_message("No peaks yet", _invitation(device), "chart")
        self.figure.show_figure(bandwidth_figure(report) if report and report.curve else None)
        self.figure.setVisible(self.figure.figure is not None)
        self._export_button.setEnabled(self.figure.figure is not None)
        self._progress.setVisible(self.running)
        self.stop_button.setVisible(self.running)
        self.measure_button.setVisible(not self.running)
        self.measure_button.setEnabled(device is not None and device.gives_times)
        if self.running:
            self.banner.show_message("Measuring…")
        elif report:
            text = " ".join([f"Measured on {report.date[:16].replace('T', ' at ')}.", *report.cautions])
            self.banner.show_message(text, "warning" if report.cautions else "note")
        elif rows:
            self.banner.show_message(_invitation(device))
        else:
            self.banner.hide()

    def _read_sensors(self) -> None:
        device = self._workbench.device
        if device and has_sensors(device) and not self._sensing.running:
            machine = self._workbench.machine_for(device)
            self._sensing.start(
                lambda _: usage_of(machine, device), self._sensed, lambda _: self.sensors.clear()
            )

    def _sensed(self, usage: GpuUsage) -> None:
        self.sensors.setText(describe_sensors(usage.sensors) if usage.sensors else "")

    def _progressed(self, progress: Progress) -> None:
        self._progress.setRange(0, progress.total)
        self._progress.setValue(progress.done)
        self.banner.show_message(f"{progress.message}…")

    def _failed(self, error: InspectorError) -> None:
        self.banner.show_message(str(error), "error")

    def _export(self) -> None:
        def save(path: Path) -> None:
            try:
                if figure:
                    save_figure(figure, path)
            except InspectorError as error:
                show_error(self, "The plot was not saved", error)

        figure = self.figure.figure
        choose_to_save(
            self, self._workbench.settings, "Export Plot", "bandwidth.png", "Pictures (*.png *.svg)", save
        )


def _invitation(device: Device | None) -> str:
    if device is None:
        return "Select a device to see its peaks."
    if device.gives_times:
        return "Measure Peaks finds the most that this device can move and compute. It takes a few seconds."
    if device.peaks:
        return "These were measured before the device was saved."
    rated = " to ".join(format_figure(rate, "GB/s") for rate in rated_bandwidths(device))
    return "Only a live device can be measured." + (
        f" This card's memory is rated at {rated}." if rated else ""
    )
