"""`inspector self-test`: tries this installation on this machine's devices."""

import contextlib
import os
import platform
from collections.abc import Iterator
from pathlib import Path

import click

from inspector.cli.options import json_option
from inspector.cli.window import has_display, qt_missing
from inspector.files.scratch import scratch_folder
from inspector.model.errors import InspectorError
from inspector.model.self_test import SelfTestReport, SelfTestStep
from inspector.report.json import print_json
from inspector.report.text.console import printable

_MARKS = {True: "ok", False: "FAILED", None: "skipped"}


@click.command(name="self-test")
@click.option(
    "--screenshots",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save a picture of each page here, light and dark.",
)
@click.option("--no-gui", is_flag=True, help="Leave the window out. This needs no Qt libraries.")
@json_option
def command(screenshots: Path | None, no_gui: bool, as_json: bool) -> None:
    """Open the window, use all three pages, and exit.

    It lists, builds and launches for real, finds a race on a simulated card, and leaves your settings alone.
    With no display, the window is drawn off screen.
    """
    if screenshots and no_gui:
        raise click.UsageError("--screenshots needs the window, which --no-gui leaves out.")
    try:
        if screenshots:
            screenshots.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InspectorError(f"Cannot create {screenshots}: {error.strerror}.") from error
    steps: list[SelfTestStep] = []
    pictures: list[Path] = []
    with _home_of_its_own():
        for step in _steps(not no_gui, screenshots, pictures):
            steps.append(step)
            if not as_json:
                click.echo(printable(f"{_MARKS[step.ok]:<8}{step.name}: {step.detail}"))
    ok = all(step.ok is not False for step in steps)
    if as_json:
        print_json(
            SelfTestReport(machine=platform.node(), ok=ok, steps=steps, screenshots=[*map(str, pictures)])
        )
    else:
        click.echo("The self-test passed." if ok else "The self-test failed. `inspector doctor` may say why.")
    if not ok:
        raise SystemExit(1)


def _steps(with_window: bool, folder: Path | None, pictures: list[Path]) -> Iterator[SelfTestStep]:
    from inspector.api.self_test.core import try_core

    yield from try_core()
    if with_window:
        try:
            from inspector.ui.tour import take_tour
        except ImportError as error:
            yield SelfTestStep(name="Window", ok=False, detail=str(qt_missing(error)))
        else:
            yield from take_tour(folder, pictures, offscreen=not has_display())


@contextlib.contextmanager
def _home_of_its_own() -> Iterator[None]:
    with scratch_folder() as home:
        os.environ["INSPECTOR_HOME"] = str(home)
        yield
