"""Indexes a program's declarations, and looks names up as C++ does: by scope, with namespaces."""

from collections.abc import Iterator, Sequence
from threading import RLock
from typing import TypeVar

from tree_sitter import Node

from inspector.frontend import nodes
from inspector.frontend.symbols import (
    Alias,
    Block,
    Enumeration,
    Enumerator,
    Function,
    Namespace,
    Record,
    Redirection,
    Scope,
    Symbol,
    TemplateParameter,
    Variable,
    parameters_of,
)
from inspector.frontend.syntax import Syntax
from inspector.frontend.tree import Tree

Wanted = type[Symbol] | tuple[type[Symbol], ...]
_Scope = TypeVar("_Scope", bound=Scope)
_Template = tuple[TemplateParameter, ...]

_CONTAINERS = {"translation_unit", "declaration_list", "field_declaration_list", "linkage_specification"}
_CONTAINERS |= {"friend_declaration", "condition_clause", "init_statement"}
_BLOCKS = {"compound_statement", "case_statement", "for_statement", "for_range_loop", "if_statement"}
_BLOCKS |= {"while_statement", "switch_statement", "lambda_expression", "function_definition"}
_DECLARATIONS = ("declaration", "field_declaration", "type_definition", "for_range_loop")
#: Aliases and `using` directives that are followed for one name. They can form a circle.
_MOST_HOPS = 200


