// Checked for sm_80. A line that must get a warning says so; every other line must get none.
#include <cuda/atomic>
#include <cuda/semaphore>

struct Account { int latch; float balance; int moves; };

struct Mutex {
    int *word;
    __device__ void enter() { while (atomicCAS(word, 0, 1) != 0) {} __threadfence(); }
    __device__ void leave() { __threadfence(); atomicExch(word, 0); }
};

struct Textbook {
    int *word;
    __device__ void enter();
    __device__ void leave();
};
__device__ void Textbook::enter() { while (atomicCAS(word, 0, 1) != 0); }  // <- lock-without-fence
__device__ void Textbook::leave() { atomicExch(this->word, 0); }  // <- unlock-without-fence

struct Held {
    Mutex &mutex;
    __device__ explicit Held(Mutex &m) : mutex(m) { mutex.enter(); }
    __device__ ~Held() { mutex.leave(); }
};

__global__ void by_methods(Mutex mutex, float *sum) { mutex.enter(); *sum += threadIdx.x; mutex.leave(); }
__global__ void by_textbook(Textbook mutex, float *sum) { mutex.enter(); *sum += threadIdx.x; mutex.leave(); }

__global__ void by_destructor(Mutex mutex, int *stock) {
    Held held(mutex);
    if (*stock == 0) return;
    *stock -= threadIdx.x;
}

__global__ void method_leaks(Mutex mutex, int *stock) {
    mutex.enter();
    if (*stock == 0)
        return;  // <- lock-not-released
    *stock -= threadIdx.x;
    mutex.leave();
}

#define GRAB(p) do { while (atomicExch((p), 1u)) {} } while (0)
#define DROP(p) atomicExch((p), 0u)

__global__ void by_macros(unsigned *gate, int *log) {
    GRAB(gate);  // <- lock-without-fence
    log[log[0]++] = threadIdx.x;
    DROP(gate);  // <- unlock-without-fence
}

__global__ void by_macros_fenced(unsigned *gate, int *log) {
    GRAB(gate);
    __threadfence();
    log[log[0]++] = threadIdx.x;
    __threadfence();
    DROP(gate);
}

__device__ bool try_take(int *latch) {
    if (atomicCAS(latch, 0, 1) != 0) return false;
    __threadfence();
    return true;
}
__device__ void give_back(int *latch) { __threadfence(); *(volatile int *)latch = 0; }

__global__ void transfer(Account *accounts, const int2 *moves, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        Account &from = accounts[moves[i].x], &to = accounts[moves[i].y];
        bool done = false;
        while (!done) {
            if (try_take(&from.latch)) {
                if (try_take(&to.latch)) {
                    from.balance -= 1; to.balance += 1;
                    done = true;
                    give_back(&to.latch);
                }
                give_back(&from.latch);
            }
        }
    }
}

__global__ void transfer_keeps_first(Account *accounts, const int2 *moves) {
    Account &from = accounts[moves[threadIdx.x].x], &to = accounts[moves[threadIdx.x].y];
    for (;;) {
        if (!try_take(&from.latch)) continue;
        if (!try_take(&to.latch))
            continue;  // <- lock-not-released
        from.balance -= 1; to.balance += 1;
        give_back(&to.latch);
        give_back(&from.latch);
        break;
    }
}

__global__ void skips_by_continue(Account *accounts, const int *who, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        Account *a = accounts + who[i];
        while (!try_take(&a->latch)) {}
        if (a->balance < 0)
            continue;  // <- lock-not-released
        a->moves++;
        give_back(&a->latch);
    }
}

__global__ void leaves_by_break(Account *accounts, int n) {
    for (int i = 0; i < n; ++i) {
        while (!try_take(&accounts[i].latch)) {}
        if (accounts[i].moves < 4) {
            accounts[i].moves += threadIdx.x;
            break;  // <- lock-not-released
        }
        give_back(&accounts[i].latch);
    }
}

__global__ void releases_in_one_branch(Account *a, float least) {
    while (!try_take(&a->latch)) {}
    if (a->balance > least) {  // <- lock-not-released
        a->balance -= threadIdx.x;
        give_back(&a->latch);
    }
}

__global__ void releases_in_both_branches(Account *a, float least) {
    while (!try_take(&a->latch)) {}
    if (a->balance > least) { a->balance -= threadIdx.x; give_back(&a->latch); return; }
    a->moves++;
    give_back(&a->latch);
}

