"""Turns what a rule reports into a finding, in the words of the source's language."""

import re
from functools import partial

from inspector.checks.facts.trace import Trace
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report
from inspector.frontend.target import Target
from inspector.model.finding import Finding

_OPENCL_WORDS = {
    "thread": "work-item",
    "block": "work-group",
    "shared memory": "local memory",
    "Thread": "Work-item",
    "Block": "Work-group",
    "Shared memory": "Local memory",
}
_TRANSLATED = re.compile(rf"`[^`]*`|\b({'|'.join(_OPENCL_WORDS)})(?=s?\b)")


def as_finding(code: str, report: Report, facts: KernelFacts, demo: str | None = None) -> Finding:
    """A mistake in a header is reported at the call in the main file that leads to it."""
    source_text, say, site = facts.source_text, partial(_in_own_words, facts.target), report.site
    node = next((each for each in site.call_chain() if source_text.in_main_file(each.node)), site).node
    span = source_text.span(node)
    where = [] if node == site.node else [f"This is on {source_text.line(site.node)}."]
    explanation = " ".join([report.explanation, *where, *_assumptions(report, facts.trace)])
    related = {source_text.span(other): text for other, text in report.related.items()}
    related.setdefault(source_text.span(site.node), "The call leads here")
    by_start = {
        (at.file, at.line, at.column): at.related(say(text)) for at, text in reversed(related.items())
    }
    by_start.pop((span.file, span.line, span.column), None)
    return Finding(
        code=code,
        severity=report.severity,
        file=span.file,
        message=say(report.message),
        explanation=say(explanation) if report.explanation else None,
        fix=say(report.fix) or None,
        edits=source_text.combined(report.edits) if span.file == source_text.source.name else [],
        related=list(reversed(by_start.values())),
        demo=report.demo or demo,
    ).at(span)


def _assumptions(report: Report, trace: Trace) -> list[str]:
    assumed = []
    if trace.kind == "statements":
        assumed.append("every thread of a kernel runs these statements")
    elif trace.kind == "helper":
        assumed.append(
            f"every thread calls `{trace.name}`, and its callers add no synchronisation of their own"
        )
    if report.memory and report.memory.undeclared:
        assumed.append(
            f"`{report.memory.name}`, which is not declared here, is ordinary memory that the threads share"
        )
    assumed += [f"`{name}` is the thread's index" for name in trace.assumed_indices]
    return [f"Assumed: {'; '.join(assumed)}."] if assumed else []


def distinct(findings: list[Finding]) -> list[Finding]:
    """A helper's mistake is found once for each of its calls. The gravest is kept."""
    kept: dict[tuple[str, int, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity == "note"):
        kept.setdefault((finding.file, finding.line or 0, finding.code), finding)
    return [kept[key] for key in sorted(kept, key=lambda key: key[:2])]


def not_checked(what: str, reason: str, file: str) -> Finding:
    message = f"{what} was not checked for synchronisation mistakes, because {reason}"
    return Finding(code="not-checked", severity="note", file=file, message=message)


def _in_own_words(target: Target, text: str) -> str:
    """Rules write in CUDA's words. Code, which stands in backticks, is left as it is."""
    text = re.sub(r"(^|\. )the device", r"\1The device", text) if target.device is None else text
    return text if target.is_cuda else _TRANSLATED.sub(lambda m: _OPENCL_WORDS.get(m[1], m[0]), text)
