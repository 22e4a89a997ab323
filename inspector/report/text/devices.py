"""Lists of devices and of their properties, for the terminal."""

import textwrap
from itertools import groupby

import click

from inspector.hardware.properties import PropertyRow
from inspector.model.device import API_NAMES, Device
from inspector.model.units import format_bytes
from inspector.report.text.console import console, printable

_HEADERS = ("Device", "Name", "API", "Type", "Architecture", "Units", "Memory", "Driver", "From")


def print_devices(devices: list[Device]) -> None:
    """Without rich, whose import would take longer than the drivers do."""
    if not devices:
        return
    lines = [_HEADERS, *((*_cells(device), device.machine or "") for device in devices)]
    shown = {"live": slice(0, -1), "imported": slice(None), "catalogue": slice(1, 6)}[devices[0].origin]
    lines = [tuple(printable(" ".join(cell.split())) for cell in line[shown]) for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for index, line in enumerate(lines):
        text = "  ".join(map(str.ljust, line, widths)).rstrip()
        click.secho(text, bold=True) if index == 0 else click.echo(text)


def _cells(device: Device) -> tuple[str, ...]:
    kind = (device.type or "").upper() if device.type in ("gpu", "cpu") else device.type or "-"
    return (
        device.id,
        device.title,
        API_NAMES[device.api],
        kind,
        device.architecture or "-",
        str(device.compute_units or "-"),
        format_bytes(device.global_memory) if device.global_memory else "-",
        device.driver_text or "-",
    )


_LABEL_WIDTH, _VALUE_WIDTH = 38, 24
#: The raw form of a list longer than this would only say it all again.
_LONGEST_WITH_RAW = 160


def print_rows(rows: list[PropertyRow]) -> None:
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


def _raw(row: PropertyRow) -> str:
    if row.raw in ("", row.text) or len(row.text) > _LONGEST_WITH_RAW:
        return ""
    return f" = {row.raw}" if row.known else f" failed: {row.raw}"
