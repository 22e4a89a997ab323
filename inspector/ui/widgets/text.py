"""Text on the screen. Qt takes anything that looks like HTML for HTML unless it is told not to."""

import html
import re
from typing import Literal

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QLabel, QPlainTextEdit, QWidget

from inspector.ui import theme

LabelRole = Literal["", "title", "heading", "strong", "muted", "error", "warning", "note", "success"]

_LONGEST_TOOLTIP = 2000


def tooltip(text: str) -> str:
    """Any text as a tooltip that wraps and stays text. What stands in backticks is shown as code."""
    if not text:
        return ""
    shown = text if len(text) <= _LONGEST_TOOLTIP else text[:_LONGEST_TOOLTIP] + "…"
    wrapping = "pre" if all(len(line) < 70 for line in shown.split("\n")) else "pre-wrap"
    marked = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(shown)).replace("`", "")
    return f'<p style="white-space: {wrapping}">{marked}</p>'


def menu_text(text: str) -> str:
    """Any text on a menu item, tab or button, where `&` would mark a shortcut."""
    return text.replace("&", "&&").replace("\t", " ")


def set_property(widget: QWidget, name: str, value: object) -> None:
    """Sets a property that the style sheet selects on, such as `invalid` on a line edit."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        if widget.testAttribute(Qt.WidgetAttribute.WA_WState_Polished):
            widget.style().unpolish(widget)
            widget.style().polish(widget)


class Label(QLabel):
    def __init__(
        self, text: str = "", role: LabelRole = "", *, wrap: bool = False, selectable: bool = False
    ) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setWordWrap(wrap)
        self.set_role(role)
        if selectable:
            self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def set_role(self, role: LabelRole) -> None:
        set_property(self, "role", role)


class ElidedLabel(Label):
    """One line that ends in "…" where it has no room, and never makes its window wider."""

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, int(self.alignment()) | Qt.TextFlag.TextSingleLine, shown)


class TextView(QPlainTextEdit):
    """Read-only monospaced text, such as a log."""

    def __init__(self, name: str, placeholder: str = "", *, wrap: bool = False) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setPlaceholderText(placeholder)
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setFont(theme.monospace_font())
        self.setTextInteractionFlags(
            self.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        if not wrap:
            self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)


class CardFrame(QFrame):
    """A rounded panel on the window's background. Give it a layout."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "card")
