/* The race check: remembers the last accesses to each word, and reports those that nothing orders. */
#include "state.h"

#define INLINED inline __attribute__((always_inline))

/* Thread and time. A time of 0 means that there was no access. */
typedef struct {
    u32 thread, time;
} Epoch;

typedef struct {
    Epoch epoch;
    u16 site;
} Reader;

/* What few words need. */
typedef struct {
    Cell *bytes; /* Four cells, which stand for the word from its first narrower access on. */
    Reader atomic_write, atomic_reads[2], changer;
    u64 atomics;
    Publication *published;
    Reader *readers; /* Unordered readers beyond the cell's own two. */
    u32 reader_count, reader_room;
} Extra;

struct Cell {
    Epoch write, reads[2];
    u16 write_site, read_sites[2];
    bool is_flag;
    Extra *extra;
};

/* Past these a word keeps two readers, which can miss a race but never invents one. */
enum { MAX_READERS = 256, READER_BUDGET = 96 << 20 };

/* The access that is being checked. */
typedef struct {
    Launch *launch;
    const Access *access;
    Warp *warp;
    u32 lane, flags;
    Epoch now;
    u64 offset;
    u32 floor; /* Its block's, for the memory that it is in. */
    /* These are copies, which the loop over a request's lanes can keep in registers. */
    u32 warp_floor, thread_bits;
    bool has_clocks, is_shared, with_collected, changes_value;
} Check;

static INLINED bool is_ordered(const Check *check, Epoch earlier)
{
    u32 apart = earlier.thread ^ check->now.thread;
    if (!earlier.time || !apart)
        return true;
    if (!(apart >> check->thread_bits) &&
        (earlier.time < check->floor || (apart < WARP_SIZE && earlier.time < check->warp_floor)))
        return true;
    return check->has_clocks && is_known(check->launch, check->warp, check->lane, earlier.thread,
                                         earlier.time, check->is_shared, check->with_collected);
}

static u32 site_flags(const Launch *launch, u16 site)
{
    return launch->program->operations[launch->program->sites[site]].flags;
}

static Actor earlier_actor(const Launch *launch, Epoch epoch, u16 site)
{
    u32 bits = launch->thread_bits;
    return (Actor){launch->block_indices[epoch.thread >> bits], epoch.thread & ((1u << bits) - 1),
                   launch->program->sites[site]};
}

static bool counts_as_atomic(u32 flags, const Cell *cell)
{
    return flags & FLAG_ATOMIC || (flags & FLAG_VOLATILE && cell->is_flag);
}

/* 0 for lanes of one warp, 1 for warps of one block, and 2 for two blocks. */
static u32 distance(Actor first, Actor second)
{
    return first.block != second.block ? 2 : first.thread / WARP_SIZE != second.thread / WARP_SIZE;
}

static void report_race(const Check *check, const Cell *cell, Epoch earlier, u16 site)
{
    Launch *launch = check->launch;
    const Operation *op = check->access->operation;
    u32 other = site_flags(launch, site);
    bool is_one_block = !((earlier.thread ^ check->now.thread) >> launch->thread_bits);
    if (counts_as_atomic(other, cell) && counts_as_atomic(check->flags, cell) &&
        (is_one_block || !((other | check->flags) & FLAG_BLOCK_SCOPE)))
        return;
    Violation *race = record(launch, VIOLATION_RACE, MIN(site, op->site), MAX(site, op->site));
    u32 detail = check->changes_value && other & FLAG_WRITES ? RACE_VALUES_DIFFER : 0;
    Actor actor = actor_of(launch, check->warp, check->lane, op),
          previous = earlier_actor(launch, earlier, site);
    /* The example is of the kind that needs the most to mend: values that differ, and then threads far apart.
     */
    u32 had = race->detail & RACE_VALUES_DIFFER;
    bool crosses_barrier = is_one_block && earlier.time < check->warp->block->barrier_time;
    bool is_graver = !crosses_barrier && race->detail & RACE_BARRIER_SKIPS_MEMORY;
    if (race->count > 1 && crosses_barrier && !(race->detail & RACE_BARRIER_SKIPS_MEMORY))
        return;
    if (race->count > 1 && !is_graver &&
        (detail == had ? distance(actor, previous) <= distance(race->actor, race->other) : had))
        return;
    if (is_known(launch, check->warp, check->lane, earlier.thread, earlier.time, check->is_shared, true))
        detail |= RACE_READER_LACKS_FENCE;
    race->detail = detail;
    race->actor = actor;
    race->other = previous;
    race->place = place_of(check->access->memory[check->lane], check->offset);
    race->size = type_bits(op->type) / 8;
    race->related_operation = last_atomic_read(check->warp, check->lane);
    if (crosses_barrier) {
        race->detail |= RACE_BARRIER_SKIPS_MEMORY;
        race->related_operation = check->warp->block->barrier_operation;
    }
}

