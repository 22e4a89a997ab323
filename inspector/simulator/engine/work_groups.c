/* What OpenCL's work-group functions need of the engine: a record of the asynchronous copies that are under
   way, and a value for each work-item that the others can read. resources/builtins/ moves the data. */
#include "state.h"

enum {
    COPY_TO,
    COPY_FROM,
    COPY_COUNT,
    COPY_SIZE,
    COPY_TO_STRIDE,
    COPY_FROM_STRIDE,
    COPY_EVENT,
    COPY_SOURCES
};
/* An access is compared with so many of the latest copies. */
enum { WATCHED_COPIES = 64 };

typedef struct {
    Memory *memory;
    u64 offset;
} End;

typedef struct GroupCopy {
    struct GroupCopy *earlier;
    u64 arguments[COPY_SOURCES], event;
    End ends[2];
    Actor first;
    u32 number, starters, waiters;
    u32 has_waited[WARP_SIZE]; /* For each warp, a mask of lanes. */
} GroupCopy;

typedef struct {
    u64 offered;
    Undefined undefined;
    u32 copies_started;
} WorkItem;

struct WorkGroup {
    GroupCopy *copies; /* The latest first. */
    WorkItem items[];
};

static WorkGroup *group_of(Launch *launch, Block *block)
{
    if (!block->group)
        block->group = allocate(launch, sizeof(WorkGroup) + launch->threads * sizeof(WorkItem));
    return block->group;
}

static WorkItem *item_of(Launch *launch, Warp *warp, u32 lane)
{
    return &group_of(launch, warp->block)->items[warp->index * WARP_SIZE + lane];
}

void offer(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    EACH_LANE(lane, lanes) {
        WorkItem *item = item_of(launch, warp, lane);
        item->offered = source(launch, frame, op, 0)->lane[lane];
        item->undefined = undefined_in(launch, warp, frame, op, source_index(launch, op, 0), lane);
    }
}

void take_offer(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    const WorkItem *items = group_of(launch, warp->block)->items;
    EACH_LANE(lane, lanes) {
        const WorkItem *giver = &items[(u32)source(launch, frame, op, 0)->lane[lane] % launch->threads];
        frame->registers[result_index(launch, op, 0)].lane[lane] = giver->offered;
        set_undefined(launch, frame, result_index(launch, op, 0), lane, giver->undefined);
    }
}

static void report_copy(Launch *launch, u32 kind, Actor actor, Actor other)
{
    Violation *violation = record(launch, kind, launch->program->operations[actor.operation].site, 0);
    if (violation->count == 1) {
        violation->actor = actor;
        violation->other = other;
    }
}

/* Every work-item's nth copy is the same one, so the first to start it speaks for all. */
void start_group_copy(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    WorkGroup *group = group_of(launch, warp->block);
    GroupCopy *copy = NULL;
    EACH_LANE(lane, lanes) {
        u64 arguments[COPY_SOURCES];
        for (u32 n = 0; n < COPY_SOURCES; n++) {
            require_defined(launch, warp, frame, op, source_index(launch, op, n), 1u << lane, ~0ull,
                            USE_ADDRESS);
            arguments[n] = source(launch, frame, op, n)->lane[lane];
        }
        Actor actor = actor_of(launch, warp, lane, op);
        u32 number = ++item_of(launch, warp, lane)->copies_started;
        GroupCopy **link = &group->copies;
        if (!copy || copy->number != number) {
            while (*link && (*link)->number > number)
                link = &(*link)->earlier;
            copy = *link;
        }
        if (!copy || copy->number != number) {
            copy = allocate(launch, sizeof *copy);
            *copy = (GroupCopy){*link, .event = arguments[COPY_EVENT] ? arguments[COPY_EVENT] : number,
                                .first = actor, .number = number};
            memcpy(copy->arguments, arguments, sizeof arguments);
            for (End *end = copy->ends; end < copy->ends + 2; end++)
                end->memory = resolve(launch, warp, frame, lane, arguments[end - copy->ends], &end->offset,
                                      &(Place){0});
            *link = copy;
        } else if (copy->first.operation != actor.operation ||
                   memcmp(copy->arguments, arguments, sizeof arguments))
            report_copy(launch, VIOLATION_DIVERGENT_COPY, actor, copy->first);
        copy->starters++;
        result(launch, frame, op, 0, 1u << lane)->lane[lane] = copy->event;
    }
}

