"""The syntax tree. CUDA and OpenCL C are parsed as plain C++ of the same length.

The grammar stumbles on `__maxnreg__(32)`, on `struct __align__(16) V`, on `__device__` before a lambda and on
all of OpenCL's qualifiers. So those words are blanked, and kept beside the tree as marks.
"""

import re
from bisect import bisect_left
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

import regex
import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from inspector.frontend.lexical import COMMENT, LITERAL, after_parentheses, blank
from inspector.frontend.source_map import SourceMap
from inspector.model.device import Api
from inspector.model.progress import CancelToken

DEVICE_WORDS = frozenset({"__global__", "__device__", "__constant__", "__shared__", "__managed__"})
_RESTRICT = {"__restrict__", "__restrict"}
OPENCL_QUALIFIERS = {"kernel", "global", "local", "constant", "private"}
OPENCL_QUALIFIERS |= {"read_only", "write_only", "read_write"}
SPECIFIERS: dict[Api, frozenset[str]] = {
    "cuda": DEVICE_WORDS.union(
        _RESTRICT,
        {"__host__", "__forceinline__", "__noinline__", "__inline__", "__inline_hint__", "__nv_pure__"},
        {"__extension__"},
        {"__grid_constant__", "__stdcall", "__cdecl", "CUDART_CB", "CUDARTAPI", "WINAPI", "APIENTRY"},
    ),
    "opencl": frozenset(OPENCL_QUALIFIERS).union(
        _RESTRICT, {f"__{word}" for word in OPENCL_QUALIFIERS}, {"__generic", "restrict"}
    ),
}
#: These are followed by parentheses.
ATTRIBUTES = frozenset(
    {"__launch_bounds__", "__maxnreg__", "__local_maxnreg__", "__cluster_dims__", "__block_size__"}
    | {"__align__", "__builtin_align__", "alignas", "_Alignas", "__location__"}
    | {"__attribute__", "__attribute", "__declspec", "_Pragma", "__pragma"}
)

# `__global__` and its kin are themselves macros for these attributes, and some programs spell them out.
_SPELT_OUT = re.compile(r"\w+[\s(]*_*(global|device|shared|constant|managed|host)_*[\s)]*")
# The grammar takes `if (unsigned(i) < n)` for a declaration, but reads `uint32_t(i)` as a cast.
_UNSIGNED_CAST = regex.compile(r"unsigned(?<=\(unsigned)(?= ?\()")
# Formatters write a launch as `kernel << <grid, block >> > (…)`.
_LAUNCH = regex.compile(r"(<\s*<\s*<)(?<!operator\s?<\s*<\s*<)(?!<)([^;]{1,500}?)(>\s*>\s*>)(?=\s*\()")
_MAYBE_CAST = regex.compile(r"\( ?([A-Za-z_]\w*) ?\)(?= {0,3}[-+*&])")
_CALLED = regex.compile(r"(?<=[\w>\]] ?)(?<!\breturn ?)")
#: Each name costs a search of the whole text.
_MOST_FALSE_CASTS = 200
_LARGE = 30_000
_NOT_ASCII = regex.compile(r"[^\x01-\x7f]")
_SPACE = re.compile(r"\s*")


class Mark(NamedTuple):
    """A word that was blanked before parsing. An attribute's range takes in its arguments."""

    start: int
    end: int
    #: OpenCL's qualifiers come without their underscores: "kernel", "local".
    word: str


class MacroNames(NamedTuple):
    """For text whose macros are not expanded: those that are to be blanked like the words they stand for."""

    #: Such as `#define HD __host__ __device__`.
    specifiers: frozenset[str] = frozenset()
    #: Such as `#define ALIGN(n) __align__(n)`.
    attributes: frozenset[str] = frozenset()


