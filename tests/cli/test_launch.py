import numpy as np
import pytest

OPENCL = """
typedef struct { float scale; int shift; } Affine;
kernel void apply(global const float *in, global float *out, Affine f, int n, local float *tile) {
    int i = get_global_id(0), t = get_local_id(0);
    tile[t] = i < n ? in[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < n) out[i] = tile[t] * f.scale + f.shift;
    if (i == 0) printf("n is %d\\n", n);
}
kernel void wait(volatile global int *flag) {
    while (*flag == 0) {}
}
kernel void wild(global int *p, long far) { p[far] = 1; }
kernel void other(global int *flag) { while (*flag == 0) {} }
kernel void twice(global int *p) { p[get_global_id(0)] *= 2; }
kernel void plane(global int *p, int w, int h, int most) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    if (p[y * w + x] < most) p[y * w + x] = 1;
}
"""
CUDA = """
#include <cstdio>
#include <vector>
struct Affine { float scale; int shift; };
__device__ int calls;
template <class T> __global__ void apply(const T *in, T *out, Affine f, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i] * f.scale + f.shift;
    if (i == 0) { printf("n is %d\\n", n); out[0] += calls++; }
}
__global__ void slow(volatile int *flag) {
    long long start = clock64();
    while (*flag == 0 && clock64() - start < 6000000000LL) {}
}
__global__ void wild(int *p, long long far) { p[far] = 1; }
__global__ void tick(long long *p) { *p = clock64(); }
int main() { std::vector<float> host(4); }
"""


@pytest.fixture
def launch(cli, tmp_path, opencl_device):
    (tmp_path / "k.cl").write_text(OPENCL)
    return lambda *arguments: cli("launch", "k.cl", "--device", opencl_device.id, *arguments, cwd=tmp_path)


@pytest.mark.slow
def test_runs_with_every_kind_of_argument(launch, tmp_path):
    np.save(tmp_path / "in.npy", np.arange(100.0))
    arguments = ["--arg=in=in.npy", "--arg=f=0.5,3", "--arg=n=100", "--block=32", "--grid=4"]
    done = launch("--kernel=apply", *arguments, "--save=saved", "--json")
    report = done.json
    assert (done.code, report["kind"], report["outcome"], report["runs_differ"]) == (
        0,
        "launch",
        "finished",
        False,
    )
    assert report["printed"] == "n is 100\n"
    assert report["time_ns"] > 0
    assert report["shape"]["dynamic_shared"] == 32 * 4
    given, out = report["buffers"]
    assert (given["changed"], out["changed"], out["values"][:3]) == (0, 100, [3, 3.5, 4])
    assert (np.load(tmp_path / "saved" / "out.npy")[:100] == np.arange(100) * 0.5 + 3).all()
    assert "3, 3.5, 4, 4.5" in launch("--kernel=apply", *arguments).out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "block", "grid", "changed"),
    [
        ("--kernel=twice --arg=p=ones:1000", [250, 1, 1], [4, 1, 1], 1000),
        ("--kernel=twice --arg=p=1,2,3", [3, 1, 1], [1, 1, 1], 3),
        ("--kernel=twice --arg=p=ones:1000 --block=8", [8, 1, 1], [125, 1, 1], 1000),
        ("--kernel=plane --arg=w=20 --arg=h=9 --arg=most=5000 --block=8,8", [8, 8, 1], [3, 2, 1], 180),
    ],
)
def test_with_no_grid_the_launch_covers_the_data(launch, arguments, block, grid, changed):
    report = launch(*arguments.split(), "--json").json
    assert (report["shape"]["block"], report["shape"]["grid"]) == (block, grid)
    assert (report["buffers"][0]["changed"], report["findings"]) == (changed, [])


