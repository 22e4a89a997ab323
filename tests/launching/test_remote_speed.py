"""Timing, large buffers, tuning and peaks on a device that is reached through ssh."""

import pytest

SOURCE = """
#ifndef STEP
#define STEP 1
#endif
kernel void scale(global const float *x, global float *y) {
    y[get_global_id(0)] = STEP * x[get_global_id(0)];
}
"""


@pytest.fixture
def remote(cli, ssh, opencl_device, tmp_path):
    (tmp_path / "k.cl").write_text(SOURCE)

    def run(*arguments):
        done = cli(*arguments, "--json", "--host", "box", "--remote-command", ssh.inspector, cwd=tmp_path)
        assert done.code == 0, done.err
        return done.json

    return run


def buffers(n):
    return f"--arg=x=ones:{n}", f"--arg=y=zeros:{n}"


def test_a_buffer_larger_than_a_message_is_timed_and_compared_there(remote):
    n = 80 << 20
    result = remote("launch", "k.cl", "--block=256", *buffers(n), "--expect=y=ones", "--runs=1")
    assert result["time_ns"] > 0
    assert result["buffers"][1]["changed"] == n


def test_a_wrong_candidate_does_not_win_there(remote):
    result = remote("tune", "k.cl", "--block=64", *buffers(4096), "--param=STEP=2,1", "--expect=y=ones")
    assert [trial["outcome"] for trial in result["trials"]] == ["wrong", "finished"]


def test_the_peaks_of_each_host_are_measured_there(cli, ssh, opencl_device):
    done = cli("devices", "--json", "--peaks", "--hosts", "box", "--remote-command", ssh.inspector)
    assert done.code == 0, done.err
    assert '"memory_bandwidth"' in done.out
