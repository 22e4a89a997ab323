/* The engine's interface. library.py mirrors its structures. */
#pragma once

#include <stdint.h>

#include "names.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;

enum { WARP_SIZE = 32 };

/* One pre-decoded operation. An instruction of PTX becomes one or more. */
typedef struct {
    u16 opcode;
    u16 site; /* Operations that make one kind of access from one place in the source share a site. */
    u8 type, source_type, mode, space;
    u16 results, sources;
    u32 flags;
    u32 guard;    /* A predicate register, or NONE. */
    u32 operands; /* Where its results and then its sources stand in Program.operands. */
    u32 target;   /* The operation that a branch goes to. */
    u32 join;     /* Where the lanes of a branch meet again, or NONE. */
    i64 offset;
} Operation;

/* A register of every lane of a warp. A predicate is a mask of lanes, in lane[0]. */
typedef struct {
    u64 lane[WARP_SIZE];
    u32 undefined; /* The lanes in which some bit was never given a value. */
    u32 unwritten; /* Of those, the ones in which the register itself was never written. */
} Register;

/* Its first registers are its results, and the next are its parameters. */
typedef struct {
    u32 entry, registers, results, parameters, local_bytes;
} Function;

typedef struct {
    const Operation *operations;
    const u32 *operands;
    Register *constants;
    const Function *functions; /* One that was not linked has the entry NONE. */
    const u32 *sites;          /* An operation of each site. */
    const u32 *shared_sizes;   /* NONE for the dynamic shared memory. */
    const u8 *tables;          /* The layouts of matrix fragments. */
    u32 operation_count, function_count, kernel, shared_count, shared_shift;
    u32 has_clocks; /* It can order threads otherwise than by whole blocks and whole warps. */
} Program;

/* What the warps did at one operation. */
typedef struct {
    u64 executions, lanes, divergences;
    u64 sectors, sectors_needed, wavefronts, wavefronts_needed;
    /* A sample of its shared requests: their wavefronts as they are, and those taken and needed as part of
       an 8-byte and of a 16-byte access. `base_bits` has the low bits of their addresses less the offset. */
    u64 shared_requests, sampled, base_bits, merged[2], merged_needed[2];
    u64 atomics, failed_atomics, most_on_one_address;
    u64 lowest, highest; /* Of its global accesses: the object shifted by SLOT_SHIFT, plus the offset. */
} Counts;

typedef struct {
    u64 block;
    u32 thread, operation;
} Actor;

/* A place in an allocation, a shared array or a thread's frame. It may lie outside it. */
typedef struct {
    u32 space, object;
    i64 offset;
    u64 length;
} Place;

/* The first violation of one kind at one operation, or at one pair of them. */
typedef struct {
    u32 kind, detail;
    u64 count;
    Actor actor, other;
    Place place;
    u32 size, related_operation, mask, other_mask;
} Violation;

/* Lanes that had not finished when a launch was stopped. */
typedef struct {
    Actor first_of_warp;
    u32 lanes, state;
    Place watched;
    u64 value;
    u32 size;
    Actor changer; /* Who last changed the watched value with an atomic. */
} Waiter;

/* The request of an operation that wasted the most, for a picture. */
typedef struct {
    Actor first_of_warp;
    u32 lanes, size, cost;
    Place places[WARP_SIZE];
} Request;

typedef struct {
    u64 address;
    u32 width, height, depth, channels, channel_type;
    u32 normalized_coordinates, linear_filter, normalized_read;
    u32 address_mode[3];
    u32 pitch; /* The bytes from one row to the next, or 0 where no padding lies between them. */
} Texture;

/* The bytes of one allocation that a launch used in one way. */
typedef struct {
    u32 object, kind, operation, size; /* The operation and the size are those of the first access. */
    u64 first, end;
    u64 reach;                /* The farthest end of the accesses that overran it, or 0. */
    u64 wide_first, wide_end; /* The extent of the accesses that could move a pointer. */
    u8 *bits;                 /* One for each byte of the allocation. */
} Footprint;

typedef struct {
    u32 grid[3], block[3];
    u32 resident_blocks, multiprocessors, lockstep, is_opencl, schedule;
    u32 dynamic_shared, total_shared, texture_count;
    u64 seed, instruction_limit, memory_limit, heap_limit, grid_workspace, parameters;
    const Texture *textures;
    Counts *counts; /* One for each operation. */
    /* Each of these answers with a Command. */
    u32 (*on_progress)(u64 blocks_done, u64 instructions);
    u32 (*on_service)(u32 service, const u64 *arguments, const Actor *actor);
    void (*on_violation)(const Violation *);
    void (*on_waiter)(const Waiter *);
    void (*on_request)(const Request *);
    void (*on_footprint)(const Footprint *); /* Null where they are not wanted. `undo` needs them. */
    u32 undo;
} Configuration;

typedef struct {
    u32 ending;
    u32 written_input; /* For END_WROTE_TO_INPUT. Its reads were not followed, so the launch must begin again.
                        */
    Actor actor;       /* Who ended it, where one thread did. */
    u64 blocks_started, blocks_done, instructions;
} Result;

typedef struct Device Device;

/* The sizes of the structures above, in their order, for a test of the mirror. */
EXPORT const u32 *engine_structure_sizes(void);
EXPORT Device *device_new(void);
EXPORT void device_delete(Device *);
/* Gives the address, or 0 where the host has no room. */
EXPORT u64 device_allocate(Device *, u64 size, u32 space, u32 is_defined);
/* Lends the device the host's own bytes, which kernels reach at `address`. An access within `margin` of them
   is an overrun. Gives the allocation's object, or 0. */
EXPORT u32 device_map(Device *, u64 address, u8 *bytes, u64 size, u64 margin);
EXPORT void device_free(Device *, u64 address);
/* An input is expected to be only read, which spares the race check its reads. */
EXPORT void device_set_input(Device *, u64 address, u32 is_input);
/* `fill` writes each page of the allocation just before a kernel first uses it. `is_filled` is the caller's,
   and has a flag for each page. */
EXPORT void device_fill_on_demand(Device *, u64 address, u32 page_shift, bool *is_filled,
                                  void (*fill)(u64 page));
/* These give null unless the whole range lies in one allocation. The second also where all is defined. */
EXPORT u8 *device_bytes(Device *, u64 address, u64 size);
EXPORT u8 *device_undefined_bits(Device *, u64 address, u64 size);
/* Makes a whole allocation defined, or else gives it undefined bits, all clear, where it has none. */
EXPORT void device_set_defined(Device *, u64 address, u32 is_defined);
/* Origins name operations of one program, so they must go before another runs. */
EXPORT void device_forget_origins(Device *);
/* Says where the undefined value at an address came from. */
EXPORT u32 device_explain_undefined(Device *, u64 address, Violation *);
/* During a service, reads as the calling thread would. Gives the count of bytes that it could read. */
EXPORT u64 device_peek(Device *, u64 address, u8 *into, u64 size, u32 stop_at_zero);
EXPORT void device_launch(Device *, const Program *, const Configuration *, Result *);
