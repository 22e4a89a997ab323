"""A device's peaks: as they were measured, or else as they follow from its clocks."""

from inspector.hardware import capabilities
from inspector.hardware.memory import rated_bandwidths
from inspector.hardware.properties.assemble import CU
from inspector.model.device import Device

#: From the CUDA guide's table of throughputs: these have 64 single-precision lanes on a multiprocessor, and
#: the others from sm_50 on have 128.
_HALF_WIDTH = (60, 70, 72, 75, 80)
#: 32 banks of 4 bytes.
_SHARED_BYTES_PER_CYCLE = 128


def ceilings(device: Device) -> dict[str, float]:
    """By the names and in the units of `PEAKS`. What is not known is left out."""
    return rated_peaks(device) | {peak.name: peak.value for peak in device.peaks}


def rated_peaks(device: Device) -> dict[str, float]:
    rated = {"memory_bandwidth": rates[0]} if len(rates := rated_bandwidths(device)) == 1 else {}
    number = capabilities.sm_of(device) or 0
    kilohertz = device.number(f"{CU}CLOCK_RATE") or 1000 * (
        device.number("CL_DEVICE_MAX_CLOCK_FREQUENCY") or 0
    )
    if number >= 50 and kilohertz and device.compute_units:
        cycles = device.compute_units * kilohertz / 1e6
        rated["single_precision"] = 2 * (64 if number in _HALF_WIDTH else 128) * cycles
        rated["shared_bandwidth"] = _SHARED_BYTES_PER_CYCLE * cycles
        if ratio := device.number(f"{CU}SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO"):
            rated["double_precision"] = rated["single_precision"] / ratio
    return rated
