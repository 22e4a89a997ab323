"""Random CUDA kernels with no undefined behaviour and no races, so that every card gives one answer.

They mix arithmetic of every width with divergent branches and loops, private arrays, calls, shared memory,
warp collectives and atomics. Every lane recurses equally deep: where they did not, ptxas 13.0 let the warp go
on divided to later shuffles and barriers.
"""

import random
import struct

BLOCKS, THREADS, WORDS = 3, 96, 8
PRELUDE = """
typedef unsigned int u32; typedef unsigned long long u64;
struct Pair { u32 low; unsigned char tag; u64 high; };
__device__ __noinline__ u32 scramble(u32 a, u64 b) { return a & 4 ? (u32)(b >> (a & 31)) : a * 2654435761u; }
__device__ __noinline__ Pair swapped(Pair p, int turns) {
    if (turns <= 0) return p;
    Pair q = swapped(Pair{(u32)p.high + p.tag, (unsigned char)(p.tag * 3), (u64)p.low * 77}, turns - 1);
    return Pair{q.low ^ p.low, q.tag, q.high + turns};
}
__device__ __noinline__ void bump(u32 *cell, u32 by) { *cell += by; }
__device__ u32 bits(float x) { return x != x ? 1u : __float_as_uint(x); }
__device__ u64 bits(double x) { return x != x ? 1ull : __double_as_longlong(x); }
__constant__ u32 table[8] = {3, 141, 59265, 358979, 0x80000000, 0xffffffff, 0, 2643383279};
"""
#: In a template, U, L, F and D are expressions of the four types, and B is a condition.
_EXPRESSIONS = {
    "U": [
        *(f"(U {operator} U)" for operator in "+-*&|^"),
        *(
            "(U << (U & 31))",
            "(U >> (U & 31))",
            "(u32)((int)U >> (U & 31))",
            "(U / (U | 1))",
            "(U % (U | 1))",
        ),
        *(
            "(u32)((int)U / (int)((U & 0xffff) + 1))",
            "(u32)((int)U % 7)",
            "(U / 10)",
            "(B ? U : U)",
            "(u32)L",
        ),
        *(
            "(u32)(short)U",
            "(u32)(signed char)U",
            "(u32)(unsigned char)U",
            "(u32)__popc(U)",
            "(u32)__clz(U)",
            "(u32)__ffs(U)",
        ),
        *("__brev(U)", "__umulhi(U, U)", "(u32)__mulhi(U, U)", "__byte_perm(U, U, U & 0x7777)", "min(U, U)"),
        *(
            "(u32)max((int)U, (int)U)",
            "__usad(U, U, U)",
            "__funnelshift_l(U, U, U)",
            "__vadd4(U, U)",
            "bits(F)",
        ),
        *("__vabsdiffu4(U, U)", "__vmaxs2(U, U)", "__float2uint_rz(fminf(F, 1e9f))", "__umul24(U, U)"),
        *(
            "(u32)__float2int_rn(fmaxf(F, -1e9f))",
            "own[U & 7]",
            "table[U & 7]",
            "in[U & 255]",
            "scramble(U, L)",
        ),
        *(
            "swapped(Pair{U, (unsigned char)U, L}, rounds & 3).low",
            "(u32)__popcll(L)",
            "((unsigned char *)own)[U & 31]",
        ),
    ],
    "L": [
        *(f"(L {operator} L)" for operator in "+-*&^"),
        *("(L << (U & 63))", "(u64)((long long)L >> (U & 63))", "(L / (L | 1))", "(L % (U | 1))", "(u64)U"),
        *("(u64)(int)U", "((u64)U * U)", "__umul64hi(L, L)", "bits(D)", "(B ? L : L)", "__brevll(L)"),
        "(u64)__double2ll_rd(fmin(D, 1e18))",
    ],
    "F": [
        *(f"(F {operator} F)" for operator in "+-*/"),
        *(
            "fmaf(F, F, F)",
            "sqrtf(fabsf(F))",
            "fminf(F, F)",
            "floorf(F)",
            "rintf(F)",
            "(float)(int)U",
            "(float)L",
        ),
        *(
            "(float)D",
            "__fadd_rd(F, F)",
            "__fmul_ru(F, F)",
            "__saturatef(F)",
            "(B ? F : F)",
            "((U & 1023) * 0.37f)",
        ),
    ],
    "D": [
        *(f"(D {operator} D)" for operator in "+-*/"),
        *(
            "fma(D, D, D)",
            "sqrt(fabs(D))",
            "(double)F",
            "(double)(long long)L",
            "__dadd_ru(D, D)",
            "trunc(D)",
        ),
    ],
    "B": [
        *("(U < U)", "((int)U >= (int)U)", "((U & 3) == 1)", "(L > L)", "(F < F)", "!(D >= D)", "(B && B)"),
        *("(B || B)", "(t % 5 < 2)", "(t < 40)", "((U & 1) != 0)"),
    ],
}
_LEAVES = {
    "U": ["a", "b", "c", "a", "b", "c", "t", "5u", "0x80000001u"],
    "L": ["p", "q", "0x123456789abcdefull"],
    "F": ["x", "y", "1.5f"],
    "D": ["z", "0.1"],
    "B": ["(a > b)", "(t & 1)", "(c & 8)"],
}
#: S is a block of statements, and I is a name for the loop's counter.
_STATEMENTS = [
    *("a = U;", "b += U;", "c ^= U;", "p = L;", "q += L;", "x = F;", "y = F;", "z = D;", "own[U & 7] = U;"),
    *(
        "bump(&own[U & 7], U);",
        "atomicAdd(&totals[U & 3], U);",
        "atomicMax(&totals[4], U);",
        "atomicXor(&totals[5], U);",
    ),
]
_COMPOUNDS = [
    *("if (B) S", "if (B) S else S", "for (u32 I = U & 7; I; I--) S"),
    "for (u32 I = 0; I < 6; I++) { if (B) continue; S if (B) break; }",
    "switch (U % 6) { case 0: S case 1: S break; case 3: S break; default: S }",
]
#: Every thread of the block reaches these. W is a block of them.
_TOGETHER = [
    "{ u32 v = U; __syncthreads(); cells[t] = v; __syncthreads(); a += cells[U % 96]; }",
    "{ u32 v = U; __syncthreads(); cells[t] = 0; __syncthreads(); "
    "atomicAdd(&cells[v % 96], U); __syncthreads(); b ^= cells[t]; }",
    *(
        "b = __shfl_xor_sync(~0u, U, U & 31);",
        "c += __shfl_down_sync(~0u, U, 3, 16);",
        "p ^= __shfl_sync(~0u, L, U & 31);",
    ),
    *("a ^= __ballot_sync(~0u, B);", "c += __match_any_sync(~0u, U & 3);", "a += __syncthreads_count(B);"),
    *("b += __any_sync(~0u, B) + 2 * __all_sync(~0u, B);", "c ^= __reduce_add_sync(~0u, U);"),
    "{ bool is = B; u32 mask = __ballot_sync(~0u, is); "
    "if (is) { S a += __shfl_sync(mask, U, __ffs(mask) - 1); } }",
    "for (u32 I = 0; I < rounds; I++) W",
]


