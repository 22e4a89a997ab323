"""The Device page: what the selected device can do."""

from collections.abc import Callable
from functools import cached_property, partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QApplication, QStackedWidget, QTabWidget, QWidget

from inspector.devices import listing, summary
from inspector.devices.description import Description, as_text, describe
from inspector.hardware.nvidia_support import why_cannot_run
from inspector.model.device import Device
from inspector.model.progress import CancelToken
from inspector.ui.atomics.panel import AtomicsPanel
from inspector.ui.device.peaks_view import PeaksPanel
from inspector.ui.device.rows_view import RowsView, extensions_view, properties_view
from inspector.ui.device.summary_view import SummaryView
from inspector.ui.doctor.panel import DoctorPanel
from inspector.ui.tasks import Task
from inspector.ui.widgets import Banner, ElidedLabel, EmptyState, SearchField, button, column, row
from inspector.ui.workbench import Workbench

_TITLES = ("Summary", "Properties", "Extensions")
#: Its worker ends soon after, and takes the context with it. Builds do not wait for it.
_PROBE_CHANNEL = "probe"


class _LazyPanel(QWidget):
    """Makes its panel when it is first needed, which keeps that out of the window's start."""

    def __init__(self, make: Callable[[], QWidget]) -> None:
        super().__init__()
        self._make = make

    @cached_property
    def panel(self) -> QWidget:
        panel = self._make()
        layout = column(panel)
        self.setLayout(layout)
        panel.show()
        layout.activate()
        return panel

    def showEvent(self, event: QShowEvent) -> None:
        self.setFocusProxy(self.panel)


