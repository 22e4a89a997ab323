"""Arrays, and texture and surface objects."""

from math import prod

from inspector.simulator import library
from inspector.simulator.names import TYPE
from inspector.simulator.runtime.api.allocations import allocate
from inspector.simulator.runtime.calls import Int, Refusal, entry
from inspector.simulator.runtime.memory import Allocation, Layout
from inspector.simulator.runtime.state import Runtime
from inspector.simulator.runtime.transfers import Extent, Side

_SIGNED, _UNSIGNED, _FLOAT, _NONE = range(4)
_ARRAY, _MIPMAPPED, _LINEAR, _PITCHED = range(4)
_LAYERED, _CUBEMAP = 1, 4
_BORDER = 3
_RESOURCE_BYTES, _SAMPLING_BYTES = 64, 64


def _format(runtime: Runtime, address: int) -> tuple[int, ...]:
    *bits, kind = described = runtime.get(address, "5i")
    if kind > _NONE:
        raise runtime.unsupported("packed and compressed channel formats")
    channels = sum(map(bool, bits))
    is_even = bits == [bits[0]] * channels + [0] * (4 - channels)
    if not (
        is_even
        and channels in (1, 2, 4)
        and bits[0] in ((16, 32) if kind == _FLOAT else (8, 16, 32))
        and 0 <= kind < _NONE
    ):
        raise Refusal(
            "InvalidChannelDescriptor",
            f"is given channels of {', '.join(map(str, bits))} bits",
            fix="Use one, two or four equal channels of 8, 16 or 32 bits. "
            "There are no textures of double or float3.",
        )
    return described


def _array(runtime: Runtime, handle: int) -> tuple[Allocation, Layout]:
    if not (isinstance(found := runtime.peek(handle), Allocation) and found.layout):
        raise Refusal(
            "InvalidResourceHandle",
            "is given something that is not a CUDA array",
            "wrong-pointer",
            fix="Pass what cudaMallocArray gave.",
        )
    if found.freed:
        raise Refusal(
            "InvalidResourceHandle",
            f"uses {found.name} after it was freed",
            "use-after-free",
            related=found.related(),
        )
    return found, found.layout


def layout_of(runtime: Runtime, handle: int) -> Layout:
    return _array(runtime, handle)[1]


def array_side(
    runtime: Runtime, handle: int, argument: int, position: tuple[int, int, int], extent: Extent | None
) -> Side:
    """The position's first part is in bytes. With no extent, a copy runs on from row to row."""
    array, layout = _array(runtime, handle)
    width, height, depth = layout.sides
    pitch, (x, y, z) = width * layout.item_bytes, position
    for start, length, side, unit in zip(
        position, extent or (), (pitch, height, depth), ("bytes in a row", "rows", "slices"), strict=False
    ):
        if start + length > side:
            raise Refusal(
                "InvalidValue",
                f"needs {start + length:,} {unit}, but {array.name} has {side:,}",
                "copy-too-long",
                related=array.related(),
                fix="Widths are in bytes for the 2D copies, and in items for cudaMemcpy3D.",
            )
    return Side(array.address + (z * height + y) * pitch + x, argument, pitch if extent else 0, height, array)


@entry("cudaMallocArray")
def malloc_array(runtime: Runtime, out: int, format: int, width: int, height: int, flags: Int) -> None:
    malloc_3d_array(runtime, out, format, width, height, 0, flags)


@entry("cudaMalloc3DArray", form="POINTERS_EXTENT")
def malloc_3d_array(
    runtime: Runtime, out: int, format: int, width: int, height: int, depth: int, flags: Int
) -> None:
    layout = Layout(_format(runtime, format), (width, height, depth), flags)
    if flags & _LAYERED:
        limits = ["2D_LAYERED_WIDTH", "2D_LAYERED_HEIGHT", "2D_LAYERED_LAYERS"]
    else:
        limits = (
            ["3D_WIDTH", "3D_HEIGHT", "3D_DEPTH"]
            if depth and not flags & _CUBEMAP
            else ["2D_WIDTH", "2D_HEIGHT", "3D_DEPTH"]
        )
    most = [runtime.profile.attributes[f"MAXIMUM_TEXTURE{each}"] for each in limits]
    if not width or any(side > limit for side, limit in zip(layout.extent, most, strict=True)):
        raise Refusal(
            "InvalidValue",
            f"is given a size of {width:,} × {height:,} × {depth:,}",
            explanation="The width must be at least 1, and the limits are "
            f"{' × '.join(f'{each:,}' for each in most)}, in items.",
        )
    if flags & _CUBEMAP and (width != height or not depth or depth % 6):
        raise Refusal("InvalidValue", "is asked for a cube map that is not six square faces")
    runtime.put(out, "Q", 0)
    array = allocate(runtime, "array", prod(layout.sides) * layout.item_bytes)
    array.layout, array.item_bytes = layout, layout.item_bytes
    runtime.put(out, "Q", runtime.new_handle(array))


@entry("cudaFreeArray")
def free_array(runtime: Runtime, handle: int) -> None:
    if isinstance(found := runtime.peek(handle), Allocation) and found.freed:
        raise Refusal(
            "InvalidResourceHandle", f"frees {found.name} again", "double-free", related=found.related()
        )
    if handle:
        array = _array(runtime, handle)[0]
        runtime.wait()
        runtime.memory.free(array, runtime.site)


