"""Reads PTX and SASS listings, and ties each instruction to the user's own lines."""

import posixpath
import re
from collections.abc import Iterable
from itertools import pairwise, product

from inspector.binaries.demangle import signature
from inspector.model.assembly import Assembly, AssemblyKind, LineUse
from inspector.model.source import Source

_NUMBER = r"(\d{1,9})"
_PLACE = rf"{_NUMBER}\s+{_NUMBER}\s+{_NUMBER}"
_PTX_FILE = re.compile(rf'^[ \t]*\.file\s+{_NUMBER}\s+"([^"\n]*)"', re.MULTILINE)
_PTX_PLACE = re.compile(rf"\s*\.loc\s+{_PLACE}(?:.*\binlined_at\s+{_PLACE})?")
_PTX_LOCAL = re.compile(r"\b(?:ld|st)(?:\.\w+)*?\.local\b")
_PTX_FUNCTION = re.compile(r"[.\w\s]*\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)")
_SASS_PLACE = re.compile(rf'\s*//## File "([^"\n]*)", line {_NUMBER}')
_SASS_SECTION = re.compile(r"\s*\.section\s+\.text\.([^,\s]+)")
_SASS_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s+(\S.*)")
_SASS_LIVE = re.compile(r"// \|\s*(\d{0,4})\s*\|")
_SASS_LOCAL = re.compile(r"\b(?:LDL|STL)\b")
# Other characters come as they are or as octal escapes, where nvdisasm may turn \ into /.
_NOT_ASCII = re.compile(r"[^\x00-\x7f]|\\3[0-7]{2}(?:[\\/][23][0-7]{2})+")
_LONGEST_QUOTE = 160


class _AssemblyWriter:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._quotes = source.text.split("\n")
        self._lines: list[tuple[str, int | None]] = []
        self._margin: dict[int, LineUse] = {}
        self._margins: dict[str, dict[int, LineUse]] = {"": {}}
        #: The function that begins at each index of `_lines`.
        self._starts: dict[int, str] = {}
        self._symbol = ""
        self._quoted: int | None = None

    def add(self, text: str) -> None:
        if text or (self._lines and self._lines[-1][0]):
            self._lines.append((text, None))

    def add_function(self, symbol: str) -> None:
        self.add("")
        self._starts[len(self._lines)] = self._symbol = symbol
        self._margins.setdefault(symbol, {})
        self.add(f"// {signature(symbol)}")
        self._quoted = None

    def add_instruction(self, text: str, chain: list[int], registers: int | None, local: bool) -> None:
        """`chain` is its own line, and then the lines of the calls that it was inlined into."""
        chain = [line for line in chain if 1 <= line <= len(self._quotes)]
        line = chain[0] if chain else None
        if line and line != self._quoted:
            self._lines.append((f"// {line}: {self._quotes[line - 1].strip()[:_LONGEST_QUOTE]}", line))
        self._quoted = line
        self._lines.append((text, line))
        for margin, each in product((self._margin, self._margins[self._symbol]), chain):
            known = margin.get(each, LineUse())
            most = max((count for count in (known.registers, registers) if count is not None), default=None)
            margin[each] = LineUse(registers=most, local_memory=known.local_memory or local)

    def finished(self, kind: AssemblyKind, target: str) -> Assembly:
        return Assembly(
            kind=kind,
            file=self._source.name,
            target=target,
            text="\n".join(text for text, _ in self._lines),
            source_lines=[line for _, line in self._lines],
            margin=_in_use(self._margin),
            margins={symbol: used for symbol, margin in self._margins.items() if (used := _in_use(margin))},
            extents={self._starts[a]: (a, b) for a, b in pairwise([*self._starts, len(self._lines)])},
        )


def _in_use(margin: dict[int, LineUse]) -> dict[int, LineUse]:
    return {line: use for line, use in sorted(margin.items()) if use != LineUse()}


def read_ptx(ptx: str, source: Source, target: str) -> Assembly:
    """The result still assembles: line directives have become comments, and debug sections are gone."""
    files = {path: number for number, path in _PTX_FILE.findall(ptx)}
    own = files.get(_own_path(files, source) or "")
    listing = _AssemblyWriter(source)
    chains: dict[tuple[str, ...], list[int]] = {}
    chain: list[int] = []
    for text in re.split(r"^[ \t]*\.section\s+\.debug", ptx, maxsplit=1, flags=re.MULTILINE)[0].split("\n"):
        if place := _PTX_PLACE.match(text):
            here, caller = place.groups()[:3], place.groups()[3:]
            chain = [int(here[1])] if here[0] == own else []
            chain = chains[here] = [
                *chain,
                *chains.get(caller, [int(caller[1])] if own and caller[0] == own else []),
            ]
        elif function := _PTX_FUNCTION.match(text):
            listing.add_function(function[1])
            listing.add(text)
            chain = []
        elif text.startswith(".target"):
            listing.add(text.replace(", debug", ""))
        elif text[:1].isspace() and text.strip()[:1] not in ("", ".", "/", "{", "}"):
            listing.add_instruction(text.rstrip().expandtabs(4), chain, None, bool(_PTX_LOCAL.search(text)))
        elif text.strip() and not _PTX_FILE.match(text):
            listing.add(text.rstrip().expandtabs(4))
    return listing.finished("ptx", target)


def read_sass(with_lines: str, with_registers: str, source: Source, target: str) -> Assembly:
    """Takes nvdisasm's two listings of one cubin."""
    live = _live_registers(with_registers)
    rows = with_lines.split("\n")
    own = _own_path({place[1] for place in map(_SASS_PLACE.match, rows) if place}, source)
    listing = _AssemblyWriter(source)
    columns = "Each line has its address, its live registers and its instruction."
    listing.add(f"// {target}. {columns if live else 'nvdisasm could not count the live registers.'}")
    section, after_place = "", False
    chain: list[int] = []
    for text in rows:
        if place := _SASS_PLACE.match(text):
            chain = [*(chain if after_place else []), *([int(place[2])] if place[1] == own else [])]
        elif instruction := _SASS_INSTRUCTION.match(text):
            address, code = instruction.groups()
            registers = live.get((section, address))
            shown = f"    /*{address}*/ {'' if registers is None else registers:>3}  {code.rstrip()}"
            listing.add_instruction(shown, chain, registers, bool(_SASS_LOCAL.search(code)))
        elif begun := _SASS_SECTION.match(text):
            section, chain = begun[1], []
            listing.add_function(section)
        elif text.rstrip().endswith(":") and not text.startswith(".text."):
            listing.add(text.rstrip())
        after_place = place is not None
    return listing.finished("sass", target)


def _live_registers(listing: str) -> dict[tuple[str, str], int]:
    """By section and address."""
    live, section = {}, ""
    for text in listing.split("\n"):
        if begun := _SASS_SECTION.match(text):
            section = begun[1]
        elif (instruction := _SASS_INSTRUCTION.match(text)) and (count := _SASS_LIVE.search(text)):
            live[section, instruction[1]] = int(count[1] or 0)
    return live


def _own_path(paths: Iterable[str], source: Source) -> str | None:
    """Compilers put a folder of their own before a relative name, and NVIDIA's OpenCL ignores the name."""

    def parts(path: str) -> list[str]:
        return posixpath.normpath(re.sub(r"\\+", "/", _NOT_ASCII.sub("", path))).split("/")[::-1]

    def likeness(path: str) -> int:
        shared = len(posixpath.commonprefix([parts(path), parts(source.name)]))
        return shared or path.endswith("<kernel>")

    return max((path for path in sorted(paths, key=len) if likeness(path)), key=likeness, default=None)
