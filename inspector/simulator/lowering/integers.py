"""Integer arithmetic and bit manipulation."""

from inspector.simulator.lowering.emitter import Emitter
from inspector.simulator.lowering.floats import lower_float
from inspector.simulator.lowering.operation import (
    FLOATS,
    INTEGERS,
    Modifiers,
    Unsupported,
    bits_of,
    engine_type,
    lowers,
)
from inspector.simulator.names import OP, ORDER

#: The selectors of `prmt`'s named modes, for each value of the control's two low bits.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _read(emitter: Emitter, count: int, type: str = "b64") -> list[int]:
    """The result, and then `count` sources."""
    result, *sources = emitter.operands(count + 1)
    return [emitter.result(result), *emitter.values(sources, type)]


def _is_float(emitter: Emitter, modifiers: Modifiers) -> bool:
    """Lowers the instruction if it is."""
    if is_float := any(word in FLOATS for word in modifiers.left):
        lower_float(emitter, modifiers)
    return is_float


def _saturated(emitter: Emitter, opcode: int, a: int, b: int, into: int) -> None:
    exact = emitter.compute(opcode, emitter.extended(a, "s32"), emitter.extended(b, "s32"))
    emitter.compute(OP.CLAMP, exact, type="s32", source_type=engine_type("s64"), into=into)


def _with_carry(emitter: Emitter, modifiers: Modifiers, type: str, result: int, a: int, b: int) -> None:
    """A subtraction adds the complement, so the flag holds the opposite of a borrow."""
    flag, subtracts = emitter.register("carry"), modifiers.name.startswith("sub")
    if subtracts:
        b = emitter.compute(OP.XOR, b, emitter.constant(-1))
    carry_in = flag if modifiers.name.endswith("c") else emitter.constant(int(subtracts))
    total = emitter.compute(OP.ADD, emitter.compute(OP.ADD, a, b), carry_in)
    if modifiers.take("cc"):
        emitter.compute(OP.CARRY, a, b, carry_in, type=type, into=flag)
    emitter.compute(OP.MOV, total, into=result)


def _on_halves(emitter: Emitter, modifiers: Modifiers, type: str) -> None:
    result, a, b = _read(emitter, 2)
    half, relu = type.removesuffix("x2"), modifiers.take("relu")
    parts = [
        emitter.compute(
            OP[modifiers.name], emitter.bit_field(a, at, 16), emitter.bit_field(b, at, 16), type=half
        )
        for at in (0, 16)
    ]
    if relu:
        parts = [emitter.compute(OP.MAX, part, emitter.constant(0), type=half) for part in parts]
    emitter.packed(parts, 16, result)


@lowers("add", "sub", "addc", "subc", "div", "rem", "min", "max")
def _binary(emitter: Emitter, modifiers: Modifiers) -> None:
    if _is_float(emitter, modifiers):
        return
    type = modifiers.need(*INTEGERS, "s16x2", "u16x2")
    if type.endswith("x2") and modifiers.name in ("add", "min", "max"):
        _on_halves(emitter, modifiers, type)
        return
    result, a, b = _read(emitter, 2)
    if modifiers.name in ("addc", "subc") or "cc" in modifiers.left:
        _with_carry(emitter, modifiers, type, result, a, b)
    elif modifiers.name in ("add", "sub") and modifiers.take("sat"):
        _saturated(emitter, OP[modifiers.name], a, b, result)
    else:
        emitter.compute(OP[modifiers.name], a, b, type=type, into=result)
        if modifiers.take("relu"):
            emitter.compute(OP.MAX, result, emitter.constant(0), type=type, into=result)


