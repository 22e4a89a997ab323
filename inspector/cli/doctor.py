"""`inspector doctor`: why a device or compiler is missing."""

import click

from inspector.cli.options import json_option, machine_options
from inspector.cli.progress import progress
from inspector.devices.doctor.examine import examine
from inspector.report.json import print_json
from inspector.report.text.doctor import print_doctor
from inspector.worker.machine import Machine


@click.command("doctor")
@machine_options
@json_option
def command(machine: Machine, as_json: bool) -> None:
    """Say why a device or compiler is missing, and what to do.

    It exits with 1 where a driver fails or no device can be used.
    """
    with progress() as token:
        report = examine(machine, token)
    (print_json if as_json else print_doctor)(report)
    if any(check.level == "error" for check in report.checks):
        raise SystemExit(1)
