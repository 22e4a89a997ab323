"""The doctor's findings for a machine, each with what to do."""

import html
import re

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QApplication, QFrame, QScrollArea, QWidget

from inspector.devices.doctor.examine import examine
from inspector.model.device import Snapshot
from inspector.model.errors import InspectorError
from inspector.model.survey import DoctorCheck, DoctorReport
from inspector.ui import theme
from inspector.ui.compare.exporting import export_report
from inspector.ui.tasks import Task
from inspector.ui.widgets import CardFrame, ElidedLabel, EmptyState, Label, button, column, row
from inspector.ui.widgets.messages import Glyph
from inspector.ui.widgets.text import LabelRole
from inspector.ui.workbench import Host, Workbench


class DoctorPanel(QWidget):
    """For the selected device's machine. It examines it when it is shown, and again after each listing."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self.report: DoctorReport | None = None
        self._examined: Snapshot | None = None
        self._task = Task(self)
        self._heading = ElidedLabel(role="heading")
        self._copy_button = button("Copy", self._copy, icon="copy")
        self.export_button = button("&Export…", self._export, icon="export")
        self._scroll = QScrollArea()
        self._scroll.setAccessibleName("Findings")
        self._scroll.setWidgetResizable(True)
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        again = button("Check &Again", lambda: workbench.refresh(self._host), icon="refresh")
        tools = row((self._heading, 1), self._copy_button, self.export_button, again)
        self.setLayout(column(tools, (self._scroll, 1), margin=(12, 8, 12, 12)))
        workbench.devices_changed.connect(self._examine)
        workbench.device_changed.connect(self._examine)

    @property
    def _host(self) -> Host:
        machine = self._workbench.machine_for(self._workbench.device)
        return next(host for host in self._workbench.hosts if host.machine is machine)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._examine()

    def _examine(self) -> None:
        host = self._host
        listing = host.task.running
        if not self.isVisible() or (host.snapshot is self._examined and not listing):
            return
        self._task.cancel()
        snapshot = self._examined = None if listing else host.snapshot
        self._heading.setText(f"Drivers and compilers on {host.machine.name}")
        self._put(None, EmptyState("Trying each driver and compiler…", icon="clock"))
        if snapshot:
            self._task.start(lambda token: examine(host.machine, token, snapshot), self._show, self._failed)

    def _show(self, report: DoctorReport) -> None:
        page = QWidget()
        page.setLayout(column(*map(_card, report.checks), None, spacing=6))
        self._put(report, page)

    def _failed(self, error: InspectorError) -> None:
        self._put(None, EmptyState("The machine could not be examined", str(error), "error"))

    def _put(self, report: DoctorReport | None, page: QWidget) -> None:
        self.report = report
        self._copy_button.setEnabled(report is not None)
        self.export_button.setEnabled(report is not None)
        self._scroll.setWidget(page)

    def _export(self) -> None:
        if self.report:
            export_report(self, self._workbench, "doctor.html", self.report)

    def _copy(self) -> None:
        checks = self.report.checks if self.report else []
        lines = (f"{check.level}: {check.message} {check.fix or ''}".strip() for check in checks)
        QApplication.clipboard().setText("\n".join(lines))


def _card(check: DoctorCheck) -> QWidget:
    serious = check.level in ("error", "warning")
    texts = column(_prose(check.message, "strong" if serious else ""), spacing=2)
    if check.fix:
        texts.addWidget(_prose(check.fix, "" if serious else "muted"))
    glyph = Glyph("success" if check.level == "ok" else check.level)
    layout = row(glyph, (texts, 1), margin=(10, 7, 10, 7))
    layout.setAlignment(glyph, Qt.AlignmentFlag.AlignTop)
    card = CardFrame()
    card.setAccessibleName(f"{check.level}: {check.message}")
    card.setLayout(layout)
    return card


def _prose(text: str, role: LabelRole) -> Label:
    """What stands in backticks is a command, and is set as one."""
    code = f'<span style="font-family: {html.escape(theme.monospace_font().family())}">\\1</span>'
    label = Label(role=role, wrap=True, selectable=True)
    label.setTextFormat(Qt.TextFormat.RichText)
    label.setText(re.sub("`([^`]+)`", code, html.escape(text)).replace("\n", "<br>"))
    return label
