/* Follows values that were never written, bit by bit. Copying one about is no fault: it is reported only
   where it decides a branch or an address. */
#include <stdlib.h>

#include "state.h"

/* Past the first, each operation has one origin that stands for all its later ones. */
enum { EXACT_ORIGINS = 1 << 16, MAX_ORIGINS = 1 << 17 };

u32 new_origin(Launch *launch, Origin origin)
{
    Device *device = launch->device;
    if (!device->origins && !(device->origins = malloc(MAX_ORIGINS * sizeof(Origin))))
        stop(launch, END_MEMORY_LIMIT);
    if (!launch->latest_origins)
        launch->latest_origins = allocate(launch, launch->program->operation_count * sizeof(u32));
    u32 *latest =
        &launch->latest_origins[origin.stored_by == NONE ? origin.actor.operation : origin.stored_by];
    if (device->origin_count == MAX_ORIGINS - 1)
        return *latest ? *latest : device->origin_count;
    if (device->origin_count < EXACT_ORIGINS || !*latest) {
        *latest = ++device->origin_count;
        device->origins[*latest] = origin;
    }
    return *latest;
}

Undefined undefined_in(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 index, u32 lane)
{
    const Register *found = register_at(launch, frame, index);
    if (!(found->undefined >> lane & 1))
        return (Undefined){0};
    if (found->unwritten >> lane & 1) {
        Origin origin = {
            .kind = ORIGIN_REGISTER, .stored_by = NONE, .actor = actor_of(launch, warp, lane, op)};
        set_undefined(launch, frame, index, lane, (Undefined){~0ull, new_origin(launch, origin)});
    }
    return (Undefined){frame->shadows[index].bits[lane], frame->shadows[index].origin[lane]};
}

void set_undefined(Launch *launch, Frame *frame, u32 index, u32 lane, Undefined undefined)
{
    Register *target = &frame->registers[index];
    target->undefined &= ~(1u << lane);
    if (!undefined.bits)
        return;
    if (!frame->shadows)
        frame->shadows = allocate(launch, frame->function->registers * sizeof(Shadow));
    target->undefined |= 1u << lane;
    target->unwritten &= ~(1u << lane);
    frame->shadows[index].bits[lane] = undefined.bits;
    frame->shadows[index].origin[lane] = undefined.origin;
}

void report_undefined(Launch *launch, Actor actor, u32 index, u32 use)
{
    const Origin *origin = &launch->device->origins[index];
    Violation *violation = record(launch, VIOLATION_UNDEFINED, origin->actor.operation, actor.operation);
    if (violation->count == 1)
        *violation = (Violation){
            .kind = VIOLATION_UNDEFINED,
            .detail = origin->kind << 8 | use,
            .count = 1,
            .actor = actor,
            .other = origin->actor,
            .place = origin->place,
            .size = origin->size,
            .related_operation = NONE,
            .mask = origin->mask,
            .other_mask = origin->other_mask,
        };
}

void require_defined(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 index, u32 lanes,
                     u64 bits, u32 use)
{
    EACH_LANE(lane, lanes & register_at(launch, frame, index)->undefined) {
        Undefined found = undefined_in(launch, warp, frame, op, index, lane);
        if (found.bits & bits)
            report_undefined(launch, actor_of(launch, warp, lane, op), found.origin, use);
    }
}

static u64 all_if(u64 bits) { return bits ? ~0ull : 0; }

/* The undefined bits of a combination of `a` and `b`, whose own are `ua` and `ub`. A defined 0 decides a bit
   of an AND alone, and a defined 1 a bit of an OR. */
u64 undefined_combination(u32 combiner, u64 a, u64 b, u64 ua, u64 ub)
{
    switch (combiner) {
    case COMBINE_AND: return (ua | ub) & (ua | a) & (ub | b);
    case COMBINE_OR: return (ua | ub) & (ua | ~a) & (ub | ~b);
    case COMBINE_XOR: return ua | ub;
    default: return all_if(ua | ub);
    }
}

