"""Turns what the user typed for each parameter into values and buffers."""

import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from inspector.files.text import read_bytes
from inspector.launching.parameters import Parameter
from inspector.model.errors import InspectorError
from inspector.model.units import counted, format_bytes, parse_size

#: For all of a launch's buffers together.
MAX_BUFFER_BYTES = 256 << 20
BUFFER_FORMS = (
    "zeros, ones, range or random (with a length: range:1000), numbers such as 1,2,3, or a .npy file"
)

#: A buffer with no length given is not made longer than this on the strength of an integer argument.
_GUESSED_BYTES = 32 << 20
#: Follows each buffer, to catch writes past its end.
_GUARD_BYTES = 64 << 10
_GUARD = 0xA5
_FILL = re.compile(
    r"(zeros?|ones|range|arange|random|rand)(?:\s*[:(\[ ]\s*([0-9_]{1,15})\s*[)\]]?)?", re.IGNORECASE
)
_TOKEN = re.compile(r"([\w.]{1,200})\s*[=:]|([{}\[\]()]|[^{}\[\](),\s]+)")
_INTEGER = re.compile(r"([-+]?(?:0[xX][0-9a-fA-F_]{1,20}|0[bB][01_]{1,72}|[0-9_]{1,26}))[uUlL]{0,3}")


@dataclass(frozen=True)
class Contents:
    """A buffer before the launch."""

    parameter: Parameter
    #: "zeros", "range", "input.npy".
    origin: str
    dtype: np.dtype
    #: The items, and then the guard.
    data: bytes
    #: How many items the user asked for, or else how many the kernel is likely to use.
    length: int
    #: The user chose the length, so nothing may be written past it.
    exact: bool


def value_of(parameter: Parameter, text: str) -> np.ndarray:
    """A scalar; or a struct from its members in order (`1,2.5`) or by name (`x=1,y=2.5`, the others zero)."""
    assert parameter.dtype is not None
    value = np.zeros(1, parameter.dtype)
    leaves = dict(_leaves(value))
    text = str(parameter.enumerators.get(text.rpartition("::")[2], text))
    for path, words in ({} if text in ("0", "zeros") else _by_member(text) or {"": []}).items():
        inside = [leaf for name, leaf in leaves.items() if not path or f"{name}.".startswith(f"{path}.")]
        if path and not inside:
            has = ", ".join(leaves) or "none"
            raise InspectorError(f"{parameter.name} has no member {path}: it has {has}.")
        if len(words) == 1 and len({leaf.dtype for leaf in inside}) == 1:
            words *= sum(leaf.size for leaf in inside)  # as in (float4)(1)
        _assign(inside, words, parameter, path)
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
    leaves = (leaf for value in values for _, leaf in _leaves(value))
    return [int(leaf.max()) for leaf in leaves if leaf.dtype.kind in "iu" and leaf.max() > 0]


def integers_in(name: str, value: np.ndarray) -> dict[str, int]:
    """An integer by its parameter's name, or a struct's integers by their paths: `image.width`."""
    leaves = _leaves(value, name)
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


