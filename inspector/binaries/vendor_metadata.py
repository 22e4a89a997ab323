"""The figures that AMD's and Intel's compilers write into their binaries, live or with no GPU."""

import re
import struct

import msgspec

from inspector.binaries.elf import MAGIC, Elf
from inspector.model.compile import KernelAttributes

_AMD_METADATA = (b"AMDGPU", 32)
_SYMBOL = struct.Struct("<I4xQ8x")
#: Of an AMD kernel descriptor: the local memory, and COMPUTE_PGM_RSRC1.
_DESCRIPTOR = struct.Struct("<I44xI")
_RELOCATABLE = b"\x01\x00"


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


def figures(binary: bytes, log: str = "") -> dict[str, KernelAttributes]:
    """By kernel name. Empty for a binary of any other kind."""
    try:
        image = binary[max(binary.find(MAGIC), 0) :]
        elf = Elf(image)
        return _amd(elf, image) or _intel(elf.data(".ze_info").decode(errors="replace"), log)
    except (ValueError, struct.error, msgspec.DecodeError, RecursionError):
        return {}


def _amd(elf: Elf, image: bytes) -> dict[str, KernelAttributes]:
    notes, offset = elf.data(".note"), 0
    while offset < len(notes):
        owner_size, size, kind = struct.unpack_from("<III", notes, offset)
        owner = notes[offset + 12 : offset + 12 + owner_size].rstrip(b"\0")
        start = offset + 12 + (owner_size + 3) // 4 * 4
        if (owner, kind) == _AMD_METADATA:
            metadata = msgspec.msgpack.decode(notes[start : start + size], type=_AmdMetadata)
            descriptors = _descriptors(elf, image)
            return {
                kernel.name: _from_amd(kernel, descriptors.get(kernel.name, b""), metadata.target)
                for kernel in metadata.kernels
            }
        offset = start + (size + 3) // 4 * 4
    return {}


def _descriptors(elf: Elf, image: bytes) -> dict[str, bytes]:
    """By kernel name. They are in `.rodata`, which a linked file maps at its own offset."""
    table, names = elf.data(".symtab"), elf.data(".strtab")
    base = elf.data(".rodata") if image[16:18] == _RELOCATABLE else image
    found = {}
    for start, address in _SYMBOL.iter_unpack(table[: len(table) - len(table) % _SYMBOL.size]):
        name = names[start : names.find(b"\0", start)].decode(errors="replace")
        if name.endswith(".kd"):
            found[name.removesuffix(".kd")] = base[address : address + _DESCRIPTOR.size]
    return found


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


def _intel(ze_info: str, log: str) -> dict[str, KernelAttributes]:
    """`.ze_info` is YAML in one fixed layout, which leaves out whatever is zero."""
    kernels = re.search(r"^kernels:[ ]*\n((?:[ ].*\n|\n)*)", ze_info, re.MULTILINE)
    _, *parts = re.split(r"^  - name:[ ]+'?(\w+)", kernels[1] if kernels else "", flags=re.MULTILINE)
    spills = dict(re.findall(r"kernel (\w+) +compiled SIMD\d+ .* spilled around (\d+)", log))
    return {
        name: _from_intel(text, int(spills[name]) if name in spills else None)
        for name, text in zip(parts[::2], parts[1::2], strict=True)
        if name != "Intel_Symbol_Table_Void_Program"
    }


def _from_intel(text: str, spilled_registers: int | None) -> KernelAttributes:
    def number(key: str) -> int | None:
        match = re.search(rf"^ +{key}: +(\d+)", text, re.MULTILINE)
        return int(match[1]) if match else None

    # Sizes are for a hardware thread, which runs `simd_size` work-items, unless marked as for one of those.
    lanes = number("simd_size") or 1
    private, spilled = 0, number("spill_size")
    for usage, size, per_item in re.findall(
        r"usage: +(\w+)\n +size: +(\d+)(?:\n +slot: +\d+)?(\n +is_simt)?", text
    ):
        if usage == "spill_fill_space":
            spilled = spilled or int(size)
        private += int(size) if per_item else -(-int(size) // lanes)
    required = re.search(r"required_work_group_size: \[ (\d+), (\d+), (\d+) \]", text)
    if spilled is None and "single_space" not in text:
        spilled = 0  # a single space mixes spills with private arrays, and then neither is known alone
    return KernelAttributes(
        registers=number("grf_count"),
        barriers=number("barrier_count") or 0,
        warp_size=number("simd_size"),
        # Intel's runtime halves the largest work-group in the large register mode, but for SIMD32.
        max_block_threads=512 if number("grf_count") == 256 and lanes != 32 else None,
        # Older releases put large private arrays in global memory, and leave their size out.
        stack=None if "private_base_stateless" in text and "private_space" not in text else private,
        spilled_registers=spilled_registers,
        spill_stores=None if spilled is None else -(-spilled // lanes),
        shared=number("slm_size") or 0,
        required_block=(int(required[1]), int(required[2]), int(required[3])) if required else None,
    )
