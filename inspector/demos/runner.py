"""Runs a demo on a device, point by point."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from inspector.demos import sweeps
from inspector.demos.bench import TIME_LIMIT, Bench, LaunchFailed, TooManyPasses
from inspector.demos.definitions import Demo, Variant, closest_name
from inspector.demos.judging import with_defaults
from inspector.demos.measure import DEADLINE, QUICK, THOROUGH, TimeBudget, measure
from inspector.demos.run_in_progress import RunInProgress
from inspector.demos.simulated_run import Simulator
from inspector.demos.sweeps import Workload
from inspector.model.device import Device
from inspector.model.errors import DriverFailure
from inspector.model.measurement import Point, PointOutcome, Run, RunSettings
from inspector.model.plan import HOST_CLOCK_NOTE
from inspector.model.progress import CancelToken
from inspector.model.simulation import Schedules
from inspector.model.source import Source
from inspector.worker.ending import WorkerFailure
from inspector.worker.machine import Machine
from inspector.worker.neighbours import other_users
from inspector.worker.plans import program_for

if TYPE_CHECKING:
    from inspector.demos.own_lock import OwnLock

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
    simulate: bool = False,
    check: bool = True,
    schedules: Schedules | None = None,
    token: CancelToken | None = None,
    on_update: Callable[[Run], object] = lambda run: None,
) -> Run:
    """A device that is not live is simulated. A live run is given the simulator's verdicts with `check`.

    `on_update` gets the run so far: once before anything is timed, and again after each point and verdict.
    A driver's failure ends the run, and is its `error`, so that what was measured is kept.
    """
    token, schedules = token or CancelToken(), with_defaults(schedules or Schedules())
    budget = _budget(quick, repeats)
    ends = time.monotonic() + budget.seconds
    simulate, chosen = simulate or not device.can_run, _chosen(demo, device, variants)
    options = sweeps.compiler_options(device)
    settings = RunSettings(quick=quick, options=options, lock=lock.name if lock else None)
    if simulate or check:
        settings = replace(settings, schedules=schedules.count, seed=schedules.seed)
    run = Run(
        demo=demo.name,
        device=device,
        simulated=simulate,
        count=demo.count,
        operation=demo.operation,
        failure=demo.failure,
        sweeps=(sweeps.simulated_sweeps_of if simulate else sweeps.sweeps_of)(demo, device, quick),
        settings=settings if simulate else replace(settings, repeats=budget.repeats, deadline=DEADLINE / 1e9),
        shared_with=None if simulate else other_users(machine, device),
        complete=False,
    )
    on_update(run)
    own, progress = None, RunInProgress(run, token, on_update)
    if lock:
        from inspector.demos.own_lock import prepare_lock

        token.report(f"Building {lock.name}")
        own = prepare_lock(lock, device, machine, token)
        chosen.insert(0, own.variant)
        progress.findings[own.variant.name] = own.findings
        progress.note(f"Your lock is {own.variant.summary}")
    simulator = Simulator(demo, own, progress, schedules, machine, token)
    try:
        if simulate:
            simulator.run(chosen)
        else:
            benches = _benches(demo, own, progress, machine, token)
            _measure(benches, chosen, budget, ends, progress)
            simulator.check(chosen if check else [])
    except DriverFailure as failure:
        return replace(progress.run, error=str(failure))
    return replace(progress.run, complete=True)


class _Benches(NamedTuple):
    ours: Bench
    yours: Bench | None


def _benches(
    demo: Demo, own: "OwnLock | None", progress: RunInProgress, machine: Machine, token: CancelToken
) -> _Benches:
    device, yours = progress.run.device, None
    if own:
        from inspector.demos.own_lock import live_bench

        yours, notes = live_bench(own.lock, demo, device, machine, token)
        progress.note(*notes)
    progress.note(*filter(None, [sweeps.contention_note(demo, device)]))
    token.report(f"Building {demo.name}")
    # Headers go through a temporary folder, whose name would defeat an OpenCL driver's cache.
    source = demo.standalone_source(device.api)
    program = program_for(device, source.name, source.text, options=progress.run.settings.options)
    ours = Bench(demo, program, device, machine, token)
    ours.wake()
    return _Benches(ours, yours)


def _measure(
    benches: _Benches, variants: list[Variant], budget: TimeBudget, ends: float, progress: RunInProgress
) -> None:
    bench, run = benches.ours, progress.run
    demo, quick = bench.demo, run.settings.quick
    fitted = replace(run.device, max_block_threads=bench.group_limit) if bench.group_limit else run.device
    progress.workloads = {each.name: sweeps.workloads_of(demo, each, fitted, quick) for each in variants}
    progress.run = replace(
        run,
        sweeps=sweeps.sweeps_of(demo, fitted, quick),
        settings=replace(run.settings, compiler=bench.compiler, layer=bench.layer, clock="device"),
    )
    progress.note(*_driver_notes(bench, variants))
    _note_clock(bench, progress)
    for variant in variants:
        its_bench = benches.yours if benches.yours and variant.role == "own" else bench
        progress.begin(variant, narrow_fence=its_bench.narrow_fence)
        _sweep(its_bench, variant, budget, ends, progress)


def _note_clock(bench: Bench, progress: RunInProgress) -> None:
    if bench.clock == "host":
        progress.run = replace(progress.run, settings=replace(progress.run.settings, clock="host"))
        progress.note(HOST_CLOCK_NOTE)


def _driver_notes(bench: Bench, variants: list[Variant]) -> list[str]:
    notes = sweeps.narrow_fence_notes(variants if bench.narrow_fence else [])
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


def _sweep(bench: Bench, variant: Variant, budget: TimeBudget, ends: float, progress: RunInProgress) -> None:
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
            share = max(0.0, ends - time.monotonic()) * 1e9 / progress.points_left
            point = measure(bench, variant, workload, budget, share, has_stalled=has_stalled)
            has_stalled |= point.ns_per_op is None and not bench.device.runs_on_host
        except TooManyPasses as failure:
            point = _unmeasured(workload, "unsupported", str(failure))
        except (LaunchFailed, WorkerFailure) as failure:
            outcome, reason, rest = _after_failure(failure, variant, bench.device)
            point = _unmeasured(workload, outcome, reason)
        _note_clock(bench, progress)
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
