#include <cstdio>
#include <cstdint>
#include <cmath>
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda_fp16.h>
#include <type_traits>
#include <array>
namespace cg = cooperative_groups;
typedef struct { int a; float b; } pair_t;
typedef struct node { struct node *next; } node_t;
typedef unsigned char uchar;
typedef float (*fn_t)(float);
static const int TABLE = 16; enum { WARP = 32 };
__constant__ float coef[TABLE];
__device__ int fib(int n){return n<2?n:fib(n-1)*fib(n-2)+1;}
#define DEFINE(name, T) __global__ void name(T* p) { p[0] = 1; }
DEFINE(one, int)
DEFINE(two, uchar)
extern "C" {
__global__ void __launch_bounds__(WARP * 4, 2) rec(int *p, pair_t q, node_t* n, fn_t f) { p[0] = fib(q.a) + coef[p[1]] + UINT32_MAX + INT_MAX; }
}
__global__ void over(float* p) { p[0] = INFINITY; p[1] = NAN; p[2] = offsetof(pair_t, b); }
__global__ void over(int* p, uint64_t u) { cuda::atomic_ref<int> r(*p); r++; cg::this_thread_block().sync(); }
template <typename T, int N = 4, typename = std::enable_if_t<std::is_arithmetic<T>::value>>
__global__ void tk(T* p) { T a[N]; for (int i=0;i<N;i++) a[i]=p[i]; p[0]=a[(int)p[1]]; }
template <bool B> __global__ void flag(int* p) { *p = B; }
template <typename... A> __global__ void pack(A... a) {}
template <int N> void down(float* p) { tk<float, N><<<1, N * 32>>>(p); if constexpr (N > 1) down<N / 2>(p); }
template <typename K, typename... A> void launch(K k, A... a) { k<<<1, 1>>>(a...); }
template <typename T> void exported(T* p) { tk<<<1, 64>>>(p); }
template void exported<short>(short*);
int main(int argc, char** argv) {
#ifdef NEVER
  tk<char><<<1,1>>>(0);
#else
  float* p; int* q;
#endif
  int t = 128; if (argc > 1) t = atoi(argv[1]);
  one<<<1, t>>>(q); int u = 64; two<<<1, u>>>(0);
  down<4>(p);
  launch(flag<true>, q);
  auto kern = argc ? flag<false> : flag<true>;
  pack<<<1,1>>>(1, 2.0, p);
  rec<<<1, 256>>>(q, {}, 0, 0);
}
