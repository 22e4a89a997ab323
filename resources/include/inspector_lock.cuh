// inspector_lock.cuh: a device-wide lock for CUDA. From Kernel Inspector, under the MIT licence.
// It needs C++11 and no other header, and builds with nvcc and NVRTC.
//
//     __device__ inspector::Lock lock;       // or an array from cudaMalloc, set to zero
//
//     lock.run([&] { *total += mine; });     // from any thread, in any branch
//
//     // The same from every thread of a block at once, and faster:
//     lock.run_block(total, mine, [](float *total, float &mine) { *total += mine; });
//
// A lock lives in global memory, serves one process, and is free when it is all zeros. The data that it guards
// needs no `volatile` and no fence. A section must not wait for another thread (no __syncthreads, no warp
// intrinsic) or take its own lock again. It may take other locks with `run`, if all threads take them in one
// order. From sm_70, a kernel that calls `run` has 128 bytes more of shared memory.
//
// WHY IT IS FAST. Handing a lock to another multiprocessor takes ten times as long as a short section. So
// the threads of a warp that want the same lock take it once between them, and whole warps of one block line
// up and pass it on through shared memory. The others join a queue, in which only the first few try again.
// The rest sleep, and keep out of the holder's way. A block that held the lock last keeps its L1 cache.
//
// Like cuda::binary_semaphore it is not fair: a thread that finds the lock free takes it, ahead of the queue.
//
// WHY IT IS CORRECT, in the terms of the PTX memory model.
//
// 1. One holder. Only an atomic that finds the low bit of `state` clear, and sets it, takes the lock. Only the
//    holder clears it. The queue decides who tries when, and has no part in safety.
// 2. Order between holders. That store is a release at gpu scope. The atomic that reads it is an acquire, or is
//    followed by an acquire fence whose scope holds both threads. So the release synchronises with it.
// 3. Order inside a warp. A __syncwarp over the group comes after the leader's acquire, and after each
//    lane's section. It orders memory among its lanes, and causality order is transitive. So the acquire
//    precedes every section, each section precedes the next, and the last precedes the release.
// 4. The line. `last_in_line` is non-zero only while the lock is held, and names the holder's block. A warp of
//    that block swaps itself in, so each has one follower at most. It offers its baton with a release, which
//    the follower acquires. Only the warp that swaps itself out again releases the lock, after 64 at most.
// 5. Divergence. The group is drawn from __activemask, so it names only lanes that are executing this very
//    call, and all of them reach each of its __syncwarps. Nothing depends on which lanes those are: one that
//    comes later, or wants another lock, takes its lock by itself. Lanes that want different locks never wait
//    for each other, because from sm_70 one of them may have come from a section, and hold the other's lock.
// 6. Progress. `left` counts the waiters that have left the queue, so it has reached the lowest ticket still
//    in it, whose owner therefore tries the lock. Only running threads hold locks and tickets, and from sm_70
//    a running thread is sure to be scheduled again. Before sm_70 a waiting lane can starve a holder in its
//    own warp, so there the lanes go one by one, and no warp ever has two that want the lock. A lane's turn
//    ends before the warp reconverges, so no other lane can join it in a call that its section makes.
// 7. `run_block`. One thread takes the lock and runs every section, so 1, 2 and 6 apply as they stand. A
//    __syncthreads on each side orders the other threads' values, and their earlier and later accesses.
#ifndef INSPECTOR_LOCK_CUH
#define INSPECTOR_LOCK_CUH

#if __CUDA_ARCH__ >= 700
#define INSPECTOR_LOCK_GROUPS
// An acquire empties the multiprocessor's L1 cache, under the feet of a holder that runs there. Where PTX
// has an acquire fence, tries are relaxed and only the one that succeeds is followed by it.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208 && \
    !defined(INSPECTOR_LOCK_NO_ACQUIRE_FENCE)
#define INSPECTOR_LOCK_TRY ".relaxed"
#define INSPECTOR_LOCK_FENCE(scope) "fence.acquire." scope ";"
#else
#define INSPECTOR_LOCK_TRY ".acquire"
#define INSPECTOR_LOCK_FENCE(scope) ""
#endif
#endif

