"""Asks many machines for their snapshots or their doctor's reports at once, through ClusterShell."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, get_args

from msgspec import Struct
from msgspec.structs import replace

from inspector.devices.host_names import fold_hosts
from inspector.devices.listing import merged
from inspector.devices.peaks.outliers import slow_peaks
from inspector.devices.requirements.remedies import NO_RECORD
from inspector.files.documents import DocumentT, from_json, kind_of
from inspector.files.text import without_terminal_codes
from inspector.model.device import Device, DriverProblem, Snapshot
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.model.survey import DoctorCheck, DoctorLevel, DoctorReport
from inspector.worker.route import far_command, why_unreachable

if TYPE_CHECKING:
    from inspector.worker.fan_out import HostAnswer

#: The code of the doctor's check for a host that did not answer.
NO_ANSWER = "no-answer"


class MachineGroup(Struct, frozen=True):
    """Machines with the same devices and drivers."""

    hosts: list[str]
    #: The first of them.
    snapshot: Snapshot
    #: The peaks in which it falls short of its like. Such a machine is a group by itself.
    slow: list[str] = []


class Fleet(Struct, frozen=True):
    #: In the order of the node set. `machine` is the name by which each was reached.
    snapshots: list[Snapshot]
    #: Those that did not answer, and why.
    silent: dict[str, str]

    def groups(self) -> list[MachineGroup]:
        """The largest group first, so that the odd machines stand out below it."""
        groups: dict[object, MachineGroup] = {}
        phrases = iter(slow_peaks([device for one in self.snapshots for device in one.devices]))
        for snapshot in self.snapshots:
            slow = [f"{device.id}: {phrase}" for device in snapshot.devices for phrase in next(phrases)]
            key = (*map(_likeness, snapshot.devices), *(one.driver for one in snapshot.problems), *slow)
            groups.setdefault(key, MachineGroup([], snapshot, slow)).hosts.append(snapshot.machine)
        return sorted(groups.values(), key=lambda group: -len(group.hosts))

    def combined(self) -> Snapshot:
        """One snapshot, in which each device and problem names its machine."""
        silent = [
            Snapshot(
                machine=host, devices=[], problems=[DriverProblem("ssh", f"{host} did not answer: {why}.")]
            )
            for host, why in self.silent.items()
        ]
        whole = merged([*self.snapshots, *silent])
        return replace(whole, machine=fold_hosts(whole.machines))


def survey_hosts(
    nodeset: str, remote_command: str | None = None, token: CancelToken | None = None, *, peaks: bool = False
) -> Fleet:
    command = far_command(remote_command, "devices", "--json", *(["--peaks"] if peaks else []))
    snapshots, silent = _ask(nodeset, command, Snapshot, token)
    return Fleet([_as_imported(snapshot, host) for host, snapshot in snapshots.items()], silent)


def examine_hosts(
    nodeset: str, remote_command: str | None = None, token: CancelToken | None = None
) -> DoctorReport:
    """One report, in which each check names its machine."""
    reports, silent = _ask(nodeset, far_command(remote_command, "doctor", "--json"), DoctorReport, token)
    checks = [replace(check, machine=host) for host, report in reports.items() for check in report.checks]
    checks += [
        DoctorCheck(NO_ANSWER, "error", f"It did not answer: {why}.", NO_RECORD, host)
        for host, why in silent.items()
    ]
    checks.sort(key=lambda check: get_args(DoctorLevel).index(check.level))
    machines = [*reports, *silent]
    return DoctorReport(machine=fold_hosts(machines), machines=machines, checks=checks)


def _ask(
    nodeset: str, command: str, kind: type[DocumentT], token: CancelToken | None
) -> tuple[dict[str, DocumentT], dict[str, str]]:
    """Gives the answer of each host that gave one, and for each of the others the reason."""
    token = token or CancelToken()
    answers = _fan_out().ask_all(nodeset, command, token)
    token.raise_if_cancelled()
    outcomes = {host: _outcome(host, answer, kind) for host, answer in answers.items()}
    return (
        {host: outcome for host, outcome in outcomes.items() if not isinstance(outcome, str)},
        {host: outcome for host, outcome in outcomes.items() if isinstance(outcome, str)},
    )


def _likeness(device: Device) -> object:
    # A CPU device's memory is a share of what the kernel left free at boot, and differs between twins.
    memory = None if device.runs_on_host else device.global_memory
    driver = device.driver_version, device.text("NVIDIA_DRIVER_VERSION")
    return device.api, device.name, device.compute_units, memory, driver, frozenset(device.extensions)


def _fan_out() -> ModuleType:
    if sys.platform == "win32":
        raise InspectorError(
            "--hosts needs ClusterShell, which does not run on Windows. Use --host for each."
        )
    try:
        from inspector.worker import fan_out
    except ImportError as error:
        raise InspectorError("Asking many machines needs ClusterShell: pip install clustershell") from error
    return fan_out


def _outcome(host: str, answer: "HostAnswer", kind: type[DocumentT]) -> DocumentT | str:
    """The machine's document, or why there is none."""
    if answer.excess:
        return answer.excess
    lines = without_terminal_codes(answer.output.decode(errors="replace")).splitlines()
    # A login script may print anything around the document, whose own braces are not indented.
    starts = (index for index, line in enumerate(lines) if line.startswith('  "kind": '))
    first = next(starts, len(lines))
    last = lines.index("}", first) if "}" in lines[first:] else first
    text = "\n".join(["{", *lines[first : last + 1]])
    if kind_of(text) is None:
        return why_unreachable(host, answer.status, answer.errors.decode(errors="replace"))
    try:
        return from_json(text, kind, "its answer")
    except InspectorError as error:
        return str(error).rstrip(".")


def _as_imported(snapshot: Snapshot, host: str) -> Snapshot:
    devices = [replace(device, machine=host, origin="imported", driver=None) for device in snapshot.devices]
    return replace(snapshot, machine=host, devices=devices)
