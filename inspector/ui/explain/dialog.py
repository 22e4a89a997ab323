"""Paste anything on the left, and read its causes and cures on the right."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QDialog,
    QLineEdit,
    QPlainTextEdit,
    QSplitter,
    QStackedWidget,
    QWidget,
)

from inspector.api.paste import Explanation, explain
from inspector.model.build import BuildSettings
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken
from inspector.model.units import parse_dimensions
from inspector.ui import theme
from inspector.ui.explain.answers import ExplanationView
from inspector.ui.tasks import Task
from inspector.ui.widgets import ElidedLabel, EmptyState, Label, button, column, row, set_property, tooltip
from inspector.ui.workbench import Workbench

_PAUSE_MS = 300
#: Laying out more text than this would freeze the window. All of it is explained all the same.
_MOST_SHOWN = 300_000
_MOST_TABS = 8


class ExplainDialog(QDialog):
    def __init__(self, workbench: Workbench, text: str = "", parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Explain an Error, a Log or Some Code")
        self.resize(1060, 620)
        self._workbench = workbench
        self._unshown = text[_MOST_SHOWN:]
        self.reading: Explanation | None = None
        self.task = Task(self)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)

        self.text = QPlainTextEdit(text[:_MOST_SHOWN], tabChangesFocus=True)
        self.text.setAccessibleName("Text to explain")
        self.text.setPlaceholderText(
            "Paste here: an error, a build log, a piece of a kernel, or a whole thread."
        )
        self.text.setFont(theme.monospace_font())
        self.device = QComboBox(
            sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.device.setMinimumContentsLength(24)
        self.block = QLineEdit(placeholderText="from the text")
        self.block.setFixedWidth(120)
        self.answers = ExplanationView()
        self.message = EmptyState()
        self.status = ElidedLabel(role="muted")
        self.open_code = button("Open Code in Editor", self._open_code, icon="code")
        self.copy = button("Copy Answers", self._copy, icon="copy")
        self._results = QStackedWidget()
        self._lay_out()

        self._list_devices()
        self._pause.timeout.connect(self._start)
        self.text.textChanged.connect(self._edited)
        self.block.textChanged.connect(lambda: self._pause.start())
        self.device.activated.connect(self._start)
        self.answers.line_chosen.connect(self._show_line)
        self.answers.demo_chosen.connect(workbench.show_demo)
        workbench.device_changed.connect(self._list_devices)
        workbench.devices_changed.connect(self._list_devices)
        self.finished.connect(self._stop)
        self.text.setFocus()
        self._start()

    def _lay_out(self) -> None:
        self._results.addWidget(self.message)
        self._results.addWidget(self.answers)
        halves = QSplitter(childrenCollapsible=False)
        halves.addWidget(self.text)
        halves.addWidget(self._results)
        self._results.setContentsMargins(8, 0, 0, 0)
        halves.setSizes([4500, 5500])
        labels = [Label("&Device"), Label("&Block")]
        for label, field in zip(labels, (self.device, self.block), strict=True):
            label.setBuddy(field)
            field.setAccessibleName(label.text()[1:])
        self.setLayout(
            column(
                row(labels[0], self.device, labels[1], self.block, (self.status, 1)),
                (halves, 1),
                row(self.open_code, self.copy, None, button("Close", self.reject)),
                margin=12,
            )
        )

    def _list_devices(self) -> None:
        chosen: Device | None = self.device.currentData()
        self.device.clear()
        self.device.addItem("The one that the text names", None)
        offered = filter(None, [chosen, self._workbench.device, *self._workbench.devices])
        for device in {(each.machine, each.id, each.api): each for each in offered}.values():
            self.device.addItem(
                device.title if device.id in device.title else f"{device.title} ({device.id})", device
            )
        self.device.setCurrentIndex(1 if chosen else 0)

    def _edited(self) -> None:
        self._unshown = ""
        self._pause.start()

    def _stop(self) -> None:
        self._pause.stop()
        self.task.cancel()

    def _start(self) -> None:
        self._stop()
        text = self.text.document().toRawText().replace("\u2029", "\n") + self._unshown  # This keeps U+00A0.
        try:
            block = parse_dimensions(self.block.text()) if self.block.text().strip() else None
        except InspectorError as error:
            set_property(self.block, "invalid", True)
            self._say("That is no block size", str(error), "warning")
            return
        set_property(self.block, "invalid", False)
        if not text.strip():
            hint = (
                "Prose, code, logs and error messages can be mixed. Name your card, "
                "and the answers are for it."
            )
            self._say("Paste something to explain", hint, "paste")
            return
        device: Device | None = self.device.currentData()
        machine = self._workbench.machine_for(device)
        # It has a channel of its own, so that cancelling it never costs the editor its warm compiler.
        settings = BuildSettings(shape=LaunchShape(block=block), channel="paste")

        def work(token: CancelToken) -> Explanation:
            return explain(text, "the paste", machine, device, settings, token)

        if self.reading is None:
            self._say("Explanation…", "", "clock")
        self.status.setText("Explanation…")
        self.task.start(work, self._show, partial(self._say, "This could not be explained", icon="error"))

    def _say(self, title: str, hint: object, icon: str) -> None:
        self.reading = None
        self.status.clear()
        self.message.show_message(title, str(hint), icon)
        self._results.setCurrentWidget(self.message)
        self.open_code.setEnabled(False)
        self.copy.setEnabled(False)

    def _show(self, reading: Explanation) -> None:
        self.reading = reading
        cut = " Only the start of the text is shown." if self._unshown else ""
        self.status.setText(reading.understood + cut)
        self.status.setToolTip(tooltip(self.status.text()))
        self.answers.show_builds(reading.builds)
        self._results.setCurrentWidget(self.answers)
        self.open_code.setEnabled(bool(reading.code))
        self.copy.setEnabled(True)

    def _show_line(self, line: int) -> None:
        block = self.text.document().findBlockByNumber(line - 1)
        if block.isValid():
            cursor = QTextCursor(block)
            cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
            self.text.setTextCursor(cursor)
            self.text.centerCursor()

    def _open_code(self) -> None:
        if self.reading:
            if self.reading.devices:
                self._workbench.select(self.reading.devices[0])
            for source in self.reading.code[:_MOST_TABS]:
                self._workbench.open_source(source, BuildSettings(shape=self.reading.shape))
            self.accept()

    def _copy(self) -> None:
        lines = self.answers.toPlainText().split("\n")
        QApplication.clipboard().setText("\n".join(line for line in lines if line.strip()) + "\n")
        self.status.setText("Copied.")
