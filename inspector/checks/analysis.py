"""Runs the rules on a source."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice, product
from math import prod
from threading import Lock

from inspector.checks.facts.locks import HelperLocks
from inspector.checks.facts.memory import Memory
from inspector.checks.facts.threads import Threads
from inspector.checks.facts.trace import Site, Trace
from inspector.checks.facts.values import dependencies
from inspector.checks.interpreter.reader import Untraced, reason_for, trace_functions, trace_kernel
from inspector.checks.interpreter.source_text import SourceText
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.reporting import as_finding, distinct, not_checked
from inspector.checks.rule import Report, Rule
from inspector.checks.rules import RULES
from inspector.checks.silence import without_silenced
from inspector.checks.warps import reached_by_whole_warps
from inspector.frontend.instances import KernelInstance
from inspector.frontend.limits import MAX_PER_KERNEL, TooComplex
from inspector.frontend.symbols import Function
from inspector.frontend.syntax import Syntax
from inspector.frontend.target import VENDOR_MACROS
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Kernel
from inspector.model.codes import superseding
from inspector.model.errors import Cancelled
from inspector.model.finding import Finding, Severity, Span
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken

#: This is shown with a clean result, so that the result is not taken for a proof.
WHAT_IS_NOT_CHECKED = (
    "These checks look for known mistakes with locks, atomics and barriers. They do not check array "
    "bounds, host code, races between kernels or through pointers that alias, or what libraries and inline "
    "assembly do."
)

_MOST_UNTRACED = 10
#: In events. All the rules together take about a millisecond on a trace this long.
_LONG_TRACE = 100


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


class Analysis:
    """The unit need not compile. Its functions are traced once, whichever thread asks first.

    A method that takes a token raises Cancelled soon after that is cancelled. With none, the unit's counts.
    """

    def __init__(self, unit: TranslationUnit) -> None:
        self.unit = unit
        self._traces: list[Trace | Untraced] | None = None
        self._lock = Lock()

    def traces(self, token: CancelToken | None = None) -> list[Trace | Untraced]:
        """Raises TooComplex where the unit is past a limit."""
        with self._lock, _without_collection():
            if self._traces is None:
                self._traces = list(trace_functions(self.unit, token or self.unit.token))
            return self._traces

    def trace_of(self, kernel: Kernel) -> Trace | None:
        """None where a compiled kernel was not read, or was given up on."""
        instance = None if self.unit.source.ptx else self.unit.instance_of(kernel)
        if instance is None:
            return None
        # A launch needs one kernel, which may be a small part of its file.
        traces = self._traces or [trace_kernel(self.unit, instance.function)]
        return next((t for t in traces if isinstance(t, Trace) and t.node == instance.function.node), None)

    @_without_collection()
    def findings(
        self,
        shape: LaunchShape = LaunchShape(),
        kernels: Sequence[Kernel] = (),
        token: CancelToken | None = None,
        *,
        with_silenced: bool = False,
    ) -> list[Finding]:
        """`kernels` are the compiled ones, whose figures say how many blocks can run at once."""
        source, token = self.unit.source, token or self.unit.token
        try:
            untraced = [trace for trace in self.traces(token) if isinstance(trace, Untraced)]
            is_narrow, others = self._other_compilers(token)
        except TooComplex as error:
            return without_silenced([not_checked("This file", str(error), source.name)], source)
        findings = [
            not_checked(f"`{each.name}`", each.reason, source.name).at(
                Syntax(self.unit.symbols.tree, each.node).span
            )
            for each in untraced[:_MOST_UNTRACED]
        ]
        findings += _check_all(self._facts(shape, kernels, is_narrow, token), RULES, token)
        fence_rules = [rule for rule in RULES if rule.checks_fences]
        for other in others:
            findings += _check_all(other._facts(shape, kernels, True, token), fence_rules, token)
        return distinct(findings) if with_silenced else without_silenced(distinct(findings), source)

    def writes_behind(self, kernel: Kernel, buffer: str) -> list[tuple[str, Span]]:
        """Each line that writes a buffer, or an array that its values come from, with that array's name.

        The buffer's own come first, and the last in the code comes first among those of an array.
        """
        trace = self.trace_of(kernel)
        memories = [memory for memory in (trace.writes if trace else ()) if memory.name == buffer]
        found: dict[tuple[str, int], tuple[str, Span]] = {}
        for memory in memories:
            for write in reversed(trace.writes.get(memory, []) if trace else []):
                span = Syntax(self.unit.symbols.tree, write.node).span
                found.setdefault((span.file, span.line), (memory.name, span))
                for value in dependencies(write.stored, through_loads=False) if write.stored else ():
                    if value.place and value.op != "address" and value.place.memory not in memories:
                        memories.append(value.place.memory)
        return list(found.values())

    def unread(self, kernels: Sequence[Kernel]) -> list[Finding]:
        """A note for each compiled kernel whose definition the rules did not see."""
        if not self.unit.is_readable:
            return []  # `findings` says so of the whole file.
        reason = "the compiler built it from code that the checks could not read"
        instances = [(kernel, self.unit.instance_of(kernel)) for kernel in kernels]
        missed = [kernel for kernel, instance in instances if instance is None]
        # Only a template gives several kernels. Otherwise the rest are overloads that were not read.
        plain: dict[Function, list[KernelInstance]] = {}
        for _, instance in instances:
            if instance and not instance.function.syntax.is_in_template:
                plain.setdefault(instance.function, []).append(instance)
        for rivals in (each for each in plain.values() if len(each) > 1):
            missed += [rival.kernel for rival in sorted(rivals, key=KernelInstance.likeness)[:-1]]
        return [not_checked(f"`{k.name}`", reason, self.unit.source.name) for k in missed[:_MOST_UNTRACED]]

    def suspect_loops(self, token: CancelToken | None = None) -> list[Finding]:
        """Finds why a launch may not have ended: mistakes that hang, then loops that wait or never end."""
        if not self.unit.is_readable:
            return []
        hanging = {rule.code for rule in RULES if rule.hangs}
        findings = [finding for finding in self.findings(token=token) if finding.code in hanging]
        lines = {(finding.file, finding.line) for finding in findings}
        for facts in self._facts(LaunchShape(), (), False, token):
            for report in _open_ended_loops(facts) if facts.trace.kind == "kernel" else ():
                finding = as_finding("suspect-loop", report, facts)
                if (finding.file, finding.line) not in lines:
                    lines.add((finding.file, finding.line))
                    findings.append(finding)
        return findings

    @cached_property
    def whole_warp_calls(self) -> set[Syntax]:
        """The votes and shuffles with no mask that every lane of a warp reaches. It may raise TooComplex."""
        return {Syntax(self.unit.symbols.tree, node) for node in reached_by_whole_warps(self.traces())}

    def _other_compilers(self, token: CancelToken) -> tuple[bool, list["Analysis"]]:
        """Returns whether NVIDIA or AMD would compile this same OpenCL, and what they compile if not.

        Kernels travel, so a fence must be wide enough for them whichever device is selected.
        """
        target = self.unit.target
        accesses = (a for trace in self.traces(token) if isinstance(trace, Trace) for a in trace.accesses)
        if target.is_cuda or not any(a.atomic or a.place.type.volatile for a in accesses):
            return True, []
        targets = (replace(target, compiled_by=name) for name in VENDOR_MACROS if name != target.vendor)
        units = [self.unit.retargeted(other, token) for other in targets]
        others = [Analysis(unit) for unit in units if unit.symbols is not self.unit.symbols]
        return target.vendor in VENDOR_MACROS or len(others) < len(units), others

    def _facts(
        self, shape: LaunchShape, kernels: Sequence[Kernel], narrow_mem_fence: bool, token: CancelToken | None
    ) -> Iterator[KernelFacts]:
        traces = [trace for trace in self.traces(token) if isinstance(trace, Trace)]
        instances = filter(None, map(self.unit.instance_of, kernels))
        compiled = {instance.function.node: instance.kernel for instance in instances}
        is_only = sum(trace.kind == "kernel" for trace in traces) == 1
        helper_locks, source_text, target = HelperLocks(traces), SourceText(self.unit), self.unit.target
        for trace in traces:
            # The source's own launch wins. The file's is not applied to a kernel that may be meant for one
            # thread.
            given = shape if is_only or trace.used_axes else LaunchShape()
            block = trace.block or given.block
            block_count = prod(given.grid) if given.grid and trace.block_count != 1 else trace.block_count
            threads, kernel = Threads(trace, block, block_count), compiled.get(trace.node)
            yield KernelFacts(
                trace, threads, source_text, target, shape, kernel, helper_locks, narrow_mem_fence
            )


def _check_all(all_facts: Iterator[KernelFacts], rules: Sequence[Rule], token: CancelToken) -> list[Finding]:
    findings: list[Finding] = []
    for facts in all_facts:
        try:
            findings += _check(facts, rules, token)
        except Cancelled:
            raise
        except Exception as error:
            span = facts.source_text.span(facts.trace.node)
            findings.append(not_checked(f"`{facts.trace.name}`", reason_for(error), span.file).at(span))
    return findings


def _check(facts: KernelFacts, rules: Sequence[Rule], token: CancelToken) -> Iterator[Finding]:
    explained: set[tuple[str, Memory | None, Severity]] = set()
    is_long = len(facts.trace.events) > _LONG_TRACE
    for rule in rules:
        if is_long or rule is rules[0]:
            token.raise_if_cancelled()
        for found in islice(rule.check(facts), MAX_PER_KERNEL):
            # A whole file lacks a declaration only where a header is missing, which might say anything.
            is_guess = found.memory and found.memory.undeclared and not facts.source_text.is_fragment
            report = replace(found, severity="note", edits=()) if is_guess else found
            better = superseding(rule.code, "memory")
            # A note is only a guess, so it never takes the place of a warning.
            rivals = product(better, [report.memory], {"warning", report.severity}) if report.memory else ()
            if explained.isdisjoint(rivals):
                explained.add((rule.code, report.memory, report.severity))
                yield as_finding(rule.code, report, facts, rule.demo)


def _open_ended_loops(facts: KernelFacts) -> Iterator[Report]:
    reasons = {loop: "This loop has no way out" for loop in facts.trace.loops if not loop.exits}
    for wait in facts.polling_loops:
        reasons[wait.loop] = f"This loop ends only when another thread changes {facts.name(wait.poll)}"
    for lock in facts.locks:
        if lock.spin:
            reasons[lock.spin] = f"This loop ends only when the lock {facts.name(lock.acquire)} is free"
    for loop in sorted(reasons, key=lambda loop: loop.start):
        yield Report(Site(loop.node, loop.frame), reasons[loop], "", "", severity="note")
