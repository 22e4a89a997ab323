"""The strip above the editor: how the current file is built, and what can be done with it."""

from msgspec import structs
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QFrame, QLineEdit

from inspector.api.workspace.choices import Choices
from inspector.model.device import API_NAMES, Api, Device
from inspector.ui import theme
from inspector.ui.widgets import button, menu_text, row, tooltip

#: After this long, Build turns into Stop.
_SLOW_BUILD_MS = 1500
_WIDEST_TARGET = 150
_EXAMPLE_OPTIONS: dict[Api, str] = {"cuda": "-G -DN=4", "opencl": "-cl-std=CL3.0 -DN=4"}


class BuildBar(QFrame):
    #: The user changed a choice.
    changed = Signal()
    build_requested = Signal()
    stop_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self.build = button("Build", self._on_clicked, icon="build", primary=True, tip="Build now (Ctrl+B)")
        self.build.setMinimumWidth(self.build.sizeHint().width())
        self._slow = QTimer(self, singleShot=True, interval=_SLOW_BUILD_MS)
        self._slow.timeout.connect(lambda: self._offer("Stop"))
        self.target = button("Choose Device", icon="gpu")
        self.options = QLineEdit()
        self.options.setAccessibleName("Compiler options")
        self.templates = QLineEdit(placeholderText="Templates: sum<float>")
        self.templates.setAccessibleName("Template kernels to instantiate")
        self.templates.setToolTip(
            tooltip("Template kernels that nothing launches: sum<float>; scan<int, 256>")
        )
        self.compiler = QComboBox()
        self.compiler.setAccessibleName("Compiler")
        self.compiler.setToolTip(
            tooltip(
                "Automatic takes NVRTC at once. For a file with host code, nvcc follows when typing stops."
            )
        )
        for title, value in (("Automatic", None), ("NVRTC", "nvrtc"), ("nvcc", "nvcc")):
            self.compiler.addItem(title, value)
        self.test_lock = button("Test Lock", icon="lock", tip="Try this file's lock under contention")
        self.run_program = button(
            "Run Program",
            icon="play",
            tip="Run this file's main on a simulated card, and check it (Shift+F5)",
        )
        self.run_program.setMinimumWidth(self.run_program.sizeHint().width())
        self.run_program.hide()
        fields = ((self.options, 3), (self.templates, 2), self.compiler)
        self.setLayout(
            row(
                self.build,
                self.target,
                *fields,
                self.test_lock,
                self.run_program,
                margin=(8, 6, 8, 6),
                spacing=6,
            )
        )
        self.options.textEdited.connect(self.changed)
        self.templates.textEdited.connect(self.changed)
        self.compiler.activated.connect(self.changed)

    def show_choices(self, choices: Choices) -> None:
        self.options.setText(choices.options)
        self.templates.setText(choices.templates)
        self.compiler.setCurrentIndex(max(self.compiler.findData(choices.compiler), 0))

    def show_language(self, api: Api) -> None:
        self.options.setPlaceholderText(f"Compiler options: {_EXAMPLE_OPTIONS[api]}")
        self.templates.setVisible(api == "cuda")
        self.compiler.setVisible(api == "cuda")

    def show_target(self, device: Device, *, selected: bool) -> None:
        title = self.fontMetrics().elidedText(device.title, Qt.TextElideMode.ElideRight, _WIDEST_TARGET)
        why = "" if selected else f", since the selected device does not take {API_NAMES[device.api]}"
        self.target.setText(menu_text(title))
        self.target.setIcon(theme.icon("cpu" if device.type == "cpu" else "gpu"))
        self.target.setToolTip(tooltip(f"Built for {device.title}{why}. Click to choose another (Ctrl+D)."))
        self.target.setAccessibleName(f"Built for {device.title}")

    def show_program(self, *, is_offered: bool, is_running: bool) -> None:
        self.run_program.setVisible(is_offered or is_running)
        self.run_program.setText("Stop" if is_running else "Run Program")
        self.run_program.setIcon(theme.icon("stop" if is_running else "play"))

    def show_no_target(self) -> None:
        self.target.setText("Choose Device")
        self.target.setToolTip("")
        self.target.setAccessibleName("")

    def show_busy(self, busy: bool) -> None:
        if busy:
            self._slow.start()
        else:
            self._slow.stop()
            self._offer("Build")

    def _offer(self, action: str) -> None:
        self.build.setText(action)
        self.build.setIcon(theme.icon(action.lower(), "on_accent"))

    def _on_clicked(self) -> None:
        (self.stop_requested if self.build.text() == "Stop" else self.build_requested).emit()

    def applied_to(self, choices: Choices) -> Choices:
        return structs.replace(
            choices,
            options=self.options.text(),
            templates=self.templates.text(),
            compiler=self.compiler.currentData(),
        )
