"""Tries every candidate, times the quickest again, and names the quickest that is right."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace as changed

from msgspec.structs import replace

from inspector.frontend.embedded.programs import program_with
from inspector.launching import launcher
from inspector.launching.arguments import Given
from inspector.launching.binding import Binding, bind, launch_shape, rebound
from inspector.launching.options import DEFAULT_TIMEOUT
from inspector.launching.suggestions import suggest
from inspector.model.device import Device
from inspector.model.finding import Finding
from inspector.model.launch_run import LaunchRun
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.model.tuning import Trial, Tuning, describe_parameters
from inspector.tuning.bench import Bench, Unsound
from inspector.tuning.builds import Builder, Built, reason_in
from inspector.tuning.journal import Journal
from inspector.tuning.space import Candidate, Search, candidates_of
from inspector.worker.machine import Machine
from inspector.worker.neighbours import other_users

#: Seconds for the simulator, for each candidate that it is given.
_CHECK_BUDGET = 1.0
#: Those within this factor of the best are timed again, as far as there are no more of them than this.
_FINAL_WITHIN, _CPU_FINAL_WITHIN, _MOST_FINALISTS = 1.04, 1.5, 6
#: After so many candidates with a fault, the fault is taken to be the kernel's.
_MOST_FAULTY = 12
#: Once a candidate has finished, another has this many times its time, and at least these seconds.
_HANG_FACTOR, _HANG_SECONDS = 200, 3.0


def tune(
    search: Search,
    source: Source,
    device: Device,
    machine: Machine,
    token: CancelToken | None = None,
    *,
    resume: bool = True,
    channel: str = "tune",
    on_trial: Callable[[Tuning], object] = lambda _: None,
) -> Tuning:
    """`on_trial` hears of the search so far. With no live device nothing is timed, and there is no winner."""
    source = program_with(source, search.kernel)
    return _Tuner(search, source, device, machine, token or CancelToken(), on_trial, channel).run(resume)


class _Tuner:
    def __init__(
        self,
        search: Search,
        source: Source,
        device: Device,
        machine: Machine,
        token: CancelToken,
        on_trial: Callable[[Tuning], object],
        channel: str,
    ) -> None:
        self._search, self._options, self._machine, self._token = search, search.options, machine, token
        self._on_trial, self._channel, self._device = on_trial, channel, device
        self._candidates = {
            describe_parameters(each.parameters): each for each in candidates_of(search, source)
        }
        self._builder = Builder(search, source, device, machine, token)
        self._journal = Journal(search, source, device)
        self._trials: dict[str, Trial] = {}
        #: The builds of the quickest, which the final round would otherwise wait for.
        self._leaders: dict[str, Built] = {}
        self._given: Mapping[str, Given] | None = None
        self._bench: Bench | None = None
        self._checks: dict[str, LaunchRun] = {}
        self._first_results: dict[str, Given] = {}
        self._report = Tuning(
            machine=device.machine or "",
            file=source.name,
            device=device.id,
            trials=[],
            candidates=len(self._candidates),
            complete=False,
            simulated=search.options.simulate or not device.gives_times,
            compared_with=_named_standard(search),
        )

    def run(self, resume: bool) -> Tuning:
        if not resume:
            self._journal.remove()
        self._trials = {describe_parameters(each.parameters): each for each in self._journal.trials()}
        self._report = replace(self._report, resumed=len(self._trials))
        # The candidate that set the standard sets it again.
        first = next((key for key, each in self._trials.items() if each.outcome == "finished"), None)
        left = [each for key, each in self._candidates.items() if key not in self._trials or key == first]
        self._say("Building")
        for built in self._builder.build_all(left):
            self._keep(built if isinstance(built, Trial) else self._try(built))
            if self._faulty >= _MOST_FAULTY and not self._bench:
                break
        winner = None if self._report.simulated else self._final_round()
        if self._bench:
            self._bench.release()
        self._journal.remove()
        key = describe_parameters(winner.parameters) if winner else next(iter(self._checks), "")
        findings = self._checks[key].findings if key in self._checks else []
        return replace(self._so_far(), best=winner and winner.parameters, complete=True, findings=findings)

    @property
    def _faulty(self) -> int:
        return sum(map(_has_fault, self._checks.values()))

    def _so_far(self) -> Tuning:
        return replace(
            self._report, trials=[self._trials[key] for key in self._candidates if key in self._trials]
        )

    def _keep(self, trial: Trial) -> None:
        self._trials[describe_parameters(trial.parameters)] = trial
        self._journal.add(trial)
        self._say(f"Tried {len(self._trials):,} of {len(self._candidates):,}")
        self._on_trial(self._so_far())

    def _say(self, message: str) -> None:
        self._token.raise_if_cancelled()
        self._token.report(message, len(self._trials), len(self._candidates))

    def _ranked(self) -> list[Trial]:
        """The right ones, quickest first."""
        timed = [each for each in self._trials.values() if each.outcome == "finished" and each.time_ns]
        most = max((each.items_right or 0 for each in timed), default=0)
        return sorted(
            (each for each in timed if (each.items_right or 0) == most), key=lambda each: each.time_ns or 0
        )

    def _try(self, built: Built, *, final: bool = False) -> Trial:
        if self._report.simulated:
            return self._simulate(built)
        ranked, trial = self._ranked(), built.trial
        best = ranked[0].time_ns if ranked else None
        patience = max(_HANG_SECONDS, _HANG_FACTOR * best / 1e9) if best else DEFAULT_TIMEOUT
        timeout = self._options.timeout or min(patience, DEFAULT_TIMEOUT)
        try:
            bench = self._bench = self._bench or self._new_bench(built)
        except Unsound as unsound:
            return unsound.trial
        binding = rebound(bench.first, built.prepared, built.kernel, built.shape, self._arguments(built))
        if binding is None:
            reason = "Its parameters' types are not those of the first candidate, so they cannot be compared."
            return replace(trial, outcome="not-launched", reason=reason)
        trial = bench.run(binding, trial, best, timeout, final=final)
        leaders = {describe_parameters(each.parameters) for each in ranked[:_MOST_FINALISTS]}
        self._leaders = {key: each for key, each in self._leaders.items() if key in leaders}
        self._leaders[describe_parameters(trial.parameters)] = built
        return trial

    def _new_bench(self, built: Built) -> Bench:
        """A length that nobody gave has room for the candidate with the most threads. Raises Unsound."""
        given = self._arguments(built)
        launch_shape(built.prepared, built.kernel, built.shape, given)
        shapes = [
            built.shape,
            *(each.shape for each in self._candidates.values() if each.shape.block and each.shape.grid),
        ]
        widest = max(shapes, key=lambda each: each.all_threads)
        roomy = replace(built.shape, block=widest.block, grid=widest.grid)
        binding = rebound(
            bind(built.prepared, built.kernel, roomy, given), built.prepared, built.kernel, built.shape, given
        )
        assert binding
        is_standard = not _named_standard(self._search)
        bench = Bench(binding, self._machine, self._options, self._token, self._channel)
        with ThreadPoolExecutor(2) as pool:
            warming, others = (
                pool.submit(bench.warm_up),
                pool.submit(other_users, self._machine, self._device),
            )
            check = self._check(binding, built) if is_standard else None
        warming.result()
        self._report = replace(self._report, shared_with=others.result())
        if check and _has_fault(check):
            raise Unsound(replace(built.trial, outcome="wrong", reason=reason_in(check.findings)))
        bench.set_standard(built.trial, self._options.timeout or DEFAULT_TIMEOUT)
        if is_standard:
            self._report = replace(self._report, compared_with=_as_first(built.candidate))
        return bench

    def _arguments(self, built: Built) -> dict[str, Given]:
        """Zeros would make every candidate agree, so inputs are random unless results were given."""
        if self._given is None:
            suggested = suggest(built.prepared.analysis, built.prepared.device, built.kernel, built.shape)
            buffers = [
                each.name
                for each in suggested.inputs
                if each.kind == "buffer" and each.name in suggested.texts
            ]
            filled = {name: suggested.texts[name] for name in buffers if not self._options.expect}
            self._given = filled | dict(self._search.given)
        return {**self._given, **built.candidate.given}

    def _check(self, binding: Binding, built: Built) -> LaunchRun:
        key, run = describe_parameters(built.candidate.parameters), launcher.not_built(built.prepared, [])
        if self._options.check and key not in self._checks:
            self._say(f"Checking {key} on the simulator")
            self._checks[key] = launcher.checked(
                binding, run, self._machine, self._options, self._token.inner(), _CHECK_BUDGET
            )
        return self._checks.get(key, run)

    def _final_round(self) -> Trial | None:
        """It ends when the quickest has been timed in full and the simulator has seen no fault in it."""
        while (ranked := self._ranked()) and self._faulty < _MOST_FAULTY:
            limit = (ranked[0].time_ns or 0) * (
                _CPU_FINAL_WITHIN if self._device.runs_on_host else _FINAL_WITHIN
            )
            close = [each for each in ranked[:_MOST_FINALISTS] if (each.time_ns or 0) <= limit]
            trial = next((each for each in close if not each.finalist), ranked[0])
            key = describe_parameters(trial.parameters)
            built = self._leaders.get(key) or self._builder.build(self._candidates[key])
            if isinstance(built, Trial):
                self._keep(built)
            elif not (trial.finalist and self._bench):
                self._say(f"Timing {key} in full")
                self._keep(self._try(built, final=True))
            else:
                binding = rebound(
                    self._bench.first, built.prepared, built.kernel, built.shape, self._arguments(built)
                )
                assert binding
                if not _has_fault(check := self._check(binding, built)):
                    self._refuse_short(trial)
                    self._keep(winner := replace(trial, work=check.work, traffic=check.traffic))
                    return winner
                self._keep(replace(trial, outcome="wrong", time_ns=None, reason=reason_in(check.findings)))
        return None

    def _refuse_short(self, winner: Trial) -> None:
        """Where nobody gave a length, a candidate is wrong that got fewer items right than another did."""
        for trial in list(self._trials.values()):
            if trial.outcome == "finished" and trial.items_right != winner.items_right:
                reason = f"It wrote only {trial.items_right:,} of the {winner.items_right:,} items."
                self._keep(replace(trial, outcome="wrong", matches=False, time_ns=None, reason=reason))

    def _simulate(self, built: Built) -> Trial:
        """Results are compared where the whole launch can be simulated in the time for a check."""
        given, options, inner = self._arguments(built), self._options, self._token.inner()
        shape = launch_shape(built.prepared, built.kernel, built.shape, given)
        binding, blank = (
            bind(built.prepared, built.kernel, shape, given),
            launcher.not_built(built.prepared, []),
        )
        run = launcher.checked(
            binding, blank, self._machine, changed(options, needs_counts=True), inner, _CHECK_BUDGET
        )
        if run.checked == "all" and not _has_fault(run):
            whole = changed(options, simulate=True, check=False, expect=options.expect or self._first_results)
            launched = launcher.launch(
                built.prepared, built.kernel, shape, given, self._machine, whole, token=inner
            )
            run = replace(run, matches=launched.report.matches, findings=launched.report.findings)
            if not (self._first_results or _named_standard(self._search)):
                self._first_results = {
                    each.name: each.first_items(each.length if each.contents.exact else each.reached)
                    for each in launched.outputs
                    if each.reached
                }
                self._report = replace(self._report, compared_with=_as_first(built.candidate))
        trial = replace(built.trial, work=run.work, traffic=run.traffic, matches=run.matches)
        if (_has_fault(run) and options.check) or run.matches is False:
            return replace(trial, outcome="wrong", reason=reason_in(run.findings))
        return replace(trial, reason=_unsimulated(run.findings))


def _has_fault(run: LaunchRun) -> bool:
    return any(each.severity == "error" for each in run.findings)


def _unsimulated(findings: Iterable[Finding]) -> str:
    return next((each.explanation or "" for each in findings if each.code == "not-simulated"), "")


def _named_standard(search: Search) -> str:
    reference, expect = search.options.reference, search.options.expect
    parts = ["the expected values"] if expect else []
    return " and ".join(parts + ([str(getattr(reference, "__name__", reference))] if reference else []))


def _as_first(candidate: Candidate) -> str:
    return f"those of the first candidate, {describe_parameters(candidate.parameters)}"
