"""Finds what builds a whole program: a toolkit's nvcc or else the wheels', and the host's tools."""

import platform
import shutil
import sys
from pathlib import Path

from inspector.backends.compiler_files import find_program
from inspector.backends.nvrtc_headers import toolkits
from inspector.model.program import ProgramTools
from inspector.model.units import listed

_HOST_TOOLS = ("g++", "gcc", "addr2line", "nm", "ar")


def find_tools() -> ProgramTools:
    if (
        sys.platform != "linux"
        or platform.machine() not in ("x86_64", "aarch64")
        or platform.libc_ver()[0] != "glibc"
    ):
        return ProgramTools(
            problem="Whole programs run only on Linux with glibc.", cure="On Windows, use WSL."
        )
    wheels = [Path(entry, "nvidia", "cu13") for entry in sys.path if entry]
    nvcc = find_program(["nvcc"], [root / "bin" for root in (*toolkits(), *wheels)])
    missing, cures = [name for name in _HOST_TOOLS if not shutil.which(name)], []
    if missing:
        cures.append("Install the host's compiler: `apt install g++` or `dnf install gcc-c++`.")
    if not nvcc:
        missing.append("nvcc")
        wheel = (
            ""
            if getattr(sys, "frozen", False)
            else ", or NVIDIA's wheels with `pip install 'kernel-inspector[programs]'`"
        )
        cures.append(f"Install the CUDA toolkit{wheel}.")
    problem = f"Running a whole program needs {listed(missing)}." if missing else None
    return ProgramTools(nvcc=nvcc, problem=problem, cure=" ".join(cures) or None)
