"""The panel beside the editor: one kernel's verdict, gauges and occupancy."""

from dataclasses import dataclass

from cachetools import LRUCache
from msgspec.structs import replace
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QFrame, QScrollArea, QStackedLayout, QWidget

from inspector.api.register_sweep import can_sweep
from inspector.fit.curves import curves
from inspector.fit.gauges import advice, caveat, gauges, headline
from inspector.fit.proposal import ProposedLaunch
from inspector.fit.verdict import judged
from inspector.model.build import Build, BuildSettings, Kernel
from inspector.model.device import Device
from inspector.model.launch import LaunchShape
from inspector.model.source import Source
from inspector.ui import theme
from inspector.ui.resources.gauges import GaugeList
from inspector.ui.resources.occupancy_plot import OccupancyPlot
from inspector.ui.resources.shape_fields import ShapeFields
from inspector.ui.widgets import Banner, EmptyState, Label, button, column, row, tooltip
from inspector.ui.widgets.messages import BannerLevel
from inspector.ui.workbench import Workbench, device_key

_FILES_REMEMBERED = 64


@dataclass(frozen=True)
class _KernelFigures:
    """The last build of a file that gave figures, and the kernels of the one before it."""

    source: Source
    device: Device
    settings: BuildSettings
    kernels: list[Kernel]
    earlier: list[Kernel]
    caveat: str | None


