"""A forgiving C preprocessor that remembers where each character of its output came from."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

from inspector.frontend.arithmetic import constant
from inspector.frontend.limits import MAX_EXPANDED, MAX_PREPROCESSOR_DEPTH, TooComplex
from inspector.frontend.macros import Macros, tokenize
from inspector.frontend.parse import COMMENT, LITERAL, Lines, Parsed
from inspector.model.source import Source

_DIRECTIVE = rf"^[ \t]*\#[ \t]*(?P<directive>\w*)(?P<rest>(?:\\\n|{LITERAL}|{COMMENT}|[^\n])*)"
_DEFINE = re.compile(r"define\W+(\w)")
_HEADER = re.compile(r'\s*["<]([^">]+)[">]')
_DEFINED = re.compile(r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))")


class Origin(NamedTuple):
    """A range of one of the user's files."""

    file: str
    start: int
    end: int
    #: The range is a macro's call, and the text asked about is only some of what it expands to.
    inside_macro: bool = False


class _Piece(NamedTuple):
    offset: int
    length: int
    file: str
    start: int
    #: Where the macro's call ends, or None for text that was copied.
    call_end: int | None


class Expanded:
    """One text with the headers inlined, the macros expanded and the dead branches dropped."""

    def __init__(self, text: str, pieces: list[_Piece], files: dict[str, str]) -> None:
        self.text = text
        self._pieces = pieces
        self._offsets = [piece.offset for piece in pieces]
        self._files = files
        self._lines: dict[str, Lines] = {}

    @property
    def included(self) -> set[str]:
        """The files that were read."""
        return {piece.file for piece in self._pieces}

    def origin(self, start: int, end: int) -> Origin:
        first = self._pieces[bisect_right(self._offsets, start) - 1]
        last = self._pieces[bisect_right(self._offsets, max(start, end - 1)) - 1]
        begins = first.start + (start - first.offset if first.call_end is None else 0)
        if last.file != first.file:
            return Origin(first.file, begins, begins, True)
        ends = last.start + end - last.offset if last.call_end is None else last.call_end
        # An expansion is padded by a space on each side, and its last semicolon may be the caller's or not.
        cut = (first.call_end is not None and start > first.offset + 1) or (
            last.call_end is not None and end < last.offset + last.length - 1
        )
        return Origin(first.file, begins, ends, cut)

    def lines(self, file: str) -> Lines:
        if file not in self._lines:
            self._lines[file] = Lines(self._files[file])
        return self._lines[file]


@dataclass
class _Branch:
    live: bool
    #: No later branch of this `#if` can be live.
    settled: bool


