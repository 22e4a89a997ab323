"""More shared memory, constant memory or parameters than a kernel can be built with."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from inspector.binaries.demangle import demangle
from inspector.explain.causes.cause import Cause, Diagnosis
from inspector.explain.context import Context
from inspector.frontend.symbols import Function
from inspector.frontend.types import Bindings
from inspector.hardware import architectures
from inspector.model.build import Kernel
from inspector.model.finding import Finding, RelatedPlace, Span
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
    #: None where its layout is not known.
    size: int | None
    span: Span
    function: Function | None


def _number(digits: str | None) -> int:
    return int(digits, 16 if digits.startswith("0x") else 10) if digits else 0


def _arrays(context: Context, space: str, bound: Bindings | None = None) -> list[_Array]:
    """The largest first."""
    unit, found = context.unit, []
    for variable in unit.variables:
        if unit.space_of(variable) == space and "extern" not in variable.specifiers:
            layout = unit.layout_of(unit.type_of(variable, bound))
            size = layout.size if layout else None
            found.append(_Array(variable.name, size, variable.syntax.span, unit.function_at(variable.syntax)))
    return sorted(found, key=lambda array: -(array.size or 1 << 62))


def _others(arrays: list[_Array]) -> list[RelatedPlace]:
    return [
        array.span.related(f"{array.name} takes {array.size:,} bytes") for array in arrays[1:4] if array.size
    ]


def _sizes(arrays: list[_Array]) -> str:
    known = [f"{array.name} takes {array.size:,}" for array in arrays[:4] if array.size]
    return f" Of that, {', '.join(known)}." if known and len(arrays) > 1 else ""


def _shared_why(kernel: str, used: int, limit: int, arrays: list[_Array], context: Context) -> Diagnosis:
    words, target = WORDS[context.target.api], context.target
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
        span=arrays[0].span if arrays else None,
        related=_others(arrays),
    )


def _of_shared(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    symbol = match["symbol"] or match["amd_symbol"] or "The kernel"
    kernel = demangle(symbol)
    instance = context.unit.instance_of(Kernel(name=kernel, symbol=symbol))
    arrays = _arrays(context, "shared", instance.bound if instance else None)
    own = [each for each in arrays if instance and each.function is instance.function]
    helpers = [each for each in arrays if not (each.function and each.function.is_kernel)]
    used = _number(match["used"] or match["amd_used"]) + _number(match["system"])
    return _shared_why(kernel, used, _number(match["limit"] or match["amd_limit"]), own or helpers, context)


def _predict_shared(context: Context) -> Iterator[Diagnosis]:
    device = context.target.device
    limit = device.shared_per_block if device else None
    if not limit or not context.unit.mentions(r"__shared__|local\b"):
        return
    arrays = _arrays(context, "shared")
    for kernel in context.unit.kernels:
        own = [array for array in arrays if array.function == kernel and array.size]
        if (used := sum(array.size or 0 for array in own)) > limit:
            yield _shared_why(kernel.name, used, limit, own, context)


def _constant_why(used: int, limit: int, arrays: list[_Array]) -> Diagnosis:
    return Diagnosis(
        f"The file declares {used:,} bytes of constant memory",
        f"All its constant data together may take {limit:,} bytes ({format_bytes(limit)}).{_sizes(arrays)}",
        f"Move {arrays[0].name if arrays else 'the largest table'} to global memory, "
        "and pass it as a const pointer: "
        "such reads are cached too.",
        span=arrays[0].span if arrays else None,
        related=_others(arrays),
    )


def _of_constant(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
    return _constant_why(_number(match["used"]), _number(match["limit"]), _arrays(context, "constant"))


def _predict_constant(context: Context) -> Iterator[Diagnosis]:
    device = context.target.device
    if device and device.constant_memory and context.unit.mentions(r"constant"):
        arrays = [array for array in _arrays(context, "constant") if array.size]
        if (used := sum(array.size or 0 for array in arrays)) > device.constant_memory:
            yield _constant_why(used, device.constant_memory, arrays)


def _of_parameters(match: re.Match[str], finding: Finding, context: Context) -> Diagnosis:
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
