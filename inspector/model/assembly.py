"""Machine code, as text."""

from typing import Literal

from msgspec import Struct

from inspector.model.request import Request

AssemblyKind = Literal["ptx", "sass"]


class Disassemble(Request[str], frozen=True, kw_only=True):
    """Runs nvdisasm on a cubin."""

    binary: bytes
    #: nvdisasm prints either source lines or live registers, never both.
    live_registers: bool = False


class LineUse(Struct, frozen=True, kw_only=True):
    """What the instructions of one source line do."""

    #: The most registers that are live at any of the instructions. Only SASS tells this.
    registers: int | None = None
    #: One of them reads or writes local memory: the stack, or spilled registers.
    local_memory: bool = False


class Assembly(Struct, frozen=True, kw_only=True):
    kind: AssemblyKind
    file: str
    #: The architecture that it is for.
    target: str
    #: With the source quoted in comments.
    text: str
    #: For each line of `text`, the line of `file` that it came from.
    source_lines: list[int | None]
    #: The key is a line of `file`, and the figures cover all its functions.
    margin: dict[int, LineUse]
    #: This is the same for each function alone, by its symbol.
    margins: dict[str, dict[int, LineUse]] = {}
    #: The lines of `text`, counted from 0, at which each function begins and ends.
    extents: dict[str, tuple[int, int]] = {}

    def margin_of(self, symbol: str | None) -> dict[int, LineUse]:
        """Lines that several kernels share, as a template's instances do, show this kernel's use."""
        own = self.margins.get(symbol or "", {})
        span = range(min(own, default=0), max(own, default=-1) + 1)
        twins = [other for other in self.margins.values() if other.keys() & own.keys()]
        others_only = {line for twin in twins for line in twin if line in span}
        return {**{line: use for line, use in self.margin.items() if line not in others_only}, **own}
