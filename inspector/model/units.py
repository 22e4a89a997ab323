"""Figures and words as people read them."""

import re
from typing import NamedTuple

from inspector.model.device import Api
from inspector.model.errors import InspectorError

NOT_REPORTED = "not reported"


class ApiTerms(NamedTuple):
    """Flags and JSON use CUDA's words for both APIs. Text for people uses the device's own."""

    block: str
    thread: str
    shared: str
    multiprocessor: str


WORDS: dict[Api, ApiTerms] = {
    "cuda": ApiTerms("block", "thread", "shared", "multiprocessor"),
    "opencl": ApiTerms("work-group", "work-item", "local", "compute unit"),
}


def format_bytes(size: int | None) -> str:
    if size is None:
        return NOT_REPORTED
    for shift, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 1 << shift:
            return f"{round(size / (1 << shift), 2):,g} {unit}"
    return f"{size:,} B"


def format_figure(value: float, unit: str) -> str:
    """To three digits, with the prefix that suits it. `unit` is "µs", or a rate such as "GB/s"."""
    prefixes = {"µ": ["n", "µ", "m", ""], "G": ["M", "G", "T", "P"]}[unit[0]]
    rounded = float(f"{value:.3g}")
    place = sum(rounded >= limit for limit in (1, 1e3, 1e6))
    scaled = rounded / 1000 ** (place - 1)
    return f"{scaled:,.{2 if scaled < 10 else 1 if scaled < 100 else 0}f} {prefixes[place]}{unit[1:]}"


def format_time(nanoseconds: float) -> str:
    return format_figure(nanoseconds / 1e3, "µs")


def format_count(count: int | None) -> str:
    return NOT_REPORTED if count is None else f"{count:,}"


def listed(words: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str, plural: str = "") -> str:
    """`counted(1, "kernel")` is "1 kernel", and `counted(1024, "thread")` is "1,024 threads"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def parse_size(text: str) -> int:
    """Bytes from "4096", "49,152", "48K" or "1.5GiB". For a kernel's memories, KB and MB are binary too."""
    match = re.fullmatch(
        r"(\d{1,3}(?:,\d{3}){1,5}|\d{1,18}(?:\.\d{1,9})?) *(?:([kmgt])i?)?b?", text.strip().lower()
    )
    if not match or ("." in match[1] and not match[2]):
        raise InspectorError(f"{text!r} is not a size: write bytes, as in 4096, or a unit, as in 48KiB.")
    number = match[1].replace(",", "")
    scale: int = 1024 ** " kmgt".index(match[2] or " ")
    size = round(float(number) * scale) if "." in number else int(number) * scale
    if size >= 1 << 62:
        raise InspectorError(f"{text!r} is larger than any memory.")
    return size


def parse_dimensions(text: str) -> tuple[int, int, int]:
    """A block or grid from "256", "32,32" or "8x8x4"."""
    parts = [part.strip() for part in re.split(r"[,xX×]", text.strip().strip("()"))]
    if len(parts) > 3 or not all(re.fullmatch(r"[0-9]{1,12}", part) and int(part) for part in parts):
        raise InspectorError(
            f"{text!r} is not X[,Y[,Z]]: write up to three whole numbers above zero, as in 32,32."
        )
    x, y, z = [*map(int, parts), 1, 1][:3]
    return x, y, z
