import pytest
from msgspec.structs import replace

from inspector.model.device import DriverProblem
from tests.devices.lab import EMBEDDED, FAILED_RUN, REQUIREMENTS, h200, save, snapshot


def outcomes(done):
    return [(one["expression"], one["met"]) for one in done.json["requirements"]]


@pytest.mark.slow
def test_requirements_set_the_exit_code_and_skip_the_matrix(cli, opencl_device):
    done = cli("check", opencl_device.id, "--require", "cl_khr_fp64", "--require", "cc>=7.0", "--json")
    assert (done.code, done.json["kind"], done.json["atomics"]) == (1, "check", [])
    assert outcomes(done) == [("cl_khr_fp64", True), ("cc>=7.0", False)]
    assert cli("check", opencl_device.id, "--require", "cl_khr_fp64").code == 0


@pytest.mark.slow
def test_the_embedded_device_counts_only_when_named(cli, opencl_device):
    done = cli("check", "--require", "type==cpu")
    assert done.code == 1
    assert "Failed." in done.out


@pytest.mark.slow
def test_a_named_atomic_is_run_and_no_other(cli, opencl_device):
    done = cli("check", opencl_device.id, "--require", "atom_add(long, local)", "--json")
    assert done.code == 0
    assert [
        (cell["spelling"], cell["type"], cell["memory"], cell["status"]) for cell in done.json["atomics"]
    ] == [("atom_add", "int64", "shared", "works")]


def test_a_misspelling_is_bad_usage(cli):
    done = cli("check", "sm_86", "--require", "cl_khr_pf64", "--json")
    assert (done.code, done.out) == (2, "")
    assert "Did you mean cl_khr_fp64?" in done.err


def test_the_matrix_of_a_catalogue_card(cli, tmp_path):
    done = cli("check", "GTX 280", "--output", tmp_path / "matrix.html")
    assert done.code == 0
    for text in (done.out, (tmp_path / "matrix.html").read_text(encoding="utf-8")):
        assert "Built-in, shared memory: device scope, relaxed" in text
        assert "advertised, untested" in text


def test_a_saved_machine_counts_its_devices(cli, tmp_path):
    file = save(tmp_path, snapshot("twin", h200(), h200(), EMBEDDED)) / "twin.json"
    done = cli("check", f"{file}:1", "--requirements", REQUIREMENTS, "--require", "devices==2")
    assert done.code == 0, done.out


def test_a_saved_machine_whose_driver_was_dead_fails_unless_its_cpu_is_named(cli, tmp_path):
    file = (
        save(tmp_path, snapshot("dead", EMBEDDED, problems=[DriverProblem("cuda", "It crashed.")]))
        / "dead.json"
    )
    done = cli("check", file, "--require", "cl_khr_fp64")
    assert (done.code, "It crashed." in done.out) == (1, True)
    assert cli("check", f"{file}:0", "--require", "cl_khr_fp64").code == 0


def test_a_folder_gives_a_row_for_each_machine(cli, tmp_path):
    lab = save(
        tmp_path / "lab",
        snapshot("good", h200(), EMBEDDED),
        snapshot("old", replace(h200(), driver_version="470.1")),
        snapshot("dead", EMBEDDED, problems=[DriverProblem("cuda", "It crashed.")]),
    )
    (lab / "empty.json").touch()
    (lab / "README.txt").write_text("Saved in May.")
    arguments = ["check", "--from", lab, "--requirements", REQUIREMENTS]

    assert cli(*arguments, "--output", lab / "report.json").out.endswith("1 of 4 machines passed.\n")
    done = cli(*arguments, "--json")
    assert done.code == 1
    assert {one["machine"]: one["met"] for one in done.json["machines"]} == {
        "good": True,
        "old": False,
        "dead": False,
        "empty.json": False,
    }


@pytest.mark.slow
def test_every_place_that_is_given_is_checked(cli, tmp_path):
    old = save(tmp_path / "old", snapshot("old", replace(h200(), driver_version="470.1")))
    new = save(tmp_path / "new", snapshot("new", h200()))
    for places in (["--from", old, "--from", new], ["--from", old / "old.json", new / "new.json"]):
        done = cli("check", *places, "--require", "driver>=535")
        assert (done.code, done.out.splitlines()[-1]) == (1, "1 of 2 machines passed.")
    assert "--from" in cli("check", old).err


