"""What limits a kernel, in words and as a roofline, the same in the window and on the command line."""

from typing import Literal

from inspector.launching.bottleneck import resource_name
from inspector.model.bottleneck import Bottleneck, Waste
from inspector.model.device import Device
from inspector.model.launch_run import LaunchRun
from inspector.model.units import WORDS, counted, format_figure
from inspector.report.figures import Axis, Figure, Line


def rates(run: LaunchRun, device: Device) -> str:
    """Its bytes and operations a second, and how they were counted."""
    found, work = run.bottleneck, run.work
    if not (found and work and (found.bytes_per_second or found.operations_per_second)):
        return ""
    parts = [f"moves {format_figure(found.bytes_per_second / 1e9, 'GB/s')}"] if found.bytes_per_second else []
    parts += (
        [f"does {format_figure(found.operations_per_second / 1e9, 'GFLOP/s')}"] if work.operations else []
    )
    sample = f"{work.blocks_counted:,} of its {counted(work.blocks, WORDS[device.api].block)}"
    return (
        f"It {' and '.join(parts)}{f', as estimated from a sample of {sample}' if found.estimated else ''}."
    )


def usage_rows(run: LaunchRun, device: Device) -> list[tuple[str, str, float]]:
    """Each resource's name, what the kernel reached, and that as a share of the peak."""
    return [
        (resource_name(each.resource, device).capitalize(), format_figure(each.rate, each.unit), each.share)
        for each in (run.bottleneck.usage if run.bottleneck else ())
    ]


def describe_waste(waste: Waste, main_file: str) -> str:
    place = f"Line {waste.line}" if waste.file == main_file else f"{waste.file}:{waste.line}"
    return (
        place
        + {
            "sectors": (
                f" requests {waste.factor:.3g} times the sectors that it needs, which wastes "
                f"{waste.share:.0%} of all."
            ),
            "bank-conflicts": (
                f" has {waste.factor:.3g}-way bank conflicts, which are {waste.share:.0%} of all wavefronts."
            ),
            "idle-lanes": (
                f" runs with {32 / waste.factor:.3g} of 32 lanes, which leaves {waste.share:.0%} of all "
                "lanes idle."
            ),
            "contention": f" puts about {waste.factor:,.0f} atomics on one address, where they take turns.",
        }[waste.kind]
    )


def why_not_known(run: LaunchRun) -> str:
    if run.time_ns is None:
        return "What limits a kernel follows from its time, which only a live device gives."
    if run.work is None:
        cause = "was not run" if run.checked == "none" else "did not finish one block in its time"
        return f"What limits a kernel follows from the simulator's counts, and the simulator {cause}."
    return "" if run.bottleneck and run.bottleneck.limit else "Nothing is known of this device's peaks."


def roofline(run: LaunchRun, device: Device, before: LaunchRun | None = None) -> Figure | None:
    """None where a ceiling is not known, or the kernel moves or computes nothing."""
    found = run.bottleneck
    if not (found and found.peak_bytes_per_second and found.peak_operations_per_second):
        return None
    versions: list[tuple[str, Bottleneck | None, Literal["mark", "former"]]] = [
        ("Before", before.bottleneck if before else None, "former"),
        ("Now" if before else "This kernel", found, "mark"),
    ]
    marks = [
        Line(
            label,
            [(each.operations_per_second / each.bytes_per_second, each.operations_per_second / 1e9)],
            style,
        )
        for label, each, style in versions
        if each and each.bytes_per_second and each.operations_per_second
    ]
    if not (found.bytes_per_second and found.operations_per_second):
        return None
    bandwidth, rate = found.peak_bytes_per_second / 1e9, found.peak_operations_per_second / 1e9
    ridge, intensities = rate / bandwidth, [mark.points[0][0] for mark in marks]
    left, right = min(*intensities, ridge / 4) / 4, max(*intensities, ridge * 4) * 4
    slope = Line(format_figure(bandwidth, "GB/s"), [(ridge, rate), (left, left * bandwidth)], "roof")
    top = Line(format_figure(rate, "GFLOP/s"), [(ridge, rate), (right, rate)], "roof")
    kind = "measured" if found.peaks_measured else "rated"
    title = f"{run.kernel.name if run.kernel else run.file} under the {kind} roofline of {device.title}"
    axes = Axis("Operations for each byte", "logarithmic"), Axis("GFLOP/s", "logarithmic")
    return Figure(title, *axes, (slope, top, *marks))
