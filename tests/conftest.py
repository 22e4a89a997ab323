import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from inspector.worker.local import LocalMachine
from tests.ssh_server import SSHD, ssh_server

ROOT = Path(__file__).resolve().parent.parent

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
#: With these, Mesa lists a CPU device ahead of PoCL's. Only the tests of Rusticl set them.
RUSTICL_SWITCHES = {"RUSTICL_ENABLE": "llvmpipe", "LP_CL": "1"}
for switch in RUSTICL_SWITCHES:
    os.environ.pop(switch, None)
# Tests start thousands of commands and workers. Without bytecode, each would compile its modules anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Every login over ssh starts Python several times, and Rusticl takes seconds for each build."""
    for item in items:
        if {"ssh", "rusticl_environment"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_real_home(tmp_path_factory):
    os.environ["INSPECTOR_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test has settings, drafts and imported devices of its own."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("INSPECTOR_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def machine():
    with LocalMachine() as local:
        yield local


@pytest.fixture(scope="session")
def live_devices(machine):
    from inspector.devices.listing import list_devices

    return list_devices(machine).devices


@pytest.fixture(scope="session")
def opencl_device(live_devices):
    """PoCL's CPU device."""
    found = [device for device in live_devices if device.api == "opencl" and device.embedded]
    if not found and sys.platform != "linux":
        pytest.skip("needs PoCL")
    assert found, "PoCL lists no device: run `inspector doctor`"
    return found[0]


@pytest.fixture(scope="session")
def rusticl_environment():
    """The variables with which Mesa's CPU device is the only OpenCL device."""
    icd = Path("/etc/OpenCL/vendors/rusticl.icd")
    if not icd.is_file():
        skip = pytest.fail if os.environ.get("INSPECTOR_REQUIRE_RUSTICL") else pytest.skip
        skip("needs Mesa's Rusticl: apt install mesa-opencl-icd")
    return RUSTICL_SWITCHES | {"OCL_ICD_VENDORS": str(icd)}


@pytest.fixture(scope="session")
def _rusticl_machine():
    with LocalMachine() as local:
        yield local


@pytest.fixture
def rusticl(_rusticl_machine, rusticl_environment, monkeypatch):
    """A machine whose workers have Rusticl switched on, and its device."""
    from inspector.devices.listing import list_devices

    for name, value in rusticl_environment.items():
        monkeypatch.setenv(name, value)
    devices = list_devices(_rusticl_machine, api="opencl").devices
    return _rusticl_machine, next(device for device in devices if "llvmpipe" in device.name)


def _nvidia(devices, api):
    found = [device for device in devices if device.api == api and device.compute_capability]
    if not found:
        (pytest.fail if os.environ.get("INSPECTOR_REQUIRE_GPU") else pytest.skip)(
            f"needs an NVIDIA GPU ({api})"
        )
    return found[0]


@pytest.fixture(scope="session")
def cuda_device(live_devices):
    return _nvidia(live_devices, "cuda")


@pytest.fixture(scope="session")
def nvidia_opencl_device(live_devices):
    return _nvidia(live_devices, "opencl")


@pytest.fixture(scope="session")
def shared():
    """Public device dumps and forum threads, which are not ours to keep in the repository."""
    folder = ROOT.parent / "shared"
    if not (folder / "devices").is_dir():
        pytest.skip("needs the dumps and threads beside the checkout")
    return folder


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session")
def cli():
    """Runs the real command in a process of its own."""

    def run(*arguments, stdin=None, env=None, cwd=None):
        done = subprocess.run(
            [sys.executable, "-P", "-m", "inspector", *map(str, arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin or b"",
            capture_output=True,
            env=os.environ | {"INSPECTOR_DEBUG": "1"} | (env or {}),
            cwd=cwd,
            check=False,
        )
        finished = Finished(done.returncode, done.stdout.decode(), done.stderr.decode())
        assert "Traceback (most recent call last)" not in finished.err, finished.err
        return finished

    return run


@pytest.fixture(scope="session")
def _ssh_server(tmp_path_factory):
    if not SSHD or not shutil.which("ssh"):
        pytest.skip("needs openssh-server and openssh-client")
    with ssh_server(tmp_path_factory.mktemp("ssh")) as server:
        yield server


@pytest.fixture
def ssh(_ssh_server, monkeypatch):
    monkeypatch.setenv("PATH", f"{_ssh_server.programs}{os.pathsep}{os.environ['PATH']}")
    return _ssh_server
