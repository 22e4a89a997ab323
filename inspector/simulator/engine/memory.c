/* Loads, stores and atomics. Each shows its access to the checks and the counts, and then moves the data. */
#include "state.h"

/* An mbarrier's word: the arrivals that are still due, those that each phase expects, and the phase. */
enum { COUNT_BITS = 20 };
#define PHASE_BIT (1ull << 63)

static void begin(Launch *launch, Access *access, Warp *warp, Frame *frame, const Operation *op, u32 lanes,
                  u32 count)
{
    access->warp = warp;
    access->operation = op;
    access->lanes = lanes;
    access->size = type_bits(op->type) / 8 * count;
    begin_access(launch, access, frame, 0, op->offset, op->space);
    if (!access->lanes)
        return;
    count_traffic(launch, access);
    if (warp->block->group && !(op->flags & FLAG_OF_COPY))
        check_against_copies(launch, access);
}

/* Before sm_70 a warp's volatile accesses happen in its program's order, whichever lanes make them. */
static void keep_lockstep_order(Launch *launch, const Access *access)
{
    if (access->operation->flags & FLAG_VOLATILE && launch->configuration->lockstep &&
        !launch->configuration->is_opencl && access->lanes &&
        access->memory[__builtin_ctz(access->lanes)]->space != SPACE_LOCAL)
        order_lanes(launch, access->warp, FULL);
}

static void watch_lane(const Access *access, u32 lane)
{
    if (access->operation->flags & FLAG_WATCHED && access->warp->armed >> lane & 1)
        for (u32 at = 0; at < access->size; at += 8)
            watch(access->warp, lane, access->memory[lane], access->offset[lane] + at, MIN(access->size, 8));
}

/* The usual load: a word for every lane from one array. False if it is another, or reads no value. */
static bool load_defined_words(const Access *access, u32 at, Register *into)
{
    if (access->lanes != FULL || !access->is_one_memory)
        return false;
    const u8 *bytes = access->memory[0]->bytes + at, *undefined = access->memory[0]->undefined;
    u64 any = 0;
    for (u32 lane = 0; lane < WARP_SIZE; lane++)
        into->lane[lane] = read_bytes(bytes + access->offset[lane], 4);
    for (u32 lane = 0; undefined && lane < WARP_SIZE; lane++)
        any |= read_bytes(undefined + at + access->offset[lane], 4);
    return !any;
}

void load(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    Access access;
    begin(launch, &access, warp, frame, op, lanes, op->results);
    keep_lockstep_order(launch, &access);
    if (access.lanes)
        check_reads(launch, &access);
    keep_lockstep_order(launch, &access);
    u32 size = type_bits(op->type) / 8;
    for (u32 n = 0; n < op->results; n++) {
        Register *into = result(launch, frame, op, n, lanes);
        u32 undefined = 0;
        EACH_LANE(lane, lanes & ~access.lanes)
            into->lane[lane] = 0;
        bool is_done = size == 4 && load_defined_words(&access, n * size, into);
        EACH_LANE(lane, is_done ? 0 : access.lanes) {
            const Memory *memory = access.memory[lane];
            u64 offset = access.offset[lane] + n * size;
            into->lane[lane] = read_bytes(memory->bytes + offset, size);
            undefined |= (u32)(memory->undefined && read_bytes(memory->undefined + offset, size)) << lane;
        }
        EACH_LANE(lane, is_signed(op->type) ? access.lanes : 0)
            into->lane[lane] = extend(into->lane[lane], op->type);
        EACH_LANE(lane, undefined) {
            Undefined loaded = load_undefined(launch, &access, lane, n * size, size);
            loaded.bits = extend(loaded.bits, op->type);
            set_undefined(launch, frame, result_index(launch, op, n), lane, loaded);
        }
    }
    EACH_LANE(lane, op->flags & FLAG_WATCHED ? access.lanes & warp->armed : 0)
        watch_lane(&access, lane);
}

