"""The three kinds of check: a device's atomics, one machine's requirements, and many machines'."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from inspector.devices.atomics.prove import prove
from inspector.devices.listing import with_tools
from inspector.devices.requirements.expressions import check_names
from inspector.devices.requirements.requirement import Requirement
from inspector.devices.requirements.verdict import failed, judge_device, judge_machine, overall
from inspector.hardware.nvidia_support import driver_limit
from inspector.model.atomics import AtomicCell
from inspector.model.check import CheckReport, MachineVerdict
from inspector.model.device import Device, Snapshot
from inspector.model.peaks import PEAKS
from inspector.model.progress import CancelToken
from inspector.worker.machine import Machine


def matrix_report(device: Device, cells: list[AtomicCell]) -> CheckReport:
    """Only a wrong answer fails the check.

    A failed build is obvious to users, and a requirement can catch it.
    """
    wrong = any(cell.broken and cell.status == "wrong" for cell in cells)
    return _about(device, CheckReport(met=not wrong, atomics=cells))


def check_one(
    snapshot: Snapshot,
    device: Device | None,
    requirements: Sequence[Requirement],
    machine: Machine | None,
    token: CancelToken | None = None,
) -> CheckReport:
    """Checks `device`, or with none the snapshot's whole machine. `machine` tries atomics and peaks."""
    check_names(requirements, [*snapshot.devices, *filter(None, [device])])
    if machine and asks_for_peaks(requirements):
        if device:
            (device,) = _measured([device], machine, token)
        else:
            own = _measured([each for each in snapshot.devices if not each.embedded], machine, token)
            snapshot = replace(
                snapshot, devices=[*own, *(each for each in snapshot.devices if each.embedded)]
            )
    tested: list[AtomicCell] = []

    def prover(target: Device, cells: Sequence[AtomicCell]) -> Sequence[AtomicCell]:
        cells = _prove_on(machine, token, target, cells) if machine else cells
        tested.extend(cells if device in (None, target) else [])
        return cells

    if device:
        verdict = judge_device(device, requirements, prover, snapshot.devices, snapshot.tools)
    else:
        verdict = judge_machine(snapshot, requirements, prover)
    report = replace(_report([verdict]), machine=snapshot.machine, atomics=list(dict.fromkeys(tested)))
    return _about(device, report) if device else report


def check_many(
    snapshots: Sequence[Snapshot], failures: Mapping[str, str], requirements: Sequence[Requirement]
) -> CheckReport:
    """`failures` says why each of the other machines has no snapshot. Atomics are taken as advertised."""
    check_names(requirements, (device for snapshot in snapshots for device in snapshot.devices))
    verdicts = [judge_machine(snapshot, requirements) for snapshot in snapshots]
    return _report(verdicts + [failed(name, requirements, reason) for name, reason in failures.items()])


def check_each(
    devices: Sequence[Device],
    requirements: Sequence[Requirement],
    machine_for: Callable[[Device], Machine],
    token: CancelToken | None = None,
) -> list[MachineVerdict]:
    """A verdict for each device, as if it had been named."""
    check_names(requirements, devices)
    verdicts = []
    for device in devices:
        beside = [
            one for one in devices if one is not device and one.machine and one.machine == device.machine
        ]
        prover = partial(_prove_on, machine_for(device), token)
        home = Snapshot(devices=beside)
        if device.has_driver and any(one.tools for one in requirements):
            home = with_tools(home, machine_for(device), token)
        measured = (
            _measured([device], machine_for(device), token) if asks_for_peaks(requirements) else [device]
        )
        verdicts.append(judge_device(measured[0], requirements, prover, beside, home.tools))
    return verdicts


def asks_for_peaks(requirements: Sequence[Requirement]) -> bool:
    return any(one.name.lower() in PEAKS for one in requirements)


def _measured(devices: list[Device], machine: Machine, token: CancelToken | None) -> list[Device]:
    from inspector.devices.peaks.measure import with_fresh_peaks

    return with_fresh_peaks(devices, machine, token)


def _prove_on(
    machine: Machine, token: CancelToken | None, device: Device, cells: Sequence[AtomicCell]
) -> list[AtomicCell]:
    """Tests the cells. Where the driver is too old to run them, they stay as advertised."""
    return list(cells) if driver_limit(device) else prove(device, machine, cells, token)


def _report(verdicts: list[MachineVerdict]) -> CheckReport:
    return CheckReport(
        met=all(one.met for one in verdicts), requirements=overall(verdicts), machines=verdicts
    )


def _about(device: Device, report: CheckReport) -> CheckReport:
    return replace(report, machine=device.machine or "", device=device.id, name=device.title, api=device.api)
