"""The things that a program declares and gives a name."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from tree_sitter import Node

from inspector.frontend import nodes
from inspector.frontend.syntax import Syntax
from inspector.frontend.tree import OPENCL_QUALIFIERS, Tree


@dataclass(eq=False, repr=False)
class Symbol:
    #: Empty for a thing that has none, such as an unnamed namespace or parameter.
    name: str
    tree: Tree
    #: The whole declaration, which may declare other names too.
    node: Node
    #: The scope that it is declared in. Only the file's own scope has none.
    outer: "Scope | None"

    @property
    def syntax(self) -> Syntax:
        return Syntax(self.tree, self.node)

    @property
    def name_syntax(self) -> Syntax:
        """Its name, where it is declared."""
        node = self.node.child_by_field_name("name") or nodes.declared_name(self.node)
        return Syntax(self.tree, node or self.node)

    def outer_scopes(self) -> Iterator["Scope"]:
        """From the inside out."""
        scope = self.outer
        while scope:
            yield scope
            scope = scope.outer

    @property
    def namespaces(self) -> tuple[str, ...]:
        """Outermost first. An unnamed one is ""."""
        return tuple(scope.name for scope in self.outer_scopes() if isinstance(scope, Namespace))[::-1]

    @property
    def qualified_name(self) -> str:
        names = [self.name, *(scope.name for scope in self.outer_scopes())]
        return "::".join(filter(None, reversed(names)))

    @property
    def owner(self) -> "Record | None":
        """The struct that it is a member of."""
        return self.outer if isinstance(self.outer, Record) else None

    @property
    def is_local(self) -> bool:
        """It is declared in a function's parameters or body."""
        return isinstance(self.outer, Block)


@dataclass(eq=False, repr=False)
class Scope(Symbol):
    names: dict[str, list[Symbol]] = field(default_factory=dict)
    #: Scopes whose names can be used here unqualified: inline and unnamed namespaces, and plain enums.
    opened: list["Scope"] = field(default_factory=list)
    #: The names of further such scopes, yet to be looked up: `using namespace`, and a struct's bases.
    opened_by_name: list[Node] = field(default_factory=list)


class Namespace(Scope):
    pass


class Block(Scope):
    """A function's parameters, a pair of braces, or the head of a loop, a branch or a template."""


@dataclass(eq=False, repr=False)
class Parameterised(Symbol):
    """What can be a template."""

    template_parameters: tuple["TemplateParameter", ...] = ()


@dataclass(eq=False, repr=False)
class Record(Scope, Parameterised):
    """A struct, class or union. A template's specialisations all add their members to one record."""

    is_specialised: bool = False
    #: The name that a `typedef` around its definition gives it.
    typedef_name: str = ""

    @property
    def is_union(self) -> bool:
        return self.node.type == "union_specifier"

    @property
    def is_class(self) -> bool:
        return self.node.type == "class_specifier"

    @property
    def fields(self) -> dict[str, "Variable"]:
        """Without static members and those of its bases."""
        members = (symbol for named in self.names.values() for symbol in named)
        return {m.name: m for m in members if isinstance(m, Variable) and "static" not in m.specifiers}

    @property
    def constructors(self) -> list["Function"]:
        return [symbol for symbol in self.names.get(self.name, ()) if isinstance(symbol, Function)]


class Enumeration(Scope):
    pass


@dataclass(eq=False, repr=False)
class Enumerator(Symbol):
    #: The nearest explicit value at or before it, and how many enumerators after that it comes.
    explicit: Node | None = None
    step: int = 0


@dataclass(eq=False, repr=False)
class Alias(Parameterised):
    """A `typedef` or a `using Name = …`."""

    #: The node that holds the type, and the declarator that adds to it.
    typed: Node | None = None
    declarator: Node | None = None


@dataclass(eq=False, repr=False)
class Redirection(Symbol):
    """A `using a::b` or a `namespace a = b`, which stands for whatever `target` names."""

    target: Node | None = None


class _Defaulted(Symbol):
    """A parameter of a function or of a template."""

    @property
    def is_pack(self) -> bool:
        return "variadic" in self.node.type

    @property
    def has_default(self) -> bool:
        return "optional" in self.node.type

    @property
    def without_default(self) -> str:
        """Its declaration on one line."""
        end = next(
            (child.start_byte for child in self.node.children if child.type == "="), self.node.end_byte
        )
        return " ".join(self.tree.text[self.node.start_byte : end].split())


class TemplateParameter(_Defaulted):
    @property
    def is_type(self) -> bool:
        return "type_parameter" in self.node.type


