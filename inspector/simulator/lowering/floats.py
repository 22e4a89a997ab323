"""Floating-point arithmetic, and conversions between all types."""

from inspector.simulator.lowering.emitter import Emitter
from inspector.simulator.lowering.operation import (
    FLOATS,
    INTEGERS,
    Modifiers,
    Unsupported,
    bits_of,
    engine_type,
    lowers,
)
from inspector.simulator.names import FLAG, FLOAT, OP, ORDER, ROUND

_ROUNDINGS = {"rn": ROUND.NEAREST, "rz": ROUND.ZERO, "rm": ROUND.DOWN, "rp": ROUND.UP, "rna": ROUND.AWAY}
_ARITY = {"add": 2, "sub": 2, "mul": 2, "div": 2, "min": 2, "max": 2, "fma": 3}
_NARROW = ("tf32", "e4m3x2", "e5m2x2")
#: The bits of each type's infinity and of its smallest normal number.
_LIMITS = {"f32": (0xFF << 23, 1 << 23), "f64": (0x7FF << 52, 1 << 52)}


@lowers("fma", "sqrt", "rcp", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh")
def lower_float(emitter: Emitter, modifiers: Modifiers) -> None:
    """An `.approx` function gives the correctly rounded result, which is within any card's error."""
    name, type = "fma" if modifiers.name == "mad" else modifiers.name, modifiers.need(*FLOATS)
    if not hasattr(FLOAT, name.upper()):
        raise Unsupported
    rounding, approximate = _ROUNDINGS[modifiers.take(*_ROUNDINGS) or "rn"], modifiers.take("approx", "full")
    flags = modifiers.flags(ftz=FLAG.FTZ, sat=FLAG.SATURATE, relu=FLAG.RELU, NaN=FLAG.NAN)
    flags |= FLAG.PAIR if type.endswith("x2") else 0
    written, *operands = emitter.operands(1 + _ARITY.get(name, 1))
    result, sources = emitter.result(written), emitter.values(operands, type)
    if type == "f32" and name in ("add", "sub", "mul", "fma") and not flags and rounding == ROUND.NEAREST:
        emitter.compute(OP[f"{name}_f32"], *sources, type=type, into=result)
        return
    function = FLOAT.DIV_APPROX if (name, approximate) == ("div", "approx") else FLOAT[name]
    # The fast double reciprocals work on the upper word alone.
    is_coarse = type == "f64" and approximate and flags & FLAG.FTZ
    if is_coarse:
        sources = [emitter.compute(OP.AND, sources[0], emitter.constant(-1 << 32))]
    emitter.compute(OP.FLOAT, *sources, type=type, into=result, mode=function, space=rounding, flags=flags)
    if is_coarse:
        emitter.compute(OP.AND, result, emitter.constant(-1 << 32), into=result)


@lowers("copysign")
def _copy_sign(emitter: Emitter, modifiers: Modifiers) -> None:
    type = modifiers.need("f32", "f64")
    result, *operands = emitter.operands(3)
    sign, magnitude = emitter.values(operands, type)
    place = emitter.constant(0), emitter.constant(bits_of(type) - 1)
    emitter.compute(OP.BFI, magnitude, sign, *place, into=emitter.result(result))


@lowers("testp")
def _classify(emitter: Emitter, modifiers: Modifiers) -> None:
    type, (result, operand) = modifiers.need("f32", "f64"), emitter.operands(2)
    infinity, normal = _LIMITS[type]
    ranges = {
        "finite": (0, infinity),
        "infinite": (infinity, infinity + 1),
        "number": (0, infinity + 1),
        "notanumber": (infinity + 1, 1 << 63),
        "normal": (normal, infinity),
        "subnormal": (1, normal),
    }
    low, high = ranges[test := modifiers.need(*ranges)]
    magnitude = emitter.bit_field(emitter.value(operand, type), 0, bits_of(type) - 1)
    above = emitter.compute(OP.SUB, magnitude, emitter.constant(low))
    holds = emitter.compute(OP.COMPARE, above, emitter.constant(high - low), mode=ORDER.LESS)
    # Zero counts as normal.
    is_zero = emitter.compute(
        OP.COMPARE, magnitude, emitter.constant(0), mode=ORDER.EQUAL if test == "normal" else 0
    )
    emitter.compute(OP.PREDICATE_OR, holds, is_zero, into=emitter.result(result))


@lowers("cvt")
def _convert(emitter: Emitter, modifiers: Modifiers) -> None:
    if modifiers.take("pack"):
        _convert_and_pack(emitter, modifiers)
        return
    to, source = (modifiers.need(*INTEGERS, *FLOATS, *_NARROW) for _ in range(2))
    takes_two = to.endswith("x2") and not source.endswith("x2")
    written, *operands = emitter.operands(3 if takes_two else 2)
    result, values = emitter.result(written), emitter.values(operands, source)
    if to in INTEGERS and source in INTEGERS:
        opcode = OP.CLAMP if modifiers.take("sat") else OP.EXTEND
        emitter.compute(opcode, *values, type=to, source_type=engine_type(source), into=result)
        return
    whole = modifiers.take("rni", "rzi", "rmi", "rpi")
    fields = {
        "source_type": engine_type(source),
        "space": _ROUNDINGS[whole[:2] or modifiers.take(*_ROUNDINGS) or "rn"],
        "flags": modifiers.flags(ftz=FLAG.FTZ, sat=FLAG.SATURATE, relu=FLAG.RELU, satfinite=FLAG.FINITE)
        | (FLAG.INTEGRAL if whole else 0),
    }
    if not to.endswith("x2"):
        emitter.compute(OP.CONVERT, *values, type=to, into=result, **fields)
        return
    half = bits_of(source) // 2
    lowest_first = values[::-1] if takes_two else [emitter.bit_field(values[0], at, half) for at in (0, half)]
    parts = [emitter.compute(OP.CONVERT, value, type=to, **fields) for value in lowest_first]
    emitter.packed(parts, bits_of(to) // 2, result)


def _convert_and_pack(emitter: Emitter, modifiers: Modifiers) -> None:
    to = modifiers.need("u16", "s16", "u8", "s8", "u4", "s4")
    modifiers.need("sat"), modifiers.need("s32"), modifiers.take("b32")
    result, *operands = emitter.operands(3, 4)
    a, b, packed = emitter.values([*operands, 0][:3], "b32")
    bits = emitter.constant(bits_of(to))
    for value in (a, b):
        clamped = emitter.compute(OP.CLAMP, value, type=to, source_type=engine_type("s32"))
        packed = emitter.compute(
            OP.BFI, clamped, emitter.compute(OP.SHL, packed, bits), emitter.constant(0), bits
        )
    emitter.compute(OP.MOV, packed, into=emitter.result(result))
