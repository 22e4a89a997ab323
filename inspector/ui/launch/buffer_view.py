"""One buffer after a launch, as a table and a heat map in its own shape, with its wrong items marked."""

from math import isqrt
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableView, QWidget

from inspector.launching.expectations import Comparison
from inspector.launching.outputs import Output, format_item, plain
from inspector.ui import theme
from inspector.ui.launch.heat_map import HeatMap
from inspector.ui.widgets import row, tooltip

Index = QModelIndex | QPersistentModelIndex

#: The table holds so many rows around the chosen item. The heat map leads to the others.
_MOST_ROWS = 100_000
_MOST_COLUMNS = 4096
_FLAT_COLUMNS = 8


class _Items(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.items = np.zeros(0)
        self.comparison: Comparison | None = None
        self.columns, self.first_row, self.is_flat = 1, 0, True
        #: The index of the first of `items`, where they are a part of a large buffer.
        self.start = 0

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return (
            0 if parent.isValid() else min(-(-len(self.items) // self.columns) - self.first_row, _MOST_ROWS)
        )

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else self.columns

    def item_at(self, index: Index) -> int:
        return (self.first_row + index.row()) * self.columns + index.column()

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        item, comparison = self.item_at(index), self.comparison
        if item >= len(self.items):
            return None
        is_wrong = comparison is not None and item < len(comparison.wrong) and bool(comparison.wrong[item])
        match role:
            case Qt.ItemDataRole.DisplayRole | Qt.ItemDataRole.ToolTipRole:
                text = format_item(
                    plain((comparison.actual if comparison and is_wrong else self.items)[item])
                )
                if role == Qt.ItemDataRole.DisplayRole:
                    return f"✖ {text}" if is_wrong else text
                wanted = (
                    f", not {format_item(plain(comparison.expected[item]))}"
                    if comparison and is_wrong
                    else ""
                )
                return tooltip(f"Item {self.start + item:,} is {text}{wanted}")
            case Qt.ItemDataRole.BackgroundRole if is_wrong:
                return QColor(theme.colours().error_fill)
            case Qt.ItemDataRole.ForegroundRole if is_wrong:
                return theme.colour("error")
            case Qt.ItemDataRole.TextAlignmentRole if self.columns > 1:
                return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        if orientation == Qt.Orientation.Horizontal:
            return f"+{section}" if self.is_flat else str(section)
        return f"{self.start + (self.first_row + section) * (self.columns if self.is_flat else 1):,}"


class BufferView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.model, self.table, self.heat_map = _Items(), QTableView(), HeatMap()
        self._wrong = np.zeros(0, int)
        self.table.setModel(self.model)
        self.table.setAccessibleName("Items")
        self.table.setTabKeyNavigation(False)
        self.table.setWordWrap(False)
        self.table.setProperty("flat", True)
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        self.table.verticalHeader().setDefaultAlignment(
            Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        )
        self.heat_map.item_chosen.connect(self.go_to)
        self.setLayout(row((self.table, 4), (self.heat_map, 1), spacing=4))

    def show_buffer(self, output: Output, comparison: Comparison | None) -> None:
        model, shape = self.model, output.contents.shape
        items = output.at_hand(max(output.length, len(comparison.wrong) if comparison else 0))
        model.start = comparison.start if comparison else 0
        if comparison and (comparison.start or len(comparison.wrong) > len(items)):
            items, shape = comparison.actual, () if comparison.start else shape
        are_numbers = items.ndim == 1 and items.dtype.names is None
        model.beginResetModel()
        model.items, model.comparison, model.first_row = items, comparison, 0
        model.is_flat = not shape or shape[-1] > _MOST_COLUMNS
        model.columns = (min(_FLAT_COLUMNS, len(items)) if are_numbers else 1) if model.is_flat else shape[-1]
        model.endResetModel()
        self._wrong = np.flatnonzero(comparison.wrong) if comparison else np.zeros(0, int)
        texts = [format_item(plain(each)) for each in items[:: len(items) // 32 + 1]]
        widest = max(self.fontMetrics().horizontalAdvance(f"✖ {text[:60]}") for text in [*texts, "000"])
        self.table.horizontalHeader().setDefaultSectionSize(widest + 14)
        self.table.horizontalHeader().setVisible(model.columns > 1)
        self.heat_map.setVisible(are_numbers and len(items) > 1)
        if are_numbers:
            self.heat_map.show_items(
                items, shape[-1] if shape else 1 << isqrt(len(items) - 1).bit_length(), self._wrong
            )
        self.next_difference()

    def go_to(self, item: int) -> None:
        model = self.model
        line, column = divmod(min(item, len(model.items) - 1), model.columns)
        if not 0 <= line - model.first_row < _MOST_ROWS:
            model.beginResetModel()
            model.first_row = max(line - _MOST_ROWS // 2, 0)
            model.endResetModel()
        index = model.index(line - model.first_row, column)
        self.table.setCurrentIndex(index)
        self.table.scrollTo(index, QTableView.ScrollHint.PositionAtCenter)

    def next_difference(self) -> None:
        current = self.table.currentIndex()
        if self._wrong.size:
            after = np.searchsorted(
                self._wrong, self.model.item_at(current) if current.isValid() else -1, "right"
            )
            self.go_to(int(self._wrong[after % self._wrong.size]))
