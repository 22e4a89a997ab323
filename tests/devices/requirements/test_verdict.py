from msgspec.structs import replace

from inspector.devices.requirements.expressions import parse_requirement
from inspector.devices.requirements.verdict import judge_device, judge_machine
from inspector.hardware import catalogue
from inspector.model.device import DriverProblem
from tests.devices.lab import EMBEDDED, h200, snapshot


def judge(machine, *expressions):
    verdict = judge_machine(machine, [parse_requirement(expression) for expression in expressions])
    return verdict.met, [outcome.met for outcome in verdict.requirements]


def test_the_embedded_device_does_not_stand_in_for_a_gpu():
    assert judge(snapshot("lab", EMBEDDED), "cl_khr_fp64") == (False, [False])
    in_a_dump = replace(
        EMBEDDED, embedded=False, properties={"CL_PLATFORM_NAME": "Portable Computing Language"}
    )
    assert judge(snapshot("lab", in_a_dump), "cl_khr_fp64") == (False, [False])


def test_a_dead_driver_fails_the_machine_but_a_leftover_icd_file_does_not():
    assert judge(snapshot("lab", h200(), problems=[DriverProblem("cuda", "crashed")]), "fp64") == (
        False,
        [True],
    )
    leftover = [DriverProblem("opencl:amd.icd", "no such file", missing=True)]
    assert judge(snapshot("lab", h200(), problems=leftover), "fp64") == (True, [True])
    assert judge(snapshot("lab", replace(EMBEDDED, embedded=False), problems=leftover), "fp64") == (
        False,
        [True],
    )


def test_one_card_must_meet_them_all():
    mixed = snapshot(
        "lab", h200(), replace(h200(), name="Other", compute_capability=None, shared_per_block=1 << 16)
    )
    assert judge(mixed, "shared_per_block>=64KiB")[0]
    assert not judge(mixed, "cc>=7.0", "shared_per_block>=64KiB")[0]


def test_a_card_under_both_apis_is_one_card():
    both = snapshot("lab", h200("cuda"), h200(), EMBEDDED)
    assert judge(both, "cl_khr_fp64", "atomicAdd(double)", "devices==1") == (True, [True] * 3)
    assert judge(both, "not atomicAdd(double)") == (False, [False])


def test_only_devices_that_meet_the_rest_are_counted():
    old = catalogue.find("GTX 750")
    assert judge(snapshot("lab", h200("cuda"), old), "cc>=7.0", "devices>=2") == (False, [True, False])
    assert judge(snapshot("lab", old, old), "cc>=7.0", "devices>=2") == (False, [False, True])


def test_a_cuda_device_has_the_extensions_of_its_architecture():
    asked = [parse_requirement("cl_khr_fp64")]
    assert judge(snapshot("deviceQuery", h200("cuda")), "cc>=7.0", "cl_khr_fp64") == (True, [True, True])
    assert not judge_device(replace(catalogue.find("sm_11"), extensions=[]), asked).met
    listed_by_us = replace(h200("cuda"), properties={"CUDA_LAYER": "pycuda"})
    assert judge_device(listed_by_us, asked).met
    assert judge(snapshot("no OpenCL driver", listed_by_us), "cl_khr_fp64") == (False, [False])


def test_names_and_vendors_go_by_what_people_call_them():
    lab = snapshot("lab", h200())
    assert judge(lab, "vendor==NVIDIA", "name==H200", "opencl", "opencl_version>=1.2")[0]
    assert judge(lab, "vendor!=nvidia", "name!=h200", "name==H20", "cuda") == (False, [False] * 4)
    assert judge(snapshot("lab", catalogue.find("gfx90a")), "vendor==AMD", "vendor~micro devices")[0]
