"""Each limit that can stop a launch, with the arithmetic in the user's own numbers."""

from collections.abc import Iterator
from math import prod

from msgspec import Struct

from inspector.fit.proposal import ProposedLaunch
from inspector.hardware.occupancy import register_charge, register_limit, warps_of
from inspector.model.launch import format_dimensions
from inspector.model.units import counted, format_bytes


class Obstacle(Struct, frozen=True, kw_only=True):
    #: For `Launch.limited_by`.
    resource: str
    code: str
    #: Follows "cannot launch".
    what: str
    why: str
    fix: str
    #: It rests on a figure that differs between compilers and targets.
    depends_on_compiler: bool = False


def obstacles(proposal: ProposedLaunch) -> list[Obstacle]:
    block = [*_block_size(proposal), *_declared_bounds(proposal)]
    if not any(obstacle.resource == "threads" for obstacle in block):
        block += _registers(proposal)
    return [
        *(block or _driver_limit(proposal)),
        *_block_dimensions(proposal),
        *_grid(proposal),
        *_cluster(proposal),
        *_shared(proposal),
        *_constant(proposal),
        *_parameters(proposal),
        *_stack(proposal),
    ]


def _with_block(proposal: ProposedLaunch) -> str:
    return f"with {counted(proposal.shape.threads or 0, proposal.words.thread)} per {proposal.words.block}"


def _at_most(proposal: ProposedLaunch, threads: int) -> str:
    return f"Use at most {counted(threads, proposal.words.thread)}"


