"""Requirements, typed or from a file, and one row for each group of machines that are alike."""

import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from inspector.devices.requirements.expressions import parse_requirement
from inspector.devices.requirements.files import RequirementsFile, read_requirements, to_toml
from inspector.devices.requirements.requirement import Requirement
from inspector.files.output import REQUIREMENTS, write_output
from inspector.model.check import MachineVerdict
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.report.sheets import SheetCell, grouped, groups_sheet, tally_of
from inspector.ui import theme
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, Cell, EmptyState, Row, Table, button, column, row
from inspector.ui.widgets.files import choose_to_open, choose_to_save
from inspector.ui.widgets.messages import Actions
from inspector.ui.workbench import Workbench

Judge = Callable[[Sequence[Requirement], CancelToken], list[MachineVerdict]]

_EXAMPLES = (
    "One requirement on each line, such as  cc>=7.0  shared_per_block>=48KiB  cl_khr_fp64  type==gpu  "
    "driver>=535  devices>=2  atomicAdd(double)  nvcc>=12  host_compiler"
)
_FILTER = "Requirements (*.toml);;All files (*)"
_SETTING, _TITLE_SETTING = "requirements", "requirements_title"
_TONES: dict[str, theme.Tone] = {"good": "success", "bad": "error", "surprise": "warning"}
#: Longer text goes on to another line, so that no column is cut off. These are in characters.
_NARROW_CELL, _WIDE_CELL, _WHOLE_ROW = 32, 64, 130
#: Machine, Count, Result and Device.
_LEADING_COLUMNS = 4


class RequirementsPage(QWidget):
    checked = Signal()

    def __init__(self, workbench: Workbench, judge: Judge) -> None:
        super().__init__()
        self._settings, self._judge = workbench.settings, judge
        self.verdicts: list[MachineVerdict] = []
        self._checking, self._filing = Task(self), Task(self)
        #: What the verdicts are counted as.
        self.noun = "machine"
        self.description = ""
        #: The buttons that it shows while there is nothing to check.
        self.offers: Actions = {}
        self.title = QLineEdit(self._settings.get(_TITLE_SETTING, ""))
        self.title.setAccessibleName("Title")
        self.title.setPlaceholderText("A title for the report, such as the course's name")
        self.editor = QPlainTextEdit(self._settings.get(_SETTING, ""))
        self.editor.setAccessibleName("Requirements, one on each line")
        self.editor.setPlaceholderText(_EXAMPLES)
        self.editor.setFont(theme.monospace_font())
        self.editor.setTabChangesFocus(True)
        self.editor.setFixedHeight(self.editor.fontMetrics().lineSpacing() * 6 + 18)
        self.banner = Banner()
        self.table = Table("Results", sortable=True, empty="Write some requirements above, and choose Check.")
        self.table.setUniformRowHeights(False)
        self.table.setAlternatingRowColors(False)
        self._empty = EmptyState()
        self._empty.hide()
        self.check_button = button("&Check", self.check, icon="check", primary=True, tip="Ctrl+Enter")
        opening = button("&Open…", lambda: choose_to_open(self, self._settings, "Open", _FILTER, self.open))
        saving = button(
            "&Save…",
            lambda: choose_to_save(self, self._settings, "Save", "requirements.toml", _FILTER, self.save),
        )
        buttons = column(self.check_button, opening, saving, None, spacing=4)
        fields = row((column(self.title, self.editor, spacing=4), 1), buttons)
        self.setLayout(column(fields, self.banner, (self.table, 1), (self._empty, 1), margin=(0, 8, 0, 0)))
        QShortcut(QKeySequence("Ctrl+Return"), self, self.check)
        self.editor.textChanged.connect(self._on_edited)

    def showEvent(self, event: QShowEvent) -> None:
        if not self.verdicts:
            self.recheck()

    def check(self) -> None:
        lines = self._lines()
        self._settings.set(_SETTING, self.editor.toPlainText())
        self._settings.set(_TITLE_SETTING, self.title.text())
        self.banner.show_message("Checking…")
        self._checking.start(
            lambda token: self._judge([parse_requirement(line) for line in lines], token),
            self._show,
            self._refused,
        )

    def recheck(self) -> None:
        if self.verdicts or self._checking.running or (self.isVisible() and self._lines()):
            self.check()

    def open(self, path: Path) -> None:
        def opened(file: RequirementsFile) -> None:
            self.editor.setPlainText("\n".join(one.expression for one in file.requirements))
            self.title.setText(file.title)
            self.description = file.description
            self.check()

        self._filing.start(lambda _: read_requirements(path), opened, self._refused)

    def save(self, path: Path) -> None:
        text = to_toml(self._lines(), self.title.text(), self.description)
        self._filing.start(
            lambda _: write_output(path, text.encode(), REQUIREMENTS),
            lambda _: self.banner.show_message(
                f"Saved {path}, for `inspector check --requirements`.", "success"
            ),
            self._refused,
        )

    def _on_edited(self) -> None:
        if self.verdicts:
            self.banner.show_message("These results are from before the last change. Check again.")

    def _lines(self) -> list[str]:
        lines = map(str.strip, self.editor.toPlainText().splitlines())
        return [line for line in lines if line and not line.startswith("#")]

    def _show(self, verdicts: list[MachineVerdict]) -> None:
        self.verdicts = verdicts
        if not verdicts:
            self.table.set_rows([])
            self.table.hide()
            self.banner.hide()
            self._empty.show_message("No machines to check yet", "", "server", self.offers)
            self._empty.show()
            self.checked.emit()
            return
        self._empty.hide()
        self.table.show()
        sheet = groups_sheet(verdicts)
        self.table.set_headers([*sheet.headers[:_LEADING_COLUMNS], "Requirements"])
        groups = zip(sheet.rows, grouped(verdicts), strict=True)
        self.table.set_rows([_row(entries, group.verdict) for entries, group in groups], fit=True)
        is_met = all(verdict.met for verdict in verdicts)
        self.banner.show_message(tally_of(verdicts, self.noun), "success" if is_met else "warning")
        self.checked.emit()

    def _refused(self, error: InspectorError) -> None:
        self.verdicts = []
        self.table.set_rows([])
        self.banner.show_message(str(error), "error")
        self.checked.emit()


