"""A loop waits for a value that the compiler may read only once."""

from collections.abc import Iterator

from inspector.checks import fences
from inspector.checks.facts.message_passing import readers_gap, reads_after
from inspector.checks.facts.ordering import RequiredOrder
from inspector.checks.facts.trace import Access, Site
from inspector.checks.facts.waits import SpinWait
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.model.finding import Edit

_QUALIFIERS = {"global": "__global ", "shared": "__local "}


def check(facts: KernelFacts) -> Iterator[Report]:
    for wait in facts.polling_loops:
        poll, loop = wait.poll, wait.loop
        place, name = poll.place, facts.name(poll)
        if poll not in loop:
            if not place.memory.undeclared:
                yield Report(
                    Site(loop.node, loop.frame),
                    f"This loop waits on a copy of {name} that is never read again",
                    f"{name} is read once, on {facts.line(poll)}. Nothing in the loop changes that copy, "
                    "so a thread that enters the loop never leaves it.",
                    "Read it inside the loop, with an atomic load or through a volatile pointer, and put a "
                    "fence after the loop before reading what the flag announces.",
                    memory=place.memory,
                    related={poll.node: "The copy is read here"},
                )
        elif not (poll.atomic or place.type.volatile) and _is_changed_by_others(facts, poll):
            load = "`atomicAdd(p, 0)`" if facts.target.is_cuda else "`atomic_or(p, 0)`"
            yield Report(
                poll.site,
                f"This loop polls {name}, which is neither volatile nor atomic",
                f"The compiler for {facts.target.name} may assume that no other thread changes it. It "
                "then reads it once and spins for ever on the copy in a register, or drops the wait "
                "altogether.",
                f"Read it through a volatile pointer or with an atomic such as {load}, and put a fence "
                "after the loop before reading what the flag announces.",
                _repair(facts, wait),
                memory=place.memory,
            )


def _is_changed_by_others(facts: KernelFacts, poll: Access) -> bool:
    """A loop on a bare name that a fragment may change unseen is not a wait."""
    place = poll.place
    if place.memory.undeclared and not place.path:
        events = facts.trace.events_in(poll.loop) if poll.loop else []
        written = any(not access.only_reads for access in facts.trace.by_memory[place.memory])
        return written or sum(isinstance(event, Access) for event in events) == 1
    return True


def _repair(facts: KernelFacts, wait: SpinWait) -> list[Edit]:
    """Whatever is read after the wait may be what the flag announces, and then needs the fence too."""
    trace, poll = facts.trace, wait.poll
    plain = [each for each in wait.polls if not (each.atomic or each.place.type.volatile)]
    repairs = [fences.Repair("", _read_as_volatile(facts, each)) for each in plain]
    space = poll.memory.space
    is_wide = space != "shared" and facts.threads.block_count != 1
    required = RequiredOrder("acquire", space, is_wide, is_wide and facts.narrow_mem_fence)
    if gap := readers_gap(trace, facts.threads, poll, reads_after(trace, wait), required):
        repairs.append(fences.repair(facts, gap, "after the loop", wait.loop))
    return fences.together(*repairs)


def _read_as_volatile(facts: KernelFacts, poll: Access) -> list[Edit]:
    type, node = poll.place.type, poll.node
    space = "" if facts.target.is_cuda else _QUALIFIERS.get(poll.memory.space)
    if not type.name or type.layers or space is None or syntax.callee_of(node):
        return []
    if syntax.is_in_template(node):
        return []  # The cast would name the type of this one instance.
    address = facts.source_text.address_text(node)
    return facts.source_text.replace(node, f"*(volatile {space}{type.name} *){address}")


RULE = Rule(
    code="plain-poll",
    title="Polling a flag that is neither volatile nor atomic",
    reason="A compiler may assume that ordinary memory changes only when the thread itself writes it. It "
    "moves the read out of the loop, so the loop never ends, or it removes the loop.",
    wrong="""
        __global__ void follow(int *ready, const volatile float *value, float *out) {
            while (*ready == 0) {}  // <-
            __threadfence();
            out[threadIdx.x] = *value;
        }""",
    right="""
        __global__ void follow(volatile int *ready, const volatile float *value, float *out) {
            while (*ready == 0) {}
            __threadfence();
            out[threadIdx.x] = *value;
        }""",
    check=check,
    mechanical_fix="Reads through a volatile pointer, with a fence after the loop",
    demo="message-passing",
    hangs=True,
)
