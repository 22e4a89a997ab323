import json

import pytest

RACY = """\
__global__ void add(int *lock, int *total) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    *total += 1;
    atomicExch(lock, 0);
}
"""


@pytest.fixture
def launch(cli, tmp_path):
    (tmp_path / "a,b.cu").write_text(RACY)
    common = ["launch", "a,b.cu", "--device=RTX 3060", "--grid=4", "--block=1", "--arg=total=zeros:1"]
    return lambda *arguments: cli(*common, *arguments, cwd=tmp_path)


@pytest.mark.slow
def test_the_text_names_the_card_the_check_and_the_counts(launch):
    done = launch("--traffic", "--expect=total=4")
    assert done.code == 1
    for said in (
        "simulated GeForce RTX 3060",
        "under 4 schedules",
        "as expected in total",
        "Sectors",
        "a,b.cu:3",
    ):
        assert said in done.out


@pytest.mark.slow
def test_a_fix_is_tried_on_the_simulator_and_then_launched(launch, tmp_path):
    done = launch("--fix", "--json")
    assert (done.code, done.json["findings"], done.json["diff"].count("+    __threadfence();")) == (0, [], 2)
    assert (tmp_path / "a,b.cu").read_text().count("__threadfence();") == 2


@pytest.mark.slow
def test_sarif(launch):
    (run,) = json.loads(launch("--format=sarif").out)["runs"]
    (result,) = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (result["ruleId"], result["level"]) == (run["tool"]["driver"]["rules"][0]["id"], "error")
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("a%2Cb.cu", 3)
    assert len(result["fixes"][0]["artifactChanges"][0]["replacements"]) == 2


@pytest.mark.slow
def test_github_annotations_stay_on_one_line_each(launch, cli, tmp_path):
    (line,) = launch("--format=github").out.splitlines()
    assert line.startswith("::error file=a%2Cb.cu,line=3,title=data-race::Thread")
    built = cli("build", "a,b.cu", "--device=sm_86", "--format=github", cwd=tmp_path)
    assert {each.split()[0] for each in built.out.splitlines()} == {"::warning"}
    assert launch("--format=github", "--json").code == 2


@pytest.mark.slow
def test_an_edit_that_leaves_its_race_is_refused(cli, tmp_path):
    """No fence can mend a lock that is another one in each block."""
    text = RACY.replace("(lock,", "(&lock[blockIdx.x],")
    for name, arguments in (("rebuilt.cu", []), ("tried.cu", ["--grid=2"])):
        (tmp_path / name).write_text(text)
        cli("build", name, "--device=sm_86", "--block=1", "--fix", *arguments, cwd=tmp_path)
    assert "__threadfence();" in (tmp_path / "rebuilt.cu").read_text()
    assert (tmp_path / "tried.cu").read_text() == text
