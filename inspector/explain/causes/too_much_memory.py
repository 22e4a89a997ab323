"""More shared memory, constant memory or parameters than a kernel can be built with."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from inspector.binaries.demangle import base_name, demangle
from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.code import Code, Place
from inspector.frontend import walk
from inspector.hardware import architectures
from inspector.model.finding import Finding
from inspector.model.units import WORDS, format_bytes

_NUMBER = r"(?:0x[0-9a-fA-F]{1,16}|\d{1,19})"
_FIGURES = (
    rf" \((?P<used>{_NUMBER}) bytes(?: \+ (?P<system>{_NUMBER}) bytes system)?, (?P<limit>{_NUMBER}) max\)"
)
_SHARED = (
    rf"(?:Entry function '(?P<symbol>[\w$]+)' )?uses too much shared data{_FIGURES}"
    r"|local memory \((?P<amd_used>\d{1,19})\) exceeds limit \((?P<amd_limit>\d{1,19})\) in (?:function )?'?"
    r"(?P<amd_symbol>\w+)'?"
)
_CONSTANT = rf"uses too much (?:global )?constant data{_FIGURES}"
_PARAMETERS = (
    r"Formal parameter space overflowed \((?P<used>\d{1,19}) bytes required, max "
    r"(?P<limit>\d{1,19}) bytes allowed\)"
)


class _Array(NamedTuple):
    name: str
    #: None where it depends on a template's arguments.
    size: int | None
    place: Place
    function: Node | None


def _number(digits: str | None) -> int:
    return int(digits, 16 if digits.startswith("0x") else 10) if digits else 0


def _arrays(code: Code, space: str) -> list[_Array]:
    """The largest first."""
    from inspector.frontend.signature_types import Types, UnknownType  # it imports NumPy

    types = Types(code.parsed)
    found = []
    for declaration in code.nodes("declaration"):
        for declarator in declaration.children_by_field_name("declarator"):
            type = code.program.type_of(declaration, declarator, lambda _: 0)
            if (
                type.space != space
                or type.is_pointer
                or "extern" in walk.specifiers(code.parsed, declaration)
            ):
                continue
            try:
                size: int | None = types.of(declaration, declarator, {}).dtype.itemsize
            except UnknownType:
                size = None
            name = code.parsed.text_of(walk.declared_name(declarator))
            function = walk.enclosing(declaration, "function_definition")
            found.append(_Array(name, size, code.place(declaration), function))
    return sorted(found, key=lambda array: -(array.size or 1 << 62))


def _sizes(arrays: list[_Array]) -> str:
    known = [f"{array.name} takes {array.size:,}" for array in arrays[:4] if array.size]
    return f" Of that, {', '.join(known)}." if known and len(arrays) > 1 else ""


def _shared_why(kernel: str, used: int, limit: int, arrays: list[_Array], code: Code) -> Diagnosis:
    words, target = WORDS[code.source.api], code.target
    because = f"A {words.block} may declare at most {limit:,} bytes ({format_bytes(limit)})"
    because += (
        " statically, on any architecture."
        if target.api == "cuda" and limit == 48 << 10
        else f" on {target.name}."
    )
    fix = f"Save {used - limit:,} bytes with a smaller tile or a narrower type."
    architecture = architectures.of(target.device) if target.device else None
    most = architecture.shared_per_block_opt_in if architecture else None
    if target.api == "cuda" and limit == 48 << 10 and (most is None or used <= most):
        fix += (
            " Or make it dynamic (extern __shared__), and opt in with cudaFuncSetAttribute and "
            "cudaFuncAttributeMaxDynamicSharedMemorySize"
        )
        fix += f": {target.name} then allows {most:,} bytes." if most else ", on sm_70 and later."
    return Diagnosis(
        f"{kernel} declares {used:,} bytes of {words.shared} memory",
        because + _sizes(arrays),
        fix,
        place=arrays[0].place if arrays else None,
    )


def _of_shared(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis:
    kernel = demangle(match["symbol"] or match["amd_symbol"] or "The kernel")
    arrays = _arrays(code, "shared")
    own = [each for each in arrays if _name_of(each.function, code) == base_name(kernel).rpartition("::")[2]]
    helpers = [each for each in arrays if not (each.function and walk.is_kernel(code.parsed, each.function))]
    used = _number(match["used"] or match["amd_used"]) + _number(match["system"])
    return _shared_why(kernel, used, _number(match["limit"] or match["amd_limit"]), own or helpers, code)


def _name_of(function: Node | None, code: Code) -> str:
    return code.parsed.text_of(function and walk.declared_name(function))


def _predict_shared(code: Code) -> Iterator[Diagnosis]:
    device = code.target.device
    limit = device.shared_per_block if device else None
    if not limit or not code.mentions(r"__shared__|local\b"):
        return
    arrays = _arrays(code, "shared")
    for kernel in walk.kernels(code.parsed):
        own = [array for array in arrays if array.function == kernel and array.size]
        if (used := sum(array.size or 0 for array in own)) > limit:
            yield _shared_why(_name_of(kernel, code), used, limit, own, code)


def _constant_why(used: int, limit: int, arrays: list[_Array]) -> Diagnosis:
    return Diagnosis(
        f"The file declares {used:,} bytes of constant memory",
        f"All its constant data together may take {limit:,} bytes ({format_bytes(limit)}).{_sizes(arrays)}",
        f"Move {arrays[0].name if arrays else 'the largest table'} to global memory, "
        "and pass it as a const pointer: "
        "such reads are cached too.",
        place=arrays[0].place if arrays else None,
    )


def _of_constant(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis:
    return _constant_why(_number(match["used"]), _number(match["limit"]), _arrays(code, "constant"))


def _predict_constant(code: Code) -> Iterator[Diagnosis]:
    device = code.target.device
    if device and device.constant_memory and code.mentions(r"constant"):
        arrays = [array for array in _arrays(code, "constant") if array.size]
        if (used := sum(array.size or 0 for array in arrays)) > device.constant_memory:
            yield _constant_why(used, device.constant_memory, arrays)


def _of_parameters(match: re.Match[str], finding: Finding, code: Code) -> Diagnosis:
    return Diagnosis(
        f"The kernel's parameters take {int(match['used']):,} bytes",
        f"They are copied into constant memory at each launch, and may take {int(match['limit']):,} bytes.",
        "Put the large struct or array in device memory, and pass a pointer to it.",
    )


SHARED = Cause(
    "too-much-shared",
    "More static shared or `__local` memory than a block may declare",
    wording=_SHARED,
    of_message=_of_shared,
    predict=_predict_shared,
    by_device=True,
)
CONSTANT = Cause(
    "too-much-constant",
    "More constant memory than a file may declare",
    wording=_CONSTANT,
    of_message=_of_constant,
    predict=_predict_constant,
    by_device=True,
)
PARAMETERS = Cause(
    "too-many-parameter-bytes",
    "Parameters that are too large to pass by value",
    wording=_PARAMETERS,
    of_message=_of_parameters,
)
