// Press F5 for each kernel. `plain` is right, but its stores are
// scattered: see Memory. `tiled` has bank conflicts, and is wrong near
// the edges: see Results, which compares it with `plain`.

__global__ void plain(const float *in, float *out, int n)
{
    int x = blockIdx.x * 32 + threadIdx.x;
    int y = blockIdx.y * 32 + threadIdx.y;
    if (x < n && y < n)
        out[x * n + y] = in[y * n + x];
}

__global__ void tiled(const float *in, float *out, int n)
{
    __shared__ float tile[32][32];
    int x = blockIdx.x * 32 + threadIdx.x;
    int y = blockIdx.y * 32 + threadIdx.y;
    if (x < n && y < n)
        tile[threadIdx.y][threadIdx.x] = in[y * n + x];
    __syncthreads();

    int column = blockIdx.y * 32 + threadIdx.x;
    int row = blockIdx.x * 32 + threadIdx.y;
    if (x < n && y < n && column < n && row < n)
        out[row * n + column] = tile[threadIdx.x][threadIdx.y];
}
