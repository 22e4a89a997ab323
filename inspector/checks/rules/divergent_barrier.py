"""A barrier that only some threads of a block reach."""

import re
from collections.abc import Iterator
from math import prod

from inspector.checks import barriers
from inspector.checks.facts.polynomials import Polynomial, difference
from inspector.checks.facts.threads import WARP_SIZE
from inspector.checks.facts.trace import Access, Guard, Loop, Site, Sync
from inspector.checks.facts.uniformity import BLOCK, THREAD, THREAD_AXES, THREAD_X
from inspector.checks.facts.values import (
    INEQUALITIES,
    Value,
    dependencies,
    leaf_conditions,
    strip_casts,
)
from inspector.checks.indexing import AXES
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.model.finding import Edit

_MOST_READS = 32
_AGREED = re.compile(r"__(?:shfl|ballot|any|all|reduce_\w+)(?:_sync)?")
_MOVE_OUT = "Keep the condition around the work, and move the barrier out to where every thread reaches it."
_SAME_TRIPS = "Give every thread the same number of rounds, and test inside the loop whether it has work."
_STAY = "Do not leave early: guard the work with the condition, and let every thread reach the barrier."


def check(facts: KernelFacts) -> Iterator[Report]:
    seen: set[Guard | Loop] = set()
    for barrier in facts.trace.barriers:
        spins = (lock.spin for lock in facts.locks if lock.spin and lock.spins_forever)
        if barrier.scope == "warp" or any(barrier in spin for spin in spins):
            continue
        if guard := facts.threads.divergent_guard(barrier):
            if guard not in seen:
                seen.update((guard, *barrier.loops()))
                yield _report(facts, barrier, Site(guard.node, guard.frame), guard.kind, guard.condition)
            continue
        for loop in (loop for loop in barrier.loops() if loop not in seen):
            seen.add(loop)
            if exit := next((e for e in loop.exits if facts.threads.is_divergent(e.condition)), None):
                kind = "loop" if exit.node == loop.node else "exit"
                yield _report(facts, barrier, Site(exit.node, loop.frame), kind, exit.condition)


def _report(facts: KernelFacts, barrier: Sync, cause: Site, kind: str, tested: Value) -> Report:
    source_text = facts.source_text
    site = barrier.site.at_level_of(cause)
    where = source_text.line(cause.node)
    condition = syntax.condition_of(cause.node)
    test = f"The condition {source_text.quote(condition)}" if condition else "The condition"
    if kind == "exit":
        word = syntax.keyword(cause.node)
        message = f"Some threads skip this barrier, by the `{word}` on {where}"
        why, fix = f"Whether a thread takes that `{word}` differs within a block.", _STAY
    elif kind == "loop":
        message = "This barrier is in a loop that threads go round a different number of times"
        why, fix = f"{test} on {where} differs between the threads of a block.", _SAME_TRIPS
    else:
        message = "This barrier is under a condition that only some threads meet"
        why, fix = f"{test} on {where} differs between the threads of a block.", _MOVE_OUT
    doubt = next((text for is_doubtful, text in _DOUBTS if is_doubtful(facts, tested)), None)
    if kind == "exit" and _ends_the_thread(facts, cause) and not _leaves_work_undone(facts, cause, tested):
        doubt = "nothing shows that another thread reads what the ended ones would have written"
    return Report(
        site,
        message,
        f"{why} Every thread of the block must reach the same barrier. {_outcome(facts, cause)}"
        + (f" This is only a note, since {doubt}." if doubt else ""),
        fix,
        _move_out(facts, barrier, cause) if kind == "branch" and site.node == barrier.node else [],
        "note" if doubt else "warning",
        related={cause.node: "The threads diverge here"},
    )


def _has_checked_size(facts: KernelFacts, tested: Value) -> bool:
    """After `if (n % 32 != 0) __trap();`, a bound of `n` may well be the same for all threads."""
    sizes = {
        part for part in dependencies(tested, through_loads=False) if part.op == "name" and not part.varies
    }
    choices = (part.args[0] for part in dependencies(tested) if part.op == "phi" and not part.varies)
    if any(
        part.op in ("%", "&") and part.args[0] in sizes for each in choices for part in dependencies(each)
    ):
        return True  # It is rounded up where it has a remainder.
    remainders = (value for value in facts.trace.values.all if value.op in ("==", "!=", "!"))
    return any(
        test.args[0].op == "%" and test.args[0].args[0] in sizes and not test.varies for test in remainders
    )


