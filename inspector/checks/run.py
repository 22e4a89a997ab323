"""Runs the rules on a source."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from math import prod

from inspector.checks.facts.locks import HelperLocks
from inspector.checks.facts.threads import Threads
from inspector.checks.facts.trace import Trace
from inspector.checks.interpreter.program import Program
from inspector.checks.interpreter.reader import Unread, blame, read_traces
from inspector.checks.listing import Listing, Site
from inspector.checks.rule import Report, Rule
from inspector.checks.rules import RULES
from inspector.checks.silence import without_silenced
from inspector.checks.subject import Subject
from inspector.frontend.limits import MAX_PER_KERNEL, TooComplex
from inspector.frontend.parse import Parsed
from inspector.frontend.preprocess import preprocess
from inspector.frontend.target import VENDOR_MACROS, Target
from inspector.model.build import Kernel
from inspector.model.device import Api, Device
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.source import Source

NOT_CHECKED = "not-checked"
#: For a clean result, so that it is not taken for a proof.
WHAT_IS_NOT_CHECKED = (
    "These checks look for known mistakes with locks, atomics and barriers. They do not check array "
    "bounds, host code, races between kernels or through pointers that alias, or what libraries and inline "
    "assembly do."
)

_Pairs = tuple[tuple[str, str], ...]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Reading makes many small objects that all stay alive, so collecting meanwhile only wastes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def check_source(
    source: Source,
    device: Device | None,
    *,
    shape: LaunchShape = LaunchShape(),
    options: Sequence[str] = (),
    kernels: Sequence[Kernel] = (),
    fragment: bool = False,
) -> list[Finding]:
    """The source need not compile. As a `fragment` it may also hold statements outside any function."""
    target = Target(source.api, device, options)
    try:
        listing, traces = read_source(source, target, fragment)
        is_narrow, others = _other_compilers(listing, traces, target)
    except TooComplex as error:
        return without_silenced([_not_checked("This file", str(error), source.name, None, None)], source)
    findings = [
        _not_checked(f"`{t.name}`", t.reason, *listing.position(t.node))
        for t in traces
        if isinstance(t, Unread)
    ][:10]
    findings += _check_all(_subjects(listing, traces, target, shape, kernels, is_narrow), RULES)
    for other, branches in others:
        subjects = _subjects(branches, _traces(branches, fragment), other, shape, kernels, True)
        findings += _check_all(subjects, [rule for rule in RULES if rule.judges_fences])
    return without_silenced(_distinct(findings), source)


def _other_compilers(
    listing: Listing, traces: list[Trace | Unread], target: Target
) -> tuple[bool, list[tuple[Target, Listing]]]:
    """Whether NVIDIA or AMD would compile this same OpenCL, and what they compile where it is not the same.

    Kernels travel, so a fence must be wide enough for them whichever device is selected.
    """
    accesses = (access for trace in traces if isinstance(trace, Trace) for access in trace.accesses)
    if target.is_cuda or not any(a.atomic or a.place.type.volatile for a in accesses):
        return True, []
    source, is_same, others = listing.source, target.vendor in VENDOR_MACROS, []
    for other in (replace(target, compiled_by=name) for name in VENDOR_MACROS if name != target.vendor):
        expanded = preprocess(source, other.macros(), other.options)
        if expanded.text == listing.expanded.text:
            is_same = True
        else:
            others.append((other, Listing(source, expanded)))
    return is_same, others


def _check_all(subjects: Iterator[Subject], rules: Sequence[Rule]) -> list[Finding]:
    findings: list[Finding] = []
    for subject in subjects:
        try:
            findings += _check(subject, rules)
        except Exception as error:
            trace = subject.trace
            findings.append(
                _not_checked(f"`{trace.name}`", blame(error), *subject.listing.position(trace.node))
            )
    return findings


def suspect_loops(source: Source, device: Device | None = None, options: Sequence[str] = ()) -> list[Finding]:
    """Why a launch may not have ended: mistakes that hang, then other loops that wait or never end."""
    hanging = {rule.code for rule in RULES if rule.hangs}
    findings = [f for f in check_source(source, device, options=options) if f.code in hanging]
    target = Target(source.api, device, options)
    try:
        listing, traces = read_source(source, target, False)
    except TooComplex:
        return []
    lines = {(finding.file, finding.line) for finding in findings}
    for subject in _subjects(listing, traces, target, LaunchShape(), (), False):
        for site, message in _open_ended_loops(subject) if subject.trace.kind == "kernel" else ():
            file, line, column = listing.position(listing.nearest(site))
            if (file, line) not in lines:
                lines.add((file, line))
                text = target.in_own_words(message)
                findings.append(
                    Finding(
                        code="suspect-loop",
                        severity="note",
                        file=file,
                        line=line,
                        column=column,
                        message=text,
                    )
                )
    return findings


def _open_ended_loops(subject: Subject) -> Iterator[tuple[Site, str]]:
    reasons = {loop: "This loop has no way out" for loop in subject.trace.loops if not loop.exits}
    for wait in subject.polling_loops:
        reasons[wait.loop] = f"This loop ends only when another thread changes {subject.name(wait.polls[0])}"
    for lock in subject.locks:
        if lock.spin:
            reasons[lock.spin] = f"This loop ends only when the lock {subject.name(lock.attempt)} is free"
    return (
        (Site(loop.node, loop.frame), reason)
        for loop, reason in sorted(reasons.items(), key=lambda item: item[0].start)
    )


def read_source(source: Source, target: Target, fragment: bool) -> tuple[Listing, list[Trace | Unread]]:
    """The last answer is remembered. Raises TooComplex."""
    headers, macros = tuple(source.headers.items()), tuple(target.macros().items())
    return _read(source.name, source.text, source.api, headers, macros, tuple(target.options), fragment)


@lru_cache(maxsize=1)
def _read(
    name: str, text: str, api: Api, headers: _Pairs, macros: _Pairs, options: tuple[str, ...], fragment: bool
) -> tuple[Listing, list[Trace | Unread]]:
    source = Source(name=name, text=text, api=api, headers=dict(headers))
    listing = Listing(source, preprocess(source, dict(macros), options))
    return listing, _traces(listing, fragment)


def _traces(listing: Listing, fragment: bool) -> list[Trace | Unread]:
    program = Program(Parsed(listing.expanded.text, listing.source.api))
    return list(read_traces(program, fragment, listing.is_users))


def _subjects(
    listing: Listing,
    read: list[Trace | Unread],
    target: Target,
    shape: LaunchShape,
    kernels: Sequence[Kernel],
    narrow_mem_fence: bool,
) -> Iterator[Subject]:
    traces = [trace for trace in read if isinstance(trace, Trace)]
    by_name = {
        kernel.name.partition("<")[0].partition("(")[0].split("::")[-1].split(" ")[-1]: kernel
        for kernel in kernels
    }
    is_only = sum(trace.kind == "kernel" for trace in traces) == 1
    helper_locks = HelperLocks(traces)
    for trace in traces:
        # The launch given for a file yields to the source's, and skips a kernel that may be for one thread.
        given = shape if is_only or trace.positions else LaunchShape()
        block = trace.block or given.block
        blocks = prod(given.grid) if given.grid and trace.blocks != 1 else trace.blocks
        threads, kernel = Threads(trace, block, blocks), by_name.get(trace.name)
        yield Subject(trace, threads, listing, target, shape, kernel, helper_locks, narrow_mem_fence)


def _check(subject: Subject, rules: Sequence[Rule]) -> Iterator[Finding]:
    explained = set()
    for rule in rules:
        for report in islice(rule.check(subject), MAX_PER_KERNEL):
            if not (report.about and any((code, report.about) in explained for code in rule.yields_to)):
                explained.add((rule.code, report.about))
                yield _finding(rule, report, subject)


def _finding(rule: Rule, report: Report, subject: Subject) -> Finding:
    listing, say = subject.listing, subject.target.in_own_words
    node = listing.nearest(report.site)
    file, line, column = listing.position(node)
    where = [] if node == report.site.node else [f"This is on {listing.line(report.site.node)}."]
    return Finding(
        code=rule.code,
        severity=report.severity,
        file=file,
        line=line,
        column=column,
        message=say(report.message),
        explanation=say(" ".join([report.explanation, *where, *_assumptions(report, subject.trace)])),
        fix=say(report.fix),
        edits=listing.combined(report.edits) if file == listing.source.name else [],
        demo=report.demo or rule.demo,
    )


def _assumptions(report: Report, trace: Trace) -> list[str]:
    assumed = []
    if trace.kind == "statements":
        assumed.append("every thread of a kernel runs these statements")
    elif trace.kind == "helper":
        assumed.append(
            f"every thread calls `{trace.name}`, and its callers add no synchronisation of their own"
        )
    if report.about and report.about.undeclared:
        assumed.append(
            f"`{report.about.name}`, which is not declared here, is ordinary memory that the threads share"
        )
    assumed += [f"`{name}` is the thread's index" for name in trace.presumed_indices]
    return [f"Assumed: {'; '.join(assumed)}."] if assumed else []


def _distinct(findings: list[Finding]) -> list[Finding]:
    """A helper's mistake is found once for each of its calls. The gravest is kept."""
    kept: dict[tuple[str, int, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity == "note"):
        kept.setdefault((finding.file, finding.line or 0, finding.code), finding)
    return [kept[key] for key in sorted(kept, key=lambda key: key[:2])]


def _not_checked(what: str, reason: str, file: str, line: int | None, column: int | None) -> Finding:
    message = f"{what} was not checked for synchronisation mistakes, because {reason}"
    return Finding(code=NOT_CHECKED, severity="note", file=file, line=line, column=column, message=message)
