// Checked for sm_80. Flags, scopes and warps: what each side of a hand-over needs.
#include <cuda/atomic>
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
using Flag = cuda::atomic<int, cuda::thread_scope_device>;

__global__ void no_fences(int *data, volatile int *flag, int *out) {
    if (threadIdx.x) return;
    if (blockIdx.x == 0) { *data = 42; *flag = 1; }  // <- signal-without-fence
    else { while (!*flag) {} out[blockIdx.x] = *data; }
}

__global__ void writers_fence_only(volatile int *data, int *flag, int *out) {
    if (threadIdx.x) return;
    if (blockIdx.x == 0) { *data = 42; __threadfence(); atomicExch(flag, 1); return; }
    while (atomicAdd(flag, 0) == 0) {}  // <- signal-without-fence
    out[blockIdx.x] = *data;
}

__global__ void readers_fence_is_narrow(int *data, volatile int *flag, int *out) {
    if (threadIdx.x) return;
    if (blockIdx.x == 0) { *data = 42; __threadfence(); *flag = 1; return; }
    while (!*flag) {}  // <- signal-without-fence
    __threadfence_block();
    out[blockIdx.x] = *data;
}

__global__ void reader_comes_first(int *data, volatile int *flag, int *out) {
    if (threadIdx.x) return;
    if (blockIdx.x) { while (!*flag) {} out[blockIdx.x] = *data; }  // <- signal-without-fence
    else { *data = 42; __threadfence(); *flag = 1; }
}

__device__ void await(volatile int *flag) { for (;;) if (*flag) return; }  // <- signal-without-fence
__global__ void waits_in_a_helper(int *data, volatile int *flag, int *out) {
    if (threadIdx.x) return;
    if (blockIdx.x == 0) { *data = 42; __threadfence(); *flag = 1; return; }
    await(flag);
    out[blockIdx.x] = *data;
}

__global__ void relaxed_on_both_sides(int *data, Flag *flag, int *out) {
    if (threadIdx.x) return;
    if (blockIdx.x == 0) { *data = 42; flag->store(1, cuda::memory_order_relaxed); return; }  // <- signal-without-fence
    while (!flag->load(cuda::memory_order_relaxed)) {}
    out[blockIdx.x] = *data;
}

__global__ void release_and_acquire(int *data, Flag *flag, int *out) {
    if (threadIdx.x) return;
    if (blockIdx.x == 0) { *data = 42; flag->store(1, cuda::memory_order_release); return; }
    while (!flag->load(cuda::memory_order_acquire)) {}
    out[blockIdx.x] = *data;
}

__global__ void leaders_hand_over(int *data, volatile int *flag, int *out) {
    if (blockIdx.x == 0) {
        data[threadIdx.x] = threadIdx.x;
        __syncthreads();
        if (threadIdx.x == 0) { __threadfence(); *flag = 1; }
    } else {
        if (threadIdx.x == 0) { while (!*flag) {} __threadfence(); }
        __syncthreads();
        out[GID] = data[255 - threadIdx.x];
    }
}

__global__ void leader_signals_early(int *data, volatile int *flag, int *out) {
    if (blockIdx.x == 0) {
        data[threadIdx.x] = threadIdx.x;
        __threadfence();
        if (threadIdx.x == 0) *flag = 1;  // <- signal-without-fence
    } else {
        while (!*flag) {}
        __threadfence();
        out[GID] = data[255 - threadIdx.x];
    }
}

__global__ void only_the_leader_waits(int *data, volatile int *flag, int *out) {
    if (blockIdx.x == 0) {
        data[threadIdx.x] = threadIdx.x;
        __syncthreads();
        if (threadIdx.x == 0) { __threadfence(); *flag = 1; }
    } else {
        if (threadIdx.x == 0) { while (!*flag) {} __threadfence(); }  // <- signal-without-fence
        out[GID] = data[threadIdx.x];
    }
}

__global__ void same_cells_in_each_block(int *data, volatile int *flag, int *out) {
    if (blockIdx.x == 0) {
        data[threadIdx.x] = threadIdx.x;
        __syncthreads();
        if (threadIdx.x == 0) *flag = 1;  // <- signal-without-fence
    } else {
        if (threadIdx.x == 0) while (!*flag) {}
        __syncthreads();
        out[GID] = data[threadIdx.x];
    }
}

