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
from inspector.checks.facts.trace import Site, Trace
from inspector.checks.interpreter.program import Program
from inspector.checks.interpreter.reader import Untraced, reason_for, trace_functions
from inspector.checks.interpreter.source_map import SourceMap
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.checks.rules import RULES
from inspector.checks.silence import without_silenced
from inspector.frontend.limits import MAX_PER_KERNEL, TooComplex
from inspector.frontend.parse import Parsed
from inspector.frontend.preprocess import preprocess
from inspector.frontend.target import VENDOR_MACROS, Target
from inspector.model.build import Kernel
from inspector.model.device import Api, Device
from inspector.model.finding import Finding, RelatedPlace
from inspector.model.launch import LaunchShape
from inspector.model.source import Source

NOT_CHECKED = "not-checked"
#: This is shown with a clean result, so that the result is not taken for a proof.
WHAT_IS_NOT_CHECKED = (
    "These checks look for known mistakes with locks, atomics and barriers. They do not check array "
    "bounds, host code, races between kernels or through pointers that alias, or what libraries and inline "
    "assembly do."
)

_Pairs = tuple[tuple[str, str], ...]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Tracing makes many small objects that all stay alive, so collecting meanwhile only wastes time."""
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
        source_map, traces = trace_source(source, target, fragment)
        is_narrow, others = _other_compilers(source_map, traces, target)
    except TooComplex as error:
        return without_silenced([_not_checked("This file", str(error), source.name, None, None)], source)
    untraced = [trace for trace in traces if isinstance(trace, Untraced)][:10]
    findings = [_not_checked(f"`{t.name}`", t.reason, *source_map.position(t.node)) for t in untraced]
    findings += _check_all(_facts_of_each(source_map, traces, target, shape, kernels, is_narrow), RULES)
    for other, branches in others:
        all_facts = _facts_of_each(branches, _traces(branches, fragment), other, shape, kernels, True)
        findings += _check_all(all_facts, [rule for rule in RULES if rule.checks_fences])
    return without_silenced(_distinct(findings), source)


def _other_compilers(
    source_map: SourceMap, traces: list[Trace | Untraced], target: Target
) -> tuple[bool, list[tuple[Target, SourceMap]]]:
    """Returns whether NVIDIA or AMD would compile this same OpenCL, and what they compile if not.

    Kernels travel, so a fence must be wide enough for them whichever device is selected.
    """
    accesses = (access for trace in traces if isinstance(trace, Trace) for access in trace.accesses)
    if target.is_cuda or not any(a.atomic or a.place.type.volatile for a in accesses):
        return True, []
    source, is_same, others = source_map.source, target.vendor in VENDOR_MACROS, []
    for other in (replace(target, compiled_by=name) for name in VENDOR_MACROS if name != target.vendor):
        expanded = preprocess(source, other.macros(), other.options)
        if expanded.text == source_map.expanded.text:
            is_same = True
        else:
            others.append((other, SourceMap(source, expanded)))
    return is_same, others


def _check_all(all_facts: Iterator[KernelFacts], rules: Sequence[Rule]) -> list[Finding]:
    findings: list[Finding] = []
    for facts in all_facts:
        try:
            findings += _check(facts, rules)
        except Exception as error:
            position = facts.source_map.position(facts.trace.node)
            findings.append(_not_checked(f"`{facts.trace.name}`", reason_for(error), *position))
    return findings


def suspect_loops(source: Source, device: Device | None = None, options: Sequence[str] = ()) -> list[Finding]:
    """Finds why a launch may not have ended: mistakes that hang, then other loops that wait or never end."""
    hanging = {rule.code for rule in RULES if rule.hangs}
    findings = [f for f in check_source(source, device, options=options) if f.code in hanging]
    target = Target(source.api, device, options)
    try:
        source_map, traces = trace_source(source, target, False)
    except TooComplex:
        return []
    lines = {(finding.file, finding.line) for finding in findings}
    for facts in _facts_of_each(source_map, traces, target, LaunchShape(), (), False):
        for report in _open_ended_loops(facts) if facts.trace.kind == "kernel" else ():
            finding = _finding("suspect-loop", report, facts)
            if (finding.file, finding.line) not in lines:
                lines.add((finding.file, finding.line))
                findings.append(finding)
    return findings


def _open_ended_loops(facts: KernelFacts) -> Iterator[Report]:
    reasons = {loop: "This loop has no way out" for loop in facts.trace.loops if not loop.exits}
    for wait in facts.polling_loops:
        reasons[wait.loop] = f"This loop ends only when another thread changes {facts.name(wait.poll)}"
    for lock in facts.locks:
        if lock.spin:
            reasons[lock.spin] = f"This loop ends only when the lock {facts.name(lock.acquire)} is free"
    for loop in sorted(reasons, key=lambda loop: loop.start):
        yield Report(Site(loop.node, loop.frame), reasons[loop], "", "", severity="note")


def trace_source(source: Source, target: Target, fragment: bool) -> tuple[SourceMap, list[Trace | Untraced]]:
    """Traces a source's functions, and remembers the last answer. It raises TooComplex past a limit."""
    headers, macros = tuple(source.headers.items()), tuple(target.macros().items())
    return _traced(source.name, source.text, source.api, headers, macros, tuple(target.options), fragment)


