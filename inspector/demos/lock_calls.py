"""Writes the calls to a user's lock, by working out what each of its parameters wants."""

import re
from typing import Literal, NamedTuple

from tree_sitter import Node

from inspector.demos.lock_routines import (
    LOOPS,
    LockRoutines,
    Routine,
    class_name,
    class_named,
    is_callable,
    template_types,
)
from inspector.frontend import walk
from inspector.frontend.parse import Parsed
from inspector.model.errors import InspectorError

#: The zeroed bytes that each lock has, as `Guarded.lock` in the demo's section.cuh and section.cl.
LOCK_BYTES = 256

_THREAD_NAME = re.compile(r"(?:^|_)(?:[tg]?idx?|thread|owner|me|self|who)(?:_|$)|[a-z]Id|^thread", re.ASCII)
#: A macro's body such as `atomic_cmpxchg(lock, 0, 1)`, which its user puts in `while (LOCK(lock));`.
_ONE_ATTEMPT = re.compile(
    r"[(\s]*(?P<negated>!)?[(\s]*atom(?:ic)?_?(?:cmpxchg|xchg|CAS|Exch)\s*\([^;=]*\)(?P<compared>\s*==\s*0[)\s]*)?"
)
_SCALARS = ("primitive_type", "sized_type_specifier")


class LockCalls(NamedTuple):
    """Statements on `inspector_words`, which is the lock's memory."""

    prepare: str
    #: Takes the lock, evaluates INSPECTOR_SECTION, and releases it if that was true.
    passage: str
    #: False where the lock is a variable of the file's own, of which there is only one.
    uses_words: bool
    #: The struct whose fields `prepare` sets.
    opened: list[Node]


class _Parameter(NamedTuple):
    name: str
    kind: Literal["pointer", "object", "private", "value", "callable"]
    #: What a pointer points to, and otherwise its own type.
    type: str


def write_calls(parsed: Parsed, routines: LockRoutines, file: str) -> LockCalls:
    return _Writer(parsed, routines, file).calls()


