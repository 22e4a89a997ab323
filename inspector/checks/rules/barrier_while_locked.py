"""A thread waits at a block barrier while it holds a lock that its neighbours are waiting for."""

from collections.abc import Iterator

from inspector.checks.facts.trace import Sync
from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule


def check(facts: KernelFacts) -> Iterator[Report]:
    threads = facts.threads
    for lock in facts.locks:
        acquire = lock.acquire
        waits = lock.spins_forever or acquire.operation == "lock"
        if not waits or not lock.releases or not threads.contends_within_block(acquire):
            continue
        on_the_way = lock.on_the_way_to_release
        for event in lock.held.in_order():
            if not isinstance(event, Sync) or event.kind != "barrier" or event not in on_the_way:
                continue
            if event.scope == "warp" and threads.active(acquire).one_lane:
                continue
            yield Report(
                event.site.at_level_of(acquire.site),
                f"This barrier is reached while one thread holds the lock {facts.name(acquire)}",
                f"Each thread takes the lock for itself on {facts.line(acquire)}. The winner waits here "
                "for its neighbours, which are still spinning for that lock and can never arrive. This "
                f"deadlocks on {facts.target.name} as on every other device.",
                "Let one thread take and release the lock for its whole block, with a barrier after taking "
                "it and another before releasing it. Moving this barrier past the release is enough only "
                "from sm_70 on: in lockstep, threads that spin for one lock deadlock anyway.",
                memory=acquire.memory,
                related={acquire.node: "The lock is taken here"},
            )
            break


RULE = Rule(
    code="barrier-while-locked",
    title="A barrier while a lock is held",
    reason="The thread that holds the lock waits at the barrier for the rest of its block, and the rest of "
    "its block waits for the lock. This hangs on every device. One thread may hold a lock for its "
    "whole block across barriers, and that is left alone.",
    wrong="""
        __global__ void blend(int *lock, float *canvas, const float *layer) {
            while (atomicCAS(lock, 0, 1) != 0) {}
            __threadfence();
            canvas[threadIdx.x] *= layer[blockIdx.x];
            __threadfence();
            __syncthreads();  // <-
            atomicExch(lock, 0);
        }""",
    right="""
        __global__ void blend(int *lock, float *canvas, const float *layer) {
            if (threadIdx.x == 0) {
                while (atomicCAS(lock, 0, 1) != 0) {}
                __threadfence();
            }
            __syncthreads();
            canvas[threadIdx.x] *= layer[blockIdx.x];
            __syncthreads();
            if (threadIdx.x == 0) {
                __threadfence();
                atomicExch(lock, 0);
            }
        }""",
    check=check,
    demo="spin-lock",
    hangs=True,
)
