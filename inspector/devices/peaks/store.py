"""The last peaks of each device, kept between launches. A new driver starts afresh."""

import contextlib
import zlib
from pathlib import Path

from msgspec.structs import replace

from inspector.files.documents import from_json, to_json
from inspector.files.paths import user_folder
from inspector.files.text import read_text, write_atomically
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.peaks_report import PeaksReport


def keep(report: PeaksReport, machine: str) -> None:
    """They can be measured again, so a home that cannot be written is no failure."""
    path = _file(report.device, machine)
    with contextlib.suppress(OSError, InspectorError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, to_json(report).encode())


def last_report(device: Device, machine: str) -> PeaksReport | None:
    path = _file(device, machine)
    with contextlib.suppress(OSError, InspectorError):
        return from_json(read_text(path), PeaksReport, path.name) if path.exists() else None
    return None


def with_last_peaks(device: Device, machine: str) -> Device:
    report = last_report(device, machine)
    return replace(device, peaks=report.peaks) if report else device


def _file(device: Device, machine: str) -> Path:
    """A lab's machines may share one home."""
    card = device.text("CUDA_UUID") or device.text("CL_DEVICE_UUID_KHR") or device.ordinal
    identity = machine, device.api, device.name, card, device.compute_units, device.driver_text
    return user_folder() / "peaks" / f"{zlib.crc32(ascii(identity).encode()):08x}.json"
