"""Our own OpenCL functions, against a real driver where PoCL has them and against NumPy where it has not."""

import itertools

import numpy as np
import pytest

from inspector.model.plan import Image, Sampler
from tests.simulator.opencl import faults, ints, run, run_live

RANDOM = np.random.default_rng(14)
CL2, CL3 = ["-cl-std=CL2.0"], ["-cl-std=CL3.0"]


def both(machine, device, text, *arguments, **launch):
    simulated = run(machine, text, *arguments, device=device, **launch)
    assert not faults(simulated), simulated.findings
    return simulated, run_live(machine, device, text, *arguments, **launch)


@pytest.mark.slow
def test_work_item_functions(machine, opencl_device):
    text = """__kernel void k(__global uint *a) {
        a += 32 * get_global_linear_id();
        *a++ = get_work_dim(), *a++ = get_local_linear_id();
        for (uint d = 0; d < 3; d++) {
            *a++ = get_global_id(d), *a++ = get_global_size(d), *a++ = get_global_offset(d);
            *a++ = get_local_id(d), *a++ = get_local_size(d);
            *a++ = get_group_id(d), *a++ = get_num_groups(d);
        }
    }"""
    for grid, block in (((2, 3, 2), (3, 2, 2)), ((2, 1), (5, 3)), (3, 7)):
        simulated, live = both(
            machine, opencl_device, text, ints(32 * 144), grid=grid, block=block, options=CL3
        )
        assert simulated.reads == live.reads


@pytest.mark.slow
def test_atomics_of_both_generations(machine, opencl_device):
    text = """#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
    #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
    __kernel void k(__global long *a, __global atomic_int *b, __global atomic_ulong *c, __global uint *d) {
        __local atomic_uint here;
        int t = get_global_id(0);
        if (!get_local_id(0)) atomic_init(&here, 5);
        work_group_barrier(CLK_LOCAL_MEM_FENCE);
        atom_add(a, (long)t << 33), atom_sub(a + 1, t), atom_min(a + 2, -t), atom_inc(a + 3), atom_dec(a + 4);
        atomic_max(d, (uint)-t), atomic_dec(d + 1), atomic_xor(d + 2, t * t), atomic_cmpxchg(d + 3, 0, 9);
        atomic_fetch_min(b, 7 - t);
        atomic_fetch_sub_explicit(b + 1, t, memory_order_relaxed);
        atomic_fetch_or_explicit(c, 1ul << t % 60, memory_order_acq_rel, memory_scope_device);
        int seen = atomic_load_explicit(b + 2, memory_order_acquire, memory_scope_device);
        while (!atomic_compare_exchange_weak(b + 2, &seen, seen + t));
        atomic_fetch_add_explicit(&here, 2, memory_order_relaxed, memory_scope_work_group);
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_store(b + 3, atomic_load(&here));
    }"""
    arguments = np.zeros(5, "i8"), ints(4), np.zeros(1, "u8"), ints(4)
    simulated, live = both(machine, opencl_device, text, *arguments, grid=2, block=40, options=CL3)
    assert simulated.reads == live.reads


@pytest.mark.slow
def test_printf(machine, opencl_device):
    text = r"""__kernel void k(__global float *a) {
        printf("%d %s %5.2f %c %lx 100%%\n", -3, "text, (more)", a[0], 'x', 1ul << 40);
        printf("%v4hhd|%.1v2hlf|%v3hu|%v2ld\n",
               (char4)(1, -2, 3, 4), (float2)(a[0], 2), (ushort3)(65535), (long2)(-1));
        printf("plain\n");
    }"""
    simulated, live = both(machine, opencl_device, text, np.array([1.25], "f4"), block=1)
    assert simulated.printed == live.printed
    assert simulated.printed.splitlines()[1] == "1,-2,3,4|1.2,2.0|65535,65535,65535|-1,-1"


