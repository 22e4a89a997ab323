"""A compiler's log as findings, each on its line of the user's own files."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from inspector.building.wordings import Topic, topics_of
from inspector.model.finding import Finding, RelatedPlace, Severity
from inspector.model.units import counted

MAX_FINDINGS = 200

_LEVEL = r"(?P<level>(?:catastrophic |fatal |internal |command-line )?error|warning|fatal|note|remark)"
_FORMS = [
    re.compile(pattern.replace("LEVEL", _LEVEL), re.IGNORECASE)
    for pattern in (
        # ptxas's lines are of the PTX, which the user has not seen.
        r"(?:ptxas|nvlink|nvcc|nvrtc|cicc|clang\S*)\b(?: [^;]{0,300};|:)? *LEVEL *: *(?P<message>.*)",
        # PoCL
        r"LEVEL: (?P<file>.{1,1000}?):(?P<line>\d{1,9}):(?P<column>\d{1,9})"
        r"(?: <Spelling=[^>]*>)?: (?P<message>.*)",
        # NVRTC and nvcc
        r"(?P<file>\S.{0,1000}?)\((?P<line>\d{1,9})\): LEVEL(?: #\d+(?:-D)?| C\d+)?: (?P<message>.*)",
        # clang, gcc and most OpenCL drivers
        r"(?P<file>\S.{0,1000}?):(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?: LEVEL: (?P<message>.*)",
        # AMD's older drivers
        r'"(?P<file>[^"]{1,1000})", line (?P<line>\d{1,9}): LEVEL: (?P<message>.*)',
        r"(?:At end of source: |<[\w -]+>: )?LEVEL(?: #\d+(?:-D)?)? *: (?P<message>.*)",
    )
]
_TYPES = re.compile(r"\s*(?:operand|argument|object) types? (?:are|is):")
_CARET = re.compile(r"[ \t]*\^\s*$")
_INSTANTIATED = re.compile(r"at line (\d{1,9})(?: of (.+?))?\s*$")
_TOKEN = re.compile(r"\w+|\S")
_MOST_RELATED = 10


@dataclass
class LogEntry:
    """One error or warning, as the compiler wrote it."""

    severity: Severity
    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    at_end_of_source: bool = False
    #: The lines under it, and the places that led to it: instantiations and notes.
    details: list[str] = field(default_factory=list)
    trail: list[RelatedPlace] = field(default_factory=list)

    @cached_property
    def topics(self) -> dict[Topic, str]:
        return topics_of(self.message)


class Diagnostic(NamedTuple):
    """A log's entry, and the finding that shows it to the user."""

    finding: Finding
    entry: LogEntry
    #: The compiler reports it in a header that is not the user's.
    is_in_library: bool = False


def entry_for(finding: Finding, diagnostics: Sequence[Diagnostic]) -> LogEntry | None:
    return next((each.entry for each in diagnostics if each.finding == finding), None)


def entries_in(log: str) -> list[LogEntry]:
    found: list[LogEntry] = []
    for line in log.split("\n"):
        match = next(filter(None, (form.match(line[:4000]) for form in _FORMS)), None)
        parts = match.groupdict() if match else {}
        level = parts.get("level", "").lower()
        if level and level not in ("note", "remark"):
            number, column = (int(parts[key]) if parts.get(key) else None for key in ("line", "column"))
            severity: Severity = "warning" if level == "warning" else "error"
            message, at_end = parts["message"].strip(), line.startswith("At end of source")
            found.append(LogEntry(severity, message, parts.get("file"), number, column, at_end))
        elif found and level and parts.get("line"):
            found[-1].trail.append(
                RelatedPlace(file=parts["file"], line=int(parts["line"]), message=parts["message"].strip())
            )
        elif found and line[:1].isspace():
            last = found[-1]
            last.details.append(line)
            if place := _INSTANTIATED.search(line[-1100:]):
                previous = last.trail[-1].file if last.trail else last.file or ""
                message = "The template is instantiated here"
                last.trail.append(
                    RelatedPlace(file=place[2] or previous, line=int(place[1]), message=message)
                )
    return [entry for entry in found if "noise" not in entry.topics]


