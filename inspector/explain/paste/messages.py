"""Picks compilers' messages out of a paste, from a log or from within a sentence, and explains them."""

import re
from bisect import bisect_right

from msgspec.structs import replace

from inspector.building.diagnostics import Diagnostic, LogEntry, entries_in, gravest
from inspector.building.wordings import WORDINGS
from inspector.explain.causes import CAUSES
from inspector.explain.context import Context
from inspector.explain.diagnosis import diagnose
from inspector.explain.paste.lines import Line, LineKind, without_code
from inspector.frontend.lexical import Lines
from inspector.frontend.target import Target
from inspector.model.finding import Finding, Severity

_WORDINGS = [
    WORDINGS["undeclared"],
    WORDINGS["no-overload"],
    *(cause.wording for cause in CAUSES if cause.wording),
]
_PREFIX = re.compile(r"^\s*(?:\d+> *)?")
_SEVERITY = re.compile(r"^(?:error|warning) ?: *(?=\S)", re.IGNORECASE)
_SUMMARY = re.compile(
    r"MSB\d{4}|Ptx assembly aborted|exited with code|^CUDA error|^\W*[Ee]rror\W+(?:CL_|CUDA_ERROR_|cudaError)"
)
_LONGEST_LINE = 4000


def compiler_messages(text: str, lines: list[Line], target: Target, file: str) -> list[Finding]:
    """They stand on the paste's own lines, and keep in their words the place that the compiler gave."""
    written = [line[:_LONGEST_LINE] for line in without_code(text, lines).split("\n")]
    found: dict[int, list[tuple[str, Severity]]] = {}
    for number, (line, kind) in enumerate(zip(written, lines, strict=True), 1):
        bare = _PREFIX.sub("", line).strip()
        logged = entries_in(bare) if kind.kind is LineKind.OUTPUT else []
        if logged and not _SUMMARY.search(bare):
            found[number] = [(_SEVERITY.sub("", bare), logged[0].severity)]
    logged_lines = set(found)
    rest = Lines("\n".join("" if number in found else line for number, line in enumerate(written, 1)))
    for wording in _WORDINGS:
        for match in re.finditer(wording, rest.text):
            number = bisect_right(rest.starts, match.start())
            is_warning = re.search(r"warning\W{0,12}$", rest.text[max(match.start() - 20, 0) : match.start()])
            if len(found.setdefault(number, [])) < 10:
                found[number].append((match[0], "warning" if is_warning else "error"))
    findings = [
        Finding(code="compiler", severity=severity, file=file, line=number, message=message)
        for number in sorted(found)
        for message, severity in found[number]
    ]
    # A log repeats a header's messages for each file that includes it.
    findings = gravest(list({each.message: each for each in reversed(findings)}.values())[::-1], file)
    diagnostics = [
        Diagnostic(f, LogEntry(f.severity, f.message, details=[_under(f, written)])) for f in findings
    ]
    explained = diagnose(Context.of_paste(target, file), findings, diagnostics, "own")
    distinct = {(f.code, f.severity, f.explanation or f.message): f for f in reversed(explained)}
    return [
        f
        for f in reversed(distinct.values())
        if f.code != "compiler" or f.line in logged_lines or f.severity == "error"
    ]


def _under(finding: Finding, written: list[str]) -> str:
    """The rest of the message's line, and the lines after it up to the next message."""
    start = (finding.line or 1) - 1
    rest = "\n".join(written[start : start + 4]).partition(finding.message)[2]
    return finding.message + re.split(r"\berror\b", rest)[0]


def with_messages(findings: list[Finding], messages: list[Finding]) -> list[Finding]:
    """A fault that was found in the code takes the words of the message that it drew, and is told once."""
    result = list(findings)
    for message in messages:
        for index, finding in enumerate(findings):
            reasons = (finding.explanation, f"{finding.message}. {finding.explanation}")
            if message.code == finding.code != "compiler" and message.explanation in reasons:
                result[index] = replace(finding, message=message.message, explanation=message.explanation)
                break
        else:
            result.append(message)
    return result
