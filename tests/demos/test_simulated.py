"""The demos and users' locks on cards that are not there, and the verdicts of live runs."""

import csv
import io
from pathlib import Path

import pytest

from inspector.demos import readings
from inspector.demos.chart import ChartOptions, charts_of
from inspector.demos.definitions import all_demos, find_demo
from inspector.demos.own_lock import LockDoesNotBuild, load_lock
from inspector.demos.results import read_results, results_of
from inspector.demos.runner import run_demo
from inspector.files.paths import resource
from inspector.hardware import catalogue
from inspector.model.source import Source
from inspector.report.csv import runs_to_csv
from inspector.worker.local import LocalMachine

LOCKS = Path(__file__).with_name("locks")
FORMATS = Path(__file__).parents[1] / "formats"
SPIN_LOCK = find_demo("spin-lock")
#: Every variant that is always broken. All others are clean, but for the naive locks in lockstep.
FAULTS = {
    "plain-add": {"racy"},
    "no-fences": {"racy"},
    "no-lock": {"racy"},
    "writer-fence-only": {"racy"},
    "field-by-field": {"wrong"},
    "before-synchronising": {"wrong"},
    "too-many-blocks": {"hangs"},
    # The compiler decides whether the load stays in the loop.
    "non-volatile-poll": {"racy", "hangs"},
}
NEEDS_A_NEWER_CARD = {"warp-aggregated", "binary-semaphore", "packed-128", "release-acquire"}
NEEDS_CUDA = {"binary-semaphore", "warp-aggregated", "packed-128", "cooperative-groups"}


def lock_on(machine, device, lock):
    run = run_demo(SPIN_LOCK, device, machine, quick=True, variants=["serial-limit"], lock=lock)
    assert run.complete, run.error
    return run, run.series[0]


@pytest.mark.slow
@pytest.mark.parametrize("demo", all_demos(), ids=lambda demo: demo.name)
@pytest.mark.parametrize("api", ["cuda", "opencl"])
@pytest.mark.parametrize(("card", "lockstep"), [("GTX 750", True), ("H100", False)])
def test_sound_variants_are_clean_and_broken_ones_are_caught(machine, demo, api, card, lockstep):
    run = run_demo(demo, catalogue.find(card, api), machine, quick=True)
    assert (run.complete, run.simulated) == (True, True), run.error
    assert all(point.ns_per_op is None for series in run.series for point in series.points)
    for series in run.series:
        if not series.judgements:
            lacking = (NEEDS_CUDA if api == "opencl" else set()) | (NEEDS_A_NEWER_CARD if lockstep else set())
            lacks_hardware = (lockstep and series.variant == "cooperative-groups") or (
                api == "opencl" and demo.name == "host-visibility"
            )
            assert series.variant in lacking or lacks_hardware, series
            continue
        hangs = lockstep and series.variant.startswith("naive")
        (judgement,) = series.judgements
        assert judgement.verdict in FAULTS.get(series.variant, {"hangs" if hangs else "clean"}), series
        assert judgement.lockstep == lockstep
        assert not series.falls_short
        if judgement.verdict == "clean":
            assert (series.findings, judgement.schedules) == ([], 4)
        elif judgement.verdict != "wrong":
            assert readings.lines_of(series, series.findings[0]), series


def test_the_counts_are_those_of_the_source(machine):
    run = run_demo(find_demo("counter"), catalogue.find("sm_86"), machine, quick=True)
    work = {series.variant: series.points[-1].work for series in run.series}
    assert {name: each.atomics for name, each in work.items()} == {
        "plain-add": 0,
        "atomic-add": 1,
        "compare-and-swap": 1,
        "shared-then-global": 1 / 128,
        "warp-aggregated": 1 / 32,
    }
    assert [name for name, each in work.items() if each.failed_tries] == ["compare-and-swap"]
    assert [name for name, each in work.items() if each.shared_atomics] == ["shared-then-global"]


@pytest.mark.slow
def test_two_cards_stand_side_by_side_and_the_saved_result_shows_the_same(cli, tmp_path):
    cards, saved = ("--device", "GTX 1080", "--device", "RTX 4090"), tmp_path / "saved.json"
    shown = cli("run", "spin-lock", *cards, "--quick", "--variant", "naive", "--plot", saved)
    assert shown.code == 0
    assert ["naive", "hangs", "clean"] in [line.split() for line in shown.out.splitlines()]
    assert "| while (atomicCAS(lock, 0, 1) != 0" in shown.out
    assert "Nanoseconds" not in shown.out
    assert cli("plot", saved).out == shown.out
    assert cli("plot", saved, "--count", "failed-tries", "-o", tmp_path / "tries.svg").code == 0
    assert "Failed tries per section" in (tmp_path / "tries.svg").read_text()
    waits = read_results(saved).runs[0].series[0].findings[0].evidence
    assert (waits.unit, waits.holder is None, len(waits.groups) > 1) == ("lane", False, True)


