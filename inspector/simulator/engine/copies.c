/* cp.async. The destination is undefined until its thread has waited for the copy, so a missing wait shows.
   The sources are the destination, and how many of the `mode` bytes are read. */
#include "state.h"

struct AsyncCopy {
    AsyncCopy *next;
    const Operation *operation;
    Memory *memory;
    u64 offset;
    u32 lane, group;
    u32 words[4];
    Undefined undefined[4];
};

static void read_source(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lane,
                        AsyncCopy *copy)
{
    /* The operation before does nothing itself. It describes the read, and has its address. */
    const Operation *reading = op - 1;
    u32 size = (u32)MIN((u32)source(launch, frame, op, 1)->lane[lane], op->mode);
    Access access = {warp, reading, 1u << lane, size, false, {0}, {0}};
    for (u32 at = 0; at < size; at += access.size) {
        access.size = size == op->mode ? size : 1;
        begin_access(launch, &access, frame, 0, reading->offset + at, SPACE_GLOBAL);
        if (!access.lanes)
            return;
        check_access(launch, &access, lane, 0, access.size, false);
        memcpy((u8 *)copy->words + at, access.memory[lane]->bytes + access.offset[lane], access.size);
        for (u32 i = 0; i < access.size; i += 4) {
            Undefined found = load_undefined(launch, &access, lane, i, MIN(access.size, 4)),
                      *word = &copy->undefined[(at + i) / 4];
            if (found.bits)
                *word = (Undefined){word->bits | found.bits << 8 * (at % 4), found.origin};
        }
    }
}

void copy_async(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    Access access = {warp, op, lanes, op->mode, false, {0}, {0}};
    begin_access(launch, &access, frame, 0, op->offset, SPACE_SHARED);
    if (!access.lanes)
        return;
    count_traffic(launch, &access);
    Access reads = {warp, op - 1, 0, op->mode, false, {0}, {0}};
    EACH_LANE(lane, access.lanes)
        reads.lanes |= (u32)((u32)source(launch, frame, op, 1)->lane[lane] >= op->mode) << lane;
    if (reads.lanes)
        begin_access(launch, &reads, frame, 0, reads.operation->offset, SPACE_GLOBAL);
    if (reads.lanes)
        count_traffic(launch, &reads);
    Origin origin = {
        .kind = ORIGIN_COPY, .stored_by = NONE, .actor = actor_of(launch, warp, __builtin_ctz(lanes), op)};
    Undefined on_its_way = {FULL, new_origin(launch, origin)};
    EACH_LANE(lane, access.lanes) {
        AsyncCopy *copy = allocate(launch, sizeof *copy);
        *copy = (AsyncCopy){warp->copies[lane],
                            op,
                            access.memory[lane],
                            access.offset[lane],
                            lane,
                            warp->copy_groups[lane],
                            {0},
                            {{0}}};
        warp->copies[lane] = copy;
        read_source(launch, warp, frame, op, lane, copy);
        for (u32 at = 0; at < access.size; at += 4) {
            check_access(launch, &access, lane, at, 4, true);
            store_undefined(launch, &access, lane, at, 4, on_its_way);
        }
    }
}

/* Completes all but the latest `groups_left` committed groups. With -1, also what is not yet committed. */
void wait_for_copies(Launch *launch, Warp *warp, u32 lanes, i64 groups_left)
{
    EACH_LANE(lane, lanes) {
        AsyncCopy **link = &warp->copies[lane], *oldest = NULL;
        while (*link && (i64)warp->copy_groups[lane] - (*link)->group <= groups_left)
            link = &(*link)->next;
        for (AsyncCopy *copy; (copy = *link); oldest = copy) {
            *link = copy->next;
            copy->next = oldest;
        }
        for (AsyncCopy *copy; (copy = oldest); release(launch, copy)) {
            oldest = copy->next;
            Access access = {warp, copy->operation, 1u << lane, copy->operation->mode, true, {0}, {0}};
            access.memory[lane] = copy->memory;
            access.offset[lane] = copy->offset;
            memcpy(copy->memory->bytes + copy->offset, copy->words, access.size);
            for (u32 at = 0; at < access.size; at += 4) {
                check_access(launch, &access, lane, at, 4, true);
                store_undefined(launch, &access, lane, at, 4, copy->undefined[at / 4]);
            }
        }
    }
}
