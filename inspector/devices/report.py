"""A check or a comparison as a file: one HTML page that needs nothing else, CSV or JSON."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from inspector.devices.atomics import wording
from inspector.files.output import check_output, kind_by_suffix
from inspector.files.text import write_atomically
from inspector.model.atomics import Cell
from inspector.model.check import CheckReport, Verdict
from inspector.model.comparison import Comparison
from inspector.model.device import Api
from inspector.model.document import to_json
from inspector.model.errors import InspectorError
from inspector.model.units import counted
from inspector.report.csv_text import to_csv

Report = CheckReport | Comparison

_SUFFIXES = (".html", ".htm", ".csv", ".json")
_LONGEST_UNWRAPPED = 45
_CELL_FIELDS = Cell.__struct_fields__
_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; font: 14px/1.4 system-ui, sans-serif }}
body {{ margin: 2em }}
h2 {{ font-size: 1.15em; margin: 1.8em 0 .5em }}
table {{ border-collapse: collapse }}
th, td {{ border: 1px solid #8885; padding: .25em .7em; text-align: left; vertical-align: top }}
td {{ white-space: nowrap }} td.long {{ white-space: normal; min-width: 22em; overflow-wrap: anywhere }}
thead th {{ position: sticky; top: 0; background: Canvas }}
.good {{ background: #2a52 }} .bad {{ background: #e334; font-weight: 600 }}
.surprise {{ background: #fb04 }} .quiet {{ color: GrayText }}
</style>
<h1>{title}</h1>
<p class="quiet">Kernel Inspector {version}, {date}</p>
{body}
</html>
"""


class Entry(NamedTuple):
    text: str
    #: "good", "bad", "surprise" or "quiet".
    tone: str = ""
    tip: str = ""


class Sheet(NamedTuple):
    """A table, for any medium."""

    title: str
    headers: list[str]
    rows: list[list[Entry]]


def check_destination(path: Path, command: str) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise InspectorError(
            f"Cannot tell the format from {path.name}: end its name with .html, .csv or .json."
        )
    check_output(path, kind_by_suffix(path, command))


def export(report: Report, path: Path) -> None:
    command = "compare" if isinstance(report, Comparison) else "check"
    check_destination(path, command)
    if path.suffix.lower() == ".csv":
        # Excel reads a CSV file as UTF-8 only when it has the mark.
        write_atomically(path, to_csv(_csv_rows(report)).encode("utf-8-sig", errors="replace"))
    else:
        text = to_json(report) if path.suffix.lower() == ".json" else to_html(report)
        write_atomically(path, text.encode(errors="replace"))


def to_html(report: Report) -> str:
    parts = [_table(machines_sheet(report.machines))] if report.machines else []
    if isinstance(report, Comparison):
        title = f"Comparison of {len(report.devices):,} devices"
        parts += [_table(_problems_sheet(report))] if report.problems else []
        parts += map(_table, _comparison_sheets(report))
    else:
        title = f"Check of {report.name or report.machine or counted(len(report.machines), 'machine')}"
        if report.atomics and report.api:
            parts.append(f"<pre>{escape(wording.summary_of(report.atomics))}</pre>")
            parts += map(_table, _matrix_sheets(report.atomics, report.api))
    return _PAGE.format(
        title=escape(title), version=escape(report.version), date=escape(report.date), body="\n".join(parts)
    )


def tally_of(verdicts: Sequence[Verdict]) -> str:
    return f"{sum(verdict.met for verdict in verdicts):,} of {counted(len(verdicts), 'machine')} passed."


def machines_sheet(verdicts: Sequence[Verdict]) -> Sheet:
    """One row for each machine."""
    expressions = [outcome.expression for outcome in verdicts[0].requirements]
    rows = [
        [
            Entry(verdict.machine),
            Entry("pass", "good") if verdict.met else Entry("FAIL", "bad"),
            Entry(verdict.device or "none"),
            *(
                Entry(f"{'✓' if one.met else '✗'} {one.found}", "good" if one.met else "bad")
                for one in verdict.requirements
            ),
            Entry(" ".join(" ".join(verdict.problems + verdict.notes).split())),
        ]
        for verdict in verdicts
    ]
    return Sheet(tally_of(verdicts), ["Machine", "Result", "Device", *expressions, "Problems"], rows)


