"""C's types, and how their values lie in memory."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Node

from inspector.frontend.nodes import declarators
from inspector.frontend.symbols import Record, Scope, Symbol
from inspector.model.device import Api

Space = Literal["private", "shared", "global", "constant", "unknown"]
#: Which threads a barrier, fence or atomic covers.
ThreadScope = Literal["warp", "block", "grid"]
#: The values of template parameters.
Bindings = Mapping[Symbol, "Type | int"]

POINTER, REFERENCE = -1, -2
MAX_TYPE_BYTES = 1 << 24

#: By NumPy's code for each: a letter for its kind, and its size in bytes.
_NAMES_BY_CODE = {
    "b1": "bool",
    "i1": "char int8_t",
    "u1": "uchar uint8_t",
    "i2": "short int16_t",
    "u2": "ushort uint16_t",
    "i4": "int int32_t",
    "u4": "uint uint32_t",
    "i8": "long longlong int64_t ptrdiff_t intptr_t ssize_t",
    "u8": "ulong ulonglong uint64_t size_t uintptr_t",
    "f2": "half __half",
    "f4": "float",
    "f8": "double",
}
_SCALARS = {name: code for code, names in _NAMES_BY_CODE.items() for name in names.split()}
_ALIASES = {"dim3": "uint3", "cuComplex": "float2", "cuFloatComplex": "float2", "cuDoubleComplex": "double2"}
_VECTOR = re.compile(r"(u?(?:char|short|int|long|longlong)|float|double|(?:__)?half)([12348]|16)")
_FLOATING = frozenset(("float", "double", "half", "__half", "__nv_bfloat16", "long double"))
_CUDA_COMPONENTS = {"longlong": "long long", "ulonglong": "unsigned long long", "ulong": "unsigned long"}
_NARROW_SCOPE = re.compile(r"scope_(?:block|thread|work_group|sub_group|work_item)")


class Type(Struct, frozen=True):
    """All but `layers` describe the innermost element: the `int` of `volatile int *rows[4]`."""

    #: Through typedefs, and without namespaces. Empty where it is not known.
    name: str = ""
    #: From the outside in: POINTER, REFERENCE, or an array's length (0 if that is not known).
    layers: tuple[int, ...] = ()
    volatile: bool = False
    #: The scope of an atomic type, on which plain reads and writes are atomic too. `name` is the plain type.
    atomic: ThreadScope | None = None
    #: From OpenCL's address space, or from `__shared__` and its kin.
    space: Space | None = None
    const: bool = False
    #: The struct, enum or template parameter that `name` stands for, where the program declares it.
    symbol: Symbol | None = None
    #: The template arguments that a struct's members need.
    arguments: tuple[tuple[Symbol, "Type | int"], ...] = ()

    @property
    def record(self) -> Record | None:
        return self.symbol if isinstance(self.symbol, Record) else None

    @property
    def floating(self) -> bool:
        return not self.layers and self.name in _FLOATING

    @property
    def is_array(self) -> bool:
        return bool(self.layers) and self.layers[0] >= 0

    @property
    def is_pointer(self) -> bool:
        return self.layers[:1] == (POINTER,)

    @property
    def is_reference(self) -> bool:
        return self.layers[:1] == (REFERENCE,)

    @property
    def depth(self) -> int:
        """How many pointers and array dimensions lie before the element."""
        return sum(layer != REFERENCE for layer in self.layers)

    @property
    def inner(self) -> "Type":
        """What it points to, refers to or is an array of."""
        return replace(self, layers=self.layers[1:])

    @property
    def decayed(self) -> "Type":
        """As a parameter, an array is a pointer."""
        return replace(self, layers=(POINTER, *self.layers[1:])) if self.is_array else self

    @property
    def plain(self) -> "Type":
        """The innermost element, without qualifiers."""
        return Type(self.name, symbol=self.symbol, arguments=self.arguments)

    @property
    def without_const(self) -> "Type":
        return replace(self, const=False) if self.const else self

    def component(self, api: Api) -> "Type | None":
        """The type of a vector's `x`."""
        if self.symbol or not (vector := _VECTOR.fullmatch(self.name)):
            return None
        name = _CUDA_COMPONENTS.get(vector[1], vector[1]) if api == "cuda" else vector[1]
        return replace(self, name=name, layers=())

    def is_same(self, other: "Type") -> bool | None:
        """Qualifiers aside. None where one of them is not known well enough to say."""
        mine, theirs = (each.symbol or _SCALARS.get(_one_word(each.name)) for each in (self, other))
        if not all(isinstance(each, str | Scope) for each in (mine, theirs)):
            return (
                True if (self.name, self.layers) == (other.name, other.layers) and not self.symbol else None
            )
        if mine != theirs or self.layers != other.layers:
            return False
        return self.arguments == other.arguments or None


