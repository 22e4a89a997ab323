"""Kernels inside a host program's strings, as PyCUDA, PyOpenCL, NVRTC and OpenCL's C programs hold them."""

import re
from collections.abc import Iterator
from itertools import groupby, islice

from inspector.explain.paste.lines import Line, LineKind, classify

_MOST_DELIMITERS = 1000
_KERNEL = re.compile(r"(?:__global__|kernel)\s+(?:__attribute__ ?\(\([^;\n]{0,80}\)\)\s+)?void\s+\w+\s*\(")
_LONG_DELIMITER = re.compile(r"\"\"\"|'''|R\"\w{0,16}\(|\)\w{0,16}\"(?!\")")
_QUOTED_LINE = re.compile(r'([^"]{0,200}[=(+]|\s{0,80}) {0,80}"((?:[^"\\]|\\.){0,2000})"[\s\\;,)+]{0,80}')


def classified(text: str) -> list[Line]:
    """The unpunctuated lines around such a kernel are the host's, and no part of it."""
    written = text.split("\n")
    inside = dict([*_quoted_lines(written), *_long_strings(text)]) if _KERNEL.search(text) else {}
    lines = classify("\n".join(inside.get(index, line) for index, line in enumerate(written)))
    return [
        Line(LineKind.PROSE) if inside and index not in inside and line.kind is LineKind.EITHER else line
        for index, line in enumerate(lines)
    ]


def _quoted_lines(lines: list[str]) -> Iterator[tuple[int, str]]:
    """C's way: a literal on each line."""
    matches = enumerate(map(_QUOTED_LINE.fullmatch, lines))
    for _, run in groupby(matches, key=lambda numbered: numbered[1] is None):
        code = {index: " " * match.start(2) + _unescaped(match[2]) for index, match in run if match}
        if _KERNEL.search("\n".join(code.values())):
            yield from code.items()


def _unescaped(literal: str) -> str:
    return re.sub(r"\\(.)", lambda escape: "" if escape[1] in "nrt" else escape[1], literal)


def _long_strings(text: str) -> Iterator[tuple[int, str]]:
    """Python's triple quotes, and C++'s raw strings."""
    start, closer = 0, ""
    for mark in islice(_LONG_DELIMITER.finditer(text), _MOST_DELIMITERS):
        if not closer and not mark[0].startswith(")"):
            start, closer = mark.end(), f'){mark[0][2:-1]}"' if mark[0].startswith("R") else mark[0]
        elif mark[0] == closer:
            closer, body = "", text[start : mark.start()]
            if _KERNEL.search(body):
                indent = " " * (start - text.rfind("\n", 0, start) - 1)
                yield from enumerate(
                    (indent + body.removeprefix("\\")).split("\n"), text.count("\n", 0, start)
                )
