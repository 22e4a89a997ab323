// The collective functions of a work-group. They order no memory.
#include "collectives.h"

HELPER ulong exchange(ulong bits, uint index)
{
    offer(bits);
    meet_work_group();
    bits = take(index);
    meet_work_group();
    return bits;
}

#define FROM(x, index) like(x, exchange(to_bits(x), index))

#define FUNCTIONS(T, ...)                                                        \
    ARITHMETIC(T, work_group, FROM, local_index(), local_count())                \
    BUILTIN T work_group_broadcast(T x, size_t i, size_t j, size_t k)            \
    {                                                                            \
        return FROM(x, (k * SPECIAL(ntid, 1, 1) + j) * SPECIAL(ntid, 0, 1) + i); \
    }                                                                            \
    BUILTIN T work_group_broadcast(T x, size_t i, size_t j)                      \
    {                                                                            \
        return work_group_broadcast(x, i, j, (size_t)0);                         \
    }                                                                            \
    BUILTIN T work_group_broadcast(T x, size_t i) { return FROM(x, i); }
EACH_SCALAR(FUNCTIONS)

BUILTIN int work_group_all(int holds) { return work_group_reduce_min((int)(holds != 0)); }
BUILTIN int work_group_any(int holds) { return work_group_reduce_max((int)(holds != 0)); }
