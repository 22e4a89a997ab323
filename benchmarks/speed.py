"""Times, real sizes, peaks and tuning on an NVIDIA GPU, each beside CuPy in the same run.

    python benchmarks/speed.py [times] [sizes] [peaks] [tuning]

times   `launch --json` beside nvbench's method in CuPy: fill the L2, block the stream with a waiting kernel,
        queue event, kernel and event, unblock, and take the median of 200.
sizes   A whole `launch` of a saxpy on two buffers of 4 GiB, checked, beside a script that fills, runs,
        summarises and times the same. Each is run twice, so that both have their caches. Memory is the peak
        of the processes' own pages together (PSS), sampled every 20 ms, and then that of the largest process.
peaks   `peaks --json` beside `cudaMemcpy` on the device, and beside cores × 2 × clock.
tuning  `tune` on tests/faults/gemm.cu beside building, checking and timing each candidate in turn, seven runs
        each, as Kernel Tuner does. Both winners are then timed by the method of `times`.
"""

import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cupy
import numpy as np
import psutil

ROOT = Path(__file__).resolve().parent.parent
SAXPY = """
extern "C" __global__ void empty() {}
extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
"""
BLOCKER = """
extern "C" __global__ void wait(volatile int *go) {
    for (long long end = clock64() + 200000000; !*go && clock64() < end;);
}
"""
SCRIPT = """
import statistics, sys, cupy, numpy
n = 1 << 30
saxpy = cupy.RawKernel(open(sys.argv[1]).read(), "saxpy")
x, first = (cupy.random.default_rng(seed).random(n, "f4") for seed in (1, 2))
y, times = first.copy(), []
for run in range(11):
    y[...] = first
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    start.record(); saxpy((n // 256,), (256,), (numpy.int32(n), numpy.float32(2), x, y)); end.record()
    end.synchronize(); times.append(cupy.cuda.get_elapsed_time(start, end))
print(statistics.median(times[1:]), int((y != first).sum()))
for each in (x, y):
    print(each.min(), each.max(), each.sum(dtype="f8"), each[:16])
"""
SIDE = 2048
SPACE = {"BM": (32, 64, 128), "BN": (32, 64, 128), "BK": (4, 8, 16), "TM": (2, 4, 8), "TN": (2, 4, 8)}
THREADS = "(BM/TM)*(BN/TN)"


def command(*arguments):
    return [sys.executable, "-m", "inspector", *map(str, arguments)]


def inspector(*arguments):
    done = subprocess.run(command(*arguments, "--json"), capture_output=True, check=False, cwd=ROOT)
    assert done.stdout, done.stderr.decode()
    return json.loads(done.stdout)


def cold_time(launch, runs=200):
    """In nanoseconds."""
    blocker, pinned = cupy.RawKernel(BLOCKER, "wait"), cupy.cuda.alloc_pinned_memory(4)
    go, cache = np.frombuffer(pinned, "i4", 1), cupy.empty(cupy.cuda.Device().attributes["L2CacheSize"], "u1")
    samples = []
    launch()
    for _ in range(runs):
        cache.data.memset_async(0, cache.size)
        cupy.cuda.runtime.deviceSynchronize()
        go[0] = 0
        blocker((1,), (1,), (np.uint64(pinned.ptr),))
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        launch()
        end.record()
        go[0] = 1
        end.synchronize()
        samples.append(cupy.cuda.get_elapsed_time(start, end) * 1e6)
    return statistics.median(samples)


def saxpy_arguments(n):
    return [
        "--kernel=saxpy",
        "--block=256",
        *(f"--arg={each}" for each in (f"n={n}", "a=2", f"x=random:{n}", f"y=random:{n}")),
    ]


