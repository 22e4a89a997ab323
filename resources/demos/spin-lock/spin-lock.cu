// Every thread enters a critical section, under one lock after another.
#include "section.cuh"
#include "inspector_lock.cuh"

// Broken on purpose: nothing makes one holder's writes visible to the next.
extern "C" __global__ void no_fences(Lab *lab, Guarded *all) {
    unsigned *lock = mine(lab, all)->lock;
    const Section section(lab, mine(lab, all));
    for (Job job(lab); job.more();) {
        if (atomicCAS(lock, 0, 1) == 0) {
            section();
            atomicExch(lock, 0);
            job.finish_round();
        } else {
            job.keep_waiting();
        }
    }
}

// Before sm_70 the winner waits at the end of the spin for its neighbours, who wait for the lock.
extern "C" __global__ void naive(Lab *lab, Guarded *all) {
    unsigned *lock = mine(lab, all)->lock;
    const Section section(lab, mine(lab, all));
    for (Job job(lab); job.more(); job.finish_round()) {
        while (atomicCAS(lock, 0, 1) != 0 && job.keep_waiting()) {}
        if (job.stopped) break;
        __threadfence();
        section();
        __threadfence();
        atomicExch(lock, 0);
    }
}

// What the next three do once they have the lock.
__device__ void enter_and_release(unsigned *lock, const Section &section, Job &job) {
    __threadfence();
    section();
    __threadfence();
    atomicExch(lock, 0);
    job.finish_round();
}

extern "C" __global__ void fenced(Lab *lab, Guarded *all) {
    unsigned *lock = mine(lab, all)->lock;
    const Section section(lab, mine(lab, all));
    for (Job job(lab); job.more();) {
        if (atomicCAS(lock, 0, 1) == 0) enter_and_release(lock, section, job);
        else job.keep_waiting();
    }
}

extern "C" __global__ void test_and_test_and_set(Lab *lab, Guarded *all) {
    unsigned *lock = mine(lab, all)->lock;
    const Section section(lab, mine(lab, all));
    for (Job job(lab); job.more();) {
        if (peek(lock) == 0 && atomicCAS(lock, 0, 1) == 0) enter_and_release(lock, section, job);
        else job.keep_waiting();
    }
}

// The waits are random, or all threads would come back together. They are spent in the same loop, and not in
// a sleep, which would hold up a neighbour that has the lock.
extern "C" __global__ void back_off(Lab *lab, Guarded *all) {
    unsigned *lock = mine(lab, all)->lock;
    const Section section(lab, mine(lab, all));
    unsigned dice = thread_number(), longest = 8, idle = 0;
    for (Job job(lab); job.more();) {
        if (idle) {
            --idle;
            job.keep_waiting();
        } else if (atomicCAS(lock, 0, 1) == 0) {
            enter_and_release(lock, section, job);
            longest = 8;
        } else {
            dice = dice * 2654435761u + 1;
            idle = 1 + (dice >> 16) % longest;
            longest = min(2 * longest, 4096u);
        }
    }
}

extern "C" __global__ void ticket(Lab *lab, Guarded *all) {
    unsigned *next = &mine(lab, all)->lock[0], *served = &mine(lab, all)->lock[32];
    const Section section(lab, mine(lab, all));
    unsigned number = 0;
    bool queueing = false;
    for (Job job(lab); job.more();) {
        if (!queueing) number = atomicAdd(next, 1);
        queueing = peek(served) != number;
        if (!queueing) {
            __threadfence();
            section();
            __threadfence();
            atomicAdd(served, 1);
            job.finish_round();
        } else {
            job.keep_waiting();
        }
    }
}

#if BUILT_FOR(700)
#include <cuda/semaphore>

typedef cuda::binary_semaphore<cuda::thread_scope_device> Semaphore;

extern "C" __global__ void prepare_semaphores(Lab *lab, Guarded *all) {
    for (unsigned i = 0; i < lab->parameters[1]; ++i) new (all[i].lock) Semaphore(1);
}

extern "C" __global__ void binary_semaphore(Lab *lab, Guarded *all) {
    Semaphore *semaphore = reinterpret_cast<Semaphore *>(mine(lab, all)->lock);
    const Section section(lab, mine(lab, all));
    for (Job job(lab); job.more(); job.finish_round()) {
        semaphore->acquire();
        section();
        semaphore->release();
    }
}
#endif

template <class Body>
__device__ void run_all(Lab *lab, Guarded *guarded, Body body) {
    inspector::Lock *lock = reinterpret_cast<inspector::Lock *>(guarded->lock);
    for (Job job(lab); job.more() && lock->run(body, [&] { return job.keep_waiting(); });) job.finish_round();
}

// The length is tested outside the lock here: at this speed, one branch in each turn would show.
extern "C" __global__ void warp_aggregated(Lab *lab, Guarded *all) {
    const Section section(lab, mine(lab, all));
    if (section.length == 1) run_all(lab, mine(lab, all), [=] { add(section.data, 1); });
    else run_all(lab, mine(lab, all), section);
}

extern "C" __global__ void block_wide(Lab *lab, Guarded *all) {
    inspector::Lock *lock = reinterpret_cast<inspector::Lock *>(all->lock);
    const Section section(lab, all);
    Job job(lab);
    const auto patience = [&] { return job.keep_waiting(); };
    while (__syncthreads_and(job.more())) {
        if (section.length == 1)
            lock->run_block(section.data, 1u, [](Data *data, unsigned &amount) { add(data, amount); }, patience);
        else
            lock->run_block(section, 1u, [](const Section &run, unsigned &amount) { run(amount); }, patience);
        if (!job.stopped) job.finish_round(threadIdx.x == 0 ? blockDim.x : 0);
    }
}

extern "C" __global__ void serial_limit(Lab *lab, Guarded *all) {
    if (thread_number() != 0) return;
    const Section section(lab, all);
    Job job(lab);
    const unsigned sections = job.rounds * gridDim.x * blockDim.x;
    if (section.length == 1)
        for (unsigned i = 0; i < sections; ++i) add(section.data, 1);
    else
        for (unsigned i = 0; i < sections; ++i) section();
    job.finish_round(sections);
}
