"""The text area: keys, highlighting, and findings on their lines."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace
from PySide6.QtCore import QEvent, QMimeData, QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QFocusEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextFormat,
    QWheelEvent,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QToolTip

from inspector.model.assembly import LineUse
from inspector.model.errors import InspectorError
from inspector.model.finding import SEVERITY_ORDER, Finding
from inspector.ui import theme
from inspector.ui.collector import Collector
from inspector.ui.editor import editing
from inspector.ui.editor.completion import CompletionList
from inspector.ui.editor.gutter import Gutter
from inspector.ui.editor.highlighter import Highlighter
from inspector.ui.editor.links import Link, links_of
from inspector.ui.editor.search import Search
from inspector.ui.editor.stored import check_size
from inspector.ui.tasks import right_of_way
from inspector.ui.widgets import tooltip

SEVERITIES = tuple(SEVERITY_ORDER)
_MOST_MARKS = 300
_MOST_MATCHES_IN_A_LINE = 40
_WHEEL_NOTCH = 120


class CodeEdit(QPlainTextEdit):
    zoomed = Signal(int)
    pasted = Signal(str)
    refused = Signal(str)
    finding_clicked = Signal(object)
    #: A key changed the text.
    typed = Signal()
    #: Carries the position in the viewport.
    hovered = Signal(QPoint)
    #: Carries the `QTextCursor`.
    definition_requested = Signal(object)
    #: Carries the `QMenu`, which may be added to, and the `QTextCursor` that it is about.
    menu_opening = Signal(object, object)

    def __init__(self, text: str = "", indent: int = 4) -> None:
        super().__init__()
        self.step = editing.indent_of(text, indent)
        #: Each finding's cursor follows its text through edits, until the next build.
        self._marks: list[tuple[QTextCursor, Finding]] = []
        self._links: list[Link] = []
        self._followed: Finding | None = None
        self._sought: Search | None = None
        self._wheel = 0
        self._first_shown = 0
        self.setAccessibleName("Source code")
        self.setAccessibleDescription("Tab indents. F6 moves to the next pane.")
        self.setProperty("flat", True)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setPlainText(text)
        self._highlighter = Highlighter(self.document())
        self.gutter = Gutter(self)
        self.completions = CompletionList(self)
        self.completions.accepted.connect(self._complete)
        self.cursorPositionChanged.connect(self.completions.hide)
        self.verticalScrollBar().valueChanged.connect(self.completions.hide)
        self.set_font_size(theme.monospace_font().pointSize())
        self.blockCountChanged.connect(lambda: self.show_use({}))  # The figures no longer match their lines.
        self.cursorPositionChanged.connect(self._decorate)
        self.updateRequest.connect(self._on_update)
        theme.changed.connect(self._decorate)

    @property
    def text(self) -> str:
        return editing.text_of(self.document())

    @property
    def line(self) -> int:
        return self.textCursor().blockNumber() + 1

    def go_to(self, line: int, column: int | None = None) -> None:
        self.setTextCursor(editing.cursor_at(self.document(), line, column))
        self.centerCursor()

    def set_font_size(self, points: int) -> None:
        font = theme.monospace_font()
        font.setPointSize(points)
        self.setFont(font)
        self.setTabStopDistance(self.fontMetrics().horizontalAdvance("    "))
        self._place_gutter()

    def show_findings(self, findings: Sequence[Finding]) -> None:
        located = sorted((f for f in findings if f.line), key=lambda f: SEVERITIES.index(f.severity))
        self._marks = [(self._underlined(finding), finding) for finding in located[:_MOST_MARKS]]
        self._links = links_of(located, self.document())
        self.follow(self._followed)

    @property
    def links(self) -> list[Link]:
        """Only those of one finding are shown, or their brackets would run into each other."""
        return [link for link in self._links if link.finding == self._followed]

    def follow(self, finding: Finding | None) -> None:
        self._followed = finding
        self._decorate()
        self.viewport().update()
        self.gutter.update()

    def show_use(self, use: Mapping[int, LineUse] | None) -> None:
        """Shows each line's registers in the gutter. None also takes their column away."""
        self.gutter.use = use or {}
        self.gutter.roomy = use is not None and bool(use or self.gutter.roomy)
        self._place_gutter()

    def show_matches(self, search: Search | None) -> None:
        self._sought = search
        self._decorate()

    def findings_by_line(self) -> dict[int, list[Finding]]:
        """The gravest comes first on each line."""
        lines: dict[int, list[Finding]] = {}
        for cursor, finding in self._marks:
            lines.setdefault(cursor.blockNumber() + 1, []).append(finding)
        return lines

    def go_to_finding(self, finding: Finding) -> None:
        mark = next((cursor for cursor, marked in self._marks if marked == finding), None)
        if mark:
            self.setTextCursor(editing.span(self.document(), mark.selectionStart(), mark.selectionStart()))
            self.centerCursor()
        elif finding.line:
            self.go_to(finding.line, finding.column)

    def shown_blocks(self, within: QRect | None = None) -> Iterator[tuple[QTextBlock, QRectF]]:
        within = within or self.viewport().rect()
        block, bottom = self.cursorForPosition(QPoint(0, within.top())).block(), within.bottom()
        area = self.blockBoundingGeometry(block).translated(self.contentOffset())
        while block.isValid() and area.top() <= bottom:
            yield block, area
            block = block.next()
            area = self.blockBoundingRect(block).translated(area.bottomLeft())

    def describe_line(self, position: QPoint) -> str:
        findings = self.findings_by_line().get(self.cursorForPosition(position).blockNumber() + 1, [])
        return "\n\n".join("\n".join(filter(None, (f.message, f.explanation, f.fix))) for f in findings[:3])

    def toggle_comment(self) -> None:
        editing.toggle_comment(self.textCursor())

    def shift(self, *, right: bool) -> None:
        (editing.indent_lines if right else editing.unindent)(self.textCursor(), self.step)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        Collector.note_activity()
        right_of_way.take()
        if not self.completions.takes(event):
            self._press(event)
            if event.text().isprintable() and event.text():
                self.typed.emit()

    def _complete(self, name: str) -> None:
        cursor = self.textCursor()
        before, after = editing.around(cursor)
        start = cursor.position() - editing.units(re.split(r"\W", before)[-1])
        word = editing.span(
            self.document(), start, cursor.position() + editing.units(re.split(r"\W", after)[0])
        )
        with editing.one_step(word):
            word.insertText(name)
        self.setTextCursor(word)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.completions.hide()
        super().focusOutEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        is_click = event.button() == Qt.MouseButton.LeftButton and not self.textCursor().hasSelection()
        if is_click and event.modifiers() == Qt.KeyboardModifier.ControlModifier:
            self.definition_requested.emit(self.textCursor())

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = self.createStandardContextMenu()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        by_key = event.reason() == QContextMenuEvent.Reason.Keyboard
        self.menu_opening.emit(menu, self.textCursor() if by_key else self.cursorForPosition(event.pos()))
        menu.popup(event.globalPos())

    def _press(self, event: QKeyEvent) -> None:
        cursor, key = self.textCursor(), event.key()
        held = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        plain = not held & ~Qt.KeyboardModifier.ShiftModifier
        if held == Qt.KeyboardModifier.ControlModifier and key == Qt.Key.Key_Y:
            self.redo()
            return
        if plain and key == Qt.Key.Key_Tab:
            editing.indent(cursor, self.step)
        elif plain and key == Qt.Key.Key_Backtab:
            editing.unindent(cursor, self.step)
        elif plain and key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            editing.break_line(cursor, self.step)
        elif plain and key == Qt.Key.Key_Home:
            editing.home(cursor, select=bool(held))
        elif event.text() == "}":
            editing.close_brace(cursor, self.step)
        elif not (plain and key == Qt.Key.Key_Backspace and editing.erase_indent(cursor, self.step)):
            super().keyPressEvent(event)
            return
        self.setTextCursor(cursor)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
            return
        self._wheel += event.angleDelta().y()
        if notches := int(self._wheel / _WHEEL_NOTCH):
            self._wheel = 0
            self.zoomed.emit(notches)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        """Dropped files are left to the window, which opens them."""
        return source.hasText() and not any(url.isLocalFile() for url in source.urls())

    def insertFromMimeData(self, source: QMimeData) -> None:
        try:
            check_size(source.text(), "The pasted text")
        except InspectorError as error:
            self.refused.emit(str(error))
            return
        cursor = self.textCursor()
        with editing.one_step(cursor):
            cursor.insertText(source.text())
        self.setTextCursor(cursor)
        self.pasted.emit(source.text())

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), tooltip(self.describe_line(event.pos())), self)
            self.hovered.emit(event.pos())
            return True
        return super().viewportEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_gutter()

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = list(self.shown_blocks(event.rect()))
        self._highlighter.colour(block for block, _ in shown)
        below = shown[-1][0].next() if shown and shown[-1][1].bottom() < self.viewport().height() else None
        if below and below.isValid() and self._highlighter.colour([below]):
            self.viewport().update()  # A comment was opened or closed, so other lines changed colour.
        super().paintEvent(event)
        said = {link.other.blockNumber() + 1: (link.message, link.finding) for link in reversed(self.links)}
        said |= {line: (here[0].message, here[0]) for line, here in self.findings_by_line().items()}
        with QPainter(self.viewport()) as painter:
            for block, area in shown:
                if here := said.get(block.blockNumber() + 1):
                    self._paint_message(painter, block, area, replace(here[1], message=here[0]))

    def _paint_message(self, painter: QPainter, block: QTextBlock, area: QRectF, finding: Finding) -> None:
        left = area.left() + block.layout().lineAt(0).naturalTextWidth() + 28
        room = int(self.viewport().width() - left - 8)
        if text := fitting(finding, lambda text: self.fontMetrics().horizontalAdvance(text) <= room):
            painter.setPen(theme.colour(finding.severity))
            painter.drawText(QRectF(left, area.top(), room, area.height()), Qt.TextFlag.TextSingleLine, text)

    def _underlined(self, finding: Finding) -> QTextCursor:
        cursor = editing.cursor_at(self.document(), finding.line or 1, finding.column)
        if cursor.atBlockEnd() and not cursor.atBlockStart():
            cursor.movePosition(QTextCursor.MoveOperation.Left)
        rest = editing.around(cursor)[1]
        word = re.match(r"\w+|.", rest) if finding.column else None
        length = editing.units(word[0] if word else rest.rstrip())
        return editing.span(self.document(), cursor.position(), cursor.position() + length)

    def _on_update(self, area: QRect, scrolled: int) -> None:
        if scrolled:
            self.gutter.update()
        else:
            self.gutter.update(0, area.y(), self.gutter.width(), area.height())
        if self._sought and self._first_shown != self.verticalScrollBar().value():
            self._decorate()

    def _place_gutter(self) -> None:
        width, area = self.gutter.wanted_width(), self.contentsRect()
        if width != self.viewportMargins().left():
            self.setViewportMargins(width, 0, 0, 0)
        self.gutter.setGeometry(area.left(), area.top(), width, self.viewport().height())
        self.gutter.update()

    def _decorate(self) -> None:
        colours, document, cursor = theme.colours(), self.document(), self.textCursor()
        self._first_shown = self.verticalScrollBar().value()
        brackets = editing.matching_brackets(cursor)
        cursor.clearSelection()
        line = _filled(colours.stripe)
        line.setProperty(QTextFormat.Property.FullWidthSelection, True)
        styled = [(cursor, line)]
        for link in self.links:
            tint = _filled(getattr(colours, f"{link.finding.severity}_fill"))
            tint.setProperty(QTextFormat.Property.FullWidthSelection, True)
            styled += [(link.own, tint), (link.other, tint)]
        styled += [(editing.span(document, at, at + 1), _filled(colours.border)) for at in brackets]
        styled += [(match, _filled(colours.match)) for match in self._shown_matches()]
        waves = {severity: _wavy(getattr(colours, severity)) for severity in SEVERITIES}
        styled += [(mark, waves[finding.severity]) for mark, finding in reversed(self._marks)]
        selections = [QTextEdit.ExtraSelection() for _ in styled]
        for selection, (where, style) in zip(selections, styled, strict=True):
            selection.cursor, selection.format = where, style
        self.setExtraSelections(selections)

    def _shown_matches(self) -> Iterator[QTextCursor]:
        if not self._sought:
            return
        try:
            for block, _ in self.shown_blocks():
                text = block.text()
                for span in self._sought.spans(text, _MOST_MATCHES_IN_A_LINE):
                    start, end = (block.position() + editing.units(text[:offset]) for offset in span)
                    yield editing.span(self.document(), start, end)
        except InspectorError:  # An edit has made it too slow, and every key would wait for it again.
            self._sought = None


def fitting(finding: Finding, fits: Callable[[str], bool]) -> str:
    """The whole message, or its first clause, or its code. Half a sentence would say something else."""
    clause = re.match(r"(?:`[^`]*`|[^`,:;])*", finding.message[:300])
    forms = [finding.message, *([clause[0]] if clause and len(clause[0].split()) > 3 else [])]
    forms += [] if finding.code == "compiler" else [finding.code]
    return next((text for form in forms if len(form) < 300 and fits(text := form.replace("`", ""))), "")


def _filled(colour: str) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setBackground(QColor(colour))
    return style


def _wavy(colour: str) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
    style.setUnderlineColor(QColor(colour))
    return style