def times(file):
    module = cupy.RawModule(code=SAXPY)
    empty, saxpy = module.get_function("empty"), module.get_function("saxpy")
    for n in (0, 1 << 16, 1 << 22, 1 << 27):
        arguments = saxpy_arguments(n) if n else ["--kernel=empty", "--block=1"]
        ours = inspector("launch", file, *arguments, "--no-check")["time_ns"]
        values = (np.int32(n), np.float32(2), cupy.random.random(n, "f4"), cupy.random.random(n, "f4"))
        peer = cold_time(lambda: saxpy((n // 256,), (256,), values) if n else empty((1,), (1,), ()))  # noqa: B023
        print(
            f"{f'saxpy of {n:,}' if n else 'empty'}: {ours / 1e3:.2f} µs beside {peer / 1e3:.2f}, "
            f"{ours / peer:.3f}×"
        )


def watched(arguments):
    """Its seconds, the peak MB of all its processes and of the largest, and what it printed."""
    began, together, largest = time.perf_counter(), 0, 0
    with psutil.Popen(arguments, stdout=subprocess.PIPE, cwd=ROOT) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                sizes = [each.memory_full_info().pss for each in [process, *process.children(recursive=True)]]
                together, largest = max(together, sum(sizes)), max(largest, *sizes)
            time.sleep(0.02)
        return time.perf_counter() - began, together / 1e6, largest / 1e6, process.stdout.read().decode()


def sizes(file):
    jobs = {
        "launch": command("launch", file, *saxpy_arguments(1 << 30)),
        "CuPy": [sys.executable, "-c", SCRIPT, file],
    }
    seconds = {}
    for name, arguments in jobs.items():
        _, together, largest, printed = watched(arguments)
        began = time.perf_counter()
        subprocess.run(arguments, capture_output=True, check=True, cwd=ROOT)
        seconds[name] = time.perf_counter() - began
        print(
            f"{printed}{name}: {seconds[name]:.2f} s, {together:.0f} MB in all, {largest:.0f} MB in one "
            "process"
        )
    print(f"8 GiB: {seconds['launch'] / seconds['CuPy']:.2f}× the time")


def peaks(_):
    report = inspector("peaks")
    ours = {each["name"]: each["value"] for each in report["peaks"]}
    source, target = cupy.random.random(1 << 29, "f4"), cupy.empty(1 << 29, "f4")
    copy = (
        2
        * source.nbytes
        / cold_time(lambda: target.data.copy_from_device_async(source.data, source.nbytes), 20)
    )
    attributes = cupy.cuda.Device().attributes
    rated = attributes["MultiProcessorCount"] * 128 * 2 * attributes["ClockRate"] / 1e6
    print(ours, [(each["size"] >> 10, each["bandwidth"]) for each in report["curve"]])
    print(
        f"memory: {ours['memory_bandwidth']:.0f} GB/s beside {copy:.0f}, "
        f"{ours['memory_bandwidth'] / copy:.0%}"
    )
    print(
        f"single: {ours['single_precision']:.0f} GFLOP/s of {rated:.0f}, "
        f"{ours['single_precision'] / rated:.1%}"
    )


def tuning(_):
    file = ROOT / "tests" / "faults" / "gemm.cu"
    a, b, c = (cupy.random.random(SIDE * SIDE, "f4") for _ in range(3))

    def built(bm, bn, bk, tm, tn):
        name = f"gemm<{bm}, {bn}, {bk}, {tm}, {tn}>"
        kernel = cupy.RawModule(code=file.read_text(), name_expressions=[name]).get_function(name)
        shape = (SIDE // bn, SIDE // bm), (bm // tm * (bn // tn),)
        return lambda: kernel(*shape, (a, b, c, *[np.int32(SIDE)] * 3))

    began = time.perf_counter()
    report = inspector(
        "tune",
        file,
        *(f"--param={name}={','.join(map(str, values))}" for name, values in SPACE.items()),
        f"--where=64 <= {THREADS} <= 1024",
        "--kernel=gemm<BM, BN, BK, TM, TN>",
        f"--block={THREADS}",
        "--grid=N/BN,M/BM",
        *(f"--arg={side}={SIDE}" for side in "MNK"),
        *(
            f"--arg={name}={fill}:{SIDE}x{SIDE}"
            for name, fill in zip("ABC", ("random", "random", "zeros"), strict=True)
        ),
        "--afresh",
    )
    ours = time.perf_counter() - began
    print(f"tune: {len(report['trials'])} candidates in {ours:.1f} s, {report['best']}", flush=True)
    began, found, expected = time.perf_counter(), {}, None
    for values in itertools.product(*SPACE.values()):
        if 64 <= values[0] // values[3] * (values[1] // values[4]) <= 1024:
            launch = built(*values)
            c.fill(0)
            launch()
            expected = c.copy() if expected is None else expected
            assert cupy.allclose(c, expected, 1e-5)
            events = [cupy.cuda.Event() for _ in range(8)]
            for event in events[:-1]:
                event.record()
                launch()
            events[-1].record()
            events[-1].synchronize()
            found[values] = statistics.fmean(
                itertools.starmap(cupy.cuda.get_elapsed_time, itertools.pairwise(events))
            )
    peer, best = time.perf_counter() - began, min(found, key=found.get)
    first, second = (cold_time(built(*values), 50) for values in (report["best"].values(), best))
    print(f"in turn: {len(found)} candidates in {peer:.1f} s, {best}")
    print(
        f"tuning: {ours / peer:.2f}× the time, and a winner of {first / 1e3:.0f} µs beside {second / 1e3:.0f}"
    )


with tempfile.TemporaryDirectory() as folder:
    # Neither side finds an earlier run's builds.
    os.environ |= {"INSPECTOR_HOME": folder, "CUPY_CACHE_DIR": folder}
    (source_file := Path(folder, "saxpy.cu")).write_text(SAXPY)
    for part in sys.argv[1:] or ["times", "peaks", "sizes", "tuning"]:
        {"times": times, "sizes": sizes, "peaks": peaks, "tuning": tuning}[part](str(source_file))
