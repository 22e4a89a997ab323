"""One launch in the user's words: its lines, its threads, and the items of its arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from inspector.binaries.demangle import base_name, demangle
from inspector.model.finding import Finding, RelatedPlace, Severity
from inspector.model.launch import Dimensions
from inspector.model.simulation import Array, Card
from inspector.model.units import listed
from inspector.simulator.execution import Settings
from inspector.simulator.findings.source_lines import Line, SourceLines
from inspector.simulator.library import Actor, Place
from inspector.simulator.lowering.operation import Operation
from inspector.simulator.lowering.program import Program
from inspector.simulator.names import FLAG, OP, SPACE, WARP_SIZE


@dataclass(frozen=True)
class Words:
    """What each language calls things."""

    thread: str
    block: str
    warp: str
    shared: str
    barrier: str
    warp_barrier: str
    fence: str
    block_fence: str
    atomic_add: str


WORDS = {
    "cuda": Words(
        *("thread", "block", "warp", "shared memory", "__syncthreads()", "__syncwarp()"),
        *("__threadfence()", "__threadfence_block()", "atomicAdd"),
    ),
    "opencl": Words(
        *("work-item", "work-group", "sub-group", "local memory"),
        *("barrier(CLK_LOCAL_MEM_FENCE)", "barrier(CLK_LOCAL_MEM_FENCE)"),
        "atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device)",
        *("mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)", "atomic_add"),
    ),
}


@dataclass(frozen=True)
class Scene:
    program: Program
    lines: SourceLines
    settings: Settings
    card: Card
    #: What the device's allocations are called, by the `object` of a place.
    names: Mapping[int, str]
    arrays: Mapping[str, Array]
    #: The user's own host code made the launch, and so no option of ours can change it.
    is_in_program: bool = False

    @property
    def words(self) -> Words:
        return WORDS[self.card.api]

    @property
    def kernel(self) -> str:
        return demangle(self.program.kernel.name)

    @property
    def blocks(self) -> int:
        return prod(self.settings.grid)

    def operation(self, actor: Actor) -> Operation:
        operation: Operation = self.program.operations[actor.operation]
        return operation

    def line(self, actor: Actor) -> Line:
        return self.lines.of(actor.operation)

    def on_line(self, operation: int, seen_from: Actor | None = None) -> str:
        """ "line 9", with its file where that is another than the finding's."""
        file, number = self.lines.of(operation)
        if number is None:
            return f"line {self.program.operations[operation].instruction.line} of the PTX"
        is_elsewhere = seen_from is not None and file != self.line(seen_from).file
        return f"line {number} of {file}" if is_elsewhere else f"line {number}"

    def block(self, index: int) -> str:
        return f"{self.words.block} {_position(index, self.settings.grid)}"

    def thread(self, actor: Actor, beside: Actor | None = None) -> str:
        """Its block is left out where there is only one, or where `beside` has just named it."""
        name = f"{self.words.thread} {_position(actor.thread, self.settings.block)}"
        is_known = self.blocks == 1 or (beside is not None and beside.block == actor.block)
        return name if is_known else f"{name} of {self.block(actor.block)}"

    def warp(self, actor: Actor) -> str:
        if self.card.api == "opencl":  # A sub-group need not be as wide as the engine's warps.
            first = Actor(actor.block, actor.thread // WARP_SIZE * WARP_SIZE)
            return f"the sub-group of {self.thread(first)}"
        name = f"{self.words.warp} {actor.thread // WARP_SIZE}"
        return name if self.blocks == 1 else f"{name} of {self.block(actor.block)}"

    def action(self, actor: Actor) -> str:
        operation = self.operation(actor)
        if operation.opcode == OP.ATOMIC:
            return "atomically updates"
        return "writes" if operation.flags & FLAG.WRITES else "reads"

    def array_name(self, place: Place) -> str:
        if place.space == SPACE.SHARED and place.object < len(self.program.shared):
            return variable_name(self.program.shared[place.object][0])
        if place.space == SPACE.HEAP:
            return "a block from malloc"
        if place.space in (SPACE.LOCAL, SPACE.SHARED):
            return "its own variables" if place.space == SPACE.LOCAL else self.words.shared
        return variable_name(self.names.get(place.object, "memory"))

    def array(self, place: Place, size: int) -> Array:
        """Where the declaration is not known, its items are taken to be as large as the access."""
        name = self.array_name(place)
        declared = self.arrays.get(name) or self.arrays.get(name.rpartition("[")[0])
        if declared and (
            declared.shape is None or prod(declared.shape) * declared.item_bytes == place.length
        ):
            return declared
        return Array(item_bytes=max(size, 1))

    def is_named(self, place: Place) -> bool:
        if place.space == SPACE.SHARED:
            return bool(place.object < len(self.program.shared))
        return place.space not in (SPACE.LOCAL, SPACE.HEAP, SPACE.NOWHERE) and " " not in self.array_name(
            place
        )

    def item(self, place: Place, size: int) -> str:
        """`s[64]`, `tile[3][16]`, `total`, or "byte 4 of p[2]" for a part of an item."""
        name = self.array_name(place)
        if not self.is_named(place):
            return f"byte {place.offset:,} of {name}"
        array = self.array(place, size)
        index, within = divmod(place.offset, array.item_bytes)
        indices: list[int] = []
        for length in reversed((array.shape or ())[1:]):
            index, inner = divmod(index, length)
            indices.insert(0, inner)
        is_scalar = array.shape == () and not index
        item = name if is_scalar else name + "".join(f"[{each}]" for each in (index, *indices))
        return f"byte {within} of {item}" if within else item

    def related(self, operation: int, message: str) -> RelatedPlace | None:
        file, number = self.lines.of(operation)
        return RelatedPlace(file=file, line=number, message=capitalised(message)) if number else None

    def finding(
        self,
        code: str,
        operation: int,
        message: str,
        *,
        severity: Severity = "error",
        related: Sequence[RelatedPlace | None] = (),
        **fields: Any,
    ) -> Finding:
        file, number = self.lines.of(operation)
        calls = [
            RelatedPlace(file=caller.file, line=caller.number or 0, message="Called from here")
            for caller in self.lines.callers(operation)[:3]
        ]
        return Finding(
            code=code,
            severity=severity,
            file=file,
            line=number,
            message=capitalised(message),
            related=[*filter(None, related), *calls],
            observed=True,
            **fields,
        )


def variable_name(symbol: str) -> str:
    """`s` for the symbol of a variable in a function or a namespace."""
    return base_name(demangle(symbol)) if symbol.startswith("_Z") else symbol.rpartition("_$_")[2]


def capitalised(text: str) -> str:
    """Only our own words, since a name in the source is case-sensitive."""
    is_ours = text.partition(" ")[0] in ("thread", "threads", "lane", "lanes", "warp", "block", "byte", "the")
    return text[0].upper() + text[1:] if is_ours or text.startswith("work-") else text


def lane_list(mask: int) -> str:
    """ "lane 3", or "lanes 0–15 and 31"."""
    runs = ranges([lane for lane in range(WARP_SIZE) if mask >> lane & 1])
    spelled = [str(first) if end == first + 1 else f"{first}–{end - 1}" for first, end in runs]
    return f"{'lane' if mask.bit_count() == 1 else 'lanes'} {listed(spelled)}"


def ranges(numbers: Sequence[int]) -> list[tuple[int, int]]:
    """Rising numbers as runs, each with an exclusive end."""
    runs: list[tuple[int, int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number:
            runs[-1] = runs[-1][0], number + 1
        else:
            runs.append((number, number + 1))
    return runs


def _position(index: int, sides: Dimensions) -> str:
    x, y, z = index % sides[0], index // sides[0] % sides[1], index // sides[0] // sides[1]
    return f"({x}, {y}, {z})" if sides[2] > 1 else f"({x}, {y})" if sides[1] > 1 else str(x)
