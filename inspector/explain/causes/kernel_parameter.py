"""A parameter that an OpenCL kernel cannot have."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code
from inspector.frontend import walk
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


def _without_space(code: Code, parameter: Node | None) -> Diagnosis:
    return Diagnosis(
        "A kernel's pointer parameter must name its address space",
        "A pointer with none leads to one work-item's private memory, which the host cannot pass. "
        "Nor can it pass a pointer to a pointer.",
        "Write __global for a buffer, __constant for a small read-only one, or __local for scratch space.",
        code.edits((parameter, f"__global {code.written(parameter)}")) if parameter else [],
    )


def _bare_pointers(code: Code) -> Iterator[Node]:
    for kernel in walk.kernels(code.parsed):
        for parameter in walk.parameters(kernel):
            type = code.program.type_of(parameter, parameter.child_by_field_name("declarator"), lambda _: 0)
            if type.layers and type.space is None and not (parameter.parent or parameter).has_error:
                yield parameter


def _of_message(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis:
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
    on_line = (each for each in _bare_pointers(code) if code.place(each)[:2] == (finding.file, finding.line))
    return _without_space(code, next(on_line, None))


def _predict(code: Code) -> Iterator[Diagnosis]:
    # Markdown eats the underscores of __global, but never the word.
    if code.source.api == "opencl":
        for parameter in _bare_pointers(code):
            yield _without_space(code, parameter)._replace(place=code.place(parameter))


CAUSE = Cause(
    "kernel-parameter",
    "An OpenCL kernel's pointer with no address space, or a parameter such as `bool` or `size_t`",
    wording=_WORDING,
    of_message=_of_message,
    predict=_predict,
)
