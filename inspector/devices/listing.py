"""Asks every driver of a machine for its devices, all at once, and numbers them."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import TypeVar

from msgspec.structs import replace

from inspector.devices.peaks.store import with_last_peaks
from inspector.hardware.nvidia_support import why_cannot_run
from inspector.hardware.recognise import with_architecture
from inspector.model.device import (
    API_NAMES,
    Api,
    Device,
    DriverProblem,
    FindTools,
    ListDevices,
    MachineProblem,
    ProbeDevice,
    Snapshot,
)
from inspector.model.driver import Driver
from inspector.model.errors import DriverFailure, InspectorError
from inspector.model.progress import CancelToken
from inspector.worker.machine import BUILD_CHANNEL, COMPILERS, Machine

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

#: A server with eight GPUs and no persistence daemon takes over ten seconds to wake them.
_LIST_SECONDS = 20.0
_PROBED = "CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE"
_IDENTITY = ("CL_PLATFORM_NAME", "CL_PLATFORM_VERSION", "CL_DEVICE_UUID_KHR", "CL_DEVICE_TOPOLOGY_AMD")


def list_devices(machine: Machine, token: CancelToken | None = None, api: Api | None = None) -> Snapshot:
    """A driver that fails becomes a problem, and the others are listed all the same."""
    drivers = [driver for driver in machine.drivers(token) if api in (None, driver.api)]
    answers = _in_parallel(lambda driver: _list_driver(machine, driver, token), drivers)
    found = [device for answer in answers if isinstance(answer, list) for device in answer]
    devices = sorted(_distinct(found), key=lambda one: (one.api != "cuda", one.embedded, one.type != "gpu"))
    problems = [answer for answer in answers if isinstance(answer, DriverProblem)]
    notes = list(dict.fromkeys(filter(None, map(why_cannot_run, devices))))
    devices = [with_last_peaks(device, machine.name) for device in devices]
    return Snapshot(machine=machine.name, devices=numbered(devices), problems=problems, notes=notes)


def numbered(devices: list[Device]) -> list[Device]:
    counts = {"cuda": 0, "opencl": 0}
    result = []
    for device in devices:
        result.append(replace(device, id=f"{device.api}:{counts[device.api]}"))
        counts[device.api] += 1
    return result


def merged(snapshots: Sequence[Snapshot]) -> Snapshot:
    """One snapshot of several machines, in which each device, problem and note names its own."""
    machines = list(dict.fromkeys(one.machine for one in snapshots))
    return Snapshot(
        machine=", ".join(machines),
        machines=machines,
        devices=[
            replace(device, machine=device.machine or one.machine)
            for one in snapshots
            for device in one.devices
        ],
        problems=[replace(problem, machine=one.machine) for one in snapshots for problem in one.problems],
        notes=[f"{one.machine}: {note}" for one in snapshots for note in one.notes],
        tools=[replace(tool, machine=one.machine) for one in snapshots for tool in one.tools],
    )


def cards_of(devices: Sequence[Device]) -> list[list[Device]]:
    """Groups the devices that are one piece of hardware, seen through different APIs.

    An NVIDIA card has one name under both. Cards of one name are alike, so any pairing does.
    """
    seen: Counter[tuple[str, str]] = Counter()
    cards: dict[tuple[str, int], list[Device]] = {}
    for device in devices:
        seen[device.api, device.name] += 1
        cards.setdefault((device.name, seen[device.api, device.name]), []).append(device)
    return list(cards.values())


def needs_probe(device: Device) -> bool:
    return device.has_driver and device.api == "opencl" and _PROBED not in device.properties


def probed(
    device: Device, machine: Machine, token: CancelToken | None = None, channel: str = BUILD_CHANNEL
) -> Device:
    """The device with its image formats and its kernel's work-group multiple, which take a context."""
    if not needs_probe(device) or not device.driver:
        return device
    request = ProbeDevice(device.ordinal)
    try:
        answer = machine.ask(device.driver, request, timeout=_time_limit(), token=token, channel=channel)
    except InspectorError as error:
        answer = replace(device, properties={_PROBED: None}, failures={_PROBED: str(error)})
    return replace(
        device, properties=answer.properties | device.properties, failures=answer.failures | device.failures
    )


