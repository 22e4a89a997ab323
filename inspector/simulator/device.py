"""The simulator as a library: allocate, copy, load a module, and launch."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Self

from cachetools import LRUCache

from inspector.binaries.ptx_module import Function, MalformedPtx, Module, Variable
from inspector.binaries.ptx_operands import Float, Operand, Sum, parse_operands
from inspector.model.errors import InspectorError
from inspector.model.units import format_bytes
from inspector.simulator import library
from inspector.simulator.lowering.emitter import literal_bits
from inspector.simulator.lowering.program import Program, link
from inspector.simulator.lowering.symbols import function_address
from inspector.simulator.names import SLOT_SHIFT, SPACE
from inspector.simulator.printf import LONGEST_TEXT

MAX_VARIABLE_BYTES = 2 << 30
_PAGE_SHIFT = 12


class Device:
    """Its memory lasts until it is closed."""

    def __init__(self) -> None:
        self.engine = library.engine()
        self.handle = self.engine.device_new()
        #: What each allocation is called, by the `object` of a place in it.
        self.names: dict[int, str] = {}
        self.textures: list[library.Texture] = []
        #: The bytes that have been filled on demand, and what the engine needs kept alive for that.
        self.filled_bytes = 0
        self._fillers: list[object] = []
        self.scratch = ctypes.create_string_buffer(LONGEST_TEXT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.device_delete(self.handle)
        self.handle = None

    def allocate(self, size: int, name: str, space: int = SPACE.GLOBAL, *, is_defined: bool = True) -> int:
        """It starts as zeros, or else as never written."""
        address: int = (
            self.engine.device_allocate(self.handle, size, space, is_defined) if size < 1 << 40 else 0
        )
        if not address:
            raise InspectorError(f"This machine has no room to simulate the {format_bytes(size)} of {name}.")
        self.names[address >> SLOT_SHIFT] = name
        return address

    def map(self, address: int, pointer: int, size: int, margin: int) -> int:
        """Lets kernels reach the bytes at `pointer` by a host's address. Gives the allocation's object."""
        number: int = self.engine.device_map(self.handle, address, pointer, size, margin)
        if not number:
            raise InspectorError("This machine has no room to simulate another allocation.")
        return number

    def set_defined(self, address: int, is_defined: bool) -> None:
        """Makes the whole allocation defined, or else gives it undefined bits for the caller to set."""
        self.engine.device_set_defined(self.handle, address, is_defined)

    def forget_origins(self) -> None:
        """Where undefined values came from is known by one program's operations, and cannot outlast it."""
        self.engine.device_forget_origins(self.handle)

    def view(self, address: int, size: int) -> memoryview:
        """The bytes themselves, until the allocation is freed."""
        return _view(self._bytes(address, size), size)

    def view_undefined(self, address: int, size: int) -> memoryview | None:
        bits = self.engine.device_undefined_bits(self.handle, address, size)
        return _view(bits, size) if bits else None

    def free(self, address: int) -> None:
        self.engine.device_free(self.handle, address)

    def fill_on_demand(self, address: int, size: int, contents: Callable[[int, int], bytes]) -> None:
        """Only the pages that a kernel uses take memory. `contents(offset, size)` gives their bytes."""

        def fill(page: int) -> None:
            offset = page << _PAGE_SHIFT
            self.write(address + offset, contents(offset, min(1 << _PAGE_SHIFT, size - offset)))
            self.filled_bytes += 1 << _PAGE_SHIFT

        flags, callback = ctypes.create_string_buffer((size >> _PAGE_SHIFT) + 1), library.FillPage(fill)
        self._fillers += [flags, callback]
        self.engine.device_fill_on_demand(self.handle, address, _PAGE_SHIFT, flags, callback)

    def set_input(self, address: int, is_input: bool) -> None:
        self.engine.device_set_input(self.handle, address, is_input)

    def write(self, address: int, data: bytes) -> None:
        ctypes.memmove(self._bytes(address, len(data)), data, len(data))
        if undefined := self.engine.device_undefined_bits(self.handle, address, len(data)):
            ctypes.memset(undefined, 0, len(data))

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(self._bytes(address, size), size)

    def undefined_bits(self, address: int, size: int) -> bytes | None:
        """A bit for each bit. None where nothing undefined was ever there."""
        bits = self.engine.device_undefined_bits(self.handle, address, size)
        return ctypes.string_at(bits, size) if bits else None

    def explain_undefined(self, address: int) -> library.Violation | None:
        violation = library.Violation()
        return violation if self.engine.device_explain_undefined(self.handle, address, violation) else None

    def add_texture(self, texture: library.Texture) -> int:
        """Gives the texture or surface object."""
        self.textures.append(texture)
        return len(self.textures)

    def _bytes(self, address: int, size: int) -> int:
        pointer: int | None = self.engine.device_bytes(self.handle, address, size)
        if not pointer:
            raise InspectorError(f"No allocation holds the {size:,} bytes at {address:#x}.")
        return pointer


