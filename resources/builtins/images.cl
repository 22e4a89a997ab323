// Images, by the rules of "Image Addressing and Filtering" in the OpenCL specification. An image is the
// address of its description, which backends/simulator_queue.py writes. A sampler is its own bits.
#include "common.h"

typedef struct {
    __global uchar *pixels;
    int width, height, depth;
    int channels, channel_bytes;
    int channel_type; // CLK_FLOAT and its like.
} Description;

typedef const __global Description *Image;

enum { ADDRESS_MODE = 0xE, NO_SAMPLER = CLK_ADDRESS_NONE | CLK_FILTER_NEAREST };

__attribute__((always_inline)) __constant void *__translate_sampler_initializer(int bits)
{
    return (__constant void *)(size_t)bits;
}

HELPER bool is_inside(Image image, int3 at)
{
    return (uint)at.x < image->width & (uint)at.y < image->height & (uint)at.z < image->depth;
}

HELPER __global uchar *pixel_at(Image image, int3 at)
{
    size_t index = ((size_t)at.z * image->height + at.y) * image->width + at.x;
    return image->pixels + index * image->channels * image->channel_bytes;
}

HELPER bool is_signed(Image image)
{
    int type = image->channel_type;
    return type == CLK_SNORM_INT8 | type == CLK_SNORM_INT16 | type == CLK_SIGNED_INT8 |
        type == CLK_SIGNED_INT16 |
           type == CLK_SIGNED_INT32;
}

// The greatest integer that a channel holds, which stands for 1.0 where the type is normalised.
HELPER uint greatest(Image image) { return UINT_MAX >> (32 - 8 * image->channel_bytes + is_signed(image)); }

// Integers as they are stored, and floats as their bits. `one` is the alpha of an image that has none.
HELPER uint4 stored(Image image, int3 at, uint sampler, uint one)
{
    uint4 value = (uint4)(0, 0, 0, image->channels < 4 ? one : 0);
    if (!is_inside(image, at)) {
#ifdef CHECKED
        if ((sampler & ADDRESS_MODE) == CLK_ADDRESS_NONE)
            PTX("opencl.outside_image %0, %1, %2, %3;", : "l"(image), "r"(at.x), "r"(at.y), "r"(at.z));
#endif
        return value;
    }
    __global uchar *pixel = pixel_at(image, at);
    for (int i = 0; i < 4 && i < image->channels; i++)
        if (image->channel_bytes == 4)
            value[i] = ((__global uint *)pixel)[i];
        else if (image->channel_type == CLK_HALF_FLOAT)
            value[i] = as_uint((float)((__global half *)pixel)[i]);
        else if (image->channel_bytes == 2)
            value[i] = is_signed(image) ? ((__global short *)pixel)[i] : ((__global ushort *)pixel)[i];
        else
            value[i] = is_signed(image) ? (char)pixel[i] : pixel[i];
    return value;
}

HELPER bool holds_floats(Image image)
{
    return image->channel_type == CLK_FLOAT | image->channel_type == CLK_HALF_FLOAT;
}

HELPER float4 colour(Image image, int3 at, uint sampler)
{
    uint4 value = stored(image, at, sampler, holds_floats(image) ? as_uint(1.0f) : greatest(image));
    if (holds_floats(image))
        return as_float4(value);
    return fmax(convert_float4(as_int4(value)) / (float)greatest(image), -1.0f);
}

// The two pixels along one axis that a coordinate lies between, and the weight of the second.
typedef struct {
    int low, high;
    float weight;
} Span;

HELPER Span span_of(float coordinate, int side, uint sampler)
{
    uint mode = sampler & ADDRESS_MODE;
    if (mode == CLK_ADDRESS_REPEAT)
        coordinate -= floor(coordinate);
    else if (mode == CLK_ADDRESS_MIRRORED_REPEAT)
        coordinate = fabs(coordinate - 2 * rint(coordinate / 2));
    bool is_linear = sampler & CLK_FILTER_LINEAR;
    float place = (sampler & CLK_NORMALIZED_COORDS_TRUE ? coordinate * side : coordinate)
        - (is_linear ? 0.5f : 0);
    int low = clamp(floor(place), -2e9f, 2e9f);
    Span span = {low, low + 1, is_linear ? place - floor(place) : 0};
    if (mode == CLK_ADDRESS_REPEAT)
        return (Span){(low + side) % side, (low + 1) % side, span.weight};
    if (mode == CLK_ADDRESS_CLAMP_TO_EDGE || mode == CLK_ADDRESS_MIRRORED_REPEAT)
        return (Span){clamp(low, 0, side - 1), clamp(low + 1, 0, side - 1), span.weight};
    return span;
}

