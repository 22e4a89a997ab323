void lock(volatile __global int *mutex) {
    while (atomic_xchg(mutex, 1)) {}
}

void unlock(volatile __global int *mutex) { atomic_xchg(mutex, 1); }
