"""The memory layout of C types, as NumPy dtypes: scalars, vectors, enums, arrays and plain structs."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from tree_sitter import Node

from inspector.frontend.arithmetic import constant
from inspector.frontend.parse import Parsed
from inspector.frontend.walk import declarators, declared_name, operands

MAX_TYPE_DEPTH = 32
MAX_TYPE_BYTES = 1 << 24
MAX_TYPE_STEPS = 20_000

_NAMES_BY_CODE = {
    "?": "bool",
    "i1": "char int8_t",
    "u1": "uchar uint8_t",
    "i2": "short int16_t",
    "u2": "ushort uint16_t",
    "i4": "int int32_t",
    "u4": "uint uint32_t flag",
    "i8": "long longlong int64_t ptrdiff_t intptr_t ssize_t",
    "u8": "ulong ulonglong uint64_t size_t uintptr_t",
    "f2": "half __half",
    "f4": "float",
    "f8": "double",
}
_SCALARS = {name: np.dtype(code) for code, names in _NAMES_BY_CODE.items() for name in names.split()}
_ALIASES = {"dim3": "uint3", "cuComplex": "float2", "cuFloatComplex": "float2", "cuDoubleComplex": "double2"}
_VECTOR = re.compile(r"([a-z_]+)(1|2|3|4|8|16)")
_ALIGNMENT = re.compile(r"\b(?:alignas|aligned|__aligned__)\s*\(([^()]+)\)")
_RECORDS = ("struct_specifier", "class_specifier", "union_specifier")


class UnknownType(Exception):
    """The message says why, as a clause."""


@dataclass(frozen=True)
class CType:
    dtype: np.dtype
    alignment: int
    holds_pointer: bool = False
    is_pointer: bool = False
    #: What a pointer points to, where that is known.
    target: "CType | None" = None
    enumerators: tuple[str, ...] = ()


#: Template parameters.
Bindings = Mapping[str, CType | int]


def text_of(node: Node | None) -> str:
    return " ".join((node.text or b"").decode().split()) if node else ""


class Types:
    """The types of one preprocessed file. Names are looked up without their namespaces."""

    def __init__(self, parsed: Parsed, *, windows: bool = False, may_be_packed: bool = False) -> None:
        self._opencl = parsed.api == "opencl"
        #: CUDA's `long` is the host compiler's.
        self._short_long = windows and not self._opencl
        self._may_be_packed = may_be_packed
        self._depth = self._steps = 0
        self._types: dict[str, list[tuple[Node, Node | None]]] = {}
        self._constants: dict[str, str] = {}
        for node in _outside_functions(parsed.root):
            self._remember(node)

    def of(
        self, declaration: Node, declarator: Node | None, bound: Bindings, *, decay: bool = False
    ) -> CType:
        """The type of one declarator. With `decay`, as for a parameter, an array is a pointer."""
        self._steps += 1
        if self._depth > MAX_TYPE_DEPTH or self._steps > MAX_TYPE_STEPS:
            raise UnknownType(f"its types nest more than {MAX_TYPE_DEPTH} deep, or are too many")
        self._depth += 1
        try:
            return self._layered(
                declaration, list(declarators(declarator)) if declarator else [], bound, decay
            )
        finally:
            self._depth -= 1

    def bind(self, template: Node | None, arguments: list[Node], bound: Bindings) -> Bindings:
        """The parameters of a template's declaration, by name. Those that we cannot read stay unbound."""
        result: dict[str, CType | int] = {}
        is_template = template is not None and template.type == "template_declaration"
        declared = operands(template.child_by_field_name("parameters")) if template and is_template else []
        for index, parameter in enumerate(declared):
            is_type = "type_parameter" in parameter.type
            name = text_of(
                parameter.named_children[0]
                if is_type and parameter.named_children
                else declared_name(parameter)
            )
            given = (
                arguments[index] if index < len(arguments) else parameter.child_by_field_name("default_value")
            )
            try:
                if given and is_type:
                    result[name] = self.of(given, given.child_by_field_name("declarator"), bound)
                elif given:
                    result[name] = self._number(text_of(given), bound)
            except UnknownType:
                continue
        return result

    def values_of(self, enum: CType) -> dict[str, int]:
        """Those of its first enumerators that can be worked out."""
        values = {}
        for name in enum.enumerators[:MAX_TYPE_DEPTH]:
            with contextlib.suppress(UnknownType):
                values[name] = self._number(name, {})
        return values

    def _remember(self, node: Node) -> None:
        name = text_of(node.child_by_field_name("name"))
        if node.type == "type_definition":
            for declarator in node.children_by_field_name("declarator"):
                *_, last = declarators(declarator)
                self._types.setdefault(text_of(last), []).append((node, declarator))
        elif node.type == "alias_declaration" and (aliased := node.child_by_field_name("type")):
            self._types.setdefault(name, []).append((aliased, aliased.child_by_field_name("declarator")))
        elif node.type in (*_RECORDS, "enum_specifier") and node.child_by_field_name("body"):
            self._types.setdefault(name, []).insert(0, (node, None))
        elif node.type == "enumerator_list":
            value = "0"
            for enumerator in operands(node):
                name = text_of(enumerator.child_by_field_name("name"))
                self._constants[name] = text_of(enumerator.child_by_field_name("value")) or value
                value = f"{name} + 1"
        elif given := node.child_by_field_name(
            "default_value" if node.type == "field_declaration" else "value"
        ):
            self._constants.setdefault(text_of(declared_name(node)), text_of(given))

    def _layered(self, declaration: Node, layers: list[Node], bound: Bindings, decay: bool) -> CType:
        layers = [layer for layer in layers if re.search("pointer|array|reference|function", layer.type)]
        if decay and layers and "array" in layers[-1].type:
            return self._pointer_to(declaration, layers[:-1], bound)
        if not layers:
            named = self._named(declaration.child_by_field_name("type"), bound)
            return CType(np.dtype("u8"), 8, True, True, named) if decay and named.dtype.shape else named
        *outer, last = layers
        if "pointer" in last.type:
            return self._pointer_to(declaration, outer, bound)
        if "array" not in last.type:
            raise UnknownType("it is a reference or a function")
        item = self._layered(declaration, outer, bound, False)
        count = self._number(text_of(last.child_by_field_name("size")), bound)
        if not 0 < count * item.dtype.itemsize <= MAX_TYPE_BYTES:
            raise UnknownType(f"an array in it is empty, or larger than {MAX_TYPE_BYTES >> 20} MiB")
        return CType(
            np.dtype((item.dtype.base, (count, *item.dtype.shape))), item.alignment, item.holds_pointer
        )

    def _pointer_to(self, declaration: Node, layers: list[Node], bound: Bindings) -> CType:
        try:
            # What a struct's own pointers lead to does not matter, and can be the struct again.
            wanted = declaration.type != "field_declaration" and len(layers) < MAX_TYPE_DEPTH
            target = self._layered(declaration, layers, bound, False) if wanted else None
        except UnknownType:
            target = None
        return CType(np.dtype("u8"), 8, holds_pointer=True, is_pointer=True, target=target)

    def _named(self, node: Node | None, bound: Bindings) -> CType:
        arguments: list[Node] = []
        while node and not node.child_by_field_name("body") and (inner := node.child_by_field_name("name")):
            arguments, node = operands(node.child_by_field_name("arguments")), inner
        if node and node.child_by_field_name("body"):
            return self._defined(node, bound)
        name = text_of(node)
        if isinstance(given := bound.get(name), CType):
            return given
        if name in self._types and name not in _SCALARS:
            definition, declarator = self._types[name][0]
            alias = definition.type == "type_descriptor" and definition.parent
            inside = self.bind((alias or definition).parent, arguments, bound)
            return (
                self.of(definition, declarator, inside)
                if definition.child_by_field_name("type")
                else self._defined(definition, inside)
            )
        if name == "atomic" and arguments:
            return self.of(arguments[0], None, bound)
        return self._built_in(name)

    def _built_in(self, name: str) -> CType:
        words = name.split()
        if not {"unsigned", "signed", "long", "short"}.isdisjoint(words) and "double" not in words:
            base = next((word for word in ("char", "short", "long") if word in words), "int")
            name = ("u" if "unsigned" in words else "") + ("longlong" if words.count("long") > 1 else base)
        name = _ALIASES.get(name, name).removeprefix("atomic_")
        vector = None if name in _SCALARS else _VECTOR.fullmatch(name)
        scalar = vector[1] if vector else name
        if self._short_long and scalar in ("long", "ulong"):
            scalar = scalar.replace("long", "int")
        if scalar not in _SCALARS:
            raise UnknownType(f"the layout of {name or 'its type'} is not known")
        item = _SCALARS[scalar]
        if not vector:
            return CType(item, item.itemsize)
        count = int(vector[2])
        size = item.itemsize * (4 if count == 3 and self._opencl else count)
        names = list("xyzw"[:count]) if count <= 4 else [f"s{index:x}" for index in range(count)]
        dtype = _struct(names, [item] * count, [index * item.itemsize for index in range(count)], size)
        return CType(dtype, size if self._opencl else item.itemsize if count == 3 else min(size, 16))

    def _defined(self, node: Node, bound: Bindings) -> CType:
        if node.type == "enum_specifier":
            base = node.child_by_field_name("base")
            listed = (each.child_by_field_name("name") for each in operands(node.child_by_field_name("body")))
            underlying = self._named(base, bound) if base else self._built_in("int")
            return replace(underlying, enumerators=tuple(map(text_of, listed)))
        body = node.child_by_field_name("body")
        attributes = " ".join(text_of(child) for child in node.children if child != body)
        packed = re.search(r"\(\s*_*packed_*\s*[,)]", attributes) is not None
        members = list(self._members(node, bound))
        offsets, end, alignment = [], 0, self._alignment(attributes, bound)
        for _, member in members:
            step = 1 if packed else member.alignment
            offsets.append(0 if node.type == "union_specifier" else -(-end // step) * step)
            end, alignment = max(end, offsets[-1] + member.dtype.itemsize), max(alignment, step)
        names = [name for name, _ in members]
        if end > MAX_TYPE_BYTES or len(set(names)) < len(names):
            raise UnknownType(f"it is larger than {MAX_TYPE_BYTES >> 20} MiB, or two members share a name")
        size = -(-max(end, 1) // alignment) * alignment
        dtype = _struct(names, [member.dtype for _, member in members], offsets, size)
        if self._may_be_packed and dtype.itemsize > sum(member.dtype.itemsize for _, member in members):
            raise UnknownType("its padding may depend on a #pragma pack")
        return CType(dtype, alignment, any(member.holds_pointer for _, member in members))

    def _members(self, record: Node, bound: Bindings) -> Iterator[tuple[str, CType]]:
        body = record.child_by_field_name("body")
        if any(child.type == "base_class_clause" for child in record.children) or re.search(
            r"\bvirtual\b", text_of(body)
        ):
            raise UnknownType("it has a base class or virtual functions, so it is not a plain struct")
        for field in operands(body):
            words = {text_of(child) for child in field.children}
            if field.type == "ERROR" or any(child.type == "bitfield_clause" for child in field.children):
                raise UnknownType("it has bit fields, or members that could not be read")
            if field.type != "field_declaration" or "static" in words:
                continue
            declared = field.children_by_field_name("declarator")
            inner = field.child_by_field_name("type")
            if not declared and inner and inner.type in _RECORDS and not inner.child_by_field_name("name"):
                yield f"unnamed{field.start_byte - record.start_byte}", self.of(field, None, bound)
            for declarator in declared:
                if not any(
                    layer.type == "function_declarator" and "(*" not in text_of(layer).replace(" ", "")
                    for layer in declarators(declarator)
                ):
                    member = self.of(field, declarator, bound)
                    own = " ".join(text_of(child) for child in field.children if child != inner)
                    alignment = max(member.alignment, self._alignment(own, bound))
                    yield (
                        text_of(declared_name(declarator)),
                        CType(member.dtype, alignment, member.holds_pointer),
                    )

    def _alignment(self, attributes: str, bound: Bindings) -> int:
        return min(max([1, *(self._number(given, bound) for given in _ALIGNMENT.findall(attributes))]), 4096)

    def _number(self, expression: str, bound: Bindings) -> int:
        def value(name: re.Match[str]) -> str:
            given = bound.get(name[1])
            return f"({given if isinstance(given, int) else self._constants.get(name[1], name[1])})"

        for _ in range(MAX_TYPE_DEPTH):
            parsed = Parsed(f"({expression});", "cuda")
            if (number := constant(parsed, parsed.root.named_child(0))) is not None:
                return int(number)
            if len(expression) > 4096:
                break
            expression = re.sub(r"\b(?:\w+::)*([A-Za-z_]\w*)", value, expression)
        raise UnknownType("the size of an array in it is not a constant that we can work out")


def _struct(names: list[str], formats: list[np.dtype], offsets: list[int], size: int) -> np.dtype:
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def _outside_functions(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if node.type != "compound_statement":
            pending.extend(reversed(node.named_children))
