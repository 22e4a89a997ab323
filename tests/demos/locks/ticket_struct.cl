typedef struct { atomic_uint next, served; } Job;

static uint peek(global Job *queue);

uint takeLock(global Job *queue) {
    const uint end = atomic_fetch_add_explicit(&queue->next, 1u, memory_order_relaxed, memory_scope_device);
    for (;;)
        if (peek(queue) == end) break;
    return end;
}

static uint peek(global Job *queue) {
    return atomic_load_explicit(&queue->served, memory_order_acquire, memory_scope_device);
}

void releaseLock(global Job *queue, uint ticket) {
    atomic_store_explicit(&queue->served, ticket + 1, memory_order_release, memory_scope_device);
}
