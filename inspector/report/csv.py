"""CSV that a spreadsheet shows as it is."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import astuple

from inspector.demos.readings import COUNTS, cautions, finding_text, judgement, verdict
from inspector.model.atomics import AtomicCell
from inspector.model.comparison import Comparison
from inspector.model.measurement import DemoResults, Point, Run, Series
from inspector.model.survey import DoctorReport
from inspector.report.sheets import TabularReport, doctor_sheet, machines_sheet, problems_sheet

_FORMULA_STARTS = ("=", "+", "-", "@")


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """None is an empty cell. Text that would be run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and (cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_STARTS)):
        return f"'{cell}"
    return cell


_CELL_FIELDS = AtomicCell.__struct_fields__


def report_rows(report: TabularReport) -> Iterator[Sequence[object]]:
    """Numbers stay numbers, in the API's own units. An empty row parts one table from the next."""
    if isinstance(report, DoctorReport):
        sheet = doctor_sheet(report.checks, report.machine)
        yield from (sheet.headers, *([entry.text for entry in row] for row in sheet.rows))
        return
    if report.machines:
        sheet = machines_sheet(report.machines)
        yield sheet.headers
        yield from ([entry.text for entry in row] for row in sheet.rows)
    if isinstance(report, Comparison):
        if report.machines:
            yield []
        yield ["Group", "Property", "Name", *(column.heading for column in report.devices)]
        for line in report.rows:
            plain = (
                t if isinstance(v, list | bool) else v for v, t in zip(line.values, line.texts, strict=True)
            )
            yield [line.group, line.label, line.name, *plain]
        if report.problems:
            sheet = problems_sheet(report)
            yield from ([], sheet.headers, *([entry.text for entry in row] for row in sheet.rows))
    elif not report.machines:
        yield _CELL_FIELDS
        yield from ([getattr(cell, field) for field in _CELL_FIELDS] for cell in report.atomics)


def runs_to_csv(saved: Sequence[DemoResults]) -> str:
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

    def row(results: DemoResults, run: Run, series: Series, point: Point) -> list[object]:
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
            *(
                run.simulated,
                judgement(series),
                *(astuple(point.work) if point.work else [None] * len(COUNTS)),
            ),
        ]

    header = [
        *("demo", "device", "api", "variant", "broken_on_purpose", "blocks", "threads", *parameters),
        *("ns_per_op", "spread_low", "spread_high", "repeats", "lost", "outcome", *metrics),
        *("note", "driver", "compiler", "machine", "date", "version", "clock", "findings"),
        *("simulated", "verdict", *(f"{name}_per_op" for name in COUNTS)),
    ]
    return to_csv([header, *(row(*entry) for entry in placed)])