def probe_all(
    snapshot: Snapshot, machine: Machine, token: CancelToken | None = None, *, nvidia: bool
) -> Snapshot:
    """NVIDIA's OpenCL contexts are CUDA contexts, so its cards are left alone unless they are asked for."""

    def probe(device: Device) -> Device:
        return device if device.compute_capability and not nvidia else probed(device, machine, token)

    return replace(snapshot, devices=_in_parallel(probe, snapshot.devices))


def with_tools(snapshot: Snapshot, machine: Machine, token: CancelToken | None = None) -> Snapshot:
    """Adds the machine's compilers and build tools. If one of them hangs, all stay unknown."""
    try:
        return replace(
            snapshot, tools=machine.ask(COMPILERS, FindTools(), timeout=_time_limit(), token=token)
        )
    except InspectorError:
        return snapshot


def remarks_on(
    snapshots: Sequence[Snapshot], failures: Mapping[str, str] | None = None
) -> list[MachineProblem]:
    """`failures` says why each of the other machines has no snapshot."""
    remarks = []
    for snapshot in snapshots:
        causes = [*map(describe_problem, snapshot.problems), *snapshot.notes]
        if causes or not snapshot.devices:
            message = " ".join(causes) or "It has no CUDA or OpenCL device."
            remarks.append(MachineProblem(snapshot.machine, message, left_out=not snapshot.devices))
    return remarks + [
        MachineProblem(name, reason, left_out=True) for name, reason in (failures or {}).items()
    ]


def describe_remark(remark: MachineProblem) -> str:
    return f"{'Left out ' if remark.left_out else ''}{remark.machine}: {remark.message}"


def describe_problem(problem: DriverProblem) -> str:
    api, _, file = problem.driver.partition(":")
    if api not in API_NAMES:  # The machine did not answer, or its file cannot be read.
        return problem.message
    name = "CUDA driver" if api == "cuda" else f"OpenCL driver {PurePath(file).name}".strip()
    return f"The {name} could not be listed. " + problem.message.replace(f"The worker for the {name}", "It")


def _time_limit() -> float:
    chosen = os.environ.get("INSPECTOR_LIST_SECONDS", "")
    return float(chosen) if chosen.isdecimal() and float(chosen) else _LIST_SECONDS


def _list_driver(machine: Machine, driver: Driver, token: CancelToken | None) -> list[Device] | DriverProblem:
    try:
        devices = machine.ask(driver.name, ListDevices(), timeout=_time_limit(), token=token)
    except InspectorError as error:
        return DriverProblem(driver.name, str(error), missing=not isinstance(error, DriverFailure))
    return [
        replace(
            with_architecture(device),
            origin="live",
            machine=machine.name,
            driver=driver.name,
            embedded=driver.embedded and device.type == "cpu",
        )
        for device in devices
    ]


def _distinct(devices: list[Device]) -> list[Device]:
    """Two ICD files can lead to one library by different paths."""
    first: dict[object, Device] = {}
    for device in devices:
        first.setdefault((device.api, device.name, device.ordinal, *map(device.text, _IDENTITY)), device)
    return list(first.values())


def _in_parallel(work: Callable[[ItemT], ResultT], items: Sequence[ItemT]) -> list[ResultT]:
    """Daemon threads, unlike a pool's, do not keep an interrupted command waiting for a hung driver."""
    results: dict[int, ResultT] = {}
    errors: list[Exception] = []

    def run(index: int) -> None:
        try:
            results[index] = work(items[index])
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=run, args=(index,), daemon=True) for index in range(len(items))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]
