/* The state of a device and of a running launch, and what each file offers the others. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "engine.h"

#define FULL 0xFFFFFFFFu
#define EACH_LANE(l, mask)                                                                                   \
    for (u32 rest_##l = (mask), l; rest_##l && (l = __builtin_ctz(rest_##l), 1); rest_##l &= rest_##l - 1)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* PTX has sixteen barriers. OpenCL needs one for the work-group, and one for each sub-group of 64. */
enum { BARRIERS = 17, MAX_WATCHES = 4, PAGE_WORDS = 256 };

typedef struct Clock Clock;
typedef struct Cell Cell;
typedef struct Block Block;
typedef struct Launch Launch;
typedef struct WorkGroup WorkGroup;
typedef struct Touched Touched;

/* An allocation, a shared array of one block, or the frames of one warp's call. */
typedef struct {
    u8 *bytes;
    u8 *undefined; /* A bit for each bit. Null while all are defined. */
    u32 *origins;  /* For each word with undefined bits, where they came from. 0 means never written. */
    Cell **pages;  /* The race check's record of each word. */
    Touched *touched;
    bool *is_filled; /* For each page, where they are filled on demand. */
    void (*fill)(u64 page);
    u32 page_shift;
    u64 size;
    u64 address, margin; /* Of an allocation's first byte. Only mapped memory has a margin. */
    u32 object;
    u8 space;
    bool is_input, has_unfollowed_reads, is_freed, is_mapped;
} Memory;

typedef struct {
    u32 kind, stored_by;
    Actor actor;
    Place place;
    u32 size, mask, other_mask;
} Origin;

struct Device {
    Memory **allocations;
    u32 allocation_count, allocation_room;
    Memory **mapped; /* By rising address. */
    u32 mapped_count;
    u64 heap_used;
    bool fills_on_demand;
    Origin *origins;
    u32 origin_count;
    Launch *launch;
};

/* The undefined bits of a register's lanes. They are valid where Register.undefined says so. */
typedef struct {
    u64 bits[WARP_SIZE];
    u32 origin[WARP_SIZE];
} Shadow;

typedef struct {
    u64 bits;
    u32 origin;
} Undefined;

/* One call, by the lanes that made it together. */
typedef struct Frame {
    struct Frame *caller;
    const Function *function;
    u32 call, depth, lanes;
    Memory local;
    Shadow *shadows;
    Register registers[];
} Frame;

/* Where lanes that diverged wait for each other. */
typedef struct Join {
    u32 pc, expected, arrived;
    Frame *frame;
    struct Join *outer, *next;
} Join;

/* Lanes of a warp that execute together. */
typedef struct {
    u32 pc, lanes, state;
    Frame *frame;
    Join *join;
} Path;

typedef struct {
    const u8 *bytes;
    u64 value;
    u32 size;
    Memory *memory;
    i64 offset;
} Watch;

/* What one lane's last round of a loop started from, and what it read. */
typedef struct {
    u64 registers, generation;
    u32 loop, count;
    Watch watches[MAX_WATCHES];
} Spin;

/* What a thread had done and seen at its last fence. */
typedef struct {
    Clock *clock;
    u32 time, warp_floor, block_floor;
    u32 shared_time; /* In OpenCL a fence may name only one memory, and `time` is then for global memory. */
} Snapshot;

enum { BLOCK_SCOPE, DEVICE_SCOPE, SCOPES };

/* What a thread knows beyond its block, or a block beyond its own barriers. */
typedef struct {
    Clock *ordered;           /* What happens before it. */
    Clock *collected[SCOPES]; /* What will, after its next fence of that scope. */
    Snapshot fenced[SCOPES];  /* What its next atomic or volatile write publishes. */
    u32 last_read;            /* The atomic or flag that it last read, plus one. */
} Knowledge;

typedef struct AsyncCopy AsyncCopy;

typedef struct {
    Block *block;
    u32 index, first_thread, alive;
    u64 executed, slept;
    Path paths[WARP_SIZE];
    u32 path_count;
    Join *joins;
    bool is_queued, is_spinning, has_arrived;
    u32 armed; /* The lanes whose Spin records their loads. */
    u32 polling_rounds, other_rounds, rounds_in_loop;
    Spin *spins;
    u32 floor; /* Its lanes' accesses from before this time happen before whatever they do now. */
    Knowledge *knowledge;
    AsyncCopy *copies[WARP_SIZE];
    u32 copy_groups[WARP_SIZE];
} Warp;

