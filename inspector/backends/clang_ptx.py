"""Builds OpenCL to PTX with clang, our own built-in functions and libclc, for any device.

clang runs twice: from the source to LLVM's IR with the libraries linked in, and from the adjusted IR to PTX.
"""

import os
import re
import sys
from functools import cache
from pathlib import Path

from inspector.backends import llvm_ir
from inspector.backends.compiler_files import find_program, run_program, staged
from inspector.binaries.demangle import base_name, demangle
from inspector.files.paths import bundled, resource
from inspector.model.compile import Compiled, CompileJob
from inspector.model.errors import DriverFailure

#: Earlier releases write typed pointers, and so another IR.
OLDEST_CLANG = 15

_NAMES = [*(f"clang-{version}" for version in range(30, OLDEST_CLANG - 1, -1)), "clang"]
_LIBCLC_FOLDERS = ("/usr/lib/clc", "/usr/lib64/clc", "/usr/share/clc", "/opt/homebrew/share/clc")
_TARGET = ["-target", "nvptx64-nvidia-nvcl", "-march=sm_75", "-fno-color-diagnostics"]
_TO_IR = ["-x", "cl", "-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-fno-strict-aliasing", "-w"]
#: Merging the like instructions of two branches would lose their lines, and hide a divergent barrier.
_KEEP_APART = (
    "-simplifycfg-hoist-common=false",
    "-simplifycfg-sink-common=false",
    "-enable-tail-merge=false",
)
#: The parts of our library beside "core", and the functions that call for each.
_PARTS: dict[str, str] = {}


def compile_job(job: CompileJob) -> Compiled:
    program, libclc = find_clang(), find_libclc()
    if program is None or libclc is None:
        return Compiled(ok=False, missing=True, compiler="clang", log=_advice(program, libclc))
    name = f"clang {_version(program)}"
    with staged(job) as files:
        source = files.write("source.cl")
        ok, log, ir = _to_ir(program, libclc, job, source, ["core"])
        wanted = [base_name(demangle(each)) for each in llvm_ir.undefined_functions(ir)]
        if parts := [part for part, names in _PARTS.items() if any(re.match(names, n) for n in wanted)]:
            ok, log, ir = _to_ir(program, libclc, job, source, [*parts, "core"])
        if not ok:
            return Compiled(ok=False, compiler=name, log=files.as_named(log))
        source.with_suffix(".ll").write_text(llvm_ir.for_simulator(ir), encoding="utf-8")
        passes = [word for option in _KEEP_APART for word in ("-mllvm", option)]
        command = [program, *_TARGET, "-O2", "-w", *passes, "-S", "source.ll", "-o", "source.ptx"]
        ok, log = run_program(command, files.folder)
        ptx = source.with_suffix(".ptx").read_text(encoding="utf-8", errors="replace") if ok else ""
    return Compiled(ok=ok, compiler=name, log=log, ptx=llvm_ir.with_parameter_names(ptx, ir), target="sm_75")


def find_clang() -> str | None:
    """The newest, since it reads the libclc of any release up to its own. A bundle has a pair that match."""
    if folder := bundled("pocl/clang"):
        return str(folder / "bin" / "clang")
    found = filter(None, (find_program([name], [Path("/opt/homebrew/opt/llvm/bin")]) for name in _NAMES))
    return next((each for each in found if int(_version(each).partition(".")[0]) >= OLDEST_CLANG), None)


def find_libclc() -> Path | None:
    chosen = os.environ.get("INSPECTOR_LIBCLC") or bundled("pocl/clang")
    paths = (Path(folder, "nvptx64--nvidiacl.bc") for folder in ([chosen] if chosen else _LIBCLC_FOLDERS))
    return next((path for path in paths if path.is_file()), None)


def _advice(program: str | None, libclc: Path | None) -> str:
    lacking = [f"clang {OLDEST_CLANG} or later"] * (program is None) + ["libclc"] * (libclc is None)
    commands = {
        "apt-get": "sudo apt-get install clang-15 libclc-15",
        "dnf": "sudo dnf install clang libclc",
        "pacman": "sudo pacman -S clang libclc",
        "brew": "brew install llvm libclc",
    }
    command = next((line for manager, line in commands.items() if find_program([manager])), None)
    if command is None and sys.platform != "linux":
        return f"Install {' and '.join(lacking)}, and name libclc's folder in INSPECTOR_LIBCLC."
    return f"Install {' and '.join(lacking)}: {command or commands['apt-get']}"


def _to_ir(
    program: str, libclc: Path, job: CompileJob, source: Path, parts: list[str]
) -> tuple[bool, str, str]:
    """Each library supplies what the source and the libraries before it have left undefined."""
    for part in parts:
        (source.parent / f"{part}.bc").write_bytes(_library(program, part, source.parent))
    libraries = [*(f"{part}.bc" for part in parts), str(libclc)]
    links = [word for path in libraries for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", path)]
    # With whole line tables, clang 15 crashes on a call of a function that is only declared.
    lines = ["-gline-directives-only", "-fdebug-compilation-dir=.", "-fno-discard-value-names"]
    command = [program, *_TARGET, *_TO_IR, *lines, *links, *job.options, "-S", source.name, "-o", "linked.ll"]
    ok, log = run_program(command, source.parent)
    return ok, log, (source.parent / "linked.ll").read_text(encoding="utf-8") if ok else ""


_libraries: dict[tuple[str, str], bytes] = {}


def _library(program: str, part: str, folder: Path) -> bytes:
    if (program, part) not in _libraries:
        language = ["-cl-std=CL2.0", "-Xclang", "-cl-ext=+all"]
        source = str(resource("builtins", f"{part}.cl"))
        ok, log = run_program([program, *_TARGET, *_TO_IR, *language, "-c", source, "-o", "part.bc"], folder)
        if not ok:
            raise DriverFailure(f"{program} cannot build the simulator's OpenCL functions. {log[:500]}")
        _libraries[program, part] = (folder / "part.bc").read_bytes()
    return _libraries[program, part]


@cache
def _version(program: str) -> str:
    """ "0" for a clang that cannot write PTX, as Apple's cannot."""
    version = re.search(r"clang version (\d+\.\d+)", text := run_program([program, "--version"])[1])
    return version[1] if version and not text.startswith("Apple") else "0"
