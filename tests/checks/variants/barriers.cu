// Checked for sm_80.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
#define SYNC() __syncthreads()
constexpr int TILE = 16;

template <int N> __device__ float block_sum(float x) {
    __shared__ float part[N];
    part[threadIdx.x] = x;
    __syncthreads();
    for (int half = N / 2; half; half >>= 1) {
        if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
        __syncthreads();
    }
    float sum = part[0];
    __syncthreads();
    return sum;
}
struct Index { int lane, group; __device__ Index() : lane(threadIdx.x), group(blockIdx.x) {} };

// Barriers that not every thread reaches

__global__ void helper_under_condition(float *a, int n) { if (GID < n) a[GID] = block_sum<256>(a[GID]); }  // <- divergent-barrier
__global__ void helper_for_all(float *a, int n) { float s = block_sum<256>(GID < n ? a[GID] : 0); if (GID < n) a[GID] = s; }
__global__ void by_data(float *a) { if (a[GID] > 0) SYNC(); }  // <- divergent-barrier
__global__ void by_member(float *a) { Index at; if (at.lane & 1) cg::this_thread_block().sync(); }  // <- divergent-barrier
__global__ void by_uniform_member(float *a) { Index at; if (at.group & 1) cg::this_thread_block().sync(); }
__global__ void by_warp(float *a) { switch (threadIdx.x / 32) { case 0: SYNC(); break; default: break; } }  // <- divergent-barrier
__global__ void by_ticket(int *a) { if (atomicAdd(a, 1) < 5) SYNC(); }  // <- divergent-barrier
__global__ void by_flag(float *a) { bool on = false; if (threadIdx.x > 3) on = true; if (on) SYNC(); }  // <- divergent-barrier
__global__ void by_short_circuit(int *a) { a[GID] = threadIdx.x < 9 && __syncthreads_or(a[GID]); }  // <- divergent-barrier
__global__ void grid_stride(float *a, int n) { for (int i = GID; i < n; i += gridDim.x * blockDim.x) { a[i]++; SYNC(); } }  // <- divergent-barrier
__global__ void block_stride(float *a, int n) { for (int i = blockIdx.x * blockDim.x; i < n; i += gridDim.x * blockDim.x) SYNC(); }
__global__ void whole_tiles(float *a, int n) { for (int i = threadIdx.x; i < n * blockDim.x; i += blockDim.x) SYNC(); }
__global__ void fixed_tiles(float *a) { for (int i = threadIdx.x; i < 1024; i += 256) SYNC(); }
__global__ void first_of_block(float *a, int n) { int first = GID - threadIdx.x; if (first >= n) return; SYNC(); }
__global__ void block_leaves(const int *sizes) { if (sizes[blockIdx.x] == 0) return; SYNC(); }
__global__ void warp_barrier(float *a) { if (threadIdx.x < 32) __syncwarp(); }
__global__ void returns_after(float *a, int n) { SYNC(); if (GID >= n) return; a[GID] = 1; }
__device__ void store_inside(float *a, int n) { if (GID >= n) return; a[GID] = 1; }
__global__ void helper_returns(float *a, int n) { store_inside(a, n); SYNC(); }

__global__ void breaks_after(float *a) {
    for (int step = 0; step < 9; ++step) {
        SYNC();  // <- divergent-barrier
        if (a[GID] < step) break;
    }
}

__global__ void continues_before(float *a) {
    for (int step = 0; step < 9; ++step) {
        if (a[GID] < step) continue;
        SYNC();  // <- divergent-barrier
    }
}

__global__ void differs_from_second_round(float *a) {
    for (float error = 1; error > 0.1f; error = a[GID] /= 2)
        SYNC();  // <- divergent-barrier
}

__global__ void agrees_by_vote(float *a) { while (__syncthreads_or(a[GID] > 1)) { a[GID] /= 2; SYNC(); } }

