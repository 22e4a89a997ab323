// Checked for sm_80. Whole kernels, in the ways that people write them.
#include <cstdint>
#include <cuda/atomic>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;

namespace gpu {
template <class T> struct Span {
    T *data;
    int size;
    __device__ T &operator[](int i) const { return data[i]; }
};
__device__ __forceinline__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
class SpinLock {
public:
    __device__ void lock() volatile { while (atomicCAS(const_cast<int *>(&state_), 0, 1) == 1) { } __threadfence(); }
    __device__ void unlock() volatile { __threadfence(); state_ = 0; }
private:
    int state_;
};
template <class L> class Scoped {
    L *lock_;
public:
    __device__ Scoped(L &lock) { lock_ = &lock; lock_->lock(); }
    __device__ ~Scoped() { lock_->unlock(); }
};
}

struct Node { int key; Node *next; };
struct Table { gpu::SpinLock *locks; Node **heads; Node *pool; int buckets; };

__global__ void chains(Table table, gpu::Span<const int> keys) {
    for (int i = gpu::global_index(); i < keys.size; i += blockDim.x * gridDim.x) {
        int bucket = keys[i] % table.buckets;
        Node *node = &table.pool[i];
        node->key = keys[i];
        gpu::Scoped<gpu::SpinLock> guard(table.locks[bucket]);
        node->next = table.heads[bucket];
        table.heads[bucket] = node;
    }
}

__global__ void chains_leak(Table table, gpu::Span<const int> keys) {
    int i = gpu::global_index(), bucket = keys[i] % table.buckets;
    table.locks[bucket].lock();
    for (Node *node = table.heads[bucket]; node; node = node->next)
        if (node->key == keys[i])
            return;  // <- lock-not-released
    table.pool[i].next = table.heads[bucket];
    table.heads[bucket] = &table.pool[i];
    table.locks[bucket].unlock();
}

__global__ void span_total(gpu::Span<const float> in, gpu::Span<float> out) {
    if (gpu::global_index() < in.size) out[0] += in[gpu::global_index()];  // <- plain-update
}

struct Tally {
    unsigned n;
    __device__ void operator+=(unsigned more) { n += more; }  // <- plain-update
    __device__ void operator++() { atomicAdd(&n, 1); }
};
__global__ void by_operator(Tally *tally) { *tally += threadIdx.x; }
__global__ void by_safe_operator(Tally *tally) { if (threadIdx.x > 3) ++*tally; }

__global__ void appends(const int *in, int *list, int *count) {
    int x = in[gpu::global_index()];
    if (x) list[(*count)++] = x;  // <- plain-update
}

__global__ void sums_in_loop(const float *in, float *total, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) total[0] = total[0] + in[i];  // <- plain-update
}

__global__ void scatters_forces(const int2 *edges, const float *force, float *nodes) {
    int e = gpu::global_index();
    nodes[edges[e].x] += force[e];  // <- plain-update
    nodes[edges[e].y] -= force[e];  // <- plain-update
}

__global__ void vector_total(const float3 *in, float3 *centre) { centre->x += in[gpu::global_index()].x; }  // <- plain-update

__global__ void counts_blocks(int *count) { if (threadIdx.x == 0) ++*count; }  // <- plain-update
__global__ void counts_everyone(int *count) { *count += 1; }  // <- plain-update
__global__ void finishes(float *sum, int n) { *sum /= n; }
void host(int *count, float *sum) {
    counts_blocks<<<8, 64>>>(count);
    counts_everyone<<<40, 64>>>(count);
    finishes<<<1, 1>>>(sum, 9);
}

template <unsigned N> __device__ void last_warp(volatile int *s, unsigned t) {
    if (N >= 64) s[t] += s[t + 32];
    s[t] += s[t + 16]; s[t] += s[t + 8]; s[t] += s[t + 4]; s[t] += s[t + 2]; s[t] += s[t + 1];  // <- warp-synchronous
}
template <unsigned N> __global__ void unrolled(const int *in, int *out) {
    extern __shared__ int s[];
    unsigned t = threadIdx.x;
    s[t] = in[blockIdx.x * N + t];
    __syncthreads();
    if (N >= 256) { if (t < 128) s[t] += s[t + 128]; __syncthreads(); }
    if (N >= 128) { if (t < 64) s[t] += s[t + 64]; __syncthreads(); }
    if (t < 32) last_warp<N>(s, t);
    if (t == 0) out[blockIdx.x] = s[0];
}

