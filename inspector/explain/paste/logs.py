"""The verdict on the kernels of a pasted ptxas log."""

from msgspec.structs import replace

from inspector.binaries import ptxas_log
from inspector.binaries.ptxas_log import LoggedKernel
from inspector.fit.verdict import with_verdicts
from inspector.hardware import architectures, catalogue
from inspector.hardware.occupancy import register_limit
from inspector.model.build import Build, Kernel
from inspector.model.device import Device
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.units import counted, format_bytes


def logged_builds(
    text: str, file: str, card: Device | None, shape: LaunchShape
) -> list[tuple[Build, Device]]:
    """For the card, the part of the log that it would run. With no card, a build for each architecture."""
    by_architecture: dict[str | None, list[LoggedKernel]] = {}
    for logged in ptxas_log.parse(text):
        by_architecture.setdefault(logged.architecture, []).append(logged)
    if card and by_architecture:
        chosen = _nearest(list(by_architecture), card)
        return [(_build(by_architecture[chosen], file, card, shape), card)]
    devices = {name: catalogue.find(name or "") or default_device() for name in by_architecture}
    return [(_build(by_architecture[name], file, device, shape), device) for name, device in devices.items()]


def default_device() -> Device:
    device = catalogue.find(catalogue.DEFAULT_CUDA_ARCHITECTURE)
    assert device
    return device


def _number(name: str | None) -> int:
    known = architectures.find(name or "")
    return (known and known.number) or 0


def _nearest(names: list[str | None], card: Device) -> str | None:
    """A card runs the newest code that is no newer than itself."""
    own = _number(card.architecture)
    return max(names, key=lambda name: (_number(name) <= own, -abs(own - _number(name))))


def _build(logged: list[LoggedKernel], file: str, device: Device, shape: LaunchShape) -> Build:
    name = logged[0].architecture
    built, own = _number(name), _number(device.architecture)
    # A binary runs on later chips of its own generation. For any other, the driver compiles the PTX anew.
    foreign = name is not None and not (built // 10 == own // 10 and built <= own)
    findings = []
    if foreign:
        because = (
            "The driver compiles the program's PTX again for this card, so the figures may differ."
            if built < own
            else "This card cannot run code for that architecture: “no kernel image is available”."
        )
        findings.append(
            Finding(
                code="log-for-other-target",
                severity="note" if built < own else "warning",
                file=file,
                message=f"This log is for {name}, and {device.title} "
                f"is {device.architecture or 'another kind'}",
                explanation=because,
                fix=f"Build with -arch={device.architecture} for the true figures." if own else None,
            )
        )
    build = Build(
        file=file,
        device=device.id,
        architecture=device.architecture,
        compiler=None,
        ok=None,
        kernels=[replace(each.kernel, estimated=foreign) for each in logged],
        findings=findings,
    )
    return with_verdicts(build, device, shape)


def conclusion(build: Build, device: Device, out_of_resources: bool) -> Finding | None:
    """Where every kernel of the log fits, says by how much, and why a launch may have failed all the same."""
    architecture = architectures.of(device)
    kernels = [kernel for kernel in build.kernels if kernel.registers is not None]
    if not (architecture and kernels) or any(k.launch and k.launch.fits is False for k in kernels):
        return None
    kernel = max(kernels, key=lambda each: each.registers or 0)
    threads = kernel.launch.shape.threads if kernel.launch else None
    if threads is None:
        return _without_block(kernel, device, build.file, out_of_resources)
    cap = register_limit(architecture, threads)
    figures = counted(kernel.registers or 0, "register")
    figures += f" and {kernel.stack:,} bytes of stack" if kernel.stack else ""
    limited = cap < architecture.registers_per_thread
    because = (
        f"The launch would fail above {cap} registers per thread."
        if limited
        else f"No number of registers stops a block of {threads:,} threads."
    )
    if kernel.stack and architecture.stack_per_thread:
        because += (
            " The stack is in device memory, and a thread may "
            f"have {format_bytes(architecture.stack_per_thread)}."
        )
    if out_of_resources:
        because += (
            " So the build that ran is probably not the one in this log: a debug build (-G), say, "
            "which takes more "
            "registers, or one for another architecture. Or another kernel failed, "
            "or a larger block was launched."
        )
    action = f"cap registers at {cap} (-maxrregcount={cap}), or add __launch_bounds__({threads})."
    return Finding(
        code="log-fits",
        severity="note",
        file=build.file,
        message=f"{kernel.name}, with {figures}, fits a block of {threads:,} threads on {device.title}",
        explanation=because,
        fix=f"To make every build fit, {action}" if limited else None,
    )


def _without_block(kernel: Kernel, device: Device, file: str, out_of_resources: bool) -> Finding | None:
    if not kernel.max_block_threads:
        return None
    because = (
        " If a block within that failed, the build that ran is probably not the one in this log: "
        "a debug build, say."
    )
    return Finding(
        code="log-fits",
        severity="note",
        file=file,
        message=f"{kernel.name}, with {kernel.registers} registers, fits blocks of up to "
        f"{kernel.max_block_threads:,} threads on {device.title}",
        explanation="The text gives no block size." + (because if out_of_resources else ""),
        fix="Give the block's size, with --block or in the window, for the verdict and the register limit.",
    )