class SymbolTable:
    """Namespaces and structs are indexed at once, and a function's blocks when a name is sought in them.

    A scope has its members only while the table lives. Raises TooComplex.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.file_scope = Scope("", tree, tree.root, None)
        #: The definitions outside function bodies, in the order of the source.
        self.functions: list[Function] = []
        #: The functions outside structs that are only declared. Names are never looked up among these.
        self.prototypes: list[Function] = []
        #: What stands directly in the file or in a namespace, besides functions and structs.
        self.top_level: list[Syntax] = []
        #: Everything that is declared outside function bodies, by its last name.
        self.by_name: dict[str, list[Symbol]] = {}
        self._scopes: dict[Node, Scope] = {}
        self._definitions: dict[Node, Function] = {}
        self._opened: dict[Node, Scope | None] = {}
        self._lock = RLock()  # The checks and the build ask from different threads.
        self._is_complete = False
        nodes.refuse_deep(tree.root)
        self._index([tree.root], self.file_scope)
        self._is_complete = True

    def __del__(self) -> None:
        """Scopes and their members make cycles, which would keep the tree until the next full collection."""
        for inner in (self.file_scope, *self._scopes.values()):
            for scope in (inner, *inner.outer_scopes()):
                scope.names, scope.opened = {}, []

    # Looking names up.

    def lookup(self, name: str, at: Node, wanted: Wanted = Symbol) -> list[Symbol]:
        """What an unqualified name means at a place. There are several for overloads."""
        return self._lookup(name, at, wanted, iter(range(_MOST_HOPS)))

    def resolve(self, parts: Sequence[str], at: Node, wanted: Wanted = Symbol) -> list[Symbol]:
        """The same for `a::b::c`, given as its parts. The first is "" for a name that begins with `::`."""
        return self._resolve(parts, at, wanted, iter(range(_MOST_HOPS)))

    def member(self, scope: Scope, name: str, wanted: Wanted = Symbol) -> list[Symbol]:
        """What a name means inside a struct with its bases, or inside a namespace."""
        return self._member(scope, name, wanted, iter(range(_MOST_HOPS)))

    def callees(self, callee: Node) -> list[Function]:
        """The definitions that the name in a call or a launch may mean."""
        parts = self.parts_of(callee)
        named = [each for each in self.by_name.get(parts[-1], ()) if isinstance(each, Function) and each.body]
        if not named or (len(parts) == 1 and all(each.outer is self.file_scope for each in named)):
            return named
        visible = self.resolve(parts, callee, Function)
        # C++ also looks in the namespaces of the arguments' types.
        return [each for each in named if each in visible or (len(parts) == 1 and self._takes_own_type(each))]

    def members_of(self, scope: Scope) -> Iterator[Symbol]:
        """All that `member` can find."""
        for each in self._with_opened(scope, iter(range(_MOST_HOPS))):
            for named in list(each.names.values()):
                yield from named

    def visible_at(self, node: Node) -> Iterator[Symbol]:
        """All that `lookup` can find at a place, from the inside out."""
        members = (symbol for scope in self.scopes_around(node) for symbol in self.members_of(scope))
        return (symbol for symbol in members if _is_visible(symbol, node))

    def lineage(self, record: Record) -> list[Record]:
        """A struct and those that it derives from."""
        scopes = self._with_opened(record, iter(range(_MOST_HOPS)))
        return [scope for scope in scopes if isinstance(scope, Record)]

    def parts_of(self, name: Node, tree: Tree | None = None) -> list[str]:
        """`["a", "b", "c"]` for `a::b<T>::c`."""
        text_of = (tree or self.tree).text_of
        return ["".join(text_of(nodes.last_name(part)).split()) for part in nodes.name_parts(name)]

    def scopes_around(self, node: Node) -> list[Scope]:
        """From the inside out."""
        scopes = {self.file_scope: None}
        for outer in nodes.ancestors(self.tree.root, node):
            scope = self._scopes.get(outer)
            if scope is None:
                if outer.type not in _BLOCKS:
                    continue
                scope = self._block(outer, next(reversed(scopes)))
            # `namespace a::b {` and `void a::S::f() {` open more scopes than one.
            entered = []
            while scope and scope not in scopes:
                entered.append(scope)
                scope = scope.outer
            scopes.update(dict.fromkeys(reversed(entered)))
        return list(reversed(scopes))

    def defined_by(self, specifier: Node) -> Scope | None:
        """The struct or the enum whose definition this is."""
        if specifier not in self._scopes:
            self.scopes_around(specifier)
        return self._scopes.get(specifier)

    def function_at(self, node: Node) -> Function | None:
        """The outermost function whose definition holds a node."""
        path = (*nodes.ancestors(self.tree.root, node), node)
        return next(filter(None, map(self._definitions.get, path)), None)

    def variables_of(self, declaration: Node) -> list[Variable]:
        scope = self.scopes_around(declaration)[0]
        names = map(nodes.declared_name, declaration.children_by_field_name("declarator"))
        symbols = (symbol for name in names for symbol in scope.names.get(self.tree.text_of(name), ()))
        return [symbol for symbol in symbols if isinstance(symbol, Variable) and symbol.node == declaration]

    def _lookup(self, name: str, at: Node, wanted: Wanted, hops: Iterator[int]) -> list[Symbol]:
        later: list[Symbol] = []
        for scope in self.scopes_around(at):
            if not (name in scope.names or scope.opened or scope.opened_by_name):
                continue
            found = self._member(scope, name, wanted, hops, at)
            if earlier := [each for each in found if _is_visible(each, at)]:
                return earlier
            # Prototypes and forward declarations are not indexed, so a definition may follow its use.
            later = later or [each for each in found if not each.is_local]
        return later

    def _resolve(self, parts: Sequence[str], at: Node, wanted: Wanted, hops: Iterator[int]) -> list[Symbol]:
        if len(parts) == 1:
            return self._lookup(parts[0], at, wanted, hops)
        scope = self._scope_named(parts[:-1], at, hops)
        return self._member(scope, parts[-1], wanted, hops) if scope else []

    def _scope_named(self, parts: Sequence[str], at: Node, hops: Iterator[int]) -> Scope | None:
        if parts == [""]:
            return self.file_scope
        if next(hops, None) is None:
            return None
        found = self._resolve(parts, at, (Scope, Alias), hops)
        for symbol in found:
            if isinstance(symbol, Scope):
                return symbol
        alias = found[0] if found else None
        if isinstance(alias, Alias) and alias.typed and (type := alias.typed.child_by_field_name("type")):
            return self._scopes.get(type) or self._scope_named(self.parts_of(type), type, hops)
        return None

    def _member(
        self, scope: Scope, name: str, wanted: Wanted, hops: Iterator[int], at: Node | None = None
    ) -> list[Symbol]:
        found: list[Symbol] = []
        # Only what stands outside functions can be reached through another scope, or a local enum's names.
        is_elsewhere = scope.opened or (scope.opened_by_name and name in self.by_name)
        for each in self._with_opened(scope, hops, at) if is_elsewhere else [scope]:
            for symbol in each.names.get(name, ()):
                if not isinstance(symbol, Redirection):
                    found += [symbol] if isinstance(symbol, wanted) else []
                elif symbol.target and next(hops, None) is not None:
                    found += self._resolve(self.parts_of(symbol.target), symbol.target, wanted, hops)
            if found and isinstance(scope, Record):
                break  # A member hides those of the bases.
        return found

    def _with_opened(self, scope: Scope, hops: Iterator[int], at: Node | None = None) -> Iterator[Scope]:
        scopes = [scope]
        for each in scopes:
            yield each
            named = (self._opened_by(name, hops) for name in each.opened_by_name if _counts(name, each, at))
            scopes += [
                other for other in dict.fromkeys((*each.opened, *named)) if other and other not in scopes
            ]

    def _opened_by(self, name: Node, hops: Iterator[int]) -> Scope | None:
        """The scope that a `using namespace` or a base's name stands for."""
        with self._lock:
            if name not in self._opened:
                self._opened[name] = None  # Looking the name up comes by here again.
                self._opened[name] = self._scope_named(self.parts_of(name), name, hops)
            return self._opened[name]

    def _takes_own_type(self, function: Function) -> bool:
        scope = function.outer
        if not isinstance(scope, Namespace):
            return False
        types = (parameter.written_type for parameter in function.parameters)
        return any(type and self.member(scope, type.name, (Record, Enumeration)) for type in types)

    # Indexing.

    def _block(self, node: Node, outer: Scope) -> Scope:
        with self._lock:
            if node not in self._scopes:
                function = self._definitions.get(node)
                scope = Block("", self.tree, node, function.outer if function else outer)
                if node.type in ("function_definition", "lambda_expression"):
                    for parameter in (
                        function.parameters if function else parameters_of(self.tree, node, outer)
                    ):
                        self._add(parameter, scope)
                elif node.type == "for_range_loop":
                    self._declaration(node, scope, ())
                else:
                    self._index(node.named_children, scope)
                self._scopes[node] = scope
            return self._scopes[node]

    def _index(self, children: list[Node], outermost: Scope) -> None:
        pending: list[tuple[Node, Scope, _Template]] = [(node, outermost, ()) for node in reversed(children)]
        while pending:
            node, scope, template = pending.pop()
            kind, inside = node.type, []
            if kind in _CONTAINERS or (kind == "ERROR" and self._holds_declarations(node)):
                inside = node.named_children
            elif kind == "template_declaration":
                template, inside = (*template, *self._template(node, scope)), node.named_children[1:]
            elif kind == "namespace_definition":
                scope, inside = self._namespace(node, scope), node.named_children[-1:]
            elif kind == "function_definition":
                self._function(node, scope, template)
            elif kind in nodes.RECORDS and (body := node.child_by_field_name("body")):
                scope, inside = self._record(node, scope, template), [body]
            elif kind == "enum_specifier":
                self._enumeration(node, scope)
            else:
                is_statement = kind in _BLOCKS or kind == "expression_statement"
                inside = [] if is_statement else self._declaration(node, scope, template)
                if not (self._is_complete or isinstance(scope, Record)):
                    self.top_level.append(Syntax(self.tree, node))
            pending += [(child, scope, template) for child in reversed(inside)]

    def _holds_declarations(self, error: Node) -> bool:
        """Half-typed code can leave whole functions inside what the grammar could not read."""
        return error == self.tree.root or any(nodes.descendants(error, ("function_definition",)))

    def _add(self, symbol: Symbol, scope: Scope) -> None:
        scope.names.setdefault(symbol.name, []).append(symbol)
        if not self._is_complete:
            self.by_name.setdefault(symbol.name, []).append(symbol)

    def _reopened(self, kind: type[_Scope], name: str, scope: Scope) -> _Scope | None:
        return next((symbol for symbol in scope.names.get(name, ()) if isinstance(symbol, kind)), None)

    def _template(self, node: Node, outer: Scope) -> list[TemplateParameter]:
        scope = self._scopes[node] = Block("", self.tree, node, outer)
        parameters = []
        for declared in nodes.operands(node.child_by_field_name("parameters")):
            is_nested = declared.type == "template_template_parameter_declaration"
            inner = declared.named_children[-1] if is_nested else declared
            if "type_parameter" in inner.type:
                name = next(iter(inner.named_children), None)
                name = None if name == inner.child_by_field_name("default_type") else name
            else:
                name = nodes.declared_name(inner)
            parameters.append(TemplateParameter(self.tree.text_of(name), self.tree, declared, scope))
            self._add(parameters[-1], scope)
        return parameters

    def _namespace(self, node: Node, scope: Scope) -> Scope:
        for name in "".join(self.tree.text_of(node.child_by_field_name("name")).split()).split("::"):
            inner = self._reopened(Namespace, name, scope)
            if inner is None:
                self._add(inner := Namespace(name, self.tree, node, scope), scope)
                scope.opened += [inner] if not name or node.children[0].type == "inline" else []
            scope = inner
        self._scopes[node] = scope
        return scope

    def _declared_in(self, definition: Node, name: Node | None, scope: Scope) -> tuple[str, Scope]:
        """A definition's own name, and the scope that it belongs to, which `a::S::f` may say."""
        if name is None:
            return "", scope
        *outer, last = self.parts_of(name)
        return last, (outer and self._scope_named(outer, definition, iter(range(_MOST_HOPS)))) or scope

    def _function(self, node: Node, scope: Scope, template: _Template) -> None:
        if (declared := nodes.declared_name(node)) is None:
            return
        if node.parent and isinstance(scope, Record) and node.parent.type == "friend_declaration":
            scope = scope.outer or scope
        name, scope = self._declared_in(node, declared, scope)
        function = self._definitions[node] = Function(name, self.tree, node, scope, template)
        self._add(function, scope)
        if not self._is_complete and function.body:
            self.functions.append(function)

    def _record(self, node: Node, scope: Scope, template: _Template) -> Record:
        name, scope = self._declared_in(node, node.child_by_field_name("name"), scope)
        record = self._reopened(Record, name, scope) if name else None
        if record:
            record.is_specialised = True
        else:
            own = tuple(p for p in template if p.outer and p.outer.node == node.parent)
            self._add(record := Record(name, self.tree, node, scope, template_parameters=own), scope)
        if node.parent and node.parent.type == "type_definition":
            record.typedef_name = self.tree.text_of(nodes.declared_name(node.parent))
        for clause in node.named_children:
            if clause.type == "base_class_clause":
                record.opened_by_name += [
                    base for base in clause.named_children if base.type != "access_specifier"
                ]
        self._scopes[node] = record
        return record

    def _enumeration(self, node: Node, scope: Scope) -> None:
        if (body := node.child_by_field_name("body")) is None:
            return
        name = self.tree.text_of(node.child_by_field_name("name"))
        enumeration = self._scopes[node] = Enumeration(name, self.tree, node, scope)
        self._add(enumeration, scope)
        is_scoped = node.children[1].type in ("class", "struct")
        explicit, step = None, 0
        for each in body.named_children:
            if value := each.child_by_field_name("value"):
                explicit, step = value, 0
            name = self.tree.text_of(each.child_by_field_name("name"))
            enumerator = Enumerator(name, self.tree, each, enumeration, explicit, step)
            self._add(enumerator, enumeration)
            if not is_scoped:
                scope.names.setdefault(name, []).append(enumerator)
            step += 1

    def _declaration(self, node: Node, scope: Scope, template: _Template) -> list[Node]:
        """Adds its names, and gives the struct or the enum that it defines on the way, if any."""
        tree, kind = self.tree, node.type
        if kind == "alias_declaration" and (typed := node.child_by_field_name("type")):
            name, declarator = (
                tree.text_of(node.child_by_field_name("name")),
                typed.child_by_field_name("declarator"),
            )
            own = tuple(p for p in template if p.outer and p.outer.node == node.parent)
            self._add(Alias(name, tree, node, scope, own, typed, declarator), scope)
        elif kind == "using_declaration" and node.children[1].type in ("namespace", "enum"):
            scope.opened_by_name += node.named_children[-1:]
        elif kind in ("using_declaration", "namespace_alias_definition") and node.named_children:
            name, target = tree.text_of(nodes.last_name(node.named_children[0])), node.named_children[-1]
            self._add(Redirection(name, tree, node, scope, target), scope)
        if kind not in _DECLARATIONS:
            return []
        type = node.child_by_field_name("type")
        for declarator in node.children_by_field_name("declarator"):
            name = tree.text_of(nodes.last_name(nodes.declared_name(declarator)))
            if kind == "type_definition":
                self._add(Alias(name, tree, node, scope, (), node, declarator), scope)
            # The grammar reads `dim3 block(SIZE)` as a prototype, which in a function it seldom is.
            elif (
                isinstance(scope, Block)
                or not nodes.declares_function(declarator)
                or tree.text_of(type) == "dim3"
            ):
                self._add(Variable(name, tree, node, scope, declarator), scope)
            elif isinstance(scope, Record):
                self._add(Function(name, tree, node, scope, template), scope)
            else:
                self.prototypes.append(Function(name, tree, node, scope, template))
        return [type] if type and type.child_by_field_name("body") else []


def _is_visible(symbol: Symbol, at: Node) -> bool:
    """A struct's members can be used anywhere in it. Other names count from their declaration on."""
    if isinstance(symbol, Function) or symbol.owner:
        return True
    declarator = symbol.declarator if isinstance(symbol, Variable | Alias) else None
    return (declarator or symbol.node).start_byte <= at.start_byte


def _counts(name: Node, scope: Scope, at: Node | None) -> bool:
    """A `using namespace` holds from where it stands on."""
    return at is None or isinstance(scope, Record) or name.end_byte <= at.start_byte