def test_asynchronous_copies(machine, opencl_device):
    text = """__kernel void k(__global const uchar3 *a, __global uchar3 *b,
                               __global const double *c, __global double *d) {
        __local uchar3 s[50];
        __local double t[20];
        event_t e[2] = {async_work_group_strided_copy(s, a, 50, 2, 0), async_work_group_copy(t, c, 20, 0)};
        wait_group_events(2, e);
        event_t out = async_work_group_copy(b, s, 50, 0);
        async_work_group_strided_copy(d, t, 20, 3, out);
        wait_group_events(1, &out);
    }"""
    arguments = RANDOM.integers(0, 255, 400, "u1"), np.zeros(200, "u1"), RANDOM.random(20), np.zeros(60)
    simulated, live = both(machine, opencl_device, text, *arguments, block=7)
    assert simulated.reads == live.reads


def image(pixels, sides, kind="texture", **more):
    channels = pixels.size // np.prod(sides)
    described = Image(
        buffer="", sides=sides, channels=int(channels), channel_type=pixels.dtype.str[1:], kind=kind, **more
    )
    return pixels, described


@pytest.mark.slow
@pytest.mark.parametrize(
    ("type", "sides", "coordinates"), [("image2d_t", (5, 3), "b[t].xy"), ("image3d_t", (4, 3, 2), "b[t]")]
)
def test_every_way_of_sampling(machine, opencl_device, type, sides, coordinates):
    text = f"""__kernel void k(read_only {type} a, __global const float4 *b,
                                __global float4 *c, sampler_t d) {{
        int t = get_global_id(0);
        c[t] = read_imagef(a, d, {coordinates});
    }}"""
    pixels = RANDOM.random(4 * np.prod(sides), "f4")
    for mode, linear, normalized in itertools.product(
        ["clamp", "border", "wrap", "mirror"], *[[False, True]] * 2
    ):
        if mode in ("wrap", "mirror") and not normalized:
            continue
        at = (RANDOM.uniform(-1.5, 2.5, 256) * (1 if normalized else 3)).astype("f4")
        sampler = Sampler(address_mode=mode, linear_filter=linear, normalized_coordinates=normalized)
        simulated, live = both(
            machine, opencl_device, text, image(pixels, sides), at, np.zeros(256, "f4"), sampler
        )
        ours, theirs = (np.frombuffer(each.reads[2], "f4") for each in (simulated, live))
        np.testing.assert_allclose(ours, theirs, atol=1e-4, err_msg=str(sampler))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "normalized", "suffix"),
    [("u1", True, "f"), ("i2", True, "f"), ("f2", False, "f"), ("i1", False, "i"), ("u2", False, "ui")],
)
def test_each_type_of_channel(machine, opencl_device, dtype, normalized, suffix):
    text = f"""__constant sampler_t EDGE = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    __kernel void k(read_only image2d_t a, write_only image2d_t b) {{
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_image{suffix}(b, get_image_dim(b) - 1 - at,
                            2 * read_image{suffix}(a, EDGE, at + (int2)(1, -1)));
    }}"""
    pixels = RANDOM.integers(-30000, 30000, 4 * 24).astype(dtype)
    given = image(pixels, (6, 4), normalized_read=normalized)
    written = image(np.zeros_like(pixels), (6, 4), "surface", normalized_read=normalized)
    simulated, live = both(machine, opencl_device, text, given, written, block=(6, 4))
    assert simulated.reads == live.reads


def test_a_pixel_outside_the_image(machine):
    text = """__kernel void k(write_only image2d_t a) {
        write_imagef(a, (int2)(get_global_id(0), 1), 1.0f);
    }"""
    [finding] = run(machine, text, image(np.zeros(18, "f4"), (6, 3), "surface"), block=7).findings
    assert (finding.code, finding.line) == ("out-of-bounds", 2)
    assert finding.message == "Work-item 6 writes the pixel (6, 1), outside the image a of 6 × 3 pixels"


