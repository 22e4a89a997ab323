"""Arguments for a kernel that nobody has given any, chosen so that a mistake in it can show."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass

from inspector.checks.analysis import Analysis
from inspector.checks.facts.trace import Trace
from inspector.checks.indexing import Indexing
from inspector.fit.proposal import ProposedLaunch
from inspector.frontend.lexical import words_in
from inspector.frontend.symbols import Variable
from inspector.frontend.unit import TranslationUnit
from inspector.launching import shapes
from inspector.launching.parameters import Parameter, parameters_of
from inspector.launching.values import example_for
from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape

#: Several blocks, of which the last is not full.
_LENGTH = 1000
#: Several tiles along each axis, and quick to simulate even where the work is cubic.
_SIDE = 64
#: For any other integer, such as a number of rounds.
_SMALL = 8


@dataclass(frozen=True)
class Suggestions:
    #: The parameters, each followed by its pointers, and then the variables that the kernel uses.
    inputs: list[Parameter]
    #: By the inputs' names. One that is left out needs no value.
    texts: dict[str, str]

    def with_typed(self, typed: Mapping[str, str]) -> dict[str, str]:
        """What was typed for a name that the kernel no longer has is passed over."""
        names = tuple(f"{each.name}." for each in self.inputs)
        own = {key: text for key, text in typed.items() if f"{key}.".startswith(names)}
        return self.texts | own


def suggest(analysis: Analysis, device: Device, kernel: Kernel, asked: LaunchShape) -> Suggestions:
    """It reads only the source, so it needs no build of its own."""
    trace, proposal = analysis.trace_of(kernel), ProposedLaunch(kernel, device, asked)
    inputs = [each for top in parameters_of(kernel, analysis.unit) for each in top.with_pointers()]
    scalars = {each.name: _LENGTH for each in inputs if each.kind == "value"}
    indexing, block = Indexing(trace, {}) if trace else None, proposal.shape.block
    with contextlib.suppress(InspectorError):
        block = shapes.choose_block(proposal, indexing)
    size = _size(indexing, LaunchShape(block=block, grid=asked.grid))
    sizing = (
        Indexing(trace, scalars).sizing_arguments() if trace and indexing and indexing.block_axes else scalars
    )
    texts = {}
    for each in (each for each in inputs if not each.problem and each.kind != "local"):
        if each.kind == "value":
            texts[each.name] = example_for(each, size if each.name in sizing else _SMALL)
        else:
            fill = _fill(each, trace)
            texts[each.name] = (
                f"{fill}:{min(size, _LENGTH)}x{min(size, _LENGTH)}" if each.kind == "rows" else fill
            )
    variables = (
        _variables(analysis.unit, kernel, {each.name for each in inputs}) if device.api == "cuda" else []
    )
    return Suggestions([*inputs, *variables], texts)


def _size(indexing: Indexing | None, shape: LaunchShape) -> int:
    """For an integer that bounds an index. It is never more than a launch that was asked for can cover."""
    block = shape.block or (_SIDE, 1, 1)
    is_flat = indexing is not None and not any([*indexing.thread_axes, *indexing.block_axes])
    if indexing is None or not indexing.block_axes:
        return block[0]
    if shape.grid:
        return min(shape.grid[axis] * block[axis] for axis in indexing.block_axes)
    return _LENGTH if is_flat else _SIDE


def _fill(parameter: Parameter, trace: Trace | None) -> str:
    """Data is random. Results, counters and locks start at zero. Bytes take every value, of both signs."""
    accesses = [each for each in (trace.accesses if trace else ()) if each.memory.name == parameter.name]
    is_read = any(each.only_reads and each.place.varies for each in accesses)
    is_shared = any(each.atomic or each.place.type.volatile for each in accesses)
    if is_shared or not (parameter.is_const or is_read) or parameter.pointers:
        return "zeros"
    return "range" if parameter.dtype is not None and parameter.dtype.itemsize == 1 else "random"


def _variables(unit: TranslationUnit, kernel: Kernel, hidden: set[str]) -> list[Parameter]:
    """Those that the kernel names, or the functions that it calls."""
    instance = unit.instance_of(kernel)
    functions = [instance.function] if instance else []
    for function in functions:
        called = (callee for call in function.syntax.find("call") for callee in unit.callees(call))
        functions += [callee for callee in dict.fromkeys(called) if callee not in functions]
    words = words_in("\n".join(function.syntax.text for function in functions)) - hidden
    named = (each for word in words for each in unit.declared(word) if isinstance(each, Variable))
    found = sorted(
        (each for each in named if unit.space_of(each) in ("global", "constant")),
        key=lambda v: v.syntax.start,
    )
    return list({each.name: Parameter(each.name, each.spelling, "variable") for each in found}.values())
