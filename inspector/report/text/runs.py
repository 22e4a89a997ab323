"""A run as text: one table for each sweep, and the sentence that states the result."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from inspector.demos import readings
from inspector.model.measurement import Count, Point, Run, Series, Sweep
from inspector.report.text.console import console, table
from inspector.report.text.findings import print_finding

_MOST_COLUMNS = 24
_MOST_CARDS = 8


def print_runs(runs: Sequence[Run]) -> None:
    for run in runs:
        _print_run(run)
    for demo in dict.fromkeys(run.demo for run in runs):
        _print_side_by_side([run for run in runs if run.demo == demo])


def _print_run(run: Run) -> None:
    out = console()
    out.print(f"{run.demo} on {readings.device_name(run)}", style="bold")
    for sweep in run.sweeps:
        if run.simulated:
            _print_counts(run, sweep)
        else:
            _print_sweep(run, sweep, "Nanoseconds", _time)
    for series in run.series:
        placed = run.sweeps[0].points(series)
        last = placed[-1][1] if placed else None
        if last and (metrics := readings.metrics_text(last, own_only=True)):
            out.print(f"{series.variant}, {readings.load_text(run, last)}: {metrics}")
    for series in run.series:
        _print_findings(series)
    out.print(f"\n{readings.sentence(run)}", style="bold")
    for caution in readings.cautions(run):
        if caution != run.error:
            out.print(caution)
    out.print()


def _print_counts(run: Run, sweep: Sweep) -> None:
    _print_sweep(run, sweep, readings.COUNTS[run.count], partial(_count, run.count))
    trying = [one for one in run.series if any(p.work and p.work.failed_tries for _, p in sweep.points(one))]
    if trying:
        tries = partial(_count, "failed_tries")
        _print_sweep(replace(run, series=trying), sweep, "Failed tries", tries, with_results=False)
        console().print(readings.FAILED_TRIES_VARY, style="dim")


def _print_sweep(
    run: Run, sweep: Sweep, what: str, cell: Callable[[Point], str], *, with_results: bool = True
) -> None:
    from rich.text import Text

    placed = [(series, dict(sweep.points(series))) for series in run.series]
    everywhere = sorted({position for _, points in placed for position in points})
    positions = everywhere[-_MOST_COLUMNS:]
    if not positions:
        return
    cut = f" (the last {len(positions)} of {len(everywhere):,})" if positions != everywhere else ""
    console().print(f"\n{what} per {run.operation}. {readings.sweep_title(run, sweep)}{cut}:")
    grid = table("Variant", *(f"{position:,}" for position in positions), "Result" if with_results else "")
    for column in grid.columns[1:-1]:
        column.justify, column.no_wrap = "right", True
    for series, points in placed:
        is_unsupported = all(point.outcome == "unsupported" for point in points.values())
        if points and not (is_unsupported and sweep is not run.sweeps[0]):
            result = readings.result(run, series, list(points.values())) if with_results else ""
            cells = (cell(points[position]) if position in points else "" for position in positions)
            grid.add_row(readings.label_of(series), *cells, Text(result, _style(series)))
    console().print(grid)


def _time(point: Point) -> str:
    time = "" if point.ns_per_op is None else readings.figure(point.ns_per_op)
    return time + {"wrong": " ✗", "gave-up": "gave up"}.get(point.outcome, "")


def _count(count: Count, point: Point) -> str:
    figure = readings.count_figure(getattr(point.work, count)) if point.work else ""
    return figure + {"wrong": " ✗", "gave-up": "hangs"}.get(point.outcome, "")


def _print_findings(series: Series) -> None:
    """Of a variant that is broken on purpose, the gravest finding is evidence enough."""
    for finding in series.findings[:1] if series.broken_on_purpose else series.findings:
        print_finding(finding, *([series.variant] if finding.observed else []))
        for quoted in readings.lines_of(series, finding):
            console().print(f"    {quoted.file}:{quoted.line} | {quoted.text}", style="cyan", soft_wrap=True)


def _print_side_by_side(runs: Sequence[Run]) -> None:
    judged = [run for run in runs if any(series.judgements for series in run.series)][:_MOST_CARDS]
    if len(judged) < 2:
        return
    console().print(f"{judged[0].demo}, side by side", style="bold")
    grid = table("Variant", *map(readings.device_name, judged))
    verdicts = [{series.variant: readings.judgement(series) for series in run.series} for run in judged]
    for variant in dict.fromkeys(name for each in verdicts for name in each):
        grid.add_row(variant, *(each.get(variant) or "not run" for each in verdicts))
    console().print(grid)
    console().print()


def _style(series: Series) -> str:
    return (
        "bold red" if series.falls_short else "yellow" if series.broken_on_purpose or series.findings else ""
    )
