"""Finds the one bracket behind the many errors that a compiler gives for a file that does not balance."""

import re
from typing import NamedTuple

import regex

from inspector.explain.code import Code, Place
from inspector.frontend.parse import COMMENT, LITERAL
from inspector.model.finding import Finding
from inspector.model.units import counted

CODE = "unbalanced-bracket"

_TOKEN = regex.compile(rf"""R"(\w{{0,16}})\([\s\S]*?\)\1"|{COMMENT}|{LITERAL}|(?P<bracket>[][(){{}}])""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_SYNTAX_ERROR = re.compile(r"\bexpected\b|extraneous closing")


class _Imbalance(NamedTuple):
    place: Place
    message: str
    because: str
    fix: str
    #: The compiler's errors from here on may all come of it.
    start: Place


def with_bracket_error(findings: list[Finding], code: Code) -> list[Finding]:
    """One error in place of those that follow from it. Raises TooComplex."""
    errors = [each for each in findings if each.code == "compiler" and each.severity == "error"]
    if not any(_SYNTAX_ERROR.search(error.message) for error in errors) or not (found := _imbalance(code)):
        return findings
    start = found.start
    echoes = [e for e in errors if e.file != start.file or e.line is None or e.line >= start.line]
    if start.file == code.source.name:
        echoes = [error for error in echoes if error.file == start.file]
    if not echoes:
        return findings
    clearest = max(echoes, key=lambda error: ("}" in error.message, "expected" in error.message))
    said = f"The compiler says: {clearest.message}."
    if len(echoes) > 1:
        said += f" Its log has {counted(len(echoes) - 1, 'more error')}, which may all follow from this."
    error = Finding(
        code=CODE,
        severity="error",
        file=found.place.file,
        line=found.place.line,
        column=found.place.column,
        message=found.message,
        explanation=f"{found.because} {said}",
        fix=found.fix,
    )
    return [error, *(each for each in findings if each not in echoes)]


def _imbalance(code: Code) -> _Imbalance | None:
    text = code.text
    opened: list[int] = []
    #: Each pair of braces whose lines are not indented alike, since the last outermost declaration ended.
    misaligned: list[tuple[int, int]] = []
    outermost = 0
    for token in _TOKEN.finditer(text):
        bracket, at = token["bracket"], token.start()
        if not bracket:
            continue
        if bracket in _CLOSERS:
            if not opened and not _indent(code, at):
                outermost, misaligned = at, []
            opened.append(at)
        elif not opened or (bracket != "}" and text[opened[-1]] == "{"):
            return _extra(code, at, [closer for _, closer in misaligned if bracket == "}"], outermost)
        elif _CLOSERS[text[opened[-1]]] != bracket:
            return _unclosed(code, opened[-1], opened[0], f"The next closing bracket is a `{bracket}`.")
        elif bracket == "}" and _starts_line(code, at) and _indent(code, at) != _indent(code, opened[-1]):
            misaligned.append((opened.pop(), at))
        else:
            opened.pop()
    if not opened:
        return None
    for opener, closer in misaligned:
        if opener > opened[-1] and _indent(code, closer) < _indent(code, opener):
            line = code.place_at(closer).line
            return _unclosed(
                code, opener, opened[-1], f"By its indentation, the `}}` on line {line} closes an outer one."
            )
    return _unclosed(code, opened[-1], opened[-1], "The file ends first.")


def _unclosed(code: Code, opener: int, outermost: int, because: str) -> _Imbalance:
    bracket = code.text[opener]
    fix = f"Add the `{_CLOSERS[bracket]}` where it should end."
    message = f"This `{bracket}` is never closed"
    return _Imbalance(code.place_at(opener), message, because, fix, code.place_at(outermost))


def _extra(code: Code, closer: int, suspects: list[int], outermost: int) -> _Imbalance:
    at = suspects[0] if suspects else closer
    bracket = code.text[at]
    opener = next(each for each, its_closer in _CLOSERS.items() if its_closer == bracket)
    return _Imbalance(
        code.place_at(at),
        f"This `{bracket}` has no `{opener}` to close",
        "There is one closing bracket too many.",
        f"Remove it, or add the `{opener}` that is missing before it.",
        code.place_at(min(outermost, at)),
    )


def _starts_line(code: Code, offset: int) -> bool:
    return code.place_at(offset).column == _indent(code, offset) + 1


def _indent(code: Code, offset: int) -> int:
    place = code.place_at(offset)
    lines = code.lines(place.file)
    start = lines.offset(place.line)
    head = lines.text[start : start + min(place.column, 200)]
    return len(head) - len(head.lstrip())
