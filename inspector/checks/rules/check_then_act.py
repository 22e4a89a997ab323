"""A test of a shared value, and a write that relies on it still holding."""

from collections.abc import Iterator

from inspector.checks.facts.paths import mutually_exclusive
from inspector.checks.facts.threads import unique_axes_of
from inspector.checks.facts.trace import Access, Guard
from inspector.checks.facts.uniformity import (
    ATOMIC_RESULT,
    BLOCK,
    DATA,
    THREAD,
)
from inspector.checks.facts.values import (
    COMPARISONS,
    INEQUALITIES,
    Value,
    conjuncts,
    depends_on,
    leaf_conditions,
    strip_casts,
)
from inspector.checks.facts.waits import moves_with
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.model.finding import Edit

_COUNTS = ("add", "sub", "inc", "dec")
_ACTS = ("store", "exch", "or", *_COUNTS)

_TEST_THE_RESULT = (
    "Do the atomic first and test what it returns, undoing it if need be. Or use a compare-and-swap loop."
)
_USE_EXTREME = (
    "Use an atomic minimum or maximum, which tests and writes in one step. For floats, or with other data "
    "beside the value, use a compare-and-swap loop or a lock."
)
_TEST_THE_BIT = "Set the bit first, and test it in the value that the atomic returns."
_CLAIM = "Claim it with a compare-and-swap, and go on only if that returns the value that you expected."


def check(facts: KernelFacts) -> Iterator[Report]:
    for act in facts.trace.accesses:
        if not (act.guard and act.guard.varies & DATA and act.operation in _ACTS):
            continue
        tests = [] if act.only_reads else list(_tests_of(facts, act))
        if not (tests and facts.is_unprotected(act) and facts.threads.collision(act)):
            continue
        for guard, test, read in tests:
            if advice := _advice(facts, act, guard, test):
                yield _report(facts, read, act, advice, _as_min_or_max(facts, act, guard, read))
                break
    yield from _found_by_search(facts)
    yield from _read_again(facts)
    for wait in facts.flag_waits:
        # The thread waits until a lock is free, then sets it, and later clears it.
        poll = wait.poll
        accesses = facts.trace.by_memory[poll.memory]
        later = [a for a in accesses if a.index >= wait.loop.end and a.place.same(poll.place)]
        marks = [a.stored.number for a in later[:2] if a.overwrites and a.stored and a.stored.op == "const"]
        if len(marks) == 2 and marks[0] and not marks[1] and not _is_tested(facts, later[0]):
            yield _report(facts, poll, later[0], _CLAIM, [])


def _found_by_search(facts: KernelFacts) -> Iterator[Report]:
    """A loop looks for a free element, and the thread fills that element after the loop."""
    for act in facts.trace.accesses:
        index = act.place.last_index if act.overwrites and act.place.is_element else None
        if not (index and index.op == "loop_exit" and act.stored and act.stored.varies & THREAD):
            continue
        searched = act.place.with_last_index(index.args[0])
        tests = (test for way_out in index.args[1:] for test in leaf_conditions(way_out))
        sides = (side for test in tests for side in (test.args if test.op in ("==", "!=") else (test,)))
        found = (side for side in sides if side.place and side.place.same(searched))
        reads = [read for side in found for read in facts.trace.reads_of.get(side, ())]
        if not reads or not all(read.only_reads for read in reads) or _is_tested(facts, act):
            continue
        if facts.is_unprotected(act) and (act.atomic or facts.threads.collision(act)):
            yield _report(facts, reads[0], act, _CLAIM, [])


