"""NumPy arrays and `.npy` files, as the items of a kernel's buffer."""

import io
from math import prod
from pathlib import Path

import numpy as np

from inspector.files.text import read_bytes
from inspector.launching.parameters import Parameter
from inspector.launching.values import leaves_of
from inspector.model.errors import InspectorError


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


def read_npy(path: Path, limit: int) -> np.ndarray:
    """The header is read first, because it may promise far more than the file or the machine holds."""
    file = io.BytesIO(read_bytes(path, limit))
    npy = np.lib.format
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, fortran, dtype = read_header(file)
        if dtype.hasobject or prod(shape) <= 0:
            raise ValueError("it is empty, or holds Python objects")
        flat = np.frombuffer(file.getbuffer(), dtype, prod(shape), file.tell())
        return flat.reshape(shape, order="F" if fortran else "C")
    except Exception as error:  # a damaged header reaches NumPy's tokenizer, which fails in many ways
        raise InspectorError(f"{path} is not a readable .npy file: {str(error)[:200]}.") from error
