"""The commands `demos`, `run` and `plot`."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

TESTS = Path(__file__).parents[1]
SAMPLE = TESTS / "formats" / "run-1.json"
LOCKS = TESTS / "demos" / "locks"
NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "QT_QPA_PLATFORM": ""}
POINT_FIELDS = {
    "blocks",
    "threads",
    "parameters",
    "ns_per_op",
    "spread",
    "repeats",
    "lost",
    "metrics",
    "outcome",
}


def test_demos_lists_them_and_shows_a_lesson_and_a_source(cli):
    listed = cli("demos", "--json").json
    assert (listed["kind"], len(listed["demos"])) == ("demos", 8)
    assert listed["demos"][0].items() >= {"name": "counter", "apis": ["cuda", "opencl"]}.items()
    assert "A lock has two jobs" in cli("demos", "spin-lock").out
    assert "__kernel void plain_add" in cli("demos", "counter", "--source", "opencl").out


@pytest.mark.slow
def test_run_prints_the_result_format_and_writes_a_plot(cli, opencl_device, tmp_path):
    picture = tmp_path / "plot.png"
    done = cli(
        "run", "counter", "--quick", "--json", "--device", opencl_device.id, "--plot", picture, env=NO_DISPLAY
    )
    assert (done.code, done.err) == (0, "")
    assert done.json.keys() >= {"kind", "format", "version", "machine", "date"}
    (run,) = done.json["runs"]
    assert (run["demo"], run["device"]["name"]) == ("counter", opencl_device.name)
    assert [series["broken_on_purpose"] for series in run["series"]] == [True, False, False, False, False]
    assert all(point.keys() >= POINT_FIELDS for series in run["series"] for point in series["points"])
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "code", "text"),
    [("fenced.cl", 0, "no failure seen in"), ("never_released.cl", 1, "Your lock gave up")],
)
def test_the_users_lock_decides_the_exit_code(cli, opencl_device, name, code, text):
    done = cli("run", "--lock", LOCKS / name, "--quick", "--variant", "fenced", "--device", opencl_device.id)
    assert done.code == code
    assert text in done.out


@pytest.mark.slow
def test_a_lock_with_no_fences_is_not_correct_and_its_faults_are_findings(cli, opencl_device, tmp_path):
    chosen = ("--quick", "--variant", "no-fences", "--device", opencl_device.id)
    outputs = ("--plot", "run.json", "--plot", "run.csv", "--plot", "run.svg")
    done = cli(
        "run", "spin-lock", "--lock", LOCKS / "no_fences.cl", *chosen, *outputs, "--json", cwd=tmp_path
    )
    own, broken = done.json["runs"][0]["series"]
    assert {point["outcome"] for point in own["points"]} == {"no-failure-seen"}
    assert "correct" not in {point["outcome"] for point in broken["points"]}
    found = {(finding["code"], finding["line"]) for finding in own["findings"]}
    assert found >= {("lockstep-deadlock", 1), ("lock-without-fence", 1), ("unlock-without-fence", 2)}
    assert {finding["code"] for finding in broken["findings"]} == {"data-race"}
    assert (done.code, own["findings"][0]["code"]) == (1, "data-race")
    texts = [cli("plot", tmp_path / "run.json").out]
    texts += [(tmp_path / name).read_text(encoding="utf-8") for name in ("run.csv", "run.svg")]
    for text in texts:
        assert "[lockstep-deadlock]" in text
        assert "correct" not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "Name a demo"),
        (["run", "spin-lok"], "Did you mean 'spin-lock'"),
        (["run", "counter", "--variant", "ticket"], "no variant called 'ticket'"),
        (["run", "counter", "--lock", LOCKS / "fenced.cl"], "--lock goes with"),
        (["run", "spin-lock", "--lock", "absent.cl"], "Cannot read absent.cl"),
        (["run", "counter", "--plot", "plot.bmp"], "must end in"),
        (["run", "counter", "--plot", "absent/plot.png"], "no folder absent"),
        (["run", "all", *["--device", "cpu"] * 9, "--plot", "all.json"], "result file holds 64"),
        (["plot", LOCKS / "fenced.cl"], "fenced.cl is not a"),
        (["plot", SAMPLE, "--output", SAMPLE], "one of the inputs"),
        (["plot", SAMPLE, "--sweep", "colour"], "no sweep called"),
    ],
)
def test_bad_usage_is_named_before_anything_runs(cli, arguments, message):
    done = cli(*arguments)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


@pytest.mark.slow
def test_plot_overlays_results_in_every_format_with_no_display(cli, tmp_path):
    other = json.loads(SAMPLE.read_text())
    other["runs"][0]["device"]["name"] = "<b>Other & card</b>"
    (tmp_path / "other.json").write_bytes(json.dumps(other, indent=1).replace("\n", "\r\n").encode("utf-16"))
    outputs = [word for suffix in ("png", "svg", "csv", "json") for word in ("--output", f"out.{suffix}")]
    done = cli("plot", SAMPLE, "other.json", *outputs, env=NO_DISPLAY, cwd=tmp_path)
    assert (done.code, done.err) == (0, "")

    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    svg = ElementTree.parse(tmp_path / "out.svg")
    texts = {element.text for element in svg.iterfind(".//{*}text")}
    assert texts >= {"binary-semaphore", "wrong result", "<b>Other & card</b> (CUDA)", "33,792"}
    assert svg.find(".//{*}image") is None
    points = sum(len(series["points"]) for series in other["runs"][0]["series"])
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        assert len(list(csv.DictReader(file))) == 2 * points
    assert len(json.loads((tmp_path / "out.json").read_bytes())["runs"]) == 2


def test_plot_with_no_output_prints_the_tables(cli):
    out = cli("plot", SAMPLE, "--variant", "ticket", "--variant", "no-fences").out
    assert "lost updates" in out
    assert "binary-semaphore" not in out
