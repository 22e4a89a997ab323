// The kernels of lock.py. Every thread runs `rounds` sections, under the lock that its number picks.
#include <cuda/semaphore>

#include "inspector_lock.cuh"

typedef cuda::binary_semaphore<cuda::thread_scope_device> Semaphore;

struct __align__(128) Guarded {
    unsigned long long lock[16];  // room for either kind
    unsigned count, rest_of_count_line[31];
};

struct Load { unsigned rounds, locks, first; };

__device__ __noinline__ void section(unsigned *count, unsigned amount) { *count += amount; }

__device__ Guarded *mine(Guarded *all, Load load) {
    return all + load.first + (blockIdx.x * blockDim.x + threadIdx.x) % load.locks;
}

extern "C" __global__ void serial(Guarded *all, Load load) {
    for (unsigned round = 0; round < load.rounds; ++round) section(&all[load.first].count, 1);
}

extern "C" __global__ void prepare_semaphores(Guarded *all, Load load) {
    new (&all[load.first + blockIdx.x].lock) Semaphore(1);
}

extern "C" __global__ void semaphore(Guarded *all, Load load) {
    Guarded *guarded = mine(all, load);
    Semaphore *lock = reinterpret_cast<Semaphore *>(&guarded->lock);
    for (unsigned round = 0; round < load.rounds; ++round) {
        lock->acquire();
        section(&guarded->count, 1);
        lock->release();
    }
}

extern "C" __global__ void general(Guarded *all, Load load) {
    Guarded *guarded = mine(all, load);
    inspector::Lock *lock = reinterpret_cast<inspector::Lock *>(&guarded->lock);
    for (unsigned round = 0; round < load.rounds; ++round) lock->run([&] { section(&guarded->count, 1); });
}

extern "C" __global__ void block_wide(Guarded *all, Load load) {
    Guarded *guarded = all + load.first;
    inspector::Lock *lock = reinterpret_cast<inspector::Lock *>(&guarded->lock);
    for (unsigned round = 0; round < load.rounds; ++round)
        lock->run_block(&guarded->count, 1u, [](unsigned *count, unsigned &amount) { section(count, amount); });
}