// `axes` of the coordinates are sampled. In an array of images, the next one chooses the layer.
HELPER Span along(int axis, Image image, float3 at, int axes, uint sampler)
{
    int side = axis == 0 ? image->width : axis == 1 ? image->height : image->depth;
    if (axis < axes)
        return span_of(at[axis], side, sampler);
    int layer = clamp(rint(at[axis]), 0.0f, side - 1.0f);
    return (Span){layer, layer, 0};
}

HELPER int3 nearest(Image image, float3 at, int axes, uint sampler)
{
    sampler &= ~CLK_FILTER_LINEAR;
    return (int3)(along(0, image, at, axes, sampler).low, along(1, image, at, axes, sampler).low,
                  along(2, image, at, axes, sampler).low);
}

HELPER int3 nearest(Image image, int3 at, int axes, uint sampler)
{
    int3 last = (int3)(image->width, image->height, image->depth) - 1;
    for (int axis = 0; axis < 3; axis++)
        if (axis >= axes || (sampler & ADDRESS_MODE) == CLK_ADDRESS_CLAMP_TO_EDGE)
            at[axis] = clamp(at[axis], 0, last[axis]);
    return at;
}

HELPER float4 sampled(Image image, int3 at, int axes, uint sampler)
{
    return colour(image, nearest(image, at, axes, sampler), sampler);
}

HELPER float4 sampled(Image image, float3 at, int axes, uint sampler)
{
    Span x = along(0, image, at, axes, sampler), y = along(1, image, at, axes, sampler),
         z = along(2, image, at, axes, sampler);
    float4 sum = 0;
#pragma unroll 1
    for (int corner = 0; corner < (sampler & CLK_FILTER_LINEAR ? 1 << axes : 1); corner++) {
        int3 pixel = (int3)(corner & 1 ? x.high : x.low, corner & 2 ? y.high : y.low,
            corner & 4 ? z.high : z.low);
        float weight = (corner & 1 ? x.weight : 1 - x.weight) * (corner & 2 ? y.weight : 1 - y.weight) *
                       (corner & 4 ? z.weight : 1 - z.weight);
        if (weight != 0)
            sum += weight * colour(image, pixel, sampler);
    }
    return sum;
}

HELPER void write(Image image, int3 at, uint4 value)
{
    if (!is_inside(image, at)) {
#ifdef CHECKED
        PTX("opencl.outside_image.write %0, %1, %2, %3;", : "l"(image), "r"(at.x), "r"(at.y), "r"(at.z));
#endif
        return;
    }
    __global uchar *pixel = pixel_at(image, at);
    for (int i = 0; i < 4 && i < image->channels; i++)
        if (image->channel_bytes == 4)
            ((__global uint *)pixel)[i] = value[i];
        else if (image->channel_type == CLK_HALF_FLOAT)
            ((__global half *)pixel)[i] = as_float(value[i]);
        else if (image->channel_bytes == 2)
            ((__global ushort *)pixel)[i] = value[i];
        else
            pixel[i] = value[i];
}

HELPER uint4 to_store(Image image, uint4 value) { return min(value, greatest(image)); }
HELPER uint4 to_store(Image image, int4 value)
{
    return as_uint4(clamp(value, (int)~greatest(image), (int)greatest(image)));
}

HELPER uint4 to_store(Image image, float4 value)
{
    float most = greatest(image), least = is_signed(image) ? -most - 1 : 0;
    return holds_floats(image) ? as_uint4(value) : as_uint4(convert_int4(clamp(rint(value * most), least,
        most)));
}

