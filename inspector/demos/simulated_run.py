"""The simulator's part in a run: all of a simulated one, and the verdicts of a live one."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from inspector.building.simulation import CannotSimulate
from inspector.demos import sweeps
from inspector.demos.definitions import Demo, Variant
from inspector.demos.judging import checking_trials, judged, scheduled_the_other_way, trials_of
from inspector.demos.run_in_progress import RunInProgress
from inspector.demos.simulated_bench import SimulatedBench
from inspector.model.errors import DriverFailure
from inspector.model.measurement import Point, Series
from inspector.model.progress import CancelToken
from inspector.model.simulation import Schedules
from inspector.worker.machine import Machine
from inspector.worker.plans import program_for

if TYPE_CHECKING:
    from inspector.demos.own_lock import OwnLock

_NO_TIMES = "The card is simulated, so the figures are counts and not times. A clean verdict is no proof."
_HOST = "The simulated host reads once before the kernel has begun, and once after it has ended."


class Simulator:
    def __init__(
        self,
        demo: Demo,
        own: "OwnLock | None",
        progress: RunInProgress,
        schedules: Schedules,
        machine: Machine,
        token: CancelToken,
    ) -> None:
        self._demo, self._own, self._progress, self._schedules = demo, own, progress, schedules
        self._machine, self._token = machine, token
        self._device = progress.run.device

    def run(self, variants: Sequence[Variant]) -> None:
        demo, progress, quick = self._demo, self._progress, self._progress.run.settings.quick
        self._token.report(f"Building {demo.name}")
        benches = [self._bench_or_error(variant) for variant in variants]
        program = self._ours.program
        units = program.card.multiprocessors
        progress.workloads = {
            each.name: sweeps.simulated_workloads_of(demo, each, units, quick) for each in variants
        }
        settings = replace(progress.run.settings, compiler=program.compiled.compiler)
        progress.run = replace(progress.run, settings=settings)
        progress.note(_NO_TIMES, *([_HOST] if any(each.host_reads for each in variants) else []))
        self._note_target(self._ours)
        narrow_fence = any(each.device_fence for each in variants) and self._ours.has_narrow_fence()
        progress.note(*sweeps.narrow_fence_notes(variants if narrow_fence else []))
        for variant, bench in zip(variants, benches, strict=True):
            progress.begin(variant, narrow_fence=narrow_fence)
            self._sweep(bench, variant)

    def check(self, variants: Sequence[Variant]) -> None:
        """Gives a live run its verdicts. Where there can be none, a note says why."""
        progress = self._progress
        for index, (variant, series) in enumerate(zip(variants, progress.run.series, strict=False)):
            if any(point.outcome != "unsupported" for point in series.points):
                self._token.report(f"Checking {variant.name}", index, len(variants))
                try:
                    progress.revise(self._with_verdict(series, self._bench(variant), variant))
                    self._finish_own_lock(variant)
                except (CannotSimulate, DriverFailure) as error:
                    what = "Your lock was" if variant.role == "own" else "The variants were"
                    progress.note(f"{what} not checked for races and hangs. {error}")
                    if variant.role != "own":
                        return

    def _sweep(self, bench: SimulatedBench, variant: Variant) -> None:
        progress, workloads = self._progress, self._progress.workloads[variant.name]
        device = replace(self._device, compute_units=bench.program.card.multiprocessors)
        if obstacle := sweeps.obstacle(self._demo, variant, device):
            for workload in workloads:
                progress.add(Point(**workload._asdict(), outcome="unsupported", reason=obstacle))
            return
        trials = []
        for trial in trials_of(bench, variant, workloads, self._schedules, progress.run.settings.quick):
            trials.append(trial)
            progress.add(trial.point)
        progress.revise(judged(progress.run.series[-1], bench, trials))
        self._finish_own_lock(variant)

    def _finish_own_lock(self, variant: Variant) -> None:
        """The user's lock is also tried on a card that schedules its warps the other way."""
        if not (self._own and variant.role == "own"):
            return
        from inspector.demos.own_lock import at_the_lock

        series = next(each for each in self._progress.run.series if each.role == "own")
        if series.judgements:
            series = self._with_verdict(series, self._other_bench(self._own), variant)
        findings = [at_the_lock(each, self._own) for each in series.findings]
        self._progress.revise(replace(series, findings=findings))

    def _other_bench(self, own: "OwnLock") -> SimulatedBench:
        """A CUDA lock may have code of its own for old cards, so it is built for one where it can be."""
        from inspector.demos.own_lock import simulated_bench

        if self._device.api == "cuda":
            other = sweeps.contrasting_cards("cuda")[self._yours.program.card.lockstep]
            try:
                bench = simulated_bench(own.lock, self._demo, other, self._machine, self._token)
                self._note_target(bench)
                return bench
            except CannotSimulate:
                self._progress.note(
                    f"Your lock does not build for {other.title}, so only its scheduling was tried."
                )
        return scheduled_the_other_way(self._yours)

    def _note_target(self, bench: SimulatedBench) -> None:
        device, target = bench.program.device, bench.program.compiled.target
        if device.api == "cuda" and target not in ("", device.architecture):
            self._progress.note(f"For {device.title} the code was built as {target}, the compiler's nearest.")

    def _with_verdict(self, series: Series, bench: SimulatedBench, variant: Variant) -> Series:
        return judged(series, bench, checking_trials(self._demo, bench, variant, self._schedules))

    def _bench_or_error(self, variant: Variant) -> SimulatedBench:
        try:
            return self._bench(variant)
        except CannotSimulate as error:
            if self._own and variant.role == "own" and error.log:
                from inspector.demos.own_lock import does_not_build

                raise does_not_build(self._own.lock, self._device, error.log) from error
            raise

    def _bench(self, variant: Variant) -> SimulatedBench:
        return self._yours if variant.role == "own" else self._ours

    @cached_property
    def _ours(self) -> SimulatedBench:
        """The headers stay files of their own, so that findings have the lines that Open Source shows."""
        source, options = self._demo.source(self._device.api), sweeps.compiler_options(self._device)
        job = program_for(self._device, source.name, source.text, options=options, headers=source.headers)
        return SimulatedBench(self._demo, job, self._device, self._machine, self._token)

    @cached_property
    def _yours(self) -> SimulatedBench:
        from inspector.demos.own_lock import simulated_bench

        assert self._own
        return simulated_bench(self._own.lock, self._demo, self._device, self._machine, self._token)
