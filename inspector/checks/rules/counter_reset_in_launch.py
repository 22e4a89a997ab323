"""A global counter is reset by the launch that counts in it."""

from collections.abc import Iterator
from itertools import product

from inspector.checks.facts.paths import mutually_exclusive
from inspector.checks.facts.polynomials import factors_of
from inspector.checks.facts.trace import Access
from inspector.checks.facts.uniformity import (
    ATOMIC_RESULT,
    BLOCK,
    DATA,
    THREAD,
    UNKNOWN,
)
from inspector.checks.facts.values import Value
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    for memory, accesses in facts.trace.by_memory.items():
        adding = (a for a in accesses if a.accumulates and a not in facts.protected)
        counts = [a for a in adding if a.operation != "cas" or (a.loop and a.loop.ends_on(a.result))][:16]
        if counts and (memory.space == "global" or memory.undeclared):
            resets = [access for access in accesses if _is_reset(facts, access)][:16]
            if pair := next((pair for pair in product(resets, counts) if _races(facts, *pair)), None):
                yield _report(facts, *pair)


def _is_reset(facts: KernelFacts, write: Access) -> bool:
    if not write.overwrites or write.stored is None or write.stored.varies & ~DATA:
        return False
    is_everyones_exchange = write.atomic and not (write.guard and write.guard.varies)
    if is_everyones_exchange or write in facts.protected or facts.trace.read_feeding(write.stored, write):
        return False
    # A reset that an atomic or the data calls for, as when the last block finishes, is planned.
    return not any(
        test.varies & (DATA | ATOMIC_RESULT) and not test.varies & UNKNOWN for test in write.guard_tests()
    )


def _races(facts: KernelFacts, reset: Access, count: Access) -> bool:
    threads, place = facts.threads, count.place
    if not reset.place.may_overlap(place) or _chosen_by(reset) != _chosen_by(count):
        return False
    first, second = (reset, count) if reset.index < count.index else (count, reset)
    if mutually_exclusive(first, second, ignoring=THREAD | BLOCK) or facts.may_sync_blocks(first, second):
        return False
    if second is reset and not (reset.place.same(place) and not place.varies):
        return False
    if threads.owns_address(count) or not threads.axes:
        return False
    across_blocks = threads.axes & BLOCK & ~threads.active(count).pinned and not threads.is_per_block(place)
    within_block = not (threads.is_alone_in_block(count) or facts.trace.barriers_between(first, second))
    return bool(across_blocks or within_block)


def _chosen_by(access: Access) -> set[Value]:
    """Returns the parameters in an index. With other ones, a kernel clears the next launch's counters."""
    factors = factors_of(access.place.indices)
    return {factor for factor in factors if not factor.varies and factor.op not in ("loop_phi", "block_dim")}


def _report(facts: KernelFacts, reset: Access, count: Access) -> Report:
    has_barrier = facts.trace.barriers_between(reset, count)
    even_so = " A barrier does not help, as it joins only one block." if has_barrier else ""
    fill = "cudaMemsetAsync" if facts.target.is_cuda else "clEnqueueFillBuffer"
    return Report(
        reset.site,
        f"{facts.name(reset)} is reset in the same launch that counts in it",
        f"{facts.target.name} runs threads and blocks in no fixed order, so others may reach the atomic "
        f"on {facts.line(count)} first, and the reset then wipes out what they added.{even_so}",
        f"Clear it between launches, with `{fill}` or a kernel of its own.",
        memory=reset.memory,
        related={count.node: "Other threads count in it here"},
    )


RULE = Rule(
    code="counter-reset-in-launch",
    title="A global counter reset inside the launch that uses it",
    reason="Nothing makes the resetting thread run first. Blocks start in any order, and a barrier joins "
    "only one of them. A counter that belongs to one block, and a reset by the last block to "
    "finish, are left alone.",
    wrong="""
        __global__ void count(const int *in, int *hits) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i == 0) *hits = 0;  // <-
            __syncthreads();
            if (in[i] > 0) atomicAdd(hits, 1);
        }""",
    right="""
        // The host clears *hits before the launch.
        __global__ void count(const int *in, int *hits) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (in[i] > 0) atomicAdd(hits, 1);
        }""",
    check=check,
    demo="counter",
)