__global__ void last_block_by_a_flag(const int *in, int *part, unsigned *count, int *out) {
    __shared__ bool last;
    if (threadIdx.x == 0) {
        part[blockIdx.x] = in[blockIdx.x];
        last = atomicInc(count, gridDim.x) == gridDim.x - 1;  // <- signal-without-fence
    }
    __syncthreads();
    if (last) atomicAdd(out, part[threadIdx.x]);
}

__global__ void leader_locks_alone(int *lock, int *table) {
    if (threadIdx.x == 0) { while (atomicCAS(lock, 0, 1)) {} __threadfence(); }  // <- lock-without-fence
    table[threadIdx.x] += blockIdx.x;
    if (threadIdx.x == 0) { __threadfence(); atomicExch(lock, 0); }  // <- unlock-without-fence
}

__global__ void leaders_with_block_fences(int *lock, int *total) {
    if (threadIdx.x) return;
    while (atomicCAS(lock, 0, 1)) {}  // <- lock-without-fence
    __threadfence_block();
    *total += 1;
    __threadfence_block();
    atomicExch(lock, 0);  // <- unlock-without-fence
}

__global__ void lock_of_block_scope(int *lock, int *total) {
    if (threadIdx.x) return;
    while (atomicCAS_block(lock, 0, 1)) {}  // <- atomic-scope
    __threadfence();
    *total += 1;
    __threadfence();
    atomicExch_block(lock, 0);
}

__global__ void histogram_of_block_scope(const int *in, int *bins) { atomicAdd_block(&bins[in[GID]], 1); }  // <- atomic-scope
__global__ void a_row_for_each_block(const int *in, int *bins) { atomicAdd_block(&bins[blockIdx.x * 256 + in[GID]], 1); }
__global__ void a_row_from_a_table(const int *in, const int *row, int *bins) { atomicAdd_block(&bins[row[blockIdx.x] + in[GID]], 1); }
__global__ void perhaps_one_block(const int *in, int *sum) { atomicAdd_block(sum, in[threadIdx.x]); }
__global__ void first_block_only(const int *in, int *sum) { if (blockIdx.x == 0) atomicAdd_block(sum, in[threadIdx.x]); }

__global__ void warp_barrier_after_each_step(float *a) {
    __shared__ float s[64];
    int t = threadIdx.x;
    s[t] = a[t];
    __syncthreads();
    if (t < 32) {
        s[t] += s[t + 32]; __syncwarp();
        s[t] += s[t + 16]; __syncwarp();  // <- warp-synchronous
    }
    if (t == 0) *a = s[0];
}

__global__ void readers_and_writers_apart(float *a) {
    __shared__ volatile float s[64];
    int t = threadIdx.x;
    s[t] = a[t];
    __syncthreads();
    for (int step = 32; step; step /= 2) {
        if (t < step) s[t] += s[t + step];
        __syncwarp();
    }
    if (t == 0) *a = s[0];
}

__global__ void shared_loop_counter(const float *in, float *out, int n) {
    __shared__ int k;
    float sum = 0;
    for (k = 0; k < n; k++) sum += in[k * n + GID];  // <- should-be-private
    out[GID] = sum;
}

__global__ void shared_accumulator(const float *in, float *out, int n) {
    __shared__ float sum;
    sum = 0;  // <- should-be-private
    for (int k = 0; k < n; k++) sum += in[k * n + GID];
    out[GID] = sum;
}

__global__ void shared_temporary(float *a, float *b, int n) {
    __shared__ float kept;
    if (GID < n) { kept = a[GID]; a[GID] = b[GID]; b[GID] = kept; }  // <- should-be-private
}

__global__ void all_write_the_same(const float *in, float *out) {
    __shared__ float scale;
    scale = in[blockIdx.x];
    out[GID] *= scale;
}

__global__ void tile_with_no_barriers(const float *in, float *out, int n) {
    __shared__ float tile[128];
    float sum = 0;
    for (int base = 0; base < n; base += 128) {
        tile[threadIdx.x] = in[base + threadIdx.x];
        for (int k = 0; k < 128; ++k) sum += tile[k];  // <- missing-barrier
    }
    out[GID] = sum;
}
