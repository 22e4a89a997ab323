"""A block's barrier, or a fence, is relied on to order what other blocks write."""

from collections.abc import Iterator
from itertools import product

from inspector.checks.facts.cross_block import reads_from_another_block
from inspector.checks.facts.paths import mutually_exclusive
from inspector.checks.facts.trace import Access, Sync
from inspector.checks.facts.uniformity import (
    ATOMIC_RESULT,
    BLOCK,
    DATA,
    THREAD,
    UNKNOWN,
)
from inspector.checks.facts.values import leaf_conditions
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule

#: How many reads, and how many writes, of one array are compared.
_MOST = 16


def check(facts: KernelFacts) -> Iterator[Report]:
    if not (facts.threads.axes & BLOCK and any(isinstance(e, Sync) for e in facts.trace.events)):
        return
    for memory, accesses in facts.trace.by_memory.items():
        if memory.space != "global" or (memory.pointer and memory.pointer.varies):
            continue
        swapped = facts.trace.by_memory.get(memory.swapped_with, []) if memory.swapped_with else []
        for write, read in _pairs(facts, [*accesses, *(a for a in swapped if not a.only_reads)]):
            barrier = _barrier_relied_on(facts, write, read)
            if barrier and reads_from_another_block(facts.threads, write, read):
                yield _report(facts, barrier, write, read)
                break


def _pairs(facts: KernelFacts, accesses: list[Access]) -> Iterator[tuple[Access, Access]]:
    free = [
        a for a in accesses if a not in facts.protected and not a.place.varies & (UNKNOWN | ATOMIC_RESULT)
    ]
    writes = [access for access in free if not access.only_reads]
    # A thread that reads an element and writes it back is working in place.
    own = {write.place.path for write in writes if write.place.varies & THREAD and write.kind == "write"}
    reads = [access for access in free if access.only_reads and access.place.path not in own]
    return product(writes[:_MOST], [read for read in reads[-_MOST:] if not _is_retried(read)])


def _is_retried(read: Access) -> bool:
    """An atomic read that is repeated until it is right, as in a sequence lock, expects other writers."""
    return read.atomic and read.loop is not None and read.loop.ends_on(read.result)


def _barrier_relied_on(facts: KernelFacts, write: Access, read: Access) -> Sync | None:
    first, second, carried_by = write, read, None
    if read.index < write.index:
        carried_by = next((loop for loop in write.loops() if read in loop), None)
        if carried_by is None:
            # The barrier is there to let every thread read before any overwrites.
            first, second = read, write
    is_swapped = carried_by is not None and read.memory.swapped_with is write.memory
    if not (is_swapped or read.place.may_overlap(write.place)) or (second is write and write.atomic):
        return None
    barriers = [b for b in facts.trace.barriers_between(first, second, carried_by) if b.scope == "block"]
    barriers = barriers or _lone_fences(facts, write, read)
    if not barriers or facts.may_sync_blocks(first, second, carried_by) or _is_last_block(second):
        return None
    return None if mutually_exclusive(first, second, ignoring=THREAD | BLOCK) else barriers[0]


def _lone_fences(facts: KernelFacts, write: Access, read: Access) -> list[Sync]:
    """Returns the fences between the two, if no atomic or flag tells that the others have written."""
    if read.atomic or read.loop is not write.loop or (read.guard and read.guard.varies & DATA):
        return []
    between = facts.trace.events[write.index + 1 : read.index][:50]
    if any(isinstance(e, Access) and (e.atomic or e.place.type.volatile) for e in between):
        return []
    fences = (event for event in between if isinstance(event, Sync) and event.kind == "fence")
    return [fence for fence in fences if fence.scope == "grid" or fence.unscoped]


def _is_last_block(access: Access) -> bool:
    """Returns whether an atomic, or a flag in shared memory, picked the threads that get here."""
    guards = (guard for guard in access.guards(16) if guard.kind != "loop")
    tests = [test.varies for guard in guards for test in leaf_conditions(guard.condition)]
    return any(v & ATOMIC_RESULT or (v & DATA and v & BLOCK and not v & THREAD) for v in tests)


def _report(facts: KernelFacts, barrier: Sync, write: Access, read: Access) -> Report:
    memory = write.memory
    instead = " Or launch cooperatively, and use `grid.sync()`." if facts.target.has(60) else ""
    is_fence = barrier.kind == "fence"
    what = "This fence waits for no other block" if is_fence else "This barrier joins only one block"
    return Report(
        barrier.site.at_level_of(read.site),
        f"{what}, but `{memory.name}` is exchanged between blocks",
        f"{facts.name(read)} on {facts.line(read)} reads what other blocks write on "
        f"{facts.line(write)}. {facts.target.name} runs blocks in any order, and some may not have "
        f"started when this one passes its {barrier.kind}."
        + ("" if is_fence else " It is right only for a launch of one block."),
        f"Split the kernel in two here: the end of a launch is a barrier for all blocks.{instead}",
        memory=memory,
        related={read.node: "It is read here", write.node: "Other blocks write it here"},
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
)
