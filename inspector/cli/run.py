"""`inspector run`: measures demos on a device."""

from pathlib import Path

import click

from inspector.cli.options import json_option, machine_options
from inspector.cli.plot import OUTPUT, check_output, write_output
from inspector.cli.progress import progress
from inspector.demos.chart import ChartOptions
from inspector.demos.definitions import LOCK_DEMO, Demo, all_demos, closest_name, find_demo
from inspector.demos.results import MAX_RUNS, results_of
from inspector.demos.runner import run_demo
from inspector.devices.listing import list_devices
from inspector.devices.resolve import resolve_device
from inspector.hardware.catalogue import DEFAULT_CUDA_ARCHITECTURE
from inspector.model.device import API_NAMES, Api, Device
from inspector.model.errors import DriverFailure
from inspector.model.measurement import Run
from inspector.model.simulation import MAX_SCHEDULES, Schedules
from inspector.model.source import Source
from inspector.report.json import print_json
from inspector.report.text.console import fail, warn
from inspector.report.text.runs import print_runs
from inspector.worker.machine import Machine


@click.command()
@click.argument("names", metavar="DEMO...", nargs=-1)
@click.option(
    "--device",
    "devices",
    metavar="DEVICE",
    multiple=True,
    help="A live device, or any card, which is simulated. Repeat to compare.",
)
@click.option("--simulate", is_flag=True, help="Use the simulator, even for a live device.")
@click.option(
    "--language",
    type=click.Choice(["cuda", "opencl"], case_sensitive=False),
    help="Which kernels to run on an NVIDIA card. CUDA is the default.",
)
@click.option("--no-check", is_flag=True, help="Leave the simulator's verdicts out of a live run.")
@click.option("--seed", type=click.IntRange(0, 1 << 62), metavar="N", help="Begin with this random schedule.")
@click.option(
    "--schedules", type=click.IntRange(1, MAX_SCHEDULES), metavar="N", help="How many schedules to try."
)
@click.option("--quick", is_flag=True, help="Fewer points and repeats: under 5 s a demo.")
@click.option("--lock", "lock_path", metavar="FILE", help="Put your own lock through spin-lock too.")
@click.option("--variant", "variants", metavar="NAME", multiple=True, help="Run only these variants.")
@click.option("--repeats", type=click.IntRange(1, 1000), help="Timed launches for each point.")
@click.option("--plot", "outputs", type=OUTPUT, multiple=True, help="Write a .png, .svg, .csv or .json too.")
@json_option
@machine_options
def command(
    names: tuple[str, ...],
    devices: tuple[str, ...],
    simulate: bool,
    language: Api | None,
    no_check: bool,
    seed: int | None,
    schedules: int | None,
    quick: bool,
    lock_path: str | None,
    variants: tuple[str, ...],
    repeats: int | None,
    outputs: tuple[Path, ...],
    as_json: bool,
    machine: Machine,
) -> None:
    """Measure what locks and atomics cost on a device, and check every launch.

    `inspector demos` lists the demos, and `all` runs them all. The JSON is the result format. A card that is
    not present is simulated, and has verdicts and counts in place of times.

    \b
    A --lock file is CUDA or OpenCL, with two functions on a word that starts at zero:
      __device__ void acquire(int *lock)      void acquire(volatile __global int *lock)
      __device__ void release(int *lock)      void release(volatile __global int *lock)
    They may also be called lock and unlock, take a struct, or be its methods.
    """
    demos = _demos(names, lock_path is not None)
    chosen = _variants_by_demo(demos, variants)
    for output in outputs:
        check_output(output)
    if len(demos) * len(devices) > MAX_RUNS and any(output.suffix.lower() == ".json" for output in outputs):
        raise click.UsageError(
            f"{len(demos)} demos on {len(devices)} devices make {len(demos) * len(devices)} runs, "
            f"and a result file holds {MAX_RUNS}. Name fewer devices at a time."
        )
    lock = _read_lock(lock_path) if lock_path is not None else None
    runs: list[Run] = []

    def say_who_else(run: Run) -> None:
        if run.shared_with and not run.series and not any(one.shared_with == run.shared_with for one in runs):
            warn(run.shared_with)

    with progress() as token:
        for device in [_device(spec, machine, language, lock) for spec in devices or [None]]:
            for demo in demos:
                run = run_demo(
                    demo,
                    device,
                    machine,
                    quick=quick,
                    repeats=repeats,
                    variants=chosen[demo.name],
                    lock=lock if demo.name == LOCK_DEMO else None,
                    simulate=simulate,
                    check=not no_check,
                    schedules=Schedules(seed=seed, count=schedules),
                    token=token,
                    on_update=say_who_else,
                )
                runs.append(run)
    _report(runs, outputs, as_json)


def _device(spec: str | None, machine: Machine, language: Api | None, lock: Source | None) -> Device:
    """With no live device for the language, a card stands in, as it does for a build."""
    api = language or (lock.api if lock else None)
    if spec is None and api != "cuda":
        present = list_devices(machine, api=api)
        if not present.devices and all(problem.missing for problem in present.problems):
            spec = DEFAULT_CUDA_ARCHITECTURE
    device = resolve_device(spec, machine, api)
    if language and device.api != language:
        raise click.UsageError(f"{device.id} ({device.title}) does not run {API_NAMES[language]}.")
    return device


def _report(runs: list[Run], outputs: tuple[Path, ...], as_json: bool) -> None:
    results = results_of(runs)
    if as_json:
        print_json(results)
    else:
        print_runs(runs)
    for output in outputs:
        write_output([results], output, ChartOptions())
    if errors := [f"{run.demo}: {run.error}" for run in runs if run.error]:
        fail("\n".join(errors))
        raise SystemExit(DriverFailure.exit_code)
    if any(series.falls_short for run in runs for series in run.series):
        raise SystemExit(1)


def _demos(names: tuple[str, ...], has_lock: bool) -> list[Demo]:
    if not names and not has_lock:
        raise click.UsageError(f"Name a demo: {', '.join(demo.name for demo in all_demos())}, or all.")
    demos = all_demos() if "all" in names else [find_demo(name) for name in names or [LOCK_DEMO]]
    if has_lock and not any(demo.name == LOCK_DEMO for demo in demos):
        raise click.UsageError(f"--lock goes with the demo {LOCK_DEMO}.")
    return list({demo.name: demo for demo in demos}.values())


def _variants_by_demo(demos: list[Demo], typed: tuple[str, ...]) -> dict[str, list[str]]:
    """A demo that has none of the named variants runs all of its own."""
    known = list(dict.fromkeys(variant.name for demo in demos for variant in demo.variants))
    wanted = {closest_name(name, known, "variant") for name in typed}
    return {demo.name: [one.name for one in demo.variants if one.name in wanted] for demo in demos}


def _read_lock(path: str) -> Source:
    from inspector.demos.own_lock import load_lock, read_lock

    source = load_lock(path)
    read_lock(source)  # What is wrong with the file matters more than which devices there are.
    return source
