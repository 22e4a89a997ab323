/* Vector clocks as shared trees. A million threads that pass one lock along then share nearly all of their
   entries, and joining two clocks costs only what they differ by. Null is the clock that knows nothing. */
#include "state.h"

enum { FAN_BITS = 4, FAN = 1 << FAN_BITS };

struct Clock {
    u32 references;
    union {
        Clock *children[FAN];
        u32 times[FAN];
    };
};

Clock *clock_share(Clock *clock)
{
    if (clock)
        clock->references++;
    return clock;
}

static void drop(Launch *launch, Clock *node, u32 height)
{
    if (!node || --node->references)
        return;
    for (u32 i = 0; height && i < FAN; i++)
        drop(launch, node->children[i], height - 1);
    release(launch, node);
}

void clock_drop(Launch *launch, Clock **clock)
{
    drop(launch, *clock, launch->clock_height);
    *clock = NULL;
}

/* Gives a new reference. It is to one of the two wherever that one knows all that the other does. */
static Clock *joined(Launch *launch, Clock *a, Clock *b, u32 height)
{
    if (!a || !b || a == b)
        return clock_share(a ? a : b);
    Clock both = {.references = 1};
    bool is_a = true, is_b = true;
    for (u32 i = 0; i < FAN; i++) {
        if (height) {
            both.children[i] = joined(launch, a->children[i], b->children[i], height - 1);
            is_a &= both.children[i] == a->children[i];
            is_b &= both.children[i] == b->children[i];
        } else {
            both.times[i] = MAX(a->times[i], b->times[i]);
            is_a &= both.times[i] == a->times[i];
            is_b &= both.times[i] == b->times[i];
        }
    }
    if (!is_a && !is_b)
        return memcpy(allocate(launch, sizeof both), &both, sizeof both);
    for (u32 i = 0; height && i < FAN; i++)
        drop(launch, both.children[i], height - 1);
    return clock_share(is_b ? b : a);
}

void clock_join(Launch *launch, Clock **into, Clock *other)
{
    if (!other || other == *into)
        return;
    Clock *both = joined(launch, *into, other, launch->clock_height);
    clock_drop(launch, into);
    *into = both;
}

u32 clock_time(const Launch *launch, const Clock *node, u64 key)
{
    for (u32 height = launch->clock_height; node && height; height--)
        node = node->children[key >> height * FAN_BITS & (FAN - 1)];
    return node ? node->times[key & (FAN - 1)] : 0;
}

/* Copies only the nodes on the way that are shared. */
void clock_raise(Launch *launch, Clock **slot, u64 key, u32 time)
{
    if (clock_time(launch, *slot, key) >= time)
        return;
    for (u32 height = launch->clock_height;; height--) {
        Clock *node = *slot;
        if (!node || node->references > 1) {
            *slot = allocate(launch, sizeof(Clock));
            if (node) {
                **slot = *node;
                node->references--;
                for (u32 i = 0; height && i < FAN; i++)
                    clock_share(node->children[i]);
            }
            node = *slot;
            node->references = 1;
        }
        if (!height) {
            node->times[key & (FAN - 1)] = time;
            return;
        }
        slot = &node->children[key >> height * FAN_BITS & (FAN - 1)];
    }
}
