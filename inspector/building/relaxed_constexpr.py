"""Calls that NVRTC accepts and nvcc refuses, so that a build here does not promise too much."""

import re
from collections.abc import Container, Iterator

from inspector.frontend.symbols import Function
from inspector.frontend.unit import TranslationUnit
from inspector.model.finding import Finding

_LIBRARY = re.compile(r"(?:::)?std::(?:min|max|clamp|numeric_limits<.*>::\w+)(?:<.*>)?")


def host_constexpr_calls(unit: TranslationUnit, built: Container[Function]) -> Iterator[Finding]:
    """In the kernels that were built, and in plain `__device__` functions."""
    # CUDA has a min and a max of its own.
    names = {function.name for function in unit.functions if _is_host_constexpr(function)} - {"min", "max"}
    for function in unit.functions:
        is_compiled = function in built or not function.template_parameters
        if function.is_host or not is_compiled or not any(n in function.syntax.text for n in ("std", *names)):
            continue
        for call in function.syntax.find("call"):
            callee = "".join((call.callee or call).text.split())
            callees = unit.callees(call) if call.name in names else []
            is_own = bool(callees) and all(map(_is_host_constexpr, callees))
            if (is_own or _LIBRARY.fullmatch(callee)) and not call.must_be_constant:
                instead = (
                    "declare it `__host__ __device__`" if is_own else "use CUDA's own min, max or cuda::std"
                )
                yield Finding(
                    code="relaxed-constexpr",
                    severity="warning",
                    file=unit.source.name,
                    message=f"nvcc refuses this call to {callee}, a constexpr host function",
                    explanation="NVRTC built it, but nvcc allows it in device code only when told to.",
                    fix=f"Build with --expt-relaxed-constexpr, or {instead}.",
                    related=[
                        each.name_syntax.span.related(f"{each.name} is declared here") for each in callees
                    ],
                ).at(call.span)


def _is_host_constexpr(function: Function) -> bool:
    return not function.is_device and not function.owner and "constexpr" in function.specifiers
