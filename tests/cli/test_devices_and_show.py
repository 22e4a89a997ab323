import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
QUERY = TESTS / "dumps" / "devicequery-two-cards.txt"
CLINFO = TESTS / "dumps" / "clinfo-h200.txt"
HEADERS = "#include <stdlib.h>\n#include <unistd.h>\n"


@pytest.fixture
def with_driver(tmp_path, opencl_device):
    """An environment with PoCL, and before it a driver whose library runs this code as it loads."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")

    def environment(code):
        library = tmp_path / "libbroken.so"
        if code:
            source = f"{HEADERS}__attribute__((constructor)) void load(void) {{ {code}; }}"
            subprocess.run(
                ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source.encode(), check=True
            )
        pocl = opencl_device.driver.partition(":")[2]
        (tmp_path / "broken.icd").write_text(f"{library}\n")
        (tmp_path / "pocl.icd").write_text(Path(pocl).read_text() if pocl.endswith(".icd") else pocl)
        return {"OCL_ICD_VENDORS": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}

    return environment


@pytest.mark.slow
def test_a_snapshot_has_the_promised_fields_and_reads_back(cli, opencl_device):
    saved = cli("devices", "--json")
    assert saved.code == 0
    assert {"kind": "devices", "format": 1, "problems": []}.items() <= saved.json.items()
    assert all(saved.json[field] for field in ("machine", "date", "version"))
    device = saved.json["devices"][-1]
    assert (device["id"], device["compute_capability"]) == (opencl_device.id, None)
    assert device["max_block_threads"] == device["properties"]["CL_DEVICE_MAX_WORK_GROUP_SIZE"]
    assert device["properties"]["CL_MEM_OBJECT_IMAGE2D"]
    again = cli("devices", "--from", "-", "--json", stdin=saved.out).json
    assert again["devices"][-1] == device | {"origin": "imported", "driver": None}
    assert (again["machine"], again["date"]) == (saved.json["machine"], saved.json["date"])


@pytest.mark.slow
def test_import_use_and_forget(cli):
    assert "Kept 3 devices" in cli("devices", "--from", QUERY, CLINFO).out
    assert "Made-up Card" in cli("devices").out
    assert cli("show", "made-up", "--json").json["device"]["compute_capability"] == "7.5"
    assert cli("devices", "--forget", "Made-up Card").out == "Forgot 1 device.\n"
    assert cli("show", "made-up").code == 2
    assert cli("devices", "--forget", "all").out == "Forgot 2 devices.\n"


def test_one_bad_file_imports_nothing(cli, home, tmp_path):
    finished = cli("devices", "--from", QUERY, "--from", tmp_path / "absent.txt", "--json")
    assert (finished.code, finished.out) == (2, "")
    assert "absent.txt" in finished.err
    assert not list(home.glob("devices/*"))


def test_a_hostile_name_stays_text(cli):
    dump = QUERY.read_text().replace("Made-up Card", "[bold red]x[/] \x9b2J\x07")
    for finished in (cli("devices", "--from", "-", stdin=dump), cli("show", "bold red")):
        assert "[bold red]x[/]" in finished.out
        assert not {"\x9b", "\x07"} & set(finished.out)


def test_show_filters_by_words_in_any_column(cli):
    text = cli("show", CLINFO, "--filter", "base_addr_align").out
    assert "4,096 bits (512 bytes)" in text
    assert "In bits, not bytes" in text
    assert "CL_DEVICE_NAME" not in text
    device = cli("show", CLINFO, "--filter", "int64 atomics", "--json").json["device"]
    assert device["extensions"] == ["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]
    assert "Nothing matches" in cli("show", "sm_86", "--filter", "zebra").err


@pytest.mark.slow
@pytest.mark.parametrize(("code", "said"), [("abort()", "crashed"), ("sleep(60)", "4 s")])
def test_a_failed_driver_spoils_only_itself_and_numbers_are_not_trusted(
    cli, with_driver, opencl_device, code, said
):
    environment = with_driver(code) | {"INSPECTOR_LIST_SECONDS": "4" if "sleep" in code else ""}
    listed = cli("devices", "--json", env=environment)
    assert listed.code == 3
    assert [device["name"] for device in listed.json["devices"]] == [opencl_device.name]
    (problem,) = listed.json["problems"]
    assert "broken.icd" in problem["driver"]
    assert said in problem["message"]
    if "abort" in code:
        numbered = cli("show", "opencl:0", env=environment)
        assert (numbered.code, numbered.out) == (3, "")
        assert "broken.icd" in numbered.err
        assert cli("show", f"opencl:{opencl_device.name}", env=environment).code == 0


def test_a_left_over_icd_file_is_mentioned_and_stops_nothing(cli, with_driver):
    shown = cli("show", "opencl:0", "--json", env=with_driver(None))
    assert (shown.code, shown.json["device"]["embedded"]) == (0, True)
    assert "libbroken.so" in shown.err


def test_listing_imports_nothing_heavy(cli):
    imported = cli("devices", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "inspector.devices.listing" in imported
    assert not {"numpy", "rich", "PySide6", "pyopencl"} & {
        line.rpartition("|")[2].strip() for line in imported.splitlines()
    }


def test_standard_input_past_the_limit_is_refused_and_not_cut(cli):
    done = cli("devices", "--from", "-", stdin=b" " * (33 << 20))
    assert (done.code, "larger than the limit of 32 MiB" in done.err) == (2, True)
