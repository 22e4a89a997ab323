"""Checks the code of a paste: with a compiler where a piece is whole, and from the source where it is not."""

import contextlib
import re
from typing import NamedTuple

from msgspec.structs import replace

from inspector.api.inspection import inspect_with_log, merged
from inspector.building.diagnostics import entry_for
from inspector.checks.analysis import Analysis
from inspector.devices.resolve import resolve_device
from inspector.explain.causes import CAUSES
from inspector.explain.context import Context
from inspector.explain.diagnosis import diagnose
from inspector.frontend.limits import TooComplex
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Build, BuildSettings
from inspector.model.codes import is_cause
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine

_KERNEL = re.compile(r"\b(?:__global__|__kernel|kernel\s+void)\b[^;{}]{0,4000}\{")


class BuiltPiece(NamedTuple):
    build: Build
    device: Device
    #: It failed for want of names or headers that were not pasted with it. Later errors may be echoes.
    lacks_context: bool


def build_piece(
    source: Source, target: Target, machine: Machine, settings: BuildSettings, token: CancelToken | None
) -> BuiltPiece | None:
    """None where there is no kernel, or nothing to build it for."""
    if not _KERNEL.search(source.text):
        return None
    try:
        device = target.device or resolve_device(None, machine, source.api, token=token)
        compilation = inspect_with_log(source, device, machine, settings, token)
    except InspectorError:
        return None
    first = _first_error(compilation.build)
    entry = entry_for(first, compilation.diagnostics) if first and first.code == "compiler" else None
    lacks_context = bool(first and first.code in ("missing-header", "missing-macro")) or bool(
        entry and "undeclared" in entry.topics
    )
    return BuiltPiece(compilation.build, device, lacks_context)


def _first_error(build: Build) -> Finding | None:
    return next((finding for finding in build.findings if finding.severity == "error"), None)


def read_piece(
    source: Source, target: Target, settings: BuildSettings, failed: Build | None, token: CancelToken | None
) -> list[Finding]:
    """From the source alone, keeping of a `failed` build only the errors whose cause is known."""
    trusted = {cause.code for cause in CAUSES if target.device or not cause.by_device}
    trusted.discard("missing-macro")  # What a paste lacks was more likely left behind.
    findings = [finding for finding in failed.findings if finding.code in trusted] if failed else []
    analysis = Analysis(TranslationUnit(source, target, token, fragment=True))
    with contextlib.suppress(TooComplex):  # The checks report it.
        findings = diagnose(Context(analysis, pasted=True), findings, [], "none")
    if (
        failed
        and (first := _first_error(failed))
        and (first.code == "missing-macro" or not is_cause(first.code))
    ):
        message = "This code does not build by itself, so it was read as a fragment"
        because = f"{failed.compiler} stops here: {first.message}."
        findings.append(
            replace(first, code="fragment", severity="note", message=message, explanation=because, fix=None)
        )
    checked = analysis.findings(settings.shape, token=token)
    # The text was mended before it was read, so edits to it would not fit the user's.
    return [replace(finding, edits=[]) for finding in merged(findings, checked)]
