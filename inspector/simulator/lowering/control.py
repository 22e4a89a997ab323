"""Branches, calls, barriers and the warp's collectives."""

from inspector.binaries.ptx_module import Variable
from inspector.binaries.ptx_operands import Operand
from inspector.simulator.lowering.emitter import Emitter
from inspector.simulator.lowering.operation import Modifiers, Unsupported, engine_type, lowers
from inspector.simulator.names import COMBINE, FLAG, OP, SERVICE, SHUFFLE, SPECIAL

#: The functions that the runtime supplies: each one's opcode and service.
_RUNTIME = {
    "vprintf": (OP.SERVICE, SERVICE.PRINTF),
    "__assertfail": (OP.SERVICE, SERVICE.ASSERT),
    "malloc": (OP.MALLOC, 0),
    "free": (OP.FREE, 0),
}
_VOTES = {"all": COMBINE.AND, "any": COMBINE.OR, "uni": COMBINE.UNIFORM, "ballot": COMBINE.BALLOT}
_MAX_OPERANDS = 0xFFFF


@lowers("bra")
def _branch(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.take("uni")
    emitter.emit(OP.BRANCH, [], []).targets = (emitter.label(*emitter.operands(1)).index,)


@lowers("brx")
def _branch_by_table(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.need("idx"), modifiers.take("uni")
    index, table = emitter.operands(2)
    targets = tuple(emitter.label(target).index for target in emitter.label(table).targets)
    if not 0 < len(targets) < _MAX_OPERANDS:
        raise ValueError(f"{table} is not a table of branch targets")
    emitter.emit(OP.BRANCH_TABLE, [], [emitter.value(index)]).targets = targets


@lowers("ret", "exit", "trap", "brkpt")
def _leave(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.take("uni")
    is_return = modifiers.name == "ret" and not emitter.function.is_kernel
    emitter.emit(
        OP.RETURN if is_return else OP.EXIT if modifiers.name in ("ret", "exit") else OP.TRAP, [], []
    )


def _passed(emitter: Emitter, operands: list[Operand], *, as_results: bool) -> list[int]:
    registers = []
    for operand in operands:
        if isinstance(variable := emitter.find(operand), Variable) and variable.space == "param":
            registers += emitter.parameter_registers(variable)
        else:
            registers += map(emitter.result if as_results else emitter.value, emitter.elements(operand))
    if len(registers) >= _MAX_OPERANDS:
        raise ValueError("a call has too many arguments")
    return registers


@lowers("call")
def _call(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.take("uni")
    operands = emitter.operands(1, 4)
    returned, callee, arguments = [*(operands if isinstance(operands[0], list) else [[], *operands]), [], []][
        :3
    ]
    if not (isinstance(returned, list) and isinstance(callee, str)):
        raise ValueError("a call needs a function")
    results = _passed(emitter, returned, as_results=True)
    sources = _passed(emitter, arguments if isinstance(arguments, list) else [], as_results=False)
    function = emitter.symbols.module.functions.get(callee)
    if function is None or function.extent:
        emitter.emit(OP.CALL, results, [emitter.value(callee), *sources])
    elif callee in _RUNTIME:
        emitter.emit(_RUNTIME[callee][0], results[:1], sources, mode=_RUNTIME[callee][1])
    else:
        raise Unsupported


@lowers("nanosleep")
def _sleep(emitter: Emitter, modifiers: Modifiers) -> None:
    emitter.emit(OP.SLEEP, [], emitter.values(emitter.operands(1), modifiers.need("u32")))


@lowers("bar", "barrier")
def _barrier(emitter: Emitter, modifiers: Modifiers) -> None:
    if modifiers.take("warp"):
        modifiers.need("sync")
        emitter.emit(OP.SYNC_WARP, [], emitter.values(emitter.operands(1), "b32"))
        return
    modifiers.take("cta")
    kind = modifiers.need("sync", "arrive", "red")
    flags = FLAG.ALIGNED if modifiers.take("aligned") or modifiers.name == "bar" else 0
    if kind != "red":
        sources = emitter.values([*emitter.operands(1, 2), 0][:2], "u32")
        emitter.emit(OP.BARRIER, [], sources, flags=flags | (FLAG.NO_WAIT if kind == "arrive" else 0))
        return
    modifiers.need("u32", "pred")
    result, *operands, predicate = emitter.operands(3, 4)
    sources = [*emitter.values([*operands, 0][:2], "u32"), emitter.predicate(predicate)]
    combiner = modifiers.need("popc", "and", "or").replace("popc", "add")
    emitter.emit(OP.BARRIER, [emitter.result(result)], sources, flags=flags, mode=COMBINE[combiner])


@lowers("activemask")
def _active_mask(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.need("b32")
    emitter.compute(OP.SPECIAL, mode=SPECIAL.ACTIVE_MASK, into=emitter.result(*emitter.operands(1)))


def _collective(emitter: Emitter, modifiers: Modifiers, count: int) -> tuple[list[int], int, list[Operand]]:
    """The results, the mask and `count` operands. The old forms with no mask take the lanes present."""
    has_mask = bool(modifiers.take("sync"))
    written, *operands = emitter.operands(1 + count + has_mask)
    mask = emitter.value(operands[-1]) if has_mask else emitter.compute(OP.SPECIAL, mode=SPECIAL.ACTIVE_MASK)
    first, predicate = emitter.result_pair(written)
    return [emitter.result(first), *([] if predicate is None else [predicate])], mask, operands[:count]


@lowers("shfl")
def _shuffle(emitter: Emitter, modifiers: Modifiers) -> None:
    results, mask, operands = _collective(emitter, modifiers, 3)
    mode = SHUFFLE[modifiers.need("up", "down", "bfly", "idx")]
    emitter.emit(OP.SHUFFLE, results, [mask, *emitter.values(operands, modifiers.need("b32"))], mode=mode)


@lowers("vote")
def _vote(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.need("pred", "b32")
    results, mask, [predicate] = _collective(emitter, modifiers, 1)
    emitter.emit(OP.VOTE, results, [mask, emitter.predicate(predicate)], mode=_VOTES[modifiers.need(*_VOTES)])


@lowers("match", "redux")
def _match_or_reduce(emitter: Emitter, modifiers: Modifiers) -> None:
    results, mask, [operand] = _collective(emitter, modifiers, 1)
    type, sources = engine_type(modifiers.need("b32", "b64", "u32", "s32")), [mask, emitter.value(operand)]
    if modifiers.name == "match":
        emitter.emit(
            OP.MATCH,
            results,
            sources,
            type=type,
            flags=FLAG.ALL if modifiers.need("any", "all") == "all" else 0,
        )
    else:
        mode = COMBINE[modifiers.need("add", "min", "max", "and", "or", "xor")]
        emitter.emit(OP.REDUCE, results, sources, type=type, mode=mode)
