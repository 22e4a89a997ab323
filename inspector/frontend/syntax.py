"""A statement or an expression, and the questions that other packages may ask about it.

The grammar's names for nodes and fields stay in the front end and the checks' interpreter.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from tree_sitter import Node

from inspector.frontend import nodes
from inspector.frontend.source_map import Origin
from inspector.frontend.tree import Tree
from inspector.model.finding import Span

SyntaxKind = Literal[
    "name",
    "type name",
    "type",
    "template name",
    "call",
    "member",
    "subscript",
    "pointer",
    "cast",
    "parentheses",
    "sizeof",
    "assignment",
    "increment",
    "binary",
    "conditional",
    "asm",
    "block",
    "if",
    "switch",
    "case",
    "label",
    "while",
    "do",
    "for",
    "range for",
    "return",
    "break",
    "continue",
    "goto",
    "declaration",
    "parameter",
    "alias",
    "using",
    "function",
    "template",
    "namespace",
    "access specifier",
    "unreadable",
    "other",
]
JUMPS: tuple[SyntaxKind, ...] = ("return", "break", "continue", "goto")
LOOPS: tuple[SyntaxKind, ...] = ("while", "do", "for", "range for")

_KINDS: dict[str, SyntaxKind] = {
    "identifier": "name",
    "type_identifier": "type name",
    "primitive_type": "type name",
    "namespace_identifier": "type name",
    "type_descriptor": "type",
    "template_function": "template name",
    "template_type": "template name",
    "call_expression": "call",
    "field_expression": "member",
    "subscript_expression": "subscript",
    "pointer_expression": "pointer",
    "cast_expression": "cast",
    "parenthesized_expression": "parentheses",
    "sizeof_expression": "sizeof",
    "assignment_expression": "assignment",
    "update_expression": "increment",
    "binary_expression": "binary",
    "conditional_expression": "conditional",
    "gnu_asm_expression": "asm",
    "compound_statement": "block",
    "if_statement": "if",
    "switch_statement": "switch",
    "case_statement": "case",
    "labeled_statement": "label",
    "while_statement": "while",
    "do_statement": "do",
    "for_statement": "for",
    "for_range_loop": "range for",
    "return_statement": "return",
    "break_statement": "break",
    "continue_statement": "continue",
    "goto_statement": "goto",
    "declaration": "declaration",
    "parameter_declaration": "parameter",
    "type_definition": "alias",
    "alias_declaration": "alias",
    "using_declaration": "using",
    "function_definition": "function",
    "template_declaration": "template",
    "namespace_definition": "namespace",
    "access_specifier": "access specifier",
    "ERROR": "unreadable",
}
_STATEMENTS = ("_statement", "declaration", "_loop")
#: These begin with their specifiers, which may have been blanked.
_DECLARING = ("declaration", "definition", "type_descriptor")
_CONSTANT_PLACES = {"template_argument_list", "array_declarator", "static_assert_declaration", "enumerator"}


class Syntax(Struct, frozen=True, gc=False):
    tree: Tree
    node: Node

    def _at(self, node: Node | None) -> "Syntax | None":
        return Syntax(self.tree, node) if node else None

    def _field(self, name: str) -> "Syntax | None":
        return self._at(self.node.child_by_field_name(name))

    def _each(self, listed: list[Node]) -> list["Syntax"]:
        return [Syntax(self.tree, node) for node in listed]

    @property
    def kind(self) -> SyntaxKind:
        return _KINDS.get(self.node.type, "other")

    @property
    def has_error(self) -> bool:
        """The grammar could not read all of it."""
        return self.node.has_error

    # Its text, and where that was written.

    @property
    def start(self) -> int:
        """An offset into the preprocessed text."""
        return self.tree.start_of(self.node) if self.node.type.endswith(_DECLARING) else self.node.start_byte

    @property
    def end(self) -> int:
        return self.node.end_byte

    @property
    def text(self) -> str:
        """As the grammar read it: with macros expanded, and without comments and CUDA's or OpenCL's words."""
        return self.tree.text_of(self.node)

    @property
    def one_line(self) -> str:
        return " ".join(self.text.split())

    @property
    def origin(self) -> Origin:
        return self.tree.source_map.origin(self.start, self.end)

    @property
    def span(self) -> Span:
        """Inside a macro, this is the macro's whole call."""
        return self.tree.source_map.span(self.start, self.end)

    @property
    def written(self) -> str:
        """As the user typed it, macros and all. A part of a macro's expansion comes expanded."""
        origin, source_map = self.origin, self.tree.source_map
        if origin.inside_macro:
            return source_map.text[self.start : self.end]
        return source_map.files[origin.file][origin.start : origin.end]

    @property
    def indent(self) -> str:
        span = self.span
        line = self.tree.source_map.lines(span.file).line(span.line)
        return line[: len(line) - len(line.lstrip())]

    # What stands around it.

    def contains(self, other: "Syntax") -> bool:
        return self.node.start_byte <= other.node.start_byte and other.end <= self.end

    def outward(self) -> Iterator["Syntax"]:
        """Itself, and then everything that holds it, from the inside out."""
        yield self
        yield from self._each(nodes.ancestors(self.tree.root, self.node)[::-1])

    def enclosing(self, *kinds: SyntaxKind) -> "Syntax | None":
        return next((outer for outer in self.outward() if outer.kind in kinds), None)

    @property
    def is_in_template(self) -> bool:
        return self.enclosing("template") is not None

    @property
    def is_statement(self) -> bool:
        return self.node.type.endswith(_STATEMENTS)

    @property
    def is_declaration(self) -> bool:
        return self.node.type.endswith("declaration")

    @property
    def statement(self) -> "Syntax":
        """The innermost statement or declaration that it is part of."""
        return next((outer for outer in self.outward() if outer.is_statement), self)

    @property
    def outermost_declaration(self) -> "Syntax":
        """What holds it and stands directly in the file or in a namespace."""
        path = list(self.outward())
        ends = (i for i, outer in enumerate(path) if i and outer.node.type == "declaration_list")
        return path[max(next(ends, len(path) - 1) - 1, 0)]

    @property
    def block(self) -> "Syntax | None":
        """The braces that a statement stands directly in."""
        outer = self._at(self.node.parent)
        return outer if outer and outer.kind == "block" else None

    @property
    def stands_alone(self) -> bool:
        """It is the whole body of an `if`, a loop or a label, so a statement beside it needs braces."""
        parent = self.node.parent
        return bool(
            parent and parent.type not in ("compound_statement", "translation_unit", "case_statement")
        )

    @property
    def is_discarded(self) -> bool:
        """It is an expression that is a whole statement, so nothing uses its value."""
        return self.node.parent is not None and self.node.parent.type == "expression_statement"

    @property
    def used_by(self) -> "Syntax | None":
        """The expression of which it is an operand."""
        outer = self._at(self.node.parent)
        return outer if outer and outer.node.type.endswith("_expression") else None

    @property
    def must_be_constant(self) -> bool:
        """It stands where the compiler works the value out itself, as in an array's length."""
        for outer in self.outward():
            if outer.kind == "block":
                break
            is_declared_so = outer.kind in ("declaration", "if") and any(
                word.startswith("const") for word in self.tree.specifiers(outer.node)
            )
            if is_declared_so or outer.kind == "case" or outer.node.type in _CONSTANT_PLACES:
                return True
        return False

    def constexpr_conditions(self) -> Iterator[tuple["Syntax", bool]]:
        """The condition of each `if constexpr` around it, innermost first, and whether it holds there."""
        for outer in self.outward():
            is_constexpr = outer.kind == "if" and outer.node.children[1].type == "constexpr"
            if is_constexpr and (condition := outer.condition) and not condition.contains(self):
                yield condition, bool(outer.body and outer.body.contains(self))

    # Its parts.

    def find(self, *kinds: SyntaxKind) -> Iterator["Syntax"]:
        """Itself and everything in it, in source order; only those of `kinds`, if any are given."""
        types = {type for type, kind in _KINDS.items() if kind in kinds or not kinds}
        return (Syntax(self.tree, node) for node in nodes.descendants(self.node, types))

    @property
    def parts(self) -> list["Syntax"]:
        """What stands directly in a file, in a list or in a struct's braces."""
        return self._each(self.node.named_children)

    @property
    def first_error(self) -> "Syntax | None":
        """The first part that the grammar skipped, or in which it had to assume a token."""
        node = self.node
        while not node.is_error and (inner := next((c for c in node.named_children if c.has_error), None)):
            node = inner
        return self._at(node) if node.has_error else None

    @property
    def condition(self) -> "Syntax | None":
        """With its parentheses, but for that of a `for`."""
        return self._field("condition")

    @property
    def body(self) -> "Syntax | None":
        """Of a function, a struct or a loop, or the first branch of an `if`."""
        return self._field("body") or self._field("consequence")

    @property
    def has_step(self) -> bool:
        """It is a `for` with a third part."""
        return self._field("update") is not None

    @property
    def missing_condition_offset(self) -> int | None:
        """Where the condition of a `for (;;)` would stand."""
        semicolons = [child.start_byte for child in self.node.children if child.type == ";"]
        return semicolons[-1] if semicolons and self.condition is None else None

    @property
    def statements(self) -> list["Syntax"]:
        """Those of a block, or else the statement itself. An empty statement is none."""
        if self.kind == "block":
            return self.parts
        return [] if self.text == ";" else [self]

    @property
    def operator(self) -> str:
        return self.tree.text_of(self.node.child_by_field_name("operator"))

    @property
    def operand(self) -> "Syntax | None":
        """What is indexed, followed, stepped, cast, returned or in parentheses, or the left of two sides."""
        last = self.node.named_children[-1:] if self.kind in ("cast", "parentheses", "return") else []
        return self._field("argument") or self._field("left") or self._at(next(iter(last), None))

    @property
    def right(self) -> "Syntax | None":
        """The second operand of an operator or an assignment, or what a range `for` runs over."""
        return self._field("right")

    @property
    def index(self) -> "Syntax | None":
        return self._at(next(iter(nodes.operands(self.node.child_by_field_name("indices"))), None))

    @property
    def callee(self) -> "Syntax | None":
        return self._field("function")

    @property
    def arguments(self) -> list["Syntax"]:
        return self._each(nodes.arguments(self.node))

    # The names of functions, members and templates.

    @property
    def name(self) -> str:
        """What it names or calls, without scope, object or template arguments: `a::b<T>(…)` gives "b"."""
        return self.tree.text_of(nodes.last_name((self.callee or self).node))

    @property
    def declared_name(self) -> str:
        """The first name that a declaration or a definition introduces."""
        node = nodes.unwrapped(self.node)
        return self.tree.text_of(node.child_by_field_name("name") or nodes.declared_name(node))

    @property
    def qualifier(self) -> str:
        """`a::b<T>` for `a::b<T>::c`."""
        start, last = self.node.start_byte, nodes.last_name(self.node) or self.node
        return " ".join(self.tree.text[start : last.start_byte].rpartition("::")[0].split())

    @property
    def template_arguments(self) -> list["Syntax"]:
        return self._each(nodes.template_arguments((self.callee or self).node))

    @property
    def whole_name(self) -> "Syntax":
        """The name that it is the last part of: `a::b<T>` for its `b`."""
        node = self.node
        while (
            (parent := node.parent) and parent.type not in nodes.RECORDS and nodes.inner_name(parent) == node
        ):
            node = parent
        return Syntax(self.tree, node)

    @property
    def called_by(self) -> "Syntax | None":
        """The call whose callee this name ends."""
        whole = self.whole_name
        call = whole.used_by
        return call if call and call.callee == whole else None
