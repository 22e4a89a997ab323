"""An atomic minimum or maximum, and a separate write of the data that belongs with it."""

from collections.abc import Iterator

from inspector.checks.facts.memory import Memory
from inspector.checks.facts.trace import Access, Guard
from inspector.checks.facts.uniformity import (
    DATA,
    THREAD,
)
from inspector.checks.facts.values import COMPARISONS, strip_casts
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    extremes: dict[Memory, list[Access]] = {}
    for access in facts.trace.atomics:
        if access.operation in ("min", "max"):
            extremes.setdefault(access.memory, []).append(access)
    for write in facts.trace.accesses if extremes else ():
        guard = write.guard
        if not (write.overwrites and guard and guard.kind == "branch" and guard.condition.varies & DATA):
            continue
        extreme = _deciding_atomic(facts, guard, write, extremes)
        if not (extreme and write.stored and write.stored.varies & THREAD):
            continue
        if facts.is_unprotected(write) and facts.threads.collision(write):
            yield Report(
                write.site,
                f"{facts.name(write)} is written apart from the atomic on {facts.name(extreme)}",
                f"The atomic on {facts.line(extreme)} and this write are two steps. On "
                f"{facts.target.name} two threads can each improve the value and then write here in the "
                "other order, which leaves the loser's data beside the winner's value.",
                "Pack both into one 64-bit word, with the value in the high half, and use one atomic. A "
                "value that may be negative must first be mapped to unsigned bits that sort as it does. Or "
                "use a lock.",
                memory=write.memory,
                related={extreme.node: "The atomic improves the value here"},
            )


def _deciding_atomic(
    facts: KernelFacts, guard: Guard, write: Access, extremes: dict[Memory, list[Access]]
) -> Access | None:
    sides = [strip_casts(side) for side in guard.condition.args if guard.condition.op in COMPARISONS]
    between = facts.trace.barriers_between
    for place in (side.place for side in sides if side.place and not side.place.same(write.place)):
        for access in extremes.get(place.memory, ()):
            if guard.condition.op in ("==", "!="):
                # Looking again to see who won is right only once everyone has had a go.
                is_own = access.stored is not None and strip_casts(access.stored) in sides
                is_decisive = is_own and access.index < write.index and not between(access, write)
            else:
                is_decisive = access.guard is guard or access.result in sides
            if access.place.same(place) and is_decisive:
                return access
    return None


RULE = Rule(
    code="torn-pair",
    title="A best value and its index, written in two steps",
    reason="An atomic covers one word. Whatever is stored beside it, such as where the maximum was found, "
    "may come from another thread than the value did.",
    wrong="""
        __global__ void loudest(const unsigned *level, unsigned *best, unsigned *where) {
            unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
            if (atomicMax(best, level[i]) < level[i])
                *where = i;  // <-
        }""",
    right="""
        __global__ void loudest(const unsigned *level, unsigned long long *best_and_where) {
            unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
            atomicMax(best_and_where, (unsigned long long)level[i] << 32 | i);
        }""",
    check=check,
    demo="struct-update",
)