static inline void require_ordered(const Check *check, const Cell *cell, Epoch earlier, u16 site)
{
    if (!is_ordered(check, earlier))
        report_race(check, cell, earlier, site);
}

static Extra *extra_of(Launch *launch, Cell *cell)
{
    return cell->extra ? cell->extra : (cell->extra = allocate(launch, sizeof(Extra)));
}

static bool add_reader(const Check *check, Cell *cell, Reader reader)
{
    Launch *launch = check->launch;
    if (!launch->program->has_clocks || launch->allocated_for_readers > READER_BUDGET)
        return false;
    launch->allocated_for_readers += cell->extra ? 0 : sizeof(Extra);
    Extra *extra = extra_of(launch, cell);
    if (extra->reader_count && is_ordered(check, extra->readers[extra->reader_count - 1].epoch))
        extra->reader_count--;
    if (extra->reader_count == MAX_READERS)
        return false;
    if (extra->reader_count == extra->reader_room) {
        u32 room = MAX(2 * extra->reader_room, 4);
        Reader *grown = allocate(launch, room * sizeof(Reader));
        if (extra->readers)
            memcpy(grown, extra->readers, extra->reader_count * sizeof(Reader));
        release(launch, extra->readers);
        launch->allocated_for_readers += (room - extra->reader_room) * sizeof(Reader);
        extra->readers = grown;
        extra->reader_room = room;
    }
    extra->readers[extra->reader_count++] = reader;
    return true;
}

/* Where only whole blocks and warps synchronise, the two readers that lie farthest apart stand for all:
   whichever thread writes next is unordered with one of them. */
static INLINED void note_read(const Check *check, Cell *cell, u16 site)
{
    u32 slot;
    if (is_ordered(check, cell->reads[0]))
        slot = 0;
    else if (is_ordered(check, cell->reads[1]))
        slot = 1;
    else if (check->has_clocks && add_reader(check, cell, (Reader){check->now, site}))
        return;
    else if ((cell->reads[0].thread ^ check->now.thread) > (cell->reads[0].thread ^ cell->reads[1].thread))
        slot = 1;
    else
        return;
    cell->reads[slot] = check->now;
    cell->read_sites[slot] = site;
}

/* An atomic read comes after the write that it reads, so whatever follows that read does too. */
static bool follows_atomic_read(const Check *check, const Extra *extra)
{
    for (u32 i = 0; i < 2; i++)
        if (extra->atomic_reads[i].epoch.time && is_ordered(check, extra->atomic_reads[i].epoch))
            return true;
    return false;
}

static void check_against_writes(const Check *check, const Cell *cell)
{
    const Extra *extra = cell->extra;
    bool was_read = extra && follows_atomic_read(check, extra);
    if (extra && !was_read)
        require_ordered(check, cell, extra->atomic_write.epoch, extra->atomic_write.site);
    if (is_ordered(check, cell->write))
        return;
    was_read |= extra && extra->atomic_write.epoch.time && is_ordered(check, extra->atomic_write.epoch);
    if (!(was_read && counts_as_atomic(site_flags(check->launch, cell->write_site), cell)))
        report_race(check, cell, cell->write, cell->write_site);
}

static void check_against_reads(const Check *check, const Cell *cell)
{
    const Extra *extra = cell->extra;
    for (u32 i = 0; i < 2; i++) {
        require_ordered(check, cell, cell->reads[i], cell->read_sites[i]);
        if (extra)
            require_ordered(check, cell, extra->atomic_reads[i].epoch, extra->atomic_reads[i].site);
    }
    for (u32 i = 0; extra && i < extra->reader_count; i++)
        require_ordered(check, cell, extra->readers[i].epoch, extra->readers[i].site);
}

static bool block_read_as_volatile(const Check *check, const Cell *cell)
{
    for (u32 i = 0; i < 2; i++)
        if (cell->reads[i].time &&
            !((cell->reads[i].thread ^ check->now.thread) >> check->launch->thread_bits) &&
            site_flags(check->launch, cell->read_sites[i]) & FLAG_VOLATILE)
            return true;
    return false;
}

static void note_atomic(const Check *check, Cell *cell, Reader self)
{
    Launch *launch = check->launch;
    const Operation *op = check->access->operation;
    Extra *extra = extra_of(launch, cell);
    if (!(check->flags & FLAG_WRITES)) {
        extra->atomic_reads[!is_ordered(check, extra->atomic_reads[0].epoch)] = self;
        return;
    }
    extra->atomic_write = self;
    extra->atomic_reads[0] = extra->atomic_reads[1] = (Reader){0};
    if (check->changes_value)
        extra->changer = self;
    if (op->opcode == OP_ATOMIC) {
        u64 *most = &launch->configuration->counts[pc_of(launch, op)].most_on_one_address;
        extra->atomics++;
        *most = MAX(*most, extra->atomics);
    }
}

