"""Remembers what launches did, since a benchmark's loop repeats them on the same data.

The simulator is deterministic, so the same launch on the same bytes would write and find the same again. A
library allocates its scratch space anew each time, so another allocation may stand in for an argument's.
"""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from cachetools import LRUCache

from inspector.simulator.execution import Execution, Footprint
from inspector.simulator.names import SLOT_SHIFT, TOUCH
from inspector.simulator.runtime.memory import Allocation, Memory

WRITES = (TOUCH.WRITE, TOUCH.ATOMIC_WRITE)
_MOST_BYTES = 1 << 30
#: One loop may make the same launch on several contents, as the passes of a sort do.
_MOST_ALIKE = 4
#: What keeping a launch costs, beside the bytes that it wrote.
_OVERHEAD = 1 << 16
#: Digesting so many bytes takes a small part of the time of one warp instruction, and of one byte's checks.
_BYTES_PER_INSTRUCTION, _BYTES_PER_BYTE = 32, 4


@dataclass(eq=False)
class _Remembered:
    #: The device memory that its arguments pointed to.
    given: list[Allocation]
    #: No memory that it used held a pointer to those, so it would do the same with others like them.
    is_movable: bool
    footprints: list[Footprint]
    #: The contents, before the launch, of each allocation that it read.
    digests: dict[Allocation, bytes]
    #: For each footprint of writes, the bytes from its first to its end.
    written: list[tuple[Footprint, bytes]]
    #: While what it wrote keeps these versions, it need not be written again.
    versions: dict[Allocation, int]


@dataclass
class Signature:
    """A launch, with each pointer to device memory replaced by a place in `given`."""

    key: Hashable
    given: list[Allocation]
    #: In what it is about to overwrite, the offsets of what looks like a pointer to one of those.
    pointers: dict[Allocation, np.ndarray] = field(default_factory=dict)


