"""The margin: findings, line numbers, live registers and local-memory traffic."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QPoint, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from inspector.model.assembly import LineUse
from inspector.model.units import counted
from inspector.ui import theme
from inspector.ui.editor.links import paint_bracket
from inspector.ui.widgets import tooltip

if TYPE_CHECKING:
    from inspector.ui.editor.code_edit import CodeEdit

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
#: Widths, in digits.
_ICON, _USE = 3, 6


class Gutter(QWidget):
    def __init__(self, edit: "CodeEdit") -> None:
        super().__init__(edit)
        self._edit = edit
        self.use: Mapping[int, LineUse] = {}
        #: It keeps the room for `use` while there is none, or the text would jump with every failed build.
        self.roomy = False

    def wanted_width(self) -> int:
        return self._digit() * (self._numbers_end() + 1 + (_USE if self.roomy else 0))

    def _digit(self) -> int:
        return self._edit.fontMetrics().horizontalAdvance("0")

    def _numbers_end(self) -> int:
        return _ICON + max(len(str(self._edit.blockCount())), 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        digit, current, findings = self._digit(), self._edit.line, self._edit.findings_by_line()
        numbers_end = digit * self._numbers_end()
        most = max((use.registers or 0 for use in self.use.values()), default=0)
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), QColor(theme.colours().surface))
            painter.setFont(self._edit.font())
            height = self._edit.fontMetrics().height()
            for block, area in self._edit.shown_blocks(event.rect()):
                line, top = block.blockNumber() + 1, area.top()
                painter.setPen(theme.colour("text" if line == current else "muted"))
                painter.drawText(QRectF(0, top, numbers_end, height), _RIGHT, str(line))
                if line in findings:
                    icon = theme.icon(findings[line][0].severity)
                    icon.paint(painter, QRectF(digit / 2, top, digit * 2, height).toRect())
                if line in self.use:
                    cell = QRectF(numbers_end + digit, top, digit * (_USE - 1), height)
                    self._paint_use(painter, cell, self.use[line], most)
            for link in self._edit.links:
                heights = [self._edit.cursorRect(cursor).center().y() for cursor in (link.own, link.other)]
                paint_bracket(painter, link, self.width(), heights)

    def _paint_use(self, painter: QPainter, cell: QRectF, use: LineUse, most: int) -> None:
        if use.registers is not None:
            bar = cell.adjusted(0, 1, -cell.width() * (1 - use.registers / max(most, 1)), -1)
            painter.fillRect(bar, theme.colour("accent", 45))
            painter.setPen(theme.colour("accent"))
            painter.drawText(cell.adjusted(0, 0, -2, 0), _RIGHT, str(use.registers))
        if use.local_memory:
            painter.setPen(theme.colour("warning"))
            painter.drawText(cell.adjusted(2, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, "L")

    def _line_at(self, y: int) -> int:
        return self._edit.cursorForPosition(QPoint(0, y)).blockNumber() + 1

    def mousePressEvent(self, event: QMouseEvent) -> None:
        line = self._line_at(int(event.position().y()))
        self._edit.setTextCursor(self._edit.cursorForPosition(QPoint(0, int(event.position().y()))))
        if findings := self._edit.findings_by_line().get(line):
            self._edit.finding_clicked.emit(findings[0])

    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().event(event)
        use = self.use.get(self._line_at(event.y()), LineUse())
        parts = [
            "" if use.registers is None else f"{counted(use.registers, 'register')} live at most.",
            "Reads or writes local memory: the stack, or spilled registers." if use.local_memory else "",
            self._edit.describe_line(event.pos()),
        ]
        QToolTip.showText(event.globalPos(), tooltip("\n".join(filter(None, parts))), self)
        return True
