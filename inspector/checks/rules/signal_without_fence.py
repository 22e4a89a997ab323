"""Data passes to another block by a flag or a count, without a fence on each side."""

from collections.abc import Iterator

from inspector.checks import fences
from inspector.checks.facts.messages import Message, find_messages
from inspector.checks.facts.ordering import Gap
from inspector.checks.listing import site_of
from inspector.checks.rule import Report, Rule
from inspector.checks.subject import Subject


def check(subject: Subject) -> Iterator[Report]:
    for message in find_messages(subject.trace, subject.threads, subject.signals, subject.narrow_mem_fence):
        if message.writer:
            yield _of_writer(subject, message, message.writer)
        elif message.reader and (report := _of_reader(subject, message, message.reader)):
            yield report


def _of_writer(subject: Subject, message: Message, gap: Gap) -> Report:
    signal, write = gap.handover, gap.data or gap.handover
    repairs = [fences.repair(subject, gap, "between the write and the signal")]
    advice = repairs[0].advice
    if message.reader:
        repairs.append(_readers_repair(subject, message, message.reader))
        advice += f" The reader needs its own. {repairs[1].advice.partition('. ')[0].removesuffix('.')}."
    return Report(
        site_of(signal),
        f"{subject.name(signal)} announces {subject.name(write)} {_lack(gap)}",
        f"{fences.why_unordered(subject, gap)} So another thread may see this signal before it sees the "
        f"write on {subject.line(write)}, and read the old value.",
        advice,
        fences.together(*repairs),
        about=signal.place.memory,
    )


def _of_reader(subject: Subject, message: Message, gap: Gap) -> Report | None:
    poll, read = gap.handover, gap.data or gap.handover
    # NVIDIA documents a last block that collects volatile results with no fence, and its samples leave out
    # `volatile` too. That holds on its hardware, where the block has never had the results in its cache.
    is_customary = message.wait is None and subject.target.is_cuda
    if is_customary and read.place.type.volatile:
        return None
    return Report(
        site_of(poll),
        f"{subject.name(read)} is read after the signal {subject.name(poll)} {_lack(gap)}",
        f"{fences.why_unordered(subject, gap)} So the read on {subject.line(read)} may come early or from a "
        "stale cache, and give the old value. The writer's fence orders only the writer's own accesses.",
        *_readers_repair(subject, message, gap),
        severity="note" if is_customary else "warning",
        about=poll.place.memory,
    )


def _readers_repair(subject: Subject, message: Message, gap: Gap) -> fences.Repair:
    where = f"after the {'wait' if message.wait else 'atomic'} on {subject.line(gap.handover)}"
    return fences.repair(subject, gap, where, message.wait.loop if message.wait else None)


def _lack(gap: Gap) -> str:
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
    judges_fences=True,
)