def read_log(log: str, ok: bool, name: str, files: Mapping[str, str]) -> list[Diagnostic]:
    """`files` are the user's, as they were written. A failed build always gets an error."""
    lines = {file: text.split("\n") for file, text in files.items()} if log else {}
    unique = {
        (placed.finding.file, placed.finding.line, placed.finding.column, placed.finding.message): placed
        for entry in entries_in(log)
        for placed in _placed(entry, name, lines)
    }
    ordered = sorted(unique.values(), key=lambda each: each.finding.severity != "error")
    diagnostics = ordered[:MAX_FINDINGS]
    diagnostics += [
        Diagnostic(note, LogEntry("note", "")) for note in _left_out([d.finding for d in ordered], name)
    ]
    if not ok and not any(each.finding.severity == "error" for each in diagnostics):
        # PoCL's linker gives its reason on the line after a heading.
        said = re.sub(r":\s*\n", ": ", log.strip(), count=1).partition("\n")[0].strip()[:500]
        message = said or "The compiler failed and gave no reason"
        failure = Finding(code="compiler", severity="error", file=name, message=message)
        diagnostics.insert(0, Diagnostic(failure, LogEntry("error", said)))
    return diagnostics


def gravest(findings: list[Finding], file: str) -> list[Finding]:
    """At most MAX_FINDINGS, errors first, and then a note that counts the rest."""
    ordered = sorted(findings, key=lambda finding: finding.severity != "error")
    return [*ordered[:MAX_FINDINGS], *_left_out(ordered, file)]


def _left_out(ordered: list[Finding], file: str) -> Iterator[Finding]:
    if rest := Counter(finding.severity for finding in ordered[MAX_FINDINGS:]):
        counts = " and ".join(counted(count, f"more {severity}") for severity, count in rest.items())
        yield Finding(
            code="left-out", severity="note", file=file, message=f"Not shown: {counts} of the compiler"
        )


def _placed(entry: LogEntry, name: str, lines: dict[str, list[str]]) -> Iterator[Diagnostic]:
    file, line, column, explanation = entry.file or name, entry.line, entry.column, None
    if file not in lines and re.fullmatch(
        r"<(?:kernel|source|stdin)>|program_source|\d|.*(?:temp|OCL)\w*\.cl", file
    ):
        file = name  # a driver that ignores #line
    message, end, is_in_library = entry.message, None, False
    trail = [place for place in entry.trail if place.file in lines]
    if file in ("__nv_name_map", "--instantiate"):
        file, line, message = (
            name,
            None,
            f"A template that was named with --instantiate cannot be built: {message}",
        )
    elif file not in lines:
        # A warning inside a library is not the user's to mend. An error goes on the line that led to it.
        if entry.severity != "error":
            return
        explanation = f"The compiler reports it at {file}:{line}."
        file, line = (trail[0].file, trail[0].line) if trail else (name, None)
        column, is_in_library = None, True
    elif entry.at_end_of_source:
        line = max((number for number, text in enumerate(lines[file], 1) if text.strip()), default=1)
    elif line and line <= len(lines[file]):
        written = lines[file][line - 1]
        column = _characters(written, column) if column else _caret_column(written, entry.details)
        # Compilers point at where a token starts.
        token = _TOKEN.match(written, column - 1) if column else None
        end = token.end() + 1 if token else column
    if types := [detail.strip() for detail in entry.details if _TYPES.match(detail)]:
        explanation = " ".join([*(f"The {line}." for line in types), *filter(None, [explanation])])
    finding = Finding(
        code="missing-header"
        if entry.severity == "error" and "missing-header" in entry.topics
        else "compiler",
        severity=entry.severity,
        file=file,
        line=line or None,
        column=column,
        end_line=line if end else None,
        end_column=end,
        message=message,
        explanation=explanation,
        related=[place for place in trail if (place.file, place.line) != (file, line)][:_MOST_RELATED],
    )
    yield Diagnostic(finding, entry, is_in_library)


def _characters(written: str, column: int) -> int:
    """Compilers count columns in bytes."""
    return len(written.encode()[: column - 1].decode(errors="ignore")) + 1


def _caret_column(written: str, details: list[str]) -> int | None:
    """NVRTC and nvcc echo the line with a caret under it. nvcc's echo has its macros expanded."""
    index = next((i for i, detail in enumerate(details) if _CARET.match(detail)), 0)
    if not index:
        return None
    place = _characters(details[index - 1], details[index].index("^") + 1) - 1
    before, after = details[index - 1][:place].lstrip(), details[index - 1][place:].rstrip()
    if after and written.rstrip().endswith(after):
        return len(written.rstrip()) - len(after) + 1
    if written.lstrip().startswith(before):
        return len(written) - len(written.lstrip()) + len(before) + 1
    word = re.match(r"\w+", after)
    found = word and re.search(rf"\b{word[0]}\b", written)
    return found.start() + 1 if found else None
