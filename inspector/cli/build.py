"""`inspector build`: resources, the launch verdict and the checks, for files, cubins and projects."""

from pathlib import Path
from typing import Literal

import click
from msgspec.structs import replace

from inspector.api import batch, gate
from inspector.api.batch import PlannedBuild
from inspector.api.built_files import builds_of
from inspector.api.inspection import inspect
from inspector.api.project import Project, read_project
from inspector.binaries.demangle import base_name
from inspector.binaries.fatbin import is_built_file
from inspector.cli.options import (
    ParsedOption,
    PassThrough,
    Seconds,
    agrees,
    encoding_option,
    format_option,
    launch_options,
    machine_options,
)
from inspector.cli.progress import progress
from inspector.files.documents import to_json
from inspector.files.output import check_output, document_kind, write_output
from inspector.frontend.embedded.programs import programs_of
from inspector.frontend.flags import read_flags
from inspector.frontend.lexical import words_in
from inspector.frontend.rewriting import with_text
from inspector.frontend.sources import load_source
from inspector.model.build import Build, BuildReport, BuildSettings
from inspector.model.device import Device
from inspector.model.errors import DriverFailure, InspectorError
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken
from inspector.model.project_settings import parse_budget
from inspector.report.formats import OutputFormat, print_for_machines
from inspector.report.text.console import warn
from inspector.worker.machine import Machine

_PATH = click.Path(path_type=Path)
_BASELINE = document_kind("build")


@click.command(cls=PassThrough)
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option(
    "--device", "specs", multiple=True, metavar="DEVICE", help="Repeat it to see devices side by side."
)
@launch_options
@click.option(
    "--project", type=_PATH, metavar="FOLDER", help="Build all that its compile_commands.json lists."
)
@click.option("--trust-project", is_flag=True, help="Run the compilers and programs that the project names.")
@click.option("--compiler", type=click.Choice(["nvrtc", "nvcc"]), help="Use only this one for CUDA.")
@click.option(
    "--instantiate", multiple=True, metavar="NAME", help="A template kernel to build: 'scan<float, 256>'."
)
@click.option("--emit", type=click.Choice(["ptx", "sass"]), help="Print the assembly in place of the report.")
@click.option("--sweep-registers", is_flag=True, help="Rebuild under a range of register caps.")
@click.option(
    "--budget",
    type=ParsedOption("limits", parse_budget),
    help="Fail over these: registers=64,spill_stores=0.",
)
@click.option(
    "--baseline", type=_PATH, metavar="FILE", help="Fail where a figure has grown since this was saved."
)
@click.option("--save-baseline", type=_PATH, metavar="FILE", help="Save this build as a baseline.")
@click.option("--fix", is_flag=True, help="Apply the fixes that a rebuild confirms, to the files themselves.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--timeout",
    type=Seconds(1e6),
    metavar="SECONDS",
    help="Stop a compiler after this long, not 60 s (nvcc: 600 s).",
)
@encoding_option
@format_option
@machine_options
def command(
    files: tuple[str, ...],
    specs: tuple[str, ...],
    shape: LaunchShape,
    project: Path | None,
    trust_project: bool,
    compiler: Literal["nvrtc", "nvcc"] | None,
    instantiate: tuple[str, ...],
    emit: Literal["ptx", "sass"] | None,
    sweep_registers: bool,
    budget: dict[str, int] | None,
    baseline: Path | None,
    save_baseline: Path | None,
    fix: bool,
    strict: bool,
    timeout: float | None,
    encoding: str | None,
    output_format: OutputFormat,
    machine: Machine,
    options: list[str],
) -> None:
    """Build CUDA or OpenCL files, report what each kernel uses, and check the launch and the code.

    A FILE is a kernel, a whole program, a .py, .ipynb or C++ file with kernels in its strings, PTX, or a
    built .cubin, .fatbin, .o or .so.
    """
    if not files and project is None:
        raise click.UsageError("Name a FILE to build, or a project with --project FOLDER.")
    if save_baseline:
        check_output(save_baseline, _BASELINE, files)
    earlier = gate.read_baseline(baseline) if baseline else None
    settings = BuildSettings(
        options=options,
        compiler=compiler,
        instantiate=list(instantiate),
        shape=shape,
        timeout=timeout,
        once=not fix,
    )
    listed = read_project(project) if project else None
    withheld = _withheld(listed, compiler, machine) if listed and not trust_project else []
    with progress() as token:
        # With no --device, `-arch` and `-gencode` choose the targets, as they do for nvcc.
        choose = batch.chooser(specs or read_flags(options).architectures, machine, token)
        planned, devices = _plan_files(files, choose, settings, encoding, machine)
        if listed:
            machine.may_send.add(listed.folder)
            planned += batch.project_builds(listed, choose, settings, withheld)
        devices += [entry.device for entry in planned if isinstance(entry, PlannedBuild)]
        planned = _with_own_instances(planned)
        planned = [_as_in_baseline(_without_budget(entry, budget or {}), earlier) for entry in planned]
        if (
            (emit or sweep_registers)
            and not all(isinstance(entry, PlannedBuild) for entry in planned)
            and not project
        ):
            raise click.UsageError(
                "--emit and --sweep-registers need a source file, not one that is already built."
            )
        applied, diff = _fix_files(planned, machine, token, encoding) if fix else ([], "")
        builds = list(batch.build_all(planned, inspect, machine, token, keep_going=project is not None))
        succeeded = [
            i for i, built in zip(planned, builds, strict=True) if built.ok and isinstance(i, PlannedBuild)
        ]
        report = BuildReport(
            builds=[_gated(result, budget, earlier) for result in builds], fixed=applied, diff=diff
        )
        if emit or sweep_registers:
            report = _with_extras(report, succeeded, emit, sweep_registers, machine, token)
    findings = [finding for result in report.builds for finding in result.findings]
    failed = any(each.severity == "error" or (strict and each.severity == "warning") for each in findings)
    if save_baseline:
        is_gated = baseline or budget or any(each.code == "over-budget" for each in findings)
        _save_baseline(save_baseline, builds, gate_failed=failed and bool(is_gated))
    if output_format != "text":
        print_for_machines(output_format, report, findings)
    else:
        from inspector.report.text.builds import print_report

        print_report(report, devices, shape, as_table=project is not None, assembly_only=emit is not None)
        if earlier and not emit:
            _print_changes(builds, earlier)
    if any(finding.code == "compiler-stopped" for finding in findings):
        raise SystemExit(DriverFailure.exit_code)
    if failed:
        raise SystemExit(1)


