"""An atomic on a type that has none."""

import re
import sys

from inspector.explain.causes.cause import Cause, Diagnosis, architecture_flag
from inspector.explain.causes.swap_loop import swap_loop_edits
from inspector.explain.context import Context
from inspector.explain.uses import Use
from inspector.frontend.symbols import Enumeration
from inspector.hardware import capabilities
from inspector.hardware.capabilities import AtomicFunction
from inspector.model.finding import Edit, Finding
from inspector.model.units import listed

_LANGUAGE_TYPE = re.compile(
    r"(?:(?:un)?signed ?)?(?:u?(?:char|short|int|long(?: ?long)?)|float|double|bool|half)?(?: int)?"
    r"(?:[2348]|16)?"
    r"|u?int\d+_t|size_t|ptrdiff_t|__half2?|__nv_bfloat162?"
)
_WIDE = re.compile(r"(?:(?:un)?signed )?long(?: long)?(?: int)?|u?int64_t|size_t|ptrdiff_t")
_NARROW = re.compile(r"(?:(?:un)?signed )?u?(?:char|short)(?: int)?|bool|u?int(?:8|16)_t")
_FLOATS = {"float", "double", "half", "half2", "bfloat16", "bfloat162"}

STRUCT_CURE = (
    "If it fits in 8 bytes, pack it into one 64-bit word and update that with a compare-and-swap loop. "
    "Otherwise guard it with a lock, with a fence after taking it and before releasing it."
)


def _of_use(use: Use, context: Context) -> Diagnosis | None:
    function, operand = use.function, use.operand
    if function and operand is None and use.mismatched:
        return Diagnosis(
            f"{use.name} has no form for these arguments",
            f"It takes a pointer to {listed(_forms(use, function), 'or')}, "
            + ("that is neither volatile nor const." if use.api == "cuda" else "in global or local memory."),
            "Check the type of the first argument. For any other, "
            "write the update as a compare-and-swap loop.",
        )
    if function and operand and operand.depth == 2 and use.mismatched:
        return _on_pointer(use)
    if function is None or operand is None or operand.depth != 1 or not operand.name:
        return None
    if use.api == "opencl" and bool(operand.atomic) != (function.family == "c11"):
        return _wrong_family(use)
    if use.type in function.types:
        return _wrong_memory(use)
    is_record = operand.record is not None
    if not (use.mismatched or is_record or _LANGUAGE_TYPE.fullmatch(operand.name)):
        return None
    if (
        is_record
        and not use.mismatched
        and "b128" in function.types
        and (context.target.architecture or 90) >= 90
    ):
        return None  # it may be one of the aligned 16-byte structs that sm_90 swaps
    if use.api == "opencl" and operand.name in ("size_t", "ptrdiff_t"):
        return None  # as wide as the device's addresses
    takes = listed(_forms(use, function))
    why = Diagnosis(
        f"{use.name} has no form for {'the struct ' if is_record else ''}{operand.name}",
        f"It takes {takes}{', on every architecture' if use.api == 'cuda' and 'sm_' not in takes else ''}.",
        "Use one of those types, or write the update as a compare-and-swap loop.",
    )
    return _cured(why, use, context, is_record)


def _on_pointer(use: Use) -> Diagnosis:
    word = "unsigned long long" if use.api == "cuda" else "ulong"
    return Diagnosis(
        f"{use.name} has no form for a pointer",
        "Its first argument is the address of a pointer, and atomics take numbers only.",
        f"To change the pointer itself, cast its address to {word} * and the values to {word}, or keep an "
        "index instead. To change what it points to, pass the pointer and not its address.",
    )


def _forms(use: Use, function: AtomicFunction) -> list[str]:
    implied = "float4" if "b128" in function.types else None
    return [_with_need(use, type) for type in function.types if type != implied]


def _with_need(use: Use, type: str) -> str:
    need = capabilities.need_of(use.name, use.api, type=type)
    newer = need and need.architecture and need.architecture > 50
    return capabilities.c_type(type, use.api) + (f" (sm_{need.architecture})" if need and newer else "")


def _cured(why: Diagnosis, use: Use, context: Context, is_record: bool) -> Diagnosis:
    function, operand = use.function, use.operand
    assert function
    assert operand
    swap = "atomicCAS" if use.api == "cuda" else "atom_cmpxchg" if use.type == "double" else "atomic_cmpxchg"
    if is_record:
        because = f"{why.because} An atomic changes one word, and never several members together."
        fix = STRUCT_CURE
        if use.api == "cuda" and "b128" in function.types:
            fix += f" One of 16 bytes with alignas(16) works as it is with {architecture_flag(90)}."
        return why._replace(because=because, fix=fix, demo="struct-update")
    if use.type in _FLOATS:
        fix = f"Build it from a loop around {swap} on the value's bits."
        if function.operation in ("min", "max"):
            fix += " Values that are never negative order as their bits do, "
            fix += f"so {use.name} on integers works too."
        if function.operation == "sub" and use.api == "cuda":
            fix = f"Call atomicAdd with the value negated, or build it from a loop around {swap}."
        if function.operation == "cas":
            fix = "Compare and swap the value's bits, as an integer of the same size."
        return why._replace(fix=fix, edits=swap_loop_edits(use, context), demo="float-sum")
    if use.api == "opencl" and use.type in ("int64", "uint64"):
        return _as_atom(why, use, context)
    if use.api == "cuda" and (_WIDE.fullmatch(operand.name) or use.type == "int32"):
        return _as_unsigned(why, use, context)
    if _NARROW.fullmatch(operand.name):
        return why._replace(
            fix=f"Make it an int, or update the 32-bit word around it with {swap}, a shift and a mask."
        )
    if operand.name[-1].isdigit() or "complex" in operand.name.lower():
        return why._replace(fix="Update each component with an atomic of its own. " + STRUCT_CURE)
    if isinstance(operand.symbol, Enumeration):
        return why._replace(fix="Keep it as an int, and cast the enumerators.")
    if use.syntax is None and use.api == "cuda" and not _LANGUAGE_TYPE.fullmatch(operand.name):
        return why._replace(
            headline=f"{why.headline} in that build",
            because=f"{why.because} The message does not say what {operand.name} stands for.",
            fix="If it is another name for one of those, build for the architecture in brackets or a later "
            "one. If it is a class, such as PyTorch's Half, cast the pointer to the type that it wraps.",
        )
    return why


