"""Our figures against those of NVIDIA's own driver."""

from pathlib import Path

import pytest

from inspector.api.build import compile_source
from inspector.frontend.sources import source_from_text
from inspector.model.build import BuildSettings
from inspector.model.plan import CountResident
from inspector.worker.plans import run_plan
from tests.building.builds import built, codes, errors
from tests.building.test_build import HUNGRY, OPENCL

pytestmark = pytest.mark.gpu

CALLS = """__device__ __noinline__ int pick(int n) {
    int a[50];
    for (int i = 0; i < 50; i++) a[i] = i * n;
    return a[n];
}
namespace { __global__ void calls(int *p) { *p = pick(p[1]); } }
"""
PROGRAM = (Path(__file__).parents[1] / "cases" / "cuda-program-row-norms" / "good.cu").read_text()


@pytest.mark.parametrize(
    ("text", "options"),
    [(HUNGRY + CALLS, ["-DSIZE=99"]), (HUNGRY + CALLS, ["-DSIZE=99", "-G"]), (PROGRAM, [])],
    ids=["optimised", "debug", "program"],
)
def test_cuda_figures_equal_the_drivers(machine, cuda_device, text, options):
    settings = BuildSettings(options=options, compiler="nvrtc")
    done = compile_source(source_from_text("a.cu", text), cuda_device, machine, settings)
    kernels = done.build.kernels
    assert len(kernels) > 1, done.build.findings
    result = run_plan(machine, cuda_device, done.job, [], [CountResident(k.symbol, 32) for k in kernels])
    for kernel in kernels:
        own = result.attributes[kernel.symbol]
        assert (kernel.registers, kernel.stack, kernel.shared) == (own.registers, own.stack, own.shared)
        assert (kernel.constant, kernel.max_block_threads) == (own.constant, own.max_block_threads)


def test_opencl_reports_registers_and_stack_on_every_build(machine, nvidia_opencl_device):
    for _ in range(2):
        result = built(
            machine, OPENCL + "kernel void idle(global int *p) { *p = 1; }", nvidia_opencl_device, "a.cl"
        )
        stage, idle = result.kernels
        assert stage.registers > idle.registers > 0
        assert (stage.stack, stage.spill_stores, idle.stack, idle.shared) == (1200, 0, 0, 0)
        assert 256 <= stage.shared <= 260
        assert result.findings == []


def test_opencl_errors_keep_their_places(machine, nvidia_opencl_device, tmp_path):
    (tmp_path / "bad.h").write_text("\nint f() { return oops; }\n")
    text = '#include "bad.h"\n\nkernel void k() { missing = 1; }\n'
    result = built(machine, text, nvidia_opencl_device, str(tmp_path / "a.cl"))
    places = [(Path(error.file).name, error.line, error.column) for error in errors(result)]
    assert places == [("bad.h", 2, 18), ("a.cl", 3, 19)]


def test_the_live_driver_stands_in_for_another_nvidia_card(machine, nvidia_opencl_device):
    result = built(machine, OPENCL, "GTX 750", "a.cl")
    assert (result.kernels[0].stack, result.kernels[0].estimated, codes(result)) == (1200, True, ["estimate"])
