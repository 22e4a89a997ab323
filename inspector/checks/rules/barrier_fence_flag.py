"""An OpenCL barrier whose flags leave out the memory that the work-items exchange data in."""

from collections.abc import Iterator

from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule

_FLAGS = {"shared": "CLK_LOCAL_MEM_FENCE", "global": "CLK_GLOBAL_MEM_FENCE"}


def check(facts: KernelFacts) -> Iterator[Report]:
    for first, second, _, barriers, *_ in facts.races:
        barrier = next((barrier for barrier in barriers if barrier.scope == "block"), None)
        # A value that has been read is in a register, so a later write needs no fence.
        if barrier is None or first.only_reads:
            continue
        space = first.memory.space
        flags, source_text = syntax.arguments_of(barrier.node)[0], facts.source_text
        given = source_text.operand_text(flags)
        both = _FLAGS[space] if given == "0" else f"{given} | {_FLAGS[space]}"
        yield Report(
            barrier.site,
            f"This barrier does not order {space} memory, where the threads exchange `{first.memory.name}`",
            f"One thread writes {facts.name(first)} on {facts.line(first)}, and another uses it on "
            f"{facts.line(second)}. The barrier makes them wait for each other, but with "
            f"{source_text.quote(flags)} {facts.target.name} need not make writes to {space} memory visible.",
            f"Pass `{both}`.",
            source_text.replace(flags, both),
            memory=first.memory,
            related={first.node: "One thread writes it here", second.node: "Another thread uses it here"},
        )


RULE = Rule(
    code="barrier-fence-flag",
    title="A barrier with the wrong fence flag",
    reason="An OpenCL barrier orders only the kinds of memory that its flags name.",
    wrong="""
        __kernel void rotate(__global int *table, __global int *hand) {
            int seat = get_local_id(0);
            table[seat] = hand[seat];
            barrier(CLK_LOCAL_MEM_FENCE);  // <-
            hand[seat] = table[(seat + 1) % 64];
        }""",
    right="""
        __kernel void rotate(__global int *table, __global int *hand) {
            int seat = get_local_id(0);
            table[seat] = hand[seat];
            barrier(CLK_GLOBAL_MEM_FENCE);
            hand[seat] = table[(seat + 1) % 64];
        }""",
    check=check,
    mechanical_fix="Adds the flag",
    demo="message-passing",
)
