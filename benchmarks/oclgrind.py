"""The simulator's verdicts on Oclgrind's own tests of races, addresses, uninitialised values and copies.

    git clone https://github.com/jrprice/Oclgrind
    python benchmarks/oclgrind.py Oclgrind/tests/kernels

A test agrees where both find nothing, or where we find a fault of a kind that Oclgrind expects. A note counts
as nothing. docs/opencl.md explains the differences.
"""

import argparse
import re
from pathlib import Path

import numpy as np

from inspector.frontend.sources import load_source
from inspector.hardware import catalogue
from inspector.launching.arguments import Given
from inspector.launching.launcher import launch
from inspector.launching.parameters import Parameter
from inspector.launching.prepared import choose_kernel, prepare
from inspector.launching.values import leaves_of
from inspector.model.build import BuildSettings
from inspector.model.launch import LaunchShape
from inspector.worker.local import LocalMachine

FOLDERS = "data-race atomics memcheck alignment uninitialized async_copy wait_event barrier"
#: Our code for each of Oclgrind's messages.
CODES = {
    "data race": "data-race",
    "not aligned": "misaligned",
    "Invalid (?:read|write)|exceeds static": "out-of-bounds",
    "Uninitialized": "uninitialised-read",
    "divergence": "divergent-barrier",
    "without waiting": "unwaited-copy",
    "Invalid wait": "an invalid event",
}
_TYPES = {"char": "i1", "int": "i4", "float": "f4"}


def argument(parameter: Parameter, header: str, values: str) -> Given:
    """From a test's description of one: `<size=16 fill=0 dump>`, and the values that may follow it."""
    settings = {key: value for word in header.split() for key, _, value in [word.partition("=")]}
    if "null" in settings or parameter.kind == "local":
        return settings.get("size", "null")
    assert parameter.dtype is not None
    members = [leaf.dtype for _, leaf in leaves_of(np.zeros(1, parameter.dtype))]
    dtype = np.dtype(next((_TYPES[key] for key in settings if key in _TYPES), members[0]))
    count = int(settings["size"]) // dtype.itemsize
    if "range" in settings:
        first, step, _ = map(float, settings["range"].split(":"))
        numbers = first + step * np.arange(count)
    else:
        numbers = np.array(
            [int(each, 0) for each in values.split()] or [float(settings.get("fill", 0))] * count
        )
    items = np.frombuffer(numbers.astype(dtype).tobytes(), parameter.dtype)
    if parameter.kind == "value":
        return ",".join(str(leaf.item()) for _, leaf in leaves_of(items))
    return items


def verdict(test: Path, machine: LocalMachine) -> set[str]:
    head, *described = re.split(r"<([^>]*)>", re.sub(r"#.*", "", test.read_text()))
    file, name, *sizes = head.split()
    device = catalogue.find("gfx1030")
    assert device
    prepared = prepare(load_source(str(test.with_name(file))), device, machine, BuildSettings())
    kernel = choose_kernel(prepared, name)
    described_each = zip(prepared.parameters(kernel), described[::2], described[1::2], strict=True)
    given = {parameter.name: argument(parameter, *rest) for parameter, *rest in described_each}
    x, y, z, *block = map(int, sizes)
    shape = LaunchShape(
        grid=(x // block[0], y // block[1], z // block[2]), block=(block[0], block[1], block[2])
    )
    findings = launch(prepared, kernel, shape, given, machine).report.findings
    return {each.code for each in findings if each.observed and each.severity != "note"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", type=Path, help="Oclgrind's tests/kernels")
    root = parser.parse_args().kernels
    tests, agreeing = (
        [test for folder in FOLDERS.split() for test in sorted((root / folder).glob("*.sim"))],
        0,
    )
    with LocalMachine() as machine:
        for test in tests:
            errors = "\n".join(re.findall("^ERROR.*", test.with_suffix(".ref").read_text(), re.MULTILINE))
            theirs = {code for message, code in CODES.items() if re.search(message, errors)}
            ours = verdict(test, machine)
            agrees = bool(ours & theirs) or not (ours or errors)
            agreeing += agrees
            if ours != theirs:
                print(
                    "overlaps" if agrees else "DIFFERS",
                    f"{test.stem}: {sorted(theirs)}, and we {sorted(ours)}",
                )
    print(f"{agreeing} of {len(tests)} tests agree")


if __name__ == "__main__":
    main()
