"""Reads the text that clinfo prints, plain or raw, and that of AMD's clinfo and NVIDIA's oclDeviceQuery.

It goes by labels alone, because pasting often loses the indentation and the columns.
"""

import re
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from inspector.devices.importers import clinfo_values as values
from inspector.devices.importers.clinfo_values import words_of
from inspector.hardware.properties.assemble import Properties, opencl_device
from inspector.hardware.properties.tables import Property, read_rows, table
from inspector.model.device import Device, PropertyValue

_RAW = re.compile(
    r"(?:\[[^\]]{1,60}\]\s*)?(CL_(?:DEVICE|DRIVER|PLATFORM|KERNEL)_\w{1,80}|#[A-Z]+)(?::|\s|$)\s*(.*)"
)
_BRIEF = re.compile(r"(?:[`+|]-- )?(Platform|Device) #[0-9]{1,4}: (.+)")
_GAP = re.compile(r":(?:\s+|$)|\s{2,}|\t")
_MOST_LABEL_WORDS = 9
_LONGEST_LIST = 1000
#: Each tool begins a device with one of these, so a repeated one starts the next device.
_FIRST = ("CL_DEVICE_NAME", "CL_DEVICE_TYPE")
#: What follows these names platforms again, or devices that are not in the machine.
_ENDINGS = re.compile(
    r"NULL platform behavior|ICD loader properties|Number of offline devices|\S* *#OFFDEVICES"
)
_SIGN = re.compile(r"Device (?:Name|Type|#)|CL_DEVICE_")
# oclDeviceQuery's spellings.
_RENAMED = {
    "CL_DEVICE_COMPUTE_CAPABILITY_NV": "Compute Capability (NV)",
}


def read(lines: list[str]) -> list[Device]:
    if not any(map(_SIGN.search, lines)):
        return []
    reader = _ClinfoReader()
    for line in lines:
        if line:
            reader.read(line)
    return reader.listing.devices()


class DeviceCollector:
    """Gathers properties into platforms and devices. The tools list all platforms, then name each again."""

    def __init__(self) -> None:
        self._platforms: list[Properties] = []
        self._platform: Properties = {}
        self._devices: list[tuple[Properties, Properties, dict[str, str]]] = []
        self._failures: dict[str, str] = {}
        self.device: Properties | None = None

    def begin_devices(self, platform: int | None = None) -> None:
        """The devices that follow belong to the platform with this index, or else to the one just named."""
        self.device = None
        if platform is not None:
            self._platform = self._platforms[platform] if platform < len(self._platforms) else {}
        elif self._platform.keys() == {"CL_PLATFORM_NAME"}:
            name = self._platform["CL_PLATFORM_NAME"]
            self._platform = next((one for one in self._platforms if one.get("CL_PLATFORM_NAME") == name), {})
            # Two platforms can have one name.
            self._platforms = [one for one in self._platforms if one is not self._platform and len(one) > 1]

    def begin_run(self) -> None:
        self._platforms, self._platform, self.device = [], {}, None

    def add(self, name: str, value: PropertyValue, failure: str | None = None) -> None:
        if name.startswith("CL_PLATFORM_"):
            if name in self._platform or not self._platform:
                self._platform = {}
                self._platforms.append(self._platform)
            self._platform[name] = value
            if failure:
                self._failures[name] = failure
            return
        # A device whose name was cut off has ended with its extensions, and must not take the next one's.
        ended = self.device is None or (name == "CL_DEVICE_NAME" and "CL_DEVICE_EXTENSIONS" in self.device)
        if name in _FIRST and (ended or name in (self.device or {})):
            self.device = {}
            self._devices.append((self.device, self._platform, {}))
        if self.device is None:
            return
        self.device.setdefault(name, value)
        if failure:
            self._devices[-1][2][name] = failure

    def extend(self, name: str, more: PropertyValue) -> None:
        owner = self._platform if name.startswith("CL_PLATFORM_") else self.device or {}
        value = owner.get(name)
        if isinstance(value, list) and isinstance(more, list):
            value += more[: _LONGEST_LIST - len(value)] if len(value) < _LONGEST_LIST else []
        elif isinstance(value, str) and isinstance(more, str) and len(value) < 32_768:
            owner[name] = value + more

    def devices(self) -> list[Device]:
        found = []
        for own, platform, failures in self._devices:
            if own.get("CL_DEVICE_NAME") or ("CL_DEVICE_TYPE" in own and len(own) > 3):
                failed = {name: why for name, why in self._failures.items() if platform.get(name, "") is None}
                found.append(replace(opencl_device(own | platform), failures=failures | failed))
        return found


@cache
def _labels() -> dict[tuple[str, ...], tuple[list[str], bool]]:
    """The properties of each label, and whether only AMD's program uses it."""
    rows = read_rows("properties", "clinfo-labels.txt")
    labels = {words_of(label): (names.split(), tool == "amd") for tool, (label, names) in rows}
    return labels | {
        ("number", "of", what): ([f"#{what.upper()}"], False) for what in ("platforms", "devices")
    }


