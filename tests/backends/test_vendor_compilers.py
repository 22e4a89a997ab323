"""What a card that is not here is said to build and to hold, by its maker's real compiler or a stand-in."""

import shutil
from pathlib import Path

import pytest

import inspector

DUMPS = Path(__file__).parents[1] / "dumps"
BARRIER = """
kernel void waits(global float *v) { v[get_global_id(0)] = 1; barrier(CLK_GLOBAL_MEM_FENCE); v[0] += v[9]; }
kernel void plain(global float *v) { v[get_global_id(0)] = 1; }
"""


def built(machine, tmp_path, text, device, block=64, options=()):
    (tmp_path / "k.cl").write_text(text)
    settings = inspector.BuildSettings(shape=inspector.LaunchShape(block=(block, 1, 1)), options=[*options])
    target = inspector.resolve_device(str(device), machine, "opencl")
    return inspector.inspect(inspector.load_source(tmp_path / "k.cl"), target, machine, settings)


@pytest.mark.skipif(not shutil.which("ocloc"), reason="needs ocloc")
def test_intel_s_barriers_limit_its_work_groups(machine, tmp_path):
    waits, plain = built(machine, tmp_path, BARRIER, "Arc A770").kernels
    assert (waits.barriers, waits.launch.blocks_per_sm, waits.launch.limited_by) == (1, 32, ["barriers"])
    assert (plain.barriers, plain.launch.blocks_per_sm) == (0, 128 * plain.warp_size // 64)


@pytest.mark.skipif(not shutil.which("ocloc"), reason="needs ocloc")
def test_intel_s_large_register_mode_halves_the_largest_work_group(machine, tmp_path):
    text = "__attribute__((intel_reqd_sub_group_size(16))) kernel void k(global int *v) { *v = 1; }"
    (usual,) = built(machine, tmp_path, text, "Arc A770", 1024).kernels
    (large,) = built(machine, tmp_path, text, "Arc A770", 1024, ["-cl-intel-256-GRF-per-thread"]).kernels
    assert (usual.launch.fits, large.registers, large.launch.fits) == (True, 256, False)


@pytest.mark.parametrize(
    ("device", "options", "most"),
    [("gfx906", [], 10), ("gfx90a", [], 8), ("gfx1030", ["-mwavefrontsize64"], 16)],
)
def test_amd_s_limit_on_wavefronts_is_read(machine, tmp_path, device, options, most):
    kernel = "kernel void {}(global float *v) {{ v[get_global_id(0)] = 1; }}\n"
    text = kernel.format("plain") + "__attribute__((amdgpu_waves_per_eu(1, 2))) " + kernel.format("few")
    kernels = {one.name: one for one in built(machine, tmp_path, text, device, 256, options).kernels}
    if kernels["plain"].registers is None:
        pytest.skip("needs clang")
    assert (kernels["plain"].registers < 8, kernels["plain"].launch.occupancy) == (True, 1)
    assert kernels["few"].launch.occupancy == pytest.approx(2 / most)


@pytest.mark.parametrize("device", ["RTX 4090", "Tesla K80", "sm_90", DUMPS / "devicequery-two-cards.txt"])
@pytest.mark.parametrize("options", [[], ["-cl-std=CL3.0"]])
def test_no_nvidia_card_has_sub_group_functions(machine, tmp_path, device, options):
    text = "kernel void total(global float *v) { *v = sub_group_reduce_add(v[get_global_id(0)]); }"
    build = built(machine, tmp_path, text, device, options=options)
    (error,) = (finding for finding in build.findings if finding.severity == "error")
    assert (error.code, "-cl-std" in error.fix) == ("needs-extension", False)
