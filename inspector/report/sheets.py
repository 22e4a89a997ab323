"""Checks and comparisons of devices as tables, which the terminal, the window, HTML and CSV all show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inspector.devices.atomics import wording
from inspector.model.atomics import Cell
from inspector.model.check import CheckReport, Verdict
from inspector.model.comparison import Comparison
from inspector.model.device import Api
from inspector.model.units import counted

Report = CheckReport | Comparison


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


def problems_sheet(comparison: Comparison) -> Sheet:
    rows = [
        [
            Entry(remark.machine),
            Entry("left out", "bad") if remark.left_out else Entry("compared", "surprise"),
            Entry(" ".join(remark.message.split())),
        ]
        for remark in comparison.problems
    ]
    return Sheet("Machines with problems", ["Machine", "Its devices are", "Cause"], rows)


def comparison_sheets(comparison: Comparison) -> Iterator[Sheet]:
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


def matrix_sheets(cells: Sequence[Cell], api: Api) -> Iterator[Sheet]:
    def entry(cell: Cell | None) -> Entry:
        if cell is None:
            return Entry("")
        mark = wording.mark_of(cell)
        return Entry(mark.symbol, mark.tone, wording.account_of(cell))

    for title, grid in wording.distinct_grids(cells, api):
        rows = [[Entry(name), *map(entry, grid.row(name))] for name in grid.functions]
        yield Sheet(title, ["Function", *map(wording.type_name, grid.types)], rows)
