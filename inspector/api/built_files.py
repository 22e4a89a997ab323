"""The kernels of files that are already built: cubins, fatbins, object files and libraries."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from inspector.api.build import build
from inspector.binaries.cubin import read_cubin
from inspector.binaries.fatbin import Image, is_cubin, modules_in
from inspector.files.text import read_bytes
from inspector.fit.verdict import with_verdicts
from inspector.frontend.sources import ptx_source
from inspector.model.build import Build, Kernel
from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding, Severity
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken
from inspector.worker.machine import Machine

MAX_BUILT_BYTES = 1 << 30


def builds_of(
    path: Path,
    choose: Callable[[Api, tuple[str, ...]], list[Device]],
    shape: LaunchShape,
    machine: Machine,
    token: CancelToken | None = None,
) -> list[tuple[Build, Device]]:
    """For each device, the kernels of the code that its driver would load."""
    data, name = read_bytes(path, MAX_BUILT_BYTES), str(path)
    if is_cubin(data) or path.suffix.lower() == ".cubin":
        number = int(read_cubin(data, name)[0].removeprefix("sm_"))
        modules = [[Image(False, number, memoryview(data), 0, len(data))]]
    elif not any(modules := modules_in(data, name)):
        raise InspectorError(f"{name} holds no CUDA device code.")
    images = [image for module in modules for image in module]
    numbers = {each.architecture for each in images if not each.is_ptx} or {
        each.architecture for each in images
    }
    devices = choose("cuda", tuple(f"sm_{number}" for number in sorted(numbers)))
    return [(_build_for(name, modules, device, shape, machine, token), device) for device in devices]


def _build_for(
    name: str,
    modules: list[list[Image]],
    device: Device,
    shape: LaunchShape,
    machine: Machine,
    token: CancelToken | None,
) -> Build:
    def finding(code: str, severity: Severity, message: str, fix: str | None = None) -> Finding:
        return Finding(code=code, severity=severity, file=name, message=message, fix=fix)

    own = device.architecture or ""
    number = int(own[3:]) if own.startswith("sm_") and own[3:].isdecimal() else 0
    kernels: dict[str | None, Kernel] = {}
    findings: dict[str, Finding] = {}
    architecture, loads = own, True
    for module in filter(None, modules):
        image = _loaded(module, number) or max(module, key=lambda each: (not each.is_ptx, each.architecture))
        if not image.is_ptx:
            built_for, found = read_cubin(image.unpacked(name), name)
            architecture = built_for if found else architecture
        elif _loaded(module, number):
            text = image.unpacked(name).rstrip(b"\0").decode(errors="replace")
            assembled = build(ptx_source(name, text), device, machine, token=token)
            found = [replace(kernel, line=None, launch=None, estimated=True) for kernel in assembled.kernels]
            message = f"There is no machine code for {own}, so the driver compiles PTX at start-up"
            fix = f"Add -gencode arch=compute_{number},code={own}. The figures are from {assembled.compiler}."
            failures = [replace(each, line=None) for each in assembled.findings if not assembled.ok]
            findings |= {
                each.message: each for each in failures or [finding("estimate", "note", message, fix)]
            }
        else:
            found = []
        # Linking adds a module with no kernels, which need not load.
        if (found or image.is_ptx) and not _loaded(module, number):
            loads, has = False, ", ".join(dict.fromkeys(f"sm_{each.architecture}" for each in module))
            what = "cubin" if name.lower().endswith(".cubin") else "code"
            message = f"This {what} is for {has}, so {device.name} cannot load it"
            cure = f"Build it with -arch={own}." if number else None
            findings[message] = finding("wrong-architecture", "error", message, cure)
        kernels |= {kernel.symbol: kernel for kernel in found}
    built = Build(
        file=name,
        device=device.id,
        architecture=architecture,
        compiler=None,
        ok=None,
        kernels=sorted(kernels.values(), key=lambda kernel: kernel.name),
        findings=list(findings.values()),
    )
    return with_verdicts(built, device, shape) if loads else built


def _loaded(module: list[Image], number: int) -> Image | None:
    """Machine code runs on later cards of its major version. Otherwise the driver takes the newest PTX."""
    older = [each for each in module if each.architecture <= number]
    usable = (each for each in older if each.is_ptx or each.architecture // 10 == number // 10)
    return max(usable, key=lambda each: (not each.is_ptx, each.architecture), default=None)
