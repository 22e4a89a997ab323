"""Finds the machine's own compilers and build tools, for a snapshot."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inspector.backends.compiler_files import find_program, run_program
from inspector.backends.nvrtc_headers import toolkits
from inspector.model.device import TOOLS, Tool
from inspector.model.errors import DriverFailure

#: Each tool's program, its arguments, and where its version stands in what it prints.
_PROGRAMS = {
    "nvcc": ("nvcc", ["--version"], r"release (\d+\.\d+)"),
    # On macOS g++ is clang, and says so.
    "gcc": ("g++", ["-v"], r"gcc version (\d+(?:\.\d+)+)"),
    "clang": ("clang++", ["--version"], r"clang version (\d+(?:\.\d+)+)"),
    "msvc": ("cl", [], r"Microsoft.*?(\d\d\.\d+)\.\d+"),
    "cmake": ("cmake", ["--version"], r"cmake version (\d+(?:\.\d+)+)"),
    "make": ("make", ["--version"], r"Make (\d+(?:\.\d+)+)"),
}
#: Visual Studio puts its compiler on the PATH only in a prompt of its own.
_VISUAL_STUDIO = "Program Files*/Microsoft Visual Studio/*/*/VC/Tools/MSVC/*/bin/Hostx64/x64"


def find_tools() -> list[Tool]:
    with ThreadPoolExecutor() as pool:
        return [Tool(name, version) for name, version in zip(TOOLS, pool.map(_version, TOOLS), strict=True)]


def _version(tool: str) -> str | None:
    """A program that is there but does not run counts as absent."""
    name, arguments, pattern = _PROGRAMS[tool]
    folders = [root / "bin" for root in toolkits()] + sorted(Path("C:/").glob(_VISUAL_STUDIO), reverse=True)
    with contextlib.suppress(DriverFailure):
        program = find_program([name], folders)
        if program and (found := re.search(pattern, run_program([program, *arguments])[1])):
            return found[1]
    return None
