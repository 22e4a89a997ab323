"""What one kind of multiprocessor holds, and in what units it hands that out."""

from typing import Literal

from msgspec import Struct

from inspector.model.launch import Dimensions

KIB = 1024


class Architecture(Struct, frozen=True, kw_only=True):
    """Sizes are bytes. None means that the hardware has no such limit, or that we do not know it.

    The words are NVIDIA's. A multiprocessor is AMD's compute unit (a work-group processor on RDNA) and
    Intel's subslice or Xe-core; a warp is AMD's wavefront and Intel's hardware thread.
    """

    #: "sm_86", "gfx90a" or "intel:tgllp".
    name: str
    vendor: Literal["nvidia", "amd", "intel"]
    family: str

    #: On AMD and Intel the compiler chooses for each kernel, and this is the usual choice.
    warp_size: int
    max_warps_per_sm: int
    max_blocks_per_sm: int
    max_block_threads: int
    max_block_dimensions: Dimensions
    max_grid_dimensions: Dimensions | None = None
    barriers_per_sm: int | None = None

    registers_per_thread: int
    #: None on Intel, where each hardware thread has a register file of its own.
    registers_per_sm: int | None = None
    registers_per_block: int | None = None
    #: Registers are given to a warp (to a whole block on sm_1x) in multiples of this.
    register_unit: int = 1
    #: The register file is split into this many parts, and a warp lives in one of them.
    partitions: int = 1
    scalar_registers_per_warp: int | None = None
    scalar_registers_per_partition: int | None = None

    shared_per_block: int
    #: What a block may have once the host has raised the kernel's limit.
    shared_per_block_opt_in: int
    shared_per_sm: int
    shared_unit: int
    #: Taken from each resident block for the driver's own use.
    reserved_shared: int = 0

    constant_memory: int | None = None
    parameter_bytes: int | None = None
    stack_per_thread: int | None = None
    #: The driver keeps this much of a thread's stack limit for itself.
    reserved_stack: int = 0

    @property
    def max_threads_per_sm(self) -> int:
        return self.max_warps_per_sm * self.warp_size

    @property
    def number(self) -> int | None:
        """86 for sm_86, and None for other vendors."""
        return int(self.name.removeprefix("sm_")) if self.vendor == "nvidia" else None

    @property
    def compute_capability(self) -> str | None:
        return None if self.number is None else f"{self.number // 10}.{self.number % 10}"
