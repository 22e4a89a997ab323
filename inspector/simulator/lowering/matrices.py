"""The tensor cores: `mma`, `wmma`, `ldmatrix` and `stmatrix`."""

import re
from functools import cache
from typing import NamedTuple

from inspector.binaries.ptx_operands import Operand
from inspector.simulator.lowering.emitter import Emitter
from inspector.simulator.lowering.memory import access, space_of
from inspector.simulator.lowering.operation import Modifiers, Unsupported, bits_of, engine_type, lowers
from inspector.simulator.names import FLAG, FULL_MASK, OP, SHUFFLE, TYPE, WARP_SIZE

_TYPES = ("f16", "bf16", "tf32", "f32", "f64", "s32", "s8", "u8", "s4", "u4", "e4m3", "e5m2")
_SHAPE = re.compile(r"m(8|16|32)n(8|16|32)k(4|8|16|32|64)")
_LANES = range(WARP_SIZE)


class Fragment(NamedTuple):
    """The part of a matrix that each lane holds."""

    type: str
    per_register: int
    #: For each lane, the row and column of each of its elements.
    positions: list[list[tuple[int, int]]]

    @property
    def table(self) -> bytes:
        """As the engine's matrices.c reads it."""
        head = [engine_type(self.type), len(self.positions[0]) // self.per_register, self.per_register]
        return bytes(
            [*head, *(number for lane in self.positions for position in lane for number in position)]
        )


@cache
def _fragment(role: str, shape: tuple[int, int, int], type: str, registers: int) -> Fragment:
    """A matrix is cut into tiles of eight rows, and four lanes share each row of a tile.

    That is the manual's layout for `mma`. `wmma` leaves its own unspecified, and has two copies of some.
    """
    m, n, k = shape
    per_register = max(32 // bits_of(type), 1)
    rows, columns, run = {"a": (m, k, per_register), "b": (n, k, per_register)}.get(role, (m, n, 2))
    tiles = [(row, column) for column in range(0, columns, 4 * run) for row in range(0, rows, 8)]
    elements = registers * per_register
    if columns % (4 * run) or not 0 < elements <= 64 or elements % (len(tiles) * run):
        raise Unsupported

    def position(lane: int, element: int) -> tuple[int, int]:
        row, column = tiles[element // run % len(tiles)]
        row, column = row + lane // 4, column + lane % 4 * run + element % run
        return (column, row) if role == "b" else (row, column)

    return Fragment(type, per_register, [[position(lane, i) for i in range(elements)] for lane in _LANES])


def _shape(modifiers: Modifiers) -> tuple[int, int, int]:
    modifiers.take("sync"), modifiers.take("aligned")
    if not (shape := _SHAPE.fullmatch(modifiers.need(*filter(_SHAPE.fullmatch, modifiers.left)))):
        raise Unsupported
    return int(shape[1]), int(shape[2]), int(shape[3])


def _multiply(emitter: Emitter, modifiers: Modifiers) -> None:
    shape, types = _shape(modifiers), [modifiers.take(*_TYPES) for _ in range(4)]
    modifiers.need("row", "col"), modifiers.need("row", "col"), modifiers.take("rn")
    if types[1] and not types[2]:
        types = [types[0], "f16", "f16", types[1]]
    if not all(types) or types[0] not in ("f16", "f32", "f64", "s32"):
        raise Unsupported
    vectors = [emitter.elements(operand) for operand in emitter.operands(4)]
    d, a, b, c = (
        _fragment(role, shape, type, len(v)) for role, type, v in zip("dabc", types, vectors, strict=True)
    )
    sources = [
        value
        for type, vector in zip(types[1:], vectors[1:], strict=True)
        for value in emitter.values(vector, type)
    ]
    emitter.emit(
        OP.MATRIX,
        [emitter.result(each) for each in vectors[0]],
        [emitter.constant(FULL_MASK), *sources],
        offset=emitter.symbols.table(a.table + b.table + c.table + d.table),
        flags=modifiers.flags(satfinite=FLAG.FINITE),
    )


def _synchronise(emitter: Emitter) -> None:
    """Which lane moves which element is the card's own business, so the warp is ordered around the move."""
    emitter.emit(OP.SYNC_WARP, [], [emitter.constant(FULL_MASK)])


def _move_register(
    emitter: Emitter, register: Operand, places: list[dict[str, int]], bits: int, *, loads: bool
) -> None:
    """Loads or stores one register, from as many places as it has parts."""
    type = TYPE[f"u{bits}"]
    if not loads:
        value = emitter.value(register)
        for part, place in enumerate(places):
            access(emitter, OP.STORE, [], place, [emitter.bit_field(value, part * bits, bits)], type=type)
        return
    parts = [emitter.temporary() for _ in places]
    for part, place in zip(parts, places, strict=True):
        access(emitter, OP.LOAD, [part], place, [], type=type)
    emitter.packed(parts, bits, emitter.result(register))


@lowers("mma", "wmma")
def _matrix(emitter: Emitter, modifiers: Modifiers) -> None:
    kind = "mma" if modifiers.name == "mma" else modifiers.need("load", "store", "mma")
    if kind == "mma":
        _multiply(emitter, modifiers)
        return
    role, shape, type = modifiers.need(*"abcd"), _shape(modifiers), modifiers.need(*_TYPES[:8])
    by_rows, operands = modifiers.need("row", "col") == "row", emitter.operands(2, 3)
    vector, address = operands[:2] if kind == "load" else operands[1::-1]
    registers = emitter.elements(vector)
    fragment, size = _fragment(role, shape, type, len(registers)), bits_of(type) // 8
    default_stride = 1 + max(position[by_rows] for lane in fragment.positions for position in lane)
    stride = emitter.extended(emitter.value([*operands, default_stride][2]), "u32")
    place = emitter.address(address, space_of(modifiers))
    base = emitter.compute(OP.MOV, place["base"])
    is_contiguous = by_rows != (role == "b")
    step = fragment.per_register if is_contiguous else 1
    _synchronise(emitter)
    for number, register in enumerate(registers):
        places = []
        for element in range(number * fragment.per_register, (number + 1) * fragment.per_register, step):
            major, minor = (
                emitter.symbols.for_each_lane([lane[element][axis] * size for lane in fragment.positions])
                for axis in (not by_rows, by_rows)
            )
            places.append(
                {
                    **place,
                    "base": emitter.compute(OP.ADD, base, emitter.compute(OP.MAD, major, stride, minor)),
                }
            )
        _move_register(emitter, register, places, 8 * size * step, loads=kind == "load")
    _synchronise(emitter)


@lowers("ldmatrix", "stmatrix")
def _move_tiles(emitter: Emitter, modifiers: Modifiers) -> None:
    """Each of eight lanes gives the address of one row of an 8 × 8 tile."""
    for word in ("sync", "aligned", "m8n8", "b16"):
        modifiers.need(word)
    loads, count, transposes = (
        modifiers.name == "ldmatrix",
        int(modifiers.need("x1", "x2", "x4")[1]),
        modifiers.take("trans"),
    )
    vector, address = emitter.operands(2)[:: 1 if loads else -1]
    place = emitter.address(address, space_of(modifiers))
    base, for_each_lane = emitter.compute(OP.MOV, place["base"]), emitter.symbols.for_each_lane
    _synchronise(emitter)
    for tile, register in enumerate(emitter.elements(vector, count)):
        places = []
        for part in range(2 if transposes else 1):
            rows = [8 * tile + (lane % 4 * 2 + part if transposes else lane // 4) for lane in _LANES]
            offsets = [lane // 4 * 2 if transposes else lane % 4 * 4 for lane in _LANES]
            row = emitter.temporary()
            sources = [
                emitter.constant(FULL_MASK),
                base,
                for_each_lane(rows),
                emitter.constant(WARP_SIZE - 1),
            ]
            emitter.emit(OP.SHUFFLE, [row], sources, mode=SHUFFLE.IDX)
            places.append({**place, "base": emitter.compute(OP.ADD, row, for_each_lane(offsets))})
        _move_register(emitter, register, places, 32 // len(places), loads=loads)
    _synchronise(emitter)
