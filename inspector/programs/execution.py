"""Builds a whole program and runs it on a simulated card. This runs the user's own native code."""

import contextlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from inspector.files.paths import outside_environment
from inspector.files.scratch import scratch_folder
from inspector.files.text import read_text
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding, in_order
from inspector.model.program import (
    TIMES_MEAN_NOTHING,
    BuildProgram,
    BuiltProgram,
    ProgramRun,
    RanProgram,
    RefusedLaunch,
    RunProgram,
)
from inspector.model.progress import CancelToken
from inspector.model.source import MAX_SOURCE_BYTES, Source
from inspector.model.units import format_bytes
from inspector.programs.console import MAX_OUTPUT_BYTES, Console, OnOutput
from inspector.programs.sources import Program
from inspector.worker.ending import WorkerFailure
from inspector.worker.local import LocalMachine
from inspector.worker.simulations import SIMULATOR, card_of

if TYPE_CHECKING:
    from inspector.programs.reading import Reading

#: Linking, and reading a large kernel's PTX, report no progress.
_SILENT_SECONDS = 600.0
#: In the environment of the program and of all that it starts, with a value for each run.
_MARK = "INSPECTOR_RUN"


def execute(
    program: Program,
    device: Device,
    arguments: Sequence[str] = (),
    *,
    stdin: int | None = None,
    is_interactive: bool = False,
    on_output: OnOutput | None = None,
    timeout: float | None = None,
    token: CancelToken | None = None,
) -> ProgramRun:
    """`stdin` is a descriptor. Cancelling the token stops a running program, and still gives a report."""
    token = token or CancelToken()
    if device.api != "cuda" or not device.architecture:
        raise InspectorError(
            f"A CUDA program needs an NVIDIA card, and {device.title} is not one. Name one, "
            'such as "RTX 3060" or sm_86.'
        )
    card = card_of(device)
    request = BuildProgram(
        sources=program.sources(),
        target=device.architecture,
        link_options=program.link_options(),
        folder=str(program.folder),
    )
    # The program needs the user's own files, so it has a worker on this machine, which ends with it.
    with LocalMachine() as machine, ThreadPoolExecutor(1, "reading") as pool:
        token.report("Building the program")
        pending = pool.submit(_read, program, device, token.inner())
        built = machine.ask(SIMULATOR, request, timeout=_SILENT_SECONDS, token=token)
        names, reading = _names(program, built), pending.result()
        source = _as_source(program, names)
        report = _after_build(program, device, built, names, source, reading)
        if not built.executable:
            return report
        token.report("Running the program")
        with scratch_folder() as folder, Console(folder, stdin, on_output, token) as console:
            environment = outside_environment() | {_MARK: str(folder)}
            run = RunProgram(
                program=built,
                arguments=list(arguments),
                environment={os.fsencode(name): os.fsencode(value) for name, value in environment.items()},
                folder=str(program.folder),
                device=device,
                card=card,
                files=names,
                texts={each.path: each.text for each in request.sources if each.text is not None},
                arrays=reading.arrays,
                console=console.address,
                is_interactive=is_interactive,
                timeout=timeout,
            )
            try:
                ran = _ask_to_run(machine, run, console.worker_token, str(folder))
            except WorkerFailure as failure:
                ran = _lost(failure, source.name)
    report = replace(report, stdout=console.text("stdout"), stderr=console.text("stderr"))
    return _after_run(
        report,
        _with_overflow(ran, source.name) if console.has_overflowed else ran,
        built,
        device,
        source,
        reading,
    )


def _ask_to_run(machine: LocalMachine, run: RunProgram, token: CancelToken, mark: str) -> RanProgram:
    """A worker ends what the program started. If it was killed first, those are known by their mark."""
    try:
        return machine.ask(SIMULATOR, run, timeout=_SILENT_SECONDS, token=token)
    except BaseException:
        import psutil

        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(_MARK) == mark:
                    process.kill()
        raise


def _read(program: Program, device: Device, token: CancelToken) -> "Reading":
    """Even the import is left to this thread, so that nvcc starts first."""
    from inspector.programs.reading import Reading

    return Reading(program, device, token)