class Tree:
    """Parsing never fails: what the grammar cannot read becomes ERROR nodes.

    A node's `start_byte` and `end_byte` are character offsets into `text`, whatever the text holds.
    """

    def __init__(
        self,
        source_map: SourceMap,
        api: Api,
        token: CancelToken | None = None,
        *,
        code: str | None = None,
        macros: MacroNames | None = None,
    ) -> None:
        """`code` is parsed in place of the map's own text, and has the same length."""
        self.source_map = source_map
        self.api = api
        self.marks: list[Mark] = []
        plain = self._without_marks(source_map.text if code is None else code, macros or MacroNames())
        #: Without the comments and the marks.
        self.text = _LAUNCH.sub(_closed_up, plain)
        narrow = _NOT_ASCII.sub(lambda match: "_" if match[0].isalnum() else " ", self.text)
        narrow = _UNSIGNED_CAST.sub("uint32_t", narrow)
        self.root = _parse(narrow, token)
        if (plainer := _without_false_casts(narrow, self.root)) != narrow:
            self.root = _parse(plainer, token)
        #: Where each run of marks starts, by the offset of the code that follows it.
        self._runs: dict[int, int] = {}
        following = 0
        for mark in self.marks:
            if mark.start >= following:
                following = self.after_space(mark.end)
                self._runs[following] = mark.start

    @classmethod
    def of_text(cls, text: str, api: Api = "cuda") -> "Tree":
        """For a piece of code that stands in no file."""
        return cls(SourceMap.of_file("", text), api)

    def _without_marks(self, text: str, macros: MacroNames) -> str:
        attributes = ATTRIBUTES | macros.attributes
        parts, copied = [], 0
        for match in _scanner(SPECIFIERS[self.api] | macros.specifiers | attributes).finditer(text):
            start, end = match.span()
            if match.lastgroup is None or start < copied:
                continue
            if word := match["word"]:
                if word in attributes:
                    end = after_parentheses(text, end)
                    if self.api == "cuda" and (spelt_out := _SPELT_OUT.fullmatch(text, start, end)):
                        word = f"__{spelt_out[1]}__"
                self.marks.append(Mark(start, end, word[2:] if word[2:] in OPENCL_QUALIFIERS else word))
            parts += [text[copied:start], blank(text[start:end])]
            copied = end
        return "".join(parts) + text[copied:]

    def text_of(self, node: Node | None) -> str:
        return self.text[node.start_byte : node.end_byte] if node else ""

    def start_of(self, node: Node) -> int:
        """Where a declaration begins, counting the marks before it."""
        return self._runs.get(node.start_byte, node.start_byte)

    def after_space(self, offset: int) -> int:
        """Where the next code begins, after any white space and marks."""
        space = _SPACE.match(self.text, offset)
        return space.end() if space else offset

    def marks_between(self, start: int, end: int) -> list[Mark]:
        return self.marks[bisect_left(self.marks, (start,)) : bisect_left(self.marks, (end,))]

    def attribute_arguments(self, start: int, end: int, name: str) -> list[str]:
        """What stands in the parentheses of each attribute in a range whose name matches a pattern."""
        written = (self.source_map.text[mark.start : mark.end] for mark in self.marks_between(start, end))
        return [
            text[found.end() : after_parentheses(text, found.end())].strip()[1:-1]
            for text in written
            for found in re.finditer(rf"\b_*(?:{name})_*\b", text)
        ]

    def specifiers(self, declaration: Node) -> set[str]:
        """A declaration's words besides its type and its names: `__global__`, `static`, `local`, `const`…"""
        declarator = declaration.child_by_field_name("declarator")
        type = declaration.child_by_field_name("type")
        end = declarator.start_byte if declarator else self.after_space(declaration.end_byte)
        words = {
            self.text[child.start_byte : child.end_byte]
            for child in declaration.children
            if child.end_byte <= end and child != type
        }
        # The marks inside a struct's braces belong to its members.
        members = range(type.start_byte, type.end_byte) if type else range(0)
        marks = self.marks_between(self.start_of(declaration), end)
        return words.union(mark.word for mark in marks if mark.start not in members)


@lru_cache(maxsize=16)
def _scanner(words: frozenset[str]) -> regex.Pattern[str]:
    # With the first characters named, the search skips all others at once, which is several times faster.
    initials = regex.escape("".join({word[0] for word in words}))
    return regex.compile(
        rf"""(?=[/"'R{initials}])(?:(?P<comment>{COMMENT})|{LITERAL}|\b(?P<word>{"|".join(sorted(words))})\b)"""
    )


def _closed_up(launch: regex.Match[str]) -> str:
    return "<<<".ljust(len(launch[1])) + launch[2] + ">>>".ljust(len(launch[3]))


def _parse(text: str, token: CancelToken | None) -> Node:
    data = text.encode("ascii")

    def piece(offset: int, _: object) -> bytes:
        """Parsing holds the interpreter's lock, but for when it asks for the next piece of text."""
        return b"" if token and token.cancelled else data[offset : offset + 256]

    # A parser holds state, so each parse has its own and threads need no lock.
    root = Parser(_language()).parse(data if len(data) < _LARGE else piece).root_node
    if token:
        token.raise_if_cancelled()
    return root


def _without_false_casts(text: str, root: Node) -> str:
    """In what a macro such as `((a) + n * (b))` leaves, the grammar takes `(a) + n` for a cast.

    A name that the tree has as a variable's somewhere else loses its parentheses.
    """
    is_variable: dict[str, bool] = {}

    def kind_at(start: int, end: int) -> str:
        node = root.descendant_for_byte_range(start, end)
        return node.type if node else ""

    def bared(match: regex.Match[str]) -> str:
        name = match[1]
        if kind_at(*match.span(1)) != "type_identifier" or _CALLED.match(text, match.start()):
            return match[0]
        if name not in is_variable and len(is_variable) < _MOST_FALSE_CASTS:
            declared = islice(regex.finditer(rf"\b({name})\s*(?:=|[,;]|(?<=[\w*&] ?{name})\))", text), 8)
            is_variable[name] = any(kind_at(*found.span(1)) == "identifier" for found in declared)
        return f" {match[0][1:-1]} " if is_variable.get(name) else match[0]

    return _MAYBE_CAST.sub(bared, text)


@cache
def _language() -> Language:
    return Language(tree_sitter_cuda.language())
