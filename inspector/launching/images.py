"""The texels and sampling of textures, surfaces and images, from what the user gave and the code asks for."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.frontend.types import UnknownLayout, built_in_layout
from inspector.launching import arguments
from inspector.launching.parameters import OPENCL_IMAGES, Parameter, dtype_of
from inspector.launching.values import leaves_of
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape
from inspector.model.plan import Image, Sampler
from inspector.model.units import listed

#: What may follow a texture's name, with the choices for each. The first is the default.
SAMPLING = {
    "filter": ("point", "linear"),
    "address": ("clamp", "wrap", "mirror", "border"),
    "normalized": ("false", "true"),
}
_CALL = r"([123])D(fetch|Layered)?(?:gather|Lod|Grad|read|write)?\s*(?:<([\w ]+)>)?\s*\("


def bind_image(
    parameter: Parameter,
    given: arguments.Given,
    settings: Mapping[str, str],
    code: str,
    shape: LaunchShape,
    like: tuple[int, ...] = (),
) -> tuple[Image, arguments.Contents]:
    """`code` is the source. With no size given, it has the sides `like`, or else a texel for each thread."""
    name = parameter.name
    axes, kind, read_as = (
        _use_in_opencl(parameter, code) if parameter.opencl_type else _use_in_cuda(parameter, code)
    )
    if parameter.opencl_type and (unknown := settings.keys() - {"type"}):
        raise InspectorError(
            f"{name} has no setting {min(unknown)}: it has type, and a sampler says the rest."
        )
    parameter = replace(parameter, dtype=_texel(parameter, settings.get("type", read_as)))
    assert parameter.dtype is not None
    contents = arguments.sized_contents(parameter, given)
    if contents is None:
        threads = [a * b for a, b in zip(shape.block or (), shape.grid or (), strict=True)]
        size = "x".join(map(str, reversed(like if len(like) == axes else threads[:axes])))
        contents = arguments.sized_contents(parameter, f"{given}:{size}")
    sides = contents and (contents.shape or (contents.length,))[::-1]
    if not (contents and sides) or len(sides) != axes:
        example = "x".join(["64"] * axes)
        raise InspectorError(
            f"{name} is read with {axes} coordinates, so give it that many sides: {name}=random:{example}."
        )
    channels = [leaf.dtype for _, leaf in leaves_of(np.zeros(1, parameter.dtype))]
    chosen = _sampling(name, settings)
    image = Image(
        buffer=name,
        sides=sides,
        channels=len(channels),
        channel_type=channels[0].str[1:],
        kind=kind,
        address_mode=chosen["address"],
        linear_filter=chosen["filter"] == "linear",
        normalized_coordinates=chosen["normalized"] == "true",
        normalized_read=channels[0].kind != "f" and read_as.startswith("float"),
    )
    if image.normalized_read and channels[0].itemsize > 2:
        raise InspectorError(f"{name} is read as floats, which 32-bit integer texels cannot be.")
    if parameter.opencl_type and not read_as.startswith("float") and channels[0].kind != read_as[0]:
        raise InspectorError(
            f"{name} is used as {read_as}, so its type must be like that, as char4 is like int4."
        )
    if image.linear_filter and not read_as.startswith("float"):
        raise InspectorError(f"{name} is read as integers, and only floats can be filtered.")
    return image, contents


def given_sides(
    parameter: Parameter, given: arguments.Given, settings: Mapping[str, str], code: str
) -> tuple[int, ...]:
    """Of an OpenCL image, width first. Empty where what was given leaves them open, or has too few."""
    axes, _, read_as = _use_in_opencl(parameter, code)
    typed = replace(parameter, dtype=_texel(parameter, settings.get("type", read_as)))
    contents = arguments.sized_contents(typed, given)
    sides = (contents.shape or (contents.length,))[::-1] if contents else ()
    return sides if len(sides) == axes else ()


def sampler_of(parameter: Parameter, bits: int) -> Sampler:
    modes: dict[int, Any] = {0: "none", 2: "clamp", 4: "border", 6: "wrap", 8: "mirror"}
    mode, is_normalized = modes.get(bits & 0xE), bool(bits & 1)
    if mode is None or bits & 0x30 == 0x30:
        raise InspectorError(f"{parameter.name} can have only one address mode and one filter.")
    if mode in ("wrap", "mirror") and not is_normalized:
        raise InspectorError(f"{parameter.name} can repeat only with CLK_NORMALIZED_COORDS_TRUE.")
    return Sampler(address_mode=mode, linear_filter=bool(bits & 0x20), normalized_coordinates=is_normalized)


def _use_in_cuda(parameter: Parameter, code: str) -> tuple[int, Any, str]:
    """The sides, the kind of `Image` and the texels' type, by a call such as `tex2D<float4>(name, …)`."""
    # A surface may come after the value that is written to it.
    begun, gap = (rf"\btex{_CALL}", r"\s*") if parameter.is_const else (rf"\bsurf{_CALL}", "[^;]{0,400}?")
    call = re.search(rf"{begun}{gap}\b{re.escape(parameter.name)}\s*,", code) or re.search(begun, code)
    axes, variety, read_as = (int(call[1]), call[2], call[3] or "float") if call else (2, None, "float")
    kind = {"fetch": "linear", "Layered": "layered"}.get(variety or "", "texture")
    return axes + (variety == "Layered"), kind if parameter.is_const else "surface", read_as


def _use_in_opencl(parameter: Parameter, code: str) -> tuple[int, Any, str]:
    """The same, by the image's type and a call such as `read_imageui(name, …)`."""
    begun = rf"\b{'read' if parameter.is_const else 'write'}_image(f|h|i|ui)\s*\("
    call = re.search(rf"_image(f|h|i|ui)\s*\(\s*{re.escape(parameter.name)}\s*,", code) or re.search(
        begun, code
    )
    read_as = {"i": "int4", "ui": "uint4"}.get(call[1] if call else "", "float4")
    variety = parameter.opencl_type.split("_")[1]
    kind = {"buffer": "linear", "array": "layered"}.get(
        variety, "texture" if parameter.is_const else "surface"
    )
    return OPENCL_IMAGES[parameter.opencl_type], kind, read_as


def _texel(parameter: Parameter, type_name: str) -> np.dtype:
    name = parameter.name
    try:
        api: Api = "opencl" if parameter.opencl_type else "cuda"
        dtype = dtype_of(built_in_layout(type_name.strip(), api, short_long=False))
    except UnknownLayout:
        dtype = np.dtype("f8")
    channels = [leaf.dtype for _, leaf in leaves_of(np.zeros(1, dtype))]
    if len(channels) not in (1, 2, 4) or channels[0].itemsize > 4 or channels[0].kind == "b":
        raise InspectorError(
            f"{type_name[:60]} is not a type of texel. Give one of 1, 2 or 4 channels of at most 32 bits, "
            f"such as {name}.type=float or {name}.type=uchar4."
        )
    return dtype


def _sampling(name: str, settings: Mapping[str, str]) -> dict[str, Any]:
    chosen = {key: choices[0] for key, choices in SAMPLING.items()}
    for key, text in settings.items():
        if key not in (*SAMPLING, "type"):
            raise InspectorError(f"{name} has no setting {key}: it has {listed([*SAMPLING, 'type'])}.")
        chosen[key] = {"0": "false", "1": "true"}.get(text, text.lower())
        if key in SAMPLING and chosen[key] not in SAMPLING[key]:
            raise InspectorError(f"{name}.{key} can be {listed(list(SAMPLING[key]), 'or')}, not {text[:60]}.")
    return chosen
