import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.building.builds import needs_nvcc

CASES = Path(__file__).parents[1] / "cases"
BASELINE = Path(__file__).parents[1] / "formats" / "baseline-1.json"
TILE = """__global__ void tile(float *p) {
    __shared__ float t[SIZE];
    t[threadIdx.x] = p[threadIdx.x];
    __syncthreads();
    p[threadIdx.x] = t[SIZE - 1 - threadIdx.x];
}
"""


@pytest.fixture
def tile(tmp_path):
    (tmp_path / "tile.cu").write_text("#ifndef SIZE\n#define SIZE 256\n#endif\n" + TILE)
    return tmp_path / "tile.cu"


def found(result):
    return [finding["code"] for built in result.json["builds"] for finding in built["findings"]]


@pytest.mark.slow
@pytest.mark.parametrize("seed", "1234")
def test_device_beside_shared_is_shared_memory_whatever_the_hash_seed(cli, tmp_path, seed):
    text = "__device__ __shared__ int n;\n__global__ void k(int *p) { p[threadIdx.x] = atomicAdd(&n, 1); }\n"
    (tmp_path / "k.cu").write_text(text)
    done = cli("build", tmp_path / "k.cu", "--device=sm_80", "--json", env={"PYTHONHASHSEED": seed})
    assert [finding["code"] for finding in done.json["builds"][0]["findings"]] == ["uninitialised-shared"]


def test_a_time_limit_must_be_a_number(cli):
    done = cli("build", "k.cu", "--timeout=nan")
    assert (done.code, "must be a number of seconds" in done.err) == (2, True)


@pytest.mark.slow
def test_several_devices_side_by_side(cli):
    arguments = ["build", CASES / "cuda-markov-steps" / "bad.cu", "--block", "1024"]
    result = cli(*arguments, "--device", "sm_86", "--device", "GTX 1080", "--json")
    assert (result.code, result.json["kind"]) == (1, "build")
    assert [built["kernels"][0]["launch"]["fits"] for built in result.json["builds"]] == [False, False]
    text = cli(*arguments, "--device", "sm_86", "--device", "sm_75").out
    assert any("sm_86" in line and "sm_75" in line for line in text.splitlines())


@pytest.mark.slow
def test_diagnostics_print_with_line_and_column_however_the_file_was_saved(cli, tmp_path):
    text = "// é\n__global__ void k(int *p) {\n    int unused;\n}\n"
    (tmp_path / "k.cu").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    result = cli("build", "k.cu", "--device", "sm_80", "--strict", cwd=tmp_path)
    assert "\nk.cu:3:9: warning: " in result.out
    assert result.code == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Name a FILE"),
        (["gone.cu"], "gone.cu"),
        (["."], "--project"),
        (["tile.cu", "--budget", "regs=1"], "registers"),
        (["tile.cu", "--baseline", "gone.json"], "--save-baseline"),
    ],
)
def test_bad_usage(cli, tile, arguments, said):
    result = cli("build", *arguments, cwd=tile.parent)
    assert (result.code, result.out) == (2, "")
    assert said in result.err


@pytest.mark.slow
def test_a_budget(cli, tile):
    assert cli("build", tile, "--budget", "shared=1KiB,spill_stores=0").code == 0
    over = cli("build", tile, "--budget", "shared=1023", "--json")
    assert (over.code, found(over)) == (1, ["over-budget"])


@pytest.mark.slow
def test_a_baseline_fails_on_growth_and_names_other_flags(cli, tile, tmp_path):
    saved = tmp_path / "baseline.json"
    assert cli("build", tile, "--save-baseline", saved).code == 0
    assert found(cli("build", tile, "--baseline", saved, "--json")) == []
    grown = cli("build", tile, "--baseline", saved, "--json", "--", "-DSIZE=512")
    assert (grown.code, sorted(found(grown))) == (1, ["baseline-differs", "grew"])


@pytest.mark.slow
def test_the_first_baseline_format_still_opens(cli, tile):
    result = cli("build", tile, "--device", "sm_80", "--baseline", BASELINE, "--", "-DSIZE=512")
    assert "tile grew from 1,024 to 2,048 bytes of shared memory" in result.out


@pytest.mark.slow
def test_fix_keeps_the_files_line_ends(cli, tmp_path):
    path = tmp_path / "k.cu"
    path.write_bytes("__global__\u00a0void k(int *p) {\r\n    *p = 1;\r\n}\r\n".encode())
    assert cli("build", path, "--fix").code == 0
    assert path.read_bytes() == b"__global__ void k(int *p) {\r\n    *p = 1;\r\n}\r\n"


@pytest.mark.slow
def test_emit_and_sweep(cli, tile):
    assert ".entry _Z4tilePf" in cli("build", tile, "--emit", "ptx").out
    swept = cli(
        "build", CASES / "cuda-markov-steps" / "bad.cu", "--sweep-registers", "--block", "256", "--json"
    )
    assert len(swept.json["sweeps"][0]["points"]) > 2


def project(folder, nvcc):
    (folder / "broken.cu").write_text("__global__ void k() { oops; }")
    command = f"{nvcc} -DSIZE=64 -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -c"
    entries = [
        {"directory": str(folder), "file": name, "command": f"{command} {name}"}
        for name in ("tile.cu", "broken.cu")
    ]
    (folder / "compile_commands.json").write_text(json.dumps(entries))


@pytest.mark.slow
def test_a_project_whose_nvcc_is_not_here(cli, tile):
    project(tile.parent, "/nowhere/nvcc")
    result = cli("build", "--project", tile.parent, "--trust-project")
    rows = [line.split() for line in result.out.splitlines() if line.startswith("tile ")]
    assert sorted(row[1:3] for row in rows) == [["tile.cu", "sm_80"], ["tile.cu", "sm_90"]]
    assert "stood in for it" in result.out
    assert "1 file did not build" in result.out
    assert result.code == 1


@pytest.mark.slow
@needs_nvcc
@pytest.mark.skipif(os.name == "nt", reason="the project's nvcc is a shell script")
def test_a_projects_own_nvcc_builds_it(cli, tile):
    own = tile.with_name("nvcc")
    own.write_text(f'#!/bin/sh\nexec {shutil.which("nvcc")} "$@" -DOWN\n')
    own.chmod(0o755)
    tile.write_text("#ifndef OWN\n#error another nvcc\n#endif\n" + TILE)
    project(tile.parent, "./nvcc")
    built = cli("build", "--project", tile.parent, "--trust-project", "--device", "sm_80", "--json").json[
        "builds"
    ][0]
    assert (built["compiler"].split()[0], built["ok"]) == ("nvcc", True)


@pytest.mark.slow
@needs_nvcc
def test_a_cubin(cli, tile):
    cubin = tile.with_suffix(".cubin")
    subprocess.run(["nvcc", "-cubin", "-arch=sm_80", tile, "-o", cubin], check=True)
    (built,) = cli("build", cubin, "--block", "256", "--json").json["builds"]
    assert (built["device"], built["kernels"][0]["shared"], built["kernels"][0]["launch"]["fits"]) == (
        "sm_80",
        1024,
        True,
    )
    assert found(cli("build", cubin, "--device", "sm_90", "--json")) == ["wrong-architecture"]
