"""Joins what a run showed with what the rules had warned of, so that one fault is one finding."""

from msgspec.structs import replace

from inspector.checks.silence import without_silenced
from inspector.model.codes import CONFIRMS
from inspector.model.finding import SEVERITY_ORDER, Finding, RelatedPlace
from inspector.model.source import Source


def showing(rule: Finding, observed: list[Finding]) -> list[Finding]:
    """What a run showed of a rule's warning: of the findings of its kind, those on most nearly its lines."""
    lines = _lines(rule)
    likeness = [
        len(lines & _lines(each)) / len(lines | _lines(each))
        if rule.code in CONFIRMS.get(each.code, ()) and each.severity != "note"
        else 0
        for each in observed
    ]
    return [each for each, like in zip(observed, likeness, strict=True) if like and like == max(likeness)]


def joined(
    observed: list[Finding], predicted: list[Finding], source: Source, *, finished: bool
) -> list[Finding]:
    """A finding that was both keeps the simulator's code and takes the rule's fix. Either code silences it.

    What explains why a launch did not finish is never silenced.
    """
    shown = [(rule, showing(rule, observed)) for rule in predicted]
    findings = []
    for finding in observed:
        rules = [rule for rule, by in shown if finding in by]
        if not finished or len(without_silenced([finding, *rules], source)) > len(rules):
            findings.append(_with_fixes(finding, rules))
    return findings + without_silenced((rule for rule, by in shown if not by), source)


def _with_fixes(finding: Finding, rules: list[Finding]) -> Finding:
    if not rules:
        return finding
    places = {(finding.file, finding.line), *((each.file, each.line) for each in finding.related)}
    related = [
        RelatedPlace(file=rule.file, line=rule.line, column=rule.column, message=rule.message)
        for rule in rules
        if rule.line and (rule.file, rule.line) not in places
    ]
    edits = (replace(edit, file=edit.file or rule.file) for rule in rules for edit in rule.edits)
    return replace(
        finding,
        severity=min((each.severity for each in (finding, *rules)), key=SEVERITY_ORDER.__getitem__),
        fix=" ".join(dict.fromkeys(rule.fix for rule in rules if rule.fix)) or finding.fix,
        edits=list(dict.fromkeys(edits)),
        related=[*finding.related, *related],
        demo=next((rule.demo for rule in rules if rule.demo), finding.demo),
    )


def _lines(finding: Finding) -> set[tuple[str, int]]:
    first = finding.line or 0
    lines = {(finding.file, line) for line in range(first, (finding.end_line or first) + 1)}
    return lines | {(each.file, each.line) for each in finding.related}
