"""`inspector lsp`: a language server on standard input and output."""

import os

import click

from inspector.api.batch import can_build
from inspector.devices.resolve import resolve_device
from inspector.model.device import API_NAMES
from inspector.worker.local import LocalMachine


@click.command()
@click.option("--device", "spec", metavar="DEVICE", help="Build for this, and not for the project's devices.")
@click.option("--stdio", is_flag=True, hidden=True, help="Editors add it, and there is no other way to talk.")
def command(spec: str | None, stdio: bool) -> None:
    """Serve an editor: problems as you type, fixes, registers and occupancy, hover and completion."""
    from inspector.lsp.server import Server

    with LocalMachine() as machine:
        named = {api: resolve_device(spec, machine, api) for api in API_NAMES if spec}
        server = Server(machine, {api: device for api, device in named.items() if can_build(api, device)})
        # The protocol gets an output of its own, which pygls closes and nothing else can print into.
        output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        server.start_io(stdout=output)
