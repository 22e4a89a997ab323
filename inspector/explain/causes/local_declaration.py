"""OpenCL `__local` or `__global` storage declared where, or as, it cannot be."""

import re
from collections.abc import Iterator

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.model.finding import Finding

_WORDING = (
    r"(?P<helper>non-kernel function variable cannot be declared in \w+ address space)"
    r"|(?P<nested>variables in the \w+ address space can only be declared in the outermost scope[\w ]*)"
    r"|(?P<initialised>'__local' variable cannot have an initializer)"
    r"|(?P<global>function scope variable cannot be declared in global address space"
    r"|automatic variable qualified with an (?:invalid )?address space)"
    r"|(?P<sized>variable length arrays are not supported in OpenCL)"
)
_REASONS = {
    "helper": Diagnosis(
        "Only a kernel may declare __local or __constant storage",
        "It is laid out for the whole work-group when the kernel starts, and this function is a helper.",
        "Declare it at the top of the kernel, and pass it to the helper as a __local pointer. "
        "A __constant table can stand outside any function.",
    ),
    "nested": Diagnosis(
        "__local storage must be declared in the kernel's outermost block",
        "It is laid out for the whole work-group when the kernel starts, whichever branch runs.",
        "Move the declaration to the top of the kernel.",
    ),
    "initialised": Diagnosis(
        "A __local variable cannot have an initialiser",
        "The whole work-group shares it, so no one work-item would be the one to set it.",
        "Declare it bare, assign it under if (get_local_id(0) == 0), "
        "and then call barrier(CLK_LOCAL_MEM_FENCE).",
    ),
    "global": Diagnosis(
        "A function cannot declare storage in this address space",
        "Only the host allocates __global memory, "
        "and only a kernel's outermost block declares __local memory.",
        "Pass it in as a pointer, or drop the qualifier to give each work-item its own.",
    ),
    "sized": Diagnosis(
        "The length of an array must be known when the kernel is built",
        "OpenCL C has no variable-length arrays.",
        "Define the length with -D, or take a __local pointer as a parameter "
        "and size it with clSetKernelArg.",
    ),
}


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    return _REASONS[match.lastgroup or ""]


def _predict(context: Context) -> Iterator[Diagnosis]:
    if context.target.api != "opencl":
        return
    unit = context.unit
    for variable in unit.variables:
        declaration = variable.syntax
        if (
            declaration.has_error
            or unit.space_of(variable) != "shared"
            or not (function := unit.function_at(declaration))
        ):
            continue
        if not function.is_kernel:
            if not unit.fragment:  # A fragment's head may have been abridged.
                yield _REASONS["helper"]._replace(span=declaration.span)
        elif declaration.block != function.body:
            yield _REASONS["nested"]._replace(span=declaration.span)
        elif variable.initialiser:
            yield _REASONS["initialised"]._replace(span=declaration.span)


CAUSE = Cause(
    "local-declaration",
    "`__local` storage in a helper or an inner block, with an initialiser, "
    "or of a length that is not constant",
    wording=_WORDING,
    of_message=_of_message,
    predict=_predict,
)
