"""`inspector show`: one device's limits, extensions and properties."""

import textwrap
from itertools import groupby

import click
from msgspec.structs import replace

from inspector.cli.options import json_option, machine_options
from inspector.cli.output import console, print_json, progress, warn
from inspector.devices.description import describe
from inspector.devices.listing import probed
from inspector.devices.resolve import resolve_device
from inspector.devices.summary import headline
from inspector.hardware.properties import Row
from inspector.model.device import Device, Shown
from inspector.worker.machine import Machine

_LABEL_WIDTH, _VALUE_WIDTH = 38, 24
#: The raw form of a list longer than this would only say it all again.
_LONGEST_WITH_RAW = 160


@click.command()
@click.argument("spec", metavar="[DEVICE]", required=False)
@click.option(
    "--filter", "search", metavar="TEXT", default="", help="Only the rows that have all these words."
)
@click.option("--summary", "brief", is_flag=True, help="Only what matters before writing a kernel.")
@json_option
@machine_options
def command(spec: str | None, search: str, brief: bool, as_json: bool, machine: Machine) -> None:
    """Show a device's limits, extensions and properties.

    DEVICE is cuda:0 or opencl:0, an architecture (sm_86, gfx90a, intel:tgllp), a card ("GTX 280"), an
    imported device, or a snapshot or dump (FILE, or FILE:1 for its second device). The default is the first
    live device.
    """
    with progress() as token:
        device = probed(resolve_device(spec, machine, token=token), machine, token)
    if as_json:
        print_json(Shown(device=_filtered(device, search) if search.strip() else device))
        return
    console().print(device.title, style="bold")
    console().print(headline(device))
    shown = describe(device).matching(search)
    _print_rows(shown.summary)
    if not brief:
        _print_rows([row._replace(group=f"Extensions › {row.group}", name="") for row in shown.extensions])
        _print_rows([row._replace(group=f"Properties › {row.group}") for row in shown.properties])
    if not any(shown):
        warn(f"Nothing matches {search!r}.")


def _filtered(device: Device, search: str) -> Device:
    names = {row.name for part in describe(device).matching(search) for row in part}
    return replace(
        device,
        extensions=[name for name in device.extensions if name in names],
        properties={name: value for name, value in device.properties.items() if name in names},
        failures={name: reason for name, reason in device.failures.items() if name in names},
    )


def _print_rows(rows: list[Row]) -> None:
    from rich.text import Text

    width = min(max((len(row.label) for row in rows), default=0), _LABEL_WIDTH)
    for group, members in groupby(rows, key=lambda row: row.group):
        lines = [Text(), Text(group, style="bold")]
        for row in members:
            line = Text(f"  {row.label:{width}}  ").append(row.text, style="cyan" if row.known else "")
            if row.name:
                line.pad_right(max(0, width + _VALUE_WIDTH - len(line)))
                line.append(f"  {row.name}{_raw(row)}", style="dim")
            wrapped = textwrap.wrap(row.meaning, max(console().width, 40) - 7)
            lines += [line, *(Text(f"      {part}", style="dim italic") for part in wrapped)]
        console().print(Text("\n").join(lines), soft_wrap=True)


def _raw(row: Row) -> str:
    if row.raw in ("", row.text) or len(row.text) > _LONGEST_WITH_RAW:
        return ""
    return f" = {row.raw}" if row.known else f" failed: {row.raw}"
