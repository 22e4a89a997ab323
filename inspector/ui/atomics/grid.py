"""One table of the matrix: functions down, types across."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QHeaderView, QTableWidget, QTableWidgetItem

from inspector.devices.atomics import wording
from inspector.devices.atomics.wording import Grid
from inspector.model.atomics import AtomicCell
from inspector.model.device import Api
from inspector.ui import theme
from inspector.ui.widgets import tooltip

_TONES: dict[str, theme.Tone] = {"good": "success", "bad": "error", "surprise": "warning", "quiet": "muted"}
_NO_GRID = Grid([], [], {})


class AtomicsGrid(QTableWidget):
    #: Enter or a double click. Carries the `AtomicCell`.
    cell_opened = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._grid = _NO_GRID
        self._api: Api = "cuda"
        self.setAccessibleName("Atomics by function and type")
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setCornerButtonEnabled(False)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setSectionsClickable(False)
            header.setHighlightSections(False)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setMinimumSectionSize(self.fontMetrics().horizontalAdvance("128 bits") + 14)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 10)
        self.cellDoubleClicked.connect(self.open_current)
        theme.changed.connect(self._fill)

    @property
    def current_cell(self) -> AtomicCell | None:
        row, column = self.currentRow(), self.currentColumn()
        inside = 0 <= row < len(self._grid.functions) and 0 <= column < len(self._grid.types)
        return self._cell_at(row, column) if inside else None

    def show_grid(self, grid: Grid, api: Api) -> None:
        if (grid.functions, grid.types) != self._grid[:2]:
            self.setCurrentCell(-1, -1)
        self._grid, self._api = grid, api
        self._fill()

    def choose(self, cell: AtomicCell) -> None:
        self.setCurrentCell(self._grid.functions.index(cell.spelling), self._grid.types.index(cell.type))

    def open_current(self) -> None:
        if cell := self.current_cell:
            self.cell_opened.emit(cell)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            QApplication.clipboard().setText("\n".join("\t".join(row) for row in self._texts()))
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.open_current()
        else:
            super().keyPressEvent(event)

    def _texts(self) -> list[list[str]]:
        grid = self._grid
        return [["", *grid.types]] + [
            [name, *(wording.mark_of(cell).meaning if cell else "" for cell in grid.row(name))]
            for name in grid.functions
        ]

    def _cell_at(self, row: int, column: int) -> AtomicCell | None:
        return self._grid.cells.get((self._grid.functions[row], self._grid.types[column]))

    def _fill(self) -> None:
        self.setRowCount(len(self._grid.functions))
        self.setColumnCount(len(self._grid.types))
        self.setVerticalHeaderLabels(self._grid.functions)
        self.setHorizontalHeaderLabels([wording.type_name(type) for type in self._grid.types])
        for row, name in enumerate(self._grid.functions):
            for column, cell in enumerate(self._grid.row(name)):
                self.setItem(row, column, self._item(cell) if cell else QTableWidgetItem())

    def _item(self, cell: AtomicCell) -> QTableWidgetItem:
        mark = wording.mark_of(cell)
        tone = _TONES[mark.tone]
        title = wording.title_of(cell, self._api)
        item = QTableWidgetItem(mark.symbol)
        item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
        item.setForeground(theme.colour(tone))
        if cell.status == "works" or cell.disagrees:
            item.setBackground(QColor(getattr(theme.colours(), f"{tone}_fill")))
        item.setToolTip(tooltip(f"{title}\n{wording.account_of(cell)}"))
        item.setData(Qt.ItemDataRole.AccessibleTextRole, f"{title}: {mark.meaning}")
        return item
