"""The Program tab: what a whole program is run with, its output and input, and the verdict."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QStackedWidget, QWidget

from inspector.model.progress import Progress
from inspector.ui.program.output import OutputView
from inspector.ui.widgets import Banner, ElidedLabel, EmptyState, button, column, row, tooltip

#: Each field's key among the settings, its name, and its tooltip.
_FIELDS = (
    ("--args", "Arguments", "The program's arguments, quoted as in a shell"),
    (
        "--files",
        "Other files, or a project's folder",
        "The program's other sources, from this file's folder: kernels.cu src/*.cpp. "
        "A folder or a compile_commands.json is a project.",
    ),
)


class ProgramPane(QWidget):
    run_requested = Signal()
    #: The user changed a field.
    edited = Signal()
    #: Carries a line for the program's standard input, or None for its end.
    typed = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, QLineEdit] = {}
        for key, name, tip in _FIELDS:
            field = self.fields[key] = QLineEdit(placeholderText=name)
            field.setAccessibleName(name)
            field.setToolTip(tooltip(tip))
            field.textEdited.connect(self.edited)
            field.returnPressed.connect(self.run_requested)
        self.banner, self.output = Banner(), OutputView()
        hint = (
            "It is built with nvcc and runs on this machine, with its kernels on a simulated card. "
            "Both are checked."
        )
        self.empty = EmptyState(
            "Run the whole program", hint, actions={"Run Program": self.run_requested.emit}
        )
        self.input = QLineEdit(placeholderText="Type the program's input, and press Enter")
        self.input.setAccessibleName("The program's input")
        self.input.returnPressed.connect(self._send)
        self.end_input = button(
            "End Input", lambda: self.typed.emit(None), tip="The program then reads the end of the file"
        )
        self.progress = ElidedLabel(role="muted")
        self._settings_row, self._running_row, self._stack = QWidget(), QWidget(), QStackedWidget()
        self._settings_row.setLayout(row(*self.fields.values(), margin=(8, 6, 8, 6), spacing=6))
        self._running_row.setLayout(
            row((self.input, 3), self.end_input, (self.progress, 2), margin=(8, 6, 8, 6), spacing=6)
        )
        self._stack.addWidget(self.empty)
        self._stack.addWidget(self.output)
        self.setLayout(
            column(self._settings_row, self.banner, (self._stack, 1), self._running_row, spacing=0)
        )
        self._running_row.hide()

    @property
    def texts(self) -> dict[str, str]:
        return {key: field.text() for key, field in self.fields.items() if field.text().strip()}

    def show_texts(self, texts: dict[str, str]) -> None:
        for key, field in self.fields.items():
            field.setText(texts.get(key, ""))

    def show_running(self, is_running: bool) -> None:
        self._settings_row.setVisible(not is_running)
        self._running_row.setVisible(is_running)
        self.show_input_open(is_running)
        if is_running:
            self.banner.hide()
            self.progress.clear()
            self._stack.setCurrentWidget(self.output)
            self.output.begin()
        else:
            self.output.end()

    def show_input_open(self, is_open: bool) -> None:
        self.input.setEnabled(is_open)
        self.end_input.setEnabled(is_open)

    def show_progress(self, progress: Progress) -> None:
        self.progress.setText(
            progress.message + (f": {100 * progress.done // progress.total}%" if progress.total else "…")
        )

    def clear(self) -> None:
        self.banner.hide()
        self.output.clear()
        self._stack.setCurrentWidget(self.empty)

    def _send(self) -> None:
        self.typed.emit(f"{self.input.text()}\n")
        self.input.clear()