__global__ void agrees_by_shared_flag(float *a) {
    __shared__ int changed;
    do {
        SYNC();
        if (threadIdx.x == 0) changed = 0;
        SYNC();
        if (a[GID] > 1) { a[GID] /= 2; changed = 1; }
        SYNC();
    } while (changed);
}

__global__ void takes_work(int *next, float *a, int n) {
    __shared__ int job;
    for (;;) {
        if (threadIdx.x == 0) job = atomicAdd(next, 1);
        SYNC();
        int mine = job;
        SYNC();
        if (mine >= n) return;
        a[mine * blockDim.x + threadIdx.x] += 1;
    }
}

__global__ void inner_loop_breaks(float *a) {
    for (int step = 0; step < 9; ++step) {
        for (int k = 0; k < threadIdx.x; ++k) if (a[k] < 0) break;
        SYNC();
    }
}

// Missing barriers

__global__ void transposes(const float *in, float *out) {
    __shared__ float tile[TILE][TILE + 1];
    tile[threadIdx.y][threadIdx.x] = in[threadIdx.y * TILE + threadIdx.x];
    out[threadIdx.y * TILE + threadIdx.x] = tile[threadIdx.x][threadIdx.y];  // <- missing-barrier
}

template <bool Again> __device__ void multiply(const float *a, const float *b, float *c, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int t = 0; t < n; t += TILE) {
        left[y][x] = a[row * n + t + x];  // <- missing-barrier
        right[y][x] = b[(t + y) * n + column];
        SYNC();
        for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
        if (Again) SYNC();
    }
    c[row * n + column] = sum;
}
__global__ void overwrites_tile(const float *a, const float *b, float *c, int n) { multiply<false>(a, b, c, n); }

__global__ void double_buffered(const float *in, float *out, int n) {
    __shared__ float tiles[2][128];
    float sum = 0;
    for (int t = 0; t < n; ++t) {
        tiles[t & 1][threadIdx.x] = in[t * 128 + threadIdx.x];
        SYNC();
        for (int k = 0; k < 128; ++k) sum += tiles[t & 1][k];
    }
    out[GID] = sum;
}

__global__ void reduces_without_barrier(float *a) {
    extern __shared__ float part[];
    int t = threadIdx.x;
    part[t] = a[GID];
    SYNC();
    for (int half = blockDim.x / 2; half > 0; half /= 2)
        if (t < half) part[t] += part[t + half];  // <- missing-barrier
    if (t == 0) a[blockIdx.x * blockDim.x] = part[0];
}

__global__ void reduces_interleaved(float *a) {
    __shared__ float part[256];
    int t = threadIdx.x;
    part[t] = a[GID];
    for (int step = 1; step < 256; step *= 2) {
        SYNC();
        if (t % (2 * step) == 0) part[t] += part[t + step];
    }
    if (t == 0) a[GID] = part[0];
}

__global__ void scans_in_place(int *a) {
    __shared__ int run[256];
    int t = threadIdx.x;
    run[t] = a[GID];
    SYNC();
    for (int d = 1; d < 256; d <<= 1) {
        if (t >= d) run[t] += run[t - d];  // <- missing-barrier
        SYNC();
    }
    a[GID] = run[t];
}

__global__ void scans_in_two_steps(int *a) {
    __shared__ int run[256];
    int t = threadIdx.x;
    run[t] = a[GID];
    SYNC();
    for (int d = 1; d < 256; d <<= 1) {
        int before = t >= d ? run[t - d] : 0;
        SYNC();
        run[t] += before;
        SYNC();
    }
    a[GID] = run[t];
}

__global__ void scans_between_buffers(int *a) {
    __shared__ int one[256], other[256];
    int t = threadIdx.x, *from = one, *to = other;
    from[t] = a[GID];
    SYNC();
    for (int d = 1; d < 256; d <<= 1) {
        to[t] = from[t] + (t >= d ? from[t - d] : 0);
        SYNC();
        int *was = from; from = to; to = was;
    }
    a[GID] = from[t];
}

