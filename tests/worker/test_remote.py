"""Through a real OpenSSH server, and through other prefixes."""

import contextlib
import os
import shlex
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.devices.listing import list_devices
from inspector.model.errors import Cancelled, DriverFailure, InspectorError
from inspector.model.plan import Buffer, Pointer, Read, Start
from inspector.model.progress import CancelToken
from inspector.version import VERSION
from inspector.worker import connection, protocol
from inspector.worker.ending import WorkerFailure
from inspector.worker.plans import program_for, run_plan
from inspector.worker.remote import RemoteMachine
from inspector.worker.route import checked_host, queue_message
from tests.processes import running, wait_until, wait_until_gone
from tests.ssh_server import script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses a shell and PoCL")

OWN = f"{shlex.quote(sys.executable)} -m inspector"
KERNELS = """
kernel void fine(global int *out) { *out = 7; }
kernel void endless(volatile global int *out) { while (!*out); }
"""


@pytest.fixture
def box(ssh):
    with RemoteMachine("box", remote_command=ssh.inspector) as machine:
        yield machine


def launch(machine, kernel, **limits):
    device = next(device for device in list_devices(machine, api="opencl").devices if device.embedded)
    steps = [Start(kernel, (1, 1, 1), (1, 1, 1), [Pointer("out")]), Read("out")]
    program = program_for(device, "k.cl", KERNELS)
    return run_plan(machine, device, program, [Buffer("out", 4)], steps, **limits).reads[0][0]


def far_processes(ssh):
    found = []
    for process in psutil.Process(ssh.pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process.pid] if "inspector" in " ".join(process.cmdline()) else []
    return found


def ssh_client():
    return next(
        child for child in psutil.Process().children() if running(child.pid) and child.name() == "ssh"
    )


def test_devices_are_listed_under_the_machines_name(cli, ssh, live_devices):
    listed = cli("devices", "--json", "--host", "box", "--remote-command", ssh.inspector).json
    assert listed["machine"] == "box"
    assert "opencl:0" in [device["id"] for device in listed["devices"]]
    assert {device["name"] for device in listed["devices"]} <= {device.name for device in live_devices}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.cl", "kernel void k(global int *p) { *p = SEVEN; }"),
        ("k.cu", "__global__ void k(int *p) { *p = SEVEN; }"),
    ],
)
def test_local_files_and_headers_travel(cli, ssh, tmp_path, name, text):
    (tmp_path / "seven.h").write_text("#define SEVEN 7\n")
    (tmp_path / name).write_text(f'#include "seven.h"\n{text}\n')
    # Relative names, which mean nothing in the far side's folder.
    done = cli("build", name, "--json", "--host", "box", "--remote-command", ssh.inspector, cwd=tmp_path)
    [build] = done.json["builds"]
    assert (done.code, build["ok"], [kernel["name"] for kernel in build["kernels"]]) == (0, True, ["k"])


@pytest.mark.slow
def test_the_site_names_the_far_sides_program_unless_the_user_does(cli, tmp_path):
    (tmp_path / "kernel-inspector").mkdir()
    (tmp_path / "kernel-inspector" / "kernel-inspector.toml").write_text(
        "remote_command = 'echo site; false'"
    )
    site = {"XDG_CONFIG_DIRS": str(tmp_path)}
    assert cli("devices", "--via", "env", env=site).err.endswith("Its last output:\nsite\n")
    assert cli("devices", "--via", "env", "--remote-command", OWN, env=site).code == 0


@pytest.mark.slow
def test_one_login_serves_all_workers(tmp_path):
    prefix = script(tmp_path / "srun", f'echo job >> {tmp_path}/jobs; shift; exec "$@"')
    with RemoteMachine(via=f"{prefix} --gres=gpu:1", remote_command=OWN) as machine:
        assert launch(machine, "fine") == 7
    assert (tmp_path / "jobs").read_text() == "job\n"


@pytest.fixture
def job(tmp_path):
    """A stand-in for srun, and a program that notes where it runs and then becomes Kernel Inspector."""
    srun = tmp_path / "srun"
    # Like the real one it starts a program with no shell, and passes on the functions that bash exports.
    srun.write_text(
        '#!/usr/bin/env bash\nmodule() { export LOADED="$2"; }; export -f module\n'
        'while [[ $1 == -* ]]; do shift; done\nJOB=7 exec env -- "$@"\n'
    )
    srun.chmod(0o755)
    return srun, script(tmp_path / "noted", f'echo "$JOB $LOADED" > {tmp_path}/where; exec {OWN} "$@"')


