import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from inspector.devices.requirements.expressions import check_names, parse_requirement
from inspector.devices.requirements.quantities import QUANTITIES
from inspector.devices.requirements.verdict import judge_device
from inspector.hardware import catalogue
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from tests.devices.lab import h200


def met(expression, device):
    requirements = [parse_requirement(expression)]
    check_names(requirements, [device])
    return judge_device(device, requirements).met


@pytest.mark.parametrize(
    ("passes", "fails"),
    [
        ("cc>=9", "cc>9"),
        ("compute_capability ≥ sm_86", "cc>=10.0"),
        ("cl_khr_fp64", "cl_khr_fp16"),
        ("not cl_khr_fp16", "!cl_khr_fp64"),
        ("cl_khr_fp16==false", "cl_khr_fp64=no"),
        ("shared_per_block>=48KiB", "shared_per_block>49,152"),
        ("memory >= 100 GB", "global_memory>=0.5TiB"),
        ("type==GPU", "cpu"),
        ("driver>=535", "driver>=580.179"),
        ("driver==580", "driver<580"),
        ("driver_version>=12.4", "driver>=13.1"),
        ("name~h200", 'name=="H20"'),
        ("opencl>=3.0", "opencl_c<2"),
        ("CL_DEVICE_MAX_SAMPLERS>=16", "CL_DEVICE_MAX_SAMPLERS<0x10"),
        ("CL_DEVICE_IMAGE_SUPPORT", "CL_DEVICE_HOST_UNIFIED_MEMORY"),
        ("CL_DEVICE_MAX_WORK_ITEM_SIZES>=64", "CL_DEVICE_MAX_WORK_ITEM_SIZES>=65"),
        ("CL_DEVICE_VERSION>=1.2", "CL_DEVICE_VERSION>=3.1"),
        ("CL_DEVICE_SINGLE_FP_CONFIG==CL_FP_FMA", "CL_DEVICE_SVM_CAPABILITIES~FINE"),
        ("__opencl_c_fp64", "__opencl_c_atomic_scope_device"),
        ("atom_max(long, local)", "atomic_fetch_add(float)"),
        ("atomic(cas, uint64)", "atomic(add, float)"),
        ("atomic_fetch_add_explicit(int, block)", "atomic_fetch_add(int)"),
        ("devices>=1", "devices>=2"),
        ("fp64", "cl_vendor_never_heard_of"),
    ],
)
def test_on_a_real_card(passes, fails):
    assert met(passes, h200())
    assert not met(fails, h200())


@pytest.mark.parametrize(
    ("expression", "before", "first"),
    [
        ("atomicAdd(double)", "sm_52", "sm_60"),
        ("atomicCAS(shared)", "sm_11", "sm_12"),
        ("atomic(cas, b128)", "sm_89", "sm_90"),
        ("__reduce_add_sync", "sm_75", "sm_80"),
        ("cc>=9.0", "sm_89", "sm_100"),
    ],
)
def test_on_the_catalogue(expression, before, first):
    assert not met(expression, catalogue.find(before))
    assert met(expression, catalogue.find(first))


@pytest.mark.parametrize("expression", ["cc>=1.0", "cc!=7.0", "not cc>=7.0", "not cl_khr_fp16", "not fp64"])
def test_what_is_not_reported_meets_nothing(expression):
    assert not met(expression, Device(id="", api="opencl", name=""))


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("cl_khr_fp46", "cl_khr_fp64?"),
        ("not cl_nonsense", "Nothing is called"),
        ("CL_KHR_FP64", "Did you mean cl_khr_fp64?"),
        ("shared_per_blok>=1", "Did you mean shared_per_block?"),
        ("CL_DEVICE_MAX_SAMPLER>=1", "Did you mean CL_DEVICE_MAX_SAMPLERS?"),
        ("warp_size==32", "Did you mean CU_DEVICE_ATTRIBUTE_WARP_SIZE?"),
        ("CL_DEVICE_SINGLE_FP_CONFIG!=CL_FP_FAM", "Did you mean CL_FP_FMA?"),
        ("type!=gpuu", "Did you mean gpu?"),
        ("atomicAd(float)", "Did you mean atomicAdd or atomicAnd?"),
        ("atomicAdd(doubel)", "Did you mean double?"),
        ("atomicXor(float)", "atomicXor takes int32"),
        ("cc", "quote it"),
        ("cc>=70", "7.0"),
        ("cc=>7.0", "one name or comparison"),
        ("cc>=7.0 and fp64", "not a version"),
        ("shared_per_block>=48kibs", "not a size"),
        ("", "one name or comparison"),
        ("x" * 10_000, "longer than"),
    ],
)
def test_slips_are_refused_with_a_hint(expression, said):
    with pytest.raises(InspectorError) as refusal:
        met(expression, h200())
    assert said in str(refusal.value)


def test_a_name_that_only_the_device_knows_is_accepted():
    assert met("cl_khr_fp65", replace(h200(), extensions=["cl_khr_fp65"]))


PIECES = [
    *QUANTITIES,
    "devices",
    "CL_DEVICE_NAME",
    "CL_DEVICE_TYPE",
    "atomic",
    "atomicAdd",
    "not ",
    "add",
    "int",
]
PIECES += [">=", "==", "~", "!", "(", ")", ",", " ", "7", ".", "0x", "KiB", "-", "٣", '"', "9" * 30]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join))
def test_any_text_is_judged_or_refused(text):
    with contextlib.suppress(InspectorError):
        assert met(text, h200()) in (True, False)


def found(expression, device):
    (outcome,) = judge_device(device, [parse_requirement(expression)]).requirements
    return outcome.met, outcome.found


@pytest.mark.parametrize(
    ("memory", "expression", "is_met", "said"),
    [
        (8_360_296_448, "global_memory>=8GB", True, "8.36 GB (7.79 GiB)"),
        (8_360_296_448, "memory>=8,000 mb", True, "8,360.3 MB (7.79 GiB)"),
        (8_360_296_448, "global_memory>=0.01TB", False, "0.01 TB (7.79 GiB), exactly 8,360,296,448 B"),
        (
            8_360_296_448,
            "global_memory>=8GiB",
            False,
            "7.79 GiB: the card is sold as 8 GB, and reports less. It meets >=8GB",
        ),
        (8_360_296_448, "global_memory>=12GiB", False, "7.79 GiB"),
        (
            15_835_660_288,
            "global_memory>=16GB",
            False,
            "15.84 GB (14.75 GiB): the card is sold as 16 GB, and reports less. It meets >=15.8GB",
        ),
        (11_554_717_696, "global_memory>=12GB", False, "11.55 GB (10.76 GiB)"),
    ],
)
def test_memory_as_it_is_sold_and_as_it_is_reported(memory, expression, is_met, said):
    assert found(expression, replace(h200("cuda"), global_memory=memory)) == (is_met, said)


def test_kb_is_what_gpu_makers_mean_by_it():
    assert met("shared==48KB", h200())
    assert not met("shared_per_block>48kb", h200())
    assert found("CL_DEVICE_LOCAL_MEM_SIZE==48kB", h200()) == (False, "49.15 kB (48 KiB)")
