"""An atomic whose first argument is no pointer that it can take: volatile, const, or not a pointer at all."""

import re

from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.explain.uses import Use
from inspector.model.finding import Finding

_ADDRESSABLE = ("name", "subscript", "member", "pointer")


def _of_use(use: Use, context: Context) -> Diagnosis | None:
    operand, function = use.operand, use.function
    if operand is None or function is None:
        return None
    first = use.arguments[0] if use.arguments else None
    written = first.written if first else ""
    if operand.depth == 0 and use.type:
        mended = written[1:] if written.startswith("*") else f"&{written}"
        return Diagnosis(
            f"{use.name} takes an address, and is given a value of type {operand.name}",
            "It must know where the value lives in order to change it."
            + (
                " (Or a * was lost from its declaration when the code was posted.)"
                if context.unit.fragment
                else ""
            ),
            f"Pass {mended}." if first else "Put & before the first argument.",
            context.rewriter.replace_all((first, mended)) if first and first.kind in _ADDRESSABLE else [],
        )
    if operand.depth == 2 and written.startswith("&") and first:
        return Diagnosis(
            f"{use.name} is given the address of a pointer or of a whole array",
            f"{written[1:]} is an address already.",
            "Remove the &.",
            context.rewriter.replace_all((first, written[1:])),
        )
    if operand.depth != 1:
        return None
    if (operand.const or operand.space == "constant") and function.operation != "load":
        return Diagnosis(
            f"{use.name} cannot change read-only data",
            f"Its first argument points to {'constant memory' if operand.space == 'constant' else 'const'} "
            f"{operand.name}.",
            "Declare the data in global memory, and without const.",
        )
    if operand.volatile and use.api == "cuda" and use.type in function.types:
        cast = f"const_cast<{operand.name} *>({written or 'address'})"
        return Diagnosis(
            f"{use.name} has no form for a pointer to volatile {operand.name}",
            "CUDA declares its atomics for plain pointers only. They always go to memory, "
            "so nothing is lost by "
            "casting, and the variable can stay volatile for the reads that poll it.",
            f"Pass {cast}.",
            context.rewriter.replace_all((first, cast)) if first and not first.is_in_template else [],
        )
    if use.api == "opencl" and operand.space is None and use.mismatched and use.type in function.types:
        return Diagnosis(
            f"{use.name} works on global and local memory only",
            "A variable or pointer with no address space is private to its work-item.",
            "Declare the data, and each pointer on the way to it, __global or __local.",
        )
    return None


def _of_message(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    return Diagnosis(
        "An atomic works on global and shared memory only",
        "“Local memory” is the compiler's name for a thread's own variables, which no other thread sees.",
        "Declare the variable `__shared__` or `__device__`, or pass a pointer to global memory.",
    )


CAUSE = Cause(
    "atomic-pointer",
    "An atomic on a volatile pointer in CUDA, on const or private data, or on a value instead of its address",
    of_use=_of_use,
    wording=r"atomic on local memory",
    of_message=_of_message,
)