class ResourcePanel(QWidget):
    shape_changed = Signal(object)
    line_chosen = Signal(int)
    #: Compiler options that the user picked from a register sweep.
    options_chosen = Signal(list)
    launch_requested = Signal()
    tune_requested = Signal()
    #: Carries the `Kernel` that is shown.
    kernel_changed = Signal(object)

    def __init__(self, workbench: Workbench, launch_panel: QWidget | None = None) -> None:
        """`launch_panel` stands between the launch's shape and the verdict on it."""
        super().__init__()
        self._workbench = workbench
        #: For each file and device, what each compiler last gave, with the latest of them at the end.
        #: Compilers are kept apart, since a change of compiler is no change of the code.
        self._history: LRUCache[tuple[str, str], dict[str | None, _KernelFigures]] = LRUCache(
            _FILES_REMEMBERED
        )
        self._shown: _KernelFigures | None = None
        self._stale = False
        self._emitted = LaunchShape()
        self.chooser = QComboBox()
        self.chooser.setAccessibleName("Kernel")
        self.chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.chooser.activated.connect(self._on_chosen)
        self.launch_button = button(
            "Launch",
            self.launch_requested.emit,
            icon="play",
            primary=True,
            tip="Run this kernel, and check it (F5)",
        )
        self.tune_button = button(
            "Tune…", self.tune_requested.emit, tip="Search for the quickest sizes (Ctrl+T)"
        )
        self.fields = ShapeFields()
        self.fields.edited.connect(self._on_edited)
        self.verdict = Banner()
        self.details = Label(role="muted", wrap=True, selectable=True)
        self.gauges = GaugeList()
        self.plot = OccupancyPlot()
        self.sweep_button = button(
            "Sweep Registers…", self.sweep, tip="Rebuild under a range of register caps"
        )
        self.devices_button = button(
            "Other Devices…", self.compare, tip="Build for several devices, side by side"
        )
        self.empty = EmptyState()
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.empty)
        self._pages.addWidget(self._content(launch_panel))
        self.setAccessibleName("Resources")
        self.setMinimumWidth(290)
        self.clear()

    def _content(self, launch_panel: QWidget | None) -> QWidget:
        body = QWidget()
        body.setLayout(
            column(
                *filter(None, [launch_panel]),
                self.verdict,
                self.details,
                self.gauges,
                (self.plot, 100),
                None,
                margin=(10, 0, 10, 0),
            )
        )
        scroller = QScrollArea()
        scroller.setWidget(body)
        scroller.setWidgetResizable(True)
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setAccessibleName("Arguments, verdict and gauges")
        top = column(
            row((self.chooser, 1), self.launch_button, self.tune_button, spacing=4),
            self.fields,
            margin=(10, 8, 10, 0),
            spacing=6,
        )
        content = QWidget()
        content.setLayout(
            column(top, (scroller, 1), row(self.sweep_button, self.devices_button, margin=(10, 0, 10, 8)))
        )
        return content

    @property
    def shape(self) -> LaunchShape:
        return self.fields.shape

    @property
    def kernel(self) -> Kernel | None:
        return self._shown.kernels[self.chooser.currentIndex()] if self._shown else None

    def set_shape(self, shape: LaunchShape) -> None:
        self._emitted = shape
        self.fields.set_shape(shape)
        self._refresh()

    def show_launching(self, is_running: bool) -> None:
        """While a launch runs, its button stops it."""
        self.launch_button.setText("Stop" if is_running else "Launch")
        self.launch_button.setIcon(theme.icon("stop" if is_running else "play", "on_accent"))

    def clear(self) -> None:
        self._show_empty("No kernel yet", "Open or write a CUDA or OpenCL kernel to see whether it fits.")

    def show_build(self, source: Source, device: Device, settings: BuildSettings, build: Build) -> None:
        """While an edit does not build, the last figures stay, greyed."""
        key = (source.name, device_key(device))
        by_compiler = self._history.get(key, {})
        self._stale = build.ok is False and not build.kernels
        if build.kernels:
            former = by_compiler.pop(build.compiler, None)
            same = former and (former.source, former.settings.options) == (source, settings.options)
            earlier = [] if not former else former.earlier if same else former.kernels
            by_compiler[build.compiler] = _KernelFigures(
                source, device, settings, build.kernels, earlier, build.caveat
            )
            self._history[key] = by_compiler
        last = next(reversed(by_compiler.values()), None)
        if last and (build.kernels or self._stale):
            self._show(last)
        elif self._stale:
            self._show_empty(
                "It does not build", "Fix the errors under Problems to see its registers and memory."
            )
        elif build.ok is None:
            self._show_empty(
                "No figures", f"No compiler here builds for {device.name}, so only the code was checked."
            )
        elif template := next((f for f in build.findings if f.code == "template-not-instantiated"), None):
            hint = (
                f"{template.message}. Name an instance in the Templates field, with values for its arguments."
            )
            self._show_empty("Only a template", hint)
        else:
            word = "__global__" if source.api == "cuda" else "__kernel"
            self._show_empty("No kernels", f"It builds, and has no {word} function.")

    def sweep(self) -> QWidget | None:
        from inspector.ui.resources.sweep_dialog import SweepDialog

        if not (self._shown and self.kernel):
            return None
        dialog = SweepDialog(
            self._workbench,
            self._shown.source,
            self._shown.device,
            self._settings(self._shown),
            self.kernel,
            self,
        )
        dialog.options_chosen.connect(self.options_chosen)
        dialog.show()
        return dialog

    def compare(self) -> QWidget | None:
        from inspector.ui.resources.devices_dialog import DevicesDialog

        if not self._shown:
            return None
        dialog = DevicesDialog(
            self._workbench, self._shown.source, self._shown.device, self._settings(self._shown), self
        )
        dialog.show()
        return dialog

    def _settings(self, shown: _KernelFigures) -> BuildSettings:
        """On a channel of their own, a dialog's builds never hold up the editor's."""
        return replace(shown.settings, shape=self.shape, channel="aside")

    def _show_empty(self, title: str, hint: str) -> None:
        self._shown = None
        self.empty.show_message(title, hint, "chart")
        self._pages.setCurrentIndex(0)

    def _show(self, shown: _KernelFigures) -> None:
        self._shown = shown
        titles = [kernel.name for kernel in shown.kernels]
        if titles != [self.chooser.itemText(index) for index in range(self.chooser.count())]:
            chosen = self.chooser.currentText()
            self.chooser.clear()
            self.chooser.addItems(titles)
            self.chooser.setCurrentIndex(titles.index(chosen) if chosen in titles else 0)
        self.fields.set_api(shown.source.api)
        self.sweep_button.setEnabled(can_sweep(shown.device) and not self._stale)
        self.devices_button.setEnabled(not self._stale)
        self.launch_button.setEnabled(not self._stale)
        self.gauges.setEnabled(not self._stale)
        self._pages.setCurrentIndex(1)
        self._refresh()

    def _refresh(self) -> None:
        if not (self._shown and self.kernel):
            return
        device, shape = self._shown.device, self.shape
        kernel, findings = judged(self.kernel, device, shape, "")
        launch = kernel.launch
        self.chooser.setToolTip(tooltip(self.chooser.currentText()))
        self.fields.set_defaults(ProposedLaunch(kernel, device, LaunchShape(block=shape.block)).shape)
        # A launch that fits may still be wrong, so it gets no tick.
        level: BannerLevel = "error" if launch and launch.fits is False else "note"
        reasons = [f"{each.explanation} {each.fix}" for each in findings if each.code.startswith("launch-")]
        sentences = reasons or advice(launch, kernel, device, shape)
        if self._stale:
            self.verdict.show_message(
                "It does not build. These figures are from the last build that did.", "warning"
            )
        elif self.fields.problem:
            self.verdict.show_message(self.fields.problem, "warning")
        else:
            self.verdict.show_message(headline(launch, kernel, device), level)
        of_build = self._shown.caveat and f"{self._shown.caveat[0].upper()}{self._shown.caveat[1:]}."
        self.details.setText(" ".join(filter(None, (caveat(kernel), *sentences, of_build))))
        self.details.setVisible(bool(self.details.text()))
        before = next((each for each in self._shown.earlier if each.name == kernel.name), None)
        self.gauges.show_gauges(
            gauges(kernel, device, shape), gauges(before, device, shape) if before else []
        )
        self.plot.show_curves(curves(kernel, device, shape))
        self.kernel_changed.emit(kernel)

    def _on_chosen(self) -> None:
        self._refresh()
        if self.kernel and self.kernel.line and not self.kernel.file:
            self.line_chosen.emit(self.kernel.line)

    def _on_edited(self) -> None:
        self._refresh()
        if self.shape != self._emitted:
            self._emitted = self.shape
            self.shape_changed.emit(self.shape)
