"""A program's functions and launches once its macros are expanded, and what a name means at a given place."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace
from tree_sitter import Node

from inspector.frontend.declarations import (
    CLASSES,
    declares_function,
    flattened,
    inner_name,
    last_name,
    unwrapped,
)
from inspector.frontend.parse import parse
from inspector.frontend.plain_cpp import plain_cpp
from inspector.frontend.preprocess import preprocess
from inspector.frontend.walk import (
    callee_name,
    declared_name,
    descendants,
    is_kernel,
    operands,
    parameters,
    refuse_deep,
)
from inspector.model.source import Source

_DEEPEST = 1000
_SCOPES = ("compound_statement", "case_statement", "for_statement")


@dataclass(frozen=True, eq=False)
class Function:
    node: Node
    name: str
    #: Outermost first. An unnamed one is "".
    namespaces: tuple[str, ...]
    #: The class that it is a member of.
    owner: Node | None
    #: Its class's, and then its own.
    template_parameters: tuple[Node, ...]
    is_kernel: bool
    is_device: bool
    is_host: bool


class Outline:
    """Raises TooComplex."""

    def __init__(
        self, source: Source, predefined: Mapping[str, str], options: Sequence[str], forced: Sequence[str]
    ) -> None:
        if forced:
            text = "".join(f'#include "{name}"\n' for name in [*forced, source.name])
            source = replace(source, name="", text=text, headers=source.files)
        self._expanded = preprocess(source, predefined, options)
        self._cpp = plain_cpp(self._expanded.text) if source.api == "cuda" else None
        self.parsed = self._cpp.parsed if self._cpp else parse(self._expanded.text, source.api)
        refuse_deep(self.parsed.root, _DEEPEST)
        self.text_of = self.parsed.text_of
        self.declarations = list(flattened(self.parsed.root))
        self._classes: dict[str, Node] = {}
        self.functions = list(self._functions())
        self.by_name: dict[str, list[Function]] = defaultdict(list)
        for function in self.functions:
            self.by_name[function.name].append(function)
        self.kernels = [function for function in self.functions if function.is_kernel]

    def place(self, node: Node) -> tuple[str, int]:
        """The user's file and line."""
        origin = self._expanded.origin(node.start_byte, node.end_byte)
        return origin.file, self._expanded.lines(origin.file).position(origin.start)[0]

    def line_of(self, node: Node | None, end: int | None = None) -> str:
        """A node's text on one line, up to the offset `end` if one is given."""
        return " ".join(self.parsed.text[node.start_byte : end or node.end_byte].split()) if node else ""

    def namespaces_around(self, node: Node) -> tuple[str, ...]:
        names: list[str] = []
        while node.parent:
            node = node.parent
            if node.type == "namespace_definition":
                names[:0] = "".join(self.text_of(node.child_by_field_name("name")).split()).split("::")
        return tuple(names)

    def uses_of(self, name: str, scope: Node) -> Iterator[Node]:
        for match in re.compile(rf"\b{re.escape(name)}\b").finditer(self.parsed.text, *scope.byte_range):
            if (node := scope.descendant_for_byte_range(*match.span())) and node.type == "identifier":
                yield node

    def name_of(self, node: Node | None) -> str:
        """Of a declaration or a template's parameter, or "" where it has none."""
        if node is None:
            return ""
        if node.type == "template_template_parameter_declaration":
            node = node.named_children[-1]
        if node.type.endswith("type_parameter_declaration"):
            name = node.child_by_field_name("name") or next(iter(node.named_children), None)
            return "" if name == node.child_by_field_name("default_type") else self.text_of(name)
        return self.text_of(last_name(declared_name(node)))

    @cached_property
    def launches(self) -> dict[str, list[Node]]:
        """Each call with `<<<…>>>`, by the name of its kernel."""
        found: dict[str, list[Node]] = defaultdict(list)
        for match in re.finditer("<<<", self.parsed.text):
            token = self.parsed.root.descendant_for_byte_range(*match.span())
            syntax = token and token.parent
            if syntax and syntax.type == "kernel_call_syntax" and syntax.parent:
                found[callee_name(self.parsed, syntax.parent)].append(syntax.parent)
        return found

    def lookup(self, name: str, place: Node) -> tuple[Node, Node] | None:
        """The declaration that a name means at a place, and its declarator for that name."""
        scope: Node | None = place
        while scope:
            for declaration in reversed(self._visible(scope, place)):
                if declarator := self._declarator(declaration, name):
                    return declaration, declarator
            scope = scope.parent
        return self._globals.get(name)

    def _visible(self, scope: Node, place: Node) -> list[Node]:
        if scope.type == "for_range_loop":
            return [scope]
        if scope.type == "function_definition":
            owner = next((function.owner for function in self.functions if function.node == scope), None)
            return [*operands(owner and owner.child_by_field_name("body")), *parameters(scope)]
        if scope.type == "lambda_expression":
            declarator = scope.child_by_field_name("declarator")
            return operands(declarator and declarator.child_by_field_name("parameters"))
        if scope.type == "template_declaration":
            return operands(scope.child_by_field_name("parameters"))
        if scope.type in _SCOPES:
            return [child for child in scope.named_children if child.start_byte < place.start_byte]
        return []

    @cached_property
    def _globals(self) -> dict[str, tuple[Node, Node]]:
        """With classes' static constants. A name that two scopes both declare is left out."""
        found: dict[str, list[tuple[Node, Node]]] = defaultdict(list)
        for node in self.declarations:
            if node.type == "declaration" and not declares_function(node):
                for declarator in node.children_by_field_name("declarator"):
                    found[self.name_of(declarator)].append((node, declarator))
            elif node.type in CLASSES:
                for member in operands(node.child_by_field_name("body")):
                    if member.child_by_field_name("default_value") and "static" in self.text_of(member):
                        for declarator in member.children_by_field_name("declarator")[:1]:
                            found[self.name_of(declarator)].append((member, declarator))
            elif node.type == "enum_specifier":
                for enumerator in descendants(node, "enumerator"):
                    found[self.text_of(last_name(enumerator))].append((node, enumerator))
        return {name: places[0] for name, places in found.items() if len(places) == 1}

    def _declarator(self, declaration: Node, name: str) -> Node | None:
        if declaration.type in ("alias_declaration", "namespace_alias_definition", *CLASSES):
            return declaration if self.text_of(declaration.child_by_field_name("name")) == name else None
        if declaration.type == "enum_specifier":
            names = [declaration, *descendants(declaration, "enumerator")]
            return next((node for node in names if self.text_of(last_name(node)) == name), None)
        if declaration.type.endswith("_parameter_declaration") and not declaration.child_by_field_name(
            "declarator"
        ):
            return declaration if self.name_of(declaration) == name else None
        if declaration.type == "function_definition":
            return None
        declarators = declaration.children_by_field_name("declarator")
        return next((declarator for declarator in declarators if self.name_of(declarator) == name), None)

    def _functions(self) -> Iterator[Function]:
        pending: list[tuple[Node, Node | None]] = [(node, None) for node in reversed(self.declarations)]
        while pending:
            outer, owner = pending.pop()
            node = unwrapped(outer)
            if node.type in CLASSES and (body := node.child_by_field_name("body")):
                self._classes.setdefault(self.text_of(node.child_by_field_name("name")), node)
                pending += [(member, node) for member in reversed(list(flattened(body)))]
            elif node.type == "function_definition" and (name := declared_name(node)):
                yield self._function(node, name, owner)

    def _function(self, node: Node, name: Node, owner: Node | None) -> Function:
        namespaces = list(self.namespaces_around(node))
        template: list[Node] = []
        parent = node.parent
        while parent:
            if parent.type == "template_declaration":
                template[:0] = operands(parent.child_by_field_name("parameters"))
            parent = parent.parent
        for scope in descendants(name, "qualified_identifier"):
            qualifier = self.text_of(last_name(scope.child_by_field_name("scope")))
            owner = self._classes.get(qualifier, owner)
            namespaces += [qualifier] if qualifier and qualifier not in self._classes else []
        words = self._cpp.specifiers(self._cpp.start_of(node), name.start_byte) if self._cpp else set()
        return Function(
            node=node,
            name=self.text_of(last_name(name)),
            namespaces=tuple(namespaces),
            owner=owner,
            template_parameters=tuple(template),
            is_kernel="__global__" in words if self._cpp else is_kernel(self.parsed, node),
            is_device=not words.isdisjoint(("__global__", "__device__")),
            is_host="__host__" in words or words.isdisjoint(("__global__", "__device__")),
        )


def template_arguments(callee: Node | None) -> list[Node] | None:
    """Those of the last name in `a::b<T>` or `a.b<T>`, or None where it has no angle brackets."""
    while callee and callee.type not in ("template_function", "template_method", "template_type"):
        callee = inner_name(callee)
    return operands(callee.child_by_field_name("arguments")) if callee else None
