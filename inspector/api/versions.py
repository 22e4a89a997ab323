"""Before and after: two versions of a kernel, by their resources, traffic, time and assembly."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from math import hypot, sqrt
from pathlib import Path

from msgspec.structs import replace

from inspector.building.assembly import assemble
from inspector.files.documents import from_json, kind_of
from inspector.files.text import read_text
from inspector.model.assembly import Assembly
from inspector.model.build import BuildReport, BuildSettings, Kernel
from inspector.model.changes import Change, InstructionMix
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.launch import format_dimensions
from inspector.model.launch_run import LaunchRun
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.model.units import format_bytes, format_figure, format_time
from inspector.worker.machine import Machine

_ADDRESS = re.compile(r"^\s*/\*[0-9a-f]+\*/ +\d* +")
_OPCODE = re.compile(r"\s*(?:@\S+\s+)?([A-Za-z]\w*)[\w.:]*(?:\s.*)?;")
_LIMIT_NAMES = {"shared": "shared memory", "launch": "launch latency", "parallelism": "too few threads"}
_LISTED_OPCODES = 8
#: Two medians of one kernel differ by up to this share from one launch to the next.
_LEAST_CHANGE = 0.01


def unlaunched(kernel: Kernel, file: str, device: str) -> LaunchRun:
    """A version of which only the build is known."""
    return LaunchRun(file=file, device=device, outcome="not-launched", kernel=kernel)


def read_baseline(path: Path) -> list[LaunchRun]:
    """A launch's, or one for each kernel of a build's."""
    if not path.exists():
        raise InspectorError(f"The baseline {path} does not exist. Record one with --save-baseline {path}.")
    if kind_of(text := read_text(path)) != "build":
        return [from_json(text, LaunchRun, str(path))]
    builds = from_json(text, BuildReport, str(path)).builds
    return [unlaunched(kernel, built.file, built.device) for built in builds for kernel in built.kernels]


def counterpart(run: LaunchRun, baseline: list[LaunchRun]) -> LaunchRun | None:
    """A baseline of one kernel stands for any, so that a kernel can be set beside its rewrite."""
    named = [each for each in baseline if each.kernel and run.kernel and each.kernel.name == run.kernel.name]
    return max(
        named or baseline[: len(baseline) == 1], key=lambda each: each.device == run.device, default=None
    )


def as_baseline(run: LaunchRun) -> LaunchRun:
    """Without the user's data, and what is not compared."""
    buffers = [replace(each, values=[], differences=[]) for each in run.buffers]
    return replace(run, buffers=buffers, printed="", findings=[], fixed=[], diff="", changes=[])


def assembly_of(
    source: Source, device: Device, machine: Machine, settings: BuildSettings, token: CancelToken | None
) -> Assembly | None:
    """SASS where it can be had, and otherwise PTX."""
    for kind in ("sass", "ptx"):
        with contextlib.suppress(InspectorError):
            return assemble(kind, source, device, machine, settings, token)
    return None


def instructions_of(assembly: Assembly, kernel: Kernel) -> list[str]:
    """Without addresses and comments, which would make every line differ."""
    lines = assembly.text.split("\n")[slice(*assembly.extents.get(kernel.symbol or kernel.name, (0, 0)))]
    bare = (" ".join(_ADDRESS.sub("", line).split()) for line in lines)
    return [line for line in bare if _OPCODE.fullmatch(line) and not line.startswith("NOP")]


def opcode_of(instruction: str) -> str:
    return found[1] if (found := _OPCODE.fullmatch(instruction)) else ""


def mix_of(assembly: Assembly, kernel: Kernel) -> InstructionMix:
    return InstructionMix(assembly.kind, dict(Counter(map(opcode_of, instructions_of(assembly, kernel)))))


def changes(before: LaunchRun, after: LaunchRun) -> list[Change]:
    """A figure that neither version has is left out."""
    rows = [*_circumstances(before, after), *_time(before, after), *_resources(before.kernel, after.kernel)]
    return [*rows, *_traffic(before, after), *_assembly(before.instructions, after.instructions)]


def _row(
    group: str,
    label: str,
    figures: tuple[float | None, float | None],
    show: Callable[[float], str] = "{:,.0f}".format,
    *,
    more_is_better: bool | None = False,
    least: float = 0.0,
) -> list[Change]:
    """With None for `more_is_better`, a change is neither."""
    before, after = figures
    if not (before or after):
        return []
    old, new = ("" if each is None else show(each) for each in figures)
    row = Change(group=group, label=label, before=old, after=new)
    if before is None or after is None or old == new or abs(after - before) <= least * before:
        return [row]
    change = (
        "new"
        if not before
        else f"{after / before:.3g}×"
        if after >= 2 * before
        else f"{after / before - 1:+.0%}"
    )
    is_better = (after > before) == more_is_better
    return [
        replace(
            row, change=change, verdict=None if more_is_better is None else "better" if is_better else "worse"
        )
    ]


