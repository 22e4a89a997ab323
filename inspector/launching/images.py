"""The texels and sampling of textures and surfaces, from what the user gave and the code asks for."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.frontend.types import UnknownLayout, built_in_layout
from inspector.launching import arguments
from inspector.launching.parameters import Parameter, dtype_of
from inspector.launching.values import leaves_of
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape
from inspector.model.plan import Image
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
) -> tuple[Image, arguments.Contents]:
    """`code` is the source, whose `tex2D<float4>(name, …)` gives the dimensions and the texels' type."""
    name = parameter.name
    # A surface may come after the value that is written to it.
    begun, gap = (rf"\btex{_CALL}", r"\s*") if parameter.is_const else (rf"\bsurf{_CALL}", "[^;]{0,400}?")
    call = re.search(rf"{begun}{gap}\b{re.escape(name)}\s*,", code) or re.search(begun, code)
    axes, variety, read_as = (int(call[1]), call[2], call[3] or "float") if call else (2, None, "float")
    axes += variety == "Layered"
    parameter = replace(parameter, dtype=_texel(name, settings.get("type", read_as)))
    assert parameter.dtype is not None
    contents = arguments.sized_contents(parameter, given)
    if contents is None:
        threads = [a * b for a, b in zip(shape.block or (), shape.grid or (), strict=True)]
        size = "x".join(map(str, reversed(threads[:axes])))
        contents = arguments.sized_contents(parameter, f"{given}:{size}")
    sides = contents and (contents.shape or (contents.length,))[::-1]
    if not (contents and sides) or len(sides) != axes:
        example = "x".join(["64"] * axes)
        raise InspectorError(
            f"{name} is read with {axes} coordinates, so give it that many sides: {name}=random:{example}."
        )
    channels = [leaf.dtype for _, leaf in leaves_of(np.zeros(1, parameter.dtype))]
    chosen = _sampling(name, settings)
    kind: Any = {"fetch": "linear", "Layered": "layered"}.get(variety or "", "texture")
    image = Image(
        buffer=name,
        sides=sides,
        channels=len(channels),
        channel_type=channels[0].str[1:],
        kind=kind if parameter.is_const else "surface",
        address_mode=chosen["address"],
        linear_filter=chosen["filter"] == "linear",
        normalized_coordinates=chosen["normalized"] == "true",
        normalized_read=channels[0].kind != "f" and read_as.startswith("float"),
    )
    if image.normalized_read and channels[0].itemsize > 2:
        raise InspectorError(f"{name} is read as floats, which 32-bit integer texels cannot be.")
    if image.linear_filter and not read_as.startswith("float"):
        raise InspectorError(f"{name} is read as integers, and only floats can be filtered.")
    return image, contents


def _texel(name: str, type_name: str) -> np.dtype:
    try:
        dtype = dtype_of(built_in_layout(type_name.strip(), "cuda", short_long=False))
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
