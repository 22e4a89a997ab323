"""The `#include` lines of a file, and which file each one means."""

import os
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import regex

from inspector.frontend.caching import cached_by_text
from inspector.frontend.lexical import COMMENT, LITERAL

_INCLUDE = regex.compile(
    rf"""^[ \t]*\#[ \t]*include[ \t]*(?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>)|{COMMENT}|{LITERAL}""",
    regex.MULTILINE,
)


class Include(NamedTuple):
    written: str
    quoted: bool
    start: int
    end: int


@cached_by_text(4_000_000)
def includes_in(text: str) -> list[Include]:
    """In every preprocessor branch, but not in comments."""
    return [
        Include(match["quoted"] or match["angled"], bool(match["quoted"]), *match.span())
        for match in _INCLUDE.finditer(text)
        if match.lastgroup
    ]


def candidates(written: str, quoted: bool, includer: str, folders: Sequence[str]) -> Iterator[str]:
    """The paths at which a compiler would look, in its order."""
    beside = [os.path.split(includer)[0]] if quoted else []
    for folder in [*beside, *folders]:
        yield os.path.normpath(Path(folder, written.replace("\\", "/"))).replace(os.sep, "/")


def find_header(
    written: str, quoted: bool, includer: str, folders: Sequence[str], headers: Container[str]
) -> str | None:
    """Which of the gathered headers an `#include` means."""
    paths = [*candidates(written, quoted, includer, folders), written]
    return next((path for path in paths if path in headers), None)


def linked(name: str, text: str, headers: Container[str], folders: Sequence[str]) -> str:
    """The text with each of the user's headers included by its name in `headers`, which is unique."""
    parts, copied = [], 0
    for include in includes_in(text):
        if header := find_header(include.written, include.quoted, name, folders, headers):
            parts += [text[copied : include.start], f'#include "{header}"']
            copied = include.end
    return "".join(parts) + text[copied:]
