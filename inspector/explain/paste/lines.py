"""Tells each line of a paste as code, prose or a tool's output. No parser helps: the code is in pieces."""

import re
from enum import Enum, auto
from typing import NamedTuple

from inspector.frontend.lexical import LITERAL


class LineKind(Enum):
    BLANK = auto()
    CODE = auto()
    #: Code if it stands among code, and otherwise prose: `else`, `f(x)`, `, int n`, `...`
    EITHER = auto()
    PROSE = auto()
    OUTPUT = auto()


class Line(NamedTuple):
    kind: LineKind
    #: The line with all that is not code blanked.
    code: str = ""


#: A longer line is a log or a paragraph, unless it is code run together.
_LONGEST = 20_000
_TYPE_WORDS = """auto bool case char class const constant constexpr device do double else enum explicit extern
    float global goto half host inline int kernel local long namespace new operator private register restrict
    return shared short signed static struct template typedef typename uchar uint ulong union unsigned ushort
    using virtual void volatile"""
_KEYWORDS = frozenset(_TYPE_WORDS.split())
_OUTPUT = re.compile(
    r"^\W{0,4}(?:\d+> *)?(?:(?:ptxas|nvcc|nvlink|nvrtc)\b.{0,60}:|(?:fatal )?(?:error|warning|note)\b"
    r"(?: #[\w-]+)? ?:"
    r"|argument types are|={6,} \w|\d+ bytes stack frame|\d+ errors? (?:detected|generated))"
    r"|(?:\(\d+(?:, ?\d+)?\) ?|:\d+|line \d+): *(?:fatal |catastrophic )?(?:error|warning|note)\b",
    re.IGNORECASE,
)
_DIRECTIVE = re.compile(
    r"\s*#\s*(?:include\s*[<\"]|(?:define|undef|ifn?def|if|elif|pragma|error|warning|line)\b|(?:else"
    r"|endif)\b)"
)
_QUIET = re.compile(rf"(?<!:)//.*|/\*.*?(?:\*/|$)|{LITERAL}")
_WORDS = re.compile(r"\b[A-Za-z][\w']*(?: +[A-Za-z][\w']*)+")
_PUNCTUATED = re.compile(r"[A-Za-z]{2}[.!] +[A-Z][a-z]* |\?\s*$|[a-z]{2}[.!]\s*$|https?://|\w'[a-z]{1,2} |`")
_STATEMENT = re.compile(
    r"[;{}]\s*\\?$|^\s*[{}]|^\s*(?:if|for|while|switch) *\(|^\s*_*(?:global__|device__|kernel void)"
)
_SENTENCE_END = re.compile(r"[a-z] ?:$")
_LABEL = re.compile(r"\s*(?:case\b.*|default|public|private|protected|\w+_\w+) ?:$")
_ELLIPSIS = re.compile(r"^\s*[\[<(]? *\.{2,}.{0,60}$")
_CODE_IN_PROSE = re.compile(
    r"`(?P<quoted>[^`]*[;{}][^`]*|(?:while|do|if)\b[^`]*\([^`]*)`"
    r"|(?:: *|(?=__(?:global__|device__|kernel)\b)|(?=\b(?:while|for|if) ?\())(?P<rest>[^:]*\(.*[;{}]\s*)$"
)


def classify(text: str) -> list[Line]:
    result: list[Line] = []
    in_comment = continued = False
    for line in text.split("\n"):
        if in_comment or continued:
            result.append(Line(LineKind.CODE, line))
        else:
            result.append(_classify(line) if len(line) <= _LONGEST else Line(LineKind.PROSE))
        is_code = result[-1].kind in (LineKind.CODE, LineKind.EITHER)
        if is_code and ("/*" in line or "*/" in line):
            in_comment = line.split("//")[0].rfind("/*") > line.rfind("*/")
        continued = is_code and line.endswith("\\")
    return _without_echoes(result, text.split("\n"))


def without_code(text: str, lines: list[Line]) -> str:
    """The text in which to look for messages. Of code it keeps the comments, where people quote them too."""
    return "\n".join(
        written.partition("//")[2] if line.kind is LineKind.CODE and line.code == written else written
        for written, line in zip(text.split("\n"), lines, strict=True)
    )


def _classify(line: str) -> Line:
    if not line.strip():
        return Line(LineKind.BLANK)
    if _DIRECTIVE.match(line):
        return Line(LineKind.CODE, line)
    bare = _QUIET.sub(lambda match: "" if match[0][0] == "/" else '""', line).rstrip()
    if bare and _OUTPUT.search(line[:400]) and not _STATEMENT.search(bare):
        return Line(LineKind.OUTPUT)
    if _ELLIPSIS.match(line) and not _STATEMENT.search(bare):
        return Line(LineKind.EITHER)
    if not _reads_as_prose(bare):
        return Line(LineKind.CODE if _STATEMENT.search(bare) else LineKind.EITHER, line)
    inner = _CODE_IN_PROSE.search(line[:2000])
    if inner and inner.lastgroup and not _reads_as_prose(_QUIET.sub("", inner[inner.lastgroup])):
        return Line(LineKind.CODE, " " * inner.start(inner.lastgroup) + inner[inner.lastgroup])
    return Line(LineKind.PROSE)


def _reads_as_prose(bare: str) -> bool:
    """C never has three plain names in a row, nor a sentence's punctuation."""
    if _PUNCTUATED.search(bare) or (_SENTENCE_END.search(bare) and not _LABEL.match(bare)):
        return True
    if re.match(r"\s*[A-Za-z][a-z ]*: (?!\d+;).*[;{]$", bare) and not re.match(
        r"\s*(?:case|default|struct|class)\b", bare
    ):
        return True
    return any(
        sum(word not in _KEYWORDS and "_" not in word and not word[1:].isupper() for word in run.split()) >= 3
        for run in _WORDS.findall(bare)
    )


def _without_echoes(lines: list[Line], texts: list[str]) -> list[Line]:
    """Compilers repeat the faulty line above a caret. That is output, and no part of the user's code."""
    for index, text in enumerate(texts):
        if index and re.fullmatch(r"[\s|~]*\^[~\s]*", text[:400]):
            lines[index - 1] = lines[index] = Line(LineKind.OUTPUT)
    return lines
