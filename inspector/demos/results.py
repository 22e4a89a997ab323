"""Reads and writes results: JSON to keep, and CSV for a spreadsheet."""

import platform
from collections.abc import Sequence
from pathlib import Path

from inspector.demos.readings import cautions, finding_text, verdict
from inspector.files.output import check_output, kind_by_suffix, write_output
from inspector.files.text import read_text
from inspector.model.document import from_json, kind_of, to_json
from inspector.model.errors import InspectorError
from inspector.model.measurement import Point, Results, Run, Series
from inspector.report.csv_text import to_csv

PICTURE_SUFFIXES = (".png", ".svg")
SUFFIXES = (*PICTURE_SUFFIXES, ".csv", ".json")
MAX_RUNS = 64
MAX_SERIES = 64
MAX_POINTS = 20_000
_LIMITS = f"{MAX_RUNS} runs, {MAX_SERIES} series or sweeps in a run, or {MAX_POINTS:,} points"


def results_of(runs: Sequence[Run]) -> Results:
    machines = dict.fromkeys(run.device.machine or platform.node() for run in runs)
    return Results(machine=", ".join(machines), runs=list(runs))


def read_results(path: Path) -> Results:
    return parse_results(read_text(path), str(path))


def parse_results(text: str, name: str) -> Results:
    if kind_of(text) is None and "{" not in text[:10_000]:
        raise InspectorError(f"{name} is not a saved result. `inspector run DEMO --json` writes one.")
    results = from_json(text, Results, name)
    if not results.runs:
        raise InspectorError(f"{name} holds no runs.")
    if _is_too_large(results.runs):
        raise InspectorError(f"{name} is over the limit of {_LIMITS}.")
    return results


def _is_too_large(runs: Sequence[Run]) -> bool:
    return (
        len(runs) > MAX_RUNS
        or any(max(len(run.series), len(run.sweeps)) > MAX_SERIES for run in runs)
        or sum(len(series.points) for run in runs for series in run.series) > MAX_POINTS
    )


def check_destination(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Called before a run, so that a slip in a file's name does not cost the measurements."""
    if path.suffix.lower() not in SUFFIXES:
        raise InspectorError(f"{path} must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}.")
    check_output(path, kind_by_suffix(path, "run"), inputs)


def merged(saved: Sequence[Results]) -> Results:
    """One result with all the runs, dated as the latest of them."""
    if len(saved) == 1:
        return saved[0]
    machines = ", ".join(dict.fromkeys(results.machine for results in saved))
    runs = [run for results in saved for run in results.runs]
    return Results(machine=machines, date=max(results.date for results in saved), runs=runs)


def write_data(saved: Sequence[Results], path: Path) -> None:
    """CSV or JSON, by the suffix."""
    if path.suffix.lower() != ".csv" and _is_too_large([run for results in saved for run in results.runs]):
        raise InspectorError(
            f"{path} would be over the limit of {_LIMITS}, and could not be opened again. "
            "Save fewer runs in one file, or save them as .csv."
        )
    text = as_csv(saved) if path.suffix.lower() == ".csv" else to_json(merged(saved))
    write_output(path, text.encode(), kind_by_suffix(path, "run"))


def as_csv(saved: Sequence[Results]) -> str:
    """One row for each point."""
    placed = [
        (results, run, series, point)
        for results in saved
        for run in results.runs
        for series in run.series
        for point in series.points
    ]
    parameters = list(dict.fromkeys(name for *_, point in placed for name in point.parameters))
    metrics = list(dict.fromkeys(name for *_, point in placed for name in point.metrics))

    def row(results: Results, run: Run, series: Series, point: Point) -> list[object]:
        return [
            *(run.demo, run.device.name, run.device.api, series.variant, series.broken_on_purpose),
            *(point.blocks, point.threads, *map(point.parameters.get, parameters)),
            *(point.ns_per_op, *(point.spread or (None, None)), point.repeats, point.lost),
            verdict(run, [point]) if point.outcome == "no-failure-seen" else point.outcome,
            *map(point.metrics.get, metrics),
            " ".join(filter(None, [point.reason, *cautions(run)])),
            *(run.device.driver_version, run.settings.compiler, run.device.machine or results.machine),
            *(results.date, results.version),
            run.settings.clock,
            "; ".join(map(finding_text, series.findings)),
        ]

    header = [
        *("demo", "device", "api", "variant", "broken_on_purpose", "blocks", "threads", *parameters),
        *("ns_per_op", "spread_low", "spread_high", "repeats", "lost", "outcome", *metrics),
        *("note", "driver", "compiler", "machine", "date", "version", "clock", "findings"),
    ]
    return to_csv([header, *(row(*entry) for entry in placed)])