class DevicePage(QWidget):
    editor_requested = Signal()

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._description = Description([], [], [])
        self._unprobed: Device | None = None
        self._stale: set[QWidget] = set()
        self._describing = Task(self)

        self.title, self.headline = ElidedLabel(role="title"), ElidedLabel(role="muted")
        self.search = SearchField("Search this device", self._searched)
        self.search.setFixedWidth(240)
        self.copy_button = button("Copy", self.copy, icon="copy", tip="Copy the rows that are shown, as text")
        self.banner = Banner()
        self.summary, self.properties, self.extensions = SummaryView(), properties_view(), extensions_view()
        self.atomics = _LazyPanel(partial(AtomicsPanel, workbench))
        self.peaks = _LazyPanel(partial(PeaksPanel, workbench))
        self.doctor = _LazyPanel(partial(DoctorPanel, workbench))
        self._views: list[SummaryView | RowsView] = [self.summary, self.properties, self.extensions]
        self.tabs = QTabWidget()
        self.tabs.setAccessibleName("Device")
        pages = [*self._views, self.atomics, self.peaks, self.doctor]
        for page, title in zip(pages, (*_TITLES, "Atomics", "Peaks", "Doctor"), strict=True):
            self.tabs.addTab(page, title)

        heading = row((column(self.title, self.headline, spacing=0), 1), self.search, self.copy_button)
        known = QWidget()
        known.setLayout(
            column(column(heading, self.banner, margin=(12, 10, 12, 0)), (self.tabs, 1), spacing=4)
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(known)
        self._stack.addWidget(
            EmptyState("Looking for devices…", "Each driver is asked in a process of its own.", "gpu")
        )
        self.setLayout(column(self._stack))

        self.tabs.currentChanged.connect(self._show_current)
        workbench.device_changed.connect(self._show_device)
        workbench.devices_changed.connect(self._show_state)
        self._show_device()

    @property
    def busy(self) -> bool:
        return self._describing.running or self.summary.busy

    def copy(self) -> None:
        """The current tab's rows, or those of all three from another tab."""
        current = self.tabs.currentIndex()
        parts = self._description.matching(self.search.text())
        rows = parts[current] if current < len(parts) else [one for part in parts for one in part]
        QApplication.clipboard().setText(f"{self.title.text()}\n{self.headline.text()}\n{as_text(rows)}")
        self._workbench.notify("Copied.")

    def _show_device(self) -> None:
        device = self._workbench.device
        if device and not self.search.isEnabled():
            self.tabs.setCurrentWidget(self.summary)
        self._unprobed = device if device and listing.needs_probe(device) else None
        if device:
            self._describing.start(lambda _: describe(device), self._described)
        else:
            self._describing.cancel()
            self._described(Description([], [], []))
        self._show_state()

    def _show_state(self) -> None:
        device, problems = self._workbench.device, self._workbench.problems
        waiting = device is None and (
            self._workbench.listing or not self._workbench.hosts[0].snapshot.machine
        )
        self._stack.setCurrentIndex(waiting and not problems)
        if device:
            self.title.setText(device.title[:200])
            self.headline.setText(summary.headline(device)[:400])
        else:
            self.title.setText("No CUDA or OpenCL device")
            self.headline.setText(
                "Choose a card from the catalogue, or paste the output of clinfo or deviceQuery."
            )
        if device is None and self._stack.currentIndex() == 0:
            self.tabs.setCurrentWidget(self.doctor)
        for control in (self.search, self.copy_button):
            control.setEnabled(device is not None)
        for index in range(self.tabs.indexOf(self.doctor)):
            self.tabs.setTabEnabled(index, device is not None or waiting)
        if problems and (device is None or device.has_driver):
            text = "\n".join(map(listing.describe_problem, problems))
            self.banner.show_message(
                text, "warning", {"What to Do": partial(self.tabs.setCurrentWidget, self.doctor)}
            )
        elif device and (reason := why_cannot_run(device)):
            self.banner.show_message(reason, "warning")
        elif device and device.runs_on_host and all(each.runs_on_host for each in self._workbench.devices):
            text = "No GPU is listed here, but the editor runs CUDA on a simulated card."
            self.banner.show_message(text, actions={"Go to the Editor": self.editor_requested.emit})
        else:
            self.banner.hide()

    def _described(self, description: Description) -> None:
        self._description = description
        self._filter()

    def _searched(self, _: str) -> None:
        """Turns to where the matches are."""
        self._filter()
        counts = [len(part) for part in self._description.matching(self.search.text())]
        current = self.tabs.currentIndex()
        if self.search.text().strip() and any(counts) and (current >= len(counts) or not counts[current]):
            self.tabs.setCurrentIndex(next(index for index, count in enumerate(counts) if count))

    def _filter(self) -> None:
        searching = bool(self.search.text().strip())
        for index, part in enumerate(self._description.matching(self.search.text())):
            self.tabs.setTabText(index, f"{_TITLES[index]} ({len(part)})" if searching else _TITLES[index])
        self._stale = set(self._views)
        self._show_current()

    def _show_current(self) -> None:
        """A tab is filled when it is first seen, so that moving through the devices stays quick."""
        index, search = self.tabs.currentIndex(), self.search.text().strip()
        if index < len(self._views) and (view := self._views[index]) in self._stale:
            self._stale.remove(view)
            empty = f"Nothing matches “{search}”." if self._description[index] else self._why_empty()
            view.show_rows(self._description.matching(search)[index], empty)
        if (
            self._unprobed
            and not self._describing.running
            and (search or self.tabs.currentWidget() is self.properties)
        ):
            self._probe(self._unprobed)

    def _why_empty(self) -> str:
        device = self._workbench.device
        if device and device.api == "cuda" and self.tabs.currentWidget() is self.extensions:
            return "CUDA has no extensions. What a card can do follows from its compute capability."
        return "Not reported." if device and not self._describing.running else ""

    def _probe(self, device: Device) -> None:
        """Image formats take a context, so they wait until someone looks at the properties."""
        machine, self._unprobed = self._workbench.machine_for(device), None

        def work(token: CancelToken) -> Description:
            return describe(listing.probed(device, machine, token, _PROBE_CHANNEL))

        self._describing.start(work, self._described)
