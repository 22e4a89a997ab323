"""Verdicts against real launches, on both sides of each limit."""

import pytest

from inspector.api.build import compile_source
from inspector.fit.verdict import judge
from inspector.frontend.sources import source_from_text
from inspector.hardware import architectures
from inspector.model.build import BuildSettings
from inspector.model.launch import LaunchShape
from inspector.model.plan import Buffer, CountResident, Local, Pointer, Read, Start, Value
from inspector.worker.plans import run_plan

pytestmark = pytest.mark.gpu

HUNGRY = """
    float v[160];
    _Pragma("unroll") for (int i = 0; i < 160; ++i) v[i] = p[i];
    for (int s = 0; s < (int)p[200]; ++s)
        _Pragma("unroll") for (int i = 0; i < 160; ++i) v[i] = v[i] * v[(i + 1) % 160] + 1;
    _Pragma("unroll") for (int i = 0; i < 160; ++i) p[i] = v[i];
"""
ONE = (1, 1, 1)


class Bench:
    def __init__(self, machine, device, text, options=()):
        self.machine, self.device = machine, device
        source = source_from_text("k.cu" if device.api == "cuda" else "k.cl", text)
        self.compilation = compile_source(source, device, machine, BuildSettings(options=list(options)))
        assert self.compilation.build.ok, self.compilation.build.log
        (self.kernel,) = self.compilation.build.kernels
        self.symbol = self.kernel.symbol or self.kernel.name

    def run(self, *steps):
        return run_plan(
            self.machine, self.device, self.compilation.job, [Buffer("p", 4096)], [*steps, Read("p")]
        )

    def agree(self, block=(32, 1, 1), grid=ONE, dynamic=0, opt_in=False, extra=()):
        """Whether it launched, which the verdict must have foretold."""
        shape = LaunchShape(block=block, grid=grid, dynamic_shared=dynamic, shared_opt_in=opt_in)
        launch, _ = judge(self.kernel, self.device, shape, "")
        cuda = self.device.api == "cuda"
        arguments = [Pointer("p"), *extra, *([Local(dynamic)] if dynamic and not cuda else [])]
        error = self.run(Start(self.symbol, grid, block, arguments, dynamic * cuda, opt_in)).error
        assert launch.fits == (error is None), (shape, self.kernel, error)
        return launch.fits


@pytest.mark.parametrize("cap", [64, 65, 72, 82, 104, 137])
def test_registers(machine, cuda_device, cap):
    bench = Bench(
        machine, cuda_device, f"__global__ void k(float *p) {{ {HUNGRY} }}", [f"-maxrregcount={cap}"]
    )
    largest = bench.kernel.max_block_threads
    assert bench.agree((largest, 1, 1))
    assert not bench.agree((largest + 1, 1, 1))
    sizes = [size for size in (1, 33, 96, 200, 256, 384) if size <= largest]
    counted = bench.run(*(CountResident(bench.symbol, size, 5000) for size in sizes))
    shapes = [LaunchShape(block=(size, 1, 1), dynamic_shared=5000) for size in sizes]
    assert counted.resident == [
        judge(bench.kernel, cuda_device, shape, "")[0].blocks_per_sm for shape in shapes
    ]
    drivers = counted.attributes[bench.symbol]
    assert (drivers.registers, drivers.stack, drivers.max_block_threads) == (
        bench.kernel.registers,
        bench.kernel.stack,
        largest,
    )


def test_dimensions_and_bounds(machine, cuda_device):
    bench = Bench(machine, cuda_device, "__global__ void k(float *p) {}")
    blocks = [(1024, 1, 1), (1025, 1, 1), (32, 32, 1), (32, 33, 1), (1, 1, 64), (1, 1, 65)]
    assert [bench.agree(block) for block in blocks] == [True, False] * 3
    grids = [(1, 65535, 1), (1, 65536, 1), (1, 1, 65535), (1, 1, 65536), (1 << 20, 1, 1), (1 << 31, 1, 1)]
    assert [bench.agree(grid=grid) for grid in grids] == [True, False] * 3
    bounded = Bench(machine, cuda_device, "__global__ void __launch_bounds__(100) k(float *p) {}")
    assert [bounded.agree((threads, 1, 1)) for threads in (100, 101)] == [True, False]


@pytest.mark.parametrize("static", [256, 1001])
def test_shared_memory(machine, cuda_device, static):
    body = f"extern __shared__ int4 d[]; __shared__ char s[{static}]; s[threadIdx.x] = *p; __syncthreads();"
    bench = Bench(machine, cuda_device, f"__global__ void k(float *p) {{ {body} p[1] = s[3] + d[0].x; }}")
    limits = architectures.of(cuda_device)
    for opt_in, limit in ((False, limits.shared_per_block), (True, limits.shared_per_block_opt_in)):
        room = limit - bench.kernel.shared
        assert [bench.agree(dynamic=size, opt_in=opt_in) for size in (room, room + 1)] == [True, False]


def test_barriers_limit_occupancy(machine, cuda_device):
    bench = Bench(machine, cuda_device, '__global__ void k(float *p) { asm volatile("bar.sync 9;"); }')
    launch, _ = judge(bench.kernel, cuda_device, LaunchShape(block=(32, 1, 1)), "")
    assert bench.run(CountResident(bench.symbol, 32)).resident == [launch.blocks_per_sm]


@pytest.mark.parametrize(("size", "fits"), [(4096, True), (600_000, False)])
def test_stack(machine, cuda_device, size, fits):
    body = f"volatile char a[{size}]; a[(int)p[0]] = 1; p[1] = a[(int)p[2]];"
    assert Bench(machine, cuda_device, f"__global__ void k(float *p) {{ {body} }}").agree() == fits


def test_the_most_parameters_and_constants_launch_and_more_do_not_build(machine, cuda_device):
    def text(parameters, constants):
        return (
            f"struct Big {{ char c[{parameters - 8}]; }}; __constant__ char t[{constants}];"
            "__global__ void k(float *p, const __grid_constant__ Big b) { *p = t[b.c[threadIdx.x]]; }"
        )

    most = architectures.of(cuda_device).parameter_bytes
    bench = Bench(machine, cuda_device, text(most, 65536))
    assert (bench.kernel.parameter_bytes, bench.kernel.constant) == (most, 65536)
    assert bench.agree(extra=[Value(bytes(most - 8))])
    for beyond in (text(most + 1, 4), text(16, 65537)):
        assert compile_source(source_from_text("k.cu", beyond), cuda_device, machine).build.ok is False


@pytest.mark.parametrize("cap", [64, 82])
def test_opencl_registers(machine, nvidia_opencl_device, cap):
    text = f"kernel void k(global float *p) {{ {HUNGRY} }}"
    bench = Bench(machine, nvidia_opencl_device, text, [f"-cl-nv-maxrregcount={cap}"])
    largest = bench.kernel.max_block_threads
    assert largest > 256
    assert [bench.agree((threads, 1, 1)) for threads in (largest, largest + 1)] == [True, False]


@pytest.mark.parametrize("own", ["", "local float s[64]; s[get_local_id(0)] = *p; barrier(1); *d = s[3];"])
def test_opencl_local_arguments(machine, nvidia_opencl_device, own):
    text = f"kernel void k(global float *p, local float *d) {{ {own} p[1] = d[1]; }}"
    bench = Bench(machine, nvidia_opencl_device, text)
    room = nvidia_opencl_device.shared_per_block - (bench.kernel.shared or 4)
    assert [bench.agree(dynamic=size) for size in (room, room + 4)] == [True, False]
