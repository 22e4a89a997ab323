"""What can be done with a built file: fix or silence a finding, launch a kernel, or test its lock."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QDialog

from inspector.api.workspace import Outcome
from inspector.model.finding import Finding
from inspector.ui.editor import editing
from inspector.ui.editor.builder import Builder
from inspector.ui.editor.open_file import OpenFile
from inspector.ui.editor.tabs import Tabs
from inspector.ui.workbench import Workbench

if TYPE_CHECKING:
    from inspector.ui.explain.fix_dialog import FixDialog


class FollowUps(QObject):
    #: Carries the `Source`.
    lock_test_requested = Signal(object)

    def __init__(self, workbench: Workbench, tabs: Tabs, builder: Builder) -> None:
        super().__init__(tabs)
        self._workbench = workbench
        self._tabs = tabs
        self._builder = builder
        self._pending: tuple[OpenFile, Callable[[Outcome], None]] | None = None
        builder.built.connect(self._on_built)
        builder.failed.connect(self._on_failed)

    def launch(self, kernel: str | None) -> None:
        self._when_built(partial(self._launch, kernel))

    def test_lock(self) -> None:
        self._when_built(self._test_lock)

    def fix(self, finding: Finding) -> None:
        from inspector.ui.explain.fix_dialog import FixDialog

        subject = self._subject()
        if not (subject and subject.outcome and subject.built_revision == subject.revision):
            self._workbench.notify("The text has changed since this was found. Try again once it is built.")
            return
        outcome = subject.outcome
        if file := self.file_of(finding):
            dialog = FixDialog(
                self._workbench, outcome.source, finding, outcome.settings, self._tabs, device=outcome.device
            )
            dialog.accepted.connect(partial(self._apply, dialog, file, file.edit.text))
            _open(dialog)

    def silence(self, finding: Finding) -> None:
        from inspector.checks.silence import comment_for

        if file := self.file_of(finding):
            file.edit.go_to_finding(finding)
            editing.insert_above(file.edit.textCursor(), comment_for(finding.code))

    def file_of(self, finding: Finding) -> OpenFile | None:
        """Brings the finding's file to the front, and opens it if it is one of the user's headers."""
        subject = self._subject()
        if not (subject and subject.outcome):
            return None
        if path := subject.outcome.paths.get(finding.file):
            return self._tabs.open_path(path)
        if finding.file != subject.outcome.source.name:
            return None
        self._tabs.setCurrentWidget(subject)
        return subject

    def _subject(self) -> OpenFile | None:
        return self._builder.subject(self._tabs.current) if self._tabs.current else None

    def _apply(self, dialog: "FixDialog", file: OpenFile, former: str) -> None:
        if file.edit.text != former:
            self._workbench.notify("The file changed meanwhile, so the fix was not applied.")
        elif dialog.patched is not None:
            editing.replace_text(file.edit.document(), dialog.patched)
            self._builder.ask(self._builder.subject(file))
            self._workbench.notify("Fixed. Undo takes it back.")
            file.setFocus()

    def _when_built(self, action: Callable[[Outcome], None]) -> None:
        if file := self._subject():
            self._pending = file, action
            if file.built_revision == file.revision:
                self._on_built(file)
            else:
                self._builder.ask(file)

    def _on_built(self, file: OpenFile) -> None:
        pending, self._pending = self._pending, None
        if pending and pending[0] is file and file.outcome:
            pending[1](file.outcome)

    def _on_failed(self) -> None:
        self._pending = None

    def _launch(self, kernel: str | None, outcome: Outcome) -> None:
        from inspector.ui.launch.dialog import LaunchDialog

        dialog = LaunchDialog(self._workbench, outcome.source, outcome.settings, self._tabs, kernel=kernel)
        if subject := self._subject():
            dialog.line_chosen.connect(lambda _: self._tabs.setCurrentWidget(subject))
            dialog.line_chosen.connect(subject.edit.go_to)
        _open(dialog)

    def _test_lock(self, outcome: Outcome) -> None:
        self.lock_test_requested.emit(outcome.source)


def _open(dialog: QDialog) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()
