"""The list of names that stands under the cursor. The text area keeps the focus, and hands it its keys."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QTreeWidget, QTreeWidgetItem

from inspector.ui import theme
from inspector.ui.widgets import Label, column

if TYPE_CHECKING:
    from inspector.api.assist.answers import Completion

_MOST_ITEMS, _ROWS, _WIDTH = 200, 7, 520
_STEPS = {Qt.Key.Key_Down: 1, Qt.Key.Key_Up: -1}


class CompletionList(QFrame):
    #: Carries the name.
    accepted = Signal(str)

    def __init__(self, edit: QPlainTextEdit) -> None:
        super().__init__(edit)
        self._edit = edit
        self.shown: list[Completion] = []
        #: The user asked for the list or moved in it. Until then, Enter still breaks the line.
        self._is_engaged = False
        self.setObjectName("completions")
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.names = QTreeWidget(columnCount=2)
        self.names.setHeaderHidden(True)
        self.names.setRootIsDecorated(False)
        self.names.setUniformRowHeights(True)
        self.names.setAccessibleName("Completions")
        self.names.setProperty("flat", True)
        self.names.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.names.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.names.currentItemChanged.connect(self._describe)
        self.names.itemClicked.connect(self._accept)
        self.about = Label(role="muted", wrap=True)
        self.about.setContentsMargins(8, 4, 8, 6)
        self.setLayout(column(self.names, self.about, spacing=0, margin=(1, 1, 1, 1)))
        self.hide()

    def offer(self, completions: "list[Completion]", *, is_asked_for: bool) -> None:
        self.shown, self._is_engaged = completions[:_MOST_ITEMS], is_asked_for
        self.names.clear()
        for each in self.shown:
            item = QTreeWidgetItem(
                self.names, [each.name, "not on this device" if each.is_lacking else each.description.form]
            )
            item.setFont(0, theme.monospace_font())
            item.setForeground(1, theme.colour("warning" if each.is_lacking else "muted"))
        self.setVisible(bool(self.shown))
        if first := self.names.topLevelItem(0):
            self.names.resizeColumnToContents(0)
            self.raise_()
            self.names.setCurrentItem(first)

    def takes(self, event: QKeyEvent) -> bool:
        """Acts on a key that is the list's."""
        key = Qt.Key(event.key())
        if self.isHidden() or event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier:
            return False
        if key in _STEPS:
            self._is_engaged = True
            if item := self.names.topLevelItem(
                (self.names.currentIndex().row() + _STEPS[key]) % len(self.shown)
            ):
                self.names.setCurrentItem(item)
        elif key == Qt.Key.Key_Tab or (self._is_engaged and key in (Qt.Key.Key_Return, Qt.Key.Key_Enter)):
            self._accept()
        elif key == Qt.Key.Key_Escape:
            self.hide()
        else:
            return False
        return True

    def _accept(self) -> None:
        self.hide()
        self.accepted.emit(self.shown[self.names.currentIndex().row()].name)

    def _describe(self, item: QTreeWidgetItem | None) -> None:
        if item is None or not 0 <= (row := self.names.indexOfTopLevelItem(item)) < len(self.shown):
            return
        text = " ".join(self.shown[row].description.paragraphs).replace("`", "")
        self.about.setText(text)
        self.about.setVisible(bool(text))
        area, cursor = self._edit.rect(), self._edit.cursorRect().translated(self._edit.viewport().pos())
        width = min(_WIDTH, area.width())
        rest, step = (self.about.heightForWidth(width - 2) if text else 0) + 4, self.names.sizeHintForRow(0)
        above, below = cursor.top() - 2, area.bottom() - cursor.bottom() - 2
        wanted = min(len(self.shown), _ROWS)
        is_below = below >= min(rest + wanted * step, above)
        # The editor cuts off what leaves it, so in a low one the list has fewer rows.
        rows = max(min(wanted, ((below if is_below else above) - rest) // step), 1)
        self.names.setFixedHeight(rows * step + 2)
        self.names.scrollToItem(item)
        height = rest + rows * step
        top = cursor.bottom() + 2 if is_below else above - height
        self.setGeometry(max(min(cursor.left() - 24, area.width() - width), 0), top, width, height)
