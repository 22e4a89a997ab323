"""Whether a kernel can be launched on a device, and how full that keeps it."""

from collections.abc import Iterator, Mapping
from math import prod

from msgspec.structs import replace

from inspector.fit.estimates import is_unsure, likely_registers, near_the_limit
from inspector.fit.obstacles import STACK_CURE, Obstacle, obstacles, reserved_arithmetic
from inspector.fit.proposal import ProposedLaunch
from inspector.hardware.occupancy import occupancy
from inspector.model.build import Build, Kernel
from inspector.model.device import Device
from inspector.model.finding import Finding, KernelPlaces
from inspector.model.launch import Launch, LaunchShape
from inspector.model.units import format_bytes

#: For a device whose memory is not known. Many cards have less than this for each multiprocessor.
_GREAT_RESERVE = 256 << 20
#: From cuda.h, on CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED.
_PORTABLE_CLUSTER = 8


def judge(
    kernel: Kernel, device: Device, shape: LaunchShape, file: str
) -> tuple[Launch | None, list[Finding]]:
    """With no block size given or found in the source there is no verdict, unless any size would fail."""
    proposal, file = ProposedLaunch(kernel, device, shape), kernel.file or file
    found = obstacles(proposal)
    cautions = (
        Finding(
            code=code,
            severity="warning",
            file=file,
            line=kernel.line,
            message=what,
            explanation=why,
            fix=fix,
        )
        for code, what, why, fix in _cautions(proposal, found)
    )
    findings = [*(_finding(obstacle, proposal, file) for obstacle in found), *cautions]
    findings += [
        Finding(
            code="launch-registers",
            severity="note",
            file=file,
            line=kernel.line,
            message=what,
            explanation=why,
            fix=fix,
        )
        for what, why, fix in (() if found else near_the_limit(proposal))
    ]
    return (_launch(proposal, found) if found or proposal.shape.block else None), findings


def judged(kernel: Kernel, device: Device, shape: LaunchShape, file: str) -> tuple[Kernel, list[Finding]]:
    """The kernel with its `launch` and `max_block_threads` filled in."""
    launch, findings = judge(kernel, device, shape, file)
    largest = ProposedLaunch(kernel, device, shape).largest_block
    return replace(kernel, launch=launch, max_block_threads=largest), findings


def with_verdicts(
    built: Build, device: Device, shape: LaunchShape, places: Mapping[str, KernelPlaces] | None = None
) -> Build:
    """Judges each kernel of a build. `places` are by the kernels' names."""
    kernels, findings = [], list(built.findings)
    for kernel in built.kernels:
        kernel, found = judged(kernel, device, shape, built.file)
        place = (places or {}).get(kernel.name, KernelPlaces())
        launch = place.launch if shape.block in (None, kernel.default_block) else None
        related = [launch.related(f"{kernel.name} is launched here")] if launch else []
        kernels.append(kernel)
        findings += [replace(finding, related=related).at(place.name) for finding in found]
    return replace(built, kernels=kernels, findings=findings)


def _launch(proposal: ProposedLaunch, found: list[Obstacle]) -> Launch:
    launch = Launch(
        fits=None,
        shape=proposal.shape,
        suggested_block=proposal.suggested_block,
        stack_reserved=proposal.stack_reserved,
    )
    if found:
        stopped_by = list(dict.fromkeys(obstacle.resource for obstacle in found))
        launch = replace(launch, fits=False, limited_by=stopped_by)
        return (
            replace(launch, blocks_per_sm=0, warps_per_sm=0, occupancy=0.0)
            if proposal.architecture
            else launch
        )
    if proposal.architecture and proposal.has_occupancy:
        resident = occupancy(proposal.architecture, proposal.demand())
        return replace(
            launch,
            fits=resident.blocks > 0,
            limited_by=resident.limited_by,
            blocks_per_sm=resident.blocks,
            warps_per_sm=resident.warps,
            occupancy=resident.fraction,
        )
    # Without the hardware's figures, only the kernel's own driver can vouch for a block size.
    return replace(launch, fits=True if proposal.driver_block_limit else None)


def _finding(obstacle: Obstacle, proposal: ProposedLaunch, file: str) -> Finding:
    kernel = proposal.kernel
    unsure, likely = is_unsure(obstacle, proposal), likely_registers(proposal)
    spread = f", and the driver's own is likely to be from {likely[0]} to {likely[-1]}" if likely else ""
    is_estimate = kernel.estimated and obstacle.depends_on_compiler
    cannot = "probably cannot" if unsure else "cannot"
    return Finding(
        code=obstacle.code,
        severity="warning" if unsure else "error",
        file=file,
        line=kernel.line,
        message=f"{kernel.name} {cannot} launch {obstacle.what} on {proposal.device.name}",
        explanation=obstacle.why + (f" The register count is an estimate{spread}." if is_estimate else ""),
        fix=obstacle.fix,
    )


def _cautions(proposal: ProposedLaunch, found: list[Obstacle]) -> Iterator[tuple[str, str, str, str]]:
    """What may still go wrong in a launch that fits: a code, what, why, and what to do."""
    kernel, memory = proposal.kernel, proposal.device.global_memory
    if kernel.recursive:
        why, fix = "The stack figure leaves out the recursive calls. ", "Rewrite it as a loop"
        if proposal.is_cuda:
            why += "A thread gets 1,024 bytes unless the host asks for more, and overflowing them "
            why += "corrupts memory or ends the kernel with an illegal address."
            fix += ", or bound the depth and call cudaDeviceSetLimit(cudaLimitStackSize, depth × frame size)"
        else:
            why += "OpenCL C does not allow recursion, though some compilers accept it."
        what = f"{kernel.name} uses recursion, so its stack cannot be sized before it runs"
        yield "recursion", what, why, f"{fix}."
    if kernel.cluster and prod(kernel.cluster) > _PORTABLE_CLUSTER and not kernel.cluster_opt_in:
        yield (
            "cluster-size",
            f"{kernel.name} has clusters of {prod(kernel.cluster):,} blocks, which is not portable",
            f"The driver refuses more than {_PORTABLE_CLUSTER} unless the host has allowed it, and then only "
            "some cards take them.",
            f"Use at most {_PORTABLE_CLUSTER}, or set cudaFuncAttributeNonPortableClusterSizeAllowed and ask "
            "cudaOccupancyMaxPotentialClusterSize.",
        )
    if any(obstacle.resource == "stack" for obstacle in found):
        return
    resident = proposal.architecture.max_threads_per_sm if proposal.architecture and proposal.is_cuda else 0
    if memory and (proposal.stack_reserved or 0) > memory // 2:
        what = f"over half the memory of {proposal.device.name}"
        why = f"{reserved_arithmetic(proposal)} of {format_bytes(memory)}."
    elif not memory and (each := resident * (kernel.stack or 0)) >= _GREAT_RESERVE:
        what = f"{format_bytes(each)} for each multiprocessor"
        why = f"The driver reserves {kernel.stack:,} bytes for each of the {resident:,} threads that a "
        why += "multiprocessor holds, however small the launch."
    else:
        return
    why += " The launch fails with “out of memory” if that much is not free."
    yield "stack-reserve", f"The stack of {kernel.name} takes {what}", why, STACK_CURE
