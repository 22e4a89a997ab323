"""Texture and surface objects."""

from inspector.binaries.ptx_operands import Address, Operand
from inspector.simulator.lowering.emitter import Emitter
from inspector.simulator.lowering.memory import access
from inspector.simulator.lowering.operation import (
    UNTYPED,
    Modifiers,
    Unsupported,
    bits_of,
    engine_type,
    lowers,
)
from inspector.simulator.names import ADDRESS, FLAG, OP, ORDER, SPACE

_OUTSIDE = {"trap": ADDRESS.TRAP, "clamp": ADDRESS.CLAMP, "zero": ADDRESS.BORDER}


def _place(emitter: Emitter, modifiers: Modifiers, operand: Operand, type: str) -> tuple[list[int], int, int]:
    """The object with its coordinates, the count of axes, and the flags."""
    geometry = modifiers.need("1d", "2d", "3d", "a1d", "a2d", "cube")
    if not (isinstance(operand, Address) and operand.base and len(operand.rest) == 1):
        raise Unsupported
    written = emitter.elements(operand.rest[0])
    if geometry == "cube" and len(written) >= 3:
        return [emitter.value(operand.base), *emitter.values(written[:3], type)], 2, FLAG.CUBE | FLAG.LAYERED
    axes, is_layered = int(geometry[-2]), geometry[0] == "a"
    if len(written) < axes + is_layered:
        raise ValueError("a coordinate is missing")
    layer = [emitter.value(written[0])] if is_layered else []
    coordinates = emitter.values(written[is_layered : is_layered + axes], type)
    return [emitter.value(operand.base), *coordinates, *layer], axes, FLAG.LAYERED if is_layered else 0


@lowers("tex", "tld4")
def _fetch(emitter: Emitter, modifiers: Modifiers) -> None:
    """A texture here has one level, so a level of detail changes nothing."""
    modifiers.need("v4")
    component = "rgba".index(modifiers.need(*"rgba")) if modifiers.name == "tld4" else None
    type, coordinate_type = modifiers.need("u32", "s32", "f32", "f16"), modifiers.need("s32", "f32")
    written, address, *rest = emitter.operands(2, 6)
    if len(rest) != {"level": 1, "grad": 2}.get(modifiers.take("level", "grad", "base"), 0):
        raise Unsupported
    vector, is_resident = emitter.result_pair(written)
    sources, axes, flags = _place(emitter, modifiers, address, coordinate_type)
    emitter.emit(
        OP.TEXTURE,
        [emitter.result(each) for each in emitter.elements(vector, 4)],
        sources,
        type=engine_type(type),
        source_type=engine_type(coordinate_type),
        mode=axes,
        offset=component or 0,
        flags=flags | (0 if component is None else FLAG.GATHER),
    )
    if is_resident is not None:
        emitter.negated(emitter.constant(0), is_resident)


@lowers("txq", "suq")
def _query(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.need("b32")
    sides = ("width", "height", "depth")
    result, address = emitter.operands(2)
    texture = emitter.address(address, SPACE.GENERIC)["base"]
    emitter.emit(
        OP.TEXTURE_SIZE, [emitter.result(result)], [texture], mode=sides.index(modifiers.need(*sides))
    )


@lowers("suld", "sust")
def _surface(emitter: Emitter, modifiers: Modifiers) -> None:
    modifiers.need("b"), modifiers.take("ca", "cg", "cs", "cv", "wb", "wt")
    type, count, loads = (
        modifiers.need(*UNTYPED),
        int(modifiers.take("v2", "v4")[1:] or 1),
        modifiers.name == "suld",
    )
    vector, place = emitter.operands(2)[:: 1 if loads else -1]
    sources, axes, flags = _place(emitter, modifiers, place, "s32")
    address, outside = emitter.temporary(), _OUTSIDE[modifiers.need(*_OUTSIDE)]
    size = count * bits_of(type) // 8
    emitter.emit(OP.SURFACE_ADDRESS, [address], sources, mode=axes, flags=flags, space=outside, offset=size)
    # It stays false in the lanes that the instruction's own guard leaves out.
    is_inside, zero = emitter.temporary(), emitter.constant(0)
    emitter.unguarded(emitter.emit(OP.PREDICATE_OR, [is_inside], [zero, zero]))
    emitter.compute(OP.COMPARE, address, zero, mode=ORDER.GREATER, into=is_inside)
    elements = emitter.elements(vector, count)
    results = [emitter.compute(OP.MOV, zero, into=emitter.result(each)) for each in elements] if loads else []
    values = [] if loads else emitter.values(elements, type)
    fields = {"base": address, "offset": 0, "space": SPACE.GLOBAL, "flags": 0}
    operation = access(
        emitter, OP.LOAD if loads else OP.STORE, results, fields, values, type=engine_type(type)
    )
    emitter.unguarded(operation).guard = is_inside
