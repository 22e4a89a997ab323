typedef volatile __global uint *word;

void ticket_lock(word next, word served, uint *mine) {
    *mine = atomic_inc(next);
again:
    if (*served != *mine) goto again;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
}

void ticket_unlock(word served, uint mine) {
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    *served = mine + 1;
}
