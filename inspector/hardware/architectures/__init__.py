"""The limits of each GPU architecture: by name, or for one device."""

import re

from msgspec.structs import replace

from inspector.hardware.architectures.amd import AMD
from inspector.hardware.architectures.intel import INTEL
from inspector.hardware.architectures.limits import Architecture
from inspector.hardware.architectures.nvidia import NVIDIA
from inspector.model.device import Device

__all__ = ["ALL", "AMD", "INTEL", "NVIDIA", "Architecture", "find", "of"]

ALL = [*NVIDIA, *AMD, *INTEL]

_BY_NAME = {architecture.name.replace("-", ""): architecture for architecture in ALL}
_NVIDIA_NAME = re.compile(r"(?:sm|compute)_?(\d{2,3})[af]?|(\d{1,2})\.(\d)")
_REPORTED = {
    "max_blocks_per_sm": "CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR",
    "registers_per_sm": "CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR",
    "registers_per_block": "CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK",
    "shared_per_sm": "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR",
    "shared_per_block_opt_in": "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
    "parameter_bytes": "CL_DEVICE_MAX_PARAMETER_SIZE",
}


def find(name: str) -> Architecture | None:
    """Takes "sm_86", "sm_90a", "compute_86", "8.6", "gfx90a:xnack-" and "intel:tgllp", in any letter case."""
    name = name.strip().lower()
    if nvidia := _NVIDIA_NAME.fullmatch(name):
        name = "sm_" + "".join(filter(None, nvidia.groups()))
    elif name.startswith("gfx"):
        name = name.partition(":")[0]
    return _BY_NAME.get(name.replace("-", ""))


def of(device: Device) -> Architecture | None:
    """The device's architecture, with every limit that the device reports in place of the table's."""
    known = find(device.architecture or device.compute_capability or "") or _newer_than_the_table(device)
    if known is None:
        return None
    reported = {field: _positive(device, name) for field, name in _REPORTED.items()}
    reported["max_block_threads"] = device.max_block_threads
    reported["shared_per_block"] = device.shared_per_block
    reported["constant_memory"] = device.constant_memory
    if threads := _positive(device, "CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR"):
        reported["max_warps_per_sm"] = threads // known.warp_size
    if device.api == "opencl":  # OpenCL has no way to raise the limit.
        reported["shared_per_block_opt_in"] = device.shared_per_block or known.shared_per_block
    x, y, z = (_positive(device, f"CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_{axis}") for axis in "XYZ")
    return replace(
        known,
        max_block_dimensions=device.max_block_dimensions or known.max_block_dimensions,
        max_grid_dimensions=(x, y, z) if x and y and z else known.max_grid_dimensions,
        **{field: value for field, value in reported.items() if value and value > 0},
    )


def _newer_than_the_table(device: Device) -> Architecture | None:
    """A CUDA driver reports all but the allocation units, and those have not changed since sm_80."""
    name = re.fullmatch(r"sm_\d{2,3}", device.architecture or "")
    if name and _positive(device, _REPORTED["max_blocks_per_sm"]):
        return replace(NVIDIA[-1], name=name[0], family="unknown", barriers_per_sm=None)
    return None


def _positive(device: Device, name: str) -> int | None:
    value = device.properties.get(name)
    return value if isinstance(value, int) and value > 0 else None