@lru_cache(maxsize=1)
def _traced(
    name: str, text: str, api: Api, headers: _Pairs, macros: _Pairs, options: tuple[str, ...], fragment: bool
) -> tuple[SourceMap, list[Trace | Untraced]]:
    source = Source(name=name, text=text, api=api, headers=dict(headers))
    source_map = SourceMap(source, preprocess(source, dict(macros), options))
    return source_map, _traces(source_map, fragment)


def _traces(source_map: SourceMap, fragment: bool) -> list[Trace | Untraced]:
    program = Program(Parsed(source_map.expanded.text, source_map.source.api))
    return list(trace_functions(program, fragment, source_map.in_main_file))


def bare_name(kernel: Kernel) -> str:
    """Returns a compiled kernel's name without its namespaces, template arguments and parameters."""
    return kernel.name.partition("<")[0].partition("(")[0].split("::")[-1].split(" ")[-1]


def _facts_of_each(
    source_map: SourceMap,
    read: list[Trace | Untraced],
    target: Target,
    shape: LaunchShape,
    kernels: Sequence[Kernel],
    narrow_mem_fence: bool,
) -> Iterator[KernelFacts]:
    traces = [trace for trace in read if isinstance(trace, Trace)]
    by_name = {bare_name(kernel): kernel for kernel in kernels}
    is_only = sum(trace.kind == "kernel" for trace in traces) == 1
    helper_locks = HelperLocks(traces)
    for trace in traces:
        # The source's own launch wins. The file's is not applied to a kernel that may be meant for one
        # thread.
        given = shape if is_only or trace.used_axes else LaunchShape()
        block = trace.block or given.block
        block_count = prod(given.grid) if given.grid and trace.block_count != 1 else trace.block_count
        threads, kernel = Threads(trace, block, block_count), by_name.get(trace.name)
        yield KernelFacts(trace, threads, source_map, target, shape, kernel, helper_locks, narrow_mem_fence)


def _check(facts: KernelFacts, rules: Sequence[Rule]) -> Iterator[Finding]:
    explained = set()
    for rule in rules:
        for report in islice(rule.check(facts), MAX_PER_KERNEL):
            if not (report.memory and any((code, report.memory) in explained for code in rule.superseded_by)):
                explained.add((rule.code, report.memory))
                yield _finding(rule.code, report, facts, rule.demo)


def _finding(code: str, report: Report, facts: KernelFacts, demo: str | None = None) -> Finding:
    """A mistake in a header is reported at the call in the main file that leads to it."""
    source_map, say, site = facts.source_map, facts.target.in_own_words, report.site
    node = next((each for each in site.call_chain() if source_map.in_main_file(each.node)), site).node
    file, line, column = position = source_map.position(node)
    end_line, end_column = source_map.end_position(node)
    where = [] if node == site.node else [f"This is on {source_map.line(site.node)}."]
    explanation = " ".join([report.explanation, *where, *_assumptions(report, facts.trace)])
    related = {source_map.position(other): text for other, text in report.related.items()}
    related.setdefault(source_map.position(site.node), "The call leads here")
    related.pop(position, None)
    return Finding(
        code=code,
        severity=report.severity,
        file=file,
        line=line,
        column=column,
        end_line=end_line,
        end_column=end_column,
        message=say(report.message),
        explanation=say(explanation) if report.explanation else None,
        fix=say(report.fix) or None,
        edits=source_map.combined(report.edits) if file == source_map.source.name else [],
        related=[
            RelatedPlace(file=at[0], line=at[1], column=at[2], message=say(text))
            for at, text in related.items()
        ],
        demo=report.demo or demo,
    )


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


def _distinct(findings: list[Finding]) -> list[Finding]:
    """A helper's mistake is found once for each of its calls. The gravest is kept."""
    kept: dict[tuple[str, int, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity == "note"):
        kept.setdefault((finding.file, finding.line or 0, finding.code), finding)
    return [kept[key] for key in sorted(kept, key=lambda key: key[:2])]


def _not_checked(what: str, reason: str, file: str, line: int | None, column: int | None) -> Finding:
    message = f"{what} was not checked for synchronisation mistakes, because {reason}"
    return Finding(code=NOT_CHECKED, severity="note", file=file, line=line, column=column, message=message)
