"""Joins a `Workspace`, which decides when files are built, to the window and to Qt's event loop."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from inspector.api.workspace.builds import target_for
from inspector.api.workspace.scheduler import Workspace
from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError, NeedsConsent
from inspector.model.progress import CancelToken
from inspector.ui import plots
from inspector.ui.editor.open_file import OpenFile
from inspector.ui.editor.tabs import Tabs
from inspector.ui.tasks import Task
from inspector.ui.widgets import menu_text
from inspector.ui.workbench import Workbench
from inspector.worker.machine import Machine

ResultT = TypeVar("ResultT")


class _QtLoop(QObject):
    def time(self) -> float:
        return time.monotonic()

    def call_later(self, seconds: float, callback: Callable[[], None]) -> None:
        QTimer.singleShot(round(seconds * 1000), self, callback)

    def run_in_thread(
        self, work: Callable[[CancelToken], ResultT], on_done: Callable[[ResultT | InspectorError], None]
    ) -> Callable[[], None]:
        def run(token: CancelToken) -> ResultT:
            result = work(token)
            plots.preload()  # The result is shown with an occupancy plot.
            return result

        task = Task(self)
        task.start(run, on_done, on_done)
        task.running_changed.connect(task.deleteLater)
        return task.cancel


class Builder(QObject):
    """The workspace's `Editor`."""

    #: Carries the `OpenFile`, whose latest build is new.
    built = Signal(object)
    #: Carries the `OpenFile` and the message.
    failed = Signal(object, str)
    activity_changed = Signal()

    def __init__(self, workbench: Workbench, tabs: Tabs) -> None:
        super().__init__(tabs)
        self._workbench = workbench
        self._tabs = tabs
        self.workspace: Workspace[OpenFile] = Workspace(self, _QtLoop(self))

    @property
    def files(self) -> list[OpenFile]:
        return self._tabs.files

    @property
    def builds_while_typing(self) -> bool:
        return self._workbench.settings.get("build_while_typing", True)

    @property
    def awaits_devices(self) -> bool:
        return self._workbench.device is None and self._workbench.listing

    def device_for(self, api: Api) -> Device | None:
        return target_for(api, self._workbench.device, self._workbench.devices)

    def machine_for(self, device: Device | None) -> Machine:
        return self._workbench.machine_for(device)

    def on_built(self, file: OpenFile) -> None:
        self.built.emit(file)

    def on_failed(self, file: OpenFile, error: InspectorError) -> None:
        if isinstance(error, NeedsConsent):
            machine = self.machine_for(self.device_for(file.api))
            send = partial(self._send, file, machine, error.files)
            file.banner.show_message(
                error.question, "warning", {menu_text(f"Send to {machine.name[:40]}"): send}
            )
        self.failed.emit(file, str(error))

    def on_activity_changed(self) -> None:
        self.activity_changed.emit()

    def _send(self, file: OpenFile, machine: Machine, headers: list[Path]) -> None:
        machine.may_send.update(headers)
        file.banner.hide()
        self.workspace.choices_changed(file)
