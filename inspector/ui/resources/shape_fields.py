"""The fields that say how a kernel is launched."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QWidget

from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape, format_dimensions
from inspector.model.units import WORDS, parse_dimensions, parse_size
from inspector.ui.widgets import Label, set_property, tooltip

ValueT = TypeVar("ValueT")

#: Of the block, the grid and the dynamic shared memory.
SHAPE_LABELS = {"cuda": ("Block", "Grid", "Dyn. shared"), "opencl": ("Work-group", "Groups", "Local args")}


class ShapeFields(QWidget):
    """`shape` is the last one that could be read, and `problem` says why the fields now cannot be."""

    #: The user edited a field.
    edited = Signal()
    #: The user pressed Enter in a field.
    entered = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.shape = LaunchShape()
        self.problem = ""
        self.block, self.grid, self.dynamic_shared = QLineEdit(), QLineEdit(), QLineEdit()
        self.opt_in = QCheckBox("Opted in")
        self.opt_in.setToolTip(tooltip("The host code raises the kernel’s limit with cudaFuncSetAttribute."))
        self.opt_in.toggled.connect(self._read)
        self._labels = {field: Label(role="muted") for field in (self.block, self.grid, self.dynamic_shared)}
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(6)
        for index, (field, label) in enumerate(self._labels.items()):
            field.setMinimumWidth(50)
            field.textChanged.connect(self._read)
            field.returnPressed.connect(self.entered)
            layout.addWidget(label, index // 2, index % 2 * 2)
            layout.addWidget(field, index // 2, index % 2 * 2 + 1)
        layout.addWidget(self.opt_in, 1, 2, 1, 2)
        self.grid.setPlaceholderText("to fit")
        self.set_api("cuda")
        self.set_defaults(LaunchShape())

    def set_api(self, api: Api) -> None:
        words, cuda = WORDS[api], api == "cuda"
        names = (
            f"{words.thread.capitalize()}s per {words.block}: X, X,Y or X,Y,Z",
            f"The number of {words.block}s: X, X,Y or X,Y,Z",
            ("Dynamic shared memory" if cuda else "All __local arguments together") + ": 4096 or 48KiB",
        )
        for field, label, name in zip(self._labels, SHAPE_LABELS[api], names, strict=True):
            self._labels[field].setText(label)
            field.setAccessibleName(name)
            field.setToolTip(tooltip(name))
        self.opt_in.setVisible(cuda)

    def set_defaults(self, shape: LaunchShape) -> None:
        """What empty fields stand for."""
        self.block.setPlaceholderText(format_dimensions(shape.block, ",") if shape.block else "x,y,z")
        self.dynamic_shared.setPlaceholderText(f"{shape.dynamic_shared:,} bytes")

    def set_shape(self, shape: LaunchShape) -> None:
        """What the user typed stays as typed, where it already means this."""
        if shape == self.shape and not self.problem:
            return
        with QSignalBlocker(self):
            self.block.setText(format_dimensions(shape.block, ",") if shape.block else "")
            self.grid.setText(format_dimensions(shape.grid, ",") if shape.grid else "")
            self.dynamic_shared.setText(str(shape.dynamic_shared or ""))
            self.opt_in.setChecked(shape.shared_opt_in)

    def _read(self) -> None:
        self.problem = ""
        shape = LaunchShape(
            block=self._parsed(self.block, parse_dimensions),
            grid=self._parsed(self.grid, parse_dimensions),
            dynamic_shared=self._parsed(self.dynamic_shared, parse_size) or 0,
            shared_opt_in=self.opt_in.isChecked(),
        )
        if not self.problem:
            self.shape = shape
        self.edited.emit()

    def _parsed(self, field: QLineEdit, parse: Callable[[str], ValueT]) -> ValueT | None:
        text = field.text().strip().rstrip(",x×")  # "32," may be the start of "32,8".
        try:
            value = parse(text) if text else None
        except InspectorError as error:
            self.problem, value = self.problem or str(error), None
        set_property(field, "invalid", bool(text) and value is None)
        return value
