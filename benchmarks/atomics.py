"""Times the atomics matrix on each live device, and a check and a comparison of 200 snapshots.

The matrix stands beside the plain way, a program for each cell, which is timed on a sample and scaled up. The
snapshots stand beside a process that only parses their JSON. The aims: 10 s on a GPU, and 30 s on PoCL.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from inspector.devices.atomics.prove import prove
from inspector.devices.atomics.wording import summary_of
from inspector.devices.listing import list_devices
from inspector.files.documents import to_json
from inspector.model.device import Device, Snapshot
from inspector.worker.local import LocalMachine

SAMPLE = 8
SNAPSHOTS = 200
PARSE = "import json, pathlib, sys; [json.loads(p.read_bytes()) for p in pathlib.Path(sys.argv[1]).iterdir()]"


def time_matrix(device: Device) -> None:
    with LocalMachine() as machine:
        start = time.perf_counter()
        cells = prove(device, machine)
        together = time.perf_counter() - start
        working = [replace(cell, status="untested") for cell in cells if cell.status == "works"]
        start = time.perf_counter()
        for cell in random.Random(0).sample(working, SAMPLE):
            prove(device, machine, [cell])
        apart = (time.perf_counter() - start) / SAMPLE * len(working)
    print(f"{device.id} {device.name}: {len(cells):,} cells in {together:.1f} s, workers' start included")
    print(f"  a program for each working cell: about {apart:.0f} s, {apart / together:.0f}× as long")
    print(f"  {summary_of(cells)}")
    for detail in {cell.detail for cell in cells if cell.broken}:
        print(f"  {detail}")


def time_lab(snapshot: Snapshot) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(SNAPSHOTS):
            name = f"lab{number:03}"
            devices = [
                replace(device, machine=name, embedded=False, driver_version=f"{500 + number % 3}.1")
                for device in snapshot.devices
            ]
            Path(folder, f"{name}.json").write_text(to_json(replace(snapshot, machine=name, devices=devices)))
        requirements = ["--require", "shared_per_block>=16KiB", "--require", "atomic(add, uint64)"]
        peer = seconds(["-c", PARSE, folder])
        for command, rest in (("check", requirements), ("compare", [])):
            taken = seconds(["-m", "inspector", command, "--from", folder, *rest])
            print(f"{command} --from, {SNAPSHOTS} snapshots: {taken:.2f} s, {taken / peer:.1f}× parsing them")


def seconds(arguments: list[str]) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
        times.append(time.perf_counter() - start)
        if done.returncode > 1:
            sys.exit(done.stderr)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus-only", action="store_true")
    gpus_only = parser.parse_args().gpus_only
    os.environ["POCL_KERNEL_CACHE"] = "0"  # as on a first run
    with LocalMachine() as machine:
        snapshot = list_devices(machine)
    for device in snapshot.devices:
        if device.type == "gpu" or not gpus_only:
            time_matrix(device)
    if not gpus_only:
        time_lab(snapshot)


if __name__ == "__main__":
    main()
