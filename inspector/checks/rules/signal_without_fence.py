"""Data passes to another block by a flag or a count, without a fence on each side."""

from collections.abc import Iterator

from inspector.checks import fences
from inspector.checks.facts.message_passing import MessagePassing, find_message_passing
from inspector.checks.facts.ordering import OrderingGap
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    for message in find_message_passing(facts.trace, facts.threads, facts.flag_waits, facts.narrow_mem_fence):
        if message.writer:
            yield _of_writer(facts, message, message.writer)
        elif message.reader and (report := _of_reader(facts, message, message.reader)):
            yield report


def _of_writer(facts: KernelFacts, message: MessagePassing, gap: OrderingGap) -> Report:
    signal, write = gap.sync_op, gap.data or gap.sync_op
    repairs = [fences.repair(facts, gap, "between the write and the signal")]
    advice, related = repairs[0].advice, fences.related(gap, "The data is written here")
    if message.reader:
        repairs.append(_readers_repair(facts, message, message.reader))
        related[message.reader.sync_op.node] = "The reader sees the signal here"
        advice += f" The reader needs its own. {repairs[1].advice.partition('. ')[0].removesuffix('.')}."
    return Report(
        signal.site,
        f"{facts.name(signal)} announces {facts.name(write)} {_lack(gap)}",
        f"{fences.why_unordered(facts, gap)} So another thread may see this signal before it sees the "
        f"write on {facts.line(write)}, and read the old value.",
        advice,
        fences.together(*repairs),
        memory=signal.memory,
        related=related,
    )


def _of_reader(facts: KernelFacts, message: MessagePassing, gap: OrderingGap) -> Report | None:
    poll, read = gap.sync_op, gap.data or gap.sync_op
    # NVIDIA documents a last block that collects volatile results with no fence, and its samples leave out
    # `volatile` too. That holds on its hardware, where the block has never had the results in its cache.
    is_customary = message.wait is None and facts.target.is_cuda
    if is_customary and read.place.type.volatile:
        return None
    return Report(
        poll.site,
        f"{facts.name(read)} is read after the signal {facts.name(poll)} {_lack(gap)}",
        f"{fences.why_unordered(facts, gap)} So the read on {facts.line(read)} may come early or from a "
        "stale cache, and give the old value. The writer's fence orders only the writer's own accesses.",
        *_readers_repair(facts, message, gap),
        severity="note" if is_customary else "warning",
        memory=poll.memory,
        related=fences.related(gap, "The data is read here"),
    )


def _readers_repair(facts: KernelFacts, message: MessagePassing, gap: OrderingGap) -> fences.Repair:
    where = f"after the {'wait' if message.wait else 'atomic'} on {facts.line(gap.sync_op)}"
    return fences.repair(facts, gap, where, message.wait.loop if message.wait else None)


def _lack(gap: OrderingGap) -> str:
    if gap.lacks_barrier:
        return "with no barrier between them"
    if gap.narrow_fence:
        return "with only `mem_fence` between them, which reaches only one block"
    return "with no fence between them"


RULE = Rule(
    code="signal-without-fence",
    title="A flag without a fence on each side",
    reason="A thread writes data, and then sets a flag or counts itself as finished. The writer needs a "
    "fence before the flag, and the reader another after it, or the reader may still get the old data. Where "
    "one thread signals or waits for its whole block, a barrier must join them too. It is only a note if the "
    "last block to finish in CUDA lacks just its own fence, which is customary.",
    wrong="""
        __global__ void total(const float *in, volatile float *part, unsigned *finished, float *out) {
            if (threadIdx.x != 0) return;
            part[blockIdx.x] = in[2 * blockIdx.x] + in[2 * blockIdx.x + 1];
            if (atomicAdd(finished, 1) == gridDim.x - 1)  // <-
                for (int b = 0; b < gridDim.x; ++b) *out += part[b];
        }""",
    right="""
        __global__ void total(const float *in, volatile float *part, unsigned *finished, float *out) {
            if (threadIdx.x != 0) return;
            part[blockIdx.x] = in[2 * blockIdx.x] + in[2 * blockIdx.x + 1];
            __threadfence();
            if (atomicAdd(finished, 1) == gridDim.x - 1) {
                __threadfence();
                for (int b = 0; b < gridDim.x; ++b) *out += part[b];
            }
        }""",
    check=check,
    mechanical_fix="Adds both fences, or release and acquire order",
    demo="message-passing",
    checks_fences=True,
)
