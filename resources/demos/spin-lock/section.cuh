// The critical section, and the memory that every lock is tried on.
#pragma once
#include "lab.cuh"

struct Data { unsigned count, noise, rest_of_cache_line[30]; };

// A lock's words and the data that it guards are on different cache lines.
struct __align__(128) Guarded {
    unsigned lock[64];
    Data data;
};

__device__ __noinline__ void add(Data *data, unsigned amount) {
    data->count += amount;
}

__device__ __noinline__ void add_slowly(Data *data, unsigned amount, unsigned length) {
    const unsigned count = data->count;
    unsigned noise = count;
    for (unsigned step = 1; step < length; ++step) noise = noise * noise + step;
    data->noise = noise;
    data->count = count + amount;
}

// A plain load, add and store, in a function that is not inlined.
struct Section {
    Data *data;
    unsigned length;

#ifdef INSPECTOR_NO_DEADLINE
    // The length changes only the time, so the simulator is spared building every lock twice.
    __device__ Section(const Lab *, Guarded *guarded) : data(&guarded->data), length(1) {}
#else
    __device__ Section(const Lab *lab, Guarded *guarded) : data(&guarded->data), length(lab->parameters[0]) {}
#endif

    __device__ void operator()(unsigned amount = 1) const {
        if (length == 1) add(data, amount);
        else add_slowly(data, amount, length);
    }
};

__device__ inline Guarded *mine(const Lab *lab, Guarded *all) { return all + thread_number() % lab->parameters[1]; }

extern "C" __global__ void verify(Lab *lab, Guarded *all) {
    unsigned total = 0;
    for (unsigned i = 0; i < lab->parameters[1]; ++i) total += all[i].data.count;
    lab->lost += difference(lab->done, total);
}
