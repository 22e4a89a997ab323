"""What the other files of a project give to one that does not stand alone."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath

import regex

from inspector.frontend.header_search import USUAL_FOLDERS, files_around
from inspector.frontend.includes import includes_in
from inspector.frontend.lexical import words_in
from inspector.frontend.sources import text_on_disk
from inspector.model.errors import InspectorError
from inspector.model.source import Source

#: The nearest files that are read, and how much text that may be.
MAX_FILES, MAX_BYTES = 300, 8 << 20

_HEADERS = {".h", ".hh", ".hpp", ".cuh", ".clh", ".inc", ".inl"}
_OPENCL = {".cl", ".opencl", ".ocl"}
_OTHERS = {".cu", ".c", ".cc", ".cpp", ".cxx", ".py", ".mk", ".cmake", ".sh"}
_BUILD_FILES = {"makefile", "cmakelists.txt", "setup.py"}
_DEFINITION = (
    r"^[ \t]*#[ \t]*define[ \t]+NAME\b|(?:\btypedef\b[^;{}]{0,200}|^\}[ \t]*)\bNAME\s*;"
    r"|\b(?:struct|class|enum|union|namespace|using)\s+NAME\s*[{:=]"
    r"|^\w[^;(){}=\n]{0,200}\bNAME\s*(?:\([^;{}]{0,1000}\)\s*\{|[=\[])"
)
_VALUE = r"(-?\d[\w.]*|float|double|int)\b"
_GIVEN = rf"(?:-D ?NAME=|#[ \t]*define[ \t]+NAME[ \t]+\(?){_VALUE}(?![ \t]*[-+*<(]\W*\d)"
_KERNEL = regex.compile(r"\b(?:__)?kernel\s+void\b")
_SWITCH = regex.compile(r"(?<![\w-])-D([A-Za-z]\w*+)(?!=)")
_CONDITION = regex.compile(r"^[ \t]*#[ \t]*(?:el)?if.*", regex.MULTILINE)


class Neighbours:
    """Paths are whole, or from the working folder, as the source's is. An unsaved source has none."""

    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def _texts(self) -> dict[str, str]:
        """The nearest come first."""
        texts: dict[str, str] = {}
        size, own = 0, os.path.realpath(self._source)
        for path in files_around(self._source, _may_hold_code) if os.path.lexists(self._source) else ():
            with suppress(InspectorError):
                if path != own and (text := text_on_disk(path)):
                    texts[path if Path(self._source).is_absolute() else os.path.relpath(path)] = text
                    size += len(text)
            if len(texts) >= MAX_FILES or size > MAX_BYTES:
                break
        return texts

    def includers(self) -> Iterator[str]:
        """The sources that include it, directly or through one header."""
        direct = list(self._including(self._source))
        further = (name for each in direct[:4] if _is_header(each) for name in self._including(each))
        suffixes = _OPENCL if PurePath(self._source).suffix in _OPENCL else {".cu"}
        return (name for each in (direct, further) for name in each if PurePath(name).suffix in suffixes)

    def _including(self, file: str) -> Iterator[str]:
        path = Path(file).resolve()
        for name, text in self._texts.items():
            written = (each.written for each in includes_in(text)) if path.name in text else ()
            if any(path.as_posix().endswith("/" + re.sub(r"^(?:\.+/)+", "", each)) for each in written):
                yield name

    def headers_defining(self, name: str, *, is_opencl: bool) -> Iterator[str]:
        """For OpenCL, these are also the files that a host may put before it, but none with host code."""
        pattern = regex.compile(_DEFINITION.replace("NAME", re.escape(name)), regex.MULTILINE)
        for file, text in self._texts.items():
            is_part = _is_header(file) or (is_opencl and PurePath(file).suffix in _OPENCL)
            is_usable = is_part and name in text and self._is_in_reach(file) and pattern.search(text)
            if is_usable and is_opencl and _KERNEL.search(text):
                continue  # It is a program of its own, with a default for the same macro.
            if is_usable and not (is_opencl and any(not each.quoted for each in includes_in(text))):
                yield file

    def _is_in_reach(self, file: str) -> bool:
        """A header in the folder of another program is that program's own."""
        folder, own = Path(file).resolve().parent, Path(self._source).resolve()
        below = folder.relative_to(os.path.commonpath([folder, own])).parts
        return not below or below[0] in USUAL_FOLDERS or folder.is_relative_to(own.parent)

    def value_of(self, macro: str) -> tuple[str, str] | None:
        """The number or type that the nearest build file or host code gives a macro, and that file."""
        pattern = regex.compile(_GIVEN.replace("NAME", re.escape(macro)))
        near = (
            (file, text) for file, text in self._texts.items() if macro in text and self._is_in_reach(file)
        )
        matches = ((pattern.search(text), file) for file, text in near)
        return next(((match[1], file) for match, file in matches if match), None)

    def giver_of(self, macro: str) -> str | None:
        """The nearest file that gives a macro with `-D`, whose value may be known only when that runs."""
        pattern = regex.compile(rf"-D ?{re.escape(macro)}=")
        return next((file for file, text in self._texts.items() if pattern.search(text)), None)

    def switches(self, source: Source) -> dict[str, str]:
        """Each `-DNAME` of the nearest build file that has any which the source tests, with that file."""
        conditions = (line for text in source.files.values() for line in _CONDITION.findall(text))
        tested = words_in(" ".join(conditions))
        for file, text in self._texts.items() if tested else ():
            is_build_file = PurePath(file).name.lower() in _BUILD_FILES
            if is_build_file and (names := [name for name in _SWITCH.findall(text) if name in tested]):
                return {f"-D{name}": file for name in names}
        return {}


def _is_header(file: str) -> bool:
    return PurePath(file).suffix in _HEADERS


def _may_hold_code(name: str) -> bool:
    suffix = name[name.rfind(".") :]
    return suffix in _HEADERS or suffix in _OPENCL or suffix in _OTHERS or name.lower() in _BUILD_FILES
