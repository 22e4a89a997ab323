"""What can be done with a built file: fix or silence a finding, launch a kernel, or test its lock."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QDialog

from inspector.api.workspace.builds import FileBuild
from inspector.model.finding import Finding
from inspector.ui.editor import editing
from inspector.ui.editor.builder import Builder
from inspector.ui.editor.open_file import OpenFile
from inspector.ui.editor.tabs import Tabs
from inspector.ui.launch.launches import Launches
from inspector.ui.workbench import Workbench

if TYPE_CHECKING:
    from inspector.ui.explain.fix_dialog import FixDialog


class FollowUps(QObject):
    #: Carries the `Source`.
    lock_test_requested = Signal(object)

    def __init__(self, workbench: Workbench, tabs: Tabs, builder: Builder, launches: Launches) -> None:
        super().__init__(tabs)
        self._workbench = workbench
        self._tabs, self._launches = tabs, launches
        self._workspace = builder.workspace
        self._pending: tuple[OpenFile, Callable[[FileBuild], object]] | None = None
        builder.built.connect(self._on_built)
        builder.failed.connect(self._on_failed)

    def launch(self, kernel: str | None) -> None:
        self.when_built(partial(self._launches.launch, kernel=kernel))

    def run_program(self, run: Callable[[FileBuild], None]) -> None:
        self.when_built(run)

    def test_lock(self) -> None:
        self.when_built(self._test_lock)

    def fix(self, finding: Finding) -> None:
        from inspector.ui.explain.fix_dialog import FixDialog

        if not finding.edits:
            self._workbench.notify("This problem has no ready edit, so mend it by hand.")
            return
        main_file = self._main_file()
        if not (main_file and (built := main_file.builds.current)):
            self._workbench.notify("The text has changed since this was found. Try again once it is built.")
            return
        if file := self.file_of(finding):
            last = self._launches.last_of(built)
            if last and finding.observed and finding not in last.launched.report.findings:
                last = None  # The whole program showed it, and that launch may be of another kernel.
            dialog = FixDialog(
                self._workbench,
                built.source,
                finding,
                built.settings,
                self._tabs,
                device=built.device,
                launch=last.request if last else None,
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
        main_file = self._main_file()
        if not (main_file and (built := main_file.builds.latest)):
            return None
        if path := built.paths.get(finding.file):
            return self._tabs.open_path(path)
        if finding.file != built.source.name:
            # A whole program's finding may be in another of its sources.
            return (
                self._tabs.open_path(Path(finding.file))
                if Path(finding.file).is_absolute() and Path(finding.file).is_file()
                else None
            )
        self._tabs.setCurrentWidget(main_file)
        return main_file

    def _main_file(self) -> OpenFile | None:
        return self._workspace.main_file(self._tabs.current) if self._tabs.current else None

    def _apply(self, dialog: "FixDialog", file: OpenFile, former: str) -> None:
        if file.edit.text != former:
            self._workbench.notify("The file changed meanwhile, so the fix was not applied.")
        elif dialog.patched is not None:
            editing.replace_text(file.edit.document(), dialog.patched)
            self._workspace.build_if_outdated(self._workspace.main_file(file))
            self._workbench.notify("Fixed. Undo takes it back.")
            file.setFocus()

    def when_built(self, action: Callable[[FileBuild], object]) -> None:
        if file := self._main_file():
            self._pending = file, action
            if file.builds.current:
                self._on_built(file)
            else:
                self._workspace.build_if_outdated(file)

    def _on_built(self, file: OpenFile) -> None:
        pending, self._pending = self._pending, None
        if pending and pending[0] is file and file.builds.latest:
            pending[1](file.builds.latest)

    def _on_failed(self) -> None:
        self._pending = None

    def _test_lock(self, built: FileBuild) -> None:
        self.lock_test_requested.emit(built.source)


def _open(dialog: QDialog) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()
