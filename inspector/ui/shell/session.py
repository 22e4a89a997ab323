"""Brings the last launch back, and stores this one as it goes."""

import contextlib

from PySide6.QtCore import QByteArray, QObject, QTimer, Signal
from PySide6.QtWidgets import QMainWindow, QSplitter, QWidget

from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.ui.shell.pages import NAMES, Pages
from inspector.ui.tasks import Task
from inspector.ui.workbench import Workbench, device_key

_SAVE_EVERY_MS = 1000
_ADDRESS = ("host", "via", "remote_command")


class Session(QObject):
    #: Carries the devices of the catalogue.
    catalogue_loaded = Signal(object)
    warned = Signal(str)

    def __init__(self, workbench: Workbench, pages: Pages, window: QMainWindow) -> None:
        super().__init__(window)
        self._workbench = workbench
        self._settings = workbench.settings
        self._pages = pages
        self._window = window
        self._splitters: list[QSplitter] = []
        self._saving, self._shelves, self._library, self._selecting = (Task(self) for _ in range(4))
        self._timer = QTimer(self, interval=_SAVE_EVERY_MS)
        self._timer.timeout.connect(self._save_in_background)
        self._machines: list[dict[str, str]] = []

    @property
    def loading(self) -> bool:
        return any(task.running for task in (self._shelves, self._library, self._selecting))

    def restore_window(self) -> None:
        if not self._window.restoreGeometry(self._bytes("geometry")):
            self._window.resize(self._window.size().boundedTo(self._window.screen().availableSize()))
        self.restore_splitters(self._window)
        for name in NAMES:
            if name == self._settings.get("page", ""):
                self._pages.turn_to(name)

    def restore_splitters(self, parent: QWidget) -> None:
        """Restores the splitters that have an object name."""
        for splitter in parent.findChildren(QSplitter):
            if name := splitter.objectName():
                splitter.restoreState(self._bytes(f"splitter {name}"))
                self._splitters.append(splitter)

    def restore_devices(self) -> None:
        workbench, key = self._workbench, self._settings.get("selected", "")
        workbench.awaited = key or None
        workbench.refresh()
        self._restore_machines(key)
        self._shelves.start(_catalogue, self.catalogue_loaded.emit)
        self._library.start(_library, workbench.set_imported, self._warn)
        origin, api, spec, *_ = [*key.split("|"), "", ""]
        if origin == "catalogue":
            self._select(spec, "opencl" if api == "opencl" else "cuda")
        elif not key and (spec := self._settings.get("device", "")):
            workbench.awaited = spec
            self._select(spec, None)
        for problem in self._settings.problems:
            self.warned.emit(problem)
        self._timer.start()

    def close(self) -> None:
        self._note()
        self._timer.stop()
        with contextlib.suppress(InspectorError):  # The failure was reported while the window was open.
            self._settings.save()

    def _restore_machines(self, selected: str) -> None:
        """Only the selected device's machine is connected, and never one that could queue for a job."""
        for entry in self._settings.get("machines", list[object]()):
            if isinstance(entry, dict):
                address = {key: entry[key] for key in _ADDRESS if isinstance(entry.get(key), str)}
                try:
                    host = self._workbench.add_machine(address)
                except InspectorError as error:
                    self._warn(error)
                    continue
                self._machines.append(address)
                if "via" not in address and selected.startswith("live|") and f"|{host.name}|" in selected:
                    self._workbench.refresh(host)

    def _select(self, spec: str, api: Api | None) -> None:
        def resolve(token: CancelToken) -> Device:
            from inspector.devices.resolve import resolve_device

            return resolve_device(spec, self._workbench.local, api, token=token)

        def select(device: Device) -> None:
            if self._workbench.awaited:
                self._workbench.select(device)

        self._selecting.start(resolve, select, self._warn)

    def _warn(self, error: InspectorError) -> None:
        self.warned.emit(str(error))

    def _bytes(self, key: str) -> QByteArray:
        return QByteArray.fromBase64(self._settings.get(key, "").encode(errors="replace"))

    def _set_bytes(self, key: str, value: QByteArray) -> None:
        self._settings.set(key, bytes(value.toBase64().data()).decode())

    def _note(self) -> None:
        workbench = self._workbench
        self._set_bytes("geometry", self._window.saveGeometry())
        self._settings.set("page", self._pages.name)
        for splitter in self._splitters:
            if splitter.isVisible():
                self._set_bytes(f"splitter {splitter.objectName()}", splitter.saveState())
        if workbench.device and not workbench.awaited:
            self._settings.set("selected", device_key(workbench.device))
        machines = [host.address for host in workbench.hosts[1:]]
        if machines != self._machines:  # Until the user changes the list, the site's stays in force.
            self._machines = machines
            self._settings.set("machines", machines)

    def _save_in_background(self) -> None:
        self._note()
        if self._settings.unsaved and not self._saving.running:
            self._saving.start(lambda _: self._settings.save(), lambda _: None, self._give_up_saving)

    def _give_up_saving(self, error: InspectorError) -> None:
        self._timer.stop()
        self.warned.emit(f"Settings are not being saved. {error}")


def _catalogue(_: CancelToken) -> list[Device]:
    from inspector.hardware import catalogue

    return catalogue.devices()


def _library(_: CancelToken) -> list[Device]:
    from inspector.devices import library

    return library.load()