class _ClinfoReader:
    def __init__(self) -> None:
        self.listing = DeviceCollector()
        #: The property that the following lines may continue.
        self._open: Property | None = None
        self._ended = False

    def read(self, line: str) -> None:
        names, text, plain = self._split(line)
        if _ENDINGS.match(line[:100]):
            self._ended = True
        elif names and names[0].startswith("#"):
            self._ended, self._open = False, None
            self.listing.begin_run() if names[0] == "#PLATFORMS" else self.listing.begin_devices()
        elif not self._ended and not self._continues(line, bool(names)):
            self._add(names, text, plain)

    def _split(self, line: str) -> tuple[list[str], str, bool]:
        """The properties on the line, their values, and whether those are in words rather than raw."""
        if raw := _RAW.fullmatch(line):
            renamed = _RENAMED.get(raw[1])
            return _labels()[words_of(renamed)][0] if renamed else [raw[1]], raw[2], False
        if brief := _BRIEF.fullmatch(line):
            return [f"CL_{brief[1].upper()}_NAME"], brief[2], True
        # Labels such as "Name:" are in other programs' output too. AMD ends each device with its extensions.
        within = self.listing.device is not None and "CL_DEVICE_EXTENSIONS" not in self.listing.device
        for label, colon, text in _ways_to_split(line):
            names, amd_only = _labels().get(words_of(label), ([], False))
            if names and (not amd_only or (within and (colon or not text))):
                return names, text, True
        return [], "", True

    def _continues(self, line: str, labelled: bool) -> bool:
        row = self._open
        if row is None:
            return False
        if row.kind == "queue-families":
            # Each family has "Queue properties" of its own, which are not the device's.
            if not labelled:
                self.listing.extend(row.name, values.read_value(row, line))
            return line.startswith("Queue properties")
        label, _, answer = line.replace("\t", " ").rpartition(" ")
        if row.kind == "flags" and (flag := values.named_constant(row.family, label)):
            self.listing.extend(row.name, [flag] if answer == "Yes" else [])
            return True
        if labelled:
            return False
        if row.kind == "versions":
            self.listing.extend(row.name, values.versions_in(line))
        elif row.name.endswith("_EXTENSIONS") and re.fullmatch(r"[\w ]+", line) and _is_wrapped(line):
            self.listing.extend(row.name, f" {line}" if line.startswith(("cl_", "cles_")) else line)
        elif row.kind != "flags":  # A list of flags goes on even after a flag that we do not know.
            self._open = None
        return True

    def _add(self, names: list[str], text: str, plain: bool) -> None:
        if not names:
            return
        row = self._open = table("opencl").get(names[0])
        if failure := values.failure_in(text):
            for name in names:
                self.listing.add(name, None, failure)
        elif row is None:
            self.listing.add(names[0], int(text) if re.fullmatch("[0-9]{1,19}", text) else text)
        elif len(names) > 1:
            for name, number in zip(names, values.numbers_in(text), strict=False):
                self.listing.add(name, number)
        elif (
            row.kind in ("extents", "flags")
            and row.name not in _FIRST
            and row.name in (self.listing.device or {})
        ):
            # AMD gives each side a line of its own, and oclDeviceQuery each flag.
            self.listing.extend(row.name, values.read_value(row, text))
        else:
            for name, value in _values(row, text, plain).items():
                if value is not None:
                    self.listing.add(name, value)


def _ways_to_split(line: str) -> Iterator[tuple[str, bool, str]]:
    """A label, whether a colon follows it, and its value: at the first gap, else longest label first."""
    gap = _GAP.search(line[:200])
    if gap:
        yield line[: gap.start()], gap[0].startswith(":"), line[gap.end() :].strip()
    ends = [word.end() for word in re.finditer(r"\S+", line[:120])][:_MOST_LABEL_WORDS]
    for end in reversed(ends):
        # Where there is a gap after all, a short label such as "Local" only begins a longer, unknown one.
        if not gap or end > 10:
            yield line[:end], False, line[end:].strip()


def _is_wrapped(line: str) -> bool:
    """A terminal breaks the list of extensions anywhere, even inside a name."""
    first, *rest = line.split()
    return all(name.startswith("cl") for name in rest[:-1]) and ("_" in line or first.islower())


def _values(row: Property, text: str, plain: bool) -> Properties:
    if plain and row.name == "CL_DEVICE_PCI_BUS_ID_NV":
        address = re.search(r"(?:([0-9a-f]{4}):)?([0-9a-f]{2}):([0-9a-f]{2})\.([0-7])", text)
        if not address:
            return {}
        bus, slot, function = (int(part, 16) for part in address.groups()[1:])
        domain = int(address[1], 16) if address[1] else None
        return {
            row.name: bus,
            "CL_DEVICE_PCI_SLOT_ID_NV": slot << 3 | function,
            "CL_DEVICE_PCI_DOMAIN_ID_NV": domain,
        }
    if plain and row.kind == "mask":
        return {row.name: values.mask_of(text)}
    found = {row.name: values.read_value(row, text)}
    if row.name == "CL_DEVICE_ADDRESS_BITS" and "Endian" in text:
        found["CL_DEVICE_ENDIAN_LITTLE"] = "Little" in text
    return found
