// Each block adds up 64 floats. Then the blocks' results are added up, in four ways.
#include "lab.cuh"

const unsigned THREADS = 64;

struct Memory {
    float total, rest_of_total_line[31];
    unsigned lock, rest_of_lock_line[31];
    float results[4096];  // of the blocks that were added: for the second pass, and for verify
};

__device__ float sum_over_block(float value) {
    __shared__ float values[THREADS];
    values[threadIdx.x] = value;
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) values[threadIdx.x] += values[threadIdx.x + half];
        __syncthreads();
    }
    return values[0];
}

// Every value is a multiple of 2^-24, between 0 and 1.
__device__ float block_result() {
    unsigned bits = (thread_number() + 1) * 2654435761u;
    bits = (bits ^ bits >> 15) * 2246822519u;
    return sum_over_block((bits >> 8) / 16777216.0f);
}

__device__ void record(Memory *memory, float result, Job &job) {
    memory->results[blockIdx.x] = result;
    job.finish_round();
}

extern "C" __global__ void lock(Lab *lab, Memory *memory) {
    const float result = block_result();
    if (threadIdx.x != 0) return;
    for (Job job(lab); job.more();) {
        if (atomicCAS(&memory->lock, 0, 1) == 0) {
            __threadfence();
            memory->total += result;
            __threadfence();
            atomicExch(&memory->lock, 0);
            record(memory, result, job);
        } else {
            job.keep_waiting();
        }
    }
}

extern "C" __global__ void float_atomic(Lab *lab, Memory *memory) {
    const float result = block_result();
    if (threadIdx.x != 0) return;
    Job job(lab);
    atomicAdd(&memory->total, result);
    record(memory, result, job);
}

// It compares bits, not floats: NaN is unequal to itself, and would loop for ever.
extern "C" __global__ void compare_and_swap(Lab *lab, Memory *memory) {
    const float result = block_result();
    if (threadIdx.x != 0) return;
    unsigned *total = reinterpret_cast<unsigned *>(&memory->total);
    unsigned guess = peek(total);
    for (Job job(lab); job.more();) {
        const unsigned seen = atomicCAS(total, guess, __float_as_uint(__uint_as_float(guess) + result));
        if (seen == guess) record(memory, result, job);
        else job.keep_waiting();
        guess = seen;
    }
}

extern "C" __global__ void two_passes(Lab *lab, Memory *memory) {
    const float result = block_result();
    if (threadIdx.x != 0) return;
    Job job(lab);
    record(memory, result, job);
}

extern "C" __global__ void second_pass(Lab *lab, Memory *memory) {
    float sum = 0;
    for (unsigned i = threadIdx.x; i < lab->done; i += blockDim.x) sum += memory->results[i];
    sum = sum_over_block(sum);
    if (threadIdx.x == 0) memory->total = sum;
}

// The results are multiples of 2^-24 too, so integers add them exactly. Rounding is far less than one result.
extern "C" __global__ void verify(Lab *lab, Memory *memory) {
    long long exact = 0;
    for (float result : memory->results) exact += static_cast<long long>(result * 16777216.0f);
    const float error = fabsf(static_cast<float>(static_cast<long long>(memory->total * 16777216.0f) - exact));
    lab->metrics[0] = exact ? error / exact : 0;
    lab->metrics[1] = memory->total;
    lab->lost += __float2uint_rn(lab->metrics[0] * lab->done);
}
