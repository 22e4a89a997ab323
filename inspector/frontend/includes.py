"""The `#include` lines of a file, and which file each one means."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import regex

from inspector.frontend.parse import COMMENT, LITERAL
from inspector.frontend.text_cache import cached_by_text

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


def linked(name: str, text: str, headers: dict[str, str], folders: Sequence[str]) -> str:
    """The text with each of the user's headers included by its name in `headers`, which is unique."""
    parts, copied = [], 0
    for include in includes_in(text):
        paths = [*candidates(include.written, include.quoted, name, folders), include.written]
        if header := next((path for path in paths if path in headers), None):
            parts += [text[copied : include.start], f'#include "{header}"']
            copied = include.end
    return "".join(parts) + text[copied:]
