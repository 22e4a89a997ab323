"""Connects a run-time error with the finding, in the same paste, that can have caused it."""

from msgspec.structs import replace

from inspector.api.inspection import OWN_VARIABLE
from inspector.checks.rules import RULES
from inspector.explain.causes import CODES
from inspector.hardware.runtime_errors import KnownError
from inspector.model.finding import Finding

_HANGS = [rule.code for rule in RULES if rule.hangs]
#: The codes of findings, the likeliest first.
_CULPRITS = {
    "cudaErrorInvalidValue": ["launch-shared", "launch-block-size", "launch-block-dimension"],
    "cudaErrorInvalidConfiguration": ["launch-block-size", "launch-block-dimension", "launch-grid"],
    "cudaErrorNoKernelImageForDevice": ["log-for-other-target"],
    "cudaErrorIllegalAddress": [OWN_VARIABLE],
    "cudaErrorLaunchOutOfResources": ["launch-registers", "launch-bounds"],
    "cudaErrorLaunchTimeout": _HANGS,
    "cudaErrorInvalidAddressSpace": [OWN_VARIABLE],
    "cudaErrorLaunchFailure": [OWN_VARIABLE, *_HANGS],
    "CL_BUILD_PROGRAM_FAILURE": CODES,
    "CL_OUT_OF_RESOURCES": ["launch-registers", "launch-shared", *_HANGS],
    "CL_INVALID_COMMAND_QUEUE": _HANGS,
    "CL_INVALID_WORK_GROUP_SIZE": ["launch-block-size", "launch-required-block"],
    "CL_INVALID_WORK_ITEM_SIZE": ["launch-block-dimension"],
}


def with_culprit(finding: Finding, error: KnownError, others: list[Finding]) -> Finding:
    for code in _CULPRITS.get(error.names[0], []) if error.names else []:
        for other in others:
            if other.code == code and other.severity != "note":
                where = f" is on line {other.line}" if other.line else ""
                explanation = f"{finding.explanation}\nThe likeliest here{where}: {other.message}."
                return replace(finding, explanation=explanation, fix=other.fix)
    return finding
