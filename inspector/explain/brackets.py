"""Finds the one bracket behind the many errors that a compiler gives for a file that does not balance."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from inspector.building.diagnostics import Diagnostic, entry_for
from inspector.building.wordings import Topic
from inspector.frontend.lexical import COMMENT, LITERAL
from inspector.frontend.source_map import SourceMap
from inspector.frontend.unit import TranslationUnit
from inspector.model.finding import Finding, RelatedPlace, Span
from inspector.model.units import counted

_TOKEN = regex.compile(rf"{COMMENT}|{LITERAL}|(?P<bracket>[][(){{}}])")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class _Imbalance(NamedTuple):
    span: Span
    message: str
    because: str
    fix: str
    #: The compiler's errors from here on may all come of it.
    start: Span
    related: tuple[RelatedPlace, ...] = ()


def with_bracket_error(
    findings: list[Finding], diagnostics: Sequence[Diagnostic], unit: TranslationUnit
) -> list[Finding]:
    """One error in place of those that follow from it. Raises TooComplex."""

    def is_about(topic: Topic, error: Finding) -> bool:
        return (entry := entry_for(error, diagnostics)) is not None and topic in entry.topics

    errors = [each for each in findings if each.code == "compiler" and each.severity == "error"]
    if not any(is_about("syntax", error) for error in errors) or not (found := _imbalance(unit.source_map)):
        return findings
    start = found.start
    echoes = [e for e in errors if e.file != start.file or e.line is None or e.line >= start.line]
    if start.file == unit.source.name:
        echoes = [error for error in echoes if error.file == start.file]
    if not echoes:
        return findings
    clearest = max(echoes, key=lambda error: (is_about("closing-brace", error), is_about("expected", error)))
    said = f"The compiler says: {clearest.message}."
    if len(echoes) > 1:
        said += f" Its log has {counted(len(echoes) - 1, 'more error')}, which may all follow from this."
    error = Finding(
        code="unbalanced-bracket",
        severity="error",
        file=found.span.file,
        message=found.message,
        explanation=f"{found.because} {said}",
        fix=found.fix,
        related=list(found.related),
    ).at(found.span)
    return [error, *(each for each in findings if each not in echoes)]


def _imbalance(code: SourceMap) -> _Imbalance | None:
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
            outer = _character(code, closer)
            because = f"By its indentation, the `}}` on line {outer.line} closes an outer one."
            related = (outer.related("This seems to close an outer brace"),)
            return _unclosed(code, opener, opened[-1], because)._replace(related=related)
    return _unclosed(code, opened[-1], opened[-1], "The file ends first.")


def _unclosed(code: SourceMap, opener: int, outermost: int, because: str) -> _Imbalance:
    bracket = code.text[opener]
    fix = f"Add the `{_CLOSERS[bracket]}` where it should end."
    message = f"This `{bracket}` is never closed"
    return _Imbalance(_character(code, opener), message, because, fix, _character(code, outermost))


def _extra(code: SourceMap, closer: int, suspects: list[int], outermost: int) -> _Imbalance:
    at = suspects[0] if suspects else closer
    bracket = code.text[at]
    opener = next(each for each, its_closer in _CLOSERS.items() if its_closer == bracket)
    return _Imbalance(
        _character(code, at),
        f"This `{bracket}` has no `{opener}` to close",
        "There is one closing bracket too many.",
        f"Remove it, or add the `{opener}` that is missing before it.",
        _character(code, min(outermost, at)),
    )


def _starts_line(code: SourceMap, offset: int) -> bool:
    return _character(code, offset).column == _indent(code, offset) + 1


def _indent(code: SourceMap, offset: int) -> int:
    place = _character(code, offset)
    lines = code.lines(place.file)
    start = lines.offset(place.line)
    head = lines.text[start : start + min(place.column, 200)]
    return len(head) - len(head.lstrip())


def _character(code: SourceMap, offset: int) -> Span:
    return code.span(offset, offset + 1)
