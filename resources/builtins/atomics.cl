// The atomics of OpenCL C 2.0, with their orders and scopes, and those of cl_ext_float_atomics.
#include "common.h"

// The simulator runs one interleaving, in which acquire and release are already sequentially consistent.
#ifdef CHECKED
#define SCOPED(head, tail, ...)             \
    if (is_within_group(scope))             \
        PTX(head ".cta" tail, __VA_ARGS__); \
    else                                    \
        PTX(head ".gpu" tail, __VA_ARGS__);
#define ORDERED(head, plain, acquire, release, both, tail, ...) \
    if (order == memory_order_relaxed) {                        \
        SCOPED(head ".relaxed", tail, __VA_ARGS__)              \
    } else if (order == memory_order_acquire) {                 \
        SCOPED(head acquire, tail, __VA_ARGS__)                 \
    } else if (order == memory_order_release) {                 \
        SCOPED(head release, tail, __VA_ARGS__)                 \
    } else {                                                    \
        SCOPED(head both, tail, __VA_ARGS__)                    \
    }
#else
#define ORDERED(head, plain, acquire, release, both, tail, ...) PTX(head plain tail, __VA_ARGS__);
#endif

#define ATOM(tail, ...) ORDERED("atom", "", ".acquire", ".release", ".acq_rel", tail, __VA_ARGS__)
#define HOW memory_order order, memory_scope scope

#define UPDATE(T, C, name, instruction, operand)                                 \
    HELPER T name(volatile T *at, T value, HOW)                                  \
    {                                                                            \
        T old;                                                                   \
        ATOM("." instruction " %0, [%1], %2;", "=" C(old) : "l"(at), C(operand)) \
        return old;                                                              \
    }

