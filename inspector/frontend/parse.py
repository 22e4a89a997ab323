"""The one parse of a source text that building, checking and explaining share."""

import re
from bisect import bisect_left, bisect_right
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

import regex
import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from inspector.model.device import Api

#: Comments and literals, for patterns that must step over them. Unclosed ones end where a compiler's would.
COMMENT = r"//(?:\\\n|[^\n])*|/\*[\s\S]*?(?:\*/|\Z)"
LITERAL = r""""(?:\\[\s\S]|[^"\\\n])*"?|'(?:\\.|[^'\\\n]){1,8}\'"""
#: With its continuation lines. It needs MULTILINE.
DIRECTIVE = r"^[ \t]*\#(?:\\\n|[^\n])*"

_QUALIFIERS = "kernel|global|local|constant|private|__generic|read_only|write_only|read_write"
_UNROLL = r"(?P<pragma>^[ \t]*\#[ \t]*pragma[ \t]+(?:no)?unroll\b[^\n/]*)"
# The grammar takes `if (unsigned(i) < n)` for a declaration, but reads `uint32_t(i)` as a cast.
_CAST = r"(?P<cast>unsigned(?<=\(unsigned)(?= ?\())"
_TO_BLANK: dict[Api, regex.Pattern[str]] = {
    "cuda": regex.compile(rf"{_UNROLL}|{_CAST}|{COMMENT}|{LITERAL}", regex.MULTILINE),
    "opencl": regex.compile(
        rf"{_UNROLL}|{DIRECTIVE}|{COMMENT}|{LITERAL}|\b(?P<qualifier>(?:__)?(?:{_QUALIFIERS}))\b",
        regex.MULTILINE,
    ),
}
_MAYBE_CAST = regex.compile(r"\( ?([A-Za-z_]\w*) ?\)(?= {0,3}[-+*&])")
_CALLED = regex.compile(r"(?<=[\w>\]] ?)(?<!\breturn ?)")
#: Each name costs a search of the whole text.
_MOST_FALSE_CASTS = 200
_LARGE = 30_000
_NOT_ASCII = regex.compile(r"[^\x01-\x7f]")


class Qualifier(NamedTuple):
    """An OpenCL word that the grammar does not know, and that was blanked before parsing."""

    start: int
    end: int
    #: Without its underscores: "kernel", "global", "local", "constant", "private", "read_only"…
    word: str


class Parsed:
    """A node's `start_byte` and `end_byte` are character offsets into `text`, whatever the text holds."""

    def __init__(self, text: str, api: Api) -> None:
        self.text = text
        self.api = api
        self.qualifiers: list[Qualifier] = []
        is_plain = api == "cuda" and "unroll" not in text and not regex.search(_CAST, text)
        blanked = text if is_plain else _TO_BLANK[api].sub(self._blank, text)
        narrow = _NOT_ASCII.sub(lambda match: "_" if match[0].isalnum() else " ", blanked)
        self.root = _tree(narrow)
        if (plainer := _without_false_casts(narrow, self.root)) != narrow:
            self.root = _tree(plainer)

    def _blank(self, match: regex.Match[str]) -> str:
        if match.lastgroup is None:
            return match[0]
        if match.lastgroup == "cast":
            return "uint32_t"
        if match.lastgroup == "qualifier":
            self.qualifiers.append(Qualifier(match.start(), match.end(), match[0].lstrip("_")))
        return " " * len(match[0])

    def text_of(self, node: Node | None) -> str:
        return self.text[node.start_byte : node.end_byte] if node else ""

    def position(self, node: Node) -> tuple[int, int]:
        """The line and column where a node starts, counting characters from 1."""
        return self.lines.position(node.start_byte)

    def end_position(self, node: Node) -> tuple[int, int]:
        """The line and column just after a node."""
        return self.lines.position(node.end_byte)

    @cached_property
    def lines(self) -> "Lines":
        return Lines(self.text)

    def node_at(self, line: int, column: int = 1) -> Node:
        """The smallest named node at a place, as a compiler's message gives it."""
        offset = self.lines.offset(line, column)
        return self.root.named_descendant_for_byte_range(offset, offset + 1) or self.root

    def qualifiers_of(self, node: Node, end: int | None = None) -> list[Qualifier]:
        """The OpenCL qualifiers just before a declaration, parameter, cast type or function, and within it.

        They are sought up to the offset `end`, or else up to the node's declarator.
        """
        if end is None:
            declarator = node.child_by_field_name("declarator")
            end = declarator.start_byte if declarator else node.end_byte
        start = node.start_byte
        first = bisect_left(self.qualifiers, (start,))
        while first and not self.text[self.qualifiers[first - 1].end : start].strip():
            first -= 1
            start = self.qualifiers[first].start
        return self.qualifiers[first : bisect_left(self.qualifiers, (end,))]


class Lines:
    """Converts between offsets, and lines and columns that count from 1."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.starts, offset)
        return line, offset - self.starts[line - 1] + 1

    def offset(self, line: int, column: int = 1) -> int:
        """Places past the end of a line, or of the text, give that end."""
        if line > len(self.starts):
            return len(self.text)
        line = max(line, 1)
        end = self.starts[line] - 1 if line < len(self.starts) else len(self.text)
        return min(self.starts[line - 1] + max(column, 1) - 1, end)

    def line(self, number: int) -> str:
        return self.text[self.offset(number) : self.offset(number, len(self.text) + 1)]


def _tree(text: str) -> Node:
    data = text.encode("ascii")
    # A parser holds state, so each parse has its own and threads need no lock.
    parser = Parser(_language())
    # Parsing holds the interpreter's lock, but for when it asks for the next piece of text.
    return parser.parse(data if len(data) < _LARGE else lambda at, _: data[at : at + 256]).root_node


def _without_false_casts(text: str, root: Node) -> str:
    """In what a macro such as `((a) + n * (b))` leaves, the grammar takes `(a) + n` for a cast.

    A name that the tree has as a variable's somewhere else loses its parentheses.
    """

    def kind_at(start: int, end: int) -> str:
        node = root.descendant_for_byte_range(start, end)
        return node.type if node else ""

    @cache
    def is_variable(name: str) -> bool:
        declared = islice(regex.finditer(rf"\b({name})\s*(?:=|[,;]|(?<=[\w*&] ?{name})\))", text), 8)
        return any(kind_at(*match.span(1)) == "identifier" for match in declared)

    def bared(match: regex.Match[str]) -> str:
        is_taken_for_type = kind_at(*match.span(1)) == "type_identifier"
        may_ask = is_variable.cache_info().currsize < _MOST_FALSE_CASTS
        is_operand = not _CALLED.match(text, match.start())
        is_false = is_taken_for_type and is_operand and may_ask and is_variable(match[1])
        return f" {match[0][1:-1]} " if is_false else match[0]

    return _MAYBE_CAST.sub(bared, text)


@cache
def _language() -> Language:
    return Language(tree_sitter_cuda.language())


def parse(text: str, api: Api) -> Parsed:
    """Never fails: what the grammar cannot read becomes ERROR nodes. Macros are not expanded."""
    return (_parse_small if len(text) < _LARGE else _parse_large)(text, api)


# A tree takes about fifty times the memory of its text, so only two large ones are kept.
_parse_small = lru_cache(maxsize=16)(Parsed)
_parse_large = lru_cache(maxsize=2)(Parsed)
