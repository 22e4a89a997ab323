/* A device's allocations, which outlive launches. A slot is never used twice, so a stale pointer shows. */
#include <stdlib.h>

#include "state.h"

enum { MAX_ALLOCATIONS = (1 << 23) - FIRST_ALLOCATION_SLOT };

const u32 *engine_structure_sizes(void)
{
    static const u32 sizes[] = {
        sizeof(Operation), sizeof(Register),      sizeof(Function),  sizeof(Program), sizeof(Counts),
        sizeof(Actor),     sizeof(Place),         sizeof(Violation), sizeof(Waiter),  sizeof(Request),
        sizeof(Texture),   sizeof(Configuration), sizeof(Result),
    };
    return sizes;
}

Device *device_new(void) { return calloc(1, sizeof(Device)); }

static void free_contents(Memory *memory)
{
    free(memory->bytes);
    free(memory->undefined);
    free(memory->origins);
    memory->bytes = memory->undefined = NULL;
    memory->origins = NULL;
    memory->is_freed = true;
}

void device_delete(Device *device)
{
    for (u32 i = 0; i < device->allocation_count; i++) {
        free_contents(device->allocations[i]);
        free(device->allocations[i]);
    }
    free(device->allocations);
    free(device->origins);
    free(device);
}

u64 device_allocate(Device *device, u64 size, u32 space, u32 is_defined)
{
    if (size >= SLOT_MIDDLE || device->allocation_count == MAX_ALLOCATIONS)
        return 0;
    if (device->allocation_count == device->allocation_room) {
        u32 room = MAX(2 * device->allocation_room, 16);
        Memory **grown = realloc(device->allocations, room * sizeof *grown);
        if (!grown)
            return 0;
        device->allocations = grown;
        device->allocation_room = room;
    }
    Memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return 0;
    *memory = (Memory){.bytes = calloc(1, size + 1), .size = size, .space = (u8)space};
    memory->undefined = is_defined ? NULL : malloc(size + 1);
    if (!memory->bytes || !(is_defined || memory->undefined)) {
        free_contents(memory);
        free(memory);
        return 0;
    }
    if (memory->undefined)
        memset(memory->undefined, 0xFF, size);
    memory->object = FIRST_ALLOCATION_SLOT + device->allocation_count;
    device->allocations[device->allocation_count++] = memory;
    return ((u64)memory->object << SLOT_SHIFT) + SLOT_MIDDLE;
}

Memory *allocation_at(const Device *device, u64 address)
{
    u64 index = (address >> SLOT_SHIFT) - FIRST_ALLOCATION_SLOT;
    return index < device->allocation_count ? device->allocations[index] : NULL;
}

void device_free(Device *device, u64 address)
{
    Memory *memory = allocation_at(device, address);
    if (memory)
        free_contents(memory);
}

void device_set_input(Device *device, u64 address, u32 is_input)
{
    Memory *memory = allocation_at(device, address);
    if (memory)
        memory->is_input = is_input, memory->has_unfollowed_reads = false;
}

static Memory *holding(Device *device, u64 address, u64 size, u64 *offset)
{
    Memory *memory = allocation_at(device, address);
    *offset = (address & low_bits(SLOT_SHIFT)) - SLOT_MIDDLE;
    return memory && !memory->is_freed && *offset <= memory->size && size <= memory->size - *offset ? memory
                                                                                                    : NULL;
}

u8 *device_bytes(Device *device, u64 address, u64 size)
{
    u64 offset;
    Memory *memory = holding(device, address, size, &offset);
    return memory ? memory->bytes + offset : NULL;
}

u8 *device_undefined_bits(Device *device, u64 address, u64 size)
{
    u64 offset;
    Memory *memory = holding(device, address, size, &offset);
    return memory && memory->undefined ? memory->undefined + offset : NULL;
}

u32 device_explain_undefined(Device *device, u64 address, Violation *violation)
{
    u64 offset;
    Memory *memory = holding(device, address, 1, &offset);
    if (!memory || !memory->origins || !memory->origins[offset / 4])
        return false;
    const Origin *origin = &device->origins[memory->origins[offset / 4]];
    *violation = (Violation){
        .kind = VIOLATION_UNDEFINED,
        .detail = origin->kind << 8 | USE_RESULT,
        .count = 1,
        .actor = {.operation = origin->stored_by},
        .other = origin->actor,
        .place = origin->place,
        .size = origin->size,
        .related_operation = NONE,
        .mask = origin->mask,
        .other_mask = origin->other_mask,
    };
    return true;
}

/* The end of a launch orders everything in it, so its accesses are forgotten. The arena owns their pages. */
void end_launch_on_device(Device *device)
{
    for (u32 i = 0; i < device->allocation_count; i++)
        device->allocations[i]->pages = NULL;
    device->launch = NULL;
}
