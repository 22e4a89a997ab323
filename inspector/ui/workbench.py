"""What the pages share: the machines, their devices, the selected device and the settings."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec import structs
from PySide6.QtCore import QObject, Signal

from inspector.model.build import BuildSettings
from inspector.model.device import Device, DriverProblem, Snapshot
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken, Progress
from inspector.model.source import Source
from inspector.ui.settings import Settings
from inspector.ui.tasks import Task
from inspector.worker.local import LocalMachine
from inspector.worker.machine import Machine


def device_key(device: Device) -> str:
    """Tells devices apart across machines and launches, which `cuda:0` alone does not."""
    return "|".join((device.origin, device.api, device.id, device.machine or "", device.name))


@dataclass(eq=False)
class Host:
    """A machine, and what it answered when it was last asked for its devices."""

    #: What its devices give as their `machine`.
    name: str
    machine: Machine
    task: Task
    snapshot: Snapshot = field(default_factory=lambda: Snapshot(devices=[]))
    #: What the listing is doing, or why it failed.
    status: str = ""
    failed: bool = False
    #: The arguments of a `RemoteMachine`.
    address: dict[str, str] = field(default_factory=dict)


class Workbench(QObject):
    #: Carries the `Device`, or None.
    device_changed = Signal(object)
    devices_changed = Signal()

    source_requested = Signal(object, object)
    file_requested = Signal(object, object, object)
    demo_requested = Signal(str)
    notified = Signal(str)
    #: Carries why a machine in the list did not answer.
    machine_failed = Signal(str)

    def __init__(self, local: Machine | None = None, settings: Settings | None = None) -> None:
        super().__init__()
        self.local = local or LocalMachine()
        self.settings = settings or Settings()
        self.device: Device | None = None
        self.hosts = [Host(self.local.name, self.local, Task(self))]
        self.imported: list[Device] = []
        #: Removed machines stay here, because a dialog may still hold one's device and take it for a local
        #: one.
        self._remote: dict[str, Machine] = {}
        #: The key of a device to select as soon as it is listed, unless the user chooses another first.
        self.awaited: str | None = None

    @property
    def devices(self) -> list[Device]:
        """Live devices, this machine's first, and then imported ones."""
        return [device for host in self.hosts for device in host.snapshot.devices] + self.imported

    @property
    def problems(self) -> list[DriverProblem]:
        """This machine's drivers that could not be listed."""
        return self.hosts[0].snapshot.problems

    @property
    def listing(self) -> bool:
        return any(host.task.running for host in self.hosts)

    def machine_for(self, device: Device | None) -> Machine:
        """Where a live device is. Everything else is built on this machine."""
        live = device is not None and device.has_driver
        return self._remote.get(device.machine or "", self.local) if device and live else self.local

    def select(self, device: Device | None) -> None:
        self.awaited = None
        if device != self.device:
            self.device = device
            self.device_changed.emit(device)

    def open_source(self, source: Source, settings: BuildSettings | None = None) -> None:
        """Shows text in a new editor tab."""
        self.source_requested.emit(source, settings)

    def open_file(
        self, path: Path | str, line: int | None = None, settings: BuildSettings | None = None
    ) -> None:
        self.file_requested.emit(Path(path), line, settings)

    def show_demo(self, name: str) -> None:
        self.demo_requested.emit(name)

    def notify(self, text: str) -> None:
        """A passing message in the status bar."""
        self.notified.emit(text)

    def update_device(self, device: Device) -> None:
        """More is known of a live device than when it was listed."""
        for host in self.hosts:
            devices = [
                device if device_key(each) == device_key(device) else each for each in host.snapshot.devices
            ]
            host.snapshot = structs.replace(host.snapshot, devices=devices)
        self._devices_updated()

    def set_imported(self, devices: list[Device]) -> None:
        self.imported = devices
        self._devices_updated()

    def add_machine(self, address: dict[str, str]) -> Host:
        """Takes `host`, `via` and `remote_command`. Nothing connects until the machine is refreshed."""
        from inspector.worker.remote import RemoteMachine

        machine = RemoteMachine(address.get("host"), address.get("via"), address.get("remote_command"))
        name = f"{machine.name} (remote)" if machine.name == self.local.name else machine.name
        if any(host.name == name for host in self.hosts):
            raise InspectorError(f"{name} is in the list already. Refresh it, or remove it first.")
        self._remote[name] = machine
        host = Host(name, machine, Task(self), status="Not connected", address=address)
        self.hosts.append(host)
        self.devices_changed.emit()
        return host

    def remove_machine(self, host: Host) -> None:
        host.task.cancel()
        host.task.start(lambda _: host.machine.close(), lambda _: host.task.deleteLater())
        self.hosts.remove(host)
        self._devices_updated()

    def refresh(self, host: Host | None = None) -> None:
        """Lists a machine's devices in the background: this machine's unless another is named."""
        host = host or self.hosts[0]
        host.status, host.failed = "Connecting…" if host.machine.remote else "Looking for devices…", False
        host.task.start(
            partial(_list, host.machine, host.name),
            partial(self._listed, host),
            partial(self._not_listed, host),
            partial(self._progressed, host),
        )
        self.devices_changed.emit()

    def close(self) -> None:
        for host in self.hosts:
            host.task.cancel()
        for machine in (self.local, *self._remote.values()):
            machine.close()

    def _listed(self, host: Host, snapshot: Snapshot) -> None:
        host.snapshot, host.status = snapshot, ""
        self._devices_updated()

    def _not_listed(self, host: Host, error: InspectorError) -> None:
        host.snapshot = Snapshot(devices=[], problems=[DriverProblem(host.machine.name, str(error))])
        host.status, host.failed = str(error), True
        self._devices_updated()
        if host in self.hosts:
            self.machine_failed.emit(host.status)

    def _progressed(self, host: Host, progress: Progress) -> None:
        if host.machine.remote and progress.message != host.status:
            host.status = progress.message
            self.devices_changed.emit()

    def _devices_updated(self) -> None:
        """Keeps the selection on the same device, or moves it to the first live one."""
        device, by_key = self.device, {device_key(each): each for each in self.devices}
        if self.awaited in by_key:
            device, self.awaited = by_key[self.awaited], None
        elif device is None or device.origin != "catalogue":
            first = next((each for each in self.devices if each.has_driver), None)
            device = by_key.get(device_key(device), first) if device else first
        moved, self.device = device != self.device, device
        self.devices_changed.emit()
        if moved and self.device is device:
            self.device_changed.emit(device)


def _list(machine: Machine, name: str, token: CancelToken) -> Snapshot:
    from inspector.devices.listing import list_devices

    snapshot = list_devices(machine, token)
    if not machine.remote:
        return snapshot
    # Two aliases may reach one machine, so its devices go by the name that the user gave.
    devices = [structs.replace(device, machine=name) for device in snapshot.devices]
    return structs.replace(snapshot, devices=devices)
