"""Non-breaking spaces, curly quotes and dashes that came with code from a web page or a document."""

import re
import unicodedata
from collections.abc import Iterator

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.explain.lookalikes import LOOKALIKE, plain_form
from inspector.frontend.lexical import COMMENT, LITERAL, Lines
from inspector.model.finding import Finding
from inspector.model.units import listed

# Between curly quotes lies a string, which stays as it is but for its quotes.
_SCAN = re.compile(
    rf"(?P<string>[“”„][^\"“”\n]*[\"“”]|\"[^\"“”\n]*[“”](?=[^\"\n]*$))|{COMMENT}|{LITERAL}"
    rf"|(?P<stray>{LOOKALIKE.pattern})",
    re.MULTILINE,
)
_BECAUSE = (
    "Web pages and word processors put such characters in place of plain ones, "
    "and compilers do not read them."
)


def _offsets(text: str) -> Iterator[int]:
    for match in _SCAN.finditer(text):
        if match.lastgroup:
            yield from (at for at in {match.start(), match.end() - 1} if LOOKALIKE.match(text, at))


def predict(context: Context) -> Iterator[Diagnosis]:
    """One for each file, whose fix mends them all."""
    for file, text in context.unit.source.files.items():
        offsets = [] if text.isascii() or not LOOKALIKE.search(text) else sorted(_offsets(text))
        if not offsets:
            continue
        in_file = Lines(text)
        places = [in_file.span(file, at, at + 1) for at in offsets]
        names = [
            f"{_name(character)} (U+{ord(character):04X})"
            for character in dict.fromkeys(text[at] for at in offsets)
        ]
        lines = [str(line) for line in dict.fromkeys(place.line for place in places)]
        where = f"line {lines[0]}" if len(lines) == 1 else f"lines {listed(lines)}"
        yield Diagnosis(
            f"The code has characters that only look right: {listed(names[:5])}",
            f"{_BECAUSE} They are on {where if len(lines) <= 8 else f'{len(lines):,} lines'}.",
            "Replace them with plain spaces, quotes and signs.",
            [place.replaced_by(plain_form(text, at)) for place, at in zip(places, offsets, strict=True)],
            places[0],
            "warning",
            related=[place.related("Another such character") for place in places[1:9]],
        )


def _name(character: str) -> str:
    if character in "“”‘’":
        return "curly quote"
    return unicodedata.name(character).lower().replace("no-break", "non-breaking")


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis | None:
    if not context.pasted:
        return None
    return Diagnosis(
        "The file has a character that only looks right, such as a non-breaking space or a curly quote",
        _BECAUSE,
        "Run `inspector build --fix FILE`, or type that line again.",
    )


CAUSE = Cause(
    "lookalike-character",
    "Non-breaking spaces, curly quotes or dashes pasted from a web page",
    wording=(r"unrecognized token|stray '\\\d{3}' in program|non-ASCII characters are not allowed"),
    of_message=_of_message,
    predict=predict,
    silent=True,
)
