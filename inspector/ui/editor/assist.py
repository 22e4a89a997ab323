"""Completion, hover and go-to-definition in the text area, from the code that the language server uses."""

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from PySide6.QtCore import QObject, QPoint, QTimer
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QMenu, QToolTip

from inspector.api.workspace.scheduler import Workspace
from inspector.model.errors import InspectorError
from inspector.model.finding import Span
from inspector.model.progress import CancelToken
from inspector.ui import theme
from inspector.ui.editor import editing
from inspector.ui.editor.follow_ups import FollowUps
from inspector.ui.editor.open_file import OpenFile
from inspector.ui.editor.tabs import Tabs
from inspector.ui.tasks import Task
from inspector.ui.widgets import menu_text, tooltip
from inspector.ui.workbench import Workbench

if TYPE_CHECKING:
    from inspector.api.assist.answers import Completion, Description

_PAUSE_MS = 150
#: The list opens by itself after three letters of a name, or before a member's.
_INVITING = re.compile(r"(?:(?<![\w.])[A-Za-z_]\w{2,}|[A-Za-z_\]]\d*(?:\.|->|::)\w*)$")
#: Reading a longer file after each word would hold up typing, so there the list must be asked for.
_LONGEST_UNASKED = 100_000


class Assist(QObject):
    def __init__(
        self, workbench: Workbench, tabs: Tabs, workspace: Workspace[OpenFile], follow_ups: FollowUps
    ) -> None:
        super().__init__(tabs)
        self._workbench, self._tabs, self._workspace, self._follow_ups = (
            workbench,
            tabs,
            workspace,
            follow_ups,
        )
        self._completing, self._hovering, self._finding = Task(self), Task(self), Task(self)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(partial(self.complete, is_asked_for=False))
        tabs.opened.connect(self._attach)
        for signal in (tabs.currentChanged, tabs.closed):
            signal.connect(self._forget)

    def complete(self, *, is_asked_for: bool = True) -> None:
        def offer(found: "list[Completion] | None") -> None:
            if file and file.edit.textCursor().position() == cursor.position():
                typed = re.split(r"\W", editing.around(cursor)[0])[-1]
                is_complete = not is_asked_for and any(each.name == typed for each in found or ())
                file.edit.completions.offer([] if is_complete else found or [], is_asked_for=is_asked_for)

        if file := self._tabs.current:
            cursor = file.edit.textCursor()
            self._ask(self._completing, "completions", file, cursor, offer)

    def go_to_definition(self, cursor: QTextCursor | None = None) -> None:
        if file := self._tabs.current:
            self._ask(
                self._finding, "definition", file, cursor or file.edit.textCursor(), partial(self._go, file)
            )

    def _attach(self, file: OpenFile) -> None:
        file.edit.typed.connect(partial(self._on_typed, file))
        file.edit.hovered.connect(partial(self._hover, file))
        file.edit.definition_requested.connect(self.go_to_definition)
        file.edit.menu_opening.connect(partial(self._extend_menu, file))

    def _forget(self) -> None:
        self._pause.stop()
        for task in (self._completing, self._hovering, self._finding):
            task.cancel()

    def _ask(
        self, task: Task, question: str, file: OpenFile, cursor: QTextCursor, on_answer: Callable[[Any], None]
    ) -> None:
        version = self._workspace.version_of(file)
        if built := self._workspace.main_file(file).builds.latest:
            version = replace(version, device=version.device or built.device, api=built.source.api)
        line, column = cursor.blockNumber() + 1, len(editing.around(cursor)[0]) + 1

        def work(token: CancelToken) -> Any:
            # The editor takes text before the front end has loaded.
            from inspector.api.assist.cursor import Cursor

            place = Cursor.at(version, line, column, token)
            return getattr(import_module("inspector.api.assist.answers"), question)(place) if place else None

        task.start(work, on_answer, lambda _: None)

    def _on_typed(self, file: OpenFile) -> None:
        self._completing.cancel()
        before = editing.around(file.edit.textCursor())[0][-200:]
        if _INVITING.search(before) and file.length < _LONGEST_UNASKED and file.edit.hasFocus():
            self._pause.start()
        else:
            self._pause.stop()

    def _hover(self, file: OpenFile, position: QPoint) -> None:
        def show(found: "Description | None") -> None:
            if found and file.edit.viewport().underMouse():
                parts = [f"`{found.form}`", *found.paragraphs, file.edit.describe_line(position)]
                text = tooltip("\n\n".join(filter(None, parts)))
                QToolTip.showText(file.edit.viewport().mapToGlobal(position), text, file.edit)

        cursor = file.edit.cursorForPosition(position)
        if not cursor.atBlockEnd():
            self._ask(self._hovering, "hover", file, cursor, show)

    def _go(self, file: OpenFile, span: Span | None) -> None:
        if span is None:
            self._workbench.notify("This is not declared in the file or in its own headers.")
            return
        try:
            file = file if span.file == file.name else self._tabs.open_path(Path(span.file))
        except InspectorError as error:
            self._workbench.notify(str(error))
            return
        file.edit.go_to(span.line, span.column)
        file.setFocus()

    def _extend_menu(self, file: OpenFile, menu: QMenu, cursor: QTextCursor) -> None:
        """Puts our actions before the usual ones."""
        usual = menu.actions()
        for finding in file.edit.findings_by_line().get(cursor.blockNumber() + 1, [])[:3]:
            if finding.edits:
                title = f"&Fix {menu_text(finding.code)}…"
                menu.addAction(theme.icon("fix"), title, partial(self._follow_ups.fix, finding))
            if finding.severity != "error" or finding.observed:
                title = f"Silence {menu_text(finding.code)} with a Comment"
                menu.addAction(title, partial(self._follow_ups.silence, finding))
        menu.addAction("Go to &Definition\tF12", partial(self.go_to_definition, cursor))
        menu.addSeparator()
        menu.addActions(usual)
