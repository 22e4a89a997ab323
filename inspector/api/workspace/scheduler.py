"""Decides when each open file is built, and drops the results that are out of date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from inspector.api.workspace.builds import (
    FileBuild,
    FileVersion,
    awaits_nvcc,
    build_quickly,
    rebuild_with_nvcc,
)
from inspector.api.workspace.choices import Choices
from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.worker.machine import Machine

# All times are in seconds.
TYPING_PAUSE = 0.3
#: Analysing a long file competes with typing for the interpreter, so it waits for a longer pause.
_CHARACTERS_PER_SECOND, LONGEST_PAUSE = 250_000, 1.0
#: Cancelling kills the worker and its precompiled headers, so an outdated build gets this long to finish.
PATIENCE = 4.0
#: nvcc takes seconds, so it starts only after this much longer with no typing.
NVCC_PAUSE = 0.7
#: Arrow keys pass over many devices, and a listing may end at any moment.
_DEVICE_PAUSE = 0.1


class BuildState:
    """What the workspace knows of one file."""

    def __init__(self) -> None:
        #: The last build that finished while it was still wanted. The file may have changed since.
        self.latest: FileBuild | None = None
        #: Counts the changes that outdate a build.
        self.revision = 0
        self.built_revision = -1

    @property
    def current(self) -> FileBuild | None:
        """The latest build, unless something has changed since."""
        return self.latest if self.built_revision == self.revision else None

    @property
    def header_paths(self) -> list[Path]:
        return list(self.latest.paths.values()) if self.latest else []


class WorkspaceFile(Protocol):
    """An open file. The editor keeps its text, which is read only when a build starts."""

    builds: BuildState
    choices: Choices
    path: Path | None

    @property
    def name(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def length(self) -> int: ...
    @property
    def api(self) -> Api: ...
    @property
    def modified(self) -> bool: ...
    @property
    def is_header(self) -> bool: ...


FileT = TypeVar("FileT", bound=WorkspaceFile)
ResultT = TypeVar("ResultT")


class Editor(Protocol[FileT]):
    """What a workspace asks of the editor that it serves, and what it tells it."""

    @property
    def files(self) -> Sequence[FileT]: ...
    @property
    def builds_while_typing(self) -> bool: ...

    @property
    def awaits_devices(self) -> bool:
        """No device is chosen yet, and a listing is under way that will choose one."""

    def device_for(self, api: Api) -> Device | None:
        """None leaves the choice to `resolve_device`."""

    def machine_for(self, device: Device | None) -> Machine: ...
    def on_built(self, file: FileT) -> None: ...
    def on_failed(self, file: FileT, error: InspectorError) -> None: ...

    def on_activity_changed(self) -> None:
        """`Workspace.building` or `Workspace.running_nvcc` may have changed."""


class EventLoop(Protocol):
    """The editor's loop. The workspace is used on that loop's thread alone, and is called back there."""

    def time(self) -> float: ...
    def call_later(self, seconds: float, callback: Callable[[], None], /) -> object: ...

    def run_in_thread(
        self, work: Callable[[CancelToken], ResultT], on_done: Callable[[ResultT | InspectorError], None]
    ) -> Callable[[], None]:
        """Gives a function that cancels the work, after which `on_done` is not called."""


class _Countdown:
    """Calls back once, when the time that was given last has passed."""

    def __init__(self, loop: EventLoop, callback: Callable[[], None]) -> None:
        self._loop, self._callback = loop, callback
        self._ticket: object | None = None

    @property
    def running(self) -> bool:
        return self._ticket is not None

    def start(self, seconds: float) -> None:
        self._ticket = object()
        self._loop.call_later(seconds, partial(self._expire, self._ticket))

    def stop(self) -> None:
        self._ticket = None

    def _expire(self, ticket: object) -> None:
        if ticket is self._ticket:
            self._ticket = None
            self._callback()


@dataclass
class _RunningBuild(Generic[FileT]):
    file: FileT
    revision: int
    started: float
    cancel: Callable[[], None]


class Workspace(Generic[FileT]):
    """Runs one quick build at a time, for the file that was asked for last, and then lets nvcc follow."""

    def __init__(self, editor: Editor[FileT], loop: EventLoop) -> None:
        self._editor = editor
        self._loop = loop
        self._waiting: list[FileT] = []
        self._running: _RunningBuild[FileT] | None = None
        self._pause = _Countdown(loop, self._start_next)
        self._for_nvcc: FileT | None = None
        self._cancel_nvcc: Callable[[], None] | None = None
        self._nvcc_pause = _Countdown(loop, self._start_nvcc)

    @property
    def building(self) -> bool:
        return self._running is not None

    @property
    def running_nvcc(self) -> bool:
        return self._cancel_nvcc is not None

    @property
    def idle(self) -> bool:
        return not (self._running or self._waiting) and self._for_nvcc is None

    def includers(self, path: Path | None) -> list[FileT]:
        return [file for file in self._editor.files if path in file.builds.header_paths]

    def main_file(self, file: FileT) -> FileT:
        """A header is built as part of an open file that includes it. Any other file is built alone."""
        return next(iter(self.includers(file.path)), file) if file.is_header else file

    def text_changed(self, file: FileT) -> None:
        """Outdates the file and those that include it, and builds them after a pause."""
        includers = self.includers(file.path)
        for each in (file, *includers):
            each.builds.revision += 1
        self._stop_nvcc()
        if self._editor.builds_while_typing:
            pause = min(max(file.length / _CHARACTERS_PER_SECOND, TYPING_PAUSE), LONGEST_PAUSE)
            for each in (*reversed(includers), self.main_file(file)):
                self.build_if_outdated(each, pause)

    def header_changed(self, path: Path) -> None:
        """The header changed on disk."""
        for file in self.includers(path):
            self.text_changed(file)

    def choices_changed(self, file: FileT) -> None:
        self.rebuild(file, TYPING_PAUSE)

    def device_changed(self, shown: FileT | None) -> None:
        """Outdates every file. Only the one that is shown is built now."""
        for file in self._editor.files:
            file.builds.revision += 1
        if shown is not None:
            self.build_if_outdated(shown, _DEVICE_PAUSE)

    def saved(self, file: FileT) -> None:
        """Under a new name it may have another language, and other headers beside it."""
        if file.builds.latest is None or file.builds.latest.source.name != file.name:
            self.text_changed(file)

    def closed(self, file: FileT) -> None:
        """Its unsaved text is gone, so the files that include it go back to what is on disk."""
        self._stop_waiting(file)
        if file.path and file.modified:
            self.header_changed(file.path)

    def rebuild(self, file: FileT, delay: float = 0) -> None:
        file.builds.revision += 1
        self.build_if_outdated(file, delay)

    def build_if_outdated(self, file: FileT, delay: float = 0) -> None:
        """Puts the file first in the queue."""
        self._stop_waiting(file)
        self._waiting.insert(0, file)
        self._pause.start(delay)
        if not file.builds.current:
            self._stop_nvcc()
        elif file is not self._for_nvcc:
            self._offer_to_nvcc(file)

    def stop(self) -> None:
        self._waiting.clear()
        self._stop_nvcc()
        if running := self._running:
            self._running = None
            running.cancel()
            self._editor.on_activity_changed()
            self._editor.on_failed(running.file, InspectorError("The build was stopped."))

    def _stop_waiting(self, file: FileT) -> None:
        self._waiting = [each for each in self._waiting if each is not file]

    def _is_wanted(self, file: FileT, revision: int) -> bool:
        return file.builds.revision == revision and file in self._editor.files

    def version_of(self, file: FileT) -> FileVersion:
        api = file.api
        device = self._editor.device_for(api)
        others = (each for each in self._editor.files if each.path and each.modified and each is not file)
        return FileVersion(
            name=file.name,
            text=file.text,
            api=api,
            choices=file.choices,
            unsaved={str(each.path): each.text for each in others},
            device=device,
            machine=self._editor.machine_for(device),
        )

    def _start_next(self) -> None:
        self._waiting = [file for file in self._waiting if not file.builds.current]
        if not self._waiting:
            return
        now, running = self._loop.time(), self._running
        if running and (self._is_wanted(running.file, running.revision) or now - running.started < PATIENCE):
            self._pause.start(TYPING_PAUSE)
            return
        if self._editor.awaits_devices:
            self._pause.start(_DEVICE_PAUSE)
            return
        if running:
            running.cancel()
        file = self._waiting.pop(0)
        revision = file.builds.revision
        work = partial(build_quickly, self.version_of(file))
        cancel = self._loop.run_in_thread(work, partial(self._finish, file, revision))
        self._running = _RunningBuild(file, revision, now, cancel)
        self._editor.on_activity_changed()

    def _finish(self, file: FileT, revision: int, result: FileBuild | InspectorError) -> None:
        self._running = None
        self._editor.on_activity_changed()
        # A file that has changed meanwhile is being typed in, so its pause is left to run out.
        if self._waiting and (file.builds.revision == revision or not self._pause.running):
            self._pause.start(0)
        if not self._is_wanted(file, revision):
            return
        if isinstance(result, FileBuild):
            file.builds.latest, file.builds.built_revision = result, revision
            self._offer_to_nvcc(file)
            self._editor.on_built(file)
        else:
            self._stop_waiting(file)
            self._editor.on_failed(file, result)

    def _offer_to_nvcc(self, file: FileT) -> None:
        if file.builds.latest and awaits_nvcc(file.builds.latest):
            self._stop_nvcc()
            self._for_nvcc = file
            self._nvcc_pause.start(NVCC_PAUSE)

    def _stop_nvcc(self) -> None:
        self._for_nvcc = None
        self._nvcc_pause.stop()
        if cancel := self._cancel_nvcc:
            self._cancel_nvcc = None
            cancel()
            self._editor.on_activity_changed()

    def _start_nvcc(self) -> None:
        file = self._for_nvcc
        if file is None or file not in self._editor.files or not (quick := file.builds.latest):
            self._for_nvcc = None
            return
        work = partial(rebuild_with_nvcc, quick, self._editor.machine_for(quick.device))
        finish = partial(self._finish_nvcc, file, file.builds.revision)
        self._cancel_nvcc = self._loop.run_in_thread(work, finish)
        self._editor.on_activity_changed()

    def _finish_nvcc(self, file: FileT, revision: int, result: FileBuild | InspectorError | None) -> None:
        self._for_nvcc = self._cancel_nvcc = None
        self._editor.on_activity_changed()
        if result is None or not self._is_wanted(file, revision):
            return
        if isinstance(result, FileBuild):
            file.builds.latest = result
            self._editor.on_built(file)
        else:
            self._editor.on_failed(file, result)
