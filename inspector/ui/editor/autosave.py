"""Keeps drafts of unsaved text, remembers the open files, and watches them on disk."""

import contextlib
from functools import partial
from pathlib import Path

import msgspec
from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from inspector.api.workspace.choices import Choices
from inspector.model.errors import InspectorError
from inspector.model.source import Source, language_of
from inspector.model.units import counted
from inspector.ui.editor.drafts import Drafts
from inspector.ui.editor.open_file import OpenFile
from inspector.ui.editor.tabs import Tabs
from inspector.ui.settings import Settings
from inspector.ui.tasks import on_ui_thread

#: The most typing that a crash can cost.
DRAFT_DELAY_MS = 400
#: Another program's save is often several writes and a rename.
_SETTLING_MS = 150
_LONGEST_REMEMBERED_TEXT = 50_000


class _SavedTab(msgspec.Struct, omit_defaults=True):
    """A tab, as the settings hold it."""

    title: str
    key: str
    path: str | None = None
    #: This is the text of an untouched example, which has neither a file nor a draft.
    text: str | None = None
    line: int = 1
    current: bool = False
    choices: Choices = Choices()
    #: This is set only where the user chose the encoding.
    encoding: str | None = None


class Autosave(QObject):
    #: A message and its level.
    announced = Signal(str, str)
    #: Carries the path of a header that changed on disk.
    header_changed = Signal(object)

    def __init__(self, tabs: Tabs, settings: Settings) -> None:
        super().__init__(tabs)
        self._tabs = tabs
        self._settings = settings
        folder = settings.folder / "drafts" if settings.folder else None
        self._drafts = Drafts(
            folder, lambda error: on_ui_thread(partial(self.announced.emit, str(error), "warning"))
        )
        self._unkept: set[OpenFile] = set()
        self._touched: set[Path] = set()
        self._restored = False
        self._draft_timer = QTimer(self, singleShot=True, interval=DRAFT_DELAY_MS)
        self._draft_timer.timeout.connect(self._keep)
        self._disk_timer = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._disk_timer.timeout.connect(self._look_at_touched)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._on_touched)
        tabs.opened.connect(self._on_opened)
        tabs.saved.connect(self.note_change)
        tabs.closed.connect(self._on_closed)

    def restore(self) -> None:
        drafts, problems = self._drafts.recover()
        recovered, current = len(drafts), None
        for tab in self._remembered():
            with contextlib.suppress(InspectorError):  # The file may have been deleted since.
                if tab.key in drafts:
                    file = self._tabs.open_draft(tab.key, drafts.pop(tab.key), tab.choices)
                elif tab.path and all(draft.path != tab.path for draft in drafts.values()):
                    file = self._tabs.open_path(Path(tab.path), tab.choices, tab.encoding)
                elif tab.text:
                    source = Source(name=tab.title, text=tab.text, api=language_of(tab.title, tab.text))
                    file = self._tabs.open_source(source, tab.choices)
                else:
                    continue
                file.encoding_is_chosen = tab.encoding is not None
                file.edit.go_to(tab.line)
                current = file if tab.current else current
        for key, draft in drafts.items():
            current = self._tabs.open_draft(key, draft, None)
        if current:
            self._tabs.setCurrentWidget(current)
        self._restored = True
        if problems:
            self.announced.emit(" ".join(problems), "warning")
        elif recovered:
            self.announced.emit(
                f"The editor has brought back unsaved text in {counted(recovered, 'file')}.", "note"
            )

    def note_change(self, file: OpenFile) -> None:
        self._unkept.add(file)
        if not self._draft_timer.isActive():  # Steady typing must not keep postponing the draft.
            self._draft_timer.start()

    def keep_now(self) -> bool:
        """Says whether all unsaved text is safe on disk."""
        self._keep()
        return self._drafts.wait()

    def close(self) -> None:
        self._keep()
        self._draft_timer.stop()
        self._drafts.close()

    def check_disk(self) -> None:
        """Network file systems tell watchers nothing, so the window also asks when it comes to the front."""
        for file in self._tabs.files:
            file.check_disk()
        self.watch_files()

    def watch_files(self) -> None:
        """A file that was replaced, as most editors save, has to be added again."""
        files = self._tabs.files
        headers = [path for file in files for path in file.builds.header_paths]
        wanted = {str(path) for path in [*(file.path for file in files), *headers] if path}
        watched = set(self._watcher.files())
        if watched - wanted:
            self._watcher.removePaths(list(watched - wanted))
        if present := [path for path in wanted - watched if Path(path).exists()]:
            self._watcher.addPaths(present)

    def _remembered(self) -> list[_SavedTab]:
        try:
            return msgspec.convert(self._settings.get("open_files", []), list[_SavedTab])
        except msgspec.ValidationError:
            return []

    def _on_opened(self, file: OpenFile) -> None:
        file.edited.connect(partial(self.note_change, file))
        file.state_changed.connect(partial(self.note_change, file))
        self.note_change(file)

    def _on_closed(self, file: OpenFile) -> None:
        self._unkept.discard(file)
        self._drafts.keep(file.key, None)
        self._draft_timer.start()

    def _keep(self) -> None:
        while self._unkept:
            file = self._unkept.pop()
            self._drafts.keep(file.key, file.draft())
        if self._restored:
            self._settings.set(
                "open_files", msgspec.to_builtins([self._describe(file) for file in self._tabs.files])
            )
        self.watch_files()

    def _describe(self, file: OpenFile) -> _SavedTab:
        small = file.edit.document().characterCount() < _LONGEST_REMEMBERED_TEXT
        return _SavedTab(
            title=file.title,
            key=file.key,
            path=str(file.path) if file.path else None,
            text=file.edit.text if small and not file.path and not file.modified else None,
            line=file.edit.line,
            current=file is self._tabs.current,
            choices=file.choices,
            encoding=file.stored_as.encoding if file.encoding_is_chosen else None,
        )

    def _on_touched(self, path: str) -> None:
        self._touched.add(Path(path))
        self._watcher.removePath(path)
        self._disk_timer.start()

    def _look_at_touched(self) -> None:
        while self._touched:
            path = self._touched.pop()
            if file := self._tabs.showing(path):
                file.check_disk()
            else:
                self.header_changed.emit(path)
        self.watch_files()
