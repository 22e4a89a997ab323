"""What the rules need of the text as the user wrote it: quotations, lines and edits."""

import re
from collections.abc import Sequence
from functools import cache

from tree_sitter import Node

from inspector.checks.interpreter.syntax import condition_of, is_in_braces
from inspector.frontend import nodes
from inspector.frontend.rewriting import Rewriter
from inspector.frontend.symbols import Variable
from inspector.frontend.syntax import Syntax
from inspector.frontend.unit import TranslationUnit
from inspector.model.finding import Edit

_LONGEST_QUOTATION = 60
_SHARED_QUALIFIER = re.compile(r"\b(?:__shared__|__local|local)\b[ \t]*")


class SourceText:
    """The methods that make edits give none where the code is in a header or is part of a macro."""

    def __init__(self, unit: TranslationUnit) -> None:
        source, expanded = unit.source, unit.source_map
        self.source, self._unit, self._map, self._tree = source, unit, expanded, unit.symbols.tree
        self._rewriter = Rewriter(expanded, only=source.name)
        tree = self._tree
        self._origin = cache(lambda node: Syntax(tree, node).origin)
        self.span = cache(lambda node: Syntax(tree, node).span)
        #: Whether the preprocessed code holds any of some words.
        self.mentions = cache(lambda *words: any(word in expanded.text for word in words))
        #: Whether any file holds a text as it was written, with its macros and dead branches.
        self.has_text = cache(lambda text: any(text in written for written in source.files.values()))

    def in_main_file(self, node: Node) -> bool:
        return self._origin(node).file == self.source.name

    def in_one_macro(self, one: Node, other: Node) -> bool:
        return self._origin(one).inside_macro and self._origin(one)[:2] == self._origin(other)[:2]

    def line(self, node: Node) -> str:
        span = self.span(node)
        return f"line {span.line}" if span.file == self.source.name else f"line {span.line} of {span.file}"

    def text(self, node: Node) -> str:
        return self._syntax(node).written

    def quote(self, node: Node) -> str:
        text = " ".join(self.text(node).replace("`", "'").split())
        return f"`{text}`" if len(text) <= _LONGEST_QUOTATION else f"`{text[: _LONGEST_QUOTATION - 1]}…`"

    def operand_text(self, node: Node) -> str:
        """Returns the text of an expression, in parentheses if `|` would bind more tightly than it does."""
        return f"({self.text(node)})" if node.type == "conditional_expression" else self.text(node)

    def address_text(self, lvalue: Node) -> str:
        return self.text(lvalue)[1:] if lvalue.type == "pointer_expression" else f"&{self.text(lvalue)}"

    def array_length_text(self, declaration: Node, name: str) -> str | None:
        arrays = nodes.descendants(declaration, ("array_declarator",))
        named = (array for array in arrays if self.text(nodes.declared_name(array) or array) == name)
        length = next((array.child_by_field_name("size") for array in named), None)
        return self.text(length) if length else None

    @property
    def is_fragment(self) -> bool:
        return self._unit.fragment

    def template_parameters(self, function: Node) -> set[str]:
        found = self._unit.function_at(self._syntax(function))
        return {parameter.name for parameter in found.template_parameters} if found else set()

    def launch_arguments(self, kernel: Node, parameter: str) -> list[int | None]:
        """The constant that each of the file's launches gives to a parameter, or None where it is not one."""
        found = self._unit.function_at(self._syntax(kernel))
        names = [each.name for each in found.parameters] if found else []
        if found is None or parameter not in names:
            return []
        place, evaluator = names.index(parameter), self._unit.host_evaluator()
        given = (site.syntax.arguments[place : place + 1] for site in self._unit.launches_of(found))
        return [evaluator.constant(each[0].node) if each else None for each in given]

    def returns_a_value(self, function: Node) -> bool:
        type = function.child_by_field_name("type")
        return type is not None and self.text(type) != "void"

    def indent(self, node: Node) -> str:
        return self._syntax(node).indent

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
        first, final, scope = self._editable(after), self._editable(last), after.parent
        if not (first and final and scope) or last.parent != scope:
            return None
        moved = (s for s in nodes.operands(scope) if after.end_byte <= s.start_byte < last.start_byte)
        declarations = (statement for statement in moved if statement.type == "declaration")
        declarators = (d for each in declarations for d in each.children_by_field_name("declarator"))
        names = {self._expanded_text(name) for name in map(nodes.declared_name, declarators) if name}
        is_needed = names.intersection(re.findall(r"\w+", self._tree.text[last.end_byte : scope.end_byte]))
        text = self.source.text[first[1] : final[1]]
        return None if is_needed or re.search(r"^\s*#", text, re.MULTILINE) else text

    def combined(self, edits: Sequence[Edit]) -> list[Edit]:
        return self._rewriter.combined(edits)

    def replace(self, node: Node, text: str, last: Node | None = None) -> list[Edit]:
        """Replaces a node, or everything from it to `last`."""
        return self._rewriter.replace(self._syntax(node), text, self._syntax(last or node))

    def remove(self, statement: Node) -> list[Edit]:
        return self._rewriter.remove(self._syntax(statement))

    def prepend(self, lines: str) -> Edit:
        """Adds lines before all the code of the main file."""
        return self._rewriter.prepend(self.source.name, lines)

    def insert(self, statement: Node, *lines: str, after: bool = False) -> list[Edit]:
        """Adds statements beside another, with braces if that stands alone under an `if` or a loop."""
        return self._rewriter.insert(self._syntax(statement), *lines, after=after)

    def replace_nearby(self, statement: Node, old: re.Pattern[str], new: str, after: bool) -> list[Edit]:
        """Replaces a statement, or else its next or previous neighbour, if that matches a pattern."""
        for other in (
            (statement, statement.next_named_sibling if after else statement.prev_named_sibling)
            if is_in_braces(statement)
            else ()
        ):
            if other and old.fullmatch(self._expanded_text(other)) and (edits := self.replace(other, new)):
                return edits
        return []

    def make_flag_volatile(self, loop: Node) -> list[Edit]:
        """Adds `volatile` to a local number, if a loop tests only that and it is declared by itself."""
        names = (
            list(nodes.descendants(condition, ("identifier",))) if (condition := condition_of(loop)) else []
        )
        found = (
            self._unit.lookup(self._tree.text_of(names[0]), self._syntax(names[0]))
            if len(names) == 1
            else None
        )
        is_local = isinstance(found, Variable) and found.is_local and not found.is_parameter
        declaration = found.node if found and is_local else None
        if not (declaration and (type := declaration.child_by_field_name("type"))):
            return []
        first, *others = declaration.children_by_field_name("declarator")
        is_number = all(layer.type in ("init_declarator", "identifier") for layer in nodes.declarators(first))
        return self.replace(type, f"volatile {self.text(type)}") if is_number and not others else []

    def make_private(self, declaration: Node) -> list[Edit]:
        """Removes `__shared__` or `__local` from a local declaration of one variable."""
        is_single = len(declaration.children_by_field_name("declarator")) == 1
        if not (is_single and is_in_braces(declaration) and (span := self._editable(declaration))):
            return []
        qualifier = _SHARED_QUALIFIER.search(self.source.text, *span)
        if not qualifier or re.search(r"\b(?:static|extern|__device__)\b|/\*", self.text(declaration)):
            return []
        return [self._map.lines(self.source.name).span(self.source.name, *qualifier.span()).replaced_by("")]

    def _syntax(self, node: Node) -> Syntax:
        return Syntax(self._tree, node)

    def _expanded_text(self, node: Node) -> str:
        return self._tree.text[node.start_byte : node.end_byte]

    def _editable(self, node: Node) -> tuple[int, int] | None:
        """Returns a node's offsets in the main file, if it can be edited there."""
        file, start, end, inside_macro = self._origin(node)
        return None if inside_macro or file != self.source.name else (start, end)
