"""The operations and bytes of a launch, counted whole or from a sample."""

import struct

import numpy as np
import pytest
from msgspec.structs import replace

from inspector.buffers.fills import generate
from inspector.buffers.layouts import layout_of
from inspector.building.simulation import build_for_simulator
from inspector.hardware import catalogue
from inspector.model.buffers import Fill
from inspector.model.plan import Buffer, Pointer, Start, Value
from inspector.worker.plans import program_for
from inspector.worker.simulations import simulate

SOURCE = r"""
#define EACH(name) extern "C" __global__ void name(float *x, float *y, int n)
#define I (blockIdx.x * blockDim.x + threadIdx.x)
EACH(saxpy) { y[I] = 3 * x[I] + y[I]; }
EACH(stencil) { if (I > 0 && I < n - 1) y[I] = x[I - 1] + x[I] + x[I + 1]; }
EACH(strided) { if (I < n / 16) y[I] = x[16 * I]; }
EACH(total) { atomicAdd(y, x[I]); }
EACH(last) { if (I == n - 1) printf("%.9g", x[I]); else y[I] = x[I]; }
"""


@pytest.fixture(scope="module")
def run(machine):
    device = catalogue.find("RTX 3060")
    program = build_for_simulator(program_for(device, "work.cu", SOURCE), device, machine)

    def run(kernel, n, budget=None):
        start = Start(
            kernel, (n // 256, 1, 1), (256, 1, 1), [Pointer("x"), Pointer("y"), Value(struct.pack("i", n))]
        )
        buffers = [Buffer(name, 4 * n, fill=random(n)) for name in "xy"]
        return simulate(machine, replace(program.request(buffers, [start]), budget=budget))

    return run


def random(n):
    return Fill(layout=layout_of(np.dtype("f4")), items=n, pattern="random")


@pytest.mark.parametrize(
    ("kernel", "operations", "bytes_each"), [("saxpy", 2, 12), ("stencil", 2, 8), ("strided", 0, 2.25)]
)
def test_each_byte_counts_once_however_often_it_is_requested(run, kernel, operations, bytes_each):
    work = run(kernel, 4096).work
    assert (work.blocks, work.blocks_counted) == (16, 16)
    assert (work.single, work.memory_bytes) == pytest.approx((4096 * operations, 4096 * bytes_each), rel=0.01)


def test_atomics_on_one_address_are_counted(run):
    work = run("total", 4096).work
    assert (work.global_atomics, work.most_on_one_address, work.shared_atomics) == (4096, 4096, 0)


def test_a_sample_of_eight_gibibytes_is_scaled_up(run):
    result, n = run("saxpy", 1 << 30, budget=60), 1 << 30
    assert (result.checked, result.findings) == ("part", [])
    assert 0 < result.work.blocks_counted < n // 256 // 100
    assert (result.work.single, result.work.memory_bytes) == pytest.approx((2 * n, 12 * n), rel=0.01)


def test_the_sample_sees_the_buffers_real_contents(run):
    n = 1 << 28
    assert np.float32(run("last", n, budget=60).printed).tobytes() == generate(random(n), n - 1)
