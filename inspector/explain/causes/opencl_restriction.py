"""What C and CUDA allow, and OpenCL C does not."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.model.finding import Finding

_MATHS = r"(?:sqrt|rsqrt|sin|cos|tan|exp2?|log(?:2|10)?|pow|fabs|floor|ceil|fmin|fmax|fmod|atan2?|round|fma)"
#: A compiler's wording, what is wrong, why, and what to do.
_RESTRICTIONS = [
    (
        r"kernel must have void return type",
        "A kernel returns nothing",
        "Every work-item runs it, so there is no one result.",
        "Declare it void, and write results to a __global buffer.",
    ),
    (
        r"invalid conversion between ext-vector type",
        "One vector type cannot be cast to another",
        "A cast would not say whether it is the values or the bits that are kept.",
        "Call convert_int4 and its kin for the values, or as_int4 for the bits.",
    ),
    (
        r"invalid operands to binary expression \([^\n]{0,200}?\batomic_\w+'",
        "An atomic type has no operators",
        "Unlike C11, OpenCL C reaches it only through functions.",
        "Call atomic_load, atomic_store or atomic_fetch_add.",
    ),
    (
        r"access qualifier '_*read_write' can ?not be used",
        "A read_write image needs OpenCL C 2.0, or 3.0 with __opencl_c_read_write_images",
        "Otherwise a kernel either reads an image or writes it.",
        "Pass a -cl-std that the device lists, or use one read_only and one write_only image.",
    ),
    (
        rf"(?:undeclared identifier|declaration of function) '{_MATHS}f'",
        "OpenCL C's mathematical functions have no suffix",
        "Each is overloaded for float, double and their vectors.",
        "Drop the final f.",
    ),
    (
        rf"call to '(?:_cl_)?(?:{_MATHS}|min|max|clamp)' is ambiguous",
        "The arguments match no one form of this function",
        "It is overloaded, so they must be of one type that it has. Most take no integers.",
        "Cast the arguments, and write float constants as 1.0f.",
    ),
]


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis | None:
    _, headline, because, fix = _RESTRICTIONS[(match.lastindex or 0) - 1]
    return Diagnosis(headline, because, fix) if context.target.api == "opencl" else None


def _recursion(context: Context) -> Iterator[Diagnosis]:
    """An overloaded name is left out: it may be calling its namesake."""
    if context.target.api != "opencl":
        return
    unit = context.unit
    definitions = (
        function for function in unit.functions if unit.callees(function.name_syntax) == [function]
    )
    calls = {
        function.name: {call.name: call for call in function.syntax.find("call")} for function in definitions
    }
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as cycle:
        callee, caller = cycle.args[1][:2]
        yield Diagnosis(
            f"{caller} calls itself" + (f", through {callee}" if callee != caller else ""),
            "OpenCL C does not allow recursion. Some compilers accept it, but none can size its stack.",
            "Rewrite it as a loop, with an array for its stack if it needs one.",
            span=calls[caller][callee].span,
            severity="warning",
        )


CAUSE = Cause(
    "opencl-restriction",
    "What C allows and OpenCL C does not, such as a cast between vectors or an operator on an atomic type",
    wording="|".join(f"({wording})" for wording, *_ in _RESTRICTIONS),
    of_message=_of_message,
)
RECURSION = Cause("opencl-recursion", "An OpenCL function that calls itself", predict=_recursion, silent=True)
