"""An OpenCL pointer handed from one address space to another, or a write to `__constant` data."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.frontend.syntax import Syntax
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


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis | None:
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
        if context.target.api != "opencl":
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
    edits = _qualified(context, finding, match[1], given) if wanted == "__private" else []
    return Diagnosis(
        f"A pointer to {given} memory is used as a pointer to {wanted} memory", because, fix, edits
    )


def _qualified(context: Context, finding: Finding, verb: str, space: str) -> list[Edit]:
    receiver: Syntax | None = None
    if verb == "initializing":
        receiver = next(iter(context.unit.find_on(finding.file, finding.line, "declaration")), None)
    elif verb == "casting":
        receiver = next(iter(context.unit.find_on(finding.file, finding.line, "type")), None)
    elif verb == "passing":
        receiver = _parameter(context, finding)
    if receiver is None or receiver.span.file != finding.file:
        return []
    return context.rewriter.replace_all((receiver, f"{space} {receiver.written}"))


def _parameter(context: Context, finding: Finding) -> Syntax | None:
    for call in context.unit.find_on(finding.file, finding.line, "call"):
        for function in context.unit.callees(call):
            for argument, parameter in zip(call.arguments, function.parameters, strict=False):
                if (argument.span.line, argument.span.column) == (finding.line, finding.column):
                    return parameter.syntax
    return None


CAUSE = Cause(
    "address-space-mismatch",
    "An OpenCL pointer passed, assigned or cast to another address space, or a write to `__constant` data",
    wording=_WORDING,
    of_message=_of_message,
)
