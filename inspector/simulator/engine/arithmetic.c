/* The operations that compute one register from others. */
#include <math.h>

#include "state.h"

static inline float as_float(u64 bits)
{
    float value;
    memcpy(&value, &(u32){(u32)bits}, sizeof value);
    return value;
}

/* A card gives one NaN for every single-precision operation, whatever its operands carried. */
static inline u64 from_float(float value)
{
    u32 bits;
    memcpy(&bits, &value, sizeof bits);
    return value != value ? 0x7FFFFFFF : bits;
}

static bool is_less(u64 a, u64 b, u32 type)
{
    return is_signed(type) ? (i64)extend(a, type) < (i64)extend(b, type) : extend(a, type) < extend(b, type);
}

static u64 clamp(u64 value, u32 from, u32 to)
{
    u64 highest = low_bits(type_bits(to) - is_signed(to));
    value = extend(value, from);
    if (is_signed(from) && (i64)value < 0)
        return is_signed(to) ? (u64)MAX((i64)value, (i64)~highest) : 0;
    return MIN(value, highest);
}

static u64 multiply_high(u64 a, u64 b, u32 type)
{
    a = extend(a, type), b = extend(b, type);
    if (type_bits(type) < 64)
        return a * b >> type_bits(type);
    return is_signed(type) ? (u64)((__int128)(i64)a * (i64)b >> 64) : (u64)((unsigned __int128)a * b >> 64);
}

/* PTX leaves division by zero to the machine. Cards answer with every bit set. */
static u64 divide(u64 a, u64 b, u32 type, bool remainder)
{
    a = extend(a, type), b = extend(b, type);
    if (!b)
        return ~0ull;
    if (!is_signed(type))
        return remainder ? a % b : a / b;
    if ((i64)b == -1)
        return remainder ? 0 : -a;
    return (u64)(remainder ? (i64)a % (i64)b : (i64)a / (i64)b);
}

static u64 shift_right(u64 value, u32 amount, u32 type)
{
    value = extend(value, type);
    return is_signed(type) ? (u64)((i64)value >> MIN(amount, 63)) : amount < 64 ? value >> amount : 0;
}

static u64 extract_bits(u64 value, u32 position, u32 length, u32 type)
{
    if (!length)
        return 0;
    u64 field = shift_right(value, position, type);
    u32 spare = 64 - MIN(length, 64);
    return is_signed(type) ? (u64)((i64)(field << spare) >> spare) : field << spare >> spare;
}

static u64 insert_bits(u64 field, u64 into, u32 position, u32 length)
{
    u64 mask = position < 64 ? low_bits(length) << position : 0;
    return mask ? (into & ~mask) | (field << position & mask) : into;
}

static u64 permute(u64 a, u64 b, u64 selectors)
{
    u64 bytes = (u32)a | b << 32, chosen = 0;
    for (u32 i = 0; i < 4; i++, selectors >>= 4) {
        u64 byte = bytes >> 8 * (selectors & 7) & 0xFF;
        chosen |= (selectors & 8 ? (byte & 0x80 ? 0xFF : 0) : byte) << 8 * i;
    }
    return chosen;
}

static u64 look_up(u64 a, u64 b, u64 c, u32 table)
{
    u64 bits = 0;
    for (u32 row = 0; row < 8; row++)
        if (table >> row & 1)
            bits |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return bits;
}

static u64 reverse_bits(u64 value, u32 bits)
{
    u64 reversed = 0;
    for (u32 i = 0; i < bits; i++)
        reversed |= (value >> i & 1) << (bits - 1 - i);
    return reversed;
}

static u64 find_nth_set(u32 mask, u32 base, i32 offset)
{
    if (!offset)
        return base < 32 && mask >> base & 1 ? base : NONE;
    i64 left = offset > 0 ? offset : -(i64)offset;
    for (u32 position = base; position < 32; position += offset > 0 ? 1 : NONE)
        if (mask >> position & 1 && !--left)
            return position;
    return NONE;
}

static inline u32 integer_order(u64 a, u64 b, u32 spare, u64 bias)
{
    a = (a << spare) ^ bias, b = (b << spare) ^ bias;
    return a < b ? ORDER_LESS : a == b ? ORDER_EQUAL : ORDER_GREATER;
}

