"""A small program from its source to `execute`'s verdict, beside nvcc's own build and link.

The aim is at most 1.5 times nvcc's time. Each round edits the source, so that no earlier build of it is used.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "resources" / "examples" / "whole_program.cu"
EXECUTE = [sys.executable, "-P", "-m", "inspector", "execute", "program.cu", "--device", "sm_86"]
COMMANDS = {
    "nvcc": ["nvcc", "-arch=sm_86", "program.cu", "-o", "program"],
    "execute": EXECUTE,
    "unchanged": EXECUTE,
}
ROUNDS = 7


def timed(command, folder):
    """The seconds that passed, and those of the processors."""
    began, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert "size-in-elements" in done.stdout if command is EXECUTE else not done.returncode, done.stderr
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


with tempfile.TemporaryDirectory() as folder:
    os.environ["INSPECTOR_HOME"] = folder
    rounds = []
    for number in range(ROUNDS):
        Path(folder, "program.cu").write_text(f"{SOURCE.read_text()}// {number}\n")
        rounds.append({name: timed(command, folder) for name, command in COMMANDS.items()})
for name in COMMANDS:
    for index, clock in enumerate(("elapsed", "processor")):
        seconds = statistics.median(each[name][index] for each in rounds)
        ratio = statistics.median(each[name][index] / each["nvcc"][index] for each in rounds)
        print(f"{name:10} {clock:10} {seconds:6.2f} s {ratio:6.2f} × nvcc")
