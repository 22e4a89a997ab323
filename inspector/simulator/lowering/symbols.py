"""What the functions of one kernel share as they are lowered: constants, shared arrays and addresses."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from inspector.binaries.ptx_module import Function, Module, Variable
from inspector.simulator.names import CONSTANT_BIT, FIRST_FUNCTION, WARP_SIZE

_ALL_BITS = (1 << 64) - 1


@dataclass(eq=False)
class Symbols:
    module: Module
    #: Gives a global or constant variable its memory, or None where another module would define it.
    address_of: Callable[[Variable], int | None]
    #: Where the kernel's parameters are, and each one's offset there.
    parameters: int
    offsets: dict[Variable, int]
    #: Each is a number for every lane, a number for each lane, or a shared array that stands for its address.
    constants: dict[Hashable, int] = field(default_factory=dict)
    #: None stands for the dynamic shared memory, which every `extern` array is.
    shared: dict[Variable | None, int] = field(default_factory=dict)
    shared_names: list[str] = field(default_factory=list)
    #: The shared array that each `__local` parameter of an OpenCL kernel points to.
    local_arguments: dict[Variable, Variable] = field(default_factory=dict)
    tables: bytearray = field(default_factory=bytearray)
    table_offsets: dict[bytes, int] = field(default_factory=dict)
    #: Those that are called, or whose address is taken.
    wanted: list[Function] = field(default_factory=list)
    #: What each constant that is an address points into.
    roots: dict[int, Variable] = field(default_factory=dict)

    def constant(self, value: int) -> int:
        return self._constant(value & _ALL_BITS)

    def for_each_lane(self, values: Sequence[int]) -> int:
        assert len(values) == WARP_SIZE
        return self._constant(tuple(value & _ALL_BITS for value in values))

    def shared_address(self, variable: Variable) -> int:
        array = None if variable.items is None else variable
        if array not in self.shared:
            self.shared[array] = len(self.shared)
            self.shared_names.append(variable.name)
        index = self._constant(("shared", self.shared[array]))
        self.roots.setdefault(index, variable)
        return index

    def function_address(self, function: Function) -> int:
        self.wanted.append(function)
        return self.constant(function_address(self.module, function.name))

    def table(self, data: bytes) -> int:
        if data not in self.table_offsets:
            self.table_offsets[data] = len(self.tables)
            self.tables += data
        return self.table_offsets[data]

    def _constant(self, key: Hashable) -> int:
        return self.constants.setdefault(key, CONSTANT_BIT | len(self.constants))


def function_address(module: Module, name: str) -> int:
    return FIRST_FUNCTION + module.function_numbers[name]
