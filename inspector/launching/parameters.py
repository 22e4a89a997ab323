"""What a launch can pass for each of a kernel's parameters."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from inspector.frontend.instances import TypedVariable
from inspector.frontend.limits import TooComplex
from inspector.frontend.types import Layout
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Kernel
from inspector.model.errors import InspectorError

_PTX_PARAMETER = re.compile(r"\.param (?:\.align \d+ )?\.[a-z]+(\d+) [^,\[]*(?:\[(\d+)\])?")


@dataclass(frozen=True)
class Parameter:
    name: str
    #: Its type as written: "const float *".
    spelling: str
    #: "local" is an OpenCL `__local` pointer.
    kind: Literal["value", "buffer", "local"]
    #: Of the value, or of one item of the buffer. None where a pointer's items are not known.
    dtype: np.dtype | None = None
    #: Why nothing can be passed for it.
    problem: str | None = None
    enumerators: dict[str, int] = field(default_factory=dict)


def parameters_of(kernel: Kernel, unit: TranslationUnit, ptx: str = "") -> list[Parameter]:
    """With the build's PTX, the compiler has the last word on their number and their sizes."""
    cannot = f"The parameters of {kernel.name} cannot be read"
    try:
        instance = unit.instance_of(kernel) if unit.kernels else None
    except TooComplex as error:
        raise InspectorError(f"{cannot}: {error}.") from error
    if instance is None:
        raise InspectorError(f"{cannot}: {unit.source.name} does not define it.")
    parameters = [_parameter(declared, unit) for declared in instance.parameters]
    sizes = compiled_sizes(ptx, kernel.symbol or kernel.name)
    if sizes is None or any(parameter.problem for parameter in parameters):
        return parameters
    if len(sizes) != len(parameters):
        raise InspectorError(f"{cannot}: the compiler finds {len(sizes)}, and we find {len(parameters)}.")
    return [
        replace(parameter, problem=f"the compiler gives it {size:,} bytes, and we work out {layout.size:,}")
        if (layout := declared.layout) and parameter.kind == "value" and layout.size != size
        else parameter
        for parameter, declared, size in zip(parameters, instance.parameters, sizes, strict=True)
    ]


def compiled_sizes(ptx: str, symbol: str) -> list[int] | None:
    """The bytes of each parameter, or None where the PTX has no such kernel."""
    entry = re.search(rf"\.entry {re.escape(symbol)}\s*\(([^)]*)\)", ptx)
    return entry and [int(bits) // 8 * int(count or 1) for bits, count in _PTX_PARAMETER.findall(entry[1])]


def _parameter(declared: TypedVariable, unit: TranslationUnit) -> Parameter:
    name, spelling, type, layout = declared.name, declared.spelling, declared.type, declared.layout
    if layout is None:
        return Parameter(name, spelling, "value", problem=declared.problem)
    if not type.is_pointer:
        problem = "it holds a pointer, which would point nowhere" if layout.holds_pointer else None
        return Parameter(name, spelling, "value", dtype_of(layout), problem, unit.enumerators_of(type))
    if type.inner.is_pointer:
        return Parameter(name, spelling, "buffer", problem="it points to pointers, which would point nowhere")
    item = unit.layout_of(type.inner)
    return Parameter(
        name, spelling, "local" if type.space == "shared" else "buffer", dtype_of(item) if item else None
    )


def dtype_of(layout: Layout) -> np.dtype:
    if layout.scalar:
        return np.dtype(layout.scalar)
    if layout.element:
        item = dtype_of(layout.element)
        return np.dtype((item.base, (layout.size // layout.element.size, *item.shape)))
    return np.dtype(
        {
            "names": [member.name or f"unnamed{index}" for index, member in enumerate(layout.members)],
            "formats": [dtype_of(member.layout) for member in layout.members],
            "offsets": [member.offset for member in layout.members],
            "itemsize": layout.size,
        }
    )