@pytest.mark.slow
def test_an_endless_kernel_is_stopped_with_its_loop_named(launch):
    checked = launch("--kernel=wait", "--block=1", "--json")
    assert (checked.code, checked.json["outcome"], checked.json["time_ns"]) == (1, "deadlocked", None)
    done = launch("--kernel=wait", "--block=1", "--timeout=0.5", "--no-check", "--json")
    assert (done.code, done.json["outcome"]) == (3, "timed-out")
    assert {finding["line"] for finding in done.json["findings"]} == {10, 11}


@pytest.mark.slow
def test_a_fault_is_explained(launch):
    done = launch("--kernel=wild", "--arg=far=0x10000000000000")
    assert done.code == 3
    assert "illegal memory address" in done.out


@pytest.mark.slow
def test_a_write_just_past_a_buffer_is_caught(launch):
    for options, code in (([], "out-of-bounds"), (["--no-check"], "buffer-overrun")):
        done = launch("--kernel=wild", "--block=1", "--arg=p=zeros:8", "--arg=far=8", "--json", *options)
        assert (done.code, "p has 8 items" in done.out, "p[8]" in done.out) == (1, True, True)
        assert [finding["code"] for finding in done.json["findings"]] == [code]


@pytest.mark.slow
def test_a_launch_that_cannot_fit_is_not_tried(launch):
    done = launch("--kernel=apply", "--arg=f=0", "--arg=n=1", "--arg=tile=1GiB", "--json")
    assert (done.code, done.json["outcome"], done.json["findings"][0]["code"]) == (
        1,
        "not-launched",
        "launch-shared",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "apply, wait, wild"),
        (["--kernel=wild"], "--arg far="),
        (["--kernel=wild", "--arg=fra=1"], "no parameter called fra"),
        (["--arg=far"], "NAME=VALUE"),
        (["--kernel=twice", "--expect=p"], "NAME=VALUE"),
    ],
)
def test_bad_usage_says_what_to_give(launch, arguments, said):
    done = launch(*arguments)
    assert (done.code, done.out) == (2, "")
    assert said in done.err


@pytest.mark.slow
def test_a_file_that_does_not_build_gets_its_errors(launch):
    done = launch("--kernel=wait", "--", "-Dflag=+")
    assert (done.code, "k.cl:10:" in done.out) == (1, True)


@pytest.mark.gpu
def test_cuda(cli, tmp_path, cuda_device):
    (tmp_path / "k.cu").write_text(CUDA)

    def launch(*arguments):
        return cli("launch", tmp_path / "k.cu", "--device", cuda_device.id, "--json", *arguments)

    slow = launch("--kernel=slow", "--block=1", "--timeout=0.5")
    assert (slow.code, slow.json["outcome"]) == (3, "timed-out")
    fault = launch("--kernel=wild", "--block=1", "--arg=far=0x10000000000")
    assert (fault.code, "illegal" in fault.out) == (1, True)
    report = launch(
        "--kernel=apply<double>", "--arg=in=range", "--arg=f=0.5,3", "--arg=n=300", "--grid=2"
    ).json
    assert report["buffers"][1]["values"][:301] == [*(np.arange(300) * 0.5 + 3), 0]
    assert (report["printed"], report["runs_differ"]) == ("n is 300\n", False)
    assert launch("--kernel=tick", "--block=1").json["runs_differ"]


@pytest.mark.gpu
def test_nvidias_opencl(cli, tmp_path, nvidia_opencl_device):
    (tmp_path / "k.cl").write_text(OPENCL)
    common = ["launch", tmp_path / "k.cl", "--device", nvidia_opencl_device.id, "--json"]
    fault = cli(*common, "--kernel=wild", "--block=1", "--arg=far=0x10000000000")
    assert (fault.code, fault.json["outcome"]) == (1, "failed")
    report = cli(*common, "--kernel=apply", "--arg=in=range", "--arg=f=0.5,3", "--arg=n=3").json
    assert (report["buffers"][1]["values"][:4], report["printed"]) == ([3, 3.5, 4, 0], "n is 3\n")
