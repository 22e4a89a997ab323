"""Asks a platform or a device for every row of the property table that applies to it."""

import struct
import uuid
from collections.abc import Callable, Iterable

from inspector.backends.opencl_loader import Query, QueryFailed
from inspector.hardware.properties.assemble import Properties
from inspector.hardware.properties.tables import Property, constant_name, flag_names, table, version_in
from inspector.model.device import PropertyValue


class PropertyQueries:
    def __init__(self) -> None:
        self.properties: Properties = {}
        self.failures: dict[str, str] = {}

    def record(self, name: str, ask: Callable[[], PropertyValue]) -> None:
        """A query that fails spoils only its own row."""
        try:
            self.properties[name] = ask()
        except (QueryFailed, struct.error, ValueError) as error:
            self.properties[name] = None
            self.failures[name] = str(error)

    def ask_platform(self, query: Query) -> None:
        self._ask(query, "CL_PLATFORM_", lambda row: row.group == "Platform")

    def ask_device(self, query: Query) -> None:
        self._ask(query, "CL_DEVICE_", lambda row: row.group != "Platform")

    def _ask(self, query: Query, prefix: str, belongs: Callable[[Property], bool]) -> None:
        rows = [row for row in table("opencl").values() if row.query and belongs(row)]
        self._ask_rows(query, (row for row in rows if not row.when))
        version = version_in(self.properties[prefix + "VERSION"]) or (1, 0)
        traits = set(str(self.properties[prefix + "EXTENSIONS"]).split())
        if "CL_DEVICE_TYPE_GPU" in str(self.properties.get("CL_DEVICE_TYPE")):
            traits.add("gpu")
        self._ask_rows(query, (row for row in rows if row.when and _applies(row.when, version, traits)))

    def _ask_rows(self, query: Query, rows: Iterable[Property]) -> None:
        for row in rows:
            self.record(row.name, lambda row=row: self._value(query, row))  # type: ignore[misc]

    def _value(self, query: Query, row: Property) -> PropertyValue:
        assert row.query
        if row.kind == "handles":
            # AMD's driver cannot say how long this list is, and expects the count to have been asked for.
            count = self.properties.get("CL_DEVICE_NUM_P2P_DEVICES_AMD")
            data = query(row.query, 8 * min(count, 256)) if isinstance(count, int) and count else b""
            return [hex(handle) for handle in _array("Q", data)]
        size, decode = _LAYOUTS.get(row.kind, (8, lambda data, _: _number(data)))
        return decode(query(row.query, size), row.family)


def _applies(when: str, version: tuple[int, int], traits: set[str]) -> bool:
    def holds(condition: str) -> bool:
        least = version_in(condition)
        return (version >= least) != condition.startswith("<") if least else condition in traits

    return all(any(map(holds, term.split("/"))) for term in when.split())


def _number(data: bytes) -> int:
    """The buffer starts as zeros, so this reads a 32-bit answer and a 64-bit one alike."""
    return int.from_bytes(data[:8], "little")


def _array(code: str, data: bytes) -> list[int]:
    return [item for (item,) in struct.iter_unpack(code, data)]


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")


def _versions(data: bytes) -> list[int | str]:
    return [f"{_text(name)}:{version:#x}" for version, name in struct.iter_unpack("I64s", data)]


def _queue_families(data: bytes) -> list[int | str]:
    return [f"{_text(name)}:{count}" for _, _, count, name in struct.iter_unpack("QQI64s4x", data)]


def _pci(domain: int, bus: int, device: int, function: int) -> str:
    return f"PCI-E, {domain:04x}:{bus:02x}:{device:02x}.{function}"


def _amd_topology(data: bytes) -> str:
    kind, bus, device, function = struct.unpack("I17xBBB", data)
    return _pci(0, bus, device, function) if kind == 1 else ""


#: The answer's size, where that is fixed, and how to read it given its family of constants.
_LAYOUTS: dict[str, tuple[int | None, Callable[[bytes, str], PropertyValue]]] = {
    "text": (None, lambda data, _: _text(data)),
    "bool": (4, lambda data, _: bool(_number(data))),
    "flags": (8, lambda data, family: [*flag_names(family, _number(data))]),
    "choice": (4, lambda data, family: constant_name(family, _number(data))),
    "list": (None, lambda data, family: [constant_name(family, item) for item in _array("I", data)]),
    "wide-list": (None, lambda data, family: [constant_name(family, item) for item in _array("Q", data)]),
    "ints": (None, lambda data, _: [*_array("i", data)]),
    "sizes": (None, lambda data, _: [*_array("N", data)]),
    "extents": (None, lambda data, _: [*_array("N", data)]),
    "KiB-pair": (16, lambda data, _: [*_array("Q", data)]),
    "versions": (None, lambda data, _: _versions(data)),
    "queue-families": (None, lambda data, _: _queue_families(data)),
    "uuid": (16, lambda data, _: str(uuid.UUID(bytes=data))),
    "luid": (8, lambda data, _: f"{data[:2].hex()}-{data[2:].hex()}"),
    "pci": (16, lambda data, _: _pci(*struct.unpack("4I", data))),
    "pci-amd": (24, lambda data, _: _amd_topology(data)),
}
