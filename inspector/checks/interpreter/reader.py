"""Picks the functions of a file to trace, and makes a trace of each."""

import re
from collections.abc import Callable, Iterator
from math import prod
from typing import NamedTuple

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.trace import Event, Trace, TraceKind
from inspector.checks.interpreter.interpreter import Interpreter
from inspector.checks.interpreter.program import Function, Program
from inspector.checks.interpreter.types import Types
from inspector.frontend import walk
from inspector.frontend.limits import TooComplex
from inspector.model.launch import Dimensions


class Untraced(NamedTuple):
    """A function that the interpreter gave up on."""

    name: str
    node: Node
    reason: str


def reason_for(error: Exception) -> str:
    """Says why a function was given up on. A fault of ours must not cost the user the whole build."""
    if isinstance(error, TooComplex):
        return str(error)
    if isinstance(error, RecursionError):
        return "its code nests too deeply"
    return f"of a fault in Kernel Inspector ({error!r})"


def trace_functions(
    program: Program, fragment: bool, in_main_file: Callable[[Node], bool]
) -> Iterator[Trace | Untraced]:
    """Traces the kernels, then statements outside functions, then the helpers that none of those call."""
    functions = [function for overloads in program.functions.values() for function in overloads]
    functions.sort(key=lambda function: function.node.start_byte)
    launches = _launches(program)
    for function in functions:
        if function.is_kernel:
            yield _trace(program, "kernel", function, launches.get(function.name, []))
    if fragment and any(node.type != "declaration" for node in program.loose):
        yield _trace(program, "statements", None, [])
    # A caller stands after what it calls. Tracing it first gives the callee its context.
    for function in reversed(functions):
        on_device = fragment or program.parsed.api == "opencl" or "__device__" in function.words
        if on_device and not (function.called or function.is_kernel) and in_main_file(function.node):
            yield _trace(program, "helper", function, [])


def _trace(
    program: Program, kind: TraceKind, function: Function | None, launches: list[Node]
) -> Trace | Untraced:
    name, node = (function.name, function.node) if function else ("these statements", program.loose[0])
    interpreter = Interpreter(program, node)
    graph, assumed = interpreter.graph, interpreter.environment.assumed_indices
    try:
        if function:
            interpreter.inliner.start(function)
        else:
            interpreter.run_all(list(program.loose))
        graph.merge([graph.here(), *(replace(j.path, state=graph.state) for j in graph.jumps)], None, node)
        graph.emit(Event("end", node))
        trace = Trace(kind, name, node, graph.values, graph.events, graph.loops, assumed_indices=assumed)
        _add_launch(trace, program, launches)
    except Exception as error:
        return Untraced(name, node, reason_for(error))
    finally:
        interpreter.close()
    for guard in graph.guards:
        guard.varies = guard.condition.varies | (guard.outer.varies if guard.outer else 0)
    return trace


def _launches(program: Program) -> dict[str, list[Node]]:
    """Returns the `<<<…>>>` of each kernel's launches."""
    found: dict[str, list[Node]] = {}
    for match in re.finditer("<<<", program.parsed.text):
        token = program.parsed.root.descendant_for_byte_range(match.start(), match.end())
        syntax = token and token.parent
        if syntax and syntax.type == "kernel_call_syntax" and syntax.parent:
            found.setdefault(walk.callee_name(program.parsed, syntax.parent), []).append(syntax)
    return found


def _add_launch(trace: Trace, program: Program, launches: list[Node]) -> None:
    """Sets the block and the number of blocks, where the kernel requires them or all its launches agree."""
    body = trace.node.child_by_field_name("body")
    head = program.parsed.text[trace.node.start_byte : body.start_byte] if body else ""
    is_required = "reqd_work_group_size" in head
    if not launches and not is_required:
        return
    interpreter = Interpreter(program, trace.node)
    types = interpreter.types
    shapes = [[_dimensions(types, part) for part in walk.operands(launch)[:2]] for launch in launches]
    grids, blocks = ({shape[i] if len(shape) == 2 else None for shape in shapes} for i in (0, 1))
    trace.block = blocks.pop() if len(blocks) == 1 else None
    trace.block_count = prod(grid) if len(grids) == 1 and (grid := grids.pop()) else None
    for part in trace.node.named_children[:-1] if is_required else ():
        for call in walk.descendants(part, "call_expression"):
            if walk.callee_name(program.parsed, call) == "reqd_work_group_size":
                trace.block = _dimensions(types, call)
    interpreter.close()


def _dimensions(types: Types, node: Node) -> Dimensions | None:
    is_list = walk.callee_name(types.program.parsed, node) in ("dim3", "reqd_work_group_size")
    x, y, z, *_ = [*map(types.length, walk.arguments(node) if is_list else [node]), 1, 1, 1]
    return (x, y, z) if x and y and z else None
