"""A thread takes its place in a list from a counter's value, and not from the atomic that advances it."""

from collections.abc import Iterator

from inspector.checks.facts.trace import Access
from inspector.checks.facts.uniformity import (
    DATA,
)
from inspector.checks.facts.values import depends_on
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    for count in facts.trace.atomics:
        if not count.accumulates or count.operation not in ("add", "inc", "sub", "dec"):
            continue
        found = _slot(facts, count)
        if found and facts.is_unprotected(count) and facts.threads.collision(count):
            read, use = found
            yield Report(
                read.site,
                f"{facts.name(read)} is read apart from the atomic that advances it",
                f"This read and the atomic on {facts.line(count)} are two steps, and on "
                f"{facts.target.name} other threads advance the counter between them. Several threads "
                f"then get the same index for {facts.name(use)}, and some places are never filled.",
                "Use the value that the atomic returns: it is another one for every thread.",
                memory=count.memory,
                related={count.node: "The atomic advances it here"},
            )


def _slot(facts: KernelFacts, count: Access) -> tuple[Access, Access] | None:
    """Finds a read of the counter, and a write that uses it as its index."""
    trace = facts.trace
    nearby = list(trace.accesses_near(count, 20))
    for read in (a for a in nearby if a.only_reads and a.place.same(count.place) and a.guard is count.guard):
        if trace.are_separated(read, count) or read in facts.protected:
            continue
        for use in (a for a in nearby if a.kind == "write" and a.place.varies & DATA):
            if any(depends_on(index, read.result) for index in use.place.indices):
                return read, use
    return None


RULE = Rule(
    code="slot-from-plain-read",
    title="An index read apart from the atomic that advances it",
    reason="Reading a counter before or after adding to it atomically is two steps. Only the value that "
    "the atomic itself returns belongs to one thread.",
    wrong="""
        __global__ void keep(const int *in, int *kept, int *count) {
            int slot = *count;  // <-
            atomicAdd(count, 1);
            kept[slot] = in[threadIdx.x];
        }""",
    right="""
        __global__ void keep(const int *in, int *kept, int *count) {
            int slot = atomicAdd(count, 1);
            kept[slot] = in[threadIdx.x];
        }""",
    check=check,
    demo="counter",
)
