void sem_init(__global int *count) { *count = 1; }

void sem_wait(__global int *count, int thread_id) {
    int seen;
    do {
        seen = atomic_cmpxchg(count, 1, -thread_id);
    } while (seen != 1);
}

void sem_post(__global int *count) { atomic_xchg(count, 1); }