@dataclass(eq=False, repr=False)
class Variable(_Defaulted):
    """Also a function's parameter or a struct's member."""

    declarator: Node | None = None
    #: Whether host code leaves it at its first value. Every launch that names it asks, so the answer is kept.
    is_unchanged: bool | None = None

    @cached_property
    def specifiers(self) -> set[str]:
        return self.tree.specifiers(self.node)

    @property
    def name_syntax(self) -> Syntax:
        return Syntax(self.tree, nodes.declared_name(self.declarator) or self.node)

    def specifier(self, word: str) -> Syntax | None:
        """Where one of C's own words, such as `const`, stands in its declaration."""
        found = (child for child in self.node.children if self.tree.text_of(child) == word)
        return next((Syntax(self.tree, child) for child in found), None)

    @property
    def is_constructed(self) -> bool:
        """Its initialiser follows its name with no `=`, as in `dim3 block(16, 16)`."""
        value = self.initialiser
        return value is None or not self.tree.text[self.name_syntax.end : value.start].rstrip().endswith("=")

    @property
    def is_parameter(self) -> bool:
        return "parameter" in self.node.type

    @property
    def initialiser(self) -> Syntax | None:
        node = nodes.initialiser(self.node, self.declarator) if self.declarator else None
        return Syntax(self.tree, node) if node else None

    @property
    def written_type(self) -> Syntax | None:
        """The type's name alone, without specifiers, stars and brackets."""
        node = self.node.child_by_field_name("type")
        return Syntax(self.tree, node) if node else None

    @property
    def head(self) -> str:
        """The specifiers and the type that all the names of its declaration share, on one line."""
        first = self.node.child_by_field_name("declarator")
        text = self.tree.text[self.node.start_byte : first.start_byte if first else self.node.end_byte]
        return " ".join((text.partition("(")[2] if self.node.type == "for_range_loop" else text).split())

    @property
    def shape(self) -> str:
        """Its name with its stars and brackets, but with no initialiser: `*rows[4]`."""
        declarator = self.declarator
        if declarator and declarator.type in ("init_declarator", "function_declarator"):
            declarator = declarator.child_by_field_name("declarator")
        return " ".join(self.tree.text_of(declarator).split())

    @property
    def lengths(self) -> list[Syntax]:
        """The expressions in an array's brackets, from left to right."""
        layers = nodes.declarators(self.declarator) if self.declarator else ()
        sizes = [layer.child_by_field_name("size") for layer in layers]
        return [Syntax(self.tree, size) for size in reversed(sizes) if size]

    @property
    def spelling(self) -> str:
        """Its type as written, with OpenCL's address space: `__global const float *`."""
        start, end = self.syntax.start, (self.declarator or self.node).end_byte
        text = list(self.tree.text[start:end])
        for mark in self.tree.marks_between(start, end):
            if mark.word in OPENCL_QUALIFIERS:
                text[mark.start - start : mark.end - start] = self.tree.source_map.text[mark.start : mark.end]
        if name := nodes.declared_name(self.declarator):
            del text[name.start_byte - start : name.end_byte - start]
        return " ".join("".join(text).split())


@dataclass(eq=False, repr=False)
class Function(Parameterised):
    """A definition, or a method that its struct only declares.

    A method's template parameters are its struct's, and then its own.
    """

    @cached_property
    def specifiers(self) -> set[str]:
        return self.tree.specifiers(self.node) | self._marks

    @cached_property
    def _marks(self) -> set[str]:
        """CUDA's and OpenCL's own words before its name."""
        marks = self.tree.marks_between(self.tree.start_of(self.node), self.name_syntax.start)
        return {mark.word for mark in marks}

    @property
    def is_kernel(self) -> bool:
        return ("__global__" if self.tree.api == "cuda" else "kernel") in self._marks

    @property
    def is_device(self) -> bool:
        return self.tree.api == "opencl" or not self._marks.isdisjoint(("__global__", "__device__"))

    @property
    def is_host(self) -> bool:
        return "__host__" in self._marks or not self.is_device

    @property
    def is_specialisation(self) -> bool:
        """It begins with `template <>`."""
        return not self.template_parameters and self.syntax.is_in_template

    @property
    def body(self) -> Syntax | None:
        return self.syntax.body

    @property
    def whole(self) -> Syntax:
        """With any `template <…>` or `extern "C"` before it."""
        node = self.node
        while node.parent and node.parent.type in ("template_declaration", "linkage_specification"):
            node = node.parent
        return Syntax(self.tree, node)

    @property
    def returns(self) -> str:
        """The name of its return type as written, without stars."""
        return self.tree.text_of(self.node.child_by_field_name("type"))

    @property
    def parameter_list(self) -> Syntax | None:
        listed = nodes.parameter_list(self.node)
        return Syntax(self.tree, listed) if listed else None

    @cached_property
    def parameters(self) -> list[Variable]:
        return parameters_of(self.tree, self.node, self.outer)

    def accepts(self, count: int) -> bool:
        required = sum(not (each.has_default or each.is_pack) for each in self.parameters)
        return required <= count and (
            count <= len(self.parameters) or any(p.is_pack for p in self.parameters)
        )


def parameters_of(tree: Tree, function: Node, outer: Scope | None) -> list[Variable]:
    """Those of a function or a lambda."""
    scope = Block("", tree, function, outer)
    parameters = []
    for node in nodes.operands(nodes.parameter_list(function)):
        if (declarator := node.child_by_field_name("declarator")) or tree.text_of(node) != "void":
            name = tree.text_of(nodes.declared_name(declarator))
            parameters.append(Variable(name, tree, node, scope, declarator))
    return parameters
