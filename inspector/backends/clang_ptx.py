"""Builds OpenCL to PTX with clang, our own built-in functions and libclc, for any device.

clang runs twice: from the source to LLVM's IR with the libraries linked in, and from the adjusted IR to PTX.
"""

import os
import re
import tempfile
from functools import cache
from pathlib import Path

from inspector.backends import llvm_ir
from inspector.backends.compiler_files import find_program, run_program, staged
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
#: The parts of our library beside "core", and the symbols that call for each.
_PARTS = {
    "atomics": r"atomic_(?:init|load|store|exchange|compare|fetch|flag)",
    "work_groups": r"\dwork_group_(?!barrier)",
    "sub_groups": r"sub_group",
    "images": r"(?:read|write|get)_image|__translate_sampler",
    "copies": r"async_work_group|wait_group_events",
    "arithmetic": r"mad_hi|convert_half|Dh",
    "native": r"native_|_Z3fma",
}
#: clang 15 puts these labels for debuggers even in the middle of a call.
_DEBUG_LABEL = re.compile(r"^\$L__tmp\d+:\n", re.MULTILINE)
#: clang 15 rotates 64 bits by two shifts, and forgets to reduce the count modulo 64.
_ROTATION = re.compile(r"(sh[lr]\.b64\s+%lhs, %\w+), (%\w+);\s+sub\.u32\s+%amt2, 64, \2;")


def compile_job(job: CompileJob) -> Compiled:
    program, libclc = find_clang(), find_libclc()
    if program is None or libclc is None:
        lacking = [name for name, found in (("clang", program), ("libclc", libclc)) if found is None]
        return Compiled(ok=False, missing=True, compiler=" and ".join(lacking), log=_advice(lacking))
    name = f"clang {_version(program)}"
    with staged(job) as files:
        source = files.write("source.cl")
        ok, log, ir = _to_ir(program, libclc, job, source, ["core"])
        symbols = " ".join(llvm_ir.built_in_functions(ir))
        if parts := [part for part, pattern in _PARTS.items() if re.search(pattern, symbols)]:
            ok, log, ir = _to_ir(program, libclc, job, source, [*parts, "core"])
        if not ok:
            return Compiled(ok=False, compiler=name, log=files.as_named(log))
        is_checked = job.compiler == "clang-ptx"
        adjusted = llvm_ir.for_simulator(ir) if is_checked else llvm_ir.for_ptxas(ir)
        source.with_suffix(".ll").write_text(adjusted, encoding="utf-8")
        passes = [word for option in _KEEP_APART for word in ("-mllvm", option)] if is_checked else []
        command = [program, *_TARGET, "-O2", "-w", *passes, "-S", "source.ll", "-o", "source.ptx"]
        ok, log = run_program(command, files.folder)
        ptx = source.with_suffix(".ptx").read_text(encoding="utf-8", errors="replace") if ok else ""
    if not is_checked:
        return Compiled(
            ok=ok, compiler=name, log=log, ptx=llvm_ir.with_required_sizes(ptx, ir), target="sm_75"
        )
    ptx = _ROTATION.sub(r"and.b32 %amt2, \2, 63; \1, %amt2; sub.u32 %amt2, 64, %amt2;", ptx)
    ptx = llvm_ir.with_parameter_names(_DEBUG_LABEL.sub("", ptx), ir)
    ptx = llvm_ir.with_sub_group_sizes(ptx, ir, job.sub_group_size)
    return Compiled(ok=ok, compiler=name, log=log, ptx=ptx, target="sm_75")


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


def _advice(lacking: list[str]) -> str:
    commands = {"apt-get": "sudo apt-get install", "dnf": "sudo dnf install", "pacman": "sudo pacman -S"}
    manager = next((name for name in (*commands, "brew") if find_program([name])), None)
    needs = f"clang must be release {OLDEST_CLANG} or later"
    if manager is None:
        return f"Install {' and '.join(lacking)} ({needs}), and name libclc's folder in INSPECTOR_LIBCLC."
    packages = [f"{name}-{_debian_release()}" for name in lacking] if manager == "apt-get" else lacking
    command = (
        f"{commands[manager]} {' '.join(packages)}" if manager in commands else "brew install llvm libclc"
    )
    return f"Install {' and '.join(lacking)}: {command}"


def _debian_release() -> str:
    """Its releases of libclc exclude each other, and Mesa's OpenCL may have brought one already."""
    installed = " ".join(sorted(path.stem for path in Path("/var/lib/dpkg/info").glob("libclc-*.list")))
    offered = " ".join(sorted(run_program(["apt-cache", "pkgnames", "libclc-"])[1].split()))
    releases = re.findall(r"libclc-(\d+)", f"{installed} {offered}")
    return next((each for each in releases if int(each) >= OLDEST_CLANG), str(OLDEST_CLANG))


def _to_ir(
    program: str, libclc: Path, job: CompileJob, source: Path, parts: list[str]
) -> tuple[bool, str, str]:
    """Each library supplies what the source and the libraries before it have left undefined."""
    is_checked = job.compiler == "clang-ptx"
    for part in parts:
        (source.parent / f"{part}.bc").write_bytes(_library(program, part, is_checked))
    libraries = [*(f"{part}.bc" for part in parts), str(libclc)]
    links = [word for path in libraries for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", path)]
    # With whole line tables, clang 15 crashes on a call of a function that is only declared.
    lines = ["-gline-directives-only", "-fdebug-compilation-dir=.", "-fno-discard-value-names"]
    bounds = ["-Xclang", "-fsanitize=array-bounds", "-Xclang", "-fsanitize-recover=array-bounds"]
    checks = [*lines, *bounds] if is_checked else []
    command = [
        program,
        *_TARGET,
        *_TO_IR,
        *checks,
        *links,
        *job.options,
        "-S",
        source.name,
        "-o",
        "linked.ll",
    ]
    ok, log = run_program(command, source.parent)
    return ok, log, (source.parent / "linked.ll").read_text(encoding="utf-8") if ok else ""


@cache
def _library(program: str, part: str, is_checked: bool) -> bytes:
    options = ["-cl-std=CL2.0", "-Xclang", "-cl-ext=+all", *(["-DCHECKED"] if is_checked else [])]
    command = [program, *_TARGET, *_TO_IR, *options, "-c", str(resource("builtins", f"{part}.cl"))]
    with tempfile.TemporaryDirectory(prefix="inspector-", ignore_cleanup_errors=True) as folder:
        ok, log = run_program([*command, "-o", "part.bc"], Path(folder))
        if not ok:
            raise DriverFailure(f"{program} cannot build the simulator's OpenCL functions. {log[:500]}")
        return Path(folder, "part.bc").read_bytes()


@cache
def _version(program: str) -> str:
    """ "0" for a clang that cannot write PTX, as Apple's cannot."""
    version = re.search(r"clang version (\d+\.\d+)", text := run_program([program, "--version"])[1])
    return version[1] if version and not text.startswith("Apple") else "0"
