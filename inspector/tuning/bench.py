"""Runs candidates on a live device, all in the same buffers, and checks each one's results there."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from inspector.launching import arguments, references
from inspector.launching.binding import Binding
from inspector.launching.device_buffers import DeviceBuffers, PlanFailed, first_contents, is_large
from inspector.launching.device_expectations import Expectation
from inspector.launching.launcher import require_buffers
from inspector.launching.options import LaunchOptions
from inspector.launching.outputs import Output
from inspector.launching.runs import Runner, failure_of, measure_for
from inspector.model.buffers import Difference, Fill, Summary
from inspector.model.errors import InspectorError
from inspector.model.plan import BUFFERS_LOST, Compare, PlanResult, Read, Step, Summarise
from inspector.model.progress import CancelToken
from inspector.model.timing import noise_of
from inspector.model.tuning import Trial, TrialOutcome
from inspector.tuning.builds import reason_in
from inspector.worker.ending import WorkerFailure
from inspector.worker.machine import Machine

_GUARD_BYTES = 4096
#: A candidate is dropped once it is clearly this much slower than the best so far. A CPU's times are noisier.
_DROP_ABOVE, _CPU_DROP_ABOVE = 1.1, 2.0
#: A launch that finished is here only because something is wrong with what it did.
_OUTCOMES: Mapping[str, TrialOutcome] = {
    "finished": "wrong",
    "timed-out": "timed-out",
    "failed": "failed",
    "crashed": "failed",
}


@dataclass
class _Standard:
    """What every candidate must leave in the buffers."""

    expectations: list[Expectation]
    #: The buffers that are reset between runs.
    resets: list[str]
    #: For each expectation whose length nobody gave, the comparison that tells how far a candidate wrote.
    open_ended: dict[str, Compare] = field(default_factory=dict)
    #: Sums over the buffers that no candidate is given, and what they should come to.
    seals: list[Summarise] = field(default_factory=list)
    sealed: list[Summary] = field(default_factory=list)


class Unsound(Exception):
    """The candidate whose run was to set the standard cannot do that."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial


