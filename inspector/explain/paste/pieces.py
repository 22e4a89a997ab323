"""Checks the code of a paste: with a compiler where a piece is whole, and from the source where it is not."""

import contextlib
import re
from typing import NamedTuple

from msgspec.structs import replace

from inspector.api.inspection import inspect, merged
from inspector.checks.run import check_source
from inspector.devices.resolve import resolve_device
from inspector.explain.causes import CAUSES, CODES
from inspector.explain.code import Code
from inspector.explain.complaints import UNDECLARED
from inspector.explain.diagnosis import diagnose
from inspector.explain.target import Target
from inspector.frontend.limits import TooComplex
from inspector.model.build import Build, BuildSettings
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine

FRAGMENT = "fragment"

_KERNEL = re.compile(r"\b(?:__global__|__kernel|kernel\s+void)\b[^;{}]{0,4000}\{")


class Built(NamedTuple):
    build: Build
    device: Device


def built(
    source: Source, target: Target, machine: Machine, settings: BuildSettings, token: CancelToken | None
) -> Built | None:
    """None where there is no kernel, or nothing to build it for."""
    if not _KERNEL.search(source.text):
        return None
    try:
        device = target.device or resolve_device(None, machine, source.api, token=token)
        return Built(inspect(source, device, machine, settings, token), device)
    except InspectorError:
        return None


def lacks_context(build: Build) -> bool:
    """It failed for want of names or headers that were not pasted with it. Later errors may be echoes."""
    first = _first_error(build)
    if first is None:
        return False
    return first.code == "missing-header" or (
        first.code == "compiler" and bool(re.search(UNDECLARED, first.message))
    )


def _first_error(build: Build) -> Finding | None:
    return next((finding for finding in build.findings if finding.severity == "error"), None)


def read(source: Source, target: Target, settings: BuildSettings, failed: Build | None) -> list[Finding]:
    """From the source alone, keeping of a `failed` build only the errors whose cause is known."""
    trusted = {cause.code for cause in CAUSES if target.device or not cause.by_device}
    findings = [finding for finding in failed.findings if finding.code in trusted] if failed else []
    with contextlib.suppress(TooComplex):  # which the checks report
        findings = diagnose(Code(source, target, fragment=True), findings, "none", {})
    if failed and (first := _first_error(failed)) and first.code not in CODES:
        message = "This code does not build by itself, so it was read as a fragment"
        because = f"{failed.compiler} stops here: {first.message}."
        findings.append(
            replace(first, code=FRAGMENT, severity="note", message=message, explanation=because, fix=None)
        )
    checked = check_source(source, target.device, shape=settings.shape, options=target.options, fragment=True)
    # The text was mended before it was read, so edits to it would not fit the user's.
    return [replace(finding, edits=[]) for finding in merged(findings, checked)]