/* Each entry is an opcode and its result, from the sources a, b, c and d. */
#define RESULTS(X)                                                                                           \
    X(OP_MOV, a)                                                                                             \
    X(OP_PACK, (a & low_bits(bits)) | b << bits % 64)                                                        \
    X(OP_EXTEND, extend(extend(a, op->source_type), type))                                                   \
    X(OP_CLAMP, clamp(a, op->source_type, type))                                                             \
    X(OP_ADD, a + b)                                                                                         \
    X(OP_SUB, a - b)                                                                                         \
    X(OP_MUL, a *b)                                                                                          \
    X(OP_MAD, a *b + c)                                                                                      \
    X(OP_MUL_WIDE, extend(a, type) * extend(b, type))                                                        \
    X(OP_MUL_HI, multiply_high(a, b, type))                                                                  \
    X(OP_DIV, divide(a, b, type, false))                                                                     \
    X(OP_REM, divide(a, b, type, true))                                                                      \
    X(OP_ABS, (i64)extend(a, type) < 0 ? -a : a)                                                             \
    X(OP_MIN, is_less(a, b, type) ? a : b)                                                                   \
    X(OP_MAX, is_less(a, b, type) ? b : a)                                                                   \
    X(OP_CARRY, (u64)(((unsigned __int128)(a & low_bits(bits)) + (b & low_bits(bits)) + (c & 1)) >> bits))   \
    X(OP_AND, a &b)                                                                                          \
    X(OP_OR, a | b)                                                                                          \
    X(OP_XOR, a ^ b)                                                                                         \
    X(OP_LOP3, look_up(a, b, c, op->mode))                                                                   \
    X(OP_SHL, (u32)b < 64 ? a << (u32)b : 0)                                                                 \
    X(OP_SHR, shift_right(a, (u32)b, type))                                                                  \
    X(OP_FUNNEL, ((u32)a | b << 32) >> (c & 63))                                                             \
    X(OP_BFE, extract_bits(a, (u32)b, (u32)c, type))                                                         \
    X(OP_BFI, insert_bits(a, b, (u32)c, (u32)d))                                                             \
    X(OP_PRMT, permute(a, b, c))                                                                             \
    X(OP_POPC, (u64)__builtin_popcountll(a &low_bits(bits)))                                                 \
    X(OP_CLZ, a << (64 - bits) ? (u64)__builtin_clzll(a << (64 - bits)) : bits)                              \
    X(OP_BREV, reverse_bits(a, bits))                                                                        \
    X(OP_FNS, find_nth_set((u32)a, (u32)b, (i32)c))                                                          \
    X(OP_ADD_F32, from_float(as_float(a) + as_float(b)))                                                     \
    X(OP_SUB_F32, from_float(as_float(a) - as_float(b)))                                                     \
    X(OP_MUL_F32, from_float(as_float(a) * as_float(b)))                                                     \
    X(OP_FMA_F32, from_float(fmaf(as_float(a), as_float(b), as_float(c))))                                   \
    X(OP_FLOAT, float_function(op->mode, type, op->space, op->flags, a, b, c))                               \
    X(OP_CONVERT, convert(op, a))

u64 compute_one(const Operation *op, u64 a, u64 b, u64 c, u64 d)
{
    u32 type = op->type, bits = type_bits(type);
    switch (op->opcode) {
#define X(opcode, value)                                                                                     \
    case opcode: return value;
        RESULTS(X)
#undef X
    default: return 0;
    }
}

/* A whole warp takes a loop that the compiler can vectorise, and a part of one visits only its lanes. */
#define FOR_LANES(statement)                                                                                 \
    if (lanes == FULL) {                                                                                     \
        _Pragma("clang loop vectorize(assume_safety)") for (u32 l = 0; l < WARP_SIZE; l++)                   \
        {                                                                                                    \
            OPERANDS;                                                                                        \
            statement;                                                                                       \
        }                                                                                                    \
    } else                                                                                                   \
        EACH_LANE(l, lanes) {                                                                                \
            OPERANDS;                                                                                        \
            statement;                                                                                       \
        }
#define OPERANDS __attribute__((unused)) u64 a = A[l], b = B[l], c = C[l], d = D[l]

void compute(const Operation *op, u32 lanes, Register *into, Register *const sources[4])
{
    const u64 *A = sources[0]->lane, *B = sources[1]->lane, *C = sources[2]->lane, *D = sources[3]->lane;
    u32 type = op->type, bits = type_bits(type), mode = op->mode, truths = 0;
    switch (op->opcode) {
#define X(opcode, value)                                                                                     \
    case opcode: FOR_LANES(into->lane[l] = value) return;
        RESULTS(X)
#undef X
    case OP_SELECT:
        truths = (u32)C[0];
        FOR_LANES(into->lane[l] = truths >> l & 1 ? a : b)
        return;
    case OP_COMPARE:
        EACH_LANE(l, lanes)
            truths |= (u32) !!(integer_order(A[l], B[l], 64 - bits, (u64)is_signed(type) << 63) & mode) << l;
        break;
    case OP_COMPARE_FLOAT:
        EACH_LANE(l, lanes)
            truths |= (u32) !!(float_order(A[l], B[l], type, op->flags) & mode) << l;
        break;
    case OP_PREDICATE_AND: truths = (u32)(A[0] & B[0]); break;
    case OP_PREDICATE_OR: truths = (u32)(A[0] | B[0]); break;
    case OP_PREDICATE_XOR: truths = (u32)(A[0] ^ B[0]); break;
    }
    set_predicate(into, lanes, truths);
}
