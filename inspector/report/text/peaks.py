"""A device's peaks, for the terminal."""

from rich.text import Text

from inspector.model.peaks_report import PeaksReport
from inspector.report.peaks import describe_sensors, peak_rows
from inspector.report.text.console import console, table


def print_peaks(report: PeaksReport) -> None:
    say, rows = console().print, table("", "", "")
    rows.columns[1].justify = "right"
    for label, figure, meaning in peak_rows(report.device):
        rows.add_row(label, figure, Text(meaning, "dim"))
    say(f"{report.device.title} ({report.device.id})", style="bold")
    say(rows)
    if report.sensors and (sensors := describe_sensors(report.sensors)):
        say(f"\n{sensors}", soft_wrap=True)
    for caution in report.cautions:
        say(caution, style="yellow", soft_wrap=True)
