void acquire(volatile __global int *lock) {}
void release(volatile __global int *lock) {}
