"""`inspector launch`: runs one of the user's own kernels."""

from dataclasses import replace as changed
from pathlib import Path

import click
from msgspec.structs import replace

from inspector.api import versions
from inspector.api.launches import LaunchRequest, launch_prepared, prepare_for
from inspector.cli.figures import check_plot, plot_option, write_plot
from inspector.cli.launch_options import run_options
from inspector.cli.options import (
    PassThrough,
    encoding_option,
    format_option,
    launch_options,
    machine_options,
)
from inspector.cli.progress import progress
from inspector.devices.resolve import resolve_device
from inspector.files.documents import to_json
from inspector.files.output import check_output, document_kind, write_output
from inspector.frontend.rewriting import with_text
from inspector.frontend.sources import load_source
from inspector.launching import arguments, launcher
from inspector.launching.prepared import choose_kernel
from inspector.launching.waking import Waker
from inspector.model.build import BuildSettings
from inspector.model.device import Device
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.launch_run import LaunchRun
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.report import bottleneck, npy
from inspector.report.formats import OutputFormat, print_for_machines
from inspector.report.text.console import warn
from inspector.report.text.launches import print_launch
from inspector.worker.machine import Machine

_BASELINE = document_kind("launch")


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
    run: launcher.LaunchOptions,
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
    run = changed(run, needs_counts=bool(limits or plot or baseline or save_baseline))
    request = LaunchRequest(kernel=name, shape=shape, given=given, options=run)
    if plot:
        check_plot(plot, [file])
    if save_baseline:
        check_output(save_baseline, _BASELINE, [file])
    earlier = versions.read_baseline(baseline) if baseline else []
    source, settings = load_source(file, options, encoding), BuildSettings(options=options, once=not fix)
    fixed, diff = list[Finding](), ""
    with progress() as token:
        waker = Waker(machine, token)
        waker.wake_tools(source.api, with_simulator=run.check)
        device = resolve_device(spec, machine, source.api, token=token)
        if not run.simulate:
            waker.wake_card(device)
            device = _with_peaks(device, machine, token) if limits or plot else device
        if fix:
            source, fixed, diff = _fix(request, source, device, machine, settings, token, encoding)
        prepared = prepare_for(request, source, device, machine, settings, token)
        if save and prepared.is_built:
            inputs = prepared.inputs(choose_kernel(prepared, name))
            buffers = [each.name for top in inputs for each in top.with_pointers() if each.holds_items]
            npy.check_folder(
                save,
                buffers,
                arguments.input_files([*request.given.values(), *request.options.expect.values()]),
            )
        waker.wait()
        launched = launch_prepared(request, prepared, machine, settings, token, warn)
        report = replace(launched.report, fixed=fixed, diff=diff)
        if (baseline or save_baseline) and report.kernel:
            assembly = versions.assembly_of(
                source, device, machine, request.build_settings(source, settings), token
            )
            report = replace(
                report, instructions=versions.mix_of(assembly, report.kernel) if assembly else None
            )
    if before := versions.counterpart(report, earlier):
        report = replace(report, changes=versions.changes(before, report))
    elif baseline and report.kernel:
        warn(f"The baseline {baseline} has no kernel called {report.kernel.name}.")
    if output_format == "text":
        print_launch(report, device, with_traffic=traffic, with_limits=limits)
    else:
        print_for_machines(output_format, report, report.findings)
    if save and launched.outputs:
        npy.save_buffers(launched.outputs, save, launched.inputs)
    if plot:
        _plot(report, before, device, plot)
    if save_baseline and report.exit_code:
        warn(f"The baseline {save_baseline} was not saved, because the launch fell short.")
    elif save_baseline:
        write_output(save_baseline, to_json(versions.as_baseline(report)).encode(), _BASELINE)
    raise SystemExit(report.exit_code)


def _with_peaks(device: Device, machine: Machine, token: CancelToken) -> Device:
    from inspector.devices.peaks.measure import with_fresh_peaks

    return device if device.peaks else with_fresh_peaks([device], machine, token)[0]


def _plot(report: LaunchRun, before: LaunchRun | None, device: Device, path: Path) -> None:
    if figure := bottleneck.roofline(report, device, before):
        write_plot(figure, path)
    else:
        why = bottleneck.why_not_known(report) or "The kernel does no floating-point work on buffers."
        warn(f"No roofline was drawn. {why}")


def _fix(
    request: LaunchRequest,
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings,
    token: CancelToken,
    encoding: str | None,
) -> tuple[Source, list[Finding], str]:
    """Rewrites the file. Gives its new source, what was fixed, and the diff."""
    from inspector.api.batch import PlannedBuild
    from inspector.api.fixes import fix_all, rewrite, unified_diff
    from inspector.api.trials import Trial

    planned = PlannedBuild(
        source, device, replace(request.build_settings(source, settings), shape=request.shape)
    )
    text, fixed = fix_all([planned], machine, token, Trial(request, device, machine, settings, token))
    if text != source.written:
        rewrite(Path(source.name), source.written, text, encoding)
    return with_text(source, source.name, text), fixed, unified_diff(source.name, source.written, text)
