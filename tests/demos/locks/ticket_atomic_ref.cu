#include <cuda/atomic>

struct Data {
    cuda::atomic<unsigned, cuda::thread_scope_device> next{7}, served{7};
};

template <class T>
__device__ T add(T a, T b) { return a + b; }

__device__ unsigned lock_acquire(Data &lock) {
    const unsigned ticket = lock.next.fetch_add(1, cuda::memory_order_relaxed);
    while (true) {
        if (lock.served.load(cuda::memory_order_acquire) == ticket) return ticket;
    }
    return ticket;
}

__device__ void lock_release(Data &lock, unsigned ticket) {
    lock.served.store(add(ticket, 1u), cuda::memory_order_release);
}