class Repeats:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._known: LRUCache[Hashable, list[_Remembered]] = LRUCache(_MOST_BYTES, _cost)
        self._digests: dict[int, tuple[int, bytes]] = {}

    def signature(self, launch: Hashable, arguments: Sequence[bytes], *, has_textures: bool) -> Signature:
        """A texture reaches memory by a way of its own, so with one every address must be the same."""
        given: dict[Allocation, int] = {}
        words: list[object] = []
        for word in (data[at : at + 8] for data in arguments for at in range(0, len(data), 8)):
            found = None if has_textures else self._memory.at(address := int.from_bytes(word, "little"))
            if (
                found
                and found.kind == "device"
                and not found.freed
                and 0 <= address - found.address <= found.size
            ):
                words.append((given.setdefault(found, len(given)), address - found.address, found.size))
            else:
                words.append(word)
        return Signature((launch, *words), list(given))

    def replay(self, launch: Signature) -> list[Footprint] | None:
        """Writes what the launch wrote before, if it would read the same. Gives its footprints."""
        for known in self._known.get(launch.key, ()):
            moved = {old: new for old, new in zip(known.given, launch.given, strict=True) if old is not new}
            if self._would_repeat(known, moved):
                return self._repeat(known, moved)
        return None

    def before(
        self, launch: Signature, updated: Iterable[Allocation], allowance: int
    ) -> dict[Allocation, bytes]:
        """The digests of what a launch is expected to both read and write, within `allowance_of` its like."""
        updated = list(updated)
        if not _is_worth(updated, allowance):
            return {}
        launch.pointers = {each: self._pointers_in(each, launch.given) for each in updated}
        return {each: self._digest(each) for each in updated}

    def remember(self, launch: Signature, execution: Execution, before: dict[Allocation, bytes]) -> None:
        """The versions of what it wrote must have gone up already."""
        of, device, footprints = self._memory.of_object, self._memory.device, execution.footprints
        writes = [each for each in footprints if each.kind in WRITES]
        written = {of(each.object) for each in writes}
        read = {of(each.object) for each in footprints if each.kind != TOUCH.WRITE}
        is_known = all(each.kind not in ("internal", "registered") for each in read | written)
        is_known &= not any(each.reach or not each.end for each in footprints)
        if not (
            is_known
            and read & written <= before.keys()
            and _is_worth(read | written, allowance_of(execution))
        ):
            return
        kept = []
        for each in writes:
            place = of(each.object).address + each.first, each.end - each.first
            bits = device.view_undefined(*place)
            if bits is not None and np.frombuffer(bits, np.uint8)[_mask(each)].any():
                return
            kept.append((each, device.read(*place)))
        digests = {each: before.get(each) or self._digest(each) for each in read}
        is_movable = not any(self._moves_pointer(launch, each) for each in footprints if each.wide)
        remembered = _Remembered(
            launch.given, is_movable, footprints, digests, kept, {each: each.version for each in written}
        )
        alike = [remembered, *self._known.get(launch.key, ())][:_MOST_ALIKE]
        if _cost(alike) <= _MOST_BYTES:
            self._known[launch.key] = alike

    def _would_repeat(self, known: _Remembered, moved: dict[Allocation, Allocation]) -> bool:
        used = {*known.digests, *known.versions}
        now = {moved.get(each, each) for each in used}
        if (moved and not known.is_movable) or len(now) < len(used) or any(each.freed for each in now):
            return False
        return all(self._digest(moved.get(each, each)) == digest for each, digest in known.digests.items())

    def _repeat(self, known: _Remembered, moved: dict[Allocation, Allocation]) -> list[Footprint]:
        of = self._memory.of_object
        stale = {
            each
            for each, version in known.versions.items()
            if each in moved or each.is_on_host or each.version != version
        }
        for footprint, data in known.written:
            if (allocation := of(footprint.object)) in stale:
                self._write(moved.get(allocation, allocation), footprint, data)
                if allocation not in moved:
                    known.versions[allocation] = allocation.version
        return [
            replace(each, object=moved.get(of(each.object), of(each.object)).object)
            for each in known.footprints
        ]

    def _moves_pointer(self, launch: Signature, footprint: Footprint) -> bool:
        """Pairs of small integers look like pointers, but a pointer is loaded and stored whole."""
        holder = self._memory.of_object(footprint.object)
        offsets = np.append(self._pointers_in(holder, launch.given), launch.pointers.get(holder, []))
        return bool(((offsets >= footprint.wide.start) & (offsets < footprint.wide.stop)).any())

    def _pointers_in(self, holder: Allocation, targets: list[Allocation]) -> np.ndarray:
        words = np.frombuffer(self._memory.device.view(holder.address, holder.size // 8 * 8), np.uint64)
        numbers = np.array([each.object for each in targets], np.uint64)
        return 8 * np.flatnonzero(np.isin(words >> np.uint64(SLOT_SHIFT), numbers))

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
        allocation.version += 1


def allowance_of(execution: Execution) -> int:
    """The bytes that are worth digesting to spare such a launch."""
    touched = sum(each.bits.bit_count() for each in execution.footprints)
    return _BYTES_PER_INSTRUCTION * int(execution.result.instructions) + _BYTES_PER_BYTE * touched


def _mask(footprint: Footprint) -> "np.ndarray | slice":
    size = footprint.end - footprint.first
    if footprint.bits.bit_count() == size:
        return slice(None)
    packed = np.frombuffer(footprint.bits.to_bytes(size // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(bool)


def _is_worth(allocations: Iterable[Allocation], allowance: int) -> bool:
    return sum(each.size for each in allocations) <= allowance


def _cost(alike: list[_Remembered]) -> int:
    bitmaps = sum(each.end - each.first for known in alike for each in known.footprints) // 8
    return _OVERHEAD * len(alike) + bitmaps + sum(len(data) for known in alike for _, data in known.written)
