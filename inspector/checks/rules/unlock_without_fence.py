"""Nothing orders the guarded writes before the one that releases a lock."""

from collections.abc import Iterator

from inspector.checks import fences
from inspector.checks.facts.ordering import Gap, Ordering, may_span_blocks, syncs_among
from inspector.checks.listing import site_of
from inspector.checks.rule import Report, Rule
from inspector.checks.subject import Subject


def check(subject: Subject) -> Iterator[Report]:
    for section in subject.sections:
        # Where `mem_fence` stands on both sides, lock-without-fence speaks for both.
        is_told = section.acquire_gap is not None and section.acquire_gap.narrow_fence is not None
        for gap in section.release_gaps:
            if not (is_told and gap.narrow_fence):
                yield _report(subject, gap)
    if subject.trace.kind == "helper" and (bare := _bare_release(subject)):
        yield _report(subject, bare)


def _bare_release(subject: Subject) -> Gap | None:
    """In an uncalled function that does nothing but set free the lock that another one takes."""
    trace = subject.trace
    writes = [access for access in trace.accesses if not access.only_reads]
    if len(writes) != 1 or writes[0].guard or not subject.helper_locks.is_released_by(writes[0]):
        return None
    release = writes[0]
    spans = may_span_blocks(release, subject.threads)
    needed = Ordering("release", release.place.memory.space, spans, spans and subject.narrow_mem_fence)
    before = trace.events[: release.index + 1]
    return None if any(map(needed.is_given_by, before)) else Gap(release, None, needed, syncs_among(before))


def _report(subject: Subject, gap: Gap) -> Report:
    release, data = gap.handover, gap.data
    what = f"the write to {subject.name(data)} on {subject.line(data)}" if data else "the holder's writes"
    problem = "is released with no fence before it"
    if gap.lacks_barrier:
        problem = "is released by one thread, which does not wait for the rest of its block"
    elif gap.narrow_fence:
        problem = "is released after `mem_fence`, which reaches only one block"
    return Report(
        site_of(release),
        f"The lock {subject.name(release)} {problem}",
        f"{fences.why_unordered(subject, gap)} So the next holder may find the lock free before it can see "
        f"{what}, and work from old values.",
        *fences.repair(subject, gap, "just before releasing the lock"),
        about=release.place.memory,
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
    judges_fences=True,
)