@entry("cudaArrayGetInfo")
def array_info(runtime: Runtime, format: int, extent: int, flags: int, handle: int) -> None:
    layout = layout_of(runtime, handle)
    for out, form, values in (
        (format, "5i", layout.format),
        (extent, "3Q", layout.extent),
        (flags, "i", [layout.flags]),
    ):
        if out:
            runtime.put(out, form, *values)


@entry("cudaGetChannelDesc")
def channel_format(runtime: Runtime, out: int, handle: int) -> None:
    runtime.put(out, "5i", *layout_of(runtime, handle).format)


def _image(runtime: Runtime, resource: int) -> tuple[int, Layout, int]:
    """Its address, its layout and its pitch."""
    kind, address, width, height, pitch = runtime.get(resource, "i4xQ24x3Q")
    if kind == _ARRAY:
        array, layout = _array(runtime, address)
        return array.address, layout, 0
    if kind not in (_LINEAR, _PITCHED):
        raise Refusal(
            "InvalidValue",
            f"is given the resource type {kind}",
            fix="Clear the description with = {} before setting it.",
        )
    found, item = runtime.memory.at(address), Layout(_format(runtime, resource + 16), (1, 1, 1))
    if not found or found.freed:
        raise Refusal(
            "InvalidValue",
            "is given a pointer that is not to device memory",
            "use-after-free" if found else "wrong-pointer",
        )
    if found.kind == "registered":
        found.is_mapped = True
    alignment, row_alignment = (
        runtime.profile.attributes[f"TEXTURE_{each}ALIGNMENT"] for each in ("", "PITCH_")
    )
    if address % alignment or (kind == _PITCHED and pitch % row_alignment):
        raise Refusal(
            "InvalidValue",
            f"needs a pointer that is a multiple of {alignment}, and a pitch that is one of {row_alignment}",
            "misaligned",
            fix="Allocate it with cudaMallocPitch.",
        )
    room = found.address + found.size - address
    needed = width if kind == _LINEAR else (height - 1) * pitch + width * item.item_bytes
    if needed > room:
        message = (
            f"{runtime.site.function} is given {needed:,} bytes of {found.name}, which has only {room:,}"
        )
        runtime.report(runtime.site.finding("out-of-bounds", message, related=found.related()))
    if kind == _LINEAR:
        return address, Layout(item.format, (min(width, room) // item.item_bytes, 0, 0)), 0
    return address, Layout(item.format, (width, height, 0)), pitch


def _add(runtime: Runtime, out: int, resource: int, sampling: int) -> None:
    address, layout, pitch = _image(runtime, resource)
    *bits, kind = layout.format
    texture = library.Texture(
        address,
        *layout.sides,
        channels=sum(map(bool, bits)),
        channel_type=TYPE[f"{'suf'[kind]}{bits[0]}"],
        pitch=pitch,
    )
    if sampling:
        *modes, is_linear, normalises, is_srgb, border, is_normalised = runtime.get(sampling, "6i16si")
        if is_linear and kind != _FLOAT and not normalises:
            raise Refusal(
                "InvalidFilterSetting",
                "is asked to filter integers",
                fix="Read them with cudaReadModeNormalizedFloat.",
            )
        if normalises and bits[0] == 32:
            raise Refusal(
                "InvalidNormSetting",
                "is asked to normalise channels of 32 bits",
                fix="Use cudaReadModeElementType.",
            )
        if is_srgb or (_BORDER in modes and any(border)):
            raise runtime.unsupported("sRGB textures, or a border that is not zero")
        texture.address_mode[:] = modes
        texture.linear_filter, texture.normalized_read, texture.normalized_coordinates = (
            is_linear,
            normalises,
            is_normalised,
        )
    handle = runtime.device.add_texture(texture)
    runtime.put(out, "Q", handle)
    read = runtime.memory.read_host
    runtime.context.images[handle] = (
        bytes(read(resource, _RESOURCE_BYTES)),
        bytes(read(sampling, _SAMPLING_BYTES)) if sampling else b"",
    )


@entry("cudaCreateTextureObject")
def create_texture(runtime: Runtime, out: int, resource: int, sampling: int, view: int) -> None:
    if view:
        raise runtime.unsupported("resource views")
    runtime.get(sampling, "i")
    _add(runtime, out, resource, sampling)


@entry("cudaCreateSurfaceObject")
def create_surface(runtime: Runtime, out: int, resource: int) -> None:
    if runtime.get(resource, "i") != (_ARRAY,):
        raise Refusal("InvalidValue", "needs a CUDA array")
    _add(runtime, out, resource, 0)


def _descriptions(runtime: Runtime, handle: int) -> tuple[bytes, bytes]:
    if handle not in runtime.context.images:
        raise Refusal("InvalidValue", "is given an object that was never created, or was destroyed")
    return runtime.context.images[handle]


@entry("cudaDestroyTextureObject", "cudaDestroySurfaceObject")
def destroy(runtime: Runtime, handle: int) -> None:
    if runtime.context.images.pop(handle, None):
        runtime.device.textures[handle - 1].width = 0


@entry("cudaGetTextureObjectResourceDesc", "cudaGetSurfaceObjectResourceDesc")
def resource_description(runtime: Runtime, out: int, handle: int) -> None:
    runtime.memory.write_host(out, _descriptions(runtime, handle)[0])


@entry("cudaGetTextureObjectTextureDesc")
def sampling_description(runtime: Runtime, out: int, handle: int) -> None:
    runtime.memory.write_host(out, _descriptions(runtime, handle)[1])
