"""A warm rebuild through ssh beside the same rebuild here. The aim is at most 1.2 times the local time.

    python benchmarks/remote.py

It starts an OpenSSH server on the loopback address, so the figure is the cost of ssh and of the relay alone:
a real network adds its round trip for each request.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from inspector import LocalMachine, RemoteMachine, inspect, resolve_device
from inspector.frontend.sources import source_from_text
from tests.ssh_server import ssh_server

KERNELS = {
    "k.cu": "__global__ void k(float *p) { p[threadIdx.x] = sinf(p[threadIdx.x]) * %d; }",
    "k.cl": "kernel void k(global float *p) { p[get_global_id(0)] = sin(p[get_global_id(0)]) * %d; }",
}
WARM_UP, ROUNDS = 3, 25


def rebuild(machine, device, name):
    source = source_from_text(name, KERNELS[name] % (time.time_ns() % 10**9))
    started = time.perf_counter()
    assert inspect(source, device, machine).ok
    return time.perf_counter() - started


with tempfile.TemporaryDirectory() as folder, ssh_server(Path(folder)) as server:
    os.environ["PATH"] = f"{server.programs}{os.pathsep}{os.environ['PATH']}"
    with LocalMachine() as here, RemoteMachine("box", remote_command=server.inspector) as there:
        for name, api in (("k.cu", "cuda"), ("k.cl", "opencl")):
            sides = [(machine, resolve_device(None, machine, api)) for machine in (here, there)]
            rounds = [[rebuild(*side, name) for side in sides] for _ in range(WARM_UP + ROUNDS)]
            local, remote = (statistics.median(times) for times in zip(*rounds[WARM_UP:], strict=True))
            print(f"{name}: local {local * 1e3:.1f} ms, remote {remote * 1e3:.1f} ms, {remote / local:.2f}×")
