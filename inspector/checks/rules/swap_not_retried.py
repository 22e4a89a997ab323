"""An update by compare-and-swap that neither retries nor asks whether it worked."""

from collections.abc import Iterator

from inspector.checks.facts.uniformity import (
    DATA,
)
from inspector.checks.facts.values import INEQUALITIES, depends_on
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    for swap in facts.trace.atomics:
        if swap.operation != "cas" or swap.only_reads or not (swap.expected and swap.stored):
            continue
        read = facts.trace.read_feeding(swap.expected, swap) if syntax.is_whole_statement(swap.node) else None
        if read is None or any(exit.condition.varies & DATA for loop in swap.loops() for exit in loop.exits):
            continue
        is_extreme = any(test.op in INEQUALITIES and swap.stored in test.args for test in swap.guard_tests())
        is_update = is_extreme or depends_on(swap.stored, read.result)
        if is_update and facts.is_unprotected(swap) and facts.threads.collision(swap):
            yield Report(
                swap.site,
                f"This compare-and-swap on {facts.name(swap)} is not tried again when it fails",
                f"If another thread on {facts.target.name} changes the value after the read on "
                f"{facts.line(read)}, the swap does nothing, and this thread's update is lost.",
                "Repeat the read, the test and the swap until it returns the value that you expected.",
                memory=swap.memory,
                related={read.node: "The expected value is read here"},
            )


RULE = Rule(
    code="swap-not-retried",
    title="A compare-and-swap that is not tried again",
    reason="A compare-and-swap does nothing if another thread got there first. One that updates a value and "
    "drops its result loses that update. One that only claims an empty cell is left alone.",
    wrong="""
        __global__ void product(const int *in, int *all) {
            int seen = *all;
            atomicCAS(all, seen, seen * in[threadIdx.x]);  // <-
        }""",
    right="""
        __global__ void product(const int *in, int *all) {
            int seen = *all, expected;
            do {
                expected = seen;
                seen = atomicCAS(all, expected, expected * in[threadIdx.x]);
            } while (seen != expected);
        }""",
    check=check,
    demo="float-sum",
)
