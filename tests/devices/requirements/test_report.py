"""What an administrator reads: unknown or failed, the remedy, the tools, and machines that are alike."""

import csv
import shutil
import subprocess

import pytest
from msgspec.structs import replace

from inspector.devices.check import check_many
from inspector.devices.host_names import fold_hosts
from inspector.devices.importers import read_devices, read_file
from inspector.devices.listing import merged
from inspector.devices.requirements.expressions import parse_requirement
from inspector.devices.requirements.files import parse_requirements, read_requirements, to_toml
from inspector.files.documents import to_json
from inspector.hardware import catalogue
from inspector.model.device import DriverProblem, Tool
from inspector.model.errors import InspectorError
from tests.devices.lab import EMBEDDED, HOSTILE, TESTS, h200, save, snapshot

WITH_TOOLS = read_file(TESTS / "formats" / "snapshot-1-tools.json")[0]
SMI = read_file(TESTS / "dumps" / "nvidia-smi.csv")[0]
CLINFO = read_file(TESTS / "dumps" / "clinfo-h200.txt")[0]
KEPLER = read_devices("name, driver_version\nTesla K80, 450.80\n", "old")[0]
LISTED = replace(h200("cuda"), properties=h200("cuda").properties | {"CUDA_LAYER": "cuda-bindings"})


def judged(machine, *expressions):
    return check_many([machine], {}, [*map(parse_requirement, expressions)]).machines[0]


@pytest.mark.parametrize(
    ("machine", "expression", "result", "remedy"),
    [
        (WITH_TOOLS, "nvcc>=12", "pass", None),
        (WITH_TOOLS, "host_compiler", "pass", None),
        (WITH_TOOLS, "g++>=12", "pass", None),
        (WITH_TOOLS, "not msvc", "pass", None),
        (WITH_TOOLS, "nvcc>=14", "fail", "Install a CUDA toolkit"),
        (replace(WITH_TOOLS, tools=[Tool("gcc", None)]), "host_compiler", "fail", "apt install g++"),
        (SMI, "nvcc>=12", "unknown", "inspector devices --json"),
        (SMI, "not nvcc", "unknown", "inspector devices --json"),
        (SMI, "cuda>=12", "unknown", "inspector devices --json"),
        (SMI, "opencl>=1.2", "unknown", "inspector devices --json"),
        (SMI, "cc>=8.0", "pass", None),
        (SMI, "cc>=9.0", "fail", "another card"),
        (SMI, "devices>=3", "fail", "number of such cards"),
        (SMI, "driver>=590", "fail", "driver"),
        (CLINFO, "cuda", "unknown", "inspector devices --json"),
        (KEPLER, "driver>=460", "fail", "Install release 470"),
        (KEPLER, "driver>=535", "fail", "another card"),
        (snapshot("a", LISTED), "cl_khr_fp64", "fail", "nvidia-opencl-icd"),
        (snapshot("a", catalogue.find("gfx90a")), "cc>=7.0", "fail", "NVIDIA card"),
        (snapshot("a", EMBEDDED), "cc>=7.0", "fail", "inspector doctor"),
        (
            snapshot("a", h200(), problems=[DriverProblem("cuda", "It crashed.")]),
            "fp64",
            "fail",
            "nvidia-smi",
        ),
        (snapshot("a", problems=[DriverProblem("ssh", "It did not answer.")]), "fp64", "unknown", "reached"),
    ],
)
def test_each_machine_that_does_not_pass_has_its_remedy(machine, expression, result, remedy):
    verdict = judged(machine, expression)
    assert (verdict.met, verdict.unknown) == (result == "pass", result == "unknown")
    assert remedy in " ".join(verdict.remedies) if remedy else not verdict.remedies


def test_a_known_failure_outweighs_what_is_unknown():
    verdict = judged(SMI, "nvcc>=12", "cc>=9.0", "global_memory>=80GB")
    assert not verdict.unknown
    assert [one.unknown for one in verdict.requirements] == [True, False, False]
    assert verdict.remedies[1] == "It takes another card to meet cc>=9.0 and global_memory>=80GB."


def test_a_course_that_needs_only_tools_needs_no_card():
    assert judged(replace(snapshot("a", EMBEDDED), tools=WITH_TOOLS.tools), "nvcc>=12", "host_compiler").met


def test_a_host_compiler_has_no_one_version():
    with pytest.raises(InspectorError, match="gcc>=11"):
        parse_requirement("host_compiler>=11")


def test_each_machine_of_one_file_keeps_its_own_tools():
    both = merged([replace(snapshot(name), tools=[Tool("nvcc", name)]) for name in ("11.8", "12.4")])
    assert [judged(one, "nvcc>=12").met for one in read_devices(to_json(both), "")] == [False, True]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_a_snapshot_records_this_machines_compiler(cli):
    version = subprocess.check_output(["g++", "-dumpfullversion"], text=True).strip()
    assert {"name": "gcc", "version": version, "machine": None} in cli("devices", "--json").json["tools"]
    assert cli("check", "--require", f"gcc=={version}", "--require", "host_compiler").code == 0


@pytest.mark.parametrize(
    ("hosts", "folded"),
    [
        ("lab03 lab01 lab02 lab07 gpu", "lab[01-03,07],gpu"),
        ("n9 n10 n11", "n[9-11]"),
        ("r1n1.uni r1n2.uni r2n1.uni", "r1n[1-2].uni,r2n1.uni"),
        ("a(1).json a(2).json", "a(1).json,a(2).json"),
    ],
)
def test_names_fold(hosts, folded):
    assert fold_hosts(hosts.split()) == folded


def test_the_title_survives_saving():
    course = read_requirements(TESTS / "formats" / "requirements-1-tools.toml")
    saved = parse_requirements(to_toml(["fp64"], course.title, course.description), "")
    assert (saved.title, saved.description) == ("GPU programming, spring", "What the exercises need.")


@pytest.mark.slow
def test_the_report_has_the_title_the_groups_and_the_remedies(cli, tmp_path):
    alike = [replace(snapshot(f"lab0{n}", h200()), tools=WITH_TOOLS.tools) for n in (1, 2, 3)]
    lab = save(tmp_path / "lab", *alike, snapshot("lab04", h200()), snapshot("lab05", EMBEDDED))
    (tmp_path / "c.toml").write_text(to_toml(["cc>=7.0", "nvcc>=12"], HOSTILE))
    for name in ("r.html", "r.csv"):
        done = cli("check", "--from", lab, "--requirements", tmp_path / "c.toml", "--output", tmp_path / name)
    assert done.code == 1
    assert done.out.startswith(HOSTILE)
    rows = [line.split()[:3] for line in done.out.splitlines()[3:6]]
    assert rows == [["lab[01-03]", "3", "pass"], ["lab04", "1", "unknown"], ["lab05", "1", "FAIL"]]
    page = (tmp_path / "r.html").read_text()
    assert all(words in page for words in ("<h1>=cmd|&lt;img", "lab[01-03]", "inspector doctor"))
    assert '<td class="note" colspan="5">' in page.partition("lab05")[2].partition("What to do:")[0]
    assert "With 1 failing and 1 unknown, 3 of 5 machines passed." in done.out
    table = list(csv.DictReader((tmp_path / "r.csv").open(encoding="utf-8-sig")))
    assert [bool(row["Remedy"]) for row in table] == [False, False, False, True, True]
