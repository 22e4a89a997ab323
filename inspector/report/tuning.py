"""A search's result in words, as a table and as a plot, the same in the window and on the command line."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import log
from statistics import pvariance
from typing import NamedTuple

from inspector.model.device import Device
from inspector.model.launch import format_dimensions
from inspector.model.tuning import Setting, Trial, Tuning, describe_parameters
from inspector.model.units import counted, format_bytes, format_time, listed
from inspector.report.figures import Axis, Figure, Line, Tile

OUTCOMES = {
    "finished": "finished",
    "wrong": "wrong",
    "not-launched": "not launched",
    "failed": "failed",
    "timed-out": "timed out",
}


class Column(NamedTuple):
    title: str
    #: None leaves the cell empty.
    value: Callable[[Trial], float | None]
    show: Callable[[float], str]


def _bytes(size: float) -> str:
    return format_bytes(round(size))


def _count(count: float) -> str:
    return f"{count:,.0f}"


def _at(path: str) -> Callable[[Trial], float | None]:
    """Follows attributes, any of which may be None."""

    def follow(trial: Trial) -> float | None:
        found: object = trial
        for name in path.split("."):
            found = getattr(found, name, None)
        return found if isinstance(found, int | float) else None

    return follow


_TIME = Column("Time", _at("time_ns"), format_time)
_REQUESTED = Column("Global traffic", _at("work.requested_bytes"), _bytes)
_RESOURCES = [
    Column("Registers", _at("kernel.registers"), _count),
    Column("Shared", _at("kernel.shared"), _bytes),
    Column("Spills", _at("kernel.spill_stores"), _bytes),
    Column("Occupancy", _at("kernel.launch.occupancy"), "{:.0%}".format),
]
_TRAFFIC = [
    _REQUESTED,
    Column("Shared traffic", _at("work.shared_bytes"), _bytes),
    Column("Instructions", _at("work.instructions"), _count),
]


def columns(tuning: Tuning) -> list[Column]:
    """Those in which some trial has a figure."""
    possible = [*_RESOURCES, *_TRAFFIC] if tuning.simulated else [_TIME, *_RESOURCES]
    return [each for each in possible if any(each.value(trial) for trial in tuning.trials)]


def ranked(tuning: Tuning) -> list[Trial]:
    """The quickest first, and those that did not finish last."""
    return sorted(tuning.trials, key=lambda trial: (trial.outcome != "finished", trial.time_ns or 0))


def remark(trial: Trial) -> str:
    return (
        trial.reason
        if trial.outcome == "finished"
        else f"{OUTCOMES[trial.outcome].capitalize()}: {trial.reason}"
    )


def headline(tuning: Tuning, device: Device) -> str:
    if tuning.simulated:
        return f"{device.title} was simulated, so nothing was timed and there is no winner."
    winner = tuning.winner
    if not (winner and winner.time_ns):
        faults = " The simulator found a fault in each that it checked." if tuning.findings else ""
        return f"No candidate finished with the right results, so there is no winner.{faults}"
    first = next(each for each in tuning.trials if each.time_ns)
    gain = (first.time_ns or 0) / winner.time_ns
    than = f", {gain:.3g} times as fast as {describe_parameters(first.parameters)}" if gain > 1.01 else ""
    return (
        f"{describe_parameters(winner.parameters)} is best on {device.title}: "
        f"{format_time(winner.time_ns)}{than}."
    )


def account(tuning: Tuning) -> str:
    """How the candidates ended, and what their results were compared with."""
    counts = Counter(trial.outcome for trial in tuning.trials)
    parts = [f"{counts[outcome]:,} {words}" for outcome, words in OUTCOMES.items() if counts[outcome]]  # type: ignore[index]
    untried = tuning.candidates - len(tuning.trials)
    said = [
        f"{counted(tuning.candidates, 'candidate')}: "
        f"{listed([*parts, *[f'{untried:,} not tried'] * bool(untried)])}."
    ]
    said += [f"{tuning.resumed:,} came from the search that was interrupted."] if tuning.resumed else []
    if any(trial.matches is not None for trial in tuning.trials):
        said.append(f"Results were compared with {tuning.compared_with}.")
    elif counts["finished"] and tuning.complete:
        said.append("No results were compared.")
    if tuning.simulated and any(t.work and t.work.blocks_counted < t.work.blocks for t in tuning.trials):
        said.append("Traffic is estimated from a sample of the blocks.")
    return " ".join(filter(None, [*said, tuning.shared_with]))


def launch_of(trial: Trial) -> str:
    sides = (("block", trial.shape.block), ("grid", trial.shape.grid))
    name = [trial.kernel.name] if trial.kernel else []
    return ", ".join([*name, *(f"{word} {format_dimensions(each)}" for word, each in sides if each)])


def varied(tuning: Tuning) -> list[str]:
    """The parameters that have several values, the one that matters most first."""
    measure, trials = _measure(tuning), tuning.trials

    def influence(name: str) -> float:
        best = [
            _best([t for t in trials if t.parameters[name] == value], measure)
            for value in _values(trials, name)
        ]
        logarithms = [log(measure.value(each) or 1) for each in best if each]
        return pvariance(logarithms) if logarithms else 0.0

    names = [name for name in (trials[0].parameters if trials else ()) if len(_values(trials, name)) > 1]
    return sorted(names, key=influence, reverse=True)


def default_axes(tuning: Tuning) -> tuple[str, str]:
    """The two parameters that matter most, in the user's order. The second is empty if only one varies."""
    everything = list(tuning.trials[0].parameters) if tuning.trials else []
    chosen = varied(tuning)[:2] or everything[:1]
    across, up, *_ = [*(name for name in everything if name in chosen), "", ""]
    return across, up


