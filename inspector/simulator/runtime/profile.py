"""The named card, as the runtime's queries describe it."""

import ctypes
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from inspector.hardware.architectures import Architecture
from inspector.hardware.memory import rated_memory
from inspector.hardware.properties.tables import read_rows, table
from inspector.model.device import Device
from inspector.model.simulation import Card

_PREFIX = "CU_DEVICE_ATTRIBUTE_"
#: For a bare architecture, and a card whose memory the catalogue does not know.
ASSUMED_MEMORY = 16 << 30
_TYPES: dict[str, Any] = {
    "char": ctypes.c_char,
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "cudaUUID_t": ctypes.c_char * 16,
}
#: A real card may have these, but a program that relied on them could not be simulated.
_NOT_SIMULATED = re.compile(
    "PAGEABLE|CLUSTER|IPC|HANDLE_TYPE|TENSOR_MAP|VIRTUAL_(?:MEMORY|ADDRESS)|MULTI_DEVICE|RDMA"
)


class Profile:
    def __init__(self, device: Device, architecture: Architecture, card: Card, types_header: str) -> None:
        self._device, self._header = device, Path(types_header)
        self.memory = device.global_memory or max(rated_memory(device.name).sizes, default=ASSUMED_MEMORY)
        self.is_memory_assumed = not device.global_memory
        self.are_clocks_assumed = f"{_PREFIX}CLOCK_RATE" not in device.properties
        number = architecture.number or 0
        self.attributes: dict[str, int] = {}
        for _, (name, values) in read_rows("runtime", "attributes.txt"):
            since = dict(pair.split(":") for pair in values.split())
            self.attributes[name] = next(
                (int(value) for first, value in reversed(since.items()) if int(first) <= number), 0
            )
        for name, value in device.properties.items():
            if name.startswith(_PREFIX) and isinstance(value, int) and not _NOT_SIMULATED.search(name):
                self.attributes[name.removeprefix(_PREFIX)] = int(value)
        self.attributes = (
            _limits(architecture) | self.attributes | {"MULTIPROCESSOR_COUNT": card.multiprocessors}
        )

    @property
    def has_concurrent_managed_access(self) -> bool:
        return bool(self.attributes["CONCURRENT_MANAGED_ACCESS"])

    def attribute(self, number: int) -> int | None:
        """The runtime numbers them as the driver does. None where there is no such attribute."""
        if not 0 < number <= max(self._names):
            return None
        return self.attributes.get(self._names.get(number, ""), 0)

    @cached_property
    def version(self) -> int:
        """Of the toolkit that built the program: 13000."""
        text = (
            self._header.with_name("cuda_runtime_api.h").read_text(errors="replace")
            if self._header.is_file()
            else ""
        )
        return int(match[1]) if (match := re.search(r"#define\s+CUDART_VERSION\s+(\d+)", text)) else 13000

    @cached_property
    def properties(self) -> bytes:
        """A cudaDeviceProp, whose layout changes with each toolkit and so is read from its header."""
        text = re.sub(r"/\*.*?\*/|//[^\n]*", "", self._header.read_text(errors="replace"), flags=re.DOTALL)
        body = re.split(r"struct\s+__device_builtin__\s+cudaDeviceProp\s*\{", text)[1].partition("}")[0]
        declared = re.findall(r"(unsigned int|\w+)\s+(\w+)\s*(?:\[(\d+)\])?\s*;", body)
        fields = [
            (name, _TYPES[kind] * int(length) if length else _TYPES[kind]) for kind, name, length in declared
        ]
        made = type("Properties", (ctypes.Structure,), {"_fields_": fields})()
        made.name, made.totalGlobalMem = self._device.name.encode()[:255], self.memory
        for _, (name, attributes) in read_rows("runtime", "properties.txt"):
            values = [self.attributes.get(each, 0) for each in attributes.split()]
            if hasattr(made, name):
                setattr(made, name, tuple(values) if values[1:] else values[0])
        return bytes(made)

    @cached_property
    def _names(self) -> dict[int, str]:
        return {row.query: name.removeprefix(_PREFIX) for name, row in table("cuda").items() if row.query}


def _limits(limits: Architecture) -> dict[str, int]:
    """For a dump that leaves some of them out."""
    return {
        "COMPUTE_CAPABILITY_MAJOR": (limits.number or 0) // 10,
        "COMPUTE_CAPABILITY_MINOR": (limits.number or 0) % 10,
        "WARP_SIZE": limits.warp_size,
        "MAX_THREADS_PER_BLOCK": limits.max_block_threads,
        "MAX_THREADS_PER_MULTIPROCESSOR": limits.max_threads_per_sm,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": limits.max_blocks_per_sm,
        "MAX_REGISTERS_PER_BLOCK": limits.registers_per_block or 0,
        "MAX_REGISTERS_PER_MULTIPROCESSOR": limits.registers_per_sm or 0,
        "MAX_SHARED_MEMORY_PER_BLOCK": limits.shared_per_block,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": limits.shared_per_block_opt_in,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": limits.shared_per_sm,
        "RESERVED_SHARED_MEMORY_PER_BLOCK": limits.reserved_shared,
        "TOTAL_CONSTANT_MEMORY": limits.constant_memory or 0,
        **{
            f"MAX_BLOCK_DIM_{axis}": size
            for axis, size in zip("XYZ", limits.max_block_dimensions, strict=True)
        },
        **{
            f"MAX_GRID_DIM_{axis}": size
            for axis, size in zip("XYZ", limits.max_grid_dimensions or (), strict=False)
        },
    }
