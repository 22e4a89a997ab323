"""Opens the ELF files that all three vendors' GPU binaries are, with pyelftools."""

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import Section

MAGIC = b"\x7fELF"

Sections = dict[str, "Section"]


class _MeteredStream(io.BytesIO):
    """pyelftools believes every count and offset, so a damaged table could keep it reading for hours."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._bytes_left = 8 * len(data) + (1 << 16)
        self._reads_left = 2_000_000  # This is enough for the headers and names of 100,000 sections.

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._bytes_left -= len(data)
        self._reads_left -= 1
        if min(self._bytes_left, self._reads_left) < 0:
            raise OverflowError
        return data


@contextlib.contextmanager
def open_elf(data: bytes) -> Iterator[tuple["ELFFile", Sections]]:
    """Gives the file and its sections by name. Damage raises ValueError, even if the body comes upon it."""
    # The import takes about 25 ms, which a command that reads no binary is spared.
    from elftools.common.exceptions import ELFError
    from elftools.construct import ConstructError
    from elftools.elf.elffile import ELFFile

    if not data.startswith(MAGIC + b"\x02\x01"):
        raise ValueError("it is not a 64-bit ELF file" if data else "it is empty")
    try:
        elf = ELFFile(_MeteredStream(data))
        yield elf, {section.name: section for section in elf.iter_sections()}
    except (ELFError, ConstructError, struct.error, OverflowError, TypeError, RecursionError) as error:
        raise ValueError("it is damaged or cut short") from error


def contents(sections: Sections, name: str) -> bytes:
    """Empty where the file does not hold the bytes as they are: pyelftools would make up any number."""
    section = sections.get(name)
    if section is None or section["sh_type"] == "SHT_NOBITS" or section.compressed:
        return b""
    return section.data()
