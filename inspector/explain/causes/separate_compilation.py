"""Device code that needs another file, and so needs linking."""

import re

from inspector.binaries.demangle import base_name, demangle
from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.model.finding import Finding

_WORDING = (
    r"(?:Unresolved extern function|Undefined reference to) '(?P<symbol>_Z\w+)'"
    r"|Cannot find symbol (?P<unlinked>[A-Za-z]\w*) in kernel library"
    r"|extern declaration of the entity (?P<variable>\S+) is treated as a static definition"
    r"|(?P<launch>kernel launch from __device__ or __global__ functions requires separate compilation"
    r"|device-side kernel launch could not be processed)"
    r"|max regcount of (?P<cap>\d+) calls function '(?P<callee>\w+)' with regcount of (?P<needed>\d+)"
)


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    if match["launch"]:
        return Diagnosis(
            "A kernel that launches another must be linked with the device runtime",
            "Each file is otherwise built by itself.",
            "Build with -rdc=true, and link with -lcudadevrt.",
            option="-rdc=true",
        )
    if match["variable"]:
        return Diagnosis(
            f"This file gets a {match['variable']} of its own",
            "Device code is built one file at a time, so `extern` reaches no other file.",
            "Build with -rdc=true, to share it.",
            option="-rdc=true",
        )
    if match["cap"]:
        return Diagnosis(
            f"{demangle(match['callee'])} takes {match['needed']} registers, and its kernel may have "
            f"{match['cap']}",
            "A kernel's launch bounds do not reach the functions that are compiled apart from it.",
            f"Build the function's file with -maxrregcount={match['cap']}, or define it in a header.",
        )
    name = match["unlinked"] or demangle(match["symbol"])
    calls = (call for call in context.unit.find("call") if call.name == base_name(name))
    return Diagnosis(
        f"{name} is declared, and has no definition here",
        "Device code is built one file at a time, unless it is built for linking.",
        "If the host adds the definition to the program, put that in a file and name it with -include."
        if match["unlinked"]
        else "Define it in a header, or build every file with -rdc=true and link them with nvcc. "
        "Check too that the definition has the same parameter types.",
        span=next((call.span for call in calls), None),
        option=None if match["unlinked"] else "-rdc=true",
    )


CAUSE = Cause(
    "separate-compilation",
    "A `__device__` function in another file, or a launch from a kernel, without `-rdc=true`",
    wording=_WORDING,
    of_message=_of_message,
)
