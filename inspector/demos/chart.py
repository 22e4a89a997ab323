"""What a plot of some runs shows, worked out without Qt."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inspector.demos import readings
from inspector.model.measurement import Count, DemoResults, Point, PointOutcome, Run, Series, Sweep
from inspector.model.units import listed

#: Nanoseconds. A coarse timer can give zero, which has no logarithm and no throughput.
_LEAST_TIME = 1e-6


class ChartOptions(NamedTuple):
    #: With None, or a sweep that a run lacks, the run's first sweep is drawn.
    sweep: str | None = None
    throughput: bool = False
    logarithmic: bool = True
    #: What a simulated run's plot shows. None takes what suits the demo.
    counted: Count | None = None


class PlottedPoint(NamedTuple):
    x: float
    #: None where it has no time or count.
    y: float | None
    low: float | None
    high: float | None
    outcome: PointOutcome
    #: All that is known of the point, in a few lines.
    text: str


class PlottedSeries(NamedTuple):
    variant: str
    label: str
    #: Which run it is from, and which variant: the same in every run, and -1 for a demo's opening mistake.
    layer: int
    style: int
    #: A limit is no contender, and the user's own lock stands out.
    role: str
    marks: list[PlottedPoint]


class Chart(NamedTuple):
    title: str
    sentence: str
    x_label: str
    y_label: str
    throughput: bool
    logarithmic: bool
    curves: list[PlottedSeries]
    #: The name of each run.
    layers: list[str]
    cautions: list[str]
    simulated: bool = False


class PlottedRun(NamedTuple):
    run: Run
    #: When it was measured, to tell runs on one device apart.
    date: str = ""


def charts_of(saved: Sequence[DemoResults], view: ChartOptions) -> list[Chart]:
    """One for each demo's times, and one for its counts."""
    by_demo: dict[tuple[str, bool], list[PlottedRun]] = {}
    for results in saved:
        for run in results.runs:
            by_demo.setdefault((run.demo, run.simulated), []).append(PlottedRun(run, results.date))
    return [chart_of(layers, view) for layers in by_demo.values()]


def chart_of(layers: Sequence[PlottedRun], view: ChartOptions) -> Chart:
    """The first run is the one that the sentence is about. The others are overlaid."""
    first = layers[0].run
    sweep = sweep_of(first, view)
    names = layer_names(layers)
    if first.simulated:
        view = view._replace(counted=view.counted or first.count, throughput=False)
    styles: dict[str, int] = {}
    curves = []
    supported = {
        series.variant
        for run, _ in layers
        for series in run.series
        if any(point.outcome != "unsupported" for point in series.points)
    }
    for index, (run, _) in enumerate(layers):
        its_sweep = next((one for one in run.sweeps if one.name == sweep.name), None)
        its_sweep = its_sweep if run.simulated == first.simulated else None
        # The user's lock comes last, so that the other variants keep their colours.
        for series in sorted(run.series, key=lambda one: one.role == "own"):
            placed = its_sweep.points(series) if its_sweep else []
            marks = [
                _mark(run, series, position, point, view, names[index] if len(layers) > 1 else "")
                for position, point in placed
                if point.outcome not in ("unsupported", "skipped")
            ]
            if series.variant in supported:
                first_style = -1 if series.broken_on_purpose else 0
                style = styles.setdefault(series.variant, max(styles.values()) + 1 if styles else first_style)
                label = readings.label_of(series)
                if marks:
                    curves.append(PlottedSeries(series.variant, label, index, style, series.role, marks))
    sentence = readings.sentence(first, sweep)
    return Chart(
        title=f"{first.demo} on {names[0]}" if len(layers) == 1 else first.demo,
        sentence=sentence if len(layers) == 1 else " ".join([f"{names[0]}: {sentence}", *_contrasts(layers)]),
        x_label=readings.sweep_title(first, sweep) if len(layers) == 1 else sweep.label,
        y_label=_y_label(first, view),
        throughput=view.throughput,
        logarithmic=view.logarithmic,
        curves=curves,
        layers=names,
        cautions=_cautions(layers, view),
        simulated=first.simulated,
    )


