"""Some path keeps a lock for ever."""

from collections.abc import Iterator

from inspector.checks.facts.locks import Lock
from inspector.checks.facts.trace import Access, Event
from inspector.checks.facts.uniformity import (
    DATA,
)
from inspector.checks.facts.values import dependencies, depends_on
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.model.finding import Edit


def check(facts: KernelFacts) -> Iterator[Report]:
    for lock in facts.locks:
        if lock.has_opaque_code or _may_be_released_elsewhere(facts, lock):
            continue
        leaks = [event for event in lock.held.predecessors if event.kind == "end" or event is lock.acquire]
        if not leaks:
            continue
        acquire = lock.acquire
        name = facts.name(acquire)
        others = "spins for ever" if lock.spin else "can never get it"
        why = f"Nothing else frees it, so the next thread {others}, in this launch and in later ones."
        if not lock.releases:
            yield Report(
                acquire.site,
                f"The lock {name} is never released",
                why,
                "Release it after the work.",
                memory=acquire.memory,
            )
            continue
        may_be_claim = lock.spin is None and all(_is_conditional(lock, release) for release in lock.releases)
        unless = " That is right if the winner is meant to keep it, and gives it back only on failure."
        for exit in _leaking_exits(lock):
            is_jump = exit.kind == "jump"
            path = facts.source_text.quote(exit.node) if is_jump else "One outcome of this condition"
            yield Report(
                exit.site,
                f"The lock {name} is not released on this path",
                f"{path} skips the release on {facts.line(lock.releases[-1])}, with the lock from "
                f"{facts.line(acquire)} still held. {why}{unless if may_be_claim else ''}",
                "Release the lock, with its fence, on this path too, or let every path reach the one "
                "release.",
                _release_before(facts, lock, exit) if is_jump else [],
                "note" if may_be_claim else "warning",
                memory=acquire.memory,
                related={
                    acquire.node: "The lock is taken here",
                    lock.releases[-1].node: "This release is skipped",
                },
            )


def _is_conditional(lock: Lock, release: Access) -> bool:
    """Returns whether a release is in a branch of its own, which something other than winning decides."""
    guards = (guard for guard in release.guards(16) if not lock.acquire.is_under(guard))
    tests = (guard.condition for guard in guards if guard.kind == "branch")
    return any(test.varies & DATA and not depends_on(test, lock.acquire.result) for test in tests)


def _may_be_released_elsewhere(facts: KernelFacts, lock: Lock) -> bool:
    """Another thread may release it after a barrier, and so may code that is not here."""
    if lock.all_releases and not lock.releases and any(e.kind == "barrier" for e in lock.held.predecessors):
        return True
    if facts.trace.kind == "kernel":
        return False
    is_try_lock = facts.trace.kind == "helper" and facts.source_text.returns_a_value(facts.trace.node)
    return not lock.releases or is_try_lock


def _leaking_exits(lock: Lock) -> list[Event]:
    """Finds where paths lose their last chance of a release: at a jump, or else at a condition."""
    may_release = lock.on_the_way_to_release.union(lock.releases)
    found = []
    for event in lock.held.in_order():
        earlier = lock.held.predecessors[event]
        if event not in may_release and any(e in may_release or e is lock.acquire for e in earlier):
            # A test of the acquire's outcome, such as a count of tries, is for the threads that gave up.
            tested = dependencies(event.guard.condition, through_loads=False) if event.guard else ()
            if not any(part.op == "loop_exit" and depends_on(part, lock.acquire.result) for part in tested):
                found.append(_next_jump(event))
    return found


def _next_jump(start: Event) -> Event:
    pending = [start]
    for event in pending:
        if event.kind == "jump" and event.frame is start.frame and syntax.is_jump(event.node):
            return event
        if len(pending) < 200:
            pending += [e for e in event.successors if e.is_under(start.guard) and e not in pending]
    return start


def _release_before(facts: KernelFacts, lock: Lock, jump: Event) -> list[Edit]:
    release = lock.releases[-1]
    has_result = syntax.keyword(jump.node) == "return" and not syntax.is_empty(jump.node)
    if has_result or jump.site.at_level_of(release.site).node != jump.node:
        return []
    if not _can_be_repeated(facts, lock, release, jump):
        return []
    statements = [syntax.statement_of(release.site.at_level_of(jump.site).node)]
    for fence in lock.held.predecessors[release]:
        if fence.kind == "fence" and fence.frame is jump.frame:
            statements.insert(0, syntax.statement_of(fence.node))
    return facts.source_text.insert(jump.node, *map(facts.source_text.text, statements))


def _can_be_repeated(facts: KernelFacts, lock: Lock, release: Access, jump: Event) -> bool:
    """Returns whether a copy of the release before the jump would do just the same, and safely."""
    trace, threads = facts.trace, facts.threads
    # Without a spin it may be a claim that is meant to be kept. Inside one, an exit may deadlock a warp.
    if lock.spin is None or (jump in lock.spin and threads.contends_within_block(lock.acquire)):
        return False
    if threads.active(jump).is_leader != threads.active(release).is_leader:
        return False
    if trace.barriers_between(jump, release) or not release.place.same(lock.acquire.place):
        return False
    statement = syntax.statement_of(release.site.at_level_of(jump.site).node)
    others = (a.site.seen_from(jump.frame) for a in trace.accesses_near(release, 40) if not a.only_reads)
    return not any(other and syntax.contains(statement, other.node) for other in others)


RULE = Rule(
    code="lock-not-released",
    title="A lock that is not released on some path",
    reason="A `return`, `break`, `continue` or branch skips the release, so the next thread that wants the "
    "lock waits for ever. Locks that a destructor releases are followed too. It is only a note for a flag "
    "that is tried once and given back under a condition, which may be a claim that is meant to be kept.",
    wrong="""
        __global__ void book(int *lock, int *seats) {
            if (threadIdx.x != 0) return;
            while (atomicCAS(lock, 0, 1) != 0) {}
            __threadfence();
            if (*seats == 0)
                return;  // <-
            *seats -= 1;
            __threadfence();
            atomicExch(lock, 0);
        }""",
    right="""
        __global__ void book(int *lock, int *seats) {
            if (threadIdx.x != 0) return;
            while (atomicCAS(lock, 0, 1) != 0) {}
            __threadfence();
            if (*seats != 0)
                *seats -= 1;
            __threadfence();
            atomicExch(lock, 0);
        }""",
    check=check,
    mechanical_fix="Releases before the jump",
    demo="spin-lock",
    hangs=True,
)
