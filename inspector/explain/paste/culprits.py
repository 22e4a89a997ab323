"""Connects a run-time error with the finding, in the same paste, that can have caused it."""

from msgspec.structs import replace

from inspector.checks.rules import RULES
from inspector.explain.causes import CAUSES
from inspector.hardware.runtime_errors import KnownError
from inspector.model.finding import Finding, RelatedPlace

_HANGS = [rule.code for rule in RULES if rule.hangs]
#: The codes of findings, the likeliest first.
_CULPRITS = {
    "cudaErrorInvalidValue": ["launch-shared", "launch-block-size", "launch-block-dimension"],
    "cudaErrorInvalidConfiguration": ["launch-block-size", "launch-block-dimension", "launch-grid"],
    "cudaErrorNoKernelImageForDevice": ["log-for-other-target"],
    "cudaErrorIllegalAddress": ["atomic-on-private"],
    "cudaErrorLaunchOutOfResources": ["launch-registers", "launch-bounds"],
    "cudaErrorLaunchTimeout": _HANGS,
    "cudaErrorInvalidAddressSpace": ["atomic-on-private"],
    "cudaErrorLaunchFailure": ["atomic-on-private", *_HANGS],
    "CL_BUILD_PROGRAM_FAILURE": [cause.code for cause in CAUSES],
    "CL_OUT_OF_RESOURCES": ["launch-registers", "launch-shared", *_HANGS],
    "CL_INVALID_COMMAND_QUEUE": _HANGS,
    "CL_INVALID_WORK_GROUP_SIZE": ["launch-block-size", "launch-required-block"],
    "CL_INVALID_WORK_ITEM_SIZE": ["launch-block-dimension"],
}
#: For these the advice is to run compute-sanitizer, which whoever pastes its report has done.
_FOUND_BY_SANITIZER = {
    "cudaErrorIllegalAddress",
    "cudaErrorIllegalInstruction",
    "cudaErrorMisalignedAddress",
    "cudaErrorLaunchFailure",
}


def with_culprit(
    finding: Finding, error: KnownError, others: list[Finding], reports: list[Finding]
) -> Finding:
    """`reports` are the sanitizer's, where the paste has any."""
    name = error.names[0] if error.names else ""
    for code in _CULPRITS.get(name, []):
        for other in others:
            if other.code == code and other.severity != "note":
                where = f" is on line {other.line}" if other.line else ""
                explanation = f"{finding.explanation}\nThe likeliest here{where}: {other.message}."
                return replace(finding, explanation=explanation, fix=other.fix, related=_pointing_at(other))
    if reports and name in _FOUND_BY_SANITIZER:
        first = reports[0]
        return replace(finding, fix=f"See line {first.line}: {first.message}.", related=_pointing_at(first))
    return finding


def _pointing_at(other: Finding) -> list[RelatedPlace]:
    if other.line is None:
        return []
    return [RelatedPlace(file=other.file, line=other.line, column=other.column, message=other.message)]
