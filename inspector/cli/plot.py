"""`inspector plot`: redraws saved results, with no device or display."""

from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from inspector.cli.options import json_option
from inspector.demos.chart import ChartOptions
from inspector.demos.definitions import closest_name
from inspector.demos.readings import COUNTS
from inspector.demos.results import merged, read_results
from inspector.model.measurement import DemoResults
from inspector.report.export import PICTURE_SUFFIXES, check_runs_destination, export_runs
from inspector.report.json import print_json
from inspector.report.text.runs import print_runs

OUTPUT = click.Path(path_type=Path, readable=False)
_COUNTS = {name.replace("_", "-"): name for name in COUNTS}


@click.command()
@click.argument("paths", metavar="RESULT...", nargs=-1, required=True, type=OUTPUT)
@click.option("--output", "-o", "outputs", type=OUTPUT, multiple=True, help="A .png, .svg, .csv or .json.")
@click.option("--demo", metavar="NAME", help="Only this demo.")
@click.option("--sweep", metavar="NAME", help="Draw a parameter, such as locks, and not the threads.")
@click.option("--variant", "variants", metavar="NAME", multiple=True, help="Only these variants.")
@click.option("--throughput", is_flag=True, help="Operations a second, and not the time of one.")
@click.option(
    "--count",
    type=click.Choice(list(_COUNTS)),
    help="What to draw of a simulated run, which has no times.",
)
@click.option("--linear", is_flag=True, help="Linear axes, and not logarithmic ones.")
@json_option
def command(
    paths: tuple[Path, ...],
    outputs: tuple[Path, ...],
    demo: str | None,
    sweep: str | None,
    variants: tuple[str, ...],
    throughput: bool,
    count: str | None,
    linear: bool,
    as_json: bool,
) -> None:
    """Redraw saved results, with no device or display.

    Runs of one demo are overlaid, and each demo has a plot of its own. With no --output, prints the tables.
    """
    for output in outputs:
        check_output(output, paths)
    saved = _narrowed([read_results(path) for path in paths], demo, variants)
    runs = [run for results in saved for run in results.runs]
    if sweep:
        sweep = closest_name(sweep, list({one.name: 0 for run in runs for one in run.sweeps}), "sweep")
    view = ChartOptions(sweep, throughput, logarithmic=not linear, counted=_COUNTS.get(count or ""))
    for output in outputs:
        write_output(saved, output, view)
    if as_json:
        print_json(merged(saved))
    elif not outputs:
        print_runs(runs)


def check_output(path: Path, inputs: Sequence[Path] = ()) -> None:
    check_runs_destination(path, inputs)
    if path.suffix.lower() in PICTURE_SUFFIXES:
        try:
            import inspector.ui.app  # noqa: F401
        except ImportError as error:
            from inspector.cli.window import qt_missing

            raise qt_missing(error) from error


def write_output(saved: Sequence[DemoResults], path: Path, view: ChartOptions) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        export_runs(saved, path)
        return
    from inspector.demos.chart import charts_of
    from inspector.ui.app import application
    from inspector.ui.run.picture import draw_picture

    application(offscreen=True)
    write = draw_picture(charts_of(saved, view), path)
    write()


def _narrowed(saved: list[DemoResults], demo: str | None, variants: Sequence[str]) -> list[DemoResults]:
    runs = [run for results in saved for run in results.runs]
    demo = demo and closest_name(demo, list({run.demo: 0 for run in runs}), "saved demo")
    known = list({one.variant: 0 for run in runs if demo in (None, run.demo) for one in run.series})
    wanted = {closest_name(name, known, "saved variant") for name in variants} or set(known)
    return [
        replace(
            results,
            runs=[
                replace(run, series=[one for one in run.series if one.variant in wanted])
                for run in results.runs
                if demo in (None, run.demo) and (not variants or wanted & {one.variant for one in run.series})
            ],
        )
        for results in saved
    ]
