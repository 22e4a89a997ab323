"""What `check` prints for people."""

from collections.abc import Sequence
from itertools import product

from inspector.devices.atomics import wording
from inspector.model.atomics import AtomicCell
from inspector.model.check import CheckReport, MachineVerdict
from inspector.model.device import API_NAMES, Api
from inspector.report.sheets import grouped, groups_sheet
from inspector.report.text.console import console, table

_STYLES = {"good": "green", "bad": "bold red", "surprise": "yellow", "quiet": "dim", "": ""}
_LISTED_FAULTS = 20


def print_report(report: CheckReport) -> None:
    _print_title(report)
    if report.machines:
        _print_verdict(report.machines[0])
    elif report.api:
        console().print(f"{report.name} ({API_NAMES[report.api]}, {report.device})", style="bold")
        _print_matrix(report.atomics, report.api)


def print_machines(report: CheckReport) -> None:
    """The problems and remedies stand below the table, which would be too wide with them."""
    from rich.text import Text

    _print_title(report)
    sheet = groups_sheet(report.machines)
    rows = table(*sheet.headers[:-2])
    for row in sheet.rows:
        rows.add_row(*(Text(entry.text, _STYLES[entry.tone]) for entry in row[:-2]))
    console().print(rows)
    for group in grouped(report.machines):
        verdict = group.verdict
        if lines := [*verdict.problems, *verdict.notes, *(f"→ {remedy}" for remedy in verdict.remedies)]:
            console().print(f"\n{group.name}", style="bold")
            console().print("\n".join(f"  {' '.join(line.split())}" for line in lines))
    console().print(f"\n{sheet.title}", style="bold")


def _print_title(report: CheckReport) -> None:
    if report.title:
        console().print(f"{report.title}\n", style="bold")


def _print_verdict(verdict: MachineVerdict) -> None:
    from rich.text import Text

    console().print(" on ".join(dict.fromkeys(filter(None, [verdict.device, verdict.machine]))), style="bold")
    rows = table("", "", "")
    for one in verdict.requirements:
        unmet = Text("? unknown", "yellow") if one.unknown else Text("✗ unmet", "bold red")
        rows.add_row(Text("✓ met", "green") if one.met else unmet, one.expression, one.found)
    console().print(rows)
    for text, style in [*product(verdict.problems, ["red"]), *product(verdict.notes, ["yellow"])]:
        console().print(text, style=style)
    for remedy in verdict.remedies:
        console().print(f"→ {remedy}")
    unmet_text = "Too little is known to pass it." if verdict.unknown else "Failed."
    console().print("Passed." if verdict.met else unmet_text, style="bold")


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
