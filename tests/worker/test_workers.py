"""Real processes that are killed, crash and hang."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from inspector.model.compile import CompileJob
from inspector.model.device import ListDevices
from inspector.model.errors import Cancelled
from inspector.model.plan import Buffer, Pointer, Read, Start
from inspector.model.progress import CancelToken
from inspector.worker import client, local
from inspector.worker.ending import WorkerFailure
from inspector.worker.local import LocalMachine
from inspector.worker.machine import COMPILERS
from inspector.worker.plans import program_for, run_plan
from tests.processes import wait_until, wait_until_gone

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and PoCL")

KERNELS = """
kernel void fine(global int *out) { *out = 7; }
kernel void endless(volatile global int *out) { while (!*out); }
kernel void wild(global int *out) { *(volatile global int *)(size_t)(*out + 8) = 1; }
"""


@pytest.fixture
def own():
    with LocalMachine() as machine:
        yield machine


@pytest.fixture
def launch(own, opencl_device):
    def launch(kernel, **limits):
        steps = [Start(kernel, (1, 1, 1), (1, 1, 1), [Pointer("out")]), Read("out")]
        program = program_for(opencl_device, "k.cl", KERNELS)
        return run_plan(own, opencl_device, program, [Buffer("out", 4)], steps, **limits).reads[0][0]

    return launch


@pytest.mark.slow
def test_a_crash_is_described_and_the_next_request_works(launch):
    with pytest.raises(WorkerFailure, match="crashed with a segmentation fault") as failure:
        launch("wild")
    assert (failure.value.ending.kind, failure.value.exit_code) == ("crashed", 3)
    assert launch("fine") == 7


@pytest.mark.slow
def test_an_endless_kernel_is_stopped_at_its_limit(own, launch, opencl_device):
    launch("fine")
    worker = own.worker_ids()[opencl_device.driver, "run"]
    with pytest.raises(WorkerFailure, match=r"did not finish within 0\.3 s"):
        launch("endless", timeout=0.3)
    wait_until_gone([worker])
    assert launch("fine") == 7


@pytest.mark.slow
def test_a_killed_worker_fails_alone(own, launch, opencl_device):
    started = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(launch, "endless", on_progress=lambda _: started.set())
        wait_until(started.is_set)
        assert own.ask(opencl_device.driver, ListDevices())[0].name == opencl_device.name
        assert not running.done()
        os.kill(own.worker_ids()[opencl_device.driver, "run"], signal.SIGKILL)
        with pytest.raises(WorkerFailure, match=r"was killed \(SIGKILL\)"):
            running.result()
    assert launch("fine") == 7


def test_a_worker_that_died_while_idle_is_replaced(own, opencl_device):
    own.ask(opencl_device.driver, ListDevices())
    [worker] = own.worker_ids().values()
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not own.worker_ids())
    assert own.ask(opencl_device.driver, ListDevices())


def test_a_worker_that_reads_nothing_times_out_on_a_large_request(own, opencl_device):
    own.ask(opencl_device.driver, ListDevices())
    os.kill(*own.worker_ids().values(), signal.SIGSTOP)
    with pytest.raises(WorkerFailure) as failure:
        own.ask(opencl_device.driver, program_for(opencl_device, "k.cl", " " * 4_000_000), timeout=0.3)
    assert failure.value.ending.kind == "timed-out"


def test_cancelling_kills_the_kernel(own, launch):
    launch("fine")
    workers = list(own.worker_ids().values())
    token = CancelToken()
    with pytest.raises(Cancelled):
        launch("endless", token=token, on_progress=lambda _: token.cancel())
    wait_until_gone(workers)


@pytest.mark.slow
def test_a_compiler_that_runs_away_is_stopped(own, monkeypatch):
    monkeypatch.setattr(client, "MEMORY_LIMIT", 250 << 20)
    doubling = "".join(f"#define M{n + 1} M{n}, M{n}\n" for n in range(40))
    text = f"#define M0 1\n{doubling}__device__ int a[] = {{M40}};"
    with pytest.raises(WorkerFailure, match="took over 250 MiB"):
        own.ask(COMPILERS, CompileJob(compiler="nvrtc", name="k.cu", text=text, target="sm_80"), timeout=200)


def test_an_idle_run_worker_ends_and_a_build_worker_stays(own, launch, opencl_device, monkeypatch):
    monkeypatch.setattr(local, "IDLE_SECONDS", 0.2)
    own.ask(opencl_device.driver, ListDevices())
    launch("fine")
    wait_until(lambda: list(own.worker_ids()) == [(opencl_device.driver, "build")])


@pytest.mark.parametrize("frozen", [False, True], ids=["running", "stopped"])
def test_no_worker_outlives_a_killed_application(tmp_path, opencl_device, frozen):
    (tmp_path / "endless.py").write_text(f"""
from inspector.devices.listing import list_devices
from inspector.model.plan import *
from inspector.model.progress import CancelToken
from inspector.worker.local import LocalMachine
from inspector.worker.plans import program_for
machine = LocalMachine()
[device] = [d for d in list_devices(machine).devices if d.id == {opencl_device.id!r}]
steps = [Start("endless", (1, 1, 1), (1, 1, 1), [Pointer("out")])]
program = program_for(device, "k.cl", {KERNELS!r})
plan = LaunchPlan(ordinal=device.ordinal, program=program, buffers=[Buffer("out", 4)], steps=steps)
machine.ask(device.driver, plan, token=CancelToken(lambda _: print(flush=True)), channel="run")
""")
    with subprocess.Popen([sys.executable, tmp_path / "endless.py"], stdout=subprocess.PIPE) as application:
        application.stdout.readline()
        workers = psutil.Process(application.pid).children(recursive=True)
        assert len(workers) >= 2
        if frozen:  # As a driver that hangs with the interpreter's lock held: no thread of ours can run.
            for worker in workers:
                worker.suspend()
            time.sleep(0.1)
        application.kill()
    wait_until_gone([worker.pid for worker in workers])


def test_a_python_file_in_the_current_folder_is_not_imported(own, opencl_device, tmp_path, monkeypatch):
    (tmp_path / "msgspec.py").write_text("raise SystemExit(9)")
    monkeypatch.chdir(tmp_path)
    assert own.ask(opencl_device.driver, ListDevices())
