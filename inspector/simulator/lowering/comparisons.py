"""Comparisons, selections and moves."""

from inspector.binaries.ptx_operands import Operand
from inspector.simulator.lowering.emitter import Emitter
from inspector.simulator.lowering.operation import FLOATS, INTEGERS, Modifiers, Unsupported, bits_of, lowers
from inspector.simulator.names import FLAG, OP, ORDER

INTEGER_ORDERS = {
    "eq": ORDER.EQUAL,
    "ne": ORDER.LESS | ORDER.GREATER,
    **dict.fromkeys(("lt", "lo"), ORDER.LESS),
    **dict.fromkeys(("le", "ls"), ORDER.LESS | ORDER.EQUAL),
    **dict.fromkeys(("gt", "hi"), ORDER.GREATER),
    **dict.fromkeys(("ge", "hs"), ORDER.GREATER | ORDER.EQUAL),
}
_ORDERS = {
    **INTEGER_ORDERS,
    **{f"{name}u": orders | ORDER.UNORDERED for name, orders in INTEGER_ORDERS.items()},
    "num": ORDER.LESS | ORDER.EQUAL | ORDER.GREATER,
    "nan": ORDER.UNORDERED,
}
_TRUE = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}


def _compare(
    emitter: Emitter, modifiers: Modifiers, type: str, operands: list[Operand], into: int | None = None
) -> list[int]:
    """One predicate, or one for each half of a pair."""
    opcode = OP.COMPARE if type in INTEGERS else OP.COMPARE_FLOAT
    mode, flags = _ORDERS[modifiers.need(*_ORDERS)], modifiers.flags(ftz=FLAG.FTZ)
    pairs = [emitter.values(operands[:2], type)]
    if type.endswith("x2"):
        pairs.append([emitter.bit_field(value, 16, 16) for value in pairs[0]])
    return [emitter.compute(opcode, *pair, type=type, mode=mode, flags=flags, into=into) for pair in pairs]


def _combined(
    emitter: Emitter, modifiers: Modifiers, predicates: list[int], rest: list[Operand]
) -> list[int]:
    if not rest:
        return predicates
    opcode, other = OP[f"predicate_{modifiers.need('and', 'or', 'xor')}"], emitter.predicate(rest[0])
    return [emitter.compute(opcode, predicate, other) for predicate in predicates]


@lowers("setp")
def _set_predicate(emitter: Emitter, modifiers: Modifiers) -> None:
    type, (written, *operands) = modifiers.need(*INTEGERS, *FLOATS), emitter.operands(3, 4)
    first, second = emitter.result_pair(written)
    if second is None and len(operands) == 2 and not type.endswith("x2"):
        _compare(emitter, modifiers, type, operands, emitter.result(first))
        return
    predicates = _compare(emitter, modifiers, type, operands)
    if len(predicates) == 1:
        predicates.append(emitter.negated(predicates[0]))
    predicates = _combined(emitter, modifiers, predicates, operands[2:])
    for result, predicate in zip((emitter.result(first), second), predicates, strict=True):
        emitter.compute(OP.PREDICATE_OR, predicate, predicate, into=result)


@lowers("set")
def _set(emitter: Emitter, modifiers: Modifiers) -> None:
    to, type = (modifiers.need(*INTEGERS, *FLOATS) for _ in range(2))
    result, *operands = emitter.operands(3, 4)
    predicates = _combined(emitter, modifiers, _compare(emitter, modifiers, type, operands), operands[2:])
    true = emitter.constant(_TRUE.get(to.removesuffix("x2"), -1))
    parts = [emitter.compute(OP.SELECT, true, emitter.constant(0), predicate) for predicate in predicates]
    emitter.packed(parts, 16, emitter.result(result))


@lowers("selp", "slct")
def _select(emitter: Emitter, modifiers: Modifiers) -> None:
    type, (result, a, b, chooser) = modifiers.need(*INTEGERS, "f32", "f64"), emitter.operands(4)
    if modifiers.name == "selp":
        predicate = emitter.predicate(chooser)
    else:
        modifiers.left.append("ge")
        [predicate] = _compare(emitter, modifiers, modifiers.need("s32", "f32"), [chooser, 0])
    emitter.compute(
        OP.SELECT, *emitter.values([a, b], type), predicate, type=type, into=emitter.result(result)
    )


@lowers("mov")
def _move(emitter: Emitter, modifiers: Modifiers) -> None:
    type, (written, operand) = modifiers.need(*INTEGERS, *FLOATS, "pred", "b128"), emitter.operands(2)
    if type == "b128":
        for result, value in zip(emitter.halves(written), emitter.halves(operand), strict=True):
            emitter.compute(OP.MOV, value, into=result)
        return
    if type == "pred":
        predicate = emitter.predicate(operand)
        emitter.compute(OP.PREDICATE_OR, predicate, predicate, into=emitter.result(written))
        return
    results = [emitter.result(each) for each in emitter.elements(written)]
    values = emitter.values(emitter.elements(operand), type)
    parts = max(len(results), len(values))
    if modifiers.take("v2", "v4") and len(results) == len(values):
        for result, value in zip(results, [emitter.compute(OP.MOV, value) for value in values], strict=True):
            emitter.compute(OP.MOV, value, into=result)
    elif parts not in (1, 2, 4) or bits_of(type) < 8 * parts or min(len(results), len(values)) > 1:
        raise Unsupported
    elif len(results) == 1:
        emitter.packed(values, bits_of(type) // parts, results[0])
    else:
        for part, result in enumerate(results):
            emitter.compute(OP.SHR, values[0], emitter.constant(part * bits_of(type) // parts), into=result)