__global__ void broadcasts(int *next, int *out) {
    __shared__ int base;
    if (threadIdx.x == 0) base = atomicAdd(next, blockDim.x);
    out[base + threadIdx.x] = GID;  // <- missing-barrier
}

__global__ void reads_count_early(const int *in, int *out) {
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    SYNC();
    atomicAdd(&count, in[GID]);
    if (threadIdx.x == 0) out[blockIdx.x] = count;  // <- missing-barrier
}

__device__ void stage(float *tile, const float *in) { tile[threadIdx.x + 1] = in[GID]; }
__device__ float smooth(const float *tile) { return tile[threadIdx.x] + tile[threadIdx.x + 2]; }
__global__ void through_helpers(const float *in, float *out) {
    __shared__ float tile[130];
    stage(tile, in);
    __threadfence_block();
    out[GID] = smooth(tile);  // <- missing-barrier
}

__global__ void across_warps(const float *in, float *out) {
    __shared__ float sums[8];
    float x = in[GID];
    for (int d = 16; d; d /= 2) x += __shfl_down_sync(~0u, x, d);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = x;
    if (threadIdx.x == 0)
        for (int w = 0; w < 8; ++w) out[blockIdx.x] += sums[w];  // <- missing-barrier
}

__global__ void warp_barrier_is_too_narrow(const float *in, float *out) {
    __shared__ float tile[256];
    tile[threadIdx.x] = in[GID];
    __syncwarp();
    out[GID] = tile[255 - threadIdx.x];  // <- missing-barrier
}

__global__ void within_warps(const float *in, float *out) {
    __shared__ float tile[256];
    tile[threadIdx.x] = in[GID];
    __syncwarp();
    out[GID] = tile[threadIdx.x ^ 1];
}

__global__ void own_cells(const float *in, float *out, const int *pick) {
    __shared__ float pairs[512], rows[128][4], halves[256], strided[1024];
    int t = threadIdx.x;
    pairs[2 * t] = in[t]; pairs[2 * t + 1] = pairs[2 * t] + 1;
    for (int k = 0; k < 4; ++k) rows[t][k] = in[k];
    halves[t] = in[t]; halves[t + 128] = halves[t];
    for (int k = t; k < 1024; k += 128) strided[k] = in[k];
    float sum = pairs[2 * t + 1] + rows[t][pick[t]] + halves[t + 128];
    for (int k = t; k < 1024; k += 128) sum += strided[k];
    out[GID] = sum;
}

// Barriers between blocks

__global__ void reads_all_parts(const float *in, float *parts, float *total) {
    float sum = block_sum<256>(in[GID]);
    if (threadIdx.x == 0) parts[blockIdx.x] = sum;
    __threadfence();
    SYNC();  // <- barrier-across-blocks
    if (GID == 0) for (int b = 0; b < gridDim.x; ++b) *total += parts[b];
}

__global__ void steps_in_time(float *a, int n) {
    int i = GID;
    for (int step = 0; step < 9; ++step) {
        float x = i > 0 && i < n - 1 ? a[i - 1] + a[i + 1] : 0;
        SYNC();
        a[i] = x;
        SYNC();  // <- barrier-across-blocks
    }
}

__global__ void mirrors(const int *in, int *work, int *out, int n) { work[GID] = in[GID]; SYNC(); out[GID] = work[n - 1 - GID]; }  // <- barrier-across-blocks
__global__ void rotates(const int *in, int *work, int *out, int n) { work[GID] = in[GID]; SYNC(); out[GID] = work[(GID + 1) % n]; }  // <- barrier-across-blocks
__global__ void gathers(const int *in, int *work, int *out) { work[GID] = GID; SYNC(); out[GID] = work[in[GID]]; }  // <- barrier-across-blocks
__global__ void one_writes_for_all(float *scale, float *a) { if (GID == 0) *scale = a[0]; SYNC(); a[GID + 1] /= *scale; }  // <- barrier-across-blocks

