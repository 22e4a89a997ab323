/* Floating point in every format and rounding mode. Formats narrower than single go through double. */
#include <fenv.h>
#include <math.h>

#include "state.h"

#ifdef _WIN32
/* Zig links an fma of its own, which ignores the rounding mode. This names the one in Windows' C library. */
extern double (*const system_fma)(double, double, double) __asm__("__imp_fma");
#define fma system_fma
#endif

typedef struct {
    int fraction_bits, exponent_bits;
} Format;

static Format format_of(u32 type)
{
    switch (type) {
    case TYPE_F16: return (Format){10, 5};
    case TYPE_BF16: return (Format){7, 8};
    case TYPE_TF32: return (Format){10, 8};
    case TYPE_E4M3: return (Format){3, 4};
    case TYPE_E5M2: return (Format){2, 5};
    case TYPE_F32: return (Format){23, 8};
    default: return (Format){52, 11};
    }
}

static u64 sign_bit(u32 type) { return 1ull << (type_bits(type) - 1); }
static u64 double_bits(double value) { return read_bytes((const u8 *)&value, 8); }

double float_value(u64 bits, u32 type)
{
    union {
        u64 bits;
        double value;
    } wide = {bits};
    union {
        u32 bits;
        float value;
    } single = {(u32)bits};
    switch (type) {
    case TYPE_F64: return wide.value;
    case TYPE_F32: return single.value;
    case TYPE_TF32: single.bits &= 0xFFFFE000u; return single.value;
    case TYPE_BF16: single.bits <<= 16; return single.value;
    }
    Format format = format_of(type);
    int top = (1 << format.exponent_bits) - 1, exponent = (int)(bits >> format.fraction_bits) & top;
    u64 fraction = bits & low_bits(format.fraction_bits);
    double value = ldexp((double)(fraction | (u64) !!exponent << format.fraction_bits),
                         MAX(exponent, 1) - top / 2 - format.fraction_bits);
    /* E4M3 has no infinity, and only one NaN of each sign. */
    if (exponent == top && (type != TYPE_E4M3 || fraction == 7))
        value = fraction ? NAN : INFINITY;
    return bits & sign_bit(type) ? -value : value;
}

static double round_to_integer(double value, u32 rounding)
{
    switch (rounding) {
    case ROUND_ZERO: return trunc(value);
    case ROUND_DOWN: return floor(value);
    case ROUND_UP: return ceil(value);
    case ROUND_AWAY: return round(value);
    default: return rint(value);
    }
}

static u64 largest_finite(u32 type)
{
    Format format = format_of(type);
    return type == TYPE_E4M3 ? 0x7E : (low_bits(format.exponent_bits) << format.fraction_bits) - 1;
}

static u64 narrowed(double value, u32 type, u32 rounding, bool keeps_finite)
{
    if (type == TYPE_F64)
        return double_bits(value);
    if (isnan(value))
        return type == TYPE_TF32 ? 0x7FFFE000 : sign_bit(type) - 1;
    if (type == TYPE_F32 && rounding == ROUND_NEAREST)
        return read_bytes((const u8 *)&(float){(float)value}, 4);
    Format format = format_of(type);
    int least = 2 - (1 << (format.exponent_bits - 1));
    u64 largest = largest_finite(type), magnitude = largest + 1;
    if (!isinf(value)) {
        int exponent = value ? MAX(ilogb(value), least) : least;
        double steps = fabs(round_to_integer(ldexp(value, format.fraction_bits - exponent), rounding));
        magnitude = MIN(((u64)(exponent - least) << format.fraction_bits) + (u64)steps, largest + 1);
        keeps_finite |= rounding == ROUND_ZERO || rounding == (value < 0 ? ROUND_UP : ROUND_DOWN);
    }
    magnitude = keeps_finite ? MIN(magnitude, largest) : magnitude;
    return (type == TYPE_TF32 ? magnitude << 13 : magnitude) | (signbit(value) ? sign_bit(type) : 0);
}

u64 float_bits(double value, u32 type, u32 rounding) { return narrowed(value, type, rounding, false); }