def _bytes(size: float) -> str:
    return format_bytes(round(size))


def _circumstances(before: LaunchRun, after: LaunchRun) -> Iterator[Change]:
    """Only what differs, since it may explain the rest."""

    def facts(run: LaunchRun) -> dict[str, str]:
        return {
            "Kernel": run.kernel.name if run.kernel else "",
            "Device": f"{run.device} on {run.machine}" if run.machine and run.time_ns else run.device,
            "Block": format_dimensions(run.shape.block) if run.shape.block else "",
            "Grid": format_dimensions(run.shape.grid) if run.shape.grid else "",
            "Buffers": ", ".join(f"{each.name}={each.origin}"[:40] for each in run.buffers),
            "Cache": run.cache or "",
        }

    for (label, old), new in zip(facts(before).items(), facts(after).values(), strict=True):
        if old and new and old != new:
            yield Change(group="Launch", label=label, before=old, after=new)


def _time(before: LaunchRun, after: LaunchRun) -> Iterator[Change]:
    # Three standard errors of the difference.
    errors = (1.25 * (each.noise or 0) / sqrt(len(each.times_ns) or 1) for each in (before, after))
    least, old, new = max(3 * hypot(*errors), _LEAST_CHANGE), before.time_ns, after.time_ns
    for row in _row("Time", "Median", (old, new), format_time, least=least):
        if old and new:
            gain = f"{old / new:.3g}× as fast" if new < old else f"{new / old:.3g}× as slow"
            yield replace(row, change=gain if row.verdict else "within the noise")
        else:
            yield row
    found = [each.bottleneck for each in (before, after)]
    for label, name, unit in (
        ("Memory rate", "bytes_per_second", "GB/s"),
        ("Arithmetic rate", "operations_per_second", "GFLOP/s"),
    ):
        first, second = (getattr(each, name) / 1e9 if each else None for each in found)
        yield from _row(
            "Time",
            label,
            (first, second),
            partial(format_figure, unit=unit),
            more_is_better=None,
            least=least,
        )
    if any(limits := [(each.limit or "") if each else "" for each in found]):
        was, now = (_LIMIT_NAMES.get(limit, limit) for limit in limits)
        yield Change(group="Time", label="Limit", before=was, after=now)


def _resources(before: Kernel | None, after: Kernel | None) -> Iterator[Change]:
    def both(name: str) -> tuple[float | None, float | None]:
        return getattr(before, name, None), getattr(after, name, None)

    yield from _row("Resources", "Registers", both("registers"))
    for label, name in (
        ("Shared memory", "shared"),
        ("Stack", "stack"),
        ("Spill stores", "spill_stores"),
        ("Spill loads", "spill_loads"),
    ):
        yield from _row("Resources", label, both(name), _bytes)
    old, new = (each.launch.occupancy if each and each.launch else None for each in (before, after))
    yield from _row("Resources", "Occupancy", (old, new), "{:.0%}".format, more_is_better=True)


def _traffic(before: LaunchRun, after: LaunchRun) -> Iterator[Change]:
    works = before.work, after.work
    is_estimated = any(each and each.blocks_counted < each.blocks for each in works)
    group, least = ("Traffic, from a sample", 0.02) if is_estimated else ("Traffic", 0.0)
    for label, name in (
        ("Global memory used", "memory_bytes"),
        ("Global memory requested", "requested_bytes"),
        ("Shared memory requested", "shared_bytes"),
        ("Global atomics", "global_atomics"),
        ("Shared atomics", "shared_atomics"),
        ("Warp instructions", "instructions"),
    ):
        old, new = (getattr(each, name, None) for each in works)
        yield from _row(
            group, label, (old, new), _bytes if name.endswith("bytes") else "{:,.0f}".format, least=least
        )


def _assembly(before: InstructionMix | None, after: InstructionMix | None) -> Iterator[Change]:
    if not (before and after and before.kind == after.kind):
        return
    group, old, new = before.kind.upper(), Counter(before.counts), Counter(after.counts)
    yield from _row(group, "Instructions", (old.total(), new.total()), more_is_better=None)
    moved = sorted(
        (each for each in old | new if old[each] != new[each]), key=lambda each: -abs(old[each] - new[each])
    )
    for opcode in moved[:_LISTED_OPCODES]:
        yield from _row(group, opcode, (old[opcode], new[opcode]), more_is_better=None)
