"""One kernel, on one device, launched one way: the figures that every part of the verdict works from."""

from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from inspector.hardware import architectures
from inspector.hardware.architectures import Architecture
from inspector.hardware.occupancy import Demand, best_block, thread_limit
from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.launch import Dimensions, LaunchShape
from inspector.model.units import WORDS, ApiTerms


@dataclass(frozen=True)
class ProposedLaunch:
    kernel: Kernel
    device: Device
    #: As the user gave it. `shape` adds what the source says.
    asked: LaunchShape

    @cached_property
    def shape(self) -> LaunchShape:
        asked, kernel = self.asked, self.kernel
        # The source's amount of dynamic shared memory may be right for its own block size only.
        as_written = asked.block in (None, kernel.default_block)
        return replace(
            asked,
            block=asked.block or kernel.required_block or kernel.default_block,
            dynamic_shared=asked.dynamic_shared or (kernel.default_shared if as_written else 0),
            shared_opt_in=asked.shared_opt_in or kernel.default_opt_in,
        )

    @cached_property
    def architecture(self) -> Architecture | None:
        return architectures.of(self.device)

    @property
    def vendor(self) -> str | None:
        return self.architecture.vendor if self.architecture else None

    @property
    def is_cuda(self) -> bool:
        return self.device.api == "cuda"

    @property
    def words(self) -> ApiTerms:
        return WORDS[self.device.api]

    @property
    def warp_word(self) -> str:
        return {"amd": "wavefront", "intel": "hardware thread"}.get(self.vendor or "", "warp")

    @property
    def static_shared(self) -> int:
        """NVIDIA's OpenCL keeps a byte before the `__local` arguments, so they can never have all 48 KiB."""
        keeps_a_byte = self.vendor == "nvidia" and not self.is_cuda and self.shape.dynamic_shared > 0
        return self.kernel.shared or int(keeps_a_byte)

    @property
    def shared(self) -> int:
        return self.static_shared + self.shape.dynamic_shared

    def demand(self, threads: int | None = None) -> Demand:
        kernel = self.kernel
        return Demand(
            threads=threads or self.shape.threads or 1,
            registers=kernel.registers or 0,
            scalar_registers=kernel.scalar_registers or 0,
            shared=self.shared,
            shared_opt_in=self.shape.shared_opt_in,
            barriers=kernel.barriers or 0,
            warp_size=kernel.warp_size,
        )

    @property
    def max_block_threads(self) -> int | None:
        return (self.architecture or self.device).max_block_threads

    @property
    def max_block_dimensions(self) -> Dimensions | None:
        return (self.architecture or self.device).max_block_dimensions

    @property
    def constant_limit(self) -> int | None:
        return (self.architecture or self.device).constant_memory

    @property
    def parameter_limit(self) -> int | None:
        if self.architecture:
            return self.architecture.parameter_bytes
        return self.device.number("CL_DEVICE_MAX_PARAMETER_SIZE")

    @property
    def shared_limit(self) -> int | None:
        if self.architecture and self.shape.shared_opt_in:
            return self.architecture.shared_per_block_opt_in
        return (self.architecture or self.device).shared_per_block

    @property
    def driver_block_limit(self) -> int | None:
        """NVIDIA's OpenCL answers 256 for every kernel, and then launches as many as the registers allow."""
        return None if self.vendor == "nvidia" and not self.is_cuda else self.kernel.max_block_threads

    @cached_property
    def largest_block(self) -> int | None:
        """In threads, or None where the kernel's own needs are not known."""
        limits = [self.driver_block_limit]
        if self.architecture and self.kernel.registers is not None:
            limits.append(thread_limit(self.architecture, self.demand()))
        if all(limit is None for limit in limits):
            return None
        limits += [self.kernel.launch_bounds, self.max_block_threads]
        return min(limit for limit in limits if limit is not None)

    @property
    def has_occupancy(self) -> bool:
        return self.architecture is not None and self.kernel.registers is not None

    @cached_property
    def suggested_block(self) -> int | None:
        if (
            not (self.architecture and self.has_occupancy and self.largest_block)
            or self.kernel.required_block
        ):
            return None
        if self.kernel.fixed_block and (self.kernel.launch_bounds or self.kernel.default_block):
            return None  # Another size would change what the kernel computes.
        return best_block(self.architecture, self.demand(), self.largest_block)

    @property
    def resident_threads(self) -> int | None:
        """On the whole device. NVIDIA's driver gives each of them a stack, however small the launch."""
        if self.architecture and self.vendor == "nvidia" and self.device.compute_units:
            return self.architecture.max_threads_per_sm * self.device.compute_units
        return None

    @property
    def stack_reserved(self) -> int | None:
        threads = self.resident_threads
        return None if threads is None or self.kernel.stack is None else threads * self.kernel.stack
