"""Remembers what launches did, since a benchmark's loop repeats them on the same data.

The simulator is deterministic, so the same launch on the same bytes would write and find the same again.
"""

import hashlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache

from inspector.simulator.execution import Execution, Footprint
from inspector.simulator.names import TOUCH
from inspector.simulator.runtime.memory import Allocation, Memory

WRITES = (TOUCH.WRITE, TOUCH.ATOMIC_WRITE)
_MOST_BYTES = 1 << 30
#: What keeping a launch costs, beside the bytes that it wrote.
_OVERHEAD = 1 << 16
#: Digesting so many bytes takes a small part of the time of one warp instruction, and of one byte's checks.
_BYTES_PER_INSTRUCTION, _BYTES_PER_BYTE = 32, 4


@dataclass(eq=False)
class _Remembered:
    footprints: list[Footprint]
    #: The contents, before the launch, of each allocation that it read.
    digests: dict[Allocation, bytes]
    #: For each footprint of writes, the bytes from its first to its end.
    written: list[tuple[Footprint, bytes]]
    #: While what it wrote keeps these versions, it need not be written again.
    versions: dict[Allocation, int]


class Repeats:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._known: LRUCache[Hashable, _Remembered] = LRUCache(_MOST_BYTES, _cost)
        self._digests: dict[int, tuple[int, bytes]] = {}

    def replay(self, launch: Hashable) -> list[Footprint] | None:
        """Writes what the launch wrote last time, if it would read the same. Gives its footprints."""
        known = self._known.get(launch)
        if not known or any(each.freed for each in (*known.digests, *known.versions)):
            return None
        if any(self._digest(each) != digest for each, digest in known.digests.items()):
            return None
        stale = {
            each for each, version in known.versions.items() if each.is_on_host or each.version != version
        }
        for footprint, data in known.written:
            if (allocation := self._memory.of_object(footprint.object)) in stale:
                self._write(allocation, footprint, data)
                known.versions[allocation] = allocation.version = allocation.version + 1
        return known.footprints

    def before(self, updated: Iterable[Allocation], allowance: int) -> dict[Allocation, bytes]:
        """The digests of what a launch is expected to both read and write, within `allowance_of` its like."""
        updated = list(updated)
        return {each: self._digest(each) for each in updated} if _is_worth(updated, allowance) else {}

    def remember(self, launch: Hashable, execution: Execution, before: dict[Allocation, bytes]) -> None:
        """The versions of what it wrote must have gone up already."""
        of, device, footprints = self._memory.of_object, self._memory.device, execution.footprints
        writes = [each for each in footprints if each.kind in WRITES]
        written = {of(each.object) for each in writes}
        read = {of(each.object) for each in footprints if each.kind != TOUCH.WRITE}
        is_known = all(each.kind not in ("internal", "registered") for each in read | written)
        is_known &= read & written <= before.keys() and not any(each.reach for each in footprints)
        if not (is_known and _is_worth(read | written, allowance_of(execution))):
            return
        kept = []
        for each in writes:
            place = of(each.object).address + each.first, each.end - each.first
            bits = device.view_undefined(*place)
            if bits is not None and np.frombuffer(bits, np.uint8)[_mask(each)].any():
                return
            kept.append((each, device.read(*place)))
        digests = {each: before.get(each) or self._digest(each) for each in read}
        remembered = _Remembered(footprints, digests, kept, {each: each.version for each in written})
        if _cost(remembered) <= _MOST_BYTES:
            self._known[launch] = remembered

    def _digest(self, allocation: Allocation) -> bytes:
        version, digest = self._digests.get(allocation.object, (-1, b""))
        if version != allocation.version or allocation.is_on_host:
            device, place = self._memory.device, (allocation.address, allocation.size)
            hashed, bits = hashlib.sha256(device.view(*place)), device.view_undefined(*place)
            if bits is not None and np.frombuffer(bits, np.uint8).any():
                hashed.update(bits)
            self._digests[allocation.object] = allocation.version, (digest := hashed.digest())
        return digest

    def _write(self, allocation: Allocation, footprint: Footprint, data: bytes) -> None:
        device, place, mask = (
            self._memory.device,
            (allocation.address + footprint.first, len(data)),
            _mask(footprint),
        )
        np.frombuffer(device.view(*place), np.uint8)[mask] = np.frombuffer(data, np.uint8)[mask]
        if (bits := device.view_undefined(*place)) is not None:
            np.frombuffer(bits, np.uint8)[mask] = 0


def _mask(footprint: Footprint) -> "np.ndarray | slice":
    size = footprint.end - footprint.first
    if footprint.bits.bit_count() == size:
        return slice(None)
    packed = np.frombuffer(footprint.bits.to_bytes(size // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(bool)


def allowance_of(execution: Execution) -> int:
    """The bytes that are worth digesting to spare such a launch."""
    touched = sum(each.bits.bit_count() for each in execution.footprints)
    return _BYTES_PER_INSTRUCTION * int(execution.result.instructions) + _BYTES_PER_BYTE * touched


def _is_worth(allocations: Iterable[Allocation], allowance: int) -> bool:
    return sum(each.size for each in allocations) <= allowance


def _cost(remembered: _Remembered) -> int:
    bitmaps = sum(each.end - each.first for each in remembered.footprints) // 8
    return _OVERHEAD + bitmaps + sum(len(data) for _, data in remembered.written)
