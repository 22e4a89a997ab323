"""Every family of arithmetic built-ins runs on the simulator, and agrees with a real driver."""

import numpy as np
import pytest

from tests.simulator.opencl import faults, run, run_live

UNARY = """acos acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi degrees erf erfc exp exp10
    exp2 expm1 fabs floor lgamma log log10 log1p log2 logb radians rint round rsqrt sign sin sinh sinpi sqrt
    tan tanh tanpi tgamma trunc normalize length"""
BINARY = """atan2 atan2pi copysign fdim fmax fmin fmod hypot max maxmag min minmag pow powr remainder step dot
    distance"""
FAST = "cos exp exp10 exp2 log log10 log2 recip rsqrt sin sqrt tan"
OF_FLOATS = [f"{name}(x)" for name in UNARY.split()] + [f"{name}(x, y)" for name in BINARY.split()]
OF_FLOATS += [f"{name}(x, y, x + y)" for name in ("fma", "mad", "mix", "clamp")]
OF_FLOATS += [f"{name}(x, 3)" for name in ("ldexp", "pown", "rootn")]
OF_VECTORS = [f"native_{name}(x)" for name in FAST.split()] + ["half_exp(x)", "fma(x, y, x)"]
OF_VECTORS += [
    f"{name}(x, y)" for name in ("native_powr", "native_divide", "half_powr", "fast_distance", "cross")
]
OF_VECTORS += [
    "fast_normalize(x)",
    "fract(x + 2, &z)",
    "sincos(x, &z) + z",
    "modf(x, &z)",
    "nextafter(x, y)",
]
OF_VECTORS += [
    "shuffle(x, (uint4)(3, 1, 0, 2))",
    "select(x, y, isless(x, y))",
    "vload4(t, (__global float *)a)",
]
OF_VECTORS += [
    "(vstore_half4(x, 0, (half *)&z), vload_half4(0, (half *)&z))",
    "convert_float4_rtp(as_uint4(x))",
]
OF_INTEGERS = [f"{name}(x, y)" for name in ("add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate", "max")]
OF_INTEGERS += ["clz(x)", "popcount(x)", "mad_hi(x, y, x)", "mad_sat(x, y, x)", "bitselect(x, y, x + y)"]


def kernel(type, expressions, computed_as=None):
    own = computed_as or type
    lines = [f"b[{i} * 16 + t] = convert_{type}(({own})({each}));" for i, each in enumerate(expressions)]
    return f"""{"#pragma OPENCL EXTENSION cl_khr_fp16 : enable" if computed_as else ""}
    __kernel void k(__global const {type} *a, __global {type} *b) {{
        int t = get_global_id(0);
        {own} x = convert_{own}(a[t]), y = convert_{own}(a[16 + t]), z;
        {" ".join(lines)}
    }}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("type", "dtype", "expressions", "computed_as", "tolerance"),
    [
        ("float", "f4", OF_FLOATS, None, 1e-5),
        ("float4", "f4", OF_VECTORS, None, 2e-3),
        ("double", "f8", OF_FLOATS, None, 1e-12),
        ("float", "f4", OF_FLOATS, "half", 2e-3),
        ("short4", "i2", OF_INTEGERS, None, 0),
        ("ulong", "u8", OF_INTEGERS, None, 0),
    ],
    ids=["float", "float4", "double", "half", "short4", "ulong"],
)
def test_results_agree_with_a_driver(
    machine, opencl_device, type, dtype, expressions, computed_as, tolerance
):
    random = np.random.default_rng(3)
    if tolerance:
        values = random.uniform(0.05, 0.45, 128).astype("f2").astype(dtype)
    else:
        values = np.frombuffer(random.bytes(1024), dtype)[:128]
    arguments = values, np.zeros((len(expressions), 64 if type[-1] == "4" else 16), dtype)
    simulated = run(machine, kernel(type, expressions, computed_as), *arguments, block=16)
    assert not faults(simulated), simulated.findings
    live = run_live(machine, opencl_device, kernel(type, expressions), *arguments, block=16)
    ours, theirs = (
        np.frombuffer(each.reads[1], dtype).reshape(len(expressions), -1) for each in (simulated, live)
    )
    agree = np.isclose(ours, theirs, tolerance, tolerance / 10) if tolerance else ours == theirs
    assert not [each for each, row in zip(expressions, agree, strict=True) if not row.all()]
