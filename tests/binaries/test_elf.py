"""Real binaries of all three vendors, whole and damaged."""

import shutil
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.binaries.cubin import read_cubin
from inspector.binaries.vendor_metadata import figures
from inspector.model.compile import CompileJob
from inspector.model.errors import InspectorError
from inspector.worker.machine import COMPILERS

CUDA = """
__device__ __noinline__ int twice(int n) { return 2 * n; }
extern "C" __global__ void calls(int *p) { *p = twice(*p); }
extern "C" __global__ void idle() {}
"""
# YAML 1.1 reads each of these names as a boolean or as nothing.
OPENCL = """
kernel void on(global int *p) { local int t[8]; t[*p] = 1; barrier(CLK_LOCAL_MEM_FENCE); *p = t[p[1]]; }
kernel void no(global int *p) { *p = 1; }
kernel void null(global int *p) { *p = 2; }
"""
_SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")


def compiled(machine, compiler, text, target, *options):
    job = CompileJob(compiler=compiler, name="k", text=text, target=target, options=[*options])
    answer = machine.ask(COMPILERS, job, timeout=60)
    if answer.missing:
        pytest.skip(f"needs {compiler}")
    assert answer.ok, answer.log
    return answer.binary


@pytest.fixture(scope="module")
def cubin(machine):
    return compiled(machine, "nvrtc", CUDA, "sm_80", "-rdc=true")


@pytest.fixture(scope="module", params=[("clang", "gfx90a"), ("ocloc", "intel:tgllp")], ids=["AMD", "Intel"])
def binary(request, machine):
    compiler, target = request.param
    if compiler == "ocloc" and not shutil.which("ocloc"):
        pytest.skip("needs ocloc")
    return compiled(machine, compiler, OPENCL, target)


def test_a_device_function_is_not_a_kernel(cubin):
    assert b".text._Z5twicei" in cubin
    kernels = read_cubin(cubin, "k.cubin")[1]
    assert {kernel.name: kernel.parameter_bytes for kernel in kernels} == {"calls": 8, "idle": 0}


def with_every_section(cubin, change):
    (table,), (count,) = struct.unpack_from("<Q", cubin, 40), struct.unpack_from("<H", cubin, 60)
    damaged = bytearray(cubin)
    for start in range(table, table + count * _SECTION_HEADER.size, _SECTION_HEADER.size):
        _SECTION_HEADER.pack_into(damaged, start, *change(*_SECTION_HEADER.unpack_from(cubin, start)))
    return bytes(damaged)


def test_a_section_that_claims_a_terabyte_is_not_made_up(cubin):
    def enlarged(name, kind, flags, address, offset, size, *rest):
        is_nv_info = kind == 0x70000000
        return name, 8 if is_nv_info else kind, flags, address, offset, 1 << 40 if is_nv_info else size, *rest

    kernels = read_cubin(with_every_section(cubin, enlarged), "k.cubin")[1]
    assert {kernel.name for kernel in kernels} == {"calls", "idle"}


def test_thousands_of_sections_with_one_endless_name_are_refused(cubin):
    count, name = 60_000, b"x" * (1 << 20)
    header = bytearray(cubin[:64])
    struct.pack_into("<Q", header, 40, 64 + len(name))
    struct.pack_into("<HH", header, 60, count, 0)
    names = _SECTION_HEADER.pack(0, 3, 0, 0, 64, len(name), 0, 0, 1, 0)
    with pytest.raises(InspectorError, match=r"k\.cubin is not a readable cubin: it is damaged"):
        read_cubin(bytes(header) + name + names * count, "k.cubin")


def test_kernels_keep_names_that_mean_something_in_yaml(binary):
    assert {name: each.shared for name, each in figures(binary).items()} == {"on": 32, "no": 0, "null": 0}


@given(st.data())
def test_a_damaged_binary_gives_no_figures_or_some(binary, data):
    damaged = bytearray(binary[: data.draw(st.just(len(binary)) | st.integers(1, len(binary)))])
    for _ in range(data.draw(st.integers(0, 10))):
        damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    assert len(figures(bytes(damaged))) <= 3
