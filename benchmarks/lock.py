"""The lock of resources/include beside cuda::binary_semaphore and the serial limit. It needs an NVIDIA GPU.

    python benchmarks/lock.py [DEVICE]

The section is a plain load, add and store in a function that is not inlined. A figure is the kernel's time
over all its sections, in nanoseconds, and every launch is checked for lost updates. How far a lock is from a
multiprocessor depends on its address, and changes the time by a third, so each is a mean of eight places.
"""

import struct
import sys
from math import nan
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from inspector.demos.definitions import find_demo
from inspector.demos.runner import run_demo
from inspector.devices.resolve import resolve_device
from inspector.files.paths import resource
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.plan import Buffer, Pointer, Read, Reset, Start, Step, Value
from inspector.worker.local import LocalMachine
from inspector.worker.machine import Machine
from inspector.worker.neighbours import other_users
from inspector.worker.plans import program_for, run_plan

PLACES = 8
PLACE_STRIDE = 237
GUARDED_BYTES = 256
HEADER = "inspector_lock.cuh"


class Load(NamedTuple):
    blocks: int
    threads: int
    rounds: int
    locks: int = 1


def nanoseconds(machine: Machine, device: Device, kernel: str, load: Load) -> float:
    text = Path(__file__).with_suffix(".cu").read_text()
    program = program_for(device, "lock.cu", text, headers={HEADER: resource("include", HEADER).read_text()})
    steps: list[Step] = []
    for place in [0, *range(PLACES)]:  # the first launch is a warm-up
        arguments = [
            Pointer("all"),
            Value(struct.pack("<III", load.rounds, load.locks, place * PLACE_STRIDE)),
        ]
        if kernel == "semaphore":
            steps.append(Start("prepare_semaphores", (load.locks, 1, 1), (1, 1, 1), arguments))
        steps += [
            Start(kernel, (load.blocks, 1, 1), (load.threads, 1, 1), arguments),
            Read("all"),
            Reset("all"),
        ]
    memory = Buffer("all", GUARDED_BYTES * (load.locks + PLACES * PLACE_STRIDE))
    result = run_plan(machine, device, program, [memory], steps)
    if result.error or not result.built:
        raise InspectorError(f"{kernel} did not run: {result.error or result.log}")
    sections = load.blocks * load.threads * load.rounds
    for data in result.reads:
        if (counted := sum(memoryview(data).cast("I")[32 :: GUARDED_BYTES // 4])) != sections:
            raise InspectorError(f"{kernel} counted {counted:,} of {sections:,} sections at {load}.")
    times = result.times[1::2] if kernel == "semaphore" else result.times
    return mean(times[1:]) / sections


def with_many_locks(machine: Machine, device: Device) -> float:
    """The last point of the spin-lock demo's sweep over locks, as a ratio to the semaphore's."""
    run = run_demo(find_demo("spin-lock"), device, machine, variants=["warp-aggregated", "binary-semaphore"])
    sweep = next(each for each in run.sweeps if each.name == "locks")
    times = {series.variant: sweep.points(series)[-1][1].ns_per_op or nan for series in run.series}
    return times["warp-aggregated"] / times["binary-semaphore"]


def compare(machine: Machine, device: Device) -> bool:
    units = device.compute_units or 1
    full = Load(units, 256, 1)
    light = [(1, 1, 2000), (2, 1, 1000), (8, 1, 250), (units, 1, 40), (1, 32, 200), (1, 256, 30)]
    light += [(units, 2, 20), (units, 8, 5), (units, 32, 2)]
    many = [
        (1, 32, 1000, 32),
        (units, 32, 8, 4),
        (units, 32, 16, 32),
        (units, 32, 64, 1024),
        (units, 256, 16, 1024),
    ]
    serial = nanoseconds(machine, device, "serial", Load(1, 1, 200_000))
    print(f"{device.name}, driver {device.driver_version}. The serial limit is {serial:.1f} ns.\n")
    print("| Blocks × threads | Rounds | Locks | Semaphore | `run` | Speed-up | `run_block` | Speed-up |")
    print("|---|---|---|---|---|---|---|---|")
    slowest = 0.0
    for load in [
        *(Load(*load) for load in light),
        full,
        full._replace(rounds=4),
        *(Load(*one) for one in many),
    ]:
        kernels = ["semaphore", "general", "block_wide"] if load.locks == 1 else ["semaphore", "general"]
        peer, *ours = (nanoseconds(machine, device, kernel, load) for kernel in kernels)
        cells = "".join(f" {time:,.4g} | {peer / time:.2f}× |" for time in ours)
        if load.locks > 1:
            cells += " | |"
        print(f"| {load.blocks} × {load.threads} | {load.rounds:,} | {load.locks:,} | {peer:,.4g} |{cells}")
        slowest = max(slowest, max(ours) / peer)
        if load == full:
            speed_up, general, over_serial = peer / ours[0], ours[0] / serial, ours[1] / serial
    sparse = with_many_locks(machine, device)
    targets = [
        (f"`run` at full load has {speed_up:.1f}× the semaphore's throughput (target: 20×)", speed_up >= 20),
        (f"`run` at full load takes {general:.2f}× the serial limit (target: 1.5×)", general <= 1.5),
        (
            f"`run_block` at full load takes {over_serial:.2f}× the serial limit (target: 1.25×)",
            over_serial <= 1.25,
        ),
        (f"At worst, either takes {slowest:.2f}× the semaphore's time (target: 1.0×)", slowest <= 1.0),
        (
            f"With 1,024 locks the demo's `run` takes {sparse:.2f}× the semaphore's time (target: 1.05×)",
            sparse <= 1.05,
        ),
    ]
    print("".join(f"\n{'met' if met else 'MISSED'}: {text}" for text, met in targets))
    return all(met for _, met in targets)


def main() -> int:
    try:
        with LocalMachine() as machine:
            device = resolve_device(sys.argv[1] if sys.argv[1:] else None, machine, "cuda", live=True)
            if others := other_users(machine, device):
                print(others)
            return 0 if compare(machine, device) else 1
    except InspectorError as error:
        print(error, file=sys.stderr)
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main())
