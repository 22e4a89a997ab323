"""Links a kernel with the functions that it can reach, and packs them as the engine reads them."""

from collections.abc import Callable, Hashable, Iterable
from ctypes import c_uint8, c_uint32
from dataclasses import dataclass

from inspector.binaries.ptx_module import Function, Variable
from inspector.model.errors import InspectorError
from inspector.simulator import library
from inspector.simulator.lowering.functions import Lowered, lower_function
from inspector.simulator.lowering.operation import Operation
from inspector.simulator.lowering.symbols import Symbols
from inspector.simulator.lowering.waits import is_unpredictable
from inspector.simulator.names import FLAG, FULL_MASK, NONE, OP, WARP_SIZE

MAX_SITES = 0xFFFF
MAX_SHARED_ARRAYS = 2047
MAX_SHARED_BYTES = 1 << 19
MAX_PARAMETER_BYTES = 1 << 16

_SKIPS_ALL = FLAG.SKIPS_LOCAL | FLAG.SKIPS_GLOBAL
_HAS_SITE = {OP.LOAD, OP.STORE, OP.ATOMIC, OP.NOTHING, OP.COPY_ASYNC, OP.BARRIER, OP.SYNC_WARP, OP.SHUFFLE}
_HAS_SITE |= {OP.VOTE, OP.MATCH, OP.REDUCE, OP.MATRIX, OP.TEXTURE, OP.TEXTURE_SIZE, OP.SURFACE_ADDRESS}
_HAS_SITE |= {OP.START_GROUP_COPY, OP.BAD_INDEX}


@dataclass(eq=False)
class Program:
    kernel: Function
    functions: list[Lowered]
    #: By their index in the engine, which its reports use.
    operations: list[Operation]
    #: The symbol of each shared array, and its bytes. None is the dynamic shared memory.
    shared: list[tuple[str, int | None]]
    #: Where the kernel's parameters go: their memory, and each one's offset and size.
    parameters: int
    parameter_places: list[tuple[int, int]]
    #: It reads the workspace of a cooperative launch, as `grid.sync()` does.
    is_cooperative: bool
    packed: library.Program

    @property
    def depends_on_schedule(self) -> bool:
        return any(operation.flags & (FLAG.ATOMIC | FLAG.VOLATILE) for operation in self.operations)


