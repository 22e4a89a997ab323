"""What `check` prints for people."""

from collections.abc import Sequence
from itertools import product

from msgspec.structs import replace

from inspector.devices.atomics import wording
from inspector.model.atomics import AtomicCell
from inspector.model.check import CheckReport, MachineVerdict
from inspector.model.device import API_NAMES, Api
from inspector.report.sheets import machines_sheet, tally_of
from inspector.report.text.console import console, table

_STYLES = {"good": "green", "bad": "bold red", "surprise": "yellow", "quiet": "dim", "": ""}
_LISTED_FAULTS = 20


def print_report(report: CheckReport) -> None:
    if report.machines:
        _print_verdict(report.machines[0])
    elif report.api:
        console().print(f"{report.name} ({API_NAMES[report.api]}, {report.device})", style="bold")
        _print_matrix(report.atomics, report.api)


def print_machines(report: CheckReport, *, fold: bool) -> None:
    from rich.text import Text

    sheet = machines_sheet(_folded(report.machines) if fold else report.machines)
    shown = len(sheet.headers) - (not any(row[-1].text for row in sheet.rows))
    rows = table(*sheet.headers[:shown])
    for row in sheet.rows:
        rows.add_row(*(Text(entry.text, _STYLES[entry.tone]) for entry in row[:shown]))
    console().print(rows)
    console().print(f"\n{tally_of(report.machines)}", style="bold")


def _folded(verdicts: Sequence[MachineVerdict]) -> list[MachineVerdict]:
    from inspector.devices.fleet import fold_hosts

    alike: dict[str, list[MachineVerdict]] = {}
    for verdict in verdicts:
        alike.setdefault(repr(replace(verdict, machine="")), []).append(verdict)
    return [replace(group[0], machine=fold_hosts([one.machine for one in group])) for group in alike.values()]


def _print_verdict(verdict: MachineVerdict) -> None:
    from rich.text import Text

    console().print(" on ".join(dict.fromkeys(filter(None, [verdict.device, verdict.machine]))), style="bold")
    rows = table("", "", "")
    for one in verdict.requirements:
        rows.add_row(
            Text(*(("✓ met", "green") if one.met else ("✗ unmet", "bold red"))), one.expression, one.found
        )
    console().print(rows)
    for text, style in [*product(verdict.problems, ["red"]), *product(verdict.notes, ["yellow"])]:
        console().print(text, style=style)
    console().print("Passed." if verdict.met else "Failed.", style="bold")


def _print_matrix(cells: Sequence[AtomicCell], api: Api) -> None:
    from rich.text import Text

    for title, grid in wording.distinct_grids(cells, api):
        console().print(f"\n{title}", style="bold")
        rows = table("", *map(wording.type_name, grid.types))
        for name in grid.functions:
            marks = (cell and wording.mark_of(cell) for cell in grid.row(name))
            rows.add_row(name, *(Text(mark.symbol, _STYLES[mark.tone]) if mark else "" for mark in marks))
        console().print(rows)
    console().print()
    for mark, count in wording.tally_of(cells):
        console().print(
            Text.assemble((f"{mark.symbol:2}", _STYLES[mark.tone]), f" {count:5,}  {mark.meaning}")
        )
    if any(cell.status != "untested" for cell in cells):
        console().print(f"\n{wording.verdict_on(cells)}", style="bold")
    broken = [cell for cell in cells if cell.broken]
    for cell in broken[:_LISTED_FAULTS]:
        console().print(f"\n{wording.title_of(cell, api)}", style="bold red")
        console().print(f"  {wording.account_of(cell)}")
    if len(broken) > _LISTED_FAULTS:
        console().print(f"\nAnd {len(broken) - _LISTED_FAULTS:,} more: --json or --output has them all.")
