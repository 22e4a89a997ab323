"""Builds pycuda, which has no wheels. Without it the product uses cuda-bindings, and loses nothing."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO

from system_packages import say


def toolkit() -> Path | None:
    nvcc = shutil.which("nvcc")
    beside_nvcc = Path(nvcc).resolve().parent.parent if nvcc else None
    places = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), beside_nvcc, "/usr/local/cuda"]
    return next(
        (Path(place) for place in places if place and Path(place, "include", "cuda.h").exists()), None
    )


def possible() -> bool:
    return bool(toolkit() and shutil.which("cl" if sys.platform == "win32" else "g++"))


def has_driver() -> bool:
    with contextlib.suppress(OSError):
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    return False


def install(python: Path, lock: Path, log: Path) -> None:
    is_there = [str(python), "-m", "pip", "install", "--no-index", "--constraint", str(lock), "pycuda"]
    if subprocess.run(is_there, capture_output=True, check=False).returncode == 0:
        return  # Another package has changed, and pycuda is still the version that the lock names.
    say("Building pycuda. That takes a few minutes, once.")
    with tempfile.TemporaryDirectory() as folder, log.open("w") as output:
        try:
            _build([str(python), "-m", "pip"], lock, Path(folder), output)
        except (subprocess.CalledProcessError, OSError):
            say(f"pycuda did not build, so cuda-bindings will run CUDA kernels. {log} says why.")


def _build(pip: list[str], lock: Path, folder: Path, output: IO[str]) -> None:
    def run(*command: object) -> None:
        subprocess.run(list(map(str, command)), cwd=folder, stdout=output, stderr=output, check=True)

    run(*pip, "download", "--constraint", lock, "--no-deps", "--no-binary", "pycuda", "pycuda")
    [archive] = folder.glob("pycuda-*.tar.gz")
    shutil.unpack_archive(archive, folder)
    source = folder / archive.name.removesuffix(".tar.gz")
    # cuRAND is a separate download, and nothing here draws random numbers on the device.
    settings: dict[str, object] = {"CUDA_ROOT": str(toolkit()), "CUDA_ENABLE_CURAND": False}
    if sys.platform != "win32":
        # The linker wants only the driver's name. An empty library has that, on a machine with no driver too.
        (folder / "empty.cpp").touch()
        run("g++", "-shared", "empty.cpp", "-Wl,-soname=libcuda.so.1", "-o", "libcuda.so")
        linking = [f"-L{folder}", "-Wl,--no-as-needed", "-lcuda"]
        settings |= {"CUDADRV_LIB_DIR": [str(folder)], "LDFLAGS": linking, "CXXFLAGS": ["-O1", "-g0"]}
    (source / "siteconf.py").write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
    run(*pip, "install", "--constraint", lock, source)
