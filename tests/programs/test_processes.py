"""However a program behaves, the result is clear and nothing is left running."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from inspector.model.progress import CancelToken
from inspector.programs.console import MAX_OUTPUT_BYTES
from tests.processes import wait_until, wait_until_gone

SOURCE = Path(__file__).with_name("unruly.cu")

pytestmark = pytest.mark.slow


def line_of(mark):
    return next(
        number
        for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
        if line.endswith(f"// {mark}")
    )


def told(ran):
    return [(each.code, each.line) for each in ran.findings if each.observed and each.severity != "note"]


def test_the_command_passes_on_arguments_input_output_and_the_exit_code(cli):
    done = cli(
        "execute",
        SOURCE.name,
        "--device=sm_86",
        "--args",
        "echo 'a b' $HOME",
        "--json",
        stdin="Ada\n",
        cwd=SOURCE.parent,
    )
    report = done.json
    assert (done.code, report["outcome"], report["exit_code"]) == (1, "failed", 7)
    assert (report["stdout"], report["stderr"]) == ("Name? Ada a b|$HOME\n", "warned\n")


def test_the_text_has_the_output_and_says_that_times_mean_nothing(cli):
    done = cli("execute", SOURCE, "--device=GTX 1080", "--args=clock")
    assert done.code == 0
    assert "say nothing of a real card" in done.out
    assert "simulated GeForce GTX 1080" in done.out


def test_a_prompt_shows_before_its_answer_is_typed(run):
    reading, writing = os.pipe()

    def answer(stream, text):
        if text == "Name? ":
            os.write(writing, b"Ada\n")

    ran = run(SOURCE, arguments=["echo", "a", "b"], stdin=reading, on_output=answer, timeout=60)
    os.close(reading), os.close(writing)
    assert ran.stdout == "Name? Ada a|b\n"


@pytest.mark.parametrize("how", ["null", "divide", "abort", "recursion", "kill"])
def test_a_crash_has_its_line(run, how):
    ran = run(SOURCE, arguments=[how])
    assert (ran.outcome, ran.exit_code, ran.status) == ("crashed", None, 1)
    assert told(ran) == [("program-crash", None if how == "kill" else line_of(how))]
    assert ran.stdout == ("unfinished" if how == "null" else "")


@pytest.mark.parametrize("how", ["loop", "sleep", "launches", "kernel"])
def test_an_endless_program_is_stopped_at_its_line(run, how):
    ran = run(SOURCE, arguments=[how], timeout=2)
    assert (ran.outcome, ran.status) == ("timed-out", 3)
    assert [code for code, _ in told(ran)] == ["timed-out"]
    assert how == "launches" or told(ran)[0][1] == line_of(how)
    wait_until_gone(list(map(int, ran.stdout.split())))


def test_a_process_that_the_program_leaves_is_ended(run):
    ran = run(SOURCE, arguments=["daemon"])
    assert (ran.outcome, [each.code for each in ran.findings if each.observed]) == (
        "finished",
        ["child-process"],
    )
    wait_until_gone([int(ran.stdout)])


def test_stopping_gives_a_report_and_ends_every_process(run):
    token = CancelToken()
    ran = run(SOURCE, arguments=["loop"], token=token, on_output=lambda *_: token.cancel())
    assert ran.outcome == "stopped"
    assert ("stopped", line_of("loop")) in [(each.code, each.line) for each in ran.findings]
    wait_until_gone([int(ran.stdout)])


@pytest.mark.parametrize("victim", ["command", "worker"])
def test_a_kill_leaves_no_daemon_and_the_next_start_removes_the_folders(tmp_path, victim):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-m", "inspector", "execute", SOURCE, "--device=sm_86", "--args"]
    with subprocess.Popen([*command, "loop"], env=environment, stdout=subprocess.PIPE) as running:
        daemon = psutil.Process(int(running.stdout.readline()))
        wait_until(lambda: os.getsid(daemon.pid) == daemon.pid)
        started = [each.pid for each in psutil.Process(running.pid).children(recursive=True)]
        (running if victim == "command" else daemon.parent().parent()).kill()
    wait_until_gone(started)
    assert any(tmp_path.iterdir()) == (victim == "command")
    subprocess.run([*command, "daemon"], env=environment, capture_output=True, check=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("how", ["flood", "chatter"])
def test_endless_output_is_cut_off(run, how):
    ran = run(SOURCE, arguments=[how])
    assert (ran.outcome, ran.status, told(ran)[0][0]) == ("failed", 1, "output-limit")
    assert MAX_OUTPUT_BYTES // 2 < len(ran.stdout) <= MAX_OUTPUT_BYTES
