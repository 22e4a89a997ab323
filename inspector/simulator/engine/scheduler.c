/* Runs a launch: makes blocks resident as the card would, and chooses the next warp.

   A resident block takes memory only once it starts, and it starts only when it must, so a kernel whose
   blocks are independent runs them one at a time. */
#include <stdlib.h>

#include "state.h"

enum {
    PROGRESS_INSTRUCTIONS = 1 << 17,
    RANDOM_BLOCKS = 8,   /* How many a random schedule interleaves, where no more are needed. */
    RANDOM_QUANTUM = 48, /* The most operations of one warp between its choices. */
    CONFIRMATIONS = 2,   /* How often every waiting thread must try again before a deadlock is certain. */
};

void make_ready(Launch *launch, Warp *warp)
{
    if (!warp->is_queued)
        queue_push(launch, &launch->ready, warp);
    warp->is_queued = true;
}

void report_progress(Launch *launch)
{
    launch->next_progress = launch->result->instructions + PROGRESS_INSTRUCTIONS;
    u32 command =
        launch->configuration->on_progress(launch->result->blocks_done, launch->result->instructions);
    if (command == COMMAND_STOP)
        stop(launch, END_STOPPED);
    launch->is_sampling |= command == COMMAND_SAMPLE;
}

static u32 take_serial_number(Launch *launch, u64 index)
{
    u64 serial = launch->result->blocks_started;
    if ((serial + 1) << launch->thread_bits >> 32)
        stop(launch, END_MEMORY_LIMIT);
    if (serial == launch->block_room) {
        u64 *grown = allocate(launch, (2 * serial + 64) * sizeof *grown);
        if (serial)
            memcpy(grown, launch->block_indices, serial * sizeof *grown);
        release(launch, launch->block_indices);
        launch->block_indices = grown;
        launch->block_room = 2 * serial + 64;
    }
    launch->block_indices[launch->result->blocks_started++] = index;
    return (u32)serial;
}

static void start_block(Launch *launch, u64 index)
{
    const Program *program = launch->program;
    const u32 *grid = launch->configuration->grid;
    Block *block = allocate(launch, sizeof(Block) + launch->warps * sizeof(Warp));
    block->index = index;
    block->position[0] = (u32)(index % grid[0]);
    block->position[1] = (u32)(index / grid[0] % grid[1]);
    block->position[2] = (u32)(index / grid[0] / grid[1]);
    block->first_thread = take_serial_number(launch, index) << launch->thread_bits;
    block->live_warps = launch->warps;
    block->time = 1;
    block->shared = allocate(launch, program->shared_count * sizeof(Memory));
    for (u32 i = 0; i < program->shared_count; i++) {
        u64 size = program->shared_sizes[i] == NONE ? launch->configuration->dynamic_shared
                                                    : program->shared_sizes[i];
        u8 *bytes = allocate(launch, 2 * size);
        block->shared[i] = (Memory){.bytes = bytes,
                                    .undefined = memset(bytes + size, 0xFF, size),
                                    .size = size,
                                    .object = i,
                                    .space = SPACE_SHARED};
    }
    for (u32 i = 0; i < launch->warps; i++) {
        u32 number = launch->configuration->schedule == SCHEDULE_LAST_TO_FIRST ? launch->warps - 1 - i : i;
        Warp *warp = &block->warps[number];
        const Function *kernel = &program->functions[program->kernel];
        warp->block = block;
        warp->index = number;
        warp->first_thread = block->first_thread + number * WARP_SIZE;
        warp->alive = (u32)low_bits(MIN(launch->threads - number * WARP_SIZE, WARP_SIZE));
        add_path(warp, (Path){kernel->entry, warp->alive, STATE_READY,
                              new_frame(launch, kernel, NULL, 0, warp->alive), NULL});
        make_ready(launch, warp);
    }
    if ((block->next = launch->blocks))
        block->next->previous = block;
    launch->blocks = block;
    launch->live_blocks++;
}

