"""The result format, and what is said and drawn from it. The sample was measured on an NVIDIA GPU."""

import contextlib
import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from inspector.demos import readings
from inspector.demos.chart import ChartOptions, PlottedRun, chart_of, charts_of, layer_names
from inspector.demos.history import History
from inspector.demos.results import parse_results, read_results
from inspector.files.documents import to_json
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.measurement import DemoResults, Point, Run, Series
from inspector.report.csv import runs_to_csv
from inspector.report.export import export_runs

SAMPLE = Path(__file__).parents[1] / "formats" / "run-1.json"
DEVICE = Device(id="cuda:0", api="cuda", name="Card")


def point(time, outcome="correct", **fields):
    spread = time and (time, time)
    return Point(
        **{"blocks": 2, "threads": 32, "ns_per_op": time, "spread": spread, "launches": 9} | fields,
        outcome=outcome,
    )


def run_of(*series):
    return Run(
        demo="spin-lock", device=DEVICE, operation="section", failure="lost update", series=list(series)
    )


def test_the_stored_sample_still_opens_and_survives_a_round_trip():
    results = read_results(SAMPLE)
    assert parse_results(to_json(results), "copy") == results
    run = results.runs[0]
    assert [sweep.name for sweep in run.sweeps] == ["total_threads", "section_length", "locks"]
    assert "as fast as binary-semaphore; no-fences failed" in readings.sentence(run)


def test_a_stored_correct_on_a_broken_variant_opens_as_no_failure_seen_and_nothing_else_changes():
    stored = json.loads(SAMPLE.read_text())["runs"][0]["series"]
    opened = json.loads(to_json(read_results(SAMPLE)))["runs"][0]["series"]
    changed = 0
    for before, after in zip(stored, opened, strict=True):
        for point in before["points"]:
            if before["broken_on_purpose"] and point["outcome"] == "correct":
                point["outcome"], changed = "no-failure-seen", changed + 1
        assert after.items() >= before.items()
    assert changed


def test_the_users_lock_falls_short_where_it_was_never_tested_or_has_an_error():
    def own(outcome, *severities):
        findings = [Finding(code="c", severity=one, file="a.cu", message="m") for one in severities]
        return Series(variant="v", role="own", points=[point(None, outcome)], findings=findings)

    assert not own("correct", "warning").falls_short
    assert own("correct", "error").falls_short
    assert own("unsupported").falls_short
    assert readings.sentence(run_of(own("unsupported"))) == "Your lock could not be tested."


def test_no_result_is_written_that_could_not_be_opened_again(tmp_path):
    with pytest.raises(InspectorError, match="could not be opened again"):
        export_runs([DemoResults(runs=[run_of()] * 40)] * 2, tmp_path / "all.json")
    assert not list(tmp_path.iterdir())


def test_the_least_fields_are_enough():
    least = {"blocks": 1, "threads": 8, "parameters": {}, "ns_per_op": 5, "spread": [4, 6], "repeats": 3}
    series = {
        "variant": "v",
        "broken_on_purpose": True,
        "points": [least | {"lost": 0, "outcome": "correct"}],
    }
    run = {"demo": "mine", "device": {"id": "x", "api": "cuda", "name": "Card"}, "series": [series]}
    (chart,) = charts_of(
        [parse_results(json.dumps({"kind": "run", "format": 1, "runs": [run]}), "f")], ChartOptions()
    )
    assert [mark[:4] for mark in chart.curves[0].marks] == [(8, 5, 4, 6)]
    assert "no failure seen in 3 runs" in chart.sentence


@pytest.mark.parametrize("unproven", [{"broken_on_purpose": True}, {"role": "own"}, {"narrow_fence": True}])
def test_a_lock_that_is_not_known_to_be_right_never_reads_as_correct(unproven):
    run = run_of(Series(variant="v", points=[point(5)], **unproven))
    (chart,) = charts_of([DemoResults(runs=[run])], ChartOptions())
    assert run.series[0].points[0].outcome == "no-failure-seen"
    for text in (chart.curves[0].marks[0].text, runs_to_csv([DemoResults(runs=[run])])):
        assert "no failure seen in 9 runs" in text
        assert "correct" not in text
    assert "no failure seen in 9 runs" in chart.sentence


def test_the_sentence_holds_the_fastest_sound_variant_against_the_peer():
    run = run_of(
        Series(variant="cheat", broken_on_purpose=True, points=[point(1, "wrong", lost=50, operations=200)]),
        Series(variant="stuck", points=[point(None, "gave-up")]),
        Series(variant="slowest", points=[point(9000)]),
        Series(variant="peer", role="peer", points=[point(2500)]),
        Series(variant="best", points=[point(100)]),
        Series(variant="bound", role="limit", points=[point(60)]),
    )
    assert readings.sentence(run) == (
        "With 64 threads, best takes 100 ns per section, 25× as fast as peer; "
        "cheat failed, with 25% lost updates; stuck gave up."
    )


