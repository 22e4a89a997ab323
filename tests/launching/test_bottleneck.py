"""The counts come from the simulator. The times and peaks are an H200's, written in."""

import pytest
from msgspec.structs import replace

from inspector.hardware import catalogue
from inspector.launching.bottleneck import bottleneck_of, wastes
from inspector.model.device import Peak
from inspector.model.peaks import PEAKS
from inspector.report import bottleneck

FIGURES = {
    "memory_bandwidth": 4600,
    "l2_bandwidth": 7000,
    "shared_bandwidth": 33000,
    "single_precision": 66000,
    "global_atomics": 540,
    "contended_atomics": 1.4,
    "launch_latency": 2.6,
}
CARD = replace(catalogue.find("H200"), peaks=[Peak(n, v, PEAKS[n].unit) for n, v in FIGURES.items()])
SOURCE = """
#define I (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void saxpy(float *x, float *y) { y[I] += 2 * x[I]; }
__global__ void powers(float *x, float *y) {
    float v = x[I]; for (int k = 0; k < 512; ++k) v = v * v + .1f; y[I] = v; }
__global__ void total(float *x, float *y) { atomicAdd(y, x[I]); }
__global__ void banks(float *x, float *y) {
    __shared__ float s[256 * 32];
    s[threadIdx.x * 32] = x[I];
    y[I] = *(volatile float *)&s[threadIdx.x * 32];
}
"""
N = 4096
#: Each launch stands for one with this many times its blocks.
SCALE = 10_000


def judged(launch, kernel, microseconds, scale=SCALE, device=CARD):
    run = launch(
        SOURCE, "H200", kernel=kernel, grid=N // 256, block=256, args={"x": f"random:{N}", "y": f"0:{N}"}
    ).report
    fields = {
        name: getattr(run.work, name) * scale
        for name in run.work.__struct_fields__
        if name != "blocks_counted"
    }
    run = replace(run, work=replace(run.work, **fields), time_ns=microseconds * 1e3, cache="cold")
    return replace(run, bottleneck=bottleneck_of(run, device))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "microseconds", "scale", "limit", "words"),
    [
        ("saxpy", 120, SCALE, "memory", "4.10 TB/s, which is 89% of the measured peak"),
        ("powers", 700, SCALE, "arithmetic", "59.9 TFLOP/s"),
        ("total", 30_000, SCALE, "atomics", "The limit is atomics"),
        ("banks", 350, SCALE, "shared", "shared memory bandwidth"),
        ("saxpy", 3.2, 1, "launch", "an empty kernel takes 2.60 µs"),
        ("powers", 50, 1, "parallelism", "16 blocks of 256 threads cannot keep 132 multiprocessors busy"),
        ("saxpy", 1000, SCALE, "latency", "memory bandwidth is the busiest, at 11%"),
    ],
)
def test_the_busiest_resource_is_the_limit(launch, kernel, microseconds, scale, limit, words):
    found = judged(launch, kernel, microseconds, scale).bottleneck
    assert found.limit == limit
    assert words in found.sentence


def test_the_wasteful_lines_and_the_sample_are_named(launch):
    run = judged(launch, "banks", 350)
    assert {(each.line, each.kind, each.factor) for each in run.bottleneck.wastes} == {
        (8, "bank-conflicts", 32),
        (9, "bank-conflicts", 32),
    }
    assert "estimated from a sample of 16 of its 160,000 blocks" in bottleneck.rates(run, CARD)


def test_the_kernel_is_a_point_under_the_roofline(launch):
    roof, _, mark = bottleneck.roofline(judged(launch, "saxpy", 120), CARD).lines
    assert roof.points[0] == pytest.approx((66000 / 4600, 66000))
    assert mark.points[0] == pytest.approx((2 / 12, 2 * N * SCALE / 120e3))


def test_the_rating_stands_in_for_peaks_that_were_not_measured(launch):
    assert (
        "of the rated peak"
        in judged(launch, "saxpy", 120, device=replace(CARD, peaks=[])).bottleneck.sentence
    )


@pytest.mark.slow
def test_the_command_measures_the_peaks_that_it_needs(cli, opencl_device, tmp_path):
    (file := tmp_path / "k.cl").write_text("kernel void k(global float *y) { y[get_global_id(0)] += 1.5f; }")
    done = cli(
        "launch",
        file,
        "--device",
        opencl_device.id,
        "--arg=y=random:65536",
        "--limits",
        "--plot",
        tmp_path / "roof.svg",
    )
    assert "It moves" in done.out
    assert "Memory bandwidth" in done.out
    assert "This kernel" in (tmp_path / "roof.svg").read_text()


PRODUCT = """
template <int TILE, int PAD, bool TRANSPOSED>
__global__ void product(const float *a, const float *b, float *c, int n) {
    __shared__ float as[TILE][TILE], bs[TILE][TILE + PAD];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
    float dot = 0;
    for (int start = 0; start < n; start += TILE) {
        as[y][x] = a[row * n + start + x];
        (TRANSPOSED ? bs[x][y] : bs[y][x]) = b[(start + y) * n + col];
        __syncthreads();
        for (int k = 0; k < TILE; ++k)
            dot += as[y][k] * (TRANSPOSED ? bs[x][k] : bs[k][x]);
        __syncthreads();
    }
    c[row * n + col] = dot;
}
"""


@pytest.mark.parametrize(
    ("tile", "pad", "transposed", "wavefronts", "loads_conflict"),
    [
        (16, 0, "true", 36_864 + 4_608, True),
        (16, 0, "false", 12_288 + 1_024, False),
        (16, 1, "true", 12_288 + 1_536, False),
        (16, 2, "true", 12_288 + 1_024, False),
        (16, 4, "true", 12_288 + 1_536, False),
        (32, 0, "true", 69_632 + 8_448, True),
        (32, 0, "false", 12_288 + 512, False),
        (32, 1, "true", 12_288 + 512, False),
    ],
)
def test_loads_are_counted_as_ptxas_merges_them(launch, tile, pad, transposed, wavefronts, loads_conflict):
    """The wavefronts of the loads and of the stores are Nsight Compute's, on an H200."""
    kernel, grid = f"product<{tile}, {pad}, {transposed}>", (64 // tile, 64 // tile)
    run = launch(PRODUCT, "H200", kernel=kernel, grid=grid, block=(tile, tile), args={"n": 64}).report
    assert run.work.shared_bytes == pytest.approx(128 * wavefronts)
    listed = {each.line for each in wastes(run.traffic, run.work) if each.kind == "bank-conflicts"}
    assert (12 in listed) == loads_conflict