def _view(pointer: int, size: int) -> memoryview:
    # ctypes keeps a type for each length of array for good, so one length serves all.
    return memoryview((ctypes.c_char * (1 << SLOT_SHIFT)).from_address(pointer)).cast("B")[:size]


#: The programs that were linked last, each with the addresses of the variables that it uses.
_linked: LRUCache[object, tuple[Program, dict[Variable, int | None]]] = LRUCache(4)


class LoadedModule:
    """A module's variables on a device, and its kernels. Raises MalformedPtx."""

    def __init__(self, device: Device, module: Module, placed: Mapping[str, int] | None = None) -> None:
        """`placed` gives the addresses of variables that have their memory already, as managed ones do."""
        self.device, self.module, self._placed = device, module, placed or {}
        self._addresses: dict[Variable, int] = {}
        self._uninitialised: list[Variable] = []
        self._in_initialisers: list[Function] = []
        self._programs: dict[object, Program] = {}
        for variable in module.variables:
            # libcu++ declares hundreds of constants. Linking gives memory to the few that a kernel uses.
            if not variable.name.startswith("_ZN4cuda3std"):
                self.address_of(variable)
        self._initialise()

    def address_of(self, variable: Variable) -> int | None:
        if variable.space not in ("global", "const") or variable.is_extern or variable.type.endswith("ref"):
            return None
        if variable not in self._addresses:
            if variable.items is None:
                variable.items = sum(1 for _ in _items(variable))
            if variable.size > MAX_VARIABLE_BYTES:
                raise InspectorError(
                    f"{variable.name} takes {format_bytes(variable.size)}, too much to simulate."
                )
            space = SPACE.CONSTANT if variable.space == "const" else SPACE.GLOBAL
            placed = self._placed.get(variable.name)
            self._addresses[variable] = placed or self.device.allocate(variable.size, variable.name, space)
            self._uninitialised.append(variable)
        return self._addresses[variable]

    def program(self, symbol: str, local_arguments: tuple[tuple[int, int], ...] = ()) -> Program:
        """`local_arguments` are the position and the bytes of each of OpenCL's `__local` arguments."""
        kernel = self.module.functions.get(symbol)
        if not (kernel and kernel.is_kernel and kernel.extent):
            raise InspectorError(f"The PTX has no kernel called {symbol}.")
        if (key := (symbol, local_arguments)) not in self._programs:
            self._programs[key] = self._link(kernel, local_arguments)
            self._initialise()
        return self._programs[key]

    def _link(self, kernel: Function, local_arguments: tuple[tuple[int, int], ...]) -> Program:
        """Each schedule has a fresh device, on which the same addresses nearly always come out again."""
        allocate = cache(lambda size: self.device.allocate(size, "the kernel's parameters", SPACE.PARAMETER))
        if known := _linked.get((kernel, local_arguments)):
            program, used = known
            size = sum(program.parameter_places[-1]) if program.parameter_places else 0
            if allocate(size) == program.parameters and all(
                self.address_of(v) == at for v, at in used.items()
            ):
                return program
        used = {}
        program = link(
            kernel,
            lambda variable: used.setdefault(variable, self.address_of(variable)),
            allocate,
            self._in_initialisers,
            local_arguments,
        )
        _linked[kernel, local_arguments] = program, used
        return program

    def _initialise(self) -> None:
        """Gives its first value to each variable that has not had it."""
        while self._uninitialised:
            variable = self._uninitialised.pop()
            size = variable.item_bytes
            values = (self._bits(item, variable) & (1 << 8 * size) - 1 for item in _items(variable))
            data = b"".join(value.to_bytes(size, "little") for value in values)
            if len(data) > variable.size:
                raise MalformedPtx(variable.line, f"{variable.name} has more values than items")
            self.device.write(self._addresses[variable], data)

    def _bits(self, item: Operand, variable: Variable) -> int:
        if isinstance(item, int | Float):
            return literal_bits(item, variable.type)
        name, offset, byte = item if isinstance(item, Sum) else (item, 0, None)
        found = self.module.scope.find(name) if isinstance(name, str) else None
        if isinstance(name, str) and name in self.module.functions:
            self._in_initialisers.append(self.module.functions[name])
            address = function_address(self.module, name)
        elif not (isinstance(found, Variable) and (address := self.address_of(found) or 0)):
            raise MalformedPtx(
                variable.line, f"the value of {variable.name} names nothing that has an address"
            )
        return (address + offset) >> 8 * (byte or 0)


def _items(variable: Variable) -> Iterator[Operand]:
    try:
        pending = parse_operands(variable.initialiser)[::-1]
    except ValueError as error:
        raise MalformedPtx(variable.line, str(error)) from error
    while pending:
        if isinstance(item := pending.pop(), list):
            pending += reversed(item)
        else:
            yield item
