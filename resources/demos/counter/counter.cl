// Many work-items add to a few counters.
#include "lab.cl"

#define MOST_ADDRESSES 1024

typedef struct { uint value, rest_of_cache_line[31]; } Counter;

INLINE uint my_address(const __global Lab *lab) { return (uint)get_global_id(0) % lab->parameters[0]; }

// Broken on purpose. `volatile` only keeps the compiler from merging the rounds into one addition.
__kernel void plain_add(__global Lab *lab, __global Counter *counters) {
    volatile __global uint *counter = &counters[my_address(lab)].value;
    Job job;
    for (begin(&job, lab); more(&job); finish_round(&job, 1)) *counter += 1;
    end(&job);
}

__kernel void one_atomic_each(__global Lab *lab, __global Counter *counters) {
    __global uint *counter = &counters[my_address(lab)].value;
    Job job;
    for (begin(&job, lab); more(&job); finish_round(&job, 1)) atomic_add(counter, 1u);
    end(&job);
}

__kernel void compare_and_swap(__global Lab *lab, __global Counter *counters) {
    __global uint *counter = &counters[my_address(lab)].value;
    uint guess = 0;
    Job job;
    for (begin(&job, lab); more(&job);) {
        const uint seen = atomic_cmpxchg(counter, guess, guess + 1);
        if (seen == guess) finish_round(&job, 1);
        else keep_waiting(&job);
        guess = seen + (seen == guess);
    }
    end(&job);
}

__kernel void shared_then_global(__global Lab *lab, __global Counter *counters) {
    __local uint subtotals[MOST_ADDRESSES];
    const uint addresses = lab->parameters[0], mine = my_address(lab);
    for (uint i = get_local_id(0); i < addresses; i += get_local_size(0)) subtotals[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    Job job;
    for (begin(&job, lab); more(&job); finish_round(&job, 1)) atomic_add(&subtotals[mine], 1u);
    end(&job);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_local_id(0); i < addresses; i += get_local_size(0))
        if (subtotals[i]) atomic_add(&counters[i].value, subtotals[i]);
    check_loops(lab);
}

#if defined(__NVPTX__)
#define HAS_WARPS
INLINE uint lane(void) { return get_local_id(0) % 32; }
INLINE uint lanes(void) { return min(32u, (uint)(get_local_size(0) - get_local_id(0) / 32 * 32)); }
#elif __OPENCL_C_VERSION__ >= 200 && (defined(cl_khr_subgroups) || defined(__opencl_c_subgroups))
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#define HAS_WARPS
INLINE uint lane(void) { return get_sub_group_local_id(); }
INLINE uint lanes(void) { return get_sub_group_size(); }
#endif

#ifdef HAS_WARPS
// OpenCL cannot match lanes by address. Here the addresses repeat in order, so each lane can work out
// whether it is the first with its own, and how many share it.
__kernel void warp_aggregated(__global Lab *lab, __global Counter *counters) {
    const uint addresses = lab->parameters[0];
    __global uint *counter = &counters[my_address(lab)].value;
    const uint sharing = (lanes() - lane() + addresses - 1) / addresses;
    Job job;
    for (begin(&job, lab); more(&job); finish_round(&job, 1))
        if (lane() < addresses) atomic_add(counter, sharing);
    end(&job);
}
#endif

__kernel void verify(__global Lab *lab, __global Counter *counters) {
    uint total = 0;
    for (uint i = 0; i < lab->parameters[0]; ++i) total += counters[i].value;
    lab->lost += abs_diff(lab->done, total);
}
