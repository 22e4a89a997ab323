"""A kernel's parameters, read from its source."""

import platform
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from tree_sitter import Node

from inspector.binaries.demangle import base_name
from inspector.frontend import walk
from inspector.frontend.limits import TooComplex
from inspector.frontend.parse import Parsed, parse
from inspector.frontend.preprocess import Expanded, preprocess
from inspector.frontend.signature_types import Bindings, Types, UnknownType, text_of
from inspector.frontend.target import Target
from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.source import Source

#: Words that the grammar stumbles over, as macros.
_PLAIN = {
    "__align__(n)": "__attribute__((aligned(n)))",
    "__grid_constant__": "",
    "__launch_bounds__(...)": "",
}
_PACK = re.compile(r"\bpragma[ \t]+pack\b")
_NOISE = re.compile(r"\b(?:__restrict__|__restrict|restrict)\b")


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


def parameters_of(
    kernel: Kernel, source: Source, device: Device, options: Sequence[str] = ()
) -> list[Parameter]:
    try:
        expanded = preprocess(source, {**Target(source.api, device, options).predefined(), **_PLAIN}, options)
    except TooComplex as error:
        raise InspectorError(f"The parameters of {kernel.name} cannot be read: {error}.") from error
    parsed = parse(expanded.text, source.api)
    function = _definition(kernel, source, expanded, parsed)
    windows = sys.platform == "win32" and device.machine == platform.node()
    packs = any(_PACK.search(text) for text in (source.text, *source.headers.values()))
    types = Types(parsed, windows=windows, may_be_packed=packs)
    instance = Parsed(f"{kernel.name.replace('(anonymous namespace)::', '')} x;", "cuda")
    lists = list(walk.descendants(instance.root, "template_argument_list"))
    bound = types.bind(function.parent, walk.operands(lists[0]) if lists else [], {})
    declared = [node for node in walk.parameters(function) if text_of(node) != "void"]
    return [_parameter(node, index, parsed, types, bound) for index, node in enumerate(declared)]


def _definition(kernel: Kernel, source: Source, expanded: Expanded, parsed: Parsed) -> Node:
    """Of several kernels with one name, the one that is defined where the build says."""

    def distance(function: Node) -> tuple[bool, int]:
        name = walk.declared_name(function) or function
        origin = expanded.origin(name.start_byte, name.end_byte)
        line = expanded.lines(origin.file).position(origin.start)[0]
        return origin.file != (kernel.file or source.name), abs(line - (kernel.line or line))

    named = [
        function
        for function in walk.kernels(parsed)
        if base_name(text_of(walk.declared_name(function))) == base_name(kernel.name)
    ]
    if not named:
        raise InspectorError(
            f"The parameters of {kernel.name} cannot be read: {source.name} does not define it."
        )
    return min(named, key=distance)


def _parameter(node: Node, index: int, parsed: Parsed, types: Types, bound: Bindings) -> Parameter:
    declarator = node.child_by_field_name("declarator")
    named = walk.declared_name(declarator) if declarator else None
    name = text_of(named) or f"arg{index}"
    qualifiers = parsed.qualifiers_of(node)
    start = min([node.start_byte, *(qualifier.start for qualifier in qualifiers)])
    end = declarator.end_byte if declarator else node.end_byte
    written = (
        parsed.text[start : named.start_byte] + parsed.text[named.end_byte : end]
        if named
        else parsed.text[start:end]
    )
    spelling = " ".join(_NOISE.sub("", written).split())
    try:
        if "variadic" in node.type:
            raise UnknownType("it is a parameter pack")
        found = types.of(node, declarator, bound, decay=True)
    except UnknownType as error:
        return Parameter(name, spelling, "value", problem=str(error))
    if not found.is_pointer:
        problem = "it holds a pointer, which would point nowhere" if found.holds_pointer else None
        return Parameter(name, spelling, "value", found.dtype, problem, types.values_of(found))
    if found.target and found.target.is_pointer:
        return Parameter(name, spelling, "buffer", problem="it points to pointers, which would point nowhere")
    local = any(qualifier.word == "local" for qualifier in qualifiers)
    return Parameter(
        name, spelling, "local" if local else "buffer", found.target.dtype if found.target else None
    )