class Bench:
    """Whatever a candidate does to the worker or to memory that is not its own, the next starts afresh."""

    def __init__(
        self, first: Binding, machine: Machine, options: LaunchOptions, token: CancelToken, channel: str
    ) -> None:
        self.first = first
        self._options = options
        self._buffers = DeviceBuffers(first, machine, token.inner(), channel)
        self._standard: _Standard | None = None
        self._function = None if references.names_a_kernel(options.reference) else options.reference
        self._from_function: Mapping[str, arguments.Given] | None = None

    def warm_up(self) -> None:
        """Starts the worker and builds what fills the buffers, which takes as long as a check."""
        self._buffers.load()

    def set_standard(self, trial: Trial, timeout: float) -> None:
        """Raises Unsound, with the first candidate's trial."""
        buffers, options = self._buffers, self._options
        buffers.prepared = self.first.prepared
        buffers.load()
        is_kernel = references.names_a_kernel(options.reference)
        binding = (
            references.reference_binding(self.first, str(options.reference)) if is_kernel else self.first
        )
        runner = Runner(binding, buffers, timeout)
        outcome = runner.run(1, timed=False)
        past = [
            f"It wrote past the end of {each.name}." for each in runner.outputs if each.overrun is not None
        ]
        problem = reason_in(runner.findings) if outcome != "finished" else next(iter(past), "")
        if problem and is_kernel:
            raise InspectorError(f"The reference {binding.kernel.name} is not sound. {problem}")
        if problem:
            raise Unsound(replace(trial, outcome=_OUTCOMES[outcome], reason=problem))
        writable = [each for each in runner.outputs if not each.contents.parameter.is_const]
        if (
            writable
            and not any(each.reached for each in writable)
            and not (options.expect or options.reference)
        ):
            raise Unsound(
                replace(trial, outcome="wrong", reason="It changed no buffer, so it shows nothing.")
            )
        self._standard = self._standard_from(runner.outputs, writable)

    def run(
        self, binding: Binding, trial: Trial, best: float | None, timeout: float, *, final: bool = False
    ) -> Trial:
        """`best` is the least time so far."""
        while True:
            is_fresh = self._standard is None
            if is_fresh:
                try:
                    self.set_standard(trial, max(timeout, self._options.timeout or 10))
                except Unsound as unsound:
                    raise InspectorError(
                        f"The first candidate did not run again. {unsound.trial.reason}"
                    ) from None
            try:
                return self._run(binding, trial, best, timeout, final)
            except (PlanFailed, WorkerFailure) as failure:
                self._standard = None
                is_lost = isinstance(failure, PlanFailed) and failure.error.name == BUFFERS_LOST
                # On a CPU, an earlier candidate may have damaged the worker's heap.
                may_be_innocent = isinstance(failure, WorkerFailure) and failure.ending.kind == "crashed"
                if is_fresh or not (is_lost or may_be_innocent):
                    outcome, findings = failure_of(binding, failure, timeout, self._buffers, has_run=False)
                    return replace(
                        trial, outcome=_OUTCOMES[outcome], reason=reason_in(findings), time_ns=None
                    )

    def release(self) -> None:
        self._buffers.release()

    def _standard_from(self, outputs: list[Output], writable: list[Output]) -> _Standard:
        buffers, options, by_name = self._buffers, self._options, {each.name: each for each in outputs}
        if self._function and self._from_function is None:
            self._from_function = references.results_of(self._function, self.first, outputs, buffers.token)
        given = {**(self._from_function or {}), **options.expect}
        require_buffers(given, list(by_name))
        standard = _Standard([], [each.name for each in writable if each.reached or each.name in given])
        has_run_the_standard = references.names_a_kernel(options.reference) or not given
        for output in (each for each in writable if each.name not in given and has_run_the_standard):
            contents, name = output.contents, f"what is expected of {output.name}"
            buffers.add(name, contents.size, output.name)
            count = contents.size // contents.dtype.itemsize
            standard.expectations.append(Expectation(output, buffers, name, count, options.tolerance))
        for name, wanted in given.items():
            expectation, stored = (
                Expectation.of(by_name[name], buffers, wanted, options.tolerance),
                by_name[name].contents.stored,
            )
            is_open = isinstance(wanted, str) and not arguments.sized_contents(
                by_name[name].contents.parameter, wanted
            )
            if (
                is_open
                and isinstance(stored, Fill)
                and isinstance(expectation.source, Fill)
                and not by_name[name].contents.exact
            ):
                whole = replace(expectation.source, items=stored.items)
                expectation = Expectation(by_name[name], buffers, whole, stored.items, options.tolerance)
                standard.open_ended[name] = Compare(name, stored, stored.layout, stored.items)
            standard.expectations.append(expectation)
        sources = [each.source for each in standard.expectations]
        sources += [first_contents(each.contents) for each in outputs if is_large(each.contents)]
        standard.seals = [
            Summarise(each, "u4", buffers.size_of(each) // 4) for each in sources if isinstance(each, str)
        ]
        standard.sealed = buffers.run(standard.seals).summaries
        return standard

    def _run(self, binding: Binding, trial: Trial, best: float | None, timeout: float, final: bool) -> Trial:
        buffers, options, standard = self._buffers, self._options, self._standard
        assert standard
        checks = [
            *(each.step(each.output.name) for each in standard.expectations),
            *standard.open_ended.values(),
        ]
        step = measure_for(binding, standard.resets, options.runs, warm=options.warm)
        step = replace(step, checks=[*checks], checked_runs=4 if final else 1)
        if not final:
            rough = replace(
                step, min_runs=4, max_runs=min(step.max_runs, 20), precision=0.01, seconds=0.1, fewest_runs=2
            )
            step = replace(
                step if options.runs else rough,
                warm_up=1e-9 if best else step.warm_up,
                give_up_above=best
                and best * (_CPU_DROP_ABOVE if binding.prepared.device.runs_on_host else _DROP_ABOVE),
            )
        guarded = [each for each in binding.contents if each.guard]
        guards = [Read(each.name, each.size, _GUARD_BYTES) for each in guarded]
        steps: list[Step] = [*buffers.resets, step, *checks, *guards, *standard.seals]
        buffers.prepared = binding.prepared
        result = buffers.run(steps, timeout=timeout)
        past = [
            c.name for c, data in zip(guarded, result.reads, strict=True) if data != c.guard[:_GUARD_BYTES]
        ]
        if past or result.summaries != standard.sealed:
            self._standard = None
            reason = f"It wrote past the end of {past[0]}." if past else "It wrote outside its buffers."
            return replace(trial, outcome="wrong", matches=False, reason=reason, time_ns=None)
        return self._verdict(trial, result, standard, final)

    def _verdict(self, trial: Trial, result: PlanResult, standard: _Standard, final: bool) -> Trial:
        expectations, right = standard.expectations, None
        each_run = len(expectations) + len(standard.open_ended)
        starts = range(len(result.differences) - each_run, -1, -each_run) if each_run else range(0)
        for start in starts:  # The last run comes first, because the buffers still hold its results.
            found = result.differences[start : start + each_run]
            written = dict(zip(standard.open_ended, found[len(expectations) :], strict=True))
            right = 0 if written else None
            for expectation, difference in zip(expectations, found, strict=False):
                name = expectation.output.name
                if name in written and (reach := _right_so_far(expectation, difference, written[name])):
                    right = (right or 0) + reach
                elif difference.count:
                    reason = (
                        _described(expectation, difference)
                        if start == starts[0]
                        else f"{name} is wrong in some runs."
                    )
                    return replace(trial, outcome="wrong", matches=False, reason=reason, time_ns=None)
        (timing,) = result.timings
        return replace(
            trial,
            time_ns=timing.median,
            runs=len(timing.samples),
            noise=noise_of(timing.samples),
            finalist=final,
            matches=True if expectations else None,
            items_right=right,
        )


def _right_so_far(expectation: Expectation, wrong: Difference, written: Difference) -> int:
    """How many items from the first are right, if nothing was written beyond those."""
    right = expectation.count if wrong.first is None else wrong.first
    return right if (written.last or 0) < right else 0


def _described(expectation: Expectation, difference: Difference) -> str:
    comparison = expectation.comparison(expectation.output.name, difference, shown_bytes=64 << 10)
    first, _, fix = comparison.sentences()
    count = f", and {difference.count - 1:,} more items differ" if difference.count > 1 else ""
    return f"{first}{count}.{' That may be rounding, which a larger tolerance allows.' if fix else ''}"
