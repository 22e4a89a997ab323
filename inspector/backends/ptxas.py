"""Assembles PTX with ptxas, from a toolkit or from NVIDIA's wheel."""

import importlib.util
import os
import re
import shutil
from functools import cache
from pathlib import Path

from inspector.backends.compiler_files import run_program, staged
from inspector.backends.nvrtc_headers import toolkits
from inspector.model.compile import Compiled, CompileJob

_MISSING = (
    "ptxas was not found. It comes with the CUDA toolkit, and with `pip install nvidia-cuda-nvcc-cu12`."
)
_NOT_FOR_THIS_ONE = re.compile(r"Unsupported \.version|is not defined for option 'gpu-name'")
_PLACED = re.compile(r"^ptxas source\.ptx, line (\d+); (\w+)\s*:", re.MULTILINE)


def compile_job(job: CompileJob) -> Compiled:
    """Each ptxas knows its own range of architectures and of PTX versions, so every one gets a turn."""
    compiled = Compiled(ok=False, missing=True, compiler="ptxas", log=_MISSING)
    with staged(job, mark_lines=False) as files:
        source = files.write("source.ptx")
        binary = source.with_suffix(".cubin")
        for program in _programs():
            command = [program, "-v", f"-arch={job.target}", *job.options, source.name, "-o", binary.name]
            ok, log = run_program(command, files.folder)
            compiled = Compiled(
                ok=ok,
                compiler=_name(program),
                log=_PLACED.sub(lambda match: f"{job.name}:{match[1]}: {match[2]}:", log),
                binary=binary.read_bytes() if ok and binary.is_file() else b"",
                ptx=job.text if ok else "",
                target=job.target,
            )
            if ok or not _NOT_FOR_THIS_ONE.search(log):
                break
    return compiled


def _programs() -> list[str]:
    wheels = importlib.util.find_spec("nvidia")
    places = wheels.submodule_search_locations or () if wheels else ()
    roots = [*toolkits(), *(root for place in places for root in Path(place).glob("cu*"))]
    folders = [*os.get_exec_path(), *(str(root / "bin") for root in roots)]
    return list(dict.fromkeys(filter(None, (shutil.which("ptxas", path=folder) for folder in folders))))


@cache
def _name(program: str) -> str:
    release = re.search(r"release (\d+\.\d+)", run_program([program, "--version"])[1])
    return f"ptxas {release[1]}" if release else "ptxas"