def test_times_and_counts_are_never_on_one_plot():
    saved = [read_results(FORMATS / name) for name in ("run-1.json", "run-simulated-1.json")]
    timed, counted = charts_of(saved, ChartOptions(throughput=True))
    assert (timed.y_label, counted.y_label) == ("Sections per second", "Global atomics per section")
    assert "naive hangs" in counted.sentence
    assert counted.sentence.endswith("naive is clean.")
    rows = list(csv.DictReader(io.StringIO(runs_to_csv(saved[1:]))))
    assert {row["ns_per_op"] for row in rows} == {""}
    assert {(row["verdict"], row["atomics_per_op"]) for row in rows if row["variant"] == "no-fences"} == {
        ("racy", "2.0")
    }


@pytest.mark.slow
def test_a_live_run_calls_the_lock_with_no_fences_racy(machine, opencl_device):
    run = run_demo(SPIN_LOCK, opencl_device, machine, quick=True, variants=["no-fences", "fenced"])
    assert not run.simulated
    assert all(point.ns_per_op and not point.work for series in run.series for point in series.points)
    assert [readings.judgement(series) for series in run.series] == ["racy", "clean"]
    assert "in the simulator no-fences is racy" in readings.sentence(run)
    assert [each.text for each in readings.lines_of(run.series[0], run.series[0].findings[0])]


@pytest.mark.slow
def test_a_live_run_says_so_where_it_could_not_be_checked(opencl_device, monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECTOR_LIBCLC", str(tmp_path))
    with LocalMachine() as without_libclc:
        run = run_demo(SPIN_LOCK, opencl_device, without_libclc, quick=True, variants=["serial-limit"])
    assert (run.complete, run.series[0].judgements) == (True, [])
    assert any("not checked" in note and "libclc" in note for note in run.notes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "card", "verdict", "falls_short"),
    [
        (LOCKS / "fenced.cu", "RTX 4090", "hangs in lockstep", False),
        (LOCKS / "fenced.cu", "GTX 1080", "hangs in lockstep", True),
        (LOCKS / "whole_program.cu", "RTX 4090", "hangs in lockstep", False),
        (LOCKS / "no_fences.cu", "RTX 4090", "racy, and hangs in lockstep", True),
        (LOCKS / "never_released.cu", "RTX 4090", "hangs", True),
        (LOCKS / "fenced.cl", "H100", "hangs in lockstep", False),
        (LOCKS / "no_lock_at_all.cl", "gfx90a", "racy", True),
        (resource("include", "inspector_lock.cuh"), "GTX 1080", "clean", False),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_lock_is_judged_under_both_kinds_of_scheduling(machine, path, card, verdict, falls_short):
    lock = load_lock(path)
    _, series = lock_on(machine, catalogue.find(card, lock.api), lock)
    assert {each.lockstep for each in series.judgements} == {False, True}
    assert (readings.judgement(series), series.falls_short) == (verdict, falls_short)
    assert {each.file for each in series.findings} <= {lock.name}
    assert "correct" not in {point.outcome for point in series.points}


@pytest.mark.slow
def test_a_fence_that_reaches_only_the_block_is_racy(machine):
    text = """__device__ bool try_lock(int *l) {
        bool won = !atomicExch(l, 1); __threadfence_block(); return won; }
    __device__ void unlock(int *l) { __threadfence_block(); atomicExch(l, 0); }"""
    run, series = lock_on(machine, catalogue.find("sm_86"), Source(name="mine.cu", text=text, api="cuda"))
    assert readings.sentence(run).startswith("Your lock is racy;")
    assert (series.findings[0].code, series.findings[0].line) == ("data-race", 1)
    assert results_of([run]).runs[0].series[0].falls_short


def test_a_lock_that_does_not_build_is_reported_on_its_own_line(machine):
    text = "\n__device__ void lock(int *l) { while (oops) {} }\n__device__ void unlock(int *l) {}"
    with pytest.raises(LockDoesNotBuild, match=r"mine\.cu:2: .*oops"):
        lock_on(machine, catalogue.find("sm_86"), Source(name="mine.cu", text=text, api="cuda"))


def test_a_card_runs_no_variant_whose_atomics_it_lacks(machine):
    run = run_demo(find_demo("local-lock"), catalogue.find("Quadro FX 3700"), machine, quick=True)
    assert [series.variant for series in run.series if series.judgements] == ["no-lock", "reduction"]
    assert run.series[1].points[0].reason == "It needs compute capability 1.2."


def test_a_language_that_the_card_lacks_is_refused(cli):
    refused = cli("run", "counter", "--device", "gfx90a", "--language", "cuda")
    assert (refused.code, "does not run CUDA" in refused.err) == (2, True)
