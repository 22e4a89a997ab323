// Races that only a run can be sure of, each with a look-alike that is right.
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void both_ends_of_a_spring(float *force, const float *pull) {
    force[ID] += pull[ID];
    force[ID + 1] -= pull[ID];
}

__global__ void every_second_spring(float *force, const float *pull) {
    force[2 * ID] += pull[ID];
    force[2 * ID + 1] -= pull[ID];
}

__global__ void swaps_two_buffers(float *data, int rounds) {
    __shared__ float buffers[2][256];
    float *from = buffers[0], *to = buffers[1];
    int me = threadIdx.x;
    from[me] = data[ID];
    __syncthreads();
    for (int turn = 0; turn < rounds; turn++) {
        to[me] = from[me] + (me > 0 ? from[me - 1] : 0);
        float *kept = from; from = to; to = kept;
    }
    data[ID] = from[me];
}

__global__ void swaps_and_keeps_to_its_cell(float *data, int rounds) {
    __shared__ float buffers[2][256];
    float *from = buffers[0], *to = buffers[1];
    from[threadIdx.x] = data[ID];
    for (int turn = 0; turn < rounds; turn++) {
        to[threadIdx.x] = from[threadIdx.x] * 2;
        float *kept = from; from = to; to = kept;
    }
    data[ID] = from[threadIdx.x];
}
