"""An index of what a file declares: functions, structs, typedefs and variables."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import POINTER, REFERENCE, Scope, Space, Type
from inspector.frontend import walk
from inspector.frontend.limits import MAX_REREAD, TooComplex
from inspector.frontend.parse import Parsed

_CONTAINERS = {
    "translation_unit",
    "namespace_definition",
    "declaration_list",
    "linkage_specification",
    "template_declaration",
}
RECORDS = ("struct_specifier", "class_specifier", "union_specifier")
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
_C11_ATOMIC = re.compile(r"atomic_(u?int|u?long|float|double|half|flag|size_t|u?intptr_t|bool)")
_BUILT_IN_TYPE = re.compile(
    r"(?:u?(?:char|short|int|long)|float|double|half|bool)(?:[2348]|16)?|unsigned|signed|u?int\d+_t|size_t"
)
_NARROW_SCOPE = re.compile(r"scope_(?:block|thread|work_group|sub_group|work_item)")
_SIZE = Callable[[Node], int]


@dataclass(eq=False)
class Function:
    name: str
    node: Node
    #: The struct that it is a method of.
    owner: str | None
    words: set[str]
    parameters: list[Node]
    template: Node | None = None
    called: bool = False

    @property
    def is_kernel(self) -> bool:
        return "__global__" in self.words or "kernel" in self.words

    def accepts(self, count: int) -> bool:
        required = sum(node.type == "parameter_declaration" for node in self.parameters)
        return required <= count <= len(self.parameters)


class Declared(NamedTuple):
    """One of the names of a declaration."""

    declaration: Node
    declarator: Node


@dataclass
class Record:
    is_union: bool
    fields: dict[str, Declared] = field(default_factory=dict)
    bases: list[str] = field(default_factory=list)


class Program:
    def __init__(self, parsed: Parsed) -> None:
        self.parsed = parsed
        self.functions: dict[tuple[str | None, str], list[Function]] = {}
        self.records: dict[str, Record] = {}
        self.variables: dict[str, Declared] = {}
        #: An enumerator's nearest explicit value, and how far after that it comes.
        self.enumerators: dict[str, tuple[Node | None, int]] = {}
        #: The statements and declarations that stand outside any function, in order.
        self.loose: list[Node] = []
        self._aliases: dict[str, tuple[Node, Node | None]] = {}
        self._resolving: set[str] = set()
        self._reread = 0
        self._parameters: dict[tuple[str, ...], tuple[str, Type]] = {}
        self._base_types: dict[tuple[str, ...], tuple[Type, set[str]]] = {}
        self.index(parsed.root)

    def spend(self, node: Node) -> None:
        """Counts code that is interpreted again, for another call of it or another pass over a loop."""
        self._reread += node.end_byte - node.start_byte + 100
        if self._reread > MAX_REREAD + 4 * len(self.parsed.text):
            raise TooComplex(f"following the file's calls means reading over {MAX_REREAD:,} characters")

    def index(self, root: Node) -> None:
        self._base_types.clear()
        pending: list[tuple[Node, str | None, Node | None]] = [(root, None, None)]
        while pending:
            node, owner, template = pending.pop()
            kind = node.type
            if kind in _CONTAINERS or (kind == "ERROR" and node is root):
                template = node if kind == "template_declaration" else None
                pending += [(child, owner, template) for child in reversed(node.named_children)]
            elif kind == "function_definition":
                self._add_function(node, owner, template)
            elif kind in RECORDS:
                name = self._add_record(node)
                members = walk.operands(node.child_by_field_name("body"))
                pending += [(member, name, None) for member in reversed(members)]
            elif kind == "enum_specifier":
                self._add_enumerators(node)
            elif kind == "ERROR" and next(walk.functions_under(node), None):
                pending += [(child, owner, None) for child in reversed(node.named_children)]
            else:
                self._add_names(node, owner)
                if (type := node.child_by_field_name("type")) and type.child_by_field_name("body"):
                    pending.append((type, None, None))

    def _add_names(self, node: Node, owner: str | None) -> None:
        text_of = self.parsed.text_of
        if node.type == "alias_declaration" and (type := node.child_by_field_name("type")):
            name = text_of(node.child_by_field_name("name"))
            self._aliases[name] = (type, type.child_by_field_name("declarator"))
        elif node.type in ("declaration", "field_declaration", "type_definition"):
            for declarator in node.children_by_field_name("declarator"):
                name = text_of(walk.declared_name(declarator))
                if node.type == "type_definition":
                    self._aliases[name] = (node, declarator)
                elif any(layer.type == "function_declarator" for layer in walk.declarators(declarator)):
                    continue
                elif owner and "static" not in walk.specifiers(self.parsed, node):
                    self.records[owner].fields[name] = Declared(node, declarator)
                else:
                    self.variables[name] = Declared(node, declarator)
        if owner is None and node.type.endswith(("_statement", "declaration", "ERROR", "_loop")):
            self.loose.append(node)

    def _add_function(self, node: Node, owner: str | None, template: Node | None) -> None:
        name = walk.declared_name(node)
        if name is None or node.child_by_field_name("body") is None:
            return
        while inner := name.child_by_field_name("name"):
            if (scope := self.last_name(name.child_by_field_name("scope"))) in self.records:
                owner = scope
            name = inner
        text = "".join(self.parsed.text_of(name).split())
        parameters = [p for p in walk.parameters(node) if self.parsed.text_of(p) != "void"]
        function = Function(text, node, owner, walk.specifiers(self.parsed, node), parameters, template)
        self.functions.setdefault((owner, text), []).append(function)

    def _add_record(self, node: Node) -> str:
        name = self._record_name(node)
        if node.child_by_field_name("body"):
            record = self.records.setdefault(name, Record(node.type == "union_specifier"))
            for clause in node.named_children:
                if clause.type == "base_class_clause":
                    record.bases = [self.last_name(base) for base in clause.named_children]
        return name

    def _add_enumerators(self, node: Node) -> None:
        base, step = None, 0
        for enumerator in walk.operands(node.child_by_field_name("body")):
            if explicit := enumerator.child_by_field_name("value"):
                base, step = explicit, 0
            self.enumerators[self.parsed.text_of(enumerator.child_by_field_name("name"))] = (base, step)
            step += 1

    def _record_name(self, node: Node) -> str:
        return self.last_name(node.child_by_field_name("name")) or f"struct at {node.start_byte}"

    def last_name(self, node: Node | None) -> str:
        """`a::b<T>` gives "b"."""
        while node and (inner := node.child_by_field_name("name")):
            node = inner
        return self.parsed.text_of(node)

    def is_type(self, name: str) -> bool:
        return name in self._aliases or name in self.records or bool(_BUILT_IN_TYPE.fullmatch(name))

    @cached_property
    def addressed(self) -> set[str]:
        """The names that follow an `&` somewhere."""
        return set(re.findall(r"(?<!&)&[\s(]*(\w+)", self.parsed.text))

    @cached_property
    def has_destructors(self) -> bool:
        return bool(re.search(r"~\s*\w+\s*\(", self.parsed.text))

    def lineage(self, name: str) -> list[str]:
        """Returns a struct's name, and then the names of those that it derives from."""
        names = [name] if name in self.records else []
        for known in names:
            names += [b for b in self.records[known].bases if b in self.records and b not in names]
        return names

    def methods(self, owner: str, name: str) -> list[Function]:
        if owner not in self.records:
            return []
        return next(filter(None, (self.functions.get((base, name)) for base in self.lineage(owner))), [])

    def field(self, owner: str, name: str) -> Declared | None:
        return next(filter(None, (self.records[base].fields.get(name) for base in self.lineage(owner))), None)

    def base_type(self, declaration: Node, size: _SIZE) -> tuple[Type, set[str]]:
        """Returns the type that a declaration's names share, and its specifiers."""
        declarator = declaration.child_by_field_name("declarator")
        spelt = self.parsed.text[
            declaration.start_byte : declarator.start_byte if declarator else declaration.end_byte
        ]
        key = (
            (spelt, *(qualifier.word for qualifier in self.parsed.qualifiers_of(declaration)))
            if self.parsed.qualifiers
            else (spelt,)
        )
        if key not in self._base_types or "{" in spelt:
            self._base_types[key] = self._base_type(declaration, size)
        return self._base_types[key]

    def _base_type(self, declaration: Node, size: _SIZE) -> tuple[Type, set[str]]:
        words = walk.specifiers(self.parsed, declaration)
        type = self.named_type(declaration.child_by_field_name("type"), size)
        if words:
            space = next((space for word, space in _SPACES.items() if word in words), type.space)
            type = Type(type.name, type.layers, type.volatile or "volatile" in words, type.atomic, space)
        return type, words

    def parameter(self, node: Node, size: _SIZE) -> tuple[str, Type]:
        """Returns a parameter's name and type. An array is passed as a pointer."""
        key = (self.parsed.text_of(node), *(qualifier.word for qualifier in self.parsed.qualifiers_of(node)))
        if key not in self._parameters:
            type = self.type_of(node, node.child_by_field_name("declarator"), size)
            type = replace(type, layers=(POINTER, *type.layers[1:])) if type.is_array else type
            self._parameters[key] = self.parsed.text_of(walk.declared_name(node)), type
        return self._parameters[key]

    def type_of(self, declaration: Node, declarator: Node | None, size: _SIZE) -> Type:
        return with_declarator(self.base_type(declaration, size)[0], declarator, size)

    def named_type(self, node: Node | None, size: _SIZE) -> Type:
        if node is None:
            return Type()
        if node.type in ("primitive_type", "sized_type_specifier"):
            return Type(" ".join(self.parsed.text_of(node).split()))
        if node.type in RECORDS:
            return Type(self._record_name(node))
        name = self.last_name(node)
        if name in self._aliases and name not in self._resolving and len(self._resolving) < 16:
            self._resolving.add(name)
            try:
                return self.type_of(*self._aliases[name], size)
            finally:
                self._resolving.discard(name)
        if name in self.records:
            return Type(name)
        if match := _C11_ATOMIC.fullmatch(name):
            return Type(match[1], atomic="grid")
        if name in ("atomic", "atomic_ref"):
            spelt = self.parsed.text_of(node)
            element = re.split("[<,>]", spelt + "<")[1].strip()
            return Type(element, (REFERENCE,) if name == "atomic_ref" else (), atomic=scope_in(spelt))
        return Type(name)


def scope_in(text: str) -> Scope:
    """Returns the scope that a call or a type names. It is the whole device unless it says otherwise."""
    return "block" if _NARROW_SCOPE.search(text) else "grid"


def with_declarator(base: Type, declarator: Node | None, size: _SIZE) -> Type:
    if declarator is None or declarator.type == "identifier":
        return base
    layers = base.layers
    for layer in walk.declarators(declarator):
        kind = layer.type
        if kind.endswith("pointer_declarator"):
            layers = (POINTER, *layers)
        elif kind.endswith("reference_declarator"):
            layers = (REFERENCE, *layers)
        elif kind.endswith("array_declarator"):
            length = layer.child_by_field_name("size")
            layers = (size(length) if length else 0, *layers)
    return Type(base.name, layers, base.volatile, base.atomic, base.space)
