#include <cstdio>
#include <vector>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <cuda_fp16.h>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/functional.h>
#include <thrust/sort.h>
#include <cub/device/device_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>
namespace app {
inline void check(cudaError_t e, const char* f) { if (e) throw std::runtime_error(f); }
struct Config { int n = 1 << 20; std::string name{"x"}; static constexpr unsigned block = 128; };
struct Particle { float3 p; float m; };
template <typename T> struct Traits; template <> struct Traits<float> { using vec = float4; static constexpr int n = 4; };
template <> struct Traits<__half> { using vec = __half2; static constexpr int n = 2; };
template <typename T> __global__ void vec(typename Traits<T>::vec* p) { p[0] = p[Traits<T>::n]; }
template <typename T, typename Op> __global__ void red(const T* p, T* o, Op op) { o[0] = op(p[0], p[1]); }
template <class P> __global__ void move(P* p) { p->m += 1; }
template <unsigned B, bool F = false> __global__ void blk(float* p) { __shared__ typename cub::WarpReduce<float>::TempStorage t; *p = cub::WarpReduce<float>(t).Sum(*p) + B + F; }
template <> __global__ void blk<7, true>(float* p) { *p = 7; }
template <typename T> __global__ void view(T v) { v.p[0] = 1; }
template <typename T> struct View { T* p; int n; };
template <typename T> View<T> make_view(thrust::device_vector<T>& v) { return {thrust::raw_pointer_cast(v.data()), (int)v.size()}; }
template <typename F> float timed(F&& f) { f(); return 0; }
template <typename T> T* dalloc(size_t n) { T* p; cudaMalloc(&p, n); return p; }
class Solver { public: Solver(int n); void step(); template <typename T> void typed(T* p) { red<<<1, 2>>>(p, p, thrust::maximum<T>()); } private: Particle* ps_ = nullptr; std::vector<float> h_; };
Solver::Solver(int n) : h_(n) {}
void Solver::step() { move<<<1, Config::block>>>(this->ps_); }
template <typename T> void both() { using V = typename Traits<T>::vec; thrust::device_vector<V> v(3); vec<T><<<1, 1>>>(v.data().get()); }
}
int main() try {
  using namespace app;
  both<float>(); both<__half>();
  constexpr unsigned A = 32, B = A * 2;
  auto* d = dalloc<float>(3);
  double *x, *y;
  timed([&] { blk<B><<<1, B>>>(d); });
  timed([&] { red<<<1, 1>>>(x, y, thrust::plus<double>()); });
  thrust::device_vector<int> iv(4); thrust::sort(iv.begin(), iv.end());
  view<<<1, 1>>>(make_view(iv));
  Solver s(3); s.step(); s.typed(d);
  void* args[] = {&d};
  cudaLaunchKernel((void*)app::blk<256, true>, 1, 256, args);
  auto go = [&](auto tag) { blk<decltype(tag)::value><<<1, 1>>>(d); };
  go(std::integral_constant<unsigned, 512>{});
  return 0;
} catch (const std::exception& e) { return 1; }
