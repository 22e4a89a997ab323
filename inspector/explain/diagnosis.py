"""Adds causes to a compiler's messages, and finds in the source what no compiler here can."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace as changed
from functools import cached_property
from itertools import islice
from typing import Literal

from msgspec.structs import replace

from inspector.building.compilation import Compilation
from inspector.building.diagnostics import Diagnostic, LogEntry, entry_for
from inspector.checks.analysis import Analysis
from inspector.explain.brackets import with_bracket_error
from inspector.explain.causes import CAUSES, needs_architecture
from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.explain.uses import Use, is_built_in, use_in, uses_in
from inspector.frontend.limits import TooComplex
from inspector.model.build import Build
from inspector.model.codes import is_cause, superseding
from inspector.model.finding import SEVERITY_ORDER, Finding

#: Which compiler has read the code: the device's own, one that stood in for it, or none.
Witness = Literal["own", "stand-in", "none"]

#: A file with more mistakes than this is read for the first of them.
_MOST_PREDICTIONS = 200


def explained(compilation: Compilation, analysis: Analysis) -> list[Finding]:
    """A build's findings, with their causes."""
    built, diagnostics = compilation.build, compilation.diagnostics
    witness: Witness = "own"
    if built.ok is None:
        witness = "none"
    elif any(finding.code == "estimate" for finding in built.findings):
        witness = "stand-in"
    with contextlib.suppress(TooComplex):  # The checks report it.
        causes = diagnose(Context(analysis), built.findings, diagnostics, witness)
        return with_bracket_error(causes, diagnostics, analysis.unit)
    return built.findings


def diagnose(
    context: Context, findings: list[Finding], diagnostics: Sequence[Diagnostic], witness: Witness
) -> list[Finding]:
    """`diagnostics` say what the compiler wrote for those findings that are its own. Raises TooComplex."""
    explainer = _Explainer(context)
    # A stand-in asks for the _sync forms, which are newer than such a device.
    predates_masks = witness == "stand-in" and (context.target.architecture or 30) < 30
    said: list[Finding] = []
    for finding in findings:
        entry = entry_for(finding, diagnostics) if finding.code == "compiler" else None
        causes = explainer.explain(finding, entry) if entry else []
        topics = entry.topics if entry else {}
        is_summary = "summary" in topics and len(findings) > 1
        said += causes or ([] if is_summary or (predates_masks and "needs-mask" in topics) else [finding])
    for cause, why in islice(explainer.predictions(witness), _MOST_PREDICTIONS):
        said = _with_prediction(said, cause, why, context)
    return said if context.pasted else _each_macro_once(_without_echoes(said))


def finding_of(code: str, why: Diagnosis, file: str) -> Finding:
    """For what no compiler has said."""
    return Finding(
        code=code,
        severity=why.severity,
        file=file,
        message=why.headline,
        explanation=why.because,
        fix=why.fix,
        edits=list(why.edits),
        option=why.option,
        related=list(why.related),
        demo=why.demo,
    ).at(why.span)


def judge(use: Use, context: Context, causes: list[Cause] = CAUSES) -> Iterator[tuple[Cause, Diagnosis]]:
    """The first cause, and after one that turns on the device, the first that would hold on any."""
    by_device = False
    for cause in causes:
        if cause.of_use and not (by_device and cause.by_device) and (why := cause.of_use(use, context)):
            yield cause, why._replace(span=why.span or use.span)
            if not cause.by_device:
                return
            by_device = True


