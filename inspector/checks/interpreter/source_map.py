"""Leads from the preprocessed tree back to what the user wrote: positions, quotations and edits."""

import re
from collections.abc import Sequence
from functools import cache

from tree_sitter import Node

from inspector.checks.interpreter.syntax import condition_of, is_in_braces, is_statement
from inspector.frontend import walk
from inspector.frontend.parse import COMMENT
from inspector.frontend.preprocess import Expanded, Origin
from inspector.model.finding import Edit
from inspector.model.source import Source

_LONGEST_QUOTATION = 60
#: The comments that open a file, up to the first empty line.
_HEADING = re.compile(rf"(?:[ \t]*(?>{COMMENT})[ \t]*\n)+[ \t]*\n")
_SHARED_QUALIFIER = re.compile(r"\b(?:__shared__|__local|local)\b[ \t]*")
_STATEMENT_LISTS = ("compound_statement", "translation_unit", "case_statement")


class SourceMap:
    """The methods that make edits give none where the code is in a header or is part of a macro."""

    def __init__(self, source: Source, expanded: Expanded) -> None:
        self.source, self.expanded = source, expanded
        #: Whether the preprocessed code holds any of some words.
        self.mentions = cache(lambda *words: any(word in expanded.text for word in words))
        #: Whether any file holds a text as it was written, with its macros and dead branches.
        self.has_text = cache(lambda text: any(text in written for written in source.files.values()))

    def in_main_file(self, node: Node) -> bool:
        return self._origin(node).file == self.source.name

    def in_one_macro(self, one: Node, other: Node) -> bool:
        return self._origin(one).inside_macro and self._origin(one)[:2] == self._origin(other)[:2]

    def position(self, node: Node) -> tuple[str, int, int]:
        origin = self._origin(node)
        return origin.file, *self.expanded.lines(origin.file).position(origin.start)

    def end_position(self, node: Node) -> tuple[int, int] | tuple[None, None]:
        """Returns the line and column just after a node, unless it ends in another file than it starts in."""
        file, start, end, _ = self._origin(node)
        return self.expanded.lines(file).position(end) if end > start else (None, None)

    def line(self, node: Node) -> str:
        file, line, _ = self.position(node)
        return f"line {line}" if file == self.source.name else f"line {line} of {file}"

    def text(self, node: Node) -> str:
        file, start, end, inside_macro = self._origin(node)
        return self._expanded_text(node) if inside_macro else self.expanded.lines(file).text[start:end]

    def quote(self, node: Node) -> str:
        text = " ".join(self.text(node).replace("`", "'").split())
        return f"`{text}`" if len(text) <= _LONGEST_QUOTATION else f"`{text[: _LONGEST_QUOTATION - 1]}…`"

    def operand_text(self, node: Node) -> str:
        """Returns the text of an expression, in parentheses if `|` would bind more tightly than it does."""
        return f"({self.text(node)})" if node.type == "conditional_expression" else self.text(node)

    def address_text(self, lvalue: Node) -> str:
        return self.text(lvalue)[1:] if lvalue.type == "pointer_expression" else f"&{self.text(lvalue)}"

    def array_length_text(self, declaration: Node, name: str) -> str | None:
        arrays = walk.descendants(declaration, "array_declarator")
        named = (array for array in arrays if self.text(walk.declared_name(array) or array) == name)
        length = next((array.child_by_field_name("size") for array in named), None)
        return self.text(length) if length else None

    def returns_a_value(self, function: Node) -> bool:
        type = function.child_by_field_name("type")
        return type is not None and self.text(type) != "void"

    def indent(self, node: Node) -> str:
        file, line, _ = self.position(node)
        text = self.expanded.lines(file).line(line)
        return text[: len(text) - len(text.lstrip())]

    def unused_name(self, name: str, node: Node, or_siblings: bool = False) -> str:
        """Returns a name for a new variable that hides none which a node uses, and that no macro has."""
        used = set(re.findall(r"\w+", self._expanded_text((or_siblings and node.parent) or node)))
        while name in used or self.has_text(f"define {name}"):
            name = f"my_{name}"
        return name

    def movable_text(self, after: Node, last: Node) -> str | None:
        """Returns the statements that follow `after`, up to `last`, if they can go into braces of their own.

        They cannot if they hold a directive, or declare a name that the later code uses.
        """
        first, final, scope = self._span(after), self._span(last), after.parent
        if not (first and final and scope) or last.parent != scope:
            return None
        moved = (s for s in walk.operands(scope) if after.end_byte <= s.start_byte < last.start_byte)
        declarations = (statement for statement in moved if statement.type == "declaration")
        declarators = (d for each in declarations for d in each.children_by_field_name("declarator"))
        names = {self._expanded_text(name) for name in map(walk.declared_name, declarators) if name}
        is_needed = names.intersection(re.findall(r"\w+", self.expanded.text[last.end_byte : scope.end_byte]))
        text = self.source.text[first[1] : final[1]]
        return None if is_needed or re.search(r"^\s*#", text, re.MULTILINE) else text

    def combined(self, edits: Sequence[Edit]) -> list[Edit]:
        """Folds an edit that lies inside a statement into the one that puts that statement in braces."""
        lines = self.expanded.lines(self.source.name)
        spans = {e: (lines.offset(e.line, e.column), lines.offset(e.end_line, e.end_column)) for e in edits}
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
        first, final = self._span(node), self._span(last or node)
        return [self._edit(first[0], final[1], text)] if first and final else []

    def remove(self, statement: Node) -> list[Edit]:
        if not (span := self._span(statement)):
            return []
        text, (start, end) = self.source.text, span
        if text.startswith("\n", end):
            line = text.rfind("\n", 0, start) + 1
            kept = text[line:start].rstrip(" \t")
            start = line + len(kept) if kept else max(line - 1, 0)
        return [self._edit(start, end, "")]

    def prepend(self, lines: str) -> Edit:
        """Adds lines before all the code of the main file."""
        start = heading.end() if (heading := _HEADING.match(self.source.text)) else 0
        return self._edit(start, start, f"{lines}\n")

    def insert(self, statement: Node, *lines: str, after: bool = False) -> list[Edit]:
        """Adds statements beside another, with braces if that stands alone under an `if` or a loop."""
        while self._origin(statement).inside_macro and statement.parent:
            statement = statement.parent
            if statement.type == "function_definition":
                return []
        if not (span := self._span(statement)) or not is_statement(statement):
            return []
        text, (start, end) = self.source.text, span
        end += 1 if text.startswith(";", end) else 0
        if statement.parent and statement.parent.type not in _STATEMENT_LISTS:
            parts = [text[start:end], *lines] if after else [*lines, text[start:end]]
            return [self._edit(start, end, f"{{ {' '.join(parts)} }}")]
        shares_line = bool(text[text.rfind("\n", 0, start) + 1 : start].strip())
        gap = " " if shares_line else "\n" + self.indent(statement)
        if not after:
            return [self._edit(start, start, "".join(line + gap for line in lines))]
        rest = text[end : end + 400].partition("\n")[0]
        end += len(rest) if rest.lstrip().startswith("//") and not shares_line else 0
        return [self._edit(end, end, "".join(gap + line for line in lines))]

    def replace_nearby(self, statement: Node, old: re.Pattern[str], new: str, after: bool) -> list[Edit]:
        """Replaces a statement, or else its next or previous neighbour, if that matches a pattern."""
        for other in (statement, walk.neighbour(statement, after)) if is_in_braces(statement) else ():
            if other and old.fullmatch(self._expanded_text(other)) and (edits := self.replace(other, new)):
                return edits
        return []

    def make_flag_volatile(self, loop: Node) -> list[Edit]:
        """Adds `volatile` to a local number, if a loop tests only that and it is declared by itself."""
        names = list(walk.descendants(condition, "identifier")) if (condition := condition_of(loop)) else []
        declaration = walk.declaration_of(names[0], self.expanded.text) if len(names) == 1 else None
        if not (declaration and (type := declaration.child_by_field_name("type"))):
            return []
        first, *others = declaration.children_by_field_name("declarator")
        is_number = all(layer.type in ("init_declarator", "identifier") for layer in walk.declarators(first))
        return self.replace(type, f"volatile {self.text(type)}") if is_number and not others else []

    def make_private(self, declaration: Node) -> list[Edit]:
        """Removes `__shared__` or `__local` from a local declaration of one variable."""
        is_single = len(declaration.children_by_field_name("declarator")) == 1
        if not (is_single and is_in_braces(declaration) and (span := self._span(declaration))):
            return []
        # OpenCL's qualifiers are blanked before parsing, so the declaration may start after its own.
        text = self.source.text
        start = max(text.rfind(end, max(span[0] - 80, 0), span[0]) for end in ";{}\n") + 1
        qualifier = _SHARED_QUALIFIER.search(text, start, span[1])
        has_more = re.search(r"\b(?:static|extern|__device__)\b|/\*", text[start : span[1]])
        return [self._edit(*qualifier.span(), "")] if qualifier and not has_more else []

    def _origin(self, node: Node) -> Origin:
        return self.expanded.origin(node.start_byte, node.end_byte)

    def _expanded_text(self, node: Node) -> str:
        return self.expanded.text[node.start_byte : node.end_byte]

    def _span(self, node: Node) -> tuple[int, int] | None:
        """Returns a node's offsets in the main file, if it can be edited there."""
        file, start, end, inside_macro = self._origin(node)
        return None if inside_macro or file != self.source.name else (start, end)

    def _edit(self, start: int, end: int, text: str) -> Edit:
        lines = self.expanded.lines(self.source.name)
        return Edit(*lines.position(start), *lines.position(end), text)
