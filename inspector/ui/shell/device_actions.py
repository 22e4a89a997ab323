"""What the Devices menu and the sidebar do."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu, QWidget

from inspector.files.documents import to_json
from inspector.files.output import document_kind, write_output
from inspector.model.device import Device, Snapshot
from inspector.model.progress import CancelToken
from inspector.model.units import counted
from inspector.ui import theme
from inspector.ui.shell.opener import Opener
from inspector.ui.shell.sidebar import Sidebar
from inspector.ui.widgets import ask
from inspector.ui.widgets.files import choose_to_save
from inspector.ui.workbench import Workbench

if TYPE_CHECKING:
    from inspector.devices.fleet import Fleet
    from inspector.ui.shell.add_machine import AddMachineDialog

_MOST_SILENT_NAMED = 5


class DeviceActions(QObject):
    def __init__(self, workbench: Workbench, sidebar: Sidebar, opener: Opener, window: QWidget) -> None:
        super().__init__(window)
        self._workbench = workbench
        self._sidebar = sidebar
        self._opener = opener
        self._window = window
        adding = sidebar.add.menu()
        adding.addAction(theme.icon("server"), "Add &Machine…", self.add_machine)
        adding.addAction(theme.icon("open"), "&Import a Snapshot or Dump…", opener.choose_files)
        adding.addAction(theme.icon("paste"), "&Paste clinfo, deviceQuery or nvidia-smi Output", opener.paste)
        sidebar.compare.clicked.connect(self.compare)
        sidebar.refresh.clicked.connect(self.refresh)
        sidebar.remove_requested.connect(self.remove)
        sidebar.tree.menu_opening.connect(self._extend_menu)

    def refresh(self) -> None:
        """This machine, and the others that are connected or chosen."""
        chosen = self._sidebar.chosen_host()
        for host in self._workbench.hosts:
            if not host.task.running and (not host.machine.remote or host.snapshot.devices or host is chosen):
                self._workbench.refresh(host)

    def add_machine(self) -> None:
        def listen(dialog: "AddMachineDialog") -> None:
            dialog.surveyed.connect(self._show_fleet)

        self._opener.dialog("shell.add_machine:AddMachineDialog", self._workbench, self._window, then=listen)

    def compare(self) -> None:
        """The chosen devices, or with fewer than two chosen, all that are listed."""
        devices = self._sidebar.chosen_devices()
        if len(devices) < 2:
            devices += [device for device in self._workbench.devices if device not in devices]
        self._opener.compare(devices)

    def save_snapshot(self) -> None:
        host = self._sidebar.chosen_host()
        chosen = [] if host else self._sidebar.chosen_devices()
        host = host or self._workbench.hosts[0]
        snapshot = Snapshot(machine=chosen[0].machine or "", devices=chosen) if chosen else host.snapshot
        name = "".join(each if each.isalnum() or each in ".-" else "_" for each in snapshot.machine[:60])

        def save(path: Path) -> None:
            def write(token: CancelToken) -> None:
                from inspector.devices.listing import probe_all, with_tools

                whole = probe_all(snapshot, host.machine, token, nvidia=False)
                whole = whole if chosen else with_tools(whole, host.machine, token)
                write_output(path, to_json(whole).encode(), document_kind("devices"))

            self._opener.later(write, lambda _: self._workbench.notify(f"Saved {path}."))

        settings = self._workbench.settings
        choose_to_save(
            self._window, settings, "Save Snapshot", f"{name or 'devices'}.json", "Snapshots (*.json)", save
        )

    def remove(self) -> None:
        host = self._sidebar.chosen_host()
        if imported := self._chosen_imported():
            what = imported[0].title if len(imported) == 1 else counted(len(imported), "imported device")
            forget = partial(self._opener.later, partial(_forget, imported), self._workbench.set_imported)
            ask(self._window, "Remove", f"Remove {what} from the list?", {"Remove": forget})
        elif host and host.machine.remote:
            drop = partial(self._workbench.remove_machine, host)
            ask(self._window, "Remove", f"Disconnect {host.machine.name} and remove it?", {"Remove": drop})
        else:
            self._workbench.notify("Choose an imported device or another machine to remove.")

    def _chosen_imported(self) -> list[Device]:
        return [device for device in self._sidebar.chosen_devices() if device.origin == "imported"]

    def _show_fleet(self, fleet: "Fleet") -> None:
        self._opener.compare(fleet.snapshots, fleet.silent)
        if fleet.silent:
            from inspector.devices.host_names import fold_hosts

            reasons = [f"{host}: {reason}." for host, reason in fleet.silent.items()][:_MOST_SILENT_NAMED]
            self._opener.refused.emit(
                "\n".join([f"No answer from {fold_hosts(list(fleet.silent))}.", *reasons])
            )

    def _extend_menu(self, menu: QMenu) -> None:
        host = self._sidebar.chosen_host()
        if host:
            verb = "Co&nnect" if host.machine.remote and not host.snapshot.devices else "&Refresh"
            menu.addAction(theme.icon("refresh"), verb, lambda: self._workbench.refresh(host))
        menu.addAction(theme.icon("compare"), "Com&pare…", self.compare)
        menu.addAction(theme.icon("save"), "&Save Snapshot…", self.save_snapshot)
        if self._chosen_imported() or (host and host.machine.remote):
            menu.addAction(theme.icon("remove"), "Re&move…", self.remove)


def _forget(devices: list[Device], _: CancelToken) -> list[Device]:
    from inspector.devices import library

    for device in devices:
        library.remove(device)
    return library.load()
