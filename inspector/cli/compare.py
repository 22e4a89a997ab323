"""`inspector compare`: devices side by side."""

from collections.abc import Sequence
from pathlib import Path

import click

from inspector.cli.options import json_option, machine_options
from inspector.cli.output import console, print_json, progress, table, warn
from inspector.devices.compare import compare, differences
from inspector.devices.folder import Lab, read_lab
from inspector.devices.listing import describe_remark
from inspector.devices.report import check_destination, export
from inspector.devices.resolve import resolve_device
from inspector.model.comparison import Comparison, Line
from inspector.model.errors import InspectorError
from inspector.model.units import counted
from inspector.worker.machine import Machine

_PATH = click.Path(path_type=Path)
#: Past this many devices, columns would not fit a terminal.
_MOST_COLUMNS = 6
_LISTED_VALUES = 8
_NAMED_DEVICES = 5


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
            (_print_columns if count <= _MOST_COLUMNS else _print_by_value)(comparison)
        if not everything:
            found = counted(len(comparison.rows), "difference") if comparison.rows else "No differences"
            console().print(f"{found} in what these {count:,} devices report. --all shows the rest.")
        if left_out:
            console().print(f"Left out, with no device to compare: {', '.join(left_out)}.", style="yellow")
    if output:
        export(comparison, output)


def _print_columns(comparison: Comparison) -> None:
    rows = table("", *(column.heading for column in comparison.devices))
    for column in rows.columns:
        column.max_width = 60
    group = None
    for line in comparison.rows:
        if line.group != group:
            group = line.group
            rows.add_row(group, style="bold")
        rows.add_row(f"  {line.label}", *line.texts)
    console().print(rows)


def _print_by_value(comparison: Comparison) -> None:
    """Each value with the devices that have it, so that the odd ones out are named."""
    machines = [column.machine or "" for column in comparison.devices]
    names = machines if all(machines) and len(set(machines)) > 1 else []
    noun = "machine" if names else "device"
    names = names or [column.heading for column in comparison.devices]
    lines = [
        text
        for line in comparison.rows
        for text in (f"{line.group}: {line.label}", *_values(line, names, noun))
    ]
    console().print("\n".join(lines), soft_wrap=True)


def _values(line: Line, owners: list[str], noun: str) -> list[str]:
    holders: dict[str, dict[str, None]] = {}
    # That a machine's CPU does not report what its GPU does is no news.
    reporting = {owner for owner, value in zip(owners, line.values, strict=True) if value is not None}
    for text, value, owner in zip(line.texts, line.values, owners, strict=True):
        if value is not None or owner not in reporting:
            holders.setdefault(text, {})[owner] = None
    listed = [
        f"  {text}  ← {', '.join(names) if len(names) <= _NAMED_DEVICES else counted(len(names), noun)}"
        for text, names in sorted(holders.items(), key=lambda item: -len(item[1]))
    ]
    rest = len(listed) - _LISTED_VALUES
    return listed[:_LISTED_VALUES] + [f"  and {rest:,} more: --output has them all"] * (rest > 0)