def test_identical_machines_do_not_differ_for_having_two_apis(cli, tmp_path):
    lab = save(tmp_path, *(snapshot(f"lab{n}", h200("cuda"), h200()) for n in range(5)))
    assert cli("compare", "--from", lab).out.startswith("No differences")
    save(lab, snapshot("no OpenCL", h200("cuda")))
    save(lab, snapshot("odder", replace(h200("cuda"), compute_units=7), h200()))
    assert "  7  ← odder\n" in cli("compare", "--from", lab).out


def test_an_empty_folder_is_no_pass(cli, tmp_path):
    done = cli("check", "--from", tmp_path, "--require", "fp64")
    assert done.code == 2
    assert "no snapshots" in done.err


@pytest.mark.slow
def test_compare_shows_differences_and_names_the_odd_machine(cli, tmp_path):
    rows = cli("compare", "GTX 280", "sm_86", "--json").json["rows"]
    assert all(row["differs"] for row in rows)
    assert {row["name"]: row["values"] for row in rows}["shared_per_block"] == [16384, 49152]

    lab = save(tmp_path, *(snapshot(f"lab{n}", h200()) for n in range(9)))
    save(lab, snapshot("odd", replace(h200(), driver_version="470.1")))
    assert "470.1  ← odd" in cli("compare", "--from", lab).out
    assert cli("compare", "sm_86").code == 2


@pytest.fixture
def troubled_lab(tmp_path):
    lab = save(tmp_path / "lab", snapshot("good", h200()), snapshot("old", replace(h200(), compute_units=8)))
    save(lab, snapshot("bare"), snapshot("half", EMBEDDED, problems=[DriverProblem("cuda", "It crashed.")]))
    (lab / "failed.txt").write_text(FAILED_RUN)
    (lab / "cut.txt").write_text('Device 0: "RTX 2070"\nCUDA Capability Major/Minor version number: 7.5\n')
    (lab / "off.txt").write_text("ssh: connect to host off port 22: No route to host\n")
    return lab


CAUSES = {
    "bare": "no CUDA or OpenCL device",
    "cut": "cut short",
    "failed": "driver version is insufficient",
    "half": "It crashed",
    "off.txt": "No route to host",
}


def names_each_cause(text):
    return all(
        any(name in line and cause in line for line in text.splitlines()) for name, cause in CAUSES.items()
    )


@pytest.mark.parametrize("suffix", ["html", "csv"])
def test_compare_names_each_machine_that_it_could_not_read(cli, troubled_lab, tmp_path, suffix):
    done = cli("compare", "--from", troubled_lab, "--output", tmp_path / f"report.{suffix}")
    assert names_each_cause(done.err)
    assert names_each_cause((tmp_path / f"report.{suffix}").read_text(encoding="utf-8"))
    assert "Left out, with no device to compare: bare, failed, off.txt." in done.out


@pytest.mark.slow
def test_check_and_devices_name_them_too(cli, troubled_lab):
    problems = cli("compare", "--from", troubled_lab, "--json").json["problems"]
    assert [one["machine"] for one in problems if one["left_out"]] == ["bare", "failed", "off.txt"]
    saved = cli("devices", "--from", troubled_lab, "--no-keep", "--json")
    assert names_each_cause(saved.err)
    again = troubled_lab.with_suffix(".json")
    again.write_text(saved.out)
    for place in (troubled_lab, again):
        verdicts = cli("check", "--from", place, "--require", "cc>=7.0", "--json").json["machines"]
        assert {one["machine"] for one in verdicts if not one["met"]} == CAUSES.keys() - {"cut"}
        assert [one["machine"] for one in verdicts if "cut short" in str(one["notes"])] == ["cut"]


def test_one_failed_file_stops_neither_an_import_nor_its_own_mention(cli, troubled_lab):
    failed, good, cut = (troubled_lab / name for name in ("failed.txt", "good.json", "cut.txt"))
    done = cli("devices", "--from", failed, good, "--no-keep")
    assert (done.code, "H200" in done.out, CAUSES["failed"] in done.err) == (0, True, True)
    done = cli("compare", "--from", failed, "--from", good)
    assert (done.code, CAUSES["failed"] in done.err) == (2, True)
    assert "cut short" in cli("show", cut, "--summary").err


@pytest.mark.gpu
def test_a_real_gpu_meets_requirements_through_both_apis(cli, cuda_device, nvidia_opencl_device):
    done = cli("check", "--requirements", REQUIREMENTS, "--require", "atomicAdd(double)", "--json")
    assert done.code == 0, done.out
    assert {cell["family"] for cell in done.json["atomics"] if cell["status"] == "works"} >= {
        "builtin",
        "legacy",
    }
