"""Which files make up a program, and how each is compiled and all are linked."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from inspector.files.text import read_bytes, read_text
from inspector.frontend.flags import Flags, read_flags
from inspector.frontend.lexical import COMMENT, LITERAL
from inspector.model.errors import InspectorError
from inspector.model.program import ProgramSource
from inspector.model.source import MAX_SOURCE_BYTES
from inspector.model.units import listed

SOURCE_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")
_HEADER_SUFFIXES = (".h", ".hpp", ".cuh", ".hh", ".inl")
_LINKED_SUFFIXES = (".o", ".a", ".so")
_MAIN = re.compile(r"\b(?:int|auto|void)\s+main\s*\([^;{}]*\{")
#: NVIDIA's own libraries need a driver. Leaving them out makes the linker name what the program uses of them.
_NEEDS_A_CARD = re.compile(
    r"cuda(?:rt|devrt)?(?:_static)?|(?:culibos|cublas|cufft|curand|cusparse|cusolver|cudnn|cutensor|nccl|npp|nvrtc|nvjpeg|nvJitLink|nvidia-ml).*"
)
_FOR_HEADERS = ("include-path", "system-include")
_PATHS = (*_FOR_HEADERS, "library-path")
_FOR_LINKER = ("library", "library-path", "linker-options", "compiler-options", "compiler-bindir")
_FOR_HOST = ("-fopenmp", "-pthread")


@dataclass(frozen=True)
class Program:
    #: For each file, by the name that findings give it, its own options. The main file is first.
    files: Mapping[str, Sequence[str]]
    #: For every file and for the linker.
    options: Sequence[str] = ()
    #: Where the program runs, and where relative paths start.
    folder: Path = field(default_factory=Path.cwd)
    #: The files that are linked only if the rest refers to them.
    optional: frozenset[str] = frozenset()
    #: The text of files that are open in an editor, by their names.
    unsaved: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None

    def path(self, name: str) -> Path:
        return Path(os.path.realpath(self.folder / name))

    def text(self, name: str) -> str:
        return (
            self.unsaved[name]
            if name in self.unsaved
            else read_text(self.path(name), MAX_SOURCE_BYTES, self.encoding)
        )

    @property
    def compiled(self) -> list[str]:
        """A header among the files, as `*` would name it, is left to those that include it."""
        for name in self.files:
            if not name.lower().endswith(
                (*SOURCE_SUFFIXES, *_HEADER_SUFFIXES, *_LINKED_SUFFIXES)
            ) and not self._flags(name).values("x"):
                raise InspectorError(
                    f"{name} is not a source of a CUDA program, which ends in "
                    f"{listed(list(SOURCE_SUFFIXES), 'or')}."
                )
        named = {
            self.path(name): name
            for name in self.files
            if not name.lower().endswith((*_HEADER_SUFFIXES, *_LINKED_SUFFIXES))
        }
        if not named:
            raise InspectorError(
                f"A program needs a source that ends in {listed(list(SOURCE_SUFFIXES), 'or')}."
            )
        return list(named.values())

    def options_for(self, name: str) -> list[str]:
        return [*self.files.get(name, ()), *self.options]

    def sources(self) -> list[ProgramSource]:
        return [self._source(name) for name in self.compiled]

    def link_options(self) -> list[str]:
        flags = self._flags(self.compiled[0])
        options = [
            f"--{name}={value}"
            for name, value in flags.given
            if name in _FOR_LINKER and not (name == "library" and _NEEDS_A_CARD.fullmatch(value))
        ]
        inputs = [word for word in (*self.files, *flags.unknown) if word.endswith(_LINKED_SUFFIXES)]
        return [*(str(self.path(each)) for each in inputs), *options]

    def _flags(self, name: str) -> Flags:
        options = self.options_for(name)
        flags = read_flags(options)
        # Line information serves the simulator as well as -G does, and its code is far shorter.
        flags.given = [
            (option, str(self.path(value)) if option in _PATHS else value)
            for option, value in flags.given
            if option != "device-debug"
        ]
        flags.given += [("compiler-options", word) for word in options if word in _FOR_HOST]
        return flags

    def _source(self, name: str) -> ProgramSource:
        flags, text = self._flags(name), self.text(name)
        flags.unknown = [word for word in flags.unknown if not word.endswith(_LINKED_SUFFIXES)]
        folders = [each for each in flags.given if each[0] in _FOR_HEADERS]
        flags.given = [each for each in flags.given if each not in folders]
        options, prelude = flags.for_nvcc()
        options += [
            f"--{option}={value}"
            for option, value in flags.given
            if option in ("optimize", "x", "pre-include")
        ]
        # nvcc passes a file's bytes through, whatever its encoding, if only each character of C is one byte.
        is_readable = name not in self.unsaved and not re.search(
            rb"\0|\r(?!\n)|\x1a", read_bytes(self.path(name), MAX_SOURCE_BYTES)
        )
        return ProgramSource(
            path=str(self.path(name)),
            options=options,
            folders=folders,
            prelude=prelude,
            text=None if is_readable else text,
            is_optional=name in self.optional,
        )


def has_main(text: str) -> bool:
    return bool(_MAIN.search(re.sub(f"{COMMENT}|{LITERAL}", " ", text)))


def of_project(whole: Program, chosen: Sequence[str]) -> Program:
    """A project may hold several programs. `chosen` has the `main` of one, and the rest is its library."""
    by_path = {whole.path(name): name for name in whole.files}
    first = [by_path.get(whole.path(name), name) for name in chosen]
    every = list(dict.fromkeys([*first, *whole.files]))
    mains = [name for name in every if has_main(whole.text(name))]
    if not (own := [name for name in mains if name in first]) and mains[1:]:
        raise InspectorError(
            f"The project has several programs, in {listed(mains[:8])}. Name the one to run."
        )
    names = [*(own or mains), *(name for name in every if name not in mains)]
    optional = frozenset(name for name in names if mains[1:] and name not in first)
    return replace(whole, files={name: whole.files.get(name, ()) for name in names}, optional=optional)