__global__ void cleans_up_by_goto(Account *a, float least) {
    while (!try_take(&a->latch)) {}
    if (a->balance < least) goto out;
    a->balance -= threadIdx.x;
out:
    give_back(&a->latch);
}

__global__ void retries_by_goto(Account *a) {
again:
    if (atomicCAS(&a->latch, 0, 1)) goto again;  // <- lock-without-fence
    a->balance -= threadIdx.x;
    give_back(&a->latch);
}

__global__ void gives_up(Account *a, int *failed) {
    bool mine = false;
    for (int tries = 0; tries < 1000 && !mine; ++tries) mine = try_take(&a->latch);
    if (!mine) { failed[threadIdx.x] = 1; return; }
    a->moves++;
    give_back(&a->latch);
}

__global__ void gives_up_by_count(Account *a) {
    int tries = 0;
    while (atomicCAS(&a->latch, 0, 1) != 0)
        if (++tries == 1000) return;
    __threadfence();
    a->moves += threadIdx.x;
    give_back(&a->latch);
}

__global__ void gives_up_by_bound(Account *a) {
    int tries;
    for (tries = 0; tries < 1000; ++tries)
        if (try_take(&a->latch)) break;
    if (tries == 1000) return;
    a->moves += threadIdx.x;
    give_back(&a->latch);
}

__global__ void never_released(Account *a) {
    while (atomicCAS(&a->latch, 0, 1) != 0) {}  // <- lock-not-released
    __threadfence();
    a->moves += threadIdx.x;
}

__global__ void block_fence_is_too_narrow(Account *a) {
    int old;
    do { old = atomicCAS(&a->latch, 0, 1); } while (old == 1);  // <- lock-without-fence
    __threadfence_block();
    a->moves += blockIdx.x;
    __threadfence_block();
    atomicExch(&a->latch, 0);  // <- unlock-without-fence
}

__global__ void fence_after_release(Account *a) {
    while (!try_take(&a->latch)) {}
    a->moves += blockIdx.x;
    atomicExch(&a->latch, 0);  // <- unlock-without-fence
    __threadfence();
}

__global__ void fence_on_one_path(Account *a) {
    while (!try_take(&a->latch)) {}
    if (a->balance > 0) { a->moves += blockIdx.x; __threadfence(); } else a->balance = 0;
    atomicAnd(&a->latch, 0);  // <- unlock-without-fence
}

__global__ void own_result_after_fence(Account *a, int *seen) {
    while (!try_take(&a->latch)) {}
    int moves = a->moves++;
    __threadfence();
    seen[blockIdx.x * blockDim.x + threadIdx.x] = moves;
    atomicExch(&a->latch, 0);
}

__global__ void in_shared_memory(int *out) {
    __shared__ int latch, total;
    if (threadIdx.x == 0) latch = total = 0;
    __syncthreads();
    while (atomicCAS(&latch, 0, 1)) {}
    __threadfence_block();
    total += threadIdx.x;
    __threadfence_block();
    atomicExch(&latch, 0);
    __syncthreads();
    out[blockIdx.x] = total;
}

__global__ void test_then_set(volatile int *latch, int *total) {
    do { while (*latch) __nanosleep(32); } while (atomicExch((int *)latch, 1));
    __threadfence();
    *total += threadIdx.x;
    __threadfence();
    *latch = 0;
}

struct Queue { unsigned next, serving; };
__global__ void by_ticket(Queue *q, int *total) {
    unsigned mine = atomicAdd(&q->next, 1);
    while (*(volatile unsigned *)&q->serving != mine) {}
    __threadfence();
    *total += blockIdx.x;
    __threadfence();
    atomicAdd(&q->serving, 1);
}

__global__ void by_ticket_unfenced(Queue *q, int *total) {
    unsigned mine = atomicAdd(&q->next, 1);
    while (atomicAdd(&q->serving, 0) != mine) {}  // <- lock-without-fence
    *total += blockIdx.x;
    atomicAdd(&q->serving, 1);  // <- unlock-without-fence
}

using Word = cuda::atomic<int, cuda::thread_scope_device>;
__global__ void libcu_ordered(Word *word, int *total) {
    int free = 0;
    while (!word->compare_exchange_weak(free, 1, cuda::memory_order_acquire, cuda::memory_order_relaxed)) free = 0;
    *total += blockIdx.x;
    word->store(0, cuda::memory_order_release);
}

__global__ void libcu_by_default(Word &word, int *total) {
    while (word.exchange(1)) {}
    *total += blockIdx.x;
    word = 0;
}

