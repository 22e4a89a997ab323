"""Comments that silence findings.

`// inspector: ignore` covers its own line or, alone on a line, the next line of code. `ignore-file` covers
the file. Either may list codes, as `ignore[lockstep-deadlock, plain-update]`. Of the errors, only those
that a run showed can be silenced. A project's settings silence codes in all its files.
"""

import re
from collections.abc import Iterable

from inspector.frontend.lexical import COMMENT, LITERAL, Lines
from inspector.model.finding import Finding
from inspector.model.source import Source

_COMMENTS = re.compile(rf"(?P<comment>{COMMENT})|{LITERAL}")
_REQUEST = re.compile(r"inspector:\s*ignore(?P<file>-file)?\b(?:\s*[\[(](?P<codes>[^\])]*)[\])])?")
_BEFORE_CODE = re.compile(rf"(?:\s|{COMMENT})*")
_EVERY_CODE = "*"


def comment_for(code: str) -> str:
    return f"// inspector: ignore[{code}]"


def without_silenced(findings: Iterable[Finding], source: Source) -> list[Finding]:
    texts = source.files
    silenced: dict[str, set[tuple[int | None, str]]] = {}
    kept = []
    for finding in findings:
        if finding.file not in silenced:
            silenced[finding.file] = _requests(texts.get(finding.file, ""))
            silenced[finding.file].update((None, code) for code in source.project.ignore)
        covering = {(line, code) for line in (finding.line, None) for code in (finding.code, _EVERY_CODE)}
        if (finding.severity == "error" and not finding.observed) or silenced[finding.file].isdisjoint(
            covering
        ):
            kept.append(finding)
    return kept


def _requests(text: str) -> set[tuple[int | None, str]]:
    """Returns the lines and codes that a file's comments silence. No line means the whole file."""
    if "inspector:" not in text:
        return set()
    lines = Lines(text)
    found: set[tuple[int | None, str]] = set()
    for comment in _COMMENTS.finditer(text):
        if not (request := _REQUEST.search(comment["comment"] or "")):
            continue
        line, column = lines.position(comment.start())
        if not lines.line(line)[: column - 1].strip() and (gap := _BEFORE_CODE.match(text, comment.end())):
            line = lines.position(gap.end())[0]
        codes = re.findall(r"[\w-]+", request["codes"] or "") or [_EVERY_CODE]
        found.update((None if request["file"] else line, code) for code in codes)
    return found
