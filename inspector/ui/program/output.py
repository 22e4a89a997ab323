"""A program's output, which can come far faster than a window could draw it."""

import re
from collections import deque

from PySide6.QtCore import QTimer
from PySide6.QtGui import QFont, QTextCharFormat, QTextCursor

from inspector.files.text import without_terminal_codes
from inspector.ui import theme
from inspector.ui.widgets import TextView

_DRAW_MS = 50
_MOST_LINES = 5000
#: Of what came since the last drawing, only so many characters at its end are shown.
_MOST_AT_ONCE = 12_000
#: Qt lays out a whole line again whenever it grows.
_LONGEST_LINE = 1000
_LONG_RUN = re.compile(rf"[^\n]{{{_LONGEST_LINE}}}(?!\n)")


class OutputView(TextView):
    def __init__(self) -> None:
        super().__init__("The program's output", wrap=True)
        self.setProperty("flat", True)
        self.document().setDocumentMargin(8)
        self.setMaximumBlockCount(_MOST_LINES)
        self._waiting: deque[tuple[str, str]] = deque()
        self._timer = QTimer(self, interval=_DRAW_MS)
        self._timer.timeout.connect(self._draw)

    def begin(self) -> None:
        self.clear()
        self.setPlaceholderText("")
        self._waiting = deque()
        self._timer.start()

    def end(self) -> None:
        self._timer.stop()
        self.setPlaceholderText("It printed nothing.")
        self._draw()

    def add(self, stream: str, text: str) -> None:
        """Any thread may call it. `stream` is "stdout", "stderr" or "stdin"."""
        self._waiting.append((stream, text))

    def _draw(self) -> None:
        pieces, room = [self._waiting.popleft() for _ in range(len(self._waiting))], _MOST_AT_ONCE
        shown: deque[tuple[str, str]] = deque()
        while pieces and room > 0:
            stream, text = pieces.pop()
            joins = shown and shown[0][0] == stream
            shown.appendleft((stream, text[-room:] + (shown.popleft()[1] if joins else "")))
            room -= len(text)
        if pieces or room < 0:
            shown.appendleft(("stderr", "\n… (some output is left out here)\n"))
        bar = self.verticalScrollBar()
        follows, cursor = bar.value() == bar.maximum(), QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        for stream, text in shown:
            style = QTextCharFormat()
            if stream == "stderr":
                style.setForeground(theme.colour("warning"))
            style.setFontWeight(QFont.Weight.Bold if stream == "stdin" else QFont.Weight.Normal)
            start = "\n" * (cursor.positionInBlock() > _LONGEST_LINE)
            cursor.insertText(start + _LONG_RUN.sub("\\g<0>\n", without_terminal_codes(text)), style)
        if follows and shown:
            bar.setValue(bar.maximum())
