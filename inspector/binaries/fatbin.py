"""The cubins and the PTX that nvcc packs into a fatbin, an object file, a library or a program."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from inspector.binaries.elf import MAGIC, contents, open_elf
from inspector.model.errors import InspectorError

#: Of one image, once it is unpacked.
MAX_IMAGE_BYTES = 256 << 20

_SUFFIXES = {".cubin", ".fatbin", ".o", ".so"}
_FATBIN = b"\x50\xed\x55\xba"
_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
_HEADER = struct.Struct("<4sHHQ")
#: An image's kind, its header's size, its padded size, its packed size, its architecture, its flags, and
#: its unpacked size.
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_PTX, _CUBIN = 1, 2
_LZ4, _ZSTANDARD = 0x2000, 0x8000


class Image(NamedTuple):
    is_ptx: bool
    #: 86 for sm_86 or compute_86.
    architecture: int
    packed: memoryview
    flags: int
    size: int

    def unpacked(self, name: str) -> bytes:
        import cramjam

        if not self.flags & (_LZ4 | _ZSTANDARD):
            return bytes(self.packed)
        if self.size > MAX_IMAGE_BYTES:
            raise InspectorError(
                f"{name} holds an image larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB."
            )
        output = bytearray(self.size)
        try:
            if self.flags & _ZSTANDARD:
                cramjam.zstd.decompress_into(bytes(self.packed), output)
            else:
                cramjam.lz4.decompress_block_into(bytes(self.packed), output, output_len=self.size)
        except (cramjam.DecompressionError, OSError) as error:
            raise InspectorError(f"{name} is damaged: its device code cannot be unpacked.") from error
        return bytes(output)


def is_built_file(path: Path | str) -> bool:
    """By its name, which may end in a version: `libkernels.so.1.2`."""
    suffixes = [suffix.lower() for suffix in Path(path).suffixes if not suffix[1:].isdecimal()]
    return not _SUFFIXES.isdisjoint(suffixes[-1:])


def is_cubin(data: bytes) -> bool:
    return data.startswith(MAGIC) and data[18:20] == (190).to_bytes(2, "little")


def modules_in(data: bytes, name: str) -> list[list[Image]]:
    """One list for each source file that went into it, with that file's code for each architecture."""
    try:
        if data.startswith(_FATBIN):
            return list(_modules(data))
        if not data.startswith(MAGIC):
            raise ValueError("it is neither a fatbin nor an ELF file" if data else "the file is empty")
        with open_elf(data) as (_, sections):
            packed = next(filter(None, (contents(sections, section) for section in _SECTIONS)), b"")
        return list(_modules(packed))
    except (ValueError, struct.error) as error:
        reason = "it is damaged or cut short" if isinstance(error, struct.error) else error
        raise InspectorError(f"The device code of {name} cannot be read: {reason}.") from error


def _modules(data: bytes) -> Iterator[list[Image]]:
    start, view = 0, memoryview(data)
    # The linker may pad between the fatbins of a section.
    while (start := data.find(_FATBIN, start)) >= 0:
        _, _, header, size = _HEADER.unpack_from(data, start)
        offset, start = start + header, start + max(header, _HEADER.size) + size
        images = []
        while offset < start:
            kind, own, padded, packed, architecture, flags, unpacked = _ENTRY.unpack_from(data, offset)
            body, offset = offset + own, offset + own + padded
            if own < _ENTRY.size or offset > len(data):
                raise struct.error
            if kind in (_PTX, _CUBIN):
                images.append(
                    Image(kind == _PTX, architecture, view[body : body + (packed or padded)], flags, unpacked)
                )
        yield images
