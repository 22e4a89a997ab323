"""What a compiler works out from declarations alone: types, integer constants and layouts.

The three need each other: an array's type has a constant, and `sizeof` has a layout.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace
from tree_sitter import Node

from inspector.frontend import nodes
from inspector.frontend.arithmetic import BINARY, UNARY, integer
from inspector.frontend.limits import MAX_EVALUATION_STEPS, MAX_NESTING
from inspector.frontend.symbol_table import SymbolTable, Wanted
from inspector.frontend.symbols import (
    Alias,
    Enumeration,
    Enumerator,
    Record,
    Symbol,
    TemplateParameter,
    Variable,
)
from inspector.frontend.tree import Tree
from inspector.frontend.types import (
    POINTER,
    POINTER_LAYOUT,
    REFERENCE,
    Bindings,
    Layout,
    Member,
    Space,
    Type,
    UnknownLayout,
    array_layout,
    built_in_layout,
    is_built_in,
    record_layout,
    scope_in,
    with_declarator,
)

#: The first that applies wins: `__device__` may stand beside `__shared__` or `__constant__`.
_SPACES: dict[str, Space] = {
    "__shared__": "shared",
    "local": "shared",
    "__constant__": "constant",
    "constant": "constant",
    "__device__": "global",
    "__managed__": "global",
    "global": "global",
}
_TYPES = (Record, Enumeration, Alias, TemplateParameter)
_NAMES = ("identifier", "type_identifier", "qualified_identifier", "dependent_type")
_C11_ATOMIC = re.compile(r"atomic_(u?int|u?long|float|double|half|flag|size_t|u?intptr_t|bool)")
#: Following a name into its declaration takes about this many of Python's frames.
_HOP = 4


class Evaluator(Struct, eq=False):
    """Answers one question, within a budget, so that no circle of declarations can hold it up."""

    symbols: SymbolTable
    bound: Bindings = field(default_factory=dict)
    #: A `long` has 32 bits, as in CUDA on Windows.
    short_long: bool = False
    #: There is a `#pragma pack` somewhere.
    may_be_packed: bool = False
    #: For code that stands in no file, such as a demangled name: its tree, and where its names are sought.
    _snippet: tuple[Tree, Node] | None = None
    _depth: int = 0
    _steps: Iterator[int] = field(default_factory=count)

    @property
    def _tree(self) -> Tree:
        return self._snippet[0] if self._snippet else self.symbols.tree

    @property
    def _is_spent(self) -> bool:
        return self._depth > MAX_NESTING or next(self._steps) > MAX_EVALUATION_STEPS

    def _inside(self, bound: Bindings | None = None, depth: int = 0) -> Self:
        """For reading a declaration that a name has led to."""
        bound = self.bound if bound is None else bound
        return replace(self, bound=bound, _snippet=None, _depth=self._depth + depth + _HOP)

    def _reading(self, text: str, at: Node) -> tuple[Self, Node]:
        tree = Tree.of_text(text, self.symbols.tree.api)
        return replace(self, _snippet=(tree, at)), tree.root

    def find(self, name: Node, wanted: Wanted = Symbol) -> tuple[Symbol | None, Bindings]:
        """What a name means, and the template arguments under which its declaration is to be read."""
        return self._find(nodes.name_parts(name), wanted)

    def _find(self, parts: Sequence[Node | None], wanted: Wanted) -> tuple[Symbol | None, Bindings]:
        bound, at = self.bound, self._snippet[1] if self._snippet else parts[-1]
        names = [self._tree.text_of(nodes.last_name(part)) for part in parts]
        owner = self._named_type(parts[:-1]) if len(parts) > 1 and parts[-2] else None
        if owner and owner.record:
            found, bound = self.symbols.member(owner.record, names[-1], wanted), dict(owner.arguments)
        else:
            found = self.symbols.resolve(names, at, wanted) if at else []
        if len(found) > 1 and found[0].owner and found[0].owner.is_specialised:
            return None, bound
        # `typedef struct S {…} S` declares one name twice, and `extern const int n` may precede its value.
        return next((each for each in found if isinstance(each, Record)), found[-1] if found else None), bound

    # Types.

    def type_of(self, declaration: Node, declarator: Node | None) -> Type:
        """The type of one of a declaration's names, or what a function returns."""
        return self.with_declarator(self.base_type(declaration), declarator)

    def variable_type(self, variable: Variable) -> Type:
        type = self._inside().type_of(variable.node, variable.declarator)
        return type.decayed if variable.is_parameter else type

    def member_type(self, owner: Type, member: Variable) -> Type:
        return self._inside(dict(owner.arguments)).variable_type(member)

    def base_type(self, declaration: Node) -> Type:
        """The type that all the names of a declaration share."""
        type = self.named_type(declaration.child_by_field_name("type"))
        if not (words := self._tree.specifiers(declaration)):
            return type
        return replace(
            type,
            volatile=type.volatile or "volatile" in words,
            const=type.const or ("const" in words and POINTER not in type.layers),
            space=next((space for word, space in _SPACES.items() if word in words), type.space),
        )

    def with_declarator(self, base: Type, declarator: Node | None) -> Type:
        return with_declarator(base, declarator, self.constant)

    def named_type(self, node: Node | None) -> Type:
        """The type that a name, a struct's definition or a type in a cast stands for."""
        if node is None:
            return Type()
        if node.type in ("primitive_type", "sized_type_specifier"):
            return Type(" ".join(self._tree.text_of(node).split()))
        if node.type == "type_descriptor":
            return self.type_of(node, node.child_by_field_name("declarator"))
        if node.type in (*nodes.RECORDS, "enum_specifier"):
            if node.child_by_field_name("body") and not self._snippet:
                return self._declared_type(self.symbols.defined_by(node), self.bound, [])
            return self._named_type(nodes.name_parts(node), (Record, Enumeration))
        return self._named_type(nodes.name_parts(node))

    def type_in(self, text: str, at: Node) -> Type:
        """The type that a text would name at a place."""
        reader, root = self._reading(f"using T = {text};", at)
        alias = None if root.has_error else root.named_child(0)
        return reader.named_type(alias and alias.child_by_field_name("type"))

    def _named_type(self, parts: Sequence[Node | None], wanted: Wanted = _TYPES) -> Type:
        name, arguments = self._tree.text_of(nodes.last_name(parts[-1])), nodes.template_arguments(parts[-1])
        if self._is_spent:
            return Type(name)
        symbol, bound = replace(self, _depth=self._depth + _HOP)._find(parts, wanted)
        if symbol:
            return self._declared_type(symbol, bound, arguments)
        if c11 := _C11_ATOMIC.fullmatch(name):
            return Type("int" if c11[1] == "flag" else c11[1], atomic="grid")
        if name in ("atomic", "atomic_ref"):
            element = self.named_type(arguments[0]) if arguments else Type()
            layers = (REFERENCE,) if name == "atomic_ref" else ()
            return replace(
                element, layers=layers + element.layers, atomic=scope_in(self._tree.text_of(parts[-1]))
            )
        return Type(name)

    def _declared_type(self, symbol: Symbol | None, bound: Bindings, arguments: list[Node]) -> Type:
        if isinstance(symbol, Record | Alias) and symbol.template_parameters:
            deeper = replace(self, _depth=self._depth + _HOP)
            bound = deeper.bind(symbol.template_parameters, arguments, bound)
        if isinstance(symbol, Alias) and symbol.typed:
            return self._inside(bound).type_of(symbol.typed, symbol.declarator)
        if isinstance(symbol, Record):
            # Only the parameters of its own template, and of those around it, can matter to its members.
            around = ((each, value) for each, value in bound.items() if _is_in_template_of(symbol, each))
            return Type(symbol.name or symbol.typedef_name, symbol=symbol, arguments=tuple(around))
        given = bound.get(symbol) if symbol else None
        return given if isinstance(given, Type) else Type(symbol.name if symbol else "", symbol=symbol)

    def bind(
        self, parameters: Sequence[TemplateParameter], arguments: Sequence[Node], outer: Bindings
    ) -> Bindings:
        """Adds a template's arguments to `outer`. Those that cannot be worked out stay unbound."""
        bound = dict(outer)
        for index, parameter in enumerate(parameters):
            reader, given = self, arguments[index] if index < len(arguments) else None
            if given is None and parameter not in bound:
                default = "default_type" if parameter.is_type else "default_value"
                reader, given = self._inside(bound), parameter.node.child_by_field_name(default)
            if given and not parameter.is_pack:
                value = reader.named_type(given) if parameter.is_type else reader.constant(given)
                bound.pop(parameter, None)
                bound.update({} if value is None else {parameter: value})
        return bound

    # Constants.

    def constant(self, node: Node | None, depth: int = 0) -> int | None:
        """The value of an integer expression, or None where it has none that can be known."""
        if node is None or self._depth + depth > MAX_NESTING or self._is_spent:
            return None
        kind, field = node.type, node.child_by_field_name
        if kind in ("number_literal", "char_literal", "true", "false"):
            return integer(self._tree.text_of(node))
        if kind in _NAMES:
            return self._value_of(node, depth)
        if kind == "binary_expression":
            symbol, left = self._tree.text_of(field("operator")), self.constant(field("left"), depth + 1)
            is_logical = symbol in ("&&", "||")
            right = self.constant(field("right"), depth + 1) if is_logical or left is not None else None
            if is_logical and any(s is not None and bool(s) == (symbol == "||") for s in (left, right)):
                return int(symbol == "||")
            result = (
                None if left is None or right is None or symbol not in BINARY else BINARY[symbol](left, right)
            )
            return None if result is None else int(result)
        if kind == "unary_expression":
            operation = UNARY.get(self._tree.text_of(field("operator")))
            operand = self.constant(field("argument"), depth + 1)
            return int(operation(operand)) if operation and operand is not None else None
        if kind == "conditional_expression":
            holds = self.constant(field("condition"), depth + 1)
            branch = field("consequence" if holds else "alternative")
            return None if holds is None else self.constant(branch, depth + 1)
        if kind in ("sizeof_expression", "alignof_expression"):
            return replace(self, _depth=self._depth + depth + _HOP)._measure(node)
        return self.constant(self._only_operand(node), depth + 1)

    def constants_in(self, text: str, at: Node) -> list[int | None]:
        """The values that a list of expressions would have at a place."""
        reader, root = self._reading(f"int values[] = {{{text}}};", at)
        listed = None if root.has_error else next(nodes.descendants(root, ("initializer_list",)), None)
        return [reader.constant(item) for item in listed.named_children] if listed else [None]

    def is_constant(self, variable: Variable) -> bool:
        """Whether a variable keeps its first value."""
        return not variable.specifiers.isdisjoint(("const", "constexpr", "constant"))

    def _only_operand(self, node: Node) -> Node | None:
        """What parentheses, braces or a cast to an integer type hold."""
        kind, parts = node.type, node.named_children
        if kind == "cast_expression":
            return parts[-1] if self._is_integer(self.named_type(parts[0])) else None
        if kind == "call_expression":
            callee = parts[0]
            is_cast = self._tree.text_of(nodes.last_name(callee)) == "static_cast"
            type = self.named_type(next(iter(nodes.template_arguments(callee)), None) if is_cast else callee)
            return parts[-1] if self._is_integer(type) else None
        # The grammar takes the `N` of `f<N>` and of `int n(N)` for a type.
        wrappers = ("parenthesized_expression", "argument_list", "initializer_list", "type_descriptor")
        is_wrapper = kind in (*wrappers, "parameter_list", "parameter_declaration")
        return parts[0] if is_wrapper and len(parts) == 1 else None

    def _is_integer(self, type: Type) -> bool:
        is_number = isinstance(type.symbol, Enumeration) or is_built_in(type.name.rpartition(" ")[2])
        return is_number and not (type.layers or type.floating)

    def _value_of(self, name: Node, depth: int) -> int | None:
        symbol, bound = replace(self, _depth=self._depth + depth).find(name)
        if symbol and isinstance(given := bound.get(symbol), int):
            return given
        inside = self._inside(bound, depth)
        if isinstance(symbol, Enumerator):
            return inside.enumerator_value(symbol)
        # Finding out whether a variable keeps its value costs the most, so that comes last.
        if not isinstance(symbol, Variable) or (value := inside.constant(first_value(symbol))) is None:
            return None
        type = inside.variable_type(symbol)
        is_integer = not (type.layers or type.floating or type.name == "dim3")
        return value if is_integer and self.is_constant(symbol) else None

    def enumerator_value(self, enumerator: Enumerator) -> int | None:
        first = self.constant(enumerator.explicit) if enumerator.explicit else 0
        return None if first is None else first + enumerator.step

    def _measure(self, node: Node) -> int | None:
        """`sizeof` or `alignof`. The grammar cannot tell a type's name from a variable's."""
        operand = node.named_children[-1]
        while operand.type == "parenthesized_expression" and operand.named_children:
            operand = operand.named_children[0]
        symbol, bound = self.find(operand) if operand.type in _NAMES else (None, self.bound)
        is_variable = isinstance(symbol, Variable)
        type = self._inside(bound).variable_type(symbol) if isinstance(symbol, Variable) else None
        if not is_variable and operand.type not in (*_NAMES, "type_descriptor"):
            return None
        try:
            layout = self.layout_of(type or self.named_type(operand))
        except UnknownLayout:
            return None
        return layout.size if node.type == "sizeof_expression" else layout.alignment

    # Layouts.

    def layout_of(self, type: Type) -> Layout:
        """Raises UnknownLayout."""
        if self._is_spent or len(type.layers) > MAX_NESTING:
            raise UnknownLayout("its types nest too deeply, or are too many")
        if type.is_pointer:
            return POINTER_LAYOUT
        if type.is_reference:
            raise UnknownLayout("it is a reference")
        if type.is_array:
            if not type.layers[0]:
                raise UnknownLayout("the size of an array in it is not a constant that we can work out")
            return array_layout(self._inside().layout_of(type.inner), type.layers[0])
        if type.record:
            return self._inside(dict(type.arguments))._record_layout(type.record)
        if isinstance(type.symbol, Enumeration):
            base = type.symbol.node.child_by_field_name("base")
            return self._inside().layout_of(self._inside().named_type(base) if base else Type("int"))
        name = "its template argument" if type.symbol else type.name
        return built_in_layout(name, self.symbols.tree.api, short_long=self.short_long)

    def _record_layout(self, record: Record) -> Layout:
        tree, node, body = self._tree, record.node, record.node.child_by_field_name("body")
        if body is None or record.opened_by_name or re.search(r"\bvirtual\b", tree.text_of(body)):
            raise UnknownLayout("it has a base class or virtual functions, so it is not a plain struct")
        if record.is_specialised:
            raise UnknownLayout("its template has specialisations")
        # Attributes stand before the body, or straight after it.
        around = [(node.start_byte, body.start_byte), (node.end_byte, tree.after_space(node.end_byte))]
        members = [member for each in body.named_children for member in self._members(each)]
        layout = record_layout(
            members,
            self._alignment(around, node),
            is_union=record.is_union,
            is_packed=any(tree.attribute_arguments(*extent, "packed") for extent in around),
        )
        if self.may_be_packed and layout.size > sum(member.layout.size for member in members):
            raise UnknownLayout("its padding may depend on a #pragma pack")
        return layout

    def _members(self, declaration: Node) -> Iterator[Member]:
        tree, named = self._tree, declaration.child_by_field_name("type")
        if declaration.is_error or any(child.type == "bitfield_clause" for child in declaration.children):
            raise UnknownLayout("it has bit fields, or members that could not be read")
        if (
            declaration.type != "field_declaration"
            or named is None
            or "static" in tree.specifiers(declaration)
        ):
            return
        declared: list[Node | None] = [*declaration.children_by_field_name("declarator")]
        if not declared and named.type in nodes.RECORDS and not named.child_by_field_name("name"):
            declared = [None]
        around = [(tree.start_of(declaration), named.start_byte), (named.end_byte, declaration.end_byte)]
        for declarator in declared:
            if not (declarator and nodes.declares_function(declarator)):
                layout = self.layout_of(type := self.type_of(declaration, declarator))
                layout = replace(
                    layout, alignment=max(layout.alignment, self._alignment(around, declaration))
                )
                is_packed = any(
                    tree.attribute_arguments(*extent, "packed")
                    for extent in around[1:]
                    if named.type not in nodes.RECORDS
                )
                name = tree.text_of(nodes.declared_name(declarator))
                yield Member(name, 0, type, replace(layout, alignment=1) if is_packed else layout)

    def _alignment(self, extents: list[tuple[int, int]], at: Node) -> int:
        """The largest that the attributes in some ranges of the text ask for."""
        alignment = 1
        for extent in extents:
            for given in self._tree.attribute_arguments(*extent, "aligned|align|builtin_align|[aA]lignas"):
                asked = (
                    self.constants_in(given or "16", at)[0] or self.constants_in(f"alignof({given})", at)[0]
                )
                if not asked:
                    raise UnknownLayout("its alignment is not a constant that we can work out")
                alignment = max(alignment, asked)
        return min(alignment, 4096)


def first_value(variable: Variable) -> Node | None:
    """Its initialiser. That of a parameter or of an object's member is only a default, and gives None."""
    is_default = variable.is_parameter or (variable.owner and "static" not in variable.specifiers)
    initialiser = None if is_default else variable.initialiser
    return initialiser.node if initialiser else None


def _is_in_template_of(record: Record, parameter: Symbol) -> bool:
    return parameter.outer is not None and parameter.outer.syntax.contains(record.syntax)
