"""Sizes in requirements: what their units mean, and how to say by how much a device missed one."""

import re

from inspector.hardware.properties.assemble import CU
from inspector.model.device import Device
from inspector.model.units import format_bytes, parse_size

#: "KB" is no SI unit, and every GPU maker means 1,024 bytes by it, as in "48 KB of shared memory".
_DECIMAL = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,9})?) *(kB|(?i:[mgt]b))")
_GIGABYTES = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *g(?:i?b|i)?", re.IGNORECASE)
_SCALES = {"kB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}
#: The memory sizes that cards are sold with, in what their makers call GB, and is GiB.
_SOLD: tuple[float, ...] = (0.5, 1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 11, 12, 16, 20, 24, 32, 40, 48, 64)
_SOLD += (80, 94, 96, 128, 141, 144, 180, 192, 256, 288)
#: The driver keeps some of it, and error correction takes up to an eighth.
_LEAST_REPORTED = 0.86


def parse_bytes(text: str) -> int:
    """kB, MB, GB and TB are powers of 1,000. KiB, MiB, GiB, TiB and KB, K, M and G are powers of 1,024."""
    size = parse_size(text)
    if unit := _decimal_unit(text):
        return round(float(re.split("[^0-9.]", text)[0]) * _SCALES[unit])
    return size


def describe_size(size: int, wanted: str) -> str:
    """Adds the size in the requirement's own unit, and is exact where rounding would hide a difference."""
    shown, asked = format_bytes(size), parse_bytes(wanted)
    if unit := _decimal_unit(wanted):
        scale = _SCALES[unit]
        hidden = round(size / scale, 2) == round(asked / scale, 2)
        shown = f"{round(size / scale, 2):,g} {unit} ({shown})"
    else:
        hidden = shown == format_bytes(asked)
    return f"{shown}, exactly {size:,} B" if hidden and size != asked else shown


def near_miss(device: Device, size: int, op: str, wanted: str) -> str:
    """Gives a clause for a card that is sold with the memory that was asked for, but reports less."""
    asked = _GIGABYTES.fullmatch(wanted)
    shares_memory = device.flag(f"{CU}INTEGRATED") or device.flag("CL_DEVICE_HOST_UNIFIED_MEMORY")
    if not asked or device.type != "gpu" or shares_memory:
        return ""
    reported = size / (1 << 30)
    sold = next((sold for sold in _SOLD if sold * _LEAST_REPORTED <= reported <= sold), None)
    if sold is None or not (
        sold >= float(asked[1]) if op == ">=" else op == "==" and sold == float(asked[1])
    ):
        return ""
    enough = min(float(asked[1]), size // 10**8 / 10)
    return f": the card is sold as {sold:g} GB, and reports less. It meets >={enough:g}GB"


def _decimal_unit(text: str) -> str | None:
    found = _DECIMAL.fullmatch(text)
    return (found[2] if found[2] == "kB" else found[2].upper()) if found else None
