"""Variables, as they are declared inside functions and outside them."""

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import Memory, Place, Type
from inspector.checks.facts.values import Value
from inspector.checks.interpreter.objects import Objects
from inspector.checks.interpreter.program import with_declarator
from inspector.checks.interpreter.storage import Block
from inspector.frontend import walk

_LISTS = ("argument_list", "initializer_list", "parameter_list")
_DYNAMIC = "extern __shared__"


class Declarations(Objects):
    def declare(self, node: Node) -> Memory | None:
        """Gives the last variable that a declaration makes."""
        named = node.child_by_field_name("type")
        if named and named.type.endswith("_specifier") and named.child_by_field_name("body"):
            self.program.index(named)
        base, words = self.program.base_type(node, self.size)
        memory = None
        for declarator in node.children_by_field_name("declarator"):
            name = self.text_of(walk.declared_name(declarator))
            type = with_declarator(base, declarator, self.size)
            memory = self._in_memory(name, type, words, node)
            if memory is None:
                memory = self._own(name, type, _initialiser(node, declarator), node)
            self.blocks[-1].names[name] = memory
        return memory

    def _in_memory(self, name: str, type: Type, words: set[str], node: Node) -> Memory | None:
        """A variable that is not the thread's own. In `__local int *p`, only what `p` points to is local."""
        in_cuda = "__shared__" in words or "__device__" in words or "__constant__" in words
        space = type.space if in_cuda or all(layer >= 0 for layer in type.layers) else None
        if space is None and ("static" not in words or words & {"const", "constexpr"}):
            return None
        # Every extern array starts at the same address, and a helper's array is the same in every call.
        key = _DYNAMIC if "extern" in words and space == "shared" else f"{name} at {node.start_byte}"
        if key in self.outside and self.outside[key].type != type:
            self.outside[key].escaped = True
            key = f"{name} at {node.start_byte}"
        memory = self.outside.setdefault(
            key, Memory(name, space or "global", replace(type, space=None), node)
        )
        memory.escaped |= "extern" in words and key != _DYNAMIC
        return memory

    def _own(self, name: str, type: Type, initialiser: Node | None, node: Node) -> Memory:
        listed = initialiser is not None and initialiser.type in _LISTS
        arguments = walk.operands(initialiser) if listed else []
        given: Value | Place | None = None
        if type.name in self.program.records and not type.layers and (listed or initialiser is None):
            memory = self.variable(name, type, None, node)
            self.initialise(self.whole(memory), arguments, node)
        else:
            if listed and not type.is_array:
                given = (
                    self.evaluate(arguments[0])
                    if len(arguments) == 1
                    else self.construct(type, arguments, node)
                )
            elif initialiser:
                given = self.evaluate(initialiser)
                if isinstance(given, Value) and given.label == "{}":
                    given = self.elements(given.args)
            memory = self.bind(name, type, given, initialiser or node)
            if not name and memory.initial:  # A structured binding, whose names are not followed.
                self.let_escape(memory.initial)
            memory.declaration = node
        if not memory.type.layers and memory.type.name in self.program.records:
            self.blocks[-1].objects.append(self.whole(memory))
        return memory

    def declared_outside(self, name: str) -> Memory | None:
        if name in self.program.enumerators:
            explicit, step = self.program.enumerators[name]
            return self._constant(name, Type(), explicit, step)
        if not (declared := self.program.variables.get(name)):
            return None
        node, declarator = declared
        self.outside[name] = self.variable(name, Type(), self.values.unknown())
        base, words = self.program.base_type(node, self.size)
        type = with_declarator(base, declarator, self.size)
        initialiser = _initialiser(node, declarator) or node.child_by_field_name("default_value")
        if initialiser and not type.layers and words & {"const", "constexpr", "constant"}:
            return self._constant(name, type, initialiser, 0)
        self.outside[name] = self._in_memory(name, type, words, node) or Memory(name, "global", type, node)
        return self.outside[name]

    def _constant(self, name: str, type: Type, initialiser: Node | None, step: int) -> Memory:
        memory = self.outside[name] = self.variable(name, type, self.values.named(name))
        memory.serial = 0
        inner, self.blocks = self.blocks, [Block()]
        value = self.value(initialiser) if initialiser else self.values.zero
        self.blocks = inner
        if not value.varies:
            memory.initial = self.values.binary("+", value, self.values.constant(step))
        return memory


def _initialiser(declaration: Node, declarator: Node) -> Node | None:
    if declarator.type == "function_declarator":
        return declarator.child_by_field_name("parameters")
    return declarator.child_by_field_name("value") or declaration.child_by_field_name("value")
