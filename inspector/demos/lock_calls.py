"""Writes the calls to a user's lock, by working out what each of its parameters wants."""

import re
from typing import Literal, NamedTuple

from inspector.demos.lock_rewriting import WAITS
from inspector.demos.lock_routines import LockRoutines, Routine, is_callable
from inspector.frontend.symbols import Function, Record, TemplateParameter, Variable
from inspector.frontend.types import POINTER, is_built_in
from inspector.frontend.unit import TranslationUnit
from inspector.model.errors import InspectorError

#: The zeroed bytes that each lock has, as `Guarded.lock` in the demo's section.cuh and section.cl.
LOCK_BYTES = 256

_THREAD_NAME = re.compile(r"(?:^|_)(?:[tg]?idx?|thread|owner|me|self|who)(?:_|$)|[a-z]Id|^thread", re.ASCII)
#: A macro's body such as `atomic_cmpxchg(lock, 0, 1)`, which its user puts in `while (LOCK(lock));`.
_ONE_ATTEMPT = re.compile(
    r"[(\s]*(?P<negated>!)?[(\s]*atom(?:ic)?_?(?:cmpxchg|xchg|CAS|Exch)\s*\([^;=]*\)(?P<compared>\s*==\s*0[)\s]*)?"
)


class LockCalls(NamedTuple):
    """Statements on `inspector_words`, which is the lock's memory."""

    prepare: str
    #: Takes the lock, evaluates INSPECTOR_SECTION, and releases it if that was true.
    passage: str
    #: False where the lock is a variable of the file's own, of which there is only one.
    uses_words: bool
    #: The struct whose fields `prepare` sets.
    opened: list[Record]


class _Need(NamedTuple):
    """What one of a routine's parameters wants."""

    name: str
    kind: Literal["pointer", "object", "private", "value", "callable"]
    #: What a pointer points to, and otherwise its own type.
    type: str
    record: Record | None = None


def write_calls(unit: TranslationUnit, routines: LockRoutines) -> LockCalls:
    return _CallWriter(unit, routines).calls()


