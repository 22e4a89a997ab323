"""C as text, before any parsing: comments, literals, words and lines."""

import re
from bisect import bisect_right

import regex

from inspector.model.finding import Span

#: Comments and literals, for patterns that must step over them. Unclosed ones end where a compiler's would.
COMMENT = r"//(?:\\\n|[^\n])*|/\*[\s\S]*?(?:\*/|\Z)"
LITERAL = (
    r"""\bR"(?:\([\s\S]*?(?:\)"|\Z)|\w{1,16}\([\s\S]*?(?:\)\w{1,16}"|\Z))"""
    r"""|"(?:\\[\s\S]|[^"\\\n])*"?|'(?:\\.|[^'\\\n]){1,8}\'"""
)
#: With its continuation lines. It needs MULTILINE.
DIRECTIVE = r"^[ \t]*\#(?:\\\n|[^\n])*"

_COMMENT_OR_LITERAL = regex.compile(rf"(?P<comment>{COMMENT})|{LITERAL}")
_OPENING = re.compile(rf"(?:\s|\\\n|{COMMENT})*+\(")
_PARENTHESES = re.compile(rf"""(?=[()/"'R])(?:(?P<open>\()|(?P<close>\))|{LITERAL}|{COMMENT})""")
_WORD = regex.compile(r"\b[A-Za-z_]\w*")


class Lines:
    """Converts between offsets, and lines and columns that count from 1."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.starts = [0, *map(re.Match.end, re.finditer("\n", text))]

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

    def span(self, file: str, start: int, end: int) -> Span:
        return Span(file, *self.position(start), *self.position(end))


def blank(text: str) -> str:
    """Spaces in place of everything but the line ends."""
    return "\n".join([" " * len(line) for line in text.split("\n")])


def without_comments(text: str) -> str:
    """The length stays the same. A comment that runs over several lines of a directive still joins them."""

    def blanked(match: regex.Match[str]) -> str:
        if not match["comment"]:
            return match[0]
        return "\\\n".join(blank(part) for part in match[0].split("\\\n"))

    return _COMMENT_OR_LITERAL.sub(blanked, text)


def without_literals(code: str) -> str:
    """Comments go too, and the result is shorter."""
    return _COMMENT_OR_LITERAL.sub(" ", code)


def after_parentheses(text: str, start: int, longest: int | None = 4000) -> int:
    """The end of the parentheses that come next after `start`, or `start` itself where none do.

    With no limit on their length, those that are never closed take in the rest of the text.
    """
    if not _OPENING.match(text, start):
        return start
    depth = 0
    for match in _PARENTHESES.finditer(text, start, start + (longest or len(text))):
        depth += (match.lastgroup == "open") - (match.lastgroup == "close")
        if depth == 0 and match.lastgroup:
            return match.end()
    return start if longest else len(text)


def words_in(code: str) -> set[str]:
    return set(_WORD.findall(without_literals(code)))


def split_arguments(text: str) -> list[str]:
    """Splits at the commas that are outside all brackets, angle brackets included."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "<([{") - (character in ">)]}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts] if text.strip() else []
