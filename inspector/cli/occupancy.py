"""`inspector occupancy`: the launch verdict for figures given by hand."""

import click
from msgspec.structs import replace

from inspector.cli.options import SIZE, json_option, launch_options, machine_options
from inspector.devices.resolve import resolve_device
from inspector.fit.proposal import ProposedLaunch
from inspector.fit.verdict import judge
from inspector.model.build import Kernel
from inspector.model.launch import LaunchShape, OccupancyReport
from inspector.report.json import print_json
from inspector.report.text.console import console
from inspector.worker.machine import Machine

_COUNT = click.IntRange(0, 1 << 20)


@click.command("occupancy")
@click.option("--device", "spec", metavar="DEVICE", help="cuda:0, sm_86, gfx90a, 'GTX 750' or a saved file.")
@click.option("--registers", type=_COUNT, default=0, metavar="N", help="Registers per thread.")
@click.option("--shared", type=SIZE, default=0, help="Static shared memory per block.")
@click.option("--stack", type=SIZE, help="Stack per thread.")
@click.option("--barriers", type=_COUNT, metavar="N", help="Barriers per block, as ptxas counts them.")
@click.option("--scalar-registers", type=_COUNT, metavar="N", help="AMD's SGPRs.")
@click.option("--warp-size", type=click.IntRange(1, 128), metavar="N", help="Intel's SIMD width.")
@launch_options
@machine_options
@json_option
def command(
    spec: str | None, shape: LaunchShape, machine: Machine, as_json: bool, **figures: int | None
) -> None:
    """Calculate whether a launch fits, and its occupancy.

    Without --block, it takes a block size with the highest occupancy.
    """
    device = resolve_device(spec, machine, None if spec else "cuda")
    kernel = Kernel(name="kernel", max_block_threads=device.max_block_threads, **figures)  # type: ignore[arg-type]
    proposal = ProposedLaunch(kernel, device, shape)
    if figures["warp_size"] and proposal.vendor == "nvidia":
        raise click.UsageError(
            "--warp-size is for Intel and AMD devices: an NVIDIA warp is always 32 threads."
        )
    if shape.block is None:
        shape = replace(
            shape, block=(proposal.suggested_block or min(proposal.largest_block or 1, 256), 1, 1)
        )
    launch, findings = judge(kernel, device, shape, "")
    assert launch is not None
    if as_json:
        largest = proposal.largest_block
        print_json(
            OccupancyReport(device=device.id, launch=launch, max_block_threads=largest, findings=findings)
        )
    else:
        from inspector.report.text.findings import print_finding
        from inspector.report.text.kernels import print_calculation

        console().print(device.name, style="bold")
        print_calculation(replace(kernel, launch=launch), device, shape)
        for finding in findings:
            print_finding(finding)
    if launch.fits is False:
        raise SystemExit(1)
