"""Buffers that stay on a live device. Each test runs on PoCL, and through CUDA where there is a card."""

import numpy as np
import pytest

import inspector
from inspector.frontend.sources import source_from_text
from inspector.launching import launcher
from inspector.launching.options import LaunchOptions
from inspector.launching.prepared import choose_kernel, prepare
from inspector.model.build import BuildSettings
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape
from inspector.worker import protocol

KERNELS = """
KERNEL scale(GLOBAL const float *x, GLOBAL float *y, int n) { if (I < n) y[I] += 2 * x[I]; }
KERNEL slip(GLOBAL const float *x, GLOBAL float *y, int n) { if (I < n && I != n - 7) y[I] += x[I] + x[I]; }
KERNEL idle(GLOBAL const float *x, GLOBAL float *y, int n) { }
KERNEL past(GLOBAL const float *x, GLOBAL float *y, int n) { if (I <= n) y[I] = 1; }
"""
PRELUDES = {
    "cuda": (
        "#define KERNEL __global__ void\n#define GLOBAL\n#define I (blockIdx.x * blockDim.x + threadIdx.x)"
    ),
    "opencl": "#define KERNEL kernel void\n#define GLOBAL global\n#define I get_global_id(0)",
}
N = 2_000_000


@pytest.fixture(
    params=[
        "opencl_device",
        *(pytest.param(each, marks=pytest.mark.gpu) for each in ("cuda_device", "nvidia_opencl_device")),
    ]
)
def device(request):
    return request.getfixturevalue(request.param)


def source_for(device):
    return source_from_text("k.cu" if device.api == "cuda" else "k.cl", PRELUDES[device.api] + KERNELS)


@pytest.fixture
def launch(machine, device):
    def run(kernel, n=N, args=None, **keywords):
        given = {"x": f"range:{n}", "y": f"ones:{n}", "n": n} | (args or {})
        shape = {"block": 256, "grid": n // 256 + 1}
        return inspector.launch(
            source_for(device),
            device,
            machine,
            kernel=kernel,
            args=given,
            check=False,
            runs=3,
            **shape,
            **keywords,
        )

    return run


def launched(machine, device, given, n=N, **options):
    prepared = prepare(source_for(device), device, machine, BuildSettings())
    shape = LaunchShape(block=(256, 1, 1), grid=(n // 256 + 1, 1, 1))
    settings = LaunchOptions(check=False, runs=3, **options)
    return launcher.launch(
        prepared, choose_kernel(prepared, "scale"), shape, given | {"n": str(n)}, machine, settings
    )


def test_the_report_has_the_figures_of_the_whole_buffer(launch):
    result, wanted = launch("scale"), 1 + 2 * np.arange(N, dtype="f4")
    x, y = result.report.buffers
    assert (x.changed, y.changed, y.length, y.minimum, y.maximum) == (0, N - 1, N, 1, wanted[-1])
    assert (y.sum, y.values[:3]) == (wanted.sum(dtype="f8"), [1, 3, 5])
    assert (result.report.runs_differ, result.report.compared_runs, len(result.report.times_ns)) == (
        False,
        4,
        3,
    )
    assert np.array_equal(result["y"], wanted)


def test_only_what_is_shown_travels(machine, device, monkeypatch):
    sizes, read, frame = [], protocol._read_exactly, protocol.frame
    monkeypatch.setattr(protocol, "_read_exactly", lambda *given: sizes.append(given[1]) or read(*given))
    monkeypatch.setattr(protocol, "frame", lambda message: sizes.append(len(data := frame(message))) or data)
    report = launched(machine, device, {"x": f"ones:{N}", "y": f"ones:{N}"}, expect={"y": "3"}).report
    assert report.matches
    assert 0 < sum(sizes) < 4 * N / 10


@pytest.mark.slow
def test_a_wrong_item_is_found_wherever_it_is(launch):
    for keywords in (
        {"reference": "scale"},
        {"expect": {"y": 1 + 2 * np.arange(N)}},
        {"reference": lambda x, y: y + 2 * x},
    ):
        report = launch("slip", **keywords).report
        y = report.buffers[1]
        assert (report.matches, y.compared, y.wrong) == (False, N, 1)
        assert (y.differences[0].index, y.differences[0].actual) == (N - 7, 1)
        assert f"y[{N - 7}] is 1, not" in report.findings[0].message


def test_a_kernel_that_writes_nothing_differs_from_its_reference(launch):
    result = launch("idle", reference="scale", tolerance=0)
    assert (result.report.buffers[1].wrong, result["y"].max()) == (N - 1, 1)


@pytest.mark.slow
def test_the_tolerance_is_relative(launch):
    wanted = {"y": (1 + 2 * np.arange(N)) * 1.001}
    assert [launch("scale", expect=wanted, tolerance=each).report.matches for each in (None, 0.002)] == [
        False,
        True,
    ]


def test_a_write_past_the_end_is_seen(launch):
    (finding,) = [each for each in launch("past").findings if each.code == "buffer-overrun"]
    assert f"y[{N}]" in finding.explanation


def test_a_buffer_with_no_length_shows_all_that_was_written(launch):
    y = launch("scale", args={"y": ""}).report.buffers[1]
    assert (y.changed, y.maximum) == (N - 1, 2 * (N - 1))


@pytest.mark.slow
def test_every_run_starts_from_the_file(launch, tmp_path):
    n = 5_000_000
    np.save(tmp_path / "y.npy", first := np.random.default_rng(1).random(n, "f4"))
    result = launch("scale", n, {"x": f"ones:{n}", "y": tmp_path / "y.npy"})
    assert result.report.runs_differ is False
    assert np.array_equal(result["y"], first + 2)


@pytest.mark.slow
def test_a_result_can_be_fetched_after_its_worker_has_gone(machine, device):
    output = launched(machine, device, {"x": f"ones:{N}", "y": f"ones:{N}"}).outputs[1]
    machine.close()
    assert (output.items == 3).all()


def test_what_does_not_fit_is_refused_with_the_figures(launch, device):
    with pytest.raises(InspectorError, match=r"would take 36\.38 TiB, and .* has .*: 36\.38 TiB for x"):
        launch("scale", args={"x": "random:10000000000000"})


@pytest.mark.slow
def test_more_than_a_message_can_carry_is_run_checked_and_saved(cli, device, tmp_path):
    n, source = 140_000_000, source_for(device)
    (file := tmp_path / source.name).write_text(source.text)
    arguments = [f"--arg={each}" for each in ("x=1:1024", f"y=0.5:{n}", "n=1000")]
    done = cli(
        "launch",
        file,
        "--device",
        device.id,
        "--kernel=scale",
        *arguments,
        "--runs=1",
        "--save",
        tmp_path,
        "--json",
    )
    y, saved = done.json["buffers"][1], np.load(tmp_path / "y.npy", mmap_mode="r")
    assert (y["length"], y["changed"], y["sum"], done.json["checked"]) == (n, 1000, n / 2 + 2000, "all")
    assert (saved.shape, saved[999], saved[1000], saved[-1]) == ((n,), 2.5, 0.5, 0.5)
    del saved
    (tmp_path / "y.npy").unlink()
