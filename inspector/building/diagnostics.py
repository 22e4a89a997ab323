"""A compiler's log as findings, each on its line of the user's own files."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from inspector.model.finding import Finding, Severity
from inspector.model.units import counted

MAX_FINDINGS = 200
LEFT_OUT = "left-out"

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
# Recursion has a finding of its own, and the rest come of options that we add.
_NOISE = re.compile(
    r"Stack size for entry function|Support for offline compilation"
    r"|incompatible redefinition for option|overriding global option|is being ignored due to overriding"
)


@dataclass
class Diagnostic:
    severity: Severity
    message: str
    file: str | None
    line: int | None
    column: int | None
    at_end_of_source: bool
    #: The lines under it, and the places that led to it: instantiations and notes.
    details: list[str] = field(default_factory=list)
    trail: list[tuple[str, int]] = field(default_factory=list)


def diagnostics_in(log: str) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for line in log.split("\n"):
        match = next(filter(None, (form.match(line[:4000]) for form in _FORMS)), None)
        parts = match.groupdict() if match else {}
        level = parts.get("level", "").lower()
        if level and level not in ("note", "remark"):
            number, column = (int(parts[key]) if parts.get(key) else None for key in ("line", "column"))
            severity: Severity = "warning" if level == "warning" else "error"
            message, at_end = parts["message"].strip(), line.startswith("At end of source")
            found.append(Diagnostic(severity, message, parts.get("file"), number, column, at_end))
        elif found and level and parts.get("line"):
            found[-1].trail.append((parts["file"], int(parts["line"])))
        elif found and line[:1].isspace():
            last = found[-1]
            last.details.append(line)
            if place := _INSTANTIATED.search(line[-1100:]):
                previous = last.trail[-1][0] if last.trail else last.file or ""
                last.trail.append((place[2] or previous, int(place[1])))
    return [diagnostic for diagnostic in found if not _NOISE.search(diagnostic.message)]


def findings_from(log: str, ok: bool, name: str, files: Mapping[str, str]) -> list[Finding]:
    """`files` are the user's, as they were written. A failed build always has an error among its findings."""
    lines = {file: text.split("\n") for file, text in files.items()} if log else {}
    unique = {
        (finding.file, finding.line, finding.column, finding.message): finding
        for diagnostic in diagnostics_in(log)
        for finding in _finding(diagnostic, name, lines)
    }
    findings = gravest(list(unique.values()), name)
    if not ok and not any(finding.severity == "error" for finding in findings):
        message = next(
            (line for line in log.split("\n") if line.strip()), "The compiler failed and gave no reason"
        )
        findings.insert(
            0, Finding(code="compiler", severity="error", file=name, message=message.strip()[:500])
        )
    return findings


def gravest(findings: list[Finding], file: str) -> list[Finding]:
    """At most MAX_FINDINGS, errors first, and then a note that counts the rest."""
    ordered = sorted(findings, key=lambda finding: finding.severity != "error")
    if not (rest := Counter(finding.severity for finding in ordered[MAX_FINDINGS:])):
        return ordered
    counts = " and ".join(counted(count, f"more {severity}") for severity, count in rest.items())
    note = Finding(code=LEFT_OUT, severity="note", file=file, message=f"Not shown: {counts} of the compiler")
    return [*ordered[:MAX_FINDINGS], note]


def _finding(diagnostic: Diagnostic, name: str, lines: dict[str, list[str]]) -> Iterator[Finding]:
    file, line, column, explanation = diagnostic.file or name, diagnostic.line, diagnostic.column, None
    if file not in lines and re.fullmatch(
        r"<(?:kernel|source|stdin)>|program_source|\d|.*(?:temp|OCL)\w*\.cl", file
    ):
        file = name  # a driver that ignores #line
    message = diagnostic.message
    if file in ("__nv_name_map", "--instantiate"):
        file, line, message = (
            name,
            None,
            f"A template that was named with --instantiate cannot be built: {message}",
        )
    elif file not in lines:
        # A warning inside a library is not the user's to mend. An error goes on the line that led to it.
        if diagnostic.severity != "error":
            return
        explanation = f"The compiler reports it at {file}:{line}."
        file, line = next((place for place in diagnostic.trail if place[0] in lines), (name, None))
        column = None
    elif diagnostic.at_end_of_source:
        line = max((number for number, text in enumerate(lines[file], 1) if text.strip()), default=1)
    elif line and line <= len(lines[file]):
        written = lines[file][line - 1]
        column = _characters(written, column) if column else _caret_column(written, diagnostic.details)
    if types := [detail.strip() for detail in diagnostic.details if _TYPES.match(detail)]:
        explanation = " ".join([*(f"The {line}." for line in types), *filter(None, [explanation])])
    yield Finding(
        code="compiler",
        severity=diagnostic.severity,
        file=file,
        line=line or None,
        column=column,
        message=message,
        explanation=explanation,
    )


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
