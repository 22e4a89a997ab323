"""Ways to tell the user something: in a strip, in place of missing content, or in a box."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QMessageBox, QWidget

from inspector.ui import theme
from inspector.ui.widgets.controls import button, column, row, tool_button
from inspector.ui.widgets.text import Label, set_property

BannerLevel = Literal["error", "warning", "note", "success"]
#: Buttons, by their text.
Actions = Mapping[str, Callable[[], object]]

_LONGEST_MESSAGE = 1200


class Glyph(QWidget):
    """An icon as a widget."""

    def __init__(self, name: str, size: int = 16) -> None:
        super().__init__()
        self._name = name
        self.setFixedSize(size, size)

    def set_icon(self, name: str) -> None:
        self._name = name
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._name:
            with QPainter(self) as painter:
                theme.icon(self._name).paint(painter, self.rect())


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "…"


def _set_buttons(box: QBoxLayout, actions: Actions | None) -> None:
    while (item := box.takeAt(0)) and (former := item.widget()):
        former.hide()
        former.deleteLater()
    for text, action in (actions or {}).items():
        box.addWidget(button(text, action))


class Banner(QFrame):
    """A strip that is hidden until it has something to say."""

    def __init__(self, *, closable: bool = False) -> None:
        super().__init__()
        self._glyph = Glyph("note")
        self._label = Label(wrap=True, selectable=True)
        self._buttons = row(spacing=6)
        layout = row(self._glyph, (self._label, 1), self._buttons, margin=(10, 6, 8, 6))
        if closable:
            layout.addWidget(tool_button("close", "Dismiss", self.hide))
        self.setLayout(layout)
        self.hide()

    @property
    def text(self) -> str:
        return "" if self.isHidden() else self._label.text()

    def show_message(self, text: str, level: BannerLevel = "note", actions: Actions | None = None) -> None:
        self._glyph.set_icon(level)
        self._label.setText(_shortened(text))
        self.setAccessibleName(f"{level}: {self._label.text()}")
        set_property(self, "level", level)
        _set_buttons(self._buttons, actions)
        self.show()


class EmptyState(QWidget):
    """Stands where content would be, and says what to do next."""

    def __init__(
        self, title: str = "", hint: str = "", icon: str = "", actions: Actions | None = None
    ) -> None:
        super().__init__()
        self._glyph = Glyph(icon, 36)
        self.title = Label(role="heading", wrap=True)
        self.hint = Label(role="muted", wrap=True, selectable=True)
        self._buttons = row()
        for label in (self.title, self.hint):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        middle = column(None, row(None, self._glyph, None), self.title, self.hint, spacing=6)
        middle.addLayout(row(None, self._buttons, None, margin=(0, 6, 0, 0)))
        middle.addStretch(1)
        self.setLayout(row(None, (middle, 8), None, margin=8))
        self.show_message(title, hint, icon, actions)

    def show_message(
        self, title: str, hint: str = "", icon: str = "", actions: Actions | None = None
    ) -> None:
        self._glyph.set_icon(icon)
        self._glyph.setHidden(not icon)
        self.title.setText(title)
        self.hint.setText(_shortened(hint))
        _set_buttons(self._buttons, actions)


def _box(parent: QWidget | None, level: BannerLevel, title: str, text: str) -> QMessageBox:
    box = QMessageBox(parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setWindowTitle(title)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setText(_shortened(text))
    box.setIconPixmap(theme.icon(level).pixmap(32, 32))
    return box


def show_error(parent: QWidget | None, title: str, error: object) -> QMessageBox:
    """Returns at once."""
    box = _box(parent, "error", title, str(error))
    box.open()
    return box


def ask(parent: QWidget, title: str, text: str, answers: Actions) -> QMessageBox:
    """Returns at once, and calls the answer that is chosen. The first is the default, and Cancel is added."""
    box = _box(parent, "warning", title, text)
    for index, (label, action) in enumerate(answers.items()):
        role = QMessageBox.ButtonRole.DestructiveRole if index else QMessageBox.ButtonRole.AcceptRole
        choice = box.addButton(label, role)
        choice.clicked.connect(partial(lambda call, *_: call(), action))
        if not index:
            set_property(choice, "role", "primary")
            box.setDefaultButton(choice)
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.open()
    return box