class _Writer:
    def __init__(self, parsed: Parsed, routines: LockRoutines, file: str) -> None:
        self._parsed, self._routines, self._file = parsed, routines, file
        self._entering = self._parameters(routines.enter)
        leaving = self._parameters(routines.release) if routines.release else []
        by_value = {parameter.name for parameter in leaving if parameter.kind == "value"}
        #: Variables of the thread's own, which acquire fills in and release is given.
        self._own = {one.name: one.type for one in self._entering if one.kind == "private"}
        self._own |= {
            one.name: one.type for one in self._entering[1:] if one.name in by_value and one.kind != "value"
        }
        self._words = [one.name for one in self._entering if self._is_shared(one)]
        self._returned = parsed.text_of(routines.enter.node.child_by_field_name("type"))
        self._has_token = (
            self._returned not in ("", "void", "bool")
            and "try" not in routines.enter.name.lower()
            and any(one.kind == "value" and one.name not in self._own for one in leaving)
        )
        self._slot_bytes = (
            LOCK_BYTES >> max(len(self._words) + bool(routines.enter.owner) - 1, 0).bit_length()
        )

    def calls(self) -> LockCalls:
        enter, release, init = self._routines
        call = self._call(enter)
        passage = "".join(f"{kind} inspector_own_{name} = 0; " for name, kind in self._own.items())
        if release is None:
            passage += f"{call};"
        else:
            leave = f"if (INSPECTOR_SECTION) {{ {self._call(release)}; }}"
            if self._has_token:
                passage += f"{self._returned} inspector_token = {call}; {leave}"
            elif (success := self._success()) is not None:
                passage += f"if ({success}{call}) {{ {leave} }}"
            else:
                passage += f"{{ {call}; }} {leave}"
        held = [(enter.owner, 0)] if enter.owner else []
        for index, one in enumerate(filter(self._is_shared, self._entering), bool(enter.owner)):
            if definition := class_named(self._parsed, re.split(r"::|\s", one.type.removesuffix("<>"))[-1]):
                held.append((definition, index))
        prepare = "".join(self._construct(definition, index) for definition, index in held)
        if init and (init.owner or any(map(self._is_shared, self._parameters(init))) or not self._words):
            prepare += f"{self._call(init)};"
        return LockCalls(prepare, passage, bool(self._words or enter.owner), [node for node, _ in held])

    def _success(self) -> str | None:
        """For an acquire that tries once and says how it went: what goes before it to test for success."""
        enter = self._routines.enter
        if enter.is_macro:
            body = self._parsed.text_of(enter.node.child_by_field_name("value"))
            once = _ONE_ATTEMPT.fullmatch(body.strip())
            return None if once is None else "!" * (not once["negated"] and not once["compared"])
        waits = any(walk.descendants(enter.node, *LOOPS))
        if self._returned in ("", "void") or (
            waits and self._returned != "bool" and "try" not in enter.name.lower()
        ):
            return None
        returned = [walk.operands(node) for node in walk.descendants(enter.node, "return_statement")]
        # An atomic gives what the lock held before, which is zero where it was free.
        is_old_value = any(
            value.type == "call_expression"
            and walk.callee_name(self._parsed, value).startswith("atom")
            and "compare_exchange" not in walk.callee_name(self._parsed, value)
            for values in returned
            for value in values
        )
        return "!" if is_old_value else ""

    def _is_shared(self, parameter: _Parameter) -> bool:
        return parameter.kind in ("pointer", "object") and parameter.name not in self._own

    def _call(self, routine: Routine) -> str:
        parameters = self._parameters(routine)
        shared = [one.name for one in parameters if self._is_shared(one)]
        order = self._words if set(shared) <= set(self._words) else shared
        arguments = []
        for one in parameters:
            if self._is_shared(one):
                address = self._address(order.index(one.name) + bool(routine.owner), one.type)
                arguments.append(address if one.kind == "pointer" else f"*{address}")
            else:
                arguments.append(self._unshared_argument(routine, one))
        if routine.owner:
            callee = f"{self._address(0, self._qualified_class(routine.owner))}->{routine.name}"
        else:
            callee = self._namespace(routine.node) + routine.name
        return f"{callee}({', '.join(arguments)})"

    def _unshared_argument(self, routine: Routine, parameter: _Parameter) -> str:
        if parameter.kind == "callable":
            return "[&] { INSPECTOR_SECTION; }"
        if parameter.name in self._own:
            return "&" * (parameter.kind in ("pointer", "private")) + f"inspector_own_{parameter.name}"
        if parameter.kind == "value" and routine is self._routines.release and self._has_token:
            return "inspector_token"
        if parameter.kind == "value" and _THREAD_NAME.search(parameter.name):
            return "INSPECTOR_THREAD"
        raise InspectorError(
            f"{self._place(routine)}: there is no telling what to pass to {routine.name} as "
            f"`{parameter.name}`. It can take pointers to the lock's words, a thread's `id`, and in release "
            "what acquire returned. Call it from a function that takes only the lock."
        )

    def _address(self, slot: int, pointee: str) -> str:
        space = "__global " * (self._parsed.api == "opencl")
        return f"(({space}{pointee} *)(inspector_words + {slot * self._slot_bytes}))"

    def _construct(self, definition: Node, slot: int) -> str:
        """Runs what a device can of the struct's set-up, and points its pointers at words of their own."""
        name = self._qualified_class(definition)
        fields = [
            node
            for node in walk.operands(definition.child_by_field_name("body"))
            if node.type == "field_declaration"
        ]
        pointers = [
            self._parsed.text_of(walk.declared_name(declarator))
            for field in fields
            if (kind := field.child_by_field_name("type")) and kind.type in _SCALARS
            for declarator in field.children_by_field_name("declarator")
            if [layer.type for layer in walk.declarators(declarator)]
            == ["pointer_declarator", "field_identifier"]
        ]
        room = self._slot_bytes // 2 if pointers else self._slot_bytes
        if self._parsed.api == "opencl":
            name = (
                "struct " * (definition.parent is None or definition.parent.type != "type_definition") + name
            )
            return f"{{ typedef char the_lock_must_fit_in_{room}_bytes[sizeof({name}) <= {room} ? 1 : -1]; }}"
        lock = self._address(slot, name)
        text = f'static_assert(sizeof({name}) <= {room}, "The lock must fit in {room} bytes."); '
        constructors = [
            function
            for function in walk.descendants(definition, "function_definition", "declaration")
            if self._parsed.text_of(walk.declared_name(function)) == class_name(self._parsed, definition)
        ]
        if not constructors or any(self._is_device_default(function) for function in constructors):
            text += f"new ((void *){lock}) {name}(); "
        for index, field in enumerate(pointers):
            offset = slot * self._slot_bytes + room + index * 16 % room
            text += f"{lock}->{field} = (decltype({lock}->{field}))(inspector_words + {offset}); "
        return text

    def _is_device_default(self, constructor: Node) -> bool:
        needed = [one for one in walk.parameters(constructor) if walk.declared_name(one)]
        return not needed and "__device__" in self._parsed.text_of(constructor).partition("(")[0]

    def _parameters(self, routine: Routine) -> list[_Parameter]:
        if routine.is_macro:
            names = walk.operands(routine.node.child_by_field_name("parameters"))
            return [_Parameter(self._parsed.text_of(name), "pointer", "int") for name in names]
        return [
            self._parameter(routine, node, index)
            for index, node in enumerate(walk.parameters(routine.node))
            if node.type == "parameter_declaration" and self._parsed.text_of(node) != "void"
        ]

    def _parameter(self, routine: Routine, node: Node, index: int) -> _Parameter:
        name = self._parsed.text_of(walk.declared_name(node)) or f"unnamed_{index}"
        written = self._parsed.text_of(node.child_by_field_name("type"))
        if is_callable(self._parsed, routine, node):
            return _Parameter(name, "callable", written)
        layers = {layer.type.removeprefix("abstract_") for layer in walk.declarators(node)}
        spaces = {qualifier.word for qualifier in self._parsed.qualifiers_of(node)}
        if alias := self._pointer_alias(written):
            written, layers = self._parsed.text_of(alias.child_by_field_name("type")), {"pointer_declarator"}
            spaces = {qualifier.word for qualifier in self._parsed.qualifiers_of(alias)}
        pointee = "unsigned" if written in template_types(self._parsed, routine) else written
        if (definition := class_named(self._parsed, written)) and self._parsed.api == "cuda":
            pointee = self._qualified_class(definition)
        if "local" in spaces:
            raise InspectorError(
                f"{self._place(routine)}: `{name}` is in local memory, so it can guard only one work-group, "
                "and this test is across the whole device. Make it __global."
            )
        if layers & {"pointer_declarator", "array_declarator"}:
            is_private = self._parsed.api == "opencl" and "global" not in spaces and index > 0
            return _Parameter(name, "private" if is_private else "pointer", pointee)
        is_object = "reference_declarator" in layers or definition is not None
        return _Parameter(name, "object" if is_object else "value", pointee)

    def _pointer_alias(self, name: str) -> Node | None:
        for alias in walk.descendants(self._parsed.root, "type_definition"):
            is_pointer = any(layer.type == "pointer_declarator" for layer in walk.declarators(alias))
            if is_pointer and self._parsed.text_of(walk.declared_name(alias)) == name:
                return alias
        return None

    def _qualified_class(self, definition: Node) -> str:
        is_template = definition.parent is not None and definition.parent.type == "template_declaration"
        return self._namespace(definition) + class_name(self._parsed, definition) + "<>" * is_template

    def _namespace(self, node: Node) -> str:
        names = []
        while node.parent and (outer := walk.enclosing(node.parent, "namespace_definition")):
            names.append(self._parsed.text_of(outer.child_by_field_name("name")))
            node = outer
        return "".join(f"{name}::" for name in reversed(names) if name)

    def _place(self, routine: Routine) -> str:
        return f"{self._file}:{self._parsed.position(routine.node)[0]}"
