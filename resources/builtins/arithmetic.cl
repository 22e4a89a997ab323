// The arithmetic that libclc lacks for PTX: mad_hi, and the functions of halves.

// Without the whole header, defining one overload of a function would hide all its others.
#include <opencl-c.h>

#include "common.h"

#define EACH_WIDTH(F, ...) F(, __VA_ARGS__) EACH_VECTOR_WIDTH(F, __VA_ARGS__)
#define EACH_VECTOR_WIDTH(F, ...) \
    F(2, __VA_ARGS__) F(3, __VA_ARGS__) F(4, __VA_ARGS__) F(8, __VA_ARGS__) F(16, __VA_ARGS__)

#define MAD_HI(N, T) \
    BUILTIN T##N mad_hi(T##N a, T##N b, T##N c) { return mul_hi(a, b) + c; }
#define OF_INTEGER(T, ...) EACH_WIDTH(MAD_HI, T)
EACH_INTEGER(OF_INTEGER)

// A function of halves is that of floats, rounded.
HELPER float wide(half x) { return x; }
HELPER half narrow(float x) { return x; }
#define WIDE(N, ...)                                                                 \
    HELPER float##N wide(half##N x) { return __builtin_convertvector(x, float##N); } \
    HELPER half##N narrow(float##N x) { return __builtin_convertvector(x, half##N); }
EACH_VECTOR_WIDTH(WIDE)

#define UNARY(N, f) \
    BUILTIN half##N f(half##N x) { return narrow(f(wide(x))); }
#define BINARY(N, f) \
    BUILTIN half##N f(half##N x, half##N y) { return narrow(f(wide(x), wide(y))); }
#define TERNARY(N, f) \
    BUILTIN half##N f(half##N x, half##N y, half##N z) { return narrow(f(wide(x), wide(y), wide(z))); }
#define WITH_INTEGER(N, f) \
    BUILTIN half##N f(half##N x, int##N n) { return narrow(f(wide(x), n)); }
#define FIVE(F, N, a, b, c, d, e) F(N, a) F(N, b) F(N, c) F(N, d) F(N, e)

#define OF_HALVES(N, ...)                                                                                 \
    FIVE(UNARY, N, acos, acosh, acospi, asin, asinh) FIVE(UNARY, N, asinpi, atan, atanh, atanpi, cbrt)    \
    FIVE(UNARY, N, ceil, cos, cosh, cospi, degrees) FIVE(UNARY, N, erf, erfc, exp, exp10, exp2)           \
    FIVE(UNARY, N, expm1, fabs, floor, lgamma, log) FIVE(UNARY, N, log10, log1p, log2, logb, radians)     \
    FIVE(UNARY, N, rint, round, rsqrt, sign, sin) FIVE(UNARY, N, sinh, sinpi, sqrt, tan, tanh)            \
    UNARY(N, tanpi) UNARY(N, tgamma) UNARY(N, trunc)                                                      \
    FIVE(BINARY, N, atan2, atan2pi, copysign, fdim, fmax) FIVE(BINARY, N, fmin, fmod, hypot, max, maxmag) \
    FIVE(BINARY, N, min, minmag, pow, powr, remainder) BINARY(N, step)                                    \
    FIVE(TERNARY, N, clamp, fma, mad, mix, smoothstep)                                                    \
    WITH_INTEGER(N, ldexp) WITH_INTEGER(N, pown) WITH_INTEGER(N, rootn)                                   \
    BUILTIN half##N select(half##N a, half##N b, short##N c)                                              \
    {                                                                                                     \
        return as_half##N(select(as_short##N(a), as_short##N(b), c));                                     \
    }                                                                                                     \
    BUILTIN half##N select(half##N a, half##N b, ushort##N c) { return select(a, b, as_short##N(c)); }
EACH_WIDTH(OF_HALVES)

#define GEOMETRY(N)                                                          \
    UNARY(N, normalize)                                                      \
    BUILTIN half dot(half##N x, half##N y) { return dot(wide(x), wide(y)); } \
    BUILTIN half length(half##N x) { return length(wide(x)); }               \
    BUILTIN half distance(half##N x, half##N y) { return distance(wide(x), wide(y)); }
GEOMETRY() GEOMETRY(2) GEOMETRY(3) GEOMETRY(4)

#define TEST(N, f) \
    BUILTIN short##N f(half##N x) { return convert_short##N(f(wide(x))); }
#define SCALAR_TEST(f) \
    BUILTIN int f(half x) { return f(wide(x)); } EACH_VECTOR_WIDTH(TEST, f)
SCALAR_TEST(isfinite) SCALAR_TEST(isinf) SCALAR_TEST(isnan) SCALAR_TEST(signbit)

#define WITH_SCALAR(N, f) \
    BUILTIN half##N f(half##N x, half y) { return f(x, (half##N)y); }
#define LOAD(N, SPACE)                                           \
    BUILTIN half##N vload##N(size_t i, const SPACE half *at)     \
    {                                                            \
        return as_half##N(vload##N(i, (const SPACE short *)at)); \
    }
#define STORE(N, SPACE)                                         \
    BUILTIN void vstore##N(half##N x, size_t i, SPACE half *at) \
    {                                                           \
        vstore##N(as_short##N(x), i, (SPACE short *)at);        \
    }
#define OF_HALF_VECTORS(N, ...)                                                                             \
    WITH_SCALAR(N, fmax) WITH_SCALAR(N, fmin) WITH_SCALAR(N, max) WITH_SCALAR(N, min)                       \
    BUILTIN half##N clamp(half##N x, half low, half high) { return clamp(x, (half##N)low, (half##N)high); } \
    BUILTIN half##N mix(half##N x, half##N y, half a) { return mix(x, y, (half##N)a); }                     \
    LOAD(N, ) LOAD(N, __global) LOAD(N, __local) LOAD(N, __constant)                                        \
    STORE(N, ) STORE(N, __global) STORE(N, __local)
EACH_VECTOR_WIDTH(OF_HALF_VECTORS)

#define FROM_HALF(N, T, mode) \
    BUILTIN T##N convert_##T##N##mode(half##N x) { return convert_##T##N##mode(wide(x)); }
#define TO_HALF(N, T, mode) \
    BUILTIN half##N convert_half##N##mode(T##N x) { return narrow(convert_float##N(x)); }
#define ROUNDINGS(N, T, sat)                                                                              \
    FROM_HALF(N, T, sat) FROM_HALF(N, T, sat##_rte) FROM_HALF(N, T, sat##_rtz) FROM_HALF(N, T, sat##_rtp) \
    FROM_HALF(N, T, sat##_rtn)
#define OF_ANY(N, T) ROUNDINGS(N, T, ) TO_HALF(N, T, ) TO_HALF(N, T, _rte)
#define CONVERSIONS(T, ...) EACH_WIDTH(OF_ANY, T) EACH_WIDTH(ROUNDINGS, T, _sat)
EACH_INTEGER(CONVERSIONS)
EACH_WIDTH(OF_ANY, float)
EACH_WIDTH(OF_ANY, double)