/* The undefined bits of a result, from the values `v` of its sources and their undefined bits `u`. */
static u64 undefined_result(const Operation *op, const u64 v[4], const u64 u[4])
{
    u64 width = low_bits(type_bits(op->type)), any = u[0] | u[1] | u[2] | u[3];
    switch (op->opcode) {
    case OP_MOV:
    case OP_PACK:
    case OP_EXTEND:
    case OP_BREV: return compute_one(op, u[0], u[1], 0, 0);
    case OP_SELECT: return u[2] && (u[0] | u[1] || (v[0] ^ v[1]) & width) ? ~0ull : v[2] ? u[0] : u[1];
    case OP_AND:
    case OP_PREDICATE_AND: return undefined_combination(COMBINE_AND, v[0], v[1], u[0], u[1]);
    case OP_OR:
    case OP_PREDICATE_OR: return undefined_combination(COMBINE_OR, v[0], v[1], u[0], u[1]);
    case OP_XOR:
    case OP_LOP3:
    case OP_PREDICATE_XOR: return any;
    case OP_SHL:
    case OP_SHR: return (u32)u[1] ? ~0ull : compute_one(op, u[0], v[1], 0, 0);
    case OP_BFE: return (u32)(u[1] | u[2]) ? ~0ull : compute_one(op, u[0], v[1], v[2], 0);
    case OP_FUNNEL:
    case OP_PRMT: return (u32)u[2] ? ~0ull : compute_one(op, u[0], u[1], v[2], 0);
    case OP_BFI: return (u32)(u[2] | u[3]) ? ~0ull : compute_one(op, u[0], u[1], v[2], v[3]);
    case OP_MUL:
    case OP_MAD:
        if ((!u[0] && !(v[0] & width)) || (!u[1] && !(v[1] & width)))
            any = u[2];
        /* fall through */
    case OP_ADD:
    case OP_SUB: return any | -any; /* A carry spreads only upwards. */
    case OP_COMPARE:
        if (op->mode == ORDER_EQUAL || op->mode == (ORDER_LESS | ORDER_GREATER))
            return (v[0] ^ v[1]) & ~any & width ? 0 : all_if(any & width);
        return all_if(any & width);
    case OP_CONVERT:
    case OP_CLAMP: return all_if(any & low_bits(type_bits(op->source_type)));
    case OP_FLOAT:
        if (op->flags & FLAG_PAIR)
            return (any & 0xFFFF ? 0xFFFF : 0) | (any & 0xFFFF0000 ? 0xFFFF0000 : 0);
        /* fall through */
    default: return all_if(any & width);
    }
}

static bool is_predicate_source(const Operation *op, u32 n)
{
    return op->opcode >= OP_PREDICATE_AND || (op->opcode == OP_SELECT && n == 2);
}

/* For an arithmetic operation, before it runs. */
void propagate_undefined(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    EACH_LANE(lane, lanes) {
        u64 values[4] = {0}, bits[4] = {0};
        u32 origins[4] = {0}, origin = 0;
        for (u32 n = 0; n < op->sources; n++) {
            const Register *from = source(launch, frame, op, n);
            Undefined found = undefined_in(launch, warp, frame, op, source_index(launch, op, n), lane);
            values[n] = is_predicate_source(op, n) ? all_if(from->lane[0] >> lane & 1) : from->lane[lane];
            bits[n] = is_predicate_source(op, n) ? all_if(found.bits) : found.bits;
            origins[n] = found.origin;
            origin = origin ? origin : found.origin;
        }
        if (op->opcode == OP_SELECT)
            origin = origins[bits[2] ? 2 : !values[2]];
        Undefined undefined = {origin ? undefined_result(op, values, bits) : 0, origin};
        set_undefined(launch, frame, result_index(launch, op, 0), lane, undefined);
    }
}

Undefined load_undefined(Launch *launch, const Access *access, u32 lane, u32 at, u32 size)
{
    const Memory *memory = access->memory[lane];
    u64 offset = access->offset[lane] + at,
        bits = memory->undefined ? read_bytes(memory->undefined + offset, size) : 0;
    if (!bits)
        return (Undefined){0};
    u32 index = memory->origins ? memory->origins[(offset + __builtin_ctzll(bits) / 8) / 4] : 0;
    bool is_copy = index && launch->device->origins[index].kind == ORIGIN_COPY;
    if (index && !(is_copy && launch->device->origins[index].size == 0))
        return (Undefined){bits, index};
    Origin origin = {is_copy ? ORIGIN_COPY : ORIGIN_MEMORY,
                     NONE,
                     actor_of(launch, access->warp, lane, access->operation),
                     place_of(memory, offset),
                     size,
                     is_copy ? launch->device->origins[index].actor.operation : 0,
                     0};
    return (Undefined){bits, new_origin(launch, origin)};
}

/* An allocation's arrays outlive the launch, so they are not the arena's. */
static void *shadow_array(Launch *launch, const Memory *memory, u64 size)
{
    void *array = memory->space == SPACE_SHARED || memory->space == SPACE_LOCAL ? allocate(launch, size)
                                                                                : calloc(1, size);
    if (!array)
        stop(launch, END_MEMORY_LIMIT);
    return array;
}

void store_undefined(Launch *launch, const Access *access, u32 lane, u32 at, u32 size, Undefined undefined)
{
    Memory *memory = access->memory[lane];
    u64 offset = access->offset[lane] + at;
    if (!memory->undefined)
        memory->undefined = shadow_array(launch, memory, memory->size + 1);
    write_bytes(memory->undefined + offset, size, undefined.bits);
    if (!undefined.bits)
        return;
    if (!memory->origins)
        memory->origins = shadow_array(launch, memory, memory->size + sizeof(u32));
    if (memory->space == SPACE_GLOBAL) {
        Origin stored = launch->device->origins[undefined.origin];
        stored.stored_by = pc_of(launch, access->operation);
        undefined.origin = new_origin(launch, stored);
    }
    for (u64 word = offset / 4; word <= (offset + size - 1) / 4; word++)
        memory->origins[word] = undefined.origin;
}
