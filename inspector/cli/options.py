"""Options that several commands share."""

import functools
import sys
from collections.abc import Callable
from math import isnan
from typing import Any

import click

from inspector.files.encoding import parse_encoding
from inspector.model.errors import InspectorError, NeedsConsent
from inspector.model.launch import LaunchShape
from inspector.model.units import parse_dimensions, parse_size
from inspector.worker.machine import Machine

Callback = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
hosts_option = click.option("--hosts", metavar="NODESET", help="Ask many machines over ssh: 'lab[01-40]'.")


class ParsedOption(click.ParamType):  # type: ignore[type-arg]  # Generic only in the newest click.
    """An option's value, through a parser that raises InspectorError."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except InspectorError as error:
            self.fail(str(error), param, ctx)


class Seconds(click.FloatRange):
    """A time limit. FloatRange alone lets NaN through, and no time is ever past that."""

    def __init__(self, most: float) -> None:
        super().__init__(0, most, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds: float = super().convert(value, param, ctx)
        if isnan(seconds):
            self.fail("it must be a number of seconds.", param, ctx)
        return seconds


SIZE = ParsedOption("bytes", parse_size)
DIMENSIONS = ParsedOption("x[,y[,z]]", parse_dimensions)

encoding_option = click.option(
    "--encoding",
    type=ParsedOption("name", parse_encoding),
    help="The file's encoding, where the guess is wrong.",
)


def agrees(question: str) -> bool:
    """Asks at a terminal. Anywhere else the answer is no."""
    from inspector.report.text.console import printable

    at_a_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    return at_a_terminal and click.confirm(printable(question), default=False, err=True)


class PassThrough(click.Command):
    """Gives the command `options`: everything after `--`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["options"] = args[split + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMPILER OPTIONS]"]


def format_option(callback: Callback) -> Callback:
    """Gives the command `output_format`, from `--format` or `--json`."""

    @click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", "json", "sarif", "github"]),
        help="sarif is for code scanning, and github gives a workflow's annotations.",
    )
    @json_option
    @functools.wraps(callback)
    def with_format(output_format: str | None, as_json: bool, **arguments: Any) -> Any:
        if as_json and output_format not in (None, "json"):
            raise click.UsageError(f"--json cannot be combined with --format {output_format}.")
        return callback(output_format=output_format or ("json" if as_json else "text"), **arguments)

    return with_format


def launch_options(callback: Callback) -> Callback:
    """Gives the command `shape`."""

    @click.option("--block", type=DIMENSIONS, help="Threads per block.")
    @click.option("--grid", type=DIMENSIONS, help="The size of the grid, in blocks.")
    @click.option("--dynamic-shared", type=SIZE, default=0, help="Dynamic shared memory: 4096, or 48KiB.")
    @click.option("--shared-opt-in", is_flag=True, help="The host raises the kernel's shared-memory limit.")
    @functools.wraps(callback)
    def with_shape(**arguments: Any) -> Any:
        shape = LaunchShape(
            **{key: arguments.pop(key) for key in ("block", "grid", "dynamic_shared", "shared_opt_in")}
        )
        return callback(shape=shape, **arguments)

    return with_shape


def machine_options(callback: Callback) -> Callback:
    """Gives the command `machine`, which starts nothing until it is asked."""

    @click.option("--host", metavar="[USER@]HOST", help="Use the devices of this machine, over ssh.")
    @click.option("--via", metavar="COMMAND", help="Start the workers through this: 'srun --gres=gpu:1'.")
    @click.option("--remote-command", metavar="PROGRAM", help="What Kernel Inspector is called over there.")
    @functools.wraps(callback)
    def with_machine(host: str | None, via: str | None, remote_command: str | None, **arguments: Any) -> Any:
        elsewhere = host is not None or via is not None
        if elsewhere and arguments.get("hosts") is not None:
            raise click.UsageError("--hosts cannot be combined with --host or --via.")
        if remote_command is not None and not elsewhere and arguments.get("hosts") is None:
            raise click.UsageError("--remote-command needs --host, --via or --hosts.")
        machine: Machine
        if elsewhere:
            from inspector.report.text.console import warn
            from inspector.worker.remote import RemoteMachine

            machine = RemoteMachine(host, via, remote_command or _site_command(), on_waiting=warn)
        else:
            from inspector.worker.local import LocalMachine

            machine = LocalMachine()
        with machine:
            while True:
                try:
                    return callback(machine=machine, **arguments)
                except NeedsConsent as wanted:
                    if not agrees(f"{wanted.question} Send to {machine.name}?"):
                        raise
                    machine.may_send.update(wanted.files)

    return with_machine


def remote_command() -> str | None:
    """The value of `--remote-command`, for a command that also has `--hosts`."""
    value: str | None = click.get_current_context().params.get("remote_command")
    return value or _site_command()


def _site_command() -> str | None:
    """The one site default that commands take. The others would make a script's results differ by machine."""
    from inspector.files.site import read_site, site_files
    from inspector.report.text.console import warn

    values, problems = read_site(site_files())
    for problem in problems:
        warn(problem)
    command = values.get("remote_command")
    return command if isinstance(command, str) else None
