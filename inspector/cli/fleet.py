"""What `--hosts` prints."""

from collections import Counter

from inspector.devices.fleet import Fleet
from inspector.devices.host_names import fold_hosts
from inspector.devices.listing import describe_problem
from inspector.model.device import API_NAMES, Snapshot
from inspector.model.errors import DriverFailure
from inspector.model.units import counted
from inspector.report.json import print_json
from inspector.report.text.console import console, table, warn


def report_fleet(fleet: Fleet, as_json: bool) -> None:
    """Exits with 3 where a machine did not answer, or one of its drivers crashed."""
    if as_json:
        print_json(fleet.combined())
    elif fleet.snapshots:
        rows = table("Machines", "Count", "Devices")
        for group in fleet.groups():
            rows.add_row(
                fold_hosts(group.hosts),
                str(len(group.hosts)),
                "\n".join([_contents(group.snapshot), *group.slow]),
            )
        console().print(rows)
    report_silent(fleet)
    if fleet.silent or any(not problem.missing for one in fleet.snapshots for problem in one.problems):
        raise SystemExit(DriverFailure.exit_code)


def report_silent(fleet: Fleet) -> None:
    by_reason: dict[str, list[str]] = {}
    for host, reason in fleet.silent.items():
        by_reason.setdefault(reason, []).append(host)
    if by_reason:
        warn(f"{counted(len(fleet.silent), 'machine')} did not answer:")
    for reason, hosts in by_reason.items():
        warn(f"  {fold_hosts(hosts)}: {reason}.")


def _contents(snapshot: Snapshot) -> str:
    kinds = Counter(
        f"{device.title} ({API_NAMES[device.api]}, driver {device.driver_version or 'not reported'})"
        for device in snapshot.devices
    )
    lines = [kind if count == 1 else f"{count} × {kind}" for kind, count in kinds.items()]
    return "\n".join([*(lines or ["no devices"]), *map(describe_problem, snapshot.problems), *snapshot.notes])
