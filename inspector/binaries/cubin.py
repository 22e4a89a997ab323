"""The figures that a built cubin records for each of its kernels."""

import struct
from collections.abc import Iterator
from math import prod

from inspector.binaries.demangle import demangle
from inspector.binaries.elf import Elf
from inspector.model.build import Kernel
from inspector.model.errors import InspectorError

_CUDA_MACHINE = 190
_IS_ENTRY = 0x10
# The attributes of the `.nv.info` sections, by nvdisasm's EIATTR_ names.
_MAX_THREADS, _REQNTID, _MIN_STACK_SIZE, _FRAME_SIZE, _CBANK_PARAM_SIZE = 0x05, 0x10, 0x12, 0x11, 0x19
_CRS_STACK_SIZE, _REGCOUNT, _CTA_PER_CLUSTER = 0x1E, 0x2F, 0x3D
_SIZED = 4
_UNBOUNDED = 0xFFFFFFFF


def read_cubin(data: bytes, name: str) -> tuple[str, list[Kernel]]:
    """Its architecture and its kernels. A cubin does not record spills."""
    try:
        elf = Elf(data)
        if elf.machine != _CUDA_MACHINE:
            raise ValueError(
                "it holds a program for the host or another processor. Build it with `nvcc -cubin`"
            )
        # CUDA 13's format, which 12.8 began to use for sm_100, moved the architecture up a byte.
        number = (elf.flags >> 8 if elf.abi_version >= 8 else elf.flags) & 0xFF
        by_symbol = {
            (attribute, struct.unpack_from("<I", value)[0]): struct.unpack_from("<I", value, 4)[0]
            for attribute, value in _attributes(elf.data(".nv.info"))
            if len(value) == 8
        }
        return f"sm_{number}", [
            _kernel(elf, symbol, index, by_symbol, number)
            for index, symbol in elf.symbols(_IS_ENTRY).items()
            if f".text.{symbol}" in elf.sections
        ]
    except (ValueError, struct.error) as error:
        reason = error if isinstance(error, ValueError) else "it is damaged or cut short"
        raise InspectorError(f"{name} is not a readable cubin: {reason}.") from error


def _kernel(elf: Elf, symbol: str, index: int, by_symbol: dict[tuple[int, int], int], number: int) -> Kernel:
    own = dict(_attributes(elf.data(f".nv.info.{symbol}")))

    def size(section: str) -> int:
        return elf.sections[section].size if section in elf.sections else 0

    def dimensions(attribute: int) -> tuple[int, int, int] | None:
        return struct.unpack("<III", own[attribute]) if attribute in own else None

    stacks = [by_symbol.get((attribute, index)) for attribute in (_MIN_STACK_SIZE, _FRAME_SIZE)]
    bounds, cluster = dimensions(_MAX_THREADS), dimensions(_CTA_PER_CLUSTER)
    shared = size(f".nv.shared.{symbol}")
    return Kernel(
        name=demangle(symbol),
        symbol=symbol,
        registers=by_symbol.get((_REGCOUNT, index), elf.sections[f".text.{symbol}"].info >> 24),
        stack=next((stack for stack in stacks if stack not in (None, _UNBOUNDED)), None),
        # From sm_90 on, the section begins with the kilobyte that the system keeps in every block.
        shared=max(shared - 1024, 0) if number >= 90 and ".nv.shared.reserved.0" in elf.sections else shared,
        constant=size(".nv.constant3"),
        parameter_bytes=int.from_bytes(own.get(_CBANK_PARAM_SIZE, b""), "little"),
        launch_bounds=prod(bounds) if bounds else None,
        required_block=dimensions(_REQNTID),
        cluster=cluster if cluster and all(cluster) else None,
        recursive=_UNBOUNDED in (stacks[0], int.from_bytes(own.get(_CRS_STACK_SIZE, b""), "little")),
    )


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each has a format, a code, and two bytes that are its value or the length of one that follows."""
    offset = 0
    while offset + 4 <= len(data):
        form, attribute, length = struct.unpack_from("<BBH", data, offset)
        offset += 4
        yield attribute, data[offset : offset + length] if form == _SIZED else data[offset - 2 : offset]
        offset += length if form == _SIZED else 0
