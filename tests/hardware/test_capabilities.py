import re

import pytest
from msgspec.structs import replace

from inspector.hardware import capabilities, catalogue
from inspector.hardware.capabilities import Need, cuda
from inspector.model.compile import CompileJob
from inspector.model.device import Device
from inspector.worker.machine import COMPILERS

HEADERS = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#line 1\n"
#: NVRTC stops at its hundredth error.
LINES_PER_BUILD = 99
MASK = "0xffffffff"
INTRINSICS = {
    "__dp4a": "1, 2, 3",
    "__ldg": "&out[1]",
    "__hfma": "__half(1), __half(2), __half(3)",
    "hexp": "__half(1)",
    "hsqrt": "__half(1)",
    "__hmul": "__half(1), __half(2)",
    "__shfl": "1, 2",
    "__shfl_sync": f"{MASK}, 1, 2",
    "__match_any_sync": f"{MASK}, 1",
    "__nanosleep": "1",
    "__reduce_add_sync": f"{MASK}, 1",
    "__threadfence_cluster": "",
}


def refused_lines(machine, sm, lines):
    refused = set()
    for first in range(0, len(lines), LINES_PER_BUILD):
        text = HEADERS + "\n".join(lines[first : first + LINES_PER_BUILD])
        built = machine.ask(
            COMPILERS, CompileJob(compiler="nvrtc", name="k.cu", text=text, target=f"sm_{sm}")
        )
        if built.target != f"sm_{sm}":
            pytest.skip(f"{built.compiler} does not build for sm_{sm}")
        refused |= {first + int(line) - 1 for line in re.findall(r"k\.cu\((\d+)\): error", built.log)}
    return refused


@pytest.mark.slow
@pytest.mark.parametrize("sm", [50, 53, 60, 61, 70, 80, 90])
def test_the_cuda_table_agrees_with_nvrtc(machine, sm):
    device = Device(id="", api="cuda", name="", architecture=f"sm_{sm}")
    cases = {
        (name, None): f"int *out) {{ {name}({arguments}); }}" for name, arguments in INTRINSICS.items()
    } | {
        (function.name, type): f"{c} *p) {{ {function.name}(p{', p[1]' * (function.arguments[0] - 1)}); }}"
        for function in capabilities.functions("cuda")
        if function.family == "builtin"
        for type, c in cuda.C_TYPES.items()
    }
    lines = [f"__device__ void f{index}({rest}" for index, rest in enumerate(cases.values())]
    refused = refused_lines(machine, sm, lines)

    needs = {(name, type): capabilities.need_of(name, "cuda", type=type) for name, type in cases}
    predicted = {case for case, need in needs.items() if need and capabilities.meets(need, device)}
    assert {case for index, case in enumerate(cases) if index not in refused} == predicted


@pytest.mark.parametrize(
    ("name", "type", "memory", "first"),
    [
        ("atomicCAS", "int32", "global", 11),
        ("atomicCAS", "int32", "shared", 12),
        ("atomicAdd", "uint64", "global", 12),
        ("atomicAdd", "uint64", "shared", 20),
        ("atomicAdd", "float", None, 20),
        ("atomicMax", "int64", None, 32),
        ("atomicCAS", None, None, 11),
    ],
)
def test_thresholds_below_nvrtc_follow_the_ptx_manual(name, type, memory, first):
    assert capabilities.need_of(name, "cuda", type=type, memory=memory).architecture == first


@pytest.mark.parametrize(
    ("spelling", "api", "type"),
    [
        ("long long unsigned int", "cuda", "uint64"),
        ("volatile unsigned", "cuda", "uint32"),
        ("signed int", "cuda", "int32"),
        ("long", "cuda", None),
        ("__global volatile long", "opencl", "int64"),
        ("atomic_uint", "opencl", "uint32"),
        ("const", "opencl", None),
    ],
)
def test_types_by_any_spelling(spelling, api, type):
    assert capabilities.operand_type(spelling, api) == type


def test_opencl_spellings():
    assert capabilities.need_of("atomic_add", "opencl", type="int64") is None
    assert (
        capabilities.need_of("atom_max", "opencl", type="int64").describe() == "cl_khr_int64_extended_atomics"
    )
    local = capabilities.need_of("atom_xchg", "opencl", type="int32", memory="shared")
    assert capabilities.lacks(local, catalogue.find("Quadro FX 3700", "opencl")) == [
        "cl_khr_local_int32_base_atomics"
    ]


def test_c11_takes_a_language_version_that_the_device_has(opencl_device):
    need = capabilities.need_of("atomic_fetch_add", "opencl", type="int32")
    assert capabilities.language_flag(need, opencl_device) == "-cl-std=CL3.0"
    assert capabilities.lacks(need, opencl_device, (1, 2)) == ["OpenCL C 2.0 or later"]

    second = replace(opencl_device, properties={"CL_DEVICE_VERSION": "OpenCL 2.0 AMD-APP"})
    assert capabilities.meets(need, second)
    assert capabilities.language_flag(need, second) == "-cl-std=CL2.0"


@pytest.mark.parametrize(
    "need", [Need(architecture=60), Need(language=(2, 0)), Need(extensions=("cl_khr_fp64",))]
)
def test_a_device_that_says_nothing_neither_meets_nor_lacks(need):
    silent = Device(id="", api="opencl", name="")
    assert capabilities.meets(need, silent) is None
    assert capabilities.lacks(need, silent) == []


def test_a_feature_list_that_is_silent_on_float_atomics_does_not_deny_the_extension():
    def has(*features):
        properties = {"CL_DEVICE_OPENCL_C_FEATURES": ["__opencl_c_int64", *features]}
        device = Device(
            id="", api="opencl", name="", extensions=["cl_ext_float_atomics"], properties=properties
        )
        return capabilities.has_feature(device, "__opencl_c_ext_fp32_global_atomic_add")

    assert has() is None
    assert has("__opencl_c_ext_fp32_local_atomic_add") is False
