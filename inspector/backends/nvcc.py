"""Builds CUDA with a toolkit's nvcc, which reads host code as well."""

import re
import shutil
from functools import cache
from pathlib import Path, PureWindowsPath

from inspector.backends import nvidia_targets
from inspector.backends.compiler_files import find_program, run_program, staged
from inspector.backends.nvrtc_headers import toolkits
from inspector.model.compile import Compiled, CompileJob
from inspector.model.toolkit import FindNvcc, Nvcc

_MISSING = (
    "nvcc was not found. Install the CUDA toolkit, and put its bin folder on the PATH or set CUDA_HOME."
)


def find(request: FindNvcc) -> list[Nvcc]:
    default, wanted = _find(""), _find(request.program)
    if wanted is None:
        return []
    known = [default, *(shutil.which("nvcc", path=root / "bin") for root in toolkits())]
    if default and any(path and Path(path).samefile(wanted) for path in known):
        return [Nvcc(*describe(wanted), is_installed=True)]
    return [Nvcc("nvcc", [], is_installed=False)]


def compile_job(job: CompileJob) -> Compiled:
    """With `--compile` among the options the host code is built too. `-cubin` misses its mistakes."""
    program = _find(job.program)
    if program is None:
        return Compiled(ok=False, missing=True, compiler="nvcc", log=_MISSING)
    name, supported = describe(program)
    actual = nvidia_targets.for_nearest(job, supported) if supported else job
    with staged(actual) as files:
        source = files.write("source.cu")
        virtual = actual.target.replace("sm_", "compute_")
        phase = [] if "--compile" in actual.options else ["-cubin"]
        command = [
            program,
            *phase,
            f"-gencode=arch={virtual},code={actual.target}",
            "-Xptxas",
            "-v",
            "--keep",
        ]
        ok, log = run_program([*command, *actual.options, source.name], files.folder)
        binary = min(files.folder.glob("source*.cubin"), default=source.with_suffix(".cubin"))
        ptx = source.with_suffix(".ptx")
        return Compiled(
            ok=ok,
            compiler=name,
            log=files.as_named(nvidia_targets.as_written(log)).replace('"source.cu"', f'"{job.name}"'),
            binary=binary.read_bytes() if ok and binary.is_file() else b"",
            ptx=ptx.read_text(errors="replace") if ok and ptx.is_file() else "",
            target=actual.target,
        )


def _find(preferred: str) -> str | None:
    """A project may name its own nvcc, but no other program."""
    if preferred:
        return shutil.which(preferred) if PureWindowsPath(preferred).stem.lower() == "nvcc" else None
    return find_program(["nvcc"], [root / "bin" for root in toolkits()])


@cache
def describe(program: str) -> tuple[str, list[int]]:
    """Its name, and the architectures that it knows. Before CUDA 11.1 it cannot list them."""
    release = re.search(r"release (\d+\.\d+)", run_program([program, "--version"])[1])
    codes = re.findall(r"^sm_(\d+)$", run_program([program, "--list-gpu-code"])[1], re.MULTILINE)
    return f"nvcc {release[1]}" if release else "nvcc", [int(code) for code in codes]
