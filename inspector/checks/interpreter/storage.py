"""Names, and reading and writing the places that they stand for."""

import re
from abc import ABC, abstractmethod

from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import POINTER, VIEW, Memory, Place, Space, Type
from inspector.checks.facts.trace import Access, Event
from inspector.checks.facts.values import ATOMIC_RESULT, BLOCK, DATA, THREAD, UNKNOWN, Value, dependencies
from inspector.checks.interpreter.graph import Flow, last_index, with_last_index
from inspector.checks.interpreter.program import Program

_WORD_SIZED = frozenset(("int", "unsigned", "unsigned int", "uint", "float", "uint32_t", "int32_t"))
_INTEGER_TYPE = re.compile(r"\b(?:unsigned|u?(?:int|long|short|char)(?:\d+_t)?|size_t)\b")


class Block(Struct):
    """The names that one pair of braces declares."""

    names: dict[str, Memory] = {}
    #: Objects whose destructors run when it is left.
    objects: list[Place] = []


class Storage(Flow, ABC):
    def __init__(self, program: Program, node: Node) -> None:
        super().__init__(node)
        self.program = program
        self.text = program.parsed.text
        self.blocks = [Block()]
        self.outside: dict[str, Memory] = {}
        self.this: Place | None = None
        self.variables_made = 0
        #: Counts barriers, after which shared data may hold what another thread wrote.
        self.epoch = 0
        self.pointees: dict[Value, Memory] = {}
        self._field_types: dict[tuple[str, str], Type | None] = {}

    @abstractmethod
    def value(self, node: Node | None) -> Value: ...

    def text_of(self, node: Node | None) -> str:
        return self.text[node.start_byte : node.end_byte] if node else ""

    def size(self, node: Node) -> int:
        length = self.value(node)
        return max(length.number, 0) if length.op == "const" else 0

    def local(self, name: str) -> Memory | None:
        for block in reversed(self.blocks):
            if name in block.names:
                return block.names[name]
        return None

    def variable(self, name: str, type: Type, first: Value | None, declaration: Node | None = None) -> Memory:
        """A new variable of the thread's own."""
        self.variables_made += 1
        first = self.converted(first, type, name) if first else self.values.fresh("unset")
        return Memory(name, "private", type, declaration, self.variables_made, first)

    def whole(self, memory: Memory) -> Place:
        place = Place(memory, (), memory.type)
        is_reference = memory.type.layers and memory.type.is_reference
        return self.pointee(self._read_own(place), memory.name) if is_reference else place

    def converted(self, value: Value, type: Type, name: str) -> Value:
        """A value as it is once stored in, or cast to, a type."""
        if type.layers:
            if type.layers[0] >= 0 or value.op == "const":
                return value
            return self.address(self._viewed_as(self.pointee(value, name, type.space), type.inner))
        if type.floating:
            return value if value.floating else self.values.apply("convert", "float", (value,), True)
        if value.floating and _INTEGER_TYPE.search(type.name):
            return self.values.apply("convert", "int", (value,))
        return value

    def _viewed_as(self, place: Place, type: Type) -> Place:
        old = place.type
        if type.name in ("auto", "void") or (type.name not in self.program.records and _is_better(old, type)):
            return Place(place.memory, place.path, replace(old, volatile=old.volatile or type.volatile))
        path = place.path
        same_size = old.name in (type.name, "") or (old.name in _WORD_SIZED and type.name in _WORD_SIZED)
        if not same_size and path and isinstance(path[-1], Value) and path[-1] is not self.values.zero:
            # Indices into the new view count other units than the offset that it starts at.
            path = (*path, VIEW, self.values.zero)
        return Place(place.memory, path, type)

    def pointee(self, pointer: Value, name: str, space: Space | None = None) -> Place:
        if pointer.op == "address" and pointer.place:
            return pointer.place
        if pointer.op in ("+", "-"):
            return self.offset(self.pointee(pointer.args[0], name, space), pointer.op, pointer.args[1])
        memory = self.pointees.get(pointer)
        if memory is None:
            self.let_escape(pointer)  # A struct that stands in for a pointer.
            memory = self.pointees[pointer] = Memory(name, space or self._space_behind(pointer), Type())
            source = pointer.place.memory if pointer.place else None
            memory.undeclared = bool(source and source.undeclared)
            # One pointer that is simply not declared, or is a parameter, is taken to be every thread's.
            may_differ = pointer.varies & ~(UNKNOWN | DATA) or pointer.op in ("call", "loop_phi")
            memory.pointer = pointer if may_differ else None
        return Place(memory, (self.values.zero,), Type())

    def _space_behind(self, pointer: Value) -> Space:
        if pointer.op in ("phi", "loop_phi", "loop_exit"):
            spaces = {v.place.memory.space for v in dependencies(pointer) if v.op == "address" and v.place}
            return "global" if spaces == {"global"} else "unknown"
        from_host = pointer.op in ("name", "field") or (
            pointer.place and pointer.place.memory.space != "shared"
        )
        return "global" if from_host and not pointer.varies & UNKNOWN else "unknown"

    def offset(self, place: Place, sign: str, amount: Value) -> Place:
        if amount is self.values.zero:
            return place
        if not place.path or isinstance(place.path[-1], str):
            place = Place(place.memory, (*place.path, self.values.zero), place.type)
        return with_last_index(place, self.values.binary(sign, last_index(place), amount))

    def field_type(self, owner: Type, name: str) -> Type | None:
        key = (owner.name, name)
        if key not in self._field_types:
            self._field_types[key] = None
            if declared := self.program.field(owner.name, name):
                self._field_types[key] = self.program.type_of(*declared, self.size)
        return self._field_types[key]

    def member(self, owner: Place, name: str, node: Node) -> Place:
        type = self.field_type(owner.type, name) or owner.type.component
        if owner.type.volatile and POINTER not in type.layers:
            type = replace(type, volatile=True)
        place = Place(owner.memory, (*owner.path, name), type)
        return self.pointee(self.read(place, node), name) if type.is_reference else place

    def read(self, place: Place, node: Node) -> Value:
        memory, path, type = place.memory, place.path, place.type
        if type.layers and type.layers[0] >= 0:
            return self.address(Place(memory, (*path, self.values.zero), type.inner))
        if type.atomic and not type.layers:
            return self.atomic(node, place, "load", order_is_implied=True).result or self.values.zero
        if memory.space == "private":
            if type.volatile and not type.layers:
                self.emit(Event("volatile", node))
            return self._read_own(place)
        varies = _loaded_varies(memory) | (UNKNOWN if memory.undeclared else 0)
        if type.volatile and not type.layers:
            value = self.values.fresh("load", place.indices, varies)
        else:
            # A pointer that is kept in memory is seldom changed by other threads, and must stay recognisable.
            epoch = self.epoch if (memory.version or memory.space == "shared") and not type.layers else 0
            version = 0 if type.layers else memory.version
            value = self.values.intern((memory, path, version, epoch), "load", place.indices, varies)
        value.place = place
        value.floating = type.floating
        if memory.space != "constant":
            self.emit(Access("read", node, place=place, operation="load", result=value, only_reads=True))
        return self.converted(value, type, self.text_of(node)) if type.layers else value

    def write(self, place: Place, value: Value, node: Node) -> Value:
        memory, type = place.memory, place.type
        value = self.converted(value, type, memory.name)
        if type.atomic and not type.layers:
            self.atomic(node, place, "store", value, order_is_implied=True)
        elif memory.space == "private":
            self._write_own(place, value)
        else:
            memory.version += 1
            self.emit(Access("write", node, place=place, operation="store", stored=value))
            self.let_escape(value)
        return value

    def atomic(
        self,
        node: Node,
        place: Place,
        operation: str,
        operand: Value | None = None,
        order_is_implied: bool = False,
        expected: Value | None = None,
    ) -> Access:
        if operation == "and" and operand is self.values.zero:
            operation = "exch"
        access = self.emit(
            Access("atomic", node, place=place, operation=operation, stored=operand, expected=expected)
        )
        is_zero = operand is self.values.zero or bool(
            operand and operand.op == "real" and not operand.label.strip("0.fF")
        )
        changes_nothing = operation in ("add", "sub", "or", "xor", "max") and is_zero
        access.only_reads = (
            operation == "load" or changes_nothing or (operation == "cas" and expected is operand)
        )
        access.scope = place.type.atomic or "grid"
        if order_is_implied:
            access.order = "acq_rel"
        varies = _loaded_varies(place.memory) | (0 if access.only_reads else ATOMIC_RESULT)
        access.result = self.values.fresh("atomic", place.indices, varies)
        access.result.place = place
        access.result.floating = place.type.floating
        place.memory.version += not access.only_reads
        return access

    def let_escape(self, value: Value) -> None:
        """An address, or those that a struct holds."""
        if value.op == "address" and value.place:
            value.place.memory.escaped = True
        elif value.op == "record":
            for member in value.args:
                self.let_escape(member)

    def _cell(self, place: Place) -> tuple[Memory, bool]:
        """The variable or member that holds a place, and whether it holds more than that."""
        cell = place.memory
        for step in place.path:
            if not isinstance(step, str):
                return cell, True
            record = self.program.records.get(cell.type.name)
            if record and record.is_union:
                return cell, False
            if step not in cell.fields:
                type = self.field_type(cell.type, step) or cell.type.component
                part = self.part(self.state.get(cell) or cell.initial or self.values.zero, step)
                cell.fields[step] = self.variable(step, type, part)
                cell.fields[step].serial = cell.serial
            cell = cell.fields[step]
        return cell, False

    def part(self, whole: Value, name: str) -> Value:
        if whole.op == "record":
            names = whole.label.split()
            return whole.args[names.index(name) + 1] if name in names else self.part(whole.args[0], name)
        if whole.op == "vector" and name in ("x", "y", "z", "w")[: len(whole.args)]:
            return whole.args["xyzw".index(name)]
        if whole.op in ("phi", "loop_phi", "loop_exit", "mix", "call", "vector") and whole.varies:
            # Some member differs between threads, but this one need not.
            return self.values.intern(("part", whole, name), "derived", (whole,), UNKNOWN).varying_with(
                UNKNOWN
            )
        return self.values.apply("field", name, (whole,))

    def _read_own(self, place: Place) -> Value:
        if not (place.path or place.memory.fields) and place.type.name == place.memory.type.name:
            return self.state.get(place.memory) or place.memory.initial or self.values.zero
        cell, is_element = self._cell(place)
        value = self._contents(cell)
        if is_element:
            value = self.values.apply("element", "", (value, *place.indices), place.type.floating)
        elif cell.type.name != place.type.name and value.floating != place.type.floating and place.type.name:
            value = self.values.apply("convert", str(place.type.floating), (value,), place.type.floating)
        return self.converted(value, place.type, cell.name) if place.type.layers else value

    def _contents(self, cell: Memory) -> Value:
        value = self.state.get(cell) or cell.initial or self.values.zero
        if not cell.fields:
            return value
        members = (self._contents(member) for member in cell.fields.values())
        return self.values.apply("record", " ".join(cell.fields), (value, *members))

    def _write_own(self, place: Place, value: Value) -> None:
        cell, is_element = self._cell(place) if place.path else (place.memory, False)
        if is_element:
            self.let_escape(value)
            value = self.elements((self.state.get(cell) or cell.initial or self.values.zero, value))
        self._assign(cell, value)

    def elements(self, values: tuple[Value, ...]) -> Value:
        """An array's elements are not told apart, so one differs between threads only if all do."""
        mixed, in_all = self.values.fresh("derived", values), THREAD & ~ATOMIC_RESULT
        for value in values:
            in_all &= THREAD if value.op == "unset" else value.varies
        return mixed.varying_with((UNKNOWN | in_all) if mixed.varies else 0)

    def _assign(self, cell: Memory, value: Value) -> None:
        self.state[cell] = value
        for name, member in cell.fields.items():
            self._assign(member, self.converted(self.part(value, name), member.type, name))


def _loaded_varies(memory: Memory) -> int:
    return DATA | BLOCK if memory.space == "shared" else DATA


def _is_better(old: Type, new: Type) -> bool:
    """Whether the type that a pointer had says more than a template's `T`."""
    is_parameter = new.name[:1].isupper() and not new.layers and not new.atomic
    return is_parameter and bool(old.name)
