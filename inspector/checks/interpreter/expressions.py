"""Evaluates expressions. An rvalue gives a `Value`, and an lvalue gives a `Place`."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol

from tree_sitter import Node

from inspector.checks.facts.memory import Place
from inspector.checks.facts.trace import Event
from inspector.checks.facts.uniformity import (
    ATOMIC_RESULT,
    UNKNOWN,
)
from inspector.checks.facts.values import Value
from inspector.checks.interpreter.environment import Environment
from inspector.checks.interpreter.storage import Storage
from inspector.frontend.arithmetic import integer
from inspector.frontend.limits import MAX_NESTING
from inspector.frontend.nodes import declarators, operands
from inspector.frontend.symbols import Function
from inspector.frontend.types import Type

Result = Value | Place

_POSITIONS = {
    "threadIdx": "thread_idx",
    "blockIdx": "block_idx",
    "blockDim": "block_dim",
    "gridDim": "grid_dim",
}
_NUMBERED = {"s0": "x", "s1": "y", "s2": "z", "s3": "w"}
_UPDATES = {"+": "add", "-": "sub", "&": "and", "|": "or", "^": "xor"}
_SPELT_OUT = {"and": "&&", "or": "||", "not": "!", "not_eq": "!=", "xor": "^", "bitand": "&", "bitor": "|"}


class Calls(Protocol):
    """What the evaluator needs for the expressions that run the user's functions."""

    def call(self, node: Node) -> Result: ...
    def construct(self, type: Type, arguments: list[Node], node: Node) -> Result: ...
    def call_member(self, owner: Place, name: str, arguments: list[Node], node: Node) -> Result | None: ...
    def inline(self, function: Function, this: Place | None, given: list[Result], node: Node) -> Result: ...


