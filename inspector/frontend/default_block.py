"""The block size and dynamic shared memory of a kernel's launches, where the source has constants."""

import re
from math import prod

from tree_sitter import Node

from inspector.binaries.demangle import base_name
from inspector.frontend.arithmetic import BINARY, integer
from inspector.frontend.outline import Outline, template_arguments
from inspector.frontend.walk import arguments, callee_name, enclosing, operands, parameters
from inspector.model.launch import Dimensions

_MAX_STEPS = 2000
_SIZES = {
    name.replace("+", " "): size
    for size, names in {
        1: "char unsigned+char bool int8_t uint8_t",
        2: "short unsigned+short half __half int16_t uint16_t",
        4: "int unsigned unsigned+int uint float int32_t uint32_t",
        8: "double long+long unsigned+long+long size_t int64_t uint64_t float2 int2",
        16: "float4 int4 double2",
    }.items()
    for name in names.split()
}
_CASTS = {"int", "unsigned", "size_t", "static_cast", "uint", "uint32_t"}


def default_launch(outline: Outline, name: str) -> tuple[Dimensions | None, int]:
    """For a demangled name. Of several launches of one kernel, the largest block is the likeliest to fail."""
    definitions = [kernel for kernel in outline.by_name.get(base_name(name), ()) if kernel.is_kernel]
    is_template = any(kernel.template_parameters for kernel in definitions)
    # A template's specialisations are not overloads of it.
    signatures = [kernel for kernel in definitions if kernel.template_parameters or not is_template]
    instance = _arguments_in(name)
    exact: set[tuple[Dimensions | None, int]] = set()
    possible: set[tuple[Dimensions | None, int]] = set()
    for launch in outline.launches.get(base_name(name), ()):
        configuration = next(child for child in launch.named_children if child.type == "kernel_call_syntax")
        if len(operands(configuration)) < 2:
            continue
        values = _Values(outline)
        agreement = values.bind(template_arguments(launch.child_by_field_name("function")) or [], instance)
        if agreement is not False:
            _, threads, *rest = operands(configuration)
            block = None if values.is_opaque else values.dimensions(threads)
            shared = max(values.number(rest[0]) or 0, 0) if block and rest else 0
            (exact if agreement and len(signatures) <= 1 else possible).add((block, shared))
    if known := [(block, shared) for block, shared in exact if block]:
        return max(known, key=lambda launch: (prod(launch[0]), launch))
    return min(possible) if len({block for block, _ in possible}) == 1 and not exact else (None, 0)


def _dimensions(sizes: list[int | None]) -> Dimensions | None:
    x, y, z, *_ = [*sizes, 1, 1, 1]
    return (x, y, z) if x and y and z and 1 <= len(sizes) <= 3 and min(x, y, z) > 0 else None


def _arguments_in(name: str) -> list[str]:
    """`["float", "256"]` for `reduce<float, 256u>`."""
    inside = name.partition(f"{base_name(name)}<")[2][:-1]
    parts, depth = [""], 0
    for character in inside:
        depth += (character in "<(") - (character in ">)")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts] if inside else []


