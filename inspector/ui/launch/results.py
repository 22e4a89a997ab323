"""The Results pane: how a launch went, its buffers and its printf text."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QProgressBar, QStackedLayout, QWidget

from inspector.model.device import Device
from inspector.model.progress import Progress
from inspector.ui.tasks import Task
from inspector.ui.widgets import (
    Banner,
    ElidedLabel,
    EmptyState,
    TextView,
    button,
    column,
    row,
    show_error,
    tool_button,
    tooltip,
)
from inspector.ui.widgets.files import choose_folder
from inspector.ui.widgets.messages import Actions, BannerLevel
from inspector.ui.workbench import Workbench

if TYPE_CHECKING:
    from inspector.launching.launcher import Launched
    from inspector.ui.launch.buffer_view import BufferView

_PRINTED_LINES = 2000
_STEPS = 1000


class LaunchResults(QWidget):
    launch_requested = Signal()

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self.launched: Launched | None = None
        self.empty, self.progress = EmptyState(), QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setAccessibleName("Progress of the launch")
        self.banner, self.summary = Banner(), ElidedLabel(role="muted")
        self.chooser = QComboBox()
        self.chooser.setAccessibleName("Buffer")
        self.chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.chooser.activated.connect(self._show_chosen)
        self.next_button = button("Next Wrong Item", self._show_next_difference)
        self.save_button = tool_button("save", "Save each buffer as a .npy file…", self._choose_folder)
        self.printed = TextView("printf text")
        self.printed.setProperty("flat", True)
        #: It is made for the first launch, since it brings much with it.
        self.buffer: BufferView | None = None
        self._saving = Task(self)
        waiting, shown, self._strip = QWidget(), QWidget(), QWidget()
        waiting.setLayout(column((self.empty, 1), self.progress, margin=(0, 0, 0, 0), spacing=0))
        self._strip.setLayout(
            row(self.chooser, (self.summary, 1), self.next_button, self.save_button, margin=(8, 0, 8, 0))
        )
        self._views = column(self._strip, (self.printed, 1), None, spacing=4)
        self._views.setStretch(2, 0)
        shown.setLayout(column(row(self.banner, margin=(8, 6, 8, 0)), (self._views, 1), spacing=4))
        self._pages = QStackedLayout(self)
        self._pages.addWidget(waiting)
        self._pages.addWidget(shown)
        self.clear()

    def clear(self) -> None:
        hint = "Launch a kernel to check it for races, hangs and bad addresses. It needs no GPU."
        self.show_message("Not launched yet", hint, actions={"Launch": self.launch_requested.emit})

    def show_message(
        self, title: str, hint: str = "", icon: str = "", actions: Actions | None = None
    ) -> None:
        self.launched = None
        self.empty.show_message(title, hint, icon, actions)
        self.progress.hide()
        self._pages.setCurrentIndex(0)

    def show_progress(self, progress: Progress) -> None:
        self.empty.title.setText(f"{progress.message}…")
        self.progress.setRange(0, _STEPS if progress.total else 0)
        self.progress.setValue(progress.done * _STEPS // max(progress.total, 1))
        self.progress.show()

    def show_launched(self, launched: "Launched", device: Device, *, is_current: bool) -> None:
        """A launch is not current once the code or the device has changed."""
        from inspector.report import launch_summary

        run, is_new, self.launched = launched.report, launched is not self.launched, launched
        errors = [finding for finding in run.findings if finding.severity == "error"]
        sentences = [
            "" if is_current else "This is from before the last change.",
            launch_summary.headline(run, device) or "It did not run to its end.",
            f"{errors[0].message.replace('`', '')}." if errors else "",
            launch_summary.coverage(run, device),
            launch_summary.agreement(run),
            launch_summary.repeatability(run),
            run.shared_with,
        ]
        if run.outcome == "not-launched":
            sentences[1] = "It was not launched."
        is_warned = run.shared_with or any(finding.severity == "warning" for finding in run.findings)
        # That a run ended does not show it right, so only one that was also as expected gets a tick.
        level: BannerLevel = (
            "success" if launch_summary.is_proved(run) else "warning" if is_warned else "note"
        )
        self.banner.show_message(
            " ".join(filter(None, sentences)),
            "note" if not is_current else "error" if run.exit_code else level,
        )
        if is_new:
            self._list_buffers(launched)
        self._pages.setCurrentIndex(1)

    def save(self, folder: Path) -> None:
        from inspector.report import npy

        outputs, inputs = (self.launched.outputs, self.launched.inputs) if self.launched else ([], [])
        self._saving.start(
            lambda _: npy.save_buffers(outputs, folder, inputs),
            lambda _: self._workbench.notify(f"Saved in {folder}."),
            partial(show_error, self, "Cannot Save the Buffers"),
        )

    def _list_buffers(self, launched: "Launched") -> None:
        """It opens on what is wrong, or else on what was in view, or else on what changed."""
        run, former = launched.report, self.chooser.currentText()
        names = [each.name[:40] for each in run.buffers] + (["printf text"] if run.printed else [])
        ranks = [(bool(each.wrong), each.name == former, bool(each.changed)) for each in run.buffers]
        ranks += [(False, former == names[-1], True)] if run.printed else []
        self.chooser.clear()
        self.chooser.addItems(names)
        self.chooser.setCurrentIndex(ranks.index(max(ranks)) if ranks else -1)
        lines = run.printed.split("\n")
        more = [f"… and {len(lines) - _PRINTED_LINES:,} more lines"] if len(lines) > _PRINTED_LINES else []
        self.printed.setPlainText("\n".join([*(line[:1000] for line in lines[:_PRINTED_LINES]), *more]))
        self._strip.setVisible(bool(names))
        self.save_button.setEnabled(bool(run.buffers))
        self._show_chosen()

    def _show_chosen(self) -> None:
        from inspector.report.launch_summary import describe_buffer
        from inspector.ui.launch.buffer_view import BufferView

        if self.launched is None:
            return
        if self.buffer is None:
            self.buffer = BufferView()
            self._views.insertWidget(1, self.buffer, 1)
        index, buffers = self.chooser.currentIndex(), self.launched.report.buffers
        report = buffers[index] if 0 <= index < len(buffers) else None
        self.buffer.setVisible(report is not None)
        self.printed.setVisible(index == len(buffers))
        self.next_button.setVisible(report is not None and report.wrong > 1)
        self.summary.setText(describe_buffer(report) if report else "")
        self.summary.setToolTip(tooltip(f"{report.type}\n{self.summary.text()}" if report else ""))
        if report:
            output = self.launched.outputs[index]
            self.buffer.show_buffer(
                output, next((c for c in self.launched.comparisons if c.output is output), None)
            )
            if (count := len(self.buffer.model.items)) < report.length:
                start = self.buffer.model.start
                self.summary.setText(f"{describe_buffer(report)}; showing {start:,} to {start + count - 1:,}")

    def _show_next_difference(self) -> None:
        if self.buffer:
            self.buffer.next_difference()

    def _choose_folder(self) -> None:
        choose_folder(self, self._workbench.settings, "Save the Buffers in a Folder", self.save)
