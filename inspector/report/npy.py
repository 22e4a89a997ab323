"""A launch's buffers as NumPy files."""

import io
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from inspector.files.output import ARRAY, check_output
from inspector.files.text import write_atomically
from inspector.launching.outputs import Output
from inspector.model.errors import InspectorError


def _save_buffer(output: Output, path: Path) -> None:
    """A large buffer goes from the device to the file a piece at a time."""
    dtype = output.contents.dtype
    kind: object
    try:
        kind, shape = np.lib.format.dtype_to_descr(dtype.base), (output.length, *dtype.shape)
    except ValueError:  # .npy cannot describe a union's overlapping members
        kind, shape = "|u1", (output.length, dtype.itemsize)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": kind, "fortran_order": False, "shape": shape})
    check_output(path, ARRAY)
    write_atomically(path, chain([header.getvalue()], output.pieces()))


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
