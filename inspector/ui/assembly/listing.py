"""Assembly text, which can be a hundred thousand lines long."""

import re

from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication

from inspector.ui import theme

_MARGIN = 8
#: By the names of the theme's colours.
_PARTS = re.compile(
    r"(?P<string>^// \d+: .*)|(?P<comment>//.*|/\*\w+\*/(?: +\d+(?=  ))?)"
    r"|(?P<warning>\b(?:LDL|STL|(?:ld|st)(?:\.\w+)*?\.local)\b[.\w]*)"
    r"|(?P<directive>(?<![\w.])\.[a-z]\w*|^[.$\w]+:$)|(?P<builtin>%\w+|\bU?[RP](?:\d+|Z|T)\b)"
    r"|(?P<number>\b\d\w*)|(?P<text>[\w$][\w.$]*|[^\w\s])"
)


class AssemblyText(QAbstractScrollArea):
    """Draws only the rows in view. A text edit would lay out all of them, and stall the window."""

    line_chosen = Signal(int)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.rows: list[str] = []
        self.current = 0
        self.marked_line: int | None = None
        self._anchor = 0
        self._source_lines: list[int | None] = []
        self._columns = 0
        self.setAccessibleName(name)
        self.setFont(theme.monospace_font())
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def show_listing(self, text: str, source_lines: list[int | None]) -> None:
        self.rows, self._source_lines = text.split("\n"), source_lines
        self._columns = max(map(len, self.rows))
        self.current = self._anchor = min(self.current, len(self.rows) - 1)
        self._fit_scroll_bars()
        self.viewport().update()

    def mark(self, line: int | None, *, scroll: bool) -> None:
        """Shades the instructions of a source line."""
        self.marked_line = line
        if scroll and line and line in self._source_lines:
            self.current = self._anchor = self._source_lines.index(line)
            self.verticalScrollBar().setValue(self.current - 1)
        self.viewport().update()

    def find_next(self, text: str, *, stay: bool = False) -> None:
        start, wanted = self.current + (not stay), text.casefold()
        order = [*range(start, len(self.rows)), *range(start)] if text else []
        if (
            found := next((index for index in order if wanted in self.rows[index].casefold()), None)
        ) is not None:
            self.choose(found)

    def choose(self, index: int, *, extend: bool = False) -> None:
        if not self.rows:
            return
        self.current = max(0, min(index, len(self.rows) - 1))
        self._anchor = self._anchor if extend else self.current
        bar = self.verticalScrollBar()
        bar.setValue(max(min(bar.value(), self.current), self.current - bar.pageStep() + 1))
        self.setAccessibleDescription(self.rows[self.current])
        self.viewport().update()
        if not extend and (line := self._source_lines[self.current]):
            self.line_chosen.emit(line)

    @property
    def _selected(self) -> range:
        return range(min(self._anchor, self.current), max(self._anchor, self.current) + 1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        page, everything = self.verticalScrollBar().pageStep(), len(self.rows)
        key = Qt.Key
        moves: dict[int, int] = {
            key.Key_Up: -1,
            key.Key_Down: 1,
            key.Key_PageUp: -page,
            key.Key_PageDown: page,
        }
        moves |= {key.Key_Home: -everything, key.Key_End: everything}
        if event.matches(QKeySequence.StandardKey.Copy):
            QApplication.clipboard().setText("\n".join(self.rows[self._selected.start : self._selected.stop]))
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self._anchor, self.current = 0, max(everything - 1, 0)
            self.viewport().update()
        elif event.key() in moves:
            self.choose(
                self.current + moves[event.key()],
                extend=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier),
            )
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.choose(self._row_at(event), extend=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.choose(self._row_at(event), extend=True)

    def _row_at(self, event: QMouseEvent) -> int:
        return self.verticalScrollBar().value() + int(
            event.position().y() // self.fontMetrics().lineSpacing()
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bars()

    def _fit_scroll_bars(self) -> None:
        metrics, size = self.fontMetrics(), self.viewport().size()
        page = max(size.height() // metrics.lineSpacing(), 1)
        self.verticalScrollBar().setRange(0, max(len(self.rows) - page, 0))
        self.verticalScrollBar().setPageStep(page)
        across, letter = self.horizontalScrollBar(), metrics.horizontalAdvance("0")
        across.setRange(0, max(self._columns * letter + 2 * _MARGIN - size.width(), 0))
        across.setPageStep(size.width())
        across.setSingleStep(4 * letter)

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics, colours = self.fontMetrics(), theme.colours()
        first, left = self.verticalScrollBar().value(), _MARGIN - self.horizontalScrollBar().value()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), QColor(colours.surface))
            for index in range(first, min(first + self.verticalScrollBar().pageStep() + 1, len(self.rows))):
                area = QRect(0, (index - first) * metrics.lineSpacing(), self.width(), metrics.lineSpacing())
                if self.marked_line and self._source_lines[index] == self.marked_line:
                    painter.fillRect(area, QColor(colours.note_fill))
                    painter.fillRect(QRect(0, area.top(), 3, area.height()), QColor(colours.accent))
                if index in self._selected and (self.hasFocus() or index):
                    painter.fillRect(area.adjusted(3, 0, 0, 0), QColor(colours.selection))
                text = self.rows[index][:1000]
                for part in _PARTS.finditer(text):
                    painter.setPen(QColor(getattr(colours, part.lastgroup or "text")))
                    x = left + metrics.horizontalAdvance(text[: part.start()])
                    painter.drawText(QPoint(x, area.top() + metrics.ascent()), part[0])
