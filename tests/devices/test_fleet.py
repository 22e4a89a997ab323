"""Twenty aliases of a real OpenSSH server."""

import shlex

import pytest

from inspector.devices.fleet import survey_hosts
from inspector.model.errors import Cancelled, InspectorError
from inspector.model.progress import CancelToken

pytest.importorskip("ClusterShell")


def test_identical_machines_fold_and_silent_ones_are_named(cli, ssh, opencl_device):
    done = cli("devices", "--hosts", "lab[01-20],off[1-2],refusing", "--remote-command", ssh.inspector)
    [row] = [line for line in done.out.splitlines() if line.startswith("lab")]
    assert row.split()[:2] == ["lab[01-20]", "20"]
    assert opencl_device.name in done.out
    assert "off[1-2]: it refused the connection" in done.err
    assert "refusing: it refused the login" in done.err
    assert done.code == 3


def test_json_names_each_machine_and_opens_again(cli, ssh, tmp_path):
    noisy = f"echo 'Welcome {{'; trap 'echo }}' EXIT; {shlex.quote(ssh.inspector)}"
    done = cli("devices", "--json", "--hosts", "# Room 1\r\nlab[01-02]\r\noff\r\n", "--remote-command", noisy)
    assert {device["machine"] for device in done.json["devices"]} == {"lab01", "lab02"}
    assert [problem["machine"] for problem in done.json["problems"]] == ["off"]
    (tmp_path / "lab.json").write_text(done.out)
    checked = cli("check", "--from", tmp_path, "--require", "devices>=1").out
    assert all(host in checked for host in ("lab", "off"))


def test_check_gives_each_machine_a_verdict(cli, ssh):
    done = cli("check", "--hosts", "lab[01-02]", "--remote-command", ssh.inspector, "--require", "cc>=7.0")
    assert done.code == 1
    assert "lab" in done.out


def test_progress_counts_machines(ssh):
    seen = []
    survey = survey_hosts("lab[1-3]", "no-such-program", CancelToken(seen.append))
    assert [(progress.done, progress.total) for progress in seen] == [(0, 3), (1, 3), (2, 3), (3, 3)]
    assert all("was not found there" in reason for reason in survey.silent.values())


def test_a_survey_can_be_cancelled(ssh):
    token = CancelToken(lambda _: token.cancel())
    with pytest.raises(Cancelled):
        survey_hosts("lab1", "sleep 20; true", token)


def test_answers_are_limited_in_size(ssh):
    for endless in ("yes; true", "cat /dev/zero; true"):
        assert "more than the limit" in survey_hosts("lab1", endless).silent["lab1"]


@pytest.mark.parametrize(
    "nodeset", ["lab[01-", "-oProxyCommand=id", "a;id", "", "n[1-999999999]", "@nogroup"]
)
def test_bad_node_sets_are_refused(nodeset):
    with pytest.raises(InspectorError):
        survey_hosts(nodeset)


@pytest.mark.slow
def test_the_doctor_examines_many_machines_and_writes_a_report(cli, ssh, tmp_path):
    hosts = ("--hosts", "lab[01-02],off", "--remote-command", ssh.inspector)
    done = cli("doctor", *hosts, "--output", tmp_path / "lab.html")
    assert done.code == 3
    assert done.out.split()[:6] == ["error", "off", "It", "did", "not", "answer:"]
    assert len([line for line in done.out.splitlines() if "lab[01-02]" in line and "NVRTC" in line]) == 1
    assert "<td>lab[01-02]</td>" in (tmp_path / "lab.html").read_text()