def _withheld(project: Project, compiler: str | None, machine: Machine) -> list[str]:
    """Lists the project's own programs, which are not run unless the user agrees."""
    programs = batch.own_programs(project, machine)
    if programs and compiler != "nvrtc":
        named = ", ".join(programs[:10])
        if agrees(f"The project builds with {named}, which can run any program. Trust it?"):
            return []
        warn(f"Left out, since they can run the project's programs: {named}. --trust-project allows them.")
    return programs


def _without_budget(entry: PlannedBuild | Build, given: dict[str, int]) -> PlannedBuild | Build:
    """--budget takes the place of the project's own for the figures that it names."""
    if isinstance(entry, Build):
        return entry
    project = entry.source.project
    budget = {figure: limit for figure, limit in project.budget.items() if figure not in given}
    return entry._replace(source=replace(entry.source, project=replace(project, budget=budget)))


def _as_in_baseline(entry: PlannedBuild | Build, baseline: BuildReport | None) -> PlannedBuild | Build:
    if baseline is None or isinstance(entry, Build):
        return entry
    return entry._replace(
        settings=gate.as_recorded(entry.settings, entry.source.name, entry.device, baseline)
    )


def _plan_files(
    files: tuple[str, ...],
    choose: batch.Chooser,
    settings: BuildSettings,
    encoding: str | None,
    machine: Machine,
) -> tuple[list[PlannedBuild | Build], list[Device]]:
    """What is to be built and what is built already, in the report's order, and the latter's devices."""
    planned: list[PlannedBuild | Build] = []
    devices: list[Device] = []
    for file in dict.fromkeys(files):
        if Path(file).is_dir():
            raise InspectorError(f"{file} is a folder. Build it with --project {file}.")
        if is_built_file(file):
            for built, device in builds_of(Path(file), choose, settings.shape, machine):
                planned.append(built)
                devices.append(device)
        else:
            source = load_source(file, settings.options, encoding)
            planned += [
                PlannedBuild(source, device, settings) for device in batch.devices_for(source, choose)
            ]
    return planned, devices


