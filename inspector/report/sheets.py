"""Checks and comparisons of devices as tables, which the terminal, the window, HTML and CSV all show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inspector.devices.atomics import wording
from inspector.model.atomics import AtomicCell
from inspector.model.check import CheckReport, MachineVerdict
from inspector.model.comparison import Comparison
from inspector.model.device import Api
from inspector.model.units import counted

TabularReport = CheckReport | Comparison


class SheetCell(NamedTuple):
    text: str
    #: "good", "bad", "surprise" or "quiet".
    tone: str = ""
    tip: str = ""


class Sheet(NamedTuple):
    """A table, for any medium."""

    title: str
    headers: list[str]
    rows: list[list[SheetCell]]


def tally_of(verdicts: Sequence[MachineVerdict]) -> str:
    return f"{sum(verdict.met for verdict in verdicts):,} of {counted(len(verdicts), 'machine')} passed."


def machines_sheet(verdicts: Sequence[MachineVerdict]) -> Sheet:
    """One row for each machine."""
    expressions = [outcome.expression for outcome in verdicts[0].requirements]
    rows = [
        [
            SheetCell(verdict.machine),
            SheetCell("pass", "good") if verdict.met else SheetCell("FAIL", "bad"),
            SheetCell(verdict.device or "none"),
            *(
                SheetCell(f"{'✓' if one.met else '✗'} {one.found}", "good" if one.met else "bad")
                for one in verdict.requirements
            ),
            SheetCell(" ".join(" ".join(verdict.problems + verdict.notes).split())),
        ]
        for verdict in verdicts
    ]
    return Sheet(tally_of(verdicts), ["Machine", "Result", "Device", *expressions, "Problems"], rows)


def problems_sheet(comparison: Comparison) -> Sheet:
    rows = [
        [
            SheetCell(remark.machine),
            SheetCell("left out", "bad") if remark.left_out else SheetCell("compared", "surprise"),
            SheetCell(" ".join(remark.message.split())),
        ]
        for remark in comparison.problems
    ]
    return Sheet("Machines with problems", ["Machine", "Its devices are", "Cause"], rows)


def comparison_sheets(comparison: Comparison) -> Iterator[Sheet]:
    headers = ["Property", *(column.heading for column in comparison.devices)]
    rows: list[list[SheetCell]] = []
    group = None
    marked = not all(line.differs for line in comparison.rows)
    for line in comparison.rows:
        if line.group != group:
            group = line.group
            rows.append([SheetCell(group)])
        stands_out = marked and line.differs
        text, tone = (f"{line.label} ≠", "surprise") if stands_out else (line.label, "")
        label = SheetCell(text, tone, line.name)
        rows.append(
            [
                label,
                *(
                    SheetCell(t, "quiet" if v is None else "")
                    for t, v in zip(line.texts, line.values, strict=True)
                ),
            ]
        )
    yield Sheet("Properties (≠ marks a difference)" if marked else "Differences", headers, rows)


def matrix_sheets(cells: Sequence[AtomicCell], api: Api) -> Iterator[Sheet]:
    def entry(cell: AtomicCell | None) -> SheetCell:
        if cell is None:
            return SheetCell("")
        mark = wording.mark_of(cell)
        return SheetCell(mark.symbol, mark.tone, wording.account_of(cell))

    for title, grid in wording.distinct_grids(cells, api):
        rows = [[SheetCell(name), *map(entry, grid.row(name))] for name in grid.functions]
        yield Sheet(title, ["Function", *map(wording.type_name, grid.types)], rows)
