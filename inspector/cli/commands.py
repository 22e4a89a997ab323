"""The table of commands. Each is imported only when it is used."""

import importlib
import os
from pathlib import Path

import click

from inspector.cli.window import command as window
from inspector.version import VERSION

COMMANDS = (
    "devices",
    "show",
    "compare",
    "check",
    "peaks",
    "doctor",
    "build",
    "explain",
    "occupancy",
    "demos",
    "run",
    "plot",
    "launch",
    "tune",
    "execute",
    "lsp",
    "self-test",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(
            f"inspector.cli.{cmd_name.replace('-', '_')}"
        ).command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        first = args[0]
        if first in COMMANDS:
            return first, self.get_command(ctx, first), args[1:]
        path = Path(first)
        if not (first.startswith("-") or path.suffix or path.name != first or os.path.lexists(first)):
            import difflib

            close = difflib.get_close_matches(first, COMMANDS, n=1)
            hint = f" Did you mean '{close[0]}'?" if close else ""
            ctx.fail(f"There is no command or file called {first!r}.{hint}")
        return "", window, args


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="[FILE]... | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, prog_name="Kernel Inspector", message="%(prog)s %(version)s")
@click.pass_context
def inspector(context: click.Context) -> None:
    """Run a CUDA or OpenCL kernel as any card would, find its races and hangs, and make it fast.

    With no command, opens the window with the given kernels, snapshots, dumps or results.

    \b
    DEVICE is cuda:0 or opencl:0; an architecture (sm_86, gfx90a, intel:tgllp);
    a catalogue name ("GTX 280"); or a snapshot or dump (FILE, or FILE:1).

    \b
    Exit codes: 0 fine; 1 the thing examined falls short; 2 bad usage or
    unreadable input; 3 a driver crashed, a time limit passed or the simulator lacks an instruction.
    """
    if context.invoked_subcommand is None:
        context.invoke(window, files=())
