"""What the repairs become in the hands of real compilers, which can undo what the source says."""

import re
import struct
import subprocess
from pathlib import Path
from shutil import which

import pytest

from inspector.api.build import build
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.model.plan import Buffer, Pointer, Read, Start, Value
from inspector.model.source import Source
from inspector.worker.machine import COMPILERS
from inspector.worker.plans import program_for, run_plan

NAIVE_OPENCL = """kernel void add(volatile global int *lock, global int *sum) {
    while (atomic_cmpxchg(lock, 0, 1) != 0) {}
    *sum += 1 + (get_global_id(0) >> 30);
    atomic_xchg(lock, 0);
}
"""
NAIVE_CUDA = """__device__ void bump(int *lock, int *sum) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    if (*sum < 1000000) *sum += 1;
    atomicExch(lock, 0);
}
extern "C" __global__ void add(int *lock, int *sum, int n) {
    for (int i = 0; i < n; ++i) bump(lock, sum);
}
"""
VERSIONS = ["1.1", "1.2", "2.0", "3.0"]


def is_spin_alone(code, attempt, branch, fence):
    """Whether the first branch after the attempt goes back to it, before the section's first fence."""
    before, _, after = code.partition(attempt)
    targets = re.findall(branch, after.partition(fence)[0])
    return re.findall(r"^([.$\w]+):", before, re.MULTILINE)[-1] in targets


def for_amd(text, version):
    libraries = next(Path("/usr/lib").glob("*/amdgcn/bitcode"), None)
    if not (which("clang-15") and libraries):
        pytest.skip("needs clang-15 and rocm-device-libs")
    command = [
        "clang-15",
        "-x",
        "cl",
        f"-cl-std=CL{version}",
        "-target",
        "amdgcn-amd-amdhsa",
        "-mcpu=gfx1030",
    ]
    command += [f"--rocm-device-lib-path={libraries}", "-S", "-o", "-", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_on_amd_the_section_stays_in_the_loop_and_the_fences_reach_the_device(fixed, version):
    def spins_alone(text):
        return is_spin_alone(
            for_amd(text, version), "global_atomic_cmpswap", r"s_cbranch_execnz (\S+)", "buffer_gl0_inv"
        )

    repaired = fixed(NAIVE_OPENCL)
    assert not spins_alone(repaired)
    assert spins_alone(repaired.replace("volatile bool", "bool"))
    # The cache that several work-groups' processors share is GL1.
    assert for_amd(repaired, version).count("buffer_gl1_inv") == 2
    assert "buffer_gl1_inv" not in for_amd(repaired.replace("device_fence();", "mem_fence(2);"), version)


def test_on_pascal_the_section_stays_in_the_loop(fixed, machine):
    def spins_alone(text):
        ptx = machine.ask(COMPILERS, program_for(catalogue.find("sm_61"), "k.cu", text)).ptx
        return is_spin_alone(ptx, ".cas.", r"bra\s+(\S+);", "membar")

    repaired = fixed(NAIVE_CUDA, "sm_61")
    assert not spins_alone(repaired)
    assert spins_alone(repaired.replace("volatile bool", "bool"))


@pytest.mark.skipif(not which("ocloc"), reason="needs Intel's ocloc")
@pytest.mark.parametrize("version", ["1.2", "3.0"])
def test_the_repaired_lock_builds_for_intel(fixed, machine, version):
    source = Source(name="k.cl", text=fixed(NAIVE_OPENCL), api="opencl")
    built = build(
        source, catalogue.find("Arc A770"), machine, BuildSettings(options=[f"-cl-std=CL{version}"])
    )
    assert (built.ok, built.compiler.split()[0]) == (True, "ocloc"), built.log


def counted(machine, device, text, threads, options=(), more=()):
    """The sum that 8 blocks leave."""
    start = Start("add", (8, 1, 1), (threads, 1, 1), [Pointer("lock"), Pointer("sum"), *more], timed=False)
    program = program_for(device, "lock", text, options=options)
    result = run_plan(machine, device, program, [Buffer("lock", 4), Buffer("sum", 4)], [start, Read("sum")])
    assert result.built, result.log
    return struct.unpack("i", *result.reads)[0]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_repaired_lock_counts_on_pocl(fixed, machine, opencl_device, version):
    assert counted(machine, opencl_device, fixed(NAIVE_OPENCL), 64, [f"-cl-std=CL{version}"]) == 512


@pytest.mark.parametrize("version", VERSIONS)
def test_the_repaired_lock_counts_on_rusticl(fixed, rusticl, version):
    assert counted(*rusticl, fixed(NAIVE_OPENCL), 1, [f"-cl-std=CL{version}"]) == 8


@pytest.mark.gpu
@pytest.mark.parametrize("version", VERSIONS)
def test_the_repaired_lock_counts_in_nvidias_opencl(fixed, machine, nvidia_opencl_device, version):
    text = fixed(NAIVE_OPENCL)
    # The first branch of the fence's definition must be the one that this compiler takes.
    text += "#if !defined(__NV_CL_C_VERSION) && !defined(__NVPTX__)\n#error\n#endif\n"
    assert counted(machine, nvidia_opencl_device, text, 64, [f"-cl-std=CL{version}"]) == 512


@pytest.mark.gpu
def test_the_repaired_lock_counts_in_cuda(fixed, machine, cuda_device):
    rounds = Value(struct.pack("i", 4))
    assert counted(machine, cuda_device, fixed(NAIVE_CUDA, "sm_61"), 64, more=[rounds]) == 2048
