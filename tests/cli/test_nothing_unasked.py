"""No command loses a file, or runs or sends anything, unless it was asked to."""

import json
import os
import pty
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from inspector.api.build import build
from inspector.api.inspection import inspect
from inspector.frontend.sources import load_source
from inspector.hardware import catalogue
from inspector.model.errors import NeedsConsent
from inspector.worker.machine import Machine

FAULTS = Path(__file__).parent.parent / "faults"
KERNEL = "__global__ void k(int *p) { p[threadIdx.x] = 1; }\n"


@pytest.mark.slow
def test_a_baseline_replaces_no_source_and_no_other_document(cli, tmp_path):
    for name in ("a.cu", "b.cu"):
        (tmp_path / name).write_text(KERNEL)
    shutil.copy(FAULTS.parent / "formats" / "snapshot-1.json", tmp_path / "lab.json")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for target in ("a.cu", "b.cu", "lab.json"):
        done = cli("build", "--save-baseline", target, "b.cu", cwd=tmp_path)
        assert (done.code, "was not replaced" in done.err) == (2, True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.json", "notes.csv", "page.html"])
def test_a_report_replaces_only_an_earlier_report(cli, tmp_path, name):
    shutil.copy(FAULTS.parent / "formats" / "snapshot-1.json", tmp_path / name)
    before = (tmp_path / name).read_bytes()
    assert cli("compare", "sm_75", "sm_86", "--output", name, cwd=tmp_path).code == 2
    assert (tmp_path / name).read_bytes() == before
    (tmp_path / name).unlink()
    assert [cli("compare", "sm_75", "sm_86", "--output", name, cwd=tmp_path).code for _ in "12"] == [0, 0]


@pytest.mark.slow
def test_a_failed_gate_saves_no_baseline(cli, tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL)
    assert cli("build", "k.cu", "--save-baseline", "b.json", cwd=tmp_path).code == 0
    (tmp_path / "k.cu").write_text(KERNEL.replace("{", "{ volatile __shared__ int s[9]; s[*p] = 0;"))
    for _ in range(2):
        done = cli("build", "k.cu", "--baseline", "b.json", "--save-baseline", "b.json", cwd=tmp_path)
        assert (done.code, "was not saved" in done.err) == (1, True)


@pytest.mark.slow
def test_saved_buffers_do_not_replace_their_inputs(cli, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(8, np.float32))
    done = cli("launch", FAULTS / "save-over-input.cl", "--arg", "x=x.npy", "--save", ".", cwd=tmp_path)
    assert (done.code, "x.npy is one of the inputs" in done.err) == (2, True)
    assert [file.name for file in tmp_path.iterdir()] == ["x.npy"]
    assert np.load(tmp_path / "x.npy").sum() == 8


@pytest.mark.slow
def test_a_fix_changes_only_its_edit_and_shows_it(cli, tmp_path):
    original = b"// \xd1\xf3\xec\xec\xe0\r\n__global__ void k(int *p) {\n"
    original += b"    *p = blockIdx.x + threadIdx;\r\n}\n// \x98\r\n"
    (tmp_path / "k.cu").write_bytes(original)
    (tmp_path / "link.cu").hardlink_to(tmp_path / "k.cu")
    done = cli("build", "k.cu", "--fix", cwd=tmp_path)
    assert (tmp_path / "link.cu").read_bytes() == original.replace(b"threadIdx", b"threadIdx.x")
    assert "-    *p = blockIdx.x + threadIdx;\n+    *p = blockIdx.x + threadIdx.x;" in done.out


@pytest.mark.slow
def test_a_shift_jis_comment_swallows_no_line(cli):
    assert cli("build", FAULTS / "shift-jis-barrier.cu", "--block", "64", "--strict").code == 0


def _project(folder, *words):
    (folder / "k.cu").write_text(KERNEL)
    for name in ("nvcc", "cc"):
        (folder / name).write_text(f"#!/bin/sh\ntouch {shlex.quote(str(folder / 'ran'))}\nexit 1\n")
        (folder / name).chmod(0o755)
    entry = {"directory": ".", "file": "k.cu", "arguments": [*words, "-c", "k.cu"]}
    (folder / "compile_commands.json").write_text(json.dumps([entry]).replace("HERE", str(folder)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ["./nvcc"],
        ["nvcc", "-ccbin", "HERE/cc"],
        ["nvcc", "-Xcompiler=-wrapper\\,HERE/cc"],
        ["nvcc", "-forward-unknown-to-host-compiler", "-BHERE"],
        ["nvcc", "-DA=$(HERE/cc)", "-DB=`HERE/cc`", "-I`HERE/cc`"],
    ],
    ids=" ".join,
)
def test_nothing_of_a_project_runs(cli, tmp_path, words):
    _project(tmp_path, *words)
    [built] = cli("build", "--project", ".", "--json", cwd=tmp_path).json["builds"]
    assert (built["ok"], (tmp_path / "ran").exists()) == (True, False)


@pytest.mark.slow
def test_a_trusted_projects_compiler_runs(cli, tmp_path):
    _project(tmp_path, "./nvcc")
    assert "--trust-project" in cli("build", "--project", ".", cwd=tmp_path).err
    cli("build", "--project", ".", "--trust-project", cwd=tmp_path)
    assert (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "ran"), [(b"y\n", True), (b"\n", False)])
