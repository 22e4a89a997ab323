"""The source as the compiler saw it, with the way back to what the user wrote."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from inspector.checks.interpreter.program import Program
from inspector.explain.target import Target
from inspector.frontend import walk
from inspector.frontend.parse import COMMENT, Lines, Parsed, parse
from inspector.frontend.preprocess import Expanded, preprocess
from inspector.model.finding import Edit
from inspector.model.source import Source

_DEEPEST = 2000
_OUTERMOST = ("translation_unit", "declaration_list")
_ON_DEVICE = {"__global__", "__device__"}


class Place(NamedTuple):
    file: str
    line: int
    column: int
    end_line: int
    end_column: int

    def replaced_by(self, text: str) -> Edit:
        return Edit(self.line, self.column, self.end_line, self.end_column, text)


class Code:
    """Nothing is read until it is asked for, so a build with nothing to explain costs nothing."""

    def __init__(self, source: Source, target: Target, *, fragment: bool = False) -> None:
        self.source = source
        self.target = target
        #: Bare statements and functions with no `__device__` count as device code.
        self.fragment = fragment
        self.files = source.files
        self._lines: dict[str, Lines] = {}

    @cached_property
    def _expanded(self) -> Expanded:
        return preprocess(self.source, self.target.macros(), self.target.options)

    @property
    def text(self) -> str:
        return self._expanded.text

    @cached_property
    def parsed(self) -> Parsed:
        parsed = parse(self._expanded.text, self.source.api)
        walk.refuse_deep(parsed.root, _DEEPEST)
        return parsed

    @cached_property
    def program(self) -> Program:
        return Program(self.parsed)

    @cached_property
    def own_names(self) -> set[str]:
        """Those of the user's functions, structs and typedefs."""
        aliases = (
            walk.declared_name(a) or a.child_by_field_name("declarator")
            for a in self.nodes("type_definition")
        )
        return {
            *(name for _, name in self.program.functions),
            *self.program.records,
            *map(self.parsed.text_of, aliases),
        }

    def mentions(self, pattern: str) -> bool:
        """A quick look at the text, to spare the parse."""
        return any(re.search(pattern, text) for text in self.files.values())

    def directives(self, pattern: str) -> Iterator[tuple[Place, re.Match[str]]]:
        """The preprocessor lines that match after their `#`, in whichever branch."""
        scan = re.compile(rf"{COMMENT}|^[ \t]*(?P<directive>#[ \t]*{pattern})", re.MULTILINE)
        for file, text in self.files.items():
            for match in scan.finditer(text):
                if match["directive"]:
                    yield self.span(file, *match.span("directive")), match

    def lines(self, file: str) -> Lines:
        if file not in self._lines:
            self._lines[file] = Lines(self.files[file])
        return self._lines[file]

    def span(self, file: str, start: int, end: int) -> Place:
        lines = self.lines(file)
        return Place(file, *lines.position(start), *lines.position(end))

    def place(self, node: Node) -> Place:
        origin = self._expanded.origin(node.start_byte, node.end_byte)
        return self.span(origin.file, origin.start, origin.end)

    def place_at(self, offset: int) -> Place:
        """Of one character of `text`."""
        origin = self._expanded.origin(offset, offset + 1)
        return self.span(origin.file, origin.start, origin.end)

    def written(self, node: Node) -> str:
        """As the user typed it, macros and all, where that can be told."""
        origin = self._expanded.origin(node.start_byte, node.end_byte)
        if origin.inside_macro:
            return " ".join(self.parsed.text_of(node).split())
        return self.files[origin.file][origin.start : origin.end]

    def edits(self, *changes: tuple[Node, str]) -> list[Edit]:
        """Each node's replacement, or none at all if one of them is hidden in a macro."""
        if any(self._expanded.origin(node.start_byte, node.end_byte).inside_macro for node, _ in changes):
            return []
        return [self.place(node).replaced_by(text) for node, text in changes]

    def above(self, node: Node, text: str) -> Edit:
        """Inserts lines above the outermost declaration that holds the node, and above its comment."""
        while node.parent and node.parent.type not in _OUTERMOST:
            node = node.parent
        start = min([node.start_byte, *(word.start for word in self.parsed.qualifiers_of(node))])
        origin = self._expanded.origin(start, start + 1)
        lines = self.lines(origin.file)
        line = lines.position(origin.start)[0]
        while line > 1 and lines.line(line - 1).lstrip().startswith("//"):
            line -= 1
        return Edit(line, 1, line, 1, text)

    def on_device(self, node: Node) -> bool:
        if self.source.api == "opencl":
            return True
        function = walk.enclosing(node, "function_definition")
        return function is not None and not _ON_DEVICE.isdisjoint(walk.specifiers(self.parsed, function))

    def nodes_on(self, file: str, line: int | None, *types: str) -> Iterator[Node]:
        for node in self.nodes(*types):
            place = self.place(node)
            if place.file == file and place.line <= (line or 0) <= place.end_line:
                yield node

    def nodes(self, *types: str) -> list[Node]:
        return [node for type in types for node in self._by_type.get(type, [])]

    @cached_property
    def _by_type(self) -> dict[str, list[Node]]:
        index: dict[str, list[Node]] = {}
        for node in walk.descendants(self.parsed.root):
            index.setdefault(node.type, []).append(node)
        return index
