"""Loads, stores, atomics, fences, asynchronous copies and mbarriers."""

from inspector.binaries.ptx_module import Variable
from inspector.binaries.ptx_operands import Address, Operand
from inspector.simulator.lowering.emitter import Emitter
from inspector.simulator.lowering.operation import (
    FLOATS,
    INTEGERS,
    SIGNED,
    Modifiers,
    Operation,
    Unsupported,
    bits_of,
    engine_type,
    lowers,
    storage_type,
)
from inspector.simulator.names import COMBINE, FLAG, OP, ORDER, SHARED_WINDOW, SPACE, TYPE

_SPACES = {
    "": SPACE.GENERIC,
    "global": SPACE.GLOBAL,
    "local": SPACE.LOCAL,
    "const": SPACE.CONSTANT,
    **dict.fromkeys(("shared", "shared::cta"), SPACE.SHARED),
    **dict.fromkeys(("param", "param::entry", "param::func"), SPACE.PARAMETER),
}
_SEMANTICS = {
    "weak": 0,
    "relaxed": FLAG.ATOMIC,
    "acquire": FLAG.ATOMIC | FLAG.ACQUIRE,
    "release": FLAG.ATOMIC | FLAG.RELEASE,
    **dict.fromkeys(("acq_rel", "sc"), FLAG.ATOMIC | FLAG.ACQUIRE | FLAG.RELEASE),
    # Code for older cards goes round the L1 cache with these, where newer code would say volatile.
    **dict.fromkeys(("volatile", "cg", "cv", "wt"), FLAG.VOLATILE),
}
_HINTS = ("ca", "cs", "lu", "wb", "nc", "mmio", "noftz")
_COMBINERS = ("add", "and", "or", "xor", "inc", "dec", "min", "max", "exch", "cas")
#: As in the engine's memory.c.
_COUNT_BITS = 20


def space_of(modifiers: Modifiers) -> int:
    return _SPACES[modifiers.take(*_SPACES)]


def _order(modifiers: Modifiers, default: int = 0) -> int:
    """The flags for an access's semantics and scope. Hints for the caches are dropped."""
    flags = 0
    while word := modifiers.take(*_SEMANTICS):
        flags |= _SEMANTICS[word]
    flags = flags & ~FLAG.VOLATILE if flags & FLAG.ATOMIC else flags
    modifiers.left = [
        word for word in modifiers.left if word not in _HINTS and word[:4] not in ("L1::", "L2::")
    ]
    scope = modifiers.take("cta", "cluster", "gpu", "sys", "gl")
    in_block = scope == "cta" if scope else bool(default & FLAG.BLOCK_SCOPE)
    return (flags or default & ~FLAG.BLOCK_SCOPE) | (FLAG.BLOCK_SCOPE if in_block else 0)


def access(
    emitter: Emitter,
    opcode: int,
    results: list[int],
    address: dict[str, int],
    values: list[int],
    flags: int = 0,
    **fields: int,
) -> Operation:
    """`address` is from `Emitter.address`."""
    flags |= address["flags"] | (0 if opcode in (OP.LOAD, OP.NOTHING) else FLAG.WRITES)
    place = {"offset": address["offset"], "space": address["space"]}
    return emitter.emit(opcode, results, [address["base"], *values], flags=flags, **place, **fields)


def _vector_length(modifiers: Modifiers) -> int:
    return int(modifiers.take("v2", "v4", "v8")[1:] or 1)


def _named_parameter(emitter: Emitter, address: Operand, size: int) -> tuple[Variable, int] | None:
    """The parameter that an address names, and the offset into it."""
    variable = emitter.find(address.base or "") if isinstance(address, Address) else None
    if not (isinstance(address, Address) and isinstance(variable, Variable) and variable.space == "param"):
        return None
    if not 0 <= address.offset <= variable.size - size:
        raise ValueError(f"the access lies outside the parameter {variable.name}")
    return variable, address.offset