def test_a_terminal_is_asked(tmp_path, answer, ran):
    _project(tmp_path, "./nvcc")
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    command = [sys.executable, "-m", "inspector", "build", "--project", "."]
    subprocess.run(command, cwd=tmp_path, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL, check=False)
    assert b"Trust it?" in os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert (tmp_path / "ran").exists() == ran


class Tapped(Machine):
    """The real workers, taken for remote ones, with a record of what was sent."""

    name, remote = "far", True

    def __init__(self, machine):
        self._machine, self.sent = machine, ""

    def ask(self, driver, request, **options):
        self.sent += repr(request)
        return self._machine.ask(driver, request, **options)

    def close(self):
        pass


@pytest.fixture
def remote_build(machine, tmp_path):
    def run(text, far):
        (tmp_path / "src" / "k.cu").write_text(text + KERNEL.replace("= 1", "= ONE"))
        return build(load_source(tmp_path / "src" / "k.cu"), catalogue.find("sm_86"), far)

    for name, text in {"private/notes.txt": "#define SECRET", "src/one.h": "#define ONE 1"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text + "\n")
    return run


def test_a_header_in_a_dead_branch_is_not_sent(machine, remote_build):
    far = Tapped(machine)
    assert remote_build('#if 0\n#include "../private/notes.txt"\n#endif\n#include "one.h"\n', far).ok
    assert "SECRET" not in far.sent


@pytest.mark.parametrize("test", ["#ifdef __CUDACC_RTC__", '#if __has_include("one.h")'])
def test_a_header_that_only_the_compiler_finds_live_is_sent(machine, remote_build, test):
    assert remote_build(f'{test}\n#include "one.h"\n#endif\n', Tapped(machine)).ok


def test_a_header_from_outside_needs_a_yes(machine, remote_build):
    far, text = Tapped(machine), '#include "../private/notes.txt"\n#include "one.h"\n'
    with pytest.raises(NeedsConsent, match=r"notes\.txt") as asked:
        remote_build(text, far)
    assert "SECRET" not in far.sent
    far.may_send.update(asked.value.files)
    assert remote_build(text, far).ok


def test_no_neighbour_is_sent_to_mend_a_remote_build(machine, tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void k(real *a) {}\n")
    (tmp_path / "types.h").write_text("typedef float real; // SECRET\n")
    (tmp_path / "main.cu").write_text('typedef float real; // SECRET\n#include "k.cu"\n')
    source, device, far = load_source(tmp_path / "k.cu"), catalogue.find("sm_86"), Tapped(machine)
    assert inspect(source, device, machine).kernels
    assert not inspect(source, device, far).kernels
    assert "SECRET" not in far.sent
