#include <algorithm>
#include <chrono>
#include <cfloat>
#include <cstdint>
#include <iostream>
#include <memory>
#include <random>
#include <vector>
#include <cuda_runtime.h>
#include <cub/cub.cuh>
#include <thrust/device_vector.h>
#include <thrust/transform.h>
#include <thrust/random.h>
using namespace std;
using namespace std::chrono;
#define HD __host__ __device__ __forceinline__
#define CHECK(x) do { cudaError_t e = (x); if (e) { fprintf(stderr, "%s\n", #x); exit(1);} } while (0)
namespace geo { namespace detail {
struct __align__(16) Vec { float x, y, z, w;
  Vec(const std::vector<float>& v) : x(v[0]) {}
  HD Vec(float a = 0) : x(a), y(a), z(a), w(a) {}
  HD operator float() const { return x; }
  std::string str() const { return "é"; }
  friend std::ostream& operator<<(std::ostream& o, const Vec& v) { return o << v.x; }
};
constexpr int cdiv(int a, int b) { return (a + b - 1) / b; }
constexpr int kTile = cdiv(100, 7);
static_assert(kTile == 15, "");
enum class Mode { A, B };
template <Mode M, typename T> __global__ void moded(T* p) { p[0] = M == Mode::A ? T(kTile) : T(FLT_MAX); }
}}
template <class T> struct Buffer {
  explicit Buffer(size_t n) : n_(n) { CHECK(cudaMalloc(&p_, n * sizeof(T))); }
  ~Buffer() { cudaFree(p_); }
  Buffer(const Buffer&) = delete;
  T* get() const { return p_; }
  size_t size() const { return n_; }
  std::string name;
 private:
  T* p_; size_t n_;
};
struct Rand { __host__ __device__ float operator()(int i) const { thrust::default_random_engine r; r.discard(i); return r(); } };
struct Scale { float f; Scale(float g) : f(g) {} __device__ float operator()(float x) const { return x * f; } };
template <typename T, typename Op> __global__ void apply(T* p, int n, Op op) { p[threadIdx.x] = op(p[n]); }
template <typename T> __global__ void fill(T* p, T v, size_t n) { p[threadIdx.x] = v; }
template <typename T> __global__ void copy1(const T* a, T* b) { b[0] = a[0]; }
template <int N> __global__ void sized(uint32_t* p) { __shared__ typename cub::BlockScan<uint32_t, N>::TempStorage t; cub::BlockScan<uint32_t, N>(t).ExclusiveSum(p[threadIdx.x], p[threadIdx.x]); }
template <typename F> __global__ void each(int n, F f) { f(threadIdx.x); }
template <typename T> __global__ void never(T* p) { p[0] = std::numeric_limits<T>::digits; }
template <typename T> __global__ void member(T* p) { p[0] = 1; }
namespace { __global__ void anon(float* p) { p[0] = std::sqrt(p[1]) * M_PI; } }
template <typename T> class Runner { public: void go() { member<<<1, kThreads>>>(data_); } private: T* data_; static constexpr int kThreads = 96; std::vector<T> h_; };
template <typename T> void time_fill(const std::string& label, Buffer<T>& b, T value);
#define LAUNCH(N) case N: sized<N><<<1, N>>>(d); break
static int verbose = 0;
int main(int argc, char** argv) {
  Buffer<float> a(100); Buffer<double> b(100);
  thrust::device_vector<int> v(10); std::vector<short> h(3);
  const int threads = 256; int blocks = (100 + threads - 1) / threads;
  time_fill("a", a, 1.0f); time_fill("b", b, 2.0);
  apply<<<blocks, threads>>>(a.get(), a.size(), Scale(2));
  auto* raw = thrust::raw_pointer_cast(v.data());
  copy1<<<1, dim3(4, 4)>>>(raw, raw);
  uint32_t* d; cudaMalloc(&d, 4);
  switch (argc) { LAUNCH(64); LAUNCH(128); }
  each<<<1, 32>>>(10, [=] __device__ (int i) { d[i] = i; });
  using geo::detail::Mode;
  geo::detail::moded<Mode::B><<<1, 1>>>(b.get());
  dim3 block(32, 8); anon<<<1, block>>>(a.get());
  Runner<long> r; r.go();
}
template <typename T> void time_fill(const std::string& label, Buffer<T>& b, T value) {
  auto t0 = steady_clock::now();
  fill<<<1, 512>>>(b.get(), value, b.size());
  cout << label;
}
