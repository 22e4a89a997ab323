"""`__launch_bounds__` that ask for more than a multiprocessor holds."""

import re

from inspector.binaries.demangle import base_name, demangle
from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code
from inspector.frontend import walk
from inspector.hardware import architectures
from inspector.model.finding import Finding


def _of_message(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis:
    name = demangle(match[1])
    limits = code.target.device and architectures.of(code.target.device)
    because = "Their two numbers, threads and blocks, multiply to more than a multiprocessor holds"
    if limits:
        because += f": {limits.max_threads_per_sm:,} threads in {limits.max_blocks_per_sm} blocks at most"
        because += f" on {limits.name}"
    names = map(walk.declared_name, walk.kernels(code.parsed))
    return Diagnosis(
        f"The __launch_bounds__ of {name} cannot be met",
        because + ". So they do not cap its registers as meant.",
        "Lower the numbers, and choose them with #if __CUDA_ARCH__ if the targets differ.",
        place=next((code.place(n) for n in names if n and code.parsed.text_of(n) == base_name(name)), None),
    )


CAUSE = Cause(
    "impossible-bounds",
    "`__launch_bounds__` that ask for more threads or blocks than a multiprocessor holds",
    wording=r"Value of (?:threads per SM|\.?minnctapersm) for entry (\w+) is out of range",
    of_message=_of_message,
)
