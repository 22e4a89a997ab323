"""Tries the cure for a launch that registers stop, so that the advice can say what it costs."""

import re

from msgspec.structs import replace

from inspector.binaries.demangle import base_name
from inspector.building.build import build
from inspector.model.build import Build, BuildSettings, Kernel
from inspector.model.device import Device
from inspector.model.finding import Edit, Finding
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine


def with_launch_bounds_tried(
    built: Build,
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings,
    token: CancelToken | None = None,
) -> Build:
    """Gives each such finding an edit that adds `__launch_bounds__`. It costs one build, and only then."""
    stopped = [
        k for k in built.kernels if k.launch and "registers" in k.launch.limited_by and k.launch.fits is False
    ]
    edits = {kernel.name: edit for kernel in stopped if (edit := _bounds_edit(kernel, source))}
    if not edits:
        return built
    lines = source.text.split("\n")
    for edit in {edit.line: edit for edit in edits.values()}.values():
        line = lines[edit.line - 1]
        lines[edit.line - 1] = line[: edit.column - 1] + edit.text + line[edit.column - 1 :]
    rebuilt = build(replace(source, text="\n".join(lines)), device, machine, settings, token)
    cured = {
        k.name: k for k in rebuilt.kernels if k.name in edits and k.launch and "registers" not in _stops(k)
    }

    def improved(finding: Finding) -> Finding:
        about = (kernel for kernel in stopped if finding.message.startswith(f"{kernel.name} cannot"))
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


def _stops(kernel: Kernel) -> list[str]:
    return kernel.launch.limited_by if kernel.launch and not kernel.launch.fits else []


def _bounds_edit(kernel: Kernel, source: Source) -> Edit | None:
    """Before the kernel's name, unless a macro hides that or it has bounds already."""
    threads = kernel.launch and kernel.launch.shape.threads
    if (
        source.api != "cuda"
        or kernel.file
        or kernel.launch_bounds
        or kernel.estimated
        or not (kernel.line and threads)
    ):
        return None
    line = "".join(source.text.split("\n")[kernel.line - 1 : kernel.line])
    name = re.search(rf"(?<![\w:])(?:\w+::)*{re.escape(base_name(kernel.name))}\s*(?:[(<]|$)", line)
    if name is None:
        return None
    return Edit(
        kernel.line, name.start() + 1, kernel.line, name.start() + 1, f"__launch_bounds__({threads}) "
    )
