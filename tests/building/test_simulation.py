import numpy as np
import pytest

from inspector.building.simulation import CannotSimulate, build_for_simulator
from inspector.hardware import catalogue
from inspector.model.plan import Local, Start
from inspector.worker.local import LocalMachine
from inspector.worker.plans import program_for
from inspector.worker.simulations import card_of, simulate
from tests.simulator.opencl import faults, ints, plan, run

REVERSE = """__kernel void k(__global int *a, __local int *scratch) {
    int t = get_local_id(0);
    scratch[t] = t + sqrt(16.0f);
    BARRIER;
    a[get_global_id(0)] = scratch[get_local_size(0) - 1 - t];
}"""
WITH_BARRIER = ["-D", "BARRIER=barrier(CLK_LOCAL_MEM_FENCE)", "-cl-nv-verbose"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "device", ["RX 580", "intel:dg2", "GTX 970", "sm_90", "Apple M1", "Intel CPU Runtime"]
)
def test_opencl_runs_as_any_card(machine, device):
    simulated = run(machine, REVERSE, ints(128), Local(256), device=device, grid=2, options=WITH_BARRIER)
    assert not faults(simulated)
    assert np.frombuffer(simulated.reads[0], "i4").tolist() == [*range(67, 3, -1)] * 2


def test_findings_use_the_names_of_the_source_and_of_opencl(machine, opencl_device):
    raced = run(machine, REVERSE, ints(), Local(256), device=opencl_device, options=["-DBARRIER="])
    race = next(each for each in raced.findings if each.code == "data-race")
    assert race.file == "k.cl"
    assert race.message.startswith("Work-item")
    assert "scratch[" in race.message
    short = run(machine, REVERSE, ints(), Local(128), device=opencl_device, options=WITH_BARRIER)
    assert ("out-of-bounds", 3) in faults(short)


def test_which_devices_run_in_lockstep(opencl_device):
    names = ["RX 580", "intel:tgllp", "Apple M1", "GTX 970", "sm_70", "Intel CPU Runtime"]
    assert [card_of(catalogue.find(name, "opencl")).lockstep for name in names] == [True] * 4 + [False] * 2
    assert not card_of(opencl_device).lockstep


def test_cuda_has_lines_and_its_templates_names(machine):
    device = catalogue.find("GTX 1080")
    text = "template <int N> __global__ void k(int *a) {\n a[threadIdx.x + N] = 1;\n}"
    program = build_for_simulator(program_for(device, "k.cu", text, instantiate=["k<1>"]), device, machine)
    request = program.request(*plan([ints()], 1, 64, "k<1>"))
    assert request.resident_blocks == [32 * 20]
    assert faults(simulate(machine, request)) == [("out-of-bounds", 2)]


def test_local_memory_limits_the_resident_groups(machine, opencl_device):
    text = "__kernel void k(__global int *a, __local int *b) { __local int c[4096]; c[*a] = *b; }"
    start = Start("k", (1, 1, 1), (64, 1, 1), [Local(16 << 10)])
    for device, blocks in ((catalogue.find("RX 580"), 2), (opencl_device, 1)):
        program = build_for_simulator(program_for(device, "k.cl", text), device, machine)
        assert program.resident_blocks(start) == blocks * device.compute_units


def test_a_program_that_does_not_build_is_refused_with_its_line(machine):
    with pytest.raises(CannotSimulate, match=r"k\.cl for the simulator: k\.cl:2:.*'missing'"):
        run(machine, "__kernel void k() {\n missing = 1; }")


@pytest.mark.slow
def test_missing_libclc_comes_with_the_command(monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECTOR_LIBCLC", str(tmp_path))
    with LocalMachine() as bare, pytest.raises(CannotSimulate, match=r"Install libclc.*libclc"):
        run(bare, "__kernel void k() {}")
