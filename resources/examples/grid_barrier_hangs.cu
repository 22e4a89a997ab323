// The stray atomic is gone, and the counter is read afresh each time. Press
// F5: the blocks that fit on the card wait for others, which cannot start
// until those have ended.

__device__ unsigned arrivals;

__device__ void wait_for_all_blocks()
{
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(&arrivals, 1u);
        while (*(volatile unsigned *)&arrivals < gridDim.x) {
        }
        __threadfence();
    }
    __syncthreads();
}

__global__ void diffuse(const float *heat, float *halfway, float *result,
                        int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    halfway[i] = 0.5f * (heat[i] + heat[(i + 1) % n]);
    wait_for_all_blocks();
    result[i] = 0.5f * (halfway[i] + halfway[(i + n - 1) % n]);
}
