/* How a warp's lanes part at branches and calls, and meet again. The last path of a warp is the next to run.
 */
#include "state.h"

Frame *new_frame(Launch *launch, const Function *function, Frame *caller, u32 call, u32 lanes)
{
    u64 registers = function->registers * sizeof(Register), local = (u64)function->local_bytes * WARP_SIZE;
    Frame *frame = allocate(launch, sizeof(Frame) + registers + 2 * local);
    u8 *bytes = (u8 *)frame->registers + registers;
    *frame = (Frame){caller, function, call, caller ? caller->depth + 1 : 0, lanes, {0}, NULL};
    frame->local = (Memory){.bytes = bytes,
                            .undefined = bytes + local,
                            .size = local,
                            .space = SPACE_LOCAL,
                            .object = (u32)(function - launch->program->functions)};
    memset(frame->local.undefined, 0xFF, local);
    for (u32 i = 0; i < function->registers; i++)
        frame->registers[i].undefined = frame->registers[i].unwritten = FULL;
    return frame;
}

static void leave_frame(Launch *launch, Warp *warp, Frame *frame, u32 lanes)
{
    /* A watch on the frame's memory would outlive it. */
    if (frame->local.size)
        drop_watches_on(warp, lanes, &frame->local);
    if ((frame->lanes &= ~lanes))
        return;
    release(launch, frame->local.origins);
    release(launch, frame->shadows);
    release(launch, frame);
}

void add_path(Warp *warp, Path path) { warp->paths[warp->path_count++] = path; }

static Path take_path(Warp *warp, Path *path)
{
    Path taken = *path;
    memmove(path, path + 1, (size_t)(&warp->paths[--warp->path_count] - path) * sizeof *path);
    return taken;
}

void merge_paths(Warp *warp)
{
    for (Path *a = warp->paths; a < warp->paths + warp->path_count; a++)
        for (Path *b = a + 1; b < warp->paths + warp->path_count; b++)
            if (a->state == STATE_READY && b->state == STATE_READY && a->pc == b->pc &&
                a->frame == b->frame && a->join == b->join)
                a->lanes |= take_path(warp, b--).lanes;
}

static void open_join(Launch *launch, Warp *warp, Path *path, u32 pc)
{
    if (pc == NONE || (path->join && path->join->pc == pc && path->join->frame == path->frame))
        return;
    Join *join = allocate(launch, sizeof *join);
    *join = (Join){pc, path->lanes, 0, path->frame, path->join, warp->joins};
    path->join = warp->joins = join;
}

/* Sends on the lanes that have arrived, and forgets the join once it expects no more. */
static void release_join(Launch *launch, Warp *warp, Join *join)
{
    if (join->arrived)
        add_path(warp, (Path){join->pc, join->arrived, STATE_READY, join->frame, join->outer});
    join->expected &= ~join->arrived;
    join->arrived = 0;
    if (join->expected)
        return;
    Join **link = &warp->joins;
    while (*link != join)
        link = &(*link)->next;
    *link = join->next;
    release(launch, join);
}

void arrive_at_join(Launch *launch, Warp *warp, Path *path)
{
    Path arrived = take_path(warp, path);
    if ((arrived.join->arrived |= arrived.lanes) == arrived.join->expected)
        release_join(launch, warp, arrived.join);
}

/* Lets waiting lanes go on without the rest, which may be waiting for them. */
bool abandon_join(Launch *launch, Warp *warp)
{
    for (Join *join = warp->joins; join; join = join->next)
        if (join->arrived) {
            release_join(launch, warp, join);
            return true;
        }
    return false;
}

/* Takes lanes out of the joins of one frame, or of all where that is null. Gives the next join outwards. */
static Join *leave_joins(Launch *launch, Warp *warp, Join *join, const Frame *frame, u32 lanes)
{
    while (join && (!frame || join->frame == frame)) {
        Join *outer = join->outer;
        if ((join->expected &= ~lanes) == join->arrived)
            release_join(launch, warp, join);
        join = outer;
    }
    return join;
}

/* The lanes that a guard leaves out step over the operation. Gives the path of the others. */
Path *set_aside(Launch *launch, Warp *warp, Path *path, u32 lanes)
{
    if (lanes == path->lanes)
        return path;
    open_join(launch, warp, path, path->pc + 1);
    Path active = *path;
    active.lanes = lanes;
    path->lanes &= ~lanes;
    path->pc++;
    add_path(warp, active);
    return &warp->paths[warp->path_count - 1];
}

void diverge(Launch *launch, Warp *warp, Path *path, const Operation *op, u32 taken)
{
    launch->configuration->counts[pc_of(launch, op)].divergences++;
    open_join(launch, warp, path, op->join);
    Path fallen = take_path(warp, path), jumped = fallen;
    fallen = (Path){fallen.pc + 1, fallen.lanes & ~taken, STATE_READY, fallen.frame, fallen.join};
    jumped = (Path){op->target, taken, STATE_READY, jumped.frame, jumped.join};
    u32 schedule = launch->configuration->schedule;
    bool jumps_first =
        schedule == SCHEDULE_RANDOM ? random_below(launch, 2) : schedule == SCHEDULE_LAST_TO_FIRST;
    add_path(warp, jumps_first ? fallen : jumped);
    add_path(warp, jumps_first ? jumped : fallen);
}

