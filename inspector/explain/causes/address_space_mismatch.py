"""An OpenCL pointer handed from one address space to another, or a write to `__constant` data."""

import re

from tree_sitter import Node

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code
from inspector.frontend import walk
from inspector.model.finding import Edit, Finding

_TYPE = r"'([^'\n]{1,200})'(?: \(aka '[^'\n]{1,200}'\))?"
_WORDING = (
    r"(passing|casting|initializing|assigning(?: to)?"
    rf"|returning) {_TYPE} [a-z ]{{2,40}} {_TYPE} changes address space"
    r"(?: of (?:nested )?pointer)?"
    r"|variable in constant address space must be initialized"
    r"|read-only variable is not assignable"
    r"|(?P<mixed>pointers to non-overlapping address spaces)"
    r"|(?P<copy>no matching function for call to '(?:_cl_)?async_work_group_\w*copy')"
)


def _space_in(type: str) -> str:
    found = re.search(r"__(?:global|local|constant|generic)\b", type.partition("*")[0])
    return found[0] if found else "__private"


def _of_message(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis | None:
    if match["mixed"]:
        return Diagnosis(
            "One expression mixes pointers to two address spaces",
            "The address space is part of a pointer's type, so they have no type in common.",
            "Keep a pointer for each, and choose between the values that they lead to.",
        )
    if match["copy"]:
        return Diagnosis(
            "An asynchronous copy goes between __global and __local memory only",
            "One pointer must lead to each, and both to the same type.",
            "Change the pointers to match, or copy in a loop followed by a barrier.",
        )
    if not match[1]:
        if code.source.api != "opencl":
            return None
        return Diagnosis(
            "A kernel cannot write __constant or const data",
            "It gets its value where it is declared, or from the host.",
            "Give it an initialiser, or if it must change, make it __global and drop the const.",
        )
    given, wanted = _space_in(match[2]), _space_in(match[3])
    if match[1] in ("initializing", "assigning to"):
        given, wanted = wanted, given
    because = "The address space is part of a pointer's type, and no cast changes it."
    because += " A pointer that names none is __private." if wanted == "__private" else ""
    receiver = {"passing": "the parameter", "casting": "the cast's type", "returning": "the return type"}
    fix = f"Write {given} in {receiver.get(match[1], 'the declaration of the pointer')}."
    if given == "__private":
        fix = f"Pass data that is in {wanted} memory, or drop {wanted} from the pointer that receives it."
    elif match[1] == "passing":
        fix += " A helper that serves several address spaces needs a copy for each."
    edits = _qualified(code, finding, match[1], given) if wanted == "__private" else []
    return Diagnosis(
        f"A pointer to {given} memory is used as a pointer to {wanted} memory", because, fix, edits
    )


def _qualified(code: Code, finding: Finding, verb: str, space: str) -> list[Edit]:
    receiver: Node | None = None
    if verb == "initializing":
        receiver = next(code.nodes_on(finding.file, finding.line, "declaration"), None)
    elif verb == "casting":
        receiver = next(code.nodes_on(finding.file, finding.line, "type_descriptor"), None)
    elif verb == "passing":
        receiver = _parameter(code, finding)
    if receiver is None or code.place(receiver).file != finding.file:
        return []
    return code.edits((receiver, f"{space} {code.written(receiver)}"))


def _parameter(code: Code, finding: Finding) -> Node | None:
    for call in code.nodes_on(finding.file, finding.line, "call_expression"):
        for function in code.program.functions.get((None, walk.callee_name(code.parsed, call)), []):
            for argument, parameter in zip(walk.arguments(call), function.parameters, strict=False):
                if code.place(argument)[1:3] == (finding.line, finding.column):
                    return parameter
    return None


CAUSE = Cause(
    "address-space-mismatch",
    "An OpenCL pointer passed, assigned or cast to another address space, or a write to `__constant` data",
    wording=_WORDING,
    of_message=_of_message,
)
