import subprocess
import sys

import pytest

import inspector
from inspector.cli.commands import COMMANDS

NO_DISPLAY = dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"), "")


def test_help_lists_every_command_without_loading_qt_or_a_driver():
    program = """
import sys
from inspector.cli.commands import inspector
inspector.main(["--help"], standalone_mode=False)
assert not {"PySide6", "pyopencl", "pycuda", "cuda.bindings"} & set(sys.modules)
"""
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert all(f"  {name} " in printed for name in COMMANDS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["devcies"], "Did you mean 'devices'?"),
        (["missing.cu"], "does not exist"),
        (["occupancy", "--block", "0"], "is not X[,Y[,Z]]"),
        (["devices", "--remote-command", "x"], "needs --host"),
        (["devices", "--via", "'"], "cannot be split"),
        (["devices", "--host", "a", "--hosts", "b"], "cannot be combined"),
    ],
)
def test_bad_usage_is_named(cli, arguments, complaint):
    done = cli(*arguments)
    assert (done.code, done.out) == (2, "")
    assert complaint in done.err


@pytest.mark.skipif(sys.platform != "linux", reason="the others always have a display")
def test_no_display_is_explained(cli):
    done = cli(env=NO_DISPLAY)
    assert done.code == 2
    assert "no display" in done.err


def test_the_python_interface(tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void k(int *p) { p[threadIdx.x] = 1; }")
    settings = inspector.BuildSettings(shape=inspector.LaunchShape(block=(2048, 1, 1)))
    with inspector.LocalMachine() as machine:
        device = inspector.resolve_device("sm_86", machine)
        [kernel] = inspector.inspect(
            inspector.load_source(tmp_path / "k.cu"), device, machine, settings
        ).kernels
    assert (kernel.name, kernel.launch.fits) == ("k", False)
    assert all(hasattr(inspector, name) for name in inspector.__all__)
