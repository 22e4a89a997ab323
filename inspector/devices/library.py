"""Imported devices, kept between launches.

Each is a snapshot file of its own, named for its content. Two instances therefore never write over each
other's imports, importing twice keeps one copy, and a damaged file loses one device.
"""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from inspector.files.documents import from_json, to_json
from inspector.files.paths import user_folder
from inspector.files.text import read_text, write_atomically
from inspector.model.device import Device, Snapshot
from inspector.model.errors import InspectorError

ID = re.compile(r"imported:([0-9a-f]{8})")


def load() -> list[Device]:
    """Sorts them by machine and name.

    A file that cannot be read is left alone, for a newer version may have made it.
    """
    found = []
    with contextlib.suppress(OSError):
        for path in _folder().glob("*.json"):
            with contextlib.suppress(InspectorError):
                devices = from_json(read_text(path), Snapshot, path.name).devices
                found += [_kept(device, path.stem) for device in devices[:1]]
    return sorted(
        (one for one in found if ID.fullmatch(one.id)), key=lambda one: (one.machine or "", one.name, one.id)
    )


def add(devices: Iterable[Device]) -> list[Device]:
    """Stores the devices, and returns them as `load` will."""
    kept = [_kept(device, _digest(device)) for device in devices]
    try:
        _folder().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InspectorError(f"Cannot keep imported devices in {_folder()}: {error.strerror}.") from error
    for device in kept:
        write_atomically(
            _file(device), to_json(Snapshot(machine=device.machine or "", devices=[device])).encode()
        )
    return kept


def remove(device: Device) -> None:
    try:
        _file(device).unlink(missing_ok=True)
    except OSError as error:
        raise InspectorError(f"Cannot remove {_file(device)}: {error.strerror}.") from error


def _folder() -> Path:
    return user_folder() / "devices"


def _file(device: Device) -> Path:
    if not (found := ID.fullmatch(device.id)):
        raise InspectorError(f"{device.title} is not an imported device.")
    return _folder() / f"{found[1]}.json"


def _kept(device: Device, digest: str) -> Device:
    return replace(device, id=f"imported:{digest}", origin="imported", driver=None)


def _digest(device: Device) -> str:
    import hashlib

    if already := ID.fullmatch(device.id):
        return already[1]
    # A device that was never measured has the name that it had in files with no such field.
    fields = {name: value for name, value in msgspec.to_builtins(device).items() if name != "peaks" or value}
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()[:8]
