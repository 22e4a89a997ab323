/* Runs one warp: chooses among its paths, and executes each one's operations. */
#include "state.h"

/* A loop that polls gives way to other warps after this many rounds, and from sm_70 on to its own warp's
   other lanes. Any other loop is looked at only now and then, in case it is endless. */
enum {
    ROUNDS_PER_TURN = 16,
    ROUNDS_BEFORE_LEAVING_JOIN = 64,
    ROUNDS_BETWEEN_LOOKS = 1024,
    LONGEST_RUN = 1 << 20
};

typedef enum { NEXT, PATH_CHANGED, GIVE_WAY } Step;

static u64 special(const Launch *launch, const Warp *warp, const Frame *frame, const Operation *op, u32 lanes)
{
    const Configuration *configuration = launch->configuration;
    switch (op->mode) {
    case SPECIAL_NTID: return configuration->block[op->offset];
    case SPECIAL_CTAID: return warp->block->position[op->offset];
    case SPECIAL_NCTAID: return configuration->grid[op->offset];
    case SPECIAL_WARPID: return warp->index;
    case SPECIAL_SMID: return warp->block->index % configuration->multiprocessors;
    case SPECIAL_NSMID: return configuration->multiprocessors;
    case SPECIAL_CLOCK: return warp->executed + warp->slept;
    case SPECIAL_ACTIVE_MASK: return lanes;
    case SPECIAL_DYNAMIC_SHARED: return configuration->dynamic_shared;
    case SPECIAL_TOTAL_SHARED: return configuration->total_shared;
    case SPECIAL_GRID_WORKSPACE: return configuration->grid_workspace >> op->offset;
    default:
        return ((u64)LOCAL_SLOT << SLOT_SHIFT) + SLOT_MIDDLE +
               ((2ull * frame->depth + 1) << (FRAME_SHIFT - 1));
    }
}

static void read_special(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    u64 *into = result(launch, frame, op, 0, lanes)->lane;
    if (op->mode == SPECIAL_TID) {
        const u32 *size = launch->configuration->block;
        u32 stride = op->offset == 0   ? 1
                     : op->offset == 1 ? size[0]
                                       : size[0] * size[1],
            side = size[op->offset];
        bool is_flat = stride == 1 && side == launch->threads;
        EACH_LANE(lane, lanes)
            into[lane] =
                is_flat ? warp->index * WARP_SIZE + lane : (warp->index * WARP_SIZE + lane) / stride % side;
        return;
    }
    u64 value = special(launch, warp, frame, op, lanes);
    EACH_LANE(lane, lanes)
        into[lane] = value;
}

/* The lowering has checked that the parameter lies within the kernel's. */
static void read_parameter(Launch *launch, Frame *frame, const Operation *op, u32 lanes)
{
    u64 *into = result(launch, frame, op, 0, lanes)->lane;
    u64 value = extend(read_bytes(launch->parameters + op->offset, type_bits(op->type) / 8), op->type);
    EACH_LANE(lane, lanes)
        into[lane] = value;
}

static void test_space(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    u32 inside = 0;
    EACH_LANE(lane, lanes) {
        Place place;
        resolve(launch, warp, frame, lane, source(launch, frame, op, 0)->lane[lane], &(u64){0}, &place);
        bool is_private = place.space == SPACE_SHARED || place.space == SPACE_LOCAL;
        inside |= (u32)(op->space == SPACE_GLOBAL ? !is_private : place.space == op->space) << lane;
    }
    set_predicate(result(launch, frame, op, 0, lanes), lanes, inside);
}

/* FLAG_POLLS and FLAG_WATCHED say that the loop's exit depends on a flag, or on any memory. With FLAG_NO_WAIT
   each round is progress, and with FLAG_ALIGNED the loop may hold a barrier, which others need it to reach.
 */