static void end_block(Launch *launch, Block *block)
{
    for (Warp *warp = block->warps; warp < block->warps + launch->warps; warp++) {
        wait_for_copies(launch, warp, FULL, -1);
        EACH_LANE(lane, warp->knowledge ? FULL : 0)
            forget(launch, &warp->knowledge[lane]);
        release(launch, warp->knowledge);
        release(launch, warp->spins);
    }
    for (u32 i = 0; i < BARRIERS; i++)
        forget(launch, &block->barriers[i].knowledge);
    forget(launch, &block->knowledge);
    end_work_group(launch, block);
    for (Memory *array = block->shared; array < block->shared + launch->program->shared_count; array++) {
        forget_accesses(launch, array);
        release(launch, array->origins);
        release(launch, array->bytes);
    }
    release(launch, block->shared);
    *(block->previous ? &block->previous->next : &launch->blocks) = block->next;
    if (block->next)
        block->next->previous = block->previous;
    release(launch, block);
    launch->live_blocks--;
    launch->result->blocks_done++;
}

static u64 choose(Launch *launch, const Queue *queue)
{
    return launch->configuration->schedule == SCHEDULE_RANDOM ? random_below(launch, queue->count) : 0;
}

/* The last block first, and then the others at ever finer spacing. Gives false when all are taken. */
static bool next_sample(Launch *launch, u64 *index)
{
    u64 left = launch->total_blocks - launch->admitted;
    u32 bits = left > 1 ? 64 - __builtin_clzll(left - 1) : 0;
    while (left && !(launch->samples >> bits)) {
        u64 back = 0, count = launch->samples++;
        for (u32 i = 0; i < bits; i++)
            back |= (count >> i & 1) << (bits - 1 - i);
        if (back < left) {
            *index = launch->total_blocks - 1 - back;
            return true;
        }
    }
    return false;
}

/* Cards make blocks resident in the order of their indices. The schedule orders those that are. */
static bool start_next_block(Launch *launch)
{
    Queue *waiting = &launch->waiting_blocks;
    u64 room = launch->configuration->resident_blocks - launch->live_blocks, index;
    if (launch->is_sampling && room && next_sample(launch, &index)) {
        start_block(launch, index);
        return true;
    }
    /* In order, one at a time is the same as all at once, and leaves the rest to be sampled. */
    u64 wave = launch->configuration->schedule == SCHEDULE_FIRST_TO_LAST ? MIN(room, 1) : room;
    for (wave = waiting->count || launch->is_sampling ? 0 : wave;
         wave && launch->admitted < launch->total_blocks; wave--)
        queue_push(launch, waiting, (void *)(uintptr_t)launch->admitted++);
    if (!waiting->count || !room)
        return false;
    bool is_reversed = launch->configuration->schedule == SCHEDULE_LAST_TO_FIRST;
    start_block(launch,
                (uintptr_t)queue_take(waiting, is_reversed ? waiting->count - 1 : choose(launch, waiting)));
    return true;
}

/* Readies the parked warps whose memory has changed, or with `all`, makes every one try again. */
static bool wake_parked(Launch *launch, bool all)
{
    bool woke = false;
    for (u64 left = launch->parked.count; left; left--) {
        Warp *warp = queue_take(&launch->parked, 0);
        bool wakes = all;
        for (const Path *path = warp->paths; path < warp->paths + warp->path_count; path++)
            wakes = wakes || (path->state == STATE_SPINNING && watches_changed(launch, warp, path->lanes));
        if (all)
            warp->armed = 0;
        if (wakes)
            make_ready(launch, warp);
        else
            queue_push(launch, &launch->parked, warp);
        woke |= wakes;
    }
    return woke;
}

/* No warp is doing anything but waiting. Waking the parked ones comes first while that gets work done, as
   at a lock. Where it does not, as at a grid's barrier, several blocks start before it is tried again. */
