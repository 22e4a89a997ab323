"""A function that sounds built in and is not: the other language's, misspelt, or one that nobody has."""

import difflib
import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.explain.uses import Use
from inspector.hardware import capabilities
from inspector.model.device import API_NAMES, Api

#: CUDA's word, and OpenCL's.
_TWINS = [
    ("__syncthreads()", "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"),
    ("__threadfence()", "mem_fence(CLK_GLOBAL_MEM_FENCE)"),
    ("threadIdx.x", "get_local_id(0)"),
    ("blockIdx.x", "get_group_id(0)"),
    ("blockDim.x", "get_local_size(0)"),
    ("gridDim.x", "get_num_groups(0)"),
    ("blockIdx.x * blockDim.x + threadIdx.x", "get_global_id(0)"),
    ("gridDim.x * blockDim.x", "get_global_size(0)"),
    ("__global__", "__kernel"),
    ("__shared__", "__local"),
    ("__constant__", "__constant"),
]


def _of_use(use: Use, context: Context) -> Diagnosis | None:
    api = use.api
    if not use.undeclared or use.need is not None:
        return None
    other: Api = "opencl" if api == "cuda" else "cuda"
    here, there = (0, 1) if api == "cuda" else (1, 0)
    twin = next((pair[here] for pair in _TWINS if re.split("[.(]", pair[there])[0] == use.name), None)
    if foreign := capabilities.function(use.name, other):
        twin = next(
            (each.name for each in capabilities.functions(api) if each.operation == foreign.operation), None
        )
    if twin:
        return Diagnosis(
            f"{use.name} belongs to {API_NAMES[other]}",
            f"This file is built as {API_NAMES[api]}.",
            f"Write {twin}.",
            context.rewriter.replace_all((use.syntax, twin))
            if use.syntax and foreign and foreign.family != "c11"
            else [],
        )
    for own in (re.split("[.(]", pair[here])[0] for pair in _TWINS):
        if own != use.name and own.lower() == use.name.lower() and not own.startswith("__"):
            return Diagnosis(f"{use.name} is not built in, but {own} is", "Capitals count.", f"Write {own}.")
    if not use.name.lower().startswith(("atom", "__")):
        return None
    by_case = {name.lower(): name for name in [*capabilities.names(api), "__syncthreads", "__threadfence"]}
    if close := difflib.get_close_matches(use.name.lower(), by_case, n=1, cutoff=0.92):
        meant = by_case[close[0]]
        if meant == use.name:
            because = "Only a CUDA compiler knows it, so the host's compiler or IntelliSense read this file."
            return Diagnosis(
                f"{meant} is built into device code", because, "Keep kernels in a .cu file, built by nvcc."
            )
        edits = context.rewriter.replace_all((use.syntax, meant)) if use.syntax else []
        return Diagnosis(
            f"{use.name} is not built in, but {meant} is", "The spelling differs.", f"Write {meant}.", edits
        )
    if not re.fullmatch(
        r"atom(?:ic)?_?(?:fetch_)?(?:mul|div|load|store|read|write|nand|not)\w*", use.name, re.I
    ):
        return None
    swap = "atomicCAS" if api == "cuda" else "atomic_cmpxchg"
    return Diagnosis(
        f"{API_NAMES[api]} has no {use.name}",
        "The built-in atomics add, subtract, exchange, compare and swap, take a minimum or maximum, "
        "and set bits.",
        "Read through a volatile pointer, write with an exchange, "
        f"and build anything else from a loop around {swap}.",
    )


CAUSE = Cause(
    "unknown-built-in",
    "A built-in of the other language, a misspelt one, or an atomic that does not exist",
    of_use=_of_use,
)
