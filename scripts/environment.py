"""Keeps .venv/ in step with the lock file. It prints to standard error, to leave `--json` output clean."""

import hashlib
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import engine_build
import pycuda_build
import system_packages
from system_packages import say

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
LOCK = ROOT / "requirements.lock"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

_STAMP = VENV / "prepared"


class SetupError(Exception):
    pass


def program(name: str) -> str:
    return str(PYTHON.with_stem(name))


def prepare(extras: set[str], *, for_other_machines: bool = False) -> None:
    """`for_other_machines` builds pycuda although this machine has no NVIDIA driver to use it with."""
    if sys.version_info < (3, 11):  # noqa: UP036
        raise SetupError(
            f"Kernel Inspector needs Python 3.11 or later, and this is {platform.python_version()}."
        )
    done = _already_done()
    system_packages.provide(first_time=not done, needs_venv=not PYTHON.exists())
    if sys.platform == "linux" and platform.machine() == "x86_64" and not system_packages.has_pocl():
        extras = extras | {"pocl"}
    if "dev" in done and not engine_build.is_current():
        _rebuild_engine()
    if sys.platform == "linux" and not system_packages.has_nvcc():
        extras = extras | {"programs"}
    if not (extras <= done and engine_build.is_current()):
        _install(extras | (done - {"pycuda"}))
        _record(done := done | extras)
    if "pycuda" not in done and pycuda_build.possible() and (for_other_machines or pycuda_build.has_driver()):
        pycuda_build.install(PYTHON, LOCK, VENV / "pycuda.log")
        _record(done | {"pycuda"})  # Also after a failure, which would otherwise cost minutes at every start.


def _fingerprint() -> str:
    """The path is part of it, because a virtual environment does not survive being moved."""
    inputs = bytes(ROOT) + LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    return hashlib.sha256(inputs).hexdigest()


def _already_done() -> set[str]:
    words = _STAMP.read_text().split() if _STAMP.exists() and PYTHON.exists() else []
    return set(words[1:]) if words[:1] == [_fingerprint()] else set()


def _record(extras: set[str]) -> None:
    _STAMP.write_text(" ".join([_fingerprint(), *sorted(extras)]))


def _install(extras: set[str]) -> None:
    say("Installing Python packages into .venv/. The first time, that downloads about 400 MB.")
    moved = PYTHON.exists() and str(VENV) not in (VENV / "pyvenv.cfg").read_text()
    if moved or not PYTHON.exists() or not _succeeds([str(PYTHON), "-c", "import pip"]):
        base = getattr(sys, "_base_executable", sys.executable)
        shutil.rmtree(VENV, ignore_errors=True)
        if not _succeeds([base, "-m", "venv", str(VENV)]):
            shutil.rmtree(VENV, ignore_errors=True)
            raise SetupError("Python could not create .venv/. The messages above say why.")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if not _succeeds([*pip, "--constraint", LOCK.name, "--editable", f".[{','.join(sorted(extras))}]"]):
        raise SetupError("pip could not install the packages. The messages above say why.")
    # pip does not compile a checkout. Where Python writes no bytecode, each worker would do so again.
    _succeeds([str(PYTHON), "-m", "compileall", "-q", "inspector"])


def _rebuild_engine() -> None:
    """The `dev` extra has the compiler. Without it pip fetches one for the build, which takes a network."""
    say("Compiling the simulator's engine.")
    if not _succeeds([str(PYTHON), engine_build.__file__]):
        raise SetupError("The simulator's engine does not compile. The messages above say why.")


def _succeeds(command: list[str]) -> bool:
    return subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr) == 0
