// Goes before a user's own lock. What follows the lock defines `inspector_init` and `inspector_pass` in terms
// of it. C has no namespaces, so our names are given a prefix, to keep them out of the user's way.
#define Lab inspector_Lab
#define Job inspector_Job
#define Data inspector_Data
#define Guarded inspector_Guarded
#define tally inspector_tally
#define peek inspector_peek
#define ticks inspector_ticks
#define begin inspector_begin
#define more inspector_more
#define keep_waiting inspector_keep_waiting
#define finish_round inspector_finish_round
#define check_loops inspector_check_loops
#define end inspector_end
#define section inspector_section
#define mine inspector_mine
#include "section.cl"

void inspector_init(Job *inspector_job, __global char *inspector_words);
void inspector_pass(Job *inspector_job, __global char *inspector_words, __global Data *data, uint length);

// Once a wait has been cut short the lock is not really held, so the section is refused.
INLINE bool inspector_turn(Job *job, __global Data *data, uint length) {
    if (job->stopped) return false;
    section(data, length);
    finish_round(job, 1);
    return true;
}

__kernel void inspector_prepare(__global Lab *lab, __global Guarded *all) {
    Job job;
    begin(&job, lab);
    job.deadline = 1u << 31;
    for (uint i = 0; i < lab->parameters[1]; ++i) inspector_init(&job, (__global char *)all[i].lock);
}

__kernel void inspector_own_lock(__global Lab *lab, __global Guarded *all) {
    __global Guarded *guarded = mine(lab, all);
    const uint length = lab->parameters[0];
    Job job;
    for (begin(&job, lab); more(&job);) {
        const uint round = job.round;
        inspector_pass(&job, (__global char *)guarded->lock, &guarded->data, length);
        if (job.round == round) keep_waiting(&job);
    }
    end(&job);
}

#undef Lab
#undef Job
#undef Data
#undef Guarded
#undef tally
#undef peek
#undef ticks
#undef begin
#undef more
#undef keep_waiting
#undef finish_round
#undef check_loops
#undef end
#undef section
#undef mine
#undef INLINE
#undef GUARDED
#undef NARROW_FENCE
#undef device_fence

#define INSPECTOR_IN_TIME inspector_keep_waiting(inspector_job)
#define INSPECTOR_WHILE(condition) while ((condition) && INSPECTOR_IN_TIME)
#define INSPECTOR_THREAD ((uint)get_global_id(0) + 1)
#define INSPECTOR_SECTION inspector_turn(inspector_job, inspector_guarded, inspector_length)
