"""Which of the user's lines each operation of a program belongs to."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from inspector.simulator.lowering.program import Program
from inspector.simulator.names import OP


class Line(NamedTuple):
    file: str
    #: None where the PTX does not say.
    number: int | None


class SourceLines:
    def __init__(self, program: Program, files: Mapping[str, str]) -> None:
        self._main = Line(next(iter(files.values())), None)
        self._operations = program.operations
        self._files = {
            number: shown
            for number, path in program.kernel.module.files.items()
            for name, shown in reversed(list(files.items()))
            if _is_same_file(path, name)
        }
        self._lines: list[tuple[Line, ...]] = []
        # A library function has none of the user's lines, so it takes those of its first call.
        calls: dict[str, tuple[Line, ...]] = {}
        for function in program.functions:
            own = [self._written_at(index) for index in self._indices(len(function.operations))]
            latest = calls.get(function.function.name) or next(filter(None, own), (self._main,))
            for operation, lines in zip(function.operations, own, strict=True):
                # Code that the compiler merged or made up has no line, and is counted with what precedes it.
                self._lines.append(latest := lines or latest)
                for operand in operation.instruction.operands if operation.opcode == OP.CALL else ():
                    calls.setdefault(str(operand), latest)

    def of(self, operation: int) -> Line:
        """The innermost of the user's lines, since a library's headers are no place to mend anything."""
        return self._lines[operation][0] if operation < len(self._lines) else self._main

    def callers(self, operation: int) -> tuple[Line, ...]:
        """The calls that it was inlined into, innermost first."""
        return self._lines[operation][1:] if operation < len(self._lines) else ()

    def is_in_library(self, operation: int) -> bool:
        location = self._operations[operation].instruction.location
        return bool(location) and location[0][0] not in self._files

    def _indices(self, count: int) -> range:
        return range(len(self._lines), len(self._lines) + count)

    def _written_at(self, index: int) -> tuple[Line, ...]:
        location = self._operations[index].instruction.location
        return tuple(
            Line(self._files[file], line) for file, line, _ in location if file in self._files and line
        )


@lru_cache(maxsize=4096)
def _is_same_file(path: str, name: str) -> bool:
    """Compilers put their working folder before a relative name."""
    written, given = (PurePosixPath(each.replace("\\", "/")).parts for each in (path, name))
    given = tuple(part for part in given if part != "..")
    return bool(given) and tuple(part for part in written if part != "..")[-len(given) :] == given
