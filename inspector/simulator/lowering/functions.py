"""Lowers one function: its instructions, then its loops and joins, and last its registers."""

import heapq
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from inspector.binaries.ptx_module import Function, Instruction, MalformedPtx, Scope
from inspector.simulator.lowering import (
    comparisons,
    control,
    floats,
    integers,
    matrices,
    memory,
    opencl,
    textures,
    video,
)
from inspector.simulator.lowering.emitter import Emitter
from inspector.simulator.lowering.flow import FlowGraph
from inspector.simulator.lowering.operation import LOWERINGS, Modifiers, Operation, Unsupported
from inspector.simulator.lowering.symbols import Symbols
from inspector.simulator.lowering.waits import Wait, find_waits, pointer_roots
from inspector.simulator.names import CONSTANT_BIT, FLAG, NONE, OP

#: Each fills LOWERINGS as it is imported.
FAMILIES = (comparisons, control, floats, integers, matrices, memory, opencl, textures, video)

_MAX_OPERANDS = 0xFFFF


@dataclass(eq=False)
class Lowered:
    function: Function
    operations: list[Operation]
    registers: int
    results: int
    parameters: int
    local_bytes: int
    #: A loop that may be a wait has a call in it, so the callee's loads must be watched too.
    waits_on_calls: bool


def lower_function(function: Function, symbols: Symbols) -> Lowered:
    """Raises MalformedPtx."""
    emitter = Emitter(function, symbols)
    scope = Scope(function.module.scope)
    scope.declare([*function.results, *function.parameters])
    location = function.instructions[-1].location if function.instructions else ()
    closing = Instruction("ret", [], None, False, scope, location, function.line)
    emitter.begin(closing)
    try:
        results, parameters = (
            []
            if function.is_kernel
            else [each for variable in group for each in emitter.parameter_registers(variable)]
            for group in (function.results, function.parameters)
        )
    except (ValueError, Unsupported) as error:
        raise MalformedPtx(function.line, str(error) or "a parameter's type is not implemented") from error
    starts = [_lower_instruction(emitter, instruction) for instruction in [*function.instructions, closing]]
    operations = emitter.operations
    for operation in operations:
        operation.targets = tuple(starts[target] for target in operation.targets)

    _mark_unused_elements(operations)
    graph = FlowGraph(operations)
    roots = pointer_roots(operations, {**symbols.roots, **emitter.roots})
    is_alone = function.is_kernel and all(operation.opcode != OP.CALL for operation in operations)
    waits = find_waits(graph, roots, is_whole_program=is_alone)
    numbers = _allocate_registers(graph, emitter, max(results + parameters, default=-1) + 1)
    operations = _with_loops_and_joins(graph, waits, numbers, emitter.predicates)
    for operation in operations:
        operation.results = [numbers.of[each] for each in operation.results]
        operation.sources = [each if each & CONSTANT_BIT else numbers.of[each] for each in operation.sources]
        operation.guard = operation.guard if operation.guard & CONSTANT_BIT else numbers.of[operation.guard]
    count = max(numbers.count, len(results) + len(parameters))
    waits_on_calls = any(wait.has_calls for wait in waits)
    return Lowered(
        function, operations, count, len(results), len(parameters), emitter.local_bytes, waits_on_calls
    )


def _lower_instruction(emitter: Emitter, instruction: Instruction) -> int:
    """Gives the index of its first operation."""
    start, modifiers = len(emitter.operations), Modifiers(instruction.opcode)
    try:
        emitter.begin(instruction)
        try:
            if modifiers.name not in LOWERINGS:
                raise Unsupported
            LOWERINGS[modifiers.name](emitter, modifiers)
            if modifiers.left:
                raise Unsupported
        except Unsupported:
            del emitter.operations[start:]
            emitter.emit(OP.UNSUPPORTED, [], [])
    except (ValueError, Unsupported) as error:
        raise MalformedPtx(instruction.line, str(error) or "its guard is not a predicate") from error
    if len(emitter.operations) == start:
        emitter.emit(OP.NOTHING, [], [])
    emitter.operations[start].is_first = True
    return start


