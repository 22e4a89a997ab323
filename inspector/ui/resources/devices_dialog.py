"""One file's kernels on several devices, side by side."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QListWidget, QListWidgetItem, QSplitter, QWidget

from inspector.api.build import build
from inspector.fit.table import Entry, side_by_side
from inspector.hardware import catalogue
from inspector.model.build import Build, BuildSettings
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.ui.tasks import Task
from inspector.ui.widgets import Cell, Label, Row, SearchField, Table, button, column, row
from inspector.ui.workbench import Workbench, device_key

_SETTING = "side_by_side_devices"


class DevicesDialog(QDialog):
    def __init__(
        self,
        workbench: Workbench,
        source: Source,
        device: Device,
        settings: BuildSettings,
        parent: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        self._workbench, self._source, self._settings = workbench, source, settings
        self._results: dict[str, Build | str] = {}
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(f"{source.name} on Several Devices")
        self._devices: list[Device] = []
        self.choices = QListWidget()
        self.choices.setAccessibleName("Devices to build for")
        self.table = Table("Kernels by device", empty="Tick the devices to build for.")
        self.status = Label(role="muted")
        left = QWidget()
        left.setLayout(column(SearchField("Find a device", self._search), self.choices))
        splitter = QSplitter()
        splitter.addWidget(left)
        splitter.addWidget(self.table)
        splitter.setSizes([220, 860])
        left.setContentsMargins(0, 0, 6, 0)
        self.choices.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        splitter.setStretchFactor(1, 1)
        self.setLayout(column((splitter, 1), row((self.status, 1), button("Close", self.close)), margin=12))
        self.resize(1100, 520)
        self.task = Task(self)
        self.task.start(lambda _: catalogue.devices(), partial(self._offer, device))

    def _offer(self, current: Device, catalogued: list[Device]) -> None:
        offered = [current, *self._workbench.devices, *catalogued]
        self._devices = list(
            {device_key(each): each for each in offered if each.api == self._source.api}.values()
        )
        ticked = {device_key(current), *self._workbench.settings.strings(_SETTING)}
        for each in self._devices:
            item = QListWidgetItem(f"{each.name} ({each.id})" if each.has_driver else each.name, self.choices)
            item.setCheckState(
                Qt.CheckState.Checked if device_key(each) in ticked else Qt.CheckState.Unchecked
            )
        self.choices.itemChanged.connect(self._on_ticked)
        self._update()

    @property
    def chosen(self) -> list[Device]:
        ticked = (
            self.choices.item(index).checkState() == Qt.CheckState.Checked
            for index in range(len(self._devices))
        )
        return [device for device, tick in zip(self._devices, ticked, strict=True) if tick]

    def _search(self, text: str) -> None:
        for index, device in enumerate(self._devices):
            known_as = f"{device.id} {device.name} {device.architecture}".casefold()
            self.choices.item(index).setHidden(not all(word in known_as for word in text.casefold().split()))

    def _on_ticked(self) -> None:
        self._workbench.settings.set(_SETTING, [device_key(device) for device in self.chosen])
        self._update()

    def _update(self) -> None:
        chosen = self.chosen
        results = [self._results.get(device_key(device), "building…") for device in chosen]
        self.table.set_headers(["", *(device.name for device in chosen)])
        self.table.set_rows(
            [
                Row(
                    [Cell(title, bold=True)],
                    children=[Row([label, *map(_cell, entries)]) for label, entries in lines],
                )
                for title, lines in side_by_side(results, chosen, self._settings.shape)
            ],
            fit=True,
        )
        waiting = next((device for device in chosen if device_key(device) not in self._results), None)
        hint = "Tick more devices to compare them." if len(chosen) < 2 else ""
        self.status.setText(f"Building for {waiting.name}…" if waiting else hint)
        if waiting and not self.task.running:
            done = partial(self._built, waiting)
            self.task.start(partial(self._build, waiting), done, done)

    def _build(self, device: Device, token: CancelToken) -> Build:
        return build(self._source, device, self._workbench.machine_for(device), self._settings, token)

    def _built(self, device: Device, result: Build | InspectorError) -> None:
        self._results[device_key(device)] = result if isinstance(result, Build) else str(result)
        self._update()


def _cell(entry: Entry) -> Cell:
    if entry.good is None:
        return Cell(entry.text, tip=entry.detail)
    return Cell(
        entry.text,
        tip=entry.detail,
        icon="success" if entry.good else "error",
        tone=None if entry.good else "error",
    )
