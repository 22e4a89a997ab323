"""Machines for the tests of requirements and comparisons."""

from functools import cache
from pathlib import Path

from msgspec.structs import replace

from inspector.devices.importers import read_file
from inspector.files.documents import to_json
from inspector.model.device import Device, Snapshot

TESTS = Path(__file__).resolve().parent.parent
REQUIREMENTS = TESTS / "formats" / "requirements-1.toml"
HOSTILE = '=cmd|<img src=x onerror="alert(1)">[red]'
FAILED_RUN = """./deviceQuery Starting...
 CUDA Device Query (Runtime API) version (CUDART static linking)
cudaGetDeviceCount returned 35
-> CUDA driver version is insufficient for CUDA runtime version
Result = FAIL
"""
EMBEDDED = Device(
    id="opencl:9",
    api="opencl",
    name="PoCL",
    type="cpu",
    embedded=True,
    shared_per_block=1 << 20,
    extensions=["cl_khr_fp64"],
)


@cache
def h200(api="opencl"):
    name = "clinfo-h200-raw.txt" if api == "opencl" else "h200-cuda-attributes.json"
    return read_file(TESTS / "dumps" / name)[0].devices[0]


def snapshot(name, *devices, problems=()):
    return Snapshot(
        machine=name, devices=[replace(one, machine=name) for one in devices], problems=list(problems)
    )


def save(folder, *snapshots):
    folder.mkdir(exist_ok=True)
    for one in snapshots:
        (folder / f"{one.machine}.json").write_text(to_json(one))
    return folder
