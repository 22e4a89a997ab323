/* Texture and surface objects. The first source is the object, which is its index plus one, and the next
   three are coordinates. `mode` is the count of axes, which a layer follows. */
#include <math.h>

#include "state.h"

typedef struct {
    const Texture *texture;
    Launch *launch;
    const Operation *operation;
    Memory *memory;
    u32 sides[3], channel_bytes;
    u64 pitch;
} Image;

static bool find_image(Launch *launch, const Operation *op, u64 object, Image *image)
{
    if (object - 1 >= launch->configuration->texture_count)
        return false;
    const Texture *texture = &launch->configuration->textures[object - 1];
    *image = (Image){texture,
                     launch,
                     op,
                     allocation_at(launch->device, texture->address),
                     {texture->width, texture->height, texture->depth},
                     type_bits(texture->channel_type) / 8};
    u64 row = (u64)texture->width * texture->channels * image->channel_bytes,
        rows = (u64)texture->height * texture->depth;
    image->pitch = texture->pitch ? texture->pitch : row;
    return row && rows && device_bytes(launch->device, texture->address, (rows - 1) * image->pitch + row);
}

/* Gives -1 for the border. */
static i64 addressed(i64 index, i64 side, u32 mode)
{
    if (index >= 0 && index < side)
        return index;
    if (mode == ADDRESS_BORDER || mode == ADDRESS_TRAP)
        return -1;
    if (mode == ADDRESS_CLAMP)
        return index < 0 ? 0 : side - 1;
    index = (index % (2 * side) + 2 * side) % (2 * side);
    return index < side ? index : mode == ADDRESS_WRAP ? index - side : 2 * side - 1 - index;
}

static double texel(const Image *image, const i64 at[3], const u32 modes[3], u32 channel)
{
    const Texture *texture = image->texture;
    u64 offset = texture->address - image->memory->address + channel * image->channel_bytes;
    u64 strides[3] = {texture->channels * image->channel_bytes, image->pitch, image->pitch * image->sides[1]};
    for (u32 axis = 3; axis--;) {
        i64 within = addressed(at[axis], image->sides[axis], modes[axis]);
        if (within < 0 || channel >= texture->channels)
            return 0;
        offset += strides[axis] * (u64)within;
    }
    u32 type = texture->channel_type;
    u64 bits = read_bytes(image->memory->bytes + offset, image->channel_bytes);
    touch(image->launch, image->memory, image->operation, offset, image->channel_bytes);
    if (is_float(type))
        return float_value(bits, type);
    double value = (double)(i64)extend(bits, type);
    return texture->normalized_read ? MAX(value / (double)low_bits(type_bits(type) - is_signed(type)), -1)
                                    : value;
}

/* Turns a direction into the place where it meets a cube, and the face, which is a layer. */
static void meet_cube(u64 coordinates[3])
{
    double x = float_value(coordinates[0], TYPE_F32), y = float_value(coordinates[1], TYPE_F32),
           z = float_value(coordinates[2], TYPE_F32);
    u32 face = fabs(z) >= MAX(fabs(x), fabs(y)) ? 4 + (z < 0) : fabs(y) >= fabs(x) ? 2 + (y < 0) : x < 0;
    double across[6] = {-z, z, x, x, x, -x}, down[6] = {-y, -y, z, -z, -y, -y},
           major = MAX(MAX(fabs(x), fabs(y)), fabs(z));
    coordinates[0] = float_bits((across[face] / major + 1) / 2, TYPE_F32, ROUND_NEAREST);
    coordinates[1] = float_bits((down[face] / major + 1) / 2, TYPE_F32, ROUND_NEAREST);
    coordinates[2] = face;
}

