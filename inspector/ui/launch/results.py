"""What a launch left: its time, buffers, printf text and findings."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLayout, QSpinBox, QStackedLayout, QTabWidget, QWidget

from inspector.launching.launcher import Launched
from inspector.launching.outputs import format_item, plain
from inspector.model.device import Device
from inspector.model.finding import Finding
from inspector.report import launch_summary, npy
from inspector.ui.settings import Settings
from inspector.ui.tasks import Task
from inspector.ui.widgets import (
    Banner,
    Cell,
    EmptyState,
    Label,
    Row,
    Table,
    TextView,
    button,
    column,
    row,
    show_error,
)
from inspector.ui.widgets.files import choose_folder

_PAGE = 256
_PRINTED_LINES = 2000


class LaunchResults(QWidget):
    #: Carries a `Finding`.
    finding_chosen = Signal(object)

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self.launched: Launched | None = None
        self.empty = EmptyState()
        self.banner, self.repeats = Banner(), Banner()
        self.buffers = Table("Buffers", ["Buffer", "After the first run"], empty="It has no buffers.")
        self.values = Table("Items")
        self.first = QSpinBox()
        self.first.setAccessibleName("The first item shown")
        self.first.setSingleStep(_PAGE)
        self.first.setMinimumWidth(100)
        self.first.valueChanged.connect(self._show_items)
        self.printed = TextView("printf text", "It printed nothing.")
        self.problems = Table("Problems", ["Line", "Problem"], empty="There were none.")
        self.problems.row_selected.connect(self._explain)
        self.problems.row_activated.connect(self.finding_chosen)
        self.explanation = Label(wrap=True, selectable=True)
        self.save_button = button(
            "Save as .npy…", self._choose_folder, icon="save", tip="Write each buffer to a folder"
        )
        self._saving = Task(self)
        self.tabs = QTabWidget()
        paging = row(Label("From item", "muted"), self.first, None, self.save_button)
        self.tabs.addTab(
            _page(column((self.buffers, 1), (self.values, 2), paging, margin=(0, 6, 0, 0))), "Buffers"
        )
        self.tabs.addTab(self.printed, "printf")
        self.tabs.addTab(_page(column((self.problems, 1), self.explanation, margin=(0, 6, 0, 0))), "Problems")
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.empty)
        self._pages.addWidget(_page(column(self.banner, self.repeats, (self.tabs, 1))))

    def show_message(self, title: str, hint: str = "", icon: str = "") -> None:
        self.launched = None
        self.empty.show_message(title, hint, icon)
        self._pages.setCurrentIndex(0)

    def show_launched(self, launched: Launched, device: Device) -> None:
        self.launched, run = launched, launched.report
        errors = [finding for finding in run.findings if finding.severity == "error"]
        warned = any(finding.severity == "warning" for finding in run.findings)
        if errors or run.time_ns is None:
            self.banner.show_message(errors[0].message if errors else "It was not launched.", "error")
        else:
            # That a run ended does not show it right, so it gets no tick.
            self.banner.show_message(launch_summary.headline(run, device), "warning" if warned else "note")
        said = " ".join(filter(None, [launch_summary.repeatability(run), run.shared_with]))
        self.repeats.show_message(said, "warning" if run.runs_differ or run.shared_with else "note")
        self.repeats.setVisible(bool(self.repeats.text))
        rows = [
            Row(
                [
                    Cell(each.name, bold=True),
                    Cell(said := launch_summary.describe_buffer(each), tip=f"{each.type}\n{said}"),
                ]
            )
            for each in run.buffers
        ]
        self.buffers.set_rows(rows, fit=True)
        self.save_button.setEnabled(bool(rows))
        self.first.setRange(0, max((each.length - 1 for each in run.buffers), default=0))
        self._show_items()
        lines = run.printed.split("\n")
        more = [f"… and {len(lines) - _PRINTED_LINES:,} more lines"] if len(lines) > _PRINTED_LINES else []
        self.printed.setPlainText("\n".join([*(line[:1000] for line in lines[:_PRINTED_LINES]), *more]))
        self.problems.set_rows(
            [
                Row([Cell(str(each.line or ""), icon=each.severity), each.message], each)
                for each in run.findings
            ],
            fit=True,
        )
        self.explanation.clear()
        if run.findings:
            self.problems.select_data(run.findings[0])
            self._explain(run.findings[0])
        self.tabs.setTabText(2, f"Problems ({len(run.findings)})" if run.findings else "Problems")
        changed = any(each.changed for each in run.buffers)
        self.tabs.setCurrentIndex(2 if errors or warned else 1 if run.printed and not changed else 0)
        self._pages.setCurrentIndex(1)

    def _show_items(self) -> None:
        outputs = self.launched.outputs if self.launched else []
        first = self.first.value()
        # Fewer rows where there are many buffers or large items, so that a page is always quick to fill.
        count = max(
            4, min(_PAGE, 8192 // max(sum(max(each.contents.dtype.itemsize, 8) for each in outputs), 1))
        )
        self.first.setSingleStep(count)
        columns = [
            [format_item(plain(item)) for item in each.items[first : first + count]] for each in outputs
        ]
        self.values.set_headers(["Item", *(each.contents.parameter.name for each in outputs)])
        rows = [
            Row(
                [
                    Cell(f"{first + index:,}", tone="muted"),
                    *(texts[index] if index < len(texts) else "" for texts in columns),
                ]
            )
            for index in range(max(map(len, columns), default=0))
        ]
        self.values.set_rows(rows, fit=True)

    def _explain(self, finding: Finding) -> None:
        self.explanation.setText("\n\n".join(filter(None, (finding.explanation, finding.fix))))

    def _choose_folder(self) -> None:
        choose_folder(self, self._settings, "Save the Buffers in a Folder", self.save)

    def save(self, folder: Path) -> None:
        outputs, inputs = (self.launched.outputs, self.launched.inputs) if self.launched else ([], [])
        self._saving.start(
            lambda _: npy.save_buffers(outputs, folder, inputs),
            lambda _: self.repeats.show_message(f"Saved in {folder}.", "success"),
            partial(show_error, self, "Cannot Save the Buffers"),
        )


def _page(layout: QLayout) -> QWidget:
    page = QWidget()
    page.setLayout(layout)
    return page
