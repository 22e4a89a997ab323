__device__ void acquire(unsigned &lock) {
    while (atomicExch(&lock, 1u)) {}
}

__device__ void release(unsigned &lock) {}
