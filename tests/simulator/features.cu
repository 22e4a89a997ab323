// Kernels that use the libraries and the rarer parts of CUDA. Each takes 4,096 random words and as many zeros.
// A comment before each gives its grid, its block and its dynamic shared memory.
#include <cuda/std/type_traits>
namespace std { using cuda::std::is_pointer; }  // CUB 2.8 names it, and NVRTC has no standard library.

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

namespace cg = cooperative_groups;
using namespace nvcuda;
typedef unsigned int u32;
#define KERNEL(name) extern "C" __global__ void name(const u32 *in, u32 *out)
#define T threadIdx.x
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

// 3 100 0
KERNEL(cub_reduce) {
    using Sum = cub::BlockReduce<u32, 100>;
    using Raking = cub::BlockReduce<double, 100, cub::BLOCK_REDUCE_RAKING>;
    __shared__ Sum::TempStorage first;
    __shared__ Raking::TempStorage second;
    u32 sum = Sum(first).Sum(in[ID], 77);
    double other = Raking(second).Sum((double)in[ID]);
    if (T == 0) out[blockIdx.x] = sum, ((double *)out)[8 + blockIdx.x] = other;
}

struct Padded {
    char tag;
    long long value;
};

// 2 96 0
KERNEL(cub_scan) {
    using Scan = cub::BlockScan<u32, 96>;
    using Structs = cub::BlockScan<Padded, 96, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage first;
    __shared__ Structs::TempStorage second;
    u32 items[2] = {in[2 * ID], in[2 * ID + 1]};
    Scan(first).ExclusiveSum(items, items);
    Padded own;
    own.tag = (char)in[ID], own.value = in[ID];
    Structs(second).InclusiveScan(own, own, [](Padded a, Padded b) { a.tag ^= b.tag, a.value += b.value; return a; });
    out[2 * ID] = items[0] + own.tag, out[2 * ID + 1] = items[1] + (u32)(own.value >> 3);
}

// 2 128 0
KERNEL(cub_sort) {
    using Load = cub::BlockLoad<u32, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Sort = cub::BlockRadixSort<u32, 128, 4>;
    using Store = cub::BlockStore<u32, 128, 4, cub::BLOCK_STORE_TRANSPOSE>;
    __shared__ union { Load::TempStorage load; Sort::TempStorage sort; Store::TempStorage store; } room;
    u32 keys[4];
    Load(room.load).Load(in + blockIdx.x * 512, keys, 500, 0xffffffffu);
    __syncthreads();
    Sort(room.sort).Sort(keys);
    __syncthreads();
    Store(room.store).Store(out + blockIdx.x * 512, keys, 500);
}

// 1 64 0
KERNEL(cub_histogram_and_merge_sort) {
    using Histogram = cub::BlockHistogram<unsigned char, 64, 4, 256>;
    using Sort = cub::WarpMergeSort<u32, 4, 16>;
    __shared__ Histogram::TempStorage room;
    __shared__ Sort::TempStorage rooms[4];
    __shared__ u32 bins[256];
    unsigned char samples[4];
    u32 keys[4];
    for (int i = 0; i < 4; i++) samples[i] = keys[i] = in[4 * T + i];
    Histogram(room).Histogram(samples, bins);
    Sort(rooms[T / 16]).Sort(keys, [](u32 a, u32 b) { return a < b; });
    __syncthreads();
    for (int i = 0; i < 4; i++) out[4 * T + i] = bins[4 * T + i], out[256 + 4 * T + i] = keys[i];
}

// 2 128 0
KERNEL(groups) {
    auto block = cg::this_thread_block();
    auto tile = cg::tiled_partition<8>(block);
    auto wide = cg::tiled_partition<64>(block);
    __shared__ u32 cells[128];
    cells[T] = in[ID];
    tile.sync();
    u32 value = cells[T ^ 5] + cg::reduce(tile, in[ID], cg::greater<u32>()) + cg::inclusive_scan(tile, in[ID]);
    value += cg::reduce(wide, in[ID], cg::plus<u32>());
    auto like = cg::labeled_partition(cg::tiled_partition<32>(block), in[ID] % 3);
    out[ID] = value + like.thread_rank() + cg::reduce(like, in[ID], cg::bit_xor<u32>());
}

