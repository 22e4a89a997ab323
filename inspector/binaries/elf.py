"""The sections and symbols of a 64-bit ELF file, which is what all three vendors' GPU binaries are."""

import struct
from typing import NamedTuple

MAGIC = b"\x7fELF"

_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_NO_BITS = 8


class Section(NamedTuple):
    #: Also for a section such as shared memory, which takes no room in the file.
    size: int
    info: int
    data: bytes


class Elf:
    """Raises ValueError for anything but a whole little-endian 64-bit file."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(MAGIC + b"\x02\x01"):
            raise ValueError("it is not a 64-bit ELF file")
        try:
            self.abi_version = data[8]
            (self.machine,) = struct.unpack_from("<H", data, 18)
            table, self.flags = struct.unpack_from("<QI", data, 40)
            count, names_index = struct.unpack_from("<HH", data, 60)
            rows = [_SECTION.unpack_from(data, table + i * _SECTION.size) for i in range(count)]
            names_start = rows[names_index][4]
            if sum(row[5] for row in rows if row[1] != _NO_BITS and row[4] + row[5] <= len(data)) > 4 * len(
                data
            ):
                raise ValueError("its sections overlap")
            self.sections = {
                _string(data, names_start + name): Section(
                    size, info, b"" if kind == _NO_BITS else data[start : min(start + size, len(data))]
                )
                for name, kind, _, _, start, size, _, info, _, _ in rows
            }
        except (struct.error, IndexError, OverflowError) as error:
            raise ValueError("it is damaged or cut short") from error

    def data(self, name: str) -> bytes:
        return self.sections[name].data if name in self.sections else b""

    def symbols(self, flag: int) -> dict[int, str]:
        """By their indices, the names of those with this flag in their `st_other` byte."""
        table, names = self.data(".symtab"), self.data(".strtab")
        rows = _SYMBOL.iter_unpack(table[: len(table) - len(table) % _SYMBOL.size])
        return {index: _string(names, row[0]) for index, row in enumerate(rows) if row[2] & flag}


def _string(data: bytes, start: int) -> str:
    end = data.find(b"\0", start, start + (1 << 16))
    return data[start : max(end, start)].decode(errors="replace")
