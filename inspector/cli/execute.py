"""`inspector execute`: builds a whole CUDA program, and runs it on a simulated card."""

import contextlib
import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from inspector.cli.options import PassThrough, Seconds, encoding_option, format_option
from inspector.devices.resolve import resolve_device
from inspector.model.program import HOST_SECONDS, TOTAL_SECONDS
from inspector.model.progress import CancelToken, Progress
from inspector.programs.console import Stream
from inspector.programs.execution import execute
from inspector.programs.sources import Program
from inspector.report import program_summary
from inspector.report.formats import OutputFormat, print_for_machines
from inspector.report.text.console import console, printable
from inspector.worker.local import LocalMachine

_INTERRUPTED = 130


@click.command("execute", cls=PassThrough)
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option(
    "--project",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Take the files and their options from a project. FILE then chooses among its programs.",
)
@click.option(
    "--device", "spec", metavar="DEVICE", help='The card to simulate: "RTX 3060", sm_86, cuda:0 or a dump.'
)
@click.option(
    "--args", "arguments", default="", metavar='"A B"', help="The program's arguments, quoted as in a shell."
)
@click.option(
    "--timeout",
    type=Seconds(7 * 86400),
    metavar="SECONDS",
    help=f"Stop a run that takes longer. [default: {HOST_SECONDS:g} with no call of CUDA, "
    f"{TOTAL_SECONDS:g} in all]",
)
@encoding_option
@format_option
def command(
    files: tuple[str, ...],
    project: Path | None,
    spec: str | None,
    arguments: str,
    timeout: float | None,
    encoding: str | None,
    options: list[str],
    output_format: OutputFormat,
) -> None:
    """Build a whole CUDA program, run it on a simulated card, and check its kernels and its host code.

    The program runs on this machine with your rights, and reads this command's standard input.
    """
    if not (files or project):
        raise click.UsageError("Name the program's files, or a --project.")
    try:
        words = shlex.split(arguments)
    except ValueError as error:
        raise click.BadParameter(f"{str(error).lower()}.", param_hint="--args") from error
    if project:
        from inspector.api.programs import program_in

        program = replace(program_in(project, files, options, Path.cwd()), encoding=encoding)
    else:
        program = Program(dict.fromkeys(files, ()), options, encoding=encoding)
    with LocalMachine() as machine:
        device = resolve_device(spec, machine, "cuda")
    terminal = _Terminal()
    with _stoppable(terminal) as token:
        run = execute(
            program,
            device,
            words,
            stdin=sys.stdin.fileno() if sys.stdin else None,
            is_interactive=bool(sys.stdin and sys.stdin.isatty()),
            on_output=terminal.write if output_format == "text" else None,
            timeout=timeout,
            token=token,
        )
    if output_format == "text":
        from inspector.report.text.findings import print_finding

        print("\n" * (not run.stdout.endswith("\n") and bool(run.stdout)), end="")
        for finding in run.findings:
            print_finding(finding)
        style = "bold green" if program_summary.is_clean(run) else "bold"
        console().print(f"\n{program_summary.headline(run, device)}", style=style, soft_wrap=True)
    else:
        print_for_machines(output_format, run, run.findings)
    raise SystemExit(_INTERRUPTED if run.outcome == "stopped" else run.status)


class _Terminal:
    """The program's output, and between its lines a status line that the next output wipes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._has_status, self._is_at_line_start = False, True
        self._written = time.monotonic()

    def write(self, stream: Stream, text: str) -> None:
        with self._lock:
            self._show("")
            print(text, end="", file=getattr(sys, stream), flush=True)
            self._is_at_line_start, self._written = text.endswith("\n"), time.monotonic()

    def report(self, progress: Progress) -> None:
        """While the host's own code runs it shows nothing, since the user may be typing."""
        share = f": {100 * progress.done // progress.total}%" if progress.total else ""
        with self._lock:
            is_due = self._is_at_line_start and time.monotonic() - self._written > 0.5
            self._show(
                printable(progress.message)[:70] + share
                if is_due and (share or not progress.message.startswith("Running"))
                else ""
            )

    def _show(self, status: str) -> None:
        if sys.stderr.isatty() and (status or self._has_status):
            print(f"\r\x1b[K{status}", end="", file=sys.stderr, flush=True)
        self._has_status = bool(status)


@contextlib.contextmanager
def _stoppable(terminal: _Terminal) -> Iterator[CancelToken]:
    """Ctrl-C stops the program, and the report then says where it was and what had been found."""
    token = CancelToken(terminal.report)
    previous = signal.signal(signal.SIGINT, lambda *_: token.cancel())
    try:
        yield token
    finally:
        signal.signal(signal.SIGINT, previous)
        terminal.report(Progress(""))