def _problems_sheet(comparison: Comparison) -> Sheet:
    rows = [
        [
            Entry(remark.machine),
            Entry("left out", "bad") if remark.left_out else Entry("compared", "surprise"),
            Entry(" ".join(remark.message.split())),
        ]
        for remark in comparison.problems
    ]
    return Sheet("Machines with problems", ["Machine", "Its devices are", "Cause"], rows)


def _comparison_sheets(comparison: Comparison) -> Iterator[Sheet]:
    headers = ["Property", *(column.heading for column in comparison.devices)]
    rows: list[list[Entry]] = []
    group = None
    marked = not all(line.differs for line in comparison.rows)
    for line in comparison.rows:
        if line.group != group:
            group = line.group
            rows.append([Entry(group)])
        stands_out = marked and line.differs
        label = Entry(line.label + " ≠" * stands_out, "surprise" * stands_out, line.name)
        rows.append(
            [label, *(Entry(t, "quiet" * (v is None)) for t, v in zip(line.texts, line.values, strict=True))]
        )
    yield Sheet("Properties (≠ marks a difference)" if marked else "Differences", headers, rows)


def _matrix_sheets(cells: Sequence[Cell], api: Api) -> Iterator[Sheet]:
    def entry(cell: Cell | None) -> Entry:
        if cell is None:
            return Entry("")
        mark = wording.mark_of(cell)
        return Entry(mark.symbol, mark.tone, wording.account_of(cell))

    for title, grid in wording.distinct_grids(cells, api):
        rows = [[Entry(name), *map(entry, grid.row(name))] for name in grid.functions]
        yield Sheet(title, ["Function", *map(wording.type_name, grid.types)], rows)


def _table(sheet: Sheet) -> str:
    def row(entries: list[Entry]) -> str:
        if len(entries) == 1:
            return f'<tr><th colspan="{len(sheet.headers)}">{escape(entries[0].text)}</th></tr>'
        return f"<tr>{''.join(map(_entry, entries))}</tr>"

    head = "".join(f"<th>{escape(header)}</th>" for header in sheet.headers)
    body = "\n".join(map(row, sheet.rows))
    table = f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table>"
    return f"<h2>{escape(sheet.title)}</h2>\n{table}"


def _entry(entry: Entry) -> str:
    classes = f"{entry.tone} {'long' * (len(entry.text) > _LONGEST_UNWRAPPED)}".strip()
    tone = f' class="{classes}"' if classes else ""
    tip = f' title="{escape(entry.tip)}"' if entry.tip else ""
    return f"<td{tone}{tip}>{escape(entry.text)}</td>"


def _csv_rows(report: Report) -> Iterator[Sequence[object]]:
    """Numbers stay numbers, in the API's own units. An empty row parts one table from the next."""
    if report.machines:
        sheet = machines_sheet(report.machines)
        yield sheet.headers
        yield from ([entry.text for entry in row] for row in sheet.rows)
    if isinstance(report, Comparison):
        yield from [[]] * bool(report.machines)
        yield ["Group", "Property", "Name", *(column.heading for column in report.devices)]
        for line in report.rows:
            plain = (
                t if isinstance(v, list | bool) else v for v, t in zip(line.values, line.texts, strict=True)
            )
            yield [line.group, line.label, line.name, *plain]
        if report.problems:
            sheet = _problems_sheet(report)
            yield from ([], sheet.headers, *([entry.text for entry in row] for row in sheet.rows))
    elif not report.machines:
        yield _CELL_FIELDS
        yield from ([getattr(cell, field) for field in _CELL_FIELDS] for cell in report.atomics)
