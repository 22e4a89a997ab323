// Sub-groups: cl_khr_subgroups with its shuffles, votes and ballots, and cl_intel_subgroups.
//
// The engine's warps have 32 lanes. A narrower sub-group is a part of one, and a sub-group of 64 is two,
// which meet at a numbered barrier. With any other size, as on PoCL, the whole work-group meets.
#include "collectives.h"

// The build puts each kernel's own size in the place of this register.
HELPER uint width(void)
{
    uint size;
    __asm__("mov.u32 %0, %%sub_group_size;" : "=r"(size));
    return size;
}

HELPER uint own(void) { return local_index() % width(); }
HELPER uint first(void) { return local_index() - own(); }
HELPER uint members(void) { return LESSER(width(), local_count() - first()); }
HELPER bool is_in_warp(void) { return 32 % width() == 0; }
HELPER uint all_lanes(void) { return (uint)((1ul << members()) - 1) << first() % 32; }

HELPER uint active_lanes(void)
{
    uint lanes;
    PTX("activemask.b32 %0;", "=r"(lanes) :);
    return lanes & all_lanes();
}

HELPER void meet(cl_mem_fence_flags flags)
{
    if (width() == 64)
        NAMING(flags, "opencl.meet", "%0, %1;", "r"(1 + first() / 64), "r"(members()));
    else
        NAMING(flags, "opencl.meet.all", "0, 0;");
}

HELPER uint shuffled(uint bits, uint lane, uint lanes)
{
    PTX("shfl.sync.idx.b32 %0, %0, %1, 31, %2;", "+r"(bits) : "r"(lane), "r"(lanes));
    return bits;
}

// `is_uniform` says that the function is one which the whole sub-group must call.
HELPER ulong exchange(ulong bits, size_t size, uint index, bool is_uniform)
{
    index = first() + index % width();
    if (is_in_warp()) {
        uint lanes = is_uniform ? all_lanes() : active_lanes();
        ulong low = shuffled(bits, index % 32, lanes);
        return size > 4 ? (ulong)shuffled(bits >> 32, index % 32, lanes) << 32 | low : low;
    }
    offer(bits);
    meet(0);
    bits = take(index);
    meet(0);
    return bits;
}

#define FROM(x, index) like(x, exchange(to_bits(x), sizeof(x), index, true))
#define FROM_ACTIVE(x, index) like(x, exchange(to_bits(x), sizeof(x), index, false))

BUILTIN uint get_max_sub_group_size(void) { return width(); }
BUILTIN uint get_sub_group_size(void) { return members(); }
BUILTIN uint get_sub_group_id(void) { return local_index() / width(); }
BUILTIN uint get_sub_group_local_id(void) { return own(); }
BUILTIN uint get_num_sub_groups(void) { return (local_count() + width() - 1) / width(); }
BUILTIN uint get_enqueued_num_sub_groups(void) { return get_num_sub_groups(); }

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope)
{
    fence(scope == memory_scope_sub_group ? 0 : flags, memory_order_release, scope);
    if (is_in_warp())
        PTX("bar.warp.sync %0;", : "r"(all_lanes()));
    else
        meet(flags);
    fence(scope == memory_scope_sub_group ? 0 : flags, memory_order_acquire, scope);
}

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) { sub_group_barrier(flags, memory_scope_sub_group); }

// A bit for each work-item that is active. A sub-group that is wider than a warp must be active as a whole.
HELPER ulong active(void)
{
    return is_in_warp() ? active_lanes() >> first() % 32 : members() >= 64 ? ~0ul : (1ul << members()) - 1;
}

#define BY_ELEMENT(V, T, N, name)     \
    BUILTIN V name(V x, uint index)   \
    {                                 \
        for (int i = 0; i < N; i++)   \
            x[i] = name(x[i], index); \
        return x;                     \
    }
#define OF_TWO_BY_ELEMENT(V, T, N, name)    \
    BUILTIN V name(V x, V y, uint delta)    \
    {                                       \
        for (int i = 0; i < N; i++)         \
            x[i] = name(x[i], y[i], delta); \
        return x;                           \
    }
