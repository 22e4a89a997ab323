"""What a launch should have given, by another kernel or by a Python function."""

import contextlib
import inspect
import keyword
import re
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace as changed
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from msgspec.structs import replace

from inspector.files.text import read_text
from inspector.fit.verdict import judged
from inspector.launching import values
from inspector.launching.binding import Binding, default_shape, launch_shape
from inspector.launching.outputs import Output
from inspector.launching.prepared import choose_kernel
from inspector.model.build import Kernel
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape
from inspector.model.units import listed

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


def load_function(reference: Reference) -> Callable[..., Any]:
    """Runs the user's file, as `python FILE.py` would but for its `__name__`."""
    if not isinstance(reference, str):
        return reference
    named = _FUNCTION.fullmatch(reference.strip())
    assert named
    path, module = Path(named[1]).expanduser(), ModuleType("reference")
    if not named[2]:
        raise InspectorError(f"Name the function too: {named[1]}:FUNCTION.")
    module.__file__, text = str(path), read_text(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, folder := str(path.absolute().parent))
    try:
        _call(str(path), lambda: exec(compile(text, str(path), "exec"), vars(module)))
    finally:
        sys.path.remove(folder)
    function: Callable[..., Any] | None = getattr(module, named[2], None)
    if not callable(function):
        own = [name for name, each in vars(module).items() if getattr(each, "__module__", "") == "reference"]
        raise InspectorError(
            f"{path} has no function called {named[2]}. It has {listed(own) if own else 'none'}."
        )
    return function


def results_of(
    function: Callable[..., Any], binding: Binding, outputs: list[Output]
) -> dict[str, np.ndarray]:
    """It gets copies of the first values. It may change them, or return the results in order or by name."""
    name = getattr(function, "__name__", "the reference")
    first = _first_values(binding)
    copies = {key: each.copy() if isinstance(each, np.ndarray) else each for key, each in first.items()}
    writable = [each.name for each in outputs if not each.contents.parameter.is_const]
    written = [each.name for each in outputs if each.reached] or writable
    passed = _passed(function, name, binding, list(first), written)
    parameters = inspect.signature(function).parameters
    positional = [copies[key] for own, key in passed.items() if _is_positional(parameters.get(own))]
    named = {own: copies[key] for own, key in passed.items() if not _is_positional(parameters.get(own))}
    returned = _call(name, lambda: function(*positional, **named))
    if returned is None:
        taken = [key for key in writable if key in passed.values()]
        results = {
            key: copies[key]
            for key in taken
            if key in written or copies[key].tobytes() != first[key].tobytes()
        }
    elif isinstance(returned, Mapping):
        results = {str(key): np.asarray(each) for key, each in returned.items()}
    else:
        parts = returned if isinstance(returned, tuple) else (returned,)
        untaken = [key for key in writable if key not in passed.values()]
        keys = next((each for each in (untaken, written, writable) if len(each) == len(parts)), None)
        if keys is None:
            raise InspectorError(
                f"It is not clear which of {listed(writable or ['the buffers'])} {name} returns. "
                "Return a dict, by their names."
            )
        results = dict(zip(keys, map(np.asarray, parts), strict=True))
    if not results:
        raise InspectorError(f"{name} returned nothing and took none of the buffers that the kernel writes.")
    return results


def _is_positional(parameter: inspect.Parameter | None) -> bool:
    return parameter is not None and parameter.kind is parameter.POSITIONAL_ONLY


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


def _passed(
    function: Callable[..., Any], name: str, binding: Binding, known: list[str], written: list[str]
) -> dict[str, str]:
    """For each of the function's parameters, the name of what it gets. Python spells `in` as `in_`."""
    parameters = inspect.signature(function).parameters.values()
    spelled = {re.sub(r"\W+", "_", key) + "_" * keyword.iskeyword(key): key for key in known}
    plain = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    required = [each.name for each in plain if each.default is each.empty]
    if set(required) <= spelled.keys():
        takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters)
        return {
            own: spelled[own]
            for own in [*(each.name for each in plain), *(spelled if takes_all else ())]
            if own in spelled
        }
    declared = [each.name for each in binding.parameters if each.name in known]
    inputs = [key for key in declared if key not in written]
    arrays = [key for key in inputs if key not in binding.values]
    for keys in (declared, inputs, arrays):
        if len(keys) == len(required):
            return dict(zip(required, keys, strict=True))
    unknown = listed([own for own in required if own not in spelled])
    raise InspectorError(
        f"{name} takes {unknown}, which the kernel does not have. "
        f"It has {listed(list(spelled) or ['nothing'])}."
    )


def _call(name: str, work: Callable[[], Any]) -> Any:
    """What the user's code prints must not get into a report on standard output."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return work()
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)[2:]
        place = f" on line {frames[0].lineno}" if frames else ""
        raise InspectorError(
            f"The reference {name} failed{place}: {type(error).__name__}: {str(error)[:500]}"
        ) from error
