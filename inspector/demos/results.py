"""Gathers runs into the result format, and reads saved results."""

import platform
from collections.abc import Sequence
from pathlib import Path

from inspector.files.documents import from_json, kind_of
from inspector.files.text import read_text
from inspector.model.errors import InspectorError
from inspector.model.measurement import DemoResults, Run

MAX_RUNS = 64
MAX_SERIES = 64
MAX_POINTS = 20_000
LIMITS = f"{MAX_RUNS} runs, {MAX_SERIES} series or sweeps in a run, or {MAX_POINTS:,} points"


def results_of(runs: Sequence[Run]) -> DemoResults:
    machines = dict.fromkeys(run.device.machine or platform.node() for run in runs)
    return DemoResults(machine=", ".join(machines), runs=list(runs))


def read_results(path: Path) -> DemoResults:
    return parse_results(read_text(path), str(path))


def parse_results(text: str, name: str) -> DemoResults:
    if kind_of(text) is None and "{" not in text[:10_000]:
        raise InspectorError(f"{name} is not a saved result. `inspector run DEMO --json` writes one.")
    results = from_json(text, DemoResults, name)
    if not results.runs:
        raise InspectorError(f"{name} holds no runs.")
    if is_too_large(results.runs):
        raise InspectorError(f"{name} is over the limit of {LIMITS}.")
    return results


def is_too_large(runs: Sequence[Run]) -> bool:
    return (
        len(runs) > MAX_RUNS
        or any(max(len(run.series), len(run.sweeps)) > MAX_SERIES for run in runs)
        or sum(len(series.points) for run in runs for series in run.series) > MAX_POINTS
    )


def merged(saved: Sequence[DemoResults]) -> DemoResults:
    """One result with all the runs, dated as the latest of them."""
    if len(saved) == 1:
        return saved[0]
    machines = ", ".join(dict.fromkeys(results.machine for results in saved))
    runs = [run for results in saved for run in results.runs]
    return DemoResults(machine=machines, date=max(results.date for results in saved), runs=runs)
