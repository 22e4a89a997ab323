"""`inspector explain`: causes and cures from pasted logs, error messages and pieces of code."""

import os
import re
from pathlib import Path

import click

from inspector.api.paste import MAX_PASTE_CHARACTERS, explain
from inspector.cli.options import PassThrough, json_option, launch_options, machine_options
from inspector.cli.progress import progress
from inspector.devices.resolve import resolve_device
from inspector.explain.paste.hints import api_of
from inspector.files.text import read_standard_input, read_text
from inspector.hardware.runtime_errors import describe
from inspector.model.build import Build, BuildSettings
from inspector.model.document import Document
from inspector.model.launch import LaunchShape
from inspector.report.json import print_json
from inspector.report.text.console import console
from inspector.worker.machine import Machine

_NUMBER = re.compile(r"-?\d{1,5}")


class ExplainReport(Document, frozen=True, kw_only=True, tag="explain"):
    builds: list[Build]
    #: What was taken from the text: the card, the block and the flags.
    understood: str = ""


class _TakesNumbers(PassThrough):
    """`-11` is an OpenCL error, and no option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[-2:-1] == ["--"] and _NUMBER.fullmatch(args[-1]):
            args = [*args[:-2], args[-1]]
        return super().parse_args(ctx, [f" {word}" if re.fullmatch(r"-\d+", word) else word for word in args])


@click.command(cls=_TakesNumbers)
@click.argument("file")
@click.option("--device", "spec", metavar="DEVICE", help="In place of the card that the text names.")
@launch_options
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
@machine_options
def command(
    file: str,
    spec: str | None,
    shape: LaunchShape,
    strict: bool,
    as_json: bool,
    machine: Machine,
    options: list[str],
) -> None:
    """Explain build logs, error messages and pieces of code, even when they are mixed with prose.

    FILE is a text file, - for standard input, or the error itself: -11, cudaErrorLaunchOutOfResources,
    "misaligned address".
    """
    name, text = _read(file)
    with progress() as token:
        device = resolve_device(spec, machine, api_of(text, "cuda"), token=token) if spec else None
        reading = explain(text, name, machine, device, BuildSettings(options=options, shape=shape), token)
    if as_json:
        print_json(ExplainReport(builds=reading.builds, understood=reading.understood))
    else:
        from inspector.report.text.builds import print_builds

        if reading.understood:
            console().print(reading.understood, soft_wrap=True)
        print_builds(reading.builds, reading.devices, reading.shape)
    failing = ("error", "warning") if strict else ("error",)
    if any(finding.severity in failing for build in reading.builds for finding in build.findings):
        raise SystemExit(1)


def _read(file: str) -> tuple[str, str]:
    if file == "-":
        return "<stdin>", read_standard_input(MAX_PASTE_CHARACTERS)
    if not os.path.lexists(file) and _is_message(file.strip()):
        return "<argument>", file.strip()
    return file, read_text(Path(file), MAX_PASTE_CHARACTERS)


def _is_message(argument: str) -> bool:
    """Tells an error message from the name of a file that is not there."""
    if describe(argument) or re.fullmatch(r"-?\d{1,5}|(?:cudaError|CUDA_ERROR_|CL_)\w+", argument):
        return True
    is_path = re.search(r"\.\w{1,4}$|^[.~]*[/\\]", argument) and not re.search(r"\berror\b|\n", argument)
    return not is_path and (len(argument.split()) > 2 or "\n" in argument)
