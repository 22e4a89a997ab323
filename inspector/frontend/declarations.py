"""A file as a list of its declarations, each with the names that it brings and the names that it needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from tree_sitter import Node

from inspector.frontend.parse import DIRECTIVE
from inspector.frontend.plain_cpp import (
    MacroNames,
    PlainCpp,
    blank,
    plain_cpp,
    without_literals,
    words_in,
)
from inspector.frontend.text_cache import cached_by_text
from inspector.frontend.walk import declarators, declared_name, descendants

#: "device" and "host" are functions and variables. A "constexpr" function serves both. "shared" is a type
#: or a constant. An "assertion" is about other names and brings none. "unread" is beyond the grammar.
Kind = Literal["device", "host", "constexpr", "shared", "assertion", "using", "unread"]

CLASSES = ("struct_specifier", "class_specifier", "union_specifier")
_CONTAINERS = {"translation_unit", "declaration_list", "field_declaration_list", "ERROR"}
_WRAPPERS = ("template_declaration", "friend_declaration", "linkage_specification")
_DECLARING = ("function_definition", "declaration", "field_declaration", "template_instantiation")
_DIRECTIVES = re.compile(DIRECTIVE, re.MULTILINE)
# A constant that the host's library computes as the program starts is no constant to device code.
_COMPUTED_AT_START = re.compile(
    r"\b(?:(?:sqrt|cbrt|pow|exp|log(?:2|10)?|a?(?:sin|cos|tan)|ceil|floor|round|fabs)f?|ato[ifl]|rand|time)\s*\("
)
_DEVICE_ONLY = re.compile(r"\b(?:(?:thread|block)Idx\s*\.|__syncthreads\b)")
_SEMICOLON = re.compile(r"\s*;")
_MAX_CLASS_NESTING = 32


@dataclass(eq=False)
class Declaration:
    kind: Kind
    start: int
    end: int
    names: set[str]
    #: Without those of its members.
    uses: set[str] = field(default_factory=set)
    code: str = ""
    members: list["Declaration"] = field(default_factory=list)
    is_function: bool = False
    #: A `const` or `constexpr` variable with no `__device__` or `__constant__`.
    is_host_constant: bool = False
    #: Of a function: where its own words begin, after any `template <…>`, and where its body does.
    head: int = 0
    body: int | None = None


@cached_by_text(1_000_000)
def declarations_in(text: str, device_words: frozenset[str], macros: MacroNames) -> list[Declaration]:
    """Those of every namespace and every preprocessor branch."""
    cpp = plain_cpp(text, macros)
    return [_Reader(cpp, device_words).read(node, 0) for node in flattened(cpp.parsed.root)]


def flattened(container: Node) -> Iterator[Node]:
    """The declarations in a file or a class, through namespaces and `extern "C"` blocks."""
    pending = [container]
    while pending:
        node = pending.pop()
        body = node.child_by_field_name("body")
        if node.type in _CONTAINERS:
            pending += reversed(node.named_children)
        elif body and body.type == "declaration_list":
            pending.append(body)
        elif node.type not in ("access_specifier", "comment") and node.text != b";":
            yield node


def unwrapped(node: Node) -> Node:
    """What a `template <…>`, `friend` or `extern "C"` stands before."""
    while node.type in _WRAPPERS and node.named_child_count:
        node = node.named_children[-1]
    return node


def last_name(node: Node | None) -> Node | None:
    """`c` in `a::b<T>::c<U>`."""
    while node and (inner := inner_name(node)):
        node = inner
    return node


def inner_name(node: Node) -> Node | None:
    """One step towards the last name, through `::`, `.`, `->` and the word `template`."""
    if node.type == "dependent_name":
        return node.named_child(0)
    return node.child_by_field_name("name") or node.child_by_field_name("field")


def declares_function(node: Node) -> bool:
    """True for `int *f(int)`, and false for `int (*f)(int)`."""
    declarator = node.child_by_field_name("declarator")
    layers = [layer.type for layer in declarators(declarator)] if declarator else []
    return (
        node.type == "function_definition"
        or "operator_cast" in layers
        or layers[-2:-1] == ["function_declarator"]
    )


@dataclass
class _Reader:
    cpp: PlainCpp
    device_words: frozenset[str]

    def read(self, node: Node, depth: int) -> Declaration:
        inner, text = unwrapped(node), self.cpp.code
        semicolon = _SEMICOLON.match(self.cpp.parsed.text, node.end_byte)
        end = semicolon.end() if semicolon else node.end_byte
        found = Declaration("shared", self.cpp.start_of(node), end, self._names(inner))
        if inner.type in _DECLARING and declares_function(inner):
            self._function(found, inner)
        else:
            record = inner if inner.type in CLASSES else inner.child_by_field_name("type")
            body = record.child_by_field_name("body") if record and record.type in CLASSES else None
            if body and depth < _MAX_CLASS_NESTING:
                found.members = [self.read(member, depth + 1) for member in flattened(body)]
        starts = [found.start, *(member.end for member in found.members)]
        ends = [*(member.start for member in found.members), found.end]
        own = " ".join(text[start:end] for start, end in zip(starts, ends, strict=True))
        found.code = _DIRECTIVES.sub(lambda match: blank(match[0]), own) if "#" in own else own
        found.uses = words_in(found.code)
        if not found.is_function:
            found.kind = self._kind(found, inner)
            is_variable = inner.type == "declaration" or "static" in found.uses
            found.is_host_constant = found.kind == "shared" and is_variable and not found.members
        return found

    def _function(self, found: Declaration, node: Node) -> None:
        body = next(
            (
                c
                for c in node.children
                if c.type in ("field_initializer_list", "compound_statement", "try_statement")
            ),
            None,
        )
        found.is_function, found.head, found.body = True, self.cpp.start_of(node), body and body.start_byte
        head = words_in(self.cpp.code[found.start : found.body or found.end])
        rest = without_literals(self.cpp.code[found.body : found.end]) if body else ""
        if not head.isdisjoint(self.device_words):
            found.kind = "device"
        elif "constexpr" in head or "consteval" in head:
            found.kind = "constexpr"
        elif node.type == "template_instantiation":
            found.kind = "assertion"
        elif any(child.type in ("default_method_clause", "delete_method_clause") for child in node.children):
            found.kind = "shared"
        elif "__global__" in rest or (
            _DEVICE_ONLY.search(rest) and words_in(rest).isdisjoint(self.device_words - {"__shared__"})
        ):
            # A missing brace has swallowed a kernel, or `__global__` was left out. The compiler will say so.
            found.kind = "device"
        else:
            found.kind = "host"

    def _kind(self, found: Declaration, node: Node) -> Kind:
        if not found.uses.isdisjoint(self.device_words):
            return "device"
        if node.type == "static_assert_declaration":
            return "assertion"
        if node.type == "using_declaration" and "namespace" in found.uses:
            return "using"
        is_variable = node.type == "declaration" or (
            node.type == "field_declaration" and "static" in found.uses
        )
        if (node.has_error and not found.members) or not (
            found.names or found.members or node.type == "field_declaration"
        ):
            return "unread"
        if (
            is_variable
            and not found.members
            and "texture" not in found.uses
            and not self._is_constant(found, node)
        ):
            return "host"
        return "shared"

    def _is_constant(self, found: Declaration, node: Node) -> bool:
        """`const char *name` is a variable, and `const char *const name` is not."""
        name = declared_name(node)
        before = self.cpp.code[found.start : name.start_byte if name else found.end]
        is_const = "const" in words_in(before.rpartition("*")[2])
        return "constexpr" in found.uses or (is_const and not _COMPUTED_AT_START.search(found.code))

    def _names(self, node: Node) -> set[str]:
        named = [
            declared_name(declarator) or next(descendants(declarator, "primitive_type"), None)
            for declarator in node.children_by_field_name("declarator")
        ]
        kind = node.child_by_field_name("type")
        for part in (node, kind) if kind and kind.child_by_field_name("body") else (node,):
            named.append(part.child_by_field_name("name"))
            if part.type == "enum_specifier":
                named += descendants(part, "enumerator")
        if node.type == "using_declaration":
            named += node.named_children
        return {self.cpp.parsed.text_of(last_name(name)) for name in named if name}