__global__ void bitonic(int *data) {
    __shared__ int s[512];
    unsigned t = threadIdx.x;
    s[t] = data[t];
    __syncthreads();
    for (unsigned k = 2; k <= 512; k *= 2)
        for (unsigned j = k / 2; j > 0; j /= 2) {
            unsigned other = t ^ j;
            if (other > t && ((t & k) == 0) == (s[t] > s[other])) { int x = s[t]; s[t] = s[other]; s[other] = x; }
            __syncthreads();
        }
    data[t] = s[t];
}

__global__ void odd_even(int *data, int n) {
    __shared__ int s[512];
    int t = threadIdx.x;
    s[2 * t] = data[2 * t]; s[2 * t + 1] = data[2 * t + 1];
    __syncthreads();
    for (int phase = 0; phase < n; ++phase) {
        int a = 2 * t + (phase & 1);
        if (a + 1 < 512 && s[a] > s[a + 1]) { int x = s[a]; s[a] = s[a + 1]; s[a + 1] = x; }
        __syncthreads();
    }
    data[2 * t] = s[2 * t]; data[2 * t + 1] = s[2 * t + 1];
}

__global__ void blelloch(int *data, int n) {
    extern __shared__ int s[];
    int t = threadIdx.x, offset = 1;
    s[2 * t] = data[2 * t]; s[2 * t + 1] = data[2 * t + 1];
    for (int d = n >> 1; d > 0; d >>= 1) {
        __syncthreads();
        if (t < d) s[offset * (2 * t + 2) - 1] += s[offset * (2 * t + 1) - 1];
        offset *= 2;
    }
    if (t == 0) s[n - 1] = 0;
    for (int d = 1; d < n; d *= 2) {
        offset >>= 1;
        __syncthreads();
        if (t < d) { int a = offset * (2 * t + 1) - 1, b = offset * (2 * t + 2) - 1, x = s[a]; s[a] = s[b]; s[b] += x; }
    }
    __syncthreads();
    data[2 * t] = s[2 * t]; data[2 * t + 1] = s[2 * t + 1];
}

__global__ void halo_after_barrier(const float *in, float *out) {
    __shared__ float s[258];
    int t = threadIdx.x, i = gpu::global_index();
    s[t + 1] = in[i];
    __syncthreads();
    if (t == 0) { s[0] = in[i - 1]; s[257] = in[i + 256]; }
    out[i] = s[t] + s[t + 1] + s[t + 2];  // <- missing-barrier
}

__global__ void stencil(const float *in, float *out, int radius) {
    extern __shared__ float window[];
    int t = threadIdx.x + radius, i = gpu::global_index();
    window[t] = in[i];
    float sum = 0;
    for (int k = -radius; k <= radius; ++k) sum += window[t + k];  // <- missing-barrier
    out[i] = sum;
}

__global__ void neighbour(const float *in, float *out) {
    __shared__ float s[128];
    int t = threadIdx.x;
    s[t] = in[t];
    if (t > 0) out[t] = s[t] - s[t - 1];  // <- missing-barrier
}

__global__ void shifts_in_place(float *a) {
    __shared__ float s[128];
    int t = threadIdx.x;
    s[t] = a[t];
    __syncthreads();
    float next = s[(t + 1) % 128];
    s[t] = next;  // <- missing-barrier
    __syncthreads();
    a[t] = s[t];
}