def figure(tuning: Tuning, device: Device, across: str = "", up: str = "") -> Figure | None:
    """A heat map of two parameters, or a curve of one. Each point is the best over the other parameters."""
    measure, trials, names = _measure(tuning), tuning.trials, varied(tuning)
    if not any(measure.value(each) for each in trials if each.outcome == "finished"):
        return None
    across, up = (across, up) if across else default_axes(tuning)
    values = _values(trials, across)
    x = Axis(across, "names", tuple(map(str, values)))
    others = ", at the best of the other parameters" if set(names) - {across, up} else ""
    title = f"{measure.title} on {device.title}{others}"
    if not up or up == across:
        best = [
            _best([each for each in trials if each.parameters[across] == value], measure) for value in values
        ]
        is_long = any(each and (each.time_ns or 0) >= 1e6 for each in best)
        scale, unit = (1 << 20, "MiB") if measure is not _TIME else (1e6, "ms") if is_long else (1e3, "µs")
        points = [
            (float(place), (measure.value(each) or 0) / scale) for place, each in enumerate(best) if each
        ]
        return Figure(title, x, Axis(unit), (Line("", points),))
    rows, least = _values(trials, up), min(measure.value(t) or 0 for t in trials if _counts(t, measure))
    tiles = []
    for (column, row), some in _grouped(trials, across, values, up, rows).items():
        if (each := _best(some, measure)) and (value := measure.value(each)):
            tiles.append(
                Tile(column, row, measure.show(value), (least / value) ** 2, each.parameters == tuning.best)
            )
        else:
            tiles.append(Tile(column, row, OUTCOMES[some[0].outcome], None))
    return Figure(title, x, Axis(up, "names", tuple(map(str, rows))), tiles=tuple(tiles))


def _measure(tuning: Tuning) -> Column:
    return _REQUESTED if tuning.simulated else _TIME


def _counts(trial: Trial, measure: Column) -> bool:
    return trial.outcome == "finished" and bool(measure.value(trial))


def _best(trials: Sequence[Trial], measure: Column) -> Trial | None:
    return min(
        (each for each in trials if _counts(each, measure)),
        key=lambda each: measure.value(each) or 0,
        default=None,
    )


def _values(trials: Sequence[Trial], name: str) -> list[Setting]:
    values = list(dict.fromkeys(trial.parameters[name] for trial in trials))
    return values if any(isinstance(each, str) for each in values) else sorted(values)


def _grouped(
    trials: Sequence[Trial], across: str, columns: list[Setting], up: str, rows: list[Setting]
) -> dict[tuple[int, int], list[Trial]]:
    groups: dict[tuple[int, int], list[Trial]] = {}
    for trial in trials:
        groups.setdefault(
            (columns.index(trial.parameters[across]), rows.index(trial.parameters[up])), []
        ).append(trial)
    return groups
