"""NVIDIA's architectures.

Allocation units and resident blocks are those of the toolkit's cuda_occupancy.h, and capacities from sm_60
on are those of CCCL's arch_traits.h. Older rows follow NVIDIA's occupancy spreadsheet, as the Haskell
package `cuda` records it. Those of the Tegra chips sm_32 and sm_72 are as their deviceQuery reports them,
and sm_101 has the figures of sm_110, which is its later name.
"""

from inspector.hardware.architectures.limits import KIB, Architecture

# number, family; for a multiprocessor: warps, blocks, KiB shared, K registers; for a block: K registers
_ROWS = [
    (10, "Tesla", 24, 8, 16, 8, 8),
    (11, "Tesla", 24, 8, 16, 8, 8),
    (12, "Tesla", 32, 8, 16, 16, 16),
    (13, "Tesla", 32, 8, 16, 16, 16),
    (20, "Fermi", 48, 8, 48, 32, 32),
    (21, "Fermi", 48, 8, 48, 32, 32),
    (30, "Kepler", 64, 16, 48, 64, 64),
    (32, "Kepler", 64, 16, 48, 64, 32),
    (35, "Kepler", 64, 16, 48, 64, 64),
    (37, "Kepler", 64, 16, 112, 128, 64),
    (50, "Maxwell", 64, 32, 64, 64, 64),
    (52, "Maxwell", 64, 32, 96, 64, 64),
    (53, "Maxwell", 64, 32, 64, 64, 32),
    (60, "Pascal", 64, 32, 64, 64, 64),
    (61, "Pascal", 64, 32, 96, 64, 64),
    (62, "Pascal", 64, 32, 64, 64, 32),
    (70, "Volta", 64, 32, 96, 64, 64),
    (72, "Volta", 64, 32, 96, 64, 64),
    (75, "Turing", 32, 16, 64, 64, 64),
    (80, "Ampere", 64, 32, 164, 64, 64),
    (86, "Ampere", 48, 16, 100, 64, 64),
    (87, "Ampere", 48, 16, 164, 64, 64),
    (88, "Ampere", 48, 16, 100, 64, 64),
    (89, "Ada", 48, 24, 100, 64, 64),
    (90, "Hopper", 64, 32, 228, 64, 64),
    (100, "Blackwell", 64, 32, 228, 64, 64),
    (101, "Blackwell", 48, 24, 228, 64, 64),
    (103, "Blackwell", 64, 32, 228, 64, 64),
    (110, "Blackwell", 48, 24, 228, 64, 64),
    (120, "Blackwell", 48, 24, 100, 64, 64),
    (121, "Blackwell", 48, 24, 100, 64, 64),
]


def _architecture(
    number: int, family: str, warps: int, blocks: int, shared: int, registers: int, block_registers: int
) -> Architecture:
    def since(changes: dict[int, int]) -> int:
        """The value of the last change made at or before this architecture."""
        return changes[max(first for first in changes if first <= number)]

    threads = since({10: 512, 20: 1024})
    shared_per_block = since({10: 16, 20: 48}) * KIB
    reserved = since({10: 0, 80: KIB})
    return Architecture(
        name=f"sm_{number}",
        vendor="nvidia",
        family=family,
        warp_size=32,
        max_warps_per_sm=warps,
        max_blocks_per_sm=blocks,
        max_block_threads=threads,
        max_block_dimensions=(threads, threads, 64),
        max_grid_dimensions=(since({10: 65535, 30: 2**31 - 1}), 65535, since({10: 1, 20: 65535})),
        barriers_per_sm=None if number < 90 else 64 if blocks == 32 else blocks,
        registers_per_thread=since({10: 124, 20: 63, 32: 255}),
        registers_per_sm=registers * KIB,
        registers_per_block=block_registers * KIB,
        register_unit=since({10: 256, 12: 512, 20: 64, 30: 256}),
        partitions=since({10: 2, 30: 4, 60: 2, 61: 4}),
        shared_per_block=shared_per_block,
        shared_per_block_opt_in=shared * KIB - reserved if number >= 70 else shared_per_block,
        shared_per_sm=shared * KIB,
        shared_unit=since({10: 512, 20: 128, 30: 256, 80: 128}),
        reserved_shared=reserved,
        constant_memory=64 * KIB,
        parameter_bytes=since({10: 256, 20: 4096, 70: 32764}),
        stack_per_thread=since({10: 16, 20: 512}) * KIB,
        reserved_stack=since({10: 0, 20: 576}),  # This was measured on sm_90.
    )


NVIDIA = [_architecture(*row) for row in _ROWS]
