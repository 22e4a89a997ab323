"""A device's peaks in words and as a plot, the same in the window and on the command line."""

from inspector.hardware.memory import rated_bandwidths
from inspector.model.device import Device
from inspector.model.driver import Sensors
from inspector.model.peaks import PEAKS
from inspector.model.peaks_report import PeaksReport
from inspector.model.units import format_figure, listed
from inspector.report.figures import Axis, Figure, Line


def peak_rows(device: Device) -> list[tuple[str, str, str]]:
    """The label, figure and meaning of each peak that was measured."""
    rows = []
    for peak in (each for each in device.peaks if each.name in PEAKS):
        kind, rated = PEAKS[peak.name], rated_bandwidths(device) if peak.name == "memory_bandwidth" else ()
        share = (
            f"{peak.value / rated[0]:.0%} of the rated {format_figure(rated[0], 'GB/s')}. "
            if len(rated) == 1
            else ""
        )
        label = kind.label.replace("Shared", "Local") if device.api == "opencl" else kind.label
        rows.append((label, kind.show(peak.value), share + kind.meaning))
    return rows


def describe_sensors(sensors: Sensors) -> str:
    def share(now: float | None, most: float | None, unit: str) -> str:
        return "" if now is None else f"{now:,.0f}{f' of {most:,.0f}' if most else ''} {unit}"

    parts = {
        "Clock ": share(sensors.clock_mhz, sensors.max_clock_mhz, "MHz"),
        "memory ": share(sensors.memory_clock_mhz, None, "MHz"),
        "": share(sensors.celsius, None, "°C"),
        "power ": share(sensors.watts, sensors.watts_limit, "W"),
        "throttled by ": listed(sensors.throttled_by or []),
        "not ": "throttled" if sensors.throttled_by == [] else "",
    }
    return " · ".join(name + text for name, text in parts.items() if text)


def bandwidth_figure(report: PeaksReport) -> Figure:
    points = [(float(point.size), point.bandwidth) for point in report.curve]
    lines = [Line("", points)]
    if points and len(rated := rated_bandwidths(report.device)) == 1:
        lines.append(
            Line("Rated memory bandwidth", [(points[0][0], rated[0]), (points[-1][0], rated[0])], "guide")
        )
    title = f"Bandwidth against size on {report.device.title}"
    return Figure(title, Axis("Size of what is read", "bytes"), Axis("GB/s"), tuple(lines))
