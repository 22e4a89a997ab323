"""One version of a kernel beside another."""

from typing import Literal

from msgspec import Struct

from inspector.model.assembly import AssemblyKind


class InstructionMix(Struct, frozen=True):
    """How often each opcode stands in a kernel's assembly, without its modifiers."""

    kind: AssemblyKind
    counts: dict[str, int]


class Change(Struct, frozen=True, kw_only=True):
    """A row of the table of before and after."""

    group: str
    label: str
    before: str
    after: str
    #: "+25%", "3.1× as fast". It is empty where nothing changed.
    change: str = ""
    verdict: Literal["better", "worse"] | None = None
