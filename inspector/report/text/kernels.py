"""A kernel's gauges and launch verdict, for the terminal."""

from rich.padding import Padding
from rich.text import Text

from inspector.fit.gauges import SWEEP_COLUMNS, Gauge, advice, gauges, headline, resource_names, sweep_row
from inspector.fit.proposal import ProposedLaunch
from inspector.fit.table import side_by_side
from inspector.hardware.occupancy import occupancy
from inspector.model.assembly import Assembly
from inspector.model.build import Build, Kernel
from inspector.model.device import Device
from inspector.model.launch import LaunchShape, RegisterSweep
from inspector.report.text.console import console, printable, table

_BAR_CELLS = 10


def print_kernel(kernel: Kernel, device: Device, shape: LaunchShape | None = None) -> None:
    """`shape` is needed only where the kernel has no `launch`, for its dynamic shared memory."""
    shape = kernel.launch.shape if kernel.launch else shape or LaunchShape()
    title = Text(kernel.name, style="bold")
    if kernel.estimated or kernel.before_linking:
        title.append("  (estimated)" if kernel.estimated else "  (before linking)", style="not bold yellow")
    console().print(title)
    print_gauges(gauges(kernel, device, shape))
    print_verdict(kernel, device, shape)


def print_calculation(kernel: Kernel, device: Device, shape: LaunchShape) -> None:
    """For figures given by hand: those that were given, and what each resource would allow by itself."""
    print_gauges([gauge for gauge in gauges(kernel, device, shape) if gauge.value])
    print_verdict(kernel, device, shape)
    proposal = ProposedLaunch(kernel, device, shape)
    if proposal.architecture is None:
        console().print("  Occupancy is calculated for NVIDIA, AMD and Intel GPUs of a known architecture.")
    elif kernel.launch and kernel.launch.fits:
        allowed = table("Resource", f"{proposal.words.block.capitalize()}s that it allows")
        for resource, blocks in occupancy(proposal.architecture, proposal.demand()).allowed_by.items():
            allowed.add_row(resource_names([resource], kernel, device), f"{blocks:,}")
        console().print()
        console().print(Padding.indent(allowed, 2))
        if not kernel.registers:
            console().print("  Registers were not counted: give them with --registers.")


def print_side_by_side(builds: list[Build], devices: list[Device], shape: LaunchShape) -> None:
    """One file's builds, with a column for each device."""
    rows = table("", *(device.name for device in devices))
    for title, lines in side_by_side(builds, devices, shape):
        rows.add_row(Text(title, style="bold"))
        for label, entries in lines:
            styles = {True: "green", False: "red", None: ""}
            rows.add_row(f"  {label}", *(Text(entry.text, style=styles[entry.good]) for entry in entries))
    console().print(rows)


def print_assembly(assembly: Assembly) -> None:
    """Unwrapped and unstyled, so that it can be saved or piped."""
    print(printable(assembly.text))


def print_sweeps(sweeps: list[RegisterSweep]) -> None:
    for sweep in sweeps:
        console().print(f"\n{sweep.kernel} under register caps", style="bold")
        rows = table(*SWEEP_COLUMNS)
        for column in rows.columns:
            column.justify = "right"
        for point in sweep.points:
            rows.add_row(*sweep_row(point))
        console().print(Padding.indent(rows, 2))
        console().print(f"  {sweep.conclusion}", soft_wrap=True)


def print_gauges(shown: list[Gauge]) -> None:
    figures = [f"{gauge.text} over" if gauge.over else gauge.text for gauge in shown]
    labels_width = max((len(gauge.label) for gauge in shown), default=0)
    for gauge, text in zip(shown, figures, strict=True):
        line = Text.assemble(
            f"  {gauge.label:<{labels_width}}  ",
            _bar(gauge),
            (
                f"  {text:<{max(map(len, figures))}}",
                "red" if gauge.over else "dim" if gauge.value is None else "",
            ),
            (f"  {gauge.detail}", "dim"),
        )
        line.rstrip()
        console().print(line, soft_wrap=True)


def print_verdict(kernel: Kernel, device: Device, shape: LaunchShape) -> None:
    launch = kernel.launch
    if launch:
        style = {True: "green", False: "bold red", None: "yellow"}[launch.fits]
        console().print(Text(f"  {headline(launch, kernel, device)}.", style=style), soft_wrap=True)
    for sentence in advice(launch, kernel, device, shape):
        console().print(Text(f"  {sentence}"), soft_wrap=True)


def _bar(gauge: Gauge) -> Text:
    if gauge.fraction is None:
        return Text(" " * _BAR_CELLS)
    full, empty = "#." if console().options.ascii_only else "█░"
    filled = max(round(gauge.fraction * _BAR_CELLS), gauge.fraction > 0)
    return Text.assemble(
        (full * filled, "red" if gauge.over else "cyan"), (empty * (_BAR_CELLS - filled), "dim")
    )