@pytest.mark.parametrize("host", ["box", None])
@pytest.mark.parametrize(
    ("before", "where"),
    [
        ("module load cuda; ", "7 cuda"),
        ("/bin/true && module load 'cuda 12' && ", "7 cuda 12"),
        ("LOADED=job-$JOB ", "7 job-7"),
        ("", "7"),
    ],
)
def test_the_whole_remote_command_runs_inside_the_job(ssh, job, tmp_path, monkeypatch, host, before, where):
    login_shell = pytest.importorskip("pwd").getpwuid(os.getuid()).pw_shell
    if host and "module" in before and not login_shell.endswith("bash"):
        pytest.skip("needs bash as the login shell")
    monkeypatch.setenv("SHELL", shutil.which("bash"))
    srun, program = job
    with RemoteMachine(host, f"{srun} --gres=gpu:1", before + program) as machine:
        assert machine.drivers()
    assert (tmp_path / "where").read_text().strip() == where


@pytest.mark.parametrize("host", ["box", None])
def test_the_whole_remote_command_runs_beyond_a_second_ssh(ssh, job, tmp_path, host):
    with RemoteMachine(host, f"{ssh.programs}/ssh lab01", f"export LOADED='a b'; {job[1]}") as machine:
        assert machine.drivers()
    assert (tmp_path / "where").read_text().strip() == "a b"


def test_a_container_need_not_have_the_users_shell(job, tmp_path, monkeypatch):
    monkeypatch.setenv("SHELL", "/no/such/zsh")
    docker = script(tmp_path / "docker", 'shift 3; JOB=box exec "$@"')
    with RemoteMachine(via=f"{docker} exec -i box", remote_command=f"cd /; {job[1]}") as machine:
        assert machine.drivers()
    assert (tmp_path / "where").read_text().strip() == "box"


def test_a_prefix_that_is_missing_or_refuses_is_named(ssh, tmp_path):
    refusing = script(
        tmp_path / "srun", "echo 'srun: error: Unable to allocate resources: Invalid' >&2; false"
    )
    for via, cause in (("no-such-srun -n1", "no-such-srun was not found"), (refusing, "refused the job")):
        with RemoteMachine("box", via, ssh.inspector) as machine, pytest.raises(DriverFailure, match=cause):
            machine.drivers()


def test_an_ssh_from_before_remote_command_connects(cli, ssh, tmp_path):
    """OpenSSH 7.4 refuses the option as every release refuses one that it does not know."""
    rename = 'for word; do shift; set -- "$@" "$(printf %s "$word" | sed s/RemoteCommand=/New=/)"; done'
    script(tmp_path / "old" / "ssh", f'{rename}\nexec {ssh.programs}/ssh "$@"')
    path = {"PATH": f"{tmp_path / 'old'}:{os.environ['PATH']}"}
    for flag in ("--host", "--hosts"):
        done = cli("devices", "--json", flag, "lab01", "--remote-command", ssh.inspector, env=path)
        assert (done.code, done.json["machine"]) == (0, "lab01")


