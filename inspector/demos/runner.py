"""Runs a demo on a device, point by point."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from inspector.demos import sweeps
from inspector.demos.bench import TIME_LIMIT, Bench, LaunchFailed, TooManyPasses
from inspector.demos.definitions import Demo, Variant, closest_name
from inspector.demos.measure import DEADLINE, QUICK, THOROUGH, TimeBudget, measure
from inspector.demos.sweeps import Workload
from inspector.model.device import Device
from inspector.model.errors import DriverFailure
from inspector.model.finding import Finding
from inspector.model.measurement import Point, PointOutcome, Run, RunSettings, Series
from inspector.model.plan import HOST_CLOCK_NOTE
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.ending import WorkerFailure
from inspector.worker.machine import Machine
from inspector.worker.neighbours import other_users
from inspector.worker.plans import program_for

_NO_SUCH_KERNEL = ("CUDA_ERROR_NOT_FOUND", "CL_INVALID_KERNEL_NAME")


def run_demo(
    demo: Demo,
    device: Device,
    machine: Machine,
    *,
    quick: bool = False,
    repeats: int | None = None,
    variants: Sequence[str] = (),
    lock: Source | None = None,
    token: CancelToken | None = None,
    on_update: Callable[[Run], object] = lambda run: None,
) -> Run:
    """`on_update` gets the run so far: once before anything is timed, and again after each point.

    A driver's failure ends the run, and is its `error`, so that what was measured is kept.
    """
    token = token or CancelToken()
    budget = _budget(quick, repeats)
    ends = time.monotonic() + budget.seconds
    # Headers go through a temporary folder, whose name would defeat an OpenCL driver's cache.
    source = demo.standalone_source(device.api)
    options = sweeps.compiler_options(device)
    program = program_for(device, source.name, source.text, options=options)
    bench = Bench(demo, program, device, machine, token)
    entries = [(variant, bench) for variant in _chosen(demo, device, variants)]
    notes = [note] if (note := sweeps.contention_note(demo, device)) else []
    run = Run(
        demo=demo.name,
        device=device,
        operation=demo.operation,
        failure=demo.failure,
        sweeps=sweeps.sweeps_of(demo, device, quick),
        settings=RunSettings(
            quick=quick,
            repeats=budget.repeats,
            deadline=DEADLINE / 1e9,
            options=options,
            lock=lock.name if lock else None,
        ),
        notes=notes,
        shared_with=other_users(machine, device),
        complete=False,
    )
    on_update(run)
    findings: dict[str, list[Finding]] = {}
    if lock:
        from inspector.demos.own_lock import prepare_lock

        token.report(f"Building {lock.name}")
        own = prepare_lock(lock, demo, device, machine, token)
        entries.insert(0, (own.variant, own.bench))
        findings[own.variant.name] = own.findings
        run = replace(run, notes=[*own.notes, *notes])
    progress = _RunInProgress(run, ends, token, on_update)
    try:
        token.report(f"Building {demo.name}")
        bench.wake()
        fitted = replace(device, max_block_threads=bench.group_limit) if bench.group_limit else device
        progress.workloads = {
            variant.name: sweeps.workloads_of(demo, variant, fitted, quick) for variant, _ in entries
        }
        progress.run = replace(
            run,
            sweeps=sweeps.sweeps_of(demo, fitted, quick),
            settings=replace(run.settings, compiler=bench.compiler, layer=bench.layer, clock="device"),
            notes=[*run.notes, *_driver_notes(bench, [variant for variant, _ in entries])],
        )
        progress.note_clock(bench)
        for variant, its_bench in entries:
            progress.begin(variant, its_bench, findings.get(variant.name, []))
            _sweep(its_bench, variant, budget, progress)
    except DriverFailure as failure:
        return replace(progress.run, error=str(failure))
    return replace(progress.run, complete=True)


def _driver_notes(bench: Bench, variants: list[Variant]) -> list[str]:
    notes = []
    if bench.narrow_fence and (unproven := [variant.name for variant in variants if variant.device_fence]):
        notes.append(
            "This driver has no fence that reaches beyond the work-group, so nothing promises that these are "
            f"right here: {', '.join(unproven)}."
        )
    if bench.loop_limit:
        notes.append(
            f"This driver ends a work-item's loops after {bench.loop_limit:,} passes in all. "
            "Launches are kept shorter than that, so a wait soon gives up."
        )
    if bench.group_limit:
        notes.append(
            f"This driver takes a fence for a barrier in work-groups of more than {bench.group_limit}, "
            "so none is larger here."
        )
    return notes


class _RunInProgress:
    """The run so far, and the time that is left for the rest."""

    def __init__(self, run: Run, ends: float, token: CancelToken, on_update: Callable[[Run], object]) -> None:
        self.run = run
        #: Where each variant is to be measured.
        self.workloads: dict[str, list[Workload]] = {}
        self._done = 0
        self._ends = ends
        self._token = token
        self._on_update = on_update

    @property
    def share(self) -> float:
        return max(0.0, self._ends - time.monotonic()) * 1e9 / (self._total - self._done)

    def begin(self, variant: Variant, bench: Bench, findings: list[Finding]) -> None:
        series = Series(
            variant=variant.name,
            broken_on_purpose=sweeps.is_broken(variant, self.run.device),
            role=variant.role,
            summary=variant.summary,
            narrow_fence=variant.device_fence and bench.narrow_fence,
            findings=findings,
        )
        self.run = replace(self.run, series=[*self.run.series, series])
        self._report()

    def note_clock(self, bench: Bench) -> None:
        if bench.clock == "host" and self.run.settings.clock != "host":
            settings = replace(self.run.settings, clock="host")
            self.run = replace(self.run, settings=settings, notes=[*self.run.notes, HOST_CLOCK_NOTE])

    def add(self, point: Point) -> None:
        *former, last = self.run.series
        self.run = replace(self.run, series=[*former, replace(last, points=[*last.points, point])])
        self._done += 1
        self._report()
        self._on_update(self.run)

    @property
    def _total(self) -> int:
        return sum(map(len, self.workloads.values()))

    def _report(self) -> None:
        self._token.raise_if_cancelled()
        self._token.report(f"{self.run.demo}: {self.run.series[-1].variant}", self._done, self._total)


def _sweep(bench: Bench, variant: Variant, budget: TimeBudget, progress: _RunInProgress) -> None:
    obstacle = sweeps.obstacle(bench.demo, variant, bench.device)
    #: What becomes of the remaining points, once there is no sense in trying them.
    rest: tuple[PointOutcome, str] | None = ("unsupported", obstacle) if obstacle else None
    has_stalled = False
    for workload in progress.workloads[variant.name]:
        if rest:
            progress.add(_unmeasured(workload, *rest))
            continue
        try:
            if variant.launch == "too-many-blocks":
                workload = workload._replace(blocks=bench.too_many_blocks(variant, workload.threads))
            point = measure(bench, variant, workload, budget, progress.share, has_stalled=has_stalled)
            has_stalled |= point.ns_per_op is None and not bench.device.runs_on_host
        except TooManyPasses as failure:
            point = _unmeasured(workload, "unsupported", str(failure))
        except (LaunchFailed, WorkerFailure) as failure:
            outcome, reason, rest = _after_failure(failure, variant, bench.device)
            point = _unmeasured(workload, outcome, reason)
        progress.note_clock(bench)
        progress.add(point)


def _after_failure(
    failure: LaunchFailed | WorkerFailure, variant: Variant, device: Device
) -> tuple[PointOutcome, str, tuple[PointOutcome, str] | None]:
    """This point's outcome and reason, and those of the rest. What is the driver's fault is raised again."""
    if isinstance(failure, LaunchFailed) and not failure.error.fatal:
        if failure.error.name in _NO_SUCH_KERNEL and device.api in variant.needs:
            reason = f"It needs {variant.needs[device.api]}."
            return "unsupported", reason, ("unsupported", reason)
        return "unsupported", str(failure), None
    if isinstance(failure, WorkerFailure) and failure.ending.kind == "timed-out":
        reason = f"It was still running after {TIME_LIMIT:g} s, and was stopped."
        return "gave-up", reason, ("skipped", "An earlier launch had to be stopped.")
    if variant.role == "own" and (isinstance(failure, LaunchFailed) or failure.ending.kind == "crashed"):
        return "wrong", str(failure), ("skipped", "An earlier launch faulted.")
    raise failure


def _unmeasured(workload: Workload, outcome: PointOutcome, reason: str) -> Point:
    return Point(**workload._asdict(), outcome=outcome, reason=reason)


def _budget(quick: bool, repeats: int | None) -> TimeBudget:
    budget = QUICK if quick else THOROUGH
    if repeats is None:
        return budget
    seconds = budget.seconds * max(1.0, repeats / budget.repeats)
    return budget._replace(seconds=seconds, min_repeats=repeats, repeats=repeats)


def _chosen(demo: Demo, device: Device, names: Sequence[str]) -> list[Variant]:
    offered = [variant for variant in demo.variants if device.api in variant.apis]
    known = [variant.name for variant in offered]
    wanted = {closest_name(name, known, f"variant of {demo.name}") for name in names}
    return [variant for variant in offered if variant.name in wanted or not wanted]
