"""Registers for OpenCL on an NVIDIA card that is not there, and what the verdict makes of an estimate."""

import pytest

from inspector.api.inspection import inspect
from inspector.fit.verdict import judge
from inspector.frontend.sources import source_from_text
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings, Kernel
from inspector.model.launch import LaunchShape

CARD = catalogue.find("GTX 970", "opencl")
CHAINS = """ATTRIBUTE __kernel void chains(__global float *a, int rounds) {
    float own[80];
    _Pragma("unroll") for (int i = 0; i < 80; i++) own[i] = a[i];
    while (rounds--) _Pragma("unroll") for (int i = 0; i < 80; i++) own[i] += own[(i + 1) % 80];
    _Pragma("unroll") for (int i = 0; i < 80; i++) a[i] = own[i];
}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "least", "most"),
    [
        (["-DATTRIBUTE="], 80, 128),
        (["-DATTRIBUTE=", "-cl-nv-maxrregcount=40"], 32, 40),
        (["-DATTRIBUTE=__attribute__((reqd_work_group_size(1024,1,1)))"], 32, 64),
    ],
)
def test_registers_are_estimated_with_no_card(machine, options, least, most):
    built = inspect(source_from_text("chains.cl", CHAINS), CARD, machine, BuildSettings(options=options))
    [kernel] = built.kernels
    assert kernel.estimated
    assert least <= kernel.registers <= most
    assert bool(kernel.spill_stores) == (most < 80)


@pytest.mark.parametrize(
    ("registers", "fits", "severities"),
    [(32, True, []), (56, True, ["note"]), (88, False, ["warning"]), (128, False, ["error"])],
)
def test_the_verdict_is_as_sure_as_the_estimate_allows(registers, fits, severities):
    kernel = Kernel(name="k", registers=registers, estimated=True)
    launch, findings = judge(kernel, CARD, LaunchShape(block=(1024, 1, 1)), "k.cl")
    assert (launch.fits, [each.severity for each in findings]) == (fits, severities)
