void acquire(volatile __global int *lock) {
    while (atomic_cmpxchg(lock, 0, 1) != 0) {}
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
}

void release(volatile __global int *lock) {
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
    atomic_xchg(lock, 0);
}
