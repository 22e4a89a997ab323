"""The one call behind the editor and the `build` command: build, explain what failed, and check the code."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from msgspec.structs import replace

from inspector.api.launch_bounds import with_launch_bounds_tried
from inspector.building.build import build
from inspector.building.diagnostics import diagnostics_in
from inspector.checks.rules import grid_barrier
from inspector.checks.run import check_source
from inspector.checks.silence import without_silenced
from inspector.explain.brackets import with_bracket_error
from inspector.explain.causes import CODES
from inspector.explain.code import Code
from inspector.explain.diagnosis import Witness, diagnose
from inspector.explain.target import Target
from inspector.frontend.flags import read_flags
from inspector.frontend.limits import TooComplex
from inspector.model.build import Build, BuildSettings
from inspector.model.device import Device
from inspector.model.finding import SEVERITY_ORDER, Finding
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine

#: Two voices for one fault: the finding with the second code says it better.
_SAID_BETTER = {
    "too-much-shared": "launch-shared",
    "too-much-constant": "launch-constant",
    "recursion": "opencl-recursion",
}
OWN_VARIABLE = "atomic-on-private"


def inspect(
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings = BuildSettings(),
    token: CancelToken | None = None,
) -> Build:
    """Findings come gravest first, and then in the order of the source."""
    # The preprocessor takes the last definition, so nvcc's reading of `-DA=1,B=2` goes after the option.
    options = [*settings.options, *read_flags(settings.options, source.api).macros]
    check = partial(check_source, source, device, shape=settings.shape, options=options)
    pool = ThreadPoolExecutor(1, "checks")
    try:
        checking = pool.submit(check)  # while this thread waits for the compiler
        built = build(source, device, machine, settings, token)
        built = with_launch_bounds_tried(built, source, device, machine, settings, token)
        checked = checking.result()
    finally:
        pool.shutdown(wait=False)
    if built.kernels and any(finding.code == grid_barrier.RULE.code for finding in checked):
        # The kernels' figures say exactly how many blocks the barrier can have.
        checked = check(kernels=built.kernels)
    findings = merged(_explained(built, source, Target(source.api, device, options)), checked)
    # A stand-in may have built what the device's own compiler would refuse.
    refused = built.ok and any(f.severity == "error" and f.code in CODES for f in findings)
    return replace(
        built,
        ok=None if refused else built.ok,
        findings=in_order(without_silenced(findings, source), source.name),
    )


def _explained(built: Build, source: Source, target: Target) -> list[Finding]:
    witness: Witness = "own"
    if built.ok is None:
        witness = "none"
    elif any(finding.code == "estimate" for finding in built.findings):
        witness = "stand-in"
    told = any(finding.code == "compiler" for finding in built.findings)
    under = {
        (d.line, d.message): "\n".join(d.details) for d in reversed(diagnostics_in(built.log) if told else [])
    }
    with contextlib.suppress(TooComplex):  # which the checks report
        code = Code(source, target)
        return with_bracket_error(diagnose(code, built.findings, witness, under), code)
    return built.findings


def merged(explained: list[Finding], checked: list[Finding]) -> list[Finding]:
    """What the build and the rules both found is said once."""
    codes = {finding.code for finding in explained}
    result = [finding for finding in explained if _SAID_BETTER.get(finding.code) not in codes]
    for finding in checked:
        twins = [other for other in result if finding.code == OWN_VARIABLE and _is_twin(other, finding)]
        if any(twin.edits for twin in twins):
            continue  # a stray &, which makes the pointer itself look like the atomic's object
        result = [other for other in result if other not in twins]
        if twins:
            severity = min((each.severity for each in (finding, *twins)), key=SEVERITY_ORDER.__getitem__)
            because = f"{finding.message}. {finding.explanation}"
            finding = replace(finding, severity=severity, message=twins[0].message, explanation=because)
        result.append(finding)
    return result


def _is_twin(told: Finding, own_variable: Finding) -> bool:
    if "atomic on local memory" in told.message:
        return told.line in (None, own_variable.line)
    return told.code == "atomic-pointer" and (told.file, told.line) == (own_variable.file, own_variable.line)


def in_order(findings: list[Finding], name: str) -> list[Finding]:
    """A header's errors come before those that they cause in the file that includes it."""
    return sorted(findings, key=lambda f: (SEVERITY_ORDER[f.severity], f.file == name, f.file, f.line or 0))
