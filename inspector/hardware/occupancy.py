"""How many blocks of a kernel a multiprocessor holds at once, by the hardware's own rounding."""

from bisect import bisect_left

from msgspec import Struct
from msgspec.structs import replace

from inspector.hardware.architectures import Architecture


class Demand(Struct, frozen=True, kw_only=True):
    """What one block asks for."""

    threads: int
    registers: int = 0
    scalar_registers: int = 0
    #: Static and dynamic together.
    shared: int = 0
    shared_opt_in: bool = False
    barriers: int = 0
    #: Where the compiler chooses it, as on AMD and Intel.
    warp_size: int | None = None


class Occupancy(Struct, frozen=True, kw_only=True):
    blocks: int
    warps: int
    max_warps: int
    #: The blocks that each resource would allow by itself.
    allowed_by: dict[str, int]

    @property
    def fraction(self) -> float:
        return self.warps / self.max_warps

    @property
    def limited_by(self) -> list[str]:
        return [resource for resource, blocks in self.allowed_by.items() if blocks == self.blocks]


class RegisterCharge(Struct, frozen=True, kw_only=True):
    """What a launch is charged for one block's registers, after rounding."""

    per_thread: int
    warps: int
    total: int


def occupancy(architecture: Architecture, demand: Demand) -> Occupancy:
    warps = warps_of(architecture, demand)
    resident = resident_warps(architecture, demand)
    allowed = {
        "registers": _blocks_by_registers(architecture, demand),
        "scalar_registers": _blocks_by_scalar_registers(architecture, demand),
        "shared": _blocks_by_shared(architecture, demand),
        "warps": resident // warps if demand.threads <= architecture.max_block_threads else 0,
        "blocks": architecture.max_blocks_per_sm,
        "barriers": _blocks_by_barriers(architecture, demand),
    }
    allowed_by = {resource: blocks for resource, blocks in allowed.items() if blocks is not None}
    blocks = min(allowed_by.values())
    return Occupancy(
        blocks=blocks, warps=blocks * warps, max_warps=architecture.max_warps_per_sm, allowed_by=allowed_by
    )


def warps_of(architecture: Architecture, demand: Demand) -> int:
    return -(-demand.threads // (demand.warp_size or architecture.warp_size))


def resident_warps(architecture: Architecture, demand: Demand) -> int:
    """Intel's large register mode gives a hardware thread 256 registers by halving the threads."""
    large = architecture.vendor == "intel" and demand.registers > 128
    return architecture.max_warps_per_sm // (2 if large else 1)


def register_charge(architecture: Architecture, demand: Demand) -> RegisterCharge:
    """The hardware checks a launch as if every partition of the register file held equally many warps."""
    # sm_60 has two partitions, but refuses whatever the other Pascal chips, with four, could not run.
    partitions = 4 if architecture.name == "sm_60" else architecture.partitions
    warps = _round_up(warps_of(architecture, demand), partitions)
    lanes = demand.warp_size or architecture.warp_size
    if _allocates_to_blocks(architecture):
        total = _round_up(demand.registers * lanes * warps, architecture.register_unit)
        return RegisterCharge(per_thread=demand.registers, warps=warps, total=total)
    per_warp = _round_up(demand.registers * lanes, architecture.register_unit)
    return RegisterCharge(per_thread=per_warp // lanes, warps=warps, total=per_warp * warps)


def register_limit(architecture: Architecture, threads: int) -> int:
    """The most registers a thread may have in a block of this size."""
    return bisect_left(
        range(1, architecture.registers_per_thread + 1),
        True,
        key=lambda count: _blocks_by_registers(architecture, Demand(threads=threads, registers=count)) == 0,
    )


def thread_limit(architecture: Architecture, demand: Demand) -> int:
    """The largest block that the registers allow, or 0 where none can launch."""
    lanes = demand.warp_size or architecture.warp_size
    return lanes * bisect_left(
        range(lanes, architecture.max_block_threads + 1, lanes),
        True,
        key=lambda threads: _blocks_by_registers(architecture, replace(demand, threads=threads)) == 0,
    )


def best_block(architecture: Architecture, demand: Demand, at_most: int) -> int | None:
    """A block size with the highest occupancy. Among equals, the nearest to 256 threads.

    cudaOccupancyMaxPotentialBlockSize takes the largest instead. Smaller blocks leave less of the last wave
    idle, and wait less at barriers.
    """
    lanes = demand.warp_size or architecture.warp_size
    sizes = range(lanes, at_most + 1, lanes) or range(max(at_most, 1), at_most + 1)
    best, most = None, 0
    for size in sorted(sizes, key=lambda size: (max(size / 256, 256 / size), -size)):
        reached = occupancy(architecture, replace(demand, threads=size))
        if reached.warps > most:
            best, most = size, reached.warps
        if most == reached.max_warps:
            break
    return best


def _blocks_by_registers(architecture: Architecture, demand: Demand) -> int | None:
    if demand.registers > architecture.registers_per_thread:
        return 0
    if not (demand.registers and architecture.registers_per_sm and architecture.registers_per_block):
        return None
    charge = register_charge(architecture, demand)
    if charge.total > architecture.registers_per_block:
        return 0
    if _allocates_to_blocks(architecture):
        return architecture.registers_per_sm // charge.total
    per_partition = architecture.registers_per_sm // architecture.partitions // (charge.total // charge.warps)
    return per_partition * architecture.partitions // warps_of(architecture, demand)


def _blocks_by_scalar_registers(architecture: Architecture, demand: Demand) -> int | None:
    if not (demand.scalar_registers and architecture.scalar_registers_per_partition):
        return None
    per_partition = architecture.scalar_registers_per_partition // demand.scalar_registers
    return per_partition * architecture.partitions // warps_of(architecture, demand)


def _blocks_by_shared(architecture: Architecture, demand: Demand) -> int | None:
    limit = architecture.shared_per_block_opt_in if demand.shared_opt_in else architecture.shared_per_block
    if demand.shared > limit:
        return 0
    taken = _round_up(demand.shared + architecture.reserved_shared, architecture.shared_unit)
    if architecture.vendor == "intel" and taken:
        # Sizes are powers of two. Chips that allow a work-group over 64 KiB also have 24, 48 and 96 KiB.
        power = 1 << (taken - 1).bit_length()
        between = limit > 64 << 10 and 16 << 10 < taken <= power * 3 // 4
        taken = power * 3 // 4 if between else power
    return architecture.shared_per_sm // taken if taken else None


def _blocks_by_barriers(architecture: Architecture, demand: Demand) -> int | None:
    # On AMD every work-group of several wavefronts holds a barrier, whether it waits at one or not.
    used = int(warps_of(architecture, demand) > 1) if architecture.vendor == "amd" else demand.barriers
    return architecture.barriers_per_sm // used if used and architecture.barriers_per_sm else None


def _allocates_to_blocks(architecture: Architecture) -> bool:
    return architecture.family == "Tesla"


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