static void end_copy(Launch *launch, GroupCopy **link)
{
    GroupCopy *copy = *link;
    Actor nobody = {.operation = NONE};
    if (copy->starters < launch->threads)
        report_copy(launch, VIOLATION_DIVERGENT_COPY, copy->first, nobody);
    else if (copy->waiters < launch->threads)
        report_copy(launch, copy->waiters ? VIOLATION_DIVERGENT_WAIT : VIOLATION_COPY_NOT_WAITED, copy->first,
                    nobody);
    *link = copy->earlier;
    release(launch, copy);
}

/* A copy is over when every work-item has waited for its event. A barrier follows this operation. */
void wait_for_event(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    require_defined(launch, warp, frame, op, source_index(launch, op, 0), lanes, ~0ull, USE_ADDRESS);
    const u64 *events = source(launch, frame, op, 0)->lane;
    for (GroupCopy **link = &group_of(launch, warp->block)->copies, *copy; (copy = *link);) {
        EACH_LANE(lane, lanes & ~copy->has_waited[warp->index]) {
            copy->has_waited[warp->index] |= (u32)(events[lane] == copy->event) << lane;
            copy->waiters += events[lane] == copy->event;
        }
        if (copy->waiters == launch->threads)
            end_copy(launch, link);
        else
            link = &copy->earlier;
    }
}

static bool overlaps(const GroupCopy *copy, u32 end, const Access *access, u32 lane)
{
    u64 size = copy->arguments[COPY_SIZE], step = size * copy->arguments[COPY_TO_STRIDE + end];
    i64 from = (i64)(access->offset[lane] - copy->ends[end].offset), last = from + access->size - 1;
    if (access->memory[lane] != copy->ends[end].memory || last < 0 || !copy->arguments[COPY_COUNT])
        return false;
    u64 item = step ? MIN((u64)last / step, copy->arguments[COPY_COUNT] - 1) : 0;
    return from < (i64)(item * step + size);
}

/* Until the wait, a copy may read its source and write its destination at any moment. */
void check_against_copies(Launch *launch, const Access *access)
{
    const Operation *op = access->operation;
    u32 left = WATCHED_COPIES, ends = op->flags & FLAG_WRITES ? 2 : 1;
    for (const GroupCopy *copy = access->warp->block->group->copies; copy && left--; copy = copy->earlier)
        for (u32 end = 0; end < ends; end++)
            EACH_LANE(lane, access->lanes) {
                if (!overlaps(copy, end, access, lane))
                    continue;
                u32 site = launch->program->operations[copy->first.operation].site;
                Violation *race = record(launch, VIOLATION_RACE_WITH_COPY, op->site, site);
                if (race->count > 1)
                    continue;
                race->actor = actor_of(launch, access->warp, lane, op);
                race->other = copy->first;
                race->place = place_of(access->memory[lane], access->offset[lane]);
                race->size = access->size;
                race->detail = end == COPY_TO ? RACE_COPY_WRITES : 0;
                if (item_of(launch, access->warp, lane)->copies_started >= copy->number)
                    race->detail |= RACE_COPY_WAS_STARTED;
            }
}

void end_work_group(Launch *launch, Block *block)
{
    while (block->group && block->group->copies)
        end_copy(launch, &block->group->copies);
    release(launch, block->group);
}

/* The program has found it itself. The sources are the address of an image's description and the pixel's
   coordinates, or else 0, an index into a private array, and that array's length. */
void report_bad_index(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    EACH_LANE(lane, lanes) {
        Violation *violation = record(launch, VIOLATION_BAD_INDEX, op->site, 0);
        if (violation->count > 1)
            continue;
        violation->actor = actor_of(launch, warp, lane, op);
        resolve(launch, warp, frame, lane, source(launch, frame, op, 0)->lane[lane], &(u64){0},
                &violation->place);
        violation->mask = (u32)source(launch, frame, op, 1)->lane[lane];
        violation->other_mask = (u32)source(launch, frame, op, 2)->lane[lane];
        violation->size = (u32)source(launch, frame, op, 3)->lane[lane];
    }
}