def with_declarator(base: Type, declarator: Node | None, length_of: Callable[[Node], int | None]) -> Type:
    """Adds a declarator's stars and brackets to the type that its declaration begins with."""
    if declarator is None or declarator.type == "identifier":
        return base
    if declarator.type == "pointer_declarator" and declarator.children[-1].type == "identifier":
        return replace(base, layers=(POINTER, *base.layers))
    layers, is_function = base.layers, False
    for layer in declarators(declarator):
        kind = layer.type
        if kind.endswith("pointer_declarator"):
            base, layers = (Type("function"), (POINTER,)) if is_function else (base, (POINTER, *layers))
        elif kind.endswith("reference_declarator"):
            layers = (REFERENCE, *layers)
        elif kind.endswith("array_declarator"):
            size = layer.child_by_field_name("size")
            layers = (max((length_of(size) if size else 0) or 0, 0), *layers)
        is_function = kind.endswith("function_declarator") or (is_function and "parenthesized" in kind)
    return base if layers is base.layers else replace(base, layers=layers)


def is_built_in(name: str) -> bool:
    """Whether the language has a scalar or a vector of this name."""
    return name in _SCALARS or name in ("unsigned", "signed") or bool(_VECTOR.fullmatch(name))


def scope_in(text: str) -> ThreadScope:
    """The scope that a call or a type names. It is the whole device unless it says otherwise."""
    return "block" if _NARROW_SCOPE.search(text) else "grid"


def _one_word(name: str) -> str:
    """OpenCL's spelling, `ushort` for `unsigned short int`."""
    words = name.split()
    if {"unsigned", "signed", "long", "short"}.isdisjoint(words) or "double" in words:
        return name
    base = next((word for word in ("char", "short", "long") if word in words), "int")
    return ("u" if "unsigned" in words else "") + ("longlong" if words.count("long") > 1 else base)


class UnknownLayout(Exception):
    """The message says why, as a clause."""


class Member(Struct, frozen=True):
    name: str
    offset: int
    type: Type
    layout: "Layout"


class Layout(Struct, frozen=True):
    """A scalar, an array or a struct. A vector is a struct of its components. Sizes are bytes."""

    size: int
    alignment: int
    #: NumPy's code for a scalar, such as "f4". A pointer's is "u8".
    scalar: str = ""
    holds_pointer: bool = False
    #: Of an array. An `extern` array has no length, and a size of 0.
    element: "Layout | None" = None
    members: tuple[Member, ...] = ()

    def path_to(self, offset: int) -> str:
        """How a program names the scalar at a byte offset: `[3][16]`, or `[2].position.x`.

        The first index may be out of bounds. In padding, the path ends at the struct.
        """
        if self.element:
            index, rest = divmod(offset, self.element.size)
            return f"[{index}]{self.element.path_to(rest)}"
        for member in self.members:
            if member.offset <= offset < member.offset + member.layout.size:
                return (f".{member.name}" if member.name else "") + member.layout.path_to(
                    offset - member.offset
                )
        return ""


POINTER_LAYOUT = Layout(8, 8, "u8", holds_pointer=True)


def built_in_layout(name: str, api: Api, *, short_long: bool) -> Layout:
    """With `short_long`, a `long` has 32 bits, as in CUDA on Windows. Raises UnknownLayout."""
    word = _one_word(_ALIASES.get(name, name))
    vector = _VECTOR.fullmatch(word)
    scalar = vector[1] if vector else word
    if short_long and scalar in ("long", "ulong"):
        scalar = scalar.replace("long", "int")
    if (code := _SCALARS.get(scalar)) is None:
        raise UnknownLayout(f"the layout of {name or 'its type'} is not known")
    item = Layout(int(code[1]), int(code[1]), code)
    if not vector:
        return item
    count = int(vector[2])
    size = item.size * (4 if count == 3 and api == "opencl" else count)
    names = list("xyzw"[:count]) if count <= 4 else [f"s{index:x}" for index in range(count)]
    members = tuple(Member(each, index * item.size, Type(scalar), item) for index, each in enumerate(names))
    alignment = size if api == "opencl" else item.size if count == 3 else min(size, 16)
    return Layout(size, alignment, members=members)


def array_layout(element: Layout, length: int) -> Layout:
    if length * element.size > MAX_TYPE_BYTES:
        raise UnknownLayout(f"an array in it is larger than {MAX_TYPE_BYTES >> 20} MiB")
    return Layout(length * element.size, element.alignment, "", element.holds_pointer, element)


def record_layout(members: Sequence[Member], alignment: int, *, is_union: bool, is_packed: bool) -> Layout:
    """Gives the members their offsets. `alignment` is what the struct's own attributes ask for."""
    placed, end = [], 0
    for member in members:
        step = 1 if is_packed else member.layout.alignment
        placed.append(replace(member, offset=0 if is_union else -(-end // step) * step))
        end, alignment = max(end, placed[-1].offset + member.layout.size), max(alignment, step)
    names = [member.name for member in members if member.name]
    if end > MAX_TYPE_BYTES or len(set(names)) < len(names):
        raise UnknownLayout(f"it is larger than {MAX_TYPE_BYTES >> 20} MiB, or two members share a name")
    holds_pointer = any(member.layout.holds_pointer for member in members)
    return Layout(
        -(-max(end, 1) // alignment) * alignment, alignment, "", holds_pointer, members=tuple(placed)
    )