def _read_again(facts: KernelFacts) -> Iterator[Report]:
    """A thread counts, and then looks at the counter to learn whether its own step reached the goal."""
    trace = facts.trace
    for count in (a for a in trace.atomics if a.accumulates and a.operation in _COUNTS):
        for act in (a for a in trace.accesses_near(count, 20) if a.index > count.index and not a.only_reads):
            guard = act.guard
            if not guard or guard.kind != "branch" or guard.outer is not count.guard:
                continue
            is_once_only = act.operation in _COUNTS or (act.stored and act.stored.varies & THREAD)
            sides = guard.condition.args if guard.condition.op == "==" and guard.truth else ()
            reads = (read for side in sides for read in trace.reads_of.get(side, ()) if read.only_reads)
            read = next((r for r in reads if r.index > count.index and r.place.same(count.place)), None)
            if not (read and is_once_only) or trace.barriers_between(count, read):
                continue
            if facts.is_unprotected(read) and facts.threads.collision(count):
                yield Report(
                    read.site,
                    f"{facts.name(read)} is counted and then tested in two separate steps",
                    f"Between the atomic on {facts.line(count)} and this read, other threads on "
                    f"{facts.target.name} count too. Several of them, or none, then pass a test that "
                    "is meant for one.",
                    "Test the value that the atomic returns: it is another one for every thread.",
                    memory=count.memory,
                    related={count.node: "The atomic counts here"},
                )
                break


def _tests_of(facts: KernelFacts, act: Access) -> Iterator[tuple[Guard, Value, Access]]:
    """Yields the conditions around a write that read the place that it writes."""
    for guard in act.guards(8):
        for test in leaf_conditions(guard.condition) if guard.condition.varies & DATA else ():
            if read := facts.trace.read_feeding(test, act):
                yield guard, test, read


def _advice(facts: KernelFacts, act: Access, guard: Guard, test: Value) -> str | None:
    """Returns what to do, or None where it does no harm for two threads to pass the test."""
    stored = act.stored
    if stored is None or _is_tested(facts, act) or _has_won(act) or _is_named_as_owner(act):
        return None
    if act.operation == "or":
        return _TEST_THE_BIT if _has_consequences(facts, act, guard) else None
    if not act.overwrites or facts.trace.read_feeding(stored, act):
        return _TEST_THE_RESULT if act.atomic and guard.kind != "loop" else None
    if test.op in INEQUALITIES and stored not in test.args and _is_counted_meanwhile(facts, act):
        return _TEST_THE_RESULT
    if stored.varies & (THREAD | BLOCK):
        is_compared = any(
            depends_on(strip_casts(stored), strip_casts(side)) for side in test.args if side.varies
        )
        if test.op in INEQUALITIES and is_compared:
            return _USE_EXTREME
        if act.atomic or _ends_a_search(act):
            return _CLAIM
    return _CLAIM if _has_consequences(facts, act, guard) else None


def _is_named_as_owner(act: Access) -> bool:
    """`if (owner[v] == thread)` lets one thread through for each element `v` of another array."""
    guards = (guard for guard in act.guards(8) if guard.condition.varies & DATA)
    tests = (test for guard in guards for test, holds in conjuncts(guard.condition, guard.truth) if holds)
    return any(
        load.place is not None
        and load.place.memory is not act.memory
        and load.place.indices == act.place.indices
        and bool(unique_axes_of(index) & THREAD)
        and not index.varies & DATA
        for test in tests
        if test.op == "=="
        for load, index in (test.args, test.args[::-1])
    )


def _is_counted_meanwhile(facts: KernelFacts, act: Access) -> bool:
    counts = (a for a in facts.trace.accesses_near(act, 20) if a.operation in _COUNTS and a.accumulates)
    return any(count.place.same(act.place) and not facts.trace.are_separated(count, act) for count in counts)


def _is_tested(facts: KernelFacts, act: Access) -> bool:
    if act.result is None:
        return False
    made = facts.trace.values.all[act.result.serial : act.result.serial + 20]
    if any(value.op in COMPARISONS and depends_on(value, act.result) for value in made):
        return True
    later = facts.trace.events[act.index : act.index + 80]
    return any(e.kind == "assume" and e.guard and depends_on(e.guard.condition, act.result) for e in later)


