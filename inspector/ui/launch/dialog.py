"""Runs a kernel of the file in the editor, with arguments from its signature."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QDialog, QDoubleSpinBox, QFrame, QScrollArea, QWidget

from inspector.launching import launcher
from inspector.launching.binding import default_shape
from inspector.launching.parameters import Parameter
from inspector.launching.prepared import Prepared, prepare
from inspector.model.build import BuildSettings, Kernel
from inspector.model.device import API_NAMES
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.source import Source
from inspector.ui.launch.arguments_form import ArgumentsForm
from inspector.ui.launch.results import LaunchResults
from inspector.ui.resources.shape_fields import ShapeFields
from inspector.ui.tasks import Task
from inspector.ui.widgets import Label, button, column, row
from inspector.ui.workbench import Workbench

#: What was last typed for each file and kernel, so that an edit and another launch need no typing.
_typed: dict[tuple[str, str], dict[str, str]] = {}


class LaunchDialog(QDialog):
    #: A line of the file that the user wants to see.
    line_chosen = Signal(int)

    def __init__(
        self,
        workbench: Workbench,
        source: Source,
        settings: BuildSettings,
        parent: QWidget | None = None,
        *,
        kernel: str | None = None,
    ) -> None:
        """`kernel` is the name of the one to start with."""
        super().__init__(parent)
        self._workbench, self._source, self._settings, self._wanted = workbench, source, settings, kernel
        self._prepared: Prepared | None = None
        self._devices = [each for each in workbench.devices if each.can_run and each.api == source.api]
        self.form: ArgumentsForm | None = None
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(f"Launch {source.name}")
        self.task = Task(self)
        self.task.running_changed.connect(self._enable)
        self.device_chooser, self.kernel_chooser = _chooser("Device"), _chooser("Kernel")
        self.device_chooser.addItems([f"{each.name} ({each.id})" for each in self._devices])
        self.device_chooser.setCurrentIndex(
            self._devices.index(workbench.device) if workbench.device in self._devices else 0
        )
        self.device_chooser.activated.connect(self._prepare)
        self.kernel_chooser.activated.connect(self._read_parameters)
        self.fields = ShapeFields()
        self.fields.set_api(source.api)
        self.fields.set_shape(settings.shape)
        self.fields.grid.setPlaceholderText("to fit")
        self.timeout = QDoubleSpinBox()
        self.timeout.setAccessibleName("Time limit")
        self.timeout.setRange(0.1, 86400)
        self.timeout.setDecimals(1)
        self.timeout.setSuffix(" s")
        self.timeout.setValue(launcher.DEFAULT_TIMEOUT)
        self.launch_button = button("Launch", self.launch, icon="play", primary=True)
        self.launch_button.setDefault(True)
        self.stop_button = button("Stop", self.stop, icon="stop")
        self.results = LaunchResults(workbench.settings)
        self.results.finding_chosen.connect(self._go_to)
        self._arguments = QScrollArea()
        self._lay_out()
        self._prepare()

    def _lay_out(self) -> None:
        self._arguments.setWidgetResizable(True)
        self._arguments.setFrameShape(QFrame.Shape.NoFrame)
        self._arguments.setAccessibleName("Arguments")
        left = QWidget()
        left.setFixedWidth(330)
        actions = row(
            Label("Time limit", "muted"), self.timeout, None, self.stop_button, self.launch_button, spacing=6
        )
        left.setLayout(
            column(self.device_chooser, self.kernel_chooser, self.fields, (self._arguments, 1), actions)
        )
        self.setLayout(row(left, (self.results, 1), margin=12, spacing=14))
        self.resize(980, 580)

    @property
    def kernel(self) -> Kernel | None:
        kernels = self._prepared.kernels if self._prepared else []
        return kernels[self.kernel_chooser.currentIndex()] if kernels else None

    def launch(self) -> None:
        prepared, kernel = self._prepared, self.kernel
        if not (prepared and kernel and self.form) or self.task.running:
            return
        if self.fields.problem:
            self._failed(InspectorError(self.fields.problem))
            return
        texts = _typed[self._source.name, kernel.name] = self.form.texts
        run = partial(
            launcher.launch,
            prepared,
            kernel,
            self.fields.shape,
            texts,
            self._workbench.machine_for(prepared.device),
            launcher.LaunchOptions(timeout=self.timeout.value()),
        )
        say = partial(self.results.show_message, f"Running {kernel.name}…", icon="clock")
        say()
        self.task.start(
            lambda token: run(token=token, on_shared=lambda text: self.task.post(token, partial(say, text))),
            partial(self.results.show_launched, device=prepared.device),
            self._failed,
        )

    def stop(self) -> None:
        self.task.cancel()
        self.results.show_message("Stopped", "Nothing is left running on the device.", "stop")

    def _prepare(self) -> None:
        self._prepared = None
        self._set_form(None)
        if not self._devices:
            api = API_NAMES[self._source.api]
            self.results.show_message(
                f"No {api} device",
                f"A kernel needs a live {api} device to run. The Device page’s Doctor says what is missing.",
                "gpu",
            )
            return
        device = self._devices[self.device_chooser.currentIndex()]
        self.results.show_message(f"Building for {device.name}…", icon="build")
        work = partial(prepare, self._source, device, self._workbench.machine_for(device), self._settings)
        self.task.start(work, self._on_prepared, self._failed)

    def _on_prepared(self, prepared: Prepared) -> None:
        built, kernels = prepared.compilation.build, prepared.kernels
        wanted = self.kernel_chooser.currentText() or self._wanted
        titles = [kernel.name for kernel in kernels]
        self._prepared = prepared
        self.kernel_chooser.clear()
        self.kernel_chooser.addItems(titles)
        self.kernel_chooser.setCurrentIndex(titles.index(wanted) if wanted in titles else 0)
        if not built.ok:
            self.results.show_launched(
                launcher.Launched(launcher.not_built(prepared, built.findings)), prepared.device
            )
        elif not kernels:
            self.results.show_message("No kernel to launch", "A template must be instantiated first.", "code")
        else:
            self._read_parameters()

    def _read_parameters(self) -> None:
        prepared, kernel = self._prepared, self.kernel
        self._set_form(None)
        if prepared and kernel:
            self.task.start(
                lambda _: (
                    prepared.parameters(kernel),
                    default_shape(prepared, kernel, LaunchShape()),
                ),
                lambda read: self._show_parameters(kernel, *read),
                self._failed,
            )

    def _show_parameters(self, kernel: Kernel, parameters: list[Parameter], default: LaunchShape) -> None:
        self.fields.set_defaults(default)
        asked = self.fields.shape
        threads = LaunchShape(block=asked.block or default.block, grid=asked.grid).all_threads
        typed = _typed.get((self._source.name, kernel.name), {})
        self._set_form(ArgumentsForm(parameters, threads, typed, self._workbench.settings))
        self.results.show_message(
            "Ready to launch",
            "Set the arguments, then press Launch to see the time, the buffers and any printf text.",
            "play",
        )

    def _set_form(self, form: ArgumentsForm | None) -> None:
        self.form = form
        self._arguments.setWidget(form or QWidget())
        self._enable()

    def _enable(self) -> None:
        idle = not self.task.running
        self.launch_button.setEnabled(idle and self.form is not None)
        self.stop_button.setEnabled(not idle and self.form is not None)
        for chooser in (self.device_chooser, self.kernel_chooser):
            chooser.setEnabled(idle and chooser.count() > 0)

    def _failed(self, error: InspectorError) -> None:
        self.results.show_message("It was not launched", str(error), "error")

    def _go_to(self, finding: Finding) -> None:
        if finding.line and finding.file == self._source.name:
            self.line_chosen.emit(finding.line)
        elif finding.line:
            self._workbench.open_file(finding.file, finding.line)


def _chooser(name: str) -> QComboBox:
    chooser = QComboBox()
    chooser.setAccessibleName(name)
    chooser.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return chooser
