"""What a launch can pass for each of a kernel's parameters."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

import numpy as np

from inspector.binaries.demangle import base_name, demangle
from inspector.binaries.ptx import code_of
from inspector.frontend.instances import KernelInstance, TypedVariable
from inspector.frontend.limits import TooComplex
from inspector.frontend.types import POINTER, Layout, Type
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Kernel
from inspector.model.errors import InspectorError

_PTX_PARAMETER = re.compile(r"\.param (?:\.align \d+ )?\.[a-z]+(\d+) [^,\[]*(?:\[(\d+)\])?")
_PTX_VARIABLE = re.compile(
    r"^\s*(?:\.\w+ +)*?\.(global|const|shared) +(?:\.align \d+ +)?\.[a-z]+(\d+) +([\w$]+)(?:\[(\d*)\])?",
    re.MULTILINE,
)
_IMAGES = ("cudaTextureObject_t", "CUtexObject", "cudaSurfaceObject_t", "CUsurfObject")
#: How many sides each has. The last side of an array counts its layers.
OPENCL_IMAGES = {f"image{n}d{variety}_t": n + bool(variety) for n in (1, 2) for variety in ("", "_array")}
OPENCL_IMAGES |= {"image3d_t": 3, "image1d_buffer_t": 1}
SAMPLER_BITS = {
    "CLK_ADDRESS_CLAMP_TO_EDGE": 2,
    "CLK_ADDRESS_CLAMP": 4,
    "CLK_ADDRESS_REPEAT": 6,
    "CLK_ADDRESS_MIRRORED_REPEAT": 8,
    "CLK_ADDRESS_NONE": 0,
    "CLK_NORMALIZED_COORDS_FALSE": 0,
    "CLK_NORMALIZED_COORDS_TRUE": 1,
    "CLK_FILTER_NEAREST": 0x10,
    "CLK_FILTER_LINEAR": 0x20,
}
#: A struct's further pointers are null.
_MOST_POINTERS = 64


@dataclass(frozen=True)
class Parameter:
    name: str
    #: Its type as written: "const float *".
    spelling: str
    #: "local" is an OpenCL `__local` pointer, "rows" a pointer to pointers, "image" a texture or a surface,
    #: and "variable" a `__device__` or `__constant__` variable.
    kind: Literal["value", "buffer", "local", "rows", "image", "variable"]
    #: Of the value, or of one item of the buffer, without its pointers. None where the items are not known.
    dtype: np.dtype | None = None
    #: Why nothing can be passed for it.
    problem: str | None = None
    enumerators: dict[str, int] = field(default_factory=dict)
    #: The kernel cannot write its items.
    is_const: bool = False
    #: The pointers among the members of its value or its items. Each is named by its path: `m.data`.
    pointers: tuple["Parameter", ...] = ()
    #: Of such a pointer, within its struct.
    offset: int = 0
    #: Of a variable: its name in the PTX, and its dimensions.
    symbol: str = ""
    shape: tuple[int, ...] = ()
    #: Of an image or a sampler, behind any typedef: "image2d_t".
    opencl_type: str = ""

    @property
    def holds_items(self) -> bool:
        return self.kind not in ("value", "local")

    def with_pointers(self) -> Iterator["Parameter"]:
        yield self
        for pointer in self.pointers:
            yield from pointer.with_pointers()


def parameters_of(kernel: Kernel, unit: TranslationUnit, ptx: str = "") -> list[Parameter]:
    """With the build's PTX, the compiler has the last word on their number and their sizes."""
    cannot = f"The parameters of {kernel.name} cannot be read"
    try:
        instance = unit.instance_of(kernel) if unit.kernels else None
    except TooComplex as error:
        raise InspectorError(f"{cannot}: {error}.") from error
    if instance is None:
        raise InspectorError(f"{cannot}: {unit.source.name} does not define it.")
    parameters = [_parameter(declared, unit) for declared in instance.parameters]
    sizes = compiled_sizes(ptx, kernel.symbol or kernel.name)
    # NVIDIA's OpenCL gives images and samplers types of PTX that have no size.
    if sizes is None or any(parameter.problem or parameter.opencl_type for parameter in parameters):
        return parameters
    if len(sizes) != len(parameters):
        raise InspectorError(f"{cannot}: the compiler finds {len(sizes)}, and we find {len(parameters)}.")
    return [
        replace(parameter, problem=f"the compiler gives it {size:,} bytes, and we work out {layout.size:,}")
        if (layout := declared.layout) and parameter.kind == "value" and layout.size != size
        else parameter
        for parameter, declared, size in zip(parameters, instance.parameters, sizes, strict=True)
    ]