class Evaluator:
    def __init__(self, storage: Storage, environment: Environment, calls: Calls) -> None:
        self.storage, self.environment, self._calls = storage, environment, calls
        self._graph, self._values, self._types = storage.graph, storage.values, storage.types
        self._program = storage.program
        self._text, self.text_of = storage.program.tree.text, storage.program.tree.text_of
        #: The numbers and built-in indices met so far, by their spelling.
        self._literals: dict[str, Value] = {}

    def evaluate(self, node: Node | None) -> Result:
        if node is None:
            return self._values.unknown()
        if (kind := node.type) == "identifier":
            return self._name(node)
        environment = self.environment
        environment.nesting += 1
        if environment.nesting > MAX_NESTING:
            environment.deeper()
        result: Result = self._BY_NODE_TYPE.get(kind, Evaluator._other)(self, node)
        environment.nesting -= 1
        return result

    def value(self, node: Node | None) -> Value:
        # Most expressions are a name or a number, which need no dispatch.
        if node is not None and (end := node.end_byte) - (start := node.start_byte) < 24:
            text = self._text[start:end]
            if known := self._literals.get(text):
                return known
            memory = self.environment.local(text)
            if memory and memory.is_scalar:
                return self._graph.current(memory)
        result = self.evaluate(node)
        if isinstance(result, Value):
            return result
        return self.storage.read(result, node or self._graph.events[0].node)

    def place(self, node: Node | None) -> Place:
        return self.storage.as_place(self.evaluate(node))

    def address_of(self, node: Node | None) -> Value:
        return self._graph.address(self.place(node))

    def dereference(self, node: Node | None) -> Place:
        return self.storage.pointee(self.value(node), self.text_of(node))

    def owner(self, field: Node) -> Result:
        """Returns the object before a `.` or a `->`."""
        base = field.child_by_field_name("argument")
        is_arrow = self.text_of(field.child_by_field_name("operator")) == "->"
        return self.dereference(base) if is_arrow else self.evaluate(base)

    def cast(self, descriptor: Node | None, operand: Node | None) -> Result:
        if descriptor is None:
            return self.value(operand)
        type = self._types.of(descriptor)
        if type.is_reference:
            return self.storage.pointee(self.storage.converted(self.address_of(operand), type, ""))
        return self.storage.converted(self.value(operand), type, self.text_of(operand))

    def parenthesised_type(self, node: Node | None) -> Type | None:
        if node is None or node.type != "parenthesized_expression":
            return None
        name = self.text_of(node)[1:-1].strip()
        is_type = self._program.is_type(name) and not self.environment.local(name)
        return self._types.named(node.named_child(0)) if is_type else None

    def _name(self, node: Node) -> Result:
        name, environment = self._text[node.start_byte : node.end_byte], self.environment
        if memory := environment.local(name):
            return self.storage.place_of(memory)
        if ":" in name:
            name = self._program.last_name(node)
        if environment.this and self._types.field(environment.this.type, name):
            return self.storage.member(environment.this, name, node)
        if name in _POSITIONS:
            return self._values.position_vector(_POSITIONS[name])
        if name == "warpSize":
            return self._values.constant(32)
        return self.storage.place_of(environment.at_file_scope(name, node) or environment.undeclared(name))

    def _number(self, node: Node) -> Value:
        text = self._text[node.start_byte : node.end_byte]
        if (number := integer(text)) is None:
            return self._literals.setdefault(text, self._values.apply("real", text, (), True))
        return self._literals.setdefault(text, self._values.constant(number))

    def _literal(self, node: Node) -> Value:
        if node.type in ("true", "false", "null"):
            return self._values.constant(node.type == "true")
        return self._values.named(self.text_of(node))

    def _this(self, node: Node) -> Value:
        return self._graph.address(self.environment.this) if self.environment.this else self._values.unknown()

    def _last_of(self, node: Node) -> Result:
        results = [self.evaluate(part) for part in operands(node)]
        return results[-1] if results else self._values.unknown()

    def _subscript(self, node: Node) -> Result:
        base = node.child_by_field_name("argument")
        indices = operands(node.child_by_field_name("indices"))
        owner = self.evaluate(base)
        if isinstance(owner, Place):
            result = not owner.type.layers and self._calls.call_member(owner, "operator[]", indices, node)
            if result:
                return result
            type, is_private = owner.type, owner.memory.space == "private"
            owner = self.storage.read(owner, base or node)
            is_given = owner.op == "address" or (owner.op in ("name", "field") and not owner.varies & UNKNOWN)
            if is_private and type.name not in ("", "auto") and not (type.layers or type.symbol or is_given):
                # A local variable of a type that is not declared here may well be a small matrix.
                self.storage.let_escape(*map(self.value, indices))
                return self.storage.as_place(self._values.unknown(), type.plain)
        index = self.value(indices[0] if indices else None)
        if index.op == "address":
            owner, index = index, owner
        first = owner.target or self.storage.pointee(owner, self.text_of(base))
        return self.storage.offset(first, "+", index)

    def _field(self, node: Node) -> Result:
        base = node.child_by_field_name("argument")
        name = self.text_of(node.child_by_field_name("field"))
        if name in ("x", "y", "z") and (op := _POSITIONS.get(self.text_of(base))):
            return self._literals.setdefault(self.text_of(node), self._values.position(op, "xyz".index(name)))
        owner = self.owner(node)
        if isinstance(owner, Value):
            return self.storage.member_value(owner, _NUMBERED.get(name, name))
        is_record = owner.type.record is not None
        return self.storage.member(owner, name if is_record else _NUMBERED.get(name, name), node)

    def _pointer(self, node: Node) -> Result:
        operand = node.child_by_field_name("argument")
        return self.address_of(operand) if self._text[node.start_byte] == "&" else self.dereference(operand)

    def _unary(self, node: Node) -> Value:
        operand = self.value(node.child_by_field_name("argument"))
        symbol = self._text[node.start_byte]
        if symbol in "!n":
            return self._values.negation(operand)
        if symbol == "~":
            return self._values.binary("^", operand, self._values.constant(-1))
        return self._values.binary(symbol, self._values.zero, operand)

    def _binary(self, node: Node) -> Result:
        left, symbol, right = _sides(node)
        symbol = _SPELT_OUT.get(symbol, symbol)
        if symbol in ("*", "&", "-") and self.parenthesised_type(left):
            # The grammar cannot tell `(T)*p` from a product.
            if symbol == "-":
                return self._values.binary("-", self._values.zero, self.value(right))
            return self.address_of(right) if symbol == "&" else self.dereference(right)
        first = self.value(left)
        if symbol in ("&&", "||"):
            return self._short_circuit(symbol, first, right, node)
        return self._arithmetic(symbol, first, self.value(right))

    def _arithmetic(self, symbol: str, a: Value, b: Value) -> Value:
        values = self._values
        if symbol in ("+", "-") and (a.op == "address") != (b.op == "address"):
            pointer, amount = (a, b) if a.op == "address" else (b, a)
            return self._graph.address(self.storage.offset(self.storage.pointee(pointer), symbol, amount))
        if a.op == b.op == "address" and a.place and b.place and a.place.in_same_array(b.place):
            return values.binary(symbol, a.place.last_index, b.place.last_index)
        if a.op == b.op == "vector" and len(a.args) == len(b.args) and symbol in ("+", "-", "*", "/"):
            pairs = zip(a.args, b.args, strict=True)
            return values.apply("vector", "", tuple(values.binary(symbol, *pair) for pair in pairs))
        return values.binary(symbol, a, b)

    def _short_circuit(self, symbol: str, first: Value, right: Node | None, node: Node) -> Value:
        graph, goes_on = self._graph, symbol == "&&"
        if first.op == "const":
            return self.value(right) if bool(first.number) == goes_on else self._values.constant(not goes_on)
        start = graph.here()
        graph.assume(start, first, goes_on, node)
        assumed = graph.tail
        result = self._values.binary(symbol, first, self.value(right))
        if graph.tail is assumed and start.tail and graph.state == start.state:
            # The right side had no effect, so the graph needs no fork.
            graph.events.pop()
            start.tail.successors.pop()
            graph.tail, graph.guard = start.tail, start.guard
        else:
            self._bind_outcome(result, node)
            evaluated = graph.here()
            graph.assume(start, first, not goes_on, node)
            self._bind_outcome(result, node)
            graph.merge([evaluated, graph.here()], start.guard, node)
        return result

    def _bind_outcome(self, result: Value, node: Node) -> None:
        """Paths may agree on `held || !won` for different reasons, which are forgotten where they merge."""
        if self._graph.tail and result.varies & ATOMIC_RESULT:
            self._graph.emit(Event("join", node)).bindings = [(result, result)]

    def _conditional(self, node: Node) -> Value:
        graph, condition = self._graph, self.value(node.child_by_field_name("condition"))
        start, paths, results = graph.here(), [], []
        for truth, name in ((True, "consequence"), (False, "alternative")):
            graph.assume(start, condition, truth, node)
            if graph.tail:
                results.append(self.value(node.child_by_field_name(name)))
                paths.append(graph.here())
        return graph.merge(paths, start.guard, node, results) or self._values.unknown()

    def _assignment(self, node: Node) -> Value:
        left, symbol, right = _sides(node)
        value = self.value(right)
        if symbol[:-1]:
            return self._update(left or node, self.place(left), symbol[:-1], value, node)[1]
        if left and left.type == "identifier":
            self.environment.declare_on_assignment(self.text_of(left), left)
        return self.storage.write(self.place(left), value, node)

    def _increment(self, node: Node) -> Value:
        operand = node.child_by_field_name("argument")
        is_prefix = self._text.startswith(("++", "--"), node.start_byte)
        symbol = self._text[node.start_byte if is_prefix else node.end_byte - 1]
        before, after = self._update(operand or node, self.place(operand), symbol, self._values.one, node)
        return after if is_prefix else before

    def _update(
        self, left: Node, place: Place, symbol: str, operand: Value, node: Node
    ) -> tuple[Value, Value]:
        """Does a compound assignment or an increment, and returns the values before and after it."""
        if place.type.atomic and not place.type.layers:
            access = self.storage.atomic(node, place, _UPDATES.get(symbol, "add"), operand, order="acq_rel")
            old = access.result or operand
            return old, self._values.binary(symbol, old, operand)
        if self._types.is_record(place.type):
            name = f"operator{symbol}{symbol if node.type == 'update_expression' else '='}"
            if overloads := self._program.methods(place.type, name):
                self._calls.inline(overloads[0], place, [operand], node)
                return self._values.unknown(), self._values.unknown()
        old = self.storage.read(place, left)
        return old, self.storage.write(place, self._arithmetic(symbol, old, operand), node)

    def _cast(self, node: Node) -> Result:
        return self.cast(node.child_by_field_name("type"), node.child_by_field_name("value"))

    def _compound_literal(self, node: Node) -> Result:
        named = node.child_by_field_name("type")
        type = self._types.named(named and (named.child_by_field_name("type") or named))
        return self._calls.construct(type, operands(node.child_by_field_name("value")), node)

    def _mistaken_parameter(self, node: Node) -> Result:
        """The grammar reads `Guard held(locks[i]);` as the prototype of a function."""
        result = self.evaluate(node.child_by_field_name("type"))
        declarator = node.child_by_field_name("declarator")
        for layer in reversed(list(declarators(declarator))) if declarator else ():
            if layer.type != "abstract_array_declarator":
                return self._values.unknown()
            first = self.storage.pointee(self.storage.as_value(result, node), self.text_of(node))
            result = self.storage.offset(first, "+", self.value(layer.child_by_field_name("size")))
        return result

    def _lambda(self, node: Node) -> Value:
        closure, environment = self._values.fresh("lambda"), self.environment
        environment.closures[closure] = (node, list(environment.scopes), environment.this)
        return closure

    def _other(self, node: Node) -> Value:
        parts = tuple(map(self.value, operands(node)))
        self.storage.let_escape(*parts)
        if node.type == "initializer_list":
            return parts[0] if len(parts) == 1 else self._values.apply("call", "{}", parts)
        return self._graph.opaque(node) if node.is_error else self._values.fresh("call", parts, UNKNOWN)

    _BY_NODE_TYPE: ClassVar[dict[str, Callable[[Any, Node], Result]]] = {
        **dict.fromkeys(("identifier", "qualified_identifier", "type_identifier"), _name),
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
        "update_expression": _increment,
        "cast_expression": _cast,
        "compound_literal_expression": _compound_literal,
        "lambda_expression": _lambda,
        "call_expression": lambda self, node: self._calls.call(node),
    }


def _sides(node: Node) -> tuple[Node | None, str, Node | None]:
    children = node.children
    if len(children) == 3:
        return children[0], children[1].type, children[2]
    left, operator, right = map(node.child_by_field_name, ("left", "operator", "right"))
    return left, operator.type if operator else "", right
