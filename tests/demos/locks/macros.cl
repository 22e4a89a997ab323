#define LOCK(m) while (atomic_cmpxchg(m, 0, 1)) {} mem_fence(CLK_GLOBAL_MEM_FENCE)
#define UNLOCK(m) do { mem_fence(CLK_GLOBAL_MEM_FENCE); atomic_xchg(m, 0); } while (0)

__kernel void verify(__global int *mutex, __global int *total) {
    LOCK(mutex);
    *total += 1;
    UNLOCK(mutex);
}
