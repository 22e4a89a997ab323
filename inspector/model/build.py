"""What building a file for a device told us."""

from typing import Literal

from msgspec import Struct

from inspector.model.assembly import Assembly
from inspector.model.document import Document
from inspector.model.finding import Finding
from inspector.model.launch import Dimensions, Launch, LaunchShape, RegisterSweep


class Kernel(Struct, frozen=True, kw_only=True):
    """Sizes are bytes, and None means not reported."""

    #: Demangled.
    name: str
    #: The name in the binary.
    symbol: str | None = None
    #: The header that defines it, where the built file itself does not.
    file: str | None = None
    line: int | None = None
    registers: int | None = None
    scalar_registers: int | None = None
    stack: int | None = None
    spill_stores: int | None = None
    spill_loads: int | None = None
    spilled_registers: int | None = None
    shared: int | None = None
    constant: int | None = None
    parameter_bytes: int | None = None
    barriers: int | None = None
    #: AMD's wavefront size or Intel's SIMD width, which their compilers choose for each kernel.
    warp_size: int | None = None
    max_block_threads: int | None = None
    #: From `__launch_bounds__`.
    launch_bounds: int | None = None
    #: The code never asks for its block's size, and shares memory or has bounds, so it is for one size.
    fixed_block: bool = False
    #: From `reqd_work_group_size`.
    required_block: Dimensions | None = None
    #: In blocks, from `__cluster_dims__`, and whether the source allows a size that is not portable.
    cluster: Dimensions | None = None
    cluster_opt_in: bool = False
    #: From a launch with constant dimensions in the source.
    default_block: Dimensions | None = None
    #: That launch's dynamic shared memory where it is constant too, and whether the source raises the limit.
    default_shared: int = 0
    default_opt_in: bool = False
    #: It calls itself somewhere, so `stack` is a lower bound.
    recursive: bool = False
    #: The figures come from another target or compiler than the device's own.
    estimated: bool = False
    #: It was built with `-rdc`, so linking may still raise its figures.
    before_linking: bool = False
    launch: Launch | None = None


class BuildSettings(Struct, frozen=True, kw_only=True):
    options: list[str] = []
    #: None takes nvcc for a file with host code, where one knows the architecture, and otherwise NVRTC.
    compiler: Literal["nvrtc", "nvcc"] | None = None
    #: Only the device code matters, as for a launch, so host code is no reason to take nvcc.
    device_code_only: bool = False
    instantiate: list[str] = []
    shape: LaunchShape = LaunchShape()
    #: A project's own nvcc.
    nvcc: str = ""
    #: A project builds it with an nvcc, so ours is taken even for a file of kernels alone.
    built_by_nvcc: bool = False
    #: This build is the only one, as on the command line, so precompiling its headers would be wasted.
    once: bool = False
    #: Seconds, after which a compiler that has run away is stopped. None leaves the usual limit.
    timeout: float | None = None
    #: Builds on different channels run side by side.
    channel: str = "build"


class Build(Struct, frozen=True, kw_only=True):
    file: str
    #: The device's id.
    device: str
    architecture: str | None = None
    compiler: str | None
    #: None where no compiler ran.
    ok: bool | None
    #: The file has host code, which this compiler left out: `ok` speaks for the device code alone.
    host_code_skipped: bool = False
    #: What the headline must add for the figures to be read rightly.
    caveat: str | None = None
    log: str = ""
    kernels: list[Kernel] = []
    findings: list[Finding] = []
    #: The compiler's options, as the user gave them.
    options: list[str] = []
    #: The user's headers that it read.
    headers: list[str] = []


class BuildReport(Document, frozen=True, kw_only=True, tag="build"):
    builds: list[Build]
    #: From `--fix`, `--emit` and `--sweep-registers`.
    fixed: list[Finding] = []
    #: What `--fix` changed, as a unified diff.
    diff: str = ""
    assemblies: list[Assembly] = []
    sweeps: list[RegisterSweep] = []
