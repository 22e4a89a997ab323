"""Reads the resource lines of `ptxas -v`, from any CUDA version and however they were pasted.

The text is scanned for ptxas's own phrases and not read line by line, so that prefixes from MSBuild or a CI
job, wrapped lines, and lines that a forum ran together all read the same.
"""

import re
from dataclasses import dataclass, field

from msgspec import Struct

from inspector.binaries.demangle import demangle
from inspector.files.text import without_terminal_codes
from inspector.model.build import Kernel

#: The name of a kernel whose "Used N registers" line was pasted without the line that names it.
UNNAMED = "kernel"


class LoggedKernel(Struct, frozen=True):
    #: "sm_86", or None where the log does not say.
    architecture: str | None
    kernel: Kernel


_QUOTE = "['\"`‘’“”]?"
_SYMBOL = r"[\w$]+"
_SIZE = r"\d{1,12}(?:\+\d{1,12})?"
_KINDS = r"[slgc]mem(?:\[\d{1,2}\])?|stack frame|spill stores|spill loads|cumulative stack size"
_PHRASES = re.compile(
    "|".join(
        phrase.replace(" ", r"\s{1,40}")
        for phrase in (
            rf"Compiling entry function {_QUOTE}(?P<entry>{_SYMBOL}){_QUOTE}"
            rf"(?: for {_QUOTE}(?P<target>sm_\d{{2,3}}[af]?))?",
            # Where line breaks were dropped outright, the symbol runs into the next line's first figure.
            rf"Function properties for {_QUOTE}(?P<function>{_SYMBOL}?)(?=\d{{1,12}} bytes stack|[^\w$]|$)",
            rf"Stack size for entry function {_QUOTE}(?P<unbounded>{_SYMBOL}){_QUOTE} cannot be statically",
            # ptxas writes "Used". nvlink writes "used", and so do people, but never after a colon.
            r"(?:Used|: used) (?P<registers>\d{1,4}) registers",
            r", used (?P<barriers>\d{1,4}) barriers",
            r", (?P<linked_stack>\d{1,12}) stack(?=,)",
            rf"(?<!\d)(?P<size>{_SIZE}) bytes (?P<kind>{_KINDS})",
            # These warnings repeat figures of a function that may not be the current one.
            r"(?:spilled to local memory|Local memory used for) .{0,8192}",
        )
    )
)
_PROJECT = re.compile(r"\s{0,20}(\d{1,4})>")
_RUN_ON = re.compile(r"(?=ptxas\s{1,20}(?:info|warning|error|\.))")


@dataclass
class _LoggedFunction:
    symbol: str | None
    architecture: str | None = None
    is_entry: bool = False
    #: By ptxas's words: "registers", "stack frame", "cmem[0]".
    figures: dict[str, int] = field(default_factory=dict)
    #: The figures of the whole file, from its "bytes gmem" line.
    module: dict[str, int] | None = None


def parse(text: str) -> list[LoggedKernel]:
    """Each kernel once for each architecture, in the log's order. Device functions are left out."""
    reader = _LogReader()
    text = _by_project(without_terminal_codes(text).replace("\0", ""))
    for phrase in _PHRASES.finditer(_RUN_ON.sub("\n", text)):
        reader.read(phrase)
    logged = (
        LoggedKernel(function.architecture, _kernel(function, function.symbol in reader.unbounded))
        for function in reader.functions
        if "registers" in function.figures
    )
    return list(dict.fromkeys(logged))


def _by_project(text: str) -> str:
    """MSBuild builds projects side by side, and numbers each line so that they can be told apart."""
    projects: dict[str, list[str]] = {}
    number = ""
    for line in text.split("\n"):
        number = prefix[1] if (prefix := _PROJECT.match(line)) else number
        projects.setdefault(number, []).append(line)
    return "\n".join(line for lines in projects.values() for line in lines)


