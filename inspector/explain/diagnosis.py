"""Adds causes to a compiler's messages, and finds in the source what no compiler here can."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace as changed
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from inspector.explain.causes import CAUSES, CODES, needs_architecture
from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code, Place
from inspector.explain.complaints import ABOUT_A_CALL, use_in
from inspector.explain.uses import Use, is_built_in, uses_in
from inspector.model.finding import SEVERITY_ORDER, Finding

#: Which compiler has read the code: the device's own, one that stood in for it, or none.
Witness = Literal["own", "stand-in", "none"]
#: The text that a compiler printed under a message, by the message's line and words.
Details = Mapping[tuple[int | None, str], str]

#: A file with more mistakes than this is read for the first of them.
_MOST_PREDICTIONS = 200
_MASKLESS = re.compile(r"without '\.sync' is deprecated|\(\) is deprecated in favor of __\w+_sync")


def diagnose(code: Code, findings: list[Finding], witness: Witness, details: Details) -> list[Finding]:
    """Raises TooComplex."""
    diagnosis = _Diagnoser(code)
    explained: list[Finding] = []
    for finding in findings:
        under = details.get((finding.line, finding.message), "")
        explained += (finding.code == "compiler" and diagnosis.explain(finding, under)) or [finding]
    for count, (cause, why) in enumerate(diagnosis.predictions(witness)):
        if count < _MOST_PREDICTIONS:
            explained = _with_prediction(explained, cause, why, code)
    if witness == "stand-in" and (code.target.sm or 30) < 30:
        # The stand-in asks for the _sync forms, which are newer than this device.
        explained = [f for f in explained if f.code != "compiler" or not _MASKLESS.search(f.message)]
    return _without_echoes(explained) if not code.target.pasted else explained


def finding_of(code: str, why: Diagnosis, file: str) -> Finding:
    """For what no compiler has said."""
    return Finding(
        code=code,
        severity=why.severity,
        file=why.place.file if why.place else file,
        line=why.place and why.place.line,
        column=why.place and why.place.column,
        message=why.headline,
        explanation=why.because,
        fix=why.fix,
        edits=list(why.edits),
        demo=why.demo,
    )


def judge(use: Use, code: Code, causes: list[Cause] = CAUSES) -> Iterator[tuple[Cause, Diagnosis]]:
    """The first cause, and after one that turns on the device, the first that would hold on any."""
    by_device = False
    for cause in causes:
        if cause.of_use and not (by_device and cause.by_device) and (why := cause.of_use(use, code)):
            yield cause, why._replace(place=why.place or use.place)
            if not cause.by_device:
                return
            by_device = True


class _Diagnoser:
    def __init__(self, code: Code) -> None:
        self.code = code

    @cached_property
    def uses(self) -> list[Use]:
        return list(uses_in(self.code))

    def explain(self, finding: Finding, details: str) -> list[Finding]:
        for cause in CAUSES:
            match = re.search(cause.wording, finding.message) if cause.wording else None
            if match and cause.of_message and (why := cause.of_message(match, finding, self.code)):
                return [_explained(finding, cause, why)]
        for use in self._uses_behind(finding, details):
            if judged := list(judge(use, self.code)):
                (cause, why), *further = judged
                first = _explained(finding, cause, why)
                place = Place(first.file, first.line or 1, first.column or 1, 0, 0)
                # A call can be wrong in two ways, and the compiler stops at one.
                others = (finding_of(c.code, w._replace(place=place), first.file) for c, w in further)
                return [first, *others]
        return self._too_new_on_its_line(finding)

    def _too_new_on_its_line(self, finding: Finding) -> list[Finding]:
        """Headers hide what an architecture lacks, and the compiler then says anything at all."""
        if finding.severity != "error" or finding.line is None or self.code.target.pasted:
            return []
        for use in self.uses:
            if _is_at(use, finding) and is_built_in(self.code, use):
                for cause, why in judge(use, self.code, [needs_architecture.CAUSE]):
                    return [_explained(finding, cause, why)]
        return []

    def _uses_behind(self, finding: Finding, details: str) -> Iterator[Use]:
        """What the source says of the name in a message, or else what the message itself does."""
        told = use_in(finding.message, details, self.code.source.api)
        if told is None and not re.search(ABOUT_A_CALL, finding.message):
            return
        nearby = [] if self.code.target.pasted else [use for use in self.uses if _is_at(use, finding)]
        if told is None:
            yield from (changed(use, mismatched=True) for use in nearby if use.call and finding.line)
            return
        # NVIDIA's OpenCL reports atomic_add as atom_add, and libcu++'s names come without their namespace.
        same = [use for use in nearby if _stem(use.name) == _stem(told.name)]
        for use in sorted(same, key=lambda use: not use.place or use.place.column != finding.column):
            operand = use.operand if use.operand and use.operand.name else told.operand
            yield changed(use, operand=operand, undeclared=told.undeclared, mismatched=told.mismatched)
        if not same:
            yield told

    def predictions(self, witness: Witness) -> Iterator[tuple[Cause, Diagnosis]]:
        open_ = [c for c in CAUSES if witness == "none" or (witness == "stand-in" and c.by_device)]
        for cause in CAUSES:
            if cause.predict and (cause.silent or cause in open_):
                yield from ((cause, why) for why in cause.predict(self.code))
        for use in self.uses if open_ else []:
            if is_built_in(self.code, use):
                yield from judge(use, self.code, open_)


def _stem(name: str) -> str:
    return re.sub(r"^atom(?:ic)?_", "atom_", name.rpartition(":")[2])


def _is_at(use: Use, finding: Finding) -> bool:
    place = use.place
    return place is not None and (
        finding.line is None or (place.file == finding.file and place.line <= finding.line <= place.end_line)
    )


def _explained(finding: Finding, cause: Cause, why: Diagnosis) -> Finding:
    ours = finding_of(cause.code, why, finding.file)
    unplaced = finding.line is None and why.place is not None
    return replace(
        ours if unplaced else replace(ours, file=finding.file, line=finding.line, column=finding.column),
        severity=finding.severity,
        message=finding.message,
        explanation=f"{why.headline}. {why.because}",
    )


def _with_prediction(findings: list[Finding], cause: Cause, why: Diagnosis, code: Code) -> list[Finding]:
    """Where a compiler has complained of the same thing, its message stands for both."""
    ours = finding_of(cause.code, why, code.source.name)
    absorbs = cause.silent and why.severity != "note"
    lines = {ours.line, *(edit.line for edit in why.edits if absorbs)}
    same = [
        finding
        for finding in findings
        if finding.file == ours.file
        and finding.line in lines
        and (finding.code == cause.code or (absorbs and finding.code == "compiler"))
    ]
    if not same:
        return [*findings, ours]
    told = min(same, key=lambda finding: SEVERITY_ORDER[finding.severity])
    if told.code != cause.code or absorbs:
        merged = _explained(told, cause, why)
    else:
        merged = replace(told, severity=min(told.severity, ours.severity, key=SEVERITY_ORDER.__getitem__))
    return [
        merged if finding is told else finding
        for finding in findings
        if finding is told or finding not in same
    ]


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    """One mistake often draws several messages on its line. The one that has its cause is enough."""
    kept: dict[tuple[str, int | None, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: SEVERITY_ORDER[finding.severity]):
        if finding.code in CODES and finding.line:
            kept.setdefault((finding.file, finding.line, finding.code), finding)
    failed = {key[:2] for key, finding in kept.items() if finding.severity == "error"}

    def stays(finding: Finding) -> bool:
        if finding.code == "compiler":
            is_summary = finding.line is None and finding.message.startswith("Ptx assembly aborted")
            return (finding.file, finding.line) not in failed and not (is_summary and len(findings) > 1)
        return kept.get((finding.file, finding.line, finding.code), finding) is finding

    return list(filter(stays, findings))
