"""A host function called from device code, or the reverse."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.model.finding import Finding

_WORDING = (
    r"calling a (?P<constexpr>constexpr )?(?P<side>__host__|host|__device__) function ?\(\""
    r"(?P<name>[^\"(\n]{1,200})[^\n]{0,400}?"
    r"is not allowed"
    r"|A function without execution space annotations"
)


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    name = match["name"] or "This function"
    if match["side"] == "__device__":
        return Diagnosis(
            f"{name} runs on the device, and host code calls it",
            "A function with no __device__ or __global__ is host code.",
            "Mark the caller __device__, or the callee __host__ __device__.",
        )
    fix = "Mark it __device__, or __host__ __device__ if both sides call it."
    if name.startswith("std::"):
        fix = "Use its twin in cuda::std, or a built-in. --expt-relaxed-constexpr allows the constexpr ones."
    elif match["constexpr"]:
        fix = f"{fix} Or build with --expt-relaxed-constexpr, as PyTorch does for its extensions."
    return Diagnosis(
        f"{name} is host code, and a kernel calls it",
        "Only functions marked __device__ are compiled for the GPU.",
        fix,
    )


CAUSE = Cause(
    "host-function",
    "A host function called from a kernel, or the reverse",
    wording=_WORDING,
    of_message=_of_message,
)
