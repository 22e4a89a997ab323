/* Counts the 32-byte sectors and the shared-memory wavefronts that a warp's request takes. */
#include "state.h"

enum { SECTOR_BYTES = 32, BANKS = 32, BANK_BYTES = 4, SAMPLE_EVERY = 61 };

static u64 address_of(const Access *access, u32 lane)
{
    return ((u64)access->memory[lane]->object << SLOT_SHIFT) + access->offset[lane];
}

/* How many different units of 2^shift bytes the lanes start in. */
static u32 distinct(const Access *access, u32 lanes, u32 shift)
{
    u64 seen[WARP_SIZE], highest = 0;
    u32 count = 0;
    EACH_LANE(lane, lanes) {
        u64 unit = address_of(access, lane) >> shift;
        u32 i = count && unit <= highest ? count : 0;
        while (i && seen[i - 1] != unit)
            i--;
        if (!i) {
            seen[count++] = unit;
            highest = MAX(highest, unit);
        }
    }
    return count;
}

/* A bank serves one word in each wavefront, to all the lanes that want it. */
static u32 wavefronts_for(const Access *access, u32 lanes)
{
    /* Words of one array that lie within one round of the banks cannot clash, and most requests are such. */
    if (lanes == FULL && access->is_one_memory) {
        u64 lowest = ~0ull, highest = 0;
        for (u32 lane = 0; lane < WARP_SIZE; lane++) {
            lowest = MIN(lowest, access->offset[lane]);
            highest = MAX(highest, access->offset[lane]);
        }
        if (highest / BANK_BYTES - lowest / BANK_BYTES < BANKS)
            return 1;
    }
    u64 first_word[BANKS];
    u32 used = 0, clashing = 0;
    EACH_LANE(lane, lanes) {
        u64 word = address_of(access, lane) / BANK_BYTES;
        u32 bank = word % BANKS;
        if (!(used >> bank & 1))
            first_word[bank] = word;
        clashing |= (u32)(first_word[bank] != word) << bank;
        used |= 1u << bank;
    }
    u32 most = used != 0;
    EACH_LANE(bank, clashing) {
        u32 in_bank = 0;
        EACH_LANE(lane, lanes)
            in_bank |= (u32)(access->offset[lane] / BANK_BYTES % BANKS == bank) << lane;
        most = MAX(most, distinct(access, in_bank, 2));
    }
    return most;
}

/* Whether each lane wants the same address as its neighbour at this distance, where that one takes part. */
static bool are_paired(const Access *access, u32 lanes, u32 distance)
{
    EACH_LANE(lane, lanes)
        if (lanes >> (lane ^ distance) & 1 && address_of(access, lane) != address_of(access, lane ^ distance))
            return false;
    return true;
}

/* An 8-byte request is served in half-warps, and a 16-byte one in quarters. A load serves twice as many
   lanes at a time where they come in pairs that want the same address. */
static u32 wavefronts(const Access *access, u32 lanes, u32 *needed)
{
    u32 width = WARP_SIZE * BANK_BYTES / MAX(access->size, BANK_BYTES), count = 0;
    bool is_load = !(access->operation->flags & FLAG_WRITES);
    if (width < WARP_SIZE && is_load && (are_paired(access, lanes, 1) || are_paired(access, lanes, 2)))
        width *= 2;
    for (u32 first = 0; first < WARP_SIZE; first += width) {
        u32 part = lanes & (u32)low_bits(width) << first;
        count += wavefronts_for(access, part);
        *needed += part != 0;
    }
    return count;
}

/* Counts what the request would take if ptxas merged it with its neighbours. */
static void sample_merging(Counts *counts, const Access *access, u32 lanes, u32 taken)
{
    Access wide = *access;
    for (u32 i = 0; i < 2; i++) {
        u32 needed = 0;
        wide.size = 8u << i;
        EACH_LANE(lane, lanes)
            wide.offset[lane] &= ~(u64)(wide.size - 1);
        counts->merged[i] += wavefronts(&wide, lanes, &needed);
        counts->merged_needed[i] += needed;
    }
    EACH_LANE(lane, lanes)
        counts->base_bits |= (access->offset[lane] - (u64)access->operation->offset) & 15;
    counts->sampled += taken;
}

static void keep_if_worst(Launch *launch, const Access *access, u32 lanes, u32 cost)
{
    if (!launch->requests)
        launch->requests = allocate(launch, launch->program->operation_count * sizeof(Request *));
    Request **kept = &launch->requests[pc_of(launch, access->operation)];
    if (*kept && (*kept)->cost >= cost)
        return;
    Request *request = *kept ? *kept : (*kept = allocate(launch, sizeof(Request)));
    request->first_of_warp = actor_of(launch, access->warp, 0, access->operation);
    request->lanes = lanes;
    request->size = access->size;
    request->cost = cost;
    EACH_LANE(lane, lanes)
        request->places[lane] = place_of(access->memory[lane], access->offset[lane]);
}

void count_traffic(Launch *launch, const Access *access)
{
    Counts *counts = &launch->configuration->counts[pc_of(launch, access->operation)];
    u32 global = 0, shared = 0;
    EACH_LANE(lane, access->is_one_memory ? access->lanes & -access->lanes : access->lanes) {
        u32 space = access->memory[lane]->space, these = access->is_one_memory ? access->lanes : 1u << lane;
        global |= space == SPACE_GLOBAL || space == SPACE_HEAP ? these : 0;
        shared |= space == SPACE_SHARED ? these : 0;
    }
    if (global) {
        u32 sectors = distinct(access, global, __builtin_ctz(SECTOR_BYTES)), needed = 1;
        if (sectors > 1) {
            u32 bytes = distinct(access, global, __builtin_ctz(access->size)) * access->size;
            needed = (bytes + SECTOR_BYTES - 1) / SECTOR_BYTES;
        }
        u64 first = address_of(access, __builtin_ctz(global)),
            last = address_of(access, 31 - __builtin_clz(global));
        counts->lowest = MIN(counts->sectors ? counts->lowest : first, MIN(first, last));
        counts->highest = MAX(counts->highest, MAX(first, last) + access->size);
        counts->sectors += sectors;
        counts->sectors_needed += needed;
        if (sectors > needed)
            keep_if_worst(launch, access, global, sectors);
    }
    if (shared) {
        u32 needed = 0, taken = wavefronts(access, shared, &needed);
        counts->wavefronts += taken;
        counts->wavefronts_needed += needed;
        if (counts->shared_requests++ % SAMPLE_EVERY == 0)
            sample_merging(counts, access, shared, taken);
        if (taken > needed)
            keep_if_worst(launch, access, shared, taken);
    }
}
