"""The figures that AMD's and Intel's compilers write into their binaries, live or with no GPU."""

import re
import struct
from typing import TYPE_CHECKING

import msgspec

from inspector.binaries.elf import MAGIC, Sections, contents, open_elf
from inspector.model.compile import KernelAttributes

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

#: The owner and the type of the note that holds AMD's metadata.
_AMD_METADATA: tuple[str, object] = ("AMDGPU", 32)
#: Of an AMD kernel descriptor: the local memory, and COMPUTE_PGM_RSRC1.
_DESCRIPTOR = struct.Struct("<I44xI")


class _AmdKernel(msgspec.Struct, rename=lambda name: f".{name}"):
    name: str
    vgpr_count: int | None = None
    sgpr_count: int | None = None
    vgpr_spill_count: int | None = None
    private_segment_fixed_size: int | None = None
    group_segment_fixed_size: int | None = None
    max_flat_workgroup_size: int | None = None
    wavefront_size: int | None = None
    reqd_workgroup_size: tuple[int, int, int] | None = None


class _AmdMetadata(msgspec.Struct):
    kernels: list[_AmdKernel] = msgspec.field(name="amdhsa.kernels", default_factory=list)
    target: str = msgspec.field(name="amdhsa.target", default="")


class _IntelEnvironment(msgspec.Struct):
    """Intel's compiler leaves out whatever is zero."""

    grf_count: int | None = None
    simd_size: int | None = None
    barrier_count: int = 0
    slm_size: int = 0
    spill_size: int | None = None
    required_work_group_size: tuple[int, int, int] | None = None


class _IntelBuffer(msgspec.Struct):
    usage: str
    #: This is for a hardware thread of `simd_size` work-items, or with `is_simt_thread` for one work-item.
    size: int = 0
    is_simt_thread: bool = False


class _IntelArgument(msgspec.Struct):
    arg_type: str


class _IntelKernel(msgspec.Struct):
    name: str
    execution_env: _IntelEnvironment
    payload_arguments: list[_IntelArgument] = []
    per_thread_memory_buffers: list[_IntelBuffer] = []


class _IntelMetadata(msgspec.Struct):
    kernels: list[_IntelKernel] = []


def figures(binary: bytes, log: str = "") -> dict[str, KernelAttributes]:
    """By kernel name. Empty for a damaged binary, and for one of any other kind."""
    if MAGIC not in binary:
        return {}
    image = binary[binary.index(MAGIC) :]
    try:
        with open_elf(image) as (elf, sections):
            if ze_info := contents(sections, ".ze_info"):
                return _intel(ze_info, log)
            return _amd(elf, sections, image)
    except (ValueError, msgspec.DecodeError):
        return {}


def _amd(elf: "ELFFile", sections: Sections, image: bytes) -> dict[str, KernelAttributes]:
    from elftools.elf.sections import NoteSection

    notes = sections.get(".note")
    for note in notes.iter_notes() if isinstance(notes, NoteSection) else ():
        if (note["n_name"], note["n_type"]) == _AMD_METADATA:
            metadata = msgspec.msgpack.decode(note["n_desc"], type=_AmdMetadata)
            # The descriptors are in `.rodata`, which a linked file maps at its own offset.
            base = contents(sections, ".rodata") if elf["e_type"] == "ET_REL" else image
            descriptors = _descriptors(sections, base)
            return {
                kernel.name: _from_amd(kernel, descriptors.get(f"{kernel.name}.kd", b""), metadata.target)
                for kernel in metadata.kernels
            }
    return {}


def _descriptors(sections: Sections, base: bytes) -> dict[str, bytes]:
    """By symbol. A symbol's value is an offset into `base`."""
    from elftools.elf.sections import SymbolTableSection

    table = sections.get(".symtab")
    return {
        symbol.name: base[symbol["st_value"] : symbol["st_value"] + _DESCRIPTOR.size]
        for symbol in (table.iter_symbols() if isinstance(table, SymbolTableSection) else ())
    }


def _vector_registers(kernel: _AmdKernel, descriptor: bytes, target: str) -> int | None:
    """Those that it uses, unless the descriptor claims more, which is how `amdgpu_waves_per_eu` is enforced.

    Where a card has accumulation registers, both counts already include them.
    """
    if kernel.vgpr_count is None or len(descriptor) < _DESCRIPTOR.size:
        return kernel.vgpr_count
    local, resources = _DESCRIPTOR.unpack(descriptor)
    granule = 8 if kernel.wavefront_size == 32 or re.search(r"gfx9(?:0a|[45]\d)", target) else 4
    claimed = ((resources & 0x3F) + 1) * granule
    is_padded = local == kernel.group_segment_fixed_size and claimed - granule >= max(kernel.vgpr_count, 1)
    return int(claimed) if is_padded else kernel.vgpr_count


def _from_amd(kernel: _AmdKernel, descriptor: bytes, target: str) -> KernelAttributes:
    return KernelAttributes(
        registers=_vector_registers(kernel, descriptor, target),
        scalar_registers=kernel.sgpr_count,
        spilled_registers=kernel.vgpr_spill_count,
        stack=kernel.private_segment_fixed_size,
        shared=kernel.group_segment_fixed_size,
        max_block_threads=kernel.max_flat_workgroup_size,
        warp_size=kernel.wavefront_size,
        required_block=kernel.reqd_workgroup_size,
    )


def _intel(ze_info: bytes, log: str) -> dict[str, KernelAttributes]:
    import yaml

    # Intel leaves a kernel called `on` or `yes` unquoted, and `msgspec.yaml` would read that as a boolean.
    # The base loader reads every value as text, which msgspec then converts by the field's type.
    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    try:
        metadata = msgspec.convert(yaml.load(ze_info.rstrip(b"\0"), loader), _IntelMetadata, strict=False)
    except yaml.YAMLError:
        return {}
    spills = dict(re.findall(r"kernel (\w+) +compiled SIMD\d+ .* spilled around (\d+)", log))
    return {
        kernel.name: _from_intel(kernel, int(spills[kernel.name]) if kernel.name in spills else None)
        for kernel in metadata.kernels
        if kernel.name != "Intel_Symbol_Table_Void_Program"
    }


def _from_intel(kernel: _IntelKernel, spilled_registers: int | None) -> KernelAttributes:
    environment, buffers = kernel.execution_env, kernel.per_thread_memory_buffers
    lanes = environment.simd_size or 1
    sizes = {buffer.usage: buffer.size for buffer in buffers}
    private = sum(buffer.size if buffer.is_simt_thread else -(-buffer.size // lanes) for buffer in buffers)
    spilled = environment.spill_size or sizes.get("spill_fill_space", environment.spill_size)
    if spilled is None and "single_space" not in sizes:
        spilled = 0  # A single space mixes spills with private arrays, and then neither is known alone.
    # Older releases put large private arrays in global memory, and leave their size out.
    has_private_base = any(each.arg_type == "private_base_stateless" for each in kernel.payload_arguments)
    return KernelAttributes(
        registers=environment.grf_count,
        barriers=environment.barrier_count,
        warp_size=environment.simd_size,
        # Intel's runtime halves the largest work-group in the large register mode, but for SIMD32.
        max_block_threads=512 if environment.grf_count == 256 and lanes != 32 else None,
        stack=None if has_private_base and "private_space" not in sizes else private,
        spilled_registers=spilled_registers,
        spill_stores=None if spilled is None else -(-spilled // lanes),
        shared=environment.slm_size,
        required_block=environment.required_work_group_size,
    )