static Step loop_again(Launch *launch, Warp *warp, Path *path, const Operation *op)
{
    bool polls = op->flags & FLAG_POLLS;
    u32 round = polls ? ++warp->polling_rounds : ++warp->other_rounds;
    warp->rounds_in_loop += polls;
    bool looks = polls ? !(op->flags & FLAG_ALIGNED) || warp->polling_rounds > ROUNDS_BEFORE_LEAVING_JOIN
                       : round % ROUNDS_BETWEEN_LOOKS >= ROUNDS_BETWEEN_LOOKS - 3;
    if (op->flags & FLAG_NO_WAIT)
        launch->advances++;
    else if (!looks) {
        launch->advances += polls;
        warp->armed &= ~path->lanes;
    } else if (is_spinning(launch, warp, path, op)) {
        path->state = STATE_SPINNING;
        return PATH_CHANGED;
    }
    if (!(op->flags & FLAG_WATCHED) || round % (polls ? ROUNDS_PER_TURN : LONGEST_RUN))
        return NEXT;
    path->pc++;
    if (!launch->configuration->lockstep) {
        Path polling = *path;
        memmove(warp->paths + 1, warp->paths, (size_t)(path - warp->paths) * sizeof *path);
        warp->paths[0] = polling;
        if (warp->rounds_in_loop >= ROUNDS_BEFORE_LEAVING_JOIN || round % ROUNDS_BETWEEN_LOOKS == 0)
            abandon_join(launch, warp);
        /* Lanes that came to their meeting one by one may hold what this loop waits for. */
        run_waiting_collectives(launch, warp, false);
    }
    return GIVE_WAY;
}

/* Everything but arithmetic and branches. Unless it answers NEXT, `path` may no longer be valid. */
static Step execute(Launch *launch, Warp *warp, Path *path, const Operation *op, u32 lanes)
{
    Frame *frame = path->frame;
    switch (op->opcode) {
    case OP_SPECIAL: read_special(launch, warp, frame, op, lanes); return NEXT;
    case OP_PARAMETER: read_parameter(launch, frame, op, lanes); return NEXT;
    case OP_IS_SPACE: test_space(launch, warp, frame, op, lanes); return NEXT;
    case OP_LOAD: load(launch, warp, frame, op, lanes); return NEXT;
    case OP_STORE: store(launch, warp, frame, op, lanes); return NEXT;
    case OP_ATOMIC: atomic(launch, warp, frame, op, lanes); return NEXT;
    case OP_FENCE: fence(launch, warp, lanes, op->flags); return NEXT;
    case OP_NOTHING: return NEXT;
    case OP_COPY_ASYNC: copy_async(launch, warp, frame, op, lanes); return NEXT;
    case OP_WAIT_COPIES: wait_for_copies(launch, warp, lanes, op->offset); return NEXT;
    case OP_COMMIT_COPIES:
        EACH_LANE(lane, lanes)
            warp->copy_groups[lane]++;
        return NEXT;
    case OP_TEXTURE:
    case OP_TEXTURE_SIZE:
    case OP_SURFACE_ADDRESS: use_texture(launch, warp, frame, op, lanes); return NEXT;
    case OP_OFFER: offer(launch, warp, frame, op, lanes); return NEXT;
    case OP_TAKE_OFFER: take_offer(launch, warp, frame, op, lanes); return NEXT;
    case OP_START_GROUP_COPY: start_group_copy(launch, warp, frame, op, lanes); return NEXT;
    case OP_WAIT_FOR_EVENT: wait_for_event(launch, warp, frame, op, lanes); return NEXT;
    case OP_BAD_INDEX: report_bad_index(launch, warp, frame, op, lanes); return NEXT;
    case OP_MALLOC:
    case OP_FREE:
    case OP_SERVICE: serve(launch, warp, frame, op, lanes); return NEXT;
    case OP_SLEEP:
        warp->slept += MIN((u32)source(launch, frame, op, 0)->lane[__builtin_ctz(lanes)], 1000000);
        return NEXT;
    case OP_TRAP: stop_at(launch, END_TRAP, actor_of(launch, warp, __builtin_ctz(lanes), op));
    case OP_UNSUPPORTED: stop_at(launch, END_UNSUPPORTED, actor_of(launch, warp, __builtin_ctz(lanes), op));
    case OP_LOOP_ENTER:
        warp->armed &= ~lanes;
        warp->rounds_in_loop = op->flags & FLAG_POLLS ? 0 : warp->rounds_in_loop;
        return NEXT;
    case OP_LOOP_AGAIN: return loop_again(launch, warp, path, op);
    case OP_EXIT: exit_lanes(launch, warp, path, lanes); return PATH_CHANGED;
    }
    bool is_whole = lanes == path->lanes;
    path = set_aside(launch, warp, path, lanes);
    switch (op->opcode) {
    case OP_BRANCH_TABLE: branch_by_table(launch, warp, path, op); break;
    case OP_CALL: call(launch, warp, path, op); break;
    case OP_RETURN: leave_function(launch, warp, path); break;
    case OP_BARRIER: path->state = STATE_AT_BARRIER; break;
    default:
        if (!run_collective_at_once(launch, warp, path))
            path->state = STATE_AT_COLLECTIVE;
        else if (is_whole)
            return NEXT;
        else
            path->pc++;
    }
    return PATH_CHANGED;
}

