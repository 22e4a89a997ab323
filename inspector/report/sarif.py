"""Findings as SARIF 2.1.0, with the properties that GitHub's code scanning requires."""

import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from inspector.files.paths import from_working_folder
from inspector.model.finding import Edit, Finding
from inspector.version import VERSION

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def log_of(findings: Sequence[Finding]) -> dict[str, Any]:
    examples = {finding.code: finding for finding in reversed(findings)}
    codes = sorted(examples)
    driver = {
        "name": "Kernel Inspector",
        "version": VERSION,
        "rules": [_rule(examples[code]) for code in codes],
    }
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, codes.index(finding.code)) for finding in findings],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(example: Finding) -> dict[str, Any]:
    title = example.code.replace("-", " ").capitalize()
    how = "running the kernel" if example.observed else "building and reading the source"
    return {
        "id": example.code,
        "shortDescription": {"text": title},
        "fullDescription": {"text": f"{title}, found by {how}."},
        "help": {"text": "Each result gives its cause and what to change."},
        "defaultConfiguration": {"level": example.severity},
    }


def _result(finding: Finding, rule_index: int) -> dict[str, Any]:
    sentences = [f"{finding.message.rstrip('.')}.", finding.explanation, finding.fix]
    result = {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message(" ".join(filter(None, sentences))),
        "locations": [_location(finding.file, _region(finding))] if finding.file else [],
        "relatedLocations": [
            {"id": number, "message": _message(each.message)}
            | _location(each.file, {"startLine": max(each.line, 1), "startColumn": each.column or 1})
            for number, each in enumerate(finding.related, 1)
        ],
        "properties": {"observed": finding.observed},
    }
    return result | ({"fixes": [_fix(finding)]} if finding.edits else {})


def _fix(finding: Finding) -> dict[str, Any]:
    by_file: dict[str, list[dict[str, Any]]] = {}
    for edit in finding.edits:
        replacement = {"deletedRegion": _region(edit), "insertedContent": {"text": edit.text}}
        by_file.setdefault(edit.file or finding.file, []).append(replacement)
    changes = [{"artifactLocation": _artifact(file), "replacements": each} for file, each in by_file.items()]
    return {"description": _message(finding.fix or finding.message), "artifactChanges": changes}


def _region(place: Finding | Edit) -> dict[str, int]:
    """What is about a whole file is put on its first line, since code scanning shows nothing without one."""
    ends = {"startColumn": place.column, "endLine": place.end_line, "endColumn": place.end_column}
    return {"startLine": place.line or 1} | {
        key: value for key, value in ends.items() if value and place.line
    }


def _location(file: str, region: dict[str, int]) -> dict[str, Any]:
    return {"physicalLocation": {"artifactLocation": _artifact(file), "region": region}}


def _artifact(file: str) -> dict[str, str]:
    path = from_working_folder(file)
    return {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))}


def _message(text: str) -> dict[str, str]:
    """In SARIF, braces mark a placeholder and `[text](target)` is a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
