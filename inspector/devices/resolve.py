"""Turns what a user calls a device into the device."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from inspector.devices.listing import describe_problem, describe_remark, list_devices, remarks_on
from inspector.hardware.cards import key_of
from inspector.model.device import API_NAMES, Api, Device, Snapshot
from inspector.model.errors import DriverFailure, InspectorError
from inspector.model.progress import CancelToken
from inspector.model.units import counted
from inspector.worker.machine import Machine

_LIVE = re.compile(r"(cuda|opencl)(?::([0-9]{1,9})|:(\S.*))?", re.IGNORECASE)
_INDEXED = re.compile(r"(.+):([0-9]{1,9})", re.DOTALL)
_FORMS = (
    'Name a live device (cuda:0, opencl:0), an architecture (sm_86, gfx90a, intel:tgllp), a card ("GTX 280") '
    "or a saved file (FILE, FILE:1). `inspector devices` and `inspector devices --catalogue` list them."
)


def resolve_device(
    spec: str | None,
    machine: Machine,
    api: Api | None = None,
    *,
    live: bool = False,
    token: CancelToken | None = None,
) -> Device:
    """`api` is the language at hand: it picks the default, and among devices that fit the name equally."""
    if spec is None:
        return _default(list_devices(machine, token, api), api, live)
    if live_form := _LIVE.fullmatch(spec.strip()):
        named: Api = "cuda" if live_form[1].lower() == "cuda" else "opencl"
        snapshot = list_devices(machine, token, named)
        if not live_form[3]:
            return _by_number(snapshot, named, int(live_form[2] or 0))
        if device := by_name(live_form[3], snapshot.devices):
            return device
        _refuse_after_failure(snapshot, f"So {spec} was not found.")
        raise InspectorError(f"There is no {spec[:100]}. {_present(snapshot, API_NAMES[named])}")
    saved = _saved(spec, api)
    if saved and not live and not _may_be_present(saved, spec, machine):
        return saved
    snapshot = list_devices(machine, token)
    if device := by_name(spec, snapshot.devices, api):
        return device
    if saved and not live:
        return saved
    if saved:
        source = "from the catalogue" if saved.origin == "catalogue" else "a saved device"
        raise InspectorError(
            f"{saved.title} is {source}, and this needs one that is present. {_present(snapshot)}"
        )
    raise _unknown(spec, snapshot)


def _may_be_present(saved: Device, spec: str, machine: Machine) -> bool:
    """An import must not take a name, or a word such as "cpu", from a device of this machine."""
    by_its_name = saved.origin == "imported" and saved.id not in (spec, spec.strip().casefold())
    return by_its_name and (saved.machine == machine.name or saved.type == "cpu")


def _default(snapshot: Snapshot, api: Api | None, live: bool) -> Device:
    from inspector.hardware import catalogue

    if snapshot.devices:
        _warn_of_problems(snapshot, snapshot.devices[0])
        return snapshot.devices[0]
    if api == "cuda" and not live and (stand_in := catalogue.find(catalogue.DEFAULT_CUDA_ARCHITECTURE)):
        _warn_of_problems(snapshot, stand_in)
        return stand_in
    _refuse_after_failure(snapshot, "There is no device to use.")
    kind = API_NAMES[api] if api else "CUDA or OpenCL"
    raise InspectorError(f"{snapshot.machine} has no {kind} device. `inspector doctor` says what to install.")


def _by_number(snapshot: Snapshot, api: Api, number: int) -> Device:
    working = " or ".join(f'"{api}:{device.name}"' for device in snapshot.devices)
    advice = f" To use a device that did answer, give its name: {working}." if working else ""
    _refuse_after_failure(snapshot, f"So {api}:{number} may not be the device that it usually is.{advice}")
    if number >= len(snapshot.devices):
        missing = "".join(f" {describe_problem(problem)}" for problem in snapshot.problems)
        raise InspectorError(f"There is no {api}:{number}. {_present(snapshot, API_NAMES[api])}{missing}")
    _warn_of_problems(snapshot, snapshot.devices[number])
    return snapshot.devices[number]


def _refuse_after_failure(snapshot: Snapshot, consequence: str) -> None:
    if failed := [describe_problem(problem) for problem in snapshot.problems if not problem.missing]:
        raise DriverFailure("\n".join([*failed, consequence, "`inspector doctor` says what to do."]))


def _warn_of_problems(snapshot: Snapshot, chosen: Device) -> None:
    for problem in snapshot.problems:
        _warn(f"{describe_problem(problem)} Using {chosen.title!r}.")


def _warn(message: str) -> None:
    import logging

    # With no handler set up, this goes to standard error as it is.
    logging.getLogger(__name__).warning("%s", re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", message))


def _present(snapshot: Snapshot, kind: str = "CUDA or OpenCL") -> str:
    if not snapshot.devices:
        return f"{snapshot.machine} has no {kind} device: `inspector doctor` says why."
    return f"{snapshot.machine} has " + ", ".join(f"{one.id} ({one.title})" for one in snapshot.devices) + "."


def _saved(spec: str, api: Api | None) -> Device | None:
    from inspector.devices import library
    from inspector.hardware import catalogue

    # A program called a100 in the current folder must not hide the card. ./a100 names the file.
    plain = not re.search(r"[/\\]|\.[A-Za-z]", spec)
    if plain and (device := catalogue.find(spec, api)):
        return device
    device = _from_file(spec, api) or by_name(spec, library.load(), api)
    return device and catalogue.for_language(device, api)


def _from_file(spec: str, api: Api | None) -> Device | None:
    from inspector.devices.importers import devices_of, read_file

    indexed = None if os.path.lexists(spec) else _INDEXED.fullmatch(spec)
    name = indexed[1] if indexed else spec
    if not os.path.lexists(name):
        return None
    if Path(name).is_dir():
        raise InspectorError(
            f"{name} is a folder. Name a file in it, or give `check` or `compare` --from {name}."
        )
    snapshots = read_file(Path(name))
    devices = devices_of(snapshots, name)
    for remark in remarks_on(snapshots):
        _warn(describe_remark(remark))
    if not indexed:
        return replace(next((device for device in devices if device.api == api), devices[0]), id=spec)
    if int(indexed[2]) >= len(devices):
        choices = ", ".join(f"{name}:{index} ({one.title})" for index, one in enumerate(devices[:20]))
        raise InspectorError(f"{name} holds {counted(len(devices), 'device')}, counted from 0: {choices}.")
    return replace(devices[int(indexed[2])], id=spec)


def by_name(spec: str, devices: list[Device], api: Api | None = None) -> Device | None:
    """An id or a whole name, or else words that pick out one device: "lab-07 750", "pocl", "cpu"."""
    wanted = spec.strip().casefold()
    parts = set(key_of(spec)) or set(wanted.split())
    exact = [one for one in devices if wanted in (one.id, one.name.casefold(), one.title.casefold())]
    matching = exact or [device for device in devices if parts and parts <= _words(device)]
    matching = [device for device in matching if device.api == api] or matching
    if len({(device.name, device.machine) for device in matching}) > 1:
        choices = ", ".join(f"{one.id} ({one.title} in {one.machine})" for one in matching[:10])
        raise InspectorError(f"{spec!r} fits several devices: {choices}.")
    return matching[0] if matching else None


def _words(device: Device) -> set[str]:
    described = f"{device.title} {device.machine or ''} {device.type or ''}"
    embedded = {"embedded", "pocl"} if device.embedded else set()
    return {*key_of(described), *re.findall(r"\w+", described.casefold()), *embedded}


def _unknown(spec: str, snapshot: Snapshot) -> InspectorError:
    import difflib

    from inspector.devices import library
    from inspector.hardware import catalogue

    if re.search(r"[/\\]|\.[A-Za-z]{2,4}(:\d+)?$", spec):
        return InspectorError(f"There is no file {spec}.")
    own = [name for device in [*snapshot.devices, *library.load()] for name in (device.id, device.name)]
    known = {_compact(name): name for name in [*catalogue.names(), *own]}
    wanted = _compact(spec[:100])
    close = difflib.get_close_matches(wanted, known, n=3, cutoff=0.7)
    close = close or [name for name in known if len(wanted) > 2 and wanted in name][:5]
    hint = f"Did you mean {' or '.join(repr(known[name]) for name in close)}? " if close else ""
    failed = "".join(f"\n{describe_problem(problem)}" for problem in snapshot.problems)
    return InspectorError(f"No device is called {spec[:100]!r}. {hint}{_FORMS}{failed}")


def _compact(name: str) -> str:
    return re.sub(r"nvidia|geforce|radeon|graphics|[^a-z0-9]", "", name.lower())
