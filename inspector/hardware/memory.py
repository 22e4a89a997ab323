"""A card's memory as its maker sells it."""

from functools import cache
from typing import NamedTuple

from inspector.hardware.cards import find_card
from inspector.hardware.properties.assemble import CU
from inspector.hardware.properties.tables import read_rows
from inspector.model.device import Device


class RatedMemory(NamedTuple):
    #: In bytes. Some cards come in several sizes.
    sizes: tuple[int, ...] = ()
    #: In GB/s: one figure, or the least and the most.
    bandwidths: tuple[float, ...] = ()


def rated_memory(name: str) -> RatedMemory:
    card = find_card(name)
    return _table().get(card.name if card else "", RatedMemory())


def rated_bandwidths(device: Device) -> tuple[float, ...]:
    """From the memory's clock and bus where the driver gives them, and otherwise from the catalogue."""
    kilohertz, bits = device.number(f"{CU}MEMORY_CLOCK_RATE"), device.number(f"{CU}GLOBAL_MEMORY_BUS_WIDTH")
    return (2 * kilohertz * bits / 8e6,) if kilohertz and bits else rated_memory(device.title).bandwidths


def cache_bytes(device: Device) -> int:
    """At least the size of the device's last cache, which is what must be written to empty it."""
    if reported := device.number(f"{CU}L2_CACHE_SIZE"):
        return reported
    reported = device.number("CL_DEVICE_GLOBAL_MEM_CACHE_SIZE") or 0
    if device.runs_on_host:
        return min(max(reported, 1 << 20), 64 << 20)
    # NVIDIA reports its L1 caches here, and AMD one unit's. No card's last cache is over a hundredth of its
    # memory, or 256 MiB.
    return max(reported, min((device.global_memory or 0) // 100, 256 << 20) >> 20 << 20, 1 << 20)


@cache
def _table() -> dict[str, RatedMemory]:
    return {
        name: RatedMemory(
            tuple(round(float(size) * (1 << 30)) for size in sizes.split()), tuple(map(float, rates.split()))
        )
        for _, (name, sizes, rates) in read_rows("catalogue", "memory.txt")
    }