def test_a_remote_command_in_the_users_configuration_is_turned_off(ssh, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(f"RemoteCommand tmux attach\nInclude {ssh.folder}/ssh_config\n")
    script(tmp_path / "bin" / "ssh", f'exec {ssh.programs}/ssh -F {tmp_path}/config "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    with RemoteMachine("box", remote_command=ssh.inspector) as machine:
        assert machine.drivers()


@pytest.mark.parametrize(
    "line",
    [
        "srun: job 12 queued and waiting for resources",
        "srun: Job 12 step creation temporarily disabled, retrying (Requested nodes are busy)",
        "srun: Job step creation temporarily disabled, retrying",
        "srun: Job 12 step creation still disabled, retrying (Requested nodes are busy)",
        "srun: error: Slurm job queue full, sleeping and retrying.",
        "salloc: Pending job allocation 12",
        "<<Waiting for dispatch ...>>",
    ],
)
def test_a_queue_is_told_from_a_banner(line):
    banner = (
        "Limits vary depending on your group.\n3 updates are pending.\n"
        "Jobs queued before Friday are waiting for the new nodes.\nUse srun: a job may be queued.\n"
    )
    assert queue_message(banner) is None
    assert queue_message(banner + line) == line


@pytest.mark.slow
def test_a_prefix_that_passes_only_whole_lines_works(tmp_path):
    """As srun does."""
    with RemoteMachine(
        via=script(tmp_path / "srun", '"$@" | LC_ALL=C sed -u ""'), remote_command=OWN
    ) as machine:
        assert launch(machine, "fine") == 7


def test_a_banner_in_the_stream_is_skipped(ssh):
    noisy = f"echo 'Welcome!'; printf 'no line end'; {shlex.quote(ssh.inspector)}"
    with RemoteMachine("box", remote_command=noisy) as machine:
        assert machine.drivers()


@pytest.mark.parametrize(
    ("host", "program", "cause"),
    [
        ("refusing", "inspector", "refused the login"),
        ("unknown", "inspector", "host key is unknown"),
        ("changed", "inspector", "host key has changed"),
        ("off", "inspector", "refused the connection"),
        ("box", "no-such-program", "was not found there"),
        ("box", "echo usage: other; false", "ended with status 1 without starting Kernel Inspector"),
        (
            "box",
            "echo Kernel Inspector relay 99.0; true",
            f"has Kernel Inspector 99.0, and this is {VERSION}",
        ),
    ],
)
def test_each_failure_is_named(cli, ssh, host, program, cause):
    done = cli("devices", "--host", host, "--remote-command", program)
    assert (done.code, done.out) == (3, "")
    assert cause in done.err


def test_a_queued_job_is_reported_and_can_be_cancelled(tmp_path):
    waits = (
        f"echo $$ > {tmp_path}/pid; echo 'srun: job 12 queued and waiting for resources' >&2; exec sleep 600"
    )
    token = CancelToken(lambda progress: "job 12 queued" in progress.message and token.cancel())
    with RemoteMachine(via=script(tmp_path / "srun", waits)) as machine, pytest.raises(Cancelled):
        machine.drivers(token)
    wait_until_gone([int((tmp_path / "pid").read_text())])


def test_a_prefix_that_never_answers_meets_its_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECTOR_CONNECT_SECONDS", "1")
    with RemoteMachine(via=script(tmp_path / "mute", "exec sleep 600")) as machine:  # noqa: SIM117
        with pytest.raises(DriverFailure, match="had not answered after 1 s"):
            machine.drivers()


@pytest.mark.parametrize("how", ["closed", "silent"])
def test_a_dropped_connection_leaves_nothing_running_and_reconnects(box, ssh, monkeypatch, how):
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 4.0)
    others = far_processes(ssh)  # An earlier test's may still be ending.
    assert launch(box, "fine") == 7
    over_there = [pid for pid in far_processes(ssh) if pid not in others]
    assert len(over_there) >= 3
    started = threading.Event()
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(launch, box, "endless", on_progress=lambda _: started.set())
        wait_until(started.is_set)
        if how == "closed":
            ssh_client().kill()
        else:  # A pulled cable: the far side hears nothing more, not even an end.
            stalled = psutil.Process(psutil.Process(over_there[0]).ppid())
            stalled.suspend()
        with pytest.raises(DriverFailure, match="connection to box dropped"):
            endless.result()
    try:
        wait_until_gone(over_there)
    finally:
        if how == "silent":
            stalled.resume()
    assert launch(box, "fine") == 7


def test_limits_and_cancelling_work_over_there(box, ssh):
    with pytest.raises(WorkerFailure) as failure:
        launch(box, "endless", timeout=0.3)
    assert failure.value.ending.kind == "timed-out"
    others = set(far_processes(ssh))
    launch(box, "fine")
    [worker] = set(far_processes(ssh)) - others
    token = CancelToken()
    with pytest.raises(Cancelled):
        launch(box, "endless", token=token, on_progress=lambda _: token.cancel())
    wait_until_gone([worker])


@pytest.mark.parametrize(
    ("sent", "complaint"),
    [
        (b"\xff\xff\xff\xff", "over the size limit"),
        (b"\0\0\0\x03abc\n", "something else wrote into it"),
        (protocol.frame(protocol.Answered(1, protocol.pack([{"name": 3}]))), "answer that is not valid"),
    ],
)
def test_what_comes_back_is_validated(tmp_path, sent, complaint):
    (tmp_path / "sent").write_bytes(sent)
    greeting = protocol.GREETING.decode() + VERSION
    # It answers once it has been asked. The line ends of the protocol let grep wait for that.
    asked = "grep -aq ListDrivers"
    liar = script(tmp_path / "liar", f"echo {greeting}; {asked}; cat {tmp_path}/sent; exec cat > /dev/null")
    with RemoteMachine(via=liar) as machine, pytest.raises(DriverFailure, match=complaint):
        machine.drivers()


@pytest.mark.parametrize(
    "host", ["-oProxyCommand=id", "a b", "a;id", "$(id)", "`id`@a", "me@-a", "a\n", "", "a:22"]
)
def test_a_host_name_is_never_an_option_or_shell_text(host):
    with pytest.raises(InspectorError, match="is not a host name"):
        RemoteMachine(host)


@pytest.mark.parametrize(
    "host", ["box", "a.b-c@gpu-1.lab.example", "me@corp@10.0.0.1", "::1", "fe80::1%eth0"]
)
def test_real_host_names_pass(host):
    assert checked_host(host) == host


@given(st.binary(max_size=64))
def test_any_bytes_are_a_message_or_a_protocol_error(data):
    try:
        assert isinstance(protocol.unpack(data, protocol.Reply), protocol.Reply)
    except protocol.ProtocolError as error:
        assert str(error)  # noqa: PT017