def _names(program: Program, built: BuiltProgram) -> dict[str, str]:
    """A file goes by the name that the user gave it, and a header by one of the same form."""
    names = {str(program.path(name)): name for name in program.compiled}
    is_relative = not Path(program.compiled[0]).is_absolute()
    for path in built.files:
        real = os.path.realpath(path)
        names[path] = names.setdefault(
            real, os.path.relpath(real, program.path(".")) if is_relative else real
        )
    return names


def _as_source(program: Program, names: dict[str, str]) -> Source:
    texts = {}
    for path, name in names.items():
        with contextlib.suppress(InspectorError):
            texts[name] = (
                program.text(name)
                if name in (*program.files, *program.unsaved)
                else read_text(Path(path), MAX_SOURCE_BYTES)
            )
    main = program.compiled[0]
    return Source(name=main, text=texts.pop(main, ""), api="cuda", headers=texts)


def _after_build(
    program: Program,
    device: Device,
    built: BuiltProgram,
    names: dict[str, str],
    source: Source,
    reading: "Reading",
) -> ProgramRun:
    from inspector.programs.builds import build_findings

    findings = build_findings(built, names, source.files, reading)
    errors = {each.code for each in findings if each.severity == "error"}
    return ProgramRun(
        files=program.compiled,
        device=device.id,
        outcome="unsupported" if errors == {"unsupported"} else "not-launched",
        compiler=built.compiler,
        architecture=built.target,
        cached=built.was_cached,
        findings=in_order(findings, source.name),
    )


def _after_run(
    report: ProgramRun,
    ran: RanProgram,
    built: BuiltProgram,
    device: Device,
    source: Source,
    reading: "Reading",
) -> ProgramRun:
    from inspector.launching.observed import joined

    seen = [*(_explained(each, device) for each in ran.refused), *ran.findings]
    if built.reads_clock and ran.launch_count and all(each.code != "simulated-times" for each in seen):
        seen.append(
            Finding(code="simulated-times", severity="note", file=source.name, message=TIMES_MEAN_NOTHING)
        )
    findings = [*report.findings, *joined(seen, reading.warnings, source, finished=ran.outcome == "finished")]
    return replace(
        report,
        outcome=ran.outcome,
        exit_code=ran.exit_code,
        launches=ran.launches,
        launch_count=ran.launch_count,
        findings=in_order(findings, source.name),
    )


def _explained(refused: RefusedLaunch, device: Device) -> Finding:
    """With the arithmetic of the limit, as `build` gives it."""
    from inspector.fit.obstacles import obstacles
    from inspector.fit.proposal import ProposedLaunch

    finding = refused.finding
    if finding.fix or not (found := obstacles(ProposedLaunch(refused.kernel, device, refused.shape))):
        return finding
    message = f"{refused.kernel.name} cannot launch {found[0].what}"
    return replace(
        finding,
        code=found[0].code,
        message=message,
        explanation=f"{found[0].why} {finding.explanation}",
        fix=found[0].fix,
    )


def _lost(failure: WorkerFailure, file: str) -> RanProgram:
    """The program can take its worker with it, by filling the memory or by a signal to its process group."""
    if failure.ending.kind not in ("out-of-memory", "killed"):
        raise failure
    message = f"The program, with its simulator, {failure.ending.description}"
    return RanProgram(
        outcome="crashed",
        findings=[Finding(code="program-crash", severity="error", file=file, message=message, observed=True)],
    )


def _with_overflow(ran: RanProgram, file: str) -> RanProgram:
    stopped = next(
        (each for each in ran.findings if each.code == "stopped"),
        Finding(code="", severity="note", file=file, message=""),
    )
    message = f"The program printed more than {format_bytes(MAX_OUTPUT_BYTES)}, and was stopped"
    finding = replace(
        stopped,
        code="output-limit",
        severity="error",
        message=message,
        fix="Check the loop's exit, or write so much to a file.",
        observed=True,
    )
    return replace(
        ran, outcome="failed", findings=[finding, *(each for each in ran.findings if each is not stopped)]
    )
