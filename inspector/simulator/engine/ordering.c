/* Happens-before: what barriers, fences and atomics let each thread know of the others' accesses.

   An access is stamped with its block's time. A clock has entries for single threads, for whole warps and
   for whole blocks, and an entry covers the accesses of those threads from before its time. */
#include "state.h"

/* What the writers of a location have published: to every thread, or to those of one block. */
struct Publication {
    u32 audience;
    Clock *clock;
    Publication *next;
};

enum { MAX_AUDIENCES = 64 };
#define EVERYONE NONE

/* A block's keys lie together: its threads, then its warps, and the block itself. In OpenCL its threads then
   come again, for their accesses to shared memory. */
static u64 block_base(const Launch *launch, u32 thread)
{
    return (u64)(thread >> launch->thread_bits) << launch->key_bits;
}
static u32 own_index(const Launch *launch, u32 thread) { return thread & ((1u << launch->thread_bits) - 1); }
static u64 thread_key(const Launch *launch, u32 thread)
{
    return block_base(launch, thread) + own_index(launch, thread);
}
static u64 shared_key(const Launch *launch, u32 thread)
{
    return thread_key(launch, thread) + (launch->configuration->is_opencl ? 2u << launch->thread_bits : 0);
}
static u64 warp_key(const Launch *launch, u32 thread)
{
    return block_base(launch, thread) + (1u << launch->thread_bits) + own_index(launch, thread) / WARP_SIZE;
}
static u64 block_key(const Launch *launch, u32 thread)
{
    return block_base(launch, thread) + (1u << launch->thread_bits) + launch->warps;
}

static bool covers(const Launch *launch, const Clock *clock, u32 thread, u64 key, u32 time)
{
    return clock && (clock_time(launch, clock, key) > time ||
                     clock_time(launch, clock, block_key(launch, thread)) > time ||
                     clock_time(launch, clock, warp_key(launch, thread)) > time);
}

static bool knows(const Launch *launch, const Knowledge *knowledge, u32 thread, u64 key, u32 time,
                  bool with_collected)
{
    return covers(launch, knowledge->ordered, thread, key, time) ||
           (with_collected && (covers(launch, knowledge->collected[BLOCK_SCOPE], thread, key, time) ||
                               covers(launch, knowledge->collected[DEVICE_SCOPE], thread, key, time)));
}

bool is_known(const Launch *launch, const Warp *warp, u32 lane, u32 thread, u32 time, bool is_shared,
              bool with_collected)
{
    u64 key = is_shared ? shared_key(launch, thread) : thread_key(launch, thread);
    return (warp->knowledge && knows(launch, &warp->knowledge[lane], thread, key, time, with_collected)) ||
           knows(launch, &warp->block->knowledge, thread, key, time, with_collected);
}

u32 last_atomic_read(const Warp *warp, u32 lane)
{
    u32 own = warp->knowledge ? warp->knowledge[lane].last_read : 0;
    return (own ? own : warp->block->knowledge.last_read) - 1;
}

static Knowledge *knowledge_of(Launch *launch, Warp *warp, u32 lane)
{
    if (!warp->knowledge)
        warp->knowledge = allocate(launch, WARP_SIZE * sizeof(Knowledge));
    return &warp->knowledge[lane];
}

static u32 tick(Launch *launch, Block *block)
{
    if (++block->time == NONE)
        stop(launch, END_INSTRUCTION_LIMIT);
    return block->time;
}

/* A snapshot's own entries go into a clock only when another thread needs them, which most never do. */
static void add_snapshot(Launch *launch, Clock **clock, const Snapshot *snapshot, u32 thread)
{
    clock_join(launch, clock, snapshot->clock);
    if (snapshot->shared_time && launch->configuration->is_opencl)
        clock_raise(launch, clock, shared_key(launch, thread), snapshot->shared_time);
    if (snapshot->time) {
        clock_raise(launch, clock, thread_key(launch, thread), snapshot->time);
        clock_raise(launch, clock, warp_key(launch, thread), snapshot->warp_floor);
        clock_raise(launch, clock, block_key(launch, thread), snapshot->block_floor);
    }
}

