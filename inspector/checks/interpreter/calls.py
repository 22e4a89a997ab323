"""Resolves calls, and inlines the user's functions, methods, constructors and lambdas."""

import re
from collections.abc import Callable

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import Memory, Place
from inspector.checks.facts.trace import Event, Frame
from inspector.checks.facts.uniformity import (
    BLOCK,
    UNKNOWN,
)
from inspector.checks.facts.values import Value, varies_of
from inspector.checks.interpreter import builtins
from inspector.checks.interpreter.environment import Environment, LexicalScope
from inspector.checks.interpreter.expressions import Evaluator, Result
from inspector.checks.interpreter.storage import Storage
from inspector.frontend import nodes
from inspector.frontend.symbols import Function, TemplateParameter
from inspector.frontend.types import POINTER, REFERENCE, Type

_CASTS = ("static_cast", "reinterpret_cast", "const_cast", "bit_cast")
_TAKES_REFERENCES = re.compile(r"(?:\w*::)*(?:swap|exchange|tie|ref)\b")
_SYNCHRONISING = re.compile(r"sync|barrier|fence|atomic")


class Inliner:
    def __init__(
        self, storage: Storage, environment: Environment, run: Callable[[Node | None], None]
    ) -> None:
        """`run` interprets a statement."""
        self._storage, self._environment, self._run = storage, environment, run
        self._graph, self._values, self._types = storage.graph, storage.values, storage.types
        self._program, self._text_of = storage.program, storage.program.tree.text_of
        self.evaluator = Evaluator(storage, environment, self)
        #: The definitions on the call stack. A recursive call is opaque.
        self._stack: list[Node] = []

    def start(self, function: Function) -> None:
        """Runs a function that has no caller. A kernel's arguments are uniform, and a helper's unknown."""
        storage, values, names = self._storage, self._values, self._environment.scopes[0].names
        names.update(self._template_constants(function, None))
        sites = self._program.unit.launches_of(function) if function.is_kernel else []
        block_axes = dict(frozenset.intersection(*(site.block_arguments for site in sites)) if sites else ())
        for place, parameter in enumerate(function.parameters):
            name, type = parameter.name, self._types.of(parameter.node).decayed
            if place in block_axes:
                initial = values.position("block_dim", block_axes[place])
            elif scope := builtins.GROUP_SCOPES.get(type.name):
                initial = values.apply("group", scope, ())
            else:
                initial = values.named(name, 0 if function.is_kernel else UNKNOWN)
            names[name] = storage.variable(name, type, initial, parameter.node)
        if owner := function.owner:
            self._environment.this = storage.place_of(
                Memory("this", "unknown", Type(owner.name, symbol=owner))
            )
        self._run_definition(function.node)

    def call(self, node: Node) -> Result:
        evaluator, program, is_local = self.evaluator, self._program, self._environment.local
        callee, arguments = node.child_by_field_name("function"), nodes.arguments(node)
        if callee is None or (node.named_child_count > 2 and "<<<" in self._text_of(node)):
            return self._values.zero
        name = self._text_of(callee)
        if callee.type == "identifier" and not (is_local(name) or program.is_type(name)):
            return self._call_function(callee, name, arguments, node)
        name = self._text_of(nodes.last_name(callee))
        if callee.type == "field_expression":
            return self._call_method(self._storage.as_place(evaluator.owner(callee)), name, arguments, node)
        if name in _CASTS and arguments:
            return evaluator.cast(next(iter(nodes.template_arguments(callee)), None), arguments[0])
        if name in ("forward", "move") and callee.type == "qualified_identifier" and len(arguments) == 1:
            return evaluator.evaluate(arguments[0])
        if type := evaluator.parenthesised_type(callee):
            return self.construct(type, arguments, node)
        if callee.type == "primitive_type" or name == "atomic_ref" or program.is_type(name):
            return self.construct(self._types.named(callee), arguments, node)
        if callee.type in ("lambda_expression", "call_expression") or is_local(name):
            return self._call_method(evaluator.place(callee), "operator()", arguments, node)
        return self._call_function(callee, name, arguments, node)

    def _call_function(self, callee: Node, name: str, arguments: list[Node], node: Node) -> Result:
        program, this = self._program, self._environment.this
        if this and (methods := program.methods(this.type, name)):
            return self.call_overload(methods, this, arguments, node) or self._call_opaque(arguments, node)
        call = builtins.Call(self.evaluator, name, arguments, node)
        # A home-made atomicAdd or atomicMax means what the built-in one does, and its body is checked apart.
        # Any other function of the user's only happens to have an atomic's name, as `atomic_load` may.
        overloads = program.callees(callee, name)
        may_be_atomic = not overloads or name[6:7].isupper()
        if may_be_atomic and (result := builtins.atomic_function(call)):
            return result
        if name in ("memcpy", "__builtin_memcpy") and not overloads and self._copy_bits(arguments, node):
            return self._values.unknown()
        inlined = self.call_overload(overloads, None, arguments, node)
        return inlined or builtins.function(call) or self._call_opaque(arguments, node)

    def _copy_bits(self, arguments: list[Node], node: Node) -> bool:
        """`memcpy(&bits, &number, …)` between two private variables is a cast."""
        storage, local = self._storage, self._environment.local
        ends = [local(text[1:]) for text in map(self._text_of, arguments[:2]) if text.startswith("&")]
        places = [storage.place_of(end) for end in ends if end and end.is_scalar and not end.type.layers]
        if len(places) == 2:
            bits = self._values.apply("convert", "bits", (storage.read(places[1], node),))
            storage.write(places[0], bits, node)
        return len(places) == 2

    def _call_method(self, owner: Place, name: str, arguments: list[Node], node: Node) -> Result:
        call = builtins.Call(self.evaluator, name, arguments, node)
        if result := self.call_member(owner, name, arguments, node) or builtins.atomic_method(call, owner):
            return result
        if owner.memory.space == "private":
            held = self._storage.read(owner, node)
            if held in self._environment.closures:
                return self._call_lambda(held, arguments, node)
            if result := builtins.group_method(call, held):
                call.operands()
                return result
            self._storage.let_escape(held)
        owner.memory.escaped = True
        self._graph.emit(Event("opaque", node))
        return self._call_opaque(arguments, node)

    def _call_opaque(self, arguments: list[Node], node: Node) -> Value:
        """A function whose body is not here may synchronise, and may write whatever it is handed."""
        storage, values, text, given = self._storage, self._values, self._program.tree.text, []
        for argument in arguments:
            result = self.evaluator.evaluate(argument)
            if isinstance(result, Place) and result.memory.space == "shared":
                by_reference = _TAKES_REFERENCES.match(text, node.start_byte)
                result.memory.escaped |= bool(by_reference or result.type.name[:1].isupper())
            given.append(storage.as_value(result, argument))
            storage.let_escape(given[-1])
        floating = any(value.floating for value in given)
        pointers = [value.target for value in given if value.target]
        for place in pointers:
            if place.memory.space == "private":
                storage.write(place, values.unknown(), node)
        reaches_others = any(value.op == "group" for value in given) or any(
            place.memory.space != "private" or place.type.record for place in pointers
        )
        may_be_statement = not pointers and text[node.end_byte : node.end_byte + 8].lstrip().startswith(";")
        parent = node.parent if may_be_statement else None
        if reaches_others or (parent and parent.type in ("expression_statement", "ERROR")):
            self._graph.emit(Event("opaque", node))
        elif (floating or text.startswith("__", node.start_byte)) and given and not pointers:
            return values.apply("call", "", tuple(given), floating)
        return values.fresh("derived", tuple(given)).varying_with(UNKNOWN | varies_of(given) & BLOCK)

    def call_member(self, owner: Place, name: str, arguments: list[Node], node: Node) -> Result | None:
        return self.call_overload(self._program.methods(owner.type, name), owner, arguments, node)

    def call_overload(
        self, overloads: list[Function], this: Place | None, arguments: list[Node], node: Node
    ) -> Result | None:
        """Inlines the overload that fits best. It returns None if none takes this many arguments."""
        if not (viable := [function for function in overloads if function.accepts(len(arguments))]):
            return None
        given = [self.evaluator.evaluate(argument) for argument in arguments]
        function, callee = self._best(viable, given, node), node.child_by_field_name("function")
        if this and "virtual" in function.specifiers:
            self._graph.opaque(node)
        result = self.inline(function, this, given, node, self._template_constants(function, callee))
        if isinstance(result, Value) and (type := self._template_return_type(function, callee)):
            return self._storage.converted(result, type, function.name)
        return result

    def _best(self, viable: list[Function], given: list[Result], node: Node) -> Function:
        """A tie is broken by a guess, so the call is opaque if the candidates synchronise differently."""
        if len(viable) == 1:
            return viable[0]
        scores = [self._score(function, given) for function in viable]
        tied = [function for function, score in zip(viable, scores, strict=True) if score == max(scores)]
        bodies = (self._text_of(function.node.child_by_field_name("body")) for function in tied)
        if len({frozenset(_SYNCHRONISING.findall(body)) for body in bodies}) > 1:
            self._graph.opaque(node)
        return tied[0]

    def _score(self, function: Function, given: list[Result]) -> int:
        score = 2 if "__device__" in function.specifiers else 0
        for parameter, argument in zip(function.parameters, given, strict=False):
            _, wanted = self._types.parameter(parameter.node)
            wanted = wanted.inner if wanted.is_reference else wanted
            if isinstance(argument, Place):
                offered = argument.type
            elif argument.target:
                offered = replace(argument.target.type, layers=(POINTER,))
            else:
                offered = Type("float" if argument.floating else "int")
            score += 1 if wanted.name == offered.name else 0
            score += 2 if bool(wanted.layers) == bool(offered.layers) else 0
        return score

    def _template_return_type(self, function: Function, callee: Node | None) -> Type | None:
        """Returns the type that a call such as `bits_as<int>(x)` names for its result."""
        returns = self._text_of(function.node.child_by_field_name("type"))
        pairs = zip(_template_parameters(function), nodes.template_arguments(callee), strict=False)
        for parameter, argument in pairs:
            if parameter.name == returns and argument.type == "type_descriptor":
                return self._types.of(argument)
        return None

    def _template_constants(self, function: Function, callee: Node | None) -> dict[str, Memory]:
        given, names = nodes.template_arguments(callee), {}
        for position, parameter in enumerate(_template_parameters(function)):
            if (name := parameter.name) and not parameter.is_type:
                argument = given[position] if position < len(given) else None
                argument = argument and (argument.child_by_field_name("type") or argument)
                value = self.evaluator.value(argument) if argument else self._values.named(name)
                names[name] = self._storage.variable(name, Type(), value)
        return names

    def bind(self, name: str, type: Type, given: Result | None, node: Node) -> Memory:
        """Makes a variable or parameter that starts as `given`."""
        storage = self._storage
        if isinstance(given, Place) and not type.layers and not type.record:
            if type.name == "auto" and given.type.atomic:
                type = replace(given.type, layers=(REFERENCE,))
            elif (type.name == "auto" and not given.type.layers) or self._types.is_record(given.type):
                type = given.type.plain
        if type.is_reference and given is not None:
            given = self._graph.address(storage.as_place(given, type.inner))
        return storage.variable(name, type, storage.as_value(given, node) if given else None, node)

    def _bind_parameters(self, parameters: list[Node], given: list[Result], node: Node) -> dict[str, Memory]:
        names, arguments = {}, nodes.arguments(node)
        for position, parameter in enumerate(parameters):
            name, type = self._types.parameter(parameter)
            default = parameter.child_by_field_name("default_value")
            argument = given[position] if position < len(given) else self.evaluator.value(default)
            at = arguments[position] if position < len(arguments) else node
            names[name] = self.bind(name, type, argument, at)
            names[name].declaration = parameter
        return names

    def inline(
        self,
        function: Function,
        this: Place | None,
        given: list[Result],
        node: Node,
        constants: dict[str, Memory] | None = None,
    ) -> Result:
        self._program.called.add(function)
        if function.node in self._stack:
            return self._graph.opaque(node)
        parameters = self._bind_parameters([each.node for each in function.parameters], given, node)
        scope = LexicalScope({**(constants or {}), **parameters})
        type = self._types.of(function.node)
        return self._run_frame(function.name, function.node, [scope], this, type, node)

    def _call_lambda(self, closure: Value, arguments: list[Node], node: Node) -> Result:
        definition, visible, this = self._environment.closures[closure]
        if definition in self._stack:
            return self._graph.opaque(node)
        declarator = definition.child_by_field_name("declarator")
        parameters = nodes.operands(declarator and declarator.child_by_field_name("parameters"))
        names = self._bind_parameters(parameters, list(map(self.evaluator.evaluate, arguments)), node)
        scopes = [*(LexicalScope(scope.names) for scope in visible), LexicalScope(names)]
        return self._run_frame("a lambda", definition, scopes, this, Type(), node)

    def _run_frame(
        self, name: str, code: Node, scopes: list[LexicalScope], this: Place | None, type: Type, node: Node
    ) -> Result:
        """Runs a function or lambda in a new call frame, and merges the paths that return from it."""
        graph, environment, zero = self._graph, self._environment, self._values.zero
        self._program.spend(code)
        environment.deeper()
        outer = environment.scopes, environment.this, environment.return_type, graph.frame
        environment.scopes, environment.this, environment.return_type = scopes, this, type
        graph.frame = Frame(node, graph.frame)
        base, since, last_outer = graph.guard, len(graph.jumps), self._storage.last_serial
        self._run_definition(code)
        returned = graph.jumps[since:]
        del graph.jumps[since:]
        environment.scopes, environment.this, environment.return_type, graph.frame = outer
        environment.nesting -= 1

        paths = [*(jump.path for jump in returned), graph.here()]
        paths = [path.without_variables_after(last_outer) for path in paths]
        results = [*(jump.value or zero for jump in returned), zero]
        result = graph.merge(paths, base, node, results) or self._values.unknown()
        if not type.layers and self._program.methods(type, f"~{type.name}"):
            return self._storage.as_place(result, type)  # This tells `auto guard = …` its destructor.
        return self._storage.pointee(result, name) if type.is_reference else result

    def _run_definition(self, definition: Node) -> None:
        self._stack.append(definition)
        if this := self._environment.this:
            lists = (child for child in definition.named_children if child.type == "field_initializer_list")
            for initialiser in (each for child in lists for each in nodes.operands(child)):
                if len(parts := nodes.operands(initialiser)) > 1:
                    name = self._program.last_name(parts[0])
                    self._initialise_member(this, name, nodes.operands(parts[-1]), initialiser)
        self._run(definition.child_by_field_name("body"))
        self._stack.pop()

    def construct(self, type: Type, arguments: list[Node], node: Node) -> Result:
        """Evaluates `T(…)` or `T{…}`."""
        storage = self._storage
        if type.atomic and type.is_reference and arguments:
            return replace(self.evaluator.place(arguments[0]), type=type.inner)
        if self._types.is_record(type):
            place = storage.place_of(storage.variable("", type, None))
            self.initialise(place, arguments, node)
            return place
        given = tuple(map(self.evaluator.value, arguments))
        if len(given) == 1:
            return storage.converted(given[0], type, self._text_of(arguments[0]))
        storage.let_escape(*given)
        is_vector = type.name.endswith(str(len(given)))
        return self._values.apply("vector" if is_vector else "call", type.name, given)

    def initialise(self, place: Place, arguments: list[Node], node: Node) -> None:
        """Runs a struct's constructor, or fills in its members in order."""
        record = place.type.record
        if self.call_overload(self._program.constructors(place.type), place, arguments, node):
            return
        for member, argument in zip(record.fields if record else (), arguments, strict=False):
            if argument.type == "initializer_pair":  # .member = value
                member = self._text_of(argument.child_by_field_name("designator")).lstrip(". ")
                argument = argument.child_by_field_name("value") or argument
            type = self._types.field(place.type, member)
            if type and self._types.is_record(type) and argument.type == "initializer_list":
                inner = self._storage.member(place, member, argument)
                self.initialise(inner, nodes.operands(argument), argument)
            else:
                self._initialise_member(place, member, [argument], argument)

    def _initialise_member(self, owner: Place, name: str, arguments: list[Node], node: Node) -> None:
        """Initialises a member, or the base class of that name."""
        storage, evaluator, type = self._storage, self.evaluator, self._types.field(owner.type, name)
        if type is None:
            bases = self._program.lineage(owner.type)[1:]
            if base := next((base for base in bases if base.name == name), None):
                self.initialise(replace(owner, type=base), arguments, node)
            return
        member = Place(owner.memory, (*owner.path, name), type)
        if not type.layers and (constructors := self._program.constructors(type)):
            given = list(map(evaluator.evaluate, arguments))
            if len(given) == 1 and isinstance(given[0], Place) and given[0].type.name == type.name:
                storage.write(member, storage.read(given[0], node), node)
            elif viable := [each for each in constructors if each.accepts(len(given))]:
                self.inline(self._best(viable, given, node), member, given, node)
        elif arguments:
            evaluate = evaluator.address_of if type.is_reference else evaluator.value
            storage.write(member, evaluate(arguments[0]), arguments[0])


def _template_parameters(function: Function) -> list[TemplateParameter]:
    """Those that a call can give, which leaves out its struct's."""
    listed = function.template_parameters
    return [each for each in listed if each.outer and each.outer.node.end_byte == function.node.end_byte]