def test_no_winner_is_named_where_the_spreads_overlap():
    run = run_of(
        Series(variant="a", points=[point(10, spread=(8, 40))]), Series(variant="b", points=[point(30)])
    )
    assert "not clearly faster than b" in readings.sentence(run)


@pytest.mark.parametrize(
    ("nanoseconds", "text"),
    [(0.000467, "0.000467 ns"), (62.54, "62.5 ns"), (117, "117 ns"), (2710, "2.71 µs")],
)
def test_durations(nanoseconds, text):
    assert readings.duration(nanoseconds) == text


def test_throughput_turns_the_band_over():
    run = run_of(Series(variant="v", points=[point(100, spread=(50, 200))]))
    assert chart_of([PlottedRun(run)], ChartOptions(throughput=True)).curves[0].marks[0][1:4] == (
        1e7,
        5e6,
        2e7,
    )


def test_a_parameters_sweep_holds_the_load_still():
    (chart,) = charts_of([read_results(SAMPLE)], ChartOptions(sweep="locks"))
    fenced = next(curve for curve in chart.curves if curve.variant == "fenced")
    assert [mark.x for mark in fenced.marks] == [1, 8, 64, 1024]
    assert all("of 32 threads" in mark.text for mark in fenced.marks)


def test_overlaid_runs_get_names_that_differ():
    here, there = run_of(), replace(run_of(), device=replace(DEVICE, name="Other"))
    layers = [
        PlottedRun(here, "2026-01-01T10:00:00"),
        PlottedRun(here, "2026-01-02T10:00:00"),
        PlottedRun(there),
        PlottedRun(there),
    ]
    assert layer_names(layers) == [
        *("Card (CUDA), 2026-01-01 10:00:00", "Card (CUDA), 2026-01-02 10:00:00"),
        *("Other (CUDA), run 3", "Other (CUDA), run 4"),
    ]


def test_csv_has_a_row_for_each_point_says_who_shared_the_gpu_and_runs_no_formula():
    run = replace(
        run_of(Series(variant="=1+1", points=[point(5), point(None, "gave-up")])), shared_with="Busy."
    )
    rows = list(csv.DictReader(io.StringIO(runs_to_csv([DemoResults(runs=[run])]))))
    assert [(row["variant"], row["ns_per_op"], row["outcome"], row["note"]) for row in rows] == [
        ("'=1+1", "5", "correct", "Busy."),
        ("'=1+1", "", "gave-up", "Busy."),
    ]


def test_history_follows_the_device_and_keeps_what_is_overlaid():
    history, other = History(), replace(run_of(), device=replace(DEVICE, id="cuda:1"))
    first = history.add(run_of(), "first")
    history.overlay(first, True)
    for number in range(40):
        history.add(other, str(number))
    assert [date for _, date in history.shown] == ["39", "first"]
    assert len(history.layers) == 16
    history.follow(DEVICE)
    assert [date for _, date in history.shown] == ["first"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a saved result"),
        ('{"kind": "devices", "format": 1}', "holds 'devices' output"),
        ('{"kind": "run", "format": 2, "version": "9"}', "upgrade"),
        ('{"kind": "run", "format": 1, "runs": []}', "no runs"),
        ('{"kind": "run", "format": 1, "runs": [{"demo": 1}]}', r"runs\[0\]\.demo"),
        (to_json(DemoResults(runs=[run_of()] * 65)), "limit of 64 runs"),
    ],
    ids=range(6),
)
def test_what_is_not_a_result_is_refused_with_the_reason(text, message):
    with pytest.raises(InspectorError, match=message):
        parse_results(text, "saved.json")


@pytest.mark.slow
@settings(max_examples=150)
@given(st.data())
def test_a_damaged_result_is_drawn_or_refused(data):
    document = json.loads(SAMPLE.read_text())
    holder = document["runs"][0]
    key = data.draw(st.sampled_from(["series", "series", "series", "sweeps", "settings", "operation"]))
    while isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 9)):
        holder = holder[key]
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
    holder[key] = data.draw(
        st.sampled_from([None, 0, -1, 1e-320, 1e18, 1 << 61, "", "wrong", [], {}, [0, 0]])
    )
    with contextlib.suppress(InspectorError):
        results = parse_results(json.dumps(document), "damaged")
        assert runs_to_csv([results])
        assert charts_of([results], ChartOptions(throughput=True))[0].sentence
