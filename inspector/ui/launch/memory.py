"""The Memory pane: what each line moved, and a picture of the lines that waste it."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from inspector.model.evidence import RequestEvidence
from inspector.model.finding import Finding
from inspector.model.launch_run import LaunchRun
from inspector.model.simulation import Traffic
from inspector.report import traffic
from inspector.ui.evidence import EvidenceView
from inspector.ui.widgets import Cell, Row, Table, column, tooltip

_MOST_ROWS = 1000


class MemoryPane(QFrame):
    #: Carries the file and the line.
    line_chosen = Signal(str, int)

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "sheet")
        self._notes: dict[tuple[str, int | None], Finding] = {}
        empty = "Launch a kernel to count each line’s sectors, bank conflicts and atomics."
        self.table = Table("Counts for each line", traffic.HEADERS, empty=empty)
        self.table.setProperty("flat", True)
        for index, meaning in enumerate(traffic.MEANINGS):
            self.table.headerItem().setToolTip(index, tooltip(meaning))
        self.table.row_selected.connect(self._show_picture)
        self.table.clicked.connect(self._go_to_line)
        self.table.row_activated.connect(self._go_to_line)
        self.picture = EvidenceView()
        self.setLayout(column((self.table, 1), self.picture, spacing=0))

    def show_run(self, run: LaunchRun | None) -> None:
        findings, lines = (run.findings, run.traffic[:_MOST_ROWS]) if run else ([], [])
        self._notes = {
            (f.file, f.line): f for f in reversed(findings) if isinstance(f.evidence, RequestEvidence)
        }
        self.picture.show_evidence(None)
        self.table.set_rows([self._row(line, run.file) for line in lines] if run else [], fit=True)
        if wasteful := next((line for line in lines if (line.file, line.line) in self._notes), None):
            self.table.select_data(wasteful)
            self._show_picture(wasteful)

    def _row(self, line: Traffic, main_file: str) -> Row:
        place, *texts = traffic.cells(line, main_file)
        note = self._notes.get((line.file, line.line))
        first = Cell(place, line.line, icon="note" if note else "", tip=note.message if note else "")
        figures = (Cell(text, float(text.partition(" ")[0].replace(",", "") or 0)) for text in texts)
        return Row([first, *figures], line)

    def _show_picture(self, line: Traffic | None) -> None:
        note = self._notes.get((line.file, line.line)) if line else None
        self.picture.show_evidence(note.evidence if note else None)

    def _go_to_line(self) -> None:
        if line := self.table.current_data:
            self.line_chosen.emit(line.file, line.line)
