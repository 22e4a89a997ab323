/* A launch's own memory, which is counted against its limit and freed together however the launch ends. */
#include <stdlib.h>

#include "state.h"

struct Allocation {
    Allocation *previous, *next;
    u64 size, padding;
};

void *allocate(Launch *launch, u64 size)
{
    size += sizeof(Allocation);
    Allocation *block =
        launch->allocated + size <= launch->configuration->memory_limit ? calloc(1, size) : NULL;
    if (!block)
        stop(launch, END_MEMORY_LIMIT);
    *block = (Allocation){NULL, launch->allocations, size, 0};
    if (block->next)
        block->next->previous = block;
    launch->allocations = block;
    launch->allocated += size;
    return block + 1;
}

void release(Launch *launch, void *memory)
{
    if (!memory)
        return;
    Allocation *block = (Allocation *)memory - 1;
    *(block->previous ? &block->previous->next : &launch->allocations) = block->next;
    if (block->next)
        block->next->previous = block->previous;
    launch->allocated -= block->size;
    free(block);
}

void release_all(Launch *launch)
{
    while (launch->allocations)
        release(launch, launch->allocations + 1);
}

_Noreturn void stop(Launch *launch, u32 ending)
{
    launch->result->ending = ending;
    longjmp(launch->stop, 1);
}

_Noreturn void stop_at(Launch *launch, u32 ending, Actor actor)
{
    launch->result->actor = actor;
    stop(launch, ending);
}

/* SplitMix64, so that a seed gives the same schedule on every machine. */
u64 random_below(Launch *launch, u64 bound)
{
    u64 z = launch->random += 0x9E3779B97F4A7C15ull;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ z >> 27) * 0x94D049BB133111EBull;
    return (z ^ z >> 31) % bound;
}

void queue_push(Launch *launch, Queue *queue, void *item)
{
    if (queue->count == queue->room) {
        u64 room = MAX(2 * queue->room, 64);
        void **items = allocate(launch, room * sizeof *items);
        for (u64 i = 0; i < queue->count; i++)
            items[i] = queue->items[(queue->first + i) & (queue->room - 1)];
        release(launch, queue->items);
        *queue = (Queue){items, 0, queue->count, room};
    }
    queue->items[(queue->first + queue->count++) & (queue->room - 1)] = item;
}

/* The first item fills the gap, so only taking the first or the last keeps the order. */
void *queue_take(Queue *queue, u64 index)
{
    void **taken = &queue->items[(queue->first + index) & (queue->room - 1)], *item = *taken;
    if (index != --queue->count) {
        *taken = queue->items[queue->first];
        queue->first = (queue->first + 1) & (queue->room - 1);
    }
    return item;
}
