"""One run of a compiler, as a worker sees it."""

from typing import Literal

from msgspec import Struct

from inspector.model.launch import Dimensions
from inspector.model.request import Request

#: "clang-ptx" builds OpenCL for the simulator, and "clang-plain-ptx" builds it to PTX that ptxas can read.
Compiler = Literal["nvrtc", "nvcc", "ptxas", "opencl", "clang", "clang-ptx", "clang-plain-ptx", "ocloc"]


class KernelAttributes(Struct, frozen=True, kw_only=True):
    """What a driver says about a built kernel. None means that it has no such query."""

    registers: int | None = None
    stack: int | None = None
    shared: int | None = None
    constant: int | None = None
    max_block_threads: int | None = None
    scalar_registers: int | None = None
    spill_stores: int | None = None
    spilled_registers: int | None = None
    barriers: int | None = None
    warp_size: int | None = None
    required_block: Dimensions | None = None


class Compiled(Struct, frozen=True, kw_only=True):
    ok: bool
    #: Name and version: "NVRTC 12.9".
    compiler: str
    log: str
    #: The machine has no such compiler, and `log` says how to get it.
    missing: bool = False
    binary: bytes = b""
    ptx: str = ""
    #: What it was built for: the nearest architecture, where the compiler lacks the job's.
    target: str = ""
    #: The symbol of each name in `CompileJob.instantiate`.
    symbols: dict[str, str] = {}
    attributes: dict[str, KernelAttributes] = {}


class CompileJob(Request[Compiled], frozen=True, kw_only=True):
    """Goes to the device's driver where `compiler` is "opencl", and to the compilers' worker otherwise."""

    compiler: Compiler
    name: str
    text: str
    #: By the name that `#include` gives them.
    headers: dict[str, str] = {}
    options: list[str] = []
    #: "sm_86", "gfx90a" or "intel:tgllp". An OpenCL driver uses `ordinal` instead.
    target: str = ""
    ordinal: int = 0
    instantiate: list[str] = []
    #: A project's own nvcc, in place of the machine's.
    program: str = ""
    #: More builds with these headers are likely to follow, so precompiling them pays.
    precompile: bool = False
    #: For "clang-ptx", where a kernel requires none itself. 0 makes each row of a work-group a sub-group.
    sub_group_size: int = 0
