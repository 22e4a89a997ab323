from pathlib import Path

import pytest

from inspector.api.register_sweep import sweep_registers, with_cap
from inspector.frontend.sources import load_source, source_from_text
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape

HUNGRY = Path(__file__).parent.parent / "cases" / "cuda-markov-steps" / "bad.cu"


@pytest.mark.slow
def test_finds_the_mildest_cap_that_launches(machine):
    settings = BuildSettings(options=["-maxrregcount", "32"], shape=LaunchShape(block=(1024, 1, 1)))
    (sweep,) = sweep_registers(load_source(HUNGRY), catalogue.find("sm_86"), machine, settings)
    *capped, free = sweep.points
    assert (free.cap, free.fits, free.spill_stores) == (None, False, 0)
    assert all(point.registers <= point.cap and point.fits == (point.registers <= 64) for point in capped)
    assert capped[0].spill_stores > capped[-1].spill_stores
    assert sweep.suggested_cap == 64
    assert "-maxrregcount=64 lets it launch" in sweep.conclusion


def test_a_small_kernel_needs_none(machine):
    source = source_from_text("k.cu", "__global__ void k(int *p) { *p = 1; }")
    (sweep,) = sweep_registers(source, catalogue.find("sm_86"), machine)
    assert (len(sweep.points), sweep.suggested_cap) == (1, None)
    assert "no cap raises occupancy above the 100%" in sweep.conclusion


def test_refuses_a_compiler_with_no_cap(machine, opencl_device):
    with pytest.raises(InspectorError, match="NVIDIA"):
        sweep_registers(source_from_text("k.cl", "kernel void k() {}"), opencl_device, machine)


def test_a_cap_replaces_the_users_own():
    options = ["-G", "--maxrregcount=9", "-maxrregcount", "8", "-DX"]
    assert with_cap(options, 40, catalogue.find("sm_86")) == ["-G", "-DX", "-maxrregcount=40"]
    assert with_cap([], 40, catalogue.find("sm_86", "opencl")) == ["-cl-nv-maxrregcount=40"]
