"""The operations and bytes of a whole launch, from the counts of the blocks that were simulated."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from inspector.model.simulation import Work
from inspector.simulator.findings.traffic import SECTOR_BYTES, Neighbours
from inspector.simulator.library import Counts
from inspector.simulator.lowering.operation import Operation
from inspector.simulator.names import FLAG, OP, SLOT_SHIFT

_WAVEFRONT_BYTES = 128
_ARITHMETIC = re.compile(
    r"(fma|mad|add|sub|mul|div|rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh)\b.*\.b?f(16|32|64)(x2)?$"
)
_MATRIX = re.compile(r"(?:mma|wmma\.mma)\..*\bm(\d+)n(\d+)k(\d+)")
_PRECISIONS = {"16": "half", "32": "single", "64": "double"}
#: ptxas folds these into their users.
_FREE = ("mov.", "cvta.", "ld.param")


def work_of(operations: Sequence[Operation], counts: Sequence[Counts], blocks: int, counted: int) -> Work:
    scale, neighbours = blocks / counted, Neighbours(operations)
    sums: dict[str, float] = defaultdict(float)
    #: By the allocation and whether it is written: the bytes requested, and the range that they lie in.
    requested: Counter[tuple[int, bool]] = Counter()
    ranges: dict[tuple[int, bool], tuple[int, int]] = {}
    for operation, count in zip(operations, counts, strict=True):
        if operation.is_first and count.executions:
            opcode, is_access = operation.instruction.opcode, operation.opcode in (OP.LOAD, OP.STORE)
            merged = neighbours.merging(operation, count).accesses if is_access else 1
            sums["instructions"] += 0 if opcode.startswith(_FREE) else count.executions / merged
            _add_arithmetic(sums, opcode, count)
        if operation.opcode == OP.ATOMIC:
            sums["global_atomics" if count.sectors else "shared_atomics"] += count.atomics
        elif count.sectors or count.wavefronts:
            sums["requested_bytes"] += (
                SECTOR_BYTES * count.sectors / neighbours.count(operation, SECTOR_BYTES)
            )
            sums["shared_bytes"] += _WAVEFRONT_BYTES * neighbours.merging(operation, count).wavefronts
        if count.sectors:
            key = count.lowest >> SLOT_SHIFT, bool(operation.flags & FLAG.WRITES)
            low, high = ranges.get(key, (count.lowest, count.highest))
            ranges[key] = min(low, count.lowest), max(high, count.highest)
            requested[key] += SECTOR_BYTES * count.sectors
    # An address that every block uses goes on gaining atomics, and one that a few blocks use does not.
    most = max((count.most_on_one_address for count in counts if count.sectors), default=0)
    return Work(
        blocks=blocks,
        blocks_counted=counted,
        memory_bytes=sum(min(requested[key] * scale, high - low) for key, (low, high) in ranges.items()),
        most_on_one_address=most * scale if most >= counted > 1 else most,
        **{name: total * scale for name, total in sums.items()},
    )


def _add_arithmetic(sums: dict[str, float], opcode: str, count: Counts) -> None:
    if matrix := _MATRIX.match(opcode):
        rows, columns, depth = map(int, matrix.groups())
        sums["tensor"] += 2 * rows * columns * depth * count.executions
    elif found := _ARITHMETIC.match(opcode):
        each = (2 if found[1] in ("fma", "mad") else 1) * (2 if found[3] else 1)
        sums[_PRECISIONS[found[2]]] += each * count.lanes