__global__ void loads_before_reducing(const float *in, float *out) {
    __shared__ float s[256];
    int t = threadIdx.x;
    s[t] = in[gpu::global_index()];
    for (int h = 128; h > 0; h >>= 1) {
        if (t < h) s[t] = fmaxf(s[t], s[t + h]);  // <- missing-barrier
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = s[0];
}

__global__ void reuses_after_reducing(const float *in, float *out) {
    __shared__ float s[256];
    int t = threadIdx.x;
    s[t] = in[t];
    __syncthreads();
    for (int h = 128; h > 0; h >>= 1) { if (t < h) s[t] += s[t + h]; __syncthreads(); }
    float mean = s[0] / 256;
    s[t] = (in[t] - mean) * (in[t] - mean);  // <- missing-barrier
    __syncthreads();
    out[t] = s[255 - t];
}

__global__ void leader_fills_table(const float *in, float *out) {
    __shared__ float weights[9];
    if (threadIdx.x == 0) for (int k = 0; k < 9; ++k) weights[k] = in[k];
    float sum = 0;
    for (int k = 0; k < 9; ++k) sum += weights[k] * in[threadIdx.x + k];  // <- missing-barrier
    out[threadIdx.x] = sum;
}

__global__ void few_fill_table(const float *in, float *out, int taps) {
    __shared__ float weights[32];
    if (threadIdx.x < taps) weights[threadIdx.x] = in[threadIdx.x];
    float sum = 0;
    for (int k = 0; k < taps; ++k) sum += weights[k] * in[gpu::global_index() + k];  // <- missing-barrier
    out[gpu::global_index()] = sum;
}

__global__ void bodies(const float4 *in, float *out, int n) {
    extern __shared__ float4 near[];
    float sum = 0;
    for (int base = 0; base < n; base += blockDim.x) {
        near[threadIdx.x] = in[base + threadIdx.x];  // <- missing-barrier
        __syncthreads();
        for (int j = 0; j < blockDim.x; ++j) sum += near[j].x;
    }
    out[gpu::global_index()] = sum;
}

__global__ void stages_in_one_mode(const float *in, float *out, bool staged) {
    __shared__ float s[128];
    if (staged) s[threadIdx.x] = in[threadIdx.x];
    if (staged) __syncthreads();
    out[threadIdx.x] = staged ? s[127 - threadIdx.x] : in[127 - threadIdx.x];
}

__global__ void histogram_read_early(const uint8_t *in, unsigned *out, int n) {
    __shared__ unsigned bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = gpu::global_index(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&bins[in[i]], 1);
    atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);  // <- missing-barrier
}

__global__ void histogram_cleared_late(const uint8_t *in, unsigned *out) {
    __shared__ unsigned bins[256];
    bins[threadIdx.x] = 0;
    atomicAdd(&bins[in[gpu::global_index()]], 1);  // <- missing-barrier
    __syncthreads();
    atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

__global__ void cleared_by_first_block_only(const int *in, int *out) {
    __shared__ int hits;
    if (gpu::global_index() == 0) hits = 0;
    __syncthreads();
    atomicAdd(&hits, in[gpu::global_index()]);  // <- uninitialised-shared
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = hits;
}

__global__ void compacts(const int *in, int *out, int *size) {
    __shared__ int count, base, kept[256];
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    int x = in[gpu::global_index()];
    if (x) kept[atomicAdd(&count, 1)] = x;
    __syncthreads();
    if (threadIdx.x == 0) base = atomicAdd(size, count);
    __syncthreads();
    if (threadIdx.x < count) out[base + threadIdx.x] = kept[threadIdx.x];
}

__global__ void carved(const float *in, float *out, int n) {
    extern __shared__ char bytes[];
    float *values = reinterpret_cast<float *>(bytes);
    int *ranks = reinterpret_cast<int *>(values + n);
    values[threadIdx.x] = in[threadIdx.x];
    ranks[threadIdx.x] = 0;
    ranks[threadIdx.x] += values[threadIdx.x] > 0;
    __syncthreads();
    out[threadIdx.x] = values[ranks[0]];
}

__global__ void rows_by_warp(const float *in, float *rows, int width) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    int row = gpu::global_index() / 32;
    float sum = 0;
    for (int x = warp.thread_rank(); x < width; x += warp.size()) sum += in[row * width + x];
    sum = cg::reduce(warp, sum, cg::plus<float>());
    if (warp.thread_rank() == 0) rows[row] += sum;
}