class _Writer:
    def __init__(self, seed):
        self._random, self._loops = random.Random(seed), 0

    def _choice(self, options):
        return options[self._random.getrandbits(24) % len(options)]

    def expression(self, kind, depth):
        is_leaf = depth == 0 or self._random.random() < 0.15
        return (
            self._choice(_LEAVES[kind])
            if is_leaf
            else self._filled(self._choice(_EXPRESSIONS[kind]), depth - 1, 0)
        )

    def statements(self, nesting, together):
        options = (
            _STATEMENTS + (_COMPOUNDS * 2 if nesting else []) + (_TOGETHER if together and nesting else [])
        )
        count = 2 + self._random.getrandbits(1) + (2 if nesting == 3 else 0)
        return (
            "{ "
            + " ".join(self._filled(self._choice(options), 2, nesting - 1) for _ in range(count))
            + " }\n"
        )

    def _filled(self, template, depth, nesting):
        self._loops += 1
        parts, counter = [], f"i{self._loops}"
        for letter in template:
            if letter in _EXPRESSIONS:
                parts.append(self.expression(letter, depth))
            else:
                parts.append(
                    self.statements(nesting, letter == "W")
                    if letter in "SW"
                    else counter
                    if letter == "I"
                    else letter
                )
        return "".join(parts)


def kernel(seed):
    """`k<seed>(in, out, totals, rounds)`. Build it after PRELUDE, with -fmad=false."""
    return f"""extern "C" __global__ void k{seed}(const u32 *in, u64 *out, u32 *totals, u32 rounds) {{
    __shared__ u32 cells[{THREADS}];
    u32 t = threadIdx.x, id = blockIdx.x * blockDim.x + t;
    u32 a = in[id & 255], b = in[(id * 7 + 1) & 255], c = id;
    u32 own[8] = {{a, b, c, 1, 2, 3, 4, 5}};
    u64 p = (u64)a << 32 | b, q = c;
    float x = (int)a * 1e-7f, y = t - 30.25f;
    double z = b * 1e-5;
    {_Writer(seed).statements(3, True)}
    u64 results[{WORDS}] = {{a, b, c + own[a & 7], p, q, bits(x), bits(y), bits(z)}};
    for (int i = 0; i < {WORDS}; i++) out[id * {WORDS} + i] = results[i];
}}
"""


def arguments(seed):
    """Buffers as bytearrays, and a value as bytes."""
    given = random.Random(-seed).randbytes(1024)
    return [bytearray(given), bytearray(BLOCKS * THREADS * WORDS * 8), bytearray(32), struct.pack("<I", 3)]
