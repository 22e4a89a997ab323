"""Turns what the user gave for a pointer into the buffer's first contents."""

import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from inspector.buffers import fills
from inspector.buffers.layouts import layout_of
from inspector.launching.arrays import FileRange, converted, read_npy, require_host_room
from inspector.launching.parameters import Parameter
from inspector.launching.values import assign, leaves_of, number_of, value_of, words_of
from inspector.model.buffers import Fill
from inspector.model.errors import InspectorError
from inspector.model.plan import Buffer, Link

#: What stands for a parameter: a text as on the command line, or an array.
Given = str | np.ndarray

BUFFER_FORMS = (
    "zeros, ones, range or random (with a size: range:1000, random:64x32), numbers such as 1,2,3, "
    "or a .npy file"
)

#: A buffer with no length given is not made longer than this on the strength of an integer argument.
_GUESSED_BYTES = 32 << 20
#: Follows each buffer on a live device, to catch writes past its end.
_GUARD_BYTES = 64 << 10
_GUARD = 0xA5
_LARGEST_BYTES = 1 << 60
_SIZE = r"[0-9_]{1,15}(?:\s*[x×]\s*[0-9_]{1,15}){0,3}"
_FILL = re.compile(
    rf"(zeros?|ones|range|arange|random|rand)(?:\s*[:(\[ ]\s*({_SIZE})\s*[)\]]?)?", re.IGNORECASE
)
_OTHER_FILE = re.compile(r"\.(?:[ct]sv|txt|dat|bin|raw|npz|json|xlsx?|mat|h5|pt|png|p[gp]m)$", re.IGNORECASE)
_REPEATED = re.compile(rf"([-+]?[\w.+-]{{1,40}})\s*:\s*({_SIZE})")


@dataclass(frozen=True)
class Contents:
    """A buffer before the launch."""

    parameter: Parameter
    #: "zeros", "range", "input.npy".
    origin: str
    dtype: np.dtype
    #: The items. Where their number is a guess, there are more than the kernel is likely to use.
    stored: bytes | Fill | FileRange
    #: How many items the user asked for, or else how many the kernel is likely to use.
    length: int
    #: The user chose the length, so nothing may be written past it.
    exact: bool
    #: How the user laid the items out, in C order. Empty where they gave only a length, or none.
    shape: tuple[int, ...] = ()
    links: tuple[Link, ...] = ()

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def size(self) -> int:
        """In bytes. Zeros follow a fill whose length is a guess."""
        if isinstance(self.stored, bytes):
            return len(self.stored)
        return self.stored.size + (0 if self.exact else _slack(self.dtype))

    def read(self, offset: int, size: int) -> bytes:
        if isinstance(self.stored, Fill):
            return fills.bytes_of(self.stored, offset, size)
        return (
            self.stored[offset : offset + size]
            if isinstance(self.stored, bytes)
            else self.stored.read(offset, size)
        )

    @cached_property
    def data(self) -> bytes:
        """All of it on the host, which a live launch never needs."""
        if not isinstance(self.stored, bytes):
            require_host_room(2 * self.size, f"The whole of {self.name}")
        return self.read(0, self.size)

    @property
    def items(self) -> np.ndarray:
        return np.frombuffer(self.data, self.dtype, self.length)

    @property
    def guard(self) -> bytes:
        return bytes([_GUARD]) * _GUARD_BYTES if self.exact and self.parameter.kind == "buffer" else b""

    def as_buffer(self, *, guarded: bool, copy_of: str = "") -> Buffer:
        """With `copy_of`, that buffer holds the first contents."""
        parameter, guard = self.parameter, self.guard if guarded else b""
        is_variable = parameter.kind == "variable"
        fill = (
            replace(self.stored, guard=_GUARD if guard else 0)
            if isinstance(self.stored, Fill) and not self.links
            else None
        )
        return Buffer(
            self.name,
            self.size + len(guard),
            b"" if fill or copy_of or (is_variable and not self.origin) else self.data + guard,
            links=list(self.links),
            rows=self.shape[0] if parameter.kind == "rows" else 0,
            symbol=parameter.symbol if is_variable else "",
            fill=fill,
            copy_of=copy_of,
        )


def buffer_contents(
    parameter: Parameter, given: Given, threads: int, integers: list[int], largest_area: int = 0
) -> Contents:
    """With no length given, it has room for each thread, each integer and the two largest multiplied.

    `largest_area` raises the limit on that product's bytes.
    """
    if sized := sized_contents(parameter, given):
        return sized
    assert isinstance(given, str)
    dtype, text = np.dtype("u1") if parameter.dtype is None else parameter.dtype, given.strip() or "zeros"
    # A pointer to we know not what gets sixteen bytes wherever another would get one item.
    scale = 16 if parameter.dtype is None else 1
    plausible = [n for n in integers if n * scale * dtype.itemsize <= _GUESSED_BYTES]
    area = prod(sorted(plausible)[-2:])
    likely = max([threads, *plausible]) * scale
    room = (
        max(likely, area * scale)
        if area * scale * dtype.itemsize <= max(_GUESSED_BYTES, largest_area)
        else likely
    )
    shown = likely if text.lower().startswith("zero") else room
    return Contents(parameter, text, dtype, fill_of(parameter, room, text), shown, exact=False)


