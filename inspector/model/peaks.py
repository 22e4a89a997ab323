"""The most that a device can be measured to do."""

from typing import NamedTuple

from msgspec import Struct

from inspector.model.units import format_figure

NOT_MEASURED = "not measured"


class PeakKind(NamedTuple):
    label: str
    unit: str
    meaning: str

    @property
    def is_time(self) -> bool:
        """Less is better."""
        return self.unit == "µs"

    def show(self, value: float) -> str:
        return format_figure(value, self.unit)


#: By the name that JSON and requirements use.
PEAKS = {
    "memory_bandwidth": PeakKind(
        "Memory bandwidth", "GB/s", "Reading or copying far more than the caches hold."
    ),
    "l2_bandwidth": PeakKind(
        "L2 bandwidth", "GB/s", "Reading what fits in the last cache, and not in the first."
    ),
    "shared_bandwidth": PeakKind("Shared memory bandwidth", "GB/s", "Reading with no bank conflicts."),
    "host_to_device": PeakKind("Host to device", "GB/s", "From page-locked memory."),
    "device_to_host": PeakKind("Device to host", "GB/s", "Into page-locked memory."),
    "half_precision": PeakKind("Half precision", "GFLOP/s", "Multiply-adds on pairs, without tensor cores."),
    "single_precision": PeakKind("Single precision", "GFLOP/s", "A multiply-add counts as two operations."),
    "double_precision": PeakKind("Double precision", "GFLOP/s", "A multiply-add counts as two operations."),
    "global_atomics": PeakKind("Global atomics", "Gop/s", "32-bit adds, each thread to a word of its own."),
    "contended_atomics": PeakKind("Atomics on one address", "Gop/s", "32-bit adds, all to one global word."),
    "shared_atomics": PeakKind("Shared atomics", "Gop/s", "32-bit adds, each thread to a word of its own."),
    "launch_latency": PeakKind(
        "Launch latency", "µs", "The time of an empty kernel, which every time includes."
    ),
}


class CurvePoint(Struct, frozen=True):
    #: The bytes that were read over and over.
    size: int
    #: In GB/s.
    bandwidth: float
