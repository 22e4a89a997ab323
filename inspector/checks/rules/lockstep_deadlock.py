"""Threads of one warp spin for a lock that one of them has won."""

from collections.abc import Iterator

from inspector.checks.facts.locks import Lock
from inspector.checks.facts.paths import Reachable, mutually_exclusive, reachable_from
from inspector.checks.facts.threads import unique_axes_of
from inspector.checks.facts.trace import Access, Event, Loop, Site
from inspector.checks.facts.uniformity import (
    THREAD,
    THREAD_AXES,
    THREAD_X,
)
from inspector.checks.facts.values import dependencies
from inspector.checks.facts.waits import SpinWait
from inspector.checks.interpreter import syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.model.finding import Edit, Severity

_INDEPENDENT_SCHEDULING = 70
#: AMD's wavefront is the widest warp that OpenCL code may run on.
_WAVEFRONT = 64
_ALTERNATIVES = (
    "Or let one thread of each block take the lock. A single atomic is better still, where one does the job."
)


def check(facts: KernelFacts) -> Iterator[Report]:
    target = facts.target
    if not (facts.locks or facts.flag_waits):
        return
    if target.is_cuda and (_oldest_architecture(facts) or 0) >= _INDEPENDENT_SCHEDULING:
        return
    severity: Severity = "warning" if target.architecture or not target.is_cuda else "note"
    for wait in facts.flag_waits:
        if signal := _neighbours_signal(facts, wait):
            yield Report(
                wait.poll.site,
                f"Threads wait for a neighbour in their warp to set {facts.name(signal)}, which deadlocks "
                "in lockstep",
                f"{_why(facts)} The thread that would set it on {facts.line(signal)} cannot run while "
                "the others spin.",
                "Use a barrier instead of the wait. To go in turn, loop over the turns with a barrier in "
                "each round.",
                severity=severity,
                related={signal.node: "The neighbour sets it here"},
            )
    for lock in facts.locks:
        if lock.spin and lock.spins_forever and (report := _of_lock(facts, lock, lock.spin, severity)):
            yield report


def _oldest_architecture(facts: KernelFacts) -> int | None:
    """Returns the oldest that this very code is built for, as with several `-gencode` flags."""
    target = facts.target
    if target.architecture is None or facts.source_text.has_text("__CUDA_ARCH__"):
        return target.architecture
    return min([target.architecture, *target.asked_architectures])


def _of_lock(facts: KernelFacts, lock: Lock, spin: Loop, severity: Severity) -> Report | None:
    acquire, threads = lock.acquire, facts.threads
    # People paste the loop that hangs, and leave out the release.
    is_cut_short = facts.trace.kind == "statements" and not lock.all_releases and not lock.has_opaque_code
    outside = [release for release in lock.releases if release not in spin]
    movable = [each for each in lock.releases if each in spin and _is_on_way_out(lock, spin, each)]
    if not (outside or movable or is_cut_short) or _is_one_lane(facts, acquire):
        return None
    unless = ""
    if not threads.contends_within_block(acquire):
        if threads.block or threads.axes & THREAD_AXES or threads.is_alone_in_block(acquire):
            return None
        severity = "note"
        unless = " This kernel never asks for a thread's index, and is safe with one thread in each block."
    if outside or is_cut_short:
        where = f"on {facts.line(outside[0])}" if outside else "(assumed to be after the loop)"
        how = (
            "The winner cannot leave this loop until its neighbours do, and they cannot leave until it "
            f"releases the lock {where}."
        )
        advice = (
            "Do the work and release the lock inside the loop that tries for it, and end that loop only by a "
            "`volatile` flag, or the compiler moves them out again."
        )
        edits = _work_inside_loop(facts, lock)
    else:
        how = (
            f"The release on {facts.line(movable[0])} is written inside this loop, but the compiler can "
            "see that the winner always leaves, and may move it after the loop. The winner then waits there "
            "for its neighbours, which spin for its lock."
        )
        advice = "End the loop only by testing a `volatile` flag, with no `break` or `return` after the work."
        is_left_by_test = all(exit.node == spin.node for exit in spin.exits)
        edits = facts.source_text.make_flag_volatile(spin.node) if is_left_by_test else []
    return Report(
        acquire.site.seen_from(spin.frame) or acquire.site,
        f"Threads of one warp spin for the lock {facts.name(acquire)}, which deadlocks in lockstep",
        f"{_why(facts)} {how}{unless}",
        f"{advice} {_ALTERNATIVES}",
        [] if unless else edits,
        severity,
        acquire.memory,
        "local-lock" if acquire.memory.space == "shared" else None,
        {release.node: "The lock is released here" for release in (outside or movable)[:1]},
    )


def _is_one_lane(facts: KernelFacts, acquire: Access) -> bool:
    if not facts.threads.active(acquire).one_lane:
        return False
    if facts.target.is_cuda or facts.source_text.mentions("get_sub_group"):
        return True
    # Every 32nd work-item is two lanes of a wavefront.
    parts = (part for test in acquire.guard_tests() for part in dependencies(test, through_loads=False))
    periods = [p.args[1] for p in parts if p.op in ("%", "&") and p.varies & THREAD]
    return not periods or any(period.op != "const" or period.number >= _WAVEFRONT - 1 for period in periods)


def _after_release(lock: Lock, spin: Loop, release: Access) -> Reachable:
    """Finds where a compiler can tell that the winner goes next, as far as its next volatile read."""

    def hides(event: Event) -> bool:
        is_volatile = isinstance(event, Access) and event.only_reads and event.place.type.volatile
        is_end = event is lock.acquire or event not in spin
        return event.kind in ("volatile", "opaque") or is_volatile or is_end

    return reachable_from(release, lock.known_when_held, hides)


