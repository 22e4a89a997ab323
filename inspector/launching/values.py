"""Turns what the user typed for a scalar or a struct into its value."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_

import numpy as np

from inspector.launching.parameters import Parameter
from inspector.model.errors import InspectorError
from inspector.model.units import counted, parse_size

_TOKEN = re.compile(r"([\w.]{1,200})\s*[=:]|([{}\[\]()]|[^{}\[\](),\s]+)")
_INTEGER = re.compile(r"([-+]?(?:0[xX][0-9a-fA-F_]{1,20}|0[bB][01_]{1,72}|[0-9_]{1,26}))[uUlL]{0,3}")


def value_of(parameter: Parameter, text: str) -> np.ndarray:
    """A scalar; or a struct from its members in order (`1,2.5`) or by name (`x=1,y=2.5`, the others zero)."""
    assert parameter.dtype is not None
    value = np.zeros(1, parameter.dtype)
    leaves = dict(leaves_of(value))
    names = [each.strip().rpartition("::")[2] for each in text.split("|")]
    if all(each in parameter.enumerators for each in names):
        text = str(reduce(or_, (parameter.enumerators[each] for each in names)))
    elif parameter.opencl_type:
        raise InspectorError(
            f"{parameter.name} is a sampler: join with | any of {', '.join(parameter.enumerators)}."
        )
    for path, words in ({} if text in ("0", "zeros") else _by_member(text) or {"": []}).items():
        inside = [leaf for name, leaf in leaves.items() if not path or f"{name}.".startswith(f"{path}.")]
        if path and not inside:
            has = ", ".join(leaves) or "none"
            raise InspectorError(f"{parameter.name} has no member {path}: it has {has}.")
        if len(words) == 1 and len({leaf.dtype for leaf in inside}) == 1:
            words *= sum(leaf.size for leaf in inside)  # as in (float4)(1)
        assign(inside, words, parameter, path)
    return value


def _by_member(text: str) -> dict[str, list[str]]:
    """The numbers under each member's path, from C's braces or JSON's. Those with no name are under ""."""
    found: dict[str, list[str]] = {}
    scopes, path = [""], ""
    for name, word in _TOKEN.findall(re.sub("[\"']", "", text)):
        if name:
            path = f"{scopes[-1]}.{name.strip('.')}".lstrip(".")
        elif word in "{[(":
            scopes.append(path)
        elif word in ")]}":
            scopes = scopes[:-1] or [""]
            path = scopes[-1]
        else:
            found.setdefault(path, []).append(word)
    return found


def counts_in(values: Iterable[np.ndarray]) -> list[int]:
    """The positive integers among the values and their members: what a kernel might index up to."""
    leaves = (leaf for value in values for _, leaf in leaves_of(value))
    return [int(leaf.max()) for leaf in leaves if leaf.dtype.kind in "iu" and leaf.max() > 0]


def integers_in(name: str, value: np.ndarray) -> dict[str, int]:
    """An integer by its parameter's name, or a struct's integers by their paths: `image.width`."""
    leaves = leaves_of(value, name)
    return {path: int(leaf.item()) for path, leaf in leaves if leaf.dtype.kind in "iu" and leaf.size == 1}


def local_bytes(parameter: Parameter, text: str) -> int:
    try:
        size = parse_size(text)
    except InspectorError:
        size = 0
    if not size:
        raise InspectorError(
            f"{parameter.name} is a __local pointer: give its size in bytes, such as 1024 or 4KiB."
        )
    return size


def example_for(parameter: Parameter, threads: int) -> str:
    """Something that can be typed for a value: a count of threads for an integer, and ones otherwise."""
    dtype = parameter.dtype
    if dtype is None or parameter.kind != "value":
        return ""
    if parameter.enumerators:
        return next(iter(parameter.enumerators))
    if dtype.names is None:
        return str(min(threads, np.iinfo(dtype).max)) if dtype.kind in "iu" else "1"
    return ",".join(f"{path}=1" for path, _ in list(leaves_of(np.zeros(1, dtype)))[:8]) or "0"


def leaves_of(array: np.ndarray, path: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """A view of each scalar member, however deep."""
    if array.dtype.names is None:
        yield path, array
    for name in array.dtype.names or ():
        yield from leaves_of(array[name], f"{path}.{name}".lstrip("."))


def words_of(text: str) -> list[str]:
    return re.findall(r"[^{}\[\](),\s]+", text)


def assign(leaves: list[np.ndarray], words: list[str], parameter: Parameter, member: str = "") -> None:
    wanted = sum(leaf.size for leaf in leaves)
    name = f"{parameter.name}.{member}".rstrip(".")
    if len(words) != wanted:
        raise InspectorError(
            f"{name if member else f'{name} ({parameter.spelling})'} takes {counted(wanted, 'number')}, not "
            f"{len(words):,}: for example {parameter.name}={example_for(parameter, 256) or 0}."
        )
    remaining = iter(words)
    for leaf in leaves:
        leaf.flat[:] = [number_of(next(remaining), leaf.dtype, name) for _ in range(leaf.size)]


def number_of(word: str, dtype: np.dtype, name: str) -> int | float:
    plain = {"true": "1", "false": "0"}.get(word.lower(), word)
    try:
        if dtype.kind == "f":
            number: int | float = float(re.sub(r"(?<=[\d.])[fF]$", "", plain))
            with np.errstate(over="ignore"):
                fits = np.isfinite(dtype.type(number)) or not np.isfinite(number)
        else:
            number = _whole(plain)
            fits = (
                number in (0, 1)
                if dtype.kind == "b"
                else np.iinfo(dtype).min <= number <= np.iinfo(dtype).max
            )
    except (ValueError, OverflowError):
        wanted = "a number" if dtype.kind == "f" else "a whole number"
        raise InspectorError(f"{name} needs {wanted}, and {word[:60]!r} is not one.") from None
    if not fits:
        raise InspectorError(f"{word[:60]} does not fit in {name}, which is of type {dtype.name}.")
    return number


def _whole(word: str) -> int:
    if integer := _INTEGER.fullmatch(word):
        return int(integer[1], 0 if re.search("[xXbB]", word) else 10)
    if not float(word).is_integer():
        raise ValueError(word)
    return int(float(word))
