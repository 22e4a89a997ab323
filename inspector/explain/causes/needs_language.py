"""Something from a newer OpenCL C than the one being compiled."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.explain.uses import Use
from inspector.frontend.target import DEFAULT_LANGUAGE, Target
from inspector.hardware import capabilities
from inspector.hardware.capabilities import Need
from inspector.hardware.capabilities.need import dotted
from inspector.model.finding import Finding
from inspector.model.units import listed

_APART = (
    "Build the program for each device apart, with the -cl-std that this device lists (CL2.0 on OpenCL 2.x, "
    "CL3.0 on OpenCL 3.0), and read each device's own build log."
)


def _of_use(use: Use, context: Context) -> Diagnosis | None:
    need, target = use.need, context.target
    if need is None or need.language is None:
        return None
    c11 = need.language >= (2, 0) and use.name.lower().startswith(("atomic_", "memory_"))
    headline = f"{use.name} needs OpenCL C {dotted(need.language)} or later"
    headline += ", like all the C11-style atomic types, functions, orders and scopes" if c11 else ""
    versions = capabilities.language_versions(target.device) if target.device else []
    refused = use.undeclared or use.mismatched
    if versions and max(versions) < need.language:
        because = f"{target.name} compiles OpenCL C {dotted(max(versions))} at most, so no -cl-std helps."
        return Diagnosis(headline, because, _older_way(use))
    if versions and target.language and target.language not in versions and refused:
        return _unlisted(headline, need, target)
    if (target.language or DEFAULT_LANGUAGE) < need.language:
        if context.pasted and not (refused or target.language):
            return None  # a paste seldom shows its options
        return _not_asked_for(headline, need, use, target)
    if context.pasted and use.undeclared and need.language > (1, 2):
        because = (
            f"The options ask for {dotted(target.language or need.language)}, "
            "so a device's compiler did not honour "
            "them. clBuildProgram builds for every device of the context, "
            "and fails if one of them lacks that "
            "version. OpenCL 3.0 devices need not have 2.0."
        )
        return Diagnosis(headline, because, _APART)
    return None


def _not_asked_for(headline: str, need: Need, use: Use, target: Target) -> Diagnosis | None:
    flag = capabilities.language_flag(need, target.device) if target.device else None
    versions = capabilities.language_versions(target.device) if target.device else []
    if versions and flag is None and need.language and need.language > DEFAULT_LANGUAGE:
        return None  # no version helps: the device lacks an optional feature, which is another cause
    if target.language:
        because = (
            f"The kernel is built as OpenCL C {dotted(target.language)} "
            f"(-cl-std=CL{dotted(target.language)})."
        )
    else:
        because = "Without -cl-std, a kernel is built as OpenCL C 1.2, however new the device."
    if flag:
        because += f" {target.name} compiles {listed([dotted(version) for version in versions])}."
        return Diagnosis(
            headline, because, f"Pass {flag} to clBuildProgram. {_older_way(use, 'Or')}", option=flag
        )
    if need.language and need.language <= DEFAULT_LANGUAGE:
        flag = f"-cl-std=CL{dotted(need.language)}"
        return Diagnosis(headline, because, f"Pass {flag}, or no -cl-std.", option=flag)
    return Diagnosis(headline, because, _APART)


def _unlisted(headline: str, need: Need, target: Target) -> Diagnosis:
    assert target.device
    assert target.language
    versions = capabilities.language_versions(target.device)
    flag = capabilities.language_flag(need, target.device) or f"-cl-std=CL{dotted(max(versions))}"
    return Diagnosis(
        headline,
        f"The options ask for OpenCL C {dotted(target.language)}, which {target.name} does not have: "
        f"it compiles {listed([dotted(version) for version in versions])}.",
        f"Pass {flag} instead. Devices differ in this, so build the program for each one apart.",
        option=flag,
    )


def _older_way(use: Use, opening: str = "Instead,") -> str:
    if use.need and use.need.language == (1, 1):
        return f"{opening} call {use.name.replace('atomic_', 'atom_')}, if the device has its extension."
    if use.name.lower().startswith(("atomic_", "memory_")):
        return f"{opening} use OpenCL C 1.2's atomic_add, atomic_xchg and atomic_cmpxchg on a volatile int."
    if use.name == "work_group_barrier":
        return f"{opening} call barrier."
    if "group_" in use.name:
        return f"{opening} exchange the values through local memory, with a barrier."
    return f"{opening} do without it."


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    target, headline = context.target, "The device does not compile that version of OpenCL C"
    if target.device and target.language and capabilities.language_versions(target.device):
        return _unlisted(headline, Need(language=min(target.language, (2, 0))), target)
    return Diagnosis(
        headline, "The versions are 1.0, 1.1, 1.2, 2.0 and 3.0, and few devices have them all.", _APART
    )


CAUSE = Cause(
    "needs-language",
    "An OpenCL function or type from a newer OpenCL C than `-cl-std` asks for, or than the device has",
    of_use=_of_use,
    wording=(
        r"invalid value '\w[\w.]*' in '-cl-std=[\w.]*'|does(?: not|n't) support (?:that )?OpenCL C version"
        r"|Error parsing value of -cl-std flag"
    ),
    of_message=_of_message,
    by_device=True,
)
