"""OpenCL's own numbers for a plan's images and samplers, which a driver and the simulator both take."""

import struct

from inspector.model.errors import InspectorError
from inspector.model.plan import Image, Sampler

#: CL_R, CL_RG and CL_RGBA, by the count of channels.
CHANNEL_ORDERS = {1: 0x10B0, 2: 0x10B2, 4: 0x10B5}
#: From CL_ADDRESS_NONE on.
ADDRESS_MODES = ("none", "clamp", "border", "wrap", "mirror")

_NORMALIZED = {"i1": 0x10D0, "i2": 0x10D1, "u1": 0x10D2, "u2": 0x10D3}
_PLAIN = {name: 0x10D7 + i for i, name in enumerate(("i1", "i2", "i4", "u1", "u2", "u4", "f2", "f4"))}


def channel_type(image: Image) -> int:
    """CL_FLOAT and its like."""
    types = _NORMALIZED if image.normalized_read and image.channel_type[0] != "f" else _PLAIN
    if image.channel_type not in types or image.channels not in CHANNEL_ORDERS:
        raise InspectorError(f"OpenCL has no image of {image.channels} channels of {image.channel_type}.")
    return types[image.channel_type]


def description(image: Image, address: int) -> bytes:
    """As resources/builtins/images.cl reads it."""
    sides, channel_bytes = (*image.sides, 1, 1)[:3], int(image.channel_type[1:])
    return struct.pack("<Q6i", address, *sides, image.channels, channel_bytes, channel_type(image))


def sampler_bits(sampler: Sampler) -> int:
    """As a kernel's source would give them, with CLK_ADDRESS_CLAMP and its like."""
    mode = 2 * ADDRESS_MODES.index(sampler.address_mode)
    return sampler.normalized_coordinates | mode | (0x20 if sampler.linear_filter else 0x10)