def _whole_row(text: str) -> str:
    return textwrap.fill(re.sub("`([^`]+)`", r"“\1”", text), _WHOLE_ROW, break_on_hyphens=False)


def _row(entries: list[SheetCell], verdict: MachineVerdict) -> Row:
    """A column for each requirement would not fit, so one cell lists those that are not met."""
    machine, count, result, device = entries[:_LEADING_COLUMNS]
    lines = [
        (outcome.met, f"{entry.text[0]} {outcome.expression}: {outcome.found}")
        for outcome, entry in zip(verdict.requirements, entries[_LEADING_COLUMNS:], strict=False)
    ]
    # Where there is no device to judge, the rows below say why, once for all the requirements.
    is_judged = verdict.device or not verdict.problems
    unmet = [textwrap.fill(line, _WIDE_CELL) for met, line in lines if not met and is_judged]
    met = f"{sum(met for met, _ in lines):,} of {len(lines):,} met" if is_judged else "not checked"
    cells = [
        Cell(textwrap.fill(machine.text, _NARROW_CELL), tip=machine.tip[:2000], bold=True),
        Cell(count.text, number=int(count.text.replace(",", ""))),
        Cell(result.text, tone=_TONES[result.tone], bold=True),
        Cell(textwrap.fill(device.text, _NARROW_CELL)),
        Cell("\n".join(unmet or [met]), tip="\n".join(line for _, line in lines[:50])),
    ]
    causes = [Cell(_whole_row(text), tone="muted") for text in verdict.problems + verdict.notes]
    remedies = [Cell(_whole_row(f"→ {text}")) for text in verdict.remedies]
    return Row(cells, children=[Row([cell]) for cell in causes + remedies])