@dataclass
class _Preprocessor:
    source: Source
    macros: Macros
    scanner: regex.Pattern[str]
    parts: list[str] = field(default_factory=list)
    pieces: list[_Piece] = field(default_factory=list)
    length: int = 0
    scanned: int = 0
    once: set[str] = field(default_factory=set)

    def read(self, file: str, text: str, including: tuple[str, ...]) -> None:
        self.scanned += len(text) + 100
        if max(self.scanned // 4, len(text)) > MAX_EXPANDED:
            raise _too_long()
        branches: list[_Branch] = []
        defined = self.macros.defined
        live = True
        copied = 0
        for match in self.scanner.finditer(text):
            word = match["word"]
            if word:
                if word in defined and live and match.start() >= copied:
                    expansion, end = self.macros.expand_at(word, text, match.end())
                    self._add(text[copied : match.start()], file, copied)
                    self._add(f" {expansion} ", file, match.start(), end)
                    copied = end
            elif match["directive"] is not None and match.start() >= copied:
                if live:
                    self._add(text[copied : match.start()], file, copied)
                copied = match.end()
                if not self._branch(match["directive"], match["rest"], branches, live) and live:
                    self._obey(match["directive"], match["rest"], (*including, file))
                live = not branches or branches[-1].live
        self._add(text[copied:] if live else "", file, copied)

    def _add(self, text: str, file: str, start: int, call_end: int | None = None) -> None:
        self.pieces.append(_Piece(self.length, len(text), file, start, call_end))
        self.parts.append(text)
        self.length += len(text)
        if self.length > MAX_EXPANDED:
            raise _too_long()

    def _branch(self, directive: str, rest: str, branches: list[_Branch], live: bool) -> bool:
        if directive in ("if", "ifdef", "ifndef"):
            taken = live and self._holds(directive, rest)
            branches.append(_Branch(taken, taken or not live))
        elif directive in ("else", "elif", "elifdef", "elifndef") and branches:
            branch = branches[-1]
            branch.live = not branch.settled and (directive == "else" or self._holds(directive, rest))
            branch.settled |= branch.live
        elif directive == "endif" and branches:
            branches.pop()
        else:
            return False
        return True

    def _holds(self, directive: str, condition: str) -> bool:
        defined = self.macros.defined
        if directive.endswith("def"):
            return (next(iter(tokenize(condition)), "") in defined) != directive.endswith("ndef")
        condition = _DEFINED.sub(lambda match: f" {int((match[1] or match[2]) in defined)} ", condition)
        tokens = self.macros.expand(tokenize(condition))
        numbers = [str(int(token == "true")) if token.isidentifier() else token for token in tokens]
        parsed = Parsed(f"({' '.join(numbers)});", "cuda")
        return bool(constant(parsed, parsed.root.named_child(0))) if parsed.root.named_child_count else False

    def _obey(self, directive: str, rest: str, including: tuple[str, ...]) -> None:
        if directive == "define":
            self.macros.define(rest)
        elif directive == "undef":
            self.macros.defined.pop(next(iter(tokenize(rest)), ""), None)
        elif directive == "pragma" and rest.split()[:1] == ["once"]:
            self.once.add(including[-1])
        elif directive == "include" and (match := _HEADER.match(rest)):
            header = find_header(match[1], including[-1], self.source.headers)
            if header is None or header in self.once or header in including:
                return
            if len(including) > MAX_PREPROCESSOR_DEPTH:
                raise TooComplex(f"its headers nest more than {MAX_PREPROCESSOR_DEPTH} deep")
            self.read(header, self.source.headers[header], including)


def _scanner(source: Source, macros: Macros) -> regex.Pattern[str]:
    """Finds directives, and the words that begin as some macro's name does. Most words need no look."""
    initials = {name[0] for name in macros.defined}
    for text in (source.text, *source.headers.values()):
        initials.update(_DEFINE.findall(text))
    word = rf"\b(?P<word>[_A-Z{''.join(sorted(filter(str.islower, initials)))}]\w*)"
    return regex.compile(rf"{word}|{_DIRECTIVE}|{COMMENT}|{LITERAL}", regex.MULTILINE)


def _too_long() -> TooComplex:
    return TooComplex(f"with its headers and macros it is longer than {MAX_EXPANDED:,} characters")


def find_header(written: str, includer: str, headers: Mapping[str, str]) -> str | None:
    """Which of the gathered headers an `#include` means: the one beside its includer comes first."""

    def plain(path: str) -> str:
        return posixpath.normpath(path.replace("\\", "/"))

    by_path = {plain(name): name for name in headers}
    beside = plain(posixpath.join(posixpath.dirname(plain(includer)), written))
    tail = "/" + plain(written).replace("../", "")
    by_tail = (name for path, name in by_path.items() if f"/{path}".endswith(tail))
    return by_path.get(beside) or by_path.get(plain(written)) or next(by_tail, None)


def preprocess(source: Source, defines: Mapping[str, str], options: Sequence[str] = ()) -> Expanded:
    """`defines` are the compiler's own macros, and `options` may hold -D and -U. Raises TooComplex.

    Headers that the source does not carry are skipped.
    """
    macros = Macros()
    for name, body in defines.items():
        macros.define(f"{name} {body}")
    words = iter(options)
    for word in words:
        if match := re.fullmatch(r"(-D|-U|--define-macro|--undefine-macro)[= ]?(.*)", word, re.DOTALL):
            name, equals, body = (match[2] or next(words, "")).partition("=")
            if match[1] in ("-D", "--define-macro"):
                macros.define(f"{name} {body if equals else 1}")
            else:
                macros.defined.pop(name, None)
    preprocessor = _Preprocessor(source, macros, _scanner(source, macros))
    preprocessor.read(source.name, source.text, ())
    files = source.files
    return Expanded("".join(preprocessor.parts), preprocessor.pieces, files)
