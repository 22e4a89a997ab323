// The threads of a block add one value each to the block's total, again and again.
#include "lab.cuh"

struct Block { unsigned lock, total; };

// Shared memory starts out holding anything.
__device__ void clear(Block &state) {
    if (threadIdx.x == 0) state = Block{0, 0};
    __syncthreads();
}

__device__ void hand_in(const Block &state, unsigned *result) {
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(result, state.total);
}

// Broken on purpose. `volatile` only keeps the compiler from merging the rounds into one addition.
extern "C" __global__ void no_lock(Lab *lab, unsigned *result) {
    __shared__ Block state;
    clear(state);
    volatile unsigned *total = &state.total;
    for (Job job(lab); job.more(); job.finish_round()) *total = *total + 1;
    hand_in(state, result);
}

__device__ void add_and_release(Block &state, Job &job) {
    __threadfence_block();
    state.total += 1;
    __threadfence_block();
    atomicExch(&state.lock, 0);
    job.finish_round();
}

// Before sm_70 the winner waits at the end of the spin for its neighbours, who wait for the lock.
extern "C" __global__ void naive_lock(Lab *lab, unsigned *result) {
    __shared__ Block state;
    clear(state);
    for (Job job(lab); job.more();) {
        while (atomicCAS(&state.lock, 0, 1) != 0 && job.keep_waiting()) {}
        if (!job.stopped) add_and_release(state, job);
    }
    hand_in(state, result);
}

extern "C" __global__ void fenced_lock(Lab *lab, unsigned *result) {
    __shared__ Block state;
    clear(state);
    for (Job job(lab); job.more();) {
        if (atomicCAS(&state.lock, 0, 1) == 0) add_and_release(state, job);
        else job.keep_waiting();
    }
    hand_in(state, result);
}

extern "C" __global__ void shared_atomic(Lab *lab, unsigned *result) {
    __shared__ Block state;
    clear(state);
    for (Job job(lab); job.more(); job.finish_round()) atomicAdd(&state.total, 1);
    hand_in(state, result);
}

// The block's size is a power of two, and at most 256.
extern "C" __global__ void reduction(Lab *lab, unsigned *result) {
    __shared__ Block state;
    __shared__ unsigned values[256];
    clear(state);
    for (Job job(lab); job.round != job.rounds; job.finish_round()) {
        values[threadIdx.x] = 1;
        __syncthreads();
        for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
            if (threadIdx.x < half) values[threadIdx.x] += values[threadIdx.x + half];
            __syncthreads();
        }
        if (threadIdx.x == 0) state.total += values[0];
    }
    hand_in(state, result);
}

extern "C" __global__ void verify(Lab *lab, unsigned *result) {
    lab->lost += difference(lab->done, *result);
}
