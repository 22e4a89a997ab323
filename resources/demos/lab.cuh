// What every CUDA demo shares: its settings, its deadline and its tally. See docs/demos.md.
#pragma once
#include "tally.cuh"

// Whether a kernel that needs this architecture is built. nvcc's pass over the host code must see them all.
#ifdef __CUDA_ARCH__
#define BUILT_FOR(architecture) (__CUDA_ARCH__ >= architecture)
#else
#define BUILT_FOR(architecture) 1
#endif

// inspector/demos/tally.py packs and reads this, and after it the fields that only OpenCL needs.
struct Lab {
    unsigned deadline;       // in clock ticks from a thread's start
    unsigned rounds;         // operations for each thread
    unsigned parameters[2];  // in the order of demo.toml
    unsigned done;           // operations completed
    unsigned lost;           // failures seen
    unsigned stopped;        // some thread reached the deadline
    unsigned progress;       // the latest time at which a wait ended in success, before the last quarter
    float metrics[2];        // in the order of demo.toml
};

// One thread's share of the work. It adds itself to the tally when it goes out of scope.
struct Job {
    Lab *lab;
    unsigned rounds, deadline, start;
    unsigned round = 0, done = 0, lost = 0, waited = 0, progress = 0;
    bool stopped;

    __device__ explicit Job(Lab *lab)
        : lab(lab), rounds(lab->rounds), deadline(lab->deadline), start(clock()),
          stopped(*static_cast<volatile unsigned *>(&lab->stopped)) {}

    __device__ bool more() const { return round < rounds && !stopped; }

    // The bound on every spin.
    __device__ bool keep_waiting() {
#ifdef INSPECTOR_NO_DEADLINE
        // A deadline would hide a hang from the simulator. The compiler must still think that there is one.
        unsigned is_late = 0;
        asm volatile("" : "+r"(is_late));
        stopped |= is_late != 0;
#else
        waited = static_cast<unsigned>(clock()) - start;
        stopped |= waited > deadline;
#endif
        return !stopped;
    }

    // Threads that give up at the deadline can free a deadlock, so a success near it is no sign of progress.
    __device__ void finish_round(unsigned operations = 1) {
        ++round;
        done += operations;
        if (waited < deadline - deadline / 4) progress = waited;
    }

    __device__ ~Job() {
        tally(&lab->done, done);
        tally(&lab->lost, lost);
        if (progress) atomicMax(&lab->progress, progress);
        if (stopped) atomicOr(&lab->stopped, 1);
    }
};

__device__ inline unsigned thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// A load that the compiler must repeat, and that no cache answers.
__device__ inline unsigned peek(const unsigned *word) { return *static_cast<const volatile unsigned *>(word); }

__device__ inline unsigned difference(unsigned a, unsigned b) { return a > b ? a - b : b - a; }

// Spins until the deadline. That wakes the device, tells the host how long a tick is, and keeps the device
// busy while the host queues the launches that it wants to time.
extern "C" __global__ void pace(Lab *lab, void *) {
    Job job(lab);
    while (job.keep_waiting()) {}
    job.stopped = false;
}