static void check_cell(Check *check, Cell *cell)
{
    Launch *launch = check->launch;
    const Operation *op = check->access->operation;
    bool writes = check->flags & FLAG_WRITES;
    if (check->flags & FLAG_POLLS && !cell->is_flag) {
        cell->is_flag = true;
        withdraw_volatile_races(launch, place_of(check->access->memory[check->lane], check->offset));
    }
    bool is_atomic = counts_as_atomic(check->flags, cell);
    if (is_atomic && (!writes || op->opcode == OP_ATOMIC))
        collect(launch, check->warp, check->lane, op, cell->extra ? cell->extra->published : NULL);
    /* Old code makes its data volatile in place of the reader's fence, as the CUDA guide's own sum does. */
    check->with_collected = check->flags & FLAG_VOLATILE && (!writes || block_read_as_volatile(check, cell));
    check_against_writes(check, cell);
    if (writes)
        check_against_reads(check, cell);
    check->with_collected = false;

    if (is_atomic)
        note_atomic(check, cell, (Reader){check->now, op->site});
    else if (!writes)
        note_read(check, cell, op->site);
    else {
        *cell = (Cell){
            .write = check->now, .write_site = op->site, .is_flag = cell->is_flag, .extra = cell->extra};
        if (cell->extra) {
            cell->extra->atomic_write = cell->extra->atomic_reads[0] = cell->extra->atomic_reads[1] =
                (Reader){0};
            cell->extra->reader_count = 0;
        }
    }
    if (!writes || !launch->program->has_clocks)
        return;
    /* A plain store to a flag is reported as a race of its own, and then does the flag's work. */
    if (is_atomic || check->flags & FLAG_VOLATILE || cell->is_flag)
        publish(launch, check->warp, check->lane, op, &extra_of(launch, cell)->published);
    else if (cell->extra)
        drop_publications(launch, &cell->extra->published);
}

static INLINED Cell *cell_at(Launch *launch, Memory *memory, u64 offset)
{
    if (!memory->pages)
        memory->pages = allocate(launch, (memory->size / 4 / PAGE_WORDS + 1) * sizeof(Cell *));
    Cell **page = &memory->pages[offset / 4 / PAGE_WORDS];
    if (!*page)
        *page = allocate(launch, MIN(PAGE_WORDS, memory->size / 4 + 1) * sizeof(Cell));
    return &(*page)[offset / 4 % PAGE_WORDS];
}

static void forget_cell(Launch *launch, Cell *cell)
{
    Extra *extra = cell->extra;
    if (!extra)
        return;
    for (u32 i = 0; extra->bytes && i < 4; i++)
        forget_cell(launch, &extra->bytes[i]);
    drop_publications(launch, &extra->published);
    release(launch, extra->bytes);
    release(launch, extra->readers);
    release(launch, extra);
    cell->extra = NULL;
}

static void split(Launch *launch, Cell *word)
{
    Cell *bytes = allocate(launch, 4 * sizeof(Cell));
    const Extra *extra = word->extra;
    for (Cell *byte = bytes; byte < bytes + 4; byte++) {
        *byte = *word;
        if (!extra)
            continue;
        byte->extra = memcpy(allocate(launch, sizeof *extra), extra, sizeof *extra);
        byte->extra->published = copy_publications(launch, extra->published);
        if (extra->readers) {
            u64 size = extra->reader_room * sizeof(Reader);
            byte->extra->readers = memcpy(allocate(launch, size), extra->readers, size);
        }
    }
    forget_cell(launch, word);
    /* Nothing else of a split word's Extra is ever read. */
    word->extra = allocate(launch, sizeof(Extra));
    word->extra->bytes = bytes;
}

static INLINED Check check_for(Launch *launch, const Access *access, u32 lane)
{
    Warp *warp = access->warp;
    bool is_shared = access->memory[lane]->space == SPACE_SHARED;
    return (Check){launch,
                   access,
                   warp,
                   lane,
                   access->operation->flags,
                   {warp->first_thread + lane, warp->block->time},
                   .floor = is_shared ? warp->block->shared_floor : warp->block->floor,
                   .warp_floor = warp->floor,
                   .thread_bits = launch->thread_bits,
                   .has_clocks = launch->program->has_clocks,
                   .is_shared = is_shared};
}

static bool is_followed(Memory *memory)
{
    memory->has_unfollowed_reads |= memory->is_input;
    return memory->space != SPACE_LOCAL && memory->space != SPACE_CONSTANT &&
           memory->space != SPACE_PARAMETER && !memory->is_input;
}