def compiled_sizes(ptx: str, symbol: str) -> list[int] | None:
    """The bytes of each parameter, or None where the PTX has no such kernel."""
    entry = re.search(rf"\.entry {re.escape(symbol)}\s*\(([^)]*)\)", ptx)
    return entry and [int(bits) // 8 * int(count or 1) for bits, count in _PTX_PARAMETER.findall(entry[1])]


def variables_of(kernel: Kernel, unit: TranslationUnit, ptx: str) -> list[Parameter]:
    """The user's `__device__` and `__constant__` variables that the compiled kernel mentions."""
    instance = unit.instance_of(kernel)
    found = []
    for space, symbol, size, declared in _compiled_variables(instance, ptx) if instance else ():
        if space != "shared" and declared.layout and declared.layout.size == size and unit.target.is_cuda:
            shape, type, item = _dimensions(declared.type, declared.layout)
            variable = Parameter(declared.name, declared.spelling, "variable", symbol=symbol, shape=shape)
            if type.is_pointer:
                pointer = _pointer(declared.name, declared.spelling, type, unit, ())
                found += [] if shape else [replace(pointer, symbol=symbol)]
            else:
                pointers = () if shape else tuple(_pointers_in(declared.name, type, item, unit, ()))
                found.append(
                    replace(variable, dtype=dtype_of(item), is_const=space == "const", pointers=pointers)
                )
    return found


def shared_variables(kernel: Kernel, unit: TranslationUnit, ptx: str) -> Iterator[Parameter]:
    """Nothing is passed for these, but findings speak of their items. An `extern` array has a length of 0."""
    instance = unit.instance_of(kernel)
    for space, symbol, _, declared in _compiled_variables(instance, ptx) if instance else ():
        if space == "shared" and declared.layout:
            shape, _, item = _dimensions(declared.type, declared.layout)
            yield Parameter(
                declared.name, declared.spelling, "variable", dtype_of(item), symbol=symbol, shape=shape
            )


def _compiled_variables(instance: KernelInstance, ptx: str) -> Iterator[tuple[str, str, int, TypedVariable]]:
    """The space, symbol, size and declaration of each of the user's variables in the kernel's code."""
    words = set(re.findall(r"[\w$]+", code_of(ptx, instance.kernel.symbol or instance.kernel.name)))
    for space, bits, symbol, count in _PTX_VARIABLE.findall(ptx):
        if symbol in words:
            name = demangle(symbol) if symbol.startswith("_Z") else symbol.rpartition("_$_")[2]
            if declared := instance.variable(name) or instance.variable(base_name(name)):
                yield space, symbol, int(bits) // 8 * int(count or 1), declared


def _dimensions(type: Type, layout: Layout) -> tuple[tuple[int, ...], Type, Layout]:
    """An array's lengths, and the type and layout of its innermost items."""
    shape = []
    while layout.element and type.is_array:
        shape.append(layout.size // layout.element.size)
        type, layout = type.inner, layout.element
    return tuple(shape), type, layout


def _parameter(declared: TypedVariable, unit: TranslationUnit) -> Parameter:
    name, spelling, type, layout = declared.name, declared.spelling, declared.type, declared.layout
    if type.name in _IMAGES and not type.layers:
        return Parameter(name, spelling, "image", is_const=type.name in _IMAGES[:2])
    if not unit.target.is_cuda and type.name in OPENCL_IMAGES and not type.layers:
        return Parameter(name, spelling, "image", is_const="write" not in spelling, opencl_type=type.name)
    if not unit.target.is_cuda and type.name == "sampler_t":
        return Parameter(name, spelling, "value", np.dtype("u4"), None, SAMPLER_BITS, opencl_type=type.name)
    if layout is None:
        return Parameter(name, spelling, "value", problem=declared.problem)
    if type.is_pointer:
        return _pointer(name, spelling, type, unit, ())
    problem = (
        "OpenCL passes no pointer inside a struct"
        if layout.holds_pointer and not unit.target.is_cuda
        else None
    )
    pointers = tuple(_pointers_in(name, type, layout, unit, ()))
    return Parameter(
        name, spelling, "value", dtype_of(layout), problem, unit.enumerators_of(type), pointers=pointers
    )


def _pointer(
    name: str, spelling: str, type: Type, unit: TranslationUnit, around: tuple[str, ...]
) -> Parameter:
    """`around` names the structs that lead to it."""
    if type.inner.is_pointer:
        if not unit.target.is_cuda or type.inner.inner.is_pointer:
            what = "pointers to pointers" if unit.target.is_cuda else "pointers, which OpenCL cannot pass"
            return Parameter(name, spelling, "buffer", problem=f"it points to {what}")
        item = unit.layout_of(type.inner.inner)
        return Parameter(name, spelling, "rows", dtype_of(item) if item else None, is_const=type.const)
    item = unit.layout_of(type.inner)
    return Parameter(
        name,
        spelling,
        "local" if type.space == "shared" else "buffer",
        dtype_of(item) if item else None,
        is_const=type.const or type.space == "constant",
        pointers=tuple(_pointers_in(name, type.inner, item, unit, around))
        if item and unit.target.is_cuda
        else (),
    )


def _pointers_in(
    name: str, type: Type, layout: Layout, unit: TranslationUnit, around: tuple[str, ...]
) -> Iterator[Parameter]:
    """A pointer that leads back to a struct on the way, as a list's `next` does, stays null."""
    around = (*around, type.name)
    for path, member, offset in islice(
        _pointer_members(name, type, layout, 0), _MOST_POINTERS // len(around) ** 2
    ):
        if member.name not in around:
            spelling = f"{'const ' if member.const else ''}{member.name} {'*' * member.depth}"
            pointer = _pointer(path, spelling, member, unit, around)
            if not pointer.problem:
                yield replace(pointer, offset=offset)


def _pointer_members(path: str, type: Type, layout: Layout, offset: int) -> Iterator[tuple[str, Type, int]]:
    if not layout.holds_pointer:
        return
    if layout.scalar:
        yield path, type, offset
    elif layout.element:
        for index in range(layout.size // layout.element.size):
            yield from _pointer_members(
                f"{path}[{index}]", type.inner, layout.element, offset + index * layout.element.size
            )
    for member in layout.members:
        inner = f"{path}.{member.name}".rstrip(".")
        yield from _pointer_members(inner, member.type, member.layout, offset + member.offset)


def dtype_of(layout: Layout) -> np.dtype:
    """A struct's pointers are left out, as its padding is."""
    if layout.scalar:
        return np.dtype(layout.scalar)
    if layout.element:
        item = dtype_of(layout.element)
        return np.dtype((item.base, (layout.size // layout.element.size, *item.shape)))
    members = [member for member in layout.members if POINTER not in member.type.layers]
    return np.dtype(
        {
            "names": [member.name or f"unnamed{index}" for index, member in enumerate(members)],
            "formats": [dtype_of(member.layout) for member in members],
            "offsets": [member.offset for member in members],
            "itemsize": layout.size,
        }
    )


def member_bytes(dtype: np.dtype) -> np.ndarray:
    """For each byte of an item, whether it belongs to a member."""
    if dtype.shape:
        return np.tile(member_bytes(dtype.base), dtype.itemsize // dtype.base.itemsize)
    used = np.full(dtype.itemsize, dtype.fields is None)
    for member, offset, *_ in (dtype.fields or {}).values():
        used[offset : offset + member.itemsize] |= member_bytes(member)
    return used