#define WIDEN(T)                                         \
    HELPER T##3 widen(T at) { return (T##3)(at, 0, 0); } \
    HELPER T##3 widen(T##2 at) { return (T##3)(at, 0); } \
    HELPER T##3 widen(T##4 at) { return at.xyz; }
WIDEN(int) WIDEN(float)

#define IMAGE __builtin_astype(image, Image)
#define SAMPLER (uint)(size_t) __builtin_astype(sampler, __constant void *)
#define INTEGERS(AXES, bits) stored(IMAGE, nearest(IMAGE, widen(at), AXES, bits), bits, 1)

#define READS(AXES, bits, ...)                                                                \
    BUILTIN float4 read_imagef(__VA_ARGS__) { return sampled(IMAGE, widen(at), AXES, bits); } \
    BUILTIN half4 read_imageh(__VA_ARGS__)                                                    \
    {                                                                                         \
        return __builtin_convertvector(sampled(IMAGE, widen(at), AXES, bits), half4);         \
    }                                                                                         \
    BUILTIN uint4 read_imageui(__VA_ARGS__) { return INTEGERS(AXES, bits); }                  \
    BUILTIN int4 read_imagei(__VA_ARGS__) { return as_int4(INTEGERS(AXES, bits)); }

#define WRITE(name, V, ...) \
    BUILTIN void name(__VA_ARGS__, V value) { write(IMAGE, widen(at), to_store(IMAGE, value)); }
#define WRITES(...)                                                                 \
    WRITE(write_imagef, float4, __VA_ARGS__) WRITE(write_imagei, int4, __VA_ARGS__) \
    WRITE(write_imageui, uint4, __VA_ARGS__)                                        \
    BUILTIN void write_imageh(__VA_ARGS__, half4 value)                             \
    {                                                                               \
        write_imagef(image, at, __builtin_convertvector(value, float4));            \
    }

#define QUERIES(TYPE, DIMENSIONS, dimensions, layers)                                   \
    BUILTIN int get_image_width(TYPE image) { return IMAGE->width; }                    \
    BUILTIN int get_image_height(TYPE image) { return IMAGE->height; }                  \
    BUILTIN int get_image_depth(TYPE image) { return IMAGE->depth; }                    \
    BUILTIN size_t get_image_array_size(TYPE image) { return IMAGE->layers; }           \
    BUILTIN DIMENSIONS get_image_dim(TYPE image)                                        \
    {                                                                                   \
        return (int4)(IMAGE->width, IMAGE->height, IMAGE->depth, 0).dimensions;         \
    }                                                                                   \
    BUILTIN int get_image_channel_data_type(TYPE image) { return IMAGE->channel_type; } \
    BUILTIN int get_image_channel_order(TYPE image)                                     \
    {                                                                                   \
        return IMAGE->channels == 1 ? CLK_R : IMAGE->channels == 2 ? CLK_RG : CLK_RGBA; \
    }

// N is the width of the coordinates' vector.
#define KIND(TYPE, AXES, N, ...)                                                                        \
    READS(AXES, SAMPLER, read_only TYPE image, sampler_t sampler, int##N at)                            \
    READS(AXES, SAMPLER, read_only TYPE image, sampler_t sampler, float##N at)                          \
    READS(AXES, NO_SAMPLER, read_only TYPE image, int##N at)                                            \
    READS(AXES, NO_SAMPLER, read_write TYPE image, int##N at)                                           \
    WRITES(write_only TYPE image, int##N at) WRITES(read_write TYPE image, int##N at)                   \
    QUERIES(read_only TYPE, __VA_ARGS__) QUERIES(write_only TYPE, __VA_ARGS__) QUERIES(read_write TYPE, \
        __VA_ARGS__)

KIND(image1d_t, 1, , int2, xy, height)
KIND(image1d_buffer_t, 1, , int2, xy, height)
KIND(image1d_array_t, 1, 2, int2, xy, height)
KIND(image2d_t, 2, 2, int2, xy, depth)
KIND(image2d_array_t, 2, 4, int2, xy, depth)
KIND(image3d_t, 3, 4, int4, xyzw, depth)
