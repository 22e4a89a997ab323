"""The part of the self-test that needs no window: list, build, simulate, check and launch."""

import struct
import sys
from collections.abc import Iterator
from functools import partial

from inspector.api.inspection import inspect
from inspector.api.self_test.simulation import try_simulator
from inspector.api.self_test.steps import attempt, expect
from inspector.devices.listing import describe_problem, list_devices
from inspector.devices.resolve import resolve_device
from inspector.model.device import API_NAMES, Api, Device
from inspector.model.plan import Buffer, Pointer, Read, Start
from inspector.model.self_test import SelfTestStep
from inspector.model.source import Source
from inspector.model.units import counted, format_count
from inspector.worker.local import LocalMachine
from inspector.worker.machine import Machine
from inspector.worker.plans import program_for, run_plan

_BLOCKS, _THREADS = 8, 32
_SUM: dict[Api, str] = {
    "cuda": 'extern "C" __global__ void sum(int *total) { atomicAdd(total, blockIdx.x * 32 + threadIdx.x); }',
    "opencl": "kernel void sum(global int *total) { atomic_add(total, (int)get_global_id(0)); }",
}
#: Shows that the compiler finds its own headers.
_SUM_WITH_HEADERS = """#include <cuda/atomic>
__global__ void sum(cuda::atomic<int, cuda::thread_scope_device> *total) { total->fetch_add(threadIdx.x); }
"""
_RACE = "kernel void count(global int *total) { *total += get_global_id(0); }\n"


def try_core() -> Iterator[SelfTestStep]:
    devices: list[Device] = []
    with LocalMachine() as machine:
        yield attempt("List devices", partial(_list, machine, devices))
        if sys.platform == "darwin":
            yield SelfTestStep(name="Build CUDA", ok=None, detail="macOS has no CUDA")
        else:
            yield attempt("Build CUDA", partial(_build_with_headers, machine))
            yield try_simulator("cuda", machine)
        yield try_simulator("opencl", machine)
        yield attempt("Check code", partial(_check, machine))
        for device in devices:
            source = Source(
                name="sum.cu" if device.api == "cuda" else "sum.cl", api=device.api, text=_SUM[device.api]
            )
            yield attempt(f"Build for {device.id}", partial(_build, source, device, machine))
            yield attempt(f"Launch on {device.id}", partial(_launch, source, device, machine))
    for api, name in API_NAMES.items():
        if not any(device.api == api for device in devices):
            yield SelfTestStep(name=f"Launch {name}", ok=None, detail=f"there is no {name} device")


def _list(machine: Machine, devices: list[Device]) -> str:
    snapshot = list_devices(machine)
    devices += snapshot.devices
    failed = [describe_problem(problem) for problem in snapshot.problems if not problem.missing]
    expect(not failed, " ".join(failed))
    # On Linux a CPU device comes with the product, so an empty list means a broken installation.
    expect(devices or sys.platform != "linux", "there is no CUDA or OpenCL device")
    return "; ".join(f"{device.title} ({API_NAMES[device.api]})" for device in devices) or "none"


def _build_with_headers(machine: Machine) -> str:
    source = Source(name="sum.cu", api="cuda", text=_SUM_WITH_HEADERS)
    return _build(source, resolve_device("sm_86", machine, "cuda"), machine)


def _build(source: Source, device: Device, machine: Machine) -> str:
    build = inspect(source, device, machine)
    expect(build.ok, build.log or " ".join(finding.message for finding in build.findings))
    expect([kernel.name for kernel in build.kernels] == ["sum"], "the kernel is missing from the build")
    registers = build.kernels[0].registers
    expect(registers or not device.compute_capability, "the compiler's log gave no register count")
    return f"{build.compiler}, registers: {format_count(registers)}"


def _check(machine: Machine) -> str:
    source = Source(name="count.cl", api="opencl", text=_RACE)
    build = inspect(source, resolve_device("GTX 750", machine, "opencl"), machine)
    codes = [finding.code for finding in build.findings if finding.severity != "note" and finding.line == 1]
    expect(codes, "a plain += by every work-item was not noticed")
    return f"found {', '.join(codes)} in a kernel that is faulty on purpose"


def _launch(source: Source, device: Device, machine: Machine) -> str:
    start = Start("sum", (_BLOCKS, 1, 1), (_THREADS, 1, 1), [Pointer("total")])
    program = program_for(device, source.name, source.text)
    result = run_plan(machine, device, program, [Buffer("total", 4)], [start, Read("total")])
    expect(result.built, result.log)
    expect(result.error is None, result.error.message if result.error else "")
    (total,), wanted = struct.unpack("i", result.reads[0]), sum(range(_BLOCKS * _THREADS))
    expect(total == wanted, f"the sum is {total:,}, and should be {wanted:,}")
    through = f" through {result.layer}" if result.layer else ""
    return f"{counted(_BLOCKS * _THREADS, 'thread')} summed to {total:,}{through}"
