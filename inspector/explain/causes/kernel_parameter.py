"""A parameter that an OpenCL kernel cannot have."""

import re
from collections.abc import Iterator

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.frontend.syntax import Syntax
from inspector.model.finding import Finding

_WORDING = (
    r"(?P<space>pointer arguments to kernel functions must reside in[\w ',]*"
    r"|kernel pointer arguments must point to[\w ,]*"
    r"|invalid address space for pointee of pointer argument"
    r"|kernel parameter cannot be declared as a pointer to (?:a pointer|the __private address space))"
    r"|(?P<type>cannot be used as the type of a kernel parameter|cannot have argument whose type is)"
    r"|(?P<value>parameter may not be qualified with an address space)"
    r"|(?P<member>(?:struct|union) kernel parameters may not contain pointers)"
)


def _without_space(context: Context, parameter: Syntax | None) -> Diagnosis:
    return Diagnosis(
        "A kernel's pointer parameter must name its address space",
        "A pointer with none leads to one work-item's private memory, which the host cannot pass. "
        "Nor can it pass a pointer to a pointer.",
        "Write __global for a buffer, __constant for a small read-only one, or __local for scratch space.",
        context.rewriter.replace_all((parameter, f"__global {parameter.written}")) if parameter else [],
    )


def _bare_pointers(context: Context) -> Iterator[Syntax]:
    for kernel in context.unit.kernels:
        for parameter in (
            kernel.parameters if kernel.parameter_list and not kernel.parameter_list.has_error else ()
        ):
            type = context.unit.type_of(parameter)
            if type.layers and type.space is None:
                yield parameter.syntax


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    if match["type"]:
        return Diagnosis(
            "A kernel's parameter must have the same size on the host and on the device",
            "bool, half, size_t, ptrdiff_t and intptr_t need not, nor a struct that holds one.",
            "Use int, uint or ulong, and cl_int, cl_uint or cl_ulong on the host.",
        )
    if match["member"]:
        return Diagnosis(
            "A struct that is passed to a kernel cannot hold a pointer",
            "The host has only a buffer's handle, which the driver turns into an address when it is an "
            "argument by itself.",
            "Pass each buffer as a __global parameter of its own, and fill the struct inside the kernel.",
        )
    if match["value"]:
        return Diagnosis(
            "A parameter that is passed by value has no address space",
            "Each work-item gets its own copy.",
            "Drop the qualifier, or make the parameter a pointer.",
        )
    on_line = (each for each in _bare_pointers(context) if each.span.covers(finding.file, finding.line))
    return _without_space(context, next(on_line, None))


def _predict(context: Context) -> Iterator[Diagnosis]:
    # Markdown eats the underscores of __global, but never the word.
    if context.target.api == "opencl":
        for parameter in _bare_pointers(context):
            yield _without_space(context, parameter)._replace(span=parameter.span)


CAUSE = Cause(
    "kernel-parameter",
    "An OpenCL kernel's pointer with no address space, or a parameter such as `bool` or `size_t`",
    wording=_WORDING,
    of_message=_of_message,
    predict=_predict,
)