typedef struct {
    u32 arrivals, expected; /* In warps. An expected count of 0 means all. */
    u32 waiting;            /* A mask of warps. */
    u32 threads, trues;
    Actor first;
    Knowledge knowledge;
} Barrier;

struct Block {
    u64 index;
    u32 position[3], first_thread, live_warps;
    u32 time, floor; /* The floor is as a warp's. Time goes on at each barrier and fence. */
    /* In OpenCL a barrier may name only one memory, and `floor` is then for global memory. */
    u32 shared_floor, barrier_time, barrier_operation;
    WorkGroup *group;
    Knowledge knowledge;
    Barrier barriers[BARRIERS];
    Memory *shared;
    Block *previous, *next;
    Warp warps[];
};

/* One warp's request to memory. */
typedef struct {
    Warp *warp;
    const Operation *operation;
    u32 lanes, size;
    bool is_one_memory;
    Memory *memory[WARP_SIZE];
    u64 offset[WARP_SIZE];
} Access;

typedef struct Allocation Allocation;
typedef struct Record Record;

typedef struct {
    void **items;
    u64 first, count, room;
} Queue;

struct Launch {
    Device *device;
    const Program *program;
    const Configuration *configuration;
    Result *result;
    const u8 *parameters;
    jmp_buf stop;
    Allocation *allocations;
    u64 allocated, allocated_for_readers, random;

    /* A thread's number is its block's serial number, shifted by thread_bits, plus its own index. */
    u32 threads, warps, thread_bits, key_bits, clock_height;
    u64 *block_indices, block_room;
    Block *blocks;
    u64 total_blocks, admitted, live_blocks, samples;
    Queue ready, parked, waiting_blocks;
    u64 changes;  /* Of atomics and volatile writes that changed a value. */
    u64 advances; /* Rounds of loops that did not repeat the one before. */
    u64 changes_at_waking, starts_since_waking;
    u64 generation; /* Goes on when memory is freed, which ends every watch. */
    u64 next_progress;
    bool is_sampling;

    Record **records, *first_record, **last_record;
    u32 *latest_origins;
    Request **requests;
    Touched *touched;
    /* The thread that a service is running for. */
    Warp *serving;
    Frame *serving_frame;
    const Operation *serving_operation;
    u32 serving_lane;
    Access peeked_undefined;
};

static inline u32 type_bits(u32 type)
{
    static const u8 bits[] = {8, 8, 16, 16, 32, 32, 64, 64, 16, 16, 32, 64, 32, 8, 8, 4, 4};
    return bits[type];
}
static inline bool is_signed(u32 type) { return (type <= TYPE_S64 && type & 1) || type == TYPE_S4; }
static inline bool is_float(u32 type) { return type >= TYPE_F16 && type <= TYPE_E5M2; }
static inline u64 low_bits(u32 count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }

/* A register's bits above its type are arbitrary, so whatever depends on them extends the value first. */
static inline u64 extend(u64 value, u32 type)
{
    u32 spare = 64 - type_bits(type);
    return is_signed(type) ? (u64)((i64)(value << spare) >> spare) : value << spare >> spare;
}

