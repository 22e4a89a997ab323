"""A field for each of a kernel's parameters."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QMenu, QWidget

from inspector.ui import theme
from inspector.ui.settings import Settings
from inspector.ui.widgets import Label, tooltip
from inspector.ui.widgets.files import choose_to_open

if TYPE_CHECKING:
    from inspector.launching.parameters import Parameter

_MOST_FIELDS = 100
_LONGEST_NAME = 14
_WHEN_EMPTY = {"local": "one item each", "variable": "its initial value"}
_HINTS = {
    "value": "",
    "local": "Give its size in bytes, such as 4KiB.",
    "rows": "Give the rows and their length, such as random:4x256, or a .npy file.",
    "image": "Give its sides and its sampling, such as: random:64x64; filter=linear; address=wrap",
}
_BUFFER_HINT = "Give zeros, ones, range or random, with a size such as range:1000; or 1,2,3; or a .npy file."


class ArgumentsForm(QWidget):
    """An empty field shows what it stands for."""

    edited = Signal()
    #: The user pressed Enter in a field.
    entered = Signal()

    def __init__(self, inputs: "list[Parameter]", settings: Settings) -> None:
        super().__init__()
        self.inputs, self._settings = inputs, settings
        self.fields: dict[str, QLineEdit] = {}
        layout = field_grid(self)
        for index, parameter in enumerate(inputs[:_MOST_FIELDS]):
            name = parameter.name
            label = Label(name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}")
            label.setToolTip(tooltip(f"{name}: {parameter.spelling}"))
            layout.addWidget(label, index, 0)
            if parameter.problem:
                problem = Label(f"It cannot be passed, because {parameter.problem}.", "error", wrap=True)
                layout.addWidget(problem, index, 1)
            else:
                layout.addWidget(self._field(parameter), index, 1)
        if not inputs:
            layout.addWidget(Label("It has no parameters.", "muted"), 0, 0, 1, 2)

    @property
    def texts(self) -> dict[str, str]:
        return {name: field.text().strip() for name, field in self.fields.items() if field.text().strip()}

    def show_texts(self, typed: Mapping[str, str], defaults: Mapping[str, str]) -> None:
        for each in self.inputs:
            if field := self.fields.get(each.name):
                field.setPlaceholderText(defaults.get(each.name) or _WHEN_EMPTY.get(each.kind, ""))
                if field.text().strip() != typed.get(each.name, ""):
                    field.setText(typed.get(each.name, ""))
                    field.setCursorPosition(0)

    def _field(self, parameter: "Parameter") -> QLineEdit:
        field = self.fields[parameter.name] = QLineEdit()
        field.setAccessibleName(f"{parameter.name}, {parameter.spelling}")
        field.setToolTip(tooltip(f"{parameter.spelling}\n{_HINTS.get(parameter.kind, _BUFFER_HINT)}".strip()))
        field.textEdited.connect(self.edited)
        field.returnPressed.connect(self.entered)
        if parameter.holds_items:
            filler = field.addAction(theme.icon("down"), QLineEdit.ActionPosition.TrailingPosition)
            filler.setText(f"Fill {parameter.name} with…")
            filler.triggered.connect(partial(self._offer_fills, parameter.name))
        return field

    def _offer_fills(self, name: str) -> None:
        field = self.fields[name]
        menu = QMenu(field)
        menu.aboutToHide.connect(menu.deleteLater)
        _, colon, size = (field.text() or field.placeholderText()).rpartition(":")
        for fill in ("zeros", "ones", "range", "random"):
            sized = f"{fill}:{size}" if colon and size[:1].isdigit() else fill
            menu.addAction(fill.capitalize(), partial(self._fill, name, sized))
        chosen = partial(self._fill, name)
        menu.addAction(
            "A .npy File…",
            lambda: choose_to_open(self, self._settings, "Load a Buffer", "NumPy arrays (*.npy)", chosen),
        )
        menu.popup(field.mapToGlobal(field.rect().bottomLeft()))

    def _fill(self, name: str, given: object) -> None:
        self.fields[name].setText(str(given))
        self.edited.emit()


def field_grid(owner: QWidget) -> QGridLayout:
    """Names on the left and fields on the right, in line with those of other such grids."""
    layout = QGridLayout(owner)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(6)
    layout.setVerticalSpacing(4)
    layout.setColumnMinimumWidth(0, owner.fontMetrics().horizontalAdvance("Dyn. shared"))
    layout.setColumnStretch(1, 1)
    return layout
