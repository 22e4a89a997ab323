// What sub-group and work-group functions share. Each is built from one exchange of values.
#pragma once
#include "common.h"

#define BITS_OF(T, U)                               \
    HELPER ulong to_bits(T x) { return as_##U(x); } \
    HELPER T like(T kind, ulong bits) { return as_##T((U)bits); }
BITS_OF(char, uchar) BITS_OF(uchar, uchar) BITS_OF(short, ushort) BITS_OF(ushort, ushort) BITS_OF(half,
    ushort)
BITS_OF(int, uint) BITS_OF(uint, uint) BITS_OF(float, uint)
BITS_OF(long, ulong) BITS_OF(ulong, ulong) BITS_OF(double, ulong)

HELPER void meet_work_group(void) { PTX("opencl.meet.all 0, 0;", :); }
HELPER void offer(ulong bits) { PTX("opencl.offer %0;", : "l"(bits)); }

HELPER ulong take(uint index)
{
    ulong bits;
    PTX("opencl.take %0, %1;", "=l"(bits) : "r"(index));
    return bits;
}

#define ADD(a, b) ((a) + (b))
#define MUL(a, b) ((a) * (b))
#define AND(a, b) ((a) & (b))
#define OR(a, b) ((a) | (b))
#define XOR(a, b) ((a) ^ (b))
// A NaN loses, as in fmin and fmax.
#define LESSER(a, b) ((b) < (a) || (a) != (a) ? (b) : (a))
#define GREATER(a, b) ((b) > (a) || (a) != (a) ? (b) : (a))

#define LIMITS(T, least, most)                \
    HELPER T lowest(T kind) { return least; } \
    HELPER T highest(T kind) { return most; }
LIMITS(char, CHAR_MIN, CHAR_MAX) LIMITS(uchar, 0, UCHAR_MAX) LIMITS(short, SHRT_MIN, SHRT_MAX)
LIMITS(ushort, 0, USHRT_MAX) LIMITS(int, INT_MIN, INT_MAX) LIMITS(uint, 0, UINT_MAX)
LIMITS(long, LONG_MIN, LONG_MAX) LIMITS(ulong, 0, ULONG_MAX)
LIMITS(half, -INFINITY, INFINITY) LIMITS(float, -INFINITY, INFINITY) LIMITS(double, -INFINITY, INFINITY)

// `from(x, i)` gives the x of the group's work-item i, which is `own` for this one, of `count` in all.
#define SCANS(T, prefix, name, COMBINE, identity, from, own, count)            \
    BUILTIN T prefix##_scan_inclusive_##name(T x)                              \
    {                                                                          \
        _Pragma("unroll 1") for (uint step = 1; step < count; step *= 2) {     \
            T other = from(x, own < step ? own : own - step);                  \
            x = own < step ? x : COMBINE(other, x);                            \
        }                                                                      \
        return x;                                                              \
    }                                                                          \
    BUILTIN T prefix##_scan_exclusive_##name(T x)                              \
    {                                                                          \
        T before = from(prefix##_scan_inclusive_##name(x), own ? own - 1 : 0); \
        return own ? before : identity;                                        \
    }                                                                          \
    BUILTIN T prefix##_reduce_##name(T x) { return from(prefix##_scan_inclusive_##name(x), count - 1); }

#define ARITHMETIC(T, prefix, ...)                         \
    SCANS(T, prefix, add, ADD, 0, __VA_ARGS__)             \
    SCANS(T, prefix, min, LESSER, highest(x), __VA_ARGS__) \
    SCANS(T, prefix, max, GREATER, lowest(x), __VA_ARGS__)
