"""Nothing orders the guarded writes before the one that releases a lock."""

from collections.abc import Iterator

from inspector.checks import fences
from inspector.checks.facts.ordering import OrderingGap, RequiredOrder, syncs_in
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    for section in facts.critical_sections:
        # Where `mem_fence` stands on both sides, lock-without-fence speaks for both.
        is_told = section.acquire_gap is not None and section.acquire_gap.narrow_fence is not None
        for gap in section.release_gaps:
            if not (is_told and gap.narrow_fence):
                yield _report(facts, gap)
    if facts.trace.kind == "helper" and (bare := _bare_release(facts)):
        yield _report(facts, bare)


def _bare_release(facts: KernelFacts) -> OrderingGap | None:
    """Checks an uncalled function that does nothing but release the lock that another one takes."""
    trace = facts.trace
    writes = [access for access in trace.accesses if not access.only_reads]
    if len(writes) != 1 or writes[0].guard or not facts.helper_locks.is_released_by(writes[0]):
        return None
    release = writes[0]
    spans = facts.threads.may_span_blocks(release.place)
    required = RequiredOrder("release", release.memory.space, spans, spans and facts.narrow_mem_fence)
    before = trace.events[: release.index + 1]
    is_met = any(map(required.is_met_by, before))
    return None if is_met else OrderingGap(release, None, required, syncs_in(before))


def _report(facts: KernelFacts, gap: OrderingGap) -> Report:
    release, data = gap.sync_op, gap.data
    what = f"the write to {facts.name(data)} on {facts.line(data)}" if data else "the holder's writes"
    problem = "is released with no fence before it"
    if gap.lacks_barrier:
        problem = "is released by one thread, which does not wait for the rest of its block"
    elif gap.narrow_fence:
        problem = "is released after `mem_fence`, which reaches only one block"
    return Report(
        release.site,
        f"The lock {facts.name(release)} {problem}",
        f"{fences.why_unordered(facts, gap)} So the next holder may find the lock free before it can see "
        f"{what}, and work from old values.",
        *fences.repair(facts, gap, "just before releasing the lock"),
        memory=release.memory,
        related=fences.related(gap, "The guarded data is written here"),
    )


RULE = Rule(
    code="unlock-without-fence",
    title="No fence before releasing a lock",
    reason="Other threads may see the lock become free before they see the writes that were made under it. "
    "A fence before the release, or release order on it, makes those writes visible first.",
    wrong="""
        __global__ void add(int *lock, float *sum, const float *part) {
            if (threadIdx.x != 0) return;
            while (atomicCAS(lock, 0, 1) != 0) {}
            __threadfence();
            *sum += part[blockIdx.x];
            atomicExch(lock, 0);  // <-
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
    mechanical_fix="Adds the fence, or release order",
    demo="spin-lock",
    checks_fences=True,
)
