"""The registers that we estimate for OpenCL kernels, against those that NVIDIA's driver gives them.

    python benchmarks/opencl_registers.py FILE.cl...

It needs an NVIDIA card, clang and libclc. Where the card's machine lacks the last two, run it there with
--save, and then elsewhere with --load. A file that the driver does not build as it stands is left out.
"""

import argparse
import json
import statistics
from pathlib import Path

from inspector.api.inspection import inspect
from inspector.building.opencl_ptx import estimated_kernels
from inspector.devices.listing import list_devices
from inspector.fit.estimates import register_range
from inspector.frontend.sources import load_source
from inspector.hardware import catalogue
from inspector.model.build import BuildSettings
from inspector.worker.local import LocalMachine
from inspector.worker.machine import COMPILERS
from inspector.worker.plans import program_for


def from_driver(machine: LocalMachine, files: list[str], options: list[str]) -> dict[str, object]:
    device = next(
        d for d in list_devices(machine, api="opencl").devices if (d.architecture or "")[:3] == "sm_"
    )
    builds = {
        file: inspect(load_source(file), device, machine, BuildSettings(options=options)) for file in files
    }
    return {
        "card": f"{device.name}, driver {device.driver_version}",
        "architecture": device.architecture,
        "registers": {
            file: {k.name: k.registers for k in built.kernels} for file, built in builds.items() if built.ok
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--options", default="", help="for every build, such as its -D")
    parser.add_argument("--save", type=Path, help="only ask the driver, and keep its answers here")
    parser.add_argument("--load", type=Path, help="take the driver's answers from here")
    arguments = parser.parse_args()
    options, pairs, missed = arguments.options.split(), [], 0
    with LocalMachine() as machine:
        real = (
            json.loads(arguments.load.read_text())
            if arguments.load
            else from_driver(machine, arguments.files, options)
        )
        if arguments.save:
            arguments.save.write_text(json.dumps(real))
            return
        device = catalogue.find(real["architecture"], "opencl")
        assert device
        for file, kernels in real["registers"].items():
            source = load_source(file)
            job = program_for(device, source.name, source.text, options=options, headers=source.headers)
            ours = estimated_kernels(job, device, lambda asked: machine.ask(COMPILERS, asked))
            missed += len(kernels.keys() - ours.keys())
            for name in sorted(kernels.keys() & ours.keys()):
                pairs.append((ours[name].registers or 0, kernels[name]))
                print(f"{pairs[-1][0]:4} {pairs[-1][1]:4}  {name} in {file}")
    errors = sorted(abs(ours - theirs) for ours, theirs in pairs)
    shares = sorted(abs(ours - theirs) / theirs for ours, theirs in pairs)
    inside = sum(theirs in register_range(ours) for ours, theirs in pairs)
    print(f"{len(pairs)} kernels on {real['card']}, and {missed} with no estimate")
    print(f"Exact in {errors.count(0)}, and inside the range that the launch verdict allows for in {inside}")
    for title, found, style in (("Error in registers", errors, "g"), ("As a share", shares, ".0%")):
        figures = statistics.median(found), found[len(found) * 9 // 10], found[-1]
        print(
            "{}: median {}, 90th percentile {}, worst {}".format(title, *(format(x, style) for x in figures))
        )


if __name__ == "__main__":
    main()
