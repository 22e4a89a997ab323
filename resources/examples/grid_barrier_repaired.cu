// One block for each of the card's 30 multiprocessors is sure to be resident,
// and each loops over the work. The counter is good for one launch. Two
// launches are simpler still, and often faster: see the demo grid-barrier.

__device__ unsigned arrivals;

__device__ void wait_for_all_blocks()
{
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(&arrivals, 1u);
        while (*(volatile unsigned *)&arrivals < gridDim.x) {  // inspector: ignore[grid-barrier]
        }
        __threadfence();
    }
    __syncthreads();
}

__global__ void diffuse(const float *heat, float *halfway, float *result,
                        int n)
{
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    int stride = gridDim.x * blockDim.x;
    for (int i = first; i < n; i += stride)
        halfway[i] = 0.5f * (heat[i] + heat[(i + 1) % n]);
    wait_for_all_blocks();
    for (int i = first; i < n; i += stride)
        result[i] = 0.5f * (halfway[i] + halfway[(i + n - 1) % n]);
}
