// The work-items of a work-group add one value each to the group's total, again and again.
#include "lab.cl"

typedef struct { uint lock, total; } Group;

// Local memory starts out holding anything.
INLINE void clear(__local Group *state) {
    if (get_local_id(0) == 0) state->lock = state->total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void hand_in(const __local Group *state, __global uint *result, const Job *job) {
    end(job);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_add(result, state->total);
}

// Broken on purpose. `volatile` only keeps the compiler from merging the rounds into one addition.
__kernel void no_lock(__global Lab *lab, __global uint *result) {
    __local Group state;
    clear(&state);
    volatile __local uint *total = &state.total;
    Job job;
    for (begin(&job, lab); more(&job); finish_round(&job, 1)) *total += 1;
    hand_in(&state, result, &job);
}

INLINE void add_and_release(volatile __local Group *state, Job *job) {
    mem_fence(CLK_LOCAL_MEM_FENCE);
    state->total += 1;
    mem_fence(CLK_LOCAL_MEM_FENCE);
    atomic_xchg(&state->lock, 0u);
    finish_round(job, 1);
}

// In lockstep the winner waits at the end of the spin for its neighbours, who wait for the lock.
__kernel void naive_lock(__global Lab *lab, __global uint *result) {
    __local Group state;
    clear(&state);
    Job job;
    for (begin(&job, lab); more(&job);) {
        while (atomic_cmpxchg(&state.lock, 0u, 1u) != 0 && keep_waiting(&job)) {}
        if (!job.stopped) add_and_release(&state, &job);
    }
    hand_in(&state, result, &job);
}

__kernel void fenced_lock(__global Lab *lab, __global uint *result) {
    __local Group state;
    clear(&state);
    Job job;
    for (begin(&job, lab); more(&job);) {
        if (atomic_cmpxchg(&state.lock, 0u, 1u) == 0) add_and_release(&state, &job);
        else keep_waiting(&job);
    }
    hand_in(&state, result, &job);
}

__kernel void shared_atomic(__global Lab *lab, __global uint *result) {
    __local Group state;
    clear(&state);
    Job job;
    for (begin(&job, lab); more(&job); finish_round(&job, 1)) atomic_add(&state.total, 1u);
    hand_in(&state, result, &job);
}

// The work-group's size is a power of two, and at most 256.
__kernel void reduction(__global Lab *lab, __global uint *result) {
    __local uint values[256];
    const uint me = get_local_id(0), rounds = lab->rounds;
    uint total = 0;
    for (uint round = 0; round < rounds; ++round) {
        values[me] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint step = get_local_size(0) / 2; step > 0; step /= 2) {
            if (me < step) values[me] += values[me + step];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (me == 0) total += values[0];
    }
    check_loops(lab);
    tally(&lab->done, rounds);
    if (me == 0) atomic_add(result, total);
}

__kernel void verify(__global Lab *lab, __global uint *result) {
    lab->lost += abs_diff(lab->done, *result);
}
