"""Picks the functions of a file to trace, and makes a trace of each."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.trace import Event, Trace, TraceKind
from inspector.checks.interpreter.interpreter import Interpreter
from inspector.checks.interpreter.program import Program
from inspector.frontend.limits import TooComplex
from inspector.frontend.symbols import Function
from inspector.frontend.unit import TranslationUnit
from inspector.model.errors import Cancelled
from inspector.model.progress import CancelToken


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


def trace_functions(unit: TranslationUnit, token: CancelToken) -> Iterator[Trace | Untraced]:
    """Traces the kernels, then statements outside functions, then the helpers that none of those call."""
    program, fragment = Program(unit, token), unit.fragment
    for kernel in unit.kernels:
        yield _trace(program, "kernel", kernel)
    if fragment and any(node.type != "declaration" for node in _loose(unit)):
        yield _trace(program, "statements", None)
    # A caller stands after what it calls. Tracing it first gives the callee its context.
    for function in reversed(unit.functions):
        is_helper = (fragment or function.is_device) and not (
            function.is_kernel or function in program.called
        )
        if is_helper and function.syntax.origin.file == unit.source.name:
            yield _trace(program, "helper", function)


def trace_kernel(unit: TranslationUnit, kernel: Function) -> Trace | Untraced:
    return _trace(Program(unit, unit.token), "kernel", kernel)


def _loose(unit: TranslationUnit) -> list[Node]:
    """The statements and declarations that stand outside any function, in order."""
    kinds = ("_statement", "declaration", "ERROR", "_loop")
    return [each.node for each in unit.symbols.top_level if each.node.type.endswith(kinds)]


def _trace(program: Program, kind: TraceKind, function: Function | None) -> Trace | Untraced:
    statements = [] if function else _loose(program.unit)
    name, node = (function.name, function.node) if function else ("these statements", statements[0])
    interpreter = Interpreter(program, node)
    graph, assumed = interpreter.graph, interpreter.environment.assumed_indices
    try:
        if function:
            interpreter.inliner.start(function)
        else:
            interpreter.run_all(statements)
        graph.merge([graph.here(), *(replace(j.path, state=graph.state) for j in graph.jumps)], None, node)
        graph.emit(Event("end", node))
        trace = Trace(kind, name, node, graph.values, graph.events, graph.loops, assumed_indices=assumed)
        if function and function.is_kernel:
            _add_launch(trace, function, program.unit)
    except Cancelled:
        raise
    except Exception as error:
        return Untraced(name, node, reason_for(error))
    finally:
        interpreter.close()
    for guard in graph.guards:
        guard.varies = guard.condition.varies | (guard.outer.varies if guard.outer else 0)
    return trace


def _add_launch(trace: Trace, kernel: Function, unit: TranslationUnit) -> None:
    """Sets the block and the number of blocks, where the kernel requires them or all its launches agree."""
    sites = unit.launches_of(kernel)
    grids, blocks = {site.grid for site in sites}, {site.block for site in sites}
    trace.block = unit.required_block(kernel) or (blocks.pop() if len(blocks) == 1 else None)
    trace.block_count = prod(grid) if len(grids) == 1 and (grid := grids.pop()) else None
