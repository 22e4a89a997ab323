// The fence after taking the lock lets this block see the last holder's total.
// The one before releasing it lets the next holder see this block's. From
// sm_20 on, one atomicAdd on the float does it all.

struct Gate {
    int *state;

    __device__ void enter()
    {
        while (atomicCAS(state, 0, 1) != 0) {
        }
        __threadfence();
    }

    __device__ void leave()
    {
        __threadfence();
        atomicExch(state, 0);
    }
};

__global__ void add_with_gate(Gate gate, const float *block_energy,
                              float *total)
{
    if (threadIdx.x == 0) {
        gate.enter();
        *total += block_energy[blockIdx.x];
        gate.leave();
    }
}
