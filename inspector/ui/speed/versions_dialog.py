"""The pinned version of a kernel beside the present one."""

from difflib import SequenceMatcher
from functools import partial
from itertools import groupby, zip_longest
from typing import NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QHeaderView, QSplitter, QWidget

from inspector.api import versions
from inspector.api.workspace.builds import FileBuild
from inspector.model.changes import Change
from inspector.model.launch_run import LaunchRun
from inspector.model.progress import CancelToken
from inspector.ui import theme
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, Cell, Row, Table, button, column, row
from inspector.ui.workbench import Workbench

#: Matching two listings takes time that grows with the square of their length.
_MOST_LINES = 3000
_TONES: dict[str, theme.Tone] = {"better": "success", "worse": "warning"}


class Version(NamedTuple):
    built: FileBuild
    #: Its launch, or only its kernel where it has had none.
    run: LaunchRun


class _Compared(NamedTuple):
    changes: list[Change]
    #: Instructions side by side, and whether they differ.
    lines: list[tuple[str, str, bool]]
    kind: str


class VersionsDialog(QDialog):
    """It stays open beside the editor, and follows each build and launch."""

    def __init__(self, workbench: Workbench, parent: QWidget) -> None:
        super().__init__(parent)
        self._workbench = workbench
        self.setWindowTitle("Before and After")
        self.task, self.banner = Task(self), Banner()
        self.table = Table("Figures before and after", ["", "Pinned", "Now", "Change"])
        self.assembly = Table("Assembly before and after", ["Pinned", "Now"], empty="Reading the assembly…")
        self.assembly.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.assembly.setAlternatingRowColors(False)
        panes = QSplitter(Qt.Orientation.Horizontal, childrenCollapsible=False)
        panes.addWidget(self.table)
        panes.addWidget(self.assembly)
        panes.setSizes([600, 520])
        self.setLayout(column(self.banner, (panes, 1), row(None, button("Close", self.close)), margin=12))
        self.resize(1140, 620)

    def show_versions(self, before: Version, after: Version) -> None:
        unlaunched = [name for name, each in (("pinned", before), ("present", after)) if not each.run.work]
        if unlaunched:
            self.banner.show_message(
                f"Traffic and time come from a launch, which the {' and the '.join(unlaunched)} version did "
                "not have."
            )
        else:
            self.banner.hide()
        self._show_changes(versions.changes(before.run, after.run))
        self.task.start(partial(self._compare, before, after), self._compared)

    def _compare(self, before: Version, after: Version, token: CancelToken) -> _Compared:
        runs, listings, kind = [], [], ""
        for built, run in (before, after):
            machine = self._workbench.machine_for(built.device)
            assembly = versions.assembly_of(built.source, built.device, machine, built.settings, token)
            mix = versions.mix_of(assembly, run.kernel) if assembly and run.kernel else None
            runs.append(replace(run, instructions=mix))
            listings.append(
                versions.instructions_of(assembly, run.kernel)[:_MOST_LINES]
                if assembly and run.kernel
                else []
            )
            kind = assembly.kind.upper() if assembly else kind
        return _Compared(versions.changes(*runs), _side_by_side(*listings), kind)

    def _compared(self, compared: _Compared) -> None:
        self._show_changes(compared.changes)
        self.assembly.set_headers([f"Pinned {compared.kind}", f"{compared.kind} now"])
        self.assembly.setVisible(bool(compared.lines))
        self.assembly.set_rows(
            [
                Row([_instruction(old, "−" if differs else " "), _instruction(new, "+" if differs else " ")])
                for old, new, differs in compared.lines
            ]
        )
        first = next((index for index, (*_, differs) in enumerate(compared.lines) if differs), 0)
        if not self.assembly.verticalScrollBar().value() and (
            item := self.assembly.topLevelItem(max(first - 3, 0))
        ):
            self.assembly.scrollToItem(item, Table.ScrollHint.PositionAtTop)

    def _show_changes(self, changes: list[Change]) -> None:
        groups = groupby(changes, key=lambda each: each.group)
        self.table.set_rows(
            [Row([Cell(group, bold=True)], children=[*map(_row, rows)]) for group, rows in groups], fit=True
        )


def _row(change: Change) -> Row:
    tone = _TONES.get(change.verdict or "")
    said = f"{change.change}, {change.verdict}" if tone and " " not in change.change else change.change
    figures = (Cell(text[:40], tip=text, right=True) for text in (change.before, change.after))
    return Row([change.label, *figures, Cell(said, tone=tone)])


def _instruction(text: str, mark: str) -> Cell:
    tone = None if mark == " " else "error" if mark == "−" else "success"
    return Cell(f"{mark} {text}" if text else "", monospace=True, tone=tone, tip=text)  # type: ignore[arg-type]


def _side_by_side(before: list[str], after: list[str]) -> list[tuple[str, str, bool]]:
    """Instructions are matched by their opcodes, since one small change renumbers every register."""
    left, right = ([versions.opcode_of(line) for line in listing] for listing in (before, after))
    return [
        (old, new, tag != "equal")
        for tag, *ends in SequenceMatcher(
            None, left, right, autojunk=len(before) * len(after) > 1e6
        ).get_opcodes()
        for old, new in zip_longest(before[ends[0] : ends[1]], after[ends[2] : ends[3]], fillvalue="")
    ]
