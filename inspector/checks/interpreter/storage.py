"""What reads, writes and atomics do: private variables change value, and other memory gets an event."""

import re

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import VIEW, Memory, Place
from inspector.checks.facts.trace import BOTH_SPACES, Access, Event, MemoryOrder, Sync
from inspector.checks.facts.uniformity import (
    ATOMIC_RESULT,
    BLOCK,
    DATA,
    THREAD,
    THREAD_AXES,
    UNKNOWN,
)
from inspector.checks.facts.values import Value, dependencies
from inspector.checks.interpreter.graph import GraphBuilder
from inspector.checks.interpreter.types import Types
from inspector.frontend.types import POINTER, Space, ThreadScope, Type

_WORD_SIZED = frozenset(("int", "unsigned", "unsigned int", "uint", "float", "uint32_t", "int32_t"))
_INTEGER_TYPE = re.compile(r"\b(?:unsigned|u?(?:int|long|short|char)(?:\d+_t)?|size_t)\b")


class Storage:
    def __init__(self, graph: GraphBuilder, types: Types) -> None:
        self.graph, self.values, self.types, self.program = graph, graph.values, types, types.program
        #: The serial number of the latest private variable.
        self.last_serial = 0
        #: This advances at each barrier and loop, after which a load may see what another thread wrote.
        self.epoch = 0
        #: The memory behind each pointer whose target is not known.
        self.pointees: dict[Value, Memory] = {}

    def variable(self, name: str, type: Type, initial: Value | None, node: Node | None = None) -> Memory:
        """Makes a private variable."""
        self.last_serial += 1
        initial = self.converted(initial, type, name) if initial else self.values.fresh("unset")
        return Memory(name, "private", type, node, self.last_serial, initial)

    def place_of(self, memory: Memory) -> Place:
        """Returns the place that a variable's name stands for, which for a reference is its target."""
        place = Place(memory, (), memory.type)
        is_reference = memory.type.layers and memory.type.is_reference
        return self.pointee(self._read_private(place), memory.name) if is_reference else place

    def as_place(self, result: Value | Place, type: Type | None = None) -> Place:
        """Gives an rvalue a temporary variable."""
        if isinstance(result, Value):
            return self.place_of(self.variable("", type or Type(), result))
        return result

    def as_value(self, result: Value | Place, node: Node) -> Value:
        return result if isinstance(result, Value) else self.read(result, node)

    def converted(self, value: Value, type: Type, name: str) -> Value:
        """Returns a value as it is once it has been stored in, or cast to, a type."""
        if type.layers:
            if type.layers[0] >= 0 or value.op == "const":
                return value
            return self.graph.address(self._viewed_as(self.pointee(value, name, type.space), type.inner))
        if type.floating:
            return value if value.floating else self.values.apply("convert", "float", (value,), True)
        if value.floating and _INTEGER_TYPE.search(type.name):
            return self.values.apply("convert", "int", (value,))
        return value

    def _viewed_as(self, place: Place, type: Type) -> Place:
        old, path = place.type, place.path
        # The type that the pointer had says more than a template's `T`.
        is_generic = type.name[:1].isupper() and not type.layers and not type.atomic and old.name
        if type.name in ("auto", "void") or (is_generic and not type.record):
            return Place(place.memory, path, replace(old, volatile=old.volatile or type.volatile))
        same_size = old.name in (type.name, "") or (old.name in _WORD_SIZED and type.name in _WORD_SIZED)
        if not same_size and place.is_element and path[-1] is not self.values.zero:
            # Indices into the new view count other units than the offset that it starts at.
            path = (*path, VIEW, self.values.zero)
        return Place(place.memory, path, type)

    def pointee(self, pointer: Value, name: str = "", space: Space | None = None) -> Place:
        """Returns the place that a pointer leads to. Memory that has not been met before gets this name."""
        if pointer.op == "address" and pointer.place:
            return pointer.place
        if pointer.op in ("+", "-"):
            return self.offset(self.pointee(pointer.args[0], name, space), pointer.op, pointer.args[1])
        memory = self.pointees.get(pointer)
        if memory is None:
            self.let_escape(pointer)  # It may be a struct that stands in for a pointer.
            memory = self.pointees[pointer] = Memory(name, space or _space_behind(pointer), Type())
            memory.undeclared = bool(pointer.place and pointer.place.memory.undeclared)
            # A pointer that is a parameter, or is simply not declared, is taken to be uniform.
            may_differ = pointer.varies & ~(UNKNOWN | DATA) or pointer.op in ("call", "loop_phi")
            memory.pointer = pointer if may_differ else None
        return Place(memory, (self.values.zero,), Type())

    def offset(self, place: Place, sign: str, amount: Value) -> Place:
        if amount is (zero := self.values.zero):
            return place
        path, index = (place.path[:-1], place.last_index) if place.is_element else (place.path, zero)
        return Place(place.memory, (*path, self.values.binary(sign, index, amount)), place.type)

    def member(self, owner: Place, name: str, node: Node) -> Place:
        type = self.types.member(owner.type, name)
        if owner.type.volatile and POINTER not in type.layers:
            type = replace(type, volatile=True)
        place = Place(owner.memory, (*owner.path, name), type)
        return self.pointee(self.read(place, node), name) if type.is_reference else place

    def read(self, place: Place, node: Node) -> Value:
        memory, path, type = place.memory, place.path, place.type
        if type.layers and type.layers[0] >= 0:
            return self.graph.address(Place(memory, (*path, self.values.zero), type.inner))
        if type.atomic and not type.layers:
            return self.atomic(node, place, "load", order="acq_rel").result or self.values.zero
        if memory.space == "private":
            if type.volatile and not type.layers:
                self.graph.emit(Event("volatile", node))
            return self._read_private(place)
        varies = _loaded_varies(memory) | (UNKNOWN if memory.undeclared else 0)
        if type.volatile and not type.layers:
            value = self.values.fresh("load", place.indices, varies)
        else:
            # A pointer that is kept in memory is seldom changed by other threads, and must stay recognisable.
            epoch = self.epoch if (memory.version or memory.space == "shared") and not type.layers else 0
            version = 0 if type.layers else memory.version
            value = self.values.intern((memory, path, version, epoch), "load", place.indices, varies)
        value.place, value.floating = place, type.floating
        if memory.space != "constant":
            load = Access("read", node, place=place, memory=memory, operation="load", result=value)
            load.only_reads = True
            self.graph.emit(load)
        return self.converted(value, type, self.program.tree.text_of(node)) if type.layers else value

    def write(self, place: Place, value: Value, node: Node) -> Value:
        memory, type = place.memory, place.type
        value = self.converted(value, type, memory.name)
        if type.atomic and not type.layers:
            self.atomic(node, place, "store", value, order="acq_rel")
        elif memory.space == "private":
            self._write_private(place, value)
        else:
            memory.version += 1
            self.graph.emit(
                Access("write", node, place=place, memory=memory, operation="store", stored=value)
            )
            self.let_escape(value)
        return value

    def atomic(
        self,
        node: Node,
        place: Place,
        operation: str,
        operand: Value | None = None,
        expected: Value | None = None,
        order: MemoryOrder = "relaxed",
    ) -> Access:
        is_zero = operand is self.values.zero
        operation = "exch" if operation == "and" and is_zero else operation
        is_zero = is_zero or bool(operand and operand.op == "real" and not operand.label.strip("0.fF"))
        changes_nothing = operation in ("add", "sub", "or", "xor", "max") and is_zero
        only_reads = operation == "load" or changes_nothing or (operation == "cas" and expected is operand)
        varies = _loaded_varies(place.memory) | (0 if only_reads else ATOMIC_RESULT)
        result = self.values.fresh("atomic", place.indices, varies)
        result.place, result.floating = place, place.type.floating
        place.memory.version += 0 if only_reads else 1
        access = Access("atomic", node, place=place, memory=place.memory, operation=operation)
        access.stored, access.expected = operand, expected
        access.result, access.only_reads = result, only_reads
        access.order, access.scope = order, place.type.atomic or "grid"
        return self.graph.emit(access)

    def barrier(self, node: Node, scope: ThreadScope, spaces: frozenset[Space] = BOTH_SPACES) -> Sync:
        self.epoch += 1
        return self.graph.emit(Sync("barrier", node, scope=scope, spaces=spaces))

    def let_escape(self, *values: Value) -> None:
        """Marks as escaped the memory that addresses lead to, including those that a struct holds."""
        for value in values:
            if value.op == "address" and value.place:
                value.place.memory.escaped = True
            elif value.op == "record":
                self.let_escape(*value.args)

    def member_value(self, whole: Value, name: str) -> Value:
        if whole.op == "record":
            names, (original, *members) = whole.label.split(), whole.args
            return members[names.index(name)] if name in names else self.member_value(original, name)
        if whole.op == "vector" and name in ("x", "y", "z", "w")[: len(whole.args)]:
            return whole.args["xyzw".index(name)]
        if whole.op in ("phi", "loop_phi", "loop_exit", "call", "vector") and whole.varies:
            # Some member differs between threads, but this one need not.
            return self.values.intern(("member", whole, name), "derived", (whole,)).varying_with(UNKNOWN)
        return self.values.apply("field", name, (whole,))

    def array_value(self, elements: tuple[Value, ...]) -> Value:
        """One value stands for a whole private array. It differs between threads only if all elements do."""
        array, in_all = self.values.fresh("derived", elements), THREAD_AXES
        for element in elements:
            in_all &= THREAD if element.op == "unset" else element.varies
        return array.varying_with((UNKNOWN | in_all) if array.varies else 0)

    def _variable_holding(self, place: Place) -> tuple[Memory, bool]:
        """Returns the private variable or member that holds a place, and whether that is an array."""
        variable = place.memory
        for step in place.path:
            if not isinstance(step, str):
                return variable, True
            record = variable.type.record
            if record and record.is_union:
                return variable, False
            if step not in variable.fields:
                type = self.types.member(variable.type, step)
                initial = self.member_value(self.graph.current(variable), step)
                variable.fields[step] = self.variable(step, type, initial)
                variable.fields[step].serial = variable.serial
            variable = variable.fields[step]
        return variable, False

    def _read_private(self, place: Place) -> Value:
        type = place.type
        if not (place.path or place.memory.fields) and type.name == place.memory.type.name:
            return self.graph.current(place.memory)
        variable, is_array = self._variable_holding(place)
        value = self._contents(variable)
        if is_array:
            value = self.values.apply("element", "", (value, *place.indices), type.floating)
        elif variable.type.name != type.name and value.floating != type.floating and type.name:
            value = self.values.apply("convert", str(type.floating), (value,), type.floating)
        return self.converted(value, type, variable.name) if type.layers else value

    def _contents(self, variable: Memory) -> Value:
        value, fields = self.graph.current(variable), variable.fields
        if not fields:
            return value
        return self.values.apply("record", " ".join(fields), (value, *map(self._contents, fields.values())))

    def _write_private(self, place: Place, value: Value) -> None:
        variable, is_array = self._variable_holding(place) if place.path else (place.memory, False)
        if is_array:
            self.let_escape(value)
            value = self.array_value((self.graph.current(variable), value))
        self._assign(variable, value)

    def _assign(self, variable: Memory, value: Value) -> None:
        self.graph.state[variable] = value
        for name, member in variable.fields.items():
            self._assign(member, self.converted(self.member_value(value, name), member.type, name))


def _space_behind(pointer: Value) -> Space:
    if pointer.op in ("phi", "loop_phi", "loop_exit"):
        spaces = {value.target.memory.space for value in dependencies(pointer) if value.target}
        return "global" if spaces == {"global"} else "unknown"
    whole = pointer
    while whole.op in ("field", "record"):
        whole = whole.args[0]
    # A member of a local variable whose type is not known may as well be an array of the thread's own.
    from_host = whole.op == "name" or (whole.place and whole.place.memory.space != "shared")
    return "global" if from_host and not pointer.varies & UNKNOWN else "unknown"


def _loaded_varies(memory: Memory) -> int:
    return DATA | BLOCK if memory.space == "shared" else DATA
