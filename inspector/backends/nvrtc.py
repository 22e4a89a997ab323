"""Builds CUDA with NVRTC 12 or 13, which needs no GPU and no toolkit."""

import ctypes
import hashlib
import platform
import re
import sys
import tempfile
from functools import cache
from typing import Any

from cachetools import LRUCache

from inspector.backends import nvidia_targets
from inspector.backends.nvrtc_headers import include_folders
from inspector.files.paths import bundled
from inspector.model.compile import Compiled, CompileJob
from inspector.model.errors import DriverFailure

_CHATTER = re.compile(
    r"^(?:\S.*(?:precompiled header|PCH (?:file|heap|creation))|Remark: The warnings can be suppressed"
    r"|nvrtc: warning: Architectures prior).*\n(?:(?: .*)?\n)*",
    re.MULTILINE,
)
_INCLUDED = re.compile(r'#\s*include\s*["<]?([^">\n]*)')
# What `--minimal` leaves out: textures, surfaces, and the runtime's types and functions.
_BEYOND_MINIMAL = re.compile(r"cuda[A-Z]|CUDA(?!_ARCH|CC)|CU[a-z]|\b_*(?:nv_)?(?:tex|surf)|<<<|##")
_FINE_WITH_MINIMAL = re.compile(
    r"cooperative_groups(?:/reduce|/scan)?\.h|cuda_fp16\.h|cuda/(?:atomic|semaphore)"
    r"|cuda/std/(?:atomic|cstdint|climits|cfloat|limits|type_traits|utility)"
)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_precompiled: LRUCache[bytes, tempfile.TemporaryDirectory[str]] = LRUCache(4)


def compile_job(job: CompileJob) -> Compiled:
    """A cubin and PTX. For a card newer than NVRTC there is only PTX, which its driver finishes."""
    try:
        nvrtc, version, supported = _library()
    except (ImportError, RuntimeError, OSError) as error:
        log = f"NVRTC cannot be loaded: {error}. On Linux and Windows, it is in nvidia-cuda-nvrtc-cu12."
        return Compiled(ok=False, missing=True, compiler="NVRTC", log=log)
    actual = nvidia_targets.for_nearest(job, supported)
    names, texts = [name.encode() for name in actual.headers], [t.encode() for t in actual.headers.values()]
    program = _checked(
        nvrtc.nvrtcCreateProgram(actual.text.encode(), job.name.encode(), len(names), texts, names)
    )
    try:
        for expression in job.instantiate:
            _checked(nvrtc.nvrtcAddNameExpression(program, expression.encode()))
        options = [option.encode() for option in _options(actual, version)]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        ok = status == nvrtc.nvrtcResult.NVRTC_SUCCESS
        log = _text(_output(nvrtc, program, "ProgramLog"))
        loadable = nvidia_targets.number_of(actual.target) >= nvidia_targets.number_of(job.target)
        return Compiled(
            ok=ok,
            compiler="NVRTC {}.{}".format(*version),
            log=nvidia_targets.as_written(_CHATTER.sub("", log)) or ("" if ok else status.name),
            binary=_output(nvrtc, program, "CUBIN") if ok and loadable else b"",
            ptx=_text(_output(nvrtc, program, "PTX")) if ok else "",
            target=actual.target,
            symbols={
                expression: _checked(nvrtc.nvrtcGetLoweredName(program, expression.encode())).decode()
                for expression in (job.instantiate if ok else ())
            },
        )
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@cache
def _library() -> tuple[Any, tuple[int, int], list[int]]:
    from cuda.bindings import nvrtc

    if (folder := bundled(".")) and sys.platform == "linux":
        # cuda-bindings takes an NVRTC that is already loaded. Otherwise it prefers a toolkit's newer one.
        for library in folder.glob("libnvrtc.so.*"):
            ctypes.CDLL(str(library))
    if platform.libc_ver()[0] == "glibc":
        # Each build frees tens of megabytes that the next one would fault in again: a sixth of a small build.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    _, major, minor = nvrtc.nvrtcVersion()
    return nvrtc, (major, minor), _checked(nvrtc.nvrtcGetSupportedArchs())


def _options(job: CompileJob, version: tuple[int, int]) -> list[str]:
    options = [f"--gpu-architecture={job.target}", "--ptxas-options=-v", *job.options]
    options += [f"--include-path={folder}" for folder in include_folders(version[0])]
    text = "\n".join([job.text, *job.headers.values(), *job.options])
    libraries = set(_INCLUDED.findall(text)) - job.headers.keys()
    if version == (12, 9):  # Another version's libraries may need more.
        libraries = {name for name in libraries if not _FINE_WITH_MINIMAL.fullmatch(name)}
    if version >= (12, 4) and not libraries and not _BEYOND_MINIMAL.search(text):
        options.append("--minimal")  # This saves a quarter of a small build.
    if sys.platform == "linux" and "int128" in text:
        options.append("--device-int128")  # nvcc has the type wherever the host's compiler does.
    if version >= (12, 9):
        # A hit in the driver's cache loses ptxas's figures. The seed keeps the symbols of kernels in an
        # unnamed namespace the same from one worker to the next.
        options += ["--no-cache", "--frandom-seed=1"]
    if version >= (12, 8) and job.precompile:
        options += ["--pch", f"--pch-dir={_precompiled_folder(job, options)}"]
    return options


def _precompiled_folder(job: CompileJob, options: list[str]) -> str:
    """NVRTC does not notice that a header in memory has changed, so each set of them has its own folder."""
    key = hashlib.blake2b(repr((job.name, job.headers, options)).encode()).digest()
    if key not in _precompiled:
        if len(_precompiled) >= _precompiled.maxsize:
            _precompiled.popitem()[1].cleanup()
        _precompiled[key] = tempfile.TemporaryDirectory(prefix="inspector-", ignore_cleanup_errors=True)
    return _precompiled[key].name


def _output(nvrtc: Any, program: Any, what: str) -> bytes:
    # A `bytes` of length one is shared by the whole interpreter, and writing into it corrupts that.
    buffer = bytearray(_checked(getattr(nvrtc, f"nvrtcGet{what}Size")(program)))
    if buffer:
        _checked(getattr(nvrtc, f"nvrtcGet{what}")(program, buffer))
    return bytes(buffer)


def _text(data: bytes) -> str:
    return data.replace(b"\0", b"").decode(errors="replace")


def _checked(answer: tuple[Any, ...]) -> Any:
    if int(answer[0]):
        raise DriverFailure(f"NVRTC failed with {answer[0].name}.")
    return answer[-1]
