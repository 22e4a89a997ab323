"""Nothing orders the guarded data after the atomic that takes a lock."""

from collections.abc import Iterator

from inspector.checks import fences
from inspector.checks.facts.critical_sections import CriticalSection
from inspector.checks.facts.ordering import OrderingGap
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    for section in facts.critical_sections:
        if gap := section.acquire_gap:
            yield _report(facts, section, gap)


def _report(facts: KernelFacts, section: CriticalSection, gap: OrderingGap) -> Report:
    acquire, spin, data = gap.sync_op, section.lock.spin, gap.data
    what = f"{facts.name(data)} on {facts.line(data)}" if data else "the data that the lock guards"
    problem, where = "is taken with no fence after it", "right after taking the lock"
    releases = []
    if gap.lacks_barrier:
        problem = "is taken by one thread, and the rest of its block does not wait for it"
    elif gap.narrow_fence:
        # `mem_fence` on both sides of the section is one mistake, with one repair.
        releases = [fences.repair(facts, each, where) for each in section.release_gaps if each.narrow_fence]
        problem = "is fenced by `mem_fence`, which reaches only one block"
        where += ", and another just before releasing it" if releases else ""
    repair = fences.repair(facts, gap, where, spin)
    return Report(
        (spin and acquire.site.seen_from(spin.frame)) or acquire.site,
        f"The lock {facts.name(acquire)} {problem}",
        f"{fences.why_unordered(facts, gap)} So the new holder may see a stale value of {what}, and lose "
        "the last holder's update. A run that comes out right does not show that it is safe.",
        repair.advice,
        fences.together(repair, *releases),
        memory=acquire.memory,
        related=fences.related(gap, "The guarded data is used here"),
    )


RULE = Rule(
    code="lock-without-fence",
    title="No fence after taking a lock",
    reason="CUDA's and OpenCL 1.2's atomics order nothing but themselves. Without a fence after the winning "
    "atomic, or acquire order on it, the holder may read the guarded data from a stale cache. The fence must "
    "cover the data's memory, and the whole device if blocks share the lock. OpenCL's `mem_fence` reaches "
    "only one work-group on NVIDIA's and AMD's GPUs, so it is warned of whichever device is selected, unless "
    "it stands in an `#if` branch that neither of them compiles.",
    wrong="""
        __global__ void add(int *lock, float *sum, const float *part) {
            if (threadIdx.x != 0) return;
            while (atomicCAS(lock, 0, 1) != 0) {}  // <-
            *sum += part[blockIdx.x];
            __threadfence();
            atomicExch(lock, 0);
        }""",
    right="""
        __global__ void add(int *lock, float *sum, const float *part) {
            if (threadIdx.x != 0) return;
            while (atomicCAS(lock, 0, 1) != 0) {}
            __threadfence();
            *sum += part[blockIdx.x];
            __threadfence();
            atomicExch(lock, 0);
        }""",
    check=check,
    mechanical_fix="Adds the fence, or acquire order",
    demo="spin-lock",
    checks_fences=True,
)