namespace inspector {
namespace detail {

typedef unsigned long long Word;

__device__ __forceinline__ bool is_held(Word state) { return static_cast<unsigned>(state) & 1; }

__device__ __forceinline__ unsigned thread_in_block() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ unsigned threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }

#ifdef INSPECTOR_LOCK_GROUPS
// Tells this block from all others. The golden ratio keeps the launches of a process far apart, so those that
// run at the same time differ too. The low 12 bits are zero.
__device__ __forceinline__ Word block_name() {
    Word launch;
    asm("mov.u64 %0, %%gridid;" : "=l"(launch));
    const Word block = (static_cast<Word>(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    return launch * 0x9E3779B97F4A7000ull + (block << 12);
}

// Gives the state as it was.
__device__ __forceinline__ Word try_take(Word *state) {
    Word former;
    asm volatile("atom" INSPECTOR_LOCK_TRY ".gpu.global.or.b64 %0, [%1], 1;"
                 : "=l"(former) : "l"(__cvta_generic_to_global(state)) : "memory");
    return former;
}

__device__ __forceinline__ void acquire_fence(Word last_holder) {
    if (last_holder == block_name()) asm volatile(INSPECTOR_LOCK_FENCE("cta") ::: "memory");
    else asm volatile(INSPECTOR_LOCK_FENCE("gpu") ::: "memory");
}

__device__ __forceinline__ void release(Word *state) {
    asm volatile("st.release.gpu.global.u64 [%0], %1;"
                 :: "l"(__cvta_generic_to_global(state)), "l"(block_name()) : "memory");
}

// The end of the line is only ever changed by one block at a time, which orders it with this fence.
__device__ __forceinline__ void block_fence() { asm volatile("fence.acq_rel.cta;" ::: "memory"); }

__device__ __forceinline__ Word look(Word *word) {
    Word value;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                 : "=l"(value) : "l"(__cvta_generic_to_global(word)) : "memory");
    return value;
}

__device__ __forceinline__ void put(Word *word, Word value) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;"
                 :: "l"(__cvta_generic_to_global(word)), "l"(value) : "memory");
}

__device__ __forceinline__ Word swap_if(Word *word, Word expected, Word wanted) {
    Word former;
    asm volatile("atom.relaxed.gpu.global.cas.b64 %0, [%1], %2, %3;"
                 : "=l"(former) : "l"(__cvta_generic_to_global(word)), "l"(expected), "l"(wanted) : "memory");
    return former;
}

// A warp clears its own baton before it joins a line, so shared memory needs no setting up.
__device__ __forceinline__ unsigned baton_of(unsigned warp) {
    __shared__ unsigned batons[32];
    return static_cast<unsigned>(__cvta_generic_to_shared(batons + warp));
}

__device__ __forceinline__ void offer(unsigned baton) {
    asm volatile("st.release.cta.shared.u32 [%0], 1;" :: "r"(baton) : "memory");
}

__device__ __forceinline__ void clear(unsigned baton) {
    asm volatile("st.relaxed.cta.shared.u32 [%0], 0;" :: "r"(baton) : "memory");
}

__device__ __forceinline__ bool is_offered(unsigned baton) {
    unsigned value;
    asm volatile("ld.acquire.cta.shared.u32 %0, [%1];" : "=r"(value) : "r"(baton) : "memory");
    return value;
}

// The queue's counters order nothing, so these are relaxed.
__device__ __forceinline__ unsigned count_and_fetch(unsigned *counter) {
    unsigned former;
    asm volatile("atom.relaxed.gpu.global.add.u32 %0, [%1], 1;"
                 : "=r"(former) : "l"(__cvta_generic_to_global(counter)) : "memory");
    return former;
}

__device__ __forceinline__ void count(unsigned *counter) {
    asm volatile("red.relaxed.gpu.global.add.u32 [%0], 1;" :: "l"(__cvta_generic_to_global(counter)) : "memory");
}

__device__ __forceinline__ unsigned look(unsigned *counter) {
    unsigned value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];"
                 : "=r"(value) : "l"(__cvta_generic_to_global(counter)) : "memory");
    return value;
}

__device__ __forceinline__ void sleep(unsigned nanoseconds) { __nanosleep(nanoseconds); }

