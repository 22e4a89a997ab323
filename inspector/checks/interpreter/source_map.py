"""Leads from the preprocessed tree back to what the user wrote: places, quotations and edits."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tree_sitter import Node

from inspector.checks.facts.trace import Event, Frame
from inspector.frontend.parse import COMMENT
from inspector.frontend.preprocess import Expanded, Origin
from inspector.model.finding import Edit
from inspector.model.source import Source

_LONGEST_QUOTATION = 60
#: The comments that open a file, up to the first empty line.
_HEADING = re.compile(rf"(?:[ \t]*(?>{COMMENT})[ \t]*\n)+[ \t]*\n")


class Site(NamedTuple):
    """A node, in one call of its function."""

    node: Node
    frame: Frame

    def outward(self) -> "Site | None":
        """The call that leads here."""
        return Site(self.frame.call, self.frame.caller) if self.frame.call and self.frame.caller else None

    def seen_from(self, frame: Frame) -> "Site | None":
        site: Site | None = self
        while site and site.frame is not frame:
            site = site.outward()
        return site


def site_of(event: Event) -> Site:
    return Site(event.node, event.frame)


def in_common_frame(one: Site, other: Site) -> tuple[Site, Site]:
    """Both, as seen from the innermost function that leads to both."""
    site: Site | None = one
    while site:
        if beside := other.seen_from(site.frame):
            return site, beside
        site = site.outward()
    return one, other


def statement_of(node: Node) -> Node:
    while node.parent and not node.type.endswith(("_statement", "declaration")):
        node = node.parent
    return node


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def statement_without(node: Node, other: Node) -> Node:
    """The outermost statement around a node that does not hold `other`."""
    node = statement_of(node)
    while node.parent and not contains(node.parent, other):
        node = node.parent
    return node


class SourceMap:
    """The methods that make edits give none where the code is in a header or is part of a macro."""

    def __init__(self, source: Source, expanded: Expanded) -> None:
        self.source = source
        self.expanded = expanded
        self._mentioned: dict[tuple[str, ...], bool] = {}
        self._written: dict[str, bool] = {}

    def mentions(self, *words: str) -> bool:
        if words not in self._mentioned:
            self._mentioned[words] = any(word in self.expanded.text for word in words)
        return self._mentioned[words]

    def has_text(self, text: str) -> bool:
        """Whether any of the files holds it as they were written, with their macros and dead branches."""
        if text not in self._written:
            self._written[text] = any(text in written for written in self.source.files.values())
        return self._written[text]

    def unused_name(self, name: str, within: Node) -> str:
        """A name for a new variable that hides none which is used in a node, and that no macro has."""
        used = set(re.findall(r"\w+", self.expanded.text[within.start_byte : within.end_byte]))
        while name in used or self.has_text(f"define {name}"):
            name = f"my_{name}"
        return name

    def origin(self, node: Node) -> Origin:
        return self.expanded.origin(node.start_byte, node.end_byte)

    def is_users(self, node: Node) -> bool:
        return self.origin(node).file == self.source.name

    def position(self, node: Node) -> tuple[str, int, int]:
        origin = self.origin(node)
        return origin.file, *self.expanded.lines(origin.file).position(origin.start)

    def nearest(self, site: Site) -> Node:
        """The node or, if that is in a header, the call in the user's file that leads to it."""
        current: Site | None = site
        while current and not self.is_users(current.node):
            current = current.outward()
        return (current or site).node

    def line(self, node: Node) -> str:
        file, line, _ = self.position(node)
        return f"line {line}" if file == self.source.name else f"line {line} of {file}"

    def text(self, node: Node) -> str:
        origin = self.origin(node)
        if origin.inside_macro:
            return self.expanded.text[node.start_byte : node.end_byte]
        return self.expanded.lines(origin.file).text[origin.start : origin.end]

    def quote(self, node: Node) -> str:
        text = " ".join(self.text(node).replace("`", "'").split())
        return f"`{text}`" if len(text) <= _LONGEST_QUOTATION else f"`{text[: _LONGEST_QUOTATION - 1]}…`"

    def indent(self, node: Node) -> str:
        file, line, _ = self.position(node)
        text = self.expanded.lines(file).line(line)
        return text[: len(text) - len(text.lstrip())]

    def in_one_macro(self, one: Node, other: Node) -> bool:
        """If so, nothing can be put between them."""
        return self.origin(one).inside_macro and self.origin(one)[:2] == self.origin(other)[:2]

    def span(self, node: Node) -> tuple[int, int] | None:
        origin = self.origin(node)
        return None if origin.inside_macro or origin.file != self.source.name else (origin.start, origin.end)

    def _edit(self, start: int, end: int, text: str) -> Edit:
        lines = self.expanded.lines(self.source.name)
        return Edit(*lines.position(start), *lines.position(end), text)

    def combined(self, edits: Sequence[Edit]) -> list[Edit]:
        """Folds an edit that lies inside a statement into the one that puts that statement in braces."""
        lines = self.expanded.lines(self.source.name)
        spans = {
            edit: (lines.offset(edit.line, edit.column), lines.offset(edit.end_line, edit.end_column))
            for edit in edits
        }
        result = []
        for edit, (start, end) in spans.items():
            if any(first < start and end < last for first, last in spans.values()):
                continue
            old = new = lines.text[start:end]
            inside = (other for other, (first, last) in spans.items() if start < first and last < end)
            for other in sorted(inside, key=spans.__getitem__, reverse=True):
                new = new[: spans[other][0] - start] + other.text + new[spans[other][1] - start :]
            result.append(self._edit(start, end, edit.text.replace(old, new, 1)))
        return result

    def replace(self, node: Node, text: str, last: Node | None = None) -> list[Edit]:
        """Replaces a node, or everything from it to `last`."""
        first, final = self.span(node), self.span(last or node)
        return [self._edit(first[0], final[1], text)] if first and final else []

    def delete(self, start: int, end: int) -> Edit:
        """Removes a range of the user's file."""
        return self._edit(start, end, "")

    def remove(self, statement: Node) -> list[Edit]:
        if not (span := self.span(statement)):
            return []
        text, (start, end) = self.source.text, span
        if text.startswith("\n", end):
            line = text.rfind("\n", 0, start) + 1
            kept = text[line:start].rstrip(" \t")
            start = line + len(kept) if kept else max(line - 1, 0)
        return [self.delete(start, end)]

    def prepend(self, lines: str) -> Edit:
        """Adds lines before all the code of the user's file."""
        heading = _HEADING.match(self.source.text)
        start = heading.end() if heading else 0
        return self._edit(start, start, f"{lines}\n")

    def insert(self, statement: Node, *lines: str, after: bool = False) -> list[Edit]:
        """Adds statements beside another, with braces if that stands alone under an `if` or a loop."""
        while self.origin(statement).inside_macro and statement.parent:
            statement = statement.parent
            if statement.type == "function_definition":
                return []
        if not (span := self.span(statement)) or not statement.type.endswith(("_statement", "declaration")):
            return []
        start, end = span
        text = self.source.text
        end += text.startswith(";", end)
        if statement.parent and statement.parent.type not in (
            "compound_statement",
            "translation_unit",
            "case_statement",
        ):
            parts = [text[start:end], *lines] if after else [*lines, text[start:end]]
            return [self._edit(start, end, f"{{ {' '.join(parts)} }}")]
        shares_line = bool(text[text.rfind("\n", 0, start) + 1 : start].strip())
        gap = " " if shares_line else "\n" + self.indent(statement)
        if not after:
            return [self._edit(start, start, "".join(line + gap for line in lines))]
        rest = text[end : end + 400].partition("\n")[0]
        end += len(rest) if rest.lstrip().startswith("//") and not shares_line else 0
        return [self._edit(end, end, "".join(gap + line for line in lines))]