class _Values:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._text = outline.text_of
        #: The parameters of the host's template, as this instance of the kernel shows them.
        self._bound: dict[str, int] = {}
        self._steps = 0
        #: A template argument of the launch is a number that cannot be worked out.
        self.is_opaque = False

    def bind(self, written: list[Node], instance: list[str]) -> bool | None:
        """Whether a launch with these template arguments is of this instance. None if unsure."""
        agreement: bool | None = True if len(written) >= len(instance) else None
        for node, actual in zip(written, instance, strict=False):
            text, number = self._text(node).strip(), integer(re.sub(r"^\(\w+\)", "", actual))
            if number is not None and (value := self.number(node)) is not None:
                if value != number:
                    return False
            elif number is not None and text.isidentifier():
                self._bound[text] = number
                agreement = None
            elif text != actual:
                if {text, actual} <= {"true", "false", "float", "double", "int", "char", "short"}:
                    return False
                self.is_opaque |= number is not None and not actual.startswith("(")  # not an enumerator
                agreement = None
        return agreement

    def dimensions(self, node: Node | None) -> Dimensions | None:
        if node and node.type == "identifier" and self._text(node) not in self._bound:
            if assigned := self._assigned_members(node):
                return assigned
            node = self._initial_value(node)
        if node and node.type == "compound_literal_expression":
            node = node.child_by_field_name("value")
        if (
            node
            and node.type == "call_expression"
            and callee_name(self._outline.parsed, node) in ("dim3", "make_uint3")
        ):
            node = node.child_by_field_name("arguments")
        if node is None:
            return None
        parts = (
            operands(node) if node.type in ("argument_list", "initializer_list", "parameter_list") else [node]
        )
        return _dimensions([self.number(part) for part in parts])

    def _assigned_members(self, use: Node) -> Dimensions | None:
        """For `dim3 block; block.x = 16;`, where each assignment is sure to come before the launch."""
        name = self._text(use)
        declaration, declarator = self._outline.lookup(name, use) or (use, use)
        scope = declaration.parent
        is_bare = declarator.type == "identifier" and self._text(declaration).startswith("dim3")
        if not is_bare or scope is None or scope.type != "compound_statement":
            return None
        sizes: dict[str, int | None] = {}
        for change in filter(self._may_change, self._outline.uses_of(name, scope)):
            statement = enclosing(change, "expression_statement")
            member = re.match(rf"{name}\s*\.\s*([xyz])\s*=(?!=)", self._text(statement))
            if not (statement and member) or statement.parent != scope or statement.end_byte > use.start_byte:
                return None
            sizes[member[1]] = self.number(operands(statement)[0].child_by_field_name("right"))
        return _dimensions([sizes.get(axis, 1) for axis in "xyz"]) if sizes else None

    def number(self, node: Node | None, depth: int = 0) -> int | None:
        self._steps += 1
        if node is None or depth > 50 or self._steps > _MAX_STEPS:
            return None
        text, parts = self._text(node).strip(), operands(node)
        if re.fullmatch(r"[A-Za-z_][\w:]*", text):
            return self._bound.get(text) or self.number(self._initial_value(node), depth + 1)
        match node.type:
            case "number_literal":
                return integer(text)
            case "parenthesized_expression" | "argument_list" | "initializer_list" if len(parts) == 1:
                return self.number(parts[0], depth + 1)
            case "sizeof_expression":
                return _SIZES.get(" ".join(re.findall(r"\w+|\*", text)[1:]))
            case "cast_expression":
                return self.number(parts[-1], depth + 1)
            case "call_expression" if callee_name(self._outline.parsed, node) in _CASTS:
                return self.number(node.child_by_field_name("arguments"), depth + 1)
            case "binary_expression" if operation := BINARY.get(
                self._text(node.child_by_field_name("operator"))
            ):
                left, right = (self.number(part, depth + 1) for part in (parts[0], parts[-1]))
                return None if left is None or right is None else operation(left, right)
        return None

    def _initial_value(self, use: Node) -> Node | None:
        """Of a constant, or of a variable that nothing changes."""
        name = self._text(use).rpartition("::")[2].strip()
        found = self._outline.lookup(name, self._outline.parsed.root if "::" in self._text(use) else use)
        if found is None or found[0].type not in ("declaration", "enum_specifier", "field_declaration"):
            return None
        declaration, declarator = found
        kind = self._text(declaration.child_by_field_name("type"))
        is_constant = re.search(r"\b(?:const|constexpr|enum)\b", self._text(declaration).partition(name)[0])
        if kind in ("float", "double") or not (is_constant or self._is_unchanged(name, declaration)):
            return None
        # `dim3 block(SIZE)` reads as the declaration of a function.
        fields = (declarator.child_by_field_name("value"), declarator.child_by_field_name("parameters"))
        return fields[0] or fields[1] or declaration.child_by_field_name("default_value")

    def _is_unchanged(self, name: str, declaration: Node) -> bool:
        scope = enclosing(declaration, "compound_statement")
        return scope is not None and not any(map(self._may_change, self._outline.uses_of(name, scope)))

    def _may_change(self, use: Node) -> bool:
        while use.parent and use.parent.type in ("field_expression", "parenthesized_expression"):
            use = use.parent
        parent = use.parent
        if parent is None or parent.type in ("update_expression", "pointer_expression"):
            return True
        if parent.type == "assignment_expression":
            return parent.child_by_field_name("left") == use
        if parent.type == "binary_expression":  # `std::cin >> threads`
            return (
                self._text(parent.child_by_field_name("operator")) == ">>"
                and parent.child_by_field_name("right") == use
            )
        if parent.type == "init_declarator":
            return parent.child_by_field_name("value") == use and "&" in self._text(parent).partition("=")[0]
        if parent.type != "argument_list" or parent.parent is None or parent.parent.type != "call_expression":
            return False
        place = arguments(parent.parent).index(use)
        callees = self._outline.by_name.get(callee_name(self._outline.parsed, parent.parent), ())
        receivers = [
            self._text(parameter) for f in callees for parameter in parameters(f.node)[place : place + 1]
        ]
        return any("&" in receiver and "const" not in receiver for receiver in receivers)
