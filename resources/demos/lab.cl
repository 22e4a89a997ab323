// What every OpenCL demo shares: its settings, its deadline and its tally. See docs/demos.md.

// inspector/demos/tally.py packs and reads this.
typedef struct {
    uint deadline;       // in clock ticks from a work-item's start
    uint rounds;         // operations for each work-item
    uint parameters[2];  // in the order of demo.toml
    uint done;           // operations completed
    uint lost;           // failures seen
    uint stopped;        // some work-item reached the deadline
    uint progress;       // the latest time at which a wait ended in success, before the last quarter
    float metrics[2];    // in the order of demo.toml
    uint trial_passes;   // the length of the loop in check_loops()
    uint missed_passes;  // how many of them the driver left out
    uint narrow_fence;   // device_fence() reaches only the work-group
} Lab;

// One work-item's share of the work, between begin() and end().
typedef struct {
    __global Lab *lab;
    uint rounds, deadline, start, round, done, lost, waited, progress, stopped;
} Job;

#if __OPENCL_C_VERSION__ >= 120
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE __attribute__((always_inline))  // OpenCL C 1.1 has no `static`
#endif

// PoCL accepts -cl-std=CL2.0, but has the C11 atomics only in 3.0.
#if (__OPENCL_C_VERSION__ == 200 && !defined(POCL_DEVICE_ADDRESS_BITS)) || \
    (__OPENCL_C_VERSION__ >= 300 && defined(__opencl_c_atomic_order_acq_rel) && \
     defined(__opencl_c_atomic_scope_device))
#define HAS_ACQUIRE_RELEASE
#endif

// Orders global memory as other work-groups see it, which mem_fence need not do, and on NVIDIA and AMD
// does not. Where nothing better exists, shared data is made volatile too, and still nothing is promised.
#if defined(__NVPTX__)
#define device_fence() __asm__ volatile("membar.gl;" ::: "memory")
#define GUARDED
#elif defined(HAS_ACQUIRE_RELEASE)
#define device_fence() atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device)
#define GUARDED
#elif defined(__AMDGCN__) || (defined(POCL_DEVICE_ADDRESS_BITS) && !defined(__SPIR__))
#define device_fence() __sync_synchronize()
#define GUARDED
#else
#define device_fence() mem_fence(CLK_GLOBAL_MEM_FENCE)
#define NARROW_FENCE
#define GUARDED volatile
#endif

#include "tally.cl"

// A load that the compiler must repeat.
INLINE uint peek(const volatile __global uint *word) { return *word; }

// OpenCL has no clock. Where the hardware's is out of reach, a tick is one look at memory.
INLINE uint ticks(const Job *job) {
    uint now;
#if defined(__NVPTX__) && !defined(NO_CLOCK)
    __asm__ volatile("mov.u32 %0, %%clock;" : "=r"(now));
#elif defined(__x86_64__) && !defined(NO_CLOCK)
    now = (uint)__builtin_ia32_rdtsc();  // inline assembly crashes PoCL 5.0's compiler
#else
    now = job->waited + 1 + (peek(&job->lab->deadline) == 0);
#endif
    return now;
}

INLINE void begin(Job *job, __global Lab *lab) {
    job->lab = lab;
    job->rounds = lab->rounds;
    job->deadline = lab->deadline;
    job->round = job->done = job->lost = job->progress = 0;
    job->stopped = peek(&lab->stopped);
    job->waited = ~0u;  // so that counted ticks start at zero
    job->start = ticks(job);
    job->waited = 0;
}

INLINE bool more(const Job *job) { return job->round < job->rounds && !job->stopped; }

// The bound on every spin.
INLINE bool keep_waiting(Job *job) {
#ifdef INSPECTOR_NO_DEADLINE
    // A deadline would hide a hang from the simulator. The compiler must still think that there is one.
    uint is_late = 0;
    __asm__ volatile("" : "+r"(is_late));
    job->stopped |= is_late;
#else
    job->waited = ticks(job) - job->start;
    job->stopped |= job->waited > job->deadline;
#endif
    return !job->stopped;
}

// Work-items that give up at the deadline can free a deadlock, so a success near it is no sign of progress.
INLINE void finish_round(Job *job, uint operations) {
    job->round++;
    job->done += operations;
    if (job->waited < job->deadline - job->deadline / 4) job->progress = job->waited;
}

// Mesa's llvmpipe allows a work-item's loops 65,535 passes in all, and then ends each one after a single pass,
// whatever its condition. So if this loop is cut short, an earlier one may have been, and the launch is void.
INLINE void check_loops(__global Lab *lab) {
    uint missed = lab->trial_passes;
    for (uint pass = missed; pass > 0; --pass) missed -= peek(&lab->deadline) != 0;
    if (missed) atomic_max(&lab->missed_passes, missed);
}

INLINE void end(const Job *job) {
    check_loops(job->lab);
    tally(&job->lab->done, job->done);
    tally(&job->lab->lost, job->lost);
    if (job->progress) atomic_max(&job->lab->progress, job->progress);
    if (job->stopped) atomic_or(&job->lab->stopped, 1u);
}

// Spins until the deadline. That wakes the device, tells the host how long a tick is, and keeps the device
// busy while the host queues the launches that it wants to time. It also reports what the driver lacks.
__kernel void pace(__global Lab *lab, __global uint *unused) {
#ifdef NARROW_FENCE
    lab->narrow_fence = 1;
#endif
    check_loops(lab);
#ifndef INSPECTOR_NO_DEADLINE
    Job job;
    begin(&job, lab);
    while (keep_waiting(&job)) {}
#endif
}

// Some releases of llvmpipe take a fence for a barrier. Unless a work-group fits in one vector of lanes, its
// work-items must then all pass the same number of fences, or some of them never finish.
__kernel void try_fences(__global Lab *lab, __global uint *unused) {
    const uint fences = get_local_id(0) == 0 ? lab->rounds : 0;
    for (uint fence = 0; fence < fences; ++fence) mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(&lab->done);
}
