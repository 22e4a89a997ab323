"""A write is under a lock, but the read or the test that it relies on comes before the lock."""

from collections.abc import Iterator

from inspector.checks.facts.locks import Lock
from inspector.checks.facts.trace import Access
from inspector.checks.facts.uniformity import (
    BLOCK,
    THREAD,
)
from inspector.checks.facts.values import INEQUALITIES, Value, dependencies
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    for section in facts.critical_sections:
        lock = section.lock
        for write in section.data:
            if write.stored and (verb := _too_early(facts, lock, write, write.stored)):
                yield Report(
                    write.site,
                    f"{facts.name(write)} is {verb} before the lock is taken, and written under it",
                    f"While this thread waits for the lock on {facts.line(lock.acquire)}, others on "
                    f"{facts.target.name} change the value. It then acts on one that is out of date.",
                    "Read it, and make any test of it, again once the lock is held.",
                    memory=write.memory,
                    related={lock.acquire.node: "The lock is taken here"},
                )


def _too_early(facts: KernelFacts, lock: Lock, write: Access, stored: Value) -> str | None:
    def looks_at_it(value: Value) -> bool:
        return any(part.place and part.place.same(write.place) for part in dependencies(value, limit=60))

    branches = (event.guard for event in lock.held.predecessors if event.kind == "assume" and event.guard)
    if any(looks_at_it(guard.condition) for guard in branches):
        return None
    source = facts.trace.read_feeding(stored, write)
    if source and source not in facts.protected:
        return "read"
    # A maximum or a choice that is made under the lock is a test of its own.
    relies = stored.op in ("+", "-") if source else stored.varies & (THREAD | BLOCK)
    is_tested = any(test.op in INEQUALITIES and looks_at_it(test) for test in lock.acquire.guard_tests())
    return "tested" if relies and is_tested else None


RULE = Rule(
    code="read-before-lock",
    title="A read or a test that the lock does not cover",
    reason="Other threads change the data while this one waits for the lock. A look beforehand may save "
    "taking the lock, but it races with the holder's write, and must be repeated once the lock is held.",
    wrong="""
        __global__ void highest(const float *in, volatile float *best, int *lock) {
            if (threadIdx.x != 0 || in[blockIdx.x] <= *best) return;
            while (atomicCAS(lock, 0, 1) != 0) {}
            __threadfence();
            *best = in[blockIdx.x];  // <-
            __threadfence();
            atomicExch(lock, 0);
        }""",
    right="""
        __global__ void highest(const float *in, volatile float *best, int *lock) {
            if (threadIdx.x != 0) return;
            while (atomicCAS(lock, 0, 1) != 0) {}
            __threadfence();
            if (in[blockIdx.x] > *best) *best = in[blockIdx.x];
            __threadfence();
            atomicExch(lock, 0);
        }""",
    check=check,
    demo="struct-update",
)
