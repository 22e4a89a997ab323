"""Occupancy as one figure of a launch varies and the others stay."""

from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from inspector.fit.proposal import ProposedLaunch
from inspector.hardware.occupancy import Demand, occupancy
from inspector.model.build import Kernel
from inspector.model.device import Device
from inspector.model.launch import LaunchShape

_SHARED_STEPS = 128


class Curve(Struct, frozen=True, kw_only=True):
    title: str
    #: Follows a value: "threads per block".
    unit: str
    #: Each value, with the occupancy from 0 to 1 that it gives.
    points: list[tuple[float, float]]
    #: Where the kernel stands.
    current: tuple[float, float]


def curves(kernel: Kernel, device: Device, shape: LaunchShape) -> list[Curve]:
    """Against block size, registers and shared memory. With no block size given, at the suggested one."""
    proposal = ProposedLaunch(kernel, device, shape)
    architecture, words = proposal.architecture, proposal.words
    if not (architecture and proposal.has_occupancy):
        return []
    now = proposal.demand(proposal.shape.threads or proposal.suggested_block or 256)
    largest = proposal.largest_block or architecture.max_block_threads

    def curve(
        title: str, unit: str, values: Iterable[int], at: int, vary: Callable[[int], Demand], scale: int = 1
    ) -> Curve:
        def point(value: int) -> tuple[float, float]:
            demand = vary(value)
            refused = demand.threads > largest and demand.registers == now.registers
            return value / scale, 0.0 if refused else occupancy(architecture, demand).fraction

        return Curve(
            title=title, unit=unit, points=[point(v) for v in sorted({*values, at})], current=point(at)
        )

    lanes, limit = kernel.warp_size or architecture.warp_size, proposal.shared_limit or 0
    return [
        curve(
            words.block.capitalize(),
            f"{words.thread}s per {words.block}",
            range(lanes, architecture.max_block_threads + 1, lanes),
            now.threads,
            lambda threads: replace(now, threads=threads),
        ),
        curve(
            "Registers",
            f"registers per {words.thread}",
            [*range(4, architecture.registers_per_thread, 4), architecture.registers_per_thread],
            now.registers,
            lambda registers: replace(now, registers=registers),
        ),
        curve(
            words.shared.capitalize(),
            f"KiB of {words.shared} memory",
            (limit * step // _SHARED_STEPS for step in range(_SHARED_STEPS + 1)),
            now.shared,
            lambda shared: replace(now, shared=shared),
            scale=1024,
        ),
    ]