static void take_snapshot(Launch *launch, Warp *warp, u32 lane, Snapshot *snapshot, u32 time, u32 flags)
{
    clock_join(launch, &snapshot->clock, warp->block->knowledge.ordered);
    if (warp->knowledge)
        clock_join(launch, &snapshot->clock, warp->knowledge[lane].ordered);
    if (!(flags & FLAG_SKIPS_GLOBAL))
        *snapshot = (Snapshot){snapshot->clock, time, warp->floor, warp->block->floor, snapshot->shared_time};
    if (!(flags & FLAG_SKIPS_LOCAL))
        snapshot->shared_time = time;
}

static u32 scope_of(u32 flags) { return flags & FLAG_BLOCK_SCOPE ? BLOCK_SCOPE : DEVICE_SCOPE; }

void fence(Launch *launch, Warp *warp, u32 lanes, u32 flags)
{
    u32 time = tick(launch, warp->block);
    EACH_LANE(lane, lanes) {
        Knowledge *own = knowledge_of(launch, warp, lane);
        for (u32 scope = 0; flags & FLAG_ACQUIRE && scope <= scope_of(flags); scope++) {
            clock_join(launch, &own->ordered, own->collected[scope]);
            clock_join(launch, &own->ordered, warp->block->knowledge.collected[scope]);
            clock_drop(launch, &own->collected[scope]);
        }
        for (u32 scope = 0; flags & FLAG_RELEASE && scope <= scope_of(flags); scope++)
            take_snapshot(launch, warp, lane, &own->fenced[scope], time, flags);
    }
}

void collect(Launch *launch, Warp *warp, u32 lane, const Operation *op, const Publication *published)
{
    if (!published && !op->results)
        return;
    Knowledge *own = knowledge_of(launch, warp, lane);
    own->last_read = pc_of(launch, op) + 1;
    for (; published; published = published->next) {
        u32 scope = published->audience == EVERYONE ? DEVICE_SCOPE : BLOCK_SCOPE;
        if (scope == DEVICE_SCOPE ? scope_of(op->flags) == scope
                                  : published->audience == warp->block->first_thread)
            clock_join(launch, op->flags & FLAG_ACQUIRE ? &own->ordered : &own->collected[scope],
                       published->clock);
    }
}

/* The most recent audience comes first, and those past the limit are blocks that have long finished. */
static Clock **clock_for(Launch *launch, Publication **list, u32 audience)
{
    Publication **link = list, *found;
    for (u32 count = 0; *link && (*link)->audience != audience; count++)
        if (count >= MAX_AUDIENCES + launch->live_blocks && (*link)->audience != EVERYONE) {
            Publication *stale = *link;
            *link = stale->next;
            stale->next = NULL;
            drop_publications(launch, &stale);
        } else
            link = &(*link)->next;
    if ((found = *link))
        *link = found->next;
    else
        found = allocate(launch, sizeof *found);
    *found = (Publication){audience, found->clock, *list};
    *list = found;
    return &found->clock;
}

void publish(Launch *launch, Warp *warp, u32 lane, const Operation *op, Publication **list)
{
    if (op->opcode != OP_ATOMIC)
        drop_publications(launch, list);
    const Knowledge *own = warp->knowledge ? &warp->knowledge[lane] : NULL, *block = &warp->block->knowledge;
    Snapshot live = {0};
    if (op->flags & FLAG_RELEASE)
        take_snapshot(launch, warp, lane, &live, tick(launch, warp->block), 0);
    for (u32 scope = 0; scope <= scope_of(op->flags); scope++) {
        if (!live.time && !block->fenced[scope].clock &&
            !(own && (own->fenced[scope].time || own->fenced[scope].shared_time || own->fenced[scope].clock)))
            continue;
        Clock **clock = clock_for(launch, list, scope == DEVICE_SCOPE ? EVERYONE : warp->block->first_thread);
        clock_join(launch, clock, block->fenced[scope].clock);
        add_snapshot(launch, clock, &live, warp->first_thread + lane);
        if (own)
            add_snapshot(launch, clock, &own->fenced[scope], warp->first_thread + lane);
    }
    clock_drop(launch, &live.clock);
}

