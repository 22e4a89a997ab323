"""`inspector launch`: runs one of the user's own kernels."""

from dataclasses import replace as changed
from pathlib import Path

import click

from inspector.cli.figures import plot_option
from inspector.cli.launch_options import run_options
from inspector.cli.options import (
    PassThrough,
    encoding_option,
    format_option,
    launch_options,
    machine_options,
)
from inspector.cli.progress import progress
from inspector.frontend.sources import load_source
from inspector.launching.options import LaunchOptions
from inspector.launching.waking import Waker
from inspector.model.build import BuildSettings
from inspector.model.launch import LaunchShape
from inspector.report.formats import OutputFormat
from inspector.worker.machine import Machine


@click.command("launch", cls=PassThrough)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--kernel", "name", metavar="NAME", help="Which kernel: scale, or 'reduce<float>' for a template."
)
@click.option("--device", "spec", metavar="DEVICE", help="A live device, or any other, which is simulated.")
@launch_options
@run_options
@click.option("--traffic", is_flag=True, help="Show each line's sectors, bank conflicts and atomics.")
@click.option("--fix", is_flag=True, help="First apply the fixes that a rebuild and the simulator confirm.")
@click.option(
    "--limits", is_flag=True, help="Show how near each resource is to its peak, measuring those if need be."
)
@plot_option
@click.option(
    "--baseline", type=click.Path(path_type=Path), metavar="FILE", help="Show this launch beside a saved one."
)
@click.option(
    "--save-baseline", type=click.Path(path_type=Path), metavar="FILE", help="Save this launch as a baseline."
)
@click.option(
    "--save", type=click.Path(path_type=Path), metavar="FOLDER", help="Write each buffer as NAME.npy."
)
@encoding_option
@machine_options
@format_option
def command(
    file: Path,
    name: str | None,
    spec: str | None,
    shape: LaunchShape,
    given: dict[str, str],
    run: LaunchOptions,
    traffic: bool,
    fix: bool,
    limits: bool,
    plot: Path | None,
    baseline: Path | None,
    save_baseline: Path | None,
    save: Path | None,
    encoding: str | None,
    options: list[str],
    machine: Machine,
    output_format: OutputFormat,
) -> None:
    """Run a kernel, check it for races, hangs and bad addresses, and show its buffers and printf text.

    \b
    A scalar          n=1024  scale=0.5
    A struct          box=1,2.5  box=x=1,y=2.5  box.x=1  box.data=range:8
    A buffer          a=zeros  a=ones  a=range  a=random  a=7 (every item)
      with a size     a=range:1000  a=random:64x32  a=1,2,3  a=input.npy
    Rows (float **)   rows=random:4x256
    A texture         image=random:64x64  image.filter=linear
    A variable        weights=1,2,1 (for a __constant__ or __device__ one)
    A __local size    scratch=4KiB

    A buffer with no --arg holds zeros.
    """
    source = load_source(file, options, encoding)
    with progress() as token:
        waker = Waker(
            spec, source.api, machine, token, with_card=not (run.simulate or fix), with_simulator=run.check
        )
        # These take as long to load as the workers take to start.
        from inspector.api.launches import LaunchRequest
        from inspector.cli.launch_steps import LaunchCommand

        run = changed(run, needs_counts=bool(limits or plot or baseline or save_baseline))
        steps = LaunchCommand(
            request=LaunchRequest(kernel=name, shape=shape, given=given, options=run),
            settings=BuildSettings(options=options, once=not fix),
            encoding=encoding,
            fix=fix,
            traffic=traffic,
            limits=limits,
            plot=plot,
            baseline=baseline,
            save_baseline=save_baseline,
            save=save,
        )
        earlier = steps.check_files(file)
        launched, device = steps.launch(source, waker, machine, token)
    steps.report(launched, device, earlier, output_format)
    raise SystemExit(launched.report.exit_code)
