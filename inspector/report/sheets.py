"""Checks and comparisons of devices as tables, which the terminal, the window, HTML and CSV all show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from inspector.devices.atomics import wording
from inspector.devices.host_names import fold_hosts
from inspector.model.atomics import AtomicCell
from inspector.model.check import CheckReport, MachineVerdict, RequirementResult
from inspector.model.comparison import Comparison
from inspector.model.device import Api
from inspector.model.survey import DoctorCheck, DoctorReport
from inspector.model.units import counted

TabularReport = CheckReport | Comparison | DoctorReport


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


class MachineGroupVerdict(NamedTuple):
    """Machines whose verdicts are the same in every word."""

    machines: list[str]
    verdict: MachineVerdict

    @property
    def name(self) -> str:
        return fold_hosts(self.machines)


def grouped(verdicts: Sequence[MachineVerdict]) -> list[MachineGroupVerdict]:
    groups: dict[str, MachineGroupVerdict] = {}
    for verdict in verdicts:
        key = repr(replace(verdict, machine=""))
        groups.setdefault(key, MachineGroupVerdict([], verdict)).machines.append(verdict.machine)
    return list(groups.values())


def tally_of(verdicts: Sequence[MachineVerdict], noun: str = "machine") -> str:
    passed, unknown = sum(one.met for one in verdicts), sum(one.unknown for one in verdicts)
    tally = f"{passed:,} of {counted(len(verdicts), noun)} passed."
    if not unknown:
        return tally
    failed = len(verdicts) - passed - unknown
    return f"With {failed:,} failing and {unknown:,} unknown, {tally}"


def machines_sheet(verdicts: Sequence[MachineVerdict]) -> Sheet:
    """One row for each machine."""
    expressions = [outcome.expression for outcome in verdicts[0].requirements]
    headers = ["Machine", "Result", "Device", *expressions, "Problems", "Remedy"]
    return Sheet(tally_of(verdicts), headers, [*map(_machine_row, verdicts)])


def groups_sheet(verdicts: Sequence[MachineVerdict]) -> Sheet:
    """One row for each group of machines that are alike, in the order of `grouped`."""
    groups = grouped(verdicts)
    _, (first, *others), rows = machines_sheet([group.verdict for group in groups])
    rows = [
        [
            SheetCell(group.name, tip=", ".join(group.machines)),
            SheetCell(f"{len(group.machines):,}"),
            *row[1:],
        ]
        for group, row in zip(groups, rows, strict=True)
    ]
    return Sheet(tally_of(verdicts), [first, "Count", *others], rows)


def _machine_row(verdict: MachineVerdict) -> list[SheetCell]:
    result = (
        ("pass", "good") if verdict.met else ("unknown", "surprise") if verdict.unknown else ("FAIL", "bad")
    )
    return [
        SheetCell(verdict.machine),
        SheetCell(*result),
        SheetCell(verdict.device or ("unknown" if verdict.unknown else "none")),
        *map(_outcome_cell, verdict.requirements),
        SheetCell(" ".join(" ".join(verdict.problems + verdict.notes).split())),
        SheetCell(" ".join(verdict.remedies)),
    ]


def _outcome_cell(outcome: RequirementResult) -> SheetCell:
    mark, tone = ("✓", "good") if outcome.met else ("?", "surprise") if outcome.unknown else ("✗", "bad")
    return SheetCell(f"{mark} {outcome.found}", tone)


def folded_checks(report: DoctorReport) -> list[DoctorCheck]:
    """Gives each different check once. Its `machine` names all those that it holds for."""
    machines: dict[DoctorCheck, list[str]] = {}
    for check in report.checks:
        machines.setdefault(replace(check, machine=None), []).append(check.machine or report.machine)
    return [replace(check, machine=fold_hosts(names)) for check, names in machines.items()]


def doctor_sheet(checks: Sequence[DoctorCheck], machine: str) -> Sheet:
    tones = {"error": "bad", "warning": "surprise", "note": "", "ok": "good"}
    rows = [
        [
            SheetCell(check.machine or machine),
            SheetCell(check.level, tones[check.level]),
            *map(SheetCell, (check.code, check.message, check.fix or "")),
        ]
        for check in checks
    ]
    return Sheet("Drivers and compilers", ["Machine", "Level", "Code", "Finding", "Remedy"], rows)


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
