"""What a launch should have given, by another kernel or by a Python function."""

import contextlib
import pickle
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace as changed
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from inspector.buffers import reference_function
from inspector.files.scratch import scratch_folder
from inspector.files.text import read_text
from inspector.fit.verdict import judged
from inspector.launching import values
from inspector.launching.binding import Binding, default_shape, launch_shape
from inspector.launching.outputs import Output
from inspector.launching.prepared import choose_kernel
from inspector.model.build import Kernel
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken
from inspector.model.reference import REFERENCE, CallReference
from inspector.model.source import MAX_SOURCE_BYTES
from inspector.worker.local import LocalMachine

#: A kernel's name, `FILE.py:FUNCTION`, or a function.
Reference = str | Callable[..., Any]

_FUNCTION = re.compile(r"(.+\.py)(?::(\w*))?", re.IGNORECASE | re.DOTALL)


def names_a_kernel(reference: Reference | None) -> bool:
    return isinstance(reference, str) and not _FUNCTION.fullmatch(reference.strip())


def reference_binding(binding: Binding, name: str) -> Binding:
    """The other kernel, with the same buffers and values: by their names, or else in the same order."""
    prepared, ours = binding.prepared, binding.parameters
    kernel = choose_kernel(prepared, name)
    theirs = prepared.parameters(kernel)
    positions = {each.name: index for index, each in enumerate(ours)}
    order = [positions.get(each.name, -1) for each in theirs]
    order = list(range(len(ours))) if -1 in order and len(theirs) == len(ours) else order
    for parameter, index in zip(theirs, order, strict=True):
        if index < 0 or (parameter.kind, parameter.dtype) != (ours[index].kind, ours[index].dtype):
            raise InspectorError(
                f"{kernel.name} cannot be the reference, because {binding.kernel.name} has no parameter that "
                f"matches its {parameter.name} ({parameter.spelling})."
            )
    given = {
        parameter.name: str(binding.values[ours[index].name].tolist())
        for parameter, index in zip(theirs, order, strict=True)
        if parameter.kind == "value"
    }
    shape = _shape_for(binding, kernel, given)
    kernel, findings = judged(kernel, prepared.device, shape, prepared.source.name)
    if kernel.launch and kernel.launch.fits is False:
        raise InspectorError(f"The reference cannot run: {findings[0].message}.")
    return changed(
        binding,
        kernel=kernel,
        shape=shape,
        parameters=theirs,
        arguments=[binding.arguments[i] for i in order],
    )


def _shape_for(binding: Binding, kernel: Kernel, given: Mapping[str, str]) -> LaunchShape:
    """The same launch if it has the same axes and allows that block; one thread for no axes; or its own."""
    prepared, shape = binding.prepared, binding.shape
    ours, theirs = prepared.indexing(binding.kernel, {}), prepared.indexing(kernel, {})
    if theirs and not (theirs.thread_axes or theirs.block_axes):
        return replace(shape, block=(1, 1, 1), grid=(1, 1, 1))
    own_block = kernel.required_block or kernel.default_block
    if theirs and any(theirs.tile(axis) for axis in theirs.thread_axes) and theirs.thread_axes != [0]:
        own_block = default_shape(prepared, kernel, LaunchShape()).block
    axes = [(each.thread_axes, each.block_axes) for each in (ours, theirs) if each]
    if len(axes) == 2 and (axes[0] != axes[1] or own_block not in (None, shape.block)):
        return launch_shape(prepared, kernel, LaunchShape(dynamic_shared=shape.dynamic_shared), given)
    # A kernel whose threads each do several items has a grid that is too small for a plain one.
    with contextlib.suppress(InspectorError):
        own = launch_shape(prepared, kernel, replace(shape, grid=None), given)
        if own.all_threads > shape.all_threads and theirs and not theirs.strides_over_grid:
            return own
    return shape


def function_in(reference: str) -> tuple[Path, str]:
    """The file and the name of `FILE.py:FUNCTION`. A slip in either is refused before anything runs."""
    named = _FUNCTION.fullmatch(reference.strip())
    assert named
    if not named[2]:
        raise InspectorError(f"Name the function too: {named[1]}:FUNCTION.")
    read_text(path := Path(named[1]).expanduser(), MAX_SOURCE_BYTES)
    return path, named[2]


def results_of(
    reference: Reference, binding: Binding, outputs: list[Output], token: CancelToken
) -> dict[str, np.ndarray]:
    """A function in a file runs in a new worker on this machine, so it can be stopped and is never stale."""
    first = _first_values(binding)
    writable = [each.name for each in outputs if not each.contents.parameter.is_const]
    inputs = reference_function.ReferenceInputs(
        first,
        [each.name for each in binding.parameters if each.name in first],
        writable,
        [each.name for each in outputs if each.reached] or writable,
    )
    if not isinstance(reference, str):
        return reference_function.results_of(reference, inputs)
    path, name = function_in(reference)
    printing = token.inner(lambda progress: print(progress.message, end="", file=sys.stderr))
    try:
        with scratch_folder() as folder, LocalMachine() as machine:
            with (exchange := folder / "arrays").open("wb") as file:
                pickle.dump(inputs, file, pickle.HIGHEST_PROTOCOL)
            request = CallReference(file=str(path), function=name, exchange=str(exchange))
            machine.ask(REFERENCE, request, timeout=inf, token=printing)
            with exchange.open("rb") as file:
                results: dict[str, np.ndarray] = pickle.load(file)
    except OSError as error:
        raise InspectorError(f"The buffers cannot be passed to {name}: {error.strerror}.") from error
    return results


def _first_values(binding: Binding) -> dict[str, Any]:
    """In the kernel's order. A buffer with no length is cut to the kernel's size, if it has just one."""
    counts = set(values.counts_in(binding.values.values()))
    is_flat = (binding.shape.block or ())[1:] == (binding.shape.grid or ())[1:] == (1, 1)
    size = counts.pop() if len(counts) == 1 and is_flat else None
    found: dict[str, Any] = {
        name: value[0] if value.dtype.names is not None else value[0].item()
        for name, value in binding.values.items()
    }
    for each in binding.contents:
        items = each.items if each.exact else each.items[:size]
        found[each.name] = items.reshape(each.shape + items.shape[1:]) if each.shape else items
    order = [each.name for each in binding.parameters if each.name in found]
    return {name: found[name] for name in dict.fromkeys([*order, *found])}
