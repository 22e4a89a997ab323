// Kernels that each do one thing as fast as a device can.
//
// It follows portable.h and these macros:
//   WORDS            a vector of 32-bit words, as wide as the device likes its loads
//   SINGLE, DOUBLE   the types to multiply. DOUBLE is left out where the device has none.
//   HALF             the same, and for CUDA a word that holds a pair
//
// `never` is a word of all ones. The compiler does not know that, so it can neither drop the work nor foresee it.

#define TWICE(step) step step
#define TIMES_32(step) TWICE(TWICE(TWICE(TWICE(TWICE(step)))))

#ifdef __OPENCL_VERSION__
#define MIX(into, from) into ^= from;
#define ADD_ATOMICALLY atomic_add
#define IS_NEVER(vector) any(vector == never)
#else
#define MIX(into, from) { WORDS loaded = from; into.x ^= loaded.x ^ loaded.y; into.y ^= loaded.z ^ loaded.w; }
#define ADD_ATOMICALLY atomicAdd
#define IS_NEVER(vector) ((vector.x ^ vector.y) == never)
#endif

KERNEL nothing(GLOBAL u4 *result) {}

KERNEL copy_memory(GLOBAL WORDS *to, GLOBAL const WORDS *from, u4 each) {
    u8 at = (u8)BLOCK * each * THREADS + THREAD;
    for (u4 step = 0; step < each; ++step, at += THREADS) to[at] = from[at];
}

// A tile is four loads for each thread. Each block reads `passes` tiles, from where the block before it ends. So a
// tile is read again only after all the others, and a cache helps only if it holds them all. Blocks that lived long
// would not do: those that hit in a cache catch up with those that miss, and then follow them closely.
KERNEL read_memory(GLOBAL const WORDS *memory, u4 tiles, u4 passes, u4 never, GLOBAL u4 *result) {
    WORDS mixed = memory[0];
    u4 tile = BLOCK * passes % tiles;
    for (u4 pass = 0; pass < passes; ++pass) {
        GLOBAL const WORDS *at = memory + (u8)tile * 4 * THREADS + THREAD;
        MIX(mixed, at[0]) MIX(mixed, at[THREADS]) MIX(mixed, at[2 * THREADS]) MIX(mixed, at[3 * THREADS])
        tile = tile + 1 == tiles ? 0 : tile + 1;
    }
    if (IS_NEVER(mixed)) *result = 1;
}

// Eight loads for each pass.
KERNEL read_shared(GLOBAL const WORDS *memory, u4 passes, u4 never, GLOBAL u4 *result) {
    SHARED WORDS tile[768];
    for (u4 at = THREAD; at < 768; at += THREADS) tile[at] = memory[at];
    SYNC();
    WORDS mixed = memory[0];
    for (u4 pass = 0; pass < passes; ++pass) {
        u4 at = THREAD + (pass * 8 & never & 63);
#pragma unroll
        for (u4 load = 0; load < 8; ++load) MIX(mixed, tile[at + 64 * load])
    }
    if (IS_NEVER(mixed)) *result = 1;
}

// 256 multiply-adds for each pass, in eight chains, so that none waits for the one before it.
#define ARITHMETIC(name, type, make, multiply_add)                                                  \
    KERNEL name(u4 passes, float factor, GLOBAL type *results) {                                    \
        type by = make(factor), plus = make(1 - factor), chain[8];                                  \
        for (u4 k = 0; k < 8; ++k) chain[k] = make(THREAD + k + 2.0f);                              \
        for (u4 pass = 0; pass < passes; ++pass) {                                                  \
            TIMES_32(EIGHT_CHAINS(multiply_add))                                                    \
        }                                                                                           \
        for (u4 k = 1; k < 8; ++k) chain[0] = multiply_add(chain[0], by, chain[k]);                 \
        results[THREAD] = chain[0];                                                                 \
    }
#define CHAIN(k, multiply_add) chain[k] = multiply_add(chain[k], by, plus);
#define EIGHT_CHAINS(f) CHAIN(0, f) CHAIN(1, f) CHAIN(2, f) CHAIN(3, f) CHAIN(4, f) CHAIN(5, f) CHAIN(6, f) CHAIN(7, f)
#define PLAIN(a, b, c) ((a) * (b) + (c))

ARITHMETIC(single_precision, SINGLE, (SINGLE), PLAIN)
#ifdef DOUBLE
ARITHMETIC(double_precision, DOUBLE, (DOUBLE), PLAIN)
#endif
#if defined(HALF) && defined(__OPENCL_VERSION__)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
ARITHMETIC(half_precision, HALF, (HALF)(half), PLAIN)
#elif defined(HALF)
// The two halves differ, because not every unit that multiplies halves can take one half twice.
FUNCTION u4 pair_of(float value) {
    u4 pair;
    asm("{ .reg .f16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }"
        : "=r"(pair) : "f"(value), "f"(value * 0.99f));
    return pair;
}
FUNCTION u4 on_pairs(u4 a, u4 b, u4 c) {
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}
ARITHMETIC(half_precision, HALF, pair_of, on_pairs)
#endif

// The mask hides from the compiler that all the threads may have one address, or it would merge their adds.
KERNEL add_to_global(GLOBAL u4 *words, u4 passes, u4 mask) {
    for (u4 pass = 0; pass < passes; ++pass) ADD_ATOMICALLY(words + ((BLOCK * THREADS + THREAD) & mask), THREAD + pass);
}

KERNEL add_to_shared(GLOBAL u4 *words, u4 passes) {
    SHARED u4 own[256];
    own[THREAD] = 0;
    SYNC();
    for (u4 pass = 0; pass < passes; ++pass) ADD_ATOMICALLY(own + THREAD, THREAD + pass);
    SYNC();
    words[THREAD] = own[THREAD];
}
