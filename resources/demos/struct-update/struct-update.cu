// Threads update a struct whose `sum` must always be three times its `count`.
#include "lab.cuh"
#include "inspector_lock.cuh"

typedef unsigned long long Wide;

struct __align__(8) Pair { unsigned count, sum; };
struct __align__(16) WidePair { Wide count, sum; };

struct Memory {
    WidePair wide;
    Pair pair;
    __align__(128) inspector::Lock lock;
};

// Broken on purpose: each field is right, but the two are not updated together.
extern "C" __global__ void field_by_field(Lab *lab, Memory *memory) {
    for (Job job(lab); job.more(); job.finish_round()) {
        const unsigned count = atomicAdd(&memory->pair.count, 1);
        const unsigned sum = atomicAdd(&memory->pair.sum, 3);
        job.lost += sum != 3 * count;
    }
}

extern "C" __global__ void lock(Lab *lab, Memory *memory) {
    Job job(lab);
    const auto update = [&] {
        const Pair old = memory->pair;
        job.lost += old.sum != 3 * old.count;
        memory->pair = Pair{old.count + 1, old.sum + 3};
    };
    while (job.more() && memory->lock.run(update, [&] { return job.keep_waiting(); })) job.finish_round();
}

extern "C" __global__ void packed_64(Lab *lab, Memory *memory) {
    Wide *packed = reinterpret_cast<Wide *>(&memory->pair);
    Wide guess = 0;
    for (Job job(lab); job.more();) {
        const unsigned count = guess, sum = guess >> 32;
        const Wide wanted = static_cast<Wide>(sum + 3) << 32 | (count + 1);
        const Wide seen = atomicCAS(packed, guess, wanted);
        job.lost += sum != 3 * count;
        if (seen == guess) job.finish_round();
        else job.keep_waiting();
        guess = seen == guess ? wanted : seen;
    }
}

#if BUILT_FOR(900)
extern "C" __global__ void packed_128(Lab *lab, Memory *memory) {
    WidePair guess = {0, 0};
    for (Job job(lab); job.more();) {
        const WidePair wanted = {guess.count + 1, guess.sum + 3};
        const WidePair seen = atomicCAS(&memory->wide, guess, wanted);
        const bool swapped = seen.count == guess.count && seen.sum == guess.sum;
        job.lost += seen.sum != 3 * seen.count;
        if (swapped) job.finish_round();
        else job.keep_waiting();
        guess = swapped ? wanted : seen;
    }
}
#endif

extern "C" __global__ void verify(Lab *lab, Memory *memory) {
    lab->lost += difference(lab->done, memory->pair.count + memory->wide.count);
}
