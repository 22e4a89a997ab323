"""The demos on an NVIDIA GPU, through each way of reaching it."""

from pathlib import Path

import pytest

from inspector.demos.definitions import all_demos, find_demo
from inspector.demos.own_lock import load_lock
from inspector.demos.runner import run_demo
from inspector.files.paths import resource

pytestmark = pytest.mark.gpu

LOCKS = Path(__file__).with_name("locks")
#: Each of these fails at once on NVIDIA's cards.
FAILURES = {
    "counter": {"plain-add": "wrong"},
    "spin-lock": {"no-fences": "wrong"},
    "local-lock": {"no-lock": "wrong"},
    "float-sum": {},
    "struct-update": {"field-by-field": "wrong"},
    # Not non-volatile-poll: a switch to another process empties the cache that keeps its poll stale.
    "grid-barrier": {"too-many-blocks": "gave-up"},
    "host-visibility": {"before-synchronising": "wrong"},
    "message-passing": {"no-fences": "wrong", "writer-fence-only": "wrong"},
}
NOT_IN_OPENCL = {"binary-semaphore", "warp-aggregated", "packed-128", "cooperative-groups"}


def outcomes(series):
    return {point.outcome for point in series.points}


def check(run):
    assert run.complete, run.error
    assert run.settings.clock == "device"
    for series in run.series:
        assert not series.falls_short, series
        assert series.judgements or run.device.api == "opencl" or outcomes(series) == {"unsupported"}, (
            run.notes
        )
        if series.variant in FAILURES[run.demo]:
            assert FAILURES[run.demo][series.variant] in outcomes(series), series
        elif outcomes(series) == {"unsupported"}:
            is_old = run.device.api == "cuda" and float(run.device.compute_capability) < 9
            assert is_old or (run.device.api == "opencl" and series.variant in NOT_IN_OPENCL), series
        elif series.broken_on_purpose:
            assert outcomes(series) <= {"no-failure-seen", "wrong", "gave-up"}, series
        else:
            assert outcomes(series) == {"correct"}, series


@pytest.mark.parametrize(
    ("layer", "name"),
    [("pycuda", "counter"), ("pycuda", "spin-lock"), *(("cuda-bindings", demo.name) for demo in all_demos())],
)
def test_cuda(machine, cuda_device, monkeypatch, layer, name):
    if layer == "pycuda":
        from importlib.util import find_spec

        if not find_spec("pycuda"):
            pytest.skip("needs pycuda")
    monkeypatch.setenv("INSPECTOR_CUDA_LAYER", layer)
    run = run_demo(find_demo(name), cuda_device, machine, quick=True)
    check(run)
    assert run.settings.layer == layer


def test_the_lock_to_take_home_beats_the_semaphore_at_full_load(machine, cuda_device):
    variants = ["warp-aggregated", "binary-semaphore"]
    run = run_demo(find_demo("spin-lock"), cuda_device, machine, variants=variants)
    full_load = {series.variant: run.sweeps[0].points(series)[-1][1] for series in run.series}
    ours, peer = (full_load[name] for name in variants)
    assert (ours.blocks, ours.threads) == (cuda_device.compute_units, 256)
    assert peer.ns_per_op >= 10 * ours.ns_per_op


@pytest.mark.parametrize("name", [demo.name for demo in all_demos()])
def test_opencl(machine, nvidia_opencl_device, name):
    run = run_demo(find_demo(name), nvidia_opencl_device, machine, quick=True)
    if name == "host-visibility":
        assert {point.reason for series in run.series for point in series.points} == {
            "It needs fine-grained shared virtual memory with atomics."
        }
    else:
        check(run)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (LOCKS / "fenced.cu", "no-failure-seen"),
        (LOCKS / "whole_program.cu", "no-failure-seen"),
        (LOCKS / "ticket_atomic_ref.cu", "no-failure-seen"),
        (resource("include", "inspector_lock.cuh"), "no-failure-seen"),
        (LOCKS / "no_fences.cu", "wrong"),
        (LOCKS / "never_released.cu", "gave-up"),
        (resource("include", "inspector_lock.cl"), "no-failure-seen"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_own_lock(request, machine, path, expected):
    lock = load_lock(path)
    device = request.getfixturevalue("cuda_device" if lock.api == "cuda" else "nvidia_opencl_device")
    run = run_demo(find_demo("spin-lock"), device, machine, quick=True, variants=["serial-limit"], lock=lock)
    assert run.complete, run.error
    assert outcomes(run.series[0]) - {"no-failure-seen"} == {expected} - {"no-failure-seen"}, run.series[0]
    # It gave up by itself, at the deadline, and did not have to be killed.
    assert all(point.launches for point in run.series[0].points)
