// Asynchronous copies. The work-items move the data at once, and the engine keeps the record of what is
// under way, against which it checks their other accesses.
#include "common.h"

#ifdef CHECKED
#define MOVE(BITS, T, to, from) PTX("opencl.move.b" BITS " [%0], [%1];", : "l"(to), "l"(from))
#else
#define MOVE(BITS, T, to, from) *(T *)(to) = *(const T *)(from)
#endif

// An item of `size` bytes holds `parts` scalars of `part` bytes, and may be padded. Strides are in items.
HELPER event_t copy(void *to, const void *from, size_t count, size_t size, size_t part, size_t parts,
                    size_t to_stride, size_t from_stride, event_t event)
{
#ifdef CHECKED
    PTX("opencl.start_copy %0, %1, %2, %3, %4, %5, %6, %7;",
        "=l"(event) : "l"(to), "l"(from), "l"(count), "l"(size), "l"(to_stride), "l"(from_stride),
            "l"(event));
#endif
    // No work-item moves the item of its own index, so that a missing barrier before the copy shows.
#pragma unroll 1
    for (size_t i = (local_index() + 1) % local_count(); i < count; i += local_count())
        for (size_t at = 0; at < part * parts; at += part) {
            char *into = (char *)to + i * to_stride * size + at;
            const char *out_of = (const char *)from + i * from_stride * size + at;
            switch (part) {
            case 1: MOVE("8", uchar, into, out_of); break;
            case 2: MOVE("16", ushort, into, out_of); break;
            case 4: MOVE("32", uint, into, out_of); break;
            default: MOVE("64", ulong, into, out_of);
            }
        }
    return event;
}

#define BETWEEN(V, T, N, TO, FROM, to_stride, from_stride)                                                   \
    BUILTIN event_t async_work_group_copy(TO V *to, const FROM V *from, size_t count, event_t event)         \
    {                                                                                                        \
        return copy(to, from, count, sizeof(V), sizeof(T), N, 1, 1, event);                                  \
    }                                                                                                        \
    BUILTIN event_t async_work_group_strided_copy(TO V *to, const FROM V *from, size_t count, size_t stride, \
                                                  event_t event)                                             \
    {                                                                                                        \
        return copy(to, from, count, sizeof(V), sizeof(T), N, to_stride, from_stride, event);                \
    }

// A vector of three is copied as one of four.
#define BOTH_WAYS(V, T, N, ...)                               \
    BETWEEN(V, T, N + (N == 3), __local, __global, 1, stride) \
    BETWEEN(V, T, N + (N == 3), __global, __local, stride, 1)
#define COPIES(T, ...) BOTH_WAYS(T, T, 1) EACH_VECTOR(T, BOTH_WAYS)
EACH_SCALAR(COPIES)

// The specification does not call this a barrier, but the drivers that publish their code make it one.
BUILTIN void wait_group_events(int count, event_t *events)
{
#ifdef CHECKED
    for (int i = 0; i < count; i++)
        PTX("opencl.wait %0;", : "l"(events[i]));
#endif
    BARRIER(LOCAL_AND_GLOBAL);
}
