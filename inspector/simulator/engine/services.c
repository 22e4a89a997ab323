/* What a kernel asks of the runtime: malloc and free here, and printf and assert through the Python side. */
#include "state.h"

static u64 heap_allocate(Launch *launch, u64 size)
{
    Device *device = launch->device;
    if (size > launch->configuration->heap_limit - device->heap_used)
        return 0;
    u64 address = device_allocate(device, size, SPACE_HEAP, false);
    device->heap_used += address ? size : 0;
    return address;
}

static void heap_free(Launch *launch, u64 address, Actor actor)
{
    Memory *memory = allocation_at(launch->device, address);
    u64 offset = (address & low_bits(SLOT_SHIFT)) - SLOT_MIDDLE;
    if (memory && memory->space == SPACE_HEAP && !memory->is_freed && !offset) {
        launch->device->heap_used -= memory->size;
        launch->generation++;
        forget_accesses(launch, memory);
        device_free(launch->device, address);
    } else if (address) {
        Violation *violation = record(launch, VIOLATION_BAD_FREE, actor.operation, 0);
        violation->actor = actor;
        violation->place = memory ? place_of(memory, offset) : (Place){SPACE_NOWHERE, 0, (i64)address, 0};
    }
}

u64 device_peek(Device *device, u64 address, u8 *into, u64 size, u32 stop_at_zero)
{
    Launch *launch = device->launch;
    u32 lane = launch->serving_lane;
    Access access = {launch->serving, launch->serving_operation, 1u << lane, 1, true, {0}, {0}};
    Place place;
    Memory *memory =
        resolve(launch, access.warp, launch->serving_frame, lane, address, &access.offset[lane], &place);
    if (!memory || memory->is_freed || place.offset < 0 || (u64)place.offset >= place.length)
        return 0;
    access.memory[lane] = memory;
    size = MIN(size, place.length - (u64)place.offset);
    for (u64 i = 0; i < size; i++, access.offset[lane]++) {
        into[i] = memory->bytes[access.offset[lane]];
        /* Nothing may stop the launch while the Python side is on the stack, so this is reported later. */
        if (memory->undefined && memory->undefined[access.offset[lane]] && !launch->peeked_undefined.lanes)
            launch->peeked_undefined = access;
        if (stop_at_zero && !into[i])
            return i + 1;
    }
    return size;
}

static void call_host(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lane,
                      const u64 *arguments)
{
    Actor actor = actor_of(launch, warp, lane, op);
    launch->serving = warp;
    launch->serving_frame = frame;
    launch->serving_operation = op;
    launch->serving_lane = lane;
    launch->peeked_undefined.lanes = 0;
    u32 command = launch->configuration->on_service(op->mode, arguments, &actor);
    if (launch->peeked_undefined.lanes)
        report_undefined(launch, actor, load_undefined(launch, &launch->peeked_undefined, lane, 0, 1).origin,
                         USE_PRINTF);
    if (op->mode == SERVICE_ASSERT || command == COMMAND_STOP)
        stop_at(launch, op->mode == SERVICE_ASSERT ? END_ASSERT : END_STOPPED, actor);
}

void serve(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    EACH_LANE(lane, lanes) {
        u64 arguments[4] = {0}, answer = 0;
        for (u32 n = 0; n < MIN(op->sources, 4); n++)
            arguments[n] = source(launch, frame, op, n)->lane[lane];
        if (op->opcode == OP_MALLOC)
            answer = heap_allocate(launch, arguments[0]);
        else if (op->opcode == OP_FREE)
            heap_free(launch, arguments[0], actor_of(launch, warp, lane, op));
        else
            call_host(launch, warp, frame, op, lane, arguments);
        if (op->results)
            result(launch, frame, op, 0, 1u << lane)->lane[lane] = answer;
    }
}
