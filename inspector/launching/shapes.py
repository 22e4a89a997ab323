"""The launch that a host program would make, where the user gives no grid or block. Never a smaller one."""

import re
from collections.abc import Mapping
from math import gcd, prod

from msgspec.structs import replace

from inspector.checks.indexing import AXES, Indexing
from inspector.fit.proposal import ProposedLaunch
from inspector.frontend.instances import KernelInstance
from inspector.model.errors import InspectorError
from inspector.model.launch import Dimensions, LaunchShape, format_dimensions

_USUAL_BLOCKS: list[Dimensions] = [(256, 1, 1), (16, 16, 1), (8, 8, 4)]


def choose_block(proposal: ProposedLaunch, indexing: Indexing | None) -> Dimensions:
    """The user's or the source's own, or else the one that the code is written for."""
    kernel = proposal.kernel
    if proposal.shape.block:
        return proposal.shape.block
    largest = proposal.largest_block or _USUAL_BLOCKS[0][0]
    axes = indexing.thread_axes if indexing else []
    rank = max(axes, default=0) + 1
    if rank == 1 and kernel.fixed_block and kernel.launch_bounds:
        return (kernel.launch_bounds, 1, 1)
    sizes = list(_USUAL_BLOCKS[rank - 1])
    while prod(sizes) > largest:
        sizes[sizes.index(max(sizes))] //= 2
    for axis in axes if indexing else ():
        assert indexing
        tile = indexing.tile(axis)
        if tile and rank == 1 and tile > largest:
            tile = None  # An array of the most threads that a block could have.
        if tile is None and rank > 1 and kernel.shared:
            raise _question(proposal, "uses tiles of shared memory whose block cannot be told", "--block")
        needed = indexing.threads_needed(axis) if not indexing.block_axes else None
        sizes[axis] = tile or (max(needed or 0, sizes[axis]) if rank == 1 else needed or sizes[axis])
    x, y, z = sizes
    return (x, y, z)


def choose_shape(
    proposal: ProposedLaunch,
    indexing: Indexing | None,
    integers: Mapping[str, int],
    lengths: Mapping[str, int],
    instance: KernelInstance | None,
) -> LaunchShape:
    """`lengths` are those of the buffers that were given one. Where no launch is certain, this asks."""
    block = choose_block(proposal, indexing)
    shape = replace(proposal.shape, block=block, grid=proposal.asked.grid or (1, 1, 1))
    if proposal.asked.grid:
        return shape
    if indexing is None:
        if max([*integers.values(), *lengths.values()], default=0) > prod(block):
            raise _question(proposal, "could not be read for the size of its launch", "--grid")
        return shape
    if not indexing.block_axes:
        return _one_block(proposal, indexing, shape, lengths)
    needed = {axis: indexing.blocks_needed(axis, block) for axis in indexing.block_axes}
    if list(needed) == [0] and needed[0] and indexing.leaves_work(block, needed[0], lengths):
        needed[0] = None
    if all(needed.values()):
        x, y, z = (needed.get(axis) or 1 for axis in AXES)
        return replace(shape, grid=(x, y, z))
    if indexing.block_axes == [0] and (covering := _for_buffers(proposal, indexing, shape, lengths)):
        return covering
    if instance and (grid := _host_grid(instance, block, integers)):
        return replace(shape, grid=grid)
    sizes = {name: integers[name] for name in sorted(indexing.sizing_arguments())}
    too_many = [f"{name}={size:,}" for name, size in sizes.items() if size > min(block[a] for a in needed)]
    too_many += [
        f"the {length:,} items of {name}" for name, length in lengths.items() if length > prod(block)
    ]
    if any(needed.values()) or (too_many and not indexing.strides_over_grid):
        what = too_many[0] if too_many else "its data"
        raise _question(
            proposal, f"does not show how many {proposal.words.block}s {what} would need", "--grid"
        )
    return shape