__global__ void libcu_relaxed(int *latch, int *total) {
    cuda::atomic_ref<int, cuda::thread_scope_device> word(*latch);
    while (word.exchange(1, cuda::std::memory_order_relaxed) == 1) {}  // <- lock-without-fence
    *total += blockIdx.x;
    word.store(0, cuda::std::memory_order_relaxed);  // <- unlock-without-fence
}

__global__ void libcu_fences(int *latch, int *total) {
    auto word = cuda::atomic_ref<int, cuda::thread_scope_device>{*latch};
    while (word.exchange(1, cuda::memory_order_relaxed) == 1) {}
    cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
    *total += blockIdx.x;
    cuda::atomic_thread_fence(cuda::memory_order_release, cuda::thread_scope_device);
    word.store(0, cuda::memory_order_relaxed);
}

__global__ void libcu_narrow_scope(int *latch, int *total) {
    cuda::atomic_ref<int, cuda::thread_scope_block> word(*latch);
    while (word.exchange(1, cuda::memory_order_acquire)) {}  // <- lock-without-fence atomic-scope
    *total += blockIdx.x;
    word.store(0, cuda::memory_order_release);  // <- unlock-without-fence
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> turnstile(1);
__global__ void by_semaphore(int *total) {
    turnstile.acquire();
    if (*total > 100)
        return;  // <- lock-not-released
    *total += threadIdx.x;
    turnstile.release();
}

template <class Work> __device__ void exclusively(Mutex mutex, Work work) { mutex.enter(); work(); mutex.leave(); }
__global__ void by_lambda(Mutex mutex, int *total) { exclusively(mutex, [&] { *total += threadIdx.x; }); }

__device__ void regroup() { __syncthreads(); }
__global__ void barrier_in_helper(Mutex mutex, float *canvas) {
    mutex.enter();
    canvas[threadIdx.x] += blockIdx.x;
    regroup();  // <- barrier-while-locked
    mutex.leave();
}

__global__ void barrier_with_warp_leaders(Mutex mutex, float *canvas) {
    if (threadIdx.x % 32 == 0) mutex.enter();
    __syncthreads();  // <- barrier-while-locked
    canvas[threadIdx.x] += blockIdx.x;
    __syncthreads();
    if (threadIdx.x % 32 == 0) mutex.leave();
}

__global__ void leader_holds_for_block(Mutex mutex, float *canvas) {
    const bool leader = threadIdx.x == 0 && threadIdx.y == 0;
    if (leader) mutex.enter();
    __syncthreads();
    canvas[threadIdx.y * blockDim.x + threadIdx.x] += blockIdx.x;
    __syncthreads();
    if (leader) mutex.leave();
}

__global__ void barrier_inside_attempt(int *latch, float *total) {
    for (bool done = false; !done;)
        if (try_take(latch)) {
            *total += threadIdx.x;
            __syncthreads();  // <- barrier-while-locked
            give_back(latch);
            done = true;
        }
}

__global__ void insert_is_no_lock(int *keys, int *values, const int *in, unsigned mask) {
    int key = in[threadIdx.x];
    for (unsigned slot = key & mask;; slot = (slot + 1) & mask) {
        int old = atomicCAS(&keys[slot], -1, key);
        if (old == -1 || old == key) { values[slot] = threadIdx.x; return; }
    }
}

__global__ void claim_is_no_lock(int *claimed, int *owner, int *load, const int *want) {
    int job = want[threadIdx.x];
    if (atomicExch(&claimed[job], 1) == 0) { owner[job] = threadIdx.x; load[job] += 1; }
}

__global__ void bit_lock(unsigned *bits, int *cells, const int *where) {
    int cell = where[threadIdx.x];
    unsigned bit = 1u << (cell % 32);
    while (atomicOr(&bits[cell / 32], bit) & bit) {}  // <- lock-without-fence
    cells[cell] += 1;
    __threadfence();
    atomicAnd(&bits[cell / 32], ~bit);
}

enum State { Free = 7, Busy };
__global__ void named_states(int *state, int *total) {
    while (true) {
        if (atomicCAS(state, Free, Busy) == Free) break;  // <- lock-without-fence
    }
    *total += threadIdx.x;
    asm volatile("membar.gl;");
    atomicCAS(state, Busy, Free);
}

__global__ void owner_in_lock(int *owner, int *total) {
    int me = blockIdx.x * blockDim.x + threadIdx.x;
    while (atomicCAS(owner, -1, me) != -1) {}
    __threadfence();
    *total += me;
    atomicExch(owner, -1);  // <- unlock-without-fence
}
