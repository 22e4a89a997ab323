"""A block's barrier, or a fence, is relied on to order what other blocks write."""

from collections.abc import Iterator
from itertools import product

from inspector.checks.facts.crossings import crosses_blocks
from inspector.checks.facts.paths import exclusive
from inspector.checks.facts.trace import Access, Sync
from inspector.checks.facts.values import BLOCK, DATA, THREAD, TICKET, UNKNOWN, simple_conditions
from inspector.checks.listing import side_by_side, site_of
from inspector.checks.rule import Report, Rule
from inspector.checks.subject import Subject

#: How many reads, and how many writes, of one array are compared.
_MOST = 16


def check(subject: Subject) -> Iterator[Report]:
    if not (subject.threads.axes & BLOCK and any(isinstance(e, Sync) for e in subject.trace.events)):
        return
    for memory, accesses in subject.trace.by_memory.items():
        if memory.space != "global" or (memory.origin and memory.origin.varies):
            continue
        swapped = subject.trace.by_memory.get(memory.formerly, []) if memory.formerly else []
        for write, read in _pairs(subject, [*accesses, *(a for a in swapped if not a.only_reads)]):
            barrier = _barrier_relied_on(subject, write, read)
            if barrier and crosses_blocks(subject.threads, write, read):
                yield _report(subject, barrier, write, read)
                break


def _pairs(subject: Subject, accesses: list[Access]) -> Iterator[tuple[Access, Access]]:
    free = [a for a in accesses if a not in subject.ordered and not a.place.varies & (UNKNOWN | TICKET)]
    writes = [access for access in free if not access.only_reads]
    # A thread that reads a cell and writes it back is working in place.
    own = {write.place.path for write in writes if write.place.varies & THREAD and write.kind == "write"}
    reads = [access for access in free if access.only_reads and access.place.path not in own]
    return product(writes[:_MOST], [read for read in reads[-_MOST:] if not _is_retried(read)])


def _is_retried(read: Access) -> bool:
    """An atomic read that is repeated until it is right, as in a sequence lock, expects other writers."""
    return read.atomic and read.loop is not None and read.loop.ends_on(read.result)


def _barrier_relied_on(subject: Subject, write: Access, read: Access) -> Sync | None:
    first, second, around = write, read, None
    if read.index < write.index:
        around = next((loop for loop in write.loops() if read in loop), None)
        if around is None:
            # The barrier is there to let every thread read before any overwrites.
            first, second = read, write
    is_swapped = around is not None and read.place.memory.formerly is write.place.memory
    if not (is_swapped or read.place.may_overlap(write.place)) or (second is write and write.atomic):
        return None
    barriers = [b for b in subject.trace.barriers_between(first, second, around) if b.scope == "block"]
    barriers = barriers or _lone_fences(subject, write, read)
    if not barriers or subject.joins_blocks(first, second, around) or _is_last_block(second):
        return None
    return None if exclusive(first, second, ignoring=THREAD | BLOCK) else barriers[0]


def _lone_fences(subject: Subject, write: Access, read: Access) -> list[Sync]:
    """Fences between the two, with no atomic or flag beside them to tell that the others have written."""
    if read.atomic or read.loop is not write.loop or (read.guard and read.guard.varies & DATA):
        return []
    between = subject.trace.events[write.index + 1 : read.index][:50]
    if any(isinstance(e, Access) and (e.atomic or e.place.type.volatile) for e in between):
        return []
    fences = (event for event in between if isinstance(event, Sync) and event.kind == "fence")
    return [fence for fence in fences if fence.scope == "grid" or fence.unscoped]


def _is_last_block(access: Access) -> bool:
    """Whether an atomic, or a flag in shared memory, picked the threads that get here."""
    guards = (guard for guard in access.guards(16) if guard.kind != "loop")
    tests = [test.varies for guard in guards for test in simple_conditions(guard.condition)]
    return any(v & TICKET or (v & DATA and v & BLOCK and not v & THREAD) for v in tests)


def _report(subject: Subject, barrier: Sync, write: Access, read: Access) -> Report:
    memory = write.place.memory
    instead = " Or launch cooperatively, and use `grid.sync()`." if subject.target.has(60) else ""
    is_fence = barrier.kind == "fence"
    what = "This fence waits for no other block" if is_fence else "This barrier joins only one block"
    return Report(
        side_by_side(site_of(barrier), site_of(read))[0],
        f"{what}, but `{memory.name}` is exchanged between blocks",
        f"{subject.name(read)} on {subject.line(read)} reads what other blocks write on "
        f"{subject.line(write)}. {subject.target.name} runs blocks in any order, and some may not have "
        f"started when this one passes its {barrier.kind}."
        + ("" if is_fence else " It is right only for a launch of one block."),
        f"Split the kernel in two here: the end of a launch is a barrier for all blocks.{instead}",
        about=memory,
    )


RULE = Rule(
    code="barrier-across-blocks",
    title="A barrier used as if it joined blocks",
    reason="`__syncthreads()` and `barrier()` join the threads of one block. Other blocks may be ahead, "
    "behind or not yet started, and a fence waits for none of them. "
    "Kernels that are launched as one block, or that never use the "
    "block's index, are left alone, and so is work that an atomic hands to the last block.",
    wrong="""
        __global__ void share(const float *in, float *total, float *out) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            atomicAdd(total, in[i]);
            __syncthreads();  // <-
            out[i] = in[i] / *total;
        }""",
    right="""
        __global__ void add_up(const float *in, float *total) {
            atomicAdd(total, in[blockIdx.x * blockDim.x + threadIdx.x]);
        }
        __global__ void share(const float *in, const float *total, float *out) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            out[i] = in[i] / *total;
        }""",
    check=check,
    demo="grid-barrier",
    yields_to=("counter-reset-in-launch", "plain-update"),
)
