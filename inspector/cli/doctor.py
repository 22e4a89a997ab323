"""`inspector doctor`: why a device or compiler is missing."""

from pathlib import Path

import click

from inspector.cli.options import hosts_option, json_option, machine_options, remote_command
from inspector.cli.progress import progress
from inspector.devices.doctor.examine import examine
from inspector.devices.fleet import NO_ANSWER, examine_hosts
from inspector.model.errors import DriverFailure
from inspector.report.export import check_destination, export
from inspector.report.json import print_json
from inspector.report.text.doctor import print_doctor
from inspector.worker.machine import Machine


@click.command("doctor")
@hosts_option
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write the report as .html, .csv or .json.",
)
@machine_options
@json_option
def command(hosts: str | None, output: Path | None, machine: Machine, as_json: bool) -> None:
    """Say why a device or compiler is missing, and what to do.

    It exits with 1 where a driver fails or no device can be used, and with 3 where a host does not answer.
    """
    if hosts is not None and machine.remote:
        raise click.UsageError("Give only one of --hosts and --host or --via.")
    if output:
        check_destination(output, "doctor")
    with progress() as token:
        report = examine(machine, token) if hosts is None else examine_hosts(hosts, remote_command(), token)
    (print_json if as_json else print_doctor)(report)
    if output:
        export(report, output)
    if any(check.code == NO_ANSWER for check in report.checks):
        raise SystemExit(DriverFailure.exit_code)
    if any(check.level == "error" for check in report.checks):
        raise SystemExit(1)