#define SHUFFLE(T, name, from, source)                          \
    BUILTIN T name(T x, uint index) { return from(x, source); } \
    EACH_VECTOR(T, BY_ELEMENT, name)

// Combines the values of the active work-items from `begin` up to `end`.
#define NON_UNIFORM(T, name, COMBINE, identity)                                                            \
    HELPER T name##_between(T x, uint begin, uint end)                                                     \
    {                                                                                                      \
        T total = identity;                                                                                \
        _Pragma("unroll 1") for (ulong rest = active(); rest; rest &= rest - 1) {                          \
            uint i = __builtin_ctzl(rest);                                                                 \
            T other = FROM_ACTIVE(x, i);                                                                   \
            total = begin <= i && i < end ? COMBINE(total, other) : total;                                 \
        }                                                                                                  \
        return total;                                                                                      \
    }                                                                                                      \
    BUILTIN T sub_group_non_uniform_reduce_##name(T x) { return name##_between(x, 0, 64); }                \
    BUILTIN T sub_group_non_uniform_scan_inclusive_##name(T x) { return name##_between(x, 0, own() + 1); } \
    BUILTIN T sub_group_non_uniform_scan_exclusive_##name(T x) { return name##_between(x, 0, own()); }     \
    BUILTIN T sub_group_clustered_reduce_##name(T x, uint size)                                            \
    {                                                                                                      \
        return name##_between(x, own() & -size, (own() & -size) + size);                                   \
    }

#define LOGICAL_AND(a, b) ((a) && (b))
#define LOGICAL_OR(a, b) ((a) || (b))
#define LOGICAL_XOR(a, b) (!(a) != !(b))
NON_UNIFORM(int, logical_and, LOGICAL_AND, 1)
NON_UNIFORM(int, logical_or, LOGICAL_OR, 0)
NON_UNIFORM(int, logical_xor, LOGICAL_XOR, 0)
BUILTIN int sub_group_non_uniform_all(int holds) { return logical_and_between(holds, 0, 64); }
BUILTIN int sub_group_non_uniform_any(int holds) { return logical_or_between(holds, 0, 64); }

#define FUNCTIONS(T, ...)                                                                         \
    ARITHMETIC(T, sub_group, FROM, own(), members())                                              \
    NON_UNIFORM(T, add, ADD, 0) NON_UNIFORM(T, mul, MUL, 1)                                       \
    NON_UNIFORM(T, min, LESSER, highest(x)) NON_UNIFORM(T, max, GREATER, lowest(x))               \
    SHUFFLE(T, sub_group_broadcast, FROM, index)                                                  \
    SHUFFLE(T, sub_group_non_uniform_broadcast, FROM_ACTIVE, index)                               \
    SHUFFLE(T, intel_sub_group_shuffle, FROM_ACTIVE, index)                                       \
    SHUFFLE(T, intel_sub_group_shuffle_xor, FROM_ACTIVE, own() ^ index)                           \
    BUILTIN T sub_group_shuffle(T x, uint index) { return FROM_ACTIVE(x, index); }                \
    BUILTIN T sub_group_shuffle_xor(T x, uint mask) { return FROM_ACTIVE(x, own() ^ mask); }      \
    BUILTIN T sub_group_shuffle_up(T x, uint delta) { return FROM_ACTIVE(x, own() - delta); }     \
    BUILTIN T sub_group_shuffle_down(T x, uint delta) { return FROM_ACTIVE(x, own() + delta); }   \
    BUILTIN T sub_group_broadcast_first(T x) { return FROM_ACTIVE(x, __builtin_ctzl(active())); } \
    BUILTIN int sub_group_non_uniform_all_equal(T x)                                              \
    {                                                                                             \
        return sub_group_non_uniform_all(x == sub_group_broadcast_first(x));                      \
    }                                                                                             \
    BUILTIN T intel_sub_group_shuffle_down(T current, T next, uint delta)                         \
    {                                                                                             \
        T near = FROM_ACTIVE(current, own() + delta), far = FROM_ACTIVE(next, own() + delta);     \
        return own() + delta < width() ? near : far;                                              \
    }                                                                                             \
    BUILTIN T intel_sub_group_shuffle_up(T previous, T current, uint delta)                       \
    {                                                                                             \
        T near = FROM_ACTIVE(current, own() - delta), far = FROM_ACTIVE(previous, own() - delta); \
        return delta <= own() ? near : far;                                                       \
    }                                                                                             \
    EACH_VECTOR(T, OF_TWO_BY_ELEMENT, intel_sub_group_shuffle_down)                               \
    EACH_VECTOR(T, OF_TWO_BY_ELEMENT, intel_sub_group_shuffle_up)
