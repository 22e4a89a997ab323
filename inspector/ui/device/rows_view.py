"""Properties or extensions by group, with the current one spelt out underneath."""

from collections.abc import Callable, Sequence
from itertools import groupby

from PySide6.QtWidgets import QApplication, QMenu, QWidget

from inspector.hardware.properties import PropertyRow
from inspector.ui import widgets
from inspector.ui.widgets import Cell, Table, TextView, column

_DETAIL_LINES = 4
_LONGEST_CELL = 300


class RowsView(QWidget):
    def __init__(
        self, name: str, columns: dict[str, int], cells: Callable[[PropertyRow], Sequence[Cell]]
    ) -> None:
        """`columns` gives each header its width. The last takes what is left."""
        super().__init__()
        self.rows: list[PropertyRow] = []
        self._cells = cells
        self._widths = list(columns.values())
        self.table = Table(name, list(columns))
        self.detail = TextView(f"{name}: the current row", "Choose a row to read it in full.", wrap=True)
        self.detail.setFont(self.font())
        self.detail.setFixedHeight(self.fontMetrics().lineSpacing() * _DETAIL_LINES + 14)
        self.table.row_selected.connect(self._spell_out)
        self.table.menu_opening.connect(self._extend_menu)
        self.setLayout(column((self.table, 1), self.detail, margin=(12, 10, 12, 12)))
        self.setFocusProxy(self.table)

    def show_rows(self, rows: list[PropertyRow], empty: str) -> None:
        self.rows, self.table.empty = rows, empty
        self.table.set_rows(
            [
                widgets.Row(
                    [Cell(group, bold=True)], children=[widgets.Row(self._cells(one), one) for one in members]
                )
                for group, members in groupby(rows, key=lambda one: one.group)
            ]
        )
        while rows and self._widths:  # This happens once, so that the user's own widths stay.
            self.table.setColumnWidth(len(self._widths) - 1, self._widths.pop())
        self._spell_out(self.table.current_data)

    def _spell_out(self, row: PropertyRow | None) -> None:
        if row is None:
            self.detail.clear()
            return
        value = f"{row.label}: {row.text}" if row.text else row.label
        raw = f"{row.name} {'=' if row.known else 'failed:'} {row.raw}" if row.raw else ""
        self.detail.setPlainText("\n".join(filter(None, [value, row.meaning, raw])))

    def _extend_menu(self, menu: QMenu, row: PropertyRow | None) -> None:
        if row:
            menu.addAction("Copy API &Name", lambda: QApplication.clipboard().setText(row.name))
        if row and row.raw:
            menu.addAction("Copy &Raw Value", lambda: QApplication.clipboard().setText(row.raw))


def properties_view() -> RowsView:
    def cells(row: PropertyRow) -> list[Cell]:
        return [
            Cell(row.label, tip=row.meaning),
            Cell(row.text[:_LONGEST_CELL], tip=row.raw, tone=None if row.known else "muted"),
            Cell(row.meaning, tip=row.meaning),
            Cell(row.name, tip=row.name, tone="muted"),
        ]

    return RowsView("Properties", {"Property": 250, "Value": 160, "Meaning": 360, "API name": 100}, cells)


def extensions_view() -> RowsView:
    def cells(row: PropertyRow) -> list[Cell]:
        return [Cell(row.name, tip=row.name), Cell(row.text), Cell(row.meaning, tip=row.meaning)]

    return RowsView("Extensions", {"Extension": 300, "Version": 70, "Meaning": 100}, cells)
