"""`inspector devices`: what a machine has, and the devices imported from others."""

from pathlib import Path

import click
from msgspec.structs import replace

from inspector.cli.options import hosts_option, json_option, machine_options, remote_command
from inspector.cli.progress import progress
from inspector.devices.listing import (
    describe_problem,
    list_devices,
    merged,
    probe_all,
    remarks_on,
    with_tools,
)
from inspector.model.device import DriverProblem, Snapshot
from inspector.model.errors import DriverFailure, InspectorError
from inspector.model.units import counted
from inspector.report.json import print_json
from inspector.report.text.console import printable, warn
from inspector.report.text.devices import print_devices
from inspector.worker.machine import Machine


@click.command()
@click.argument("more", metavar="", nargs=-1)
@click.option(
    "--from", "files", metavar="FILE", multiple=True, help="Import snapshots or dumps; - is standard input."
)
@click.option("--no-keep", is_flag=True, help="With --from: list the devices without keeping them.")
@click.option(
    "--forget", metavar="DEVICE", multiple=True, help="Remove an imported device, or all of them: 'all'."
)
@click.option(
    "--catalogue", is_flag=True, help="List the architectures and cards that can be named as a DEVICE."
)
@click.option("--probe", is_flag=True, help="With --json: add NVIDIA's image formats, which takes a context.")
@click.option("--peaks", is_flag=True, help="Measure each device's peaks first, for a snapshot or a survey.")
@hosts_option
@json_option
@machine_options
def command(
    more: tuple[str, ...],
    files: tuple[str, ...],
    no_keep: bool,
    forget: tuple[str, ...],
    catalogue: bool,
    probe: bool,
    peaks: bool,
    hosts: str | None,
    as_json: bool,
    machine: Machine,
) -> None:
    """List CUDA and OpenCL devices. With --json, save a snapshot of them.

    --from reads snapshots and the output of deviceQuery, clinfo and nvidia-smi, and keeps their devices for
    later use. It takes several files, or a folder.
    """
    if more and not files:
        raise click.UsageError(
            f"Write --from {more[0]} to import a file, or use `inspector show` for one device."
        )
    if sum(map(bool, (files, forget, catalogue, hosts is not None, machine.remote))) > 1:
        raise click.UsageError("Give only one of --from, --forget, --catalogue, --hosts and --host or --via.")
    if peaks and (files or forget or catalogue):
        raise click.UsageError(
            "--peaks measures live devices, so it cannot go with --from, --forget or --catalogue."
        )
    if files:
        _import([*files, *more], as_json, keep=not no_keep)
    elif forget:
        _forget(forget, as_json)
    elif catalogue:
        from inspector.hardware.catalogue import devices

        print_json(Snapshot(devices=devices())) if as_json else print_devices(devices())
    elif hosts is not None:
        _survey(hosts, as_json, peaks)
    else:
        _list(machine, as_json, probe, peaks)


def _list(machine: Machine, as_json: bool, probe: bool, peaks: bool) -> None:
    with progress() as token:
        snapshot = list_devices(machine, token)
        if peaks:
            from inspector.devices.peaks.measure import with_fresh_peaks

            # The embedded CPU device is measured only where it is the only one.
            own = [device for device in snapshot.devices if not device.embedded] or snapshot.devices
            measured = {device.id: device for device in with_fresh_peaks(own, machine, token)}
            snapshot = replace(snapshot, devices=[measured.get(each.id, each) for each in snapshot.devices])
        if as_json:
            print_json(with_tools(probe_all(snapshot, machine, token, nvidia=probe), machine, token))
    if not as_json:
        from inspector.devices import library

        print_devices(snapshot.devices)
        if not snapshot.devices:
            print(printable(f"{snapshot.machine} has no CUDA or OpenCL device."))
        if not machine.remote and (imported := library.load()):
            print("\nImported")
            print_devices(imported)
    for problem in snapshot.problems:
        warn(describe_problem(problem))
    for note in snapshot.notes:
        warn(note)
    if snapshot.problems or not snapshot.devices:
        warn("`inspector doctor` says why, and what to install.")
    if any(not problem.missing for problem in snapshot.problems):
        raise SystemExit(DriverFailure.exit_code)


def _import(names: list[str], as_json: bool, keep: bool) -> None:
    from inspector.devices import library
    from inspector.devices.importers import devices_of

    snapshots = [snapshot for name in names for snapshot in _read(name)]
    if not any(one.date for one in snapshots):  # Our own snapshot of a bare machine is no mistake.
        devices_of(snapshots, "standard input" if names == ["-"] else ", ".join(names[:3]))
    snapshot = snapshots[0] if len(snapshots) == 1 else merged(snapshots)
    if as_json:
        print_json(snapshot if snapshot.date else replace(snapshot, date=Snapshot(devices=[]).date))
    devices = snapshot.devices
    try:
        devices = library.add(devices) if keep else devices
    except InspectorError as error:
        keep = False
        warn(f"{error} Name the file as the DEVICE instead.")
    if not as_json:
        print_devices(devices)
        if keep and devices:
            print(f"\nKept {counted(len(devices), 'device')}. Try `inspector show {devices[0].id}`.")
    for remark in remarks_on(snapshots):
        warn(f"{remark.machine}: {remark.message}")


def _read(name: str) -> list[Snapshot]:
    from inspector.devices import importers
    from inspector.devices.folder import read_lab
    from inspector.files.text import read_standard_input

    if name == "-":
        return importers.read_devices(read_standard_input(), "standard input")
    if not Path(name).is_dir():
        return importers.read_file(Path(name))
    lab = read_lab([Path(name)])
    if lab.strays:
        warn(lab.about_strays)
    return lab.snapshots + [
        Snapshot(machine=file, date="", devices=[], problems=[DriverProblem("file", reason)])
        for file, reason in lab.unreadable.items()
    ]


def _forget(specs: tuple[str, ...], as_json: bool) -> None:
    from inspector.devices import library
    from inspector.devices.resolve import by_name

    kept = library.load()
    chosen = [] if "all" in specs else [(spec, by_name(spec, kept)) for spec in specs]
    if unknown := [spec for spec, device in chosen if not device]:
        raise InspectorError(f"No imported device is called {unknown[0]!r}. `inspector devices` lists them.")
    forgotten = [device for _, device in chosen if device] or kept
    for device in forgotten:
        library.remove(device)
    if as_json:
        print_json(Snapshot(devices=forgotten))
    else:
        print(f"Forgot {counted(len(forgotten), 'device')}.")


def _survey(hosts: str, as_json: bool, peaks: bool) -> None:
    from inspector.cli.fleet import report_fleet
    from inspector.devices.fleet import survey_hosts

    with progress() as token:
        fleet = survey_hosts(hosts, remote_command(), token, peaks=peaks)
    report_fleet(fleet, as_json)
