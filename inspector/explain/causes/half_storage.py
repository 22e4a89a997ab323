"""OpenCL's `half` read or written directly, without cl_khr_fp16."""

import re
from collections.abc import Iterator

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.explain.uses import Use
from inspector.frontend.syntax import Syntax
from inspector.hardware import capabilities
from inspector.model.finding import Edit, Finding

_WORDING = (
    r"(?:loading directly from|assigning directly to) pointer to type '[\w ]*half'(?: \(aka '[\w ]+'\))?"
    r"|directly (?:from|to) pointer to type .{1,80} requires cl_khr_fp16"
    r"|declaring (?:variable|function \w+(?: value)?) of type '[\w ]*half[\w \[\]]*'"
    r"(?: \(aka '[\w ]+'\))? is not allowed"
)
_PRAGMA = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"


def _why(context: Context, access: Syntax | None, file: str | None) -> Diagnosis:
    device = context.target.device
    has_it = capabilities.has_extension(device, "cl_khr_fp16") if device else None
    headline = "Without the extension cl_khr_fp16, half is only a storage format"
    because = (
        "A kernel may point to it, but not declare a half variable, "
        "nor read or write one through the pointer."
    )
    convert = (
        "Compute in float: read with vload_half(index, pointer), and write with vstore_half(value, index, "
        "pointer)."
    )
    if has_it:
        because += f" {context.target.name} has the extension, but the kernel has not enabled it."
        return Diagnosis(headline, because, f"Add {_PRAGMA} at the top.", [context.at_top(file, _PRAGMA)])
    if has_it is None:
        return Diagnosis(
            headline, because, f"{convert} Or, if the device lists the extension, add {_PRAGMA}."
        )
    because += f" {context.target.name} lacks the extension."
    return Diagnosis(headline, because, convert, _converted(context, access) if access else [])


def _converted(context: Context, access: Syntax) -> list[Edit]:
    if access.operand is None:
        return []
    where = f"{access.index.written if access.index else 0}, {access.operand.written}"
    assignment = access.used_by
    if not (
        assignment and assignment.kind == "assignment" and assignment.operand == access and assignment.right
    ):
        return context.rewriter.replace(access, f"vload_half({where})")
    operator, value = assignment.operator[:-1], assignment.right.written
    stored = f"vload_half({where}) {operator} ({value})" if operator else value
    return context.rewriter.replace(assignment, f"vstore_half({stored}, {where})")


def _accesses(context: Context, candidates: list[Syntax]) -> Iterator[Syntax]:
    for access in candidates:
        is_half = any((each.name, each.depth) == ("half", 0) for each in context.unit.types_of(access))
        user = access.used_by if is_half else None
        if (
            is_half
            and not (user and user.kind == "pointer" and user.operator == "&")
            and not access.enclosing("sizeof")
        ):
            yield access


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    on_line = context.unit.find_on(finding.file, finding.line, "subscript", "pointer")
    return _why(context, next(_accesses(context, on_line), None), finding.file)


def _of_use(use: Use, context: Context) -> Diagnosis | None:
    is_refused = use.api == "opencl" and use.name == "half" and use.undeclared
    return _why(context, None, use.file) if is_refused else None


def _predict(context: Context) -> Iterator[Diagnosis]:
    device = context.target.device
    if context.target.api != "opencl" or not device or not context.unit.mentions(r"\bhalf\b"):
        return
    has_it = capabilities.has_extension(device, "cl_khr_fp16")
    if has_it is False or (
        has_it and not context.unit.fragment and not context.unit.mentions(r"EXTENSION\s+(?:cl_khr_fp16|all)")
    ):
        for access in _accesses(context, context.unit.find("subscript", "pointer")):
            yield _why(context, access, access.span.file)._replace(
                span=access.span, severity="warning" if has_it else "error"
            )


CAUSE = Cause(
    "half-storage-only",
    "OpenCL's `half` read or written directly, without `cl_khr_fp16`",
    of_use=_of_use,
    wording=_WORDING,
    of_message=_of_message,
    predict=_predict,
    by_device=True,
)
