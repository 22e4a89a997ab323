"""A hand-made grid barrier is used again with its counter still at the goal."""

from collections.abc import Iterator

from inspector.checks.facts.paths import mutually_exclusive
from inspector.checks.facts.trace import Site
from inspector.checks.facts.values import Value, dependencies
from inspector.checks.facts.waits import GridBarrier, moves_with
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    used: dict[tuple[object, ...], GridBarrier] = {}
    for barrier in facts.grid_barriers:
        arrival, goal = barrier.arrival, _fixed_goal(barrier)
        resets = any(
            a.overwrites or a.operation != arrival.operation for a in facts.trace.writes[arrival.memory]
        )
        wraps = facts.target.is_cuda and arrival.operation in ("inc", "dec")
        if goal is None or resets or wraps:
            continue
        earlier = used.setdefault((arrival.memory, arrival.place.path, goal), barrier)
        if earlier is not barrier and not mutually_exclusive(earlier.arrival, arrival):
            yield _report(facts, barrier, arrival.site.at_level_of(earlier.arrival.site))
        elif arrival.loop and not moves_with(arrival.place, arrival.loop):
            yield _report(facts, barrier, arrival.site.seen_from(arrival.loop.frame) or arrival.site)


def _fixed_goal(barrier: GridBarrier) -> Value | None:
    """Returns what the counter is compared with, if that is the same every time."""
    poll = barrier.wait.poll
    if not poll.place.same(barrier.arrival.place):
        return None
    for condition in barrier.wait.conditions:
        if len(condition.args) == 2 and poll.result in condition.args:
            goal = condition.args[1] if condition.args[0] is poll.result else condition.args[0]
            changes = any(part.op in ("loop_phi", "load", "atomic", "derived") for part in dependencies(goal))
            return None if changes else goal
    return None


def _report(facts: KernelFacts, barrier: GridBarrier, site: Site) -> Report:
    return Report(
        site,
        f"This grid barrier is used again, but {facts.name(barrier.arrival)} is never reset",
        "After the first use the counter already stands at its goal. From then on a test for reaching the "
        "goal lets every block straight through, and a test for being equal to it never ends.",
        "Raise the goal by the number of blocks at every use, and wait while the counter is below it: a fast "
        "block may take it past the goal. Or give each use a counter of its own.",
        memory=barrier.arrival.memory,
    )


RULE = Rule(
    code="grid-barrier-reused",
    title="A grid barrier used again without a reset",
    reason="A counter that only goes up passes a fixed goal once. The second use of the barrier holds "
    "nobody back, or holds everybody for ever.",
    wrong="""
        __device__ void meet(unsigned *arrived, unsigned goal) {
            __syncthreads();
            if (threadIdx.x == 0) {
                atomicAdd(arrived, 1);
                while (atomicAdd(arrived, 0) < goal) {}  // inspector: ignore[grid-barrier]
            }
            __syncthreads();
        }
        __global__ void steps(unsigned *arrived) {
            for (int step = 1; step <= 8; ++step)
                meet(arrived, gridDim.x);  // <-
        }""",
    right="""
        __device__ void meet(unsigned *arrived, unsigned goal) {
            __syncthreads();
            if (threadIdx.x == 0) {
                atomicAdd(arrived, 1);
                while (atomicAdd(arrived, 0) < goal) {}  // inspector: ignore[grid-barrier]
            }
            __syncthreads();
        }
        __global__ void steps(unsigned *arrived) {
            for (int step = 1; step <= 8; ++step)
                meet(arrived, step * gridDim.x);
        }""",
    check=check,
    demo="grid-barrier",
    hangs=True,
)
