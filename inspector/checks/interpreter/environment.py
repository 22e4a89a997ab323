"""What each name means where the interpreter now is: a local, a file-scope variable, or a guess."""

import re

from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import Memory, Place
from inspector.checks.facts.values import Value
from inspector.checks.interpreter.storage import Storage
from inspector.frontend.limits import MAX_NESTING, TooComplex
from inspector.frontend.symbols import Enumerator, Symbol, Variable
from inspector.frontend.types import Type, with_declarator

_LOCAL_ID = re.compile(r"t_?id|tx|l_?id|(?:local|thread)_?(?:id|idx|index)", re.IGNORECASE)
_GLOBAL_ID = re.compile(r"g_?id|idx|global_?(?:id|idx|index)", re.IGNORECASE)
_CONSTANT_NAME = re.compile(r"[A-Z][A-Z0-9_]*|(?:memory_order|memory_scope|thread_scope)_\w+")
_DYNAMIC = "extern __shared__"


class LexicalScope(Struct):
    names: dict[str, Memory] = {}
    #: The objects whose destructors run when the scope is left.
    objects: list[Place] = []


class Environment:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._values, self._types = storage, storage.values, storage.types
        self._program = storage.program
        self.scopes = [LexicalScope()]
        self.this: Place | None = None
        self.return_type = Type()
        #: The lambdas met so far, each with the scopes and the `this` that it can see.
        self.closures: dict[Value, tuple[Node, list[LexicalScope], Place | None]] = {}
        self.assumed_indices: list[str] = []
        #: How many statements, expressions and calls are open.
        self.nesting = 0
        #: The variables and enumerators outside functions that have been used so far.
        self._declared: dict[Symbol, Memory] = {}
        #: The names that nothing declares.
        self._guessed: dict[str, Memory] = {}
        #: The memory that is not private, by where it is declared.
        self._statics: dict[str, Memory] = {}

    def deeper(self) -> None:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise TooComplex(f"its statements, expressions and calls nest more than {MAX_NESTING} deep")

    def local(self, name: str) -> Memory | None:
        for scope in reversed(self.scopes):
            if name in scope.names:
                return scope.names[name]
        return None

    def at_file_scope(self, name: str, at: Node) -> Memory | None:
        """Returns a variable or enumerator outside any function, which is made when it is first used."""
        if name in self._guessed:
            return self._guessed[name]
        if not (symbol := self._program.outside_functions(name, at)):
            return None
        if symbol not in self._declared:
            # A placeholder ends the recursion if the declaration refers to itself.
            self._declared[symbol] = self._unscoped(name, Type(), self._values.named(name))
            self._declared[symbol] = self._defined(symbol)
        return self._declared[symbol]

    def _defined(self, symbol: Variable | Enumerator) -> Memory:
        name, node = symbol.name, symbol.node
        if isinstance(symbol, Enumerator):
            return self._constant(name, Type(), symbol.explicit, symbol.step)
        base, words = self._program.base_type(node)
        type, initialiser = with_declarator(base, symbol.declarator, self._types.length), symbol.initialiser
        if initialiser and not type.layers and words & {"const", "constexpr", "constant"}:
            return self._constant(name, type, initialiser.node, 0)
        return self.static(name, type, words, node) or Memory(name, "global", type, node)

    def static(self, name: str, type: Type, words: set[str], node: Node) -> Memory | None:
        """Returns a declaration's memory, unless it is private, as `p` itself is in `__local int *p`."""
        in_cuda = "__shared__" in words or "__device__" in words or "__constant__" in words
        space = type.space if in_cuda or all(layer >= 0 for layer in type.layers) else None
        if space is None and ("static" not in words or words & {"const", "constexpr"}):
            return None
        # Every extern array starts at the same address, and a helper's array is the same in every call.
        key = _DYNAMIC if "extern" in words and space == "shared" else f"{name} at {node.start_byte}"
        if key in self._statics and self._statics[key].type != type:
            self._statics[key].escaped = True
            key = f"{name} at {node.start_byte}"
        new = Memory(name, space or "global", replace(type, space=None), node)
        memory = self._statics.setdefault(key, new)
        memory.escaped |= "extern" in words and key != _DYNAMIC
        return memory

    def undeclared(self, name: str) -> Memory:
        """Guesses what a name is that a pasted fragment does not declare."""
        values = self._values
        if (is_local := _LOCAL_ID.fullmatch(name)) or _GLOBAL_ID.fullmatch(name):
            self.assumed_indices.append(name)
            index = values.position("thread_idx", 0) if is_local else values.global_id(0)
            return self._guessed.setdefault(name, self._unscoped(name, Type(), index))
        if _CONSTANT_NAME.fullmatch(name) and name not in self._program.addressed:
            return self._guessed.setdefault(name, self._unscoped(name, Type(), values.named(name)))
        return self._guessed.setdefault(name, Memory(name, "unknown", Type(), undeclared=True))

    def declare_on_assignment(self, name: str, at: Node) -> None:
        """An undeclared name that is set before it is read, and is never pointed to, is private."""
        known = self.local(name) or name in self._guessed or self._program.outside_functions(name, at)
        if not (known or self.this or name in self._program.addressed):
            self._guessed[name] = self._unscoped(name, Type(), self._values.unknown())

    def _unscoped(self, name: str, type: Type, initial: Value) -> Memory:
        """Makes a private variable that counts as older than every scope and loop."""
        memory = self._storage.variable(name, type, initial)
        memory.serial = 0
        return memory

    def _constant(self, name: str, type: Type, initialiser: Node | None, step: int) -> Memory:
        memory = self._unscoped(name, type, self._values.named(name))
        inner, self.scopes = self.scopes, [LexicalScope()]
        value = self._types.value_of(initialiser) if initialiser else self._values.zero
        self.scopes = inner
        if not value.varies:
            memory.initial = self._values.binary("+", value, self._values.constant(step))
        return memory