def _with_own_instances(planned: list[PlannedBuild | Build]) -> list[PlannedBuild | Build]:
    """Among several files, --instantiate applies to those that have the template."""
    items = [entry for entry in planned if isinstance(entry, PlannedBuild) and entry.settings.instantiate]
    if len({item.source.name for item in items}) < 2:
        return planned
    words = {i.source.name: words_in("\n".join([i.source.text, *i.source.headers.values()])) for i in items}
    anywhere = set().union(*words.values())

    def narrowed(item: PlannedBuild) -> PlannedBuild:
        elsewhere = anywhere - words[item.source.name]
        own = [name for name in item.settings.instantiate if base_name(name.strip()) not in elsewhere]
        return item._replace(settings=replace(item.settings, instantiate=own))

    return [narrowed(entry) if isinstance(entry, PlannedBuild) else entry for entry in planned]


def _fix_files(
    planned: list[PlannedBuild | Build], machine: Machine, token: CancelToken, encoding: str | None
) -> tuple[list[Finding], str]:
    """Rewrites the files and updates the plan to their new text. Gives what was fixed, and the diff."""
    from inspector.api.fixes import fix_all, rewrite, unified_diff
    from inspector.api.trials import trial_of_every_kernel

    applied: list[Finding] = []
    diffs = []
    for name in dict.fromkeys(entry.source.name for entry in planned if isinstance(entry, PlannedBuild)):
        items = {i: e for i, e in enumerate(planned) if isinstance(e, PlannedBuild) and e.source.name == name}
        before = next(iter(items.values())).source.written
        trial = trial_of_every_kernel(next(iter(items.values())), machine, token)
        text, findings = fix_all(list(items.values()), machine, token, trial)
        if text != before:
            rewrite(Path(name), before, text, encoding)
            applied += findings
            diffs.append(unified_diff(name, before, text))
            for index, item in items.items():
                planned[index] = item._replace(source=with_text(item.source, name, text))
    return applied, "".join(diffs)


def _gated(built: Build, budget: dict[str, int] | None, earlier: BuildReport | None) -> Build:
    gated = [*gate.over_budget(built, budget or {}), *(gate.growth(built, earlier) if earlier else ())]
    return replace(built, findings=[*built.findings, *gated])


def _with_extras(
    report: BuildReport,
    items: list[PlannedBuild],
    emit: Literal["ptx", "sass"] | None,
    sweep: bool,
    machine: Machine,
    token: CancelToken,
) -> BuildReport:
    from inspector.api.register_sweep import sweep_registers
    from inspector.building.assembly import assemble

    items = [item._replace(source=each) for item in items for each in programs_of(item.source)]
    return replace(
        report,
        assemblies=[assemble(emit, i.source, i.device, machine, i.settings, token) for i in items if emit],
        sweeps=[
            s for i in items if sweep for s in sweep_registers(i.source, i.device, machine, i.settings, token)
        ],
    )


def _print_changes(builds: list[Build], baseline: BuildReport) -> None:
    """A table for each kernel in which a figure has changed."""
    from inspector.api.versions import changes, unlaunched
    from inspector.report.text.changes import print_changes

    for built in builds:
        old = gate.recorded_build(built, baseline)
        before = {kernel.name: kernel for kernel in old.kernels} if old else {}
        for kernel in (each for each in built.kernels if each.name in before):
            rows = changes(
                *(unlaunched(each, built.file, built.device) for each in (before[kernel.name], kernel))
            )
            if any(row.change for row in rows):
                print_changes(rows, f"{kernel.name} on {built.device}")


def _save_baseline(path: Path, builds: list[Build], *, gate_failed: bool) -> None:
    """Leaves out the logs, whose timings would make every saved baseline differ from the last."""
    if any(built.ok is False or (built.ok is None and not built.kernels) for built in builds):
        warn(f"The baseline {path} was not saved, because a build failed.")
        return
    if gate_failed:
        warn(
            f"The baseline {path} was not saved, because the gate failed. "
            "To accept the figures, use --save-baseline alone."
        )
        return
    report = BuildReport(builds=[replace(built, log="", findings=[]) for built in builds])
    write_output(path, to_json(report).encode(), _BASELINE)
