"""The video instructions, which CUDA's SIMD intrinsics use: `vadd4`, `vabsdiff2` and their kin."""

import re

from inspector.binaries.ptx_operands import Operand
from inspector.simulator.lowering.comparisons import INTEGER_ORDERS
from inspector.simulator.lowering.emitter import Emitter
from inspector.simulator.lowering.integers import limited_count
from inspector.simulator.lowering.operation import Modifiers, Unsupported, engine_type, lowers
from inspector.simulator.names import OP, ORDER

_FUNCTIONS = ("vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax", "vset")
_SELECTOR = re.compile(r"(.*)\.([bh])([0-7]{1,4})")


def _split(operand: Operand) -> tuple[Operand, int, list[int]]:
    """A register, the width of its selector's parts, and their numbers from the lowest part up."""
    if isinstance(operand, str) and (selected := _SELECTOR.fullmatch(operand)):
        return selected[1], 8 if selected[2] == "b" else 16, [int(digit) for digit in reversed(selected[3])]
    return operand, 32, []


def _apply(emitter: Emitter, function: str, comparison: str, a: int, b: int) -> int:
    """On parts that were extended to 64 bits, so nothing overflows."""
    zero, one = emitter.constant(0), emitter.constant(1)
    if function == "vset":
        holds = emitter.compute(OP.COMPARE, a, b, type="s64", mode=INTEGER_ORDERS[comparison])
        return emitter.compute(OP.SELECT, one, zero, holds)
    if function == "vabsdiff":
        return emitter.compute(OP.ABS, emitter.compute(OP.SUB, a, b), type="s64")
    if function != "vavrg":
        return emitter.compute(OP[function[1:]], a, b, type="s64")
    total = emitter.compute(OP.ADD, a, b)
    is_negative = emitter.compute(OP.COMPARE, total, zero, type="s64", mode=ORDER.LESS)
    rounded = emitter.compute(OP.ADD, total, emitter.compute(OP.SELECT, zero, one, is_negative))
    return emitter.compute(OP.SHR, rounded, one, type="s64")


@lowers(*(f"{function}{parts}" for function in _FUNCTIONS for parts in ("", "2", "4")), "vshl", "vshr")
def _video(emitter: Emitter, modifiers: Modifiers) -> None:
    function = modifiers.name.rstrip("24")
    count = int(modifiers.name[len(function) :] or 1)
    kind = "u" if function == "vset" else modifiers.need("s32", "u32")[0]
    signs = [modifiers.need("s32", "u32") == "s32" for _ in "ab"]
    comparison = modifiers.need(*INTEGER_ORDERS) if function == "vset" else ""
    limit = modifiers.need("clamp", "wrap") if function in ("vshl", "vshr") else ""
    saturates, second = modifiers.take("sat"), modifiers.take("add", "min", "max")
    (result, result_bits, mask), *sources = map(_split, emitter.operands(3, 4))
    a, b, merged = emitter.values([*(source[0] for source in sources), 0][:3], "b32")
    bits = result_bits if count == 1 else 32 // count
    if (
        any(source[2] and len(source[2]) != count for source in sources[:2])
        or max(mask, default=0) * bits >= 32
    ):
        raise Unsupported
    both = emitter.packed([a, b], 32)
    for part in mask or range(count):
        inputs = []
        for side, (_, width, selectors) in enumerate(sources[:2]):
            if count == 1:
                position = 32 * side + width * sum(selectors)
            else:
                position, width = bits * (selectors[part] if selectors else side * count + part), bits
            inputs.append(emitter.bit_field(both, position, width, signed=signs[side]))
        if limit:
            inputs[1] = limited_count(emitter, limit, inputs[1])
        value = _apply(emitter, function, comparison, *inputs)
        # Cards let an unsigned sum of whole words wrap, though it is documented to saturate.
        if saturates and (function, kind, bits, signs) != ("vadd", "u", 32, [False, False]):
            value = emitter.compute(OP.CLAMP, value, type=f"{kind}{bits}", source_type=engine_type("s64"))
        if second:
            merged = emitter.compute(OP[second], value, emitter.extended(merged, f"{kind}32"), type="s64")
        else:
            merged = emitter.compute(
                OP.BFI, value, merged, emitter.constant(part * bits), emitter.constant(bits)
            )
    emitter.compute(OP.MOV, merged, into=emitter.result(result))
