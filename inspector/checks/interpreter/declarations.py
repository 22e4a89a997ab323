"""The lifetimes of local variables: their declarations, and their destructors."""

from tree_sitter import Node

from inspector.checks.facts.memory import Memory, Place
from inspector.checks.facts.values import Value
from inspector.checks.interpreter.calls import Inliner
from inspector.checks.interpreter.environment import Environment, LexicalScope
from inspector.checks.interpreter.expressions import Result
from inspector.checks.interpreter.storage import Storage
from inspector.frontend import nodes
from inspector.frontend.types import Type, with_declarator

_LISTS = ("argument_list", "initializer_list", "parameter_list")


class Declarations:
    def __init__(self, storage: Storage, environment: Environment, inliner: Inliner) -> None:
        self._storage, self._environment, self._inliner = storage, environment, inliner
        self._program, self._types = storage.program, storage.types

    def declare(self, node: Node) -> Memory | None:
        """Makes a declaration's variables, and returns the last."""
        named = node.child_by_field_name("type")
        if named and named.type.endswith("_specifier") and named.child_by_field_name("body"):
            self._program.meet_local_definition(named)
        base, words = self._program.base_type(node)
        memory = None
        for declarator in node.children_by_field_name("declarator"):
            name = self._program.tree.text_of(nodes.declared_name(declarator))
            type = with_declarator(base, declarator, self._types.length)
            memory = self._environment.static(name, type, words, node)
            memory = memory or self._private(name, type, nodes.initialiser(node, declarator), node)
            self._environment.scopes[-1].names[name] = memory
        return memory

    def _private(self, name: str, type: Type, initialiser: Node | None, node: Node) -> Memory:
        storage, inliner, evaluate = self._storage, self._inliner, self._inliner.evaluator.evaluate
        listed = initialiser is not None and initialiser.type in _LISTS
        arguments = nodes.operands(initialiser) if listed else []
        given: Result | None = None
        if self._types.is_record(type) and (listed or initialiser is None):
            memory = storage.variable(name, type, None, node)
            inliner.initialise(storage.place_of(memory), arguments, node)
        else:
            if listed and not type.is_array:
                is_copy = len(arguments) == 1
                given = evaluate(arguments[0]) if is_copy else inliner.construct(type, arguments, node)
            elif initialiser:
                given = evaluate(initialiser)
                if isinstance(given, Value) and given.label == "{}":
                    given = storage.array_value(given.args)
            memory = inliner.bind(name, type, given, initialiser or node)
            if not name and memory.initial:  # The names of a structured binding are not followed.
                storage.let_escape(memory.initial)
            memory.declaration = node
        if self._types.is_record(memory.type):
            self._environment.scopes[-1].objects.append(storage.place_of(memory))
        return memory

    def run_destructors(self, scopes: list[LexicalScope]) -> None:
        for scope in reversed(scopes):
            for place in reversed(scope.objects):
                if self._storage.graph.tail and place.memory.declaration and self._program.has_destructors:
                    self._destroy(place, place.memory.declaration)

    def _destroy(self, place: Place, node: Node) -> None:
        """Runs an object's own destructor, and then those of its members and bases."""
        program = self._program
        program.spend(node)
        self._environment.deeper()
        for part in program.lineage(place.type):
            self._inliner.call_overload(program.methods(part, f"~{part.name}"), place, [], node)
            for member in reversed(part.record.fields if part.record else {}):
                type = self._types.field(place.type, member)
                if type and type.record is not part.record and self._types.is_record(type):
                    self._destroy(Place(place.memory, (*place.path, member), type), node)
        self._environment.nesting -= 1
