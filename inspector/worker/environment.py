"""The command line and the environment with which a worker starts."""

import os
import sys
from pathlib import Path

from inspector.files.paths import bundled, outside_environment
from inspector.model.reference import REFERENCE

_ROOT = Path(__file__).resolve().parents[2]


def worker_command(driver: str) -> list[str]:
    if getattr(sys, "frozen", False):
        # Workers use the console program, because a windowed one has no standard streams on Windows.
        return [str(Path(sys.executable).with_stem("inspector")), "worker", driver]
    # -P keeps the user's own `random.py`, in the current folder, from being imported.
    return [sys.executable, "-P", "-m", "inspector.worker", driver]


def worker_environment(driver: str, scratch: str | None) -> dict[str, str]:
    environment = outside_environment()
    if driver not in ("cuda", REFERENCE):
        # On a hit in either cache, the build log loses its resource lines.
        environment |= {"PYOPENCL_NO_CACHE": "1", "CUDA_CACHE_DISABLE": "1"}
    if driver != REFERENCE:
        # numpy would start a thread for every core, in a process that multiplies no matrix.
        environment["OPENBLAS_NUM_THREADS"] = "1"
    if (_ROOT / "pyproject.toml").exists():  # A checkout, which may not be installed.
        environment["PYTHONPATH"] = _prepended(str(_ROOT), environment.get("PYTHONPATH"))
    if scratch:
        environment |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), scratch)
    api, _, icd = driver.partition(":")
    if api == "opencl" and icd:
        environment["OCL_ICD_VENDORS"] = icd
        environment.pop("OCL_ICD_FILENAMES", None)
        # Linux often leaves PoCL's threads on one core for a whole launch, and then they never contend.
        environment.setdefault("POCL_AFFINITY", "1")
        if scratch and not _can_cache():
            environment.setdefault("POCL_CACHE_DIR", scratch)
        if (pocl := bundled("pocl")) and Path(icd).is_relative_to(pocl):
            environment["PATH"] = _prepended(str(pocl / "bin"), environment.get("PATH"))
            environment["LD_LIBRARY_PATH"] = _prepended(
                str(Path(icd).parent), environment.get("LD_LIBRARY_PATH")
            )
    return environment


def _prepended(first: str, rest: str | None) -> str:
    return f"{first}{os.pathsep}{rest}" if rest else first


def _can_cache() -> bool:
    """PoCL lists no device where it cannot write its cache, as in a read-only home."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path(os.environ.get("HOME", "/"), ".cache"), "pocl")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)
