"""A field for each of a kernel's parameters."""

from functools import partial

from PySide6.QtWidgets import QLineEdit, QMenu, QToolButton, QWidget

from inspector.launching.arguments import BUFFER_FORMS
from inspector.launching.parameters import Parameter
from inspector.launching.values import example_for
from inspector.ui.settings import Settings
from inspector.ui.widgets import ElidedLabel, Label, column, row, tool_button, tooltip
from inspector.ui.widgets.files import choose_to_open


class ArgumentsForm(QWidget):
    def __init__(
        self, parameters: list[Parameter], threads: int, typed: dict[str, str], settings: Settings
    ) -> None:
        """`typed` is what the user gave before, by name."""
        super().__init__()
        self._settings = settings
        self.fields: dict[str, QLineEdit] = {}
        layout = column(spacing=3)
        for parameter in parameters:
            layout.addLayout(
                row(
                    Label(parameter.name[:40], "strong"),
                    (ElidedLabel(parameter.spelling, "muted"), 1),
                    margin=(0, 5, 0, 0),
                )
            )
            if parameter.problem:
                layout.addWidget(
                    Label(f"It cannot be passed, because {parameter.problem}.", "error", wrap=True)
                )
                continue
            field = self.fields[parameter.name] = QLineEdit()
            field.setAccessibleName(f"{parameter.name}, {parameter.spelling}")
            if parameter.kind == "buffer":
                layout.addLayout(row((field, 1), self._filler(parameter.name, field), spacing=4))
            else:
                field.setPlaceholderText("Bytes; one item each if empty" if parameter.kind == "local" else "")
                layout.addWidget(field)
            field.setText(
                typed.get(
                    parameter.name, "zeros" if parameter.kind == "buffer" else example_for(parameter, threads)
                )
            )
            field.setCursorPosition(0)
        if not parameters:
            layout.addWidget(Label("It has no parameters.", "muted"))
        layout.addStretch(1)
        self.setLayout(layout)

    @property
    def texts(self) -> dict[str, str]:
        return {name: field.text().strip() for name, field in self.fields.items() if field.text().strip()}

    def _filler(self, name: str, field: QLineEdit) -> QToolButton:
        field.setToolTip(tooltip(f"Give {BUFFER_FORMS}."))
        filler = tool_button("open", f"Fill {name} with…")
        menu = QMenu(filler)
        for fill in ("zeros", "ones", "range", "random"):
            menu.addAction(fill.capitalize(), partial(field.setText, fill))
        menu.addAction("A .npy File…", partial(self._browse, field))
        filler.setMenu(menu)
        filler.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        return filler

    def _browse(self, field: QLineEdit) -> None:
        choose_to_open(
            self,
            self._settings,
            "Load a Buffer",
            "NumPy arrays (*.npy)",
            lambda path: field.setText(str(path)),
        )
