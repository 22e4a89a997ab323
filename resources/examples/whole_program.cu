// The mistake is in the host code. Press Run Program (Shift+F5).
#include <cstdio>
#include <vector>

__global__ void square(float *values, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] *= values[i];
}

int main()
{
    const int n = 1000;
    std::vector<float> host(n, 3.0f);
    float *values;
    cudaMalloc(&values, n * sizeof(float));
    cudaMemcpy(values, host.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    square<<<(n + 255) / 256, 256>>>(values, n);
    cudaMemcpy(host.data(), values, n, cudaMemcpyDeviceToHost);
    printf("The first is %g, and the last is %g.\n", host.front(), host.back());
    cudaFree(values);
}