class _Explainer:
    def __init__(self, context: Context) -> None:
        self.context = context

    @cached_property
    def uses(self) -> list[Use]:
        return list(uses_in(self.context))

    def explain(self, finding: Finding, entry: LogEntry) -> list[Finding]:
        for cause in CAUSES:
            match = re.search(cause.wording, entry.message) if cause.wording else None
            if match and cause.of_message and (why := cause.of_message(match, finding, self.context)):
                return [_explained(finding, cause, why)]
        for use in self._uses_behind(finding, entry):
            if judged := list(judge(use, self.context)):
                (cause, why), *further = judged
                first = _explained(finding, cause, why)
                # A call can be wrong in two ways, and the compiler stops at one.
                others = (_placed_like(finding_of(c.code, w, first.file), first) for c, w in further)
                return [first, *others]
        return self._too_new_on_its_line(finding)

    def _too_new_on_its_line(self, finding: Finding) -> list[Finding]:
        """Headers hide what an architecture lacks, and the compiler then says anything at all."""
        if finding.severity != "error" or finding.line is None or self.context.pasted:
            return []
        for use in self.uses:
            if _is_at(use, finding) and is_built_in(self.context, use):
                for cause, why in judge(use, self.context, [needs_architecture.CAUSE]):
                    return [_explained(finding, cause, why)]
        return []

    def _uses_behind(self, finding: Finding, entry: LogEntry) -> Iterator[Use]:
        """What the source says of the name in a message, or else what the message itself does."""
        told = use_in(entry, self.context)
        if told is None and "about-a-call" not in entry.topics:
            return
        nearby = [] if self.context.pasted else [use for use in self.uses if _is_at(use, finding)]
        if told is None:
            yield from (changed(use, mismatched=True) for use in nearby if use.call and finding.line)
            return
        # NVIDIA's OpenCL reports atomic_add as atom_add, and libcu++'s names come without their namespace.
        same = [use for use in nearby if _stem(use.name) == _stem(told.name)]
        for use in sorted(same, key=lambda use: not use.span or use.span.column != finding.column):
            operand = use.operand if use.operand and use.operand.name else told.operand
            yield changed(use, operand=operand, undeclared=told.undeclared, mismatched=told.mismatched)
        if not same:
            yield told

    def predictions(self, witness: Witness) -> Iterator[tuple[Cause, Diagnosis]]:
        open_ = [c for c in CAUSES if witness == "none" or (witness == "stand-in" and c.by_device)]
        for cause in CAUSES:
            if cause.predict and (cause.silent or cause in open_):
                yield from ((cause, why) for why in cause.predict(self.context))
        for use in self.uses if open_ else []:
            if is_built_in(self.context, use):
                yield from judge(use, self.context, open_)


def _stem(name: str) -> str:
    return re.sub(r"^atom(?:ic)?_", "atom_", name.rpartition(":")[2])


def _is_at(use: Use, finding: Finding) -> bool:
    return use.span is not None and (finding.line is None or use.span.covers(finding.file, finding.line))


def _placed_like(ours: Finding, told: Finding) -> Finding:
    """A compiler gives only the start, so our own extent stays where it has the same start."""
    if (ours.file, ours.line, ours.column) == (told.file, told.line, told.column):
        return ours
    return replace(
        ours,
        file=told.file,
        line=told.line,
        column=told.column,
        end_line=told.end_line,
        end_column=told.end_column,
    )


def _explained(finding: Finding, cause: Cause, why: Diagnosis) -> Finding:
    ours = finding_of(cause.code, why, finding.file)
    unplaced = finding.line is None and why.span is not None
    return replace(
        ours if unplaced else _placed_like(ours, finding),
        severity=finding.severity,
        message=finding.message,
        explanation=f"{why.headline}. {why.because}",
        related=list(dict.fromkeys([*ours.related, *finding.related])),
    )


def _with_prediction(
    findings: list[Finding], cause: Cause, why: Diagnosis, context: Context
) -> list[Finding]:
    """Where a compiler has complained of the same thing, its message stands for both."""
    ours = finding_of(cause.code, why, context.unit.source.name)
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


def _each_macro_once(findings: list[Finding]) -> list[Finding]:
    """One missing -D draws an error at every use."""
    first = {each.fix: each for each in reversed(findings) if each.code == "missing-macro"}
    return [each for each in findings if each.code != "missing-macro" or first[each.fix] is each]


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    """One mistake often draws several messages on its line. The one that has its cause is enough."""
    kept: dict[tuple[str, int | None, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: SEVERITY_ORDER[finding.severity]):
        if is_cause(finding.code) and finding.line:
            kept.setdefault((finding.file, finding.line, finding.code), finding)
    errors = {key for key, finding in kept.items() if finding.severity == "error"}

    def stays(finding: Finding) -> bool:
        if any((finding.file, finding.line, code) in errors for code in superseding(finding.code, "line")):
            return False
        if finding.code == "missing-macro":
            return True  # Each is about another macro.
        return kept.get((finding.file, finding.line, finding.code), finding) is finding

    return list(filter(stays, findings))


def with_causes(built: Build, findings: list[Finding]) -> Build:
    """A stand-in may have built what the device's own compiler would refuse, and then it has no verdict."""
    is_refused = built.ok and any(each.severity == "error" and is_cause(each.code) for each in findings)
    return replace(built, ok=None if is_refused else built.ok, findings=findings)
