"""OpenCL's `half` read or written directly, without cl_khr_fp16."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code
from inspector.explain.operands import operands_of
from inspector.explain.uses import Use
from inspector.frontend import walk
from inspector.hardware import capabilities
from inspector.model.finding import Edit, Finding

_WORDING = (
    r"(?:loading directly from|assigning directly to) pointer to type '[\w ]*half'(?: \(aka '[\w ]+'\))?"
    r"|directly (?:from|to) pointer to type .{1,80} requires cl_khr_fp16"
    r"|declaring (?:variable|function \w+(?: value)?) of type '[\w ]*half[\w \[\]]*'"
    r"(?: \(aka '[\w ]+'\))? is not allowed"
)
_PRAGMA = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"


def _why(code: Code, access: Node | None) -> Diagnosis:
    device = code.target.device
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
        because += f" {code.target.name} has the extension, but the kernel has not enabled it."
        return Diagnosis(headline, because, f"Add {_PRAGMA} at the top.", [Edit(1, 1, 1, 1, _PRAGMA + "\n")])
    if has_it is None:
        return Diagnosis(
            headline, because, f"{convert} Or, if the device lists the extension, add {_PRAGMA}."
        )
    because += f" {code.target.name} lacks the extension."
    return Diagnosis(headline, because, convert, _converted(code, access) if access else [])


def _converted(code: Code, access: Node) -> list[Edit]:
    base = access.child_by_field_name("argument")
    if base is None or access.parent is None:
        return []
    index = (
        code.written(access)[len(code.written(base)) :].strip()[1:-1]
        if access.type == "subscript_expression"
        else "0"
    )
    where = f"{index}, {code.written(base)}"
    parent = access.parent
    value = parent.child_by_field_name("right")
    if not (
        parent.type == "assignment_expression" and parent.child_by_field_name("left") == access and value
    ):
        return code.edits((access, f"vload_half({where})"))
    operator = code.parsed.text_of(parent.child_by_field_name("operator"))[:-1]
    stored = f"vload_half({where}) {operator} ({code.written(value)})" if operator else code.written(value)
    return code.edits((parent, f"vstore_half({stored}, {where})"))


def _accesses(code: Code, nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        addressed = (
            code.parsed.text_of(node.parent)[:1] == "&"
            and node.parent
            and node.parent.type == "pointer_expression"
        )
        is_half = any((each.name, each.depth) == ("half", 0) for each in operands_of(code, node))
        if is_half and not addressed and not walk.enclosing(node, "sizeof_expression"):
            yield node


def _of_message(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis:
    nodes = list(code.nodes_on(finding.file, finding.line, "subscript_expression", "pointer_expression"))
    return _why(code, next(_accesses(code, nodes), None))


def _of_use(use: Use, code: Code) -> Diagnosis | None:
    return _why(code, None) if use.api == "opencl" and use.name == "half" and use.undeclared else None


def _predict(code: Code) -> Iterator[Diagnosis]:
    device = code.target.device
    if code.source.api != "opencl" or not device or not code.mentions(r"\bhalf\b"):
        return
    has_it = capabilities.has_extension(device, "cl_khr_fp16")
    if has_it is False or (
        has_it and not code.fragment and not code.mentions(r"EXTENSION\s+(?:cl_khr_fp16|all)")
    ):
        for access in _accesses(code, code.nodes("subscript_expression", "pointer_expression")):
            yield _why(code, access)._replace(
                place=code.place(access), severity="warning" if has_it else "error"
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