EACH_SCALAR(FUNCTIONS)

#define BITWISE(T, ...) NON_UNIFORM(T, and, AND, ~0) NON_UNIFORM(T, or, OR, 0) NON_UNIFORM(T, xor, XOR, 0)
EACH_INTEGER(BITWISE)

BUILTIN int sub_group_all(int holds) { return sub_group_reduce_min((int)(holds != 0)); }
BUILTIN int sub_group_any(int holds) { return sub_group_reduce_max((int)(holds != 0)); }
BUILTIN int sub_group_elect(void) { return own() == __builtin_ctzl(active()); }

HELPER uint4 as_mask(ulong bits) { return (uint4)(as_uint2(bits), 0, 0); }
HELPER ulong below(uint count) { return count >= 64 ? ~0ul : (1ul << count) - 1; }
HELPER ulong bits_in(uint4 mask) { return as_ulong(mask.lo) & below(members()); }

BUILTIN uint4 sub_group_ballot(int holds) { return as_mask(or_between((ulong)(holds != 0) << own(), 0, 64)); }
BUILTIN int sub_group_ballot_bit_extract(uint4 mask, uint index) { return bits_in(mask) >> index & 1; }
BUILTIN int sub_group_inverse_ballot(uint4 mask) { return bits_in(mask) >> own() & 1; }
BUILTIN uint sub_group_ballot_bit_count(uint4 mask) { return __builtin_popcountl(bits_in(mask)); }
BUILTIN uint sub_group_ballot_inclusive_scan(uint4 mask)
{
    return __builtin_popcountl(bits_in(mask) & below(own() + 1));
}
BUILTIN uint sub_group_ballot_exclusive_scan(uint4 mask)
{
    return __builtin_popcountl(bits_in(mask) & below(own()));
}
BUILTIN uint sub_group_ballot_find_lsb(uint4 mask) { return __builtin_ctzl(bits_in(mask)); }
BUILTIN uint sub_group_ballot_find_msb(uint4 mask) { return 63 - __builtin_clzl(bits_in(mask)); }
BUILTIN uint4 get_sub_group_eq_mask(void) { return as_mask(1ul << own()); }
BUILTIN uint4 get_sub_group_lt_mask(void) { return as_mask(below(own())); }
BUILTIN uint4 get_sub_group_le_mask(void) { return as_mask(below(own() + 1)); }
BUILTIN uint4 get_sub_group_ge_mask(void) { return as_mask(below(members()) & ~below(own())); }
BUILTIN uint4 get_sub_group_gt_mask(void) { return as_mask(below(members()) & ~below(own() + 1)); }

#define BLOCK(N)                                                                  \
    BUILTIN uint##N intel_sub_group_block_read##N(const __global uint *from)      \
    {                                                                             \
        uint##N value;                                                            \
        for (int i = 0; i < N; i++)                                               \
            value[i] = from[own() + i * width()];                                 \
        return value;                                                             \
    }                                                                             \
    BUILTIN void intel_sub_group_block_write##N(__global uint *to, uint##N value) \
    {                                                                             \
        for (int i = 0; i < N; i++)                                               \
            to[own() + i * width()] = value[i];                                   \
    }
BLOCK(2) BLOCK(4) BLOCK(8)
BUILTIN uint intel_sub_group_block_read(const __global uint *from) { return from[own()]; }
BUILTIN void intel_sub_group_block_write(__global uint *to, uint value) { to[own()] = value; }
