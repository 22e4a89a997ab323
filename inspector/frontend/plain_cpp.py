"""CUDA as plain C++ of the same length, which the grammar reads far more reliably.

It stumbles on `struct __align__(16) V`, on `__device__` before a lambda or a conversion, and on any macro
that stands for such words. So they are blanked, and their places kept beside the tree.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import regex
from tree_sitter import Node

from inspector.frontend.parse import COMMENT, LITERAL, Parsed
from inspector.frontend.text_cache import cached_by_text

DEVICE_WORDS = frozenset({"__global__", "__device__", "__constant__", "__shared__", "__managed__"})
SPECIFIERS = DEVICE_WORDS | {"__host__", "__forceinline__", "__noinline__", "__inline__", "__restrict__"}
SPECIFIERS |= {"__grid_constant__", "__stdcall", "__cdecl", "CUDART_CB", "CUDARTAPI", "WINAPI", "APIENTRY"}
#: These are followed by parentheses.
ATTRIBUTES = frozenset(
    {"__launch_bounds__", "__maxnreg__", "__cluster_dims__", "__align__", "__builtin_align__", "alignas"}
    | {"__attribute__", "__declspec", "_Pragma", "__pragma"}
)

Replacement = tuple[int, int, str]

_DIRECTIVES = re.compile(r"^[ \t]*\#[ \t]*(?P<word>\w*)(?:\\\n|[^\n])*", re.MULTILINE)
_ENDS_LINE = re.compile(r"[ \t]*(?:;|\Z|\n(?!\s*[{),]))")
_OPENS_BODY = re.compile(r"\s*\{")
_COMMENT_OR_LITERAL = regex.compile(
    rf"""(?P<comment>{COMMENT})|R"(?P<tag>\w{{0,16}})\([\s\S]*?(?:\)(?P=tag)"|\Z)|{LITERAL}"""
)
_WORD = regex.compile(r"\b[A-Za-z_]\w*")
_PARENTHESES = re.compile(r"[()]")
# Visual Studio's formatter writes a launch as `kernel << <grid, block >> > (…)`.
_SPACED_LAUNCH = regex.compile(r"(?<!operator)(<< +<|< +<<)(?!<)([^;{}]{1,500}?)(> *> *>)(?=\s*\()")
_OPENING = re.compile(r"\s*\(")


def blank(text: str) -> str:
    return "\n".join([" " * len(line) for line in text.split("\n")])


def without_comments(text: str) -> str:
    """Of the same length. A comment that runs over several lines of a directive still joins them."""

    def blanked(match: regex.Match[str]) -> str:
        if not match["comment"]:
            return match[0]
        return "\\\n".join(blank(part) for part in match[0].split("\\\n"))

    return _COMMENT_OR_LITERAL.sub(blanked, text)


def without_literals(code: str) -> str:
    """Without comments too, and shorter."""
    return _COMMENT_OR_LITERAL.sub(" ", code)


def words_in(code: str) -> set[str]:
    return set(_WORD.findall(without_literals(code)))


class MacroNames(NamedTuple):
    """The user's macros that the grammar would stumble on."""

    #: Such as `#define HD __host__ __device__`.
    specifiers: frozenset[str] = frozenset()
    #: Such as `#define ALIGN(n) __align__(n)`.
    attributes: frozenset[str] = frozenset()
    #: Those that take arguments and stand for whole declarations, so that their calls need no semicolon.
    statements: frozenset[str] = frozenset()


class PlainCpp:
    def __init__(self, text: str, macros: MacroNames) -> None:
        #: The text without its comments.
        self.code = without_comments(text)
        self._marks: list[tuple[int, str]] = []
        specifiers, attributes = SPECIFIERS | macros.specifiers, ATTRIBUTES | macros.attributes
        plain = _SPACED_LAUNCH.sub(_closed_up, _without_directives(self.code))
        parts, copied = [], 0
        for match in _pattern(specifiers | attributes | macros.statements).finditer(plain):
            word, (start, end) = match["word"], match.span()
            if not word or start < copied:
                continue
            if word in specifiers or word in attributes:
                end = _after_parentheses(plain, end) if word in attributes else end
                self._marks.append((start, word))
                parts += [plain[copied:start], blank(plain[start:end])]
                copied = end
            elif (end := _after_parentheses(plain, end)) > match.end() and _ENDS_LINE.match(plain, end):
                parts += [plain[copied : match.end()], blank(plain[match.end() : end - 1]), ";"]
                copied = end
        self.parsed = Parsed("".join(parts) + plain[copied:], "cuda")

    def start_of(self, node: Node) -> int:
        """Where a declaration begins, counting the blanked words before it."""
        start = node.start_byte
        index = bisect_left(self._marks, (start,))
        while index and not self.parsed.text[self._marks[index - 1][0] : start].strip():
            index -= 1
            start = self._marks[index][0]
        return start

    def specifiers(self, start: int, end: int) -> set[str]:
        """The blanked words in a range."""
        return {
            word
            for _, word in self._marks[bisect_left(self._marks, (start,)) : bisect_left(self._marks, (end,))]
        }


@cached_by_text(400_000)
def plain_cpp(text: str, macros: MacroNames | None = None) -> PlainCpp:
    return PlainCpp(text, macros or MacroNames())


@lru_cache(maxsize=16)
def _pattern(words: frozenset[str]) -> re.Pattern[str]:
    return re.compile(rf"{LITERAL}|\b(?P<word>{'|'.join(sorted(words))})\b")


def _closed_up(launch: regex.Match[str]) -> str:
    return "<<<".ljust(len(launch[1])) + launch[2] + ">>>".ljust(len(launch[3]))


def _without_directives(code: str) -> str:
    """The branches of an `#if` then follow each other, except where each opens the same brace."""
    if "#" not in code:
        return code
    plain = _DIRECTIVES.sub(lambda match: blank(match[0]), code)
    hidden: list[tuple[int, int]] = []
    groups: list[list[re.Match[str]]] = []
    for directive in _DIRECTIVES.finditer(code):
        word = directive["word"]
        if word.startswith("if"):
            groups.append([directive])
        elif groups and word.startswith("el"):
            groups[-1].append(directive)
        elif groups and word == "endif":
            opening, following, *_ = [*groups.pop(), directive]
            first = plain[opening.end() : following.start()]
            if opening[0].split()[-2:] in (["#if", "0"], ["if", "0"]):
                hidden.append((opening.end(), following.start()))
            elif following is not directive and (
                first.count("{") != first.count("}") or _OPENS_BODY.match(plain, directive.end())
            ):
                hidden.append((following.start(), directive.start()))
    return edited(plain, [(start, end, blank(plain[start:end])) for start, end in hidden])


def edited(text: str, edits: Iterable[Replacement]) -> str:
    """Of two replacements that overlap, the one that starts first is made."""
    parts, copied = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        if start >= copied:
            parts += [text[copied:start], replacement]
            copied = end
    return "".join(parts) + text[copied:]


def _after_parentheses(text: str, start: int) -> int:
    if not _OPENING.match(text, start):
        return start
    depth = 0
    for match in _PARENTHESES.finditer(text, start, start + 1000):
        depth += 1 if match[0] == "(" else -1
        if depth == 0:
            return match.end()
    return start
