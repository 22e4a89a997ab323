// Every work-item enters a critical section, under one lock after another.
#include "section.cl"

// Broken on purpose: nothing makes one holder's writes visible to the next.
__kernel void no_fences(__global Lab *lab, __global Guarded *all) {
    __global Guarded *guarded = mine(lab, all);
    const uint length = lab->parameters[0];
    Job job;
    for (begin(&job, lab); more(&job);) {
        if (atomic_cmpxchg(guarded->lock, 0u, 1u) == 0) {
            section(&guarded->data, length);
            atomic_xchg(guarded->lock, 0u);
            finish_round(&job, 1);
        } else {
            keep_waiting(&job);
        }
    }
    end(&job);
}

// What the next four do once they have the lock.
INLINE void enter_and_release(__global Guarded *guarded, uint length, Job *job) {
    device_fence();
    section(&guarded->data, length);
    device_fence();
    atomic_xchg(guarded->lock, 0u);
    finish_round(job, 1);
}

// In lockstep the winner waits at the end of the spin for its neighbours, who wait for the lock.
__kernel void naive(__global Lab *lab, __global Guarded *all) {
    __global Guarded *guarded = mine(lab, all);
    const uint length = lab->parameters[0];
    Job job;
    for (begin(&job, lab); more(&job);) {
        while (atomic_cmpxchg(guarded->lock, 0u, 1u) != 0 && keep_waiting(&job)) {}
        if (!job.stopped) enter_and_release(guarded, length, &job);
    }
    end(&job);
}

__kernel void fenced(__global Lab *lab, __global Guarded *all) {
    __global Guarded *guarded = mine(lab, all);
    const uint length = lab->parameters[0];
    Job job;
    for (begin(&job, lab); more(&job);) {
        if (atomic_cmpxchg(guarded->lock, 0u, 1u) == 0) enter_and_release(guarded, length, &job);
        else keep_waiting(&job);
    }
    end(&job);
}

__kernel void test_and_test_and_set(__global Lab *lab, __global Guarded *all) {
    __global Guarded *guarded = mine(lab, all);
    const uint length = lab->parameters[0];
    Job job;
    for (begin(&job, lab); more(&job);) {
        if (peek(guarded->lock) == 0 && atomic_cmpxchg(guarded->lock, 0u, 1u) == 0)
            enter_and_release(guarded, length, &job);
        else
            keep_waiting(&job);
    }
    end(&job);
}

// The waits are random, or all work-items would come back together. They are spent in the same loop, and not
// in one of their own, which would hold up a neighbour that has the lock.
__kernel void back_off(__global Lab *lab, __global Guarded *all) {
    __global Guarded *guarded = mine(lab, all);
    const uint length = lab->parameters[0];
    uint dice = get_global_id(0), longest = 8, idle = 0;
    Job job;
    for (begin(&job, lab); more(&job);) {
        if (idle) {
            --idle;
            keep_waiting(&job);
        } else if (atomic_cmpxchg(guarded->lock, 0u, 1u) == 0) {
            enter_and_release(guarded, length, &job);
            longest = 8;
        } else {
            dice = dice * 2654435761u + 1;
            idle = 1 + (dice >> 16) % longest;
            longest = min(2 * longest, 4096u);
        }
    }
    end(&job);
}

__kernel void ticket(__global Lab *lab, __global Guarded *all) {
    __global Guarded *guarded = mine(lab, all);
    __global uint *next = &guarded->lock[0], *served = &guarded->lock[32];
    const uint length = lab->parameters[0];
    uint number = 0;
    bool queueing = false;
    Job job;
    for (begin(&job, lab); more(&job);) {
        if (!queueing) number = atomic_inc(next);
        queueing = peek(served) != number;
        if (!queueing) {
            device_fence();
            section(&guarded->data, length);
            device_fence();
            atomic_inc(served);
            finish_round(&job, 1);
        } else {
            keep_waiting(&job);
        }
    }
    end(&job);
}

// One work-item takes the lock, and runs the sections of its whole work-group.
__kernel void block_wide(__global Lab *lab, __global Guarded *all) {
    if (get_local_id(0) != 0) return;
    const uint length = lab->parameters[0], sections = get_local_size(0);
    Job job;
    for (begin(&job, lab); more(&job);) {
        if (peek(all->lock) == 0 && atomic_cmpxchg(all->lock, 0u, 1u) == 0) {
            device_fence();
            for (uint i = 0; i < sections; ++i) section(&all->data, length);
            device_fence();
            atomic_xchg(all->lock, 0u);
            finish_round(&job, sections);
        } else {
            keep_waiting(&job);
        }
    }
    end(&job);
}

#ifndef NARROW_FENCE
#include "inspector_lock.cl"

// INSPECTOR_LOCKED, written out so that its spin has a bound.
__kernel void acquire_release(__global Lab *lab, __global Guarded *all) {
    __global Guarded *guarded = mine(lab, all);
    __global inspector_lock *lock = (__global inspector_lock *)guarded->lock;
    const uint length = lab->parameters[0];
    Job job;
    for (begin(&job, lab); more(&job);) {
        if (inspector_try_acquire(lock)) {
            section(&guarded->data, length);
            inspector_release(lock);
            finish_round(&job, 1);
        } else {
            keep_waiting(&job);
        }
    }
    end(&job);
}
#endif

__kernel void serial_limit(__global Lab *lab, __global Guarded *all) {
    if (get_global_id(0) != 0) return;
    const uint length = lab->parameters[0], sections = lab->rounds * get_global_size(0);
    for (uint i = 0; i < sections; ++i) section(&all->data, length);
    check_loops(lab);
    lab->done = sections;
}
