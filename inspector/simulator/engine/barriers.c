/* A block's barriers. A warp arrives when all its lanes that have not exited do.
   The sources of OP_BARRIER are the barrier's number, the count of threads or 0, and a predicate. */
#include "state.h"

static const Operation *operation_of(const Launch *launch, const Path *path)
{
    return &launch->program->operations[path->pc];
}

static u32 operand(const Launch *launch, const Path *path, u32 n)
{
    return (u32)source(launch, path->frame, operation_of(launch, path), n)->lane[__builtin_ctz(path->lanes)];
}

static void check_same_instruction(Launch *launch, const Barrier *barrier, Actor actor)
{
    const Operation *first = &launch->program->operations[barrier->first.operation];
    const Operation *op = &launch->program->operations[actor.operation];
    /* Warps may meet at a numbered barrier from different places, as producers and consumers do. */
    bool is_one_warp = barrier->first.thread / WARP_SIZE == actor.thread / WARP_SIZE;
    /* In OpenCL two calls of a function with a barrier are two barriers, and each call is inlined. */
    bool is_same = first->flags & FLAG_WHOLE_GROUP ? first == op : first->site == op->site;
    if (!(first->flags & op->flags & FLAG_ALIGNED) || is_same || (barrier->expected && !is_one_warp))
        return;
    Violation *violation =
        record(launch, VIOLATION_DIVERGENT_BARRIER, MIN(first->site, op->site), MAX(first->site, op->site));
    if (violation->count == 1) {
        violation->actor = actor;
        violation->other = barrier->first;
    }
}

static void pass(Launch *launch, Warp *warp, const Barrier *barrier)
{
    for (Path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        const Operation *op = operation_of(launch, path);
        if (op->results) {
            Register *into = result(launch, path->frame, op, 0, path->lanes);
            bool holds = op->mode == COMBINE_AND ? barrier->trues == barrier->threads : barrier->trues != 0;
            if (op->mode != COMBINE_ADD)
                set_predicate(into, path->lanes, holds ? FULL : 0);
            EACH_LANE(lane, op->mode == COMBINE_ADD ? path->lanes : 0)
                into->lane[lane] = barrier->trues;
        }
        path->pc++;
        path->state = STATE_READY;
    }
    warp->has_arrived = false;
    merge_paths(warp);
    make_ready(launch, warp);
}

/* In OpenCL a work-item that has ended does not count as having arrived. */
static void check_none_ended(Launch *launch, const Block *block, const Barrier *barrier)
{
    /* A barrier with a count is that of a sub-group of two warps. */
    u32 first = barrier->expected ? barrier->first.thread / WARP_SIZE & ~1u : 0;
    for (u32 i = first; i < MIN(barrier->expected ? first + barrier->expected : NONE, launch->warps); i++) {
        u32 ended = (u32)low_bits(launch->threads - i * WARP_SIZE) & ~block->warps[i].alive;
        if (!ended)
            continue;
        u32 site = launch->program->operations[barrier->first.operation].site;
        Violation *violation = record(launch, VIOLATION_DIVERGENT_BARRIER, site, NONE);
        if (violation->count == 1) {
            violation->actor = barrier->first;
            violation->other = (Actor){block->index, i * WARP_SIZE + __builtin_ctz(ended), NONE};
        }
        return;
    }
}

static bool orders_memory(const Operation *op) { return ~op->flags & (FLAG_SKIPS_LOCAL | FLAG_SKIPS_GLOBAL); }

void complete_barriers(Launch *launch, Block *block)
{
    for (Barrier *barrier = block->barriers; barrier < block->barriers + BARRIERS; barrier++) {
        if (!barrier->arrivals ||
            barrier->arrivals < MIN(barrier->expected ? barrier->expected : NONE, block->live_warps))
            continue;
        const Operation *op = &launch->program->operations[barrier->first.operation];
        if (op->flags & (FLAG_WHOLE_GROUP | FLAG_COLLECTIVE))
            check_none_ended(launch, block, barrier);
        if (!barrier->expected)
            order_block(launch, block, op);
        for (u32 i = 0; i < launch->warps; i++) {
            Warp *warp =
                &block
                     ->warps[launch->configuration->schedule == SCHEDULE_LAST_TO_FIRST ? launch->warps - 1 - i
                                                                                       : i];
            if (!(barrier->waiting >> warp->index & 1))
                continue;
            if (barrier->expected && orders_memory(op))
                take_knowledge(launch, warp, warp->alive, &barrier->knowledge);
            pass(launch, warp, barrier);
        }
        forget(launch, &barrier->knowledge);
        *barrier = (Barrier){0};
    }
}

/* Does nothing unless all the warp's lanes wait at one barrier. */
void arrive_at_barrier(Launch *launch, Warp *warp)
{
    const Path *first = warp->paths, *end = first + warp->path_count;
    u32 number = operand(launch, first, 0) % BARRIERS;
    for (const Path *path = first; path < end; path++)
        if (operand(launch, path, 0) % BARRIERS != number)
            return;
    Barrier *barrier = &warp->block->barriers[number];
    if (!barrier->arrivals++) {
        barrier->first = actor_of(launch, warp, __builtin_ctz(first->lanes), operation_of(launch, first));
        barrier->expected = (operand(launch, first, 1) + WARP_SIZE - 1) / WARP_SIZE;
    }
    for (const Path *path = first; path < end; path++) {
        const Operation *op = operation_of(launch, path);
        check_same_instruction(launch, barrier, actor_of(launch, warp, __builtin_ctz(path->lanes), op));
        if (op->results) {
            require_defined(launch, warp, path->frame, op, source_index(launch, op, 2), path->lanes, ~0ull,
                            USE_BRANCH);
            barrier->trues +=
                __builtin_popcount((u32)source(launch, path->frame, op, 2)->lane[0] & path->lanes);
            barrier->threads += __builtin_popcount(path->lanes);
        }
    }
    if (barrier->expected && orders_memory(operation_of(launch, first)))
        give_knowledge(launch, warp, &barrier->knowledge);
    if (operation_of(launch, first)->flags & FLAG_NO_WAIT)
        pass(launch, warp, barrier);
    else {
        barrier->waiting |= 1u << warp->index;
        warp->has_arrived = true;
    }
    complete_barriers(launch, warp->block);
}