// The lanes of `active` that will take the lock together: those that pass the same address, or none.
__device__ __forceinline__ unsigned lanes_sharing(unsigned active, const void *address) {
    const unsigned long long bits = reinterpret_cast<unsigned long long>(address);
#if __CUDA_ARCH__ >= 800
    // A match is slow where most addresses differ, and has little to find. A hash tells that sooner.
    const unsigned hashes = __reduce_or_sync(active, 1u << (static_cast<unsigned>(bits) * 0x9E3779B1u >> 27));
    if (2 * __popc(hashes) > __popc(active)) return 0;
#endif
    return __match_any_sync(active, bits);
}
#else
__device__ __forceinline__ Word try_take(Word *state) { return atomicExch(state, 1ull); }
__device__ __forceinline__ void acquire_fence(Word) { __threadfence(); }
__device__ __forceinline__ void release(Word *state) { __threadfence(); atomicExch(state, 0ull); }
__device__ __forceinline__ unsigned count_and_fetch(unsigned *counter) { return atomicAdd(counter, 1u); }
__device__ __forceinline__ void count(unsigned *counter) { atomicAdd(counter, 1u); }
__device__ __forceinline__ unsigned look(unsigned *counter) { return *static_cast<volatile unsigned *>(counter); }
__device__ __forceinline__ void sleep(unsigned) {}
#endif

__device__ __forceinline__ unsigned lanes_below() {
    unsigned mask;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(mask));
    return mask;
}

struct Endless {
    __device__ __forceinline__ bool operator()() const { return true; }
};

// Whether the group's leader got the lock. One that never gives up needs no vote.
__device__ __forceinline__ bool leader_holds(unsigned, bool, const Endless &) { return true; }

template <class Patience>
__device__ __forceinline__ bool leader_holds(unsigned group, bool holds, const Patience &) {
    return __any_sync(group, holds);
}

// Values are fetched several at a time, so that shared memory's latency is paid once for them all.
template <class Target, class Value, class Section>
__device__ __forceinline__ void run_each(Target &target, Value *values, unsigned count, Section &section) {
    const unsigned batch = sizeof(Value) <= 16 ? 8 : 1;
    unsigned next = 0;
#pragma unroll 1
    for (; next + batch <= count; next += batch) {
        struct Batch { Value values[batch]; };
        Batch some = *reinterpret_cast<Batch *>(values + next);
#pragma unroll
        for (unsigned i = 0; i < batch; ++i) section(target, some.values[i]);
        *reinterpret_cast<Batch *>(values + next) = some;
    }
#pragma unroll 1
    for (; next < count; ++next) section(target, values[next]);
}

}  // namespace detail

struct Lock {
    // The low bit is set while the lock is held. From sm_70 the rest names the block that held it last.
    detail::Word state;
    // Zero, or the holder's block, plus 32 for each warp that has lined up, plus the number of the last one.
    detail::Word last_in_line;
    // The queue: how many waiters have ever joined it, and how many have left. Both may wrap around.
    unsigned joined, left;

    // Runs `section()` on the calling thread, under the lock.
    //
    // `keep_waiting()` can bound the wait. Once it returns false the call returns false, with the section not
    // run. One lane asks it for all that wait together, and it is not asked in the line of the holder's block.
    template <class Section, class Patience = detail::Endless>
    __device__ __forceinline__ bool run(Section &&section, Patience keep_waiting = Patience()) {
        const unsigned active = __activemask();
#ifdef INSPECTOR_LOCK_GROUPS
        if (active & (active - 1)) {
            const unsigned group = detail::lanes_sharing(active, this);
            // A __syncwarp is far cheaper when its mask is a constant.
            if (group == ~0u) return run_whole_warp(section, keep_waiting);
            if (group & (group - 1)) return run_together(group, section, keep_waiting);
        }
        return run_alone(section, keep_waiting);
#else
        const unsigned rank = __popc(active & detail::lanes_below());
        bool ran = false;
#pragma unroll 1
        for (unsigned turn = 0, turns = __popc(active); turn < turns; ++turn) {
            // Hidden from the compiler, which could otherwise lift the call out of the loop.
            unsigned whose = turn;
            asm volatile("" : "+r"(whose) :: "memory");
            if (whose == rank) ran = run_alone(section, keep_waiting);
        }
        return ran;
#endif
    }

