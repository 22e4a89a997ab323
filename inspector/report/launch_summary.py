"""A launch's result in sentences, the same in the window and on the command line."""

from math import prod

from inspector.launching.outputs import format_item
from inspector.model.device import Device
from inspector.model.launch import format_dimensions
from inspector.model.launch_run import BufferReport, LaunchRun
from inspector.model.plan import HOST_CLOCK_NOTE
from inspector.model.units import WORDS, counted


def _duration(nanoseconds: float) -> str:
    scale, unit = next((each for each in ((1e9, "s"), (1e6, "ms")) if nanoseconds >= each[0]), (1e3, "µs"))
    return f"{nanoseconds / scale:,.{2 if nanoseconds < 100 * scale else 0}f} {unit}"


def timing(run: LaunchRun, device: Device) -> str:
    if not (run.kernel and run.shape.block and run.shape.grid) or run.time_ns is None:
        return ""
    words, times = WORDS[device.api], run.times_ns
    blocks = f"{format_dimensions(run.shape.grid)} {words.block}{'' if prod(run.shape.grid) == 1 else 's'}"
    threads = f"{format_dimensions(run.shape.block)} {words.thread}{'' if run.shape.threads == 1 else 's'}"
    spread = f" (the median of {len(times)} runs, from {_duration(min(times))} to {_duration(max(times))})"
    return (
        f"{run.kernel.name} took {_duration(run.time_ns)} on {device.name}, in {blocks} of {threads}"
        f"{spread if len(times) > 1 else ''}." + (f" {HOST_CLOCK_NOTE}" if run.clock == "host" else "")
    )


def repeatability(run: LaunchRun) -> str:
    if run.runs_differ is None or not run.buffers:
        return ""
    if not run.runs_differ:
        return f"No difference was seen between {len(run.times_ns)} runs."
    where = ", ".join(
        f"{counted(each.differing, 'item')} of {each.name}" for each in run.buffers if each.differing
    )
    return (
        f"Repeated runs differ in {where}. Look for a race, memory that is read before it is written, or "
        "atomics whose order matters."
    )


def describe_buffer(buffer: BufferReport) -> str:
    changed = f"{buffer.changed:,} changed" if buffer.changed else "unchanged"
    parts = [f"{counted(buffer.length, 'item')}, {changed}"]
    if buffer.minimum is not None:
        parts.append(f"from {format_item(buffer.minimum)} to {format_item(buffer.maximum)}")
    if buffer.sum is not None:
        parts.append(f"sum {buffer.sum if isinstance(buffer.sum, int) else format(buffer.sum, '.9g')}")
    if buffer.not_finite:
        parts.append(f"{buffer.not_finite:,} NaN or infinite")
    return "; ".join(parts)