#define ACCESSES(T, BITS_TYPE, C, BITS)                                                        \
    UPDATE(T, C, exchange, "exch.b" BITS, value)                                               \
    HELPER T load(volatile T *at, HOW)                                                         \
    {                                                                                          \
        T value;                                                                               \
        ORDERED("ld", ".volatile", ".acquire", ".relaxed", ".acquire", ".b" BITS " %0, [%1];", \
                "=" C(value) : "l"(at))                                                        \
        return value;                                                                          \
    }                                                                                          \
    HELPER void store(volatile T *at, T value, HOW)                                            \
    {                                                                                          \
        ORDERED("st", ".volatile", ".relaxed", ".release", ".release", ".b" BITS " [%0], %1;", \
                : "l"(at), C(value))                                                           \
    }                                                                                          \
    HELPER bool compare_exchange(volatile T *at, T *expected, T value, HOW)                    \
    {                                                                                          \
        T old, wanted = *expected;                                                             \
        ATOM(".cas.b" BITS " %0, [%1], %2, %3;", "=" C(old) : "l"(at), C(wanted), C(value))    \
        if (as_##BITS_TYPE(old) == as_##BITS_TYPE(wanted))                                     \
            return true;                                                                       \
        *expected = old;                                                                       \
        return false;                                                                          \
    }

#define INTEGER(T, C, BITS, SIGN)                    \
    ACCESSES(T, T, C, BITS)                          \
    UPDATE(T, C, fetch_add, "add.u" BITS, value)     \
    UPDATE(T, C, fetch_sub, "add.u" BITS, 0 - value) \
    UPDATE(T, C, fetch_min, "min." SIGN BITS, value) \
    UPDATE(T, C, fetch_max, "max." SIGN BITS, value) \
    UPDATE(T, C, fetch_and, "and.b" BITS, value)     \
    UPDATE(T, C, fetch_or, "or.b" BITS, value)       \
    UPDATE(T, C, fetch_xor, "xor.b" BITS, value)

// PTX has no minimum or maximum of floats in memory, but the simulator takes them.
#define FLOAT(T, BITS_TYPE, C, BITS)              \
    ACCESSES(T, BITS_TYPE, C, BITS)               \
    UPDATE(T, C, fetch_add, "add.f" BITS, value)  \
    UPDATE(T, C, fetch_sub, "add.f" BITS, -value) \
    UPDATE(T, C, fetch_min, "min.f" BITS, value)  \
    UPDATE(T, C, fetch_max, "max.f" BITS, value)

INTEGER(int, "r", "32", "s")
INTEGER(uint, "r", "32", "u")
INTEGER(long, "l", "64", "s")
INTEGER(ulong, "l", "64", "u")
FLOAT(float, uint, "f", "32")
FLOAT(double, ulong, "d", "64")

// Each function has three forms: with neither an order nor a scope, with an order, and with both.
#define SPREAD(...) __VA_ARGS__
#define FORMS(R, name, helper, parameters, arguments, ...)                                           \
    BUILTIN R name(SPREAD parameters)                                                                \
    {                                                                                                \
        return helper(SPREAD arguments, memory_order_seq_cst, memory_scope_device);                  \
    }                                                                                                \
    BUILTIN R name##_explicit(SPREAD parameters, memory_order order __VA_ARGS__)                     \
    {                                                                                                \
        return helper(SPREAD arguments, order, memory_scope_device);                                 \
    }                                                                                                \
    BUILTIN R name##_explicit(SPREAD parameters, memory_order order __VA_ARGS__, memory_scope scope) \
    {                                                                                                \
        return helper(SPREAD arguments, order, scope);                                               \
    }

#define WITH_VALUE(R, name, T, SPACE) \
    FORMS(R, atomic_##name, name, (volatile SPACE atomic_##T * at, T value), ((volatile T *)at, value))

#define SWAP(name, T, SPACE, EXPECTED)                                                                    \
    FORMS(bool, name, compare_exchange, (volatile SPACE atomic_##T * at, EXPECTED T * expected, T value), \
          ((volatile T *)at, (T *)expected, value), , memory_order failure)

// A private pointer has the same symbol as a generic one.
#define SWAPS(name, T, SPACE) \
    SWAP(name, T, SPACE, ) SWAP(name, T, SPACE, __global) SWAP(name, T, SPACE, __local)

#define OF_ANY_TYPE(T, SPACE)                                                                    \
    BUILTIN void atomic_init(volatile SPACE atomic_##T *at, T value) { *(SPACE T *)at = value; } \
    FORMS(T, atomic_load, load, (volatile SPACE atomic_##T * at), ((volatile T *)at))            \
    WITH_VALUE(void, store, T, SPACE) WITH_VALUE(T, exchange, T, SPACE)                          \
    WITH_VALUE(T, fetch_add, T, SPACE) WITH_VALUE(T, fetch_sub, T, SPACE)                        \
    WITH_VALUE(T, fetch_min, T, SPACE) WITH_VALUE(T, fetch_max, T, SPACE)                        \
    SWAPS(atomic_compare_exchange_strong, T, SPACE) SWAPS(atomic_compare_exchange_weak, T, SPACE)

#define OF_INTEGER(T, SPACE) \
    OF_ANY_TYPE(T, SPACE)    \
    WITH_VALUE(T, fetch_and, T, SPACE) WITH_VALUE(T, fetch_or, T, SPACE) WITH_VALUE(T, fetch_xor, T, SPACE)

#define IN_SPACE(SPACE)                                                                             \
    OF_INTEGER(int, SPACE) OF_INTEGER(uint, SPACE) OF_INTEGER(long, SPACE) OF_INTEGER(ulong, SPACE) \
    OF_ANY_TYPE(float, SPACE) OF_ANY_TYPE(double, SPACE)                                            \
    FORMS(bool, atomic_flag_test_and_set, exchange, (volatile SPACE atomic_flag * at),              \
        ((volatile int *)at, 1))                                                                    \
    FORMS(void, atomic_flag_clear, store, (volatile SPACE atomic_flag * at), ((volatile int *)at, 0))

IN_SPACE()
IN_SPACE(__global)
IN_SPACE(__local)
