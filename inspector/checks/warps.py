"""Which votes and shuffles every lane of a warp is known to reach, so that a full mask is right for them."""

from inspector.checks.facts.threads import WARP_SIZE, Threads
from inspector.checks.facts.trace import Event, Trace
from inspector.checks.facts.uniformity import (
    THREAD,
    THREAD_X,
    UNKNOWN,
)
from inspector.checks.facts.values import MIRRORED, Value, leaf_conditions
from inspector.checks.interpreter.reader import Untraced
from inspector.checks.interpreter.syntax import Syntax


def reached_by_whole_warps(traces: list[Trace | Untraced]) -> set[Syntax]:
    """Finds the calls with no mask that whole warps reach in every use."""
    whole: dict[Syntax, bool] = {}
    for trace in traces:
        if not isinstance(trace, Trace):
            return set()  # It may call any of them.
        threads = Threads(trace, trace.block, trace.block_count)
        for call in (event for event in trace.events if event.kind == "unmasked"):
            # Nothing is known of the callers of a helper that no kernel here calls.
            is_whole = trace.kind == "kernel" and _is_converged(call, trace, threads)
            whole[call.node] = whole.get(call.node, True) and is_whole
    return {call for call, is_whole in whole.items() if is_whole}


def _is_converged(call: Event, trace: Trace, threads: Threads) -> bool:
    if trace.block and (trace.block[0] * trace.block[1] * trace.block[2]) % WARP_SIZE:
        return False
    conditions = [guard.condition for guard in call.guards()]
    conditions += [exit.condition for loop in call.loops() for exit in loop.exits]
    # A warp is 32 consecutive values of threadIdx.x only if the block's rows are whole warps.
    has_whole_rows = trace.block[0] % WARP_SIZE == 0 if trace.block else threads.axes & THREAD == THREAD_X
    return all(
        not test.varies & UNKNOWN
        and (not threads.is_divergent(test) or (has_whole_rows and _is_per_warp(test)))
        for condition in conditions
        for test in leaf_conditions(condition)
    )


def _is_per_warp(value: Value) -> bool:
    """Returns whether threadIdx.x counts only as `threadIdx.x / 32` or as in `threadIdx.x < 64`."""
    if not value.varies & THREAD:
        return True
    if len(value.args) == 2:
        op, (index, number) = value.op, value.args
        if number.op == "thread_idx" and op in MIRRORED:
            op, index, number = MIRRORED[op], number, index
        if index.op == "thread_idx" and index.number == 0 and number.op == "const":
            n = number.number
            step = {"/": n, ">>": 1 << n % 32, "<": n, ">=": n, "<=": n + 1, ">": n + 1}.get(op, 1)
            return step % WARP_SIZE == 0
    is_formula = value.op in MIRRORED or value.op in ("+", "-", "*", "/", "%", "&", ">>", "<<")
    return is_formula and value.depth <= 8 and all(map(_is_per_warp, value.args))
