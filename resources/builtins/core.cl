// Work-item functions, barriers, fences, the atomics of OpenCL 1.x, and a few small functions that libclc
// lacks.
#include "common.h"

BUILTIN size_t get_local_id(uint axis) { return SPECIAL(tid, axis, 0); }
BUILTIN size_t get_local_size(uint axis) { return SPECIAL(ntid, axis, 1); }
BUILTIN size_t get_enqueued_local_size(uint axis) { return SPECIAL(ntid, axis, 1); }
BUILTIN size_t get_group_id(uint axis) { return SPECIAL(ctaid, axis, 0); }
BUILTIN size_t get_num_groups(uint axis) { return SPECIAL(nctaid, axis, 1); }
BUILTIN size_t get_global_offset(uint axis) { return 0; }
BUILTIN size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
BUILTIN size_t get_global_id(uint axis)
{
    return get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}
BUILTIN size_t get_local_linear_id(void) { return local_index(); }

BUILTIN size_t get_global_linear_id(void)
{
    return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}

// A live launch is also given no more dimensions than it uses.
BUILTIN uint get_work_dim(void) { return get_global_size(2) > 1 ? 3 : get_global_size(1) > 1 ? 2 : 1; }

BUILTIN void barrier(cl_mem_fence_flags flags) { BARRIER(flags); }
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { BARRIER(flags); }

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope)
{
    bool is_wider = !is_within_group(scope);
    fence(is_wider ? flags : 0, memory_order_release, scope);
    BARRIER(flags);
    fence(is_wider ? flags : 0, memory_order_acquire, scope);
}

BUILTIN void mem_fence(cl_mem_fence_flags flags)
{
    fence(flags, memory_order_acq_rel, memory_scope_work_group);
}
BUILTIN void read_mem_fence(cl_mem_fence_flags flags)
{
    fence(flags, memory_order_acquire, memory_scope_work_group);
}
BUILTIN void write_mem_fence(cl_mem_fence_flags flags)
{
    fence(flags, memory_order_release, memory_scope_work_group);
}

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope)
{
    fence(flags, order, scope);
}

#define UPDATE(T, C, SPACE, WORD, name, instruction, operand)                                 \
    BUILTIN T name(volatile SPACE T *at, T value)                                             \
    {                                                                                         \
        T old;                                                                                \
        PTX("atom." WORD "." instruction " %0, [%1], %2;", "=" C(old) : "l"(at), C(operand)); \
        return old;                                                                           \
    }

// These are relaxed, and their scope is the device.
#define ATOMICS(prefix, T, C, BITS, SIGN, SPACE, WORD)                                                     \
    UPDATE(T, C, SPACE, WORD, prefix##_add, "add.u" BITS, value)                                           \
    UPDATE(T, C, SPACE, WORD, prefix##_sub, "add.u" BITS, 0 - value)                                       \
    UPDATE(T, C, SPACE, WORD, prefix##_xchg, "exch.b" BITS, value)                                         \
    UPDATE(T, C, SPACE, WORD, prefix##_min, "min." SIGN BITS, value)                                       \
    UPDATE(T, C, SPACE, WORD, prefix##_max, "max." SIGN BITS, value)                                       \
    UPDATE(T, C, SPACE, WORD, prefix##_and, "and.b" BITS, value)                                           \
    UPDATE(T, C, SPACE, WORD, prefix##_or, "or.b" BITS, value)                                             \
    UPDATE(T, C, SPACE, WORD, prefix##_xor, "xor.b" BITS, value)                                           \
    BUILTIN T prefix##_inc(volatile SPACE T *at) { return prefix##_add(at, (T)1); }                        \
    BUILTIN T prefix##_dec(volatile SPACE T *at) { return prefix##_add(at, (T)-1); }                       \
    BUILTIN T prefix##_cmpxchg(volatile SPACE T *at, T expected, T value)                                  \
    {                                                                                                      \
        T old;                                                                                             \
        PTX("atom." WORD ".cas.b" BITS " %0, [%1], %2, %3;", "=" C(old) : "l"(at), C(expected), C(value)); \
        return old;                                                                                        \
    }

#define IN_SPACE(SPACE, WORD)                          \
    ATOMICS(atomic, int, "r", "32", "s", SPACE, WORD)  \
    ATOMICS(atomic, uint, "r", "32", "u", SPACE, WORD) \
    ATOMICS(atom, int, "r", "32", "s", SPACE, WORD)    \
    ATOMICS(atom, uint, "r", "32", "u", SPACE, WORD)   \
    ATOMICS(atom, long, "l", "64", "s", SPACE, WORD)   \
    ATOMICS(atom, ulong, "l", "64", "u", SPACE, WORD)  \
    UPDATE(float, "f", SPACE, WORD, atomic_xchg, "exch.b32", value)

IN_SPACE(__global, "global")
IN_SPACE(__local, "shared")

#define TO_SPACE(name, SPACE, word)                                                                     \
    HELPER bool is_in_##name(const void *at)                                                            \
    {                                                                                                   \
        uint is_in;                                                                                     \
        PTX("{ .reg .pred p; isspacep." word " p, %1; selp.u32 %0, 1, 0, p; }", "=r"(is_in) : "l"(at)); \
        return is_in;                                                                                   \
    }                                                                                                   \
    __attribute__((always_inline)) SPACE void *__to_##name(void *at)                                    \
    {                                                                                                   \
        SPACE void *inside;                                                                             \
        PTX("cvta.to." word ".u64 %0, %1;", "=l"(inside) : "l"(at));                                    \
        return is_in_##name(at) ? inside : 0;                                                           \
    }

TO_SPACE(global, __global, "global")
TO_SPACE(local, __local, "shared")
TO_SPACE(private, __private, "local")

BUILTIN cl_mem_fence_flags get_fence(const void *at)
{
    return is_in_local(at) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}

BUILTIN cl_mem_fence_flags get_fence(void *at) { return get_fence((const void *)at); }

#define CTZ_OF_VECTOR(V, T, N, ...) \
    BUILTIN V ctz(V x) { return popcount((V)(~x & (x - (V)1))); }
#define CTZ(T, ...) CTZ_OF_VECTOR(T, T, 1) EACH_VECTOR(T, CTZ_OF_VECTOR)
EACH_INTEGER(CTZ)
