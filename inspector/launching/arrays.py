"""NumPy arrays and `.npy` files, as the items of a kernel's buffer."""

import contextlib
import io
import os
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from inspector.files.text import read_bytes
from inspector.launching.parameters import Parameter
from inspector.launching.values import leaves_of
from inspector.model.errors import InspectorError
from inspector.model.units import format_bytes

#: A file of up to this many bytes is read whole.
_LOADED_BYTES = 16 << 20


def converted(loaded: np.ndarray, parameter: Parameter, origin: str) -> np.ndarray:
    """In C order, and in the kernel's type where that changes no integer and overflows nothing."""
    dtype = parameter.dtype
    if loaded.dtype.hasobject or not loaded.size:
        raise InspectorError(f"{origin} is empty, or does not hold numbers in a regular shape.")
    if dtype is None:
        return loaded.astype(loaded.dtype.newbyteorder("=")).reshape(-1)
    if loaded.dtype == dtype:
        return np.ascontiguousarray(loaded).reshape(-1)
    if loaded.dtype.kind == "c":
        loaded = np.stack([loaded.real, loaded.imag], axis=-1)
    wanted = [leaf.size for _, leaf in leaves_of(np.zeros(1, dtype))]
    columns = [leaf.reshape(loaded.size, -1) for _, leaf in leaves_of(loaded.reshape(-1))]
    if loaded.dtype.names is None and wanted and loaded.size % sum(wanted) == 0:
        columns = np.split(loaded.reshape(-1, sum(wanted)), np.cumsum(wanted)[:-1], axis=1)
    if [column.shape[1] for column in columns] != wanted or any(c.dtype.kind not in "biuf" for c in columns):
        raise InspectorError(
            f"{origin} holds {loaded.dtype} in the shape {loaded.shape}, which does not make items of "
            f"{parameter.name} ({parameter.spelling})."
        )
    items = np.zeros(len(columns[0]), dtype)
    for (_, leaf), column in zip(leaves_of(items), columns, strict=True):
        given = column.reshape(leaf.shape)
        with np.errstate(all="ignore"):
            leaf[...] = given
        kept = np.isfinite(leaf) == np.isfinite(given) if leaf.dtype.kind == "f" else leaf == given
        if not kept.all():
            raise InspectorError(
                f"{origin} holds {given[~kept][0]}, which {parameter.name} cannot: its type is {leaf.dtype}."
            )
    return items


class FileRange(NamedTuple):
    """Items that lie in a file just as the kernel wants them, so that they can be read a piece at a time."""

    path: Path
    offset: int
    size: int

    def read(self, offset: int, size: int) -> bytes:
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset + offset)
                data = file.read(size)
        except OSError as error:
            raise InspectorError(f"Cannot read {self.path}: {error.strerror}.") from error
        if len(data) < size:
            raise InspectorError(f"{self.path} has become shorter since the launch began.")
        return data


def read_npy(path: Path, dtype: np.dtype | None) -> tuple[np.ndarray | FileRange, tuple[int, ...]]:
    """The array and its shape. A large one whose type is `dtype` stays in its file.

    The header is read first, because it may promise far more than the file or the machine holds.
    """
    is_large = False
    with contextlib.suppress(OSError):
        is_large = path.stat().st_size > _LOADED_BYTES and os.access(path, os.R_OK)
    npy = np.lib.format
    with path.open("rb") if is_large else io.BytesIO(read_bytes(path, _LOADED_BYTES)) as file:
        try:
            if (magic := file.read(len(npy.MAGIC_PREFIX))) != npy.MAGIC_PREFIX:
                raise ValueError("numpy.save did not write it" if magic else "it is empty")
            file.seek(0)
            read_header = (
                npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            )
            shape, fortran, stored = read_header(file)
            start, size = file.tell(), prod(shape) * stored.itemsize
            if stored.hasobject or size <= 0:
                raise ValueError("it is empty, or holds Python objects")
            if start + size > file.seek(0, os.SEEK_END):
                raise ValueError("it is shorter than its header says")
        except Exception as error:  # a damaged header reaches NumPy's tokenizer, which fails in many ways
            raise InspectorError(f"{path} is not a readable .npy file: {str(error)[:200]}.") from error
        if is_large and dtype is not None and stored == dtype and not fortran:
            return FileRange(path, start, size), shape
        require_host_room(3 * size, f"Converting {path} to the kernel's type")
        file.seek(start)
        return np.frombuffer(file.read(size), stored).reshape(shape, order="F" if fortran else "C"), shape


def require_host_room(size: int, what: str) -> None:
    if size > _LOADED_BYTES:
        import psutil

        if size > (free := psutil.virtual_memory().available):
            raise InspectorError(
                f"{what} would take {format_bytes(size)} of this machine's memory, and {format_bytes(free)} "
                "is free."
            )
