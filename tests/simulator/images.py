"""Textures and surfaces of each shape and mode, with the kernels that sample them."""

import random
from itertools import product
from typing import NamedTuple

import numpy as np

SAMPLES = 256
SOURCE = """
#define FETCH(name, call) \\
extern "C" __global__ void name(cudaTextureObject_t t, const float4 *at, float4 *out) { \\
    float4 p = at[threadIdx.x]; out[threadIdx.x] = call; }
FETCH(fetch1, tex1D<float4>(t, p.x))
FETCH(fetch2, tex2D<float4>(t, p.x, p.y))
FETCH(fetch3, tex3D<float4>(t, p.x, p.y, p.z))
FETCH(gather, tex2Dgather<float4>(t, p.x, p.y, 1))
FETCH(indexed, tex1Dfetch<float4>(t, (int)p.x))
FETCH(surface1, surf1Dread<float4>(t, 16 * (int)p.x, cudaBoundaryModeClamp))
FETCH(surface2, surf2Dread<float4>(t, 16 * (int)p.x, (int)p.y, cudaBoundaryModeZero))
FETCH(surface3, surf3Dread<float4>(t, 16 * (int)p.x, (int)p.y, (int)p.z, cudaBoundaryModeClamp))
"""


class Image(NamedTuple):
    kernel: str
    #: Width first.
    sides: tuple[int, ...]
    dtype: str = "f4"
    is_linear: bool = False
    is_normalized: bool = False
    address_mode: str = "clamp"

    @property
    def texels(self):
        generator = random.Random(str(self.sides))
        values = [generator.getrandbits(7) for _ in range(4 * int(np.prod(self.sides)))]
        return np.array(values, self.dtype).reshape(*self.sides[::-1], 4)

    @property
    def coordinates(self):
        """Inside and outside, on a grid that keeps clear of the filter's own rounding."""
        generator = random.Random(self.kernel)
        points = np.array([generator.getrandbits(8) / 16 - 4 for _ in range(4 * SAMPLES)], "f4").reshape(
            -1, 4
        )
        points[:, : len(self.sides)] /= self.sides if self.is_normalized else 1
        return points


_SIDES = {1: (8,), 2: (8, 4), 3: (8, 4, 2)}
_MODES = [
    (False, "clamp"),
    (False, "border"),
    *((True, mode) for mode in ("wrap", "clamp", "mirror", "border")),
]
IMAGES = [
    *(
        Image(f"fetch{axes}", _SIDES[axes], "f4", is_linear, *mode)
        for axes, is_linear, mode in product(_SIDES, (False, True), _MODES)
    ),
    *(Image("fetch2", _SIDES[2], dtype) for dtype in ("u1", "i2", "f2")),
    Image("gather", _SIDES[2]),
    Image("indexed", _SIDES[1]),
    *(Image(f"surface{axes}", sides) for axes, sides in _SIDES.items()),
]
