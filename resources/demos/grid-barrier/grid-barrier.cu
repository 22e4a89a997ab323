// In each round every block writes the round's number, waits for all the others, and reads its neighbour's.
#include "lab.cuh"

const unsigned MOST_BLOCKS = 16384;

struct Memory {
    unsigned arrivals, rest_of_arrivals_line[31];
    unsigned released, rest_of_released_line[95];
    unsigned flags[MOST_BLOCKS];
    unsigned rounds_reached[2][MOST_BLOCKS];
};

// Odd and even rounds have places of their own, so a block that is a round ahead does not race with its reader.
__device__ volatile unsigned &round_reached(Memory *memory, unsigned block, unsigned round) {
    return memory->rounds_reached[round % 2][block % gridDim.x % MOST_BLOCKS];
}

// `barrier(goal)` returns false, for the whole block, where it gave up.
template <class Barrier>
__device__ void run_rounds(Job &job, Memory *memory, Barrier barrier) {
    for (unsigned round = 1; round <= job.rounds; ++round) {
        if (threadIdx.x == 0) round_reached(memory, blockIdx.x, round) = round;
        if (!barrier(round)) return;
        if (threadIdx.x == 0) job.lost += round_reached(memory, blockIdx.x + 1, round) < round;
        job.finish_round(thread_number() == 0);
    }
}

extern "C" __global__ void counter(Lab *lab, Memory *memory) {
    Job job(lab);
    run_rounds(job, memory, [&](unsigned round) {
        __syncthreads();
        if (threadIdx.x == 0 && !job.stopped) {
            __threadfence();
            atomicAdd(&memory->arrivals, 1);
            while (peek(&memory->arrivals) < round * gridDim.x && job.keep_waiting()) {}
            __threadfence();
        }
        return !__syncthreads_or(job.stopped);
    });
}

// Broken on purpose: the loop's load is an ordinary one.
extern "C" __global__ void non_volatile_poll(Lab *lab, Memory *memory) {
    Job job(lab);
    run_rounds(job, memory, [&](unsigned round) {
        __syncthreads();
        if (threadIdx.x == 0 && !job.stopped) {
            __threadfence();
            atomicAdd(&memory->arrivals, 1);
            while (memory->arrivals < round * gridDim.x && job.keep_waiting()) {}
            __threadfence();
        }
        return !__syncthreads_or(job.stopped);
    });
}

extern "C" __global__ void flags(Lab *lab, Memory *memory) {
    Job job(lab);
    run_rounds(job, memory, [&](unsigned round) {
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicExch(&memory->flags[blockIdx.x], round);
        }
        if (blockIdx.x == 0) {
            for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x)
                while (peek(&memory->flags[block]) < round && job.keep_waiting()) {}
            __threadfence();
            if (!__syncthreads_or(job.stopped) && threadIdx.x == 0) atomicExch(&memory->released, round);
        }
        if (threadIdx.x == 0) {
            while (peek(&memory->released) < round && job.keep_waiting()) {}
            __threadfence();
        }
        return !__syncthreads_or(job.stopped);
    });
}

// One round for each launch.
extern "C" __global__ void second_launch(Lab *lab, Memory *memory) {
    if (threadIdx.x != 0) return;
    Job job(lab);
    const unsigned finished = memory->flags[blockIdx.x]++;
    job.lost += round_reached(memory, blockIdx.x + 1, finished) < finished;
    round_reached(memory, blockIdx.x, finished + 1) = finished + 1;
    job.finish_round(blockIdx.x == 0);
}

#if BUILT_FOR(600) && __has_include(<cooperative_groups.h>)
#include <cooperative_groups.h>

extern "C" __global__ void cooperative(Lab *lab, Memory *memory) {
    Job job(lab);
    run_rounds(job, memory, [](unsigned) {
        cooperative_groups::this_grid().sync();
        return true;
    });
}
#endif