// 12 64 0
KERNEL(grid_sync) {
    auto grid = cg::this_grid();
    u32 value = in[ID];
    for (int round = 0; round < 3; round++) {
        out[ID] = value;
        grid.sync();
        value += out[(ID * 37 + round) % 768];
        grid.sync();
    }
    out[ID] = value;
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> gate(1);

// 4 64 0
KERNEL(semaphore) {
    gate.acquire();
    out[0] += in[ID];
    gate.release();
    cuda::atomic_ref<u32, cuda::thread_scope_device>(out[1]).fetch_max(in[ID], cuda::memory_order_relaxed);
}

// 2 64 0
KERNEL(message) {
    cuda::atomic_ref<u32, cuda::thread_scope_device> ready(out[200]);
    if (blockIdx.x == 1) {
        out[T] = in[T];
        __syncthreads();
        if (T == 0) ready.store(1, cuda::memory_order_release);
    } else {
        ready.wait(0, cuda::memory_order_acquire);
        out[64 + T] = out[63 - T];
    }
}

// 2 96 0
KERNEL(barrier) {
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> meeting;
    __shared__ alignas(16) u32 cells[96], copied[96];
    if (T == 0) init(&meeting, blockDim.x);
    __syncthreads();
    u32 value = in[ID];
    for (int round = 0; round < 3; round++) {
        cells[T] = value;
        auto token = meeting.arrive();
        meeting.wait(static_cast<decltype(token) &&>(token));
        value += cells[(T + 33) % 96];
        meeting.arrive_and_wait();
    }
    cuda::memcpy_async(&copied[T], &in[T], sizeof(u32), meeting);
    meeting.arrive_and_wait();
    out[ID] = value + copied[95 - T];
}

// 2 64 2048
KERNEL(pipeline) {
    extern __shared__ uint4 stages[];
    auto pipe = cuda::make_pipeline();
    u32 sum = 0;
    for (int step = 0; step <= 4; step++) {
        pipe.producer_acquire();
        if (step < 4) cuda::memcpy_async(&stages[step % 2 * 64 + T], (const uint4 *)in + step * 64 + T, sizeof(uint4), pipe);
        pipe.producer_commit();
        if (step) {
            cuda::pipeline_consumer_wait_prior<1>(pipe);
            __syncthreads();
            sum += stages[(step - 1) % 2 * 64 + 63 - T].z;
            __syncthreads();
        }
    }
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, (u32 *)stages, in, 400);
    cg::wait(block);
    out[ID] = sum + ((u32 *)stages)[99 - T];
}

// 1 128 0
KERNEL(named_barriers) {
    __shared__ u32 cells[64];
    for (int round = 0; round < 3; round++)
        if (T < 64) {
            if (round) asm volatile("bar.sync 2, 128;" ::: "memory");
            cells[T] = in[round * 64 + T];
            asm volatile("bar.arrive 1, 128;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 128;" ::: "memory");
            out[round * 64 + T - 64] = cells[127 - T];
            if (round < 2) asm volatile("bar.arrive 2, 128;" ::: "memory");
        }
    out[256 + T] = __syncthreads_or(in[T] < 99999999) + 2 * __syncthreads_and(in[T] > 99);
}

// Small whole numbers, so that every order of summing gives the same answer.
template <class In, class Stored, class Out, int M, int N, int K, class A, class B>
__device__ void product(const u32 *in, Out *out, wmma::layout_t layout) {
    __shared__ __align__(32) Stored a[32 * 32], b[32 * 32];
    for (int i = T; i < 1024; i += 32) a[i] = (Stored)(float)(in[i] % 7), b[i] = (Stored)(float)(in[1024 + i] % 5);
    __syncthreads();
    wmma::fragment<wmma::matrix_a, M, N, K, In, A> left;
    wmma::fragment<wmma::matrix_b, M, N, K, In, B> right;
    wmma::fragment<wmma::accumulator, M, N, K, Out> sum;
    wmma::fill_fragment(sum, (Out)1.f);
    wmma::load_matrix_sync(left, a, 32);
    wmma::load_matrix_sync(right, b, 32);
    wmma::mma_sync(sum, left, right, sum);
    wmma::store_matrix_sync(out, sum, 32, layout);
    wmma::load_matrix_sync(sum, out, 32, layout);
    wmma::mma_sync(sum, left, right, sum);
    for (int i = 0; i < sum.num_elements; i++) sum.x[i] = sum.x[i] + sum.x[i];
    wmma::store_matrix_sync(out, sum, 32, layout);
}
using Rows = wmma::row_major;
using Columns = wmma::col_major;

