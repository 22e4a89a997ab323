"""OpenCL `__local` or `__global` storage declared where, or as, it cannot be."""

import re
from collections.abc import Iterator

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code
from inspector.frontend import walk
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


def _of_message(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis:
    return _REASONS[match.lastgroup or ""]


def _predict(code: Code) -> Iterator[Diagnosis]:
    if code.source.api != "opencl":
        return
    for declaration in code.nodes("declaration"):
        function = walk.enclosing(declaration, "function_definition")
        declarator = declaration.child_by_field_name("declarator")
        if not function or not declarator or declaration.has_error:
            continue
        type = code.program.type_of(declaration, declarator, lambda _: 0)
        if type.space != "shared" or any(layer < 0 for layer in type.layers):
            continue
        place = code.place(declaration)
        if not walk.is_kernel(code.parsed, function):
            if not code.fragment:  # whose head may have been abridged
                yield _REASONS["helper"]._replace(place=place)
        elif declaration.parent != function.child_by_field_name("body"):
            yield _REASONS["nested"]._replace(place=place)
        elif declarator.type == "init_declarator":
            yield _REASONS["initialised"]._replace(place=place)


CAUSE = Cause(
    "local-declaration",
    "`__local` storage in a helper or an inner block, with an initialiser, "
    "or of a length that is not constant",
    wording=_WORDING,
    of_message=_of_message,
    predict=_predict,
)
