/* The tensor cores' D = A × B + C. The lowering says which lane holds which element. */
#include "state.h"

enum { MAX_SIDE = 64 };

/* A fragment in Program.tables. A row and a column follow for each element of each lane. */
typedef struct {
    u8 type, registers, per_register;
} Fragment;

typedef struct {
    double value[MAX_SIDE][MAX_SIDE];
    u32 origin; /* Of an undefined element, if there is one. */
    u64 undefined_rows, undefined_columns;
    u32 columns;
} Matrix;

static const Fragment *following(const Fragment *fragment)
{
    return (const Fragment *)((const u8 *)(fragment + 1) +
                              2 * WARP_SIZE * fragment->registers * fragment->per_register);
}

static const u8 *position(const Fragment *fragment, u32 lane, u32 n, u32 element)
{
    return (const u8 *)(fragment + 1) +
           2 * ((lane * fragment->registers + n) * fragment->per_register + element);
}

static void gather(Launch *launch, Warp *warp, Frame *const frames[WARP_SIZE], const Operation *op, u32 lanes,
                   const Fragment *fragment, u32 first_source, Matrix *matrix)
{
    u32 type = fragment->type, bits = type_bits(type);
    matrix->origin = matrix->columns = 0;
    matrix->undefined_rows = matrix->undefined_columns = 0;
    for (u32 lane = 0; lane < WARP_SIZE; lane++)
        for (u32 n = 0; n < fragment->registers; n++) {
            u32 index = source_index(launch, op, first_source + n);
            bool is_here = lanes >> lane & 1;
            u64 packed = is_here ? register_at(launch, frames[lane], index)->lane[lane] : 0;
            Undefined undefined =
                is_here ? undefined_in(launch, warp, frames[lane], op, index, lane) : (Undefined){0};
            for (u32 element = 0; element < fragment->per_register; element++) {
                const u8 *at = position(fragment, lane, n, element);
                u64 value = extend(packed >> element * bits, type);
                matrix->value[at[0]][at[1]] = is_float(type) ? float_value(value, type) : (double)(i64)value;
                matrix->columns = MAX(matrix->columns, at[1] + 1u);
                if (undefined.bits >> element * bits & low_bits(bits)) {
                    matrix->origin = undefined.origin;
                    matrix->undefined_rows |= 1ull << at[0];
                    matrix->undefined_columns |= 1ull << at[1];
                }
            }
        }
}

static u64 element_of_product(const Operation *op, u32 type, const Matrix abc[3], u32 row, u32 column)
{
    double sum = abc[2].value[row][column];
    for (u32 k = 0; k < abc[0].columns; k++)
        sum = __builtin_fma(abc[0].value[row][k], abc[1].value[k][column], sum);
    if (is_float(type))
        return float_bits(sum, type, type == TYPE_F32 ? ROUND_ZERO : ROUND_NEAREST);
    sum = op->flags & FLAG_FINITE ? MAX(MIN(sum, 2147483647.0), -2147483648.0) : sum;
    return (u32)(i64)sum;
}

void multiply_matrices(Launch *launch, Warp *warp, Frame *const frames[WARP_SIZE], const Operation *op,
                       u32 lanes)
{
    Matrix abc[3];
    const Fragment *fragment = (const Fragment *)(launch->program->tables + op->offset);
    for (u32 i = 0, first_source = 1; i < 3; i++) {
        gather(launch, warp, frames, op, lanes, fragment, first_source, &abc[i]);
        first_source += fragment->registers;
        fragment = following(fragment);
    }
    EACH_LANE(lane, lanes)
        for (u32 n = 0; n < fragment->registers; n++) {
            u32 bits = type_bits(fragment->type);
            u64 packed = 0;
            Undefined undefined = {0};
            for (u32 element = 0; element < fragment->per_register; element++) {
                const u8 *at = position(fragment, lane, n, element);
                packed |= element_of_product(op, fragment->type, abc, at[0], at[1]) << element * bits;
                u32 origin = abc[0].undefined_rows >> at[0] & 1      ? abc[0].origin
                             : abc[1].undefined_columns >> at[1] & 1 ? abc[1].origin
                             : abc[2].undefined_rows >> at[0] & abc[2].undefined_columns >> at[1] & 1
                                 ? abc[2].origin
                                 : 0;
                if (origin)
                    undefined = (Undefined){undefined.bits | low_bits(bits) << element * bits, origin};
            }
            frames[lane]->registers[result_index(launch, op, n)].lane[lane] = packed;
            set_undefined(launch, frames[lane], result_index(launch, op, n), lane, undefined);
        }
}
