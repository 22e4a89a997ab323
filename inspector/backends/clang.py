"""Builds OpenCL for an AMD architecture with no GPU, and checks it for devices that have no compiler here."""

import os
import re
from functools import cache
from pathlib import Path

from inspector.backends.compiler_files import find_program, run_program, staged
from inspector.binaries import vendor_metadata
from inspector.model.compile import Compiled, CompileJob, KernelAttributes

_NAMES = ["amdclang", "clang", *(f"clang-{version}" for version in range(30, 12, -1))]
_MISSING = (
    "It needs clang and AMD's device libraries: on Debian and Ubuntu, `apt install clang rocm-device-libs`."
)


def compile_job(job: CompileJob) -> Compiled:
    """A target that is not one of AMD's, such as "spir64", gets the language checked and no binary."""
    rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
    program = find_program(_NAMES, [rocm / "bin", rocm / "llvm" / "bin"])
    for_amd = job.target.startswith("gfx")
    libraries = _device_libraries(rocm) if for_amd else None
    if program is None or (for_amd and libraries is None):
        return Compiled(ok=False, missing=True, compiler="clang", log=_MISSING)
    if for_amd:
        target = [
            "-target",
            "amdgcn-amd-amdhsa",
            f"-mcpu={job.target}",
            f"--rocm-device-lib-path={libraries}",
        ]
        target += ["-c", "-o", "source.o"]
    else:
        target = ["-target", job.target, "-fsyntax-only"]
    with staged(job) as files:
        source = files.write("source.cl")
        command = [program, "-x", "cl", "-fno-color-diagnostics", *target, *job.options, source.name]
        ok, log = run_program(command, files.folder)
        binary = source.with_suffix(".o").read_bytes() if ok and source.with_suffix(".o").is_file() else b""
        attributes = (
            vendor_metadata.figures(binary) if for_amd or not ok else _local_memory(program, job, source)
        )
    if not ok and re.search(
        r"invalid target ID|cannot find ROCm device library|unknown target (?:CPU|triple)", log
    ):
        log = f"{_name(program)} or its device libraries do not know {job.target}. A newer release may."
        return Compiled(ok=False, missing=True, compiler=_name(program), log=log)
    return Compiled(
        ok=ok,
        compiler=_name(program),
        log=log,
        binary=binary,
        target=job.target,
        attributes=attributes,
    )


def _local_memory(program: str, job: CompileJob, source: Path) -> dict[str, KernelAttributes]:
    """A kernel's `__local` variables are as large on any device, and PTX states their sizes plainly."""
    target = ["-target", "nvptx64-nvidia-nvcl", "-U__NVPTX__", "-w", "-S", "-o", "-"]
    ok, ptx = run_program([program, "-x", "cl", *target, *job.options, source.name], source.parent)
    names = re.findall(r"^\.(?:visible \.)?entry (\w+)", ptx, re.MULTILINE) if ok else []
    sizes = dict.fromkeys(names, 0)
    for bits, kernel, count in re.findall(
        r"\.shared \.align \d+ \.[a-z](\d+) (\w+?)_\$_[\w$]+(?:\[(\d+)\])?;", ptx
    ):
        if kernel in sizes:
            sizes[kernel] += int(bits) // 8 * int(count or 1)
    return {name: KernelAttributes(shared=size) for name, size in sizes.items()}


def _device_libraries(rocm: Path) -> Path | None:
    patterns = ("lib/*/amdgcn/bitcode", "lib/llvm-*/lib/clang/*/amdgcn/bitcode", "lib*/amdgcn/bitcode")
    folders = [
        rocm / "amdgcn" / "bitcode",
        *(path for pattern in patterns for path in Path("/usr").glob(pattern)),
    ]
    return next((folder for folder in folders if (folder / "opencl.bc").is_file()), None)


@cache
def _name(program: str) -> str:
    version = re.search(r"clang version (\d+\.\d+)", run_program([program, "--version"])[1])
    return f"clang {version[1]}" if version else "clang"