def _host_grid(instance: KernelInstance, block: Dimensions, integers: Mapping[str, int]) -> Dimensions | None:
    """The grid that host code works out from the arguments. A fixed one is for its own data only."""
    larger = {name: 16 * value + 4096 for name, value in integers.items()}
    sites = (site for site in instance.launches if site.block == block)
    grids = {(instance.grid_at(site, integers), instance.grid_at(site, larger)) for site in sites}
    grid, other = grids.pop() if len(grids) == 1 else (None, None)
    return grid if grid != other else None


def covering_image(
    proposal: ProposedLaunch, indexing: Indexing | None, sides: tuple[int, ...], code: str
) -> LaunchShape:
    """A work-item for each pixel, or as many as the kernel's own tests allow. `code` is the source."""
    block, extent = choose_block(proposal, indexing), (*sides, 1, 1)[:3]
    if indexing and not indexing.block_axes:
        return replace(proposal.shape, block=block, grid=(1, 1, 1))
    axes = indexing.block_axes if indexing else AXES
    tested = {axis: indexing.blocks_needed(axis, block) if indexing else None for axis in axes}
    uneven = [axis for axis in axes if not tested[axis] and extent[axis] % block[axis]]
    if uneven and not re.search(r"\bget_image_(?:width|dim)\b", code):
        if proposal.shape.block or not indexing or indexing.cooperates:
            pixels, size = " × ".join(map(str, sides)), format_dimensions(block)
            raise _question(
                proposal, f"tests no index, and {pixels} pixels do not fill whole blocks of {size}", "--grid"
            )
        x, y, z = (gcd(block[axis], extent[axis]) if axis in uneven else block[axis] for axis in AXES)
        block = (x, y, z)
    x, y, z = (tested[axis] or -(-extent[axis] // block[axis]) if axis in axes else 1 for axis in AXES)
    return replace(proposal.shape, block=block, grid=(x, y, z))


def _one_block(
    proposal: ProposedLaunch, indexing: Indexing, shape: LaunchShape, lengths: Mapping[str, int]
) -> LaunchShape:
    """A kernel that never asks for its block's index does all its work in one."""
    assert shape.block
    if (
        proposal.shape.block
        or indexing.thread_axes != [0]
        or indexing.cooperates
        or indexing.threads_needed(0)
    ):
        return shape
    items = [lengths[name] for name in indexing.indexed_by_thread() & lengths.keys()]
    return replace(shape, block=(min(items), 1, 1)) if items else shape


def _for_buffers(
    proposal: ProposedLaunch, indexing: Indexing, shape: LaunchShape, lengths: Mapping[str, int]
) -> LaunchShape | None:
    """For a kernel that tests nothing: every item of the longest buffer, and none past the last."""
    assert shape.block
    strides = indexing.items_per_block(shape.block)
    given = [name for name in strides if name in lengths]
    if not given:
        return None
    name = max(given, key=lambda each: lengths[each] / strides[each])
    items, stride, threads = lengths[name], strides[name], shape.block[0]
    if items % stride == 0:
        return replace(shape, grid=(items // stride, 1, 1))
    is_free = not (proposal.shape.block or indexing.cooperates or indexing.tile(0) or shape.block[1] > 1)
    if is_free and stride % threads == 0 and items % (stride // threads) == 0:
        total = items // (stride // threads)
        size = next(size for size in range(threads, 0, -1) if total % size == 0)
        return replace(shape, block=(size, 1, 1), grid=(total // size, 1, 1))
    blocks = -(-items // stride)
    problem = (
        f"tests no index, and the {items:,} items of {name} do not fill whole blocks of "
        f"{format_dimensions(shape.block)}: {blocks - 1:,} would leave some out, "
        f"and {blocks:,} would pass the end"
    )
    raise _question(proposal, problem, "--grid")


def _question(proposal: ProposedLaunch, problem: str, option: str) -> InspectorError:
    what = "the block" if option == "--block" else "the grid"
    return InspectorError(f"{proposal.kernel.name} {problem}. Give {what} that your program uses ({option}).")