    // Runs `section(target, value)` under the lock once for each thread's `value`, and returns that value
    // as the section left it. Like __syncthreads, all threads of the block must call it together, and they
    // must pass the same lock and target.
    //
    // One thread runs the sections for the others. So a section captures nothing, does not read threadIdx,
    // and is given no pointer to a thread's own variables: all that differs between threads goes in `value`,
    // which is plain data. It takes 256 * sizeof(Value) bytes of shared memory.
    template <class Target, class Value, class Section, class Patience = detail::Endless>
    __device__ __forceinline__ Value run_block(Target target, Value value, Section section,
                                               Patience keep_waiting = Patience()) {
        static_assert(__is_empty(Section), "Another thread runs this section: use a lambda that captures nothing.");
        const unsigned capacity = 256;
        __shared__ __align__(16) unsigned char storage[capacity * sizeof(Value)];
        static_assert(alignof(Value) <= 16, "The value needs more alignment than its shared memory has.");
        Value *const values = reinterpret_cast<Value *>(storage);
        const unsigned thread = detail::thread_in_block(), threads = detail::threads_in_block();
        if (threads == 1) {
            auto one = [&] { section(target, value); };
            run_alone(one, keep_waiting);
            return value;
        }
        for (unsigned first = 0; first < threads; first += capacity) {
            const unsigned slot = thread - first;  // wraps around for the threads that have had their turn
            if (slot < capacity) values[slot] = value;
            __syncthreads();
            if (thread == 0) {
                const unsigned count = threads - first < capacity ? threads - first : capacity;
                auto all = [&] { detail::run_each(target, values, count, section); };
                run_alone(all, keep_waiting);
            }
            __syncthreads();
            if (slot < capacity) value = values[slot];
            if (threads > capacity) __syncthreads();  // another thread writes this slot next
        }
        return value;
    }

private:
    // With several at the front of the queue, one is already trying when the lock comes free.
    static const int FRONT = 4;

#ifdef INSPECTOR_LOCK_GROUPS
    // The first lane waits for the lock and the last passes it on, each within its own turn.
    template <class Section, class Patience>
    __device__ __forceinline__ bool run_whole_warp(Section &section, Patience &keep_waiting) {
        const unsigned lane = __popc(detail::lanes_below()), warp = detail::thread_in_block() / 32;
        const bool has_line = detail::threads_in_block() >= 64;
        int before = -1;
        if (lane == 0) before = has_line ? join_line(warp, keep_waiting) : acquire(keep_waiting) - 1;
        before = __shfl_sync(~0u, before, 0);
        if (before < 0) return false;
        const unsigned own = detail::baton_of(warp), awaited = detail::baton_of(before % 32);
        if (lane == 0) {
            if (before) {
                while (!detail::is_offered(awaited)) {}
                detail::clear(awaited);
            }
            section();
        }
        __syncwarp();
        // Whose turn is next is worked out a turn ahead, off the critical path. The empty asm keeps it there.
        unsigned to_go = lane - 1, is_next = to_go == 0;
        for (unsigned turn = 1; turn < 31; ++turn) {
            const unsigned is_mine = is_next;
            is_next = --to_go == 0;
            asm volatile("" : "+r"(is_next));
            if (is_mine) section();
            __syncwarp();
        }
        if (lane == 31) {
            section();
            detail::offer(own);
            const detail::Word mine = detail::block_name() + (before & ~31) + 32 + warp;
            if (!has_line || detail::swap_if(&last_in_line, mine, 0) == mine) detail::release(&state);
            else while (detail::is_offered(own)) {}  // The baton is not used again until the follower has it.
        }
        __syncwarp();
        return true;
    }

