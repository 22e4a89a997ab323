"""`inspector check`: requirements, or with none, a device's atomics."""

from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from inspector.cli.options import hosts_option, json_option, machine_options, remote_command
from inspector.cli.progress import progress
from inspector.devices.atomics.cells import advertised_matrix
from inspector.devices.atomics.prove import prove
from inspector.devices.check import asks_for_peaks, check_many, check_one, matrix_report
from inspector.devices.folder import read_lab
from inspector.devices.importers import read_file
from inspector.devices.listing import list_devices, with_tools
from inspector.devices.requirements.expressions import parse_requirement
from inspector.devices.requirements.files import read_requirements
from inspector.devices.requirements.requirement import Requirement
from inspector.devices.resolve import resolve_device
from inspector.hardware.nvidia_support import why_cannot_run
from inspector.model.check import CheckReport
from inspector.model.device import Device, Snapshot
from inspector.model.errors import DriverFailure
from inspector.model.progress import CancelToken
from inspector.report.export import check_destination, export
from inspector.report.json import print_json
from inspector.report.text.checks import print_machines, print_report
from inspector.report.text.console import warn
from inspector.worker.machine import Machine

_PATH = click.Path(path_type=Path)


@click.command("check")
@click.argument("specs", metavar="[DEVICE]", nargs=-1)
@click.option(
    "--require", "expressions", multiple=True, metavar="EXPR", help="A requirement. Repeat for more."
)
@click.option(
    "--requirements", "files", multiple=True, type=_PATH, metavar="FILE", help="A TOML file of them."
)
@click.option(
    "--from", "places", multiple=True, type=_PATH, metavar="FOLDER", help="Check each machine saved there."
)
@hosts_option
@click.option("--advertised", is_flag=True, help="Take atomics at the device's word, and run nothing.")
@click.option("--output", type=_PATH, metavar="FILE", help="Also write the report as .html, .csv or .json.")
@machine_options
@json_option
def command(
    specs: Sequence[str],
    expressions: Sequence[str],
    files: Sequence[Path],
    places: Sequence[Path],
    hosts: str | None,
    advertised: bool,
    output: Path | None,
    machine: Machine,
    as_json: bool,
) -> None:
    """Test requirements, or with none, a device's atomics.

    With no DEVICE, one of the machine's own devices must meet all the requirements: the embedded CPU device
    counts only when it is named.

    \b
    'cc>=7.0'   'shared_per_block>=48KiB'   'global_memory>=8GB'   'opencl_c>=2.0'
    'type==gpu'   'driver>=535'   'cuda>=12.0'   'devices>=2'   'name~RTX'   fp64
    cl_khr_fp64   'not cl_khr_fp16'   'CL_DEVICE_MAX_SAMPLERS>=16'
    'atomicAdd(double)'   'atomic(cas, uint64, shared)'   'nvcc>=12'   host_compiler
    'memory_bandwidth>=500GB/s'   'single_precision>=10TFLOP/s'
    """
    if places and all(Path(spec).exists() for spec in specs):  # --from lab/*.json
        places, specs = [*places, *map(Path, specs)], ()
    if len(specs) + bool(places) + (hosts is not None) > 1 or (places and machine.remote):
        raise click.UsageError("Give one DEVICE, or --from, or --hosts; and no --host or --via with --from.")
    if output:
        check_destination(output, "check")
    read = [read_requirements(file) for file in files]
    requirements = [one for file in read for one in file.requirements]
    requirements += map(parse_requirement, expressions)
    silent = False
    with progress() as token:
        if places:
            lab = read_lab(places, token)
            report = check_many(lab.snapshots, lab.unreadable, requirements)
            if lab.strays:
                warn(lab.about_strays)
        elif hosts is not None:
            from inspector.devices.fleet import survey_hosts

            fleet = survey_hosts(
                hosts, remote_command(), token, peaks=asks_for_peaks(requirements) and not advertised
            )
            reasons = {host: f"It did not answer: {reason}." for host, reason in fleet.silent.items()}
            report, silent = check_many(fleet.snapshots, reasons, requirements), bool(reasons)
        else:
            report = _check_here(specs[0] if specs else None, requirements, machine, advertised, token)
    title = ", ".join(file.title for file in read if file.title)
    report = replace(report, title=title, description=" ".join(file.description for file in read).strip())
    if as_json:
        print_json(report)
    elif places or hosts:
        print_machines(report)
    else:
        print_report(report)
    if output:
        export(report, output)
    if not report.met:
        raise SystemExit(DriverFailure.exit_code if silent else 1)


def _check_here(
    spec: str | None, requirements: list[Requirement], machine: Machine, advertised: bool, token: CancelToken
) -> CheckReport:
    runner = None if advertised else machine

    def live(snapshot: Snapshot) -> Snapshot:
        return with_tools(snapshot, machine, token) if any(one.tools for one in requirements) else snapshot

    if requirements and spec is None:
        return check_one(live(list_devices(machine, token)), None, requirements, runner, token)
    device = resolve_device(spec, machine, live=spec is None, token=token)
    if not requirements:
        if runner and (reason := why_cannot_run(device)):
            warn(f"{reason} This is what the card advertises: no atomic was tested.")
            runner = None
        return matrix_report(
            device, prove(device, runner, token=token) if runner else advertised_matrix(device)
        )
    if device.has_driver and any(one.counts for one in requirements):
        home = list_devices(machine, token, device.api)
    else:
        home = _saved_with(device)
    if home.problems and Path(device.id).is_file():  # FILE names a machine, and FILE:0 one of its devices.
        return check_one(home, None, requirements, runner, token)
    itself = next((one for one in home.devices if (one.api, one.name) == (device.api, device.name)), None)
    beside = [one for one in home.devices if one is not itself]
    rest = Snapshot(devices=beside, tools=home.tools)
    return check_one(live(rest) if device.has_driver else rest, device, requirements, runner, token)


def _saved_with(device: Device) -> Snapshot:
    """Gives the snapshot of the device's machine, where the device was named as a file."""
    files = [path for path in (Path(device.id), Path(device.id.rpartition(":")[0])) if path.is_file()]
    saved = read_file(files[0]) if files and device.origin == "imported" else []
    return next((one for one in saved if one.machine == device.machine), Snapshot(devices=[]))
