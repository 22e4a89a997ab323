"""What limits a kernel: its time, joined with the simulator's counts and the device's peaks."""

from typing import Literal

from msgspec import Struct

Resource = Literal["memory", "cache", "shared", "arithmetic", "instructions", "atomics", "launch"]
#: Where no resource is busy enough to be the limit, the launch is too small or its warps wait.
Limit = Resource | Literal["parallelism", "latency"]
WasteKind = Literal["sectors", "bank-conflicts", "idle-lanes", "contention"]


class Usage(Struct, frozen=True, kw_only=True):
    resource: Resource
    #: The part of the time that this alone would take at its peak.
    share: float
    #: What the kernel reached. It is the latency itself for "launch".
    rate: float
    unit: str


class Waste(Struct, frozen=True, kw_only=True):
    file: str
    line: int
    kind: WasteKind
    #: How many times what it needs, or for contention how many atomics fell on one address.
    factor: float
    #: The part of the whole kernel's sectors, wavefronts, lanes or atomics that it wastes.
    share: float


class Bottleneck(Struct, frozen=True, kw_only=True):
    #: None where nothing is known of the device's peaks.
    limit: Limit | None
    sentence: str
    #: Each byte counts once, however often it is requested.
    bytes_per_second: float
    operations_per_second: float
    #: The roofline's two ceilings.
    peak_bytes_per_second: float | None = None
    peak_operations_per_second: float | None = None
    #: The peaks were measured. Otherwise they follow from the card's clocks.
    peaks_measured: bool = False
    #: The counts are scaled up from a sample of the blocks.
    estimated: bool = False
    #: The busiest first.
    usage: list[Usage] = []
    #: The worst first.
    wastes: list[Waste] = []
