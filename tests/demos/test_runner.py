"""The demos on PoCL. Whether a race shows there is luck, so only certain failures are asked for."""

import os
import signal
import struct

import pytest
from msgspec.structs import replace

from inspector.demos.bench import Bench, LaunchBatch
from inspector.demos.definitions import Variant, all_demos, find_demo
from inspector.demos.measure import QUICK, measure, summarise
from inspector.demos.runner import run_demo
from inspector.demos.sweeps import Workload, compiler_options
from inspector.demos.tally import Sample, with_host_view
from inspector.model.errors import Cancelled
from inspector.model.progress import CancelToken
from inspector.worker.child import Child
from inspector.worker.plans import program_for

ALONE = Workload(1, 1, {"addresses": 1})
FAULTY = """
__kernel void drops_every_tenth(__global Lab *lab, __global Counter *counters) {
    Job job;
    for (begin(&job, lab); more(&job); finish_round(&job, 1))
        if (job.round % 10 != 9) atomic_inc(&counters->value);
    end(&job);
}
__kernel void stuck(__global Lab *lab, __global Counter *counters) {
    Job job;
    for (begin(&job, lab); keep_waiting(&job);) {}
    end(&job);
}
__kernel void freed_by_the_deadline(__global Lab *lab, __global Counter *counters) {
    Job job;
    for (begin(&job, lab); keep_waiting(&job) && job.waited < job.deadline - job.deadline / 16;) {}
    atomic_inc(&counters->value);
    finish_round(&job, 1);
    while (keep_waiting(&job)) {}
    end(&job);
}
__kernel void slow(__global Lab *lab, __global Counter *counters) {
    Job job;
    for (begin(&job, lab); keep_waiting(&job); finish_round(&job, 1)) atomic_inc(&counters->value);
    end(&job);
}
"""


@pytest.fixture(scope="module", params=[[], ["-DNO_CLOCK"]], ids=["clock", "no-clock"])
def bench(request, machine, opencl_device):
    demo = find_demo("counter")
    text = demo.standalone_source("opencl").text + FAULTY
    program = program_for(
        opencl_device, "a.cl", text, options=compiler_options(opencl_device) + request.param
    )
    bench = Bench(demo, program, opencl_device, machine, CancelToken())
    bench.wake()
    return bench


def point_of(bench, kernel):
    return measure(bench, Variant(name=kernel, summary=""), ALONE, QUICK, 1e8, has_stalled=False)


@pytest.mark.slow
@pytest.mark.parametrize("demo", all_demos(), ids=lambda demo: demo.name)
def test_every_demo_runs_and_its_correct_variants_lose_nothing(machine, opencl_device, demo):
    updates = []
    run = run_demo(demo, opencl_device, machine, quick=True, on_update=updates.append)
    assert run.complete, run.error
    assert "CPU" in run.notes[0]
    assert run.settings.compiler.startswith("PoCL")
    assert run.settings.clock == "device"
    points = [(series, point) for series in run.series for point in series.points]
    so_far = [sum(len(series.points) for series in one.series) for one in updates]
    assert list(dict.fromkeys(so_far)) == list(range(len(points) + 1))
    for series, point in points:
        if point.outcome == "unsupported":
            assert point.reason.startswith("It needs")
        elif series.variant == "too-many-blocks":
            assert (point.outcome, point.ns_per_op) == ("gave-up", None)
        elif series.broken_on_purpose:
            assert point.outcome != "correct"
        else:
            assert (point.outcome, point.lost) == ("correct", 0), series
            assert 0 < point.spread[0] <= point.ns_per_op <= point.spread[1]
            assert [each.verdict for each in series.judgements] == ["clean"]
            assert point.launches > point.repeats >= 1
        if series.variant == "two-passes":
            assert point.metrics["distinct_results"] == 1
            assert point.metrics["relative_error"] < 1e-6


def test_lost_updates_are_counted_exactly(bench):
    (sample,) = bench.sample(Variant(name="drops-every-tenth", summary=""), ALONE, LaunchBatch(1000, 1e8))
    assert (sample.done, sample.lost, sample.stopped) == (1000, 100, False)
    assert point_of(bench, "drops-every-tenth").outcome == "wrong"


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["stuck", "freed-by-the-deadline"])
def test_a_kernel_that_makes_no_progress_gives_up_by_itself(bench, kernel):
    point = point_of(bench, kernel)
    assert (point.outcome, point.ns_per_op, point.spread) == ("gave-up", None, None)


def test_a_slow_kernel_is_stopped_at_the_deadline_and_timed_by_what_it_completed(bench):
    point = point_of(bench, "slow")
    assert (point.outcome, point.lost) == ("correct", 0)
    assert point.metrics["stopped_at_deadline"] == point.repeats > 0
    assert point.ns_per_op > 0


def test_a_point_is_the_median_of_the_timed_launches_and_a_failed_warm_up_counts():
    def sample(nanoseconds, lost=0):
        return Sample(nanoseconds, 10, lost, False, False, (0.0, 0.0))

    point = summarise(
        find_demo("counter"), ALONE, [sample(9000, lost=2)], [sample(30), sample(900), sample(10)]
    )
    assert (point.ns_per_op, point.spread, point.repeats, point.launches) == (3, (1, 90), 3, 4)
    assert (point.outcome, point.lost) == ("wrong", 2)


@pytest.mark.parametrize(("reads", "lost"), [("at-once", 7), ("afterwards", 0), ("published", 1)])
def test_what_the_host_missed(reads, lost):
    looks = [struct.pack("3I", *words) for words in ((6, 2, 1), (8, 3, 2), (10, 5, 5))]
    assert with_host_view(Sample(1, 10, 0, False, False, ()), reads, *looks).lost == lost


def test_a_cancelled_run_stops_at_the_next_point(machine, opencl_device):
    token, updates = CancelToken(), []

    def cancel_after_one(run):
        updates.append(run)
        if run.series:
            token.cancel()

    with pytest.raises(Cancelled):
        run_demo(find_demo("counter"), opencl_device, machine, token=token, on_update=cancel_after_one)
    assert len(updates) == 2


def test_a_program_that_does_not_build_is_the_runs_error(machine, opencl_device):
    too_new = replace(opencl_device, properties={"CL_DEVICE_OPENCL_C_ALL_VERSIONS": ["OpenCL C:0x2400000"]})
    run = run_demo(find_demo("counter"), too_new, machine, quick=True)
    assert not run.complete
    assert "counter.cl did not build" in run.error


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
def test_what_was_measured_is_kept_when_the_worker_is_killed(machine, opencl_device, monkeypatch):
    def kill_in_place_of_the_next_request(run):
        if run.series:
            monkeypatch.setattr(Child, "send", lambda child, _: os.kill(child.pid, signal.SIGKILL))

    run = run_demo(find_demo("counter"), opencl_device, machine, on_update=kill_in_place_of_the_next_request)
    assert "was killed" in run.error
    assert run.series[0].points[0].ns_per_op > 0


def test_other_users_are_named_before_anything_is_timed_and_recorded(machine, opencl_device, monkeypatch):
    monkeypatch.setattr("inspector.demos.runner.other_users", lambda *_: "It is in use.")
    updates = []
    demo = find_demo("local-lock")
    run = run_demo(demo, opencl_device, machine, quick=True, variants=["reduction"], on_update=updates.append)
    assert (updates[0].shared_with, updates[0].series) == ("It is in use.", [])
    assert run.shared_with == "It is in use."