def _y_label(run: Run, view: ChartOptions) -> str:
    if run.simulated and view.counted:
        return f"{readings.COUNTS[view.counted]} per {run.operation}"
    return (
        f"{run.operation.capitalize()}s per second" if view.throughput else f"Nanoseconds per {run.operation}"
    )


def _contrasts(layers: Sequence[PlottedRun]) -> Iterator[str]:
    """Where another run's verdict on a variant differs from the first run's."""
    verdicts = {series.variant: readings.judgement(series) for series in layers[0].run.series}
    for name, (run, _) in zip(layer_names(layers)[1:], layers[1:], strict=True):
        differing = [
            f"{series.variant} {readings.predicate(series)}"
            for series in run.series
            if series.judgements and verdicts.get(series.variant, "") not in ("", readings.judgement(series))
        ]
        if differing:
            yield f"On {name}, {listed(differing)}."


def _cautions(layers: Sequence[PlottedRun], view: ChartOptions) -> list[str]:
    """What all the runs share is said once. What the simulator saw is told by its verdicts."""
    first = layers[0].run
    of_runs = [
        [
            *(readings.finding_text(f) for one in run.series for f in one.findings if not f.observed),
            *readings.cautions(run),
            *(["Times and counts share no plot."] if run.simulated != first.simulated else []),
        ]
        for run, _ in layers
    ]
    cautions = [
        caution if all(caution in others for others in of_runs) else f"{name}: {caution}"
        for name, own in zip(layer_names(layers), of_runs, strict=True)
        for caution in own
    ]
    varies = first.simulated and view.counted == "failed_tries"
    return [*([readings.FAILED_TRIES_VARY] if varies else []), *dict.fromkeys(cautions)]


def sweep_of(run: Run, view: ChartOptions) -> Sweep:
    return next((sweep for sweep in run.sweeps if sweep.name == view.sweep), run.sweeps[0])


def layer_names(layers: Sequence[PlottedRun]) -> list[str]:
    """The devices, with as much more as tells them apart."""
    names = [readings.device_name(run) for run, _ in layers]
    details = (
        [run.device.machine or "" for run, _ in layers],
        [date[:19].replace("T", " ") for _, date in layers],
        [f"run {number}" for number in range(1, len(layers) + 1)],
    )
    for detail in details:
        kinds = Counter(name for name, _ in set(zip(names, detail, strict=True)))
        names = [
            f"{name}, {more}" if kinds[name] > 1 and more else name
            for name, more in zip(names, detail, strict=True)
        ]
    return names


def _mark(
    run: Run, series: Series, position: int, point: Point, view: ChartOptions, layer: str
) -> PlottedPoint:
    lines = [series.variant, layer, readings.load_text(run, point)]
    lines += [f"{name.replace('_', ' ')} {value:,}" for name, value in point.parameters.items()]
    y = low = high = None
    if point.ns_per_op is not None:
        figures = (point.ns_per_op, *(point.spread or (point.ns_per_op, point.ns_per_op)))
        time, fastest, slowest = (max(figure, _LEAST_TIME) for figure in figures)
        y, low, high = (
            (1e9 / time, 1e9 / slowest, 1e9 / fastest) if view.throughput else (time, fastest, slowest)
        )
        lines += [
            f"{readings.duration(time)} per {run.operation}, {readings.rate(time)}",
            f"{readings.duration(fastest)} to {readings.duration(slowest)} over {point.repeats} launches",
        ]
    if point.work and view.counted:
        y = low = high = getattr(point.work, view.counted)
        lines.append(readings.work_text(run, point.work))
    lines += [readings.metrics_text(point), readings.point_result(run, series, point)]
    return PlottedPoint(position, y, low, high, point.outcome, "\n".join(filter(None, lines)))