class _CallWriter:
    def __init__(self, unit: TranslationUnit, routines: LockRoutines) -> None:
        self._unit, self._routines = unit, routines
        self._entering = self._parameters(routines.enter)
        leaving = self._parameters(routines.release) if routines.release else []
        by_value = {parameter.name for parameter in leaving if parameter.kind == "value"}
        #: Variables of the thread's own, which acquire fills in and release is given.
        self._own = {one.name: one.type for one in self._entering if one.kind == "private"}
        self._own |= {
            one.name: one.type for one in self._entering[1:] if one.name in by_value and one.kind != "value"
        }
        self._words = [one.name for one in self._entering if self._is_shared(one)]
        self._returned = routines.enter.function.returns if routines.enter.function else ""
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
            held += [(one.record, index)] if one.record else []
        prepare = "".join(self._construct(record, index) for record, index in held)
        if init and (init.owner or any(map(self._is_shared, self._parameters(init))) or not self._words):
            prepare += f"{self._call(init)};"
        return LockCalls(prepare, passage, bool(self._words or enter.owner), [record for record, _ in held])

    def _success(self) -> str | None:
        """For an acquire that tries once and says how it went: what goes before it to test for success."""
        enter = self._routines.enter.definition
        if not isinstance(enter, Function):
            once = _ONE_ATTEMPT.fullmatch(enter.body.strip())
            return None if once is None else "" if once["negated"] or once["compared"] else "!"
        waits = any(enter.syntax.find(*WAITS))
        if self._returned in ("", "void") or (
            waits and self._returned != "bool" and "try" not in enter.name.lower()
        ):
            return None
        values = (statement.operand for statement in enter.syntax.find("return"))
        called = [value.name for value in values if value and value.kind == "call"]
        # An atomic gives what the lock held before, which is zero where it was free.
        is_old_value = any(name.startswith("atom") and "compare_exchange" not in name for name in called)
        return "!" if is_old_value else ""

    def _is_shared(self, parameter: _Need) -> bool:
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
            callee = f"{self._address(0, self._spelling(routine.owner))}->{routine.name}"
        else:
            callee = routine.function.qualified_name if routine.function else routine.name
        return f"{callee}({', '.join(arguments)})"

    def _unshared_argument(self, routine: Routine, parameter: _Need) -> str:
        if parameter.kind == "callable":
            return "[&] { INSPECTOR_SECTION; }"
        if parameter.name in self._own:
            return (
                "&" if parameter.kind in ("pointer", "private") else ""
            ) + f"inspector_own_{parameter.name}"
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
        space = "" if self._unit.target.is_cuda else "__global "
        return f"(({space}{pointee} *)(inspector_words + {slot * self._slot_bytes}))"

    def _construct(self, record: Record, slot: int) -> str:
        """Runs what a device can of the struct's set-up, and points its pointers at words of their own."""
        name = self._spelling(record)
        types = {field: self._unit.type_of(variable) for field, variable in record.fields.items()}
        pointers = [
            f
            for f, type in types.items()
            if type.layers == (POINTER,) and is_built_in(type.name.split(" ")[0])
        ]
        room = self._slot_bytes // 2 if pointers else self._slot_bytes
        if not self._unit.target.is_cuda:
            return f"{{ typedef char the_lock_must_fit_in_{room}_bytes[sizeof({name}) <= {room} ? 1 : -1]; }}"
        lock = self._address(slot, name)
        text = f'static_assert(sizeof({name}) <= {room}, "The lock must fit in {room} bytes."); '
        if not record.constructors or any(each.is_device and each.accepts(0) for each in record.constructors):
            text += f"new ((void *){lock}) {name}(); "
        for index, field in enumerate(pointers):
            offset = slot * self._slot_bytes + room + index * 16 % room
            text += f"{lock}->{field} = (decltype({lock}->{field}))(inspector_words + {offset}); "
        return text

    def _parameters(self, routine: Routine) -> list[_Need]:
        definition = routine.definition
        if not isinstance(definition, Function):
            return [_Need(name, "pointer", "int") for name in definition.parameters or ()]
        required = (
            (i, each)
            for i, each in enumerate(definition.parameters)
            if not (each.has_default or each.is_pack)
        )
        return [self._parameter(routine, parameter, index) for index, parameter in required]

    def _parameter(self, routine: Routine, parameter: Variable, index: int) -> _Need:
        name, type = parameter.name or f"unnamed_{index}", self._unit.type_of(parameter)
        pointee = parameter.written_type.text if parameter.written_type else ""
        if is_callable(self._unit, parameter):
            return _Need(name, "callable", pointee)
        if isinstance(type.symbol, TemplateParameter):
            pointee = "unsigned"
        elif type.record and not type.atomic:
            pointee = self._spelling(type.record)
        elif parameter.written_type and self._unit.type_named(parameter.written_type).is_pointer:
            pointee = f"atomic_{type.name}" if type.atomic else type.name  # A typedef holds the star.
        if type.space == "shared":
            raise InspectorError(
                f"{self._place(routine)}: `{name}` is in local memory, so it can guard only one work-group, "
                "and this test is across the whole device. Make it __global."
            )
        if type.is_pointer:
            is_private = not self._unit.target.is_cuda and type.space != "global" and index > 0
            return _Need(name, "private" if is_private else "pointer", pointee, type.record)
        return _Need(name, "object" if type.is_reference or type.record else "value", pointee, type.record)

    def _spelling(self, record: Record) -> str:
        if not self._unit.target.is_cuda:
            return record.typedef_name or f"struct {record.name}"
        name = record.qualified_name if record.name else "::".join([*record.namespaces, record.typedef_name])
        return f"{name}<>" if record.template_parameters else name

    def _place(self, routine: Routine) -> str:
        return f"{self._unit.source.name}:{routine.line}"