// 1 32 0
KERNEL(wmma_half) {
    product<half, half, float, 16, 16, 16, Rows, Columns>(in, (float *)out, wmma::mem_row_major);
    product<half, half, half, 16, 16, 16, Columns, Rows>(in, (half *)(out + 1024), wmma::mem_col_major);
    product<half, half, float, 32, 8, 16, Rows, Rows>(in, (float *)out + 2048, wmma::mem_col_major);
    product<half, half, half, 8, 32, 16, Columns, Columns>(in, (half *)(out + 3072), wmma::mem_row_major);
}

// 1 32 0
KERNEL(wmma_others) {
    product<__nv_bfloat16, __nv_bfloat16, float, 16, 16, 16, Rows, Rows>(in, (float *)out, wmma::mem_row_major);
    product<wmma::precision::tf32, float, float, 16, 16, 8, Rows, Columns>(in, (float *)out + 1024, wmma::mem_row_major);
    product<signed char, signed char, int, 16, 16, 16, Columns, Columns>(in, (int *)out + 2048, wmma::mem_row_major);
    product<double, double, double, 8, 8, 4, Rows, Columns>(in, (double *)(out + 3072), wmma::mem_row_major);
}

// 1 32 0
KERNEL(mma_layouts) {
    __shared__ __align__(16) half tiles[512];
    for (int i = T; i < 512; i += 32) tiles[i] = (float)(in[i] % 9) - 4;
    __syncwarp();
    u32 a[4], b[2], row = __cvta_generic_to_shared(tiles + 8 * (T * 5 % 32)), h[2];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3]) : "r"(row) : "memory");
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];" : "=r"(b[0]), "=r"(b[1]) : "r"(row + 512) : "memory");
    float f[4] = {1, 2, 3, (float)T};
    int n[4] = {1, 2, 3, (int)T};
    double d[2] = {1, (double)T};
#define FOUR(kind, x) kind(x[0]), kind(x[1]), kind(x[2]), kind(x[3])
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : FOUR("+f", f) : FOUR("r", a), "r"(b[0]), "r"(b[1]));
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%4}, {%2,%3};" : "=r"(h[0]), "=r"(h[1]) : "r"(a[0]), "r"(a[1]), "r"(b[0]));
    u32 w[4], v[4];
    for (int i = 0; i < 4; i++) w[i] = in[4 * T + i], v[i] = __float_as_uint((float)(w[i] % 11));
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%6,%5}, {%0,%1,%2,%3};" : FOUR("+f", f) : FOUR("r", v));
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%7,%4}, {%0,%1,%2,%3};" : FOUR("+r", n) : FOUR("r", w));
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};" : "+r"(n[0]), "+r"(n[1]) : "r"(w[0]), "r"(w[1]));
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};" : "+d"(d[0]), "+d"(d[1]) : "d"((double)(w[0] % 99)), "d"((double)(w[1] % 9)));
    for (int i = 0; i < 4; i++) out[T * 16 + i] = __float_as_uint(f[i]), out[T * 16 + 4 + i] = n[i];
    for (int i = 0; i < 2; i++) out[T * 16 + 8 + i] = h[i], out[T * 16 + 10 + i] = (u32)d[i];
}

