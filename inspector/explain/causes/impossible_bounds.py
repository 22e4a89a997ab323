"""`__launch_bounds__` that ask for more than a multiprocessor holds."""

import re

from inspector.binaries.demangle import demangle
from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.hardware import architectures
from inspector.model.build import Kernel
from inspector.model.finding import Finding


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    name = demangle(match[1])
    limits = context.target.device and architectures.of(context.target.device)
    because = "Their two numbers, threads and blocks, multiply to more than a multiprocessor holds"
    if limits:
        because += f": {limits.max_threads_per_sm:,} threads in {limits.max_blocks_per_sm} blocks at most"
        because += f" on {limits.name}"
    instance = context.unit.instance_of(Kernel(name=name, symbol=match[1]))
    return Diagnosis(
        f"The __launch_bounds__ of {name} cannot be met",
        because + ". So they do not cap its registers as meant.",
        "Lower the numbers, and choose them with #if __CUDA_ARCH__ if the targets differ.",
        span=instance.function.name_syntax.span if instance else None,
    )


CAUSE = Cause(
    "impossible-bounds",
    "`__launch_bounds__` that ask for more threads or blocks than a multiprocessor holds",
    wording=r"Value of (?:threads per SM|\.?minnctapersm) for entry (\w+) is out of range",
    of_message=_of_message,
)