COLLECTIVES = """#pragma OPENCL EXTENSION cl_khr_subgroups : enable
ATTRIBUTE __kernel void k(__global const int *a, __global long *b) {
    int t = get_local_id(0), x = a[t];
    b += 6 * t;
    b[0] = GROUP(reduce_add)((long)x << 30), b[1] = GROUP(scan_inclusive_max)((float)x);
    b[2] = GROUP(scan_exclusive_add)(x), b[3] = GROUP(broadcast)(x, 2), b[4] = GROUP(any)(x > 95);
    b[5] = get_sub_group_size();
}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "group", "attribute", "size"),
    [
        ("RX 580", "sub", "", 64),
        ("gfx1030", "sub", "", 32),
        ("intel:dg2", "sub", "", 16),
        ("intel:dg2", "sub", "__attribute__((intel_reqd_sub_group_size(8)))", 8),
        ("RX 580", "work", "", 150),
    ],
)
def test_collective_functions(machine, device, group, attribute, size):
    values = RANDOM.integers(-100, 100, 150, "i4")
    options = [
        *(CL3 if "intel" in device else CL2),
        f"-DGROUP(f)={group}_group_##f",
        f"-DATTRIBUTE={attribute}",
    ]
    simulated = run(
        machine, COLLECTIVES, values, np.zeros(900, "i8"), device=device, block=150, options=options
    )
    assert not faults(simulated), simulated.findings
    got = np.frombuffer(simulated.reads[1], "i8").reshape(-1, 6)
    for first in range(0, 150, size):
        x, own = values[first : first + size].astype("i8"), got[first : first + size].T
        expected = [x.sum() << 30, np.maximum.accumulate(x), x.cumsum() - x, x[2], (x > 95).any()]
        for column, wanted in zip(own, [*expected, *([len(x)] if group == "sub" else [])], strict=False):
            assert (column == wanted).all()


def test_shuffles_and_ballots_in_a_branch(machine):
    text = """__kernel void k(__global int4 *a) {
        uint t = get_sub_group_local_id();
        int other = intel_sub_group_shuffle_xor((int)t, 3) + sub_group_shuffle((int)t, 5);
        if (t % 3 == 1)
            a[get_local_id(0)] = (int4)(other, sub_group_ballot(t < 9).x, sub_group_elect(),
                                        sub_group_non_uniform_scan_inclusive_add(t));
    }"""
    simulated = run(machine, text, ints(128), device="intel:dg2", block=32, options=CL3)
    assert not faults(simulated), simulated.findings
    active = range(1, 16, 3)
    expected = [
        [(t ^ 3) + 5, 0b10010010, t == 1, sum(range(1, t + 1, 3))] if t in active else [0] * 4
        for t in range(16)
    ]
    assert np.frombuffer(simulated.reads[0], "i4").reshape(-1, 4).tolist() == expected * 2


def test_generic_pointers_and_the_macros_of_the_device(machine):
    text = """void set(int *at, int value) { *at = value + (to_local(at) != 0) + ctz(8); }
    __kernel void k(__global int *a) {
        __local int here;
        set(&here, 10), set(a, here);
        float whole;
        a[1] = 4 * fract(2.25f, &whole) + whole;
    #if defined(__AMDGCN__) && defined(cl_khr_fp16) && !defined(__NVPTX__) && __OPENCL_VERSION__ == 200
        a[2] = vload2(0, (int *)a).y;
    #endif
    }"""
    assert np.frombuffer(run(machine, text, ints(3), block=1, options=CL2).reads[0], "i4").tolist() == [
        17,
        3,
        3,
    ]


def test_inline_ptx_on_an_nvidia_card(machine):
    text = (
        """__kernel void k(__global uint *a) { asm("mov.u32 %0, %%laneid;" : "=r"(a[get_local_id(0)])); }"""
    )
    assert (
        np.frombuffer(run(machine, text, ints(), device="GTX 970").reads[0], "i4").tolist()
        == [*range(32)] * 2
    )