def _is_per_warp(facts: KernelFacts, tested: Value) -> bool:
    """A vote or a broadcast is the same for a whole warp, and a block of unknown size may be one warp."""
    pending, seen = [tested], set[Value]()
    while pending:
        value = pending.pop()
        if value not in seen and value.varies & THREAD and not _AGREED.fullmatch(value.label):
            if not value.args or value.op == "atomic" or len(seen) > 100:
                return False
            seen.add(value)
            pending += value.args
    block = facts.threads.block
    return block is None or prod(block) <= WARP_SIZE


def _is_up_to_the_instance(facts: KernelFacts, tested: Value) -> bool:
    """`threadIdx.y / WARPS == 0` holds for all threads where the launch is made to suit that template."""
    parts = [part for part in dependencies(tested, through_loads=False) if part.op != "const"]
    leaves = [part for part in parts if part.op == "name"]
    is_formula = not tested.varies & ~THREAD and all(part.op != "loop_phi" for part in parts)
    names = facts.source_text.template_parameters(facts.trace.node) if is_formula and leaves else set()
    return facts.threads.block is None and bool(names) and all(leaf.label in names for leaf in leaves)


def _bounds_in(facts: KernelFacts, tested: Value) -> list[tuple[Value, Value]]:
    """Each index with its bound, if nothing but such pairs, as in `i < n`, makes the threads differ."""
    tests = [test for test in leaf_conditions(tested) if facts.threads.is_divergent(test)]
    pairs = [sorted(map(strip_casts, test.args), key=lambda side: not side.varies) for test in tests]
    is_bounded = all(
        test.op in INEQUALITIES and pair[1].op == "name" and not pair[0].varies & ~(THREAD | BLOCK)
        for test, pair in zip(tests, pairs, strict=True)
    )
    return [(index, bound) for index, bound in pairs] if is_bounded else []


def _may_exceed_the_block(facts: KernelFacts, tested: Value) -> bool:
    """In a kernel of many blocks, `threadIdx.x < n` mostly compares with the size of the whole problem."""
    bounds = _bounds_in(facts, tested)
    return bool(bounds and facts.threads.axes & BLOCK) and all(i.op == "thread_idx" for i, _ in bounds)


def _is_launched_in_whole_blocks(facts: KernelFacts, tested: Value) -> bool:
    bounds, block = _bounds_in(facts, tested), facts.threads.block
    return bool(block and bounds) and all(
        (sizes := facts.source_text.launch_arguments(facts.trace.node, bound.label))
        and all(
            size and size % block[axis] == 0
            for size in sizes
            for axis in AXES
            if index.varies & THREAD_X << axis
        )
        for index, bound in bounds
        if block
    )


#: Where one of these holds, the finding rests on a guess about the launch.
_DOUBTS = (
    (_has_checked_size, "the size has been tested for a remainder, so that the threads may agree"),
    (_is_per_warp, "a whole warp agrees, and a block may be one warp"),
    (_is_up_to_the_instance, "the template's arguments may be chosen so that the threads agree"),
    (_may_exceed_the_block, "the threads agree wherever the bound is at least the block's size"),
    (_is_launched_in_whole_blocks, "this file's launches give a multiple of the block's size"),
)


def _ends_the_thread(facts: KernelFacts, cause: Site) -> bool:
    """PTX's `exit` releases a barrier that waits only for ended threads. OpenCL has no such promise."""
    is_outermost = cause.frame.caller is None and facts.trace.kind != "helper"
    return facts.target.is_cuda and syntax.keyword(cause.node) == "return" and is_outermost


def _leaves_work_undone(facts: KernelFacts, cause: Site, tested: Value) -> bool:
    """Whether the threads that return would have gone on to write something for the others."""
    trace = facts.trace
    start = min((jump.index for jump in trace.jumps if jump.node == cause.node), default=0)
    if all(access.only_reads for access in trace.accesses if access.index > start):
        return True  # The work is yet to be written, so nothing shows that it can do without them.
    if any(map(_counts_threads_that_stay, trace.values.all)):
        return False
    loop = trace.events[start].loop
    for event in trace.events[loop.start if loop else start : trace.barriers[-1].index]:
        if event.kind == "opaque" and syntax.is_whole_statement(event.node):
            return True  # It is there for its effect, as an asynchronous copy into a tile is.
        if (
            not isinstance(event, Access)
            or event.only_reads
            or _is_done_by_those_that_stay(facts, event, tested)
        ):
            continue
        reads = [read for read in trace.by_memory[event.memory][-_MOST_READS:] if not read.overwrites]
        if event.memory.escaped or any(_may_read_from_others(read, event, tested) for read in reads):
            return True
    return False


