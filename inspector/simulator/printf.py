"""Formats a kernel's `printf` as the CUDA runtime does, and with OpenCL's vectors."""

import re
import struct
from collections.abc import Callable

#: Reads the calling thread's memory: an address, the most bytes, and whether a zero ends them.
Peek = Callable[[int, int, bool], bytes]

MAX_ARGUMENTS = 32
LONGEST_TEXT = 1 << 16
_LONGEST_FIELD = 4096
_CONVERSION = re.compile(rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?([diuoxXcspfFeEgGaA%])")
_VECTOR = re.compile(rb"%%|(%[-+ #0]*\d*(?:\.\d*)?)v(2|3|4|8|16)(?:hl|(hh|h|l))?([diuoxXfFeEgGaA])")


def read_string(peek: Peek, address: int) -> bytes:
    return peek(address, LONGEST_TEXT, True).removesuffix(b"\0")


def format_call(peek: Peek, format_address: int, arguments: int, *, is_opencl: bool = False) -> bytes:
    offset = count = 0

    def take(layout: str) -> int:
        """Each argument is aligned to its own size."""
        nonlocal offset, count
        size = struct.calcsize(layout)
        offset, count = -(-offset // size) * size + size, count + 1
        value: int = struct.unpack(layout, peek(arguments + offset - size, size, False).ljust(size, b"\0"))[0]
        return value

    def converted(match: re.Match[bytes]) -> bytes:
        flags, width, precision, length, kind = (part.decode() for part in match.groups(b""))
        if kind == "%" or (count >= MAX_ARGUMENTS and not is_opencl):
            return b"%" if kind == "%" else match[0]
        width_number = take("<i") if width == "*" else int(width[:9] or 0)
        flags += "-" if width_number < 0 else ""
        digits = -1 if match[3] is None else take("<i") if precision == "*" else int(precision[:9] or 0)
        field = f"%{flags}{min(abs(width_number), _LONGEST_FIELD) or ''}"
        exact = field if digits < 0 else f"{field}.{min(digits, _LONGEST_FIELD)}"
        if kind == "s":
            address = take("<Q")
            return f"{exact}s".encode() % (read_string(peek, address) if address else b"(null)")
        if kind == "c":
            return f"{field}c".encode() % (take("<i") & 0xFF)
        if kind == "p":
            return f"{field}s".encode() % (b"%#x" % address if (address := take("<Q")) else b"(nil)")
        if kind in "aA":
            text = re.sub(r"\.?0*p", "p", float(take("<d")).hex())
            return (f"{field}s" % (text if kind == "a" else text.upper())).encode()
        if kind in "fFeEgG":
            return (f"{exact}{kind}" % take("<d")).encode()
        bits = {"hh": 8, "h": 16, "": 32}.get(length, 64)
        value = take("<Q" if bits == 64 else "<I") & (1 << bits) - 1
        value -= (value >> bits - 1) << bits if kind in "di" else 0
        return (f"{exact}{kind}" % value).replace("0o", "0").encode()

    text = read_string(peek, format_address)
    return _CONVERSION.sub(converted, _VECTOR.sub(_each_element, text) if is_opencl else text)


def _each_element(vector: re.Match[bytes]) -> bytes:
    """The build has passed each element of a vector as an argument of its own."""
    field, count, length, kind = vector.groups(b"")
    return b",".join([field + length + kind] * int(count)) if count else vector[0]
