"""Joins a `Workspace`, which decides when files are built, to the server's documents and to asyncio."""

import asyncio
import contextlib
import re
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from inspector.api.project import command_for
from inspector.api.workspace.choices import Choices
from inspector.api.workspace.scheduler import BuildState, Workspace
from inspector.model.device import Api, Device
from inspector.model.errors import Cancelled, InspectorError
from inspector.model.progress import CancelToken
from inspector.model.source import HEADER_SUFFIXES, has_own_suffix, language_of
from inspector.worker.machine import Machine

ResultT = TypeVar("ResultT")

_KERNEL_WORD = re.compile(r"\b(?:__global__|__device__|__kernel|kernel\s+void)\b")


class Document:
    """An open file. Its text has plain line ends, whatever the editor sent."""

    def __init__(self, uri: str, path: Path | None, text: str, version: int) -> None:
        self.uri, self.path = uri, path
        self.builds, self.choices = BuildState(), Choices()
        self.modified = True
        self.take(text, version)

    def take(self, text: str, version: int) -> None:
        self.version, self.line_end = version, "\r\n" if "\r\n" in text else "\n"
        self.text = text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff")

    @property
    def name(self) -> str:
        return str(self.path) if self.path else "untitled"

    @property
    def length(self) -> int:
        return len(self.text)

    @property
    def api(self) -> Api:
        return language_of(self.name, self.text)

    @property
    def is_header(self) -> bool:
        return Path(self.name).suffix.lower() in HEADER_SUFFIXES

    @property
    def has_device_code(self) -> bool:
        """An editor sends all its C++ and Python, and most of that is none of our business."""
        return has_own_suffix(self.name) or bool(_KERNEL_WORD.search(self.text))


class _AsyncioLoop:
    def time(self) -> float:
        return time.monotonic()

    def call_later(self, seconds: float, callback: Callable[[], None]) -> object:
        return asyncio.get_running_loop().call_later(seconds, callback)

    def run_in_thread(
        self, work: Callable[[CancelToken], ResultT], on_done: Callable[[ResultT | InspectorError], None]
    ) -> Callable[[], None]:
        token = CancelToken()

        def run() -> ResultT | InspectorError:
            try:
                return work(token)
            except InspectorError as error:
                return error
            except Cancelled:
                return InspectorError("The build was stopped.")
            except Exception as error:  # The workspace waits for an answer, whatever went wrong.
                return InspectorError(f"Kernel Inspector has a fault of its own: {error!r}")

        future = asyncio.get_running_loop().run_in_executor(None, run)
        future.add_done_callback(
            lambda done: None if token.cancelled or done.cancelled() else on_done(done.result())
        )
        return token.cancel


class Session:
    """The workspace's `Editor`."""

    builds_while_typing = True

    def __init__(
        self,
        machine: Machine,
        devices: dict[Api, Device],
        on_built: Callable[[Document], None],
        on_failed: Callable[[Document, InspectorError], None],
    ) -> None:
        """`devices` are those that the user named. For another language, each file's project chooses."""
        self.machine, self._devices = machine, devices
        self._on_built, self._on_failed = on_built, on_failed
        self.documents: dict[str, Document] = {}
        self.workspace: Workspace[Document] = Workspace(self, _AsyncioLoop())
        self._databases_being_read = 0

    @property
    def files(self) -> list[Document]:
        return list(self.documents.values())

    @property
    def awaits_devices(self) -> bool:
        return self._databases_being_read > 0

    def device_for(self, api: Api) -> Device | None:
        return self._devices.get(api)

    def machine_for(self, device: Device | None) -> Machine:
        return self.machine

    def on_built(self, file: Document) -> None:
        self._on_built(file)

    def on_failed(self, file: Document, error: InspectorError) -> None:
        self._on_failed(file, error)

    def on_activity_changed(self) -> None:
        pass

    def is_ours(self, document: Document) -> bool:
        return document.has_device_code or bool(
            document.builds.latest or self.workspace.includers(document.path)
        )

    async def configure(self, document: Document) -> None:
        """Takes the file's options from its project's compilation database, and builds it."""
        self._databases_being_read += 1
        try:
            document.choices = await asyncio.to_thread(_choices_for, document.path)
        finally:
            self._databases_being_read -= 1
        if document.uri in self.documents and self.is_ours(document):
            self.workspace.rebuild(self.workspace.main_file(document))


def _choices_for(path: Path | None) -> Choices:
    """The project's own compiler, and the options that could run a program, are never used."""
    with contextlib.suppress(InspectorError):  # A build tool may be writing the database just now.
        if path and (command := command_for(path)):
            options = [*command.harmless_options, *(f"-arch={name}" for name in command.architectures[-1:])]
            return Choices(options=shlex.join(options), built_by_nvcc=bool(command.nvcc))
    return Choices()
