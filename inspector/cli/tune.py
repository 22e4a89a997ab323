"""`inspector tune`: finds the quickest values for a kernel's parameters."""

from pathlib import Path

import click

from inspector.cli.figures import check_plot, plot_option, write_plot
from inspector.cli.launch_options import run_options
from inspector.cli.options import PassThrough, encoding_option, json_option, machine_options
from inspector.cli.progress import progress
from inspector.frontend.sources import load_source
from inspector.launching.options import LaunchOptions
from inspector.launching.waking import Waker
from inspector.model.device import Device
from inspector.model.source import Source
from inspector.model.tuning import Tuning
from inspector.report.json import print_json
from inspector.report.text.console import warn
from inspector.report.text.tuning import print_tuning
from inspector.report.tuning import figure
from inspector.tuning.rewriting import why_not_written, with_winner
from inspector.tuning.space import Search, candidates_of, parse_parameters
from inspector.worker.machine import BUILD_CHANNEL, Machine


@click.command("tune", cls=PassThrough)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--param", "parameters", multiple=True, metavar="NAME=A,B,C", help="A parameter, and the values to try."
)
@click.option("--where", "conditions", multiple=True, metavar="EXPRESSION", help="Try only what meets this.")
@click.option("--kernel", metavar="NAME", help="Which kernel: scale, or 'product<TILE>' for a template.")
@click.option("--device", "spec", metavar="DEVICE", help="A live device, or any other, which is simulated.")
@click.option("--block", default="", metavar="X[,Y[,Z]]", help="Threads per block.")
@click.option(
    "--grid", default="", metavar="X[,Y[,Z]]", help="The size of the grid, in blocks. Here / rounds up."
)
@click.option("--dynamic-shared", default="", metavar="BYTES", help="Dynamic shared memory.")
@click.option("--shared-opt-in", is_flag=True, help="The host raises the kernel's shared-memory limit.")
@click.option("--launch-bounds", default="", metavar="THREADS[,BLOCKS]", help="Give the kernel these bounds.")
@run_options
@click.option("--afresh", is_flag=True, help="Do not resume a search that was interrupted.")
@click.option("--write", is_flag=True, help="Write the winner into the source.")
@click.option("--all", "everything", is_flag=True, help="List every candidate.")
@plot_option
@encoding_option
@machine_options
@json_option
def command(
    file: Path,
    parameters: tuple[str, ...],
    conditions: tuple[str, ...],
    kernel: str | None,
    spec: str | None,
    block: str,
    grid: str,
    dynamic_shared: str,
    shared_opt_in: bool,
    launch_bounds: str,
    given: dict[str, str],
    run: LaunchOptions,
    afresh: bool,
    write: bool,
    everything: bool,
    plot: Path | None,
    encoding: str | None,
    options: list[str],
    machine: Machine,
    as_json: bool,
) -> None:
    """Search macros, template arguments, launch bounds and launch shapes for the quickest that is right.

    \b
    inspector tune product.cu --param TILE=8,16,32 --kernel 'product<TILE>' \\
        --block TILE,TILE --grid n/TILE,n/TILE --arg n=1024

    Each candidate's results are compared with --expect or --reference, or else with the first's.
    """
    search = Search(
        parameters=parse_parameters(parameters),
        conditions=conditions,
        kernel=kernel,
        block=block,
        grid=grid,
        dynamic_shared=dynamic_shared,
        shared_opt_in=shared_opt_in,
        launch_bounds=launch_bounds,
        given=given,
        compiler_options=options,
        options=run,
    )
    if plot:
        check_plot(plot, [file])
    source = load_source(file, options, encoding)
    if write and (why := why_not_written(source)):
        raise click.UsageError(why)
    try:
        with progress() as token:
            waker = Waker(spec, source.api, machine, token, with_card=not run.simulate, with_simulator=True)
            from inspector.tuning.tuner import tune  # This loads while the workers start.

            device = waker.device()
            waker.wait()
            tuning = tune(search, source, device, machine, token, resume=not afresh, channel=BUILD_CHANNEL)
    except KeyboardInterrupt:
        warn("The same command will resume this search.")
        raise
    print_json(tuning) if as_json else print_tuning(tuning, device, everything=everything)
    if plot and (drawn := figure(tuning, device)):
        write_plot(drawn, plot)
    elif plot:
        warn("Nothing was drawn, because no candidate has a figure.")
    if write:
        _write(search, source, tuning, device, encoding)
    raise SystemExit(tuning.exit_code)


def _write(search: Search, source: Source, tuning: Tuning, device: Device, encoding: str | None) -> None:
    from inspector.api.fixes import rewrite
    from inspector.tuning.host_launches import host_changes

    if tuning.winner is None:
        warn("Nothing was written, because there is no winner.")
        return
    candidate = next(each for each in candidates_of(search, source) if each.parameters == tuning.best)
    written = with_winner(source, candidate, tuning.winner.shape, device.title)
    for name, text in written.items():
        rewrite(Path(name), source.files[name], text, encoding if name == source.name else None)
        warn(f"Wrote the winner into {name}.")
    for file, line, message, _ in host_changes(source, written, search, candidate, tuning.winner, device):
        warn(f"{file}:{line}: {message}" if line else message)