class _LogReader:
    def __init__(self) -> None:
        self.functions: list[_LoggedFunction] = []
        self.unbounded: set[str] = set()
        self._module: dict[str, int] | None = None
        #: Where the next figure belongs.
        self._figures: dict[str, int] = {}

    def read(self, phrase: re.Match[str]) -> None:
        if phrase["entry"]:
            self._begin(phrase["entry"], phrase["target"]).is_entry = True
        elif phrase["function"]:
            last = self.functions[-1] if self.functions else None
            if not last or last.symbol != phrase["function"] or last.figures:
                self._begin(phrase["function"])
        elif phrase["unbounded"]:
            self.unbounded.add(phrase["unbounded"])
        elif phrase["registers"]:
            self._figures = self._awaiting_registers().figures
            self._figures["registers"] = int(phrase["registers"])
        elif phrase["barriers"]:
            self._figures.setdefault("barriers", int(phrase["barriers"]))
        elif phrase["linked_stack"]:
            self._figures.setdefault("stack", int(phrase["linked_stack"]))
        elif phrase["size"]:
            self._size(" ".join(phrase["kind"].split()), sum(map(int, phrase["size"].split("+"))))

    def _size(self, kind: str, size: int) -> None:
        if kind == "gmem":
            self._figures = self._module = {}
        elif kind == "stack frame" and (self._figures is self._module or self._has_reported()):
            self._begin(None)
        self._figures.setdefault(kind, size)

    def _has_reported(self) -> bool:
        return not self.functions or "stack frame" in self._figures

    def _begin(self, symbol: str | None, architecture: str | None = None) -> _LoggedFunction:
        function = _LoggedFunction(symbol, architecture, module=self._module)
        self.functions.append(function)
        self._figures = function.figures
        return function

    def _awaiting_registers(self) -> _LoggedFunction:
        """Old versions list a kernel's callees between its name and its "Used" line."""
        waiting = []
        for function in self.functions[:-65:-1]:
            if "registers" in function.figures:
                break
            waiting.append(function)
        entry = next((function for function in waiting if function.is_entry), None)
        return entry or (waiting[0] if waiting else self._begin(None))


def _kernel(function: _LoggedFunction, unbounded: bool) -> Kernel:
    figures = function.figures
    stacks = [
        figures[kind] for kind in ("cumulative stack size", "stack frame", "stack", "lmem") if kind in figures
    ]
    digits = re.search(r"\d{1,3}", function.architecture or "")
    number = int(digits[0]) if digits else None
    if not stacks and number is not None and number < 20:
        stacks = [
            0
        ]  # sm_1x has no stack frames, and ptxas mentions its local memory only where there is some.
    return Kernel(
        name=demangle(function.symbol) if function.symbol else UNNAMED,
        symbol=function.symbol,
        registers=figures["registers"],
        barriers=figures.get("barriers"),
        stack=max(stacks, default=None),
        spill_stores=figures.get("spill stores"),
        spill_loads=figures.get("spill loads"),
        shared=figures.get("smem", 0),
        constant=_constant(function, number),
        parameter_bytes=_parameters(figures, number),
        recursive=unbounded,
    )


def _constant(function: _LoggedFunction, number: int | None) -> int | None:
    """The user's `__constant__` data. Its bank moved twice, and from sm_90 on ptxas no longer prints it."""
    if number is not None and number < 20:
        return function.figures.get("cmem[0]", 0)
    bank = "cmem[2]" if number is not None and number < 30 else "cmem[3]"
    size = function.figures.get(bank, (function.module or {}).get(bank))
    banks_are_printed = function.module is not None and "cmem[0]" in function.figures
    return 0 if size is None and banks_are_printed else size


def _parameters(figures: dict[str, int], number: int | None) -> int | None:
    """Bank 0 holds the parameters, after a header of the driver's."""
    if number is None or number < 20 or "cmem[0]" not in figures:
        return None
    headers = {20: 32, 30: 320, 70: 352, 90: 528, 100: 896}
    size = figures["cmem[0]"] - headers[max(first for first in headers if first <= number)]
    return size if size >= 0 else None
