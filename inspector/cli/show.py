"""`inspector show`: one device's limits, extensions and properties."""

import click
from msgspec.structs import replace

from inspector.cli.options import json_option, machine_options
from inspector.cli.progress import progress
from inspector.devices.description import describe
from inspector.devices.listing import probed
from inspector.devices.resolve import resolve_device
from inspector.devices.summary import headline
from inspector.model.device import Device, DeviceReport
from inspector.report.json import print_json
from inspector.report.text.console import console, warn
from inspector.report.text.devices import print_rows
from inspector.worker.machine import Machine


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
        print_json(DeviceReport(device=_filtered(device, search) if search.strip() else device))
        return
    console().print(device.title, style="bold")
    console().print(headline(device))
    shown = describe(device).matching(search)
    print_rows(shown.summary)
    if not brief:
        print_rows([row._replace(group=f"Extensions › {row.group}", name="") for row in shown.extensions])
        print_rows([row._replace(group=f"Properties › {row.group}") for row in shown.properties])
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
