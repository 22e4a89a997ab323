// Fills, compares and summarises a buffer where it lives. It gives what inspector/buffers/ gives in NumPy.
//
// It follows portable.h and these macros:
//   WIDTH          the threads of a block
//   ITEM_BYTES     the size of an item
//   MEMBERS(EACH)  EACH(type, offset, count, place) for each member of an item
//   NUMBER         the type of the first member, which is what `summarise` reads

enum { CONSTANT, RANGE, RANDOM, OTHER_BUFFER };

// Floating-point numbers are held as their bits, so that == compares those.
typedef u1 b1;
typedef u2 f2;
typedef u4 f4;
typedef u8 f8;

#ifdef __OPENCL_VERSION__
FUNCTION double value_f2(f2 bits) { return vload_half(0, (const half *)&bits); }
FUNCTION double value_f4(f4 bits) { return as_float(bits); }
FUNCTION double value_f8(f8 bits) { return as_double(bits); }
FUNCTION f2 bits_f2(float value) { f2 bits; vstore_half_rte(value, 0, (half *)&bits); return bits; }
FUNCTION f4 bits_f4(float value) { return as_uint(value); }
FUNCTION f8 bits_f8(double value) { return as_ulong(value); }
#else
FUNCTION double value_f2(f2 bits) { float value; asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits)); return value; }
FUNCTION double value_f4(f4 bits) { return __uint_as_float(bits); }
FUNCTION double value_f8(f8 bits) { return __longlong_as_double(bits); }
FUNCTION f2 bits_f2(float value) { f2 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); return bits; }
FUNCTION f4 bits_f4(float value) { return __float_as_uint(value); }
FUNCTION f8 bits_f8(double value) { return __double_as_longlong(value); }
#endif

// SplitMix64.
FUNCTION u8 noise(u8 index, u8 seed) {
    u8 bits = (index + (seed << 40) + 1) * 0x9E3779B97F4A7C15UL;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9UL;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBUL;
    return bits ^ bits >> 31;
}

// The limits are the absolute and the relative tolerance.
FUNCTION bool within(double x, double y, GLOBAL double *limits) {
    return (x != x && y != y) || (isfinite(y) && fabs(x - y) <= fmax(limits[0], limits[1] * fabs(y)));
}

#define INTEGER(type, wide, total, of_index, top)                                                   \
    typedef wide wide_##type;                                                                       \
    typedef total total_##type;                                                                     \
    FUNCTION wide value_##type(type bits) { return bits; }                                          \
    FUNCTION bool finite_##type(wide value) { return true; }                                        \
    FUNCTION bool close_##type(type a, type b, GLOBAL double *limits) {                             \
        return limits[1] > 0 && within(a, b, limits);                                               \
    }                                                                                               \
    FUNCTION type made_##type(int pattern, u8 index, u8 seed) {                                     \
        return pattern == RANGE ? (type)(of_index) : (type)((noise(index, seed) >> 32) * top >> 32); \
    }

#define FLOATING(type, real, digits)                                                                \
    typedef double wide_##type;                                                                     \
    typedef double total_##type;                                                                    \
    FUNCTION bool finite_##type(double value) { return isfinite(value); }                           \
    FUNCTION bool close_##type(type a, type b, GLOBAL double *limits) {                             \
        return within(value_##type(a), value_##type(b), limits);                                    \
    }                                                                                               \
    FUNCTION type made_##type(int pattern, u8 index, u8 seed) {                                     \
        if (pattern == RANGE) return bits_##type((real)index);                                      \
        return bits_##type((real)(noise(index, seed) >> (64 - digits)) * ((real)1 / (real)((u8)1 << digits))); \
    }

INTEGER(b1, i8, i8, index != 0, 2)
INTEGER(i1, i8, i8, index, 100)
INTEGER(i2, i8, i8, index, 100)
INTEGER(i4, i8, i8, index, 100)
INTEGER(i8, i8, double, index, 100)
INTEGER(u1, i8, i8, index, 100)
INTEGER(u2, i8, i8, index, 100)
INTEGER(u4, i8, i8, index, 100)
INTEGER(u8, u8, double, index, 100)
FLOATING(f2, float, 11)
FLOATING(f4, float, 24)
FLOATING(f8, double, 53)

