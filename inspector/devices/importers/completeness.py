"""Tells whether a dump lacks its beginning or its end, as a paste or a full scrollback often makes it."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from inspector.hardware import properties
from inspector.hardware.properties.assemble import CU, opencl_device
from inspector.model.device import API_NAMES, Api, Device
from inspector.model.units import counted

_COUNT = r"\s{1,99}([0-9]{1,4})\b"
_ANNOUNCED: dict[Api, re.Pattern[str]] = {
    "cuda": re.compile(
        r"(?:Detected|Found|There (?:is|are)) ([0-9]{1,4}) (?:CUDA Capable device|devices? support)"
    ),
    "opencl": re.compile(rf"(?:Number of devices:?|#DEVICES){_COUNT}"),
}
_PLATFORMS = re.compile(rf"(?:Number of platforms:?|#PLATFORMS){_COUNT}")
_QUERY_START = re.compile(r"CUDA Device Query \(")
_QUERY_COUNT = re.compile(r"NumDevs = ([0-9]{1,4})")
_QUERY_END = re.compile(r"deviceQuery, CUDA|Result = |PASSED|FAILED|Press ENTER")
_CLINFO_END = re.compile(r"NULL platform behavior|ICD loader properties|\[OCLICD/")
_EXTENSIONS = re.compile(r"(?:Device Extensions|CL_DEVICE_EXTENSIONS:?|(?<!Platform )Extensions:)\s{1,99}cl")
_JSON = re.compile(r'"(?:CL_PLATFORM|CL_DEVICE|CU_DEVICE)_\w{1,80}"')
#: A line with one of these endings has not lost the rest of its value.
_WHOLE_ENDING = re.compile(r"(?:Yes|No|bytes|\b[0-9]{1,2}\.[0-9]|[)>\"])[ \t]*\Z")


def what_is_missing(text: str, devices: list[Device]) -> list[str]:
    """Gives a sentence that says what is missing, where there is a sign that the dump was cut."""
    sign = next(_signs(text, devices), None)
    return [f"The dump looks cut short: {sign}. What it lacks is unknown."] if sign else []


def without_unfinished_line(text: str, devices: list[Device]) -> str:
    """Drops a last line that was cut, so that 49152 is not read as 491, nor half of a list as all of it."""
    if not any(_signs_at_end(text, devices)) or _WHOLE_ENDING.search(text[-200:]) or '"CL_' in text:
        return text  # clinfo's JSON is one line, and its reader sees to this.
    return text[: text.rfind("\n") + 1]


def without_unfinished_list(text: str, devices: list[Device]) -> list[Device]:
    """clinfo gives each flag or feature a line, so the last list of a dump that was cut may lack some."""
    if not devices or devices[-1].api != "opencl" or not any(_signs_at_end(text, devices)):
        return devices
    last = devices[-1]
    name = _own_properties(last)[-1]
    row = properties.describe(name)
    if (
        not row
        or row.kind not in ("flags", "versions", "extents", "queue-families")
        or name == "CL_DEVICE_TYPE"
    ):
        return devices
    if row.kind == "extents" and len(last.names(name) or []) >= 3:
        return devices
    kept = opencl_device({key: value for key, value in last.properties.items() if key != name})
    return [*devices[:-1], replace(kept, id=last.id, failures=last.failures)]


def _signs(text: str, devices: list[Device]) -> Iterator[str]:
    found = {api: [device for device in devices if device.api == api] for api in API_NAMES}
    for api, pattern in _ANNOUNCED.items():
        announced = _total(pattern, text) or (_total(_QUERY_COUNT, text) if api == "cuda" else 0)
        if announced > len(found[api]):
            yield f"it announces {counted(announced, f'{API_NAMES[api]} device')} and holds {len(found[api])}"
    yield from _signs_at_end(text, devices)
    platforms, reached = _total(_PLATFORMS, text), len(_ANNOUNCED["opencl"].findall(text))
    if platforms > reached and not _CLINFO_END.search(text):
        yield f"it announces {counted(platforms, 'platform')} and lists the devices of {reached}"
    if not found["cuda"] and _QUERY_START.search(text) and not _QUERY_END.search(text):
        yield "it ends before deviceQuery's first device"
    if any(device.name.startswith("Unnamed ") for device in devices):
        yield "it begins below the name of a device"
    headless = _CLINFO_END.search(text) and not platforms
    if found["opencl"] and (headless or len(_EXTENSIONS.findall(text)) > len(found["opencl"])):
        yield "it lacks its beginning, and any devices that were there"


def _signs_at_end(text: str, devices: list[Device]) -> Iterator[str]:
    if _JSON.search(text):
        if text.count("{") > text.count("}"):
            yield "its JSON is never closed"
        return
    cuda = [device for device in devices if device.api == "cuda"]
    # Since CUDA 4 these are a device's last lines. Only peer access and the verdict follow them.
    at_its_end = len(cuda) == 1 and {f"{CU}PCI_BUS_ID", f"{CU}COMPUTE_MODE"} <= cuda[0].properties.keys()
    if cuda and not at_its_end and not _QUERY_END.search(text):
        yield f"it ends in {cuda[-1].title}, before deviceQuery's last line"
    # Every tool prints a device's extensions at or near its end. `clinfo --list` gives only names.
    for device in (device for device in devices if device.api == "opencl"):
        only_named = len(_own_properties(device)) == 1 and not _ANNOUNCED["opencl"].search(text)
        if "CL_DEVICE_EXTENSIONS" not in device.properties and not only_named:
            yield f"it ends before the extensions of {device.title}"
    if devices and devices[-1].api == "opencl" and _ends_in_extensions(text, devices[-1]):
        yield f"it ends in the extensions of {devices[-1].title}"


def _ends_in_extensions(text: str, device: Device) -> bool:
    """A whole list can be a paste's last line too, but it ends in a whole name and has its platform's."""
    versioned = device.names("CL_DEVICE_EXTENSIONS_WITH_VERSION")
    if versioned is not None:
        return len(versioned) < len(device.extensions) and not _CLINFO_END.search(text)
    if "CL_DEVICE_EXTENSIONS" not in device.properties or "\n" in text[len(text.rstrip()) :]:
        return False
    last, known = (device.extensions or [""])[-1], properties.extension_names()
    in_a_name = last not in known and any(name.startswith(last) for name in known)
    common = set(re.findall(r"cl_khr_\w+", device.text("CL_PLATFORM_EXTENSIONS") or "")) - {"cl_khr_icd"}
    return text.rstrip().endswith(last) and (in_a_name or not common <= {*device.extensions})


def _own_properties(device: Device) -> list[str]:
    return [name for name in device.properties if not name.startswith("CL_PLATFORM_")]


def _total(pattern: re.Pattern[str], text: str) -> int:
    return sum(map(int, pattern.findall(text)))
