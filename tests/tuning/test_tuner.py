"""Searches on a live device, and on the simulator."""

import pytest

from inspector.frontend.sources import source_from_text
from inspector.hardware import catalogue
from inspector.launching.options import LaunchOptions
from inspector.model.errors import Cancelled
from inspector.model.progress import CancelToken
from inspector.tuning.space import Search, parse_parameters
from inspector.tuning.tuner import tune

#: WAY 0 and 1 are right, and 1 is many times quicker. Every other way is quicker still, and has a fault.
KERNEL = """
#define WAY 0
KERNEL twice(GLOBAL const float *x, GLOBAL float *y, int n) {
    if (I >= n + (WAY == 3)) return;
    volatile float value = x[I % n];
    for (int pass = 0; pass < (WAY == 0 ? 3000 : WAY == 1 ? 100 : 0); ++pass) value = value + 0;
#if WAY == 2
    if (I >= n / 2) return;
#elif WAY == 4
    syntax error
#elif WAY == 5
    *(GLOBAL volatile float *)((size_t)n * 8) = 1;
#elif WAY == 6
    if (I == 0) WAIT;
#elif WAY == 7
    return;
#endif
    y[I] = 2 * value;
}
KERNEL plain(GLOBAL const float *x, GLOBAL float *y, int n) { if (I < n) y[I] = x[I] + x[I]; }
"""
PRELUDES = {
    "cuda": """#define KERNEL __global__ void
#define GLOBAL
#define I int(blockIdx.x * blockDim.x + threadIdx.x)
#define WAIT for (long long end = clock64() + 8000000000; clock64() < end;)""",
    "opencl": """#define KERNEL kernel void
#define GLOBAL global
#define I (int)get_global_id(0)
#define WAIT {uint s = n; for (uint i = 0; i < 4000000000u; ++i) s = (s * s + i) * s; value += s == 7;}""",
}
SIZED = {"n": "2000", "x": "random:2000", "y": "zeros:2000"}


@pytest.fixture(
    params=[
        "opencl_device",
        *(pytest.param(each, marks=pytest.mark.gpu) for each in ("cuda_device", "nvidia_opencl_device")),
    ]
)
def device(request):
    return request.getfixturevalue(request.param)


def search(
    machine, device, *parameters, given=SIZED, block="64", token=None, on_trial=lambda _: None, **options
):
    source = source_from_text(
        f"k.{device.api.replace('cuda', 'cu').replace('opencl', 'cl')}", PRELUDES[device.api] + KERNEL
    )
    settings = LaunchOptions(**{"check": False} | options)
    asked = Search(
        parameters=parse_parameters(parameters),
        kernel="twice",
        block=block,
        grid=f"n/{block}",
        given=given,
        options=settings,
    )
    return tune(asked, source, device, machine, token, on_trial=on_trial)


def outcomes(tuning):
    return [trial.outcome for trial in tuning.trials]


@pytest.mark.slow
def test_a_wrong_one_never_wins_and_spoils_only_itself(machine, device):
    tuning = search(machine, device, "WAY=0,2,3,4,5,6,1", timeout=1.5)
    assert outcomes(tuning) == [
        "finished",
        "wrong",
        "wrong",
        "not-launched",
        "failed",
        "timed-out",
        "finished",
    ]
    assert (tuning.best, tuning.winner.finalist) == ({"WAY": 1}, True)
    assert [trial.time_ns is None for trial in tuning.trials] == [False, *[True] * 5, False]
    assert "y[1000] is 0, not" in tuning.trials[1].reason
    assert "past the end of y" in tuning.trials[2].reason


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"reference": "plain"},
        {"reference": lambda x: 2 * x},
        {"expect": {"y": "2"}, "given": SIZED | {"x": "ones:2000"}},
        {"expect": {"y": "2"}, "given": {"n": "2000", "x": "ones"}},
    ],
    ids=["kernel", "function", "values", "no-length"],
)
def test_a_wrong_first_candidate_sets_no_standard_where_one_is_given(machine, device, options):
    tuning = search(machine, device, "WAY=2,0", **options)
    assert (outcomes(tuning), tuning.best) == (["wrong", "finished"], {"WAY": 0})


@pytest.mark.slow
def test_inputs_that_nobody_gave_can_show_a_mistake_and_doing_nothing_is_no_standard(machine, device):
    tuning = search(machine, device, "WAY=7,1,2", given={"n": "2000"})
    assert (outcomes(tuning), tuning.best) == (["wrong", "finished", "wrong"], {"WAY": 1})
    assert "WAY=1" in tuning.compared_with


@pytest.mark.slow
def test_an_interrupted_search_resumes(machine, device, home):
    token, arguments = CancelToken(), ("WAY=1,2", "B=64,65536")
    with pytest.raises(Cancelled):
        search(
            machine,
            device,
            *arguments,
            block="B",
            token=token,
            on_trial=lambda so_far: len(so_far.trials) == 2 and token.cancel(),
        )
    seen = []
    tuning = search(machine, device, *arguments, block="B", on_trial=seen.append)
    assert (tuning.resumed, len(seen[0].trials), tuning.best) == (2, 2, {"WAY": 1, "B": 64})
    assert outcomes(tuning) == ["finished", "not-launched", "wrong", "not-launched"]
    assert not list((home / "searches").iterdir())


def test_with_no_live_device_there_are_resources_and_traffic_and_no_winner(machine):
    tuning = search(machine, catalogue.find("RTX 3060"), "WAY=1,2,3", "B=64,2048", block="B", check=True)
    assert outcomes(tuning) == ["finished", "not-launched", *["wrong", "not-launched"] * 2]
    first = tuning.trials[0]
    assert (tuning.best, tuning.simulated, tuning.exit_code, first.time_ns) == (None, True, 0, None)
    assert (first.work.memory_bytes, first.kernel.launch.fits) == (16000, True)
    assert first.kernel.registers > 0


@pytest.mark.slow
def test_a_race_that_gives_the_right_answer_does_not_win(cli, opencl_device, tmp_path):
    (file := tmp_path / "reverse.cl").write_bytes(b"""#define SYNC 0\r
kernel void reverse(global const int *in, global int *out, local int *tile) {\r
    int t = get_local_id(0);\r
    tile[t] = in[get_global_id(0)];\r
    if (SYNC) { barrier(CLK_LOCAL_MEM_FENCE); for (volatile int pass = 0; pass < 300; ++pass); }\r
    out[get_global_id(0)] = t ? tile[t - 1] : 0;\r
}\r
""")
    launch = "--device", opencl_device.id, "--block=64", "--grid=8", "--arg=tile=256", "--arg=in=random:512"
    done = cli(
        "tune", file, "--param=SYNC=1,0", *launch, "--json", "--write", "--plot", tmp_path / "plot.png"
    )
    assert [(each["parameters"], each["outcome"]) for each in done.json["trials"]] == [
        ({"SYNC": 1}, "finished"),
        ({"SYNC": 0}, "wrong"),
    ]
    assert (done.code, done.json["best"]) == (0, {"SYNC": 1})
    assert b"block 64, grid 8.\r\n#define SYNC 1\r\n" in file.read_bytes()
    assert (tmp_path / "plot.png").stat().st_size > 1000
