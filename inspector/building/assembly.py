"""A file's PTX or SASS, linked to its lines."""

from inspector.binaries.listings import read_ptx, read_sass
from inspector.building.build import compile_unit
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import architectures
from inspector.model.assembly import Assembly, AssemblyKind, Disassemble, LineUse
from inspector.model.build import BuildSettings
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.model.units import counted
from inspector.worker.machine import COMPILERS, Machine


def assemble(
    kind: AssemblyKind,
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings | None = None,
    token: CancelToken | None = None,
) -> Assembly:
    """Builds again with line information, which leaves the code as it was."""
    settings = settings or BuildSettings()
    _require_nvidia(kind, source, device)
    flag = "-lineinfo" if source.api == "cuda" else "-nv-line-info"
    has_lines = not {flag, "--generate-line-info", "-G", "--device-debug"}.isdisjoint(settings.options)
    options = settings.options if has_lines else [*settings.options, flag]
    compilation = compile_unit(
        TranslationUnit(source, Target(source.api, device, options), token), machine, settings
    )
    compiled = compilation.compiled
    if not compilation.build.ok:
        raise InspectorError(f"There is no {kind.upper()}, because {source.name} was not built.")
    target = compiled.target or device.architecture or ""
    if kind == "ptx" and compiled.ptx:
        return read_ptx(compiled.ptx, source, target)
    if kind == "ptx" or not compiled.binary:
        raise InspectorError(f"{compiled.compiler} gave no {kind.upper()} for {device.name}.")
    with_places, with_registers = (
        machine.ask(
            COMPILERS,
            Disassemble(binary=compiled.binary, live_registers=live),
            token=token,
            channel=settings.channel,
        )
        for live in (False, True)
    )
    return read_sass(with_places, with_registers, source, target)


def _require_nvidia(kind: AssemblyKind, source: Source, device: Device) -> None:
    if source.api == "cuda":
        return
    architecture = architectures.of(device)
    if not (architecture and architecture.vendor == "nvidia" and device.has_driver):
        raise InspectorError(
            f"{kind.upper()} comes from NVIDIA's compilers, and none builds OpenCL for {device.name}."
        )
    if kind == "sass":
        raise InspectorError("NVIDIA's OpenCL driver gives out PTX, and keeps the SASS to itself.")


def describe_line(assembly: Assembly, line: int | None, symbol: str | None = None) -> str:
    """What one source line became: in the kernel with this symbol, if that has the line."""
    rows = list(zip(assembly.text.split("\n"), assembly.source_lines, strict=True))
    own = rows[slice(*assembly.extents.get(symbol or "", (0, 0)))]
    rows = own if any(origin == line for _, origin in own) else rows
    count = sum(origin == line and not text.startswith("//") for text, origin in rows) if line else 0
    if not (line and count):
        return assembly.target + (f". Line {line} has no instructions of its own." if line else "")
    use = assembly.margin_of(symbol).get(line, LineUse())
    parts = [counted(count, "instruction")]
    parts += [f"up to {counted(use.registers, 'live register')}"] if use.registers else []
    parts += ["touches local memory"] if use.local_memory else []
    return f"{assembly.target}. Line {line}: {', '.join(parts)}."
