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

#define SPECIAL(name, axis, otherwise)                       \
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

#define LOCAL_AND_GLOBAL (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// Issues an instruction with the memories that the flags name after its opcode. Images are global memory.
#define NAMING(flags, opcode, operands, ...)                      \
    do {                                                          \
        bool global_too = (flags) & (CLK_GLOBAL_MEM_FENCE | 4);   \
        if ((flags) & CLK_LOCAL_MEM_FENCE && global_too)          \
            PTX(opcode ".local.global " operands, : __VA_ARGS__); \
        else if ((flags) & CLK_LOCAL_MEM_FENCE)                   \
            PTX(opcode ".local " operands, : __VA_ARGS__);        \
        else if (global_too)                                      \
            PTX(opcode ".global " operands, : __VA_ARGS__);       \
        else                                                      \
            PTX(opcode " " operands, : __VA_ARGS__);              \
    } while (0)

HELPER bool is_within_group(memory_scope scope)
{
    return scope != memory_scope_device && scope != memory_scope_all_svm_devices;
}

#ifdef CHECKED
#define BARRIER(flags) NAMING(flags, "opencl.barrier", ";")
#define FENCE(flags, order, scope, plain)                 \
    if (order == memory_order_acquire)                    \
        NAMING(flags, "opencl.fence.acquire" scope, ";"); \
    else if (order == memory_order_release)               \
        NAMING(flags, "opencl.fence.release" scope, ";"); \
    else                                                  \
        NAMING(flags, "opencl.fence.acquire.release" scope, ";")
#else
#define BARRIER(flags) PTX("bar.sync 0;", :)
#define FENCE(flags, order, scope, plain) PTX(plain, :)
#endif

HELPER void fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope)
{
    if (!flags || order == memory_order_relaxed || scope == memory_scope_work_item)
        return;
    if (is_within_group(scope)) {
        FENCE(flags, order, ".cta", "membar.cta;");
    } else {
        FENCE(flags, order, "", "membar.gl;");
    }
}

// These call F with each scalar type, or with each vector of one, and then with their other arguments.
#define EACH_INTEGER(F, ...)                                                                \
    F(char, __VA_ARGS__) F(uchar, __VA_ARGS__) F(short, __VA_ARGS__) F(ushort, __VA_ARGS__) \
    F(int, __VA_ARGS__) F(uint, __VA_ARGS__) F(long, __VA_ARGS__) F(ulong, __VA_ARGS__)
#define EACH_SCALAR(F, ...) \
    EACH_INTEGER(F, __VA_ARGS__) F(half, __VA_ARGS__) F(float, __VA_ARGS__) F(double, __VA_ARGS__)
#define EACH_VECTOR(T, F, ...)                                                       \
    F(T##2, T, 2, __VA_ARGS__) F(T##3, T, 3, __VA_ARGS__) F(T##4, T, 4, __VA_ARGS__) \
    F(T##8, T, 8, __VA_ARGS__) F(T##16, T, 16, __VA_ARGS__)