def _counts_threads_that_stay(value: Value) -> bool:
    """With `min(blockDim.x, n - blockIdx.x * blockDim.x)`, a kernel shares its work out among fewer."""
    sides = [strip_casts(each) for each in value.args] if value.label == "min" else []
    return any(each.op == "block_dim" for each in sides) and any(each.varies & BLOCK for each in sides)


def _is_done_by_those_that_stay(facts: KernelFacts, write: Access, tested: Value) -> bool:
    """Any thread can write a cell that all share. A bound on the index ends thread 0 only with its block."""
    if not facts.threads.active(write).is_leader:
        return not write.place.varies
    tests = [test for test in leaf_conditions(tested) if facts.threads.is_divergent(test)]
    return all(test.op in INEQUALITIES for test in tests) and not _reads_own_data(*tests)


def _reads_own_data(*values: Value) -> bool:
    """A size that every thread reads from one cell is as good as an argument."""
    parts = (part for value in values for part in dependencies(value, through_loads=False))
    return any(p.op == "atomic" or (p.op == "load" and p.varies & THREAD) for p in parts)


def _may_read_from_others(read: Access, write: Access, tested: Value) -> bool:
    """Whether a thread that stays may read the cell of one that returned, and not only of one like itself."""
    there, here, axes = read.place, write.place, tested.varies & THREAD_AXES
    if there.indices == here.indices and here.varies & THREAD:
        return False
    if (
        len(there.indices) != len(here.indices)
        or not here.varies & axes
        or _reads_own_data(tested, *here.indices)
    ):
        return True
    gaps = (difference(a, b) for a, b in zip(there.indices, here.indices, strict=True) if b.varies & axes)
    return any(_reaches_higher(gap, axes) for gap in gaps)


def _reaches_higher(gap: Polynomial, axes: int) -> bool:
    """A bound ends the highest threads, so those that look only at lower cells miss nothing."""
    own = [factor for term in gap for factor in term if factor.varies & axes]
    if any(part.op == "loop_phi" and part.varies & axes for factor in own for part in dependencies(factor)):
        return False
    return bool(own) or min(gap.values(), default=0) > 0


def _outcome(facts: KernelFacts, cause: Site) -> str:
    target = facts.target
    if _ends_the_thread(facts, cause):
        return (
            f"{target.name} may let the others through once a thread has ended, but whatever that thread "
            "was to write for them is missing."
        )
    return f"Otherwise {target.name} may hang, or let threads through before the data is ready."


def _move_out(facts: KernelFacts, barrier: Sync, cause: Site) -> list[Edit]:
    """Moves a barrier that ends the only branch of an `if` to just after that `if`."""
    branch, statement, source_text = cause.node, syntax.statement_of(barrier.node), facts.source_text
    if syntax.keyword(branch) != "if" or not (syntax.is_in_braces(branch) and syntax.is_in_braces(statement)):
        return []
    is_last = syntax.statements_of(syntax.body_of(branch))[-1:] == [statement]
    if not (is_last and syntax.is_whole_statement(barrier.node)):
        return []
    if not (barriers.is_reached_by_all(facts, cause, barrier) and barriers.is_left_by_all(facts, cause)):
        return []
    removed = source_text.remove(statement)
    added = source_text.insert(branch, source_text.text(statement), after=True)
    return [*removed, *added] if removed and added else []


RULE = Rule(
    code="divergent-barrier",
    title="A barrier that not every thread reaches",
    reason="Every thread of a block must reach the same barrier, the same number of times. One that stands "
    "under a condition, in a loop, or after a `return`, `break` or `continue` that differs between "
    "threads may hang, or may let threads through early. Conditions that are the same for a whole "
    "block are left alone. It is a note where the launch may well make the threads agree, and where CUDA "
    "threads return that had nothing left to write for the others.",
    wrong="""
        __global__ void halve(float *data) {
            __shared__ float part[256];
            part[threadIdx.x] = data[threadIdx.x];
            __syncthreads();
            for (int half = 128; half > 0; half /= 2) {
                if (threadIdx.x < half) {
                    part[threadIdx.x] += part[threadIdx.x + half];
                    __syncthreads();  // <-
                }
            }
            data[threadIdx.x] = part[0];
        }""",
    right="""
        __global__ void halve(float *data) {
            __shared__ float part[256];
            part[threadIdx.x] = data[threadIdx.x];
            __syncthreads();
            for (int half = 128; half > 0; half /= 2) {
                if (threadIdx.x < half)
                    part[threadIdx.x] += part[threadIdx.x + half];
                __syncthreads();
            }
            data[threadIdx.x] = part[0];
        }""",
    check=check,
    mechanical_fix="Moves the barrier out of the branch",
    hangs=True,
)
