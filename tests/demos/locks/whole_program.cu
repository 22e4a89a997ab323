#include <cstdio>
#include <cuda_runtime.h>

namespace sync {
class Mutex {
    int *word;

public:
    Mutex() {
        cudaMalloc(&word, sizeof(int));
        cudaMemset(word, 0, sizeof(int));
    }
    ~Mutex() { cudaFree(word); }

    __device__ void lock();
    __device__ void unlock() {
        __threadfence();
        atomicExch(word, 0);
    }
};

__device__ void Mutex::lock() {
    for (unsigned delay = 32; atomicCAS(word, 0, 1); delay = min(2 * delay, 8192u)) __nanosleep(delay);
    __threadfence();
}
}  // namespace sync

extern "C" __global__ void verify(sync::Mutex mutex, int *total) {
    mutex.lock();
    *total += 1;
    mutex.unlock();
}

int main() {
    sync::Mutex mutex;
    int *total;
    cudaMalloc(&total, sizeof(int));
    verify<<<4, 1>>>(mutex, total);
    for (int i = 0; cudaDeviceSynchronize() != cudaSuccess; ++i) printf("%d\n", i);
}