@lowers("mul", "mad", "madc", "mul24", "mad24")
def _multiply(emitter: Emitter, modifiers: Modifiers) -> None:
    if _is_float(emitter, modifiers):
        return
    type, part = modifiers.need(*INTEGERS), modifiers.need("lo", "hi", "wide")
    result, a, b, *addend = _read(emitter, 3 if modifiers.name.startswith("mad") else 2)
    if modifiers.name == "mad" and part == "lo" and not modifiers.left:
        emitter.compute(OP.MAD, a, b, *addend, type=type, into=result)
        return
    into = None if addend else result
    if modifiers.name.endswith("24"):
        a, b = (emitter.bit_field(factor, 0, 24, signed=type == "s32") for factor in (a, b))
        shift = emitter.constant(16 if part == "hi" else 0)
        product = emitter.compute(OP.SHR, emitter.compute(OP.MUL, a, b), shift, into=into)
    else:
        opcode = {"lo": OP.MUL, "hi": OP.MUL_HI, "wide": OP.MUL_WIDE}[part]
        product = emitter.compute(opcode, a, b, type=type, into=into)
    if not addend:
        return
    if modifiers.name == "madc" or "cc" in modifiers.left:
        _with_carry(emitter, modifiers, type, result, product, *addend)
    elif modifiers.take("sat"):
        _saturated(emitter, OP.ADD, product, addend[0], result)
    else:
        emitter.compute(OP.ADD, product, *addend, into=result)


@lowers("abs", "neg")
def _sign(emitter: Emitter, modifiers: Modifiers) -> None:
    if not _is_float(emitter, modifiers):
        type, (result, a) = modifiers.need(*INTEGERS), _read(emitter, 1)
        if modifiers.name == "abs":
            emitter.compute(OP.ABS, a, type=type, into=result)
        else:
            emitter.compute(OP.SUB, emitter.constant(0), a, into=result)


@lowers("sad")
def _sum_of_difference(emitter: Emitter, modifiers: Modifiers) -> None:
    type, (result, a, b, c) = modifiers.need(*INTEGERS), _read(emitter, 3)
    larger, smaller = (emitter.compute(opcode, a, b, type=type) for opcode in (OP.MAX, OP.MIN))
    emitter.compute(OP.ADD, emitter.compute(OP.SUB, larger, smaller), c, into=result)


@lowers("and", "or", "xor", "not")
def _logic(emitter: Emitter, modifiers: Modifiers) -> None:
    is_predicate = modifiers.need(*INTEGERS, "pred") == "pred"
    result, *operands = emitter.operands(2 if modifiers.name == "not" else 3)
    sources = [emitter.predicate(each) if is_predicate else emitter.value(each) for each in operands]
    name = "xor" if modifiers.name == "not" else modifiers.name
    a, b = [*sources, emitter.constant(-1)][:2]
    emitter.compute(OP[f"predicate_{name}" if is_predicate else name], a, b, into=emitter.result(result))


@lowers("cnot")
def _logical_not(emitter: Emitter, modifiers: Modifiers) -> None:
    type, (result, a) = modifiers.need(*INTEGERS), _read(emitter, 1)
    is_zero = emitter.compute(OP.COMPARE, a, emitter.constant(0), type=type, mode=ORDER.EQUAL)
    emitter.compute(OP.SELECT, emitter.constant(1), emitter.constant(0), is_zero, into=result)


