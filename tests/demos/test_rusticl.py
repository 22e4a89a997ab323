"""Mesa's Rusticl on llvmpipe: a second real OpenCL driver, whose clock, loops and fences all have quirks."""

from pathlib import Path

import pytest

from inspector.demos.bench import Bench, LaunchBatch, TooManyPasses
from inspector.demos.definitions import all_demos, find_demo
from inspector.demos.own_lock import load_lock
from inspector.demos.runner import run_demo
from inspector.demos.sweeps import Workload, compiler_options
from inspector.devices.atomics.prove import prove
from inspector.model.plan import HOST_CLOCK_NOTE
from inspector.model.progress import CancelToken
from inspector.worker.plans import program_for

LOCKS = Path(__file__).with_name("locks")
#: No CPU does an atomic or a round of a lock in fewer nanoseconds, even with every core at work.
LEAST_TIME = 0.001
SCALE = """__kernel void scale(__global int *data, int by) {
    data[get_global_id(0)] *= by;
    if (get_global_id(0) == 0) printf("by %d\\n", by);
}
"""


def test_the_command_line_lists_builds_and_launches(cli, rusticl_environment, tmp_path):
    (device,) = [
        one
        for one in cli("devices", "--json", env=rusticl_environment).json["devices"]
        if "llvm" in one["name"]
    ]
    (tmp_path / "scale.cl").write_text(SCALE)
    (tmp_path / "typo.cl").write_text(SCALE.replace("*= by", "*= bye"))

    def on_rusticl(*arguments):
        return cli(*arguments, "--device", device["id"], "--json", env=rusticl_environment, cwd=tmp_path)

    assert on_rusticl("build", "scale.cl").code == 0
    failed = on_rusticl("build", "typo.cl")
    assert failed.code == 1
    assert [(one["severity"], one["line"]) for one in failed.json["builds"][0]["findings"]] == [("error", 2)]
    given = ("--arg", "data=1,2,3,4", "--arg", "by=3", "--grid", "1", "--block", "4")
    launched = on_rusticl("launch", "scale.cl", *given).json
    assert (launched["outcome"], launched["printed"]) == ("finished", "by 3\n")
    assert launched["buffers"][0]["values"] == [3, 6, 9, 12]
    assert launched["time_ns"] > 100


@pytest.mark.parametrize("demo", all_demos(), ids=lambda demo: demo.name)
def test_no_sound_variant_is_called_wrong_and_no_time_is_nonsense(rusticl, demo):
    machine, device = rusticl
    run = run_demo(demo, device, machine, quick=True, check=demo.name == "float-sum")
    assert run.complete, run.error
    needs_fence = {variant.name for variant in demo.variants if variant.device_fence}
    has_fence = "CL_DEVICE_ATOMIC_SCOPE_DEVICE" in device.names("CL_DEVICE_ATOMIC_FENCE_CAPABILITIES")
    for series in run.series:
        outcomes = {point.outcome for point in series.points}
        assert not series.falls_short, series
        assert all(point.ns_per_op > LEAST_TIME for point in series.points if point.passed), series
        assert series.broken_on_purpose or "wrong" not in outcomes, series
        if series.variant in needs_fence and not has_fence:
            assert series.narrow_fence
            assert "correct" not in outcomes
            assert any(series.variant in note and "no fence" in note for note in run.notes)
        elif demo.name == "counter" and series.variant in ("atomic-add", "shared-then-global"):
            assert outcomes == {"correct"}
    assert (run.settings.clock == "host") == (HOST_CLOCK_NOTE in run.notes)
    if device.driver_version.startswith("22."):
        assert run.settings.clock == "host"


def test_a_launch_whose_loops_were_cut_short_is_never_counted(rusticl):
    machine, device = rusticl
    demo = find_demo("spin-lock")
    program = program_for(
        device, "a.cl", demo.standalone_source("opencl").text, options=compiler_options(device)
    )
    bench = Bench(demo, program, device, machine, CancelToken())
    bench.wake()
    assert bench.loop_limit == 65_535
    serial = next(variant for variant in demo.variants if variant.name == "serial-limit")
    slow = {"section_length": 512, "locks": 1}
    (sample,) = bench.sample(serial, Workload(1, 8, slow), LaunchBatch(1000, 1e8))
    assert sample.lost == 0 < sample.done < 8 * 1000
    with pytest.raises(TooManyPasses, match="65,535 passes"):
        bench.sample(serial, Workload(32, 8, slow), LaunchBatch(1, 1e8))


def test_a_lock_that_deadlocks_in_lockstep_gives_up(rusticl):
    machine, device = rusticl
    lock = load_lock(LOCKS / "no_fences.cl")
    run = run_demo(
        find_demo("spin-lock"), device, machine, quick=True, variants=["naive"], lock=lock, check=False
    )
    for series in run.series:
        assert {point.outcome for _, point in run.sweeps[0].points(series)} == {"gave-up"}, series
    assert run.series[0].falls_short


def test_the_atomics_that_it_advertises_work(rusticl):
    machine, device = rusticl
    cells = prove(device, machine)
    assert not [cell for cell in cells if cell.status in ("wrong", "untested")]
    assert sum(cell.status == "works" for cell in cells) > 100
    # Release 22 aborts while it builds a compare-and-swap of floats.
    for cell in cells:
        if cell.broken:
            assert (cell.operation, cell.type, cell.detail[:18]) == ("cas", "float", "The driver crashed")
