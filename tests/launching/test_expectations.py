import codecs
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from inspector import BuildSettings, InspectorError, resolve_device
from inspector.api.launches import LaunchRequest, launch_prepared, prepare_for
from inspector.frontend.sources import source_from_text
from inspector.launching.options import LaunchOptions
from inspector.model.errors import Cancelled
from inspector.model.progress import CancelToken
from tests.processes import wait_until, wait_until_gone

KERNELS = """
__global__ void scale(const float *in, float *out, float by, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i] * by;
}
__global__ void short_by_one(const float *in, float *out, float by, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n - 1) out[i] = in[i] * by;
}
__global__ void serial(const float *x, float *y, float a, int count) {
    for (int i = 0; i < count; i++) y[i] += x[i] * a;
}
__global__ void sum(const float *in, float *total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, in[i]);
}
__global__ void last(int *winner) { atomicExch(winner, blockIdx.x); }
"""
ARGUMENTS = {"in": "random", "by": 3, "n": 1000}


def test_the_first_differences_are_shown_in_the_buffers_own_shape(launch):
    given = np.arange(6, dtype="f4").reshape(2, 3)
    arguments = {"in": given, "out": np.zeros((2, 3)), "by": 2, "n": 6}
    right = launch(KERNELS, kernel="scale", args=arguments, expect={"out": given * 2})
    wrong = launch(KERNELS, kernel="short_by_one", args=arguments, expect={"out": given * 2})
    assert (right.report.matches, wrong.report.matches, wrong.report.exit_code) == (True, False, 1)
    (finding,) = wrong.findings
    assert (finding.code, finding.line, finding.message) == ("wrong-result", 7, "out[1][2] is 0, not 10")
    out = wrong.report.buffers[1]
    assert (out.compared, out.wrong, out.differences[0].index) == (6, 1, 5)
    assert launch(KERNELS, kernel="scale", args=arguments).report.matches is None


@pytest.mark.parametrize(("reference", "kernel"), [("serial", "short_by_one"), ("short_by_one", "scale")])
def test_another_kernel_as_the_reference(launch, reference, kernel):
    assert launch(KERNELS, kernel="scale", args=ARGUMENTS, reference="serial").report.matches
    assert launch(KERNELS, kernel=kernel, args=ARGUMENTS, reference=reference).report.buffers[1].wrong == 1


def in_place(in_, out, by, n):
    out[:n] = in_[:n] * by


@pytest.mark.parametrize(
    "reference",
    [in_place, lambda in_, by: in_ * by, lambda **all: {"out": all["in_"] * 3}, lambda x, a, count: x * a],
)
def test_a_function_as_the_reference(launch, reference):
    assert launch(KERNELS, kernel="scale", args=ARGUMENTS, reference=reference).report.matches
    wrong = launch(KERNELS, kernel="short_by_one", args=ARGUMENTS, reference=reference)
    assert wrong.findings[0].message.startswith("out[999] is 0")


@pytest.mark.parametrize(
    "saved", [str.encode, lambda t: codecs.BOM_UTF8 + t.encode(), lambda t: t.encode("utf-16")]
)
def test_a_function_in_a_file(launch, tmp_path, capsys, saved):
    (tmp_path / "r.py").write_bytes(
        saved("def total(in_):\r\n    print('noise')\r\n    return in_.sum()\r\n")
    )
    result = launch(
        KERNELS, kernel="sum", args={"in": "random", "n": 1000}, reference=f"{tmp_path}/r.py:total"
    )
    assert (result.report.matches, *capsys.readouterr()) == (True, "", "noise\n")
    assert [each.code for each in result.findings] == ["order-dependent"]


@pytest.mark.slow
def test_a_function_in_a_file_can_be_stopped_and_cannot_end_us(machine, tmp_path):
    (tmp_path / "r.py").write_text(
        "import os, pathlib\n"
        "def crash(in_): os.abort()\n"
        "def endless(in_):\n"
        "    pathlib.Path(__file__).with_name(f'{os.getpid()}.pid').touch()\n"
        "    while True: pass\n"
    )
    token, device, settings = CancelToken(), resolve_device("sm_86", machine), BuildSettings()
    request = LaunchRequest(kernel="sum", given={"in": "ones:4", "n": "4"})
    prepared = prepare_for(request, source_from_text("k.cu", KERNELS), device, machine, settings)

    def against(function):
        options = LaunchOptions(reference=f"{tmp_path}/r.py:{function}")
        launch_prepared(replace(request, options=options), prepared, machine, settings, token)

    with pytest.raises(InspectorError, match="reference crashed"):
        against("crash")
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(against, "endless")
        wait_until(lambda: any(tmp_path.glob("*.pid")))
        token.cancel()
        assert isinstance(pending.exception(), Cancelled)
    wait_until_gone([int(each.stem) for each in tmp_path.glob("*.pid")])


def test_rounding_is_allowed_for_and_the_tolerance_can_be_set(launch):
    def matches(expected, **keywords):
        arguments = {"in": [1, np.nan, 0], "out": "zeros:3", "by": 1, "n": 3}
        return launch(
            KERNELS, kernel="scale", args=arguments, expect={"out": expected}, **keywords
        ).report.matches

    assert matches([1.000001, np.nan, 1e-7])
    assert not matches([1.001, np.nan, 0])
    assert not matches([1, 0, 0], tolerance=10)
    assert not matches([np.inf, np.nan, 0])
    assert matches([1.001, np.nan, 0], tolerance=0.01)
    assert not matches([1.000001, np.nan, 0], tolerance=0)


def test_every_schedule_must_be_right(launch):
    first = launch(KERNELS, kernel="last", grid=8, block=1, args={"winner": "zeros:1"})["winner"]
    result = launch(
        KERNELS, kernel="last", grid=8, block=1, args={"winner": "zeros:1"}, expect={"winner": first}
    )
    assert result.report.matches is False
    assert "order of the threads" in result.findings[0].explanation


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ({"expect": {"result": 1}}, "no buffer of the kernel"),
        ({"expect": {"out": "range:2000"}}, "2,000 items of out are expected"),
        ({"expect": {"out": "much"}}, "cannot fill"),
        ({"reference": "missing"}, "no kernel called missing"),
        ({"reference": "last"}, "cannot be the reference"),
        ({"reference": "nowhere.py:f"}, "nowhere.py"),
        ({"reference": "r.py"}, "r.py:FUNCTION"),
        ({"reference": lambda in_: 1 / 0}, "ZeroDivisionError"),
        ({"reference": lambda in_: None}, "returned nothing"),
        ({"reference": lambda p, q: p}, "takes p and q"),
        ({"tolerance": float("nan")}, "not a valid tolerance"),
    ],
)
def test_an_expectation_that_cannot_be_used_is_named(launch, keywords, said):
    with pytest.raises(InspectorError, match=said):
        launch(KERNELS, kernel="scale", args={**ARGUMENTS, "out": "zeros:1000"}, **keywords)