def _block_size(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    block, limit, words = proposal.shape.block, proposal.max_block_threads, proposal.words
    if block and limit and prod(block) > limit:
        product = (
            f"{format_dimensions(block, ' × ')} is {prod(block):,}, and a" if block[0] != prod(block) else "A"
        )
        yield Obstacle(
            resource="threads",
            code="launch-block-size",
            what=_with_block(proposal),
            why=f"{product} {words.block} holds at most {counted(limit, words.thread)} on this device.",
            fix=f"{_at_most(proposal, proposal.largest_block or limit)}, and launch more {words.block}s.",
        )


def _block_dimensions(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    block, limits, words = proposal.shape.block, proposal.max_block_dimensions, proposal.words
    if not (block and limits):
        return
    for axis, size, limit in zip("xyz", block, limits, strict=True):
        # A dimension that is allowed the whole block has been reported as the block's size.
        if size > limit and limit < (proposal.max_block_threads or limit + 1):
            yield Obstacle(
                resource=f"block_{axis}",
                code="launch-block-dimension",
                what=f"with a {words.block} of {format_dimensions(block)}",
                why=f"Its {axis} dimension is {size:,}, and {axis} may be at most {limit:,}: each dimension "
                f"has its own limit ({format_dimensions(limits, ' × ')}), whatever the total.",
                fix=f"Keep {axis} to {limit:,} or less: put the long side along x, and swap the "
                "indices in the kernel to match.",
            )


def _grid(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    grid, architecture = proposal.shape.grid, proposal.architecture
    if not (grid and architecture and architecture.max_grid_dimensions and proposal.is_cuda):
        return
    limits = architecture.max_grid_dimensions
    for axis, size, limit in zip("xyz", grid, limits, strict=True):
        if size > limit:
            along_x = "put the long side along x, or " if size <= limits[0] else ""
            yield Obstacle(
                resource=f"grid_{axis}",
                code="launch-grid",
                what=f"with a grid of {format_dimensions(grid)} blocks",
                why=f"Its {axis} dimension is {size:,}, and {axis} may be at most {limit:,}.",
                fix=f"Keep {axis} to {limit:,} or less: {along_x}let each block loop over several tiles.",
            )


def _cluster(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    grid, cluster = proposal.shape.grid, proposal.kernel.cluster
    if grid and cluster and any(size % step for size, step in zip(grid, cluster, strict=True)):
        x, y, z = (size + -size % step for size, step in zip(grid, cluster, strict=True))
        yield Obstacle(
            resource="cluster",
            code="launch-cluster",
            what=f"with a grid of {format_dimensions(grid)} blocks",
            why=f"It is declared with __cluster_dims__{cluster}, and a grid must be whole clusters along "
            "each dimension.",
            fix=f"Launch {format_dimensions((x, y, z))} blocks, and let the spare ones do no work.",
        )


def _declared_bounds(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    block, kernel, words = proposal.shape.block, proposal.kernel, proposal.words
    if block and kernel.required_block and block != kernel.required_block:
        required = format_dimensions(kernel.required_block)
        yield Obstacle(
            resource="required_block",
            code="launch-required-block",
            what=f"with a {words.block} of {format_dimensions(block)}",
            why=f"It is declared with reqd_work_group_size{kernel.required_block}, and accepts no other.",
            fix=f"Launch it with {required}, or change the attribute.",
        )
    elif block and kernel.launch_bounds and prod(block) > kernel.launch_bounds:
        possible = prod(block) <= (proposal.max_block_threads or 0)
        yield Obstacle(
            resource="launch_bounds",
            code="launch-bounds",
            what=_with_block(proposal),
            why=f"It is declared with __launch_bounds__({kernel.launch_bounds}), and the driver refuses any "
            "larger block.",
            fix=_at_most(proposal, kernel.launch_bounds)
            + (f", or declare __launch_bounds__({prod(block)})." if possible else "."),
        )


def _registers(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    architecture, registers, words = proposal.architecture, proposal.kernel.registers, proposal.words
    if not (architecture and registers):
        return
    if registers > architecture.registers_per_thread:
        limit = architecture.registers_per_thread
        yield Obstacle(
            resource="registers",
            code="launch-registers",
            what=f"with {registers:,} registers per {words.thread}",
            why=f"A {words.thread} can have at most {limit:,} on {architecture.name}.",
            fix=f"Build it for {architecture.name}: the compiler then spills what does not fit.",
            depends_on_compiler=True,
        )
        return
    threads, available = proposal.shape.threads, architecture.registers_per_block
    charge = register_charge(architecture, proposal.demand())
    if not (threads and available and charge.total > available):
        return
    steps = f"{registers:,} registers per {words.thread}"
    rounded = charge.per_thread != registers
    steps += f" round up to {charge.per_thread:,}" if rounded else ""
    lanes = proposal.kernel.warp_size or architecture.warp_size
    if charge.warps * lanes != threads:
        warps = warps_of(architecture, proposal.demand())
        steps += f", and {counted(threads, words.thread)} are charged as "
        steps += f"{charge.warps} {proposal.warp_word}s of {lanes}"
        steps += " (an equal number for each part of the register file)" if charge.warps != warps else ""
    elif not rounded:
        steps = f"It uses {steps}"
    cap = register_limit(architecture, threads)
    yield Obstacle(
        resource="registers",
        code="launch-registers",
        what=_with_block(proposal),
        why=f"{steps}, so the {words.block} needs {charge.per_thread:,} × {charge.warps * lanes:,}"
        f"{' =' if charge.per_thread * charge.warps * lanes == charge.total else ', rounded up to'} "
        f"{charge.total:,} of the {available:,} available.",
        fix=f"{_at_most(proposal, proposal.largest_block or lanes)}, or {_register_cure(proposal, cap)}.",
        depends_on_compiler=True,
    )


def _register_cure(proposal: ProposedLaunch, cap: int) -> str:
    if proposal.is_cuda:
        return (
            f"cap registers at {cap} with __launch_bounds__({proposal.shape.threads}) or -maxrregcount={cap}"
        )
    if proposal.vendor == "nvidia":
        return f"cap registers at {cap} with -cl-nv-maxrregcount={cap}"
    return f"add __attribute__((reqd_work_group_size{proposal.shape.block})), which caps registers at {cap}"


def _driver_limit(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    threads, limit, words = proposal.shape.threads, proposal.driver_block_limit, proposal.words
    if threads and limit and threads > limit:
        declare = f", or add __attribute__((reqd_work_group_size{proposal.shape.block}))"
        yield Obstacle(
            resource="threads",
            code="launch-block-size",
            what=_with_block(proposal),
            why=f"This kernel was built for at most {counted(limit, words.thread)} per {words.block}.",
            fix=f"{_at_most(proposal, limit)}{declare if proposal.vendor == 'amd' else ''}.",
        )


def _shared(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    limit, total, words = proposal.shared_limit, proposal.shared, proposal.words
    static, dynamic = proposal.static_shared, proposal.shape.dynamic_shared
    static_limit = (proposal.architecture or proposal.device).shared_per_block
    if limit is None or static_limit is None or (total <= limit and static <= static_limit):
        return
    most = proposal.architecture.shared_per_block_opt_in if proposal.architecture else limit
    passed = "of dynamic shared memory" if proposal.is_cuda else "of __local arguments"
    if static > static_limit:
        why = f"It declares {static:,} bytes, and a {words.block} may declare at most {static_limit:,}."
        fix = "Make the arrays smaller, or work through the data in tiles."
        if static <= most:
            fix += f" Dynamic shared memory (extern __shared__) can reach {most:,} bytes, with an opt-in."
    else:
        why = f"{counted(static, 'static byte')} and {dynamic:,} {passed} make {total:,}" if static else ""
        why = why or f"The launch asks for {dynamic:,} bytes {passed}"
        why += f", over the {limit:,} that a {words.block} gets"
        fix = f"Pass at most {limit - static:,} bytes"
        if total <= most:
            why += " without an opt-in."
            fix += (
                f", or opt in before the launch with cudaFuncSetAttribute({proposal.kernel.name}, "
                f"cudaFuncAttributeMaxDynamicSharedMemorySize, {dynamic}), and pass --shared-opt-in here."
            )
        elif most > limit:
            why += f". Even an opt-in raises that only to {most:,}."
            fix += f", or {most - static:,} with an opt-in."
        else:
            why += " even with the opt-in." if limit > static_limit else " on this device."
            fix += "."
    what = f"with {total:,} bytes of {words.shared} memory"
    yield Obstacle(resource="shared", code="launch-shared", what=what, why=why, fix=fix)


def _constant(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    size, limit = proposal.kernel.constant, proposal.constant_limit
    if size and limit and size > limit:
        yield Obstacle(
            resource="constant",
            code="launch-constant",
            what=f"with {size:,} bytes of constant memory",
            why=f"All the constant data of a file shares {limit:,} bytes, and this is {size - limit:,} over.",
            fix="Move the largest tables to global memory, and pass them as const pointers.",
        )


def _parameters(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    size, limit = proposal.kernel.parameter_bytes, proposal.parameter_limit
    if size and limit and size > limit:
        yield Obstacle(
            resource="parameters",
            code="launch-parameters",
            what=f"with {size:,} bytes of parameters",
            why=f"A kernel's parameters may take at most {limit:,} bytes on this device.",
            fix="Put the large struct or array in device memory, and pass a pointer to it.",
        )


def _stack(proposal: ProposedLaunch) -> Iterator[Obstacle]:
    stack, memory, thread = proposal.kernel.stack or 0, proposal.device.global_memory, proposal.words.thread
    limit = proposal.architecture.stack_per_thread if proposal.architecture else None
    kept = proposal.architecture.reserved_stack if proposal.architecture else 0
    if limit and stack > limit - kept:
        why = f"A {thread} can have at most {limit:,} bytes" + (
            f", and the driver keeps {kept}." if kept else "."
        )
    elif memory and (proposal.stack_reserved or 0) > memory:
        why = f"{reserved_arithmetic(proposal)}, and the device has {format_bytes(memory)}."
    else:
        return
    what = f"with {stack:,} bytes of stack per {thread}"
    yield Obstacle(resource="stack", code="launch-stack", what=what, why=why, fix=STACK_CURE)


STACK_CURE = "Make the kernel's own arrays smaller, or pass a buffer in global memory to hold them."


def reserved_arithmetic(proposal: ProposedLaunch) -> str:
    return (
        f"The driver reserves a stack for every {proposal.words.thread} that could be resident, "
        f"however small the launch: {proposal.kernel.stack:,} bytes × {proposal.resident_threads:,} = "
        f"{format_bytes(proposal.stack_reserved)}"
    )
