"""The things that hold data, and places within them."""

from msgspec import Struct

from inspector.checks.facts.values import Value
from inspector.checks.interpreter.syntax import Syntax
from inspector.frontend.types import POINTER, Space, Type

#: The step in a path at which a cast changes the size of the elements.
VIEW = "(cast)"


class Memory(Struct, eq=False):
    """A variable, or all that a pointer of unknown origin leads to."""

    name: str
    space: Space
    type: Type
    declaration: Syntax | None = None
    #: A private variable has a number in the order of declaration, an initial value, and its members.
    serial: int = 0
    initial: Value | None = None
    fields: dict[str, "Memory"] = {}
    #: The pointer that leads to it, where that may differ between threads.
    pointer: Value | None = None
    undeclared: bool = False
    #: If a loop swaps this pointer with another, this is what it led to in the previous iteration.
    swapped_with: "Memory | None" = None
    #: Its address went where it cannot be followed, so it may have been written unseen.
    escaped: bool = False
    #: This counts its writes, so that loads before and after one are different values.
    version: int = 0

    @property
    def is_scalar(self) -> bool:
        """Whether it is a private number or pointer, which can be read without an event."""
        layers = self.type.layers
        is_plain = layers[0] == POINTER if layers else not (self.type.atomic or self.type.volatile)
        return is_plain and self.space == "private" and not self.fields


class Place(Struct, frozen=True):
    """An lvalue: a variable, or an element or member of one."""

    memory: Memory
    #: The indices and member names that lead from the memory to the place.
    path: tuple[Value | str, ...]
    type: Type

    @property
    def indices(self) -> tuple[Value, ...]:
        """Every value that its address depends on."""
        if len(self.path) == 1 and not self.memory.pointer and isinstance(self.path[0], Value):
            return (self.path[0],)
        found = tuple([step for step in self.path if not isinstance(step, str)])
        return (*found, self.memory.pointer) if self.memory.pointer else found

    @property
    def varies(self) -> int:
        varies = self.memory.pointer.varies if self.memory.pointer else 0
        for step in self.path:
            if not isinstance(step, str):
                varies |= step.varies
        return varies

    @property
    def is_element(self) -> bool:
        return bool(self.path) and not isinstance(self.path[-1], str)

    @property
    def last_index(self) -> Value:
        index = self.path[-1]
        assert isinstance(index, Value)
        return index

    def with_last_index(self, index: Value) -> "Place":
        return Place(self.memory, (*self.path[:-1], index), self.type)

    def in_same_array(self, other: "Place") -> bool:
        is_beside = self.memory is other.memory and self.path[:-1] == other.path[:-1]
        return is_beside and self.is_element and other.is_element

    def same(self, other: "Place") -> bool:
        return self.memory is other.memory and self.path == other.path

    def may_overlap(self, other: "Place") -> bool:
        """Returns false only for different memory, different members or different constant indices."""
        if self.memory is not other.memory:
            return False
        for mine, theirs in zip(self.path, other.path, strict=False):
            if mine != theirs and _is_fixed(mine) and _is_fixed(theirs):
                return False
        return True


def _is_fixed(step: Value | str) -> bool:
    return isinstance(step, str) or step.op == "const"
