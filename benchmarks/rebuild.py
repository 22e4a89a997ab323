"""A rebuild after an edit, analysis included, against `nvcc -cubin -Xptxas -v` on the same text.

    python benchmarks/rebuild.py

Each edit changes a constant in the kernel, so no cache of whole results can serve it. The two take turns, and
the figures are medians of wall-clock time.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from inspector.api.inspection import inspect
from inspector.devices.resolve import resolve_device
from inspector.frontend.sources import source_from_text
from inspector.model.build import BuildSettings
from inspector.model.launch import LaunchShape
from inspector.worker.local import LocalMachine

TARGET = "sm_86"
GOAL = 6

SMALL = """
__global__ void block_sum(const float *values, float *total, int count)
{
    __shared__ float partial[256];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    partial[threadIdx.x] = i < count ? values[i] * EDIT : 0.0f;
    __syncthreads();
    for (int step = blockDim.x / 2; step > 0; step /= 2) {
        if (threadIdx.x < step)
            partial[threadIdx.x] += partial[threadIdx.x + step];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        atomicAdd(total, partial[0]);
}
"""
HEAVY = """
#include <cooperative_groups.h>
#include <cuda/atomic>

namespace cg = cooperative_groups;

__global__ void tile_sum(const int *values, int *total, int count)
{
    auto tile = cg::tiled_partition<32>(cg::this_thread_block());
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int sum = i < count ? values[i] * EDIT : 0;
    for (int step = 16; step > 0; step /= 2)
        sum += tile.shfl_down(sum, step);
    if (tile.thread_rank() == 0)
        cuda::atomic_ref<int, cuda::thread_scope_device>(*total).fetch_add(sum, cuda::memory_order_relaxed);
}
"""
# The worst case found: loading the precompiled header takes most of the rebuild.
HEAVIER = """
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>

namespace cg = cooperative_groups;

__global__ void tile_sum(const int *values, int *total, int count)
{
    auto tile = cg::tiled_partition<32>(cg::this_thread_block());
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int sum = cg::reduce(tile, i < count ? values[i] * EDIT : 0, cg::plus<int>());
    if (tile.thread_rank() == 0)
        cuda::atomic_ref<int, cuda::thread_scope_device>(*total).fetch_add(sum, cuda::memory_order_relaxed);
}
"""
PROGRAM = """
#include <iostream>
#include <cub/block/block_reduce.cuh>
#include <thrust/device_vector.h>

template <typename T, int Threads>
__global__ void row_sum(const T *rows, T *sums)
{
    using Reduce = cub::BlockReduce<T, Threads>;
    __shared__ typename Reduce::TempStorage storage;
    T sum = Reduce(storage).Sum(rows[blockIdx.x * Threads + threadIdx.x] * EDIT);
    if (threadIdx.x == 0)
        sums[blockIdx.x] = sum;
}

int main()
{
    thrust::device_vector<float> rows(64 * 256, 1.0f), sums(64);
    row_sum<float, 256><<<64, 256>>>(rows.data().get(), sums.data().get());
    std::cout << sums[0] << '\\n';
}
"""
SOURCES = {
    "small kernel": SMALL,
    "atomics and groups": HEAVY,
    "the same with cg::reduce": HEAVIER,
    "Thrust and CUB program": PROGRAM,
}


def measure(machine: LocalMachine, template: str, path: Path, edits: int) -> tuple[float, float, float]:
    """Seconds: our first build, our rebuild, and nvcc's."""
    device = resolve_device(TARGET, machine)
    settings = BuildSettings(compiler="nvrtc", shape=LaunchShape(block=(256, 1, 1)))
    ours, theirs = [], []
    for edit in range(edits + 1):
        text = template.replace("EDIT", str(edit + 3))
        path.write_text(text)
        start = time.perf_counter()
        built = inspect(source_from_text(str(path), text), device, machine, settings)
        ours.append(time.perf_counter() - start)
        if not (built.kernels and built.kernels[0].registers and built.kernels[0].launch):
            raise SystemExit(f"The build gave no figures:\n{built.log}")
        command = [
            "nvcc",
            "-cubin",
            f"-arch={TARGET}",
            "-Xptxas",
            "-v",
            path,
            "-o",
            path.with_suffix(".cubin"),
        ]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        theirs.append(time.perf_counter() - start)
    return ours[0], statistics.median(ours[1:]), statistics.median(theirs[1:])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--edits", type=int, default=7)
    edits = parser.parse_args().edits
    if not shutil.which("nvcc"):
        raise SystemExit("This benchmark needs nvcc on the PATH.")
    ratios = []
    print(f"{'':26}{'first build':>13}{'rebuild':>11}{'nvcc':>11}{'ratio':>8}")
    with LocalMachine() as machine, tempfile.TemporaryDirectory() as folder:
        for name, template in SOURCES.items():
            first, ours, theirs = measure(machine, template, Path(folder, "kernel.cu"), edits)
            ratios.append(theirs / ours)
            print(
                f"{name:26}{first * 1e3:10.0f} ms{ours * 1e3:8.0f} ms{theirs * 1e3:8.0f} ms{ratios[-1]:7.1f}×"
            )
    print(f"The goal is at least {GOAL}×.")
    raise SystemExit(min(ratios) < GOAL)


if __name__ == "__main__":
    main()