static inline Register *register_at(const Launch *launch, Frame *frame, u32 index)
{
    return index & CONSTANT_BIT ? &launch->program->constants[index ^ CONSTANT_BIT]
                                : &frame->registers[index];
}
static inline u32 result_index(const Launch *launch, const Operation *op, u32 n)
{
    return launch->program->operands[op->operands + n];
}
static inline u32 source_index(const Launch *launch, const Operation *op, u32 n)
{
    return result_index(launch, op, op->results + n);
}
static inline Register *source(const Launch *launch, Frame *frame, const Operation *op, u32 n)
{
    return register_at(launch, frame, source_index(launch, op, n));
}
/* A result whose lanes are about to get defined values. */
static inline Register *result(const Launch *launch, Frame *frame, const Operation *op, u32 n, u32 lanes)
{
    Register *written = &frame->registers[result_index(launch, op, n)];
    written->undefined &= ~lanes;
    return written;
}
static inline void set_predicate(Register *predicate, u32 lanes, u32 values)
{
    predicate->lane[0] = ((u32)predicate->lane[0] & ~lanes) | (values & lanes);
}
static inline u32 pc_of(const Launch *launch, const Operation *op)
{
    return (u32)(op - launch->program->operations);
}
static inline Actor actor_of(const Launch *launch, const Warp *warp, u32 lane, const Operation *op)
{
    return (Actor){warp->block->index, warp->index * WARP_SIZE + lane, pc_of(launch, op)};
}
static inline u64 read_bytes(const u8 *bytes, u32 size)
{
    u64 value = 0;
    switch (size) {
    case 4: memcpy(&value, bytes, 4); break;
    case 8: memcpy(&value, bytes, 8); break;
    case 2: memcpy(&value, bytes, 2); break;
    default: value = *bytes;
    }
    return value;
}
static inline void write_bytes(u8 *bytes, u32 size, u64 value)
{
    switch (size) {
    case 4: memcpy(bytes, &value, 4); break;
    case 8: memcpy(bytes, &value, 8); break;
    case 2: memcpy(bytes, &value, 2); break;
    default: *bytes = (u8)value;
    }
}
static inline u64 mix(u64 hash, u64 value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15ull;
    return hash ^ hash >> 29;
}

/* arena.c */
void *allocate(Launch *, u64 size);
void release(Launch *, void *);
void release_all(Launch *);
_Noreturn void stop(Launch *, u32 ending);
_Noreturn void stop_at(Launch *, u32 ending, Actor);
u64 random_below(Launch *, u64 bound);
void queue_push(Launch *, Queue *, void *);
void *queue_take(Queue *, u64 index);

/* device.c */
Memory *allocation_at(const Device *, u64 address);
void end_launch_on_device(Device *);

/* violations.c */
Violation *record(Launch *, u32 kind, u32 first_key, u32 second_key);
void withdraw_volatile_races(Launch *, Place);
void report_violations(Launch *);

/* arithmetic.c and floats.c */
void compute(const Operation *, u32 lanes, Register *result, Register *const sources[4]);
u64 compute_one(const Operation *, u64 a, u64 b, u64 c, u64 d);
double float_value(u64 bits, u32 type);
u64 float_bits(double value, u32 type, u32 rounding);
u64 float_function(u32 function, u32 type, u32 rounding, u32 flags, u64 a, u64 b, u64 c);
u64 convert(const Operation *, u64 value);
u32 float_order(u64 a, u64 b, u32 type, u32 flags);

/* undefined.c */
Undefined undefined_in(Launch *, Warp *, Frame *, const Operation *, u32 index, u32 lane);
void set_undefined(Launch *, Frame *, u32 index, u32 lane, Undefined);
u64 undefined_combination(u32 combiner, u64 a, u64 b, u64 ua, u64 ub);
void propagate_undefined(Launch *, Warp *, Frame *, const Operation *, u32 lanes);
void require_defined(Launch *, Warp *, Frame *, const Operation *, u32 index, u32 lanes, u64 bits, u32 use);
void report_undefined(Launch *, Actor, u32 origin, u32 use);
u32 new_origin(Launch *, Origin);
Undefined load_undefined(Launch *, const Access *, u32 lane, u32 at, u32 size);
void store_undefined(Launch *, const Access *, u32 lane, u32 at, u32 size, Undefined);

/* addresses.c */
Memory *resolve(Launch *, Warp *, Frame *, u32 lane, u64 address, u64 *offset, Place *);
Place place_of(const Memory *, u64 offset);
void begin_access(Launch *, Access *, Frame *, u32 address_source, i64 offset, u32 space);

/* memory.c */
void load(Launch *, Warp *, Frame *, const Operation *, u32 lanes);
void store(Launch *, Warp *, Frame *, const Operation *, u32 lanes);
void atomic(Launch *, Warp *, Frame *, const Operation *, u32 lanes);
u64 combine(u32 combiner, u32 type, u32 flags, u64 old, u64 operand, u64 replacement);

/* copies.c, textures.c and services.c */
void copy_async(Launch *, Warp *, Frame *, const Operation *, u32 lanes);
void wait_for_copies(Launch *, Warp *, u32 lanes, i64 groups_left);
void use_texture(Launch *, Warp *, Frame *, const Operation *, u32 lanes);
void serve(Launch *, Warp *, Frame *, const Operation *, u32 lanes);