static inline void calculate(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    /* The lowering pads the sources to four. */
    const u32 *operands = launch->program->operands + op->operands;
    Register *into = &frame->registers[operands[0]], *sources[4];
    u32 undefined = 0;
    for (u32 n = 0; n < 4; n++) {
        sources[n] = register_at(launch, frame, operands[n + 1]);
        undefined |= sources[n]->undefined;
    }
    if (undefined & lanes)
        propagate_undefined(launch, warp, frame, op, lanes);
    else
        into->undefined &= ~lanes;
    compute(op, lanes, into, sources);
}

/* Runs until the path changes or the warp has executed `until` operations. */
static Step run_path(Launch *launch, Warp *warp, Path *path, u64 until)
{
    const Operation *operations = launch->program->operations;
    Counts *counts = launch->configuration->counts;
    Frame *frame = path->frame;
    u32 join = path->join && path->join->frame == frame ? path->join->pc : NONE;
    u32 all = path->lanes, width = __builtin_popcount(all), pc = path->pc;
    for (; pc != join; pc++) {
        if (warp->executed >= until) {
            path->pc = pc;
            return PATH_CHANGED;
        }
        const Operation *op = &operations[pc];
        warp->executed++;
        counts[pc].executions++;
        counts[pc].lanes += width;
        u32 lanes = all;
        if (op->guard != NONE) {
            const Register *guard = register_at(launch, frame, op->guard);
            if (guard->undefined & lanes)
                require_defined(launch, warp, frame, op, op->guard, lanes, ~0ull, USE_BRANCH);
            lanes &= op->flags & FLAG_NEGATED ? ~(u32)guard->lane[0] : (u32)guard->lane[0];
            if (!lanes)
                continue;
        }
        if (op->opcode < OP_SPECIAL)
            calculate(launch, warp, frame, op, lanes);
        else if (op->opcode == OP_BRANCH && lanes == all)
            pc = op->target - 1;
        else {
            path->pc = pc;
            if (op->opcode == OP_BRANCH) {
                diverge(launch, warp, path, op, lanes);
                return PATH_CHANGED;
            }
            Step step = execute(launch, warp, path, op, lanes);
            if (step != NEXT)
                return step;
        }
    }
    arrive_at_join(launch, warp, path);
    return PATH_CHANGED;
}

static bool wake_if_changed(Launch *launch, Warp *warp, Path *path)
{
    if (warp->armed & path->lanes && !watches_changed(launch, warp, path->lanes))
        return false;
    begin_round(launch, warp, path->lanes);
    path->state = STATE_READY;
    path->pc++;
    return true;
}

/* Null where no lane can go on. In lockstep, lanes that spin keep all the others of their warp waiting. */
static Path *next_path(Launch *launch, Warp *warp)
{
    bool lockstep = launch->configuration->lockstep;
    while (warp->path_count && !warp->has_arrived) {
        u32 spinning = 0, at_barrier = 0;
        for (Path *path = warp->paths + warp->path_count; path-- > warp->paths;) {
            if (path->state == STATE_READY ||
                (path->state == STATE_SPINNING && wake_if_changed(launch, warp, path)))
                return path;
            spinning |= path->state == STATE_SPINNING ? path->lanes : 0;
            at_barrier |= path->state == STATE_AT_BARRIER ? path->lanes : 0;
            if (spinning && lockstep)
                break;
        }
        warp->is_spinning = spinning;
        if (at_barrier == warp->alive) {
            arrive_at_barrier(launch, warp);
            return NULL;
        }
        if (spinning && lockstep)
            return NULL;
        if (!run_waiting_collectives(launch, warp, false) && !abandon_join(launch, warp) &&
            (spinning || !run_waiting_collectives(launch, warp, true)))
            return NULL;
    }
    warp->is_spinning = false;
    return NULL;
}

Pause run_warp(Launch *launch, Warp *warp, u64 quantum)
{
    u64 end = warp->executed + quantum;
    for (Path *path; (path = next_path(launch, warp));) {
        if (warp->executed >= end)
            return PREEMPTED;
        u64 before = warp->executed;
        Step step = run_path(launch, warp, path, MIN(end, before + LONGEST_RUN));
        launch->result->instructions += warp->executed - before;
        if (warp->executed > launch->configuration->instruction_limit)
            stop(launch, END_INSTRUCTION_LIMIT);
        if (launch->result->instructions >= launch->next_progress)
            report_progress(launch);
        if (step == GIVE_WAY)
            return POLLING;
    }
    return BLOCKED;
}
