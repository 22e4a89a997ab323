"""Every thread uses the same elements of shared memory as working variables of its own."""

from collections.abc import Iterator
from itertools import pairwise

from inspector.checks.facts.threads import unique_axes
from inspector.checks.facts.trace import Access
from inspector.checks.facts.uniformity import (
    THREAD,
    THREAD_AXES,
)
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    if not facts.threads.axes & THREAD_AXES:
        return
    for memory, accesses in facts.trace.by_memory.items():
        if memory.space != "shared" or memory.escaped or not _is_used_alike(facts, accesses):
            continue
        if not (read := _read_of_own_value(facts, accesses)) or not facts.shared_memory_matters:
            continue
        first, keyword = accesses[0], "__shared__" if facts.target.is_cuda else "__local"
        # A variable that starts the same for every thread may be meant to gather something from all of them.
        is_certain = first.stored is not None and bool(first.stored.varies & THREAD)
        otherwise = (
            " If it is meant to gather a result from the whole block, that takes atomics or a reduction."
        )
        yield Report(
            first.site,
            f"`{memory.name}` is in shared memory, but every thread uses it as if it were private",
            f"Every thread writes the same {facts.name(first)} here, and expects its own value back on "
            f"{facts.line(read)}. There is one copy for the whole block, so the threads overwrite each "
            "other.",
            f"Make `{memory.name}` private: declare it without `{keyword}`, so that each thread has its own."
            + ("" if is_certain else otherwise),
            facts.source_text.make_private(memory.declaration) if is_certain and memory.declaration else [],
            memory=memory,
            related={read.node: "Each thread expects its own value here"},
        )


def _is_used_alike(facts: KernelFacts, accesses: list[Access]) -> bool:
    """Returns whether the threads all use the same elements, and set them anew after each barrier."""
    threads, first = facts.threads, accesses[0]
    if not facts.is_overwritten_by_all(first):
        return False
    entered = next((guard for guard in first.guards(16) if guard.kind != "loop"), None)
    for access in accesses:
        if access.atomic or unique_axes(access.place) & THREAD_AXES or access in facts.protected:
            return False
        if threads.is_alone_in_block(access) or not access.is_under(entered):
            return False
    after_barriers = (b for a, b in pairwise(accesses) if facts.trace.barriers_between(a, b))
    return all(map(facts.is_overwritten_by_all, after_barriers))


def _read_of_own_value(facts: KernelFacts, accesses: list[Access]) -> Access | None:
    """Finds a read of what the thread has just put there, where that is not the same for all threads."""
    own = None
    for access in accesses:
        if own and facts.trace.barriers_between(own, access):
            own = None
        stored = access.stored
        if stored and (stored.varies & THREAD or facts.trace.read_feeding(stored, access)):
            own = access
        elif own and access.only_reads and access.place.may_overlap(own.place):
            return access
    # What a loop's last statement writes, such as its counter, is read in the next iteration.
    if own and own.loop and not facts.trace.barriers_between(own, own, own.loop):
        return next((access for access in accesses if access.only_reads and access in own.loop), None)
    return None


RULE = Rule(
    code="should-be-private",
    title="Working variables in shared memory",
    reason="A variable in shared memory exists once for the whole block. If every thread puts a value of its "
    "own in the same cell and reads it back, they overwrite each other, and no barrier can mend that.",
    wrong="""
        __global__ void squares(const float *in, float *out) {
            __shared__ float value;
            value = in[threadIdx.x];  // <-
            out[threadIdx.x] = value * value;
        }""",
    right="""
        __global__ void squares(const float *in, float *out) {
            float value;
            value = in[threadIdx.x];
            out[threadIdx.x] = value * value;
        }""",
    check=check,
    mechanical_fix="Makes the variable private",
)
