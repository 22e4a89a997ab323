"""Reads `clinfo --json`.

It is scanned for property names rather than parsed: it repeats keys, some releases leave out quotes and
commas, and drivers print their own messages into the middle of it.
"""

import json
import re

from inspector.devices.importers.clinfo import DeviceCollector
from inspector.devices.importers.clinfo_values import failure_in, numbers_in, read_value
from inspector.hardware.properties.tables import Property, flag_names, table
from inspector.model.device import Device, PropertyValue

_KEY = re.compile(r'"(CL_(?:DEVICE|DRIVER|PLATFORM|KERNEL)_\w{1,80}|online|offline|icd_loader)"\s{0,9}:\s*')
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_RAW = re.compile(r'\{\s*" ?raw ?"\s*:\s*([0-9]{1,20})')
_VERSIONED = re.compile(r'"([^"\n]{1,64})"\s*:\s*' + _RAW.pattern)
_FAMILY = re.compile(r'"([^"\n]{1,64})"\s*:\s*\{\s*"count"\s*:\s*([0-9]{1,9})')
_ENDED = re.compile(_STRING.pattern + r'|\[[^\]]*+\]|[^"\[,}\n]*+[,}\n]')
_LONGEST_VALUE = 65_536


def read(text: str) -> list[Device]:
    listing = DeviceCollector()
    keys = list(_KEY.finditer(text))
    platform = 0
    offline = False
    for key, following in zip(keys, [*keys[1:], None], strict=False):
        name = key[1]
        if name == "online":
            listing.begin_devices(platform)
            platform += 1
        if not name.startswith("CL_"):
            offline = name == "offline"
        elif not offline:
            end = following.start() if following else len(text)
            body = text[key.end() : min(end, key.end() + _LONGEST_VALUE)]
            if not following and not _is_whole(body):
                continue  # The value was cut short, and 49152 must not be read as 491.
            if failure := failure_in(body):
                listing.add(name, None, failure)
            elif (value := _value(table("opencl").get(name), body)) is not None:
                listing.add(name, value)
    return listing.devices()


def _is_whole(body: str) -> bool:
    return body.count("}") >= body.count("{") if body.startswith("{") else bool(_ENDED.match(body))


def _value(row: Property | None, body: str) -> PropertyValue:
    string = _STRING.match(body)
    text = _unquoted(string[0]) if string else re.split(r"[,}\n]", body, maxsplit=1)[0].strip()
    if row is None:
        return text if string else next(iter(numbers_in(body)), None)
    if raw := _RAW.match(body):
        return [*flag_names(row.family, int(raw[1]))] if row.kind == "flags" else int(raw[1])
    if row.kind == "versions":
        return [f"{name}:{int(version):#x}" for name, version in _VERSIONED.findall(body)]
    if row.kind == "queue-families":
        return [f"{name}:{count}" for name, count in _FAMILY.findall(body)]
    if body.startswith("["):
        text = body[1:].partition("]")[0].replace('"', "").strip()
    return read_value(row, text)


def _unquoted(string: str) -> str:
    try:
        # A lone surrogate could not be saved again.
        return str(json.loads(string, strict=False)).encode(errors="replace").decode()
    except ValueError:
        return string[1:-1]