static bool find_work(Launch *launch)
{
    bool was_useful = launch->changes != launch->changes_at_waking && !launch->starts_since_waking;
    bool is_due = was_useful || launch->starts_since_waking >= launch->parked.count / 8;
    if (!is_due && start_next_block(launch)) {
        launch->starts_since_waking++;
        return true;
    }
    launch->changes_at_waking = launch->changes;
    launch->starts_since_waking = 0;
    if (wake_parked(launch, false))
        return true;
    launch->starts_since_waking = 1;
    return start_next_block(launch);
}

static Pause take_turn(Launch *launch)
{
    bool is_random = launch->configuration->schedule == SCHEDULE_RANDOM;
    Warp *warp = queue_take(&launch->ready, choose(launch, &launch->ready));
    warp->is_queued = false;
    Pause pause = run_warp(launch, warp, is_random ? 1 + random_below(launch, RANDOM_QUANTUM) : 1ull << 62);
    if (pause != BLOCKED)
        make_ready(launch, warp);
    else if (warp->is_spinning)
        queue_push(launch, &launch->parked, warp);
    else if (!warp->alive && --warp->block->live_warps)
        complete_barriers(launch, warp->block);
    else if (!warp->alive)
        end_block(launch, warp->block);
    return pause;
}

static void run_blocks(Launch *launch)
{
    u64 polls = 0, turns = 0, signature = 0, repeats = 0;
    for (;;) {
        bool is_random = launch->configuration->schedule == SCHEDULE_RANDOM;
        if (is_random && launch->live_blocks < RANDOM_BLOCKS && start_next_block(launch))
            continue;
        if (!launch->ready.count || polls > launch->ready.count) {
            polls = 0;
            find_work(launch);
        } else if (++turns > 64 + 8 * launch->parked.count) {
            turns = 0;
            wake_parked(launch, false);
        }
        if (launch->ready.count) {
            polls += take_turn(launch) == POLLING;
            continue;
        }
        if (!launch->live_blocks)
            return;
        /* A sample's blocks may be waiting for those that were left out. */
        if (launch->is_sampling && launch->samples)
            stop(launch, END_STOPPED);
        u64 now = stall_signature(launch);
        repeats = now == signature ? repeats + 1 : 0;
        signature = now;
        if (repeats == CONFIRMATIONS || !wake_parked(launch, true))
            stop(launch, END_DEADLOCK);
    }
}

static u32 bits_for(u64 count) { return count > 1 ? 64 - __builtin_clzll(count - 1) : 0; }

void device_launch(Device *device, const Program *program, const Configuration *configuration, Result *result)
{
    *result = (Result){.ending = END_MEMORY_LIMIT, .actor = {.operation = NONE}};
    Launch *launch = device->launch = calloc(1, sizeof(Launch));
    if (!launch)
        return;
    const u32 *grid = configuration->grid, *block = configuration->block;
    launch->device = device;
    launch->program = program;
    launch->configuration = configuration;
    launch->result = result;
    launch->parameters = device_bytes(device, configuration->parameters, 0);
    launch->random = configuration->seed;
    launch->total_blocks = (u64)grid[0] * grid[1] * grid[2];
    launch->threads = block[0] * block[1] * block[2];
    launch->warps = (launch->threads + WARP_SIZE - 1) / WARP_SIZE;
    launch->thread_bits = bits_for(launch->warps * WARP_SIZE);
    launch->key_bits = launch->thread_bits + (configuration->is_opencl ? 2 : 1);
    u32 serial_bits = MIN(bits_for(launch->total_blocks), 32 - launch->thread_bits);
    launch->clock_height = (serial_bits + launch->key_bits - 1) / 4;
    if (!setjmp(launch->stop)) {
        run_blocks(launch);
        result->ending = END_FINISHED;
    }
    report_violations(launch);
    report_waiters(launch);
    end_footprints(launch);
    release_all(launch);
    end_launch_on_device(device);
    free(launch);
}