    // Gives the low bits of `last_in_line` as it found them: 0 where it took the lock, and -1 where it gave up.
    template <class Patience>
    __device__ __forceinline__ int join_line(unsigned warp, Patience &keep_waiting) {
        const unsigned longest = 64;
        const detail::Word name = detail::block_name();
        detail::clear(detail::baton_of(warp));
        detail::block_fence();
        detail::Word former = detail::try_take(&state);
        if (detail::is_held(former)) {
            const unsigned ticket = detail::count_and_fetch(&joined);
            int before = -1;
            do {
                const int ahead = ticket - detail::look(&left);
                detail::Word last = detail::look(&last_in_line);
                while (before < 0 && last - name - 32 < 32 * (longest - 1)) {
                    const detail::Word expected = last;
                    last = detail::swap_if(&last_in_line, expected, (expected & ~31ull) + 32 + warp);
                    if (last == expected) before = last - name;
                }
                if (before >= 0) break;
                // A sleep is shorter than a warp's turns, or its block could come and go unnoticed.
                if (ahead < FRONT) former = detail::try_take(&state);
                else if (ahead > FRONT) detail::sleep(min(256 * (ahead - FRONT), 1024 + ahead / 4));
            } while (detail::is_held(former) && keep_waiting());
            detail::count(&left);
            detail::block_fence();
            if (detail::is_held(former)) return before;
        }
        detail::acquire_fence(former);
        detail::put(&last_in_line, name + 32 + warp);
        return 0;
    }

    template <class Section, class Patience>
    __device__ __forceinline__ bool run_together(unsigned group, Section &section, Patience &keep_waiting) {
        const unsigned rank = __popc(group & detail::lanes_below());
        const bool holds = rank == 0 && acquire(keep_waiting);
        __syncwarp(group);
        if (!detail::leader_holds(group, holds, keep_waiting)) return false;
        unsigned turn = 0;
#pragma unroll 1
        do {
            if (turn == rank) section();
            __syncwarp(group);
        } while (++turn < static_cast<unsigned>(__popc(group)));
        if (rank == 0) detail::release(&state);
        return true;
    }

    template <class Patience>
    __device__ __forceinline__ bool acquire(Patience &keep_waiting) {
        detail::Word former = detail::try_take(&state);
        if (detail::is_held(former)) {
            wait_for_front(keep_waiting);
            while (detail::is_held(former = detail::try_take(&state)) && keep_waiting()) {}
            detail::count(&left);
            if (detail::is_held(former)) return false;
        }
        detail::acquire_fence(former);
        return true;
    }
#endif

    // A lane that gets its lock runs its section at once, and does not hold it while its neighbours wait for
    // theirs. Most such locks have few takers, so it queues only after some tries.
    template <class Section, class Patience>
    __device__ __forceinline__ bool run_alone(Section &section, Patience &keep_waiting) {
        const unsigned tries_before_queue = 8;
        if (try_to_run(section, false)) return true;
        unsigned ran = 0, tries = 0;
#pragma unroll 1
        while (!ran && keep_waiting()) {
            if (tries < tries_before_queue) {
                if (++tries < tries_before_queue) detail::sleep(1000);
                else wait_for_front(keep_waiting);
            }
            ran = try_to_run(section, tries == tries_before_queue);
            asm volatile("" : "+r"(ran) :: "memory");  // This keeps the section inside the loop.
        }
        if (!ran && tries == tries_before_queue) detail::count(&left);
        return ran;
    }

    template <class Section>
    __device__ __forceinline__ bool try_to_run(Section &section, bool is_queued) {
        const detail::Word former = detail::try_take(&state);
        if (detail::is_held(former)) return false;
        if (is_queued) detail::count(&left);
        detail::acquire_fence(former);
        section();
        detail::release(&state);
        return true;
    }

    template <class Patience>
    __device__ __forceinline__ void wait_for_front(Patience &keep_waiting) {
        const unsigned ticket = detail::count_and_fetch(&joined);
        for (int ahead; (ahead = ticket - detail::look(&left)) >= FRONT && keep_waiting();) {
            // No hand-over takes under 512 ns, and a sleep may last twice as long as was asked.
            if (ahead > FRONT) detail::sleep(256 * (ahead < 2048 ? ahead - FRONT : 2048));
        }
    }
};

}  // namespace inspector

#undef INSPECTOR_LOCK_GROUPS
#undef INSPECTOR_LOCK_TRY
#undef INSPECTOR_LOCK_FENCE
#endif
