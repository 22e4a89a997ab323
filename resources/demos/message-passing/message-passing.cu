// Each thread of an even block sends numbered messages to its twin in the next block, which acknowledges them.
#include "lab.cuh"

const unsigned MOST_CHANNELS = 2048;

struct Channel {
    unsigned data, rest_of_data_line[31];
    unsigned flag, rest_of_flag_line[31];
    unsigned acknowledged, rest_of_last_line[31];
};

// `raise(flag, number)` and `look(flag)` are what differ between the variants, with the reader's fence.
template <class Raise, class Look>
__device__ void exchange(Lab *lab, Channel *channels, Raise raise, Look look, bool reader_fence) {
    const unsigned index = blockIdx.x / 2 * blockDim.x + threadIdx.x;
    if (blockIdx.x / 2 >= gridDim.x / 2 || index >= MOST_CHANNELS) return;
    Channel *channel = channels + index;
    for (Job job(lab); job.more();) {
        const unsigned number = job.round + 1;
        if (blockIdx.x % 2 == 0) {
            channel->data = number;
            raise(&channel->flag, number);
            while (look(&channel->acknowledged) != number && job.keep_waiting()) {}
            if (job.stopped) break;
            if (reader_fence) __threadfence();
            job.finish_round(0);
        } else {
            while (look(&channel->flag) != number && job.keep_waiting()) {}
            if (job.stopped) break;
            if (reader_fence) __threadfence();
            job.lost += channel->data != number;
            raise(&channel->acknowledged, number);
            job.finish_round();
        }
    }
}

__device__ void raise_plainly(unsigned *flag, unsigned number) { *static_cast<volatile unsigned *>(flag) = number; }

__device__ void raise_after_fence(unsigned *flag, unsigned number) {
    __threadfence();
    raise_plainly(flag, number);
}

// Broken on purpose.
extern "C" __global__ void no_fences(Lab *lab, Channel *channels) {
    exchange(lab, channels, raise_plainly, peek, false);
}

// Broken on purpose.
extern "C" __global__ void writer_fence_only(Lab *lab, Channel *channels) {
    const bool writer = blockIdx.x % 2 == 0;
    const auto raise = [=](unsigned *flag, unsigned number) {
        if (writer) __threadfence();
        raise_plainly(flag, number);
    };
    exchange(lab, channels, raise, peek, false);
}

extern "C" __global__ void both_fences(Lab *lab, Channel *channels) {
    exchange(lab, channels, raise_after_fence, peek, true);
}

#if BUILT_FOR(700)
// With <cuda/atomic>, these are atomic_ref's store(memory_order_release) and load(memory_order_acquire).
__device__ void store_release(unsigned *flag, unsigned number) {
    asm volatile("st.release.gpu.u32 [%0], %1;" :: "l"(flag), "r"(number) : "memory");
}

__device__ unsigned load_acquire(const unsigned *flag) {
    unsigned number;
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(number) : "l"(flag) : "memory");
    return number;
}

extern "C" __global__ void release_acquire(Lab *lab, Channel *channels) {
    exchange(lab, channels, store_release, load_acquire, false);
}
#endif
