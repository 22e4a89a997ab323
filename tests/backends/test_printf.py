import subprocess
import sys
from pathlib import Path

import pytest

from inspector.model.device import ListDevices
from inspector.worker.machine import BUILD_CHANNEL

#: As on Windows, the driver keeps the output that it found when it was loaded.
DRIVER = r"""
import os, pathlib, sys
from inspector.backends import printf

output = printf.standard_output()
drivers_own = os.dup(1)
os.write(drivers_own, b"noise")
kept = []
for text in (b"first\0", b"x" * 3_000_000, b"\0last"):
    with output.collect() as printed:
        with open(drivers_own, "wb", closefd=False) as stream:
            stream.write(text)
    kept.append(bytes(printed))
pathlib.Path(sys.argv[1]).write_bytes(b"|".join(kept))
"""


def test_a_driver_that_keeps_its_output_handle_is_heard(tmp_path):
    done = subprocess.run([sys.executable, "-c", DRIVER, tmp_path / "kept"], capture_output=True, check=True)
    first, flood, last = (tmp_path / "kept").read_bytes().split(b"|")
    assert (first, last) == (b"first\0", b"\0last")
    assert flood == b"x" * (1 << 20) + "\n… (cut short)\n".encode()
    assert (done.stdout, done.stderr) == (b"", b"noise")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_has_its_pipe_in_place_before_any_launch(machine, opencl_device):
    machine.ask(opencl_device.driver, ListDevices())
    descriptors = Path("/proc", str(machine.worker_ids()[opencl_device.driver, BUILD_CHANNEL]), "fd")
    output = (descriptors / "1").readlink()
    ends = [path for path in descriptors.iterdir() if path.readlink() == output]
    assert len(ends) == 2
    assert output != (descriptors / "2").readlink()