@lowers("lop3")
def _truth_table(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.need("b32")
    result, *sources, table = emitter.operands(5, 6)
    if not isinstance(table, int) or len(sources) != 3:
        raise Unsupported
    emitter.compute(OP.LOP3, *emitter.values(sources, "b32"), mode=table & 0xFF, into=emitter.result(result))


@lowers("shl", "shr", "popc", "clz", "brev", "fns")
def _direct(emitter: Emitter, modifiers: Modifiers) -> None:
    result, *sources = _read(emitter, {"shl": 2, "shr": 2, "fns": 3}.get(modifiers.name, 1))
    emitter.compute(OP[modifiers.name], *sources, type=modifiers.need(*INTEGERS), into=result)


def limited_count(emitter: Emitter, limit: str, amount: int) -> int:
    """A count of bits under `.clamp` or `.wrap`."""
    if limit == "clamp":
        return emitter.compute(OP.MIN, amount, emitter.constant(32), type="u32")
    return emitter.compute(OP.AND, amount, emitter.constant(31))


@lowers("shf")
def _funnel_shift(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.need("b32")
    result, low, high, amount = _read(emitter, 3)
    amount = limited_count(emitter, modifiers.need("clamp", "wrap"), amount)
    if modifiers.need("l", "r") == "l":
        amount = emitter.compute(OP.SUB, emitter.constant(32), amount)
    emitter.compute(OP.FUNNEL, low, high, amount, into=result)


@lowers("bfe", "bfi")
def _bit_field(emitter: Emitter, modifiers: Modifiers) -> None:
    type = modifiers.need(*INTEGERS)
    result, *values, position, length = _read(emitter, 3 if modifiers.name == "bfe" else 4)
    # The manual keeps the low eight bits of both, but for 64 bits cards take the whole number.
    if bits_of(type) < 64:
        position, length = (
            emitter.compute(OP.AND, each, emitter.constant(0xFF)) for each in (position, length)
        )
    emitter.compute(OP[modifiers.name], *values, position, length, type=type, into=result)


@lowers("bfind")
def _find_highest_bit(emitter: Emitter, modifiers: Modifiers) -> None:
    type, (result, a) = modifiers.need(*INTEGERS), _read(emitter, 1)
    top = emitter.constant(bits_of(type) - 1)
    if type[0] == "s":
        a = emitter.compute(OP.XOR, a, emitter.compute(OP.SHR, a, top, type=type))
    zeros = emitter.compute(OP.CLZ, a, type=type)
    if modifiers.take("shiftamt"):
        is_zero = emitter.compute(OP.COMPARE, a, emitter.constant(0), type=type, mode=ORDER.EQUAL)
        emitter.compute(OP.SELECT, emitter.constant(-1), zeros, is_zero, into=result)
    else:
        emitter.compute(OP.SUB, top, zeros, into=result)


@lowers("bmsk", "szext")
def _mask_or_extend(emitter: Emitter, modifiers: Modifiers) -> None:
    type, limit = modifiers.need("b32", "u32", "s32"), modifiers.need("clamp", "wrap")
    result, a, length = _read(emitter, 2)
    length, zero = limited_count(emitter, limit, length), emitter.constant(0)
    if modifiers.name == "szext":
        emitter.compute(OP.BFE, a, zero, length, type=type, into=result)
    else:
        emitter.compute(
            OP.BFI, emitter.constant(-1), zero, limited_count(emitter, limit, a), length, into=result
        )


@lowers("prmt")
def _permute(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.need("b32")
    result, a, b, control = _read(emitter, 3)
    if mode := modifiers.take(*_PERMUTATIONS):
        table = sum(selectors << 16 * row for row, selectors in enumerate(_PERMUTATIONS[mode]))
        shift = emitter.compute(OP.SHL, emitter.bit_field(control, 0, 2), emitter.constant(4))
        control = emitter.compute(OP.SHR, emitter.constant(table), shift)
    emitter.compute(OP.PRMT, a, b, emitter.compute(OP.AND, control, emitter.constant(0xFFFF)), into=result)


@lowers("dp4a", "dp2a")
def _dot_product(emitter: Emitter, modifiers: Modifiers) -> None:
    count, first = int(modifiers.name[2]), 16 if modifiers.take("lo", "hi") == "hi" else 0
    a_is_signed, b_is_signed = (modifiers.need("s32", "u32") == "s32" for _ in "ab")
    result, a, b, total = _read(emitter, 3)
    for i in range(count):
        x = emitter.bit_field(a, 32 // count * i, 32 // count, signed=a_is_signed)
        y = emitter.bit_field(b, first + 8 * i, 8, signed=b_is_signed)
        total = emitter.compute(OP.MAD, x, y, total, into=result if i == count - 1 else None)
