// Functions that are one instruction of PTX. libclc's use intrinsics that LLVM cannot turn into PTX, or
// emulate them.
#include "common.h"

#define APPROXIMATE(name, instruction)                        \
    BUILTIN float name(float x)                               \
    {                                                         \
        __asm__(instruction ".approx.f32 %0, %0;" : "+f"(x)); \
        return x;                                             \
    }
APPROXIMATE(native_sin, "sin") APPROXIMATE(native_cos, "cos")
APPROXIMATE(native_exp2, "ex2") APPROXIMATE(native_log2, "lg2")
APPROXIMATE(native_sqrt, "sqrt") APPROXIMATE(native_rsqrt, "rsqrt")

BUILTIN float native_tan(float x) { return native_sin(x) / native_cos(x); }
BUILTIN float native_exp(float x) { return native_exp2(x * M_LOG2E_F); }
BUILTIN float native_exp10(float x) { return native_exp2(x * (M_LN10_F * M_LOG2E_F)); }
BUILTIN float native_log(float x) { return native_log2(x) * M_LN2_F; }
BUILTIN float native_log10(float x) { return native_log2(x) * (M_LN2_F * M_LOG10E_F); }
BUILTIN float native_powr(float x, float y) { return native_exp2(native_log2(x) * y); }
BUILTIN float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }

#define BY_ELEMENT(V, N, name, parameters, ...)                                 \
    BUILTIN V name parameters                                                   \
    {                                                                           \
        _Pragma("unroll") for (int i = 0; i < N; i++) x[i] = name(__VA_ARGS__); \
        return x;                                                               \
    }
#define UNARY(V, N, name) BY_ELEMENT(V, N, native_##name, (V x), x[i])
#define OF_VECTOR(V, T, N, ...)                                                             \
    UNARY(V, N, sin) UNARY(V, N, cos) UNARY(V, N, tan) UNARY(V, N, sqrt) UNARY(V, N, rsqrt) \
    UNARY(V, N, exp) UNARY(V, N, exp2) UNARY(V, N, exp10)                                   \
    UNARY(V, N, log) UNARY(V, N, log2) UNARY(V, N, log10)                                   \
    BY_ELEMENT(V, N, native_powr, (V x, V y), x[i], y[i])                                   \
    BY_ELEMENT(V, N, fma, (V x, V y, V z), x[i], y[i], z[i])
EACH_VECTOR(float, OF_VECTOR)
