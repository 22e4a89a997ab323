"""Builds OpenCL for an Intel GPU with Intel's offline compiler, which needs no GPU."""

import re
from functools import cache

from inspector.backends.compiler_files import find_program, joined, run_program, staged
from inspector.binaries import vendor_metadata
from inspector.model.compile import Compiled, CompileJob

_MISSING = "It needs Intel's ocloc: on Debian and Ubuntu, `apt install intel-opencl-icd` or `intel-ocloc`."


def compile_job(job: CompileJob) -> Compiled:
    program = find_program(["ocloc"])
    if program is None:
        return Compiled(ok=False, missing=True, compiler="ocloc", log=_MISSING)
    device = job.target.removeprefix("intel:")
    with staged(job) as files:
        source = files.write("source.cl")
        command = [program, "compile", "-file", source.name, "-device", device, "--format", "zebin"]
        command += ["-output", "built", "-output_no_suffix"]
        ok, log = run_program(
            command + (["-options", joined(job.options)] if job.options else []), files.folder
        )
        # Releases differ on whether the binary's name gets a suffix.
        outputs = [path for path in (files.folder / "built", files.folder / "built.bin") if path.is_file()]
        binary = outputs[0].read_bytes() if ok and outputs else b""
    if not ok and re.search(r"Could not determine (?:target|device)|Unknown device|Cannot get HW Info", log):
        log = f"{_name(program)} does not know {device}. Another release may."
        return Compiled(ok=False, missing=True, compiler=_name(program), log=log)
    return Compiled(
        ok=ok,
        compiler=_name(program),
        log=re.sub(r"^Command was: .*\n?", "", log, flags=re.MULTILINE),
        binary=binary,
        target=job.target,
        attributes=vendor_metadata.figures(binary, log),
    )


@cache
def _name(program: str) -> str:
    ok, output = run_program([program, "--version"])
    version = re.match(r"\d+\.\d+", output) if ok else None
    return f"ocloc {version[0]}" if version else "ocloc"
