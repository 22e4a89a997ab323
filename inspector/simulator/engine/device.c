/* A device's allocations, which outlive launches. A slot is never used twice, so a stale pointer shows. */
#include <stdlib.h>

#include "state.h"

enum { MAX_ALLOCATIONS = (1 << 23) - FIRST_ALLOCATION_SLOT };

const u32 *engine_structure_sizes(void)
{
    static const u32 sizes[] = {
        sizeof(Operation), sizeof(Register),  sizeof(Function),      sizeof(Program), sizeof(Counts),
        sizeof(Actor),     sizeof(Place),     sizeof(Violation),     sizeof(Waiter),  sizeof(Request),
        sizeof(Texture),   sizeof(Footprint), sizeof(Configuration), sizeof(Result),
    };
    return sizes;
}

Device *device_new(void) { return calloc(1, sizeof(Device)); }

static void free_contents(Memory *memory)
{
    if (!memory->is_mapped)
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
    free(device->mapped);
    free(device->origins);
    free(device);
}

/* It gets the next slot once the caller has counted it. */
static Memory *new_allocation(Device *device, u64 size, u32 space)
{
    if (size >= SLOT_MIDDLE || device->allocation_count == MAX_ALLOCATIONS)
        return NULL;
    if (device->allocation_count == device->allocation_room) {
        u32 room = MAX(2 * device->allocation_room, 16);
        Memory **grown = realloc(device->allocations, room * sizeof *grown);
        if (!grown)
            return NULL;
        device->allocations = grown;
        device->allocation_room = room;
    }
    Memory *memory = calloc(1, sizeof *memory);
    u32 object = FIRST_ALLOCATION_SLOT + device->allocation_count;
    if (memory)
        *memory = (Memory){.size = size,
                           .address = ((u64)object << SLOT_SHIFT) + SLOT_MIDDLE,
                           .object = object,
                           .space = (u8)space};
    return memory;
}

u64 device_allocate(Device *device, u64 size, u32 space, u32 is_defined)
{
    Memory *memory = new_allocation(device, size, space);
    if (!memory)
        return 0;
    memory->bytes = calloc(1, size + 1);
    memory->undefined = is_defined ? NULL : malloc(size + 1);
    if (!memory->bytes || !(is_defined || memory->undefined)) {
        free_contents(memory);
        free(memory);
        return 0;
    }
    if (memory->undefined)
        memset(memory->undefined, 0xFF, size);
    device->allocations[device->allocation_count++] = memory;
    return memory->address;
}

/* How many of the mapped allocations begin, with their margins, at or below the address. */
static u32 mapped_below(const Device *device, u64 address)
{
    u32 low = 0, high = device->mapped_count;
    while (low < high) {
        u32 middle = (low + high) / 2;
        if (device->mapped[middle]->address - device->mapped[middle]->margin <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

u32 device_map(Device *device, u64 address, u8 *bytes, u64 size, u64 margin)
{
    Memory **grown = realloc(device->mapped, (device->mapped_count + 1) * sizeof *grown);
    device->mapped = grown ? grown : device->mapped;
    Memory *memory = grown ? new_allocation(device, size, SPACE_GLOBAL) : NULL;
    if (!memory)
        return 0;
    memory->bytes = bytes, memory->address = address, memory->margin = margin, memory->is_mapped = true;
    u32 at = mapped_below(device, address - margin);
    memmove(grown + at + 1, grown + at, (device->mapped_count++ - at) * sizeof *grown);
    grown[at] = device->allocations[device->allocation_count++] = memory;
    return memory->object;
}

Memory *allocation_at(const Device *device, u64 address)
{
    u64 index = (address >> SLOT_SHIFT) - FIRST_ALLOCATION_SLOT;
    if (index < device->allocation_count)
        return device->allocations[index];
    u32 below = mapped_below(device, address);
    Memory *memory = below ? device->mapped[below - 1] : NULL;
    return memory && address < memory->address + memory->size + memory->margin ? memory : NULL;
}

void device_free(Device *device, u64 address)
{
    Memory *memory = allocation_at(device, address);
    if (memory)
        free_contents(memory);
    /* With no margin it lay among the host's other memory, whose addresses are used again. */
    if (memory && memory->is_mapped && !memory->margin) {
        u32 after = mapped_below(device, address);
        memmove(device->mapped + after - 1, device->mapped + after,
                (device->mapped_count-- - after) * sizeof memory);
    }
}

void device_set_input(Device *device, u64 address, u32 is_input)
{
    Memory *memory = allocation_at(device, address);
    if (memory)
        memory->is_input = is_input, memory->has_unfollowed_reads = false;
}

void device_fill_on_demand(Device *device, u64 address, u32 page_shift, bool *is_filled,
                           void (*fill)(u64 page))
{
    Memory *memory = allocation_at(device, address);
    if (memory) {
        memory->page_shift = page_shift, memory->is_filled = is_filled, memory->fill = fill;
        device->fills_on_demand = true;
    }
}

static Memory *holding(Device *device, u64 address, u64 size, u64 *offset)
{
    Memory *memory = allocation_at(device, address);
    *offset = memory ? address - memory->address : 0;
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

void device_set_defined(Device *device, u64 address, u32 is_defined)
{
    Memory *memory = allocation_at(device, address);
    if (memory && is_defined) {
        free(memory->undefined);
        memory->undefined = NULL;
    } else if (memory && !memory->is_freed && !memory->undefined)
        memory->undefined = calloc(1, memory->size + 1);
}

void device_forget_origins(Device *device)
{
    for (u32 i = 0; device->origin_count && i < device->allocation_count; i++) {
        free(device->allocations[i]->origins);
        device->allocations[i]->origins = NULL;
    }
    device->origin_count = 0;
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
