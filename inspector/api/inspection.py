"""The one call behind the editor and the `build` command: build, explain what failed, and check the code."""

from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from inspector.api.build import compile_and_judge
from inspector.api.gate import over_budget
from inspector.api.host_files import in_host_file
from inspector.api.launch_bounds import with_launch_bounds_tried
from inspector.api.remedies import with_nearest_figures
from inspector.building.compilation import Compilation
from inspector.checks.analysis import Analysis
from inspector.checks.reporting import not_checked
from inspector.checks.silence import without_silenced
from inspector.explain.diagnosis import explained, with_causes
from inspector.frontend.embedded.programs import programs_of
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Build, BuildSettings
from inspector.model.codes import superseding
from inspector.model.device import Device
from inspector.model.finding import SEVERITY_ORDER, Finding, in_order
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine


def inspect(
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings = BuildSettings(),
    token: CancelToken | None = None,
) -> Build:
    """Findings come gravest first, and then in the order of the source."""

    def build(program: Source, chosen: BuildSettings) -> Compilation:
        return inspect_with_log(program, device, machine, chosen, token)

    is_remote = bool(machine.remote)
    builds = [
        with_nearest_figures(each, settings, build, is_remote=is_remote) for each in programs_of(source)
    ]
    built = in_host_file(source, builds) if source.host else builds[0]
    # A project's budget spans its devices and languages, so a figure that one does not report is no fault.
    over = [each for each in over_budget(built, source.project.budget) if each.severity == "error"]
    return replace(built, findings=in_order([*built.findings, *over], source.name)) if over else built


def inspect_with_log(
    source: Source, device: Device, machine: Machine, settings: BuildSettings, token: CancelToken | None
) -> Compilation:
    """The same build, with what went into it and what the compiler wrote."""
    unit = TranslationUnit(source, Target(source.api, device, settings.options), token)
    analysis = Analysis(unit)
    pool = ThreadPoolExecutor(1, "checks")
    try:
        # The rules run while this thread waits for the compiler.
        checking = pool.submit(analysis.findings, settings.shape, token=token)
        compilation = compile_and_judge(unit, device, machine, settings)
        built = with_launch_bounds_tried(compilation.build, unit, machine, settings)
        checked = checking.result()
    finally:
        pool.shutdown(wait=False)
    if built.kernels and any(finding.code == "grid-barrier" for finding in checked):
        # The kernels' figures say exactly how many blocks the barrier can have.
        checked = analysis.findings(settings.shape, built.kernels, token)
    if source.ptx:
        checked = [not_checked("This file", "it is PTX, which only a launch can check", source.name)]
    checked += analysis.unread(built.kernels) if built.ok else []
    findings = merged(explained(replace(compilation, build=built), analysis), checked)
    findings = in_order(without_silenced(findings, source), source.name)
    return replace(compilation, build=with_causes(built, findings))


def merged(built: list[Finding], checked: list[Finding]) -> list[Finding]:
    """What the build and the rules both found is said once: in the compiler's words, with the rule's cure."""
    codes = {finding.code for finding in built}
    result = [finding for finding in built if codes.isdisjoint(superseding(finding.code, "file"))]
    for finding in checked:
        twins = [
            told
            for told in result
            if finding.code in superseding(told.code, "line") and _is_at(told, finding)
        ]
        if any(twin.edits for twin in twins):
            continue  # A stray & makes the pointer itself look like the atomic's object.
        if twins:
            result = [other for other in result if other not in twins]
            severity = min((each.severity for each in (finding, *twins)), key=SEVERITY_ORDER.__getitem__)
            because = f"{finding.message}. {finding.explanation}"
            finding = replace(finding, severity=severity, message=twins[0].message, explanation=because)
        result.append(finding)
    return result


def _is_at(told: Finding, finding: Finding) -> bool:
    """ptxas gives no line, so what it says may be about any."""
    return told.line is None or (told.file, told.line) == (finding.file, finding.line)
