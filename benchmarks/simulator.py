"""The simulator's speed with every check on, beside Oclgrind with its race and uninitialised-value checks.

    python benchmarks/simulator.py [product] [loop] [lock] [f5] [scale]

Whole commands are timed by the wall clock, start-up included, as the best of a few runs. Oclgrind runs the
same algorithm in OpenCL at a smaller size, so the two are compared by their rates. It needs Debian's
`oclgrind`, and nvcc.
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import inspector
from inspector.frontend.sources import source_from_text

CARD = "RTX 3060"
PRODUCT = """
KERNEL void product(GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *c, int n)
{
    SHARED float left[16][16], right[16][16];
    int x = BLOCK(0, x) * 16 + THREAD(0, x), y = BLOCK(1, y) * 16 + THREAD(1, y);
    float sum = 0;
    for (int tile = 0; tile < n; tile += 16) {
        left[THREAD(1, y)][THREAD(0, x)] = a[y * n + tile + THREAD(0, x)];
        right[THREAD(1, y)][THREAD(0, x)] = b[(tile + THREAD(1, y)) * n + x];
        BARRIER;
        for (int k = 0; k < 16; k++)
            sum += left[THREAD(1, y)][k] * right[k][THREAD(0, x)];
        BARRIER;
    }
    c[y * n + x] = sum;
}
"""
LOOP = """
KERNEL void loop(GLOBAL unsigned *out, int n)
{
    unsigned x = 1;
    for (int i = 0; i < n; i++)
        x = (x ^ x >> 7) * 1664525u + i;
    out[0] = x;
}
"""
LOCK = """
__global__ void add(int *lock, int *total)
{
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    *total += 1;
    __threadfence();
    atomicExch(lock, 0);
}
"""
SUM = """
__global__ void sum(const float *values, float *total)
{
    __shared__ float partial[256];
    partial[threadIdx.x] = values[blockIdx.x * 256 + threadIdx.x] * EDIT;
    for (int step = 128; step > 0; step /= 2) {
        if (threadIdx.x < step)
            partial[threadIdx.x] += partial[threadIdx.x + step];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        atomicAdd(total, partial[0]);
}
"""
SAXPY = """
__global__ void saxpy(float a, const float *x, float *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}
"""
CUDA = """#define KERNEL __global__
#define GLOBAL
#define SHARED __shared__
#define BARRIER __syncthreads()
#define THREAD(axis, name) threadIdx.name
#define BLOCK(axis, name) blockIdx.name
"""
OPENCL = """#define KERNEL kernel
#define GLOBAL global
#define SHARED local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD(axis, name) (int)get_local_id(axis)
#define BLOCK(axis, name) (int)get_group_id(axis)
"""


def seconds(command, folder, repeats=3):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - started)
    return min(times)


def launch_command(folder, text, *arguments):
    (folder / "k.cu").write_text(text)
    return [sys.executable, "-m", "inspector", "launch", "k.cu", "--device", CARD, *arguments]


def oclgrind(folder, text, kernel, *lines):
    (folder / "k.cl").write_text(OPENCL + text)
    (folder / "k.sim").write_text("\n".join(["k.cl", kernel, *lines, ""]))
    return seconds(["oclgrind-kernel", "--data-races", "--uninitialized", "k.sim"], folder, repeats=1)


def product(folder):
    buffers = [f"--arg={name}=random:{512 * 512}" for name in "abc"]
    ours = seconds(
        launch_command(folder, CUDA + PRODUCT, "--block=16,16", "--grid=32,32", "--arg=n=512", *buffers),
        folder,
    )
    theirs = oclgrind(
        folder,
        PRODUCT,
        "product",
        "128 128 1",
        "16 16 1",
        *[f"<size={128 * 128 * 4} fill=1>"] * 3,
        "<size=4> 128",
    )
    print(
        f"Tiled product: {ours:.2f} s for 512², Oclgrind {theirs:.1f} s for 128²: "
        f"{64 * theirs / ours:.0f}× its rate"
    )


def loop(folder):
    ours = seconds(
        launch_command(folder, CUDA + LOOP, "--block=1", "--arg=out=zeros:1", "--arg=n=30000000"), folder
    )
    theirs = oclgrind(folder, LOOP, "loop", "1 1 1", "1 1 1", "<size=4 fill=0>", "<size=4> 1000000")
    print(
        f"One thread: {ours:.2f} s for 30 million rounds, Oclgrind {theirs:.1f} s for one: "
        f"{30 * theirs / ours:.0f}×"
    )


def lock(folder):
    arguments = ["--grid=16", "--block=256", "--arg=total=zeros:1", "--expect=total=4096"]
    ours = seconds(launch_command(folder, LOCK, *arguments), folder)
    theirs = seconds(["nvcc", "-c", "-arch=sm_86", "k.cu"], folder)
    print(
        f"4,096 threads through a lock, 4 schedules: {ours:.2f} s, "
        f"nvcc -c {theirs:.2f} s: {ours / theirs:.2f}×"
    )


def f5(_):
    """After an edit, F5 builds with line information and then simulates."""
    rebuilds, launches = [], []
    with inspector.LocalMachine() as machine:
        device = inspector.resolve_device(CARD, machine)
        for edit in range(2, 23):
            source = source_from_text("k.cu", SUM.replace("EDIT", str(edit)))
            started = time.perf_counter()
            inspector.inspect(source, device, machine)
            built = time.perf_counter()
            result = inspector.launch(
                source, device, machine, grid=4, block=256, args={"values": "random:1024"}
            )
            launches.append(time.perf_counter() - built)
            rebuilds.append(built - started)
            assert result.findings[0].code == "data-race"
    rebuild, launch = (statistics.median(times[1:]) * 1000 for times in (rebuilds, launches))
    print(
        f"F5 to findings for 1,024 threads: {launch:.0f} ms, "
        f"a rebuild {rebuild:.0f} ms: {launch / rebuild:.1f}×"
    )


def peak_memory(command, folder):
    """Of the command and its workers together, with what they share counted once."""
    process, most = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            most = max(
                most, sum(p.memory_full_info().pss for p in (process, *process.children(recursive=True)))
            )
        time.sleep(0.005)
    return most / 1e6


def scale(folder):
    times = []
    for n in (1_000_000, 10_000_000):
        command = launch_command(
            folder, SAXPY, "--arg=a=2", f"--arg=x=random:{n}", f"--arg=y=ones:{n}", f"--arg=n={n}"
        )
        times.append(seconds(command, folder))
        allowed = 20 * 8 * n / 1e6 + 200
        print(
            f"saxpy, {n:,} threads: {times[-1]:.2f} s, "
            f"{peak_memory(command, folder):.0f} MB ({allowed:.0f} allowed)"
        )
    print(f"Ten times the threads: {times[1] / times[0]:.1f}× the time")


def main():
    parts = {part.__name__: part for part in (product, loop, lock, f5, scale)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="PART")
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().names or parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
