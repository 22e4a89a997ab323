"""The part of the side panel that says how to launch the chosen kernel, and what to expect of it."""

from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QLineEdit, QToolButton, QWidget

from inspector.ui import theme
from inspector.ui.launch.arguments_form import ArgumentsForm, field_grid
from inspector.ui.settings import Settings
from inspector.ui.widgets import Label, column, row, tooltip

if TYPE_CHECKING:
    from inspector.launching.parameters import Parameter

#: Each field's option on the command line, its label, what it means when empty, and its tooltip.
_FIELDS = (
    (
        "--expect",
        "Expect",
        "such as out=1,2,3; total=6",
        "What buffers should hold afterwards, in the forms of an argument",
    ),
    (
        "--reference",
        "Reference",
        "a kernel, or FILE.py:NAME",
        "Compare the results with those of this kernel or Python function",
    ),
    ("--tolerance", "Tolerance", "1e-5 for float", "The relative difference that is allowed"),
    (
        "--schedules",
        "Schedules",
        "4 with atomics, else 1",
        "In how many orders the simulator runs the threads",
    ),
    ("--seed", "Seed", "none", "Begin with this random schedule"),
    (
        "--timeout",
        "Time limit",
        "10 s on a live device",
        "In seconds. A simulation has none unless you give one.",
    ),
)
_BOXES = (
    ("--simulate", "Simulate", "Use the simulator, even for a live device"),
    ("--no-check", "Skip the check", "Do not look for races, hangs and bad addresses"),
    ("--warm", "Warm cache", "Time it with the cache as the run before left it"),
)


class _Section(QWidget):
    """A heading that folds its content away, and remembers whether it did."""

    def __init__(self, title: str, settings: Settings, *, is_open: bool) -> None:
        super().__init__()
        self._settings, self._key = settings, f"launch_{title.split()[0].lower()}_open"
        self.heading, self.body = QToolButton(), QWidget()
        self.heading.setText(title)
        self.heading.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.heading.clicked.connect(lambda: self.unfold(self.body.isHidden()))
        self.setLayout(column(row(self.heading, None), self.body, spacing=2))
        self._show(settings.get(self._key, is_open))

    def unfold(self, is_open: bool) -> None:
        self._settings.set(self._key, is_open)
        self._show(is_open)

    def _show(self, is_open: bool) -> None:
        self.body.setVisible(is_open)
        self.heading.setIcon(theme.icon("down" if is_open else "right"))
        self.heading.setAccessibleDescription("Expanded" if is_open else "Collapsed")


class LaunchPanel(QWidget):
    edited = Signal()
    #: The user pressed Enter in a field.
    entered = Signal()

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self.form: ArgumentsForm | None = None
        self.arguments = _Section("Arguments", settings, is_open=True)
        self.checks = _Section("Expected results and checks", settings, is_open=False)
        self._problem = Label(role="muted", wrap=True)
        self._forms = column(self._problem)
        self.arguments.body.setLayout(self._forms)
        self.fields: dict[str, QLineEdit] = {}
        self.boxes: dict[str, QCheckBox] = {}
        grid = field_grid(self.checks.body)
        for index, (option, label, _, tip) in enumerate(_FIELDS):
            field = self.fields[option] = QLineEdit()
            field.setAccessibleName(label)
            field.setToolTip(tooltip(tip))
            field.textEdited.connect(self.edited)
            field.returnPressed.connect(self.entered)
            grid.addWidget(Label(label, "muted"), index, 0)
            grid.addWidget(field, index, 1)
        for option, label, tip in _BOXES:
            box = self.boxes[option] = QCheckBox(label)
            box.setToolTip(tooltip(tip))
            box.clicked.connect(self.edited)
        boxes = list(self.boxes.values())
        grid.addLayout(column(row(*boxes[:2], None), *boxes[2:], spacing=4), len(_FIELDS), 0, 1, 2)
        self.setLayout(column(self.arguments, self.checks, spacing=2))
        self.show_problem("")

    @property
    def texts(self) -> dict[str, str]:
        """Only what the user typed or ticked."""
        typed = {
            option: field.text().strip() for option, field in self.fields.items() if field.text().strip()
        }
        ticked = {option: "yes" for option, box in self.boxes.items() if box.isChecked()}
        return (self.form.texts if self.form else {}) | typed | ticked

    def show_inputs(
        self, inputs: "list[Parameter]", typed: Mapping[str, str], defaults: Mapping[str, str]
    ) -> None:
        """A form that has the right fields stays, since the user may be typing in it."""
        if self.form is None or self.form.inputs != inputs:
            self.show_problem("")
            self.form = ArgumentsForm(inputs, self._settings)
            self.form.edited.connect(self.edited)
            self.form.entered.connect(self.entered)
            self._forms.addWidget(self.form)
            # Qt puts new widgets last in the window's order of tabbing.
            stops: list[QWidget] = [self.arguments.heading, *self.form.fields.values()]
            for first, second in pairwise(stops):
                self.setTabOrder(first, second)
        self.form.show_texts(typed, defaults)
        self.checks.setEnabled(True)
        for option, _, when_empty, _ in _FIELDS:
            self.fields[option].setPlaceholderText(defaults.get(option, when_empty))
            if self.fields[option].text().strip() != typed.get(option, ""):
                self.fields[option].setText(typed.get(option, ""))
        for option, box in self.boxes.items():
            box.setChecked(option in typed)

    def show_problem(self, text: str) -> None:
        """Takes the fields away. With no text, they are on their way."""
        if self.form:
            self.form.hide()
            self.form.deleteLater()
        self.form = None
        self.checks.setEnabled(False)
        self._problem.setText(text)
        self._problem.setVisible(bool(text))
