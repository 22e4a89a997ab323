"""A run in words: what each point reads as, and the sentence that states the result."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from inspector.model.finding import Finding
from inspector.model.measurement import STOPPED, Point, Run, Series, Sweep
from inspector.model.units import WORDS, counted

#: Times that differ by less than this are called the same.
_NOISE = 1.1


class _Timed(NamedTuple):
    position: int
    time: float
    spread: tuple[float, float]
    series: Series


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    if value >= 100 or value <= 0:
        return f"{value:,.0f}"
    return f"{value:.{max(0, 2 - int(f'{value:.2e}'.partition('e')[2]))}f}"


def duration(nanoseconds: float) -> str:
    for scale, unit in ((1e9, "s"), (1e6, "ms"), (1e3, "µs")):
        if nanoseconds >= scale:
            return f"{figure(nanoseconds / scale)} {unit}"
    return f"{figure(nanoseconds)} ns"


def rate(nanoseconds: float) -> str:
    """Operations a second."""
    per_second = 1e9 / nanoseconds
    for scale, unit in ((1e12, " T"), (1e9, " G"), (1e6, " M"), (1e3, " k")):
        if per_second >= scale:
            return f"{figure(per_second / scale)}{unit}/s"
    return f"{figure(per_second)}/s"


def verdict(run: Run, points: Sequence[Point]) -> str:
    """What some points of a series showed. Passing proves nothing of a lock that is not known to be right."""
    if wrong := [point for point in points if point.outcome == "wrong"]:
        return f"wrong: {_failures(run, wrong)}"
    if any(point.outcome == "gave-up" for point in points):
        return "gave up: no progress"
    if passed := [point for point in points if point.passed]:
        if any(point.outcome == "no-failure-seen" for point in passed):
            return f"no failure seen in {counted(sum(one.launches or one.repeats for one in passed), 'run')}"
        return "correct"
    return f"{points[0].outcome}: {points[0].reason or 'no reason was recorded'}" if points else "not run"


def label_of(series: Series) -> str:
    return f"{series.variant} (broken)" if series.broken_on_purpose else series.variant


def load_text(run: Run, point: Point) -> str:
    words = WORDS[run.device.api]
    return f"{counted(point.blocks, words.block)} of {counted(point.threads, words.thread)}"


def metrics_text(point: Point, *, own_only: bool = False) -> str:
    """`own_only` leaves out what any demo may report."""
    named = [(name, value) for name, value in point.metrics.items() if not (own_only and name == STOPPED)]
    return ", ".join(f"{name.replace('_', ' ')} {value:.3g}" for name, value in named)


def sweep_title(run: Run, sweep: Sweep) -> str:
    """The sweep's label, with the load where that is held still."""
    if "blocks" not in sweep.fixed or "threads" not in sweep.fixed:
        return sweep.label
    thread = WORDS[run.device.api].thread
    return f"{sweep.label}, with {sweep.fixed['blocks']:,} × {counted(sweep.fixed['threads'], thread)}"


def cautions(run: Run) -> list[str]:
    """What must stand beside the figures, wherever they are shown."""
    return [*filter(None, [run.shared_with, run.error]), *run.notes]


def finding_text(finding: Finding) -> str:
    name = PurePath(finding.file).name
    place = f"{name}:{finding.line}" if finding.line else name
    return f"{place}: {finding.severity}: {finding.message} [{finding.code}]"


def sentence(run: Run, sweep: Sweep | None = None) -> str:
    sweep = sweep or run.sweeps[0]
    shown = [(series, [point for _, point in sweep.points(series)]) for series in run.series]
    clauses = [*_own(run, sweep), *_fastest(run, sweep), *_failed(run, shown)]
    if not clauses:
        reasons = (point.reason for _, points in shown for point in points if point.reason)
        reason = next(reasons, None)
        return f"This device cannot run {run.demo}. {reason}" if reason else "Nothing was measured."
    text = "; ".join(clauses)
    starts_with_name = any(text.startswith(series.variant) for series in run.series)
    return f"{text if starts_with_name else text[0].upper() + text[1:]}."


