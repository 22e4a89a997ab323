__device__ int mutex = 0;

__device__ void lock() {
    do {} while (atomicCAS(&mutex, 0, 1));
}

__device__ void unlock() { atomicExch(&mutex, 0); }