static u32 lanes_with(const Register *values, u32 lanes, u64 width, u64 value)
{
    u32 same = 0;
    EACH_LANE(lane, lanes)
        same |= (u32)((values->lane[lane] & width) == value) << lane;
    return same;
}

/* The first source is the index, and the others are constants that hold the targets. */
void branch_by_table(Launch *launch, Warp *warp, Path *path, const Operation *op)
{
    open_join(launch, warp, path, op->join);
    Path all = take_path(warp, path);
    const Register *indices = source(launch, all.frame, op, 0);
    require_defined(launch, warp, all.frame, op, source_index(launch, op, 0), all.lanes, FULL, USE_BRANCH);
    for (u32 rest = all.lanes, same; rest; rest &= ~same) {
        u32 lane = __builtin_ctz(rest), index = (u32)indices->lane[lane];
        if (index >= op->sources - 1u)
            stop_at(launch, END_BAD_CALL, actor_of(launch, warp, lane, op));
        same = lanes_with(indices, rest, FULL, index);
        launch->configuration->counts[pc_of(launch, op)].divergences += rest == all.lanes && same != rest;
        add_path(warp, (Path){(u32)source(launch, all.frame, op, index + 1)->lane[0], same, STATE_READY,
                              all.frame, all.join});
    }
}

static void pass(Launch *launch, Warp *warp, const Operation *op, Frame *from, u32 index, Frame *to, u32 into,
                 u32 lanes)
{
    const Register *value = register_at(launch, from, index);
    EACH_LANE(lane, lanes) {
        to->registers[into].lane[lane] = value->lane[lane];
        set_undefined(launch, to, into, lane, undefined_in(launch, warp, from, op, index, lane));
    }
}

/* The first source is the function's address, and the others are its arguments. */
void call(Launch *launch, Warp *warp, Path *path, const Operation *op)
{
    const Program *program = launch->program;
    open_join(launch, warp, path, path->pc + 1);
    Path all = take_path(warp, path);
    const Register *addresses = source(launch, all.frame, op, 0);
    require_defined(launch, warp, all.frame, op, source_index(launch, op, 0), all.lanes, ~0ull, USE_ADDRESS);
    for (u32 rest = all.lanes, same; rest; rest &= ~same) {
        u32 lane = __builtin_ctz(rest);
        u64 index = addresses->lane[lane] - ((u64)FUNCTION_SLOT << SLOT_SHIFT);
        if (index >= program->function_count || program->functions[index].entry == NONE ||
            index == program->kernel)
            stop_at(launch, END_BAD_CALL, actor_of(launch, warp, lane, op));
        if (all.frame->depth + 1 == MAX_CALL_DEPTH)
            stop_at(launch, END_STACK_OVERFLOW, actor_of(launch, warp, lane, op));
        same = lanes_with(addresses, rest, ~0ull, addresses->lane[lane]);
        const Function *function = &program->functions[index];
        Frame *frame = new_frame(launch, function, all.frame, all.pc, same);
        for (u32 n = 0; n < MIN(function->parameters, op->sources - 1u); n++)
            pass(launch, warp, op, all.frame, source_index(launch, op, n + 1), frame, function->results + n,
                 same);
        add_path(warp, (Path){function->entry, same, STATE_READY, frame, all.join});
    }
}

void leave_function(Launch *launch, Warp *warp, Path *path)
{
    Path leaving = take_path(warp, path);
    Frame *frame = leaving.frame, *caller = frame->caller;
    const Operation *op = &launch->program->operations[frame->call];
    for (u32 n = 0; n < MIN(frame->function->results, op->results); n++)
        pass(launch, warp, op, frame, n, caller, result_index(launch, op, n), leaving.lanes);
    Join *join = leave_joins(launch, warp, leaving.join, frame, leaving.lanes);
    add_path(warp, (Path){frame->call + 1, leaving.lanes, STATE_READY, caller, join});
    leave_frame(launch, warp, frame, leaving.lanes);
}

/* The path's other lanes go on with the next operation. */
void exit_lanes(Launch *launch, Warp *warp, Path *path, u32 lanes)
{
    Path leaving = *path;
    path->pc++;
    if (!(path->lanes &= ~lanes))
        take_path(warp, path);
    warp->alive &= ~lanes;
    leave_joins(launch, warp, leaving.join, NULL, lanes);
    for (Frame *frame = leaving.frame, *caller; frame; frame = caller) {
        caller = frame->caller;
        leave_frame(launch, warp, frame, lanes);
    }
}
