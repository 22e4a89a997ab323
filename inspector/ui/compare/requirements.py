"""Requirements, typed or from a file, and one row for each machine or device."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from inspector.devices.requirements.expressions import parse_requirement
from inspector.devices.requirements.files import read_requirements, to_toml
from inspector.devices.requirements.requirement import Requirement
from inspector.files.output import REQUIREMENTS, write_output
from inspector.model.check import MachineVerdict
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.report.sheets import SheetCell, machines_sheet
from inspector.ui import theme
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, Cell, Row, Table, button, column, row
from inspector.ui.widgets.files import choose_to_open, choose_to_save
from inspector.ui.workbench import Workbench

Judge = Callable[[Sequence[Requirement], CancelToken], list[MachineVerdict]]

_EXAMPLES = (
    "One requirement on each line, such as  cc>=7.0  shared_per_block>=48KiB  cl_khr_fp64  type==gpu  "
    "driver>=535  devices>=2  atomicAdd(double)"
)
_FILTER = "Requirements (*.toml);;All files (*)"
_SETTING = "requirements"
_TONES: dict[str, theme.Tone] = {"good": "success", "bad": "error"}


class RequirementsPage(QWidget):
    def __init__(self, workbench: Workbench, judge: Judge) -> None:
        super().__init__()
        self._settings, self._judge = workbench.settings, judge
        self.verdicts: list[MachineVerdict] = []
        self._checking, self._filing = Task(self), Task(self)
        self.editor = QPlainTextEdit(self._settings.get(_SETTING, ""))
        self.editor.setAccessibleName("Requirements, one on each line")
        self.editor.setPlaceholderText(_EXAMPLES)
        self.editor.setFont(theme.monospace_font())
        self.editor.setTabChangesFocus(True)
        self.editor.setFixedHeight(self.editor.fontMetrics().height() * 6 + 12)
        self.banner = Banner()
        self.table = Table("Results", sortable=True, empty="Write some requirements above, and choose Check.")
        self.check_button = button("&Check", self.check, icon="check", primary=True, tip="Ctrl+Enter")
        opening = button("&Open…", lambda: choose_to_open(self, self._settings, "Open", _FILTER, self.open))
        saving = button(
            "&Save…",
            lambda: choose_to_save(self, self._settings, "Save", "requirements.toml", _FILTER, self.save),
        )
        buttons = column(self.check_button, opening, saving, None, spacing=4)
        self.setLayout(
            column(row((self.editor, 1), buttons), self.banner, (self.table, 1), margin=(0, 8, 0, 0))
        )
        QShortcut(QKeySequence("Ctrl+Return"), self, self.check)

    def check(self) -> None:
        lines = self._lines()
        self._settings.set(_SETTING, self.editor.toPlainText())
        self.banner.show_message("Checking…")
        self._checking.start(
            lambda token: self._judge([parse_requirement(line) for line in lines], token),
            self._show,
            self._refused,
        )

    def recheck(self) -> None:
        if self.verdicts or self._checking.running:
            self.check()

    def open(self, path: Path) -> None:
        def opened(requirements: list[Requirement]) -> None:
            self.editor.setPlainText("\n".join(one.expression for one in requirements))
            self.check()

        self._filing.start(lambda _: read_requirements(path), opened, self._refused)

    def save(self, path: Path) -> None:
        text = to_toml(self._lines())
        self._filing.start(
            lambda _: write_output(path, text.encode(), REQUIREMENTS),
            lambda _: self.banner.show_message(
                f"Saved {path}, for `inspector check --requirements`.", "success"
            ),
            self._refused,
        )

    def _lines(self) -> list[str]:
        lines = map(str.strip, self.editor.toPlainText().splitlines())
        return [line for line in lines if line and not line.startswith("#")]

    def _show(self, verdicts: list[MachineVerdict]) -> None:
        self.verdicts = verdicts
        if not verdicts:
            self._refused(InspectorError("There is nothing to check: add a device or a folder."))
            return
        sheet = machines_sheet(verdicts)
        self.table.set_headers(sheet.headers)
        self.table.set_rows([Row([*map(_cell, entries)]) for entries in sheet.rows], fit=True)
        passed = sum(verdict.met for verdict in verdicts)
        self.banner.show_message(
            f"{passed:,} of {len(verdicts):,} passed.", "success" if passed == len(verdicts) else "warning"
        )

    def _refused(self, error: InspectorError) -> None:
        self.verdicts = []
        self.table.set_rows([])
        self.banner.show_message(str(error), "error")


def _cell(entry: SheetCell) -> Cell | str:
    if entry.tone or len(entry.text) > 40:
        return Cell(entry.text, tone=_TONES.get(entry.tone), tip=entry.text if len(entry.text) > 40 else "")
    return entry.text