def _own(run: Run, sweep: Sweep) -> list[str]:
    clauses = []
    for series in run.series:
        if series.role == "own" and (placed := sweep.points(series)):
            position, last = placed[-1]
            if what := _failure(run, series.points):
                clauses.append(f"your lock {what}")
            elif not any(point.passed for point in series.points):
                clauses.append("your lock could not be tested")
            elif last.ns_per_op:
                time = f"{duration(last.ns_per_op)} per {run.operation} {_place(run, sweep, position)}"
                clauses.append(f"your lock takes {time}, with {verdict(run, series.points)}")
            else:
                clauses.append(f"your lock ran, with {verdict(run, series.points)}")
            if faults := sum(finding.severity != "note" for finding in series.findings):
                clauses.append(f"the rules found {counted(faults, 'fault')} in its source")
    return clauses


def _fastest(run: Run, sweep: Sweep) -> list[str]:
    """Compares the variants that can be relied on, at the far end of the sweep."""
    timed = [
        _Timed(position, point.ns_per_op, point.spread or (point.ns_per_op, point.ns_per_op), series)
        for series in run.series
        if series.role in ("contender", "peer") and not (series.broken_on_purpose or series.falls_short)
        for position, point in sweep.points(series)
        if point.ns_per_op
    ]
    if not timed:
        return []
    end = max(one.position for one in timed)
    best, *rest = sorted((one for one in timed if one.position == end), key=lambda one: one.time)
    text = f"{_place(run, sweep, end)}, {best.series.variant} takes {duration(best.time)} per {run.operation}"
    if best.series.narrow_fence:
        text += f" ({verdict(run, [point for point in best.series.points if point.passed])})"
    if not rest:
        return [text]
    other = next((one for one in rest if one.series.role == "peer"), rest[-1])
    ratio = other.time / best.time
    if ratio < _NOISE or other.spread[0] <= best.spread[1]:
        return [f"{text}, not clearly faster than {other.series.variant}"]
    return [f"{text}, {ratio:,.{int(ratio < 10)}f}× as fast as {other.series.variant}"]


def _failure(run: Run, points: Sequence[Point]) -> str | None:
    if wrong := [point for point in points if point.outcome == "wrong"]:
        return f"failed, with {_failures(run, wrong, briefly=True)}"
    return "gave up" if any(point.outcome == "gave-up" for point in points) else None


def _failed(run: Run, shown: list[tuple[Series, list[Point]]]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for series, points in shown:
        if series.role != "own" and (what := _failure(run, points)):
            groups.setdefault(what, []).append(series.variant)
    # Otherwise a broken variant that passed would be taken for a good one.
    for series, points in shown:
        if not groups and series.broken_on_purpose and any(point.passed for point in points):
            return [f"{series.variant} is broken on purpose, with {verdict(run, points)}"]
    return [f"{' and '.join(names)} {what}" for what, names in groups.items()]


def _failures(run: Run, wrong: Sequence[Point], *, briefly: bool = False) -> str:
    lost, operations = sum(point.lost or 0 for point in wrong), sum(point.operations for point in wrong)
    if not lost:
        reason = next((point.reason for point in wrong if point.reason), None)
        return "a fault" if briefly or not reason else reason
    if not operations:
        return counted(lost, run.failure)
    percent = min(100.0, 100 * lost / operations)
    share = f"{percent:.0f}%" if 1 <= percent < 99.5 else "over 99%" if percent > 1 else "under 1%"
    return f"{share} {run.failure}s" if briefly else f"{counted(lost, run.failure)} ({share})"


def _place(run: Run, sweep: Sweep, position: int) -> str:
    words = WORDS[run.device.api]
    noun = {"total_threads": words.thread, "blocks": words.block}.get(sweep.name)
    return f"with {counted(position, noun)}" if noun else f"with {position:,} {sweep.label.lower()}"
