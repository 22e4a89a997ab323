/* Shuffles, votes and the other operations in which the lanes named by a mask wait for each other.
   The mask is the first source. From sm_70 on they may meet at different instructions of one kind. */
#include "state.h"

/* The lanes that meet, and where each of them stands. */
typedef struct {
    Launch *launch;
    Warp *warp;
    u32 lanes;
    Frame *frames[WARP_SIZE];
    const Operation *operations[WARP_SIZE];
    u32 paths[WARP_SIZE]; /* The lanes of its path. */
} Collective;

static u64 operand(const Collective *collective, u32 lane, u32 n)
{
    return source(collective->launch, collective->frames[lane], collective->operations[lane], n)->lane[lane];
}

static Undefined undefined_operand(const Collective *collective, u32 lane, u32 n)
{
    const Operation *op = collective->operations[lane];
    if (!(source(collective->launch, collective->frames[lane], op, n)->undefined >> lane & 1))
        return (Undefined){0};
    u32 index = source_index(collective->launch, op, n);
    return undefined_in(collective->launch, collective->warp, collective->frames[lane], op, index, lane);
}

static u32 mask_of(const Collective *collective, u32 lane) { return (u32)operand(collective, lane, 0); }

/* What one lane gets: a value, and for some operations a predicate too. */
typedef struct {
    u64 value;
    bool truth;
    Undefined undefined;
} Answer;

static Answer shuffle(const Collective *collective, u32 lane)
{
    const Operation *op = collective->operations[lane];
    int own = (int)lane, b = operand(collective, lane, 2) & 31,
        c = (int)(operand(collective, lane, 3) & 0xFFFF);
    int segment = c >> 8 & 31, bound = (own & segment) | (c & 31 & ~segment), from;
    switch (op->mode) {
    case SHUFFLE_UP: from = own - b; break;
    case SHUFFLE_DOWN: from = own + b; break;
    case SHUFFLE_BFLY: from = own ^ b; break;
    default: from = (own & segment) | (b & ~segment);
    }
    bool is_in_range = op->mode == SHUFFLE_UP ? from >= bound : from <= bound;
    u32 giver = is_in_range ? (u32)from : lane, mask = mask_of(collective, lane);
    if ((mask & collective->lanes) >> giver & 1) {
        pass_on_acquired(collective->launch, collective->warp, giver, lane);
        Undefined chosen = undefined_operand(collective, lane, 2);
        chosen.bits = chosen.bits & 31 ? ~0ull : 0;
        return (Answer){operand(collective, giver, 1), is_in_range,
                        chosen.bits ? chosen : undefined_operand(collective, giver, 1)};
    }
    Origin origin = {ORIGIN_SHUFFLE,          NONE, actor_of(collective->launch, collective->warp, lane, op),
                     {.offset = giver},       0,    mask,
                     mask & collective->lanes};
    return (Answer){0, is_in_range, {FULL, new_origin(collective->launch, origin)}};
}

static Answer vote(const Collective *collective, u32 lane)
{
    const Operation *op = collective->operations[lane];
    u32 voters = mask_of(collective, lane) & collective->lanes, ayes = 0, unsure = 0, origin = 0;
    EACH_LANE(voter, voters) {
        const Register *predicate =
            source(collective->launch, collective->frames[voter], collective->operations[voter], 1);
        ayes |= (u32)predicate->lane[0] & 1u << voter;
        if (predicate->undefined >> voter & 1) {
            unsure |= 1u << voter;
            origin = undefined_operand(collective, voter, 1).origin;
        }
    }
    if (op->mode == COMBINE_BALLOT)
        return (Answer){ayes, false, {unsure, origin}};
    bool truth =
        op->mode == COMBINE_OR ? ayes != 0 : ayes == voters || (op->mode == COMBINE_UNIFORM && !ayes);
    bool is_decided =
        op->mode == COMBINE_OR ? ayes & ~unsure : op->mode == COMBINE_AND && voters & ~ayes & ~unsure;
    return (Answer){0, truth, {unsure && !is_decided ? ~0ull : 0, origin}};
}

static Answer match_or_reduce(const Collective *collective, u32 lane)
{
    const Operation *op = collective->operations[lane];
    u32 others = mask_of(collective, lane) & collective->lanes & ~(1u << lane), same = 1u << lane;
    u64 own = extend(operand(collective, lane, 1), op->type), total = own;
    Undefined undefined = undefined_operand(collective, lane, 1);
    EACH_LANE(other, others) {
        u64 value = extend(operand(collective, other, 1), op->type);
        same |= (u32)(value == own) << other;
        total = op->opcode == OP_REDUCE ? combine(op->mode, op->type, 0, total, value, 0) : 0;
        undefined = undefined.bits ? undefined : undefined_operand(collective, other, 1);
    }
    undefined.bits = undefined.bits & low_bits(type_bits(op->type)) ? ~0ull : 0;
    bool all = !(others & ~same);
    return (Answer){op->opcode == OP_REDUCE        ? total
                    : op->flags & FLAG_ALL && !all ? 0
                                                   : same,
                    all, undefined};
}

/* Where there are two results, the second is the predicate. */
static void give(const Collective *collective, u32 lane, Answer answer)
{
    Launch *launch = collective->launch;
    const Operation *op = collective->operations[lane];
    Frame *frame = collective->frames[lane];
    Register *first = result(launch, frame, op, 0, 1u << lane);
    if (op->opcode == OP_VOTE && op->mode != COMBINE_BALLOT)
        set_predicate(first, 1u << lane, answer.truth ? FULL : 0);
    else
        first->lane[lane] = answer.value;
    if (answer.undefined.bits)
        set_undefined(launch, frame, result_index(launch, op, 0), lane, answer.undefined);
    if (op->results > 1)
        set_predicate(result(launch, frame, op, 1, 1u << lane), 1u << lane, answer.truth ? FULL : 0);
}

