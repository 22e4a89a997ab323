/* Recognises threads that only wait. A round of a loop that starts from the same registers as the last one,
   and would read the same memory, must repeat it. Such lanes are set aside until that memory changes. */
#include "state.h"

void watch(Warp *warp, u32 lane, Memory *memory, u64 offset, u32 size)
{
    Spin *spin = &warp->spins[lane];
    const u8 *bytes = memory->bytes + offset;
    u64 value = read_bytes(bytes, size);
    for (u32 i = 0; i < spin->count; i++)
        if (spin->watches[i].bytes == bytes && spin->watches[i].size == size)
            return;
    if (spin->count == MAX_WATCHES)
        warp->armed &= ~(1u << lane);
    else
        spin->watches[spin->count++] = (Watch){bytes, value, size, memory, (i64)offset};
}

/* A frame that has been left is made afresh by the next round, so it carries nothing over. */
void drop_watches_on(Warp *warp, u32 lanes, const Memory *memory)
{
    EACH_LANE(lane, warp->spins ? lanes : 0) {
        Spin *spin = &warp->spins[lane];
        for (u32 i = spin->count; i--;)
            if (spin->watches[i].memory == memory)
                spin->watches[i] = spin->watches[--spin->count];
    }
}

bool watches_changed(const Launch *launch, const Warp *warp, u32 lanes)
{
    EACH_LANE(lane, lanes) {
        const Spin *spin = &warp->spins[lane];
        if (spin->generation != launch->generation)
            return true;
        for (const Watch *each = spin->watches; each < spin->watches + spin->count; each++)
            if (read_bytes(each->bytes, each->size) != each->value)
                return true;
    }
    return false;
}

/* At the head of a loop. Its sources are the registers that its exit depends on, predicates first. */
bool is_spinning(Launch *launch, Warp *warp, Path *path, const Operation *op)
{
    if (!warp->spins)
        warp->spins = allocate(launch, WARP_SIZE * sizeof(Spin));
    bool repeats = (warp->armed & path->lanes) == path->lanes;
    EACH_LANE(lane, path->lanes) {
        u64 registers = 0;
        for (u32 n = 0; n < op->sources; n++) {
            const Register *each = source(launch, path->frame, op, n);
            registers = mix(registers, n < op->offset ? each->lane[0] >> lane & 1 : each->lane[lane]);
        }
        Spin *spin = &warp->spins[lane];
        bool is_same = spin->loop == path->pc && spin->registers == registers;
        repeats &= is_same;
        launch->advances += !is_same;
        spin->loop = path->pc;
        spin->registers = registers;
    }
    if (repeats && !watches_changed(launch, warp, path->lanes))
        return true;
    begin_round(launch, warp, path->lanes);
    return false;
}

void begin_round(const Launch *launch, Warp *warp, u32 lanes)
{
    warp->armed |= lanes;
    EACH_LANE(lane, lanes) {
        warp->spins[lane].count = 0;
        warp->spins[lane].generation = launch->generation;
    }
}

/* Sums up where everything waits and for what. It is the same at two stalls only if nothing moved between. */
u64 stall_signature(const Launch *launch)
{
    u64 sum = mix(launch->result->blocks_started, launch->advances);
    for (const Block *block = launch->blocks; block; block = block->next)
        for (const Warp *warp = block->warps; warp < block->warps + launch->warps; warp++)
            for (const Path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
                u64 hash = mix(mix(mix(warp->first_thread, path->pc), path->lanes), path->state);
                EACH_LANE(lane, path->state == STATE_SPINNING ? path->lanes : 0) {
                    const Spin *spin = &warp->spins[lane];
                    for (u32 i = 0; i < spin->count; i++)
                        hash = mix(mix(hash, (u64)(uintptr_t)spin->watches[i].bytes), spin->watches[i].value);
                }
                sum += hash;
            }
    return sum;
}

/* The last thing that it read which other threads can write. */
static const Watch *shared_watch(const Launch *launch, const Spin *spin)
{
    for (u32 i = spin->generation == launch->generation ? spin->count : 0; i--;)
        if (spin->watches[i].memory->space != SPACE_LOCAL)
            return &spin->watches[i];
    return NULL;
}

static void report_waiter(Launch *launch, const Warp *warp, u32 pc, u32 lanes, u32 state)
{
    Waiter waiter = {{warp->block->index, warp->index * WARP_SIZE, pc},
                     lanes,
                     state,
                     {.space = SPACE_NOWHERE},
                     .changer = {.operation = NONE}};
    const Watch *watched =
        state == STATE_SPINNING ? shared_watch(launch, &warp->spins[__builtin_ctz(lanes)]) : NULL;
    if (watched) {
        waiter.watched = place_of(watched->memory, (u64)watched->offset);
        waiter.value = watched->value;
        waiter.size = watched->size;
        waiter.changer = last_changer(launch, watched->memory, (u64)watched->offset);
    }
    launch->configuration->on_waiter(&waiter);
}

void report_waiters(Launch *launch)
{
    for (const Block *block = launch->blocks; block; block = block->next)
        for (const Warp *warp = block->warps; warp < block->warps + launch->warps; warp++) {
            for (const Path *path = warp->paths; path < warp->paths + warp->path_count; path++)
                report_waiter(launch, warp, path->pc, path->lanes, path->state);
            for (const Join *join = warp->joins; join; join = join->next)
                if (join->arrived)
                    report_waiter(launch, warp, join->pc, join->arrived, STATE_AT_JOIN);
        }
}
