"""Runs plans through every way of launching."""

import struct

import pytest

from inspector.model.plan import Buffer, Pointer, Start, Value
from inspector.worker.plans import program_for, run_plan

CUDA = r"""
#include <cooperative_groups.h>
struct Pair { int a, b; };
__device__ int launches;
extern "C" __global__ void add(int *out, char small, Pair pair) {
    out[blockIdx.x * blockDim.x + threadIdx.x] += small + pair.a * pair.b;
}
extern "C" __global__ void greet() { printf("hello %d\n", ++launches); }
extern "C" __global__ void answer(volatile int *words) {
    for (long long end = clock64() + 2000000000; !words[0] && clock64() < end;);
    words[1] = words[0] + 1;
}
extern "C" __global__ void spread(int *out) { extern __shared__ int s[]; s[20000] = 7; out[0] = s[20000]; }
extern "C" __global__ void together(int *out) {
    atomicAdd(out, 1);
    cooperative_groups::this_grid().sync();
    if (blockIdx.x == 0) out[1] = out[0];
}
extern "C" __global__ void misaligned(int *out) { *(volatile int *)((char *)out + 1) = 1; }
template <int N> __global__ void constant(int *out) { *out = N; }
"""
OPENCL = r"""
typedef struct { int a, b; } Pair;
kernel void add(global int *out, char small, Pair pair) { out[get_global_id(0)] += small + pair.a * pair.b; }
kernel void greet() { printf("hello %d\n", 1); }
kernel void answer(volatile global int *words) {
    for (long spins = 0; !words[0] && spins < 4000000000L; spins++);
    words[1] = words[0] + 1;
}
kernel void spread(global int *out, local int *s) { s[9] = 7; out[0] = s[9] * get_work_dim(); }
"""
ONE = (1, 1, 1)
OUT = Pointer("out")
BUFFERS = [Buffer("out", 16, struct.pack("i", 100))]
ADD = Start("add", (2, 1, 1), (2, 1, 1), [OUT, Value(b"\x01"), Value(struct.pack("ii", 2, 3))])


def gpu(name):
    return pytest.param(name, marks=pytest.mark.gpu)


@pytest.fixture
def run(request, machine, monkeypatch):
    layer = request.param
    if layer == "pycuda":
        pytest.importorskip("pycuda")
    fixture = {"pocl": "opencl_device", "nvidia-opencl": "nvidia_opencl_device"}.get(layer, "cuda_device")
    device = request.getfixturevalue(fixture)
    if device.api == "cuda":
        monkeypatch.setenv("INSPECTOR_CUDA_LAYER", layer)

    def run(*steps, buffers=BUFFERS, text=None, layer=layer, **keeping):
        cuda = device.api == "cuda"
        # A plan that repeats its launches goes through cuda-bindings where its program has variables.
        greets = any("greet" in repr(step) for step in steps)
        source = CUDA if greets else CUDA.replace("__device__ int launches;", "").replace("++launches", "1")
        names = ["constant<5>"] if cuda and not text else []
        program = program_for(device, "plans", text or (source if cuda else OPENCL), instantiate=names)
        result = run_plan(machine, device, program, buffers, steps, **keeping)
        assert result.layer == (layer if cuda else "pyopencl")
        assert result.built or text, result.log
        return result

    return run


def through(*layers):
    return pytest.mark.parametrize("run", layers, indirect=True)


EVERY_LAYER = through("pocl", gpu("nvidia-opencl"), gpu("pycuda"), gpu("cuda-bindings"))
CUDA_LAYERS = through(gpu("pycuda"), gpu("cuda-bindings"))


def integers(data):
    return list(memoryview(data).cast("i"))
