// Checked for sm_61.
struct Gate {
    int word;
    __device__ bool attempt() { return atomicCAS(&word, 0, 1) == 0; }
    __device__ void enter() { while (!attempt()) {} __threadfence(); }
    __device__ void leave() { __threadfence(); atomicExch(&word, 0); }
};
#define ONCE(p, work) { __threadfence(); work; __threadfence(); atomicExch(p, 0); }

__global__ void plain(int *p, int *total) {
    while (atomicCAS(p, 0, 1) != 0) {}  // <- lockstep-deadlock
    __threadfence();
    *total += threadIdx.x;
    __threadfence();
    atomicExch(p, 0);
}

__global__ void with_break(int *p, int *total) {
    for (;;)
        if (!atomicExch(p, 1)) break;  // <- lockstep-deadlock
    ONCE(p, *total += threadIdx.x)
}

__global__ void with_flag(int *p, int *total) {
    bool mine = false;
    do { mine = atomicCAS(p, 0, 1) == 0; } while (!mine);  // <- lockstep-deadlock
    ONCE(p, *total += threadIdx.x)
}

__global__ void in_buckets(int *locks, int *counts, const int *keys, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n || keys[i] == 0) return;
    int *p = &locks[keys[i] % 64];
    while (atomicCAS(p, 0, 1)) {}  // <- lockstep-deadlock
    ONCE(p, counts[keys[i] % 64]++)
}

__global__ void every_other_thread(int *p, int *total) {
    if (threadIdx.x % 2) return;
    while (atomicCAS(p, 0, 1)) {}  // <- lockstep-deadlock
    ONCE(p, *total += 1)
}

__global__ void first_warp(int *p, int *total) {
    if (threadIdx.x / 32 != 0) return;
    while (atomicCAS(p, 0, 1)) {}  // <- lockstep-deadlock
    ONCE(p, *total += 1)
}

__global__ void one_per_block(Gate *gate, int *total) { if (!threadIdx.x) { gate->enter(); *total += blockIdx.x; gate->leave(); } }
__global__ void last_of_block(Gate *gate, int *total) { if (threadIdx.x == blockDim.x - 1) { gate->enter(); ++*total; gate->leave(); } }
__global__ void one_per_warp(Gate *gate, int *total) { if ((threadIdx.x & 31) == 0) { gate->enter(); ++*total; gate->leave(); } }
__global__ void others_return(Gate *gate, int *total) { if (threadIdx.x > 0) return; gate->enter(); *total += blockIdx.x; gate->leave(); }
__global__ void one_thread_blocks(Gate *gate, int *total) { gate->enter(); *total += blockIdx.x; gate->leave(); }

__device__ bool is_leader() { return threadIdx.x + threadIdx.y * blockDim.x == 0; }
__global__ void leader_by_helper(Gate *gate, int *total) { if (is_leader()) { gate->enter(); ++*total; gate->leave(); } }

__global__ void lanes_take_turns(Gate *gate, int *total) {
    for (int lane = 0; lane < warpSize; ++lane)
        if (threadIdx.x % warpSize == lane) { gate->enter(); ++*total; gate->leave(); }
}

__global__ void elected_by_ballot(Gate *gate, int *total, const int *in) {
    unsigned mask = __ballot_sync(~0u, in[threadIdx.x] > 0);
    if ((threadIdx.x & 31) == __ffs(mask) - 1) { gate->enter(); *total += __popc(mask); gate->leave(); }
}

__global__ void lock_of_each_lane(Gate *gates, int *totals) {
    gates[threadIdx.x].enter(); totals[threadIdx.x] += blockIdx.x; gates[threadIdx.x].leave();
}

__global__ void work_inside(Gate *gate, int *total) {
    int waiting = 1;
    while (waiting)
        if (gate->attempt()) { __threadfence(); *total += threadIdx.x; gate->leave(); waiting = 0; }  // <- lockstep-deadlock
}

__global__ void work_inside_by_volatile_flag(Gate *gate, int *total) {
    volatile int waiting = 1;
    while (waiting)
        if (gate->attempt()) { __threadfence(); *total += threadIdx.x; gate->leave(); waiting = 0; }
}

__global__ void work_inside_for_each_bucket(int *locks, int *counts, const int *keys) {
    int key = keys[threadIdx.x];
    bool done = false;
    while (!done)
        if (!atomicCAS(locks + key, 0, 1)) { ONCE(locks + key, counts[key]++) done = true; }  // <- lockstep-deadlock
}

__global__ void work_inside_then_break(int *p, int *total) {
    while (true)
        if (!atomicCAS(p, 0, 1)) { ONCE(p, *total += threadIdx.x) break; }  // <- lockstep-deadlock
}

__global__ void volatile_flag_but_break(int *p, int *total) {
    for (volatile bool done = false; !done;)
        if (!atomicCAS(p, 0, 1)) { ONCE(p, *total += threadIdx.x) break; }  // <- lockstep-deadlock
}

__device__ void add_and_return(int *p, int *total) {
    for (;;)
        if (!atomicCAS(p, 0, 1)) { ONCE(p, *total += threadIdx.x) return; }  // <- lockstep-deadlock
}
__global__ void work_inside_then_return(int *p, int *total) { add_and_return(p, total); }

__global__ void break_by_volatile_flag(int *p, int *total) {
    volatile bool done = false;
    for (;;) {
        if (!atomicCAS(p, 0, 1)) { ONCE(p, *total += threadIdx.x) done = true; }
        if (done) break;
    }
}

__global__ void until_the_warp_is_done(int *p, int *total) {
    bool done = false;
    while (__any_sync(~0u, !done))
        if (!done && !atomicCAS(p, 0, 1)) { ONCE(p, *total += threadIdx.x) done = true; }
}

__global__ void until_the_block_is_done(int *p, int *total) {
    bool done = false;
    do {
        if (!done && !atomicCAS(p, 0, 1)) { ONCE(p, *total += threadIdx.x) done = true; }
    } while (__syncthreads_or(!done));
}

__global__ void work_inside_do(int *p, int *total) {
    bool mine;
    do {
        if ((mine = atomicCAS(p, 0, 1) == 0)) { __threadfence(); *total += threadIdx.x; __threadfence(); }  // <- lockstep-deadlock
        if (mine) atomicExch(p, 0);
    } while (!mine);
}

__global__ void by_architecture(int *p, int *total) {
#if __CUDA_ARCH__ >= 700
    while (atomicCAS(p, 0, 1)) {}
    ONCE(p, *total += threadIdx.x)
#else
    atomicAdd(total, threadIdx.x);
#endif
}

__global__ void waits_for_own_warp(int *out) {
    __shared__ volatile int turn;
    if (threadIdx.x == 0) turn = 0;
    __syncthreads();
    while (turn != threadIdx.x) {}  // <- lockstep-deadlock
    out[0] += threadIdx.x;
    __threadfence_block();
    turn = threadIdx.x + 1;
}
