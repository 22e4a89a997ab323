// OpenCL's built-in functions for the simulator, in PTX. They are linked before libclc, which supplies the
// arithmetic. With CHECKED they may use the simulator's own instructions, whose names begin with "opencl".
// Without it they are plain PTX, from which ptxas estimates registers.
#pragma once

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

// An inlined function with no line information takes the line of its call, which is the user's.
#define BUILTIN __attribute__((overloadable, always_inline))
#define HELPER static __attribute__((overloadable, always_inline))
#define PTX(text, ...) __asm__ volatile(text : __VA_ARGS__ : "memory")

#define SPECIAL(name, axis, otherwise)                    \
    ((axis) == 0   ? (uint)__nvvm_read_ptx_sreg_##name##_x() \
     : (axis) == 1 ? (uint)__nvvm_read_ptx_sreg_##name##_y() \
     : (axis) == 2 ? (uint)__nvvm_read_ptx_sreg_##name##_z() \
                   : (otherwise))

HELPER uint local_index(void)
{
    return (SPECIAL(tid, 2, 0) * SPECIAL(ntid, 1, 1) + SPECIAL(tid, 1, 0)) * SPECIAL(ntid, 0, 1) +
           SPECIAL(tid, 0, 0);
}

HELPER uint local_count(void) { return SPECIAL(ntid, 0, 1) * SPECIAL(ntid, 1, 1) * SPECIAL(ntid, 2, 1); }

HELPER void wait_for_group(cl_mem_fence_flags flags) { PTX("bar.sync 0;", :); }

HELPER void fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope)
{
    if (!flags || order == memory_order_relaxed || scope == memory_scope_work_item)
        return;
    if (scope == memory_scope_work_group || scope == memory_scope_sub_group)
        PTX("membar.cta;", :);
    else
        PTX("membar.gl;", :);
}

// These call F with each type's name, the unsigned type of its size, and the constraint of its register.
#define EACH_32(F, ...) F(int, uint, "r", __VA_ARGS__) F(uint, uint, "r", __VA_ARGS__)
#define EACH_64(F, ...) F(long, ulong, "l", __VA_ARGS__) F(ulong, ulong, "l", __VA_ARGS__)
