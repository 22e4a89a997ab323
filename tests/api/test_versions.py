from pathlib import Path

import pytest
from msgspec.structs import replace

from inspector.api.versions import changes
from inspector.model.launch_run import LaunchRun

TRANSPOSE = """
__global__ void transpose(const float *in, float *out) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
#if TILED
    __shared__ float tile[32][33];
    tile[threadIdx.y][threadIdx.x] = in[y * 64 + x];
    __syncthreads();
    out[(blockIdx.x * 32 + threadIdx.y) * 64 + blockIdx.y * 32 + threadIdx.x] =
        tile[threadIdx.x][threadIdx.y];
#else
    out[x * 64 + y] = in[y * 64 + x];
#endif
}
"""
LAUNCH = "--device=RTX 3060", "--block=32,32", "--grid=2,2", "--arg=in=range:4096", "--arg=out=zeros:4096"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "k.cu").write_text(TRANSPOSE)
    return tmp_path / "k.cu"


@pytest.mark.slow
def test_a_launch_is_set_beside_its_baseline(cli, file, tmp_path):
    saved = tmp_path / "before.json"
    assert cli("launch", file, *LAUNCH, "--save-baseline", saved, "--", "-DTILED=0").code == 0
    done = cli("launch", file, *LAUNCH, "--baseline", saved, "--json", "--", "-DTILED=1")
    rows = {row["label"]: (row["before"], row["after"], row["verdict"]) for row in done.json["changes"]}
    assert rows["Global memory requested"] == ("144 KiB", "32 KiB", "better")
    assert rows["Shared memory"] == ("0 B", "4.12 KiB", "worse")
    assert rows["Instructions"][0] != rows["Instructions"][1]
    assert "was not replaced" in cli("launch", file, *LAUNCH, "--save-baseline", file).err


@pytest.mark.slow
def test_a_builds_baseline_gives_the_same_table(cli, file, tmp_path):
    cli("build", file, "--device=sm_86", "--save-baseline", tmp_path / "b.json", "--", "-DTILED=1")
    built = cli("build", file, "--device=sm_86", "--baseline", tmp_path / "b.json", "--", "-DTILED=0")
    launched = cli("launch", file, *LAUNCH, "--baseline", tmp_path / "b.json", "--", "-DTILED=0")
    for done in (built, launched):
        assert "Shared memory 4.12 KiB 0 B -100%, better" in " ".join(done.out.split())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["launch-baseline-1", "launch-baseline-1-live", "baseline-1-verdict"])
def test_a_stored_baseline_is_compared_with(cli, tmp_path, name):
    (tmp_path / "saxpy.cu").write_text("__global__ void saxpy(float *y) { y[threadIdx.x] = 1; }")
    stored = Path(__file__).parents[1] / "formats" / f"{name}.json"
    done = cli("launch", "saxpy.cu", "--device=sm_86", "--baseline", stored, "--json", cwd=tmp_path)
    assert (done.code, "Registers" in [row["label"] for row in done.json["changes"]]) == (0, True)


@pytest.mark.parametrize(
    ("time", "noise", "said"),
    [(500, 0.01, "2× as fast"), (1100, 0.01, "1.1× as slow"), (1100, 0.3, "within the noise")],
)
def test_a_change_of_time_must_stand_out_from_the_noise(time, noise, said):
    before = LaunchRun(
        file="k.cu", device="cuda:0", outcome="finished", time_ns=1000, times_ns=[1] * 10, noise=noise
    )
    assert changes(before, replace(before, time_ns=time))[0].change == said
