"""A launch's result in sentences, the same in the window and on the command line."""

from math import prod

from inspector.launching.outputs import format_item
from inspector.model.device import Device
from inspector.model.launch import format_dimensions
from inspector.model.launch_run import BufferReport, LaunchRun
from inspector.model.plan import HOST_CLOCK_NOTE
from inspector.model.units import WORDS, counted, format_time, listed


def headline(run: LaunchRun, device: Device) -> str:
    """Where and how it ran. It is empty for a launch that was not tried, or that failed on a live device."""
    if not (run.kernel and run.shape.block and run.shape.grid):
        return ""
    words = WORDS[device.api]
    blocks = f"{format_dimensions(run.shape.grid)} {words.block}{'' if prod(run.shape.grid) == 1 else 's'}"
    threads = f"{format_dimensions(run.shape.block)} {words.thread}{'' if run.shape.threads == 1 else 's'}"
    if run.simulated or run.outcome == "deadlocked":
        did = {"finished": "ran", "deadlocked": "deadlocked"}.get(run.outcome, "was stopped")
        said = f"{run.kernel.name} {did} on a simulated {device.name}, in {blocks} of {threads}."
        return said if run.simulated else f"{said} So it was not started on the real one."
    if run.time_ns is None:
        return ""
    said = (
        f"{run.kernel.name} took {format_time(run.time_ns)} on {device.name}, in {blocks} of {threads} "
        f"({spread(run)})."
    )
    slow = (
        "The GPU's clock stayed under three quarters of its highest, so it can be faster."
        if run.throttled
        else ""
    )
    return " ".join(filter(None, [said, slow, HOST_CLOCK_NOTE if run.clock == "host" else ""]))


def spread(run: LaunchRun) -> str:
    times, cache = run.times_ns, f" with a {run.cache} cache" if run.cache else ""
    if len(times) < 2:
        return f"one run{cache}"
    noise = "" if run.noise is None else f", noise {run.noise:.1%}"
    return (
        f"the median of {len(times):,} runs{cache}, from {format_time(min(times))} to "
        f"{format_time(max(times))}{noise}"
    )


def coverage(run: LaunchRun, device: Device) -> str:
    """How much of a launch that finished was checked."""
    if run.outcome != "finished":
        return ""
    if run.checked == "none":
        return "It was not checked for races or bad addresses."
    is_clean = not any(f.observed and f.severity != "note" and f.code != "wrong-result" for f in run.findings)
    clean = ": no race, hang or bad address was seen" if is_clean else ""
    if run.checked == "all":
        schedules = f", under {run.schedules} schedules" if run.schedules > 1 else ""
        return f"Every access was checked{schedules}{clean}."
    block, blocks = WORDS[device.api].block, prod(run.shape.grid or ())
    if not run.blocks_checked:
        return f"The simulator checked only the start of the launch{clean}."
    return f"The simulator checked {run.blocks_checked:,} of the {counted(blocks, block)}{clean}."


def agreement(run: LaunchRun) -> str:
    """What was compared, for results that were as expected."""
    compared = [
        each.name
        if each.compared == each.length
        else f"the first {counted(each.compared, 'item').removeprefix('1 ')} of {each.name}"
        for each in run.buffers
        if each.compared
    ]
    return f"The results are as expected in {listed(compared)}." if run.matches else ""


def is_proved(run: LaunchRun) -> bool:
    """Whether it was checked and right, and not only run to its end."""
    return (
        bool(run.matches) and run.checked == "all" and all(each.severity == "note" for each in run.findings)
    )


def repeatability(run: LaunchRun) -> str:
    if run.runs_differ is None or not run.buffers:
        return ""
    if not run.runs_differ:
        return "" if run.simulated else f"No difference was seen between {run.compared_runs} runs."
    where = ", ".join(
        f"{counted(each.differing, 'item')} of {each.name}" for each in run.buffers if each.differing
    )
    said = f"{'The schedules' if run.simulated else 'Repeated runs'} differ in {where}."
    if any(each.code in ("data-race", "order-dependent", "uninitialised-read") for each in run.findings):
        return said
    return (
        f"{said} Look for a race, memory that is read before it is written, or atomics whose order matters."
    )


def describe_buffer(buffer: BufferReport) -> str:
    changed = f"{buffer.changed:,} changed" if buffer.changed else "unchanged"
    size = f"{' × '.join(map(str, buffer.shape))} items" if buffer.shape else counted(buffer.length, "item")
    parts = [f"{size}, {changed}"]
    if buffer.minimum is not None:
        parts.append(f"from {format_item(buffer.minimum)} to {format_item(buffer.maximum)}")
    if buffer.sum is not None:
        parts.append(f"sum {buffer.sum if isinstance(buffer.sum, int) else format(buffer.sum, '.9g')}")
    if buffer.wrong:
        parts.append(f"{buffer.wrong:,} wrong")
    if buffer.not_finite:
        parts.append(f"{buffer.not_finite:,} NaN or infinite")
    return "; ".join(parts)
