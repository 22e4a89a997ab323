"""Where in the user's source a call was made, and how it is written there."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from inspector.files.paths import outside_environment
from inspector.files.text import read_text
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding, RelatedPlace, Severity
from inspector.model.source import MAX_SOURCE_BYTES

_NOT_CODE = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*[\s\S]*?\*/')
#: A call that spans lines is placed on any of them, and a macro's on its first.
_NEARBY_LINES = 6
#: The C++ overloads of cuda_runtime.h call functions of other names.
_SPELLINGS = {
    "cudaHostAlloc": "cudaHostAlloc|cudaMallocHost",
    "cudaMallocFromPoolAsync": "cudaMalloc(?:FromPool)?Async",
}


class Line(NamedTuple):
    #: As findings name it.
    file: str
    number: int
    path: str


class Sites:
    """Lines are looked up only when they are needed, so a correct program pays little for them."""

    def __init__(self, executable: str, files: Mapping[str, str], unsaved: Mapping[str, str]) -> None:
        self.main = next(iter(files.values()))
        self._executable, self._unsaved = executable, unsaved
        self._files = {os.path.realpath(path): name for path, name in files.items()}
        self._lines: dict[int, list[Line]] = {}
        self._texts: dict[str, str] = {}
        self._sites: dict[str, dict[tuple[int, ...], Site]] = defaultdict(dict)
        self._size = Path(executable).stat().st_size + (1 << 32)
        self._reader: subprocess.Popen[str] | None = None

    def close(self) -> None:
        if self._reader:
            self._reader.communicate()
        self._reader = None

    def site(self, function: str, frames: tuple[int, ...]) -> "Site":
        known = self._sites[function]
        return known.get(frames) or known.setdefault(frames, Site(self, function, frames))

    def lines(self, offset: int) -> list[Line]:
        """The user's lines at a place in the executable: its own, and those that it was inlined into."""
        if offset not in self._lines:
            self._lines[offset] = self._look_up(offset) if 0 < offset < self._size else []
        return self._lines[offset]

    def text(self, path: str) -> str:
        """With its comments and strings blanked."""
        if path not in self._texts:
            try:
                text = self._unsaved.get(path) or read_text(Path(path), MAX_SOURCE_BYTES)
            except InspectorError:
                text = ""
            self._texts[path] = _NOT_CODE.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)
        return self._texts[path]

    def rank(self, site: "Site") -> int:
        """How many calls of the same function come before this one on its line."""
        same = (each for each in self._sites[site.function].values() if each.lines[:1] == site.lines[:1])
        return len({each.offset for each in same if each.offset < site.offset})

    def _look_up(self, offset: int) -> list[Line]:
        if not self._reader:
            command = ["addr2line", "--addresses", "--inlines", "--exe", self._executable]
            self._reader = subprocess.Popen(
                command,
                env=outside_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                errors="surrogateescape",
            )
        assert self._reader.stdin
        assert self._reader.stdout
        # An answer has no mark at its end, so the address 0 is asked after it.
        print(f"{offset:#x}\n0", file=self._reader.stdin, flush=True)
        lines = []
        while (answer := self._reader.stdout.readline()) and not re.fullmatch(r"0x0+\n", answer):
            place = re.fullmatch(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?\n", answer)
            if place and (name := self._files.get(path := os.path.realpath(place[1]))):
                lines.append(Line(name, int(place[2]), path))
        self._reader.stdout.readline()
        return lines


@dataclass(frozen=True, eq=False)
class Site:
    """One call of the runtime, with the calls that led to it."""

    sites: Sites
    function: str
    frames: tuple[int, ...]

    @cached_property
    def lines(self) -> list[Line]:
        """Innermost first, and only the user's."""
        return list(dict.fromkeys(line for frame in self.frames for line in self.sites.lines(frame)))

    @cached_property
    def offset(self) -> int:
        return next((frame for frame in self.frames if self.sites.lines(frame)), 0)

    @property
    def code(self) -> str:
        """The text of its line."""
        return self._text(0, 1)

    @property
    def following(self) -> str:
        """The text of its line and of the next few, as far as its function goes."""
        return self._text(0, _NEARBY_LINES).partition("\n}")[0] if "}" not in self.code else self.code

    @property
    def code_of_caller(self) -> str:
        return self._text(1, 1)

    def _text(self, depth: int, count: int) -> str:
        if depth >= len(self.lines):
            return ""
        _, number, path = self.lines[depth]
        return "\n".join(self.sites.text(path).split("\n")[number - 1 :][:count])

    def on_line(self, seen_from: "Site | None" = None, depth: int = 0) -> str:
        """ "line 9", with its file where that is another than the finding's."""
        if not self.lines:
            return "a line of a library"
        file, number, _ = self.lines[depth]
        is_elsewhere = file != (seen_from.lines[0].file if seen_from and seen_from.lines else self.sites.main)
        return f"line {number} of {file}" if is_elsewhere else f"line {number}"

    def argument(self, index: int) -> str:
        """As it is written, or "" where a macro or a library made the call."""
        return self._arguments[index] if index < len(self._arguments) else ""

    def launch_argument(self, index: int) -> str:
        """As it is written after the <<< >>>, or ""."""
        text = self._text(0, _NEARBY_LINES)
        launch = re.match(r"[^\n]*?<<<[^;]*?>>>\s*\(", text) if self.code.count("<<<") == 1 else None
        return "".join(split_arguments(text, launch.end())[0][index : index + 1]) if launch else ""

    def declares_pointer(self, name: str) -> bool:
        """Whether its file declares a pointer of this name, and no array."""
        text = self.sites.text(self.lines[0].path) if self.lines else ""
        return bool(re.search(rf"[\w,] *\*+ *{name} *[=;,)]", text)) and not re.search(
            rf"\b(?!return)\w+ +{name} *\[", text
        )

    def counts_bytes(self, index: int) -> bool:
        """Whether an argument may be in bytes: it is unknown, or it or a name in it comes of `sizeof`."""
        pending, seen = [self.argument(index)], set[str]()
        if not pending[0]:
            return True
        text = self.sites.text(self.lines[0].path)
        while pending:
            for name in set(re.findall(r"[A-Za-z_]\w*", pending.pop())) - seen:
                if re.search("sizeof|byte|pitch", name, re.IGNORECASE):
                    return True
                seen.add(name)
                pending += re.findall(rf"(?:#\s*define\s+{name}\b|\b{name}\s*\*?=(?!=))([^;\n]*)", text)
        return False

    def related(self, message: str) -> list[RelatedPlace]:
        return [RelatedPlace(file=line.file, line=line.number, message=message) for line in self.lines[:1]]

    def finding(
        self,
        code: str,
        message: str,
        *,
        severity: Severity = "error",
        related: list[RelatedPlace] | None = None,
        **fields: Any,
    ) -> Finding:
        callers = [
            RelatedPlace(file=each.file, line=each.number, message="Called from here")
            for each in self.lines[1:4]
        ]
        return Finding(
            code=code,
            severity=severity,
            file=self.lines[0].file if self.lines else self.sites.main,
            line=self.lines[0].number if self.lines else None,
            message=message,
            related=[*(related or []), *callers],
            observed=True,
            **fields,
        )

    @cached_property
    def _arguments(self) -> list[str]:
        if not self.lines:
            return []
        _, number, path = self.lines[0]
        text = self.sites.text(path)
        nearby = defaultdict(list)
        for match in re.finditer(
            rf"\b(?:{_SPELLINGS.get(self.function, self.function)})\s*(?:<[^<>()]*>\s*)?\(", text
        ):
            arguments, end = split_arguments(text, match.end())
            first = text.count("\n", 0, match.start()) + 1
            last = first + text.count("\n", match.start(), end)
            # A macro's arguments can begin on a later line than its name, but not in a later statement.
            between = (
                "".join(text.split("\n")[number - 1 : first - 1])
                if 0 < first - number < _NEARBY_LINES
                else ";"
            )
            if first <= number <= last or not re.search("[;{}]", between):
                nearby[abs(first - number)].append(arguments)
        calls = nearby[min(nearby)] if nearby else [[]]
        return calls[min(self.sites.rank(self), len(calls) - 1)] if calls[1:] else calls[0]


def split_arguments(text: str, start: int) -> tuple[list[str], int]:
    """The arguments that begin at `start`, and where they end."""
    arguments, depth = [], 0
    for mark in re.compile(r"[()\[\]{},]").finditer(text, start):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth < 0 or (mark[0] == "," and not depth):
            arguments.append(" ".join(text[start : mark.start()].split()))
            start = mark.end()
        if depth < 0:
            break
    return arguments, start
