"""OpenCL launches through the command line: checked on any device, and on cards that are not there."""

import tomllib
from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent
BLUR = """kernel void blur(read_only image2d_t from, __write_only image2d_t to, sampler_t how) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, (read_imagef(from, how, at) + read_imagef(from, how, at + 1)) / 2);
}
"""
#: For each kernel, what it is given, the fault's code and line, and the edits that repair it.
COURSEWORK = {
    "rd": (
        ["in=random:1000", "out=zeros:1000"],
        "out-of-bounds",
        3,
        {"i < n) out[i] = in": "i + 1 < n) out[i] = in"},
    ),
    "wr": (["out=zeros:1000"], "out-of-bounds", 7, {"i <= n": "i < n"}),
    "under": ([], "out-of-bounds", 11, {"out[i - 1]": "out[i]"}),
    "far": ([], "out-of-bounds", 15, {"i * n * 10": "i"}),
    "reduce": ([], "data-race", 21, {"s[t + k]; }": "s[t + k]; barrier(CLK_LOCAL_MEM_FENCE); }"}),
    "hist": (
        ["in=random"],
        "data-race",
        29,
        {"bins[in[get_global_id(0)]]++": "atomic_inc(&bins[in[get_global_id(0)]])"},
    ),
    "insert": (
        ["keys=range", "head=-1"],
        "deadlock",
        37,
        {
            "while (atomic_cmpxchg(&locks[h], 0, 1) != 0);": "",
            "for (int p = head[h]; p >= 0; p = next[p]) if (keys[p] == keys[i]) return;": "",
            "next[i] = head[h]; head[h] = i;": "next[i] = atomic_xchg(&head[h], i);",
        },
    ),
    "matmul": ([], "out-of-bounds", 13, {"k <= TILE": "k < TILE"}),
}


def launch(cli, path, *arguments, **more):
    return cli("launch", path, "--json", *arguments, **more)


def faults(report):
    return [(each["code"], each["line"]) for each in report["findings"] if each["severity"] != "note"]


@pytest.mark.slow
@pytest.mark.parametrize("kernel", COURSEWORK)
def test_coursework_is_caught_and_its_repair_is_clean(cli, tmp_path, kernel):
    given, code, line, edits = COURSEWORK[kernel]
    path = TESTS / "faults" / ("product.cl" if kernel == "matmul" else "indices.cl")
    given = [*given, "n=32" if kernel == "matmul" else "n=1000"]
    options = [
        "--device",
        "RX 580",
        "--kernel",
        kernel,
        *(word for each in given for word in ("--arg", each)),
    ]
    assert (code, line) in faults(launch(cli, path, *options).json)
    text = path.read_text()
    for old, new in edits.items():
        text = text.replace(old, new)
    (tmp_path / "good.cl").write_text(text)
    report = launch(cli, tmp_path / "good.cl", *options).json
    assert (faults(report), report["checked"]) == ([], "all")


@pytest.mark.slow
def test_images_give_the_same_pixels_live_and_simulated(cli, opencl_device, tmp_path):
    (path := tmp_path / "blur.cl").write_text(BLUR)
    given = ["--arg", "from=random:12x20", "--arg", "to.type=uchar4", "--arg"]
    live, simulated = (
        launch(cli, path, "--device", device, *given, "how=CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST").json
        for device in (opencl_device.id, "intel:dg2")
    )
    assert live["findings"] == simulated["findings"] == []
    assert live["checked"] == "all"
    assert live["buffers"] == simulated["buffers"]
    unclamped = launch(cli, path, "--device", "RX 580", *given, "how=CLK_ADDRESS_NONE").json
    assert faults(unclamped) == [("out-of-bounds", 3)]
    refused = launch(cli, path, "--device", "RX 580", *given, "how=CLK_ADDRESS_REPEAT")
    assert "CLK_NORMALIZED_COORDS_TRUE" in refused.err


@pytest.mark.slow
def test_without_libclc_a_live_launch_runs_unchecked_and_gives_the_command(cli, opencl_device, tmp_path):
    (path := tmp_path / "one.cl").write_text("kernel void one(global int *a) { a[get_global_id(0)] = 1; }")
    without = {"INSPECTOR_LIBCLC": str(tmp_path)}
    report = launch(cli, path, "--device", opencl_device.id, env=without).json
    [note] = report["findings"]
    assert (report["outcome"], report["checked"], note["code"]) == ("finished", "none", "not-simulated")
    assert "Install libclc" in f"{note['explanation']} {note['fix']}"
    assert "Install libclc" in launch(cli, path, "--device", "RX 580", env=without).err
    checks = cli("doctor", "--json", env=without).json["checks"]
    assert any("No libclc" in each["message"] and "Install libclc" in each["fix"] for each in checks)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["badge-codes", "canal-locks", "crate-weights", "exam-curve"])
def test_reported_faults_are_caught_and_their_twins_are_clean(cli, opencl_device, name):
    folder = TESTS / "reports" / f"cl-{name}"
    case = tomllib.loads((folder / "case.toml").read_text())
    device = opencl_device.id if case["device"] == "opencl:pocl" else case["device"]
    bad, good = (
        launch(cli, folder / file, "--device", device, *given, "--", *case["options"])
        for file, given in (("bad.cl", case["launch"]), ("good.cl", case.get("good_launch", case["launch"])))
    )
    assert bad.code == 1
    assert any(line in case["lines"] and case.get("code", code) == code for code, line in faults(bad.json))
    assert (good.code, faults(good.json), good.json["checked"]) == (0, [], "all")
