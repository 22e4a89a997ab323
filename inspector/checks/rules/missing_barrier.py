"""One thread writes shared memory and another reads it, with no barrier between."""

from collections.abc import Iterator

from inspector.checks import barriers
from inspector.checks.facts.exchanges import Exchange
from inspector.checks.facts.trace import Loop
from inspector.checks.facts.values import DATA, THREAD
from inspector.checks.listing import Site, contains, side_by_side, site_of, statement_without
from inspector.checks.rule import Report, Rule
from inspector.checks.subject import Subject
from inspector.model.finding import Edit
from inspector.model.launch import Dimensions


def check(subject: Subject) -> Iterator[Report]:
    offered = []
    for exchange in subject.exchanges:
        first, second = exchange.first, exchange.second
        if exchange.in_warp or any(barrier.scope != "warp" for barrier in exchange.barriers):
            continue
        if not subject.shared_memory_matters:
            continue
        advice, edits = _repair(subject, exchange)
        if edits and edits in offered:
            continue
        offered.append(edits)
        name, verb = subject.name(second), "reads" if second.only_reads else "updates"
        if first.only_reads:
            message = f"{name} is overwritten while other threads may still be reading it"
        else:
            message = f"{name} {verb} what another thread writes, with no barrier between"
        in_warp = (
            f" {subject.listing.quote(exchange.barriers[0].node)} joins only one warp."
            if exchange.barriers
            else ""
        )
        yield Report(
            side_by_side(site_of(first), site_of(second))[1],
            message,
            f"In shared memory, {story_of(subject, exchange)}. {subject.target.name} keeps no order between "
            f"the threads of a block until they meet at a barrier, so either may come first.{in_warp}",
            advice,
            edits,
            about=second.place.memory,
        )


def story_of(subject: Subject, exchange: Exchange) -> str:
    """Which two threads meet, and how."""
    first, second = exchange.first, exchange.second
    one, other = (
        (_thread(t, exchange) for t in exchange.threads) if exchange.threads else ("one thread", "another")
    )
    verb = "overwrites" if first.only_reads else "reads" if second.only_reads else "updates"
    before = f"{'reads' if first.only_reads else 'writes'} {subject.name(first)} on {subject.line(first)}"
    when = " in a later round of the loop" if exchange.around else ""
    return f"{one} {before}, and {other} {verb} that cell here{when}"


def _thread(index: Dimensions, exchange: Exchange) -> str:
    is_flat = not any(y or z for _, y, z in exchange.threads or ())
    return f"thread {index[0]}" if is_flat else f"thread ({index[0]}, {index[1]})"


def _repair(subject: Subject, exchange: Exchange) -> tuple[str, list[Edit]]:
    first, second = exchange.first, exchange.second
    add, by_all = f"Add `{subject.target.barrier}`", "where every thread of the block reaches it"
    write = second if first.only_reads else first
    is_picked = write.guard is not None and bool(write.guard.varies & DATA and write.guard.varies & THREAD)
    if subject.is_set_by_all(write) and write.stored and write.stored.varies & THREAD and not is_picked:
        return (
            "The threads also overwrite each other there. Give each a cell or a private variable of its own, "
            f"or let only one write, and have `{subject.target.barrier}` between the two.",
            [],
        )
    if loop := exchange.around:
        where = f"at the end of each round of the loop on {subject.listing.line(loop.node)}"
        return f"{add} {where}, {by_all}.", barriers.add_to_end(subject, loop, first)
    earlier, later = side_by_side(site_of(first), site_of(second))
    statement = statement_without(later.node, earlier.node)
    is_one_statement = contains(statement, earlier.node) or not statement.type.endswith(
        ("statement", "declaration")
    )
    advice = f"{add} between the two, {by_all}"
    if is_one_statement or earlier.node.start_byte >= later.node.start_byte:
        advice += ", keeping the value that is read in a variable"
    edits = [] if is_one_statement else barriers.add_before(subject, Site(statement, later.frame), second)
    if loop := _loop_left_open(subject, exchange):
        advice += f". Add another at the end of each round of the loop on {subject.listing.line(loop.node)}"
        closing = barriers.add_to_end(subject, loop, second)
        edits = [*edits, *closing] if edits and closing else []
    return f"{advice}.", edits


def _loop_left_open(subject: Subject, exchange: Exchange) -> Loop | None:
    """A loop that leads from the second access back to the first with no barrier either."""
    first, second = exchange.first, exchange.second
    loop = next((loop for loop in second.loops() if first in loop), None)
    on_the_way = subject.trace.barriers_between(second, first, loop) if loop else []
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
    yields_to=(
        "should-be-private",
        "plain-update",
        "check-then-act",
        "slot-from-plain-read",
        "uninitialised-shared",
    ),
)