__global__ void reduces_whole_array(float *a, int n) {
    for (int half = n / 2; half > 0; half /= 2) {
        if (GID < half) a[GID] += a[GID + half];
        SYNC();  // <- barrier-across-blocks
    }
}

__global__ void reduces_own_slice(float *a) {
    float *slice = a + blockIdx.x * blockDim.x;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) slice[threadIdx.x] += slice[threadIdx.x + half];
        SYNC();
    }
}

__global__ void rotates_own_slice(int *work, int *out) {
    work[GID] = GID;
    SYNC();
    out[GID] = work[blockIdx.x * blockDim.x + (threadIdx.x + 1) % blockDim.x] + work[blockIdx.x * blockDim.x] + work[GID ^ 1];
}

__global__ void cooperative(const float *in, float *total, float *out) {
    cg::grid_group grid = cg::this_grid();
    if (grid.thread_rank() == 0) *total = 0;
    grid.sync();
    atomicAdd(total, in[GID]);
    SYNC();
    cg::sync(grid);
    out[GID] = in[GID] / *total;
}

struct Meeting {
    unsigned count;
    volatile unsigned generation;
    __device__ void join() {
        __threadfence();
        SYNC();
        if (threadIdx.x == 0) {
            unsigned was = generation;
            if (atomicAdd(&count, 1) == gridDim.x - 1) { count = 0; __threadfence(); generation = was + 1; }
            else while (generation == was) {}  // <- grid-barrier
        }
        SYNC();
        __threadfence();
    }
};
__global__ void by_generation(Meeting *meeting, float *a) { for (int s = 0; s < 9; ++s) { a[GID] += 1; meeting->join(); } }

__global__ void by_countdown(int *left) {
    if (threadIdx.x == 0) {
        atomicSub(left, 1);
        do {} while (atomicCAS(left, 0, 0) != 0);  // <- grid-barrier
    }
    SYNC();
}

__global__ void by_flags(volatile int *arrived) {
    if (threadIdx.x == 0) arrived[blockIdx.x] = 1;
    if (threadIdx.x < gridDim.x) while (!arrived[threadIdx.x]) {}  // <- grid-barrier
    SYNC();
}

__global__ void by_vote(volatile int *arrived, float *a, float *b) {
    a[GID] = 1;
    __threadfence();
    SYNC();
    if (threadIdx.x == 0) atomicAdd((int *)arrived, 1);
    while (__syncthreads_or(*arrived < gridDim.x)) {}  // <- grid-barrier
    b[GID] = a[(GID + blockDim.x) % (gridDim.x * blockDim.x)];
}

__global__ void by_shared_flag(int *arrived) {
    __shared__ bool open;
    if (threadIdx.x == 0) { open = false; atomicAdd(arrived, 1); }
    SYNC();
    while (!open) {
        SYNC();
        if (threadIdx.x == 0 && atomicAdd(arrived, 0) == gridDim.x) open = true;  // <- grid-barrier
        SYNC();
    }
}

__global__ void takes_a_ticket_for_the_block(int *next, volatile int *serving, int *total) {
    __shared__ int mine;
    if (threadIdx.x == 0) mine = atomicAdd(next, 1);
    SYNC();
    while (__syncthreads_or(*serving != mine)) {}
    __threadfence();
    atomicAdd(total, 1);
    __threadfence();
    SYNC();
    if (threadIdx.x == 0) *serving = mine + 1;
}

__global__ void counts_itself_then_works_to_a_limit(int *started, const int *limit, float *a) {
    __shared__ float tile[256];
    if (threadIdx.x == 0) atomicAdd(started, 1);
    for (int round = 0; round < *limit; ++round) { tile[threadIdx.x] = round; SYNC(); }
    a[GID] = tile[threadIdx.x];
}

__global__ void chained_by_ticket(int *next, volatile int *done, volatile float *sums, const float *in) {
    if (threadIdx.x) return;
    int turn = atomicAdd(next, 1);
    while (turn > 0 && !done[turn - 1]) {}
    __threadfence();
    sums[turn] = in[turn] + (turn ? sums[turn - 1] : 0);
    __threadfence();
    done[turn] = 1;
}

