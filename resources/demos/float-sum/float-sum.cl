// Each work-group adds up 64 floats. Then the groups' results are added up, in four ways.
#include "lab.cl"

#define THREADS 64
#define MOST_GROUPS 4096

typedef struct {
    float total, rest_of_total_line[31];
    uint lock, rest_of_lock_line[31];
    float results[MOST_GROUPS];  // of the groups that were added: for the second pass, and for verify
} Memory;

INLINE float sum_over_group(__local float *values, float value) {
    const uint me = get_local_id(0);
    values[me] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = get_local_size(0) / 2; step > 0; step /= 2) {
        if (me < step) values[me] += values[me + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return values[0];
}

// Every value is a multiple of 2^-24, between 0 and 1.
INLINE float group_result(__local float *values) {
    uint bits = ((uint)get_global_id(0) + 1) * 2654435761u;
    bits = (bits ^ bits >> 15) * 2246822519u;
    return sum_over_group(values, (bits >> 8) * 0x1p-24f);
}

INLINE void record(__global Memory *memory, float result, Job *job) {
    memory->results[get_group_id(0)] = result;
    finish_round(job, 1);
}

__kernel void lock(__global Lab *lab, __global Memory *memory) {
    __local float values[THREADS];
    const float result = group_result(values);
    if (get_local_id(0) != 0) return;
    GUARDED __global float *total = &memory->total;
    Job job;
    for (begin(&job, lab); more(&job);) {
        if (atomic_cmpxchg(&memory->lock, 0u, 1u) == 0) {
            device_fence();
            *total += result;
            device_fence();
            atomic_xchg(&memory->lock, 0u);
            record(memory, result, &job);
        } else {
            keep_waiting(&job);
        }
    }
    end(&job);
}

#if defined(__NVPTX__) || (defined(HAS_ACQUIRE_RELEASE) && defined(__opencl_c_ext_fp32_global_atomic_add))
__kernel void float_atomic(__global Lab *lab, __global Memory *memory) {
    __local float values[THREADS];
    const float result = group_result(values);
    if (get_local_id(0) != 0) return;
    Job job;
    begin(&job, lab);
#ifdef __NVPTX__
    __asm__ volatile("red.global.add.f32 [%0], %1;" : : "l"(&memory->total), "f"(result) : "memory");
#else
    atomic_fetch_add_explicit((volatile __global atomic_float *)&memory->total, result, memory_order_relaxed,
                              memory_scope_device);
#endif
    record(memory, result, &job);
    end(&job);
}
#endif

// It compares bits, not floats: NaN is unequal to itself, and would loop for ever.
__kernel void compare_and_swap(__global Lab *lab, __global Memory *memory) {
    __local float values[THREADS];
    const float result = group_result(values);
    if (get_local_id(0) != 0) return;
    __global uint *total = (__global uint *)&memory->total;
    uint guess = peek(total);
    Job job;
    for (begin(&job, lab); more(&job);) {
        const uint seen = atomic_cmpxchg(total, guess, as_uint(as_float(guess) + result));
        if (seen == guess) record(memory, result, &job);
        else keep_waiting(&job);
        guess = seen;
    }
    end(&job);
}

__kernel void two_passes(__global Lab *lab, __global Memory *memory) {
    __local float values[THREADS];
    const float result = group_result(values);
    if (get_local_id(0) != 0) return;
    Job job;
    begin(&job, lab);
    record(memory, result, &job);
    end(&job);
}

__kernel void second_pass(__global Lab *lab, __global Memory *memory) {
    __local float values[THREADS];
    float sum = 0;
    for (uint i = get_local_id(0); i < lab->done; i += get_local_size(0)) sum += memory->results[i];
    sum = sum_over_group(values, sum);
    if (get_local_id(0) == 0) memory->total = sum;
}

// The results are multiples of 2^-24 too, so integers add them exactly. Rounding is far less than one result.
__kernel void verify(__global Lab *lab, __global Memory *memory) {
    long exact = 0;
    for (uint i = 0; i < MOST_GROUPS; ++i) exact += (long)(memory->results[i] * 0x1p24f);
    const float error = abs_diff((long)(memory->total * 0x1p24f), exact);
    lab->metrics[0] = exact ? error / exact : 0;
    lab->metrics[1] = memory->total;
    lab->lost += (uint)rint(lab->metrics[0] * lab->done);
}