static u64 flushed(u64 bits, u32 type, u32 flags)
{
    Format format = format_of(type);
    bool is_subnormal = !(bits >> format.fraction_bits & low_bits(format.exponent_bits));
    return flags & FLAG_FTZ && is_subnormal ? bits & sign_bit(type) : bits;
}

/* A result is flushed if it would still be subnormal after rounding to the format's full precision. */
static u64 narrowed_result(double value, u32 type, u32 rounding, u32 flags)
{
    u64 twice_least_normal = 2ull << format_of(type).fraction_bits;
    if (flags & FLAG_FTZ && (float_bits(2 * value, type, rounding) & ~sign_bit(type)) < twice_least_normal)
        value = copysign(0, value);
    return float_bits(value, type, rounding);
}

static double limited(double value, u32 flags)
{
    /* The bits tell a negative or a NaN. Arm's fmaxnm, which a comparison becomes, keeps some NaNs. */
    if (flags & FLAG_SATURATE)
        return double_bits(value) > double_bits(INFINITY) ? 0 : value > 1 ? 1 : value;
    return flags & FLAG_RELU && value <= 0 ? 0 : value;
}

u32 float_order(u64 a, u64 b, u32 type, u32 flags)
{
    double x = float_value(flushed(a, type, flags), type), y = float_value(flushed(b, type, flags), type);
    return x < y ? ORDER_LESS : x > y ? ORDER_GREATER : x == y ? ORDER_EQUAL : ORDER_UNORDERED;
}

/* Rounds to odd, which leaves a later rounding to a narrower format as right as if it were the only one. */
static double sum_for_narrowing(double x, double y, u32 rounding)
{
    double sum = x + y, from_y = sum - x, error = (x - (sum - from_y)) + (y - from_y);
    if (sum == 0 && rounding == ROUND_DOWN)
        return -(-x - y);
    if (!isfinite(sum) || error == 0 || double_bits(sum) & 1)
        return sum;
    return nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

static double extreme(double x, double y, bool is_max, u32 flags)
{
    if (isnan(x) || isnan(y))
        return flags & FLAG_NAN ? NAN : isnan(y) && !isnan(x) ? x : y;
    return (x < y || (x == y && signbit(x))) == is_max ? y : x;
}

static double evaluate(u32 function, double x, double y, double z, u32 flags)
{
    switch (function) {
    case FLOAT_ADD: return x + y;
    case FLOAT_SUB: return x - y;
    case FLOAT_MUL: return x * y;
    case FLOAT_FMA: return fma(x, y, z);
    case FLOAT_DIV: return x / y;
    case FLOAT_SQRT: return sqrt(x);
    case FLOAT_RCP: return 1 / x;
    case FLOAT_MIN: return extreme(x, y, false, flags);
    case FLOAT_MAX: return extreme(x, y, true, flags);
    case FLOAT_ABS: return fabs(x);
    case FLOAT_NEG: return -x;
    case FLOAT_RSQRT: return 1 / sqrt(x);
    case FLOAT_SIN: return sin(x);
    case FLOAT_COS: return cos(x);
    case FLOAT_LG2: return log2(x);
    case FLOAT_EX2: return exp2(x);
    case FLOAT_TANH: return tanh(x);
    default: return x * (fabs(y) > 0x1p126 ? copysign(0, y) : 1 / y);
    }
}

static void set_rounding(u32 rounding)
{
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD, FE_TONEAREST};
    fesetround(modes[rounding]);
}

/* A double keeps the payload of a NaN that it was given. Processors differ in which, so it is chosen here. */
static u64 double_function(u32 function, u32 rounding, u32 flags, double x, double y, double z)
{
    if (rounding != ROUND_NEAREST)
        set_rounding(rounding);
    volatile double first = x, value = evaluate(function, first, y, z, flags);
    if (rounding != ROUND_NEAREST)
        set_rounding(ROUND_NEAREST);
    if (!isnan(value))
        return double_bits(value);
    double given = function == FLOAT_DIV && isnan(x) ? x : isnan(y) ? y : isnan(z) ? z : x;
    return isnan(given) ? double_bits(given) | 1ull << 51 : 0xFFF8000000000000ull;
}