__global__ void sums_by_range(const float *in, float *out) {
    __shared__ float part[128];
    part[threadIdx.x] = in[GID];
    float sum = 0;
    if (threadIdx.x == 0)
        for (float each : part) sum += each;  // <- missing-barrier
    out[GID] = sum;
}

__global__ void clears_by_range(const int *in, int *out) {
    __shared__ int bins[8];
    if (threadIdx.x == 0) for (auto &bin : bins) bin = 0;
    SYNC();
    atomicAdd(&bins[in[GID] & 7], 1);
    SYNC();
    int most = 0;
    for (const int bin : bins) most = max(most, bin);
    for (int step : {1, 2, 4}) { most += step; SYNC(); }
    out[GID] = most;
}

__global__ void counts_past_its_tile(const int *in, int *out) {
    extern __shared__ int memory[];
    int *tile = memory, *count = memory + blockDim.x;
    tile[threadIdx.x] = in[GID];
    SYNC();
    if (tile[threadIdx.x ^ 1]) atomicAdd(count, 1);  // <- uninitialised-shared
    SYNC();
    out[GID] = *count;
}

__global__ void clears_what_is_past_its_tile(const int *in, int *out) {
    extern __shared__ int memory[];
    int *tile = memory, *counts = memory + blockDim.x;
    tile[threadIdx.x] = in[GID];
    if (threadIdx.x < 4) counts[threadIdx.x] = 0;
    SYNC();
    atomicAdd(&counts[tile[threadIdx.x ^ 1] & 3], 1);
    SYNC();
    out[GID] = *counts;
}

// Threads that return leave nothing undone in these, until the last three.
__global__ void shares_among_fewer(float *a, const float *in, unsigned n) {
    __shared__ float table[256];
    if (GID >= n) return;
    unsigned each = 256 / min(blockDim.x, n - blockIdx.x * blockDim.x) + 1;
    for (unsigned i = threadIdx.x * each; i < (threadIdx.x + 1) * each && i < 256; ++i) table[i] = in[i];
    SYNC();
    a[GID] = table[(int)a[GID]];
}

__global__ void fetches_batches(float *a, int *next, const int *count) {
    __shared__ int base;
    for (int total = *count;;) {
        SYNC();
        if (threadIdx.x == 0) base = atomicAdd(next, blockDim.x);
        SYNC();
        int mine = base + threadIdx.x;
        if (mine >= total) return;
        a[mine] = 1;
    }
}

__global__ void survivors_count_themselves(int *slots, const int *in) {
    __shared__ int count;
    if (!in[GID]) return;
    count = 0;
    SYNC();
    int slot = atomicAdd(&count, 1);
    SYNC();
    slots[GID] = count - slot;
}

__global__ void asks_elsewhere(float *a, const float *in, int n, int (*length_of)(const float *)) {
    if (GID >= n) return;
    float x = in[GID % length_of(in)];
    SYNC();
    a[GID] = x;
}

__global__ void leader_may_leave(float *a, const float *in) {
    __shared__ float scale;
    if (in[GID] < 0) return;
    if (threadIdx.x == 0) scale = a[0];
    SYNC();  // <- divergent-barrier
    a[GID + 1] = scale;
}

__global__ void table_left_short(float *a, const float *in, const int *count) {
    __shared__ float table[256];
    if (GID >= *count) return;
    table[threadIdx.x] = in[threadIdx.x];
    SYNC();  // <- divergent-barrier
    a[GID] = table[255 - threadIdx.x];
}

__global__ void tile_copied_in_part(float *a, const float *in, int n) {
    __shared__ float tile[256];
    if (GID >= n) return;
    unsigned to = __cvta_generic_to_shared(&tile[threadIdx.x]);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;" ::"r"(to), "l"(in + GID));
    SYNC();  // <- divergent-barrier
    a[GID] = tile[255 - threadIdx.x];
}
