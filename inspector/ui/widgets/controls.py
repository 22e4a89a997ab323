"""Buttons, the search field, and layouts in one line."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QHBoxLayout,
    QLayout,
    QLineEdit,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from inspector.ui import theme
from inspector.ui.widgets.text import tooltip

BoxT = TypeVar("BoxT", bound=QBoxLayout)
#: None is a stretch, and `(item, n)` gives the item a stretch factor.
LayoutItem = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
#: All four sides, or left, top, right and bottom.
Margin = int | tuple[int, int, int, int]


def row(*items: LayoutItem, margin: Margin = 0, spacing: int = 8) -> QHBoxLayout:
    return _filled(QHBoxLayout(), items, margin, spacing)


def column(*items: LayoutItem, margin: Margin = 0, spacing: int = 8) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, margin, spacing)


def _filled(box: BoxT, items: tuple[LayoutItem, ...], margin: Margin, spacing: int) -> BoxT:
    box.setContentsMargins(*((margin,) * 4 if isinstance(margin, int) else margin))
    box.setSpacing(spacing)
    for item in items:
        part, stretch = item if isinstance(item, tuple) else (item, 0)
        if part is None:
            box.addStretch(1)
        elif isinstance(part, QLayout):
            box.addLayout(part, stretch)
        else:
            box.addWidget(part, stretch)
    return box


def button(
    text: str,
    on_click: Callable[[], object] | None = None,
    *,
    icon: str = "",
    primary: bool = False,
    tip: str = "",
) -> QPushButton:
    result = QPushButton(text)
    result.setToolTip(tooltip(tip))
    result.setAutoDefault(False)
    if primary:
        result.setProperty("role", "primary")
    if icon:
        result.setIconSize(QSize(20, 14))  # The spare width separates the icon from the text.
        result.setIcon(theme.icon(icon, "on_accent" if primary else None))
    if on_click:
        result.clicked.connect(lambda: on_click())
    return result


def tool_button(icon: str, name: str, on_click: Callable[[], object] | None = None) -> QToolButton:
    """An icon alone. `name` is its tooltip, and what a screen reader calls it."""
    result = QToolButton()
    result.setIcon(theme.icon(icon))
    result.setToolTip(tooltip(name))
    result.setAccessibleName(name)
    if on_click:
        result.clicked.connect(lambda: on_click())
    return result


class SearchField(QLineEdit):
    """Escape clears it. Edit > Find goes to the first one that is visible on the page."""

    def __init__(self, name: str = "Search", on_change: Callable[[str], object] | None = None) -> None:
        super().__init__()
        self.setPlaceholderText(name)
        self.setAccessibleName(name)
        # Qt's own clear button loads every image plugin, which would delay the first paint.
        self._clear = self.addAction(theme.icon("close-tab"), QLineEdit.ActionPosition.TrailingPosition)
        self._clear.setText("Clear")
        self._clear.setVisible(False)
        self._clear.triggered.connect(self.clear)
        self.textChanged.connect(self._offer_clearing)
        self.addAction(theme.icon("search"), QLineEdit.ActionPosition.LeadingPosition)
        if on_change:
            self.textChanged.connect(on_change)

    def _offer_clearing(self, text: str) -> None:
        self._clear.setVisible(bool(text))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.text():
            self.clear()
        else:
            super().keyPressEvent(event)
