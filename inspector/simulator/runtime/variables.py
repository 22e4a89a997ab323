"""The host's own arrays and blocks, so that a copy can be checked against their sizes."""

import io
import subprocess
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile

from inspector.binaries.demangle import base_name, demangle
from inspector.files.paths import outside_environment
from inspector.simulator.runtime.process import Call, Process

_ALIASES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type")


class HostVariable(NamedTuple):
    start: int
    size: int
    #: Empty for a block of the heap.
    name: str


class HostVariables:
    def __init__(self, executable: str, process: Process) -> None:
        self._executable, self._process = executable, process
        self._locals: dict[int, list[HostVariable]] = {}

    def at(self, address: int, call: Call) -> HostVariable | None:
        if block := self._process.heap_block(address):
            return HostVariable(*block, "")
        pointers = call.stack_pointers
        for frame, low, high in zip(call.frames, pointers, pointers[1:], strict=False):
            if low <= address < high:
                # A function's variables lie at fixed distances below its caller's stack pointer.
                found = [
                    each for each in self._locals_at(frame) if 0 <= address - high - each.start < each.size
                ]
                largest = max(found, key=lambda each: each.size, default=None)
                return largest and largest._replace(start=high + largest.start)
        offset = address - call.image
        if 0 < offset < 1 << 32 and (
            index := bisect_right(self._statics, offset, key=lambda each: each.start)
        ):
            start, size, symbol = self._statics[index - 1]
            return (
                HostVariable(call.image + start, size, base_name(demangle(symbol)))
                if offset < start + size
                else None
            )
        return None

    @cached_property
    def _statics(self) -> list[HostVariable]:
        listed = subprocess.run(
            ["nm", "--print-size", "--defined-only", self._executable],
            env=outside_environment(),
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        rows = (line.split() for line in listed.stdout.splitlines())
        return sorted(
            HostVariable(int(row[0], 16), int(row[1], 16), row[3])
            for row in rows
            if len(row) == 4 and row[2] in "bBdDrR"
        )

    @cached_property
    def _dwarf(self) -> Any:
        return ELFFile(io.BytesIO(Path(self._executable).read_bytes())).get_dwarf_info()

    def _locals_at(self, frame: int) -> list[HostVariable]:
        if frame not in self._locals:
            try:
                self._locals[frame] = list(self._read_locals(frame))
            except (DWARFError, ELFError, KeyError):
                self._locals[frame] = []
        return self._locals[frame]

    def _read_locals(self, frame: int) -> Iterator[HostVariable]:
        ranges = self._dwarf.get_aranges() if 0 < frame < 1 << 32 else None
        if not ranges or (offset := ranges.cu_offset_at_addr(frame)) is None:
            return
        unit = self._dwarf.get_CU_at(offset)
        parser = DWARFExprParser(unit.structs)
        function = next(
            (
                each
                for each in unit.get_top_DIE().iter_children()
                if each.tag == "DW_TAG_subprogram" and _holds(each, frame)
            ),
            None,
        )
        scopes = [function] if function else []
        while scopes:
            for child in scopes.pop().iter_children():
                place = child.attributes.get("DW_AT_location")
                if child.tag == "DW_TAG_lexical_block" and (
                    _holds(child, frame) or "DW_AT_ranges" in child.attributes
                ):
                    scopes.append(child)
                elif (
                    child.tag == "DW_TAG_variable"
                    and place
                    and place.form == "DW_FORM_exprloc"
                    and "DW_AT_name" in child.attributes
                ):
                    steps = parser.parse_expr(place.value)
                    if [step.op_name for step in steps] == ["DW_OP_fbreg"]:
                        yield HostVariable(
                            steps[0].args[0],
                            _size_of(child.get_DIE_from_attribute("DW_AT_type")),
                            child.attributes["DW_AT_name"].value.decode(errors="replace"),
                        )


def _holds(scope: Any, frame: int) -> bool:
    low, length = (scope.attributes.get(name) for name in ("DW_AT_low_pc", "DW_AT_high_pc"))
    return bool(low and length and 0 <= frame - low.value < length.value)


def _size_of(kind: Any) -> int:
    """0 where it is not known."""
    if size := kind.attributes.get("DW_AT_byte_size"):
        return size.value if isinstance(size.value, int) else 0
    if kind.tag in _ALIASES:
        return _size_of(kind.get_DIE_from_attribute("DW_AT_type"))
    if kind.tag != "DW_TAG_array_type":
        return 0
    bounds = [
        getattr(each.attributes.get("DW_AT_upper_bound"), "value", None) for each in kind.iter_children()
    ]
    return prod(each + 1 if isinstance(each, int) else 0 for each in bounds) * _size_of(
        kind.get_DIE_from_attribute("DW_AT_type")
    )
