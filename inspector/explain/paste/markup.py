"""Undoes what forums, mail and Markdown do to code. Every line keeps its number."""

import html
import re

from inspector.explain.lookalikes import straightened
from inspector.files.text import without_terminal_codes

_TAG = re.compile(
    r"\[/?(?:code(?:box)?|quote|font|b|color|size|indent)(?:=[^\]\n]{0,80})?\](?!\s*(?:[-+*/]?=|[;,)\[.]))"
    r"|</?(?:code|pre|p|br|span|blockquote|strong|em)(?: [^<>\n]{0,200}|/)?>(?!\()",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|nbsp|#\d{2,5}|#x[0-9a-fA-F]{2,4});")
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)[\w+]*[ \t]*$|```", re.MULTILINE)
_QUOTING = re.compile(r"^(?:>(?: |$))+", re.MULTILINE)
#: No code is indented so far, and patterns that skip spaces would be slow on it.
_LONG_GAP = re.compile(r"[^\S\n]{81,}")
_GUTTER = re.compile(r"[ \t]{0,8}(\d{1,5})(?:[.:]|[ \t]{0,4}\||(?=[ \t])|$)")

_SPACES = "global|device|host|shared|constant|forceinline|restrict"
_TYPE = (
    r"(?:void|int|unsigned|float|double|char|long|short|bool|volatile|inline|static|const|struct"
    r"|u?int\d+_t)\b"
)
# Markdown reads a pair of underscores as bold, and leaves none, one or asterisks.
_BOLD = re.compile(rf"\*\*({_SPACES})\*\*|\b(?:_({_SPACES})_{{0,2}}|_{{0,2}}({_SPACES})_)\b")
_BARE = re.compile(
    rf"^([ \t]*(?:(?:extern|static|inline|volatile|host|template ?<[^<>\n]*>|\"C\") +)*)({_SPACES})"
    rf"(?= +(?:{_TYPE}|device\b|__|\w+ *\(|\w+ +\w+ *[(\[;]))",
    re.MULTILINE,
)
_BARRIERS = re.compile(r"\b_?(syncthreads|syncwarp|threadfence(?:_block|_system)?)(?= *\( *\))")


def unwrapped(text: str) -> str:
    """The text without tags, fences, entities, quoting marks and line-number gutters."""
    text = straightened(without_terminal_codes(text)).replace("\r\n", "\n").replace("\r", "\n")
    text = _LONG_GAP.sub(" " * 80, text)
    text = _QUOTING.sub("", _FENCE.sub("", _TAG.sub(lambda tag: " " * len(tag[0]), text)))
    text = _ENTITY.sub(lambda entity: straightened(html.unescape(entity[0])).replace("\n", " "), text)
    return "\n".join(_without_gutter(text.split("\n")))


def _without_gutter(lines: list[str]) -> list[str]:
    """A gutter is three or more lines in a row whose leading numbers count up."""
    marks = [_GUTTER.match(line) for line in lines]
    numbers = [int(mark[1]) if mark else -2 for mark in marks]
    result = list(lines)
    for first in range(len(lines) - 2):
        if numbers[first] + 2 == numbers[first + 1] + 1 == numbers[first + 2]:
            for index in range(first, first + 3):
                if mark := marks[index]:
                    result[index] = " " * mark.end() + lines[index][mark.end() :]
    return result


def with_cuda_keywords(code: str) -> str:
    """Puts back the underscores of `__global__`, `__shared__` and `__syncthreads`."""
    code = _BOLD.sub(lambda word: f"__{word[1] or word[2] or word[3]}__", code)
    for _ in range(2):  # `host device` has two in a row
        code = _BARE.sub(r"\1__\2__", code).replace("host __device__", "__host__ __device__")
    return _BARRIERS.sub(r"__\1", code)
