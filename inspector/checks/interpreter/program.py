"""What the interpreter asks of a unit's symbols. Most names are declared once, and need no look-up."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import TypeVar

from tree_sitter import Node

from inspector.frontend import nodes
from inspector.frontend.limits import MAX_REREAD, TooComplex
from inspector.frontend.symbols import (
    Alias,
    Enumeration,
    Enumerator,
    Function,
    Record,
    Redirection,
    Symbol,
    TemplateParameter,
    Variable,
)
from inspector.frontend.types import Type, is_built_in
from inspector.frontend.unit import TranslationUnit
from inspector.model.progress import CancelToken

_Symbol = TypeVar("_Symbol", bound=Symbol)
_WORD = re.compile(r"[A-Za-z_]\w*")


class Program:
    """It is shared by the interpreters of all the unit's functions."""

    def __init__(self, unit: TranslationUnit, token: CancelToken) -> None:
        self.unit, self.token = unit, token
        self.symbols, self.tree = unit.symbols, unit.symbols.tree
        #: The functions that have been inlined somewhere.
        self.called: set[Function] = set()
        #: The words of the types, enums and `using` declarations met so far inside functions.
        self._local_words: set[str] = set()
        self._local_types: set[str] = set()
        self._type_names = {
            name for name, named in self.symbols.by_name.items() if _only((Record, Alias), named)
        }
        self._base_types: dict[str | Node, tuple[Type, set[str]]] = {}
        self._members: dict[tuple[Type, str], Type | None] = {}
        self._callees: dict[Node, list[Function]] = {}
        self._reread = 0

    def spend(self, node: Node) -> None:
        """Counts code that is interpreted again, for another call of it or another pass over a loop."""
        self._reread += node.end_byte - node.start_byte + 100
        if self._reread > MAX_REREAD + 4 * len(self.tree.text):
            raise TooComplex(f"following the file's calls means reading over {MAX_REREAD:,} characters")

    def meet_local_definition(self, node: Node) -> None:
        """Notes the names that a struct, an enum, a `typedef` or a `using` inside a function declares."""
        for part in nodes.descendants(node):
            if part.type in (*nodes.RECORDS, "enum_specifier", "alias_declaration", "enumerator"):
                names = [part.child_by_field_name("name")]
            elif part.type == "type_definition":
                names = list(map(nodes.declared_name, part.children_by_field_name("declarator")))
            else:
                continue
            for name in filter(None, map(self.tree.text_of, names)):
                self._local_words.add(name)
                self._base_types.clear()
                if part.type not in ("enum_specifier", "enumerator"):
                    self._local_types.add(name)

    def last_name(self, node: Node | None) -> str:
        """`a::b<T>` gives "b"."""
        return self.tree.text_of(nodes.last_name(node))

    def is_type(self, name: str) -> bool:
        return name in self._type_names or name in self._local_types or is_built_in(name)

    @cached_property
    def addressed(self) -> set[str]:
        """The names that follow an `&` somewhere."""
        return set(re.findall(r"(?<!&)&[\s(]*(\w+)", self.tree.text))

    @cached_property
    def has_destructors(self) -> bool:
        return bool(re.search(r"~\s*\w+\s*\(", self.tree.text))

    def callees(self, callee: Node, name: str) -> list[Function]:
        """The definitions that a call with no object may mean."""
        if name not in self.symbols.by_name:
            return []
        if callee not in self._callees:
            self._callees[callee] = self.symbols.callees(callee)
        return self._callees[callee]

    def methods(self, owner: Type, name: str) -> list[Function]:
        found = self.symbols.member(owner.record, name, Function) if owner.record else []
        return [method for method in _only(Function, found) if method.body]

    def constructors(self, type: Type) -> list[Function]:
        return [each for each in type.record.constructors if each.body] if type.record else []

    def lineage(self, type: Type) -> list[Type]:
        """A struct, and then those that it derives from."""
        bases = self.symbols.lineage(type.record)[1:] if type.record else []
        return [type, *(Type(base.name, symbol=base) for base in bases)]

    def member_type(self, owner: Type, name: str) -> Type | None:
        """None for a static member, which is a variable of its own."""
        if (record := owner.record) is None:
            return None
        key = (owner.plain, name)
        if key not in self._members:
            found = _only(Variable, self.symbols.member(record, name, Variable))
            member = next((each for each in reversed(found) if "static" not in each.specifiers), None)
            evaluator = self.unit.evaluator()
            self._members[key] = evaluator.member_type(owner, member).without_const if member else None
        return self._members[key]

    def outside_functions(self, name: str, at: Node) -> Variable | Enumerator | None:
        """The variable or the enumerator that a name means, where it is no local variable's."""
        named = [each for each in self.symbols.by_name.get(name, ()) if _is_static(each)]
        if name in self._local_words or len({each.qualified_name for each in named[:50]}) > 1:
            found = self.symbols.resolve(self.symbols.parts_of(at), at, (Variable, Enumerator))
            named = [each for each in found if _is_static(each)] or named
        last = named[-1] if named else None
        return last if isinstance(last, Variable | Enumerator) else None

    def base_type(self, declaration: Node) -> tuple[Type, set[str]]:
        """Returns the type that a declaration's names share, and its specifiers."""
        declarator = declaration.child_by_field_name("declarator")
        end = declarator.start_byte if declarator else declaration.end_byte
        spelling = self.tree.source_map.text[self.tree.start_of(declaration) : end]
        known = self._base_types.get(spelling) or self._base_types.get(declaration)
        if known is None:
            type = self.unit.evaluator().base_type(declaration).without_const
            known = type, self.tree.specifiers(declaration)
            self._base_types[spelling if self._means_one_type(spelling) else declaration] = known
        return known

    def named_type(self, node: Node | None) -> Type:
        return self.unit.evaluator().named_type(node).without_const

    def _means_one_type(self, spelling: str) -> bool:
        """Whether these words give the same type wherever they stand."""
        words = _WORD.findall(spelling)
        if "{" in spelling or not self._local_words.isdisjoint(words):
            return False
        kinds = (Record, Alias, Enumeration, Redirection, TemplateParameter)
        for word in words:
            named = _only(kinds, self.symbols.by_name.get(word, ()))
            if len(named) > 1 and not all(isinstance(each, TemplateParameter) for each in named):
                return False
        # A template's arguments may name local constants.
        return "<" not in spelling or self._type_names.isdisjoint(words)


def _only(kinds: type[_Symbol] | tuple[type[_Symbol], ...], symbols: Iterable[Symbol]) -> list[_Symbol]:
    return [symbol for symbol in symbols if isinstance(symbol, kinds)]


def _is_static(symbol: Symbol) -> bool:
    """Whether it is an enumerator, or a variable that belongs to no object and to no call."""
    if not isinstance(symbol, Variable):
        return isinstance(symbol, Enumerator)
    return not symbol.is_local and (symbol.owner is None or "static" in symbol.specifiers)