/* footprints.c */
void touch(Launch *, Memory *, const Operation *, u64 offset, u32 size);
void touch_beyond(Launch *, Memory *, const Operation *, u64 offset, u32 size);
void touch_lanes(Launch *, const Access *);
void end_footprints(Launch *);

/* work_groups.c */
void offer(Launch *, Warp *, Frame *, const Operation *, u32 lanes);
void take_offer(Launch *, Warp *, Frame *, const Operation *, u32 lanes);
void start_group_copy(Launch *, Warp *, Frame *, const Operation *, u32 lanes);
void wait_for_event(Launch *, Warp *, Frame *, const Operation *, u32 lanes);
void check_against_copies(Launch *, const Access *);
void end_work_group(Launch *, Block *);
void report_bad_index(Launch *, Warp *, Frame *, const Operation *, u32 lanes);

/* traffic.c */
void count_traffic(Launch *, const Access *);

/* clocks.c */
Clock *clock_share(Clock *);
void clock_drop(Launch *, Clock **);
void clock_join(Launch *, Clock **into, Clock *);
void clock_raise(Launch *, Clock **, u64 key, u32 time);
u32 clock_time(const Launch *, const Clock *, u64 key);

/* ordering.c */
typedef struct Publication Publication;
bool is_known(const Launch *, const Warp *, u32 lane, u32 thread, u32 time, bool is_shared,
              bool with_collected);
u32 last_atomic_read(const Warp *, u32 lane);
void fence(Launch *, Warp *, u32 lanes, u32 flags);
void collect(Launch *, Warp *, u32 lane, const Operation *, const Publication *);
void publish(Launch *, Warp *, u32 lane, const Operation *, Publication **);
Publication *copy_publications(Launch *, const Publication *);
void drop_publications(Launch *, Publication **);
void pass_on_acquired(Launch *, Warp *, u32 giver, u32 lane);
void order_lanes(Launch *, Warp *, u32 lanes);
void order_block(Launch *, Block *, const Operation *barrier);
void give_knowledge(Launch *, Warp *, Knowledge *into);
void take_knowledge(Launch *, Warp *, u32 lanes, const Knowledge *);
void forget(Launch *, Knowledge *);

/* races.c */
void check_reads(Launch *, const Access *);
void check_access(Launch *, const Access *, u32 lane, u32 at, u32 size, bool changes_value);
Actor last_changer(Launch *, Memory *, u64 offset);
void forget_accesses(Launch *, Memory *);

/* paths.c */
Frame *new_frame(Launch *, const Function *, Frame *caller, u32 call, u32 lanes);
void add_path(Warp *, Path);
void merge_paths(Warp *);
void diverge(Launch *, Warp *, Path *, const Operation *, u32 taken);
void arrive_at_join(Launch *, Warp *, Path *);
bool abandon_join(Launch *, Warp *);
void branch_by_table(Launch *, Warp *, Path *, const Operation *);
void call(Launch *, Warp *, Path *, const Operation *);
void leave_function(Launch *, Warp *, Path *);
void exit_lanes(Launch *, Warp *, Path *, u32 lanes);
Path *set_aside(Launch *, Warp *, Path *, u32 lanes);

/* spins.c */
void watch(Warp *, u32 lane, Memory *, u64 offset, u32 size);
bool is_spinning(Launch *, Warp *, Path *, const Operation *);
void begin_round(const Launch *, Warp *, u32 lanes);
void drop_watches_on(Warp *, u32 lanes, const Memory *);
bool watches_changed(const Launch *, const Warp *, u32 lanes);
u64 stall_signature(const Launch *);
void report_waiters(Launch *);

/* barriers.c, collectives.c and matrices.c */
void arrive_at_barrier(Launch *, Warp *);
void complete_barriers(Launch *, Block *);
bool run_collective_at_once(Launch *, Warp *, Path *);
bool run_waiting_collectives(Launch *, Warp *, bool force);
void multiply_matrices(Launch *, Warp *, Frame *const frames[WARP_SIZE], const Operation *, u32 lanes);

/* interpreter.c and scheduler.c */
typedef enum { BLOCKED, PREEMPTED, POLLING } Pause;
Pause run_warp(Launch *, Warp *, u64 quantum);
void make_ready(Launch *, Warp *);
void report_progress(Launch *);