def _is_on_way_out(lock: Lock, spin: Loop, release: Access) -> bool:
    """Returns whether the winner is sure to leave, so that a compiler may move its work out of the loop."""
    reach = _after_release(lock, spin, release)
    if lock.acquire in reach or all(event in spin for event in reach.predecessors):
        return False
    # A loop that goes on until a vote finds every lane done sends the winner into another iteration.
    repeats = (event for event in reach.predecessors if event.kind == "back_edge" and event.loop is spin)
    return not any(
        again in reach.predecessors[earlier]
        for again in repeats
        for earlier in reach.leading_to(again, lambda event: False)
        if earlier in reach
    )


def _neighbours_signal(facts: KernelFacts, wait: SpinWait) -> Access | None:
    """Finds the write that ends a wait, if another thread of the warp makes it and is held up meanwhile."""
    poll, threads = wait.poll, facts.threads
    if wait.bounded or threads.is_alone_in_block(poll) or threads.active(poll).one_lane:
        return None
    goals = (side for test in wait.conditions for side in test.args if side.op != "atomic")
    by_turn = any(unique_axes_of(goal) & THREAD_X for goal in goals)
    branches = {guard.node for guard in poll.guards() if guard.kind == "branch"}
    for write in facts.trace.by_memory[poll.memory]:
        if write.only_reads or not write.place.same(poll.place) or poll.place.varies & THREAD:
            continue
        in_other_branch = write.guard and write.guard.node in branches and mutually_exclusive(write, poll)
        is_later_turn = by_turn and write.index >= wait.loop.end
        if is_later_turn or (in_other_branch and threads.active(write).is_leader):
            return write
    return None


def _why(facts: KernelFacts) -> str:
    target = facts.target
    name, architecture = target.name, target.architecture
    if target.is_cuda and architecture != (oldest := _oldest_architecture(facts)):
        return f"The options build this for sm_{oldest} too, where a warp's threads run in lockstep."
    if target.is_cuda and architecture is None:
        return "Before sm_70, the threads of a warp run in lockstep."
    if target.is_cuda:
        built = "" if f"sm_{architecture}" in name else f", in code built for sm_{architecture}"
        return (
            f"On {name}{built}, a warp's threads run in lockstep: only sm_70 and later schedule them apart."
        )
    if target.device and not target.device.contends_within_block:
        return f"It may get by on {name}, but kernels travel, and most GPUs run threads in lockstep."
    if (architecture or 0) >= _INDEPENDENT_SCHEDULING:
        return f"{name} can schedule threads apart, but OpenCL does not promise it, and most GPUs do not."
    return f"OpenCL lets {name} run the threads of a warp in lockstep, as most GPUs do."


def _work_inside_loop(facts: KernelFacts, lock: Lock) -> list[Edit]:
    """Moves the critical section into an empty `while`, if the release follows in the same braces."""
    spin = lock.spin
    if spin is None or len(lock.releases) != 1 or lock.acquire.operation == "load":
        return []
    source_text, loop = facts.source_text, spin.node
    last = syntax.statement_of(lock.releases[0].site.at_level_of(Site(loop, spin.frame)).node)
    condition, held = syntax.condition_of(loop), lock.held.predecessors
    if condition is None or syntax.keyword(loop) != "while" or not syntax.is_empty(syntax.body_of(loop)):
        return []
    jumps = any(e.kind == "jump" and e.frame is spin.frame and syntax.is_jump(e.node) for e in held)
    text = source_text.movable_text(loop, last)
    if text is None or jumps or any(event.kind == "barrier" for event in held):
        return []
    indent, work = source_text.indent(loop), text.rstrip().split("\n")
    done = source_text.unused_name("done", loop, or_siblings=True)
    lines = [
        f"for (volatile bool {done} = false; !{done};) {{",
        f"{indent}    if (!{source_text.text(condition)}) {{{work[0]}",
        *(f"        {line}".rstrip() for line in work[1:]),
        f"{indent}        {done} = true;",
        f"{indent}    }}",
        f"{indent}}}",
    ]
    return source_text.replace(loop, "\n".join(lines), last)


RULE = Rule(
    code="lockstep-deadlock",
    title="A spin lock that deadlocks in lockstep",
    reason="Before sm_70, and on most OpenCL GPUs, the threads of a warp share one program counter. The "
    "thread that wins the lock waits at the end of the loop for the others, which spin until it "
    "releases the lock. OpenCL code is warned on every device, since kernels travel. Releasing the lock "
    "inside the loop helps only if a `volatile` flag ends the loop: with a plain flag or a `break`, "
    "compilers may turn it back into the same machine code. A lock that one thread of each block or warp "
    "takes is left alone.",
    wrong="""
        __global__ void add(int *lock, float *sum, const float *part) {
            while (atomicCAS(lock, 0, 1) != 0) {}  // <-
            __threadfence();
            *sum += part[threadIdx.x];
            __threadfence();
            atomicExch(lock, 0);
        }""",
    right="""
        __global__ void add(int *lock, float *sum, const float *part) {
            for (volatile bool done = false; !done;) {
                if (atomicCAS(lock, 0, 1) == 0) {
                    __threadfence();
                    *sum += part[threadIdx.x];
                    __threadfence();
                    atomicExch(lock, 0);
                    done = true;
                }
            }
        }""",
    check=check,
    mechanical_fix="Moves the work into the loop, or makes its flag volatile",
    demo="spin-lock",
    hangs=True,
)
