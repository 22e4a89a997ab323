/* Records which bytes of each allocation a launch touches, so that a program's streams can be checked against
   each other, and keeps what it overwrites, so that the launch can be undone and run in another order. */
#include "state.h"

enum { UNDO_PAGE = 4096 };

struct Touched {
    Memory *memory;
    Footprint footprints[TOUCHES];
    u8 *saved_bytes, *saved_undefined;
    bool *is_saved; /* For each page. */
    Touched *next;
};

static bool outlives_launch(const Memory *memory)
{
    return memory->space == SPACE_GLOBAL || memory->space == SPACE_CONSTANT || memory->space == SPACE_HEAP;
}

static Footprint *footprint_of(Launch *launch, Memory *memory, const Operation *op, u32 size)
{
    if (!memory->touched) {
        Touched *touched = allocate(launch, sizeof(Touched));
        *touched = (Touched){.memory = memory, .next = launch->touched};
        launch->touched = memory->touched = touched;
    }
    u32 kind = op->flags & (FLAG_ATOMIC | FLAG_VOLATILE) && op->flags & FLAG_WRITES ? TOUCH_ATOMIC_WRITE
               : op->flags & FLAG_WRITES                                            ? TOUCH_WRITE
               : op->flags & (FLAG_ATOMIC | FLAG_VOLATILE)                          ? TOUCH_ATOMIC_READ
                                                                                    : TOUCH_READ;
    Footprint *footprint = &memory->touched->footprints[kind];
    if (!footprint->bits)
        *footprint = (Footprint){.object = memory->object,
                                 .kind = kind,
                                 .operation = pc_of(launch, op),
                                 .size = size,
                                 .first = memory->size,
                                 .bits = allocate(launch, memory->size / 8 + 2)};
    return footprint;
}

static void save_page(Launch *launch, Memory *memory, u64 page)
{
    Touched *touched = memory->touched;
    if (!touched->is_saved) {
        touched->saved_bytes = allocate(launch, memory->size);
        touched->saved_undefined = memory->undefined ? allocate(launch, memory->size) : NULL;
        touched->is_saved = allocate(launch, memory->size / UNDO_PAGE + 1);
    }
    u64 start = page * UNDO_PAGE, size = MIN(UNDO_PAGE, memory->size - start);
    memcpy(touched->saved_bytes + start, memory->bytes + start, size);
    if (touched->saved_undefined)
        memcpy(touched->saved_undefined + start, memory->undefined + start, size);
    touched->is_saved[page] = true;
}

static inline void mark(Footprint *footprint, u64 offset, u32 size)
{
    footprint->first = MIN(footprint->first, offset);
    footprint->end = MAX(footprint->end, offset + size);
    u64 first = offset / 8, last = (offset + size - 1) / 8;
    u8 head = (u8)(0xFF << offset % 8), tail = (u8)(0xFF >> (7 - (offset + size - 1) % 8));
    if (first == last) {
        footprint->bits[first] |= head & tail;
        return;
    }
    footprint->bits[first] |= head;
    memset(footprint->bits + first + 1, 0xFF, last - first - 1);
    footprint->bits[last] |= tail;
}

void touch(Launch *launch, Memory *memory, const Operation *op, u64 offset, u32 size)
{
    if (launch->configuration->on_footprint)
        mark(footprint_of(launch, memory, op, size), offset, size);
}

/* For an access that ends past the allocation. */
void touch_beyond(Launch *launch, Memory *memory, const Operation *op, u64 offset, u32 size)
{
    if (launch->configuration->on_footprint && outlives_launch(memory)) {
        Footprint *footprint = footprint_of(launch, memory, op, size);
        footprint->reach = MAX(footprint->reach, offset + size);
    }
}

static void touch_run(Launch *launch, const Access *access, Memory *memory, u64 first, u64 end)
{
    Footprint *footprint = footprint_of(launch, memory, access->operation, access->size);
    bool saves = access->operation->flags & FLAG_WRITES && launch->configuration->undo != UNDO_NEVER;
    for (u64 page = first / UNDO_PAGE; saves && page <= (end - 1) / UNDO_PAGE; page++)
        if (!memory->touched->is_saved || !memory->touched->is_saved[page])
            save_page(launch, memory, page);
    mark(footprint, first, (u32)(end - first));
    if (access->size >= sizeof(u64)) {
        footprint->wide_first = footprint->wide_end ? MIN(footprint->wide_first, first) : first;
        footprint->wide_end = MAX(footprint->wide_end, end);
    }
}

/* Neighbouring lanes mostly use the same or neighbouring bytes, and those are marked together. */
void touch_lanes(Launch *launch, const Access *access)
{
    if (access->is_one_memory && !outlives_launch(access->memory[__builtin_ctz(access->lanes)]))
        return;
    Memory *memory = NULL;
    u64 first = 0, end = 0;
    EACH_LANE(lane, access->lanes) {
        u64 offset = access->offset[lane];
        if (access->memory[lane] != memory || offset - first > end - first) {
            if (memory && outlives_launch(memory))
                touch_run(launch, access, memory, first, end);
            memory = access->memory[lane], first = end = offset;
        }
        end = MAX(end, offset + access->size);
    }
    if (memory && outlives_launch(memory))
        touch_run(launch, access, memory, first, end);
}

/* Only the bytes that the launch wrote go back, since the host's threads may be writing their neighbours. */
static void undo(const Touched *touched, const Footprint *footprint)
{
    Memory *memory = touched->memory;
    for (u64 at = footprint->first; at < footprint->end && !memory->is_freed; at++)
        if (footprint->bits[at / 8] >> at % 8 & 1) {
            memory->bytes[at] = touched->saved_bytes[at];
            if (memory->undefined)
                memory->undefined[at] = touched->saved_undefined ? touched->saved_undefined[at] : 0;
        }
}

void end_footprints(Launch *launch)
{
    u32 when = launch->configuration->undo, ending = launch->result->ending;
    bool may_restart = ending == END_WROTE_TO_INPUT || ending == END_DEADLOCK;
    bool undoes = when == UNDO_ALWAYS || (when == UNDO_RESTARTS && may_restart);
    for (Touched *each = launch->touched; each; each = each->next) {
        for (const Footprint *footprint = each->footprints; footprint < each->footprints + TOUCHES;
             footprint++)
            if (footprint->bits && !undoes)
                launch->configuration->on_footprint(footprint);
            else if (footprint->bits &&
                     (footprint->kind == TOUCH_WRITE || footprint->kind == TOUCH_ATOMIC_WRITE))
                undo(each, footprint);
        each->memory->touched = NULL;
    }
}
