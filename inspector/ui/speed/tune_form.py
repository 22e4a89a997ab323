"""The fields that say what to search."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from inspector.model.build import BuildSettings
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.tuning.space import Search, parse_parameters
from inspector.ui import theme
from inspector.ui.launch import typed
from inspector.ui.launch.arguments_form import field_grid
from inspector.ui.resources.shape_fields import SHAPE_LABELS
from inspector.ui.widgets import Label, tooltip

#: Each field's option on the command line, its label, an example, and its tooltip.
_LISTS = (
    (
        "--param",
        "Parameters",
        "such as TILE=8,16,32",
        "One on each line: a macro, a constant, or a name for the fields below",
    ),
    (
        "--arg",
        "Arguments",
        "such as n=1024",
        "One on each line, as for a launch. Inputs with no value are random.",
    ),
)
_FIELDS = (
    ("--where", "Where", "such as TILE * TILE <= 1024", "Only candidates that meet this are tried"),
    ("--kernel", "Kernel", "such as product<TILE>", "A template's arguments may be parameters"),
    ("--block", "Block", "as in the source", "Threads per block, such as TILE, TILE"),
    ("--grid", "Grid", "to fit", "In blocks, such as n/TILE, n/TILE. Here / rounds up."),
    ("--dynamic-shared", "Dyn. shared", "0", "In bytes"),
    ("--launch-bounds", "Bounds", "such as THREADS, BLOCKS", "Gives the kernel these __launch_bounds__"),
    ("--expect", "Expect", "such as out=1,2,3", "What buffers should hold afterwards"),
    (
        "--reference",
        "Reference",
        "the first candidate",
        "A kernel, or file.py:function, whose results are right",
    ),
    ("--tolerance", "Tolerance", "1e-5 for float", "The relative difference that is allowed"),
)


class TuneForm(QWidget):
    #: The user pressed Enter in a field.
    entered = Signal()

    def __init__(self, texts: Mapping[str, str], api: Api) -> None:
        """`texts` may hold more of a launch's options than there are fields for."""
        super().__init__()
        self._others = dict(texts)
        self.lists = {option: QPlainTextEdit(texts.get(option, "")) for option, *_ in _LISTS}
        self.fields = {option: QLineEdit(texts.get(option, "")) for option, *_ in _FIELDS}
        editors: dict[str, QPlainTextEdit | QLineEdit] = {**self.lists, **self.fields}
        grid, line = field_grid(self), 0
        labels = dict(zip(("--block", "--grid", "--dynamic-shared"), SHAPE_LABELS[api], strict=True))
        for option, label, example, tip in (_LISTS[0], *_FIELDS[:6], _LISTS[1], *_FIELDS[6:]):
            editor = editors[option]
            editor.setAccessibleName(label)
            editor.setPlaceholderText(example)
            editor.setToolTip(tooltip(tip))
            if isinstance(editor, QLineEdit):
                editor.returnPressed.connect(self.entered)
                editor.setCursorPosition(0)
                grid.addWidget(Label(labels.get(option, label), "muted"), line, 0)
                grid.addWidget(editor, line, 1)
            else:
                editor.setFont(theme.monospace_font())
                editor.setTabChangesFocus(True)
                editor.setMinimumHeight(56)
                grid.addWidget(Label(label, "strong"), line, 0, 1, 2)
                grid.addWidget(editor, line := line + 1, 0, 1, 2)
                grid.setRowStretch(line, 1)
            line += 1

    @property
    def texts(self) -> dict[str, str]:
        lists = {option: editor.toPlainText().strip() for option, editor in self.lists.items()}
        return self._others | lists | {option: field.text().strip() for option, field in self.fields.items()}

    @property
    def arguments(self) -> dict[str, str]:
        """As the launch panel holds them."""
        pairs = [line.partition("=") for line in self.texts["--arg"].splitlines() if line.strip()]
        if bad := next((name for name, _, value in pairs if not (name.strip() and value.strip())), None):
            raise InspectorError(f"The argument {bad.strip()[:60]!r} is not NAME=VALUE.")
        return {name.strip(): value.strip() for name, _, value in pairs}

    def search(self, settings: BuildSettings, folder: Path) -> Search:
        texts = self.texts
        return Search(
            parameters=parse_parameters(filter(str.strip, texts["--param"].splitlines())),
            conditions=[texts["--where"]] if texts["--where"] else [],
            kernel=texts["--kernel"] or None,
            block=texts["--block"],
            grid=texts["--grid"],
            dynamic_shared=texts["--dynamic-shared"],
            shared_opt_in=settings.shape.shared_opt_in,
            launch_bounds=texts["--launch-bounds"],
            given=typed.arguments_in(self.arguments, folder),
            compiler_options=settings.options,
            options=typed.options_in(texts, folder),
        )