__global__ void rows_by_y(const float *in, float *rows) {
    __shared__ float s[8][32];
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    s[threadIdx.y][threadIdx.x] = in[row * 32 + threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0) for (int k = 0; k < 32; ++k) rows[row] += s[threadIdx.y][k];
}

__global__ void shared_atomic_object(const int *in, int *out) {
    __shared__ cuda::atomic<int, cuda::thread_scope_block> hits;
    if (threadIdx.x == 0) hits.store(0, cuda::memory_order_relaxed);
    __syncthreads();
    hits += in[gpu::global_index()];
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = hits.load();
}

__global__ void shared_atomic_read_early(const int *in, int *out) {
    __shared__ int hits;
    cuda::atomic_ref<int, cuda::thread_scope_block> counter(hits);
    counter.fetch_add(in[gpu::global_index()]);  // <- uninitialised-shared
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = counter.load();
}

__global__ void packs_a_struct(unsigned long long *best, const float *cost) {
    unsigned long long mine = (unsigned long long)__float_as_uint(cost[threadIdx.x]) << 32 | threadIdx.x, old = *best;
    while (mine < old) {
        unsigned long long found = atomicCAS(best, old, mine);
        if (found == old) break;
        old = found;
    }
}

__global__ void argmax_in_two_steps(const int *in, int *best, int *where) {
    int i = gpu::global_index();
    if (in[i] > *best) {
        atomicMax(best, in[i]);
        *where = i;  // <- torn-pair
    }
}

__global__ void withdraws(int *stock, const int *want, int *served) {
    int i = gpu::global_index(), seen = *stock;
    while (seen >= want[i]) {
        int found = atomicCAS(stock, seen, seen - want[i]);
        if (found == seen) { served[i] = 1; break; }
        seen = found;
    }
}

__global__ void inserts_in_two_steps(int *keys, const int *in, unsigned mask) {
    int key = in[gpu::global_index()];
    for (unsigned slot = key & mask;; slot = (slot + 1) & mask)
        if (keys[slot] == 0) { keys[slot] = key; return; }  // <- check-then-act
}

__global__ void passes_message(float *data, volatile int *flag, float *out) {
    if (threadIdx.x != 0) return;
    if (blockIdx.x == 0) {
        *data = 3;
        *flag = 1;  // <- signal-without-fence
    } else {
        while (*flag == 0) {}
        __threadfence();
        out[blockIdx.x] = *data;
    }
}

__global__ void leader_tells_block(int *latch, float *canvas) {
    __shared__ bool mine;
    if (threadIdx.x == 0) mine = false;
    for (;;) {
        __syncthreads();
        if (threadIdx.x == 0 && atomicCAS(latch, 0, 1) == 0) { __threadfence(); mine = true; }
        __syncthreads();
        if (mine) break;
    }
    canvas[threadIdx.x] += blockIdx.x;
    __syncthreads();
    if (threadIdx.x == 0) { __threadfence(); atomicExch(latch, 0); }
}

__global__ void marks_are_no_locks(int *queued, int *queue, const int *next, int *cost, int levels) {
    for (int level = 0; level < levels; ++level) {
        int node = queue[threadIdx.x];
        queued[node] = 0;
        if (atomicExch(&queued[next[node]], 1) == 0) cost[next[node]] = cost[node] + 1;
    }
}

__global__ void transforms_in_place(float *work) {
    float *mine = work + blockIdx.x * 128 + threadIdx.x, a = mine[0], b = mine[64];
    __syncthreads();
    mine[0] = a + b; mine[64] = a - b;
}

__global__ void heads_of_runs(const int *keys, const int *active, int *ends, float *x, const float *v) {
    int i = gpu::global_index();
    if (keys[i] != keys[i + 1]) ends[keys[i]] += i;
    x[active[i]] += v[active[i]];
}
