// Many threads add to a few counters.
#include "lab.cuh"

const unsigned MOST_ADDRESSES = 1024;

struct Memory {
    struct { unsigned value, rest_of_cache_line[31]; } counters[MOST_ADDRESSES];
};

__device__ unsigned my_address(const Lab *lab) { return thread_number() % lab->parameters[0]; }

// Broken on purpose. `volatile` only keeps the compiler from merging the rounds into one addition.
extern "C" __global__ void plain_add(Lab *lab, Memory *memory) {
    volatile unsigned *counter = &memory->counters[my_address(lab)].value;
    for (Job job(lab); job.more(); job.finish_round()) *counter = *counter + 1;
}

extern "C" __global__ void one_atomic_each(Lab *lab, Memory *memory) {
    unsigned *counter = &memory->counters[my_address(lab)].value;
    for (Job job(lab); job.more(); job.finish_round()) atomicAdd(counter, 1);
}

extern "C" __global__ void compare_and_swap(Lab *lab, Memory *memory) {
    unsigned *counter = &memory->counters[my_address(lab)].value;
    unsigned guess = 0;
    for (Job job(lab); job.more();) {
        const unsigned seen = atomicCAS(counter, guess, guess + 1);
        if (seen == guess) job.finish_round();
        else job.keep_waiting();
        guess = seen + (seen == guess);
    }
}

extern "C" __global__ void shared_then_global(Lab *lab, Memory *memory) {
    __shared__ unsigned subtotals[MOST_ADDRESSES];
    const unsigned addresses = lab->parameters[0], mine = my_address(lab);
    for (unsigned i = threadIdx.x; i < addresses; i += blockDim.x) subtotals[i] = 0;
    __syncthreads();
    for (Job job(lab); job.more(); job.finish_round()) atomicAdd(&subtotals[mine], 1);
    __syncthreads();
    for (unsigned i = threadIdx.x; i < addresses; i += blockDim.x)
        if (subtotals[i]) atomicAdd(&memory->counters[i].value, subtotals[i]);
}

#if BUILT_FOR(700)
extern "C" __global__ void warp_aggregated(Lab *lab, Memory *memory) {
    const unsigned mine = my_address(lab);
    for (Job job(lab); job.more(); job.finish_round()) {
        const unsigned group = __match_any_sync(__activemask(), mine);
        if (threadIdx.x % 32 == __ffs(group) - 1) atomicAdd(&memory->counters[mine].value, __popc(group));
    }
}
#endif

extern "C" __global__ void verify(Lab *lab, Memory *memory) {
    unsigned total = 0;
    for (unsigned i = 0; i < lab->parameters[0]; ++i) total += memory->counters[i].value;
    lab->lost += difference(lab->done, total);
}
