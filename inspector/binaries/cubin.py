"""The figures that a built cubin records for each of its kernels."""

import struct
from collections.abc import Iterator
from math import prod

from inspector.binaries.demangle import demangle
from inspector.binaries.elf import Sections, contents, open_elf
from inspector.model.build import Kernel
from inspector.model.errors import InspectorError

# The attributes of the `.nv.info` sections, by nvdisasm's EIATTR_ names.
_MAX_THREADS, _REQNTID, _MIN_STACK_SIZE, _FRAME_SIZE, _CBANK_PARAM_SIZE = 0x05, 0x10, 0x12, 0x11, 0x19
_CRS_STACK_SIZE, _REGCOUNT, _CTA_PER_CLUSTER = 0x1E, 0x2F, 0x3D
_SIZED = 4
_UNBOUNDED = 0xFFFFFFFF


def read_cubin(data: bytes, name: str) -> tuple[str, list[Kernel]]:
    """Gives its architecture and its kernels. A cubin does not record spills."""
    try:
        with open_elf(data) as (elf, sections):
            if elf["e_machine"] != "EM_CUDA":
                raise ValueError(
                    "it holds a program for the host or another processor. Build it with `nvcc -cubin`"
                )
            # CUDA 13's format, which 12.8 began to use for sm_100, moved the architecture up a byte.
            number = (elf["e_flags"] >> 8 if elf["e_ident"]["EI_ABIVERSION"] >= 8 else elf["e_flags"]) & 0xFF
            by_symbol = {
                (attribute, struct.unpack_from("<I", value)[0]): struct.unpack_from("<I", value, 4)[0]
                for attribute, value in _attributes(contents(sections, ".nv.info"))
                if len(value) == 8
            }
            functions = [title.removeprefix(".text.") for title in sections if title.startswith(".text.")]
            # Only a kernel has a constant bank 0, which holds its parameters and the launch's dimensions.
            kernels = [symbol for symbol in functions if f".nv.constant0.{symbol}" in sections]
            return f"sm_{number}", [_kernel(sections, symbol, by_symbol, number) for symbol in kernels]
    except ValueError as error:
        raise InspectorError(f"{name} is not a readable cubin: {error}.") from error


def _kernel(sections: Sections, symbol: str, by_symbol: dict[tuple[int, int], int], number: int) -> Kernel:
    own = dict(_attributes(contents(sections, f".nv.info.{symbol}")))
    # The top byte has the registers, before sm_90. The rest is the kernel's index in the symbol table.
    registers, index = divmod(sections[f".text.{symbol}"]["sh_info"], 1 << 24)

    def size(section: str) -> int:
        return sections[section]["sh_size"] if section in sections else 0

    def dimensions(attribute: int) -> tuple[int, int, int] | None:
        return struct.unpack("<III", own[attribute]) if attribute in own else None

    stacks = [by_symbol.get((attribute, index)) for attribute in (_MIN_STACK_SIZE, _FRAME_SIZE)]
    bounds, cluster = dimensions(_MAX_THREADS), dimensions(_CTA_PER_CLUSTER)
    shared = size(f".nv.shared.{symbol}")
    return Kernel(
        name=demangle(symbol),
        symbol=symbol,
        registers=by_symbol.get((_REGCOUNT, index), registers),
        stack=next((stack for stack in stacks if stack not in (None, _UNBOUNDED)), None),
        # From sm_90 on, the section begins with the kilobyte that the system keeps in every block.
        shared=max(shared - 1024, 0) if number >= 90 and ".nv.shared.reserved.0" in sections else shared,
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