Publication *copy_publications(Launch *launch, const Publication *list)
{
    Publication *copy = NULL;
    for (; list; list = list->next)
        *clock_for(launch, &copy, list->audience) = clock_share(list->clock);
    return copy;
}

void drop_publications(Launch *launch, Publication **list)
{
    while (*list) {
        Publication *first = *list;
        *list = first->next;
        clock_drop(launch, &first->clock);
        release(launch, first);
    }
}

void forget(Launch *launch, Knowledge *knowledge)
{
    clock_drop(launch, &knowledge->ordered);
    for (u32 scope = 0; scope < SCOPES; scope++) {
        clock_drop(launch, &knowledge->collected[scope]);
        clock_drop(launch, &knowledge->fenced[scope].clock);
    }
    *knowledge = (Knowledge){0};
}

/* `thread` is whose snapshots `from` holds. */
static void pool(Launch *launch, Knowledge *into, const Knowledge *from, u32 thread)
{
    clock_join(launch, &into->ordered, from->ordered);
    for (u32 scope = 0; scope < SCOPES; scope++) {
        clock_join(launch, &into->collected[scope], from->collected[scope]);
        add_snapshot(launch, &into->fenced[scope].clock, &from->fenced[scope], thread);
    }
    if (from->last_read)
        into->last_read = from->last_read;
}

static void pool_lanes(Launch *launch, Knowledge *into, const Warp *warp, u32 lanes)
{
    EACH_LANE(lane, warp->knowledge ? lanes : 0)
        pool(launch, into, &warp->knowledge[lane], warp->first_thread + lane);
}

void take_knowledge(Launch *launch, Warp *warp, u32 lanes, const Knowledge *shared)
{
    EACH_LANE(lane, lanes)
        pool(launch, knowledge_of(launch, warp, lane), shared, 0);
}

/* One lane acquires a flag and tells the others by a shuffle, as cooperative groups do. The shuffle does not
   order the giver's own accesses. */
void pass_on_acquired(Launch *launch, Warp *warp, u32 giver, u32 lane)
{
    if (warp->knowledge && giver != lane)
        clock_join(launch, &warp->knowledge[lane].ordered, warp->knowledge[giver].ordered);
}

/* A warp's part in a barrier that only some warps come to. */
void give_knowledge(Launch *launch, Warp *warp, Knowledge *into)
{
    pool_lanes(launch, into, warp, FULL);
    clock_raise(launch, &into->ordered, warp_key(launch, warp->first_thread), tick(launch, warp->block));
}

void order_lanes(Launch *launch, Warp *warp, u32 lanes)
{
    u32 time = tick(launch, warp->block);
    bool is_whole = (lanes & warp->alive) == warp->alive;
    if (is_whole)
        warp->floor = time;
    if (is_whole && !warp->knowledge)
        return;
    Knowledge shared = {0};
    pool_lanes(launch, &shared, warp, lanes);
    EACH_LANE(lane, is_whole ? 0 : lanes)
        add_snapshot(launch, &shared.ordered, &(Snapshot){.time = time, .shared_time = time},
                     warp->first_thread + lane);
    /* The pool holds all that each lane knew, so they can share its clocks in place of their own. */
    EACH_LANE(lane, warp->knowledge ? lanes : 0)
        forget(launch, &warp->knowledge[lane]);
    take_knowledge(launch, warp, lanes, &shared);
    forget(launch, &shared);
}

void order_block(Launch *launch, Block *block, const Operation *barrier)
{
    u32 time = tick(launch, block);
    if (!(barrier->flags & FLAG_COLLECTIVE)) {
        block->barrier_time = time;
        block->barrier_operation = pc_of(launch, barrier);
    }
    if (!(barrier->flags & FLAG_SKIPS_LOCAL))
        block->shared_floor = time;
    if (barrier->flags & FLAG_SKIPS_GLOBAL)
        return;
    block->floor = time;
    for (Warp *warp = block->warps; warp < block->warps + launch->warps; warp++) {
        pool_lanes(launch, &block->knowledge, warp, FULL);
        EACH_LANE(lane, warp->knowledge ? FULL : 0)
            forget(launch, &warp->knowledge[lane]);
        release(launch, warp->knowledge);
        warp->knowledge = NULL;
    }
}
