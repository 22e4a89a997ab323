"""A program as it was written: each file's declarations, in every `#if` branch and with no macro expanded.

Whatever hands the user's own text on to a compiler must work from this view. It cannot leave code out on the
strength of our own preprocessing, since the compiler may take another branch.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from tree_sitter import Node

from inspector.frontend import nodes
from inspector.frontend.caching import cached_by_text
from inspector.frontend.includes import linked
from inspector.frontend.lexical import (
    DIRECTIVE,
    LITERAL,
    after_parentheses,
    blank,
    without_comments,
    without_literals,
    words_in,
)
from inspector.frontend.pytorch import pytorch_macros
from inspector.frontend.rewriting import edited
from inspector.frontend.source_map import SourceMap
from inspector.frontend.target import Target
from inspector.frontend.tree import Tree
from inspector.frontend.user_macros import MacroRoles, UserMacros, user_macros
from inspector.model.device import Api
from inspector.model.progress import CancelToken
from inspector.model.source import Source

#: "device" and "host" are functions and variables. A "constexpr" function serves both. "both" is a type or a
#: constant. An "assertion" is about other names and brings none. "unread" is beyond the grammar.
Side = Literal["device", "host", "constexpr", "both", "assertion", "using", "unread"]

_CONTAINERS = {"translation_unit", "declaration_list", "field_declaration_list", "ERROR"}
_DECLARING = ("function_definition", "declaration", "field_declaration", "template_instantiation")
_DIRECTIVE = re.compile(DIRECTIVE, re.MULTILINE)
_NAMED_DIRECTIVE = re.compile(r"^[ \t]*\#[ \t]*(?P<word>\w*)(?:\\\n|[^\n])*", re.MULTILINE)
_ENDS_LINE = re.compile(r"[ \t]*(?:;|\Z|\n(?!\s*[{),]))")
_OPENS_BODY = re.compile(r"\s*\{")
# A constant that the host's library computes as the program starts is no constant to device code.
_COMPUTED_AT_START = re.compile(
    r"\b(?:(?:sqrt|cbrt|pow|exp|log(?:2|10)?|a?(?:sin|cos|tan)|ceil|floor|round|fabs)f?|ato[ifl]|rand|time)\s*\("
)
_DEVICE_ONLY = re.compile(r"\b(?:(?:thread|block)Idx\s*\.|__syncthreads\b)")
_SEMICOLON = re.compile(r"\s*;")
_MAX_CLASS_NESTING = 32


@dataclass(eq=False)
class Declaration:
    """It starts and ends at offsets into its file."""

    side: Side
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
    #: The grammar could not read all of what stands outside its body.
    has_unread_head: bool = False


class UnexpandedProgram:
    def __init__(self, source: Source, target: Target, token: CancelToken) -> None:
        self.source, self._token = source, token
        self._folders = target.search_path(source)
        self._given = pytorch_macros(source, for_host_code=False) + target.flags.macro_directives

    @cached_property
    def files(self) -> dict[str, str]:
        """Each file's text, with the user's headers included by their names in `Source.headers`."""
        headers, written = self.source.headers, self.source.files
        return (
            {name: linked(name, text, headers, self._folders) for name, text in written.items()}
            if headers
            else written
        )

    @cached_property
    def macros(self) -> UserMacros:
        return user_macros([self._given, *self.files.values()], self.source.api)

    @cached_property
    def declarations(self) -> dict[str, list[Declaration]]:
        """By file, with offsets into `files`. Those in namespaces are listed like any other."""
        api, roles = self.source.api, self.macros.roles
        return {
            name: _declarations_in(text, api, roles, token=self._token) for name, text in self.files.items()
        }

    def tree_of(self, file: str) -> Tree:
        return _tree_of(file, self.source.files[file], self.source.api, self.macros.roles, self._token)


def _tree_of(file: str, text: str, api: Api, roles: MacroRoles, token: CancelToken) -> Tree:
    code = _with_semicolons(
        _without_directives(without_comments(text)), roles.statements - roles.blanked.attributes
    )
    return Tree(SourceMap.of_file(file, text), api, token, code=code, macros=roles.blanked)


@cached_by_text(1_000_000)
def _declarations_in(text: str, api: Api, roles: MacroRoles, *, token: CancelToken) -> list[Declaration]:
    tree = _tree_of("", text, api, roles, token)
    reader = _Reader(tree, without_comments(text), roles.device_words, token)
    return [reader.read(node, 0) for node in _flattened(tree.root)]


def _with_semicolons(code: str, macros: frozenset[str]) -> str:
    """The call of a macro that stands for whole declarations becomes its name and a semicolon."""
    calls = re.finditer(rf"{LITERAL}|\b({'|'.join(sorted(macros))})\b", code) if macros else ()
    extents = ((call.end(), after_parentheses(code, call.end())) for call in calls if call[1])
    ending = ((start, end) for start, end in extents if end > start and _ENDS_LINE.match(code, end))
    return edited(code, [(start, end, f"{blank(code[start : end - 1])};") for start, end in ending])


def _without_directives(code: str) -> str:
    """The branches of an `#if` then follow each other, except where each opens the same brace."""
    if "#" not in code:
        return code
    plain = _NAMED_DIRECTIVE.sub(lambda match: blank(match[0]), code)
    hidden: list[tuple[int, int]] = []
    groups: list[list[re.Match[str]]] = []
    for directive in _NAMED_DIRECTIVE.finditer(code):
        word = directive["word"]
        if word.startswith("if"):
            groups.append([directive])
        elif groups and word.startswith("el"):
            groups[-1].append(directive)
        elif groups and word == "endif":
            opening, following, *_ = [*groups.pop(), directive]
            first = plain[opening.end() : following.start()]
            if opening[0].split()[-2:] in (["#if", "0"], ["if", "0"]):
                hidden.append((opening.end(), following.start()))
            elif following is not directive and (
                first.count("{") != first.count("}") or _OPENS_BODY.match(plain, directive.end())
            ):
                hidden.append((following.start(), directive.start()))
    return edited(plain, [(start, end, blank(plain[start:end])) for start, end in hidden])


def _flattened(container: Node) -> Iterator[Node]:
    """The declarations in a file or a class, through namespaces and `extern "C"` blocks."""
    pending = [container]
    while pending:
        node = pending.pop()
        body = node.child_by_field_name("body")
        if node.type in _CONTAINERS:
            pending += reversed(node.named_children)
        elif body and body.type == "declaration_list":
            pending.append(body)
        elif node.type != "access_specifier" and (
            node.type != "expression_statement" or node.named_child_count
        ):
            yield node


@dataclass
class _Reader:
    tree: Tree
    #: The text without its comments.
    code: str
    device_words: frozenset[str]
    token: CancelToken

    def read(self, node: Node, depth: int) -> Declaration:
        self.token.raise_if_cancelled()
        inner, text = nodes.unwrapped(node), self.code
        semicolon = _SEMICOLON.match(self.tree.text, node.end_byte)
        end = semicolon.end() if semicolon else node.end_byte
        found = Declaration("both", self.tree.start_of(node), end, self._names(inner))
        if inner.type in _DECLARING and nodes.declares_function(inner):
            self._function(found, inner)
        else:
            record = inner if inner.type in nodes.RECORDS else inner.child_by_field_name("type")
            body = record.child_by_field_name("body") if record and record.type in nodes.RECORDS else None
            if body and depth < _MAX_CLASS_NESTING:
                found.members = [self.read(member, depth + 1) for member in _flattened(body)]
        starts = [found.start, *(member.end for member in found.members)]
        ends = [*(member.start for member in found.members), found.end]
        own = " ".join(text[start:end] for start, end in zip(starts, ends, strict=True))
        found.code = _DIRECTIVE.sub(lambda match: blank(match[0]), own) if "#" in own else own
        found.uses = words_in(found.code)
        parts = inner.children[:-1] if found.body else [node]
        found.has_unread_head = any(part.has_error for part in parts) or not (found.names or found.members)
        if not found.is_function:
            found.side = self._side(found, inner)
            is_variable = inner.type == "declaration" or "static" in found.uses
            found.is_host_constant = found.side == "both" and is_variable and not found.members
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
        found.is_function, found.head, found.body = True, self.tree.start_of(node), body and body.start_byte
        head = words_in(self.code[found.start : found.body or found.end])
        rest = without_literals(self.code[found.body : found.end]) if body else ""
        if not head.isdisjoint(self.device_words):
            found.side = "device"
        elif "constexpr" in head or "consteval" in head:
            found.side = "constexpr"
        elif node.type == "template_instantiation":
            found.side = "assertion"
        elif any(child.type in ("default_method_clause", "delete_method_clause") for child in node.children):
            found.side = "both"
        elif "__global__" in rest or (
            _DEVICE_ONLY.search(rest) and words_in(rest).isdisjoint(self.device_words - {"__shared__"})
        ):
            # A missing brace has swallowed a kernel, or `__global__` was left out. The compiler will say so.
            found.side = "device"
        else:
            found.side = "host"

    def _side(self, found: Declaration, node: Node) -> Side:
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
        return "both"

    def _is_constant(self, found: Declaration, node: Node) -> bool:
        """`const char *name` is a variable, and `const char *const name` is not."""
        name = nodes.declared_name(node)
        before = self.code[found.start : name.start_byte if name else found.end]
        is_const = "const" in words_in(before.rpartition("*")[2])
        return "constexpr" in found.uses or (is_const and not _COMPUTED_AT_START.search(found.code))

    def _names(self, node: Node) -> set[str]:
        named = [
            nodes.declared_name(declarator) or next(nodes.descendants(declarator, ("primitive_type",)), None)
            for declarator in node.children_by_field_name("declarator")
        ]
        kind = node.child_by_field_name("type")
        for part in (node, kind) if kind and kind.child_by_field_name("body") else (node,):
            named.append(part.child_by_field_name("name"))
            if part.type == "enum_specifier":
                named += nodes.descendants(part, ("enumerator",))
        if node.type == "using_declaration":
            named += node.named_children
        return {self.tree.text_of(nodes.last_name(name)) for name in named if name}
