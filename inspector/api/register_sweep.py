"""Rebuilds a file under a range of register caps, to set occupancy against spills."""

import re

from msgspec.structs import replace

from inspector.building.build import compile_unit
from inspector.fit.gauges import percent
from inspector.fit.proposal import ProposedLaunch
from inspector.fit.verdict import judge
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import architectures
from inspector.model.build import BuildSettings, Kernel
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape, RegisterSweep, SweepPoint
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.model.units import WORDS, counted, format_bytes
from inspector.worker.machine import Machine

#: Each is the most that lets a quarter of the register file hold some whole number of warps.
CAPS = (24, 32, 40, 48, 56, 64, 72, 80, 96, 128, 168)
_USUAL_BLOCK = 256
_CAP_OPTION = re.compile(r"--?(?:cl-nv-)?maxrregcount(=.*)?")


def can_sweep(device: Device) -> bool:
    """Only NVIDIA's compilers take a cap as an option, and its OpenCL compiler lives in the driver."""
    architecture = architectures.of(device)
    is_nvidia = architecture is not None and architecture.vendor == "nvidia"
    return is_nvidia and (device.api == "cuda" or device.has_driver)


def sweep_registers(
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings | None = None,
    token: CancelToken | None = None,
) -> list[RegisterSweep]:
    """One sweep for each kernel. A cap among the user's own options is set aside."""
    settings, token = settings or BuildSettings(), token or CancelToken()
    if not can_sweep(device):
        raise InspectorError(
            f"A register cap is an option of NVIDIA's compilers, and none builds for {device.name}."
        )

    unit = TranslationUnit(source, Target(source.api, device, settings.options), token.inner())

    def kernels(cap: int | None) -> dict[str, Kernel]:
        capped = unit.with_options(with_cap(settings.options, cap, device))
        built = compile_unit(capped, machine, replace(settings, once=False)).build
        if cap is None and not built.ok:
            raise InspectorError(f"Registers cannot be swept, because {source.name} does not build.")
        return {kernel.symbol or kernel.name: kernel for kernel in built.kernels if kernel.registers}

    token.report("Building with no cap")
    builds: dict[int | None, dict[str, Kernel]] = {None: kernels(None)}
    most = max((kernel.registers or 0 for kernel in builds[None].values()), default=0)
    caps = [cap for cap in CAPS if cap < most]
    for done, cap in enumerate(caps):
        token.report(f"Building with at most {cap} registers", done, len(caps))
        builds[cap] = kernels(cap)
    return [
        _sweep(kernel, {cap: builds[cap][key] for cap in caps if key in builds[cap]}, device, settings.shape)
        for key, kernel in builds[None].items()
    ]


def with_cap(options: list[str], cap: int | None, device: Device) -> list[str]:
    """The options, with this cap in place of any that they had."""
    kept, words = [], iter(options)
    for word in words:
        if not (given := _CAP_OPTION.fullmatch(word)):
            kept.append(word)
        elif given[1] is None:
            next(words, None)
    return [*kept, _cap_option(cap, device)] if cap else kept


def _cap_option(cap: int | None, device: Device) -> str:
    return f"-{'' if device.api == 'cuda' else 'cl-nv-'}maxrregcount={cap}"


def _sweep(free: Kernel, capped: dict[int, Kernel], device: Device, shape: LaunchShape) -> RegisterSweep:
    shape = ProposedLaunch(free, device, shape).shape
    shape = replace(shape, block=shape.block or (min(free.launch_bounds or _USUAL_BLOCK, _USUAL_BLOCK), 1, 1))
    # The compiler passes over a cap that is too low for the target, or that the kernel's own bounds overrule.
    obeyed = {
        cap: kernel
        for cap, kernel in capped.items()
        if (kernel.registers or 0) <= cap < (free.registers or 0)
    }
    points = [_point(cap, kernel, device, shape) for cap, kernel in [*obeyed.items(), (None, free)]]
    best = _best(points)
    threads = counted(shape.threads or 0, WORDS[device.api].thread)
    return RegisterSweep(
        kernel=free.name,
        symbol=free.symbol,
        device=device.id,
        threads=shape.threads or 0,
        points=points,
        suggested_cap=best.cap,
        conclusion=f"With {threads}, {_conclusion(best, points, free, device)}",
    )


def _point(cap: int | None, kernel: Kernel, device: Device, shape: LaunchShape) -> SweepPoint:
    launch, _ = judge(kernel, device, shape, "")
    return SweepPoint(
        cap=cap,
        registers=kernel.registers or 0,
        spill_stores=kernel.spill_stores,
        spill_loads=kernel.spill_loads,
        stack=kernel.stack,
        fits=bool(launch and launch.fits),
        occupancy=(launch and launch.occupancy) or 0.0,
    )


def _best(points: list[SweepPoint]) -> SweepPoint:
    """The best of the caps that cost nothing, or else the mildest that gains anything."""
    free = points[-1]
    gains = [point for point in points if point.occupancy > free.occupancy]
    costless = [point for point in gains if (point.spill_stores or 0) <= (free.spill_stores or 0)]
    return max(reversed(costless), key=lambda point: point.occupancy, default=gains[-1] if gains else free)


def _conclusion(best: SweepPoint, points: list[SweepPoint], kernel: Kernel, device: Device) -> str:
    free = points[-1]
    if best is free:
        if not free.fits:
            return "no cap makes it launch."
        if kernel.launch_bounds and len(points) == 1 and free.occupancy < 1:
            return "its __launch_bounds__ decides its registers. Raise their second argument to use fewer."
        return f"no cap raises occupancy above the {percent(free.occupancy)} that it has."
    gain = (
        f"raises occupancy from {percent(free.occupancy)} to {percent(best.occupancy)}"
        if free.fits
        else f"lets it launch, at {percent(best.occupancy)} occupancy"
    )
    cost = (
        f"but spills {format_bytes(best.spill_stores)}: time it before you keep it"
        if (best.spill_stores or 0) > (free.spill_stores or 0)
        else f"and spills nothing{' more' if free.spill_stores else ''}"
    )
    return f"{_cap_option(best.cap, device)} {gain}, {cost}."
