"""Works out the architecture of a GPU whose driver does not state one."""

import re

from msgspec.structs import replace

from inspector.hardware.properties.tables import read_rows
from inspector.model.device import Device

_TARGETS = ("sm_", "gfx", "intel:")


def with_architecture(device: Device) -> Device:
    """The compute capability stays as it was reported, even where the name gives it away."""
    if device.api == "cuda" and device.type is None:  # A script's snapshot, with only the least fields.
        device = replace(device, type="gpu")
    if device.architecture or device.type == "cpu":
        return device
    stated = re.fullmatch(r"([0-9]{1,2})\.([0-9])", device.compute_capability or "")
    architecture = f"sm_{stated[1]}{stated[2]}" if stated else _from_chip(device) or _from_name(device)
    return replace(device, architecture=architecture)


def _from_chip(device: Device) -> str | None:
    if stated := re.search(r"\bgfx[0-9]{1,2}[0-9a-f]{2}(?![0-9a-z])", device.name):
        return stated[0]
    names = set(re.findall(r"\w+", device.name.lower()))
    if version := device.number("CL_DEVICE_IP_VERSION_INTEL"):
        names.add(f"{version >> 22}.{version >> 14 & 0xFF}")
    chips = read_rows("catalogue", "chips.txt")
    return next((architecture for _, (architecture, known) in chips if names & {*known.split()}), None)


def _from_name(device: Device) -> str | None:
    if device.type != "gpu":
        return None
    from inspector.hardware.cards import cards_in  # Most listings never need it.

    found = cards_in(device.title[:200])
    return next((card.architecture for card in found if card.architecture.startswith(_TARGETS)), None)
