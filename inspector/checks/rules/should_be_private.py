"""Every thread uses the same cells of shared memory as working variables of its own."""

import re
from collections.abc import Iterator
from itertools import pairwise

from inspector.checks.facts.memory import Memory
from inspector.checks.facts.threads import AXES, own_axes
from inspector.checks.facts.trace import Access
from inspector.checks.facts.values import THREAD
from inspector.checks.listing import site_of
from inspector.checks.rule import Report, Rule
from inspector.checks.subject import Subject
from inspector.model.finding import Edit

_QUALIFIER = re.compile(r"\b(?:__shared__|__local|local)\b[ \t]*")


def check(subject: Subject) -> Iterator[Report]:
    if not subject.threads.axes & AXES:
        return
    for memory, accesses in subject.trace.by_memory.items():
        if memory.space != "shared" or memory.escaped or not _is_used_alike(subject, accesses):
            continue
        if not (read := _read_of_own_value(subject, accesses)) or not subject.shared_memory_matters:
            continue
        first, keyword = accesses[0], "__shared__" if subject.target.is_cuda else "__local"
        # One that starts the same for every thread may be meant to gather something from all of them.
        is_certain = first.stored is not None and bool(first.stored.varies & THREAD)
        otherwise = (
            " If it is meant to gather a result from the whole block, that takes atomics or a reduction."
        )
        yield Report(
            site_of(first),
            f"`{memory.name}` is in shared memory, but every thread uses it as if it were private",
            f"Every thread writes the same {subject.name(first)} here, and expects its own value back on "
            f"{subject.line(read)}. There is one copy for the whole block, so the threads overwrite each "
            "other.",
            f"Make `{memory.name}` private: declare it without `{keyword}`, so that each thread has its own."
            + ("" if is_certain else otherwise),
            _without_qualifier(subject, memory) if is_certain else [],
            about=memory,
        )


def _is_used_alike(subject: Subject, accesses: list[Access]) -> bool:
    """Whether the threads all use the same cells, and set them anew after each barrier."""
    threads, first = subject.threads, accesses[0]
    if not subject.is_set_by_all(first):
        return False
    entered = next((guard for guard in first.guards(16) if guard.kind != "loop"), None)
    for access in accesses:
        if access.atomic or own_axes(access.place) & AXES or access in subject.ordered:
            return False
        if threads.is_alone_in_block(access) or not access.is_under(entered):
            return False
    return all(
        subject.is_set_by_all(later)
        for earlier, later in pairwise(accesses)
        if subject.trace.barriers_between(earlier, later)
    )


def _read_of_own_value(subject: Subject, accesses: list[Access]) -> Access | None:
    """A read of what the thread has just put there, where that is not the same for all threads."""
    own = None
    for access in accesses:
        if own and subject.trace.barriers_between(own, access):
            own = None
        if access.stored and (
            access.stored.varies & THREAD or subject.trace.read_back(access.stored, access)
        ):
            own = access
        elif own and access.only_reads and access.place.may_overlap(own.place):
            return access
    # What a loop's last statement writes, such as its counter, is read in the next round.
    if own and own.loop and not subject.trace.barriers_between(own, own, own.loop):
        return next((access for access in accesses if access.only_reads and access in own.loop), None)
    return None


def _without_qualifier(subject: Subject, memory: Memory) -> list[Edit]:
    declaration, listing = memory.declaration, subject.listing
    if not declaration or len(declaration.children_by_field_name("declarator")) != 1:
        return []
    is_local = declaration.parent is not None and declaration.parent.type == "compound_statement"
    if not is_local or not (span := listing.span(declaration)):
        return []
    # OpenCL's qualifiers are blanked before parsing, so the declaration may start after its own.
    text = listing.source.text
    start = max(text.rfind(end, max(span[0] - 80, 0), span[0]) for end in ";{}\n") + 1
    qualifier = _QUALIFIER.search(text, start, span[1])
    if not qualifier or re.search(r"\b(?:static|extern|__device__)\b|/\*", text[start : span[1]]):
        return []
    return [listing.delete(*qualifier.span())]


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
