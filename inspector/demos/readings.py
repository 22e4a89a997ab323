"""A run in words: what each point reads as, and the sentence that states the result."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from inspector.model.device import API_NAMES
from inspector.model.evidence import RaceEvidence, WaitEvidence
from inspector.model.finding import Finding
from inspector.model.measurement import STOPPED, Count, Point, QuotedLine, Run, Series, Sweep, Work
from inspector.model.units import WORDS, counted, listed

#: Times that differ by less than this are called the same.
_NOISE = 1.1

COUNTS: dict[Count, str] = {
    "atomics": "Global atomics",
    "shared_atomics": "Shared atomics",
    "failed_tries": "Failed tries",
    "fences": "Fences",
}
FAILED_TRIES_VARY = "Failed tries depend on the schedule, and a real card's waiting threads make many more."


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


def count_figure(value: float) -> str:
    """Counts are exact, so they have no trailing zeros."""
    text = figure(value)
    return text.rstrip("0").rstrip(".") if "." in text else text


def judgement(series: Series) -> str:
    """What the simulator made of it, in a word or a few. Empty where it was not asked."""
    if len({each.verdict for each in series.judgements}) < 2:
        return series.judgements[0].verdict if series.judgements else ""
    in_lockstep, apart = sorted(series.judgements[:2], key=lambda each: not each.lockstep)
    if apart.verdict == "clean":
        return f"{in_lockstep.verdict} in lockstep"
    if in_lockstep.verdict == "clean":
        return f"{apart.verdict}, except in lockstep"
    return f"{apart.verdict}, and {in_lockstep.verdict} in lockstep"


def result(run: Run, series: Series, points: Sequence[Point]) -> str:
    """The simulator's verdict on a series, with what some of its points showed."""
    seen, judged = verdict(run, points), judgement(series)
    if not judged or all(point.outcome == "unsupported" for point in points):
        return seen
    if not run.simulated:
        return f"{judged}; {seen}" if series.is_faulted else seen
    if not series.is_faulted:
        return f"clean in {counted(series.judgements[0].schedules, 'schedule')}"
    wrong = [point for point in points if point.outcome == "wrong" and point.lost]
    return f"{judged}: {_failures(run, wrong)}" if wrong else judged


def point_result(run: Run, series: Series, point: Point) -> str:
    """A verdict is on a whole series, so a point that passed must not be read without it."""
    if run.simulated and point.reason and point.outcome != "unsupported":
        return point.reason
    seen = verdict(run, [point])
    return f"{seen}; the variant {predicate(series)}" if series.is_faulted and point.passed else seen


def device_name(run: Run) -> str:
    return f"{run.device.title} ({API_NAMES[run.device.api]}{', simulated' if run.simulated else ''})"


def work_text(run: Run, work: Work) -> str:
    counts = (f"{count_figure(getattr(work, name))} {title.lower()}" for name, title in COUNTS.items())
    return f"Per {run.operation}: {', '.join(counts)}"


def verdict(run: Run, points: Sequence[Point]) -> str:
    """What some points of a series showed. Passing proves nothing of a lock that is not known to be right."""
    if wrong := [point for point in points if point.outcome == "wrong"]:
        return f"wrong: {_failures(run, wrong)}"
    if any(point.outcome == "gave-up" for point in points):
        return "hangs" if run.simulated else "gave up: no progress"
    if passed := [point for point in points if point.passed]:
        if any(point.outcome == "no-failure-seen" for point in passed):
            launches = sum(one.launches or one.repeats for one in passed)
            return f"no failure seen in {counted(launches, 'schedule' if run.simulated else 'run')}"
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


def place_text(file: str, line: int | None) -> str:
    return f"{PurePath(file).name}:{line}" if line else PurePath(file).name


def sentence_case(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def finding_text(finding: Finding) -> str:
    return f"{place_text(finding.file, finding.line)}: {finding.severity}: {finding.message} [{finding.code}]"


def lines_of(series: Series, finding: Finding) -> list[QuotedLine]:
    """The code of the two accesses that race, or of the places where threads stand."""
    match finding.evidence:
        case RaceEvidence(accesses=accesses):
            places = [(each.file, each.line) for each in accesses]
        case WaitEvidence(groups=groups):
            places = [(each.file or "", each.line) for each in groups]
        case _:
            places = []
    return [
        each for place in dict.fromkeys(places) for each in series.quoted if (each.file, each.line) == place
    ]


def sentence(run: Run, sweep: Sweep | None = None) -> str:
    sweep = sweep or run.sweeps[0]
    shown = [(series, [point for _, point in sweep.points(series)]) for series in run.series]
    if run.simulated:
        clauses = [*_own_judged(run), *_least_work(run, sweep), *_faulted(run)]
    else:
        clauses = [*_own(run, sweep), *_fastest(run, sweep), *_failed(run, shown)]
        clauses += [f"in the simulator {listed(faulted)}"] if (faulted := _faulted(run)) else []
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
            if series.judgements:
                clauses.append(f"in the simulator it {predicate(series)}")
            clauses += _ruled_against(series)
    return clauses


def _own_judged(run: Run) -> list[str]:
    clauses = []
    for series in run.series:
        if series.role == "own":
            clauses.append(f"your lock {predicate(series) if series.judgements else 'could not be tested'}")
            clauses += _ruled_against(series)
    return clauses


def _ruled_against(series: Series) -> list[str]:
    faults = sum(finding.severity != "note" and not finding.observed for finding in series.findings)
    return [f"the rules found {counted(faults, 'fault')} in its source"] if faults else []


def predicate(series: Series) -> str:
    """ "is racy", or "hangs in lockstep"."""
    judged = judgement(series)
    if judged == "clean" and len(series.judgements) > 1:
        return "is clean under both kinds of scheduling"
    return judged if judged.startswith("hangs") else f"is {judged}"


def _faulted(run: Run) -> list[str]:
    groups: dict[str, list[str]] = {}
    for series in run.series:
        if series.role != "own" and series.is_faulted:
            groups.setdefault(predicate(series), []).append(series.variant)
    return [
        f"{listed(names)} {what if len(names) == 1 else what.replace('is ', 'are ').replace('hangs', 'hang')}"
        for what, names in groups.items()
    ]


def _least_work(run: Run, sweep: Sweep) -> list[str]:
    """Compares the clean variants at the far end of the sweep. Fewer need not mean faster."""
    placed = [
        (position, getattr(point.work, run.count), series.variant)
        for series in run.series
        if series.role in ("contender", "peer") and not (series.broken_on_purpose or series.is_faulted)
        for position, point in sweep.points(series)
        if point.work
    ]
    if not placed:
        return []
    end = max(position for position, _, _ in placed)
    last = [(work, name) for position, work, name in placed if position == end]
    (least, name), (most, other) = (choose(last, key=lambda pair: pair[0]) for choose in (min, max))
    noun = COUNTS[run.count].lower().removesuffix("s" if least == 1 else "")
    text = f"{_place(run, sweep, end)}, {name} makes {count_figure(least)} {noun} per {run.operation}"
    return [f"{text}, and {other} {count_figure(most)}" if most > least else text]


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