static void fetch(const Image *image, const Operation *op, const u64 coordinates[3], u64 channels[4])
{
    const Texture *texture = image->texture;
    bool gathers = op->flags & FLAG_GATHER, is_integer = !is_float(op->source_type);
    bool filters = (texture->linear_filter || gathers) && !is_integer;
    i64 at[3] = {0};
    u32 modes[3] = {ADDRESS_CLAMP, ADDRESS_CLAMP, ADDRESS_CLAMP};
    double weights[3] = {0};
    /* Cards sample a row as a picture at y = 0, so its filter takes half from a border above it. */
    u32 axes = MAX(op->mode, 2);
    for (u32 axis = 0; axis < axes; axis++) {
        u64 coordinate = axis < op->mode ? coordinates[axis] : 0;
        double x = is_integer ? (i32)coordinate : float_value(coordinate, TYPE_F32);
        u32 mode = texture->address_mode[axis];
        /* Wrapping and mirroring need normalised coordinates. A fetch by index has a border of zeros. */
        modes[axis] = is_integer                                                  ? ADDRESS_BORDER
                      : texture->normalized_coordinates || mode == ADDRESS_BORDER ? mode
                                                                                  : ADDRESS_CLAMP;
        x = isnan(x) ? 0
                     : MAX(MIN(x * (texture->normalized_coordinates && !is_integer ? image->sides[axis] : 1),
                               0x1p40),
                           -0x1p40);
        /* The filter's weights have eight bits. */
        x = filters ? floor((x - 0.5) * 256 + 0.5) / 256 : x;
        at[axis] = (i64)floor(x);
        weights[axis] = filters ? x - floor(x) : 0;
    }
    if (op->flags & FLAG_LAYERED)
        at[2] = (u32)coordinates[op->mode];
    for (u32 channel = 0; channel < 4; channel++) {
        static const u32 gathered_corners[4] = {2, 3, 1, 0};
        double value = -0.0;
        for (u32 corner = 0; corner < (filters ? 1u << axes : 1); corner++) {
            double weight = 1;
            i64 near[3];
            for (u32 axis = 0; axis < 3; axis++) {
                near[axis] = at[axis] + (corner >> axis & 1);
                weight *= corner >> axis & 1 ? weights[axis] : 1 - weights[axis];
            }
            weight = gathers ? corner == gathered_corners[channel] : weight;
            value += weight ? weight * texel(image, near, modes, gathers ? (u32)op->offset : channel) : -0.0;
        }
        /* An integer texel that is read as it is keeps its bits, whichever type the instruction names. */
        bool is_raw = !is_float(texture->channel_type) && !texture->normalized_read;
        channels[channel] =
            is_raw ? (u64)(i64)value
                   : float_bits(value, op->type == TYPE_F16 ? TYPE_F16 : TYPE_F32, ROUND_NEAREST);
    }
}

/* The first coordinate is in bytes. `space` says what lies outside, and `offset` is the size of the access.
   Gives 0 for an access that is to be skipped. */
static u64 surface_address(const Image *image, const Operation *op, const u64 coordinates[3])
{
    i64 size = op->offset, row = (i64)image->sides[0] * image->texture->channels * image->channel_bytes;
    i64 at[3] = {(i32)coordinates[0], 0, 0}, sides[3] = {row - size + 1, image->sides[1], image->sides[2]};
    for (u32 axis = 1; axis < op->mode; axis++)
        at[axis] = (i32)coordinates[axis];
    if (op->flags & FLAG_LAYERED)
        at[2] = (u32)coordinates[op->mode];
    for (u32 axis = 0; axis < 3; axis++)
        if (sides[axis] < 1 || (at[axis] = addressed(at[axis], sides[axis], op->space)) < 0)
            return op->space == ADDRESS_BORDER ? 0
                                               : image->texture->address + (u64)(row * sides[1] * sides[2]);
    return image->texture->address + (u64)((at[2] * sides[1] + at[1]) * row + at[0]);
}

void use_texture(Launch *launch, Warp *warp, Frame *frame, const Operation *op, u32 lanes)
{
    for (u32 n = 0; n < op->sources; n++)
        require_defined(launch, warp, frame, op, source_index(launch, op, n), lanes, FULL, USE_ADDRESS);
    EACH_LANE(lane, lanes) {
        u64 coordinates[3] = {0}, values[4] = {0}, object = source(launch, frame, op, 0)->lane[lane];
        for (u32 n = 1; n < op->sources; n++)
            coordinates[n - 1] = source(launch, frame, op, n)->lane[lane];
        if (op->flags & FLAG_CUBE)
            meet_cube(coordinates);
        Image image;
        if (!find_image(launch, op, object, &image)) {
            Violation *violation = record(launch, VIOLATION_OUT_OF_BOUNDS, op->site, 0);
            violation->actor = actor_of(launch, warp, lane, op);
            violation->place = (Place){SPACE_NOWHERE, 0, (i64)object, 0};
        } else if (op->opcode == OP_TEXTURE)
            fetch(&image, op, coordinates, values);
        else
            values[0] = op->opcode == OP_TEXTURE_SIZE ? image.sides[op->mode]
                                                      : surface_address(&image, op, coordinates);
        for (u32 n = 0; n < op->results; n++)
            result(launch, frame, op, n, 1u << lane)->lane[lane] = values[n];
    }
}
