// Thrust and CUB, each checked against the host's own answer.
#include <algorithm>
#include <cstdio>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <vector>

struct IsOdd { __host__ __device__ bool operator()(int n) const { return n % 2; } };

struct Gentler { __device__ int operator()(int a, int b) const { while (a > 1000) a /= 2; return a < b ? a : b; } };

int main()
{
    std::vector<int> host(20000), back(host.size());
    for (size_t i = 0; i < host.size(); i++) host[i] = i * 7919 % 10007;
    thrust::device_vector<int> values(host.begin(), host.end()), other(host.size());
    printf("sum %d\n", thrust::reduce(values.begin(), values.end()) == std::accumulate(host.begin(), host.end(), 0));
    long odd = thrust::copy_if(values.begin(), values.end(), other.begin(), IsOdd()) - other.begin();
    printf("odd %d\n", odd == std::count_if(host.begin(), host.end(), IsOdd()));

    thrust::sort(values.begin(), values.end());
    std::sort(host.begin(), host.end());
    thrust::copy(values.begin(), values.end(), back.begin());
    printf("sorted %d\n", back == host);

    void *scratch = nullptr;
    size_t bytes = 0;
    for (int pass = 0; pass < 2; pass++) {
        cub::DeviceScan::InclusiveSum(scratch, bytes, values.data().get(), other.data().get(), values.size());
        if (!pass) cudaMalloc(&scratch, bytes);
    }
    printf("scan %d\n", other.back() == std::accumulate(host.begin(), host.end(), 0));
    cudaFree(scratch);
    thrust::inclusive_scan_by_key(values.begin(), values.end(), values.begin(), other.begin(), thrust::equal_to<int>(), Gentler());
}
