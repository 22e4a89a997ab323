"""A forgiving C preprocessor that remembers where each character of its output came from."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

import regex

from inspector.frontend.evaluation import Evaluator
from inspector.frontend.includes import find_header
from inspector.frontend.lexical import COMMENT, LITERAL
from inspector.frontend.limits import MAX_EXPANDED, MAX_PREPROCESSOR_DEPTH, TooComplex
from inspector.frontend.macros import Macros, tokenize
from inspector.frontend.pytorch import pytorch_macros
from inspector.frontend.source_map import Piece, SourceMap
from inspector.frontend.symbol_table import SymbolTable
from inspector.frontend.target import Target
from inspector.frontend.tree import Tree
from inspector.model.progress import CancelToken
from inspector.model.source import Source

_DIRECTIVE = (
    r"\#(?<=^[ \t]*(?:/\*[^\n]{0,200}?\*/[ \t]*)?\#)"
    rf"[ \t]*(?P<directive>\w*)(?P<rest>(?:[^\n\\/\"'R]+|\\\n|{LITERAL}|{COMMENT}|[^\n])*)"
)
_DEFINE = re.compile(r"define\W+(\w)")
_HEADER = re.compile(r'\s*(["<])([^">]+)[">]')
_DEFINED = re.compile(r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_HAS_INCLUDE = re.compile(rf"\b__has_include\s*\({_HEADER.pattern}\s*\)")
_TOOLKIT_HEADER = re.compile(r"cuda(?:_\w+)?\.h|cuda/|cub/|thrust/|cooperative_groups")
#: Any other name that is left in a condition counts as 0.
_SPELT_OUT = {"true": "1", "and": "&&", "or": "||", "not": "!"}


def preprocess(source: Source, target: Target, token: CancelToken) -> SourceMap:
    """Inlines the headers, expands the macros and drops the dead branches. Raises TooComplex.

    Headers that the source does not carry are skipped.
    """
    macros = Macros()
    for name, body in target.predefined.items():
        macros.define(f"{name} {body}")
    for line in (pytorch_macros(source) + target.flags.macro_directives).splitlines():
        directive, _, rest = line.partition(" ")
        (macros.define if directive == "#define" else macros.undefine)(rest)
    folders = target.search_path(source)
    preprocessor = _Preprocessor(source, folders, macros, _scanner(source, macros), token)
    for name in target.flags.forced_includes:
        preprocessor.include(name, True, ("",))
    preprocessor.read(source.name, source.text, ())
    return SourceMap("".join(preprocessor.parts), preprocessor.pieces, source.files)


@dataclass
class _Branch:
    live: bool
    #: No later branch of this `#if` can be live.
    settled: bool


@dataclass
class _Preprocessor:
    source: Source
    folders: list[str]
    macros: Macros
    scanner: regex.Pattern[str]
    token: CancelToken
    parts: list[str] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    length: int = 0
    scanned: int = 0
    once: set[str] = field(default_factory=set)

    def read(self, file: str, text: str, including: tuple[str, ...]) -> None:
        self.token.raise_if_cancelled()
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
                    self.token.raise_if_cancelled()
                    expansion, end = self.macros.expand_at(word, text, match.end())
                    self._add(text[copied : match.start()], file, copied)
                    self._add(f" {expansion} ", file, match.start(), end)
                    copied = end
            elif match["directive"] is not None and match.start() >= copied:
                if live:
                    self._add(text[copied : match.start()], file, copied)
                copied = match.end()
                if not self._branch(match["directive"], match["rest"], branches, live, file) and live:
                    self._obey(match["directive"], match["rest"], (*including, file))
                live = not branches or branches[-1].live
        self._add(text[copied:] if live else "", file, copied)

    def _add(self, text: str, file: str, start: int, call_end: int | None = None) -> None:
        self.pieces.append(Piece(self.length, len(text), file, start, call_end))
        self.parts.append(text)
        self.length += len(text)
        if self.length > MAX_EXPANDED:
            raise _too_long()

    def _branch(self, directive: str, rest: str, branches: list[_Branch], live: bool, file: str) -> bool:
        if directive in ("if", "ifdef", "ifndef"):
            taken = live and self._holds(directive, rest, file)
            branches.append(_Branch(taken, taken or not live))
        elif directive in ("else", "elif", "elifdef", "elifndef") and branches:
            branch = branches[-1]
            branch.live = not branch.settled and (directive == "else" or self._holds(directive, rest, file))
            branch.settled |= branch.live
        elif directive == "endif" and branches:
            branches.pop()
        else:
            return False
        return True

    def _holds(self, directive: str, condition: str, file: str) -> bool:
        def is_defined(name: str) -> bool:
            return name in self.macros.defined or name == "__has_include"

        def has_include(match: re.Match[str]) -> str:
            header = find_header(match[2], match[1] == '"', file, self.folders, self.source.headers)
            return " 1 " if header or _TOOLKIT_HEADER.match(match[2]) else " 0 "

        if directive.endswith("def"):
            return is_defined(next(iter(tokenize(condition)), "")) != directive.endswith("ndef")
        condition = _DEFINED.sub(lambda match: f" {int(is_defined(match[1] or match[2]))} ", condition)
        tokens = self.macros.expand(tokenize(_HAS_INCLUDE.sub(has_include, condition)))
        return _is_true(" ".join(_SPELT_OUT.get(t, "0") if t.isidentifier() else t for t in tokens))

    def _obey(self, directive: str, rest: str, including: tuple[str, ...]) -> None:
        if directive == "define":
            self.macros.define(rest)
        elif directive == "undef":
            self.macros.undefine(rest)
        elif directive == "pragma" and rest.split()[:1] == ["once"]:
            self.once.add(including[-1])
        elif directive == "include" and (match := _HEADER.match(rest)):
            self.include(match[2], match[1] == '"', including)

    def include(self, written: str, quoted: bool, including: tuple[str, ...]) -> None:
        header = find_header(written, quoted, including[-1], self.folders, self.source.headers)
        if header is None or header in self.once or header in including:
            return
        if len(including) > MAX_PREPROCESSOR_DEPTH:
            raise TooComplex(f"its headers nest more than {MAX_PREPROCESSOR_DEPTH} deep")
        self.read(header, self.source.headers[header], including)
        self._add("\n", header, len(self.source.headers[header]))  # Its last line may be a comment.


@lru_cache(maxsize=1024)
def _is_true(condition: str) -> bool:
    nothing = SymbolTable(Tree.of_text(""))
    return any(Evaluator(nothing).constants_in(condition, nothing.tree.root))


def _scanner(source: Source, macros: Macros) -> regex.Pattern[str]:
    """Finds directives, and the words that begin as some macro's name does. Most words need no look."""
    initials = {name[0] for name in macros.defined}
    for text in (source.text, *source.headers.values()):
        initials.update(_DEFINE.findall(text))
    letters = "_A-Z" + "".join(sorted(filter(str.islower, initials)))
    # With the first characters named, the search skips all others at once.
    pattern = rf"""(?=[/"'\#{letters}])(?:{LITERAL}|\b(?P<word>[{letters}]\w*)|{_DIRECTIVE}|{COMMENT})"""
    return regex.compile(pattern, regex.MULTILINE)


def _too_long() -> TooComplex:
    return TooComplex(f"with its headers and macros it is longer than {MAX_EXPANDED:,} characters")