// Each block takes one stretch of the items, which suits a CPU's caches as well as a GPU's.
#define EACH_ITEM(item, items)                                                                      \
    u8 span = ((items + BLOCKS - 1) / BLOCKS + WIDTH - 1) / WIDTH * WIDTH;                          \
    u8 end = span * (BLOCK + 1) < items ? span * (BLOCK + 1) : items;                               \
    for (u8 item = span * BLOCK + THREAD; item < end; item += WIDTH)

#define AT(type, bytes, item, offset) ((GLOBAL type *)(bytes + (item) * ITEM_BYTES + offset))

// `other` is a constant item, or else a whole buffer.
#define WANTED(type, offset, count, place)                                                          \
    (pattern == CONSTANT       ? AT(type, other, 0, offset)[k]                                      \
     : pattern == OTHER_BUFFER ? AT(type, other, item, offset)[k]                                   \
                               : made_##type(pattern, item * count + k, seed + place))

KERNEL fill(GLOBAL u1 *buffer, GLOBAL u1 *other, u8 items, u8 seed, int pattern) {
#define STORE(type, offset, count, place) \
    for (u4 k = 0; k < count; ++k) AT(type, buffer, item, offset)[k] = WANTED(type, offset, count, place);
    EACH_ITEM(item, items) { MEMBERS(STORE) }
}

// Each block gives three words: how many of its items differ, the first and the last.
KERNEL compare(GLOBAL u1 *buffer, GLOBAL u1 *other, u8 items, u8 seed, int pattern, int tolerant,
               GLOBAL double *limits, GLOBAL u8 *partial) {
    SHARED u8 counts[WIDTH], firsts[WIDTH], lasts[WIDTH];
    u8 found = 0, first = ~(u8)0, last = 0;
#define TEST(type, offset, count, place)                                                            \
    for (u4 k = 0; k < count; ++k) {                                                                \
        type a = AT(type, buffer, item, offset)[k], b = WANTED(type, offset, count, place);         \
        differs |= a != b && !(tolerant && close_##type(a, b, limits + 2 * place));                 \
    }
    EACH_ITEM(item, items) {
        bool differs = false;
        MEMBERS(TEST)
        if (differs) first = found++ ? first : item, last = item;
    }
    counts[THREAD] = found, firsts[THREAD] = first, lasts[THREAD] = last;
    SYNC();
    if (THREAD) return;
    for (u4 thread = 1; thread < WIDTH; ++thread) {
        found += counts[thread];
        if (firsts[thread] < first) first = firsts[thread];
        if (lasts[thread] > last) last = lasts[thread];
    }
    partial[3 * BLOCK] = found, partial[3 * BLOCK + 1] = first, partial[3 * BLOCK + 2] = last;
}

#define JOINED(prefix, type) prefix##type
#define OF(prefix, type) JOINED(prefix, type)

typedef struct {
    OF(wide_, NUMBER) least, most;
    OF(total_, NUMBER) sum;
    u8 finite;
} Part;

KERNEL summarise(GLOBAL NUMBER *buffer, u8 count, GLOBAL Part *partial) {
    SHARED Part parts[WIDTH];
    Part part = {0, 0, 0, 0};
    EACH_ITEM(index, count) {
        OF(wide_, NUMBER) value = OF(value_, NUMBER)(buffer[index]);
        if (!OF(finite_, NUMBER)(value)) continue;
        if (!part.finite || value < part.least) part.least = value;
        if (!part.finite || value > part.most) part.most = value;
        part.sum += value, part.finite += 1;
    }
    parts[THREAD] = part;
    SYNC();
    if (THREAD) return;
    for (u4 thread = 1; thread < WIDTH; ++thread) {
        Part next = parts[thread];
        if (!next.finite) continue;
        if (!part.finite || next.least < part.least) part.least = next.least;
        if (!part.finite || next.most > part.most) part.most = next.most;
        part.sum += next.sum, part.finite += next.finite;
    }
    partial[BLOCK] = part;
}