def _mark_unused_elements(operations: list[Operation]) -> None:
    """Compilers widen a load over members that the source never reads, and those cannot race."""
    used = {register for operation in operations for register in operation.inputs}
    for operation in operations:
        if operation.opcode == OP.LOAD and len(operation.results) > 1:
            operation.mode = sum(1 << n for n, each in enumerate(operation.results) if each not in used)


@dataclass
class _Numbers:
    #: The frame's register for each of the emitter's.
    of: dict[int, int]
    count: int
    #: Those that hold a value only within one basic block.
    transient: set[int]


def _allocate_registers(graph: FlowGraph, emitter: Emitter, fixed: int) -> _Numbers:
    """Most registers of PTX live within one basic block. Those share a few, which keeps frames small."""
    homes: dict[int, int | None] = dict.fromkeys(range(fixed))
    last_use: dict[int, int] = {}
    for number, block in enumerate(graph.blocks):
        for index in block:
            operation = graph.operations[index]
            for register in operation.inputs:
                homes[register] = number if homes.get(register) == number else None
                last_use[register] = index
            for register in operation.results:
                is_whole = operation.guard == NONE or register in emitter.temporaries
                homes[register] = (
                    number if homes.get(register, number if is_whole else None) == number else None
                )
                last_use[register] = index
    lasting = [register for register, home in homes.items() if home is None and not register & CONSTANT_BIT]
    numbers = _Numbers({register: number for number, register in enumerate(lasting)}, len(lasting), set())
    free: dict[Hashable, list[int]] = defaultdict(list)
    pools: dict[int, list[int]] = {}
    for index, operation in enumerate(graph.operations):
        for position, register in enumerate(operation.results):
            if register not in numbers.of:
                numbers.transient.add(register)
                pools[register] = pool = free[_kind_of(operation, position, emitter)]
                numbers.of[register] = heapq.heappop(pool) if pool else numbers.count
                numbers.count = max(numbers.count, numbers.of[register] + 1)
        for register in {*operation.inputs, *operation.results} & numbers.transient:
            if last_use[register] == index:
                heapq.heappush(pools[register], numbers.of[register])
    return numbers


def _kind_of(operation: Operation, position: int, emitter: Emitter) -> Hashable:
    """A predicate of all lanes lies where lane 0 keeps a value, and lanes can stand in different blocks.

    So the two never share a register. A temporary has no type, and shares with those that are made alike.
    """
    register = operation.results[position]
    if register in emitter.temporaries:
        return operation.opcode, operation.mode, position
    return register in emitter.predicates


def _with_loops_and_joins(
    graph: FlowGraph, waits: list[Wait], numbers: _Numbers, predicates: set[int]
) -> list[Operation]:
    """A watched loop begins with two more operations: one for entering it, and one for every round."""
    by_header = {wait.loop.header: wait for wait in waits}
    operations: list[Operation] = []
    starts = []
    for number, block in enumerate(graph.blocks):
        starts.append(len(operations))
        if wait := by_header.get(number):
            registers = sorted(
                wait.registers - numbers.transient, key=lambda each: (each not in predicates, each)
            )
            registers = registers[:_MAX_OPERANDS]
            # Threads are said to wait at the poll. A loop can begin with code that was moved there.
            inside = (graph.operations[i] for each in sorted(wait.loop.blocks) for i in graph.blocks[each])
            polls = (each for each in inside if each.reads_memory and each.flags & FLAG.POLLS)
            instruction = next(polls, graph.operations[block.start]).instruction
            count = len(predicates.intersection(registers))
            operations.append(Operation(OP.LOOP_ENTER, [], [], instruction, flags=wait.flags))
            operations.append(
                Operation(OP.LOOP_AGAIN, [], registers, instruction, flags=wait.flags, offset=count)
            )
        operations += graph.operations[block.start : block.stop]
    block_at = {block.start: number for number, block in enumerate(graph.blocks)}
    for number in range(len(graph.blocks)):
        if not (last := graph.last(number)).targets:
            continue
        blocks = [block_at[target] for target in last.targets]
        last.targets = tuple(
            starts[to] + (to in by_header and number in by_header[to].loop.blocks) for to in blocks
        )
        if (join := graph.joins[number]) is not None:
            last.join = starts[join] + (join in by_header)
    return operations
