"""A run as text: one table for each sweep, and the sentence that states the result."""

from inspector.demos import readings
from inspector.model.device import API_NAMES
from inspector.model.measurement import Point, Run, Series, Sweep
from inspector.report.text.console import console, table
from inspector.report.text.findings import print_finding

_MOST_COLUMNS = 24
_MARKS = {"wrong": " ✗", "gave-up": "gave up"}


def print_run(run: Run) -> None:
    out = console()
    out.print(f"{run.demo} on {run.device.title} ({API_NAMES[run.device.api]})", style="bold")
    for sweep in run.sweeps:
        _print_sweep(run, sweep)
    for series in run.series:
        placed = run.sweeps[0].points(series)
        last = placed[-1][1] if placed else None
        if last and (metrics := readings.metrics_text(last, own_only=True)):
            out.print(f"{series.variant}, {readings.load_text(run, last)}: {metrics}")
    for series in run.series:
        for finding in series.findings:
            print_finding(finding)
    out.print(f"\n{readings.sentence(run)}", style="bold")
    for caution in readings.cautions(run):
        if caution != run.error:
            out.print(caution)
    out.print()


def _print_sweep(run: Run, sweep: Sweep) -> None:
    from rich.text import Text

    placed = [(series, dict(sweep.points(series))) for series in run.series]
    everywhere = sorted({position for _, points in placed for position in points})
    positions = everywhere[-_MOST_COLUMNS:]
    if not positions:
        return
    cut = f" (the last {len(positions)} of {len(everywhere):,})" if positions != everywhere else ""
    console().print(f"\nNanoseconds per {run.operation}. {readings.sweep_title(run, sweep)}{cut}:")
    grid = table("Variant", *(f"{position:,}" for position in positions), "Result")
    for column in grid.columns[1:-1]:
        column.justify, column.no_wrap = "right", True
    for series, points in placed:
        is_unsupported = all(point.outcome == "unsupported" for point in points.values())
        if points and not (is_unsupported and sweep is not run.sweeps[0]):
            result = Text(readings.verdict(run, list(points.values())), _style(series))
            name = readings.label_of(series)
            grid.add_row(name, *(_cell(points.get(position)) for position in positions), result)
    console().print(grid)


def _cell(point: Point | None) -> str:
    if point is None:
        return ""
    time = "" if point.ns_per_op is None else readings.figure(point.ns_per_op)
    return time + _MARKS.get(point.outcome, "")


def _style(series: Series) -> str:
    return (
        "bold red" if series.falls_short else "yellow" if series.broken_on_purpose or series.findings else ""
    )
