"""Leads from each character of preprocessed text back to where the user wrote it."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from inspector.frontend.lexical import Lines
from inspector.model.finding import Span


class Origin(NamedTuple):
    """A range of one of the user's files, as offsets."""

    file: str
    start: int
    end: int
    #: The range is a macro's call, and the text asked about is only some of what it expands to.
    inside_macro: bool = False


class Piece(Struct, gc=False):
    """A stretch of the preprocessed text that has one origin."""

    offset: int
    length: int
    file: str
    start: int
    #: Where the macro's call ends, or None for text that was copied.
    call_end: int | None = None


class SourceMap:
    def __init__(self, text: str, pieces: list[Piece], files: Mapping[str, str]) -> None:
        self.text = text
        self.files = files
        self.pieces = pieces
        self._offsets = [piece.offset for piece in pieces]
        self._lines: dict[str, Lines] = {}

    @classmethod
    def of_file(cls, file: str, text: str) -> "SourceMap":
        """For text that is read as it was written."""
        return cls(text, [Piece(0, len(text), file, 0)], {file: text})

    @property
    def included(self) -> set[str]:
        """The files that were read."""
        return {piece.file for piece in self.pieces}

    def origin(self, start: int, end: int) -> Origin:
        first = self.pieces[bisect_right(self._offsets, start) - 1]
        last = self.pieces[bisect_right(self._offsets, max(start, end - 1)) - 1]
        begins = first.start + (start - first.offset if first.call_end is None else 0)
        if last.file != first.file:
            return Origin(first.file, begins, begins, True)
        ends = last.start + end - last.offset if last.call_end is None else last.call_end
        # An expansion is padded by a space on each side, and its last semicolon may be the caller's or not.
        cut = (first.call_end is not None and start > first.offset + 1) or (
            last.call_end is not None and end < last.offset + last.length - 1
        )
        return Origin(first.file, begins, ends, cut)

    def offset_of(self, file: str, offset: int) -> int:
        """Where a place in a file is in the preprocessed text. Dropped text gives the place before it."""
        earlier = [piece for piece in self.pieces if piece.file == file and piece.start <= offset]
        piece = max(reversed(earlier), key=lambda each: each.start, default=self.pieces[0])
        return piece.offset + (
            min(max(offset - piece.start, 0), piece.length) if piece.call_end is None else 1
        )

    def span(self, start: int, end: int) -> Span:
        origin = self.origin(start, end)
        return self.lines(origin.file).span(origin.file, origin.start, origin.end)

    def lines(self, file: str) -> Lines:
        if file not in self._lines:
            self._lines[file] = Lines(self.files[file])
        return self._lines[file]
