"""The values of expressions, and the places that they name."""

import re
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from tree_sitter import Node

from inspector.checks.facts.memory import Memory, Place, Type
from inspector.checks.facts.trace import Event
from inspector.checks.facts.values import ATOMIC_RESULT, UNKNOWN, Value
from inspector.checks.interpreter.graph import alike, last_index
from inspector.checks.interpreter.program import Function, Program
from inspector.checks.interpreter.storage import Block, Storage
from inspector.frontend.arithmetic import integer
from inspector.frontend.limits import MAX_NESTING, TooComplex
from inspector.frontend.walk import declarators, operands

_POSITIONS = {
    "threadIdx": "thread_idx",
    "blockIdx": "block_idx",
    "blockDim": "block_dim",
    "gridDim": "grid_dim",
}
_NUMBERED = {"s0": "x", "s1": "y", "s2": "z", "s3": "w"}
_UPDATES = {"+": "add", "-": "sub", "&": "and", "|": "or", "^": "xor"}
_SPELT_OUT = {"and": "&&", "or": "||", "not": "!", "not_eq": "!=", "xor": "^", "bitand": "&", "bitor": "|"}
_LOCAL_ID = re.compile(r"t_?id|tx|l_?id|(?:local|thread)_?(?:id|idx|index)", re.IGNORECASE)
_GLOBAL_ID = re.compile(r"g_?id|idx|global_?(?:id|idx|index)", re.IGNORECASE)
_CONSTANT_NAME = re.compile(r"[A-Z][A-Z0-9_]*|(?:memory_order|memory_scope|thread_scope)_\w+")
_NAMES = ("identifier", "qualified_identifier", "type_identifier")


def _sides(node: Node) -> tuple[Node | None, str, Node | None]:
    children = node.children
    if len(children) == 3:
        return children[0], children[1].type, children[2]
    operator = node.child_by_field_name("operator")
    return (
        node.child_by_field_name("left"),
        operator.type if operator else "",
        node.child_by_field_name("right"),
    )


