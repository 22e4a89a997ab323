// Work-items update a struct whose `sum` must always be three times its `count`.
#include "lab.cl"

typedef struct { uint count, sum; } Pair;
typedef union { Pair pair; ulong bits; } Packed;

typedef struct {
    Packed packed;
    uint rest_of_cache_line[30], lock;
} Memory;

// Broken on purpose: each field is right, but the two are not updated together.
__kernel void field_by_field(__global Lab *lab, __global Memory *memory) {
    Job job;
    for (begin(&job, lab); more(&job); finish_round(&job, 1)) {
        const uint count = atomic_add(&memory->packed.pair.count, 1u);
        const uint sum = atomic_add(&memory->packed.pair.sum, 3u);
        job.lost += sum != 3 * count;
    }
    end(&job);
}

__kernel void lock(__global Lab *lab, __global Memory *memory) {
    GUARDED __global Pair *pair = &memory->packed.pair;
    Job job;
    for (begin(&job, lab); more(&job);) {
        if (peek(&memory->lock) == 0 && atomic_cmpxchg(&memory->lock, 0u, 1u) == 0) {
            device_fence();
            job.lost += pair->sum != 3 * pair->count;
            pair->count += 1;
            pair->sum += 3;
            device_fence();
            atomic_xchg(&memory->lock, 0u);
            finish_round(&job, 1);
        } else {
            keep_waiting(&job);
        }
    }
    end(&job);
}

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

__kernel void packed_64(__global Lab *lab, __global Memory *memory) {
    Packed guess = {{0, 0}};
    Job job;
    for (begin(&job, lab); more(&job);) {
        const Packed wanted = {{guess.pair.count + 1, guess.pair.sum + 3}};
        const ulong seen = atom_cmpxchg(&memory->packed.bits, guess.bits, wanted.bits);
        job.lost += guess.pair.sum != 3 * guess.pair.count;
        if (seen == guess.bits) finish_round(&job, 1);
        else keep_waiting(&job);
        guess.bits = seen == guess.bits ? wanted.bits : seen;
    }
    end(&job);
}
#endif

__kernel void verify(__global Lab *lab, __global Memory *memory) {
    lab->lost += abs_diff(lab->done, memory->packed.pair.count);
}
