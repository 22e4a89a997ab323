"""`inspector doctor`: why a device or compiler is missing."""

import click

from inspector.cli.options import json_option, machine_options
from inspector.cli.output import console, print_json, progress, table
from inspector.devices.doctor.examine import examine
from inspector.model.survey import DoctorReport
from inspector.worker.machine import Machine

_STYLES = {"error": "bold red", "warning": "yellow", "note": "blue", "ok": "green"}


@click.command("doctor")
@machine_options
@json_option
def command(machine: Machine, as_json: bool) -> None:
    """Say why a device or compiler is missing, and what to do.

    It exits with 1 where a driver fails or no device can be used.
    """
    with progress() as token:
        report = examine(machine, token)
    (print_json if as_json else _print)(report)
    if any(check.level == "error" for check in report.checks):
        raise SystemExit(1)


def _print(report: DoctorReport) -> None:
    from rich.text import Text

    rows = table("", "")
    for check in report.checks:
        rows.add_row(Text(check.level, _STYLES[check.level]), check.message)
        if check.fix:
            rows.add_row("", f"→ {check.fix}")
    console().print(rows)
