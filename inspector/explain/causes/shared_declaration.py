"""A CUDA `__shared__` variable with an initialiser, or with a size that is not a constant."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.model.finding import Finding

_WORDING = (
    r"(?P<initialised>initializer not allowed for __shared__ variable)|expression must have a constant value"
    r"|(?P<retyped>declaration is incompatible with (?:previous )?\")"
)


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis | None:
    if match["initialised"]:
        return Diagnosis(
            "A __shared__ variable cannot have an initialiser",
            "The whole block shares it, so no one thread would be the one to set it.",
            "Declare it bare, assign it under if (threadIdx.x == 0), and then call __syncthreads().",
        )
    on_line = (each for each in context.unit.variables if each.syntax.span.covers(finding.file, finding.line))
    if not any("__shared__" in variable.specifiers for variable in on_line):
        return None
    if match["retyped"]:
        return Diagnosis(
            "An extern __shared__ name can have only one type in a file",
            "Every instance of a template declares it again, each with its own type.",
            "Declare it as extern __shared__ __align__(16) unsigned char bytes[], and cast that to T *.",
        )
    return Diagnosis(
        "The size of a __shared__ array must be known when the kernel is built",
        "Parameters and blockDim are known only at the launch.",
        "Declare it extern __shared__ with empty brackets, and give its size in bytes as the third value in "
        "<<<grid, block, bytes>>>. Or make the size a constant or a template parameter.",
    )


CAUSE = Cause(
    "shared-declaration",
    "A `__shared__` variable with an initialiser, or of a size that is not constant",
    wording=_WORDING,
    of_message=_of_message,
)