/* For `size` bytes, `at` bytes into one lane's access. */
void check_access(Launch *launch, const Access *access, u32 lane, u32 at, u32 size, bool changes_value)
{
    Memory *memory = access->memory[lane];
    if (memory->is_input && access->operation->flags & FLAG_WRITES) {
        memory->is_input = false;
        if (memory->has_unfollowed_reads) {
            launch->result->written_input = memory->object;
            stop(launch, END_WROTE_TO_INPUT);
        }
    }
    if (!is_followed(memory))
        return;
    Check check = check_for(launch, access, lane);
    check.changes_value = changes_value;
    /* In OpenCL, as in C, a compare-and-swap that fails only reads. */
    const Operation *op = access->operation;
    if (launch->configuration->is_opencl && op->opcode == OP_ATOMIC && op->mode == COMBINE_CAS && !changes_value && !(op->flags & FLAG_RELEASE))
        check.flags &= ~FLAG_WRITES;
    check.offset = access->offset[lane] + at;
    for (u64 offset = check.offset, end = offset + size; offset < end;) {
        Cell *word = cell_at(launch, memory, offset);
        bool is_split = word->extra && word->extra->bytes;
        if (!is_split && offset % 4 == 0 && end - offset >= 4) {
            check_cell(&check, word);
            offset += 4;
            continue;
        }
        if (!is_split)
            split(launch, word);
        check_cell(&check, &word->extra->bytes[offset++ % 4]);
    }
}

/* Plain reads of whole words are most of all accesses, so they have a loop of their own. It is compiled once
   with clocks and once without, and gives the lanes that need the whole check. */
static INLINED u32 check_word_reads(Launch *launch, const Access *access, bool has_clocks)
{
    u32 lanes = access->lanes, first_thread = access->warp->first_thread;
    u16 site = access->operation->site;
    Memory *memory = access->memory[__builtin_ctz(lanes)];
    Check check = check_for(launch, access, __builtin_ctz(lanes));
    check.has_clocks = has_clocks;
    /* With no clocks, the first and last of neighbouring lanes that read one word stand for those between. */
    if (!has_clocks && lanes == FULL) {
        u32 as_previous = 0;
        for (u32 lane = 1; lane < WARP_SIZE; lane++)
            as_previous |= (u32)(access->offset[lane] == access->offset[lane - 1]) << lane;
        lanes &= ~(as_previous & as_previous >> 1);
    }
    EACH_LANE(lane, lanes) {
        Cell *cell = cell_at(launch, memory, access->offset[lane]);
        check.lane = lane;
        check.now.thread = first_thread + lane;
        if (cell->extra || !is_ordered(&check, cell->write))
            return access->lanes & FULL << lane;
        note_read(&check, cell, site);
    }
    return 0;
}

/* The mode of a vector load has a bit for each element that is never used. */
void check_reads(Launch *launch, const Access *access)
{
    const Operation *op = access->operation;
    u32 element = type_bits(op->type) / 8, lanes = access->lanes;
    if (access->is_one_memory && !is_followed(access->memory[__builtin_ctz(lanes)]))
        return;
    if (access->is_one_memory && access->size == 4 && !(op->flags & (FLAG_VOLATILE | FLAG_ATOMIC)))
        lanes = launch->program->has_clocks ? check_word_reads(launch, access, true)
                                            : check_word_reads(launch, access, false);
    EACH_LANE(lane, lanes)
        for (u32 at = 0; at < access->size; at += element)
            if (op->results < 2 || !(op->mode >> at / element & 1))
                check_access(launch, access, lane, at, element, false);
}

Actor last_changer(Launch *launch, Memory *memory, u64 offset)
{
    const Cell *page = memory->pages ? memory->pages[offset / 4 / PAGE_WORDS] : NULL;
    const Cell *cell = page ? &page[offset / 4 % PAGE_WORDS] : NULL;
    if (cell && cell->extra && cell->extra->bytes)
        cell = &cell->extra->bytes[offset % 4];
    if (cell && cell->extra && cell->extra->atomic_write.epoch.time && cell->extra->changer.epoch.time)
        return earlier_actor(launch, cell->extra->changer.epoch, cell->extra->changer.site);
    return cell && cell->write.time ? earlier_actor(launch, cell->write, cell->write_site)
                                    : (Actor){.operation = NONE};
}

void forget_accesses(Launch *launch, Memory *memory)
{
    for (u64 page = 0; memory->pages && page <= memory->size / 4 / PAGE_WORDS; page++) {
        for (u64 i = 0; memory->pages[page] && i < MIN(PAGE_WORDS, memory->size / 4 + 1); i++)
            forget_cell(launch, &memory->pages[page][i]);
        release(launch, memory->pages[page]);
    }
    release(launch, memory->pages);
    memory->pages = NULL;
}