/* Lanes that meet at one address take their turns in an order that the schedule chooses. */
static u32 next_lane(Launch *launch, u32 *lanes)
{
    u32 schedule = launch->configuration->schedule, rest = *lanes, lane = __builtin_ctz(rest);
    if (schedule == SCHEDULE_LAST_TO_FIRST)
        lane = 31 - __builtin_clz(rest);
    else if (schedule == SCHEDULE_RANDOM && rest & (rest - 1)) {
        u32 later = rest & FULL << random_below(launch, WARP_SIZE);
        lane = later ? (u32)__builtin_ctz(later) : lane;
    }
    *lanes &= ~(1u << lane);
    return lane;
}

static void write_element(Launch *launch, const Access *access, u32 lane, u32 at, u32 size, u64 value,
                          Undefined undefined)
{
    Memory *memory = access->memory[lane];
    u8 *bytes = memory->bytes + access->offset[lane] + at;
    bool changes = read_bytes(bytes, size) != (value & low_bits(8 * size));
    check_access(launch, access, lane, at, size, changes);
    write_bytes(bytes, size, value);
    if (undefined.bits || memory->undefined)
        store_undefined(launch, access, lane, at, size, undefined);
    launch->changes += changes && access->operation->flags & (FLAG_VOLATILE | FLAG_ATOMIC);
}

static Undefined undefined_source(Launch *launch, const Access *access, Frame *frame, u32 n, u32 lane)
{
    const Operation *op = access->operation;
    if (!(source(launch, frame, op, n)->undefined >> lane & 1))
        return (Undefined){0};
    Undefined found = undefined_in(launch, access->warp, frame, op, source_index(launch, op, n), lane);
    found.bits &= low_bits(type_bits(op->type));
    return found;
}

void store(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    Access access;
    begin(launch, &access, warp, frame, op, lanes, op->sources - 1);
    keep_lockstep_order(launch, &access);
    u32 size = type_bits(op->type) / 8;
    for (u32 rest = access.lanes; rest;) {
        u32 lane = next_lane(launch, &rest);
        for (u32 n = 1; n < op->sources; n++)
            write_element(launch, &access, lane, (n - 1) * size, size,
                          source(launch, frame, op, n)->lane[lane],
                          undefined_source(launch, &access, frame, n, lane));
    }
    keep_lockstep_order(launch, &access);
}

static u64 arrive(u64 state, u64 count, bool drops)
{
    u64 expected = ((state >> COUNT_BITS) - (drops ? count : 0)) & low_bits(COUNT_BITS);
    u64 due = (state - count) & low_bits(COUNT_BITS);
    return ((state & PHASE_BIT) ^ (due ? 0 : PHASE_BIT)) | expected << COUNT_BITS | (due ? due : expected);
}

u64 combine(u32 combiner, u32 type, u32 flags, u64 old, u64 operand, u64 replacement)
{
    if (is_float(type)) {
        u32 function = combiner == COMBINE_MIN ? FLOAT_MIN : combiner == COMBINE_MAX ? FLOAT_MAX : FLOAT_ADD;
        return float_function(function, type, ROUND_NEAREST, flags, old, operand, 0);
    }
    u64 a = extend(old, type), b = extend(operand, type);
    bool is_less = is_signed(type) ? (i64)a < (i64)b : a < b;
    switch (combiner) {
    case COMBINE_ADD: return a + b;
    case COMBINE_AND: return a & b;
    case COMBINE_OR: return a | b;
    case COMBINE_XOR: return a ^ b;
    case COMBINE_INC: return is_less ? a + 1 : 0;
    case COMBINE_DEC: return a == 0 || a > b ? b : a - 1;
    case COMBINE_MIN: return is_less ? a : b;
    case COMBINE_MAX: return is_less ? b : a;
    case COMBINE_CAS: return a == b ? replacement : a;
    case COMBINE_ARRIVE: return arrive(a, (u32)b, false);
    case COMBINE_ARRIVE_DROP: return arrive(a, (u32)b, true);
    default: return b;
    }
}

/* Global memory has an adder of its own, which flushes subnormal floats to zero and passes a double's NaN on
   as it is. Shared memory's floats are added by the thread, in a loop. */
