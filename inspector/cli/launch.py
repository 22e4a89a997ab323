"""`inspector launch`: runs one of the user's own kernels."""

from pathlib import Path

import click

from inspector.cli.options import (
    PassThrough,
    Seconds,
    encoding_option,
    json_option,
    launch_options,
    machine_options,
)
from inspector.cli.progress import progress
from inspector.devices.resolve import resolve_device
from inspector.frontend.sources import load_source
from inspector.launching import arguments, launcher
from inspector.model.build import BuildSettings
from inspector.model.launch import LaunchShape
from inspector.report import npy
from inspector.report.json import print_json
from inspector.report.text.console import warn
from inspector.report.text.launches import print_launch
from inspector.worker.machine import Machine


@click.command("launch", cls=PassThrough)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--kernel", "name", metavar="NAME", help="Which kernel: scale, or 'reduce<float>' for a template."
)
@click.option("--device", "spec", metavar="DEVICE", help="A live device: cuda:0 or opencl:0.")
@launch_options
@click.option("--arg", "pairs", multiple=True, metavar="NAME=VALUE", help="An argument. Repeat it for each.")
@click.option(
    "--timeout",
    type=Seconds(86400),
    default=launcher.DEFAULT_TIMEOUT,
    show_default=True,
    metavar="SECONDS",
    help="Stop a run that takes longer.",
)
@click.option("--runs", type=click.IntRange(1, 10000), metavar="N", help="[default: 5, or 2 if it is slow]")
@click.option(
    "--save", type=click.Path(path_type=Path), metavar="FOLDER", help="Write each buffer as NAME.npy."
)
@encoding_option
@machine_options
@json_option
def command(
    file: Path,
    name: str | None,
    spec: str | None,
    shape: LaunchShape,
    pairs: tuple[str, ...],
    timeout: float,
    runs: int | None,
    save: Path | None,
    encoding: str | None,
    options: list[str],
    machine: Machine,
    as_json: bool,
) -> None:
    """Run a kernel, and show its time, buffers and printf text.

    \b
    A scalar          n=1024  scale=0.5
    A struct          box=1,2.5  box=x=1,y=2.5  box.x=1
    A buffer          a=zeros  a=ones  a=range  a=random  a=7 (every item)
      with a length   a=range:1000  a=1,2,3  a=input.npy
    A __local size    scratch=4KiB

    A buffer with no --arg holds zeros.
    """
    given = _named(pairs)
    source = load_source(file, options, encoding)
    instantiate = [name] if name and name.endswith(">") and source.api == "cuda" else []
    settings = BuildSettings(options=options, instantiate=instantiate, once=True, device_code_only=True)
    with progress() as token:
        device = resolve_device(spec, machine, source.api, live=True, token=token)
        prepared = launcher.prepare(source, device, machine, settings, token)
        if prepared.compilation.build.ok:
            kernel = launcher.choose_kernel(prepared, name)
            if save:
                buffers = [each.name for each in prepared.parameters(kernel) if each.kind == "buffer"]
                npy.check_folder(save, buffers, arguments.input_files(given.values()))
            launched = launcher.launch(
                prepared,
                kernel,
                shape,
                given,
                machine,
                timeout=timeout,
                runs=runs,
                token=token,
                on_shared=warn,
            )
        else:
            from inspector.api.inspection import inspect

            explained = inspect(source, device, machine, settings, token)
            launched = launcher.Launched(launcher.not_built(prepared, explained.findings))
    if as_json:
        print_json(launched.report)
    else:
        print_launch(launched.report, device)
    if save and launched.outputs:
        npy.save_buffers(launched.outputs, save, launched.inputs)
    raise SystemExit(launched.report.exit_code)


def _named(pairs: tuple[str, ...]) -> dict[str, str]:
    given: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (name and equals and value):
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE.", param_hint="--arg")
        if name in given:
            raise click.BadParameter(f"{name} is given twice.", param_hint="--arg")
        given[name] = value
    return given
