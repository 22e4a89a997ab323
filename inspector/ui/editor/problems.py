"""The list of findings, and beside it why the chosen one matters and what to do."""

import re
from pathlib import PurePath

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QFont, QTextBlockFormat, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import (
    QFrame,
    QHeaderView,
    QMenu,
    QSplitter,
    QStackedWidget,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTextEdit,
    QWidget,
)

from inspector.model.finding import Finding
from inspector.ui import theme
from inspector.ui.editor.code_edit import SEVERITIES
from inspector.ui.evidence import EvidenceView
from inspector.ui.widgets import Banner, Cell, ElidedLabel, EmptyState, Row, Table, button, column, row
from inspector.ui.widgets.messages import Actions

_MOST_ROWS = 500
_LONGEST_TEXT = 5000


class _TwoLineDelegate(QStyledItemDelegate):
    """A tree view wraps text, but makes no room for it."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._table = table

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        metrics = self._table.fontMetrics()
        wraps = metrics.horizontalAdvance(index.data()) > self._table.columnWidth(1) - 16
        return QSize(0, metrics.height() * (1 + wraps) + 8)


class Problems(QStackedWidget):
    #: Each carries the `Finding`. One is chosen by a click, and entered by Enter or a double click.
    chosen = Signal(object)
    entered = Signal(object)
    fix_requested = Signal(object)
    silence_requested = Signal(object)
    demo_requested = Signal(str)
    #: Carries the `Finding` that is now explained, or None.
    explained = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.findings: list[Finding] = []
        self._visited: Finding | None = None
        self.message = EmptyState()
        self.table = Table("Problems", ["Line", "Problem"])
        self.table.setHeaderHidden(True)
        self.table.setAlternatingRowColors(False)
        self.table.setUniformRowHeights(False)
        self.table.setWordWrap(True)
        self.table.setItemDelegateForColumn(1, _TwoLineDelegate(self.table))
        self.table.header().sectionResized.connect(self.table.scheduleDelayedItemsLayout)
        self.table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.explanation = QTextEdit(readOnly=True)
        self.explanation.setAccessibleName("Explanation")
        self.explanation.document().setDocumentMargin(8)
        for view in (self.table, self.explanation):
            view.setProperty("flat", True)
        self.picture = EvidenceView()
        self._code = ElidedLabel(role="muted", selectable=True)
        self.fix = button("Fix…", self.request_fix, icon="fix", primary=True, tip="Preview the change")
        self.demo = button("Show Demo", self._request_demo, icon="chart", tip="See this mistake at work")
        details = QFrame()
        details.setProperty("role", "sheet")
        details.setLayout(
            column(
                self.picture,
                (self.explanation, 1),
                row(self.fix, self.demo, (self._code, 1), margin=(8, 4, 8, 4)),
                spacing=0,
            )
        )
        splitter = QSplitter(childrenCollapsible=False)
        splitter.addWidget(self.table)
        splitter.addWidget(details)
        splitter.setSizes([2000, 3000])
        self.banner, self._listed = Banner(), QWidget()
        self._listed.setLayout(column(self.banner, (splitter, 1), spacing=0))
        self.addWidget(self.message)
        self.addWidget(self._listed)
        self.table.row_selected.connect(self._on_selected)
        self.table.clicked.connect(lambda: self.chosen.emit(self.current))
        self.table.row_activated.connect(self.entered)
        self.table.menu_opening.connect(self._extend_menu)
        theme.changed.connect(self._explain)

    @property
    def current(self) -> Finding | None:
        finding: Finding | None = self.table.current_data
        return finding

    def show_message(
        self, title: str, hint: str = "", icon: str = "", actions: Actions | None = None
    ) -> None:
        self.findings = []
        self.table.set_rows([])
        self.message.show_message(title, hint, icon, actions)
        self.setCurrentWidget(self.message)

    def show_findings(self, findings: list[Finding], file: str) -> None:
        """A finding in another file than `file` is shown with its file's name."""
        former = self.current
        self.findings = sorted(findings, key=lambda f: (SEVERITIES.index(f.severity), f.line or 0))[
            :_MOST_ROWS
        ]
        self.table.set_rows([_row(finding, file) for finding in self.findings])
        if self.current is None:
            same = (each for each in self.findings if former and each.message == former.message)
            self.select(next(same, self.findings[0]))
        self._explain()
        self.banner.hide()
        self.setCurrentWidget(self._listed)

    def select(self, finding: Finding) -> None:
        """Selects the finding in the list, without moving the editor's cursor."""
        self.blockSignals(True)
        self.table.select_data(finding)
        self.blockSignals(False)
        self.explained.emit(self.current)

    def step(self, by: int, line: int | None = None) -> None:
        """From the cursor's `line`, the first step is to the problem that is already shown."""
        if self.current:
            by = 0 if line and self.current.line not in (None, line) and self.current != self._visited else by
            self.select(self.findings[(self.findings.index(self.current) + by) % len(self.findings)])
            self._visited = self.current
            self.entered.emit(self.current)

    def request_fix(self) -> None:
        if self.current:
            self.fix_requested.emit(self.current)

    def _extend_menu(self, menu: QMenu, finding: Finding) -> None:
        if finding.edits:
            menu.addAction(theme.icon("fix"), "&Fix…", lambda: self.fix_requested.emit(finding))
        if finding.line and (finding.severity != "error" or finding.observed):
            menu.addAction("&Silence with a Comment", lambda: self.silence_requested.emit(finding))

    def _request_demo(self) -> None:
        if self.current and self.current.demo:
            self.demo_requested.emit(self.current.demo)

    def _on_selected(self, finding: Finding) -> None:
        self._explain()
        self.chosen.emit(finding)

    def _explain(self) -> None:
        finding = self.current
        self.explanation.clear()
        self.picture.show_evidence(finding.evidence if finding else None)
        self.explained.emit(finding)
        if finding is None:
            return
        cursor = QTextCursor(self.explanation.document())
        spaced, plain, strong = QTextBlockFormat(), QTextCharFormat(), QTextCharFormat()
        spaced.setTopMargin(5)
        strong.setFontWeight(QFont.Weight.DemiBold)
        _write(cursor, finding.message, strong)
        for lead, text in (("", finding.explanation), ("What to do: ", finding.fix)):
            if text:
                cursor.insertBlock(spaced)
                cursor.insertText(lead, strong)
                _write(cursor, text, plain)
        for place in finding.related if finding.observed and not finding.evidence else ():
            cursor.insertBlock(spaced)
            file = "Line " if place.file == finding.file else f"{PurePath(place.file).name}:"
            cursor.insertText(f"{file}{place.line}: ", strong)
            _write(cursor, place.message, plain)
        self.explanation.moveCursor(QTextCursor.MoveOperation.Start)
        self.fix.setVisible(bool(finding.edits))
        self.demo.setVisible(bool(finding.demo))
        seen = f"seen {finding.count:,} times" if (finding.count or 0) > 1 else "observed"
        self._code.setText(f"{finding.code} · {seen if finding.observed else finding.severity}")


def _write(cursor: QTextCursor, text: str, style: QTextCharFormat) -> None:
    """What stands between backticks is set as code."""
    code = QTextCharFormat(style)
    code.setFontFamilies([theme.monospace_font().family()])
    for index, part in enumerate(re.split(r"`([^`\n]+)`", text[:_LONGEST_TEXT])):
        cursor.insertText(part.replace("\n", "\u2028"), code if index % 2 else style)


def _row(finding: Finding, file: str) -> Row:
    place = [] if finding.file == file else [PurePath(finding.file).name[:24]]
    place += [str(finding.line)] if finding.line else []
    message = finding.message.partition("\n")[0][:160].replace("`", "")
    cells = [
        Cell(":".join(place), icon=finding.severity, tip=finding.severity),
        Cell(message, tip=finding.message),
    ]
    return Row(cells, finding)
