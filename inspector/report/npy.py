"""A launch's buffers as NumPy files."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from inspector.files.output import ARRAY, check_output, write_output
from inspector.launching.outputs import Output
from inspector.model.errors import InspectorError


def _save_buffer(output: Output, path: Path) -> None:
    items = output.items
    file = io.BytesIO()
    try:
        np.save(file, items)
    except ValueError:  # .npy cannot describe a union's overlapping members
        file = io.BytesIO()
        np.save(file, items.view("u1").reshape(len(items), -1))
    write_output(path, file.getvalue(), ARRAY)


def check_folder(folder: Path, buffers: Iterable[str], inputs: Sequence[Path]) -> None:
    """Refuses before any buffer is written, and before the launch where the command can."""
    for name in buffers if folder.exists() else ():
        check_output(folder / f"{name}.npy", ARRAY, inputs)


def save_buffers(outputs: list[Output], folder: Path, inputs: Sequence[Path]) -> None:
    check_folder(folder, (output.name for output in outputs), inputs)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InspectorError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    for output in outputs:
        _save_buffer(output, folder / f"{output.name}.npy")
