/* Turns addresses into places in memory, and reports those that a thread may not use. */
#include "state.h"

static u64 local_bytes(const Memory *local) { return local->size / WARP_SIZE; }

Place place_of(const Memory *memory, u64 offset)
{
    if (memory->space == SPACE_LOCAL)
        return (Place){SPACE_LOCAL, memory->object, (i64)(offset % local_bytes(memory)), local_bytes(memory)};
    return (Place){memory->space, memory->object, (i64)offset, memory->size};
}

/* The memory that a generic address was derived from, or null. `place` may lie outside it. */
Memory *resolve(Launch *launch, Warp *warp, Frame *frame, u32 lane, u64 address, u64 *offset, Place *place)
{
    u64 slot = address >> SLOT_SHIFT;
    i64 within = (i64)((address & low_bits(SLOT_SHIFT)) - SLOT_MIDDLE);
    Memory *memory = NULL;
    *place = (Place){SPACE_NOWHERE, 0, (i64)address, 0};
    if (slot == SHARED_SLOT) {
        u32 shift = launch->program->shared_shift, array = ((u32)within >> shift) - 1;
        *place = (Place){SPACE_SHARED, NONE, within, 0};
        if (array < launch->program->shared_count) {
            memory = &warp->block->shared[array];
            within -= ((i64)(array + 1) << shift) + (1ll << (shift - 1));
        }
    } else if (slot == LOCAL_SLOT) {
        while (frame && frame->depth != (u64)within >> FRAME_SHIFT)
            frame = frame->caller;
        *place = (Place){SPACE_LOCAL, NONE, within, 0};
        if (frame) {
            within = (within & (i64)low_bits(FRAME_SHIFT)) - (1ll << (FRAME_SHIFT - 1));
            *place = (Place){SPACE_LOCAL, frame->local.object, within, local_bytes(&frame->local)};
            *offset = lane * place->length + (u64)within;
            return &frame->local;
        }
    } else if ((memory = allocation_at(launch->device, address)))
        within = (i64)(address - memory->address);
    if (memory)
        *place = place_of(memory, *offset = (u64)within);
    return memory;
}

static bool is_allowed_in(const Memory *memory, const Operation *op, u32 space)
{
    u32 actual = memory->space;
    if (op->flags & FLAG_WRITES && (actual == SPACE_CONSTANT || actual == SPACE_PARAMETER))
        return false;
    if (op->opcode == OP_ATOMIC && actual == SPACE_LOCAL)
        return false;
    bool is_private = actual == SPACE_SHARED || actual == SPACE_LOCAL;
    return space == SPACE_GENERIC || space == actual ||
           !(is_private || space == SPACE_SHARED || space == SPACE_LOCAL);
}

static void report(Launch *launch, const Access *access, u32 lane, u32 kind, Place place)
{
    const Operation *op = access->operation;
    u32 object = place.space == SPACE_HEAP ? NONE : place.object;
    Violation *violation = record(launch, kind, op->site, object);
    if (violation->count == 1) {
        violation->actor = actor_of(launch, access->warp, lane, op);
        violation->place = place;
        violation->size = access->size;
    }
}

/* Whether the lane's access may go ahead. A misaligned one does, so that one fault does not hide the next. */
static bool admit(Launch *launch, Access *access, Frame *frame, u32 lane, u64 address, u32 space)
{
    Place place;
    Memory *memory = resolve(launch, access->warp, frame, lane, address, &access->offset[lane], &place);
    access->memory[lane] = memory;
    u32 kind = NONE;
    if (memory && memory->is_freed)
        kind = VIOLATION_FREED;
    else if (memory && !is_allowed_in(memory, access->operation, space))
        kind = VIOLATION_WRONG_SPACE;
    else if (!memory || place.offset < 0 || (u64)place.offset + access->size > place.length)
        kind = VIOLATION_OUT_OF_BOUNDS;
    if (kind == VIOLATION_OUT_OF_BOUNDS && memory && place.offset >= 0)
        touch_beyond(launch, memory, access->operation, (u64)place.offset, access->size);
    if (kind != NONE)
        report(launch, access, lane, kind, place);
    else if (address & (access->size - 1))
        report(launch, access, lane, VIOLATION_MISALIGNED, place);
    return kind == NONE;
}

/* Fills in each lane's place, and takes the lanes with bad addresses out of the access. */
void begin_access(Launch *launch, Access *access, Frame *frame, u32 address_source, i64 offset, u32 space)
{
    const Operation *op = access->operation;
    u32 index = source_index(launch, op, address_source), lanes = access->lanes, first = __builtin_ctz(lanes);
    const Register *base = register_at(launch, frame, index);
    u64 width = space == SPACE_SHARED && op->flags & FLAG_ADDRESS32 ? 0xFFFFFFFFu : ~0ull;
    u64 window = space == SPACE_SHARED ? ((u64)SHARED_SLOT << SLOT_SHIFT) + SLOT_MIDDLE : 0;
    if (base->undefined & lanes)
        require_defined(launch, access->warp, frame, op, index, lanes, width, USE_ADDRESS);
#define ADDRESS(l) (((base->lane[l] + (u64)offset) & width) + window)

    /* Nearly always every lane is inside the first one's array. */
    Place place;
    u64 start;
    access->is_one_memory = false;
    Memory *memory = resolve(launch, access->warp, frame, first, ADDRESS(first), &start, &place);
    if (memory && !memory->is_freed && place.length >= access->size && is_allowed_in(memory, op, space)) {
        u64 origin = ADDRESS(first) - (u64)place.offset, last = place.length - access->size, faults = 0;
        u64 stride = memory->space == SPACE_LOCAL ? place.length : 0, misalignment = access->size - 1;
        /* A whole warp's loop has no branches, so that it is vectorised. An offset outside the array has its
           top bit set, or gives that to `last - within`. */
        bool is_whole = lanes == FULL && !stride;
        for (u32 lane = 0; is_whole && lane < WARP_SIZE; lane++) {
            u64 within = ADDRESS(lane) - origin;
            faults |= (within | (last - within)) >> 63 | (within & misalignment);
            access->memory[lane] = memory;
            access->offset[lane] = within;
        }
        EACH_LANE(lane, is_whole ? 0 : lanes) {
            u64 within = ADDRESS(lane) - origin;
            faults |= (within > last) | (within & misalignment);
            access->memory[lane] = memory;
            access->offset[lane] = within + lane * stride;
        }
        access->is_one_memory = !faults;
    }
    EACH_LANE(lane, access->is_one_memory ? 0 : lanes)
        if (!admit(launch, access, frame, lane, ADDRESS(lane), space))
            access->lanes &= ~(1u << lane);
    /* An access is aligned to its size, so it lies within one page. */
    EACH_LANE(lane, launch->device->fills_on_demand ? access->lanes : 0) {
        Memory *used = access->memory[lane];
        u64 page = access->offset[lane] >> used->page_shift;
        if (used->is_filled && !used->is_filled[page]) {
            used->is_filled[page] = true;
            used->fill(page);
        }
    }
    if (launch->configuration->on_footprint)
        touch_lanes(launch, access);
#undef ADDRESS
}