struct Shape {
    __device__ virtual u32 area(u32 by) const = 0;
    __device__ virtual ~Shape() {}
};
struct Square : Shape {
    u32 side;
    __device__ Square(u32 side) : side(side) {}
    __device__ u32 area(u32 by) const override { return side * side + by; }
};
struct Strip : Shape {
    __device__ u32 area(u32 by) const override { return by > 9 ? area(by / 3) + 1 : by; }
};
__device__ u32 twice(u32 x) { return 2 * x; }
__device__ u32 halved(u32 x) { return x / 2; }
__device__ u32 (*chosen[2])(u32) = {twice, halved};
__device__ __noinline__ u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
struct Wide { u32 words[9]; };
__device__ __noinline__ u32 pick(Wide wide, u32 index) { wide.words[index % 4] += 3; return wide.words[index % 9]; }
__device__ int primes[4] = {2, 3, 5, 7};
__device__ int *third = &primes[2];
__constant__ struct { char letter; const int *first; float scale; } packed = {'k', primes, 2.5f};

// 2 64 0
KERNEL(calls) {
    Shape *shape = in[ID] & 1 ? (Shape *)new Square(in[ID]) : new Strip;
    u32 *scratch = (u32 *)malloc(8);
    scratch[0] = shape->area(in[ID] % 1000), scratch[1] = chosen[in[ID] >> 5 & 1](in[ID]);
    Wide wide;
    for (int i = 0; i < 9; i++) wide.words[i] = in[ID + i];
    out[ID] = scratch[T & 1] + fibonacci(in[ID] % 9) + pick(wide, in[ID]) + *third + packed.first[1] * packed.letter;
    free(scratch);
    delete shape;
}

// 1 64 0
KERNEL(jump_table) {
    u32 value;
    asm volatile("{ .reg .u32 i; rem.u32 i, %1, 3; list: .branchtargets one, two, three; brx.idx i, list;\n"
                 "one: add.u32 %0, %1, 1; bra done; two: shl.b32 %0, %1, 2; bra done; three: not.b32 %0, %1; done: }"
                 : "=r"(value) : "r"(in[T]));
    out[T] = __shfl_xor_sync(~0u, value, 1);
}

// 1 128 0
KERNEL(halves) {
    half2 a = __floats2half2_rn(in[T] % 999 * 0.01f, in[T] % 77 - 30.f), b = __half2half2(__uint2half_rz(in[T] % 5000));
    __nv_bfloat162 c = __floats2bfloat162_rn(in[T] * 1e-8f, 3.3f);
    half2 d = __hmax2(__hfma2(a, b, __lowhigh2highlow(a)), __hgt2(a, b));
    c = __hfma2(c, c, __hneg2(c));
    out[T] = *(u32 *)&d, out[128 + T] = *(u32 *)&c, out[256 + T] = __half2int_rd(a.y) + __hisinf(d.x);
    atomicAdd((half2 *)&out[400], __floats2half2_rn(T % 3, 1));
}

// 1 256 0
KERNEL(mathematics) {
    double x = in[T] * 1e-7, y = in[T] * 1e9;
    double results[6] = {sin(x), cos(y), exp(x * 0.1), erf(x * 0.01), fmod(y, 7.7), cosf((float)y)};
    for (int i = 0; i < 6; i++) ((double *)out)[T * 6 + i] = results[i];
#ifndef WITHOUT_INT128
    unsigned __int128 wide = ((unsigned __int128)in[T] << 77 | in[T + 1]) / (in[T + 2] | 1);
    out[3072 + T] = (u32)(wide >> 40);
#else  // NVRTC has no such type on Windows, so this is the same division, a word at a time.
    u32 words[4] = {in[T] >> 19, in[T] << 13, 0, in[T + 1]}, divisor = in[T + 2] | 1;
    unsigned long long rest = 0;
    for (int i = 0; i < 4; i++) rest = rest << 32 | words[i], words[i] = rest / divisor, rest %= divisor;
    out[3072 + T] = words[2] >> 8 | words[1] << 24;
#endif
}

__device__ unsigned int count = 0;

// The CUDA guide's way to finish a sum in the last block, with no fence on the reader's side.
// 20 32 0
KERNEL(last_block) {
    __shared__ bool is_last;
    volatile u32 *sums = out;
    u32 sum = __reduce_add_sync(~0u, in[ID]);
    if (T == 0) {
        sums[blockIdx.x] = sum;
        __threadfence();
        is_last = atomicInc(&count, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last) {
        sum = __reduce_add_sync(~0u, T < gridDim.x ? sums[T] : 0);
        __syncthreads();
        if (T == 0) sums[0] = sum, count = 0;
    }
}
