"""Calls a user's Python function with a launch's arguments, for the results that the kernel should give."""

import contextlib
import inspect
import io
import keyword
import pickle
import re
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from inspector.files.text import read_text
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.model.reference import CallReference
from inspector.model.units import listed

_MOST_PRINTED = 1 << 20


class ReferenceInputs(NamedTuple):
    #: Each argument and buffer as it was before the launch, in the kernel's order.
    values: dict[str, Any]
    #: Those that are the kernel's own parameters.
    declared: list[str]
    #: The buffers that are not const.
    writable: list[str]
    #: Those that the kernel changed, or all of them if it changed none.
    written: list[str]


class _Printed(io.TextIOBase):
    """Passes what the function prints to the worker's parent, as progress."""

    def __init__(self, token: CancelToken) -> None:
        self._token, self._room = token, _MOST_PRINTED

    def write(self, text: str) -> int:
        if self._room > 0:
            self._token.report(text[: self._room].encode(errors="replace").decode())
            self._room -= len(text)
        return len(text)


def answer(request: CallReference, token: CancelToken) -> None:
    """In a worker, which ends after this one call."""
    sys.stderr = _Printed(token)
    exchange = Path(request.exchange)
    function = _load(Path(request.file), request.function)
    with exchange.open("rb") as file:
        results = results_of(function, pickle.load(file))
    with exchange.open("wb") as file:
        pickle.dump(results, file, pickle.HIGHEST_PROTOCOL)


def _load(path: Path, name: str) -> Callable[..., Any]:
    """Runs the user's file, as `python FILE.py` would but for its `__name__`."""
    module, text = ModuleType("reference"), read_text(path)
    module.__file__, sys.argv = str(path), [str(path)]
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.absolute().parent))
    _call(str(path), lambda: exec(compile(text, str(path), "exec"), vars(module)))
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        own = [key for key, each in vars(module).items() if getattr(each, "__module__", "") == "reference"]
        raise InspectorError(
            f"{path} has no function called {name}. It has {listed(own) if own else 'none'}."
        )
    return function


def results_of(function: Callable[..., Any], inputs: ReferenceInputs) -> dict[str, np.ndarray]:
    """It gets copies of the first values. It may change them, or return the results in order or by name."""
    name = getattr(function, "__name__", "the reference")
    first, _, writable, written = inputs
    copies = {key: each.copy() if isinstance(each, np.ndarray) else each for key, each in first.items()}
    passed = _passed(function, name, inputs)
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
    if odd := [key for key, each in results.items() if each.dtype.hasobject]:
        raise InspectorError(f"What {name} gives for {odd[0]} is not an array of numbers.")
    return results


def _is_positional(parameter: inspect.Parameter | None) -> bool:
    return parameter is not None and parameter.kind is parameter.POSITIONAL_ONLY


def _passed(function: Callable[..., Any], name: str, inputs: ReferenceInputs) -> dict[str, str]:
    """For each of the function's parameters, the name of what it gets. Python spells `in` as `in_`."""
    parameters = inspect.signature(function).parameters.values()
    spelled = {re.sub(r"\W+", "_", key) + "_" * keyword.iskeyword(key): key for key in inputs.values}
    plain = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    required = [each.name for each in plain if each.default is each.empty]
    if set(required) <= spelled.keys():
        takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters)
        return {
            own: spelled[own]
            for own in [*(each.name for each in plain), *(spelled if takes_all else ())]
            if own in spelled
        }
    read = [key for key in inputs.declared if key not in inputs.written]
    arrays = [key for key in read if isinstance(inputs.values[key], np.ndarray)]
    for keys in (inputs.declared, read, arrays):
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
