"""Gathers the code of a paste into pieces that can be checked, each on the lines where it was pasted."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from inspector.explain.paste.lines import Line, LineKind
from inspector.explain.paste.markup import with_cuda_keywords
from inspector.frontend.lexical import COMMENT, LITERAL
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.device import Api
from inspector.model.source import Source

MAX_PIECES = 200
#: Remarks in the middle of a function do not end it, up to this many lines in a row.
_LONGEST_ASIDE = 3
_MOST_HEADS = 50
_QUIET = re.compile(f"{COMMENT}|{LITERAL}")
_HOLE = re.compile(r",? *(?<![\w.])\.{3,} *,?(?= *\))|(?<=\() *\.{3,} *,|(?<![\w.])\.{3,}")
_NO_RETURN_TYPE = re.compile(
    r"^([ \t]*(?:__global__ +|__device__ +|(?:__)?kernel +)?)"
    r"(?=(?!(?:if|for|while|switch|catch|__\w+)\b)[a-z]\w* *\([^(){};]*\)\s*\{)",
    re.MULTILINE,
)
_NO_SEMICOLON = re.compile(
    r"^([ \t]*(?!for\b|if\b|while\b)[\w*][\w \[\].>*-]*[-+*/|&^]?=[^=;{}\n/]*[\w\])])(?=[ \t]*"
    r"(?://.*)?\n\s*[\w}])",
    re.MULTILINE,
)
_KERNEL_HEAD = re.compile(r"\s*_*(?:global|device|kernel)_* +\w+ +\w+ *\(")
_REPEATABLE = ("namespace", "alias")


class Fragment(NamedTuple):
    #: Begins with as many line ends as there were lines before it.
    text: str
    #: Nothing was left out of it or mended in it, so a compiler's complaints about it are the user's.
    intact: bool


def fragments(lines: list[Line], api: Api) -> list[Fragment]:
    """Pieces that define different things belong together: a helper, some prose, and then its kernel.

    A piece that defines something again is another version, and a piece that is quoted again is dropped.
    """
    result: list[Fragment] = []
    seen: set[str] = set()
    defined: set[str] | None = None
    for first, last in islice(_runs(lines), MAX_PIECES):
        pasted = "\n".join(line.code for line in lines[first : last + 1])
        squeezed = "".join(pasted.split())
        if squeezed in seen:
            continue
        seen.add(squeezed)
        restored = with_cuda_keywords(pasted) if api == "cuda" else pasted
        code = _mended(restored)
        intact = code == restored and all(
            line.code or line.kind is LineKind.BLANK for line in lines[first:last]
        )
        names = _defined_names(code, api)
        if names is not None and defined is not None and names.isdisjoint(defined):
            before = result.pop()
            gap = "\n" * (first - before.text.count("\n"))
            result.append(Fragment(before.text + gap + code, intact and before.intact))
            defined |= names
        else:
            result.append(Fragment("\n" * first + code, intact))
            defined = names
    return result


def is_cut_short(lines: list[Line]) -> bool:
    return len(lines) > MAX_PIECES and next(islice(_runs(lines), MAX_PIECES, None), None) is not None


def _runs(lines: list[Line]) -> Iterator[tuple[int, int]]:
    """The first and last index of each stretch of code."""
    start = 0
    while start < len(lines):
        if lines[start].kind is LineKind.CODE or _opens_code(lines, start):
            end = _end_of_run(lines, start)
            yield start, end
            start = end
        start += 1


def _opens_code(lines: list[Line], index: int) -> bool:
    """A function's head may stand on a line of its own, before its brace."""
    if lines[index].kind is not LineKind.EITHER or not re.search(
        r"\(|^\s*(?:template|struct|class|do)\b", lines[index].code
    ):
        return False
    if re.match(r"\s*[\w.]*(?:atom|_sync)\w* *\(.*\)\s*$", lines[index].code):
        return True
    following = (line for line in lines[index + 1 : index + 30] if line.kind is not LineKind.BLANK)
    for line in following:
        if line.kind is not LineKind.EITHER or not re.search(r"[(),]", line.code):
            return line.kind is LineKind.CODE
    return False


def _end_of_run(lines: list[Line], start: int) -> int:
    end = start
    braces = brackets = aside = 0
    for index in range(start, len(lines)):
        line = lines[index]
        if line.kind is LineKind.BLANK:
            continue
        if aside and _KERNEL_HEAD.match(line.code):
            break  # the piece before it lost its closing braces
        among_code = braces > 0 or brackets > 0 or not re.fullmatch(r"[\w\s,'-]*", line.code)
        if (
            line.kind is LineKind.CODE
            or index == start
            or (line.kind is LineKind.EITHER and not aside and among_code)
        ):
            bare = _QUIET.sub("", line.code)
            braces += bare.count("{") - bare.count("}")
            brackets += bare.count("(") - bare.count(")")
            if line.kind is LineKind.CODE or braces > 0 or "(" in bare or ")" in bare:
                end = index
            aside = 0
        elif line.kind is LineKind.EITHER and _continues(lines, index):
            continue
        elif braces > 0 and aside < _LONGEST_ASIDE and line.kind is not LineKind.OUTPUT:
            aside += 1
        else:
            break
    return end


def _continues(lines: list[Line], index: int) -> bool:
    """A bare word before more code, such as `else` or a return type, or a gap that the writer left."""
    words = lines[index].code.split()
    return not words or all(
        re.fullmatch(r"else|do|void|int|float|static|inline|struct|\w*_\w*", w) for w in words
    )


def _mended(code: str) -> str:
    """Fills in what people leave out when they abridge: return types, semicolons and closing brackets."""
    code = _NO_SEMICOLON.sub(r"\1;", _HOLE.sub(_fill, code))
    code = _NO_RETURN_TYPE.sub(_with_return_type, code, count=_MOST_HEADS)
    bare = _QUIET.sub("", code)
    closing = ")" * (bare.count("(") - bare.count(")"))
    if (bare + closing).rstrip().endswith(")") and not bare.rstrip().rpartition("\n")[2].lstrip().startswith(
        "#"
    ):
        closing += ";"
    closing += "}" * (bare.count("{") - bare.count("}"))
    if closing:
        code = re.sub(r"//[^\n]*\Z", "", code) + closing
    return code


def _fill(hole: re.Match[str]) -> str:
    """What was left out is blanked, or named where a value is needed."""
    before = hole.string[max(hole.start() - 200, 0) : hole.start()].rstrip()
    if re.search(r"(?:typename|class|sizeof|&&)$|#\s*define[^\n]*$", before):
        return hole[0]
    needs_value = re.search(r"(?:[=\[+<>]|\b(?:if|while) *\()$", before)
    return "etc" if needs_value else " " * len(hole[0])


def _with_return_type(head: re.Match[str]) -> str:
    before = _QUIET.sub("", head.string[: head.start()])
    outermost = before.count("{") == before.count("}")
    typed_above = re.search(r"^\s*[^#\s][^\n]*[\w*>]\s*\Z", before[-200:].rstrip().rpartition("\n")[2])
    return f"{head[1]}void " if outermost and not typed_above else head[0]


def _defined_names(code: str, api: Api) -> set[str] | None:
    """None for bare statements, which belong to no other piece."""
    unit = TranslationUnit(Source(name="", text=code, api=api), Target(api), fragment=True)
    if not unit.is_readable or any(
        each.is_statement and not each.is_declaration for each in unit.syntax.parts
    ):
        return None
    return {
        name for each in unit.syntax.parts if (name := each.declared_name) and each.kind not in _REPEATABLE
    }
