// In each round every work-group writes the round's number, waits for all the others, and reads its
// neighbour's. A group's first work-item waits for it, so real code has a barrier() before and after.
#include "lab.cl"

#define MOST_GROUPS 16384

typedef struct {
    uint arrivals, rest_of_arrivals_line[31];
    uint released, rest_of_released_line[95];
    uint flags[MOST_GROUPS];
    uint rounds_reached[2][MOST_GROUPS];
} Memory;

// Odd and even rounds have places of their own, so a group that is a round ahead does not race with its reader.
INLINE volatile __global uint *round_reached(__global Memory *memory, uint group, uint round) {
    return &memory->rounds_reached[round % 2][group % get_num_groups(0) % MOST_GROUPS];
}

// Returns the round's number.
INLINE uint arrive(__global Memory *memory, const Job *job) {
    *round_reached(memory, get_group_id(0), job->round + 1) = job->round + 1;
    device_fence();
    return job->round + 1;
}

INLINE void leave(__global Memory *memory, Job *job) {
    if (job->stopped) return;
    device_fence();
    job->lost += *round_reached(memory, get_group_id(0) + 1, job->round + 1) <= job->round;
    finish_round(job, get_group_id(0) == 0);
}

__kernel void counter(__global Lab *lab, __global Memory *memory) {
    if (get_local_id(0) != 0) return;
    Job job;
    for (begin(&job, lab); more(&job); leave(memory, &job)) {
        const uint goal = arrive(memory, &job) * get_num_groups(0);
        atomic_inc(&memory->arrivals);
        while (peek(&memory->arrivals) < goal && keep_waiting(&job)) {}
    }
    end(&job);
}

// Broken on purpose: the loop's load is an ordinary one.
__kernel void non_volatile_poll(__global Lab *lab, __global Memory *memory) {
    if (get_local_id(0) != 0) return;
    Job job;
    for (begin(&job, lab); more(&job); leave(memory, &job)) {
        const uint goal = arrive(memory, &job) * get_num_groups(0);
        atomic_inc(&memory->arrivals);
        while (memory->arrivals < goal && keep_waiting(&job)) {}
    }
    end(&job);
}

// One work-item looks at every flag, which is slow. Sharing that out would need the work-items of a group to
// run side by side, and on a CPU they do not.
__kernel void flags(__global Lab *lab, __global Memory *memory) {
    if (get_local_id(0) != 0) return;
    Job job;
    for (begin(&job, lab); more(&job); leave(memory, &job)) {
        const uint round = arrive(memory, &job);
        atomic_xchg(&memory->flags[get_group_id(0)], round);
        if (get_group_id(0) == 0) {
            for (uint group = 0; group < get_num_groups(0); ++group)
                while (peek(&memory->flags[group]) < round && keep_waiting(&job)) {}
            device_fence();
            if (!job.stopped) atomic_xchg(&memory->released, round);
        }
        while (peek(&memory->released) < round && keep_waiting(&job)) {}
    }
    end(&job);
}

// One round for each launch.
__kernel void second_launch(__global Lab *lab, __global Memory *memory) {
    if (get_local_id(0) != 0) return;
    const uint group = get_group_id(0), finished = memory->flags[group]++;
    tally(&lab->lost, *round_reached(memory, group + 1, finished) < finished);
    *round_reached(memory, group, finished + 1) = finished + 1;
    if (group == 0) lab->done += 1;
}
