"""The comparison's table. Only what is on the screen is read, so 200 devices cost no more than two."""

from collections import Counter
from functools import cache

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QFont, QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QApplication, QHeaderView, QTableView

from inspector.model.comparison import ComparedDevice, ComparedProperty
from inspector.ui import theme
from inspector.ui.widgets import tooltip

Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_TOP = QModelIndex()
_NARROWEST = 170
_LONGEST_TEXT = 300


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: list[ComparedDevice] = []
        #: A string is a group's heading.
        self.rows: list[ComparedProperty | str] = []
        self._usual = cache(self._usual_text)

    def replace(self, columns: list[ComparedDevice], lines: list[ComparedProperty]) -> None:
        self.beginResetModel()
        self.columns, self.rows = columns, []
        for index, line in enumerate(lines):
            self.rows += [line] if index and lines[index - 1].group == line.group else [line.group, line]
        self._usual.cache_clear()
        self.endResetModel()

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> object:
        if orientation == Qt.Orientation.Horizontal:
            text = tip = self.columns[section].heading if section < len(self.columns) else ""
        elif isinstance(line := self.rows[section] if section < len(self.rows) else "", str):
            text, tip = line, ""
            if role == _Role.FontRole:
                return _bold()
        else:
            text, tip = f"   {line.label}", line.name
        return {_Role.DisplayRole: text[:_LONGEST_TEXT], _Role.ToolTipRole: tooltip(tip)}.get(_Role(role))

    def data(self, index: Index, role: int = _Role.DisplayRole) -> object:
        line = self.rows[index.row()]
        if isinstance(line, str):
            return QColor(theme.colours().window) if role == _Role.BackgroundRole else None
        text, reported = line.texts[index.column()], line.values[index.column()] is not None
        if role == _Role.DisplayRole:
            return text[:_LONGEST_TEXT]
        if role == _Role.ToolTipRole:
            return tooltip(text)
        if role == _Role.ForegroundRole and not reported:
            return theme.colour("muted")
        odd = role in (_Role.BackgroundRole, _Role.FontRole) and reported and line.differs
        if odd and text != self._usual(index.row()):
            return _bold() if role == _Role.FontRole else QColor(theme.colours().warning_fill)
        return None

    def _usual_text(self, row: int) -> str:
        """What most devices have, or else the first one."""
        line = self.rows[row]
        assert isinstance(line, ComparedProperty)
        reported = (text for text, value in zip(line.texts, line.values, strict=True) if value is not None)
        return Counter(reported).most_common(1)[0][0]


def _bold() -> QFont:
    font = QApplication.font()
    font.setBold(True)
    return font


class ComparisonTable(QTableView):
    """Labels stay in place while the devices scroll. A value that departs from the usual one is marked."""

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model(self)
        self.setModel(self._model)
        self.setAccessibleName("Devices side by side")
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().setFixedWidth(300)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        self.horizontalHeader().setDefaultAlignment(
            Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
        )
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setTextElideMode(Qt.TextElideMode.ElideRight)
            header.setHighlightSections(False)

    @property
    def lines(self) -> list[ComparedProperty]:
        return [line for line in self._model.rows if isinstance(line, ComparedProperty)]

    def show_lines(self, columns: list[ComparedDevice], lines: list[ComparedProperty]) -> None:
        self._model.replace(columns, lines)
        self._share_width()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._share_width()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        chosen = {index.row() for index in self.selectedIndexes()}
        lines = [
            line
            for row, line in enumerate(self._model.rows)
            if row in chosen and isinstance(line, ComparedProperty)
        ]
        rows = [["", *(column.heading for column in self._model.columns)]]
        rows += [[line.label, *line.texts] for line in lines or self.lines]
        QApplication.clipboard().setText("\n".join("\t".join(row) for row in rows))

    def _share_width(self) -> None:
        share = self.viewport().width() // max(len(self._model.columns), 1)
        self.horizontalHeader().setDefaultSectionSize(max(share, _NARROWEST))
