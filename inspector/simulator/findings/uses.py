"""What a loaded value is used for, read from the PTX."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from inspector.binaries.ptx_module import Function, Instruction
from inspector.binaries.ptx_operands import Address, Operand
from inspector.simulator.lowering.program import Program


def only_seeds_swap(program: Program, load: Instruction) -> bool:
    """The value is what a compare-and-swap expects, and is compared with what that found."""
    uses = list(_uses(program, load))
    swaps = {each.operands[0] for each, at in uses if ".cas." in each.opcode and at == 2}
    return any(each.opcode.startswith("setp") and _has_any(each, swaps) for each, _ in uses)


def is_compared(program: Program, load: Instruction) -> bool:
    """For equality, as a flag or the last ticket is. A slot's number is compared with a bound."""
    return any(each.opcode.startswith(("setp.eq", "setp.ne")) for each, _ in _uses(program, load))


def is_only_compared(program: Program, load: Instruction) -> bool:
    return all(each.opcode.startswith("setp") for each, _ in _uses(program, load))


def stores_constant(program: Program, store: Instruction) -> bool:
    function = _function_of(program, store)
    value = store.operands[1]
    makers = [each for each in function.instructions if each.operands[:1] == [value]]
    return not isinstance(value, list) and all(
        each.opcode.startswith("mov") and not isinstance(each.operands[1], str) for each in makers
    )


def _has_any(instruction: Instruction, registers: set[Operand]) -> bool:
    return any(operand in registers for operand in instruction.operands[1:] if isinstance(operand, str))


def _uses(program: Program, load: Instruction) -> Iterator[tuple[Instruction, int]]:
    """Each instruction that takes the value or a copy of it, and which of its operands that is."""
    readers = _readers(_function_of(program, load))
    pending, seen = list(_registers(load.operands[0])), set()
    while pending:
        if (register := pending.pop()) in seen:
            continue
        seen.add(register)
        for instruction, position in readers.get(register, ()):
            if instruction.opcode.startswith(("mov", "cvt")):
                pending += _registers(instruction.operands[0])
            else:
                yield instruction, position


def _function_of(program: Program, instruction: Instruction) -> Function:
    earlier = (each.function for each in program.functions if each.function.line <= instruction.line)
    return max(earlier, key=lambda function: function.line)


@lru_cache(maxsize=4)
def _readers(function: Function) -> dict[str, list[tuple[Instruction, int]]]:
    readers = defaultdict(list)
    for instruction in function.instructions:
        for position, operand in enumerate(instruction.operands):
            for register in _registers(operand) if position or isinstance(operand, Address) else ():
                readers[register].append((instruction, position))
    return readers


def _registers(operand: Operand) -> Iterator[str]:
    if isinstance(operand, str):
        yield operand
    elif isinstance(operand, Address) and operand.base:
        yield operand.base
    elif isinstance(operand, list):
        for each in operand:
            yield from _registers(each)