def buffer_contents(
    parameter: Parameter, text: str, threads: int, integers: list[int], budget: int
) -> Contents:
    """With no length given, it has room for each thread, each integer and the two largest multiplied."""
    dtype = np.dtype("u1") if parameter.dtype is None else parameter.dtype
    text = text.strip() or "zeros"
    fill = _FILL.fullmatch(text)
    if text.lower().endswith(".npy"):
        items = _loaded(Path(text).expanduser(), parameter)
    elif not fill and len(_words(text)) > 1:
        items = _listed(parameter, dtype, _words(text))
    else:
        given = int(fill[2].replace("_", "") or 0) if fill and fill[2] else None
        # A pointer to we know not what gets sixteen bytes wherever another would get one item.
        scale = 16 if parameter.dtype is None else 1
        plausible = [n for n in integers if n * scale * dtype.itemsize <= _GUESSED_BYTES]
        area = prod(sorted(plausible)[-2:])
        likely = max([threads, *plausible]) * scale
        room = max(likely, area * scale) if area * scale * dtype.itemsize <= _GUESSED_BYTES else likely
        count = room if given is None else given
        _require_room(parameter, count * dtype.itemsize, budget)
        items = _filled(parameter, dtype, count, fill[1].lower() if fill else text)
        if given is None:
            guard = bytes(-(-_GUARD_BYTES // dtype.itemsize) * dtype.itemsize)
            shown = likely if text.lower().startswith("zero") else room
            return Contents(parameter, text, dtype, items.tobytes() + guard, shown, exact=False)
    _require_room(parameter, items.nbytes, budget)
    dtype = items.dtype if parameter.dtype is None else dtype
    origin = Path(text).name if text.lower().endswith(".npy") else text
    data = items.tobytes() + bytes([_GUARD]) * _GUARD_BYTES
    return Contents(parameter, origin, dtype, data, items.nbytes // dtype.itemsize, exact=True)


def input_files(texts: Iterable[str]) -> list[Path]:
    return [Path(text.strip()).expanduser() for text in texts if text.strip().lower().endswith(".npy")]


def given_length(parameter: Parameter, text: str) -> int:
    """0 where the text leaves a buffer's length open."""
    contents = buffer_contents(parameter, text, 1, [], MAX_BUFFER_BYTES)
    return contents.length if contents.exact else 0


def match_names(parameters: list[Parameter], given: Mapping[str, str]) -> dict[str, str]:
    """Gathers `point.x=1` and `point.y=2` under `point`, and refuses names that the kernel does not have."""
    texts: dict[str, str] = {}
    known = [parameter.name for parameter in parameters]
    for key, text in given.items():
        name, _, member = key.partition(".")
        if name not in known:
            has = f"Its parameters are {', '.join(known)}" if known else "It has no parameters"
            raise InspectorError(f"The kernel has no parameter called {name}. {has}.")
        texts[name] = ",".join(filter(None, (texts.get(name), f"{member}={text}" if member else text)))
    return texts


def example_for(parameter: Parameter, threads: int) -> str:
    """Something that can be typed for a value: a count of threads for an integer, and ones otherwise."""
    dtype = parameter.dtype
    if dtype is None or parameter.kind != "value":
        return ""
    if parameter.enumerators:
        return next(iter(parameter.enumerators))
    if dtype.names is None:
        return str(min(threads, np.iinfo(dtype).max)) if dtype.kind in "iu" else "1"
    return ",".join(f"{path}=1" for path, _ in list(_leaves(np.zeros(1, dtype)))[:8]) or "0"


def _require_room(parameter: Parameter, size: int, budget: int) -> None:
    if not size:
        raise InspectorError(f"The buffer {parameter.name} would be empty.")
    if size > budget:
        raise InspectorError(
            f"The buffer {parameter.name} would take {format_bytes(size)}, and a launch's buffers may take "
            f"{format_bytes(MAX_BUFFER_BYTES)} in all. Give it a length: {parameter.name}=zeros:1000000."
        )


def _leaves(array: np.ndarray, path: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """A view of each scalar member, however deep."""
    if array.dtype.names is None:
        yield path, array
    for name in array.dtype.names or ():
        yield from _leaves(array[name], f"{path}.{name}".lstrip("."))


def _words(text: str) -> list[str]:
    return re.findall(r"[^{}\[\](),\s]+", text)


def _assign(leaves: list[np.ndarray], words: list[str], parameter: Parameter, member: str = "") -> None:
    wanted = sum(leaf.size for leaf in leaves)
    name = f"{parameter.name}.{member}".rstrip(".")
    if len(words) != wanted:
        raise InspectorError(
            f"{name if member else f'{name} ({parameter.spelling})'} takes {counted(wanted, 'number')}, not "
            f"{len(words):,}: for example {parameter.name}={example_for(parameter, 256) or 0}."
        )
    remaining = iter(words)
    for leaf in leaves:
        leaf.flat[:] = [_number(next(remaining), leaf.dtype, name) for _ in range(leaf.size)]


def _listed(parameter: Parameter, dtype: np.dtype, words: list[str]) -> np.ndarray:
    each = sum(leaf.size for _, leaf in _leaves(np.zeros(1, dtype)))
    if not each or len(words) % each:
        raise InspectorError(
            f"Each item of {parameter.name} takes {each} numbers, and {len(words)} were given."
        )
    items = np.zeros(len(words) // each, dtype)
    for index in range(len(items)):
        leaves = [leaf for _, leaf in _leaves(items[index : index + 1])]
        _assign(leaves, words[index * each : (index + 1) * each], parameter)
    return items


def _filled(parameter: Parameter, dtype: np.dtype, count: int, how: str) -> np.ndarray:
    """Random values are the same each time: from 0 to 1 for floating point, and from 0 to 99 for integers."""
    items = np.zeros(count, dtype)
    generator = np.random.default_rng(zlib.crc32(parameter.name.encode()))
    for _, leaf in () if how.startswith("zero") else _leaves(items):
        with np.errstate(over="ignore"):
            if how.endswith("range"):
                leaf[...] = np.arange(leaf.size).reshape(leaf.shape)
            elif how.startswith("rand"):
                integers = leaf.dtype.kind != "f"
                top = 2 if leaf.dtype.kind == "b" else 100
                leaf[...] = (
                    generator.integers(0, top, leaf.shape) if integers else generator.random(leaf.shape)
                )
            elif how == "ones" or re.match(r"[-+.\d]|(?:true|false|inf|nan)$", how):
                leaf[...] = 1 if how == "ones" else _number(how, leaf.dtype, parameter.name)
            else:
                raise InspectorError(
                    f"{how[:60]!r} cannot fill the buffer {parameter.name}: give {BUFFER_FORMS}."
                )
    return items


def _number(word: str, dtype: np.dtype, name: str) -> int | float:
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


def _loaded(path: Path, parameter: Parameter) -> np.ndarray:
    """In C order, and in the kernel's type where that changes no integer and overflows nothing."""
    loaded = _read_npy(path)
    dtype = parameter.dtype
    if dtype is None:
        return loaded.astype(loaded.dtype.newbyteorder("=")).reshape(-1)
    if loaded.dtype.kind == "c":
        loaded = np.stack([loaded.real, loaded.imag], axis=-1)
    wanted = [leaf.size for _, leaf in _leaves(np.zeros(1, dtype))]
    columns = [leaf.reshape(loaded.size, -1) for _, leaf in _leaves(loaded.reshape(-1))]
    if loaded.dtype.names is None and wanted and loaded.size % sum(wanted) == 0:
        columns = np.split(loaded.reshape(-1, sum(wanted)), np.cumsum(wanted)[:-1], axis=1)
    if [column.shape[1] for column in columns] != wanted or any(c.dtype.kind not in "biuf" for c in columns):
        raise InspectorError(
            f"{path} holds {loaded.dtype} in the shape {loaded.shape}, which does not make items of "
            f"{parameter.name} ({parameter.spelling})."
        )
    items = np.zeros(len(columns[0]), dtype)
    for (_, leaf), column in zip(_leaves(items), columns, strict=True):
        given = column.reshape(leaf.shape)
        with np.errstate(all="ignore"):
            leaf[...] = given
        kept = np.isfinite(leaf) == np.isfinite(given) if leaf.dtype.kind == "f" else leaf == given
        if not kept.all():
            raise InspectorError(
                f"{path} holds {given[~kept][0]}, which {parameter.name} cannot: its type is {leaf.dtype}."
            )
    return items


def _read_npy(path: Path) -> np.ndarray:
    """The header is read first, because it may promise far more than the file or the machine holds."""
    file = io.BytesIO(read_bytes(path, MAX_BUFFER_BYTES))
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