def _has_won(act: Access) -> bool:
    """Returns whether an atomic on the same place has already picked this thread."""
    sides = (side for test in act.guard_tests() for side in test.args if side.op == "atomic")
    return any(side.varies & ATOMIC_RESULT and side.place and side.place.same(act.place) for side in sides)


def _ends_a_search(act: Access) -> bool:
    if (loop := act.loop) is None:
        return False
    return moves_with(act.place, loop) and any(exit.node != loop.node for exit in loop.exits)


def _has_consequences(facts: KernelFacts, act: Access, guard: Guard) -> bool:
    """Returns whether each thread that passes the test counts, records its success, or undoes the write."""
    for other in facts.trace.accesses_near(act, 40):
        if other.stored is guard.condition and facts.threads.owns_address(other):
            return True
        # A flag that is raised under further conditions is no claim on the rest of the work.
        if other.only_reads or not other.is_under(act.guard) or mutually_exclusive(act, other):
            continue
        if other.place.same(act.place):
            if other.overwrites and other.guard is act.guard:
                return True
        elif other.operation in _COUNTS or (guard.kind == "branch" and _is_record(facts, act, other)):
            return True
    return False


def _is_record(facts: KernelFacts, act: Access, other: Access) -> bool:
    is_winners = act.atomic and other.stored is not None and bool(other.stored.varies & THREAD)
    return other.overwrites and (is_winners or facts.threads.owns_address(other))


def _report(facts: KernelFacts, read: Access, act: Access, advice: str, edits: list[Edit]) -> Report:
    even_so = " That the write is atomic does not join it to the test." if act.atomic else ""
    return Report(
        act.site,
        f"{facts.name(act)} is tested and then written in two separate steps",
        f"Between the read on {facts.line(read)} and this write, other threads on {facts.target.name} "
        "can pass the same test. All of them then act on a value that is out of date, and the last write "
        f"wins.{even_so}",
        advice,
        edits,
        memory=act.memory,
        related={read.node: "It is read for the test here"},
    )


def _as_min_or_max(facts: KernelFacts, act: Access, guard: Guard, read: Access) -> list[Edit]:
    """Turns `if (x < *p) *p = x;`, and nothing more, into one atomic."""
    branch, test, source_text = guard.node, guard.condition, facts.source_text
    is_alone = syntax.is_whole_statement(act.node) and syntax.keyword(branch) == "if"
    if not is_alone or syntax.statements_of(syntax.body_of(branch)) != [syntax.statement_of(act.node)]:
        return []
    if not act.overwrites or test.op not in INEQUALITIES or {*test.args} != {read.result, act.stored}:
        return []
    operation = "min" if (test.args[0] is act.stored) == (test.op[0] == "<") else "max"
    value = syntax.stored_operand(act.node)
    call = value and facts.atomic_call(operation, act, source_text.text(value))
    return source_text.replace(branch, f"{call};") if call else []


RULE = Rule(
    code="check-then-act",
    title="A test and a write that are not one step",
    reason="Two threads can both pass the test before either writes, even if the read and the write are "
    "each atomic. The same goes for a free cell that is filled after the search for it, and for a "
    "counter that is read again after the atomic. Harmless forms are left alone: a look before "
    "`atomicMin`, `atomicMax` or a compare-and-swap, an atomic whose result is tested again, and a mark "
    "that every thread would set to the same value.",
    wrong="""
        __global__ void relax(const int *to, const unsigned *cost, unsigned *best) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (cost[i] < best[to[i]])
                atomicExch(&best[to[i]], cost[i]);  // <-
        }""",
    right="""
        __global__ void relax(const int *to, const unsigned *cost, unsigned *best) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            atomicMin(&best[to[i]], cost[i]);
        }""",
    check=check,
    mechanical_fix="Uses an atomic minimum or maximum",
    demo="struct-update",
)
