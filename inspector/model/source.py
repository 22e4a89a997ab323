"""A user's source file, with the headers that travel with it."""

import re
from pathlib import PurePath
from typing import Literal

from msgspec import Struct, field

from inspector.model.device import Api
from inspector.model.project_settings import ProjectSettings

MAX_SOURCE_BYTES = 8 << 20

_SUFFIXES: dict[str, Api] = {
    ".cu": "cuda",
    ".cuh": "cuda",
    ".ptx": "cuda",
    ".cl": "opencl",
    ".ocl": "opencl",
    ".clh": "opencl",
    ".opencl": "opencl",
}
HEADER_SUFFIXES = {".h", ".hh", ".hpp", ".hxx", ".cuh", ".clh", ".inc", ".inl"}
SUFFIX_OF: dict[Api, str] = {"cuda": ".cu", "opencl": ".cl"}
# A comment may end in "kernel", above a function that returns `void`.
_OPENCL_WORDS = re.compile(
    r"\b(?:__kernel|kernel[ \t]+void|get_(?:global|local|group)_id|OPENCL\s+EXTENSION)\b"
    r"|(?m:^kernel\s+void\b)"
)


#: One way in which text is escaped where it is written. The first three are kinds of string literal.
Quoting = Literal["raw", "long", "short", "json", "braces", "percent", "dollar"]


class Stretch(Struct, frozen=True):
    """A part of an embedded program, and the range of its host file that it comes from."""

    text: str
    start: int
    end: int
    #: From the inside out: an f-string in a notebook has "braces", "long" and "json".
    quoting: tuple[Quoting, ...] = ()
    #: It is a value that the host puts in, and so cannot be edited here.
    is_substitution: bool = False
    #: The name by which -D gives a value that cannot be worked out. Until it does, `text` is that name.
    macro: str = ""

    @property
    def is_copy(self) -> bool:
        return len(self.text) == self.end - self.start and not self.is_substitution


class EmbeddedProgram(Struct, frozen=True):
    #: With blank lines and spaces in place of the host's code before it.
    text: str
    stretches: list[Stretch]
    #: The template kernels that the host asks for by name.
    instances: list[str] = []


class HostFile(Struct, frozen=True):
    """A Python file, a notebook or a C++ file that holds its kernels in strings."""

    text: str
    programs: list[EmbeddedProgram]
    #: The values that -D gave for substitutions.
    given: dict[str, str] = {}

    @property
    def substituted(self) -> set[str]:
        """The names of -D that went into substitutions, and so are no macros."""
        return {
            each.macro for program in self.programs for each in program.stretches if each.macro in self.given
        }


class Source(Struct, frozen=True, kw_only=True):
    #: What diagnostics call it: the path as the user gave it, or a title such as "untitled.cu".
    name: str
    text: str
    api: Api
    #: The user's own headers, by the name that diagnostics call them.
    headers: dict[str, str] = {}
    #: Folders of its project in which headers were found, although no -I names them.
    found_folders: list[str] = []
    #: The file that it is embedded in. `text` is then the first program there.
    host: HostFile | None = None
    #: The text of a PTX file. `text` then only declares its kernels.
    ptx: str = ""
    project: ProjectSettings = field(default_factory=ProjectSettings)

    @property
    def written(self) -> str:
        """The file's own text, to which edits apply."""
        return self.host.text if self.host else self.ptx or self.text

    @property
    def files(self) -> dict[str, str]:
        """The headers and the file itself."""
        return {**self.headers, self.name: self.text}


def has_own_suffix(name: str) -> bool:
    """Whether its name says that it is CUDA, PTX or OpenCL."""
    return PurePath(name).suffix.lower() in _SUFFIXES


def language_of(name: str, text: str) -> Api:
    """By the file's suffix, and by its words where the suffix does not say."""
    by_suffix = _SUFFIXES.get(PurePath(name).suffix.lower())
    return by_suffix or ("opencl" if _OPENCL_WORDS.search(text) and "__global__" not in text else "cuda")
