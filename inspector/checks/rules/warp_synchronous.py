"""Threads of one warp exchange data with no barrier, on a device that does not promise lockstep."""

from collections.abc import Iterator

from inspector.checks.kernel_facts import KernelFacts
from inspector.checks.rule import Report, Rule
from inspector.checks.rules.missing_barrier import describe, related

_IN_CUDA = (
    "Split each step in two: read into a variable, call `__syncwarp()`, write, and call `__syncwarp()` "
    "again, with every lane of the warp reaching both. Or exchange the values by `__shfl_down_sync` and its "
    "kin."
)
_IN_OPENCL = (
    "End each step with `barrier(CLK_LOCAL_MEM_FENCE);`, outside the condition, where every thread of the "
    "block reaches it. In each step, let only the threads write whose cells no other reads: in a sum, those "
    "below the step's distance."
)


def check(facts: KernelFacts) -> Iterator[Report]:
    target = facts.target
    for race in facts.races:
        if not race.in_warp or race.barriers or not facts.shared_memory_matters:
            continue
        why = (
            f"From sm_70 on, as on {target.name}, the threads of a warp need not run in lockstep"
            if target.is_cuda
            else "OpenCL promises no lockstep: a CPU runs the threads one after another, and GPUs differ in "
            "how many run together"
        )
        yield Report(
            race.second.site.at_level_of(race.first.site),
            f"{facts.name(race.second)} is exchanged within a warp with no barrier, which relies on lockstep",
            f"In shared memory, {describe(facts, race)}. {why}. `volatile` does not keep them in step.",
            _IN_CUDA if target.is_cuda else _IN_OPENCL,
            memory=race.second.memory,
            related=related(race),
        )


RULE = Rule(
    code="warp-synchronous",
    title="Code that relies on a warp's lockstep",
    reason="Before sm_70 the threads of a warp could exchange data through volatile shared memory with no "
    "barrier. Later GPUs schedule them apart, and OpenCL never promised lockstep. A `__syncwarp()` after "
    "each step is not enough where one thread reads what another writes in the same step. CUDA for devices "
    "before sm_70 is left alone.",
    wrong="""
        __global__ void finish(const float *in, float *out) {
            __shared__ volatile float part[64];
            int t = threadIdx.x;
            part[t] = in[t];
            __syncthreads();
            if (t < 32)
                for (int step = 32; step > 0; step /= 2)
                    part[t] += part[t + step];  // <-
            if (t == 0) *out = part[0];
        }""",
    right="""
        __global__ void finish(const float *in, float *out) {
            __shared__ float part[64];
            int t = threadIdx.x;
            part[t] = in[t];
            __syncthreads();
            if (t < 32)
                for (int step = 32; step > 0; step /= 2) {
                    float other = part[t + step];
                    __syncwarp();
                    part[t] += other;
                    __syncwarp();
                }
            if (t == 0) *out = part[0];
        }""",
    check=check,
    example_device="sm_80",
)