static u64 updated(const Operation *op, u32 space, u64 old, u64 operand, u64 replacement)
{
    u32 type = op->source_type;
    if (space == SPACE_SHARED && type == TYPE_F64)
        return combine(op->mode, type, op->flags, operand, old, replacement);
    if (type == TYPE_F64 && float_order(old, operand, type, 0) == ORDER_UNORDERED)
        return float_order(operand, operand, type, 0) == ORDER_UNORDERED ? operand : old;
    u32 flush = type == TYPE_F32 && space != SPACE_SHARED ? FLAG_FTZ : 0;
    return combine(op->mode, type, op->flags | flush, old, operand, replacement);
}

/* An atomic that changes nothing has failed, if it is a way to take something or a loop waits on it. */
static void count_atomic(Launch *launch, const Operation *op, bool changes)
{
    Counts *counts = &launch->configuration->counts[pc_of(launch, op)];
    bool takes = op->mode == COMBINE_CAS || op->mode == COMBINE_EXCH || op->mode == COMBINE_OR;
    counts->atomics++;
    counts->failed_atomics += !changes && (op->flags & FLAG_POLLS || (takes && op->results));
}

/* An exchange or a compare-and-swap of 128 bits. Each operand is two registers, and the last is stored. */
static void wide_atomic(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    Access access;
    begin(launch, &access, warp, frame, op, lanes, 2);
    for (u32 rest = lanes; rest;) {
        u32 lane = next_lane(launch, &rest);
        u64 old[2] = {0, 0};
        Undefined was[2] = {{0}, {0}};
        if (access.lanes >> lane & 1) {
            bool stores = true, changes = false;
            for (u32 n = 0; n < 2; n++) {
                old[n] = read_bytes(access.memory[lane]->bytes + access.offset[lane] + 8 * n, 8);
                was[n] = load_undefined(launch, &access, lane, 8 * n, 8);
                stores &= op->mode == COMBINE_EXCH || old[n] == source(launch, frame, op, 1 + n)->lane[lane];
            }
            watch_lane(&access, lane);
            for (u32 n = 0, from = op->sources - 2; n < 2; n++, from++) {
                u64 value = stores ? source(launch, frame, op, from)->lane[lane] : old[n];
                changes |= value != old[n];
                write_element(launch, &access, lane, 8 * n, 8, value,
                              stores ? undefined_source(launch, &access, frame, from, lane) : was[n]);
            }
            count_atomic(launch, op, changes);
        }
        for (u32 n = 0; n < 2; n++) {
            result(launch, frame, op, n, 1u << lane)->lane[lane] = old[n];
            if (was[n].bits)
                set_undefined(launch, frame, result_index(launch, op, n), lane, was[n]);
        }
    }
}

/* `type` gives the size of the access, and `source_type` the arithmetic. */
void atomic(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    if (op->results == 2) {
        wide_atomic(launch, warp, frame, op, lanes);
        return;
    }
    Access access;
    begin(launch, &access, warp, frame, op, lanes, 1);
    const Register *operand = source(launch, frame, op, 1),
                   *replacement = source(launch, frame, op, op->sources - 1);
    EACH_LANE(lane, op->results ? lanes & ~access.lanes : 0)
        result(launch, frame, op, 0, 1u << lane)->lane[lane] = 0;
    for (u32 rest = access.lanes; rest;) {
        u32 lane = next_lane(launch, &rest), size = access.size;
        const Memory *memory = access.memory[lane];
        u64 old = read_bytes(memory->bytes + access.offset[lane], size);
        u64 value = updated(op, memory->space, old, operand->lane[lane], replacement->lane[lane]);
        Undefined was = load_undefined(launch, &access, lane, 0, size);
        Undefined now = undefined_source(launch, &access, frame, op->sources - 1, lane);
        if (op->mode != COMBINE_EXCH && (was.bits || now.bits)) {
            u64 bits = undefined_combination(op->mode, old, operand->lane[lane], was.bits, now.bits);
            now = (Undefined){bits, was.bits ? was.origin : now.origin};
        }
        watch_lane(&access, lane);
        write_element(launch, &access, lane, 0, size, value, now);
        count_atomic(launch, op, (value & low_bits(8 * size)) != old);
        if (op->results) {
            result(launch, frame, op, 0, 1u << lane)->lane[lane] = old;
            if (was.bits)
                set_undefined(launch, frame, result_index(launch, op, 0), lane, was);
        }
    }
}
