"""What each line moved, and the lines that move several times what they need."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from inspector.binaries.ptx_operands import Address
from inspector.model.evidence import RequestEvidence
from inspector.model.finding import Finding
from inspector.model.simulation import Traffic
from inspector.simulator.execution import Execution
from inspector.simulator.findings.scene import Scene
from inspector.simulator.findings.source_lines import Line
from inspector.simulator.library import Counts, Request
from inspector.simulator.lowering.operation import Operation
from inspector.simulator.names import FLAG, OP, SPACE, WARP_SIZE

#: A line gets a note from this many times what it needs.
WASTE = 3
SECTOR_BYTES = 32
#: The widest access that ptxas merges neighbours into.
WIDEST_BYTES = 16
#: A request of fewer sectors than this costs too little to speak of.
_LEAST_SECTORS = 8


class Tally:
    """Sums the counts of launches by line."""

    def __init__(self) -> None:
        self._lines: dict[Line, Counter[str]] = defaultdict(Counter)

    def add(self, scene: Scene, counts: Sequence[Counts]) -> None:
        neighbours = Neighbours(scene.program.operations)
        for index, (operation, count) in enumerate(zip(scene.program.operations, counts, strict=True)):
            if not (count.executions or count.sectors or count.wavefronts):
                continue
            line = self._lines[scene.lines.of(index)]
            line.update(
                divergences=count.divergences, atomics=count.atomics, failed_atomics=count.failed_atomics
            )
            line["most_on_one_address"] = max(line["most_on_one_address"], count.most_on_one_address)
            if operation.is_first:
                line.update(instructions=count.executions, active_lanes=count.lanes)
            if count.wavefronts:
                line.update(shared_atomics=count.atomics - count.failed_atomics)
            if operation.opcode == OP.FENCE or operation.flags & FLAG.RELEASE:
                line.update(fences=count.lanes - count.failed_atomics)
            if operation.opcode != OP.ATOMIC:
                kind = "store" if operation.flags & FLAG.WRITES else "load"
                line.update({f"{kind}_sectors": count.sectors, f"shared_{kind}_wavefronts": count.wavefronts})
                conflicts = neighbours.merging(operation, count).conflicts if count.wavefronts else 1
                line.update(
                    sectors_needed=count.sectors_needed, wavefronts_needed=round(count.wavefronts / conflicts)
                )

    def traffic(self) -> list[Traffic]:
        lines = [Traffic(file=file, line=line, **sums) for (file, line), sums in self._lines.items() if line]
        return sorted(lines, key=lambda each: (each.file, each.line))


def wasteful_accesses(scene: Scene, execution: Execution) -> Iterator[Finding]:
    operations = scene.program.operations
    neighbours = Neighbours(operations)
    for request in sorted(execution.requests, key=lambda each: -each.cost):
        index = request.first_of_warp.operation
        operation, count = operations[index], execution.counts[index]
        first = request.places[(request.lanes & -request.lanes).bit_length() - 1]
        is_shared = first.space == SPACE.SHARED
        taken, needed = (
            (count.wavefronts, count.wavefronts_needed)
            if is_shared
            else (count.sectors, count.sectors_needed)
        )
        near = neighbours.count(operation, WIDEST_BYTES if is_shared else SECTOR_BYTES)
        is_wasteful = taken >= WASTE * needed * near and (is_shared or request.cost >= _LEAST_SECTORS)
        # A driver has its own way with an OpenCL copy or image, and a CPU has neither sectors nor banks.
        is_as_written = not (operation.flags & FLAG.OF_COPY or scene.array(first, request.size).is_image)
        if is_wasteful and operation.opcode != OP.ATOMIC and is_as_written and not scene.card.is_cpu:
            yield _note(scene, request, is_shared, taken / needed)


def _base_of(operation: Operation) -> tuple[object, ...]:
    address = next((each for each in operation.instruction.operands if isinstance(each, Address)), None)
    return operation.instruction.opcode, address and address.base


class Merging(NamedTuple):
    """What becomes of an access once ptxas has merged it with its neighbours."""

    accesses: int
    #: Its share of the merged access's wavefronts, and how many times what they need those are.
    wavefronts: float
    conflicts: float


class Neighbours:
    """Accesses beside one another use the rest of each other's sectors, or are merged by ptxas."""

    def __init__(self, operations: Iterable[Operation]) -> None:
        self._offsets: dict[tuple[object, ...], set[int]] = defaultdict(set)
        for operation in operations:
            if operation.opcode in (OP.LOAD, OP.STORE):
                self._offsets[_base_of(operation)].add(operation.offset)

    def count(self, operation: Operation, span: int) -> int:
        """How many lie in the same `span` bytes as this one, itself included."""
        offsets, start = self._offsets.get(_base_of(operation), ()), operation.offset // span * span
        return sum(at in offsets for at in range(start, start + span)) or 1

    def merging(self, operation: Operation, count: Counts) -> Merging:
        """A wide access must be aligned, so those to a padded row of shared memory stay apart."""
        in_8, in_16 = self.count(operation, 8), self.count(operation, WIDEST_BYTES)
        if not count.sampled:
            return Merging(in_16, 0, 1)
        if in_16 > in_8 and not count.base_bits:
            accesses, taken, needed = in_16, count.merged[1], count.merged_needed[1]
        elif in_8 > 1 and count.base_bits % 8 == 0:
            accesses, taken, needed = in_8, count.merged[0], count.merged_needed[0]
        else:
            return Merging(1, count.wavefronts, count.wavefronts / count.wavefronts_needed)
        return Merging(accesses, count.wavefronts * taken / count.sampled / accesses, taken / needed)


def _note(scene: Scene, request: Request, is_shared: bool, ratio: float) -> Finding:
    warp, words = request.first_of_warp, scene.words
    places = [request.places[lane] if request.lanes >> lane & 1 else None for lane in range(WARP_SIZE)]
    first, second, *_ = filter(None, places)
    name, access = scene.array_name(first), "store to" if scene.action(warp) == "writes" else "load from"
    pair = " and ".join(scene.item(each, request.size) for each in (first, second))
    why = f"Neighbouring lanes use {pair}, so one request of {scene.warp(warp)} takes {request.cost} "
    if is_shared:
        code, message = "bank-conflict", f"the {access} {name} has {ratio:.3g}-way bank conflicts"
        why += f"turns: {words.shared} has 32 banks of 4 bytes, and each serves one word at a time."
        fix = "Pad each row by one item, or let neighbouring lanes use neighbouring items."
    else:
        code, message = (
            "uncoalesced-access",
            f"the {access} {name} moves {ratio:.3g} times the memory that it needs",
        )
        why += f"sectors of {SECTOR_BYTES} bytes."
        fix = f"Let neighbouring {words.thread}s in x use neighbouring items, or go through {words.shared}."
    evidence = RequestEvidence(
        title=scene.warp(warp).capitalize(),
        space="shared" if is_shared else "global",
        array=name,
        size=request.size,
        offsets=[each.offset if each and each.object == first.object else None for each in places],
    )
    return scene.finding(
        code, warp.operation, message, severity="note", explanation=why, fix=fix, evidence=evidence
    )