def sized_contents(parameter: Parameter, given: Given) -> Contents | None:
    """None where what was given leaves the length open."""
    dtype = np.dtype("u1") if parameter.dtype is None else parameter.dtype
    shape: tuple[int, ...] = ()
    items: np.ndarray | Fill | FileRange
    if not isinstance(given, str):
        items, origin, shape = (
            converted(given, parameter, f"The array for {parameter.name}"),
            "an array",
            given.shape,
        )
    elif (origin := given.strip()).lower().endswith(".npy"):
        loaded, shape = read_npy(path := Path(origin).expanduser(), parameter.dtype)
        items = loaded if isinstance(loaded, FileRange) else converted(loaded, parameter, str(path))
        origin = path.name
    elif _OTHER_FILE.search(origin):
        raise InspectorError(
            f"{parameter.name} cannot be read from {origin[:200]}, since only a .npy file says what type "
            "and shape its numbers have. Load it with NumPy, and write it with numpy.save."
        )
    elif (
        (fill := _FILL.fullmatch(origin) or _REPEATED.fullmatch(origin))
        and fill[2]
        and not _is_member(fill[1], dtype)
    ):
        shape = tuple(int(side.replace("_", "") or 0) for side in re.split("[x×X]", fill[2]))
        items = fill_of(parameter, prod(shape), fill[1])
    elif dtype.names is not None and re.search("[=:]", origin):
        items = value_of(parameter, origin)
    elif not fill and len(words_of(origin)) > 1:
        items = _listed(parameter, dtype, words_of(origin))
    else:
        return None
    size = items.nbytes if isinstance(items, np.ndarray) else items.size
    if not 0 < size < _LARGEST_BYTES:
        raise InspectorError(
            f"The buffer {parameter.name} would be {'larger than any memory' if size else 'empty'}."
        )
    dtype = items.dtype if parameter.dtype is None and isinstance(items, np.ndarray) else dtype
    length = size // dtype.itemsize
    # An array's last axes may be the members of an item.
    shape = next((shape[:rank] for rank in range(len(shape), 1, -1) if prod(shape[:rank]) == length), ())
    stored = items.tobytes() if isinstance(items, np.ndarray) else items
    return Contents(parameter, origin, dtype, stored, length, exact=True, shape=shape)


def fill_of(parameter: Parameter, count: int, how: str) -> Fill:
    """Random values are the same each time: from 0 to 1 for floating point, and from 0 to 99 for integers."""
    how = named[1].lower() if (named := _FILL.fullmatch(how)) else how
    item = np.zeros(1, "u1" if parameter.dtype is None else parameter.dtype)
    fill = Fill(layout=layout_of(np.dtype("u1") if parameter.dtype is None else parameter.dtype), items=count)
    if how.startswith("zero"):
        return fill
    if how.endswith("range"):
        return replace(fill, pattern="range")
    if how.startswith("rand"):
        return replace(fill, pattern="random", seed=zlib.crc32(parameter.name.encode()))
    if how != "ones" and not re.match(r"[-+.\d]|(?:true|false|inf|nan)$", how):
        raise InspectorError(f"{how[:60]!r} cannot fill the buffer {parameter.name}: give {BUFFER_FORMS}.")
    for _, leaf in leaves_of(item):
        leaf[...] = 1 if how == "ones" else number_of(how, leaf.dtype, parameter.name)
    return replace(fill, item=item.tobytes())


def filled(parameter: Parameter, count: int, how: str) -> np.ndarray:
    data = fills.generate(fill_of(parameter, count, how))
    return np.frombuffer(data, "u1" if parameter.dtype is None else parameter.dtype)


def input_files(given: Iterable[Given]) -> list[Path]:
    texts = (each.strip() for each in given if isinstance(each, str))
    return [Path(text).expanduser() for text in texts if text.lower().endswith(".npy")]


def match_names(parameters: list[Parameter], given: Mapping[str, Given]) -> dict[str, Given]:
    """Gathers `point.x=1` and `point.y=2` under `point`, and refuses names that the kernel does not have.

    What is given for a member of a buffer's items, or for a texture's sampling, keeps its dotted name.
    """
    matched: dict[str, Given] = {}
    known = {each.name: each for parameter in parameters for each in parameter.with_pointers()}
    for key, value in given.items():
        name = max((name for name in known if f"{key}.".startswith(f"{name}.")), key=len, default=None)
        if name is None:
            has = f"Its parameters are {', '.join(known)}" if known else "It has no parameters"
            raise InspectorError(f"The kernel has no parameter called {key.partition('.')[0]}. {has}.")
        member = key[len(name) + 1 :]
        if known[name].holds_items:
            matched[key] = as_text(value) if member else value
        else:
            text = f"{member}={as_text(value)}" if member else as_text(value)
            matched[name] = f"{matched[name]},{text}" if name in matched else text
    return matched


def as_text(given: Given) -> str:
    """An array as the numbers of a scalar or a struct."""
    return given if isinstance(given, str) else str(given.tolist())


def _is_member(word: str, dtype: np.dtype) -> bool:
    return word in (dtype.names or ())


def _slack(dtype: np.dtype) -> int:
    return -(-_GUARD_BYTES // dtype.itemsize) * dtype.itemsize


def _listed(parameter: Parameter, dtype: np.dtype, words: list[str]) -> np.ndarray:
    each = sum(leaf.size for _, leaf in leaves_of(np.zeros(1, dtype)))
    if not each or len(words) % each:
        raise InspectorError(
            f"Each item of {parameter.name} takes {each} numbers, and {len(words)} were given."
        )
    items = np.zeros(len(words) // each, dtype)
    for index in range(len(items)):
        leaves = [leaf for _, leaf in leaves_of(items[index : index + 1])]
        assign(leaves, words[index * each : (index + 1) * each], parameter)
    return items
