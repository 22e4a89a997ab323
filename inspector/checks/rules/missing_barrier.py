"""One thread writes shared memory and another reads it, with no barrier between."""

from collections.abc import Iterator

from inspector.checks import barriers
from inspector.checks.facts.races import Race
from inspector.checks.facts.trace import Loop, Site
from inspector.checks.facts.uniformity import (
    DATA,
    THREAD,
)
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.model.finding import Edit
from inspector.model.launch import Dimensions


def check(facts: KernelFacts) -> Iterator[Report]:
    offered = []
    for race in facts.races:
        first, second = race.first, race.second
        if race.in_warp or any(barrier.scope != "warp" for barrier in race.barriers):
            continue
        if not facts.shared_memory_matters:
            continue
        advice, edits, loop = _repair(facts, race)
        if edits and edits in offered:
            continue
        offered.append(edits)
        name, verb = facts.name(second), "reads" if second.only_reads else "updates"
        if first.only_reads:
            message = f"{name} is overwritten while other threads may still be reading it"
        else:
            message = f"{name} {verb} what another thread writes, with no barrier between"
        in_warp = (
            f" {facts.source_text.quote(race.barriers[0].node)} joins only one warp." if race.barriers else ""
        )
        yield Report(
            second.site.at_level_of(first.site),
            message,
            f"In shared memory, {describe(facts, race)}. {facts.target.name} keeps no order between "
            f"the threads of a block until they meet at a barrier, so either may come first.{in_warp}",
            advice,
            edits,
            memory=second.memory,
            related=related(race)
            | ({loop.node: "Each round of this loop must end in a barrier"} if loop else {}),
        )


def describe(facts: KernelFacts, race: Race) -> str:
    """Says which two threads collide, and how."""
    first, second = race.first, race.second
    one, other = (_thread(t, race) for t in race.threads) if race.threads else ("one thread", "another")
    verb = "overwrites" if first.only_reads else "reads" if second.only_reads else "updates"
    before = f"{'reads' if first.only_reads else 'writes'} {facts.name(first)} on {facts.line(first)}"
    when = " in a later round of the loop" if race.carried_by else ""
    return f"{one} {before}, and {other} {verb} that cell here{when}"


def related(race: Race) -> dict[syntax.Syntax, str]:
    return {race.first.node: f"Another thread {'reads' if race.first.only_reads else 'writes'} it here"}


def _thread(index: Dimensions, race: Race) -> str:
    is_flat = not any(y or z for _, y, z in race.threads or ())
    return f"thread {index[0]}" if is_flat else f"thread ({index[0]}, {index[1]})"


def _repair(facts: KernelFacts, race: Race) -> tuple[str, list[Edit], Loop | None]:
    """Returns the advice, its edits, and the loop that the advice names."""
    first, second = race.first, race.second
    add, by_all = f"Add `{facts.target.barrier}`", "where every thread of the block reaches it"
    write = second if first.only_reads else first
    is_picked = write.guard is not None and bool(write.guard.varies & DATA and write.guard.varies & THREAD)
    if facts.is_overwritten_by_all(write) and write.stored and write.stored.varies & THREAD and not is_picked:
        advice = "Give each a cell or a private variable of its own, or let only one write, and have"
        advice += f" `{facts.target.barrier}` between the two."
        return f"The threads also overwrite each other there. {advice}", [], None
    if loop := race.carried_by:
        where = f"at the end of each round of the loop on {facts.source_text.line(loop.node)}"
        return f"{add} {where}, {by_all}.", barriers.add_to_end(facts, loop, first), loop
    earlier, later = first.site.at_level_of(second.site), second.site.at_level_of(first.site)
    statement = syntax.statement_of(later.node, without=earlier.node)
    is_one_statement = syntax.contains(statement, earlier.node) or not syntax.is_statement(statement)
    advice = f"{add} between the two, {by_all}"
    if is_one_statement or not syntax.precedes(earlier.node, later.node):
        advice += ", keeping the value that is read in a variable"
    edits = [] if is_one_statement else barriers.add_before(facts, Site(statement, later.frame), second)
    if loop := _loop_left_open(facts, race):
        advice += f". Add another at the end of each round of the loop on {facts.source_text.line(loop.node)}"
        closing = barriers.add_to_end(facts, loop, second)
        edits = [*edits, *closing] if edits and closing else []
    return f"{advice}.", edits, loop


def _loop_left_open(facts: KernelFacts, race: Race) -> Loop | None:
    """Finds a loop that leads from the second access back to the first with no barrier either."""
    first, second = race.first, race.second
    loop = next((loop for loop in second.loops() if first in loop), None)
    on_the_way = facts.trace.barriers_between(second, first, loop) if loop else []
    return None if any(barrier.scope != "warp" for barrier in on_the_way) else loop


RULE = Rule(
    code="missing-barrier",
    title="No barrier between a shared write and another thread's read",
    reason="The threads of a block run in no fixed order between barriers. The rule works out the "
    "addresses of a sample of threads, and names two that meet. It also finds a tile that the next "
    "round of a loop overwrites while it is still being read. Where the block's size is not known, "
    "it is taken to be the largest that fits the array. Threads of one warp that use `volatile` or "
    "`__syncwarp()` are for `warp-synchronous` to judge.",
    wrong="""
        __global__ void reverse(int *data) {
            __shared__ int tile[256];
            tile[threadIdx.x] = data[threadIdx.x];
            data[threadIdx.x] = tile[255 - threadIdx.x];  // <-
        }""",
    right="""
        __global__ void reverse(int *data) {
            __shared__ int tile[256];
            tile[threadIdx.x] = data[threadIdx.x];
            __syncthreads();
            data[threadIdx.x] = tile[255 - threadIdx.x];
        }""",
    check=check,
    mechanical_fix="Adds the barrier",
)
