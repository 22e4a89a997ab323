"""Where CUDA's own headers are: in the bundle or the wheels first, and then in a toolkit."""

import os
import re
import shutil
import sys
from functools import cache
from pathlib import Path

# The wheels of CUDA 12 have a folder each, and those of CUDA 13 share one.
_WHEEL_FOLDERS = {12: ("cuda_runtime", "cuda_cccl", "cuda_nvcc", "curand"), 13: ("cu13",)}


def toolkits() -> list[Path]:
    """Installed CUDA toolkits, the one that the user has chosen first."""
    named = [Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(name)]
    nvcc = shutil.which("nvcc")
    beside_nvcc = [Path(nvcc).resolve().parent.parent] if nvcc else []
    usual = [
        Path("/usr/local/cuda"),
        Path("/opt/cuda"),
        *sorted(Path("/usr/local").glob("cuda-*"), reverse=True),
    ]
    return [root for root in [*named, *beside_nvcc, *usual] if root.is_dir()]


@cache
def include_folders(major: int) -> list[Path]:
    """They suit NVRTC of this major version. Another version's toolkit supplies only what the wheels lack."""
    roots = [Path(entry) / "nvidia" for entry in [getattr(sys, "_MEIPASS", ""), *sys.path] if entry]
    wheels = [root / name / "include" for root in roots for name in _WHEEL_FOLDERS.get(major, ())]
    installed = [
        folder
        for root in toolkits()
        for folder in (root / "include", *root.glob("targets/*/include"))
        if (folder / "cuda_runtime_api.h").is_file()
    ]
    toolkit = sorted(installed, key=lambda folder: _major_of(folder) != major)[:1]
    found = [path for folder in [*wheels, *toolkit] for path in (folder, folder / "cccl") if path.is_dir()]
    return list(dict.fromkeys(found))


def _major_of(folder: Path) -> int | None:
    text = (folder / "cuda_runtime_api.h").read_text(errors="replace")
    version = re.search(r"#define\s+CUDART_VERSION\s+(\d+)", text)
    return int(version[1]) // 1000 if version else None
