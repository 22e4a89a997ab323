"""One widget for tables and trees: searchable, sortable and copyable.

Its items live in Qt, not in a Python model. A Python model takes the interpreter's lock thousands of times
for each repaint, and waits each time while a background thread is busy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QMenu, QTreeWidget, QTreeWidgetItem

from inspector.ui import theme
from inspector.ui.widgets.text import tooltip

_WIDEST_COLUMN = 420
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    #: Makes it a figure: aligned right, and sorted by this.
    number: float | None = None
    tip: str = ""
    icon: str = ""
    tone: theme.Tone | None = None
    bold: bool = False
    monospace: bool = False
    right: bool = False


@dataclass(frozen=True, slots=True)
class Row:
    cells: Sequence[str | Cell]
    #: Anything, handed back when the row is chosen.
    data: Any = None
    children: Sequence["Row"] = ()
    #: Further text that a search matches.
    keywords: str = ""
    expanded: bool = True

    @property
    def texts(self) -> list[str]:
        return [cell if isinstance(cell, str) else cell.text for cell in self.cells]

    def family(self) -> Iterator["Row"]:
        yield self
        for child in self.children:
            yield from child.family()


class _Item(QTreeWidgetItem):
    row: Row


class Table(QTreeWidget):
    #: These carry the row's `data`. A row is activated by Enter or a double click.
    row_selected = Signal(object)
    row_activated = Signal(object)
    #: Lets the owner add to the context menu. Carries the menu and the row's `data`.
    menu_opening = Signal(object, object)

    def __init__(
        self, name: str, headers: Sequence[str] = (), *, sortable: bool = False, empty: str = ""
    ) -> None:
        super().__init__()
        #: Shown while there are no rows.
        self.empty = empty
        self.rows: Sequence[Row] = ()
        self._items: list[_Item] = []
        self._search = ""
        self._fitted = False
        #: What the user opened and closed, by the row's first text.
        self._opened: dict[str, bool] = {}
        self.setAccessibleName(name)
        self.setUniformRowHeights(True)
        self.setAlternatingRowColors(True)
        self.setAllColumnsShowFocus(True)
        self.setIndentation(16)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.set_headers(headers)
        header = self.header()
        header.setResizeContentsPrecision(100)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSectionsClickable(sortable)
        header.setSortIndicatorShown(sortable)
        header.sortIndicatorChanged.connect(self._fill)
        self.customContextMenuRequested.connect(self._show_menu)
        self.currentItemChanged.connect(self._on_current)
        self.itemActivated.connect(self._on_activated)
        self.itemExpanded.connect(self._on_toggled)
        self.itemCollapsed.connect(self._on_toggled)
        theme.changed.connect(self._fill)

    def set_headers(self, headers: Sequence[str]) -> None:
        self.setColumnCount(max(len(headers), 1))
        self.setHeaderLabels(list(headers))
        for column in range(len(headers)):
            self.headerItem().setData(column, Qt.ItemDataRole.TextAlignmentRole, None)
        self.setHeaderHidden(not headers)
        self._fitted = False

    def set_rows(self, rows: Sequence[Row], *, fit: bool = False) -> None:
        """Keeps the search, the order, the scroll position and the current row. Columns are fitted once."""
        self.rows = rows
        self._fill()
        if rows and (fit or not self._fitted):
            self._fitted = True
            self._align_headers(rows[0].children or rows)
            for column in range(self.columnCount() - self.header().stretchLastSection()):
                self.resizeColumnToContents(column)
                self.setColumnWidth(column, min(self.columnWidth(column) + 10, _WIDEST_COLUMN))

    def _align_headers(self, rows: Sequence[Row]) -> None:
        """The heading of a column of figures stands over their last digits."""
        for row in rows[:20]:
            for column, cell in enumerate(row.cells):
                if isinstance(cell, Cell) and (cell.right or cell.number is not None):
                    self.headerItem().setTextAlignment(column, _RIGHT)

    def search(self, text: str) -> None:
        """Shows the rows that hold every word, their own or their parents'."""
        self._search = text
        for item in self._items:
            self._filter(item, text.casefold().split())
        if not text and (current := self.currentItem()) and self.isVisible():
            self.scrollToItem(current)
        self.viewport().update()

    @property
    def current_data(self) -> Any:
        item = self.currentItem()
        return item.row.data if isinstance(item, _Item) else None

    def selected_data(self) -> list[Any]:
        return [item.row.data for item in self._walk() if item.isSelected()]

    def visible_rows(self) -> list[Row]:
        """Gives the rows that match the search, those under closed rows too."""
        shown = (item for item in self._walk() if not item.isHidden())
        return [row for item in shown for row in ([item.row] if item.childCount() else item.row.family())]

    def select_data(self, data: object) -> bool:
        """Makes the first row with this `data` the current one."""
        for item in self._walk():
            if item.row.data == data:
                self.setCurrentItem(item)
                return True
            if any(row.data == data for row in item.row.family()):
                self._grow(item)
                item.setExpanded(True)
                self._on_toggled(item)
        return False

    def copy(self) -> None:
        """The selected rows, or all that are shown where none is, as tab-separated text."""
        chosen = [item.row for item in self._walk() if item.isSelected() and not item.isHidden()]
        self._copy(chosen or self.visible_rows())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if all(item.isHidden() for item in self._items):
            with QPainter(self.viewport()) as painter:
                painter.setPen(theme.colour("muted"))
                text = f"Nothing matches “{self._search}”." if self._items else self.empty
                area = self.viewport().rect().adjusted(16, 4, -16, -4)
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, text)

    def _walk(self, items: Sequence[Any] | None = None) -> Iterator[_Item]:
        for item in self._items if items is None else items:
            yield item
            if item.row.children:
                yield from self._walk([item.child(index) for index in range(item.childCount())])

    def _fill(self) -> None:
        current, scrolled = self.currentItem(), self.verticalScrollBar().value()
        kept = current.row if isinstance(current, _Item) else None
        was_blocked = self.blockSignals(True)
        self.clear()
        self._items = [self._item(row) for row in self._sorted(self.rows)]
        self.addTopLevelItems(self._items)
        self.setRootIsDecorated(any(row.children for row in self.rows))
        for item in self._walk():
            if len(item.row.cells) == 1 < self.columnCount():
                item.setFirstColumnSpanned(True)
            if item.row.children:
                item.setExpanded(self._is_open(item))
            if kept and (item.row.texts == kept.texts if kept.data is None else item.row.data == kept.data):
                self.setAutoScroll(False)  # Scrolling to a row would open its parents.
                self.setCurrentItem(item)
                self.setAutoScroll(True)
                kept = None
        if self._search:
            self.search(self._search)
        self.blockSignals(was_blocked)
        if scrolled:
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scrolled)

    def _sorted(self, rows: Sequence[Row]) -> Sequence[Row]:
        column = self.header().sortIndicatorSection()
        if not 0 <= column < self.columnCount():
            return rows
        descending = self.header().sortIndicatorOrder() == Qt.SortOrder.DescendingOrder

        def key(row: Row) -> tuple[bool, float, str]:
            cell = row.cells[column] if column < len(row.cells) else ""
            number, text = (None, cell) if isinstance(cell, str) else (cell.number, cell.text)
            # Figures come first in either order.
            return (number is None) != descending, number or 0, text.casefold()

        return sorted(rows, key=key, reverse=descending)

    def _item(self, row: Row) -> _Item:
        item = _Item(row.texts)
        item.row = row
        for column, cell in enumerate(row.cells):
            if isinstance(cell, Cell):
                self._decorate(item, column, cell)
        if row.children:
            item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            if self._is_open(item):
                self._grow(item)
        return item

    def _grow(self, item: _Item) -> None:
        """A closed row gets its children only once they are needed."""
        if item.row.children and not item.childCount():
            item.addChildren([self._item(child) for child in self._sorted(item.row.children)])

    def _decorate(self, item: _Item, column: int, cell: Cell) -> None:
        if cell.right or cell.number is not None:
            item.setTextAlignment(column, _RIGHT)
        if cell.tip:
            item.setToolTip(column, tooltip(cell.tip))
        if cell.icon:
            item.setIcon(column, theme.icon(cell.icon, cell.tone))
        if cell.tone:
            item.setForeground(column, theme.colour(cell.tone))
        if cell.bold or cell.monospace:
            font = theme.monospace_font() if cell.monospace else self.font()
            font.setBold(cell.bold)
            item.setFont(column, font)

    def _filter(self, item: Any, words: list[str]) -> bool:
        text = " ".join([*item.row.texts, item.row.keywords]).casefold()
        missing = [word for word in words if word not in text]
        if self._search.strip():
            self._grow(item)
        children = [self._filter(item.child(index), missing) for index in range(item.childCount())]
        shown = not missing or any(children)
        if item.isHidden() == shown:
            item.setHidden(not shown)
        if children and shown:
            item.setExpanded(self._is_open(item))
        return shown

    def _on_current(self, item: QTreeWidgetItem | None) -> None:
        if isinstance(item, _Item):
            self.row_selected.emit(item.row.data)

    def _on_toggled(self, item: _Item) -> None:
        self._grow(item)
        if not self._search.strip():
            self._opened[item.text(0)] = item.isExpanded()

    def _is_open(self, item: _Item) -> bool:
        return bool(self._search.strip()) or self._opened.get(item.text(0), item.row.expanded)

    def _on_activated(self, item: _Item) -> None:
        self.row_activated.emit(item.row.data)

    def _copy(self, rows: list[Row]) -> None:
        QApplication.clipboard().setText("\n".join("\t".join(row.texts) for row in rows))

    def _show_menu(self, position: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        item = self.itemAt(position) or self.currentItem()
        if isinstance(item, _Item):
            self.menu_opening.emit(menu, item.row.data)
            menu.addSeparator()
            text = item.text(max(self.columnAt(position.x()), 0))
            menu.addAction("Copy &Value", lambda: QApplication.clipboard().setText(text))
            menu.addAction(theme.icon("copy"), "&Copy Rows", self.copy)
        menu.addAction("Copy &All", lambda: self._copy(self.visible_rows()))
        menu.popup(self.viewport().mapToGlobal(position))