u64 float_function(u32 function, u32 type, u32 rounding, u32 flags, u64 a, u64 b, u64 c)
{
    if (flags & FLAG_PAIR) {
        flags &= ~FLAG_PAIR;
        return float_function(function, type, rounding, flags, a & 0xFFFF, b & 0xFFFF, c & 0xFFFF) |
               float_function(function, type, rounding, flags, a >> 16 & 0xFFFF, b >> 16 & 0xFFFF,
                              c >> 16 & 0xFFFF)
                   << 16;
    }
    if (flags & FLAG_FTZ)
        a = flushed(a, type, flags), b = flushed(b, type, flags), c = flushed(c, type, flags);
    double x = float_value(a, type), y = float_value(b, type), z = float_value(c, type), value;
    if (type == TYPE_F64)
        return flushed(double_function(function, rounding, flags, x, y, z), type, flags);
    if (function == FLOAT_ADD || function == FLOAT_SUB)
        value = sum_for_narrowing(x, function == FLOAT_ADD ? y : -y, rounding);
    else
        value = function == FLOAT_FMA ? sum_for_narrowing(x * y, z, rounding)
                                      : evaluate(function, x, y, z, flags);
    return narrowed_result(limited(value, flags), type, rounding, flags);
}

static u64 float_to_integer(double value, u32 from, u32 to, u32 rounding)
{
    u32 bits = type_bits(to);
    if (isnan(value))
        return from == TYPE_F64 || bits == 64 ? extend(1ull << (bits - 1), to) : 0;
    value = round_to_integer(value, rounding);
    u64 highest = low_bits(bits - is_signed(to));
    if (value >= 0)
        return value >= ldexp(1, (int)(bits - is_signed(to))) ? highest : (u64)value;
    return !is_signed(to) ? 0 : value <= -ldexp(1, (int)bits - 1) ? ~highest : (u64)(i64)value;
}

static double integer_value(u64 value, u32 from, u32 to, u32 rounding)
{
    value = extend(value, from);
    bool is_negative = is_signed(from) && (i64)value < 0;
    u64 magnitude = is_negative ? -value : value;
    double sign = is_negative ? -1 : 1, high = sign * (double)(magnitude >> 32 << 32),
           low = sign * (double)(u32)magnitude;
    if (!magnitude)
        return 0;
    if (to == TYPE_F64)
        return float_value(double_function(FLOAT_ADD, rounding, 0, high, low, 0), TYPE_F64);
    return sum_for_narrowing(high, low, rounding);
}

/* To and from a double, a NaN keeps its sign and what fits of its payload, and becomes quiet. */
static u64 converted_nan(u64 bits, u32 from, u32 to)
{
    int had = format_of(from).fraction_bits, has = format_of(to).fraction_bits;
    u64 payload = (bits & low_bits(had)) << (52 - had) >> (52 - has);
    return (bits & sign_bit(from) ? sign_bit(to) : 0) | (largest_finite(to) + 1) | 1ull << (has - 1) |
           payload;
}

/* The rounding is in `space`, as it is for OP_FLOAT. */
u64 convert(const Operation *op, u64 bits)
{
    u32 from = op->source_type, to = op->type, rounding = op->space, flags = op->flags;
    double value = is_float(from) ? float_value(flushed(bits, from, from == TYPE_F32 ? flags : 0), from)
                                  : integer_value(bits, from, to, rounding);
    if (!is_float(to))
        return float_to_integer(value, from, to, rounding);
    if (flags & FLAG_INTEGRAL)
        value = round_to_integer(value, rounding);
    value = limited(value, flags);
    if (isnan(value) && (from == TYPE_F64 || to == TYPE_F64))
        return converted_nan(from == TYPE_F32 && flags & FLAG_FTZ ? 0x7FFFFFFF : bits, from, to);
    /* These two are done on the bits. */
    if (isnan(value) && from == TYPE_BF16 && to == TYPE_F32 && !flags)
        return (u32)bits << 16;
    if (isnan(value) && rounding == ROUND_AWAY)
        return bits & 0xFFFFE000;
    return flushed(narrowed(value, to, rounding, flags & FLAG_FINITE), to, to == TYPE_F32 ? flags : 0);
}
