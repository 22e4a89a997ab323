"""The Editor page while no file is open."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from inspector.explain.examples import Example, examples
from inspector.ui.widgets import Cell, Label, Row, Table, button, column, row


class Welcome(QWidget):
    #: Carries the `Example`.
    example_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.new = button("New File", icon="add", primary=True)
        self.open = button("Open…", icon="open")
        self.explain = button("Explain an Error…", icon="paste")
        self.examples = Table("Examples", ["Example", "Language"])
        self.examples.setHeaderHidden(True)
        self.examples.setAlternatingRowColors(False)
        self.examples.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        groups: dict[str, list[Row]] = {}
        for example in examples():
            groups.setdefault(example.group, []).append(_row(example))
        self.examples.set_rows([Row([Cell(name, bold=True)], children=rows) for name, rows in groups.items()])
        self.examples.setColumnWidth(0, 480)
        self.examples.clicked.connect(self._choose)
        self.examples.row_activated.connect(self._choose)
        hint = (
            "Write or open a CUDA or OpenCL kernel, and it is built and checked as you type. You can also "
            "drop or paste a whole program, a build log, an error message or a device dump."
        )
        middle = QWidget()
        middle.setMaximumWidth(720)
        middle.setLayout(
            column(
                Label("Will it build, fit and be safe?", "title"),
                Label(hint, "muted", wrap=True),
                row(self.new, self.open, self.explain, None, margin=(0, 4, 0, 12)),
                Label("Examples", "heading"),
                (self.examples, 1),
            )
        )
        self.setLayout(row(None, (middle, 20), None, margin=(12, 36, 12, 28)))

    def _choose(self) -> None:
        if self.examples.current_data:
            self.example_chosen.emit(self.examples.current_data)


def _row(example: Example) -> Row:
    cells = [Cell(example.title, icon="code"), Cell(example.source.name, tone="muted")]
    return Row(cells, example, [_row(step) for step in example.steps], expanded=False)