def _as_atom(why: Diagnosis, use: Use, context: Context) -> Diagnosis:
    name = use.name.replace("atomic_", "atom_")
    need = capabilities.need_of(name, "opencl", type=use.type)
    assert need
    extension, device = need.extensions[0], context.target.device
    because = (
        f"The atomic_ functions of OpenCL C 1.x are 32-bit only. The 64-bit form, which {extension} adds, "
        f"is spelt {name}."
    )
    if device and capabilities.has_extension(device, extension) is False:
        return why._replace(because=f"{because} {context.target.name} lacks it.", fix="Use a 32-bit value.")
    pragma = f"#pragma OPENCL EXTENSION {extension} : enable"
    edits = context.rewriter.replace_all((use.syntax, name)) if use.syntax else []
    if context.unit.mentions(rf"EXTENSION\s+{extension}"):
        return why._replace(because=because, fix=f"Call {name}.", edits=edits)
    edits = edits and [context.at_top(edits[0].file, pragma), *edits]
    return why._replace(because=because, fix=f"Call {name}, and add {pragma}.", edits=edits)


def _as_unsigned(why: Diagnosis, use: Use, context: Context) -> Diagnosis:
    function, operand = use.function, use.operand
    assert function
    assert operand
    signed = not operand.name.startswith(("u", "size_t"))
    if function.operation in ("inc", "dec"):
        return why._replace(fix="Make the counter an unsigned int, or call atomicAdd with 1 or -1.")
    word = "long long" if signed and function.operation in ("min", "max") else "unsigned long long"
    if use.type == "int64" or (signed and word != "long long"):
        because = (
            "There is no signed 64-bit form, but in two's complement the unsigned one gives the same bits."
        )
    else:
        because = f"On 64-bit Linux, {operand.name} is as wide as {word}, but C++ keeps the two types apart."
    negate = function.operation == "sub"
    name = use.name.replace("Sub", "Add")
    fix = f"Cast the pointer to {word} * and the value to {word}" + (
        f", and call {name} with it negated." if negate else "."
    )
    if negate:
        because = "There is no 64-bit subtraction, but adding the negated value gives the same bits."
    return why._replace(
        because=f"{why.because} {because}", fix=fix, edits=_with_casts(use, context, name, word)
    )


def _with_casts(use: Use, context: Context, name: str, word: str) -> list[Edit]:
    """None where the cast would compile and be wrong: in a template, or on Windows's 32-bit long."""
    if not (use.call and use.operand and use.arguments) or use.call.is_in_template:
        return []
    if sys.platform == "win32" and use.operand.name.split().count("long") == 1:
        return []
    address, *values = (argument.written for argument in use.arguments)
    sign = "-" if name != use.name else ""
    cast = [f"reinterpret_cast<{word} *>({address})", *(f"{sign}static_cast<{word}>({v})" for v in values)]
    call = f"{name}({', '.join(cast)})"
    return context.rewriter.replace_all(
        (use.call, call if use.call.is_discarded else f"static_cast<{use.operand.name}>({call})")
    )


def _wrong_family(use: Use) -> Diagnosis | None:
    operand = use.operand
    assert operand
    if use.type is None or use.syntax is None:
        return None
    if operand.atomic:
        return Diagnosis(
            f"{use.name} does not take the C11 type atomic_{operand.name}",
            "It is one of OpenCL C 1.x's atomics, which work on plain volatile integers.",
            "Call the C11 function, such as atomic_fetch_add or atomic_exchange.",
            severity="warning",
        )
    return Diagnosis(
        f"{use.name} takes an atomic type, and is given a plain {operand.name}",
        "The C11-style functions work on atomic_int and its kin only.",
        f"Declare the data as atomic_{operand.name}, which has the same size, "
        "or call OpenCL C 1.2's atomics.",
        severity="warning",
    )


def _wrong_memory(use: Use) -> Diagnosis | None:
    if not use.memory or capabilities.need_of(use.name, use.api, type=use.type, memory=use.memory):
        return None
    return Diagnosis(
        f"{use.name} on {use.type} works in global memory only",
        "This data is in shared memory.",
        "Update each component with an atomic of its own.",
    )


def _of_reduction(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    return Diagnosis(
        f"{match[1]} takes 32-bit integers only",
        "The hardware reduces no other type across a warp.",
        "Reduce with __shfl_xor_sync in a loop.",
    )


CAUSE = Cause(
    "atomic-type",
    "An atomic on a type that has none, such as a float maximum or a struct",
    of_use=_of_use,
    wording=r'instance of overloaded function "(__reduce_\w+_sync)" matches',
    of_message=_of_reduction,
)
