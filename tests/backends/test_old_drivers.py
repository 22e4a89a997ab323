"""Machines whose NVIDIA driver is older than CUDA 12, as that of every Kepler, Fermi and Tesla card is."""

import pytest

from tests.backends.stand_ins import old_driver

KERNEL = "__global__ void k(int *p) { p[threadIdx.x] = 1; }\n"
CANNOT = "cannot run CUDA kernels on Tesla K80"


@pytest.fixture(scope="module")
def kepler(tmp_path_factory):
    return old_driver(tmp_path_factory.mktemp("driver"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sm", "cuda", "advice"),
    [
        ("Tesla K80", 37, 11040, "Release 470 is the last for sm_37"),
        ("Tesla C2075", 20, 9010, "Release 390 is the last for sm_20"),
        ("GeForce GTX 280", 13, 6050, "Release 340 is the last for sm_13"),
        ("GeForce 8800 GT", 11, 4020, "Release 340 is the last for sm_11"),
        ("NVIDIA Tegra X1", 53, 10020, "No JetPack"),
        ("Tesla V100", 70, 11040, "Update the driver"),
    ],
)
def test_the_cards_are_listed_with_what_their_driver_cannot_do(cli, tmp_path, name, sm, cuda, advice):
    done = cli("devices", "--json", env=old_driver(tmp_path, name, sm, cuda))
    first, second = (device for device in done.json["devices"] if device["api"] == "cuda")
    assert (done.code, done.json["problems"]) == (0, [])
    assert (first["name"], first["architecture"], first["global_memory"]) == (name, f"sm_{sm}", 6 << 30)
    assert second["properties"]["CUDA_PEER_ACCESS"] == ["cuda:0"]
    assert ("CUDA_UUID" in first["failures"]) == (cuda < 9020)
    (note,) = done.json["notes"]
    assert advice in note
    assert note in done.err


@pytest.mark.slow
def test_show_and_build_work(cli, kepler, tmp_path):
    assert CANNOT in cli("show", "cuda:0", "--summary", env=kepler).out
    (tmp_path / "k.cu").write_text(KERNEL)
    done = cli("build", tmp_path / "k.cu", "--json", env=kepler)
    (build,) = done.json["builds"]
    assert (done.code, build["architecture"], build["kernels"][0]["estimated"]) == (0, "sm_37", True)


@pytest.mark.slow
def test_check_gives_what_is_advertised_and_says_so(cli, kepler):
    done = cli("check", "cuda:0", "--json", env=kepler)
    assert {cell["status"] for cell in done.json["atomics"]} == {"untested"}
    assert (done.code, "no atomic was tested" in done.err) == (0, True)
    asked = ["--require", "cc>=3.5", "--require", "atomicAdd(float)", "--require", "atomicAdd(double)"]
    (verdict,) = cli("check", "cuda:0", *asked, "--json", env=kepler).json["machines"]
    assert [one["met"] for one in verdict["requirements"]] == [True, True, False]
    assert CANNOT in verdict["notes"][0]


@pytest.mark.slow
def test_nothing_is_said_to_have_run(cli, kepler, tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL)
    for command in (["launch", tmp_path / "k.cu", "--block", "32", "--grid", "1"], ["run", "counter"]):
        done = cli(*command, "--device", "cuda:0", env=kepler)
        assert (done.code, CANNOT in done.err) == (3, True)


@pytest.mark.slow
def test_the_doctor_asks_for_no_driver_that_does_not_exist(cli, kepler):
    checks = cli("doctor", "--json", env=kepler).json["checks"]
    about = [check for check in checks if "K80" in check["message"]]
    assert (about[0]["code"], about[0]["level"]) == ("driver-too-old", "warning")
    assert {check["code"] for check in about[1:]} == {"compiler-too-new"}
    assert not any(word in check["fix"] for check in about for word in ("Update", "again"))
