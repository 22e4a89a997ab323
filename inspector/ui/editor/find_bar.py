"""Find and replace."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QLineEdit, QToolButton, QWidget

from inspector.model.errors import InspectorError
from inspector.model.units import counted
from inspector.ui.editor import editing
from inspector.ui.editor.code_edit import CodeEdit
from inspector.ui.editor.search import Search
from inspector.ui.widgets import Label, button, row, set_property, tool_button, tooltip


def _switch(text: str, name: str) -> QToolButton:
    switch = QToolButton()
    switch.setText(text)
    switch.setCheckable(True)
    switch.setToolTip(tooltip(name))
    switch.setAccessibleName(name)
    return switch


def _field(name: str) -> QLineEdit:
    field = QLineEdit()
    field.setPlaceholderText(name)
    field.setAccessibleName(name)
    return field


class FindBar(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self._edit: CodeEdit | None = None
        self.sought, self.replacement = _field("Find"), _field("Replace with")
        self.match_case, self.whole_words = _switch("Aa", "Match case"), _switch("W", "Whole words")
        self.regular = _switch(".*", "Regular expression")
        self.count = Label(role="muted")
        self.count.setMinimumWidth(self.fontMetrics().horizontalAdvance("000 of 000 "))
        self._replacing = QWidget()
        self._replacing.setLayout(
            row(button("Replace", self.replace), button("Replace All", self.replace_all), None, spacing=4)
        )
        steps = [
            tool_button("up", "Previous match", self.previous),
            tool_button("down", "Next match", self.next),
        ]
        switches = [self.match_case, self.whole_words, self.regular]
        grid = QGridLayout(self)
        grid.setContentsMargins(8, 5, 8, 5)
        grid.setSpacing(4)
        grid.setColumnStretch(0, 1)
        grid.addWidget(self.sought, 0, 0)
        grid.addWidget(self.replacement, 1, 0)
        grid.addLayout(
            row(*switches, self.count, *steps, tool_button("close", "Close", self.dismiss), spacing=2), 0, 1
        )
        grid.addWidget(self._replacing, 1, 1)
        self.sought.textChanged.connect(self._search_again)
        for switch in switches:
            switch.toggled.connect(self._search_again)
        self.hide()

    def attach(self, edit: CodeEdit | None) -> None:
        if self._edit:
            self._edit.show_matches(None)
        self._edit = edit
        self.count.clear()
        if edit is None:
            self.hide()
        elif not self.isHidden():
            self._attempt(CodeEdit.show_matches)

    def open(self, replacing: bool = False) -> None:
        if not self._edit:
            return
        self.replacement.setVisible(replacing)
        self._replacing.setVisible(replacing)
        self.show()
        selected = self._edit.textCursor().selectedText()
        if selected and "\u2029" not in selected and not self.regular.isChecked():
            self.sought.setText(selected)
        self._search_again()
        self.sought.selectAll()
        self.sought.setFocus()

    def dismiss(self) -> None:
        self.hide()
        if self._edit:
            self._edit.show_matches(None)
            self._edit.setFocus()

    def next(self) -> None:
        self._step(1)

    def previous(self) -> None:
        self._step(-1)

    def replace(self) -> None:
        """Replaces the match that is selected, and selects the next."""
        self._attempt(self._replace_selected)

    def replace_all(self) -> None:
        self._attempt(self._replace_all)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        elif event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif self.focusWidget() is self.replacement:
            self.replace()
        else:
            self._step(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)

    def _attempt(self, action: Callable[[CodeEdit, Search], None]) -> None:
        set_property(self.sought, "invalid", False)
        self.count.setToolTip("")
        self.count.clear()
        if not self._edit:
            return
        if not self.sought.text():
            self._edit.show_matches(None)
            return
        try:
            search = Search(
                self.sought.text(),
                regular=self.regular.isChecked(),
                match_case=self.match_case.isChecked(),
                whole_words=self.whole_words.isChecked(),
            )
            action(self._edit, search)
        except InspectorError as error:
            self._edit.show_matches(None)
            set_property(self.sought, "invalid", True)
            self.count.setText("Bad pattern")
            self.count.setToolTip(tooltip(str(error)))

    def _search_again(self) -> None:
        self._step(0)

    def _step(self, direction: int) -> None:
        self._attempt(partial(self._select, direction=direction))

    def _replace_selected(self, edit: CodeEdit, search: Search) -> None:
        cursor = edit.textCursor()
        selected = cursor.selectedText().replace("\u2029", "\n")
        text = search.replacement_at(edit.text, _offset(edit), selected, self.replacement.text())
        if text is not None:
            cursor.insertText(text)
        self._select(edit, search, 0)

    def _replace_all(self, edit: CodeEdit, search: Search) -> None:
        text, count = search.replace_all(edit.text, self.replacement.text())
        editing.replace_text(edit.document(), text)
        self.count.setText(f"{count:,} replaced")

    def _select(self, edit: CodeEdit, search: Search, direction: int) -> None:
        """A direction of 0 keeps a match that starts at the cursor. The search wraps at both ends."""
        text = edit.text
        spans = search.spans(text)
        if not self.isHidden():
            edit.show_matches(search)
        if not spans:
            set_property(self.sought, "invalid", True)
            self.count.setText(counted(0, "match", "matches"))
            return
        past = direction > 0 and edit.textCursor().hasSelection()
        index = (bisect_left(spans, (_offset(edit) + past, 0)) - (direction < 0)) % len(spans)
        start, end = (editing.units(text[:offset]) for offset in spans[index])
        edit.setTextCursor(editing.span(edit.document(), start, end))
        self.count.setText(f"{index + 1:,} of {len(spans):,}")


def _offset(edit: CodeEdit) -> int:
    """Where the selection starts, in characters."""
    return len(editing.span(edit.document(), 0, edit.textCursor().selectionStart()).selectedText())
