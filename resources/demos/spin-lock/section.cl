// The critical section, and the memory that every lock is tried on.
#include "lab.cl"

typedef struct { uint count, noise, rest_of_cache_line[30]; } Data;

// A lock's words and the data that it guards are on different cache lines.
typedef struct {
    uint lock[64];
    Data data;
} Guarded;

// A plain load, add and store, in a function that is not inlined.
__attribute__((noinline)) void section(GUARDED __global Data *data, uint length) {
    const uint count = data->count;
    if (length > 1) {
        uint noise = count;
        for (uint step = 1; step < length; ++step) noise = noise * noise + step;
        data->noise = noise;
    }
    data->count = count + 1;
}

INLINE __global Guarded *mine(const __global Lab *lab, __global Guarded *all) {
    return all + (uint)get_global_id(0) % lab->parameters[1];
}

__kernel void verify(__global Lab *lab, __global Guarded *all) {
    uint total = 0;
    for (uint i = 0; i < lab->parameters[1]; ++i) total += all[i].data.count;
    lab->lost += abs_diff(lab->done, total);
}
