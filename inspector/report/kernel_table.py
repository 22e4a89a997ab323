"""Kernels as the rows of a table, the same in the window and on the command line."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from inspector.fit.gauges import percent
from inspector.model.build import Build, Kernel
from inspector.model.units import NOT_REPORTED, counted, format_bytes, format_count


class KernelColumn(NamedTuple):
    label: str
    value: Callable[[Kernel], float | None]
    spell: Callable[..., str]

    def text(self, kernel: Kernel) -> str:
        value = self.value(kernel)
        if value is None:
            return "–" if self.spell is percent else NOT_REPORTED
        is_floor = kernel.recursive and self.label == "Stack"
        return f"{'≥ ' if is_floor else '≈ ' if kernel.estimated else ''}{self.spell(value)}"


COLUMNS = [
    KernelColumn("Registers", lambda kernel: kernel.registers, format_count),
    KernelColumn("Scalar registers", lambda kernel: kernel.scalar_registers, format_count),
    KernelColumn("Stack", lambda kernel: kernel.stack, format_bytes),
    KernelColumn("Spill stores", lambda kernel: kernel.spill_stores, format_bytes),
    KernelColumn("Spilled registers", lambda kernel: kernel.spilled_registers, format_count),
    KernelColumn("Shared", lambda kernel: kernel.shared, format_bytes),
    KernelColumn("Constant", lambda kernel: kernel.constant, format_bytes),
    KernelColumn("Largest block", lambda kernel: kernel.max_block_threads, format_count),
    KernelColumn("Occupancy", lambda kernel: kernel.launch.occupancy if kernel.launch else None, percent),
]


def reported_columns(builds: Sequence[Build]) -> list[KernelColumn]:
    kernels = [kernel for built in builds for kernel in built.kernels]
    return [column for column in COLUMNS if any(column.value(kernel) is not None for kernel in kernels)]


def verdict_of(kernel: Kernel) -> str:
    """In a few words, or "" where no block size is known."""
    launch, parts = kernel.launch, []
    if launch and launch.fits is not None:
        threads = f" at {launch.shape.threads:,}" if launch.shape.threads else ""
        parts.append(f"fits{threads}" if launch.fits else f"fails{threads}: {', '.join(launch.limited_by)}")
    return ", ".join([*parts, *(["before linking"] if kernel.before_linking else [])])


def short_names(files: Sequence[str]) -> dict[str, str]:
    """Each path without the folders that they all share."""
    with contextlib.suppress(ValueError):
        shared = os.path.commonpath([Path(file).parent for file in files])
        return {file: str(Path(file).relative_to(shared)) for file in files}
    return {file: file for file in files}


def summary_of(builds: Sequence[Build]) -> str:
    kernels = {(built.file, kernel.name) for built in builds for kernel in built.kernels}
    failed = {
        b.file
        for b in builds
        if b.ok is False or (not b.ok and not b.kernels and any(f.severity == "error" for f in b.findings))
    }
    compilers = " and ".join(dict.fromkeys(built.compiler for built in builds if built.compiler))
    caveat = max((built.caveat or "" for built in builds if built.ok), key=len, default="")
    return (
        f"{counted(len(kernels), 'kernel')} in {counted(len({built.file for built in builds}), 'file')}"
        + (f", built with {compilers}" if compilers else "")
        + (f" (with NVRTC, {caveat})" if caveat else "")
        + (f". {counted(len(failed), 'file')} did not build." if failed else ".")
    )