def link(
    kernel: Function,
    address_of: Callable[[Variable], int | None],
    allocate_parameters: Callable[[int], int],
    in_initialisers: Iterable[Function],
    local_arguments: Iterable[tuple[int, int]] = (),
) -> Program:
    """`in_initialisers` are the functions whose addresses variables hold, as tables of virtual methods do.

    `local_arguments` are the position and the bytes of each of OpenCL's `__local` arguments.
    """
    offsets, size = {}, 0
    for parameter in kernel.parameters:
        offsets[parameter] = -(-size // parameter.alignment) * parameter.alignment
        size = offsets[parameter] + parameter.size
    if size > MAX_PARAMETER_BYTES:
        raise InspectorError(f"The parameters of {kernel.name} take {size:,} bytes, which no card allows.")
    symbols = Symbols(kernel.module, address_of, allocate_parameters(size), offsets, wanted=[kernel])
    for position, length in local_arguments:
        for parameter in kernel.parameters[position : position + 1]:
            symbols.local_arguments[parameter] = Variable(parameter.name, "shared", "b8", 1, length, 128)
    lowered: dict[Function, Lowered] = {}
    indirect = iter(in_initialisers)
    while symbols.wanted:
        function = symbols.wanted.pop()
        if function not in lowered and function.extent and (function is kernel or not function.is_kernel):
            lowered[function] = lower_function(function, symbols)
            if any(
                each.opcode == OP.CALL and not each.sources[0] >> 31 for each in lowered[function].operations
            ):
                symbols.wanted += indirect
    functions = list(lowered.values())
    operations = [operation for each in functions for operation in each.operations]
    _share_polling(functions, operations)
    sizes = [variable.size if variable else None for variable in symbols.shared]
    if len(sizes) > MAX_SHARED_ARRAYS or max(filter(None, sizes), default=0) > MAX_SHARED_BYTES:
        raise InspectorError(f"{kernel.name} declares more shared memory than any card has.")
    return Program(
        kernel,
        functions,
        operations,
        list(zip(symbols.shared_names, sizes, strict=True)),
        symbols.parameters,
        [(offset, parameter.size) for parameter, offset in offsets.items()],
        any("%envreg2" in operation.instruction.operands for operation in operations),
        _pack(kernel, functions, operations, symbols, sizes),
    )


def _share_polling(functions: list[Lowered], operations: list[Operation]) -> None:
    """A wait can reach into the functions that its loop calls, and into a first round that was peeled off."""
    if any(each.waits_on_calls for each in functions):
        callees = [operation for each in functions[1:] for operation in each.operations]
        for operation in callees:
            if operation.reads_memory:
                operation.flags |= FLAG.WATCHED | (FLAG.POLLS if operation.is_strong else 0)
        for operation in operations if any(map(is_unpredictable, callees)) else ():
            if operation.opcode == OP.LOOP_AGAIN and operation.flags & FLAG.ALIGNED:
                operation.flags |= FLAG.NO_WAIT
    polls = {_source_of(each) for each in operations if each.is_strong and each.flags & FLAG.POLLS}
    for operation in operations:
        if operation.is_strong and _source_of(operation) in polls:
            operation.flags |= FLAG.POLLS


def _source_of(operation: Operation) -> Hashable:
    instruction = operation.instruction
    return instruction.location or instruction.line, instruction.opcode, operation.opcode


def _has_clocks(operations: list[Operation], symbols: Symbols) -> bool:
    zero, full = symbols.constant(0), (symbols.constant(FULL_MASK), symbols.constant(-1))
    return any(
        each.opcode == OP.FENCE
        or each.flags & (FLAG.ACQUIRE | FLAG.RELEASE)
        or (each.opcode == OP.BARRIER and each.sources[1] != zero and ~each.flags & _SKIPS_ALL)
        or (each.opcode == OP.SYNC_WARP and each.sources[0] not in full)
        for each in operations
    )


def _pack(
    kernel: Function,
    functions: list[Lowered],
    operations: list[Operation],
    symbols: Symbols,
    shared: list[int | None],
) -> library.Program:
    numbers = kernel.module.function_numbers
    table = (library.Function * len(numbers))(*[library.Function(NONE)] * len(numbers))
    packed = (library.Operation * len(operations))()
    operands: list[int] = []
    sites: dict[Hashable, tuple[int, int]] = {}
    zero, index = symbols.constant(0), 0
    for each in functions:
        entry = index
        table[numbers[each.function.name]] = library.Function(
            entry, each.registers, each.results, each.parameters, each.local_bytes
        )
        for op in each.operations:
            key = _source_of(op), op.flags & ~(FLAG.NEGATED | FLAG.WATCHED)
            site = sites.setdefault(key, (len(sites), index))[0] if op.opcode in _HAS_SITE else 0
            targets = [entry + target for target in op.targets]
            sources = (
                [*op.sources, *map(symbols.constant, targets)] if op.opcode == OP.BRANCH_TABLE else op.sources
            )
            packed[index] = library.Operation(
                *(op.opcode, site, op.type, op.source_type, op.mode, op.space, len(op.results), len(sources)),
                *(op.flags, op.guard, len(operands), targets[0] if targets else NONE),
                *(op.join if op.join == NONE else entry + op.join, op.offset),
            )
            operands += [*op.results, *sources, *[zero] * (4 - len(sources))]
            index += 1
    if len(sites) > MAX_SITES:
        raise InspectorError(f"{kernel.name} has more than the {MAX_SITES:,} accesses that can be simulated.")
    has_clocks = _has_clocks(operations, symbols)
    # Shared addresses have 32 bits, and each array lies in the middle of an equal share of half of them.
    shift = 31 - len(shared).bit_length()
    constants = (library.Register * len(symbols.constants))()
    for register, value in zip(constants, symbols.constants, strict=True):
        match value:
            case ("shared", int(array)):
                register.lane[:] = [(2 * array + 3) << shift - 1] * WARP_SIZE
            case _:
                register.lane[:] = value if isinstance(value, tuple) else [value] * WARP_SIZE
    return library.Program(
        packed,
        (c_uint32 * len(operands))(*operands),
        constants,
        table,
        (c_uint32 * len(sites))(*(first for _, first in sites.values())),
        (c_uint32 * len(shared))(*(NONE if size is None else size for size in shared)),
        (c_uint8 * len(symbols.tables)).from_buffer_copy(symbols.tables),
        *(len(operations), len(numbers), numbers[kernel.name], len(shared), shift, has_clocks),
    )
