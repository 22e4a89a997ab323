"""Measures one point: warms up, sizes the launch, repeats it, and takes the median."""

import math
from statistics import median
from typing import NamedTuple

from inspector.demos.bench import Bench, LaunchBatch
from inspector.demos.definitions import Demo, Variant
from inspector.demos.sweeps import Workload
from inspector.demos.tally import Sample
from inspector.model.measurement import STOPPED, Point, PointOutcome

#: Nanoseconds. No launch waits longer, and a variant has this long to make progress before it has given up.
DEADLINE = 250e6
#: The tally counts in 32 bits.
_MOST_OPERATIONS = 1 << 30
_MOST_LAUNCHES_AS_ROUNDS = 24
#: Where the host times launches, each should last this many times as long as an empty one.
_OVERHEADS = 30


class TimeBudget(NamedTuple):
    #: This covers a whole demo and its build. The remaining time is split evenly between the points, and each
    #: gets `min_repeats` launches even where none remains.
    seconds: float
    #: Nanoseconds that a launch should last.
    launch: float
    min_repeats: int
    repeats: int


THOROUGH = TimeBudget(seconds=14.0, launch=4e6, min_repeats=3, repeats=7)
QUICK = TimeBudget(seconds=2.8, launch=1.5e6, min_repeats=2, repeats=3)


def measure(
    bench: Bench, variant: Variant, workload: Workload, budget: TimeBudget, share: float, *, has_stalled: bool
) -> Point:
    """The point has `share` nanoseconds. A variant that `has_stalled` before gets no second, longer wait."""
    budget = budget._replace(launch=max(budget.launch, min(_OVERHEADS * bench.overhead, DEADLINE / 8)))
    deadline = min(DEADLINE, max(share / 5, 3 * budget.launch))
    rounds, warm_up = _size(bench, variant, workload, budget)
    last = warm_up[-1]
    if bench.loop_limit and all(sample.stopped for sample in warm_up):
        # Waits are too short there to tell a slow lock from a deadlock, so one launch must come to its end.
        return summarise(bench.demo, workload, warm_up[:-1], [last._replace(stalled=True)])
    if last.stopped and last.nanoseconds > 6 * budget.launch and not bench.device.runs_on_host:
        # On a device with no clock, a tick is one poll of memory, and contention has made each take longer.
        deadline *= 2 * budget.launch / last.nanoseconds
    launches = LaunchBatch(rounds, deadline)
    timed = bench.sample(variant, workload, launches) if last.stopped else []
    if not (timed and timed[0].stalled):
        each = max((timed or warm_up)[-1].nanoseconds, budget.launch)
        repeats = max(budget.min_repeats, min(budget.repeats, int(share / each) - 1))
        if count := repeats - len(timed):
            timed += bench.sample(variant, workload, launches._replace(repeats=count))
    if timed and any(sample.stalled for sample in timed) and not has_stalled:
        # A CPU's thread may just have been descheduled.
        warm_up += [sample for sample in timed if sample.stalled]
        timed = [sample for sample in timed if not sample.stalled]
        timed += _wait_in_full(bench, variant, workload, launches, warm_up[-1])
    return summarise(bench.demo, workload, warm_up, timed)


def summarise(demo: Demo, workload: Workload, untimed: list[Sample], timed: list[Sample]) -> Point:
    samples = untimed + timed
    lost = sum(sample.lost for sample in samples)
    gave_up = any(sample.stalled or not sample.done for sample in timed)
    times = [] if gave_up else sorted(sample.nanoseconds / sample.done for sample in timed)
    outcome: PointOutcome = "wrong" if lost else "gave-up" if gave_up else "correct"
    metrics = metrics_of(demo, [sample for sample in samples if not sample.stopped])
    if stopped := sum(sample.stopped for sample in timed):
        metrics[STOPPED] = stopped
    return Point(
        **workload._asdict(),
        ns_per_op=rounded(median(times)) if times else None,
        spread=(rounded(times[0]), rounded(times[-1])) if times else None,
        repeats=len(times),
        lost=lost,
        metrics=metrics,
        outcome=outcome,
        launches=len(samples),
        operations=sum(sample.done for sample in samples),
        reason="It made no progress before the deadline." if gave_up else None,
    )


def _size(bench: Bench, variant: Variant, workload: Workload, budget: TimeBudget) -> tuple[int, list[Sample]]:
    """Finds how many rounds fill a launch. Gives that, and the warm-up launches that found it."""
    most = min(bench.most_rounds, max(1, _MOST_OPERATIONS // (workload.blocks * workload.threads)))
    if variant.launch == "each-round":
        most = min(most, _MOST_LAUNCHES_AS_ROUNDS)
    rounds, samples = 1, []
    while True:
        # On a CPU, one late thread would make a single round look like a full launch.
        tries = 3 if bench.device.runs_on_host and rounds < 1000 else 1
        latest = bench.sample(variant, workload, LaunchBatch(rounds, 2 * budget.launch, tries))
        samples += latest
        if all(sample.stopped for sample in latest):
            if bench.loop_limit and rounds == 1 and sum(sample.nanoseconds for sample in samples) < DEADLINE:
                continue
            return (rounds + 1) // 2, samples
        growth = min(budget.launch / max(min(sample.nanoseconds for sample in latest), 1.0), 256)
        rounds, former = max(1, min(most, round(rounds * growth))), rounds
        # A short launch says little of its rounds when most of its time is the driver's.
        if growth < (2 if bench.overhead else 8) or rounds == former:
            return rounds, samples


def _wait_in_full(
    bench: Bench, variant: Variant, workload: Workload, launches: LaunchBatch, stalled: Sample
) -> list[Sample]:
    """Launches once more with the full deadline, corrected for how long a tick really took.

    Where the driver limits loops no launch can wait that long, so launches are repeated for that long.
    """
    # NVIDIA's ticks come from a clock, so a launch that outlasts them was interrupted by another process.
    is_steady = bench.device.runs_on_host or bench.device.compute_capability
    stretch = 1.0 if is_steady else max(stalled.nanoseconds, 1.0) / launches.deadline
    waited = 0.0
    while True:
        (sample,) = bench.sample(variant, workload, launches._replace(deadline=DEADLINE / stretch))
        waited += sample.nanoseconds
        if not (bench.loop_limit and sample.stalled and waited < DEADLINE):
            return [sample]


def metrics_of(demo: Demo, samples: list[Sample]) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for index, (name, fold) in enumerate(demo.metrics.items()):
        if values := [sample.metrics[index] for sample in samples if math.isfinite(sample.metrics[index])]:
            metrics[name] = len(set(values)) if fold == "distinct" else rounded(max(values))
    return metrics


def rounded(figure: float) -> float:
    return float(f"{figure:.5g}")