@lowers("ld", "ldu")
def _load(emitter: Emitter, modifiers: Modifiers) -> None:
    type, space, flags = modifiers.need(*INTEGERS, *FLOATS), space_of(modifiers), _order(modifiers)
    written, address, *_ = emitter.operands(2, 3)
    results = [emitter.result(each) for each in emitter.elements(written, _vector_length(modifiers))]
    size = bits_of(type) // 8
    if not (parameter := _named_parameter(emitter, address, size * len(results))):
        place = emitter.address(address, SPACE.GENERIC if space == SPACE.PARAMETER else space)
        access(emitter, OP.LOAD, results, place, [], flags, type=storage_type(type))
        return
    variable, first = parameter
    for result, offset in zip(results, range(first, variable.size, size), strict=False):
        if array := emitter.symbols.local_arguments.get(variable):
            emitter.compute(OP.MOV, emitter.symbols.shared_address(array), into=result)
        elif variable in emitter.symbols.offsets:
            emitter.emit(
                OP.PARAMETER,
                [result],
                [],
                type=storage_type(type),
                offset=emitter.symbols.offsets[variable] + offset,
            )
            if size == variable.size == 8:
                emitter.roots[result] = variable
        else:
            word = emitter.parameter_registers(variable)[offset // 8]
            field = emitter.constant(offset % 8 * 8), emitter.constant(8 * size)
            emitter.compute(OP.BFE, word, *field, type="s64" if type in SIGNED else "u64", into=result)


@lowers("st")
def _store(emitter: Emitter, modifiers: Modifiers) -> None:
    type, space, flags = modifiers.need(*INTEGERS, *FLOATS), space_of(modifiers), _order(modifiers)
    address, operand, *_ = emitter.operands(2, 3)
    values, size = (
        emitter.values(emitter.elements(operand, _vector_length(modifiers)), type),
        bits_of(type) // 8,
    )
    parameter = _named_parameter(emitter, address, size * len(values))
    if not parameter or parameter[0] in emitter.symbols.offsets:
        place = emitter.address(address, SPACE.GENERIC if space == SPACE.PARAMETER else space)
        access(emitter, OP.STORE, [], place, values, flags, type=storage_type(type))
        return
    variable, first = parameter
    for value, offset in zip(values, range(first, variable.size, size), strict=False):
        word = emitter.parameter_registers(variable)[offset // 8]
        if size in (8, variable.size):
            emitter.compute(OP.MOV, value, into=word)
        else:
            emitter.compute(
                OP.BFI, value, word, emitter.constant(offset % 8 * 8), emitter.constant(8 * size), into=word
            )


def _wide_atomic(emitter: Emitter, modifiers: Modifiers) -> None:
    space, combiner, flags = (
        space_of(modifiers),
        modifiers.need("exch", "cas"),
        _order(modifiers, FLAG.ATOMIC),
    )
    count = 3 + (combiner == "cas")
    written, address, *operands = emitter.operands(count, count + 1)[:count]
    values = [half for each in operands for half in emitter.halves(each)]
    place = emitter.address(address, space)
    access(emitter, OP.ATOMIC, emitter.halves(written), place, values, flags, mode=COMBINE[combiner])


@lowers("atom", "red")
def _atomic(emitter: Emitter, modifiers: Modifiers) -> None:
    if modifiers.name == "atom" and modifiers.take("b128"):
        _wide_atomic(emitter, modifiers)
        return
    type, space, combiner = (
        modifiers.need(*INTEGERS, *FLOATS),
        space_of(modifiers),
        modifiers.need(*_COMBINERS),
    )
    flags = _order(modifiers, FLAG.ATOMIC) | (FLAG.PAIR if type.endswith("x2") else 0)
    count, has_result = _vector_length(modifiers), modifiers.name == "atom"
    least = 2 + has_result + (combiner == "cas")
    operands = emitter.operands(least, least + 1)[:least]
    results = emitter.elements(operands[0], count) if has_result else []
    address, *vectors = operands[has_result:]
    place = emitter.address(address, space)
    columns = [emitter.values(emitter.elements(vector, count), type) for vector in vectors]
    # A vector is atomic only element by element.
    olds = [emitter.temporary() if count > 1 else emitter.result(result) for result in results]
    for i, values in enumerate(zip(*columns, strict=True)):
        fields = {"type": storage_type(type), "source_type": engine_type(type), "mode": COMBINE[combiner]}
        element = {**place, "offset": place["offset"] + i * bits_of(type) // 8}
        access(emitter, OP.ATOMIC, olds[i : i + 1], element, list(values), flags, **fields)
    for result, old in zip(results, olds, strict=True) if count > 1 else ():
        emitter.compute(OP.MOV, old, into=emitter.result(result))


@lowers("membar", "fence")
def _fence(emitter: Emitter, modifiers: Modifiers) -> None:
    if "proxy" in modifiers.left or "mbarrier_init" in modifiers.left:
        modifiers.left.clear()  # These order units that the simulator does not have.
    else:
        emitter.emit(OP.FENCE, [], [], flags=_order(modifiers, FLAG.ACQUIRE | FLAG.RELEASE) & ~FLAG.ATOMIC)


@lowers("prefetch", "prefetchu", "applypriority", "discard", "pmevent", "griddepcontrol", "setmaxnreg")
def _hint(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.left.clear()


@lowers("createpolicy")
def _cache_policy(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.left.clear()
    emitter.compute(OP.MOV, emitter.constant(0), into=emitter.result(emitter.operands(1, 4)[0]))


@lowers("cvta")
def _convert_address(emitter: Emitter, modifiers: Modifiers) -> None:
    """Every address but a shared one is generic already."""
    modifiers.need("u64")
    sign, window = (
        -1 if modifiers.take("to") else 1,
        SHARED_WINDOW if space_of(modifiers) == SPACE.SHARED else 0,
    )
    result, operand = emitter.operands(2)
    sources = [emitter.value(operand), *([emitter.constant(sign * window)] if window else [])]
    emitter.compute(OP.ADD if window else OP.MOV, *sources, into=emitter.result(result))


@lowers("isspacep")
def _is_in_space(emitter: Emitter, modifiers: Modifiers) -> None:
    # With no clusters, a block's own shared memory is all that its cluster has.
    space = SPACE.SHARED if modifiers.take("shared::cluster") else space_of(modifiers)
    result, operand = emitter.operands(2)
    emitter.emit(OP.IS_SPACE, [emitter.result(result)], [emitter.value(operand)], space=space)


@lowers("cp")
def _copy(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.need("async")
    if "bulk" in modifiers.left or "reduce" in modifiers.left:
        raise Unsupported
    if modifiers.take("commit_group"):
        emitter.emit(OP.COMMIT_COPIES, [], [])
    elif modifiers.take("wait_all"):
        emitter.emit(OP.WAIT_COPIES, [], [], offset=-1)
    elif modifiers.take("wait_group"):
        [groups] = emitter.operands(1)
        if not isinstance(groups, int) or not 0 <= groups < 1 << 31:
            raise ValueError("cp.async.wait_group needs a count")
        emitter.emit(OP.WAIT_COPIES, [], [], offset=groups)
    elif modifiers.take("mbarrier"):
        modifiers.need("arrive"), modifiers.need("b64")
        emitter.emit(OP.WAIT_COPIES, [], [], offset=-1)
        count = emitter.constant(1 if modifiers.take("noinc") else 0)
        place = emitter.address(emitter.operands(1)[0], space_of(modifiers))
        flags = FLAG.ATOMIC | FLAG.RELEASE | FLAG.BLOCK_SCOPE
        access(emitter, OP.ATOMIC, [], place, [count], flags, mode=COMBINE.ARRIVE)
    else:
        _start_copy(emitter, modifiers)


def _start_copy(emitter: Emitter, modifiers: Modifiers) -> None:
    has_policy = "L2::cache_hint" in modifiers.left
    modifiers.need("shared", "shared::cta"), modifiers.need("global"), modifiers.take("cg"), _order(modifiers)
    operands = emitter.operands(3 + has_policy, 4 + has_policy)
    to, source, size, *limit = operands[: len(operands) - has_policy]
    if size not in (4, 8, 16):
        raise ValueError("cp.async copies 4, 8 or 16 bytes")
    assert isinstance(size, int)
    count = emitter.value(limit[0] if limit else size)
    if count in emitter.predicates:
        count = emitter.compute(OP.SELECT, emitter.constant(0), emitter.constant(size), count)
    source_place, place = emitter.address(source, SPACE.GLOBAL), emitter.address(to, SPACE.SHARED)
    access(emitter, OP.NOTHING, [], source_place, [], type=TYPE.U32)
    access(emitter, OP.COPY_ASYNC, [], place, [count], type=TYPE.U32, mode=size)


@lowers("mbarrier")
def _mbarrier(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.need("b64")
    kind = modifiers.need("init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "pending_count")
    space, operands = space_of(modifiers), emitter.operands(1 if kind == "inval" else 2, 4)
    if kind == "init":
        count = emitter.bit_field(emitter.value(operands[1]), 0, _COUNT_BITS)
        state = emitter.compute(OP.MUL, count, emitter.constant(1 + (1 << _COUNT_BITS)))
        access(emitter, OP.STORE, [], emitter.address(operands[0], space), [state])
    elif kind == "pending_count":
        pending = emitter.bit_field(emitter.value(operands[1]), 0, _COUNT_BITS)
        emitter.compute(OP.MOV, pending, into=emitter.result(operands[0]))
    elif kind.startswith("arrive"):
        modifiers.take("noComplete")
        flags = _order(modifiers, FLAG.ATOMIC | FLAG.RELEASE | FLAG.BLOCK_SCOPE)
        place, count = emitter.address(operands[1], space), emitter.value([*operands, 1][2])
        access(emitter, OP.ATOMIC, [emitter.result(operands[0])], place, [count], flags, mode=COMBINE[kind])
    elif kind != "inval":
        result, address, earlier, *_ = emitter.operands(3, 4)
        flags = _order(modifiers, FLAG.ATOMIC | FLAG.ACQUIRE | FLAG.BLOCK_SCOPE)
        state = emitter.temporary()
        access(emitter, OP.LOAD, [state], emitter.address(address, space), [], flags)
        awaited = emitter.bit_field(emitter.value(earlier), 0 if modifiers.take("parity") else 63, 1)
        is_over = ORDER.LESS | ORDER.GREATER
        emitter.compute(
            OP.COMPARE, emitter.bit_field(state, 63, 1), awaited, mode=is_over, into=emitter.result(result)
        )
