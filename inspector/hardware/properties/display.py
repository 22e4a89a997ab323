"""Properties and extensions as people read them."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from inspector.hardware.properties.tables import (
    Property,
    constant_name,
    constants,
    flag_names,
    read_rows,
    table,
)
from inspector.model.device import Device, PropertyValue
from inspector.model.units import NOT_REPORTED, format_bytes

_VENDORS = {
    "amd": "AMD",
    "APPLE": "Apple",
    "arm": "Arm",
    "img": "Imagination",
    "intel": "Intel",
    "nv": "NVIDIA",
    "pocl": "PoCL",
    "qcom": "Qualcomm",
}


class PropertyRow(NamedTuple):
    group: str
    #: The API's name.
    name: str
    label: str
    #: In human units.
    text: str
    #: As the driver gives it.
    raw: str
    meaning: str

    @property
    def known(self) -> bool:
        return self.text != NOT_REPORTED

    def matches(self, search: str) -> bool:
        """Every word is somewhere in the row. Hyphens and underscores count as spaces."""
        found = _plain(" ".join(self))
        return all(_plain(word).strip() in found for word in search.split())


def _plain(text: str) -> str:
    return text.casefold().replace("_", " ").replace("-", " ")


def rows(device: Device) -> list[PropertyRow]:
    """Every property that the device has, by group. Those that we do not know come last."""
    known = table(device.api)
    unknown = [
        Property(name, "Other", None, "", "", "", name, "") for name in device.properties if name not in known
    ]
    shown = [row for row in known.values() if row.name in device.properties and row.kind != "alias"]
    return [_row(row, device) for row in shown + unknown]


def _row(row: Property, device: Device) -> PropertyRow:
    value = device.properties[row.name]
    raw = device.failures.get(row.name, "") if value is None else _raw(row, value)
    return PropertyRow(row.group, row.name, row.label, format_value(row, value), raw, row.meaning)


def text_of(device: Device, name: str) -> str | None:
    """One property in human units, or None where the device does not report it."""
    value = device.properties.get(name)
    return None if value is None else format_value(table(device.api)[name], value)


def format_value(row: Property, value: PropertyValue) -> str:
    """A snapshot can hold anything under any name, so the value's own type comes first."""
    if value is None:
        return NOT_REPORTED
    if isinstance(value, list):
        return _format_list(row, value) or "none"
    if isinstance(value, str):
        return _words(row.family, value) if row.family else " ".join(value.split()) or "none"
    if isinstance(value, float):
        return f"{value:g}"
    if row.kind == "bool" or isinstance(value, bool):
        return "yes" if value else "no"
    if row.kind == "flags":
        return format_value(row, list(flag_names(row.family, value)))
    if row.kind == "choice":
        return _words(row.family, constant_name(row.family, value))
    return _NUMBERS.get(row.kind, "{:,}".format)(value) if abs(value) < 1 << 64 else str(value)


def _format_list(row: Property, items: list[int | str]) -> str:
    if row.kind == "extents":
        return " × ".join(f"{item:,}" if isinstance(item, int) else item for item in items)
    if row.kind == "KiB-pair":
        in_bytes = row._replace(kind="bytes")
        return ", ".join(
            format_value(in_bytes, item << 10 if isinstance(item, int) else item) for item in items
        )
    if row.kind == "versions":
        return ", ".join(f"{name} {version}".strip() for name, version in map(_versioned, items))
    if row.kind == "formats":
        return _format_formats(items)
    return ", ".join(_words(row.family, str(item)) for item in items)


def _format_formats(formats: list[int | str]) -> str:
    """Orders that take the same types share one entry, which turns a hundred formats into a few lines."""
    types: dict[str, list[str]] = {}
    for item in formats:
        order, _, channel = str(item).partition(" ")
        types.setdefault(_words("channel-order", order), []).append(_words("channel-type", channel))
    orders: dict[str, list[str]] = {}
    for order, channels in types.items():
        orders.setdefault(", ".join(sorted(channels)), []).append(order)
    return "; ".join(f"{', '.join(names)}: {channels}" for channels, names in orders.items())


def _words(family: str, name: str) -> str:
    return next(
        (constant.words[0] for constant in constants().get(family, ()) if constant.name == name), name
    )


def _version(packed: int) -> str:
    patch = packed & 0xFFF
    return f"{packed >> 22}.{packed >> 12 & 0x3FF}" + (f".{patch}" if patch else "")


def _versioned(item: int | str) -> tuple[str, str]:
    name, _, packed = str(item).partition(":0x")
    try:
        return name, _version(int(packed[:8], 16))
    except ValueError:
        return name, ""


def cuda_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def _megahertz(rate: float) -> str:
    return f"{rate:,g} MHz" if rate else "unknown to the driver"


_NUMBERS: dict[str, Callable[[int], str]] = {
    "bytes": format_bytes,
    "bits": lambda bits: f"{bits:,} bits ({bits // 8:,} bytes)",
    "hex": hex,
    "mask": lambda bits: ", ".join(str(bit) for bit in range(64) if bits >> bit & 1) or "none",
    "version": _version,
    "cuda-version": cuda_version,
    "MHz": _megahertz,
    "kHz": lambda rate: _megahertz(rate / 1000),
    "ns": "{:,} ns".format,
    "pixels": "{:,} pixels".format,
    "°C": "{} °C".format,
}


def _raw(row: Property, value: PropertyValue) -> str:
    if isinstance(value, bool):
        return "CL_TRUE" if value else "CL_FALSE"
    if isinstance(value, list):
        return (" | " if row.family else ", " if row.kind == "formats" else " ").join(map(str, value))
    return hex(value) if isinstance(value, int) and row.kind in ("hex", "version") else str(value)


@cache
def _extensions() -> dict[str, tuple[str, str]]:
    listed = read_rows("properties", "extensions.txt")
    return {name: (group, meaning) for group, (names, meaning) in listed for name in names.split()}


def extension_names() -> list[str]:
    return list(_extensions())


def extension_meaning(name: str) -> str:
    """One sentence on an extension or an OpenCL C feature. An unknown one gets at least its vendor."""
    if name in _extensions():
        return _extensions()[name][1]
    vendor = _VENDORS.get(name.removeprefix("cl_").partition("_")[0])
    return f"An extension of {vendor}'s own." if vendor else ""


def extension_rows(device: Device) -> list[PropertyRow]:
    """Extensions and optional language features by topic, each with its version where that is known."""
    versions: dict[str, str] = {}
    for source in ("CL_DEVICE_EXTENSIONS_WITH_VERSION", "CL_DEVICE_OPENCL_C_FEATURES"):
        listed = device.properties.get(source)
        versions |= dict(map(_versioned, listed)) if isinstance(listed, list) else {}
    present = dict.fromkeys([*device.extensions, *(device.names("CL_DEVICE_OPENCL_C_FEATURES") or [])])
    known = _extensions()
    ordered = [name for name in known if name in present] + sorted(present.keys() - known.keys())
    return [
        PropertyRow(
            known.get(name, ["Other"])[0], name, name, versions.get(name, ""), "", extension_meaning(name)
        )
        for name in ordered
    ]
