"""C++ symbols as their authors wrote them. Device code has Itanium mangling on Windows too."""

import re
import zlib
from collections import Counter
from functools import lru_cache
from math import prod

#: Past these, only the function's own name is read: the demangler recurses, and a symbol that refers back to
#: its own parts can double in length with each reference.
MAX_SYMBOL_LENGTH = 4096
MAX_DEMANGLED_LENGTH = 1 << 26

# With separate compilation nvcc makes a static kernel's name unique by a prefix, which gives its own length.
_STATIC_PREFIX = re.compile(r"__nv_static_(\d{1,4})_")
_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,2}_")
_NAME_LENGTH = re.compile(r"L?([1-9][0-9]{0,2})")
_CLOSERS = {")": "(", ">": "<", "]": "[", "}": "{"}


def demangle(symbol: str) -> str:
    """The qualified name with its template arguments: `ns::reduce<float, 256>`. Other text is unchanged."""
    return _parts(symbol)[0]


def signature(symbol: str) -> str:
    """The name with its parameter types, which tells overloads apart: `scale(float*, int)`."""
    name, parameters = _parts(symbol)
    return name if parameters is None else f"{name}({parameters})"


def base_name(name: str) -> str:
    """`reduce` for `ns::reduce<float, 256>` or `ns::reduce(float*)`: the word in the kernel's definition."""
    for closer in ")>":
        if name.endswith(closer):
            name = name[: _opening(name)]
    return name.rpartition("::")[2]


@lru_cache(maxsize=4096)
def _parts(symbol: str) -> tuple[str, str | None]:
    symbol = symbol.removeprefix("__globfunc_")  # CUDA 1 and 2 gave kernels this prefix.
    if prefix := _STATIC_PREFIX.match(symbol):
        symbol = symbol[prefix.end() + int(prefix[1]) + 1 :] or symbol
    if not symbol.startswith("_Z"):
        return symbol, None
    if len(symbol) > MAX_SYMBOL_LENGTH or _longest_expansion(symbol) > MAX_DEMANGLED_LENGTH:
        return _outline(symbol), None
    import pycxxfilt

    try:
        text = pycxxfilt.itanium_demangle(symbol) or symbol
    except ValueError:
        return symbol, None
    if not text.endswith(")"):
        return text, None
    start = _opening(text)
    # Only a template's symbol holds its return type, and a kernel's is always void.
    return text[:start].removeprefix("void "), text[start + 1 : -1]


def _longest_expansion(symbol: str) -> int:
    return len(symbol) * prod(count + 1 for count in Counter(_REFERENCE.findall(symbol)).values())


def _outline(symbol: str) -> str:
    """`cub::sort<…1c9f02ab>`, where a checksum stands for the template's arguments."""
    nested = symbol.startswith("_ZN")
    names: list[str] = []
    position = 2 + nested
    while (nested or not names) and len(names) < 32 and (length := _NAME_LENGTH.match(symbol, position)):
        position = length.end() + int(length[1])
        names.append(symbol[length.end() : position])
    checksum = zlib.crc32(symbol.encode(errors="replace"))
    arguments = f"<…{checksum:08x}>" if symbol.startswith("I", position) else ""
    return "::".join(names) + arguments if any(names) else symbol


def _opening(text: str) -> int:
    """Where the bracket that ends the text was opened."""
    closer, depth = text[-1], 0
    for index in reversed(range(len(text))):
        depth += (text[index] == closer) - (text[index] == _CLOSERS[closer])
        if depth == 0:
            return index
    return len(text)