class Expressions(Storage):
    def __init__(self, program: Program, node: Node) -> None:
        super().__init__(program, node)
        self.nesting = 0
        #: The numbers and positions met so far, by their text.
        self._fixed: dict[str, Value] = {}
        self.assumed_indices: list[str] = []
        #: The lambdas met so far, and the names that each can see.
        self.closures: dict[Value, tuple[Node, list[Block], Place | None]] = {}

    @abstractmethod
    def call(self, node: Node) -> Value | Place: ...

    @abstractmethod
    def construct(self, type: Type, arguments: list[Node], node: Node) -> Value | Place: ...

    @abstractmethod
    def call_operator(
        self, owner: Place, name: str, arguments: list[Node], node: Node
    ) -> Value | Place | None: ...

    @abstractmethod
    def enter(
        self, function: Function, this: Place | None, given: list[Value | Place], node: Node
    ) -> Value | Place: ...

    @abstractmethod
    def declared_outside(self, name: str) -> Memory | None: ...

    def deeper(self) -> None:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise TooComplex(f"its statements, expressions and calls nest more than {MAX_NESTING} deep")

    def evaluate(self, node: Node | None) -> Value | Place:
        if node is None:
            return self.values.unknown()
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            self.deeper()
        result: Value | Place = self._READERS.get(node.type, Expressions._other)(self, node)
        self.nesting -= 1
        return result

    def value(self, node: Node | None) -> Value:
        # A short cut: most expressions are a name or a number.
        if node is not None and node.end_byte - node.start_byte < 24:
            text = self.text[node.start_byte : node.end_byte]
            if known := self._fixed.get(text):
                return known
            memory = self.local(text)
            if memory and memory.is_simple:
                return self.state.get(memory) or memory.initial or self.values.zero
        result = self.evaluate(node)
        return result if isinstance(result, Value) else self.read(result, node or self.events[0].node)

    def place(self, node: Node | None) -> Place:
        return self.as_place(self.evaluate(node))

    def as_place(self, result: Value | Place, type: Type | None = None) -> Place:
        """A value that is in no place gets a temporary one."""
        if isinstance(result, Value):
            return self.whole(self.variable("", type or Type(), result))
        return result

    def _name(self, node: Node) -> Value | Place:
        name = self.text[node.start_byte : node.end_byte]
        if memory := self.local(name):
            return self.whole(memory)
        if ":" in name:
            name = self.program.last_name(node)
        if self.this and self.field_type(self.this.type, name):
            return self.member(self.this, name, node)
        if name in _POSITIONS:
            axes = tuple(self.values.position(_POSITIONS[name], axis) for axis in range(3))
            return self.values.apply("vector", "", axes)
        if name == "warpSize":
            return self.values.constant(32)
        return self.whole(self.outside.get(name) or self.declared_outside(name) or self._undeclared(name))

    def _undeclared(self, name: str) -> Memory:
        """What a fragment's name most likely is."""
        if _LOCAL_ID.fullmatch(name) or _GLOBAL_ID.fullmatch(name):
            is_local = _LOCAL_ID.fullmatch(name)
            index = self.values.position("thread_idx", 0) if is_local else self.values.global_id(0)
            memory = self.variable(name, Type(), index)
            self.assumed_indices.append(name)
        elif _CONSTANT_NAME.fullmatch(name) and name not in self.program.addressed:
            memory = self.variable(name, Type(), self.values.named(name))
        else:
            memory = Memory(name, "unknown", Type())
            memory.undeclared = True
        memory.serial = 0
        self.outside[name] = memory
        return memory

    def _number(self, node: Node) -> Value:
        text = self.text[node.start_byte : node.end_byte]
        number = integer(text)
        self._fixed[text] = (
            self.values.apply("real", text, (), True) if number is None else self.values.constant(number)
        )
        return self._fixed[text]

    def _literal(self, node: Node) -> Value:
        if node.type in ("true", "false", "null"):
            return self.values.constant(node.type == "true")
        return self.values.named(self.text_of(node))

    def _this(self, node: Node) -> Value:
        return self.address(self.this) if self.this else self.values.unknown()

    def _last_of(self, node: Node) -> Value | Place:
        """Parentheses and the comma operator."""
        results = [self.evaluate(part) for part in operands(node)]
        return results[-1] if results else self.values.unknown()

    def _subscript(self, node: Node) -> Value | Place:
        base = node.child_by_field_name("argument")
        indices = operands(node.child_by_field_name("indices"))
        owner = self.evaluate(base)
        if isinstance(owner, Place):
            if not owner.type.layers and (result := self.call_operator(owner, "operator[]", indices, node)):
                return result
            owner = self.read(owner, base or node)
        index = self.value(indices[0] if indices else None)
        if index.op == "address":
            owner, index = index, owner
        return self.offset(self._target(owner, base), "+", index)

    def _target(self, pointer: Value, node: Node | None) -> Place:
        return (
            pointer.place
            if pointer.op == "address" and pointer.place
            else self.pointee(pointer, self.text_of(node))
        )

    def _field(self, node: Node) -> Value | Place:
        base = node.child_by_field_name("argument")
        name = self.text_of(node.child_by_field_name("field"))
        if name in ("x", "y", "z") and (position := _POSITIONS.get(self.text_of(base))):
            return self._fixed.setdefault(
                self.text_of(node), self.values.position(position, "xyz".index(name))
            )
        owner = self.owner(node)
        if name in _NUMBERED and (isinstance(owner, Value) or owner.type.name not in self.program.records):
            name = _NUMBERED[name]
        return self.part(owner, name) if isinstance(owner, Value) else self.member(owner, name, node)

    def owner(self, field: Node) -> Value | Place:
        """What stands before a `.`, or is pointed to before a `->`."""
        base = field.child_by_field_name("argument")
        if self.text_of(field.child_by_field_name("operator")) == "->":
            return self._target(self.value(base), base)
        return self.evaluate(base)

    def _pointer(self, node: Node) -> Value | Place:
        operand = node.child_by_field_name("argument")
        if self.text[node.start_byte] == "&":
            return self.address(self.place(operand))
        return self._target(self.value(operand), operand)

    def _unary(self, node: Node) -> Value:
        operand = self.value(node.child_by_field_name("argument"))
        symbol = self.text[node.start_byte]
        if symbol in "!n":
            return self.values.negation(operand)
        if symbol == "~":
            return self.values.binary("^", operand, self.values.constant(-1))
        return self.values.binary(symbol, self.values.zero, operand)

    def _binary(self, node: Node) -> Value | Place:
        left, symbol, right = _sides(node)
        symbol = _SPELT_OUT.get(symbol, symbol)
        if symbol in ("*", "&", "-") and self.parenthesised_type(left):
            # The grammar cannot tell `(T)*p` from a product.
            if symbol == "-":
                return self.values.binary("-", self.values.zero, self.value(right))
            return (
                self.address(self.place(right)) if symbol == "&" else self._target(self.value(right), right)
            )
        first = self.value(left)
        if symbol in ("&&", "||"):
            return self._short_circuit(symbol, first, right, node)
        return self.arithmetic(symbol, first, self.value(right))

    def parenthesised_type(self, node: Node | None) -> Type | None:
        if node is None or node.type != "parenthesized_expression":
            return None
        name = self.text_of(node)[1:-1].strip()
        if self.program.is_type(name) and not self.local(name):
            return self.program.named_type(node.named_child(0), self.size)
        return None

    def arithmetic(self, symbol: str, a: Value, b: Value) -> Value:
        if symbol in ("+", "-") and (a.op == "address") != (b.op == "address"):
            pointer, amount = (a, b) if a.op == "address" else (b, a)
            return self.address(self.offset(self.pointee(pointer, ""), symbol, amount))
        if a.op == b.op == "address" and a.place and b.place and alike(a.place, b.place):
            return self.values.binary(symbol, last_index(a.place), last_index(b.place))
        if a.op == b.op == "vector" and len(a.args) == len(b.args) and symbol in ("+", "-", "*", "/"):
            pairs = zip(a.args, b.args, strict=True)
            return self.values.apply("vector", "", tuple(self.values.binary(symbol, *pair) for pair in pairs))
        return self.values.binary(symbol, a, b)

    def _short_circuit(self, symbol: str, first: Value, right: Node | None, node: Node) -> Value:
        goes_on = symbol == "&&"
        if first.op == "const":
            return self.value(right) if bool(first.number) == goes_on else self.values.constant(not goes_on)
        start = self.here()
        self.assume(start, first, goes_on, node)
        assumed = self.tail
        second = self.value(right)
        result = self.values.binary(symbol, first, second)
        if self.tail is assumed and start.tail and self.state == start.state:
            # Nothing happened on the right, so the graph needs no fork.
            self.events.pop()
            start.tail.successors.pop()
            self.tail, self.guard = start.tail, start.guard
        else:
            self._settle_outcome(result, node)
            evaluated = self.here()
            self.assume(start, first, not goes_on, node)
            self._settle_outcome(result, node)
            self.merge([evaluated, self.here()], start.guard, node)
        return result

    def _settle_outcome(self, result: Value, node: Node) -> None:
        """Paths may agree on `held || !won` for different reasons, which are forgotten where they meet."""
        if self.tail and result.varies & ATOMIC_RESULT:
            self.emit(Event("join", node)).bindings = [(result, result)]

    def _conditional(self, node: Node) -> Value:
        condition = self.value(node.child_by_field_name("condition"))
        start = self.here()
        paths, results = [], []
        for truth, name in ((True, "consequence"), (False, "alternative")):
            self.assume(start, condition, truth, node)
            if self.tail:
                results.append(self.value(node.child_by_field_name(name)))
                paths.append(self.here())
        return self.merge(paths, start.guard, node, results) or self.values.unknown()

    def _assignment(self, node: Node) -> Value:
        left, symbol, right = _sides(node)
        symbol = symbol[:-1]
        value = self.value(right)
        if not symbol and left and left.type == "identifier":
            self._declare_on_assignment(self.text_of(left))
        place = self.place(left)
        return (
            self._update(place, symbol, value, left or node, node)[1]
            if symbol
            else self.write(place, value, node)
        )

    def _declare_on_assignment(self, name: str) -> None:
        """An undeclared name that is set before it is read, and is never pointed to, is the thread's own."""
        known = self.local(name) or name in self.outside or name in self.program.variables
        if not (known or self.this or name in self.program.addressed):
            self.outside[name] = self.variable(name, Type(), self.values.unknown())
            self.outside[name].serial = 0

    def _step(self, node: Node) -> Value:
        operand = node.child_by_field_name("argument")
        prefix = self.text[node.start_byte : node.start_byte + 2] in ("++", "--")
        symbol = self.text[node.start_byte if prefix else node.end_byte - 1]
        return self._update(self.place(operand), symbol, self.values.one, operand or node, node)[prefix]

    def _update(
        self, place: Place, symbol: str, operand: Value, target: Node, node: Node
    ) -> tuple[Value, Value]:
        """The values before and after."""
        if place.type.atomic and not place.type.layers:
            old = self.atomic(node, place, _UPDATES.get(symbol, "add"), operand, True).result or operand
            return old, self.values.binary(symbol, old, operand)
        if place.type.name in self.program.records and not place.type.layers:
            is_step = node.type == "update_expression"
            overloads = self.program.methods(place.type.name, f"operator{symbol}{symbol if is_step else '='}")
            if overloads:
                self.enter(overloads[0], place, [operand], node)
                return self.values.unknown(), self.values.unknown()
        old = self.read(place, target)
        return old, self.write(place, self.arithmetic(symbol, old, operand), node)

    def _cast(self, node: Node) -> Value | Place:
        return self.cast(node.child_by_field_name("type"), node.child_by_field_name("value"))

    def cast(self, descriptor: Node | None, operand: Node | None) -> Value | Place:
        if descriptor is None:
            return self.value(operand)
        type = self.program.type_of(descriptor, descriptor.child_by_field_name("declarator"), self.size)
        if type.is_reference:
            return self.pointee(self.converted(self.address(self.place(operand)), type, ""), "")
        return self.converted(self.value(operand), type, self.text_of(operand))

    def _compound_literal(self, node: Node) -> Value | Place:
        named = node.child_by_field_name("type")
        named = named.child_by_field_name("type") or named if named else None
        type = self.program.named_type(named, self.size)
        return self.construct(type, operands(node.child_by_field_name("value")), node)

    def _mistaken_parameter(self, node: Node) -> Value | Place:
        """The grammar reads `Guard held(locks[i]);` as the prototype of a function."""
        result = self.evaluate(node.child_by_field_name("type"))
        declarator = node.child_by_field_name("declarator")
        for layer in reversed(list(declarators(declarator))) if declarator else ():
            if layer.type != "abstract_array_declarator":
                return self.values.unknown()
            pointer = self.read(result, node) if isinstance(result, Place) else result
            result = self.offset(
                self._target(pointer, node), "+", self.value(layer.child_by_field_name("size"))
            )
        return result

    def _lambda(self, node: Node) -> Value:
        closure = self.values.fresh("lambda")
        self.closures[closure] = (node, list(self.blocks), self.this)
        return closure

    def _other(self, node: Node) -> Value:
        parts = tuple(self.value(part) for part in operands(node))
        for part in parts:
            self.let_escape(part)
        if node.type == "initializer_list":
            return parts[0] if len(parts) == 1 else self.values.apply("call", "{}", parts)
        return self._other_code(node) if node.is_error else self.values.fresh("call", parts, UNKNOWN)

    def _other_code(self, node: Node) -> Value:
        self.emit(Event("opaque", node))
        return self.values.unknown()

    _READERS: ClassVar[dict[str, Callable[[Any, Node], Value | Place]]] = {
        **dict.fromkeys(_NAMES, _name),
        **dict.fromkeys(("true", "false", "null", "char_literal", "string_literal"), _literal),
        **dict.fromkeys(("sizeof_expression", "alignof_expression", "concatenated_string"), _literal),
        **dict.fromkeys(("parenthesized_expression", "comma_expression"), _last_of),
        "number_literal": _number,
        "this": _this,
        "parameter_declaration": _mistaken_parameter,
        "subscript_expression": _subscript,
        "field_expression": _field,
        "pointer_expression": _pointer,
        "unary_expression": _unary,
        "binary_expression": _binary,
        "conditional_expression": _conditional,
        "assignment_expression": _assignment,
        "update_expression": _step,
        "cast_expression": _cast,
        "compound_literal_expression": _compound_literal,
        "lambda_expression": _lambda,
        "call_expression": lambda self, node: self.call(node),
    }
