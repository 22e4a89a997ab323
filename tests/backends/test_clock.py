"""Drivers whose event times are nonsense. PoCL runs the kernels, and its times are distorted on the way."""

import json
import os
import subprocess
import sys

import pytest

from inspector.backends.clock import counts_nanoseconds

#: A process of its own, because it loads the driver. Its arguments are an expression over an event's `time`
#: and the count of events so far, and the file for the answer.
PLAN = r"""
import itertools, json, pathlib, struct, sys, time
from inspector.backends import opencl_plan
from inspector.model.compile import CompileJob
from inspector.model.plan import Buffer, LaunchPlan, Pointer, Read, Start, Value
from inspector.model.progress import CancelToken

real, true_times = opencl_plan._event_time, []

def distorted(launch):
    true_times.append(real(launch))
    name = {"time": true_times[-1], "is_calibrated": opencl_plan._executor(0)._clock is not None}
    return eval(sys.argv[1], name)

opencl_plan._event_time = distorted
text = '''kernel void work(volatile global int *out, int passes) {
    for (int pass = 0; pass < passes; ++pass) ++*out;
    printf("%d\\n", passes);
}'''
starts = [
    Start("work", (1, 1, 1), (1, 1, 1), [Pointer("out"), Value(struct.pack("i", passes))])
    for passes in (1_000_000, 1)
]
program = CompileJob(compiler="opencl", name="work.cl", text=text)
plan = LaunchPlan(ordinal=0, program=program, buffers=[Buffer("out", 4)], steps=[*starts, Read("out")])
result = opencl_plan.run(plan, CancelToken())
answer = {"clock": result.clock, "times": result.times, "true": true_times[-2:], "printed": result.printed}
pathlib.Path(sys.argv[2]).write_text(json.dumps(answer | {"out": struct.unpack("i", *result.reads)}))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a loader that can load one driver alone")
@pytest.mark.parametrize(
    ("distortion", "clock"),
    [
        ("time", "device"),
        ("time / 41.7", "host"),
        ("time * 41.7", "host"),
        ("0.0", "host"),
        ("-time", "host"),
        ("float('nan')", "host"),
        ("0.0 if is_calibrated else time", "host"),
        ("2.0 ** 64 - time if is_calibrated else time", "host"),
    ],
)
def test_the_host_takes_over_where_event_times_are_nonsense(opencl_device, tmp_path, distortion, clock):
    only = os.environ | {"OCL_ICD_VENDORS": opencl_device.driver.partition(":")[2]}
    subprocess.run([sys.executable, "-c", PLAN, distortion, tmp_path / "answer"], env=only, check=True)
    answer = json.loads((tmp_path / "answer").read_text())
    assert answer["clock"] == clock
    # The host's time for a launch encloses the true one.
    assert all(true <= time < 1e12 for time, true in zip(answer["times"], answer["true"], strict=True))
    # A plan that had to be run again shows no trace of its first run.
    assert (answer["out"], answer["printed"]) == ([1_000_001], "1000000\n1\n")


@pytest.mark.parametrize(("scale", "trusted"), [(1, True), (1 / 41.7, False), (1e-3, False), (1e3, False)])
@pytest.mark.parametrize("per_group", [10.0, 2e4, 5e6], ids=["gpu", "cpu", "slow"])
@pytest.mark.parametrize("delay", [1e4, 1e6, 2e7], ids=["idle", "slow-driver", "shared"])
def test_a_slow_or_shared_device_is_not_taken_for_a_bad_clock(scale, trusted, per_group, delay):
    def time_launch(groups):
        return groups * per_group * scale, groups * per_group + delay

    assert counts_nanoseconds(time_launch) == trusted
