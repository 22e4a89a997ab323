"""Builds OpenCL with a device's own driver, and asks it what each kernel uses."""

import contextlib
import re
import warnings
from typing import Any

import msgspec
import pyopencl as cl

from inspector.backends import opencl
from inspector.backends.compiler_files import StagedFiles, joined, staged
from inspector.binaries import vendor_metadata
from inspector.model.compile import Compiled, CompileJob, KernelAttributes

_LOCAL_ARRAY = re.compile(r"\b(?:__)?local\s[\w ]{1,80}\[")


def compile_job(job: CompileJob) -> Compiled:
    return build_program(job)[1]


def build_program(job: CompileJob) -> tuple["cl.Program | None", Compiled]:
    """The program is None where the build failed."""
    device = opencl.device(job.ordinal)
    nvidia = "cl_nv_compiler_options" in device.extensions
    options = joined([*job.options, *(["-cl-nv-verbose"] if nvidia else [])])
    compiler = _compiler_name(device)
    # NVIDIA's messages ignore #line, and would count it as a line of the source.
    with staged(job, mark_lines=not nvidia) as files:
        # `cl.Program.build` adds options and a cache of its own, and drops the program when it fails.
        bare = cl._cl._Program(opencl.context(job.ordinal), files.text)
        try:
            bare._build(options=options.encode(), devices=[device])
        except cl.Error as error:
            log = _log(bare, device, files, job.name)
            if "error" not in log.lower():
                status = cl.status_code.to_string(error.code, "%d")
                named = f" for {joined(job.options)}" if job.options else ""
                # PoCL 5 gives its reason as a bare sentence, which no parser of diagnostics would pick up.
                reason = "".join(f": {line}" for line in log.strip().splitlines()[-1:])
                log += f"error: the driver refused the build with CL_{status}{named}{reason}\n"
            return None, Compiled(ok=False, compiler=compiler, log=log)
    program = cl.Program(bare)
    # PoCL generates code for every kernel when asked for its binary, which takes seconds and tells nothing.
    binary = b"" if _is_pocl(device) or not device.type & cl.device_type.GPU else _binary(bare)
    log = _log(bare, device, files, job.name)
    recorded = vendor_metadata.figures(binary, log)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        kernels = bare.all_kernels()
    attributes = {
        kernel.function_name: _attributes(kernel, device, recorded.get(kernel.function_name))
        for kernel in kernels
    }
    if (
        _is_pocl(device)
        and not any(found.shared for found in attributes.values())
        and _LOCAL_ARRAY.search(job.headers.get(job.name, job.text))
    ):
        # Newer releases count local variables only once a kernel is launched.
        attributes = {name: msgspec.structs.replace(found, shared=None) for name, found in attributes.items()}
    return program, Compiled(
        ok=True,
        compiler=compiler,
        log=log,
        binary=b"" if nvidia else binary,
        ptx=binary.rstrip(b"\0").decode(errors="replace") if nvidia else "",
        attributes=attributes,
    )


def _attributes(kernel: Any, device: Any, recorded: KernelAttributes | None) -> KernelAttributes:
    def query(name: str) -> Any:
        with contextlib.suppress(cl.Error):
            return kernel.get_work_group_info(getattr(cl.kernel_work_group_info, name), device)
        return None

    required = query("COMPILE_WORK_GROUP_SIZE")
    queried = KernelAttributes(
        # PoCL's private size is a constant.
        stack=None if _is_pocl(device) else query("PRIVATE_MEM_SIZE"),
        shared=query("LOCAL_MEM_SIZE"),
        max_block_threads=query("WORK_GROUP_SIZE"),
        required_block=(required[0], required[1], required[2]) if required and any(required) else None,
    )
    if recorded is None:
        return queried
    known = {name: value for name, value in msgspec.structs.asdict(recorded).items() if value is not None}
    known["max_block_threads"] = queried.max_block_threads or recorded.max_block_threads
    return msgspec.structs.replace(queried, **known)


def _binary(program: Any) -> bytes:
    with contextlib.suppress(cl.Error, IndexError):
        return bytes(program.get_info(cl.program_info.BINARIES)[0])
    return b""


def _log(program: Any, device: Any, files: StagedFiles, name: str) -> str:
    try:
        log = program.get_build_info(device, cl.program_build_info.LOG).replace("\0", "").strip()
    except (cl.Error, UnicodeDecodeError):
        return ""
    return files.as_named(log).replace("<kernel>:", f"{name}:") + "\n" if log else ""


def _is_pocl(device: Any) -> bool:
    return bool(device.platform.name == "Portable Computing Language")


def _compiler_name(device: Any) -> str:
    version = re.match(r"[\d.]*", device.driver_version)
    name = "PoCL" if _is_pocl(device) else device.platform.name.replace("NVIDIA CUDA", "NVIDIA OpenCL")
    return f"{name} {version[0] if version else ''}".strip()