static void report(const Collective *collective, u32 lane, u32 kind)
{
    const Operation *op = collective->operations[lane];
    Violation *violation = record(collective->launch, kind, op->site, 0);
    if (violation->count == 1) {
        violation->actor = actor_of(collective->launch, collective->warp, lane, op);
        violation->mask = mask_of(collective, lane);
        violation->other_mask = collective->lanes;
        /* Where a missing lane is instead. */
        for (const Path *path = collective->warp->paths;
             path < collective->warp->paths + collective->warp->path_count; path++)
            if (path->lanes & violation->mask & ~collective->lanes)
                violation->related_operation = path->pc;
    }
}

static void run(const Collective *collective)
{
    const Operation *op = collective->operations[__builtin_ctz(collective->lanes)];
    EACH_LANE(lane, collective->lanes)
        if (!(mask_of(collective, lane) >> lane & 1))
            report(collective, lane, VIOLATION_LANE_NOT_NAMED);
    if (op->opcode == OP_MATRIX) {
        multiply_matrices(collective->launch, collective->warp, collective->frames, op, collective->lanes);
        return;
    }
    if (op->opcode == OP_SYNC_WARP) {
        for (u32 rest = collective->lanes, group; rest; rest &= ~group) {
            u32 lane = __builtin_ctz(rest);
            group = (mask_of(collective, lane) & collective->lanes) | 1u << lane;
            order_lanes(collective->launch, collective->warp, group);
        }
        return;
    }
    Answer answers[WARP_SIZE];
    u32 previous = NONE;
    EACH_LANE(lane, collective->lanes) {
        bool is_as_before = op->opcode != OP_SHUFFLE && op->opcode != OP_MATCH && previous != NONE &&
                            mask_of(collective, lane) == mask_of(collective, previous);
        answers[lane] = is_as_before               ? answers[previous]
                        : op->opcode == OP_SHUFFLE ? shuffle(collective, lane)
                        : op->opcode == OP_VOTE    ? vote(collective, lane)
                                                   : match_or_reduce(collective, lane);
        previous = lane;
    }
    EACH_LANE(lane, collective->lanes)
        give(collective, lane, answers[lane]);
}

static void add_lanes(Collective *collective, const Path *path)
{
    collective->lanes |= path->lanes;
    EACH_LANE(lane, path->lanes) {
        collective->frames[lane] = path->frame;
        collective->paths[lane] = path->lanes;
        collective->operations[lane] = &collective->launch->program->operations[path->pc];
    }
}

/* Lanes that stand apart meet only if they give the same mask. Otherwise each waits for a meeting of its own.
 */
static u32 lanes_meeting(const Collective *collective, u32 lane)
{
    u32 meeting = collective->paths[lane];
    EACH_LANE(other, collective->lanes & ~meeting)
        meeting |= (u32)(mask_of(collective, other) == mask_of(collective, lane)) << other;
    return meeting;
}

/* The lanes whose masks name no live lane that is absent, or that cannot go ahead itself. */
static u32 able_lanes(const Collective *collective)
{
    u32 able = collective->lanes, before;
    do {
        before = able;
        EACH_LANE(lane, before)
            if (mask_of(collective, lane) & collective->warp->alive &
                ~(able & lanes_meeting(collective, lane)))
                able &= ~(1u << lane);
    } while (able != before);
    return able;
}

bool run_collective_at_once(Launch *launch, Warp *warp, Path *path)
{
    Collective collective;
    collective.launch = launch, collective.warp = warp, collective.lanes = 0;
    add_lanes(&collective, path);
    if (path->lanes != warp->alive && able_lanes(&collective) != path->lanes)
        return false;
    run(&collective);
    return true;
}

static bool can_meet(const Operation *a, const Operation *b)
{
    return a == b ||
           (a->opcode == b->opcode && a->opcode != OP_MATRIX && a->mode == b->mode && a->type == b->type);
}

/* With `force`, the missing lanes are known never to come. That is reported, and the rest go on alone. */
bool run_waiting_collectives(Launch *launch, Warp *warp, bool force)
{
    const Operation *operations = launch->program->operations;
    u32 count = warp->path_count;
    for (const Path *first = warp->paths; first < warp->paths + count; first++) {
        if (first->state != STATE_AT_COLLECTIVE)
            continue;
        Collective collective = {launch, warp, 0, {0}, {0}, {0}};
        for (const Path *path = warp->paths; path < warp->paths + count; path++)
            if (path->state == STATE_AT_COLLECTIVE && can_meet(&operations[first->pc], &operations[path->pc]))
                add_lanes(&collective, path);
        if (force)
            report(&collective, __builtin_ctz(collective.lanes), VIOLATION_LANE_MISSING);
        else if (!(collective.lanes = able_lanes(&collective)))
            continue;
        run(&collective);
        for (Path *path = warp->paths; path < warp->paths + count; path++) {
            Path going = {path->pc + 1, path->lanes & collective.lanes, STATE_READY, path->frame, path->join};
            if (going.lanes == path->lanes)
                *path = going;
            else if (going.lanes) {
                path->lanes &= ~going.lanes;
                add_path(warp, going);
            }
        }
        merge_paths(warp);
        return true;
    }
    return false;
}
