// Press F5 to run this on a simulated card. The sum has a race, which a real
// card would hide on most days. Press Fix, then F5 again.

#define BLOCK 256

__global__ void sum(const float *values, float *total, int n)
{
    __shared__ float partial[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * BLOCK + t;

    partial[t] = i < n ? values[i] : 0.0f;
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        if (t < stride)
            partial[t] += partial[t + stride];
        __syncthreads();
    }
    if (t == 0)
        atomicAdd(total, partial[0]);
}
