"""`inspector peaks`: the most that a live device can do."""

from pathlib import Path

import click

from inspector.cli.figures import check_plot, plot_option, write_plot
from inspector.cli.options import json_option, machine_options
from inspector.cli.progress import progress
from inspector.devices.peaks.measure import measure_peaks
from inspector.devices.resolve import resolve_device
from inspector.report.json import print_json
from inspector.report.peaks import bandwidth_figure
from inspector.report.text.peaks import print_peaks
from inspector.worker.machine import Machine


@click.command("peaks")
@click.option("--device", "spec", metavar="DEVICE", help="A live device: cuda:0 or opencl:0.")
@plot_option
@machine_options
@json_option
def command(spec: str | None, plot: Path | None, machine: Machine, as_json: bool) -> None:
    """Measure a device's bandwidths, arithmetic and atomic rates, and launch latency.

    The figures are kept, and go into later snapshots and comparisons. --plot draws bandwidth against size.
    """
    if plot:
        check_plot(plot)
    with progress() as token:
        report = measure_peaks(resolve_device(spec, machine, live=True, token=token), machine, token)
    print_json(report) if as_json else print_peaks(report)
    if plot:
        write_plot(bandwidth_figure(report), plot)
