"""Calls to the user's functions, methods and lambdas, which are read in place."""

import re
from abc import abstractmethod

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import POINTER, REFERENCE, Memory, Place, Type
from inspector.checks.facts.trace import Event, Frame
from inspector.checks.facts.values import BLOCK, UNKNOWN, Value, varies_of
from inspector.checks.interpreter.builtins import Builtins
from inspector.checks.interpreter.program import Function, Program
from inspector.checks.interpreter.storage import Block
from inspector.frontend import walk

_CASTS = ("static_cast", "reinterpret_cast", "const_cast", "bit_cast")
_TAKES_REFERENCES = re.compile(r"(?:\w*::)*(?:swap|exchange|tie|ref)\b")
_SYNCHRONISING = re.compile(r"sync|barrier|fence|atomic")


class Calls(Builtins):
    def __init__(self, program: Program, node: Node) -> None:
        super().__init__(program, node)
        self.running: list[Node] = []
        self.returns = Type()

    @abstractmethod
    def run(self, node: Node | None) -> None: ...

    @abstractmethod
    def run_body(self, definition: Node) -> None: ...

    def call(self, node: Node) -> Value | Place:
        callee = node.child_by_field_name("function")
        arguments = walk.arguments(node)
        if callee is None or (node.named_child_count > 2 and "<<<" in self.text_of(node)):
            return self.values.zero
        if (
            callee.type == "identifier"
            and not self.local(name := self.text_of(callee))
            and not self.program.is_type(name)
        ):
            return self._call_function(callee, name, arguments, node)
        name = walk.callee_name(self.program.parsed, node)
        if callee.type == "field_expression":
            return self._call_method(self.as_place(self.owner(callee)), name, arguments, node)
        if name in _CASTS and arguments:
            return self.cast(next(iter(_template_arguments(callee)), None), arguments[0])
        if name in ("forward", "move") and callee.type == "qualified_identifier" and len(arguments) == 1:
            return self.evaluate(arguments[0])
        if type := self.parenthesised_type(callee):
            return self.construct(type, arguments, node)
        if callee.type == "primitive_type" or name == "atomic_ref" or self.program.is_type(name):
            return self.construct(self.program.named_type(callee, self.size), arguments, node)
        if callee.type in ("lambda_expression", "call_expression") or self.local(name):
            return self._call_method(self.place(callee), "operator()", arguments, node)
        return self._call_function(callee, name, arguments, node)

    def _call_function(self, callee: Node, name: str, arguments: list[Node], node: Node) -> Value | Place:
        if self.this and (methods := self.program.methods(self.this.type.name, name)):
            return self._call(methods, self.this, arguments, node) or self._unseen(arguments, node)
        # A home-made atomicAdd or atomicMax means what the built-in one does. Its body is checked apart.
        if not self._is_wrapper(name) and (result := self.atomic_function(name, arguments, node)):
            return result
        scope = self.program.last_name(callee.child_by_field_name("scope")) if self.program.records else ""
        candidates = self.program.methods(scope, name) or self.program.functions.get((None, name), [])
        if name in ("memcpy", "__builtin_memcpy") and not candidates and self._copy_bits(arguments, node):
            return self.values.unknown()
        return (
            self._call(candidates, None, arguments, node)
            or self.builtin(name, arguments, node)
            or self._unseen(arguments, node)
        )

    def _copy_bits(self, arguments: list[Node], node: Node) -> bool:
        """`memcpy(&bits, &number, …)` between two of the thread's variables is a cast."""
        ends = [self.local(text[1:]) for text in map(self.text_of, arguments[:2]) if text.startswith("&")]
        places = [self.whole(end) for end in ends if end and end.is_simple and not end.type.layers]
        if len(places) == 2:
            self.write(places[0], self.values.apply("convert", "bits", (self.read(places[1], node),)), node)
        return len(places) == 2

    def _is_wrapper(self, name: str) -> bool:
        """Whether the user's function only happens to have an atomic's name, as `atomic_load` in CUDA may."""
        is_cudas = name[6:7].isupper()
        return (None, name) in self.program.functions and not is_cudas

    def _call_method(self, owner: Place, name: str, arguments: list[Node], node: Node) -> Value | Place:
        result = self.call_operator(owner, name, arguments, node) or self.atomic_method(
            owner, name, arguments, node
        )
        if result:
            return result
        if owner.memory.space == "private":
            held = self.read(owner, node)
            if held in self.closures:
                return self._call_lambda(held, arguments, node)
            if result := self.group_method(held, name, node):
                for argument in arguments:
                    self.value(argument)
                return result
            self.let_escape(held)
        owner.memory.escaped = True
        self.emit(Event("opaque", node))
        return self._unseen(arguments, node)

    def call_operator(
        self, owner: Place, name: str, arguments: list[Node], node: Node
    ) -> Value | Place | None:
        return self._call(self.program.methods(owner.type.name, name), owner, arguments, node)

    def _unseen(self, arguments: list[Node], node: Node) -> Value:
        """A call to code that is not here. It may synchronise, and write whatever it is handed."""
        given = []
        for argument in arguments:
            result = self.evaluate(argument)
            if isinstance(result, Place) and result.memory.space == "shared":
                by_reference = _TAKES_REFERENCES.match(self.text, node.start_byte)
                result.memory.escaped |= bool(by_reference or result.type.name[:1].isupper())
            given.append(result if isinstance(result, Value) else self.read(result, argument))
            self.let_escape(given[-1])
        is_arithmetic = any(value.floating for value in given) or self.text.startswith("__", node.start_byte)
        pointers = [value.place for value in given if value.op == "address" and value.place]
        for place in pointers:
            if place.memory.space == "private":
                self.write(place, self.values.unknown(), node)
        is_statement = self.text[node.end_byte : node.end_byte + 8].lstrip().startswith(";")
        reaches_others = any(
            p.memory.space != "private" or p.type.name in self.program.records for p in pointers
        ) or any(v.op == "group" for v in given)
        if reaches_others or (is_statement and not pointers and self._stands_alone(node)):
            self.emit(Event("opaque", node))
        elif is_arithmetic and given and not pointers:
            return self.values.apply("call", "", tuple(given), any(value.floating for value in given))
        return self.values.fresh("derived", tuple(given)).varying_with(UNKNOWN | varies_of(given) & BLOCK)

    def _stands_alone(self, node: Node) -> bool:
        return node.parent is not None and node.parent.type in ("expression_statement", "ERROR")

    def _call(
        self, candidates: list[Function], this: Place | None, arguments: list[Node], node: Node
    ) -> Value | Place | None:
        fitting = [function for function in candidates if function.accepts(len(arguments))]
        if not fitting:
            return None
        given = [self.evaluate(argument) for argument in arguments]
        function = self._best(fitting, given, node)
        if this and "virtual" in function.words:
            self._other_code(node)
        callee = node.child_by_field_name("function")
        result = self.enter(function, this, given, node, self._template_constants(function, callee))
        if isinstance(result, Value) and (returns := self._chosen_return_type(function, callee)):
            return self.converted(result, returns, function.name)
        return result

    def _best(self, fitting: list[Function], given: list[Value | Place], node: Node) -> Function:
        """Between specialisations and namespaces it is a guess, which must not hide a barrier or a fence."""
        if len(fitting) == 1:
            return fitting[0]
        scores = [self._suitability(function, given) for function in fitting]
        equals = [function for function, score in zip(fitting, scores, strict=True) if score == max(scores)]
        bodies = (self.text_of(function.node.child_by_field_name("body")) for function in equals)
        if len({frozenset(_SYNCHRONISING.findall(body)) for body in bodies}) > 1:
            self._other_code(node)
        return equals[0]

    def _chosen_return_type(self, function: Function, callee: Node | None) -> Type | None:
        """The type that a call such as `bits_as<int>(x)` names for its result."""
        listed = function.template and function.template.child_by_field_name("parameters")
        returns = self.text_of(function.node.child_by_field_name("type"))
        for parameter, argument in zip(walk.operands(listed), _template_arguments(callee), strict=False):
            if self.text_of(parameter).split()[-1:] == [returns] and argument.type == "type_descriptor":
                return self.program.type_of(argument, argument.child_by_field_name("declarator"), self.size)
        return None

    def _suitability(self, function: Function, given: list[Value | Place]) -> int:
        score = 2 * ("__device__" in function.words)
        for parameter, argument in zip(function.parameters, given, strict=False):
            _, wanted = self.program.parameter(parameter, self.size)
            wanted = wanted.inner if wanted.is_reference else wanted
            if isinstance(argument, Value) and argument.op == "address" and argument.place:
                offered = replace(argument.place.type, layers=(POINTER,))
            else:
                offered = (
                    argument.type
                    if isinstance(argument, Place)
                    else Type("float" if argument.floating else "int")
                )
            score += (wanted.name == offered.name) + 2 * (bool(wanted.layers) == bool(offered.layers))
        return score

    def _template_constants(self, function: Function, callee: Node | None) -> dict[str, Memory]:
        listed = function.template and function.template.child_by_field_name("parameters")
        given = _template_arguments(callee) if listed else []
        names = {}
        for position, parameter in enumerate(walk.operands(listed)):
            if name := self.text_of(walk.declared_name(parameter)):
                argument = given[position] if position < len(given) else None
                argument = argument and (argument.child_by_field_name("type") or argument)
                names[name] = self.variable(
                    name, Type(), self.value(argument) if argument else self.values.named(name)
                )
        return names

    def bind(self, name: str, type: Type, given: Value | Place | None, node: Node) -> Memory:
        """Makes a variable or parameter that starts as `given`."""
        if isinstance(given, Place) and not type.layers and type.name not in self.program.records:
            if type.name == "auto" and given.type.atomic:
                type = replace(given.type, layers=(REFERENCE,))
            elif type.name == "auto" or (given.type.name in self.program.records and not given.type.layers):
                type = Type(given.type.name) if not given.type.layers else type
        if type.is_reference and given is not None:
            return self.variable(name, type, self.address(self.as_place(given, type.inner)), node)
        return self.variable(name, type, self.read(given, node) if isinstance(given, Place) else given, node)

    def _parameters(
        self, parameters: list[Node], given: list[Value | Place], node: Node
    ) -> dict[str, Memory]:
        names = {}
        arguments = walk.arguments(node)
        for position, parameter in enumerate(parameters):
            name, type = self.program.parameter(parameter, self.size)
            argument = (
                given[position]
                if position < len(given)
                else self.value(parameter.child_by_field_name("default_value"))
            )
            at = arguments[position] if position < len(arguments) else node
            names[name] = self.bind(name, type, argument, at)
            names[name].declaration = parameter
        return names

    def enter(
        self,
        function: Function,
        this: Place | None,
        given: list[Value | Place],
        node: Node,
        constants: dict[str, Memory] | None = None,
    ) -> Value | Place:
        function.called = True
        if function.node in self.running:
            return self._other_code(node)
        names = {**(constants or {}), **self._parameters(function.parameters, given, node)}
        returns = self.program.type_of(
            function.node, function.node.child_by_field_name("declarator"), self.size
        )
        return self._inline(function.name, function.node, [Block(names)], this, returns, node)

    def _call_lambda(self, closure: Value, arguments: list[Node], node: Node) -> Value | Place:
        definition, visible, this = self.closures[closure]
        if definition in self.running:
            return self._other_code(node)
        declarator = definition.child_by_field_name("declarator")
        parameters = walk.operands(declarator and declarator.child_by_field_name("parameters"))
        names = self._parameters(parameters, [self.evaluate(argument) for argument in arguments], node)
        blocks = [*(Block(block.names) for block in visible), Block(names)]
        return self._inline("a lambda", definition, blocks, this, Type(), node)

    def _inline(
        self, name: str, definition: Node, blocks: list[Block], this: Place | None, returns: Type, node: Node
    ) -> Value | Place:
        self.program.spend(definition)
        self.deeper()
        outer = self.blocks, self.this, self.frame, self.returns
        self.blocks, self.this, self.returns = blocks, this, returns
        self.frame = Frame(node, self.frame)
        self.running.append(definition)
        base, since, first_own = self.guard, len(self.jumps), self.variables_made
        self.run_body(definition)
        returned = self.jumps[since:]
        del self.jumps[since:]
        self.running.pop()
        self.blocks, self.this, self.frame, self.returns = outer
        self.nesting -= 1

        paths = [*(jump.path for jump in returned), self.here()]
        paths = [path.forgetting(first_own) for path in paths]
        results = [*(jump.value or self.values.zero for jump in returned), self.values.zero]
        result = self.merge(paths, base, node, results) or self.values.unknown()
        if not returns.layers and self.program.methods(returns.name, f"~{returns.name}"):
            return self.as_place(result, returns)  # So that `auto guard = …` knows its destructor.
        return self.pointee(result, name) if returns.is_reference else result


def _template_arguments(callee: Node | None) -> list[Node]:
    while callee and callee.type in ("qualified_identifier", "field_expression"):
        callee = callee.child_by_field_name("name") or callee.child_by_field_name("field")
    is_template = callee is not None and callee.type.startswith("template_")
    return walk.operands(callee.child_by_field_name("arguments")) if callee and is_template else []
