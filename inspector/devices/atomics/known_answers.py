"""What each probe does to its word, and how its outcome is judged.

Every thread applies the atomic to one word, round after round. From the old value that comes back it works
out the value that it left, and adds `scramble(left) - scramble(old)` to a tally. If the operations took
effect one at a time, each value left is the next one's old value, so the tallies cancel to
`scramble(final) - scramble(start)`. One lost update or wrong return value breaks the sum, even where the
final value would hide it, as with min or exchange. No thread waits for another, so a probe cannot hang.
"""

import struct
from collections.abc import Container
from functools import reduce
from operator import xor
from typing import NamedTuple

from inspector.model.atomics import AtomicCell

WORD_BYTES = 16
MULTIPLIER = 0x9E3779B97F4A7C15
#: Fills the rest of a word, which the atomic must leave alone.
_GUARD = b"\xa5"
_MASK = (1 << 64) - 1
#: Where CUDA's atomicInc and atomicDec wrap.
_WRAP = 1000


class WordLayout(NamedTuple):
    """How a type is stored, and the integer type in which a probe counts with it."""

    #: A `struct` code for one lane; "E" is bfloat16, which `struct` lacks.
    code: str
    lanes: int = 1
    counter: str = "int32"

    @property
    def size(self) -> int:
        return struct.calcsize(self.code.replace("E", "e")) * self.lanes

    @property
    def bits(self) -> int:
        return int(self.counter[-2:])

    @property
    def stride(self) -> int:
        """A 64-bit stride keeps both halves changing, and carries from one into the other."""
        return 0x180000001 if self.bits == 64 else 1

    def wrap(self, number: int) -> int:
        number &= (1 << self.bits) - 1
        signed = self.counter.startswith("int") and number >> self.bits - 1
        return number - (1 << self.bits) if signed else number

    def pack(self, number: int) -> bytes:
        lane = struct.pack("<f", number)[2:] if self.code == "E" else struct.pack(f"<{self.code}", number)
        return (lane * self.lanes).ljust(WORD_BYTES, _GUARD)

    def unpack(self, word: bytes) -> tuple[float, ...]:
        if self.code == "E":
            return tuple(struct.unpack("<f", b"\0\0" + word[at : at + 2])[0] for at in (0, 2)[: self.lanes])
        return struct.unpack_from(f"<{self.lanes}{self.code}", word)


LAYOUTS = {
    "uint16": WordLayout("H", counter="uint16"),
    "int32": WordLayout("i"),
    "uint32": WordLayout("I", counter="uint32"),
    "int64": WordLayout("q", counter="int64"),
    "uint64": WordLayout("Q", counter="uint64"),
    "b128": WordLayout("Q", 2, "uint64"),
    "half": WordLayout("e"),
    "half2": WordLayout("e", 2),
    "bfloat16": WordLayout("E"),
    "bfloat162": WordLayout("E", 2),
    "float": WordLayout("f"),
    "float2": WordLayout("f", 2),
    "float4": WordLayout("f", 4),
    "double": WordLayout("d"),
    "flag": WordLayout("i"),
}


class Recipe(NamedTuple):
    """C expressions over the variables of a probe's loop. `ticket` is id + turn + 1."""

    operand: str
    #: The value that the operation leaves.
    left: str


# Adding and subtracting alternately keeps the sum within what bfloat16 holds exactly.
_BY_TURNS = "turn % 2 ? -stride : stride"
_RECIPES = {
    "load": Recipe("ticket * stride", "old > 0 && old % stride == 0 ? old : ~old"),
    "exch": Recipe("ticket * stride", "operand"),
    "cas": Recipe("seen + stride", "old == seen ? operand : old"),
    "add": Recipe(_BY_TURNS, "old + operand"),
    "sub": Recipe(_BY_TURNS, "old - operand"),
    "inc": Recipe("1", "old + operand"),
    "dec": Recipe("1", "old - operand"),
    "min": Recipe("start - ticket * stride", "operand < old ? operand : old"),
    "max": Recipe("start + ticket * stride", "operand > old ? operand : old"),
    "and": Recipe("~((u64)1 << ticket % (8 * sizeof stride))", "old & operand"),
    "or": Recipe("(u64)1 << ticket % (8 * sizeof stride)", "old | operand"),
    "xor": Recipe("(id + 1) * stride", "old ^ operand"),
    "test_and_set": Recipe("1", "operand"),
}
_RECIPES["store"] = _RECIPES["load"]
_WRAPPING = {
    "inc": Recipe(str(_WRAP), "old >= operand ? 0 : old + 1"),
    "dec": Recipe(str(_WRAP), "old == 0 ? operand : old - 1"),
}


def recipe_of(cell: AtomicCell) -> Recipe:
    return _WRAPPING[cell.operation] if _wraps(cell) else _RECIPES[cell.operation]


def start_of(cell: AtomicCell) -> int:
    layout = LAYOUTS[cell.type]
    if cell.operation in ("min", "max"):
        # The operands cross the value at which signed and unsigned comparisons disagree.
        middle = 0 if layout.counter.startswith("int") else 1 << layout.bits - 1
        return middle + (40 if cell.operation == "min" else -40) * layout.stride
    return layout.wrap(-1) if cell.operation == "and" else 0


def fault_in(cell: AtomicCell, word: bytes, tally: int, ids: range, rounds: int) -> str | None:
    """Says how one word's result is wrong, if it is.

    `ids` are the threads that shared it; `rounds` is odd.
    """
    layout = LAYOUTS[cell.type]
    lanes = layout.unpack(word)
    final = int(bool(lanes[0])) if cell.type == "flag" else lanes[0]
    expected = _finals(cell, ids, rounds)
    if word[layout.size :].strip(_GUARD):
        return "It changed the bytes beside its operand."
    if len(set(lanes)) > 1:
        return f"The parts of the value ended as {', '.join(map(str, lanes))}, and should be equal."
    if final % 1 or int(final) not in expected:
        right = (
            f"where the answer is {expected[0]:,}"
            if isinstance(expected, tuple)
            else "which no thread stored"
        )
        return (
            f"After {len(ids) * rounds:,} operations by {len(ids)} threads the value was {final:,}, {right}."
        )
    chained = 0 if cell.operation in ("load", "store") else _scramble(int(final)) - _scramble(start_of(cell))
    if (tally - chained) & _MASK:
        return "The values returned fit no order of the operations: updates were lost, or values torn."
    return None


def _finals(cell: AtomicCell, ids: range, rounds: int) -> Container[int]:
    layout = LAYOUTS[cell.type]
    stride, threads, last_ticket = layout.stride, len(ids), ids[-1] + rounds
    if cell.operation in ("load", "store", "exch"):
        return range((ids[0] + rounds) * stride, (last_ticket + 1) * stride, stride)
    if cell.operation == "cas":
        return range(stride, (threads * rounds + 1) * stride, stride)
    final = {
        "add": threads * stride,
        "sub": -threads * stride,
        "inc": threads * rounds,
        "dec": -threads * rounds,
        "min": start_of(cell) - last_ticket * stride,
        "max": start_of(cell) + last_ticket * stride,
        "and": 0,
        "or": -1,
        "xor": reduce(xor, ((id + 1) * stride for id in ids)) if cell.operation == "xor" else 0,
        "test_and_set": 1,
    }[cell.operation]
    return (final % (_WRAP + 1) if _wraps(cell) else layout.wrap(final),)


def _wraps(cell: AtomicCell) -> bool:
    return cell.family == "builtin" and cell.operation in _WRAPPING


def _scramble(number: int) -> int:
    product = number * MULTIPLIER & _MASK
    return product ^ product >> 32
