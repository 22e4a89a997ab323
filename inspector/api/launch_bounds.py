"""Tries the cure for a launch that registers stop, so that the advice can say what it costs."""

from msgspec.structs import replace

from inspector.api.build import build
from inspector.fit.obstacles import obstacles
from inspector.fit.proposal import ProposedLaunch
from inspector.frontend.rewriting import patched
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Build, BuildSettings, Kernel
from inspector.model.device import Device
from inspector.model.finding import Edit, Finding
from inspector.worker.machine import Machine


def with_launch_bounds_tried(
    built: Build, unit: TranslationUnit, machine: Machine, settings: BuildSettings
) -> Build:
    """Gives each such finding an edit that adds `__launch_bounds__`. It costs one build, and only then."""
    source, device = unit.source, unit.target.device
    assert device
    stopped = [kernel for kernel in built.kernels if _has_too_many_registers(kernel, device)]
    edits = {kernel.name: edit for kernel in stopped if (edit := _bounds_edit(kernel, unit))}
    # The instances of a template share one definition.
    text = patched(source.text, list({(edit.line, edit.column): edit for edit in edits.values()}.values()))
    if not (edits and text):
        return built
    rebuilt = build(replace(source, text=text), device, machine, settings, unit.token)
    cured = {k.name: k for k in rebuilt.kernels if k.name in edits and not _has_too_many_registers(k, device)}

    # The verdict gives one such finding for each of these kernels, in the kernels' order.
    about = iter(stopped)

    def improved(finding: Finding) -> Finding:
        kernel = next(about, None) if finding.code == "launch-registers" else None
        if kernel is None or kernel.name not in cured:
            return finding
        after, edit = cured[kernel.name], edits[kernel.name]
        spills = f"{after.spill_stores:,} bytes" if after.spill_stores else "nothing"
        fix = (
            f"Use at most {kernel.max_block_threads:,} threads, or add {edit.text.strip()}: "
            f"rebuilt that way it takes {after.registers} registers and spills {spills}."
        )
        return replace(finding, fix=fix, edits=[edit])

    return replace(built, findings=[improved(finding) for finding in built.findings])


def _has_too_many_registers(kernel: Kernel, device: Device) -> bool:
    found = obstacles(ProposedLaunch(kernel, device, kernel.launch.shape)) if kernel.launch else []
    return any(obstacle.resource == "registers" for obstacle in found)


def _bounds_edit(kernel: Kernel, unit: TranslationUnit) -> Edit | None:
    """Before the kernel's name, unless a macro hides that or it has bounds already."""
    threads = kernel.launch and kernel.launch.shape.threads
    if not (unit.target.is_cuda and threads) or kernel.file or kernel.launch_bounds or kernel.estimated:
        return None
    instance = unit.instance_of(kernel)
    if instance is None or instance.function.name_syntax.origin.inside_macro:
        return None
    name = instance.function.name_syntax.span
    return Edit(name.line, name.column, name.line, name.column, f"__launch_bounds__({threads}) ", name.file)
