import os

import pytest


@pytest.mark.slow
def test_it_uses_every_page_and_leaves_the_settings_alone(cli, tmp_path, home):
    done = cli("self-test", "--screenshots", tmp_path / "pictures", "--json")
    assert [step for step in done.json["steps"] if step["ok"] is False] == []
    assert (done.code, done.json["kind"], done.json["ok"]) == (0, "self-test", True)
    assert {"device.png", "editor-dark.png", "run.png"} <= {
        path.name for path in (tmp_path / "pictures").iterdir()
    }
    assert list(home.iterdir()) == []


@pytest.mark.slow
def test_without_the_window_it_needs_no_qt(cli, tmp_path):
    (tmp_path / "PySide6.py").write_text("raise ImportError('libEGL.so.1 is missing')")
    done = cli(
        "self-test", "--no-gui", env={"PYTHONPATH": f"{tmp_path}{os.pathsep}{os.environ['PYTHONPATH']}"}
    )
    assert done.code == 0, done.out
    assert "256 threads summed to 32,640" in done.out
    assert "ok      Simulate CUDA: found a race" in done.out


@pytest.mark.slow
def test_it_fails_without_the_engine_and_skips_opencl_without_libclc(cli, tmp_path):
    absent = {"INSPECTOR_ENGINE": str(tmp_path / "none.so"), "INSPECTOR_LIBCLC": str(tmp_path)}
    done = cli("self-test", "--no-gui", "--json", env=absent)
    steps = {step["name"]: step["ok"] for step in done.json["steps"]}
    assert (done.code, steps["Simulate CUDA"], steps["Simulate OpenCL"]) == (1, False, None)


@pytest.mark.gpu
def test_it_launches_on_an_nvidia_gpu_through_both_apis(cli, cuda_device, nvidia_opencl_device):
    steps = {step["name"]: step["ok"] for step in cli("self-test", "--no-gui", "--json").json["steps"]}
    assert steps[f"Launch on {cuda_device.id}"]
    assert steps[f"Launch on {nvidia_opencl_device.id}"]
