"""The options that `launch` and `tune` share."""

import functools
from typing import Any

import click

from inspector.cli.options import Callback, Seconds
from inspector.launching.options import DEFAULT_TIMEOUT, LaunchOptions
from inspector.model.simulation import DEFAULT_SCHEDULES, MAX_SCHEDULES, Schedules


def run_options(callback: Callback) -> Callback:
    """Gives the command `given`, the arguments by their names, and `run`, its `LaunchOptions`."""

    @click.option(
        "--arg", "pairs", multiple=True, metavar="NAME=VALUE", help="An argument. Repeat it for each."
    )
    @click.option(
        "--expect", multiple=True, metavar="NAME=VALUES", help="What a buffer should hold afterwards."
    )
    @click.option(
        "--reference", metavar="KERNEL|FILE.py:FUNCTION", help="Compare the results with this one's."
    )
    @click.option(
        "--tolerance", type=click.FloatRange(0), metavar="X", help="The relative difference allowed."
    )
    @click.option("--simulate", is_flag=True, help="Use the simulator, even for a live device.")
    @click.option("--no-check", is_flag=True, help="Do not look for races, hangs and bad addresses.")
    @click.option(
        "--seed", type=click.IntRange(0, 1 << 62), metavar="N", help="Begin with this random schedule."
    )
    @click.option(
        "--schedules",
        type=click.IntRange(1, MAX_SCHEDULES),
        metavar="N",
        help=f"[default: {DEFAULT_SCHEDULES} for a kernel with atomics or volatile accesses, else 1]",
    )
    @click.option(
        "--timeout",
        type=Seconds(86400),
        metavar="SECONDS",
        help=f"Stop a run that takes longer.  [default: {DEFAULT_TIMEOUT:g} on a live device]",
    )
    @click.option(
        "--runs",
        type=click.IntRange(1, 10000),
        metavar="N",
        help="Time it so often.  [default: until the noise is small]",
    )
    @click.option("--warm", is_flag=True, help="Time it with a warm cache.")
    @functools.wraps(callback)
    def with_options(**arguments: Any) -> Any:
        given = _named(arguments.pop("pairs"), "--arg")
        run = LaunchOptions(
            check=not arguments.pop("no_check"),
            schedules=Schedules(seed=arguments.pop("seed"), count=arguments.pop("schedules")),
            expect=_named(arguments.pop("expect"), "--expect"),
            **{
                name: arguments.pop(name)
                for name in ("timeout", "runs", "warm", "simulate", "reference", "tolerance")
            },
        )
        return callback(given=given, run=run, **arguments)

    return with_options


def _named(pairs: tuple[str, ...], option: str) -> dict[str, str]:
    given: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (name and equals and value):
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE.", param_hint=option)
        if name in given:
            raise click.BadParameter(f"{name} is given twice.", param_hint=option)
        given[name] = value
    return given
