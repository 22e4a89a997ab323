"""Every device that can be selected: this machine's, other machines', imported ones and the catalogue."""

import re
from pathlib import PurePath

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QHeaderView, QMenu, QToolButton, QWidget

from inspector.model.device import API_NAMES, Device
from inspector.model.units import format_bytes
from inspector.ui.widgets import Cell, Label, Row, SearchField, Table, column, row, tool_button
from inspector.ui.workbench import Host, Workbench, device_key

_MOST_PINNED = 5
#: What a narrow list can do without. PoCL puts its own driver's name and LLVM's name for the processor first.
_FILLER = re.compile(r"^NVIDIA |^(?:pthread|cpu)-(?:[a-z0-9]+-)*|\((?:R|TM)\)")


class Sidebar(QWidget):
    remove_requested = Signal()

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._catalogue: dict[str, Device] = {}
        self._shelves: list[Row] = []
        #: Cards that an example or the last launch selected. They stand above the shelves, which stay closed.
        self._pinned: list[Device] = []
        #: What each row stands for, by the row's key.
        self._things: dict[str, Device | Host] = {}
        self.add = tool_button("add", "Add a machine, or import devices")
        self.add.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.add.setMenu(QMenu(self.add))
        self.compare = tool_button("compare", "Compare devices")
        self.refresh = tool_button("refresh", "Look for devices again")
        self.tree = tree = Table("Devices", ["Device", "API"])
        tree.setObjectName("devices")
        tree.setHeaderHidden(True)
        tree.setAlternatingRowColors(False)
        tree.setIndentation(14)
        tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # Cards differ at the end of their names.
        tree.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        tree.header().setStretchLastSection(False)
        tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.filter = SearchField("Filter devices", tree.search)
        self.filter.returnPressed.connect(self._take_best_match)
        title = row(
            Label("Devices", "strong"),
            None,
            self.add,
            self.compare,
            self.refresh,
            margin=(12, 4, 6, 0),
            spacing=0,
        )
        self.setLayout(column(title, row(self.filter, margin=(8, 0, 8, 0)), (tree, 1), spacing=5))
        self.setMinimumWidth(170)
        self.setFocusProxy(tree)
        tree.row_selected.connect(self._on_selected)
        tree.row_activated.connect(self._on_activated)
        delete = QShortcut(QKeySequence(Qt.Key.Key_Delete), tree, self.remove_requested.emit)
        delete.setContext(Qt.ShortcutContext.WidgetShortcut)
        down = QShortcut(QKeySequence(Qt.Key.Key_Down), self.filter, self._take_best_match)
        down.setContext(Qt.ShortcutContext.WidgetShortcut)
        workbench.devices_changed.connect(self._fill)
        workbench.device_changed.connect(self._follow)
        self._fill()

    def set_catalogue(self, devices: list[Device]) -> None:
        self._catalogue = {device_key(device): device for device in devices}
        shelves: dict[str, list[Row]] = {}
        for key, device in self._catalogue.items():
            title = device.name.removeprefix("GeForce ")
            bare = device.name == device.architecture
            shelf = f"{_maker(device)} {'architectures' if bare else 'devices'}"
            aside = Cell(
                "" if bare else (device.architecture or "").removeprefix("intel:"), tone="muted", right=True
            )
            shelves.setdefault(shelf, []).append(
                Row([title, aside], key, keywords=f"{device.name} {device.compute_capability or ''}")
            )
        makers = list(dict.fromkeys(name.split()[0] for name in shelves))
        names = sorted(shelves, key=lambda name: makers.index(name.split()[0]))
        self._shelves = [Row([name], name, shelves[name], expanded=False) for name in names]
        self._fill()

    def chosen_devices(self) -> list[Device]:
        """A machine or a section stands for the devices directly under it."""
        keys = set(self.tree.selected_data())
        parents = [*self.tree.rows, *self._shelves]
        rows = [each for parent in parents for each in parent.children if {each.data, parent.data} & keys]
        return [thing for each in rows if isinstance(thing := self._things.get(each.data), Device)]

    def chosen_host(self) -> Host | None:
        thing = self._things.get(self.tree.current_data)
        if isinstance(thing, Device):
            return next((host for host in self._workbench.hosts if thing in host.snapshot.devices), None)
        return thing

    def _fill(self) -> None:
        self._things = dict(self._catalogue)
        sections = [self._host_row(index, host) for index, host in enumerate(self._workbench.hosts)]
        if imported := sorted(self._workbench.imported, key=lambda each: (each.machine or "", each.api)):
            sections.append(_section("Imported", "Imported", [self._device_row(each) for each in imported]))
        if shelves := [*map(self._device_row, self._pinned), *self._shelves]:
            sections.append(_section("Catalogue", "Catalogue", shelves))
        self.tree.set_rows(sections)
        self.tree.setColumnWidth(1, self.fontMetrics().horizontalAdvance("OpenCL") + 12)
        if self.tree.current_data is None:
            self._follow()

    def _host_row(self, index: int, host: Host) -> Row:
        key = f"machine {index}"
        rows = [self._device_row(device) for device in host.snapshot.devices]
        notes = [
            Cell(
                f"{PurePath(problem.driver.removeprefix('opencl:')).stem} driver failed",
                icon="warning",
                tip=problem.message,
            )
            for problem in host.snapshot.problems
        ]
        if host.failed:
            notes = [Cell("No answer", icon="error", tone="error", tip=host.status)]
        elif host.status and not (rows and not host.machine.remote):
            notes = [
                Cell(
                    host.status,
                    icon="clock" if host.task.running else "server",
                    tone="muted",
                    tip=host.status,
                )
            ]
        elif not rows and not notes:
            notes = [Cell("No devices", tone="muted")]
        rows += [Row([note], f"{key} note {number}") for number, note in enumerate(notes)]
        self._things |= dict.fromkeys((key, *(f"{key} note {number}" for number in range(len(notes)))), host)
        return _section(key, host.name if host.machine.remote else "This machine", rows, host.machine.name)

    def _device_row(self, device: Device) -> Row:
        key = device_key(device)
        self._things[key] = device
        where = f"{device.machine}: " if device.origin == "imported" and device.machine else ""
        title = where + (_FILLER.sub("", device.title) or device.title)[:200]
        memory = format_bytes(device.global_memory) if device.global_memory else None
        facts = " · ".join(filter(None, (device.id, device.architecture, memory)))
        name = Cell(
            title, icon="cpu" if device.type == "cpu" else "gpu", tip=f"{where}{device.title}\n{facts}"
        )
        return Row(
            [name, Cell(API_NAMES[device.api], tone="muted", right=True)],
            key,
            keywords=f"{device.title} {facts}",
        )

    def _follow(self) -> None:
        device = self._workbench.device
        if device is None or self.tree.current_data == device_key(device):
            return
        if device.origin == "catalogue" and device not in self._pinned:
            self._pinned = [device, *self._pinned][:_MOST_PINNED]
            self._fill()
        self.tree.blockSignals(True)
        self.tree.select_data(device_key(device))
        self.tree.blockSignals(False)

    def _on_selected(self, key: str) -> None:
        if isinstance(device := self._things.get(key), Device):
            self._workbench.select(device)

    def _on_activated(self, key: str) -> None:
        if isinstance(host := self._things.get(key), Host) and "note" in key and not host.task.running:
            self._workbench.refresh(host)

    def _name(self, shown: Row) -> str:
        return self._things[shown.data].name.casefold()

    def _take_best_match(self) -> None:
        """`gtx 750` means that card and not the 750 Ti."""
        sought = self.filter.text().strip().casefold()
        shown = [each for each in self.tree.visible_rows() if isinstance(self._things.get(each.data), Device)]
        exact = [each for each in shown if self._name(each).endswith(sought)]
        if shown and self.tree.select_data((exact or shown)[0].data):
            self.tree.setFocus()


def _section(key: str, title: str, rows: list[Row], tip: str = "") -> Row:
    return Row([Cell(title, bold=True, tip=tip)], key, rows)


def _maker(device: Device) -> str:
    if device.compute_capability:
        return "NVIDIA"
    return (
        "AMD"
        if (device.architecture or "").startswith("gfx")
        else (device.vendor or "Other").split("(")[0].split()[0]
    )
