"""The timing loop."""

import random
import struct

import pytest

from inspector.backends.sampling import Sampler
from inspector.model.plan import Buffer, Copy, Measure, Read, Start
from tests.backends.layers import ADD, CUDA_LAYERS, EVERY_LAYER, ONE, integers


def sampled(times, clock=lambda _: None, **settings):
    sampler, run = Sampler(Measure(action=ADD, warm_up=0, **settings)), 0
    while sampler.wants_more:
        sampler.add(times(run), clock(run))
        run += 1
    return sampler.timing()


def test_noisier_times_take_more_runs():
    noise = random.Random(1)
    steady, noisy = (sampled(lambda _, sd=sd: noise.gauss(1000, sd), seconds=60) for sd in (1, 30))
    assert steady.settled
    assert noisy.settled
    assert len(steady.samples) == 10
    assert len(noisy.samples) > 100
    assert noisy.median == pytest.approx(1000, rel=0.006)


def test_one_interrupted_run_changes_nothing():
    timing = sampled(lambda run: 1e6 if run == 2 else 1000, seconds=60)
    assert (timing.median, len(timing.samples)) == (1000, 10)


def test_runs_on_a_slow_clock_are_dropped_unless_there_are_no_others():
    waking = sampled(lambda run: 5000 if run < 7 else 1000, lambda run: 0.2 if run < 7 else 1, seconds=60)
    assert (set(waking.samples), waking.dropped, waking.throttled) == ({1000}, 7, False)
    hot = sampled(lambda _: 2000, lambda _: 0.5, seconds=0)
    assert (hot.samples, hot.throttled) == ([2000] * 3, True)


def test_a_long_run_is_timed_once_unless_more_are_asked_for():
    assert len(sampled(lambda _: 3e9, seconds=0).samples) == 1
    assert len(sampled(lambda _: 3e9, seconds=0, min_runs=4, max_runs=4, fewest_runs=4).samples) == 4


@pytest.mark.parametrize(("time", "runs"), [(2500, 1), (1100, 3), (900, 10)])
def test_a_slow_candidate_is_given_up_early(time, runs):
    assert len(sampled(lambda _: time, give_up_above=1000, seconds=60).samples) == runs


@EVERY_LAYER
def test_every_run_starts_from_the_same_buffers(run):
    step = Measure(
        action=ADD, resets=["out"], flush=1 << 20, min_runs=6, max_runs=6, seconds=60, checks=[Read("out")]
    )
    result = run(step, Read("out"))
    assert list(map(integers, result.reads)) == [[107, 7, 7, 7]] * 5
    (timing,) = result.timings
    assert len(timing.samples) == 6
    assert min(timing.samples) > 0
    assert result.times == []


@CUDA_LAYERS
def test_every_run_starts_from_the_programs_own_first_values(run):
    step = Measure(action=Start("greet", ONE, ONE), min_runs=3, max_runs=3)
    assert set(run(step, layer="cuda-bindings").printed.splitlines()) == {"hello 1"}


@EVERY_LAYER
def test_copies_to_and_from_the_host_are_timed(run):
    data = struct.pack("4i", 1, 2, 3, 4)
    buffers = [Buffer("from", 16, data, "pinned"), Buffer("device", 16), Buffer("to", 16, kind="pinned")]
    steps = [Measure(action=Copy(*ends, 12), max_runs=3) for ends in (("device", "from"), ("to", "device"))]
    result = run(*steps, Read("to"), buffers=buffers)
    assert integers(result.reads[0]) == [1, 2, 3, 0]
    assert [len(timing.samples) for timing in result.timings] == [3, 3]
