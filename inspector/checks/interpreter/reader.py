"""Finds where reading starts in a file, and gives a trace for each start."""

import re
from collections.abc import Callable, Iterator
from math import prod
from typing import Literal, NamedTuple

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import Memory, Place, Type
from inspector.checks.facts.trace import Event, Trace
from inspector.checks.facts.values import UNKNOWN
from inspector.checks.interpreter.program import Function, Program
from inspector.checks.interpreter.statements import Statements
from inspector.frontend import walk
from inspector.frontend.limits import TooComplex
from inspector.model.launch import Dimensions


class Untraced(NamedTuple):
    """A function that was too complex to read."""

    name: str
    node: Node
    reason: str


def reason_for(error: Exception) -> str:
    """Why a function was given up on. A fault of ours in one must not cost the user the rest of the build."""
    if isinstance(error, TooComplex):
        return str(error)
    if isinstance(error, RecursionError):
        return "its code nests too deeply"
    return f"of a fault in Kernel Inspector ({error!r})"


def trace_functions(
    program: Program, fragment: bool, is_users: Callable[[Node], bool]
) -> Iterator[Trace | Untraced]:
    """The kernels, then statements outside functions, then the user's helpers that none of those call."""
    functions = sorted(
        (f for group in program.functions.values() for f in group), key=lambda f: f.node.start_byte
    )
    launches = _launches(program)
    for function in functions:
        if function.is_kernel:
            yield _read(
                program, "kernel", function.name, function.node, function, launches.get(function.name, [])
            )
    if fragment and any(node.type != "declaration" for node in program.loose):
        yield _read(program, "statements", "these statements", program.loose[0], None, [])
    # Callers come after what they call, and give it its context.
    for function in reversed(functions):
        on_device = fragment or program.parsed.api == "opencl" or "__device__" in function.words
        if on_device and not (function.called or function.is_kernel) and is_users(function.node):
            yield _read(program, "helper", function.name, function.node, function, [])


def _read(
    program: Program,
    kind: Literal["kernel", "helper", "statements"],
    name: str,
    node: Node,
    function: Function | None,
    launches: list[Node],
) -> Trace | Untraced:
    reader = Statements(program, node)
    try:
        if function:
            _enter(reader, function)
        else:
            reader.run_all(list(program.loose))
        reader.merge(
            [reader.here(), *(replace(jump.path, state=reader.state) for jump in reader.jumps)], None, node
        )
        reader.emit(Event("end", node))
        trace = Trace(kind, name, node, reader.values, reader.events, reader.loops)
        _add_launch(trace, program, launches)
    except Exception as error:
        return Untraced(name, node, reason_for(error))
    for guard in reader.all_guards:
        guard.varies = guard.condition.varies | (guard.outer.varies if guard.outer else 0)
    trace.assumed_indices = reader.assumed_indices
    return trace


def _enter(reader: Statements, function: Function) -> None:
    """A kernel's arguments are the same for every thread. Nothing is known of a helper's."""
    varies = 0 if function.is_kernel else UNKNOWN
    names = reader.blocks[0].names
    listed = function.template and function.template.child_by_field_name("parameters")
    for parameter in walk.operands(listed):
        if name := reader.text_of(walk.declared_name(parameter)):
            names[name] = reader.variable(name, Type(), reader.values.named(name))
    for parameter in function.parameters:
        name, type = reader.program.parameter(parameter, reader.size)
        first = reader.group_of(type.name) or reader.values.named(name, varies)
        names[name] = reader.variable(name, type, first, parameter)
    if function.owner:
        reader.this = Place(Memory("this", "unknown", Type(function.owner)), (), Type(function.owner))
    reader.running.append(function.node)
    reader.run_body(function.node)


def _launches(program: Program) -> dict[str, list[Node]]:
    """The `<<<…>>>` of each kernel's launches."""
    found: dict[str, list[Node]] = {}
    for match in re.finditer("<<<", program.parsed.text):
        token = program.parsed.root.descendant_for_byte_range(match.start(), match.end())
        syntax = token and token.parent
        if syntax and syntax.type == "kernel_call_syntax" and syntax.parent:
            found.setdefault(walk.callee_name(program.parsed, syntax.parent), []).append(syntax)
    return found


def _add_launch(trace: Trace, program: Program, launches: list[Node]) -> None:
    """What the source says of the launch, where all its launches agree."""
    body = trace.node.child_by_field_name("body")
    is_required = (
        body and "reqd_work_group_size" in program.parsed.text[trace.node.start_byte : body.start_byte]
    )
    if not launches and not is_required:
        return
    reader = Statements(program, trace.node)
    shapes = [[_dimensions(reader, part) for part in walk.operands(launch)[:2]] for launch in launches]
    grids, blocks = ({shape[i] if len(shape) == 2 else None for shape in shapes} for i in (0, 1))
    trace.block = blocks.pop() if len(blocks) == 1 else None
    trace.block_count = prod(grid) if len(grids) == 1 and (grid := grids.pop()) else None
    if is_required:
        for part in trace.node.named_children[:-1]:
            for call in walk.descendants(part, "call_expression"):
                if walk.callee_name(reader.program.parsed, call) == "reqd_work_group_size":
                    trace.block = _dimensions(reader, call)


def _dimensions(reader: Statements, node: Node) -> Dimensions | None:
    is_list = walk.callee_name(reader.program.parsed, node) in ("dim3", "reqd_work_group_size")
    x, y, z, *_ = [*map(reader.size, walk.arguments(node) if is_list else [node]), 1, 1, 1]
    return (x, y, z) if x and y and z else None
