"""The selected device's atomics: as advertised at once, and proved on request."""

from functools import partial

from PySide6.QtGui import QIcon, QShowEvent
from PySide6.QtWidgets import QComboBox, QProgressBar, QSizePolicy, QWidget

from inspector.devices.atomics import wording
from inspector.devices.atomics.cells import advertised_matrix
from inspector.devices.atomics.program import build_options, cell_source
from inspector.devices.atomics.prove import prove
from inspector.devices.atomics.wording import Grid, GridKey
from inspector.devices.check import matrix_report
from inspector.model.atomics import AtomicCell
from inspector.model.build import BuildSettings
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken, Progress
from inspector.ui import theme
from inspector.ui.atomics.grid import AtomicsGrid
from inspector.ui.compare.exporting import export_report
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, CardFrame, Label, button, column, row
from inspector.ui.widgets.messages import BannerLevel
from inspector.ui.workbench import Workbench, device_key

_HINT = "Choose a cell to see what it needs and what happened. An empty cell has no such function."


class AtomicsPanel(QWidget):
    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        #: The cells of the selected device.
        self.cells: list[AtomicCell] = []
        self._known: dict[str, list[AtomicCell]] = {}
        self._grids: dict[GridKey, Grid] = {}
        self._tested: Device | None = None
        self._loading, self._testing = Task(self), Task(self)

        self.variants = QComboBox()
        self.variants.setAccessibleName("Spelling, memory, scope and order")
        self.variants.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.variants.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.variants.setMaxVisibleItems(24)
        self.variants.currentIndexChanged.connect(self._show_variant)
        self.test_button = button("&Test Atomics", self.start, icon="play", primary=True)
        self.stop_button = button("Stop", self._testing.cancel, icon="stop")
        self._progress = QProgressBar()
        self._progress.setAccessibleName("Atomics tested")
        self._progress.setTextVisible(False)
        self._progress.setMaximumWidth(160)
        self.banner = Banner()
        self.grid = AtomicsGrid()
        self.grid.currentCellChanged.connect(self._show_cell)
        self.grid.cell_opened.connect(self._open)
        self.legend = Label(role="muted", wrap=True)
        self._title = Label(role="strong", wrap=True)
        self.account = Label(wrap=True, selectable=True)
        self._open_button = button("&Open Kernel", self.grid.open_current, icon="code")
        self._export_button = button("Export…", self._export, icon="export")

        card = CardFrame()
        card.setLayout(row((column(self._title, self.account, spacing=2), 1), self._open_button, margin=10))
        tools = row(
            (self.variants, 1), self._progress, self.stop_button, self.test_button, self._export_button
        )
        self.setLayout(column(tools, self.banner, (self.grid, 1), self.legend, card, margin=(12, 8, 12, 12)))
        self._testing.running_changed.connect(self._show_state)
        workbench.device_changed.connect(self._load)
        self._show_state()
        self._show_cell()

    @property
    def running(self) -> bool:
        return self._testing.running

    def start(self) -> None:
        """The test goes on while another device is looked at."""
        device = self._tested = self._workbench.device
        if device is None:
            return
        machine = self._workbench.machine_for(device)
        keep = partial(self._keep, device)

        def work(token: CancelToken) -> list[AtomicCell]:
            return prove(
                device, machine, None, token, lambda some: self._testing.post(token, partial(keep, some))
            )

        if self._known.pop(device_key(device), None):
            self._load()
        self._progress.setRange(0, 0)
        self._testing.start(work, keep, self._failed, self._progressed)

    def next_disagreement(self) -> None:
        """The worst kind comes first."""
        odd = sorted(
            (c for c in self.cells if c.disagrees), key=lambda c: wording.MARKS.index(wording.mark_of(c))
        )
        current = self.grid.current_cell
        cell = odd[(odd.index(current) + 1) % len(odd) if current in odd else 0]
        self.variants.setCurrentIndex(list(self._grids).index(wording.variant_of(cell)))
        self.grid.choose(cell)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._load()

    def _load(self) -> None:
        device = self._workbench.device
        if not self.isVisible():
            return
        self._loading.cancel()
        self._show(self._known.get(device_key(device), []) if device else [])
        if device and not self.cells:
            self._loading.start(lambda _: advertised_matrix(device), self._show)

    def _keep(self, device: Device, cells: list[AtomicCell]) -> None:
        self._known[device_key(device)] = cells
        self._load()

    def _show(self, cells: list[AtomicCell]) -> None:
        self.cells, device = cells, self._workbench.device
        shown = self.variants.currentText()
        self._grids = wording.grids_of(cells)
        self.variants.blockSignals(True)
        self.variants.clear()
        for variant, grid in self._grids.items():
            assert device
            self.variants.addItem(_icon(grid), wording.variants_title([variant], device.api))
        self.variants.setCurrentIndex(max(self.variants.findText(shown), 0))
        self.variants.blockSignals(False)
        self.legend.setText(wording.summary_of(cells))
        self._show_variant()
        self._show_state()

    def _show_variant(self) -> None:
        device, grids = self._workbench.device, list(self._grids.values())
        if device and grids:
            self.grid.show_grid(grids[self.variants.currentIndex()], device.api)
        else:
            self.grid.show_grid(Grid([], [], {}), "cuda")
        self._show_cell()

    def _show_cell(self) -> None:
        cell, device = self.grid.current_cell, self._workbench.device
        self._title.setText(wording.title_of(cell, device.api) if cell and device else "")
        self._title.setVisible(cell is not None)
        self.account.setText(wording.account_of(cell) if cell else _HINT)
        self._open_button.setEnabled(cell is not None)

    def _show_state(self) -> None:
        device = self._workbench.device
        can_run = device is not None and device.can_run
        busy = self.running and device == self._tested
        self._progress.setVisible(busy)
        self.stop_button.setVisible(busy)
        self.test_button.setVisible(not busy)
        self.test_button.setEnabled(can_run)
        self._export_button.setEnabled(bool(self.cells))
        if any(cell.disagrees for cell in self.cells):
            level: BannerLevel = "error" if any(cell.broken for cell in self.cells) else "warning"
            self.banner.show_message(
                wording.verdict_on(self.cells), level, {"Show Next": self.next_disagreement}
            )
        elif self.cells and all(cell.status != "untested" for cell in self.cells):
            self.banner.show_message(wording.verdict_on(self.cells), "success")
        elif busy:
            self.banner.show_message(
                "Building each atomic, and running it under contention against a known answer…"
            )
        elif can_run:
            self.banner.show_message(
                "This is what the device advertises. Test Atomics builds and runs every cell."
            )
        elif device:
            self.banner.show_message("This is what the device advertises. Only a live device can be tested.")
        else:
            self.banner.show_message("Select a device to see its atomics.")

    def _progressed(self, progress: Progress) -> None:
        self._progress.setRange(0, progress.total if progress.done else 0)
        self._progress.setValue(progress.done)

    def _failed(self, error: InspectorError) -> None:
        self.banner.show_message(f"The test stopped. {error}", "error")

    def _open(self, cell: AtomicCell) -> None:
        if device := self._workbench.device:
            settings = BuildSettings(options=build_options(cell, device))
            self._workbench.open_source(cell_source(cell, device), settings)

    def _export(self) -> None:
        if device := self._workbench.device:
            export_report(self, self._workbench, "atomics.html", matrix_report(device, self.cells))


def _icon(grid: Grid) -> QIcon:
    cells = grid.cells.values()
    if any(cell.disagrees for cell in cells):
        return theme.icon("error" if any(cell.broken for cell in cells) else "warning")
    return QIcon()
