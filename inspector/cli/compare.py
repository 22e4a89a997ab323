"""`inspector compare`: devices side by side."""

from collections.abc import Sequence
from pathlib import Path

import click

from inspector.cli.options import json_option, machine_options
from inspector.cli.progress import progress
from inspector.devices.compare import compare, differences
from inspector.devices.folder import Lab, read_lab
from inspector.devices.listing import describe_remark
from inspector.devices.resolve import resolve_device
from inspector.model.errors import InspectorError
from inspector.model.units import counted
from inspector.report.export import check_destination, export
from inspector.report.json import print_json
from inspector.report.text.comparisons import print_by_value, print_columns
from inspector.report.text.console import console, warn
from inspector.worker.machine import Machine

_PATH = click.Path(path_type=Path)
#: Past this many devices, columns would not fit a terminal.
_MOST_COLUMNS = 6


@click.command("compare")
@click.argument("specs", metavar="DEVICE DEVICE...", nargs=-1)
@click.option(
    "--from", "places", multiple=True, type=_PATH, metavar="FOLDER", help="Add every device saved there."
)
@click.option(
    "--all", "everything", is_flag=True, help="Also show what is the same, or what only one reports."
)
@click.option("--output", type=_PATH, metavar="FILE", help="Also write the table as .html, .csv or .json.")
@machine_options
@json_option
def command(
    specs: Sequence[str],
    places: Sequence[Path],
    everything: bool,
    output: Path | None,
    machine: Machine,
    as_json: bool,
) -> None:
    """Show the differences between devices, side by side."""
    if output:
        check_destination(output, "compare")
    with progress() as token:
        devices = [resolve_device(spec, machine, token=token) for spec in specs]
        saved = read_lab(places, token) if places else Lab([], {}, [])
    whole = compare(devices, saved.snapshots, saved.unreadable)
    for remark in whole.problems:
        warn(describe_remark(remark))
    if saved.strays:
        warn(saved.about_strays)
    count = len(whole.devices)
    left_out = [remark.machine for remark in whole.problems if remark.left_out]
    if count < 2 and left_out:
        raise InspectorError(f"That leaves {counted(count, 'device')}, and a comparison takes two.")
    if count < 2:
        raise click.UsageError("Name at least two devices, as in: inspector compare cuda:0 'GTX 750'")
    comparison = whole if everything else differences(whole)
    if as_json:
        print_json(comparison)
    else:
        if comparison.rows:
            (print_columns if count <= _MOST_COLUMNS else print_by_value)(comparison)
        if not everything:
            found = counted(len(comparison.rows), "difference") if comparison.rows else "No differences"
            console().print(f"{found} in what these {count:,} devices report. --all shows the rest.")
        if left_out:
            console().print(f"Left out, with no device to compare: {', '.join(left_out)}.", style="yellow")
    if output:
        export(comparison, output)
