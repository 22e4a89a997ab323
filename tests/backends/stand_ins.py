"""Builds the libraries that stand in for NVIDIA's."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def library(folder, name, source, **macros):
    """The environment in which workers load it."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    defines = [f"-D{macro}={value}" for macro, value in macros.items()]
    source = Path(__file__).with_name(source)
    subprocess.run(["cc", "-shared", "-fPIC", *defines, source, "-o", folder / name], check=True)
    return {"LD_LIBRARY_PATH": str(folder)}


def old_driver(folder, name="Tesla K80", sm=37, cuda=11040):
    macros = {"NAME": f'"{name}"', "MAJOR": sm // 10, "MINOR": sm % 10, "VERSION": cuda}
    return library(folder, "libcuda.so.1", "old_driver.c", **macros)
